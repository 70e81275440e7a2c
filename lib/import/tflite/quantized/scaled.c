#include "import/tflite/quantized/scaled.h"

#include "ops/quantized.h"

#include <math.h>

bool pt_is_scaled(const pt_tflite_tensor *tensor) {
  return tensor->quantization.count > 0 && pt_type_bits(tensor->type) <= 16;
}

pt_scaled pt_scaled_of(const pt_tflite_op *op, const pt_tflite_tensor *tensor) {
  if (tensor->quantization.count != 1)
    pt_fail(op->ctx, "'%s' must be quantized with one scale, but is %s with %" PRId64, tensor->name,
            pt_type_name(tensor->type), tensor->quantization.count);
  if (pt_type_bits(tensor->type) > 32)
    pt_tflite_refuse_type(op, tensor);
  return (pt_scaled){.type = tensor->type,
                     .scale = (float)tensor->quantization.scales[0],
                     .zero = (int32_t)tensor->quantization.zeros[0]};
}

pt_scaled pt_scaled_input(const pt_tflite_op *op, int index) {
  return pt_scaled_of(op, pt_tflite_operand(op, index));
}
pt_scaled pt_scaled_output(const pt_tflite_op *op) {
  return pt_scaled_of(op, pt_tflite_result(op, 0));
}

pt_expr *pt_centred(pt_expr *stored, pt_scaled scaled) {
  return pt_with(PT_OP_SUB, pt_cast(PT_I32, stored), scaled.zero);
}

static const struct {
  float low, high;
} fused_bounds[] = {[PT_FUSED_NONE] = {-INFINITY, INFINITY},
                    [PT_FUSED_RELU] = {0, INFINITY},
                    [PT_FUSED_RELU_N1_TO_1] = {-1, 1},
                    [PT_FUSED_RELU6] = {0, 6}};

static void expect_clamp(pt_context *ctx, int fused) {
  if (fused >= PT_COUNT(fused_bounds))
    pt_fail(ctx, "fused activation %d is not supported here", fused);
}

/* The clamp comes before the zero point, so that the sum cannot overflow. */
pt_expr *pt_stored_between(pt_expr *steps, pt_scaled scaled, float low, float high) {
  pt_range range = pt_type_range(scaled.type);
  int64_t first = (int64_t)fmax(range.low - scaled.zero, roundf(low / scaled.scale));
  pt_scalar top = {.f = fmin(range.high - scaled.zero, roundf(high / scaled.scale))};
  int64_t last = pt_scalar_cast(PT_F64, top, PT_I64).i; /* an int64's own top rounds up to 2^63 */
  steps = pt_exact(PT_OP_MAX, steps, pt_integer(steps->graph, PT_I64, first));
  steps = pt_exact(PT_OP_MIN, steps, pt_integer(steps->graph, PT_I64, last));
  return pt_with(PT_OP_ADD, pt_cast(PT_I32, steps), scaled.zero);
}

pt_expr *pt_stored(pt_expr *steps, pt_scaled scaled, int fused) {
  expect_clamp(steps->graph->ctx, fused);
  return pt_stored_between(steps, scaled, fused_bounds[fused].low, fused_bounds[fused].high);
}

pt_expr *pt_clamp_real(pt_expr *x, float low, float high) {
  x = isinf(low) ? x : pt_max(x, pt_like(x, low));
  return isinf(high) ? x : pt_min(x, pt_like(x, high));
}

pt_expr *pt_activate(pt_expr *x, int fused) {
  if (fused == PT_FUSED_TANH)
    return pt_unary(PT_OP_TANH, x);
  expect_clamp(x->graph->ctx, fused);
  return pt_clamp_real(x, fused_bounds[fused].low, fused_bounds[fused].high);
}

/* Adding a full half would carry the largest number below 1/2 up to 1. */
pt_expr *pt_nearest_integer(pt_expr *x) {
  double half = x->type == PT_F64 ? nextafter(0.5, 0) : nextafterf(0.5F, 0);
  pt_expr *negative = pt_with(PT_OP_LT, pt_bitcast(x->type == PT_F64 ? PT_I64 : PT_I32, x), 0);
  return pt_cast(PT_I32, pt_add(x, pt_select(negative, pt_like(x, -half), pt_like(x, half))));
}
