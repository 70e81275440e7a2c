/* Linear classifiers and regressors, and what they share with the other estimators. */
#include "import/onnx/operators/estimators.h"

#include "import/onnx/model.h"
#include "ops/activation.h"
#include "ops/movement.h"
#include "ops/reduction.h"

pt_tensor *pt_onnx_optional_list(const pt_onnx_node *node, const char *name) {
  pt_tensor *list = pt_onnx_tensor(node, pt_format(node->ctx, "%s_as_tensor", name));
  list = list ? list : pt_onnx_tensor(node, name);
  return list && pt_tensor_count(list) > 0 ? list : NULL;
}

int64_t pt_onnx_length_of(const pt_onnx_node *node, const char *name) {
  pt_tensor *list = pt_onnx_optional_list(node, name);
  return list ? pt_tensor_count(list) : 0;
}

pt_tensor *pt_onnx_list_of(const pt_onnx_node *node, const char *name, int64_t count) {
  if (pt_onnx_length_of(node, name) != count)
    pt_fail(node->ctx, "attribute '%s' has %" PRId64 " entries, but needs %" PRId64, name,
            pt_onnx_length_of(node, name), count);
  return pt_onnx_optional_list(node, name);
}

pt_tensor *pt_onnx_integers_of(const pt_onnx_node *node, const char *name, int64_t count) {
  pt_tensor *list = pt_onnx_list_of(node, name, count);
  if (list && pt_type_is_float(list->type))
    pt_fail(node->ctx, "attribute '%s' must hold integers, not %s", name, pt_type_name(list->type));
  return list;
}

pt_post_transform pt_onnx_post_transform(const pt_onnx_node *node) {
  return (pt_post_transform)pt_onnx_choice(node, "post_transform", "NONE SOFTMAX LOGISTIC");
}

pt_tensor *pt_onnx_transform_scores(pt_tensor *scores, pt_post_transform transform) {
  if (transform == PT_SCORES_LOGISTIC)
    return pt_compute(scores->type, scores->shape, pt_sigmoid(pt_element(scores)));
  return transform == PT_SCORES_SOFTMAX ? pt_softmax(scores, 1) : scores;
}

pt_tensor *pt_onnx_transform_regression(pt_tensor *scores, pt_post_transform transform) {
  if (scores->shape.dims[1] == 1 && transform != PT_SCORES_AS_THEY_ARE)
    pt_fail(scores->graph->ctx, "ONNX and ONNX Runtime disagree on the post_transform of a single "
                                "target; export it with NONE, and a Sigmoid behind it");
  return pt_onnx_transform_scores(scores, transform);
}

pt_tensor *pt_onnx_samples(const pt_onnx_node *node) {
  pt_tensor *x = pt_onnx_input_of_rank(node, 0, 1, 2);
  if (pt_tensor_channels(x) == 0)
    pt_fail(node->ctx, "its input has shape %s, but needs at least one feature",
            pt_shape_text(node->ctx, x->shape));
  return x->shape.rank == 1 ? pt_view(x, PT_SHAPE(1, x->shape.dims[0])) : x;
}

pt_tensor *pt_onnx_add_to_scores(pt_tensor *scores, pt_tensor *terms, const char *what) {
  if (!terms || pt_tensor_count(terms) == 0)
    return scores;
  terms = pt_view(terms, PT_SHAPE(pt_tensor_count(terms)));
  pt_onnx_expect_shape(terms, PT_SHAPE(scores->shape.dims[1]), what);
  pt_expr *term = pt_load_broadcast(terms, pt_axes(scores->graph, scores->shape));
  return pt_compute(scores->type, scores->shape,
                    pt_add(pt_element(scores), pt_cast(scores->type, term)));
}

int64_t pt_onnx_class_count(const pt_onnx_node *node, const char *name) {
  const Onnx__Attribute *strings = pt_onnx_attribute(node, "classlabels_strings");
  int64_t count =
      strings && strings->n_texts > 0 ? (int64_t)strings->n_texts : pt_onnx_ints(node, name).count;
  if (count < 2)
    pt_fail(node->ctx, "a classifier needs at least two labels, not %" PRId64, count);
  return count;
}

void pt_onnx_give_labels(pt_onnx_node *node, const char *name, pt_tensor *classes) {
  if (!pt_onnx_wants(node, 0))
    return;
  if (pt_onnx_ints(node, name).count != pt_onnx_class_count(node, name))
    pt_fail(node->ctx, "its labels are strings, which firmware has no type for; train it on "
                       "integer labels, or keep only the scores with --outputs");
  classes = pt_view(classes, PT_SHAPE(classes->shape.dims[0]));
  pt_onnx_output(node, 0, pt_gather(pt_onnx_tensor(node, name), classes, 0, 0));
}

static pt_tensor *linear_scores(const pt_onnx_node *node, int64_t targets) {
  pt_tensor *x = pt_convert(pt_onnx_samples(node), PT_F32);
  pt_tensor *coefficients = pt_onnx_tensor(node, "coefficients");
  int64_t features = x->shape.dims[1], count = coefficients ? pt_tensor_count(coefficients) : 0;
  if (targets < 1 || count % targets != 0 || count / targets != features)
    pt_fail(node->ctx,
            "it has %" PRId64 " coefficients, but needs one for each of %" PRId64
            " features and %" PRId64 " scores",
            count, features, targets);
  coefficients = pt_view(pt_convert(coefficients, PT_F32), PT_SHAPE(targets, features));
  return pt_onnx_add_to_scores(pt_fully_connected(x, coefficients),
                               pt_onnx_tensor(node, "intercepts"), "intercepts");
}

static void import_linear_classifier(pt_onnx_node *node) {
  pt_tensor *scores = linear_scores(node, pt_onnx_class_count(node, "classlabels_ints"));
  pt_onnx_give_labels(node, "classlabels_ints",
                      pt_arg_extreme(scores, PT_OP_REDUCE_MAX, 1, false, PT_I32));
  pt_onnx_output(node, 1, pt_onnx_transform_scores(scores, pt_onnx_post_transform(node)));
}

static void import_linear_regressor(pt_onnx_node *node) {
  pt_tensor *scores = linear_scores(node, pt_onnx_int(node, "targets", 1));
  pt_onnx_output(node, 0, pt_onnx_transform_regression(scores, pt_onnx_post_transform(node)));
}

static const pt_onnx_operator operators[] = {
    {"LinearClassifier", import_linear_classifier, 1,
     "classlabels_ints classlabels_strings coefficients intercepts multi_class post_transform", 0},
    {"LinearRegressor", import_linear_regressor, 1,
     "coefficients intercepts post_transform targets", 0},
};

PT_ONNX_FAMILY(pt_onnx_linear_models, "scikit-learn's linear models", "ai.onnx.ml", operators);
