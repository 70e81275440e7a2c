#include "import/tflite/quantized/fixed_point.h"

#include "ops/integer.h"

#include <math.h>

static pt_expr *wide(pt_expr *x) { return pt_cast(PT_I64, x); }
static pt_expr *is_negative(pt_expr *x) { return pt_cast(PT_I32, pt_with(PT_OP_LT, x, 0)); }

static void split(pt_context *ctx, double real, int32_t *fraction, int8_t *exponent) {
  int power = 0;
  double scaled = round(ldexp(frexp(real, &power), 31));
  if (scaled == 0x1p31) {
    scaled /= 2;
    power++;
  }
  if (!isfinite(real) || power > 31)
    pt_fail(ctx, "the scales call for a multiplier of %g, which fixed point cannot hold", real);
  *fraction = power < -31 ? 0 : (int32_t)scaled;
  *exponent = (int8_t)(power < -31 ? 0 : power);
}

pt_multiplier pt_multiplier_of(pt_graph *graph, double real) {
  return pt_multipliers_of(&real, 1, pt_position(graph, 0));
}

pt_multiplier pt_multipliers_of(const double *reals, int64_t count, pt_expr *channel) {
  pt_graph *graph = channel->graph;
  int32_t *fractions = PT_NEW_ARRAY(graph->ctx, int32_t, count);
  int8_t *exponents = PT_NEW_ARRAY(graph->ctx, int8_t, count);
  for (int64_t i = 0; i < count; i++)
    split(graph->ctx, reals[i], &fractions[i], &exponents[i]);
  pt_tensor *fraction = pt_constant(graph, PT_I32, PT_SHAPE(count), fractions);
  pt_tensor *exponent = pt_constant(graph, PT_I8, PT_SHAPE(count), exponents);
  return (pt_multiplier){.fraction = pt_load(fraction, PT_AT(channel)),
                         .exponent = pt_cast(PT_I32, pt_load(exponent, PT_AT(channel)))};
}

pt_expr *pt_saturate(pt_expr *x, pt_type type) {
  pt_range range = pt_type_range(type);
  x = pt_exact(PT_OP_MAX, x, pt_integer(x->graph, PT_I64, (int64_t)pt_range_least(range)));
  return pt_cast(
      PT_I32, pt_exact(PT_OP_MIN, x, pt_integer(x->graph, PT_I64, (int64_t)pt_range_most(range))));
}

pt_expr *pt_fixed_product(pt_expr *a, pt_expr *b, int bits) {
  pt_expr *half = pt_word(a, INT64_C(1) << (bits - 2));
  if (b == half)
    return pt_cast(PT_I32, pt_with(PT_OP_SHR, pt_exact(PT_OP_ADD, a, pt_word(a, 1)), 1));
  pt_expr *product = pt_exact(PT_OP_ADD, pt_exact(PT_OP_MUL, a, b), half);
  return pt_saturate_word(pt_with(PT_OP_SHR, product, bits - 1), bits);
}

/* `negative` is 1 where x < 0, and either 0 or 1 where x is 0. */
static pt_expr *shift_away_from_zero(pt_expr *x, pt_expr *count, pt_expr *negative) {
  if (count->range.high <= 0)
    return x;
  if (count->range.low < 1) { /* one more bit, so that there is always a half to add */
    x = pt_exact(PT_OP_MUL, x, pt_word(x, 2));
    count = pt_with(PT_OP_ADD, count, 1);
  }
  pt_expr *one = pt_integer(x->graph, count->range.high > 31 ? PT_I64 : PT_I32, 1);
  pt_expr *half = pt_shift_by(PT_OP_SHL, one, pt_with(PT_OP_SUB, count, 1));
  x = pt_exact(PT_OP_SUB, pt_exact(PT_OP_ADD, x, half), negative);
  return pt_cast(PT_I32, pt_shift_by(PT_OP_SHR, x, count));
}

pt_expr *pt_rounding_shift(pt_expr *x, pt_expr *count) {
  return shift_away_from_zero(x, count, is_negative(x));
}

pt_expr *pt_rescale(pt_expr *x, pt_multiplier multiplier) {
  x = pt_cast(PT_I32, x);
  if (pt_is_number(multiplier.fraction, 1 << 30) && pt_is_number(multiplier.exponent, 1))
    return x;
  pt_expr *raised = pt_shift_by(PT_OP_SHL, x, pt_with(PT_OP_MAX, multiplier.exponent, 0));
  pt_expr *product = pt_fixed_product(raised, multiplier.fraction, 32);
  return shift_away_from_zero(product, pt_with(PT_OP_MAX, pt_neg(multiplier.exponent), 0),
                              is_negative(multiplier.fraction->range.low >= 0 ? x : product));
}

pt_expr *pt_rescale_by(pt_expr *x, double real) {
  return pt_rescale(x, pt_multiplier_of(x->graph, real));
}

pt_expr *pt_rescale_wide(pt_expr *x, pt_multiplier multiplier) {
  pt_expr *top =
      pt_with(PT_OP_SHR, pt_with(PT_OP_ADD, pt_with(PT_OP_SHR, multiplier.fraction, 15), 1), 1);
  pt_expr *product = pt_mul(wide(x), wide(pt_with(PT_OP_MIN, top, INT16_MAX)));
  pt_expr *halves = pt_shift_by(PT_OP_SHR, product, pt_sub(pt_word(x, 14), multiplier.exponent));
  pt_expr *scaled = pt_cast(PT_I32, pt_with(PT_OP_SHR, pt_with(PT_OP_ADD, halves, 1), 1));
  if (multiplier.exponent->range.high <= 14)
    return scaled;
  /* There the reference shifts by a negative count. 2^30 is beyond any 16-bit output. */
  pt_expr *excess = pt_with(PT_OP_SUB, multiplier.exponent, 15);
  pt_expr *raised = pt_shift_by(PT_OP_SHL, wide(pt_saturate(product, PT_I32)), excess);
  raised = pt_clamp(raised, pt_like(raised, -0x1p30), pt_like(raised, 0x1p30));
  return pt_select(pt_with(PT_OP_LT, excess, 0), scaled, pt_cast(PT_I32, raised));
}

pt_expr *pt_fixed_scale(pt_expr *x, int exponent, int bits) {
  if (exponent <= 0)
    return pt_rounding_shift(x, pt_word(x, -exponent));
  return pt_saturate_word(
      pt_exact(PT_OP_MUL, x, pt_integer(x->graph, PT_I64, INT64_C(1) << exponent)), bits);
}
