#include "import/onnx/operators/window.h"

#include "ops/movement.h"

/* Adds the bias, input 2, to channels-last sums, and hands them back in the model's layout. */
static void finish(pt_onnx_node *node, pt_tensor *sums) {
  pt_type type = pt_onnx_input(node, 0)->type;
  pt_tensor *bias = pt_onnx_optional(node, 2);
  if (bias) {
    int64_t channels = sums->shape.dims[sums->shape.rank - 1];
    if (pt_tensor_count(bias) != channels)
      pt_onnx_expect_shape(bias, PT_SHAPE(channels), "the bias");
    pt_index at = pt_axes(node->graph, sums->shape);
    pt_expr *term = pt_load_broadcast(pt_view(bias, PT_SHAPE(channels)), at);
    sums = pt_compute(type, sums->shape, pt_add(pt_load(sums, at), pt_cast(sums->type, term)));
  }
  pt_onnx_output(node, 0, pt_onnx_channels_first(pt_convert(sums, type)));
}

static pt_tensor *weights_of(const pt_onnx_node *node) {
  int rank = pt_onnx_input_of_rank(node, 0, 3, PT_MAX_RANK)->shape.rank;
  return pt_onnx_input_of_rank(node, 1, rank, rank);
}

static void import_conv(pt_onnx_node *node) {
  pt_tensor *weights = pt_onnx_channels_last(weights_of(node));
  pt_tensor *x = pt_onnx_channels_last(pt_onnx_input(node, 0));
  pt_window window = pt_onnx_window(node, x, weights);
  finish(node, pt_convolve(x, weights, &window, pt_onnx_int(node, "group", 1), 0));
}

/* [inputs, outputs / groups, taps...] to [outputs, taps..., inputs / groups] */
static pt_tensor *filters_by_output(const pt_onnx_node *node, pt_tensor *weights, int64_t groups) {
  pt_shape given = weights->shape, shape = given;
  if (groups < 1 || groups > given.dims[0] || given.dims[0] % groups != 0)
    pt_fail(node->ctx, "%" PRId64 " channels do not make %" PRId64 " groups", given.dims[0],
            groups);
  int last = shape.rank - 1;
  shape.dims[0] = given.dims[1] * groups;
  for (int i = 1; i < last; i++)
    shape.dims[i] = given.dims[i + 1];
  shape.dims[last] = given.dims[0] / groups;

  pt_index out = pt_axes(node->graph, shape), from = {.rank = shape.rank};
  pt_expr *group = pt_with(PT_OP_DIV, out.at[0], given.dims[1]);
  from.at[0] = pt_add(pt_affine(group, shape.dims[last], 0), out.at[last]);
  from.at[1] = pt_with(PT_OP_REM, out.at[0], given.dims[1]);
  for (int i = 1; i < last; i++)
    from.at[i + 1] = out.at[i];
  return pt_reindex(weights, shape, from);
}

static void import_conv_transpose(pt_onnx_node *node) {
  int64_t groups = pt_onnx_int(node, "group", 1);
  pt_tensor *weights = filters_by_output(node, weights_of(node), groups);
  pt_tensor *x = pt_onnx_channels_last(pt_onnx_input(node, 0));
  pt_window window = pt_onnx_transposed_window(node, x, weights);
  finish(node, pt_convolve_transposed(x, weights, &window, groups, 0));
}

static const pt_onnx_operator operators[] = {
    {"Conv", import_conv, 3, PT_ONNX_WINDOW_ATTRIBUTES " group", 0},
    {"ConvTranspose", import_conv_transpose, 3,
     PT_ONNX_WINDOW_ATTRIBUTES " group output_padding output_shape", 0},
};

PT_ONNX_FAMILY(pt_onnx_convolutions, "Convolutions", "ai.onnx", operators);
