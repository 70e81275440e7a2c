/* Operators that scale a tensor by statistics: its own, or for a batch normalization stored ones.
 */
#include "import/onnx/operator.h"

#include "ops/activation.h"
#include "ops/movement.h"
#include "ops/reduction.h"

static uint32_t axes_from(int first, int rank) { return (1U << rank) - (1U << first); }

static double epsilon_of(const pt_onnx_node *node) { return pt_onnx_float(node, "epsilon", 1e-5F); }

/* Input 0, with half floats widened: statistics are never kept in them. */
static pt_tensor *widened_input(const pt_onnx_node *node, int lowest_rank) {
  pt_tensor *x = pt_onnx_input_of_rank(node, 0, lowest_rank, PT_MAX_RANK);
  pt_onnx_expect_floats(x);
  return pt_convert(x, x->type == PT_F64 ? PT_F64 : PT_F32);
}

static pt_expr *spread(const pt_tensor *x, pt_tensor *parameter) {
  return pt_cast(x->type, pt_load_broadcast(parameter, pt_axes(x->graph, x->shape)));
}

/* Outputs x * scale + bias; the bias may be NULL. */
static void finish(pt_onnx_node *node, pt_tensor *x, pt_tensor *scale, pt_tensor *bias) {
  pt_onnx_expect_broadcast(scale, x->shape, "the scale");
  pt_expr *value = pt_mul(pt_element(x), spread(x, scale));
  if (bias) {
    pt_onnx_expect_broadcast(bias, x->shape, "the bias");
    value = pt_add(value, spread(x, bias));
  }
  pt_onnx_output(node, 0, pt_compute(pt_onnx_input(node, 0)->type, x->shape, value));
}

/* [C, 1, ...], to broadcast against x. With spatial=0 there is a value for each place as well. */
static pt_tensor *per_channel(const pt_onnx_node *node, const pt_tensor *x, pt_tensor *parameter) {
  pt_shape shape = pt_squeezed_shape(x->shape, 1);
  if (pt_onnx_int(node, "spatial", 1) || pt_tensor_count(parameter) != pt_shape_count(shape))
    shape = pt_reduced_shape(shape, ~1U);
  if (pt_tensor_count(parameter) != pt_shape_count(shape))
    pt_fail(node->ctx, "a parameter of shape %s does not suit the channels of %s",
            pt_shape_text(node->ctx, parameter->shape), pt_shape_text(node->ctx, x->shape));
  return pt_view(pt_convert(parameter, x->type), shape);
}

static pt_expr *deviation(const pt_onnx_node *node, pt_expr *variance) {
  return pt_unary(PT_OP_SQRT, pt_offset(variance, epsilon_of(node)));
}

static void output_running(pt_onnx_node *node, int index, pt_tensor *running, pt_tensor *current) {
  double momentum = pt_onnx_float(node, "momentum", 0.9F);
  pt_tensor *given = pt_onnx_input(node, index + 2);
  pt_expr *value =
      pt_add(pt_scale(pt_element(running), momentum), pt_scale(pt_element(current), 1 - momentum));
  pt_onnx_output(node, index,
                 pt_view(pt_compute(given->type, running->shape, value), given->shape));
}

/* Before opset 14 it is the further outputs that ask for training. 'is_test' alone says nothing:
 * exporters leave it at 0 in models for inference. */
static bool is_training(const pt_onnx_node *node) {
  if (pt_onnx_has(node, "training_mode"))
    return pt_onnx_int(node, "training_mode", 0);
  return node->output_count > 1 && !pt_onnx_int(node, "is_test", 0) && pt_onnx_is_before(node, 14);
}

static void import_batch(pt_onnx_node *node) {
  enum { SCALE = 1, BIAS, MEAN, VARIANCE, INPUTS };
  pt_tensor *x = widened_input(node, 1), *given[INPUTS];
  for (int i = SCALE; i < INPUTS; i++)
    given[i] = per_channel(node, x, pt_onnx_input(node, i));
  pt_shape shape = given[SCALE]->shape;
  for (int i = BIAS; i < INPUTS; i++)
    pt_onnx_expect_shape(given[i], shape, "a parameter");
  pt_moments moments = {.mean = given[MEAN], .variance = given[VARIANCE]};
  if (is_training(node)) {
    moments = pt_moments_of(x, ~(1U << 1));
    moments.mean = pt_view(moments.mean, shape);
    moments.variance = pt_view(moments.variance, shape);
    output_running(node, 1, given[MEAN], moments.mean);
    output_running(node, 2, given[VARIANCE], moments.variance);
  }
  pt_expr *inverse = pt_reciprocal(deviation(node, pt_element(moments.variance)));
  pt_tensor *scale = pt_compute(x->type, shape, pt_mul(inverse, pt_element(given[SCALE])));
  pt_expr *shift = pt_mul(pt_element(moments.mean), pt_element(scale));
  finish(node, x, scale, pt_compute(x->type, shape, pt_sub(pt_element(given[BIAS]), shift)));
}

static void import_instance(pt_onnx_node *node) {
  pt_tensor *x = widened_input(node, 2);
  x = pt_normalize(x, axes_from(2, x->shape.rank), epsilon_of(node));
  pt_tensor *scale = per_channel(node, x, pt_onnx_input(node, 1));
  finish(node, x, scale, per_channel(node, x, pt_onnx_input(node, 2)));
}

/* Opset 18 has a scale and a bias for each group, and opset 21 for each channel. */
static pt_tensor *group_parameter(const pt_onnx_node *node, const pt_tensor *x, int index,
                                  int64_t groups) {
  pt_tensor *parameter = pt_onnx_input(node, index);
  if (pt_tensor_count(parameter) == groups)
    parameter = pt_expand(pt_view(parameter, PT_SHAPE(groups, 1)),
                          PT_SHAPE(groups, x->shape.dims[1] / groups));
  return per_channel(node, x, parameter);
}

static void import_group(pt_onnx_node *node) {
  pt_tensor *x = widened_input(node, 2);
  int64_t groups = pt_onnx_required_int(node, "num_groups"), channels = x->shape.dims[1];
  if (groups < 1 || channels % groups != 0)
    pt_fail(node->ctx, "%" PRId64 " channels do not make %" PRId64 " groups", channels, groups);
  int64_t size = pt_shape_count(pt_squeezed_shape(x->shape, 1)) / groups;
  pt_tensor *grouped = pt_view(x, PT_SHAPE(x->shape.dims[0], groups, size));
  x = pt_view(pt_normalize(grouped, 1U << 2, epsilon_of(node)), x->shape);
  pt_tensor *scale = group_parameter(node, x, 1, groups);
  finish(node, x, scale, group_parameter(node, x, 2, groups));
}

static uint32_t trailing_axes(const pt_onnx_node *node, const pt_tensor *x) {
  return axes_from(pt_resolve_axis(node->ctx, pt_onnx_int(node, "axis", -1), x->shape.rank),
                   x->shape.rank);
}

static void import_layer(pt_onnx_node *node) {
  pt_tensor *x = widened_input(node, 1);
  uint32_t axes = trailing_axes(node, x);
  finish(node, pt_normalize(x, axes, epsilon_of(node)), pt_onnx_input(node, 1),
         pt_onnx_optional(node, 2));
  if (!pt_onnx_wants(node, 1) && !pt_onnx_wants(node, 2))
    return;
  pt_type stash = pt_onnx_type(node, "stash_type", PT_F32);
  pt_moments moments = pt_moments_of(x, axes);
  pt_expr *inverse = pt_reciprocal(deviation(node, pt_element(moments.variance)));
  pt_onnx_output(node, 1, pt_convert(moments.mean, stash));
  pt_onnx_output(node, 2, pt_compute(stash, moments.mean->shape, inverse));
}

static void import_root_mean_square(pt_onnx_node *node) {
  pt_tensor *x = widened_input(node, 1);
  finish(node, pt_normalize_by_rms(x, trailing_axes(node, x), epsilon_of(node)),
         pt_onnx_input(node, 1), NULL);
}

static void output_rule(pt_onnx_node *node, pt_expr *value) {
  pt_tensor *x = pt_onnx_input(node, 0);
  pt_onnx_output(node, 0, pt_compute(x->type, x->shape, value));
}

static void import_mean_variance(pt_onnx_node *node) {
  pt_tensor *x = widened_input(node, 0);
  pt_onnx_list axes = pt_onnx_ints(node, "axes");
  pt_onnx_list usual = {.count = 3, .items = (const int64_t[]){0, 2, 3}};
  uint32_t set = pt_onnx_axis_set(node, axes.items ? axes : usual, x->shape.rank);
  pt_moments moments = pt_moments_of(x, set ? set : ~0U);
  pt_expr *size = pt_offset(pt_unary(PT_OP_SQRT, spread(x, moments.variance)),
                            pt_onnx_float(node, "epsilon", 1e-9F));
  output_rule(node, pt_div(pt_sub(pt_element(x), spread(x, moments.mean)), size));
}

static void import_lp(pt_onnx_node *node) {
  pt_tensor *x = widened_input(node, 1);
  int64_t order = pt_onnx_int(node, "p", 2);
  if (order != 1 && order != 2)
    pt_fail(node->ctx, "p must be 1 or 2, not %" PRId64, order);
  uint32_t axes = 1U << pt_resolve_axis(node->ctx, pt_onnx_int(node, "axis", -1), x->shape.rank);
  pt_expr *element = pt_element(x);
  pt_expr *term = order == 1 ? pt_unary(PT_OP_ABS, element) : pt_mul(element, element);
  pt_expr *sum = pt_reduce_axes(PT_OP_REDUCE_SUM, term, x->shape, axes);
  pt_expr *norm = spread(x, pt_compute(x->type, pt_reduced_shape(x->shape, axes),
                                       order == 1 ? sum : pt_unary(PT_OP_SQRT, sum)));
  output_rule(node, pt_select(pt_with(PT_OP_EQ, norm, 0), norm, pt_div(element, norm)));
}

static void import_local_response(pt_onnx_node *node) {
  pt_tensor *x = widened_input(node, 2);
  int64_t size = pt_onnx_required_int(node, "size");
  if (size < 1 || size > INT32_MAX / 2)
    pt_fail(node->ctx, "size must be positive and fit 31 bits, but is %" PRId64, size);
  pt_index from = pt_axes(node->graph, x->shape);
  pt_expr *counter = pt_counter(node->graph, 0, size);
  from.at[1] = pt_add(from.at[1], pt_affine(counter, 1, -((size - 1) / 2)));
  pt_expr *near = pt_load(x, from);
  pt_expr *square =
      pt_select(pt_inside(node->graph, x->shape, from), pt_mul(near, near), pt_like(near, 0));
  pt_expr *base = pt_offset(pt_scale(pt_reduce(PT_OP_REDUCE_SUM, counter, square),
                                     pt_onnx_float(node, "alpha", 1e-4F) / (double)size),
                            pt_onnx_float(node, "bias", 1));
  pt_expr *factor = pt_binary(PT_OP_POW, base, pt_like(base, -pt_onnx_float(node, "beta", 0.75)));
  output_rule(node, pt_mul(pt_element(x), factor));
}

static const pt_onnx_operator operators[] = {
    {"BatchNormalization", import_batch, 5, "epsilon is_test momentum spatial training_mode", 0},
    {"GroupNormalization", import_group, 3, "epsilon num_groups stash_type", 0},
    {"InstanceNormalization", import_instance, 3, "epsilon", 0},
    {"LayerNormalization", import_layer, 3, "axis epsilon stash_type", 0},
    {"LpNormalization", import_lp, 1, "axis p", 0},
    {"LRN", import_local_response, 1, "alpha beta bias size", 0},
    {"MeanVarianceNormalization", import_mean_variance, 1, "axes epsilon", 0},
    {"RMSNormalization", import_root_mean_square, 2, "axis epsilon stash_type", 0},
};

PT_ONNX_FAMILY(pt_onnx_normalizations, "Normalizations", "ai.onnx", operators);
