/* The quantized operators that ONNX Runtime's quantizer writes, other than products. Each is
 * spelled in floats between a dequantization and a quantization, as QDQ files have it, and the
 * integer pass takes it from there. */
#include "import/onnx/operators/quantized/scaling.h"

#include "import/onnx/operators/window.h"
#include "ops/activation.h"
#include "ops/movement.h"
#include "ops/reduction.h"

/* Input `index`, whose scale and zero point follow it. */
static pt_tensor *real_input(const pt_onnx_node *node, int index) {
  return pt_onnx_dequantize(node, pt_onnx_integers(node, index),
                            pt_onnx_scaling_at(node, index + 1), PT_F32);
}

static pt_tensor *quantized(const pt_onnx_node *node, pt_tensor *real, int scale, int like) {
  return pt_onnx_quantize(node, real, pt_onnx_scaling_at(node, scale),
                          pt_onnx_input(node, like)->type);
}

static void import_binary(pt_onnx_node *node) {
  pt_tensor *a = real_input(node, 0), *b = real_input(node, 3);
  pt_shape shape = pt_shape_broadcast(node->ctx, a->shape, b->shape);
  pt_index at = pt_axes(node->graph, shape);
  pt_expr *value =
      pt_binary((pt_opcode)node->variant, pt_load_broadcast(a, at), pt_load_broadcast(b, at));
  pt_onnx_output(node, 0, quantized(node, pt_compute(PT_F32, shape, value), 6, 0));
}

static void import_where(pt_onnx_node *node) {
  pt_tensor *condition = pt_onnx_input(node, 0), *a = real_input(node, 1), *b = real_input(node, 4);
  pt_shape shape = pt_shape_broadcast(node->ctx, pt_shape_broadcast(node->ctx, a->shape, b->shape),
                                      condition->shape);
  pt_index at = pt_axes(node->graph, shape);
  pt_expr *value = pt_select(pt_load_broadcast(condition, at), pt_load_broadcast(a, at),
                             pt_load_broadcast(b, at));
  pt_onnx_output(node, 0, quantized(node, pt_compute(PT_F32, shape, value), 7, 1));
}

static void import_sigmoid(pt_onnx_node *node) {
  pt_tensor *x = real_input(node, 0);
  pt_tensor *y = pt_compute(PT_F32, x->shape, pt_sigmoid(pt_element(x)));
  pt_onnx_output(node, 0, quantized(node, y, 3, 0));
}

static void import_leaky_relu(pt_onnx_node *node) {
  pt_tensor *x = real_input(node, 0);
  pt_expr *value = pt_element(x);
  value = pt_leaky_relu(value, pt_onnx_float(node, "alpha", 0.01));
  pt_onnx_output(node, 0, quantized(node, pt_compute(PT_F32, x->shape, value), 3, 0));
}

static void import_softmax(pt_onnx_node *node) {
  pt_tensor *x = real_input(node, 0);
  int axis = pt_resolve_axis(node->ctx, pt_onnx_int(node, "axis", -1), x->shape.rank);
  /* Before opset 13 the axes from `axis` on count as one. */
  pt_shape rows =
      pt_onnx_required_int(node, "opset") < 13 ? pt_merged_shape(x->shape, axis) : x->shape;
  pt_tensor *y = pt_view(pt_softmax(pt_view(x, rows), axis), x->shape);
  pt_onnx_output(node, 0, quantized(node, y, 3, 0));
}

static void import_concat(pt_onnx_node *node) {
  int count = node->input_count < 3 ? 1 : node->input_count / 3;
  pt_tensor **parts = PT_NEW_ARRAY(node->ctx, pt_tensor *, count);
  for (int i = 0; i < count; i++)
    parts[i] = real_input(node, 2 + 3 * i);
  int axis = pt_resolve_axis(node->ctx, pt_onnx_required_int(node, "axis"), parts[0]->shape.rank);
  pt_onnx_output(node, 0, quantized(node, pt_concat(parts, count, axis), 0, 2));
}

static void import_average_pool(pt_onnx_node *node) {
  pt_tensor *x = pt_onnx_as_channels_last(node, real_input(node, 0));
  pt_window window = pt_onnx_window(node, x, NULL);
  pt_expr *count = pt_pool_count(x, &window, pt_onnx_int(node, "count_include_pad", 0) != 0);
  pt_expr *mean =
      pt_div(pt_pool_rule(x, &window, PT_OP_REDUCE_SUM, NULL, NULL), pt_cast(PT_F32, count));
  pt_onnx_output_channels_last(
      node, quantized(node, pt_compute(PT_F32, pt_pool_shape(x, &window), mean), 3, 0));
}

static void import_global_average_pool(pt_onnx_node *node) {
  pt_tensor *x = pt_onnx_as_channels_last(node, real_input(node, 0));
  uint32_t batch = 1U << 0, channels = 1U << (x->shape.rank - 1);
  uint32_t space = (channels - 1) & ~batch;
  pt_onnx_output_channels_last(node, quantized(node, pt_mean(x, space), 3, 0));
}

static void import_reduce_mean(pt_onnx_node *node) {
  pt_tensor *x = real_input(node, 0);
  pt_onnx_list listed = pt_onnx_ints(node, "axes");
  uint32_t axes = listed.count ? pt_onnx_axis_set(node, listed, x->shape.rank) : UINT32_MAX;
  pt_tensor *y = quantized(node, pt_mean(x, axes), 3, 0);
  pt_onnx_output(node, 0,
                 pt_onnx_int(node, "keepdims", 1) ? y
                                                  : pt_view(y, pt_squeezed_shape(x->shape, axes)));
}

static const pt_onnx_operator operators[] = {
    {"QLinearAdd", import_binary, 8, "", PT_OP_ADD},
    {"QLinearAveragePool", import_average_pool, 5,
     "auto_pad ceil_mode channels_last count_include_pad kernel_shape pads strides", 0},
    {"QLinearConcat", import_concat, PT_ONNX_VARIADIC, "axis", 0},
    {"QLinearGlobalAveragePool", import_global_average_pool, 5, "channels_last", 0},
    {"QLinearLeakyRelu", import_leaky_relu, 5, "alpha", 0},
    {"QLinearMul", import_binary, 8, "", PT_OP_MUL},
    {"QLinearReduceMean", import_reduce_mean, 5, "axes keepdims", 0},
    {"QLinearSigmoid", import_sigmoid, 5, "", 0},
    {"QLinearSoftmax", import_softmax, 5, "axis opset", 0},
    {"QLinearWhere", import_where, 9, "", 0},
};

PT_ONNX_FAMILY(pt_onnx_runtime_qlinear, "ONNX Runtime's quantized operators", "com.microsoft",
               operators);
