/* Support vector machines, laid out as in LIBSVM. A classifier has one machine for each pair of
 * classes i < j, whose score is positive for i. The machines share the support vectors, which lie
 * class by class. A vector has a coefficient for each class but its own. */
#include "import/onnx/operators/estimators.h"

#include "interpret/interpret.h"
#include "ops/activation.h"
#include "ops/coupling.h"
#include "ops/movement.h"
#include "ops/reduction.h"
#include "support/arithmetic.h"

static pt_tensor *numbers_of(const pt_onnx_node *node, const char *name, pt_shape shape) {
  pt_shape_check(node->ctx, shape, PT_F32);
  pt_tensor *numbers = pt_onnx_list_of(node, name, pt_shape_count(shape));
  if (!numbers)
    pt_fail(node->ctx, "attribute '%s' needs at least one entry", name);
  return pt_view(pt_convert(numbers, PT_F32), shape);
}

static pt_expr *squared_distance(pt_tensor *x, pt_tensor *vectors, pt_index at) {
  pt_expr *feature = pt_counter(x->graph, 0, x->shape.dims[1]);
  pt_expr *gap =
      pt_sub(pt_load(x, PT_AT(at.at[0], feature)), pt_load(vectors, PT_AT(at.at[1], feature)));
  return pt_reduce(PT_OP_REDUCE_SUM, feature, pt_mul(gap, gap));
}

/* [samples, count]: the kernel function of each sample and each support vector. */
static pt_tensor *kernel_values(const pt_onnx_node *node, int64_t count) {
  enum { LINEAR, POLY, RBF, SIGMOID };
  int kernel = pt_onnx_choice(node, "kernel_type", "LINEAR POLY RBF SIGMOID");
  pt_onnx_choice(node, "post_transform", "NONE");
  if (count < 1)
    pt_fail(node->ctx, "it needs at least one support vector");
  pt_tensor *x = pt_convert(pt_onnx_samples(node), PT_F32);
  pt_tensor *vectors = numbers_of(node, "support_vectors", PT_SHAPE(count, x->shape.dims[1]));
  if (kernel == LINEAR)
    return pt_fully_connected(x, vectors);

  pt_tensor *parameters = pt_onnx_list_of(node, "kernel_params", 3);
  double gamma = pt_data_real(parameters, 0), offset = pt_data_real(parameters, 1);
  pt_shape shape = PT_SHAPE(x->shape.dims[0], count);
  if (kernel == RBF) {
    pt_expr *distance = squared_distance(x, vectors, pt_axes(node->graph, shape));
    return pt_compute(PT_F32, shape, pt_unary(PT_OP_EXP, pt_scale(distance, -gamma)));
  }
  pt_expr *base = pt_offset(pt_scale(pt_element(pt_fully_connected(x, vectors)), gamma), offset);
  if (kernel == SIGMOID)
    return pt_compute(PT_F32, shape, pt_unary(PT_OP_TANH, base));
  pt_expr *degree = pt_like(base, pt_data_real(parameters, 2));
  return pt_compute(PT_F32, shape, pt_binary(PT_OP_POW, base, degree));
}

static void import_svm_regressor(pt_onnx_node *node) {
  int64_t count = pt_onnx_int(node, "n_supports", 0);
  pt_tensor *kernels = kernel_values(node, count);
  pt_tensor *sums =
      pt_fully_connected(kernels, numbers_of(node, "coefficients", PT_SHAPE(1, count)));
  pt_expr *score = pt_offset(pt_element(sums), pt_data_real(pt_onnx_list_of(node, "rho", 1), 0));
  if (pt_onnx_int(node, "one_class", 0))
    score = pt_select(pt_lt(pt_like(score, 0), score), pt_like(score, 1), pt_like(score, -1));
  pt_onnx_output(node, 0, pt_compute(PT_F32, sums->shape, score));
}

/* [samples, classes, classes - 1]: what the vectors of each class add to each of its machines. */
static pt_tensor *shares_of_classes(const pt_onnx_node *node, int64_t classes) {
  pt_tensor *sizes = pt_onnx_integers_of(node, "vectors_per_class", classes);
  int32_t *starts = PT_NEW_ARRAY(node->ctx, int32_t, classes + 1);
  int64_t most = 0;
  for (int64_t i = 0; i < classes; i++) {
    int64_t size = pt_data_integer(sizes, i);
    if (size < 0 || size > INT32_MAX - starts[i])
      pt_fail(node->ctx, "a class cannot have %" PRId64 " support vectors", size);
    starts[i + 1] = starts[i] + (int32_t)size;
    most = pt_max64(most, size);
  }
  pt_tensor *kernels = kernel_values(node, starts[classes]);
  pt_tensor *coefficients =
      numbers_of(node, "coefficients", PT_SHAPE(classes - 1, starts[classes]));
  pt_tensor *bounds = pt_constant(node->graph, PT_I32, PT_SHAPE(classes + 1), starts);

  pt_shape shape = PT_SHAPE(kernels->shape.dims[0], classes, classes - 1);
  pt_index at = pt_axes(node->graph, shape);
  pt_expr *which = pt_counter(node->graph, 0, most);
  pt_expr *vector = pt_add(pt_load(bounds, PT_AT(at.at[1])), pt_cast(PT_I32, which));
  pt_expr *exists = pt_lt(vector, pt_load(bounds, PT_AT(pt_with(PT_OP_ADD, at.at[1], 1))));
  pt_expr *term = pt_mul(pt_load(coefficients, PT_AT(at.at[2], vector)),
                         pt_load(kernels, PT_AT(at.at[0], vector)));
  term = pt_select(exists, term, pt_like(term, 0));
  return pt_compute(PT_F32, shape, pt_reduce(PT_OP_REDUCE_SUM, which, term));
}

/* [samples, pairs] */
static pt_tensor *scores_of_pairs(const pt_onnx_node *node, int64_t classes) {
  int64_t pairs = classes * (classes - 1) / 2;
  pt_tensor *intercepts = numbers_of(node, "rho", PT_SHAPE(pairs));
  pt_tensor *shares = shares_of_classes(node, classes);
  int32_t *members = PT_NEW_ARRAY(node->ctx, int32_t, 2 * pairs), *next = members;
  for (int32_t i = 0; i < classes; i++)
    for (int32_t j = i + 1; j < classes; j++) {
      *next++ = i;
      *next++ = j;
    }
  pt_tensor *table = pt_constant(node->graph, PT_I32, PT_SHAPE(pairs, 2), members);

  pt_shape shape = PT_SHAPE(shares->shape.dims[0], pairs);
  pt_index at = pt_axes(node->graph, shape);
  pt_expr *i = pt_load(table, PT_AT(at.at[1], pt_position(node->graph, 0)));
  pt_expr *j = pt_load(table, PT_AT(at.at[1], pt_position(node->graph, 1)));
  pt_expr *sum = pt_add(pt_load(shares, PT_AT(at.at[0], i, pt_with(PT_OP_SUB, j, 1))),
                        pt_load(shares, PT_AT(at.at[0], j, i)));
  return pt_compute(PT_F32, shape, pt_add(sum, pt_load(intercepts, PT_AT(at.at[1]))));
}

/* [samples, classes, classes]: how far each class beats each other, and 0 against itself. `chance`
 * is that of the first class of a pair, over the axes of `scores`. */
static pt_tensor *duels_of(const pt_tensor *scores, pt_expr *chance, int64_t classes) {
  pt_tensor *chances = pt_compute(PT_F32, scores->shape, chance);
  pt_shape shape = PT_SHAPE(scores->shape.dims[0], classes, classes);
  pt_index at = pt_axes(scores->graph, shape);
  pt_expr *i = pt_min(at.at[1], at.at[2]), *j = pt_max(at.at[1], at.at[2]);
  /* The pairs lie in the order 01, 02, ..., 12, ..., so ij is at i (2n - 3 - i) / 2 + j - 1. */
  pt_expr *row = pt_with(PT_OP_SHR, pt_mul(i, pt_affine(i, -1, 2 * classes - 3)), 1);
  pt_expr *first = pt_load(chances, PT_AT(at.at[0], pt_add(row, pt_with(PT_OP_SUB, j, 1))));
  pt_expr *duel = pt_select(pt_lt(at.at[1], at.at[2]), first, pt_one_minus(first));
  return pt_compute(PT_F32, shape, pt_select(pt_eq(at.at[1], at.at[2]), pt_like(duel, 0), duel));
}

/* Platt's scaling, kept off 0 and 1 as in LIBSVM. */
static pt_expr *chance_of_first(const pt_onnx_node *node, pt_tensor *scores) {
  pt_shape column = PT_SHAPE(scores->shape.dims[1]);
  pt_index at = pt_axes(node->graph, scores->shape);
  pt_expr *slope = pt_load_broadcast(numbers_of(node, "prob_a", column), at);
  pt_expr *offset = pt_load_broadcast(numbers_of(node, "prob_b", column), at);
  pt_expr *chance = pt_sigmoid(pt_neg(pt_add(pt_mul(pt_element(scores), slope), offset)));
  return pt_clamp(chance, pt_like(chance, 1e-7), pt_like(chance, 1 - 1e-7));
}

static void import_svm_classifier(pt_onnx_node *node) {
  int64_t classes = pt_onnx_class_count(node, "classlabels_ints");
  pt_tensor *scores = scores_of_pairs(node, classes);
  pt_expr *score = pt_element(scores);
  pt_tensor *wins = duels_of(scores, pt_lt(pt_like(score, 0), score), classes);
  pt_tensor *votes = pt_reduced(PT_OP_REDUCE_SUM, pt_element(wins), wins->shape, 1U << 2);
  pt_onnx_give_labels(node, "classlabels_ints",
                      pt_arg_extreme(votes, PT_OP_REDUCE_MAX, 1, false, PT_I32));

  if (pt_onnx_length_of(node, "prob_a") > 0 || pt_onnx_length_of(node, "prob_b") > 0) {
    scores = pt_couple_pairs(duels_of(scores, chance_of_first(node, scores), classes));
  } else if (classes == 2) {
    pt_expr *is_second = pt_with(PT_OP_EQ, pt_axis(node->graph, 1, 2), 1);
    scores = pt_compute(PT_F32, PT_SHAPE(scores->shape.dims[0], 2),
                        pt_select(is_second, score, pt_neg(score)));
  }
  pt_onnx_output(node, 1, scores);
}

#define MACHINE "coefficients kernel_params kernel_type post_transform rho support_vectors "

static const pt_onnx_operator operators[] = {
    {"SVMClassifier", import_svm_classifier, 1,
     MACHINE "classlabels_ints classlabels_strings prob_a prob_b vectors_per_class", 0},
    {"SVMRegressor", import_svm_regressor, 1, MACHINE "n_supports one_class", 0},
};

PT_ONNX_FAMILY(pt_onnx_support_vectors, "scikit-learn's support vector machines", "ai.onnx.ml",
               operators);
