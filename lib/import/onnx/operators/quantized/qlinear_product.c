/* Convolutions and matrix products of quantized tensors: ONNX's own, and those that ONNX Runtime's
 * quantizer writes. They are integer sums, whatever their scales. */
#include "import/onnx/operators/quantized/scaling.h"

#include "import/onnx/operators/window.h"
#include "ops/movement.h"
#include "ops/quantized.h"

static pt_offset_tensor offset_input(const pt_onnx_node *node, int values, int zero) {
  return (pt_offset_tensor){.values = pt_onnx_integers(node, values),
                            .zero =
                                pt_onnx_optional(node, zero) ? pt_onnx_integers(node, zero) : NULL};
}

static pt_tensor *convolve(const pt_onnx_node *node, pt_offset_tensor x, pt_offset_tensor weights) {
  x.values = pt_onnx_as_channels_last(node, x.values);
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
  pt_onnx_output_channels_last(node, pt_convert(sums, PT_I32));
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
  pt_onnx_output_channels_last(node, requantize(node, sums, total, scale, 6));
}

static void import_qlinear_matmul(pt_onnx_node *node) {
  pt_tensor *sums = multiply(node, offset_input(node, 0, 2), offset_input(node, 3, 5));
  pt_expr *scale = sum_scale(node, sums, pt_onnx_input(node, 1), pt_onnx_input(node, 4));
  pt_onnx_output(node, 0, requantize(node, sums, pt_element(sums), scale, 6));
}

static pt_expr *load_bias(pt_tensor *bias, pt_shape shape) {
  pt_onnx_expect_broadcast(bias, shape, "the bias");
  return pt_load_broadcast(bias, pt_axes(bias->graph, shape));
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
  if (pt_onnx_optional(node, 6))
    total = pt_exact(PT_OP_ADD, total, load_bias(pt_onnx_integers(node, 6), sums->shape));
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
    value = pt_add(value, pt_cast(PT_F32, load_bias(pt_onnx_input(node, bias), sums->shape)));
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
  pt_offset_tensor a = {.values = pt_onnx_quantize(node, x, scaling, PT_U8), .zero = scaling.zero};
  pt_tensor *sums = multiply(node, a, offset_input(node, 1, 3));
  output_real_product(node, sums, sum_scale(node, sums, scaling.scale, pt_onnx_input(node, 2)), 4);
}

#define CONV_ATTRIBUTES PT_ONNX_WINDOW_ATTRIBUTES " group"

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
    {"QLinearConv", import_qlinear_conv, 9, CONV_ATTRIBUTES " channels_last", 0},
};

PT_ONNX_FAMILY(pt_onnx_qlinear_products, "Quantized operators", "ai.onnx", standard_operators);
PT_ONNX_FAMILY(pt_onnx_runtime_qlinear_products, "ONNX Runtime's quantized operators",
               "com.microsoft", runtime_operators);
