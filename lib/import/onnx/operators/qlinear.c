/* Operators on quantized tensors: ONNX's own, and those that ONNX Runtime's quantizer writes.
 * Products are integer sums whatever their scales. The rest are spelled in floats between a
 * dequantization and a quantization, as QDQ files have them. */
#include "import/onnx/operators/scaling.h"

#include "ops/activation.h"
#include "ops/movement.h"
#include "ops/quantized.h"
#include "ops/reduction.h"

static pt_offset_tensor offset_input(const pt_onnx_node *node, int values, int zero) {
  return (pt_offset_tensor){pt_onnx_integers(node, values),
                            pt_onnx_optional(node, zero) ? pt_onnx_integers(node, zero) : NULL};
}

static pt_tensor *to_channels_last(const pt_onnx_node *node, pt_tensor *x) {
  if (x->shape.rank < 3)
    pt_fail(node->ctx, "the input must have rank 3 or more, not %d", x->shape.rank);
  return pt_onnx_int(node, "channels_last", 0) ? x : pt_onnx_channels_last(x);
}

static void output_from_channels_last(pt_onnx_node *node, pt_tensor *y) {
  pt_onnx_output(node, 0, pt_onnx_int(node, "channels_last", 0) ? y : pt_onnx_channels_first(y));
}

static pt_tensor *convolve(const pt_onnx_node *node, pt_offset_tensor x, pt_offset_tensor weights) {
  x.values = to_channels_last(node, x.values);
  if (weights.values->shape.rank != x.values->shape.rank)
    pt_fail(node->ctx, "the weights have rank %d, and the input rank %d",
            weights.values->shape.rank, x.values->shape.rank);
  weights.values = pt_onnx_channels_last(weights.values);
  pt_window window = pt_onnx_window(node, x.values, weights.values);
  return pt_integer_convolve(x, weights, &window, pt_onnx_int(node, "group", 1), false);
}

/* A matrix's scale or zero point: one in all, one for each row or column, or those for each batch.
 */
static pt_expr *matrix_entry(const pt_onnx_node *node, pt_tensor *entries, pt_shape shape,
                             int axis) {
  if (entries->shape.rank <= 1 || pt_tensor_count(entries) == 1)
    return pt_onnx_entry(node, entries, shape, axis);
  pt_onnx_expect_broadcast(entries, shape, "a scale or zero point");
  return pt_load_broadcast(entries, pt_axes(node->graph, shape));
}

static pt_tensor *centre_matrix(const pt_onnx_node *node, pt_offset_tensor x, int axis) {
  if (!x.zero)
    return x.values;
  pt_expr *value =
      pt_exact(PT_OP_SUB, pt_element(x.values), matrix_entry(node, x.zero, x.values->shape, axis));
  return pt_compute(pt_type_holding(value->range), x.values->shape, value);
}

static pt_tensor *transposed(pt_tensor *matrix) { return pt_transpose(matrix, (int[]){1, 0}); }

static pt_tensor *multiply(const pt_onnx_node *node, pt_offset_tensor a, pt_offset_tensor b) {
  if (!b.values->is_constant || b.values->shape.rank != 2)
    return pt_matmul(centre_matrix(node, a, -2), centre_matrix(node, b, -1));
  if (a.zero && pt_tensor_count(a.zero) != 1)
    a = (pt_offset_tensor){.values = centre_matrix(node, a, -2)};
  b.values = transposed(b.values);
  return pt_integer_fully_connected(a, b);
}

static void import_conv_integer(pt_onnx_node *node) {
  pt_tensor *sums = convolve(node, offset_input(node, 0, 2), offset_input(node, 1, 3));
  output_from_channels_last(node, pt_convert(sums, PT_I32));
}

static void import_matmul_integer(pt_onnx_node *node) {
  pt_tensor *sums = multiply(node, offset_input(node, 0, 2), offset_input(node, 1, 3));
  pt_onnx_output(node, 0, pt_convert(sums, PT_I32));
}

/* What one unit of a sum stands for. */
static pt_expr *sum_scale(const pt_onnx_node *node, pt_tensor *sums, pt_tensor *left,
                          pt_tensor *right) {
  pt_expr *product = pt_mul(pt_cast(PT_F32, matrix_entry(node, left, sums->shape, -2)),
                            pt_cast(PT_F32, matrix_entry(node, right, sums->shape, -1)));
  return pt_onnx_in_precision(left->type, product);
}

/* By the output's scaling, which starts at input `index`. */
static pt_tensor *requantize(const pt_onnx_node *node, pt_tensor *sums, pt_expr *total,
                             pt_expr *scale, int index) {
  pt_onnx_scaling output = pt_onnx_scaling_at(node, index);
  pt_expr *divisor = pt_cast(PT_F32, pt_onnx_entry(node, output.scale, sums->shape, -1));
  pt_expr *multiplier = pt_onnx_in_precision(output.scale->type, pt_div(scale, divisor));
  return pt_onnx_quantize_steps(node, sums, pt_mul(pt_cast(PT_F32, total), multiplier), output,
                                pt_onnx_input(node, 0)->type);
}

static void import_qlinear_conv(pt_onnx_node *node) {
  pt_tensor *sums = convolve(node, offset_input(node, 0, 2), offset_input(node, 3, 5));
  pt_expr *total = pt_element(sums);
  if (pt_onnx_optional(node, 8))
    total =
        pt_exact(PT_OP_ADD, total, pt_onnx_entry(node, pt_onnx_integers(node, 8), sums->shape, -1));
  pt_expr *scale = sum_scale(node, sums, pt_onnx_input(node, 1), pt_onnx_input(node, 4));
  output_from_channels_last(node, requantize(node, sums, total, scale, 6));
}

static void import_qlinear_matmul(pt_onnx_node *node) {
  pt_tensor *sums = multiply(node, offset_input(node, 0, 2), offset_input(node, 3, 5));
  pt_expr *scale = sum_scale(node, sums, pt_onnx_input(node, 1), pt_onnx_input(node, 4));
  pt_onnx_output(node, 0, requantize(node, sums, pt_element(sums), scale, 6));
}

static pt_expr *broadcast_input(const pt_onnx_node *node, int index, pt_shape shape) {
  pt_onnx_expect_broadcast(pt_onnx_input(node, index), shape, "the bias");
  return pt_load_broadcast(pt_onnx_input(node, index), pt_axes(node->graph, shape));
}

static pt_tensor *real_sums(pt_tensor *sums, pt_expr *value) {
  return pt_with_role(pt_compute(PT_F32, sums->shape, value), PT_ROLE_DEQUANTIZE, sums,
                      (pt_quantization){0});
}

static void import_gemm(pt_onnx_node *node) {
  pt_offset_tensor operands[] = {offset_input(node, 0, 2), offset_input(node, 3, 5)};
  for (int i = 0; i < 2; i++) {
    pt_onnx_input_of_rank(node, 3 * i, 2, 2);
    if (pt_onnx_int(node, i ? "transB" : "transA", 0))
      operands[i].values = transposed(operands[i].values);
  }
  pt_tensor *sums = multiply(node, operands[0], operands[1]);
  pt_expr *total = pt_element(sums);
  if (pt_onnx_optional(node, 6) && pt_onnx_integers(node, 6))
    total = pt_exact(PT_OP_ADD, total, broadcast_input(node, 6, sums->shape));
  pt_expr *scale = sum_scale(node, sums, pt_onnx_input(node, 1), pt_onnx_input(node, 4));
  scale = pt_mul(scale, pt_like(scale, pt_onnx_float(node, "alpha", 1)));
  pt_onnx_output(node, 0,
                 pt_onnx_optional(node, 7)
                     ? requantize(node, sums, total, scale, 7)
                     : real_sums(sums, pt_mul(pt_cast(PT_F32, total), scale)));
}

static void output_real_product(pt_onnx_node *node, pt_tensor *sums, pt_expr *scale, int bias) {
  pt_expr *value = pt_mul(pt_cast(PT_F32, pt_element(sums)), scale);
  if (pt_onnx_optional(node, bias))
    value = pt_add(value, pt_cast(PT_F32, broadcast_input(node, bias, sums->shape)));
  pt_onnx_output(node, 0, real_sums(sums, value));
}

static void import_matmul_to_float(pt_onnx_node *node) {
  pt_tensor *sums = multiply(node, offset_input(node, 0, 4), offset_input(node, 1, 5));
  output_real_product(node, sums,
                      sum_scale(node, sums, pt_onnx_input(node, 2), pt_onnx_input(node, 3)), 6);
}

static void import_dynamic_matmul(pt_onnx_node *node) {
  pt_tensor *x = pt_onnx_input(node, 0);
  pt_onnx_scaling scaling = pt_onnx_dynamic_scaling(node, x);
  pt_offset_tensor a = {pt_onnx_quantize(node, x, scaling, PT_U8), scaling.zero};
  pt_tensor *sums = multiply(node, a, offset_input(node, 1, 3));
  output_real_product(node, sums, sum_scale(node, sums, scaling.scale, pt_onnx_input(node, 2)), 4);
}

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
  pt_tensor *x = to_channels_last(node, real_input(node, 0));
  pt_window window = pt_onnx_window(node, x, NULL);
  pt_expr *count = pt_pool_count(x, &window, pt_onnx_int(node, "count_include_pad", 0) != 0);
  pt_expr *mean =
      pt_div(pt_pool_rule(x, &window, PT_OP_REDUCE_SUM, NULL, NULL), pt_cast(PT_F32, count));
  output_from_channels_last(
      node, quantized(node, pt_compute(PT_F32, pt_pool_shape(x, &window), mean), 3, 0));
}

static void import_global_average_pool(pt_onnx_node *node) {
  pt_tensor *x = to_channels_last(node, real_input(node, 0));
  uint32_t space = (UINT32_C(1) << (x->shape.rank - 1)) - 2;
  output_from_channels_last(node, quantized(node, pt_mean(x, space), 3, 0));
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

#define CONV_ATTRIBUTES "auto_pad dilations group kernel_shape pads strides"

static const pt_onnx_operator standard_operators[] = {
    {"ConvInteger", import_conv_integer, 4, CONV_ATTRIBUTES, 0},
    {"MatMulInteger", import_matmul_integer, 4, "", 0},
    {"QLinearConv", import_qlinear_conv, 9, CONV_ATTRIBUTES, 0},
    {"QLinearMatMul", import_qlinear_matmul, 8, "", 0},
};

static const pt_onnx_operator runtime_operators[] = {
    {"DynamicQuantizeMatMul", import_dynamic_matmul, 5, "", 0},
    {"MatMulInteger16", import_matmul_integer, 2, "", 0},
    {"MatMulIntegerToFloat", import_matmul_to_float, 7, "", 0},
    {"QGemm", import_gemm, 9, "alpha transA transB", 0},
    {"QLinearAdd", import_binary, 8, "", PT_OP_ADD},
    {"QLinearAveragePool", import_average_pool, 5,
     "auto_pad ceil_mode channels_last count_include_pad kernel_shape pads strides", 0},
    {"QLinearConcat", import_concat, PT_ONNX_VARIADIC, "axis", 0},
    {"QLinearConv", import_qlinear_conv, 9, CONV_ATTRIBUTES " channels_last", 0},
    {"QLinearGlobalAveragePool", import_global_average_pool, 5, "channels_last", 0},
    {"QLinearLeakyRelu", import_leaky_relu, 5, "alpha", 0},
    {"QLinearMul", import_binary, 8, "", PT_OP_MUL},
    {"QLinearReduceMean", import_reduce_mean, 5, "axes keepdims", 0},
    {"QLinearSigmoid", import_sigmoid, 5, "", 0},
    {"QLinearSoftmax", import_softmax, 5, "axis opset", 0},
    {"QLinearWhere", import_where, 9, "", 0},
};

PT_ONNX_FAMILY(pt_onnx_qlinear, "Quantized operators", "ai.onnx", standard_operators);
PT_ONNX_FAMILY(pt_onnx_runtime_qlinear, "ONNX Runtime's quantized operators", "com.microsoft",
               runtime_operators);
