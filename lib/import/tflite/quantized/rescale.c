#include "import/tflite/quantized/rescale.h"

#include "import/tflite/quantized/lookup.h"
#include "ops/quantized.h"
#include "support/arithmetic.h"

#include <math.h>

bool pt_scales_agree(pt_scaled a, pt_scaled b) {
  pt_range range = pt_type_range(a.type);
  double reach = fmax(range.high - a.zero, a.zero - range.low);
  return a.zero == b.zero &&
         (a.scale == b.scale || reach * fabs((double)a.scale - b.scale) < 0.49 * b.scale);
}

pt_expr *pt_nearest_product(pt_expr *x, double ratio) {
  enum { PRODUCT_BITS = 61, MAX_FRACTION_BITS = 31 };
  int x_bits = ilogb(fmax(pt_magnitude(x->range), 1)) + 1;
  int fraction_bits = (int)pt_min64(PRODUCT_BITS - x_bits, MAX_FRACTION_BITS);
  /* Past this limit, any x but 0 saturates. */
  ratio = fmin(ratio, ldexp(1, fraction_bits - 2));
  int shift = ratio > 0 ? (int)pt_min64(fraction_bits - 1 - ilogb(ratio), PRODUCT_BITS) : 1;
  pt_expr *product = pt_with(PT_OP_MUL, pt_cast(PT_I64, x), llround(ldexp(ratio, shift)));
  product = pt_sub(product, pt_cast(PT_I64, pt_with(PT_OP_LT, x, 0)));
  return pt_with(PT_OP_SHR, pt_with(PT_OP_ADD, product, INT64_C(1) << (shift - 1)), shift);
}

/* In the float arithmetic of the reference's uint8 CONCATENATION, its one copy that rescales. */
static pt_expr *rescale_by_table(pt_expr *stored, pt_scaled from, pt_scaled to) {
  float ratio = from.scale * (1 / to.scale);
  pt_expr *each = pt_cast(PT_F32, pt_table_argument(stored->graph, from.type));
  pt_expr *steps = pt_nearest_integer(
      pt_add(pt_mul(each, pt_like(each, ratio)), pt_like(each, (float)-from.zero * ratio)));
  return pt_look_up(pt_stored(steps, to, PT_FUSED_NONE), to.type, stored);
}

pt_tensor *pt_rescaled(pt_tensor *x, pt_scaled from, pt_scaled to) {
  if (pt_scales_agree(from, to))
    return x;
  pt_expr *stored = pt_element(x);
  if (pt_type_bits(from.type) == 8)
    return pt_compute(to.type, x->shape, rescale_by_table(stored, from, to));
  pt_expr *steps = pt_nearest_product(pt_centred(stored, from), (double)from.scale / to.scale);
  return pt_compute(to.type, x->shape, pt_stored(steps, to, PT_FUSED_NONE));
}

static pt_scaled channel_of(const pt_tflite_tensor *tensor, int64_t channel) {
  return (pt_scaled){.type = tensor->type,
                     .scale = (float)tensor->quantization.scales[channel],
                     .zero = (int32_t)tensor->quantization.zeros[channel]};
}

static bool has_only_scale(const pt_tflite_tensor *tensor, pt_scaled scaled) {
  for (int64_t i = 0; i < tensor->quantization.count; i++)
    if (!pt_scales_agree(channel_of(tensor, i), scaled))
      return false;
  return true;
}

/* Scales for each channel on both sides are those of weights, which move with their channels. */
pt_tensor *pt_tflite_carry(pt_tensor *x, const pt_tflite_tensor *from, const pt_tflite_tensor *to) {
  int64_t sources = from->quantization.count, targets = to->quantization.count;
  if (sources == 0 || targets == 0 || (sources > 1 && targets > 1) || from->type != to->type)
    return x;
  pt_scaled in = channel_of(from, 0), out = channel_of(to, 0);
  if (has_only_scale(from, out) && has_only_scale(to, out))
    return x;
  if (targets > 1 || pt_type_bits(to->type) > 32)
    pt_fail(x->graph->ctx,
            "'%s' takes its values from '%s' but has other scales, which needs a type of at most "
            "32 bits with one scale; give both the same quantization",
            to->name, from->name);
  if (sources == 1)
    return pt_rescaled(x, in, out);
  pt_expr *real = pt_element(pt_dequantize(x, from->quantization, PT_F32));
  pt_expr *steps = pt_nearest_integer(pt_div(real, pt_like(real, out.scale)));
  return pt_compute(to->type, x->shape, pt_stored(steps, out, PT_FUSED_NONE));
}
