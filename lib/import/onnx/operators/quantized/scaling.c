/* QuantizeLinear, DequantizeLinear and DynamicQuantizeLinear. */
#include "import/onnx/operators/quantized/scaling.h"

#include "interpret/interpret.h"
#include "ops/quantized.h"
#include "ops/reduction.h"
#include "support/arithmetic.h"

pt_onnx_scaling pt_onnx_scaling_at(const pt_onnx_node *node, int index) {
  return (pt_onnx_scaling){
      .scale = pt_onnx_input(node, index), .zero = pt_onnx_optional(node, index + 1), .axis = -1};
}

pt_tensor *pt_onnx_integers(const pt_onnx_node *node, int index) {
  pt_tensor *x = pt_onnx_input(node, index);
  if (pt_type_is_float(x->type) || x->type == PT_BOOL || pt_type_bits(x->type) > 32)
    pt_fail(node->ctx, "input %d must hold integers of at most 32 bits, not %s", index,
            pt_type_name(x->type));
  return x;
}

pt_expr *pt_onnx_in_precision(pt_type type, pt_expr *real) {
  return pt_type_is_half(type) ? pt_cast(PT_F32, pt_cast(type, real)) : real;
}

pt_expr *pt_onnx_entry(const pt_onnx_node *node, pt_tensor *entries, pt_shape shape, int64_t axis) {
  int64_t count = pt_tensor_count(entries);
  pt_expr *position = pt_position(node->graph, 0);
  if (count != 1) {
    int along = pt_resolve_axis(node->ctx, axis, shape.rank);
    if (count != shape.dims[along])
      pt_fail(node->ctx,
              "axis %d of shape %s needs 1 or %" PRId64
              " scales, zero points or biases, not %" PRId64,
              along, pt_shape_text(node->ctx, shape), shape.dims[along], count);
    position = pt_axis(node->graph, along, count);
  }
  return pt_load(entries, pt_unflatten_index(entries->shape, position));
}

static pt_expr *scaling_entry(const pt_onnx_node *node, pt_tensor *entries, pt_shape shape,
                              pt_onnx_scaling scaling) {
  if (!entries)
    return pt_integer(node->graph, PT_I32, 0);
  if (scaling.block == 0 || pt_tensor_count(entries) == 1)
    return pt_onnx_entry(node, entries, shape, scaling.axis);
  int axis = pt_resolve_axis(node->ctx, scaling.axis, shape.rank);
  pt_index at = pt_axes(node->graph, shape);
  at.at[axis] = pt_with(PT_OP_DIV, at.at[axis], scaling.block);
  shape.dims[axis] = pt_ceil_div64(shape.dims[axis], scaling.block);
  pt_onnx_expect_shape(entries, shape, "a scale or zero point in blocks");
  return pt_load(entries, at);
}

static void check_scaling(const pt_onnx_node *node, pt_onnx_scaling scaling) {
  if (!pt_type_is_float(scaling.scale->type))
    pt_fail(node->ctx, "a scale must be a float, not %s", pt_type_name(scaling.scale->type));
  if (scaling.zero &&
      (pt_type_is_float(scaling.zero->type) || pt_type_bits(scaling.zero->type) > 32))
    pt_fail(node->ctx, "a zero point must be an integer of at most 32 bits, not %s",
            pt_type_name(scaling.zero->type));
  if (scaling.block < 0)
    pt_fail(node->ctx, "block_size is %" PRId64 "; it must not be negative", scaling.block);
}

/* Empty unless the scaling is constant and in no blocks. Its sizes have been checked. */
static pt_quantization quantization_of(const pt_onnx_node *node, pt_onnx_scaling scaling,
                                       int rank) {
  pt_tensor *scale = scaling.scale, *zero = scaling.zero;
  int64_t scale_count = pt_tensor_count(scale), zero_count = zero ? pt_tensor_count(zero) : 1;
  int64_t count = pt_max64(scale_count, zero_count);
  if (!scale->is_constant || (zero && !zero->is_constant) || (scaling.block && count > 1) ||
      scale_count == 0 || zero_count == 0)
    return (pt_quantization){0};
  double *scales = PT_NEW_ARRAY(node->ctx, double, count);
  int64_t *zeros = PT_NEW_ARRAY(node->ctx, int64_t, count);
  for (int64_t i = 0; i < count; i++) {
    scales[i] = pt_data_real(scale, i % scale_count);
    zeros[i] = zero ? pt_data_integer(zero, i % zero_count) : 0;
  }
  int axis = count > 1 ? pt_resolve_axis(node->ctx, scaling.axis, rank) : 0;
  return (pt_quantization){.count = count, .axis = axis, .scales = scales, .zeros = zeros};
}

pt_tensor *pt_onnx_quantize_steps(const pt_onnx_node *node, pt_tensor *x, pt_expr *steps,
                                  pt_onnx_scaling scaling, pt_type type) {
  check_scaling(node, scaling);
  type = scaling.zero ? scaling.zero->type : type;
  if (pt_type_is_float(type) || type == PT_BOOL || pt_type_bits(type) > 32)
    pt_fail(node->ctx, "cannot quantize to %s", pt_type_name(type));
  pt_range limits = pt_type_range(type);
  pt_expr *value = pt_saturate_steps(steps, scaling_entry(node, scaling.zero, x->shape, scaling),
                                     (int64_t)limits.low, (int64_t)limits.high);
  return pt_with_role(pt_compute(type, x->shape, value), PT_ROLE_QUANTIZE, x,
                      quantization_of(node, scaling, x->shape.rank));
}

static pt_tensor *quantize_in(const pt_onnx_node *node, pt_tensor *x, pt_onnx_scaling scaling,
                              pt_type type, pt_type precision) {
  pt_type real = precision == PT_F64 ? PT_F64 : PT_F32;
  pt_expr *element = pt_cast(real, pt_element(x));
  pt_expr *scale = pt_cast(real, scaling_entry(node, scaling.scale, x->shape, scaling));
  pt_expr *steps =
      pt_div(pt_onnx_in_precision(precision, element), pt_onnx_in_precision(precision, scale));
  return pt_onnx_quantize_steps(node, x, pt_onnx_in_precision(precision, steps), scaling, type);
}

pt_tensor *pt_onnx_quantize(const pt_onnx_node *node, pt_tensor *x, pt_onnx_scaling scaling,
                            pt_type type) {
  return quantize_in(node, x, scaling, type, PT_F32);
}

pt_tensor *pt_onnx_dequantize(const pt_onnx_node *node, pt_tensor *x, pt_onnx_scaling scaling,
                              pt_type type) {
  check_scaling(node, scaling);
  if (!pt_type_is_float(type))
    pt_fail(node->ctx, "cannot dequantize to %s", pt_type_name(type));
  pt_expr *steps =
      pt_exact(PT_OP_SUB, pt_element(x), scaling_entry(node, scaling.zero, x->shape, scaling));
  pt_expr *scale = scaling_entry(node, scaling.scale, x->shape, scaling);
  return pt_with_role(pt_compute(type, x->shape, pt_mul(pt_cast(scale->type, steps), scale)),
                      PT_ROLE_DEQUANTIZE, x, quantization_of(node, scaling, x->shape.rank));
}

static pt_onnx_scaling linear_scaling(const pt_onnx_node *node) {
  pt_onnx_scaling scaling = pt_onnx_scaling_at(node, 1);
  scaling.axis = pt_onnx_int(node, "axis", 1);
  scaling.block = pt_onnx_int(node, "block_size", 0);
  return scaling;
}

static void import_quantize(pt_onnx_node *node) {
  pt_onnx_scaling scaling = linear_scaling(node);
  pt_onnx_output(node, 0,
                 quantize_in(node, pt_onnx_input(node, 0), scaling,
                             pt_onnx_type(node, "output_dtype", PT_U8),
                             pt_onnx_type(node, "precision", scaling.scale->type)));
}

static void import_dequantize(pt_onnx_node *node) {
  pt_onnx_scaling scaling = linear_scaling(node);
  pt_onnx_output(node, 0,
                 pt_onnx_dequantize(node, pt_onnx_integers(node, 0), scaling,
                                    pt_onnx_type(node, "output_dtype", scaling.scale->type)));
}

pt_onnx_scaling pt_onnx_dynamic_scaling(const pt_onnx_node *node, pt_tensor *x) {
  const pt_shape scalar = {0};
  pt_expr *element = pt_cast(PT_F32, pt_element(x)), *ends[2];
  for (int i = 0; i < 2; i++) {
    pt_expr *extreme =
        pt_reduce_axes(i ? PT_OP_REDUCE_MAX : PT_OP_REDUCE_MIN, element, x->shape, UINT32_MAX);
    extreme = pt_with(i ? PT_OP_MAX : PT_OP_MIN, extreme, 0);
    ends[i] = pt_load(pt_compute(PT_F32, scalar, extreme), (pt_index){0});
  }
  pt_expr *step = pt_with(PT_OP_DIV, pt_sub(ends[1], ends[0]), UINT8_MAX);
  pt_tensor *scale =
      pt_compute(PT_F32, scalar, pt_select(pt_eq(ends[0], ends[1]), pt_like(step, 1), step));
  pt_expr *zero = pt_saturate_steps(pt_neg(pt_div(ends[0], pt_load(scale, (pt_index){0}))),
                                    pt_integer(node->graph, PT_I32, 0), 0, UINT8_MAX);
  return (pt_onnx_scaling){.scale = scale, .zero = pt_compute(PT_U8, scalar, zero)};
}

static void import_dynamic_quantize(pt_onnx_node *node) {
  pt_tensor *x = pt_onnx_input(node, 0);
  pt_onnx_scaling scaling = pt_onnx_dynamic_scaling(node, x);
  pt_onnx_output(node, 0, pt_onnx_quantize(node, x, scaling, PT_U8));
  pt_onnx_output(node, 1, scaling.scale);
  pt_onnx_output(node, 2, scaling.zero);
}

static const pt_onnx_operator operators[] = {
    {"DequantizeLinear", import_dequantize, 3, "axis block_size output_dtype", 0},
    {"DynamicQuantizeLinear", import_dynamic_quantize, 1, "", 0},
    {"QuantizeLinear", import_quantize, 3, "axis block_size output_dtype precision saturate", 0},
};

PT_ONNX_FAMILY(pt_onnx_quantization, "Quantization", "ai.onnx com.microsoft", operators);
