#include "import/tflite/quantized/scaled.h"

#include "interpret/interpret.h"
#include "ops/quantized.h"

#include <math.h>

enum { CURVE_STEPS = 512 };

bool pt_is_scaled(const pt_tflite_tensor *tensor) {
  return tensor->quantization.count > 0 && pt_type_bits(tensor->type) <= 16;
}

pt_scaled pt_scaled_of(const pt_tflite_op *op, const pt_tflite_tensor *tensor) {
  if (tensor->quantization.count != 1)
    pt_fail(op->ctx, "'%s' must be quantized with one scale, but is %s with %" PRId64, tensor->name,
            pt_type_name(tensor->type), tensor->quantization.count);
  if (pt_type_bits(tensor->type) > 32)
    pt_tflite_refuse_type(op, tensor);
  return (pt_scaled){tensor->type, (float)tensor->quantization.scales[0],
                     (int32_t)tensor->quantization.zeros[0]};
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

static void fused_bounds(pt_context *ctx, int fused, float *low, float *high) {
  if (fused > PT_FUSED_RELU6)
    pt_fail(ctx, "fused activation %d is not supported here", fused);
  *low = (float[]){-INFINITY, 0, -1, 0}[fused];
  *high = (float[]){INFINITY, INFINITY, 1, 6}[fused];
}

/* The clamp comes before the zero point, so that the sum cannot overflow. */
pt_expr *pt_stored_between(pt_expr *steps, pt_scaled scaled, float low, float high) {
  pt_range range = pt_type_range(scaled.type);
  int64_t first = (int64_t)fmaxl(range.low - scaled.zero, roundf(low / scaled.scale));
  int64_t last = (int64_t)fminl(range.high - scaled.zero, roundf(high / scaled.scale));
  steps = pt_exact(PT_OP_MAX, steps, pt_integer(steps->graph, PT_I64, first));
  steps = pt_exact(PT_OP_MIN, steps, pt_integer(steps->graph, PT_I64, last));
  return pt_with(PT_OP_ADD, pt_cast(PT_I32, steps), scaled.zero);
}

pt_expr *pt_stored(pt_expr *steps, pt_scaled scaled, int fused) {
  float low, high;
  fused_bounds(steps->graph->ctx, fused, &low, &high);
  return pt_stored_between(steps, scaled, low, high);
}

pt_expr *pt_clamp_real(pt_expr *x, float low, float high) {
  x = isinf(low) ? x : pt_max(x, pt_like(x, low));
  return isinf(high) ? x : pt_min(x, pt_like(x, high));
}

pt_expr *pt_activate(pt_expr *x, int fused) {
  if (fused == PT_FUSED_TANH)
    return pt_unary(PT_OP_TANH, x);
  float low, high;
  fused_bounds(x->graph->ctx, fused, &low, &high);
  return pt_clamp_real(x, low, high);
}

/* Adding a full half would carry the largest number below 1/2 up to 1. */
pt_expr *pt_nearest_integer(pt_expr *x) {
  double half = x->type == PT_F64 ? nextafter(0.5, 0) : nextafterf(0.5F, 0);
  pt_expr *negative = pt_with(PT_OP_LT, pt_bitcast(x->type == PT_F64 ? PT_I64 : PT_I32, x), 0);
  return pt_cast(PT_I32, pt_add(x, pt_select(negative, pt_like(x, -half), pt_like(x, half))));
}

pt_expr *pt_table_argument(pt_graph *graph, pt_type type) {
  return pt_with(PT_OP_ADD, pt_cast(PT_I32, pt_axis(graph, 0, 256)),
                 (int64_t)pt_type_range(type).low);
}

pt_expr *pt_look_up(pt_expr *entry, pt_type type, pt_expr *stored) {
  pt_tensor *table = pt_compute(type, PT_SHAPE(256), entry);
  pt_data(table);
  int64_t first = (int64_t)pt_type_range(stored->type).low;
  return pt_load(table, PT_AT(pt_with(PT_OP_SUB, pt_cast(PT_I32, stored), first)));
}

static pt_expr *rounded(pt_expr *x) { return pt_cast(x->type, pt_nearest_integer(x)); }

/* Each entry is lowered by half of what interpolation would add at the middle of its step. */
static pt_tensor *tabulate(pt_graph *graph, const pt_curve *curve) {
  pt_expr *position = pt_axis(graph, 0, CURVE_STEPS + 1), *i = pt_cast(curve->real, position);
  pt_expr *in = pt_like(i, curve->input_scale), *out = pt_like(i, curve->output_scale);
  pt_expr *first = pt_with(PT_OP_MUL, in, INT16_MIN - curve->input_zero);
  pt_expr *last = pt_with(PT_OP_MUL, in, INT16_MAX - curve->input_zero);
  pt_expr *step = pt_with(PT_OP_DIV, pt_sub(last, first), CURVE_STEPS);
  pt_expr *span = pt_sub(pt_with(PT_OP_MUL, out, INT16_MAX - curve->output_zero),
                         pt_with(PT_OP_MUL, out, INT16_MIN - curve->output_zero));
  pt_expr *here = pt_add(first, pt_mul(i, step));
  enum { HERE, MIDDLE, NEXT, LAST, POINTS };
  pt_expr *at[POINTS] = {here, pt_add(here, pt_with(PT_OP_DIV, step, 2)),
                         pt_add(first, pt_mul(pt_with(PT_OP_ADD, i, 1), step)), last};
  for (int k = 0; k < POINTS; k++)
    at[k] = pt_mul(curve->function(at[k], curve->user), pt_div(pt_like(i, 65536), span));
  pt_expr *sample = rounded(at[HERE]),
          *between = rounded(pt_with(PT_OP_DIV, pt_add(at[NEXT], sample), 2));
  pt_expr *excess = rounded(pt_with(PT_OP_DIV, pt_sub(between, rounded(at[MIDDLE])), 2));
  pt_expr *entry = pt_select(pt_with(PT_OP_EQ, position, CURVE_STEPS), rounded(at[LAST]),
                             pt_sub(sample, excess));
  pt_tensor *table = pt_compute(PT_I16, PT_SHAPE(CURVE_STEPS + 1), entry);
  pt_data(table);
  return table;
}

pt_expr *pt_interpolate(const pt_curve *curve, pt_expr *stored) {
  pt_tensor *table = tabulate(stored->graph, curve);
  pt_expr *index = pt_with(PT_OP_ADD, pt_with(PT_OP_SHR, stored, 7), CURVE_STEPS / 2);
  pt_expr *base = pt_cast(PT_I32, pt_load(table, PT_AT(index)));
  pt_expr *next = pt_cast(PT_I32, pt_load(table, PT_AT(pt_with(PT_OP_ADD, index, 1))));
  pt_expr *rise =
      pt_mul(pt_cast(PT_I32, pt_cast(PT_I16, pt_sub(next, base))), pt_with(PT_OP_AND, stored, 127));
  return pt_cast(PT_I16, pt_add(base, pt_with(PT_OP_SHR, pt_with(PT_OP_ADD, rise, 64), 7)));
}
