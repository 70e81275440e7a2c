#include "import/tflite/quantized/fixed_point.h"

#include "ops/integer.h"

#include <math.h>

static pt_expr *number(const pt_expr *model, int64_t value) {
  return pt_integer(model->graph, PT_I32, value);
}
static pt_expr *wide(pt_expr *x) { return pt_cast(PT_I64, x); }
static pt_expr *is_negative(pt_expr *x) { return pt_cast(PT_I32, pt_with(PT_OP_LT, x, 0)); }
static int64_t largest(int bits) { return INT64_MAX >> (64 - bits); }

static void split(pt_context *ctx, double real, int32_t *fraction, int8_t *exponent) {
  int power = 0;
  double scaled = round(ldexp(frexp(real, &power), 31));
  if (scaled == 0x1p31)
    scaled /= 2, power++;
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
  return (pt_multiplier){pt_load(fraction, PT_AT(channel)),
                         pt_cast(PT_I32, pt_load(exponent, PT_AT(channel)))};
}

pt_expr *pt_saturate(pt_expr *x, pt_type type) {
  pt_range range = pt_type_range(type);
  x = pt_exact(PT_OP_MAX, x, pt_integer(x->graph, PT_I64, (int64_t)range.low));
  return pt_cast(PT_I32, pt_exact(PT_OP_MIN, x, pt_integer(x->graph, PT_I64, (int64_t)range.high)));
}

static pt_expr *saturate_word(pt_expr *x, int bits) {
  return pt_saturate(x, bits == 16 ? PT_I16 : PT_I32);
}

pt_expr *pt_fixed_product(pt_expr *a, pt_expr *b, int bits) {
  pt_expr *half = number(a, INT64_C(1) << (bits - 2));
  if (b == half)
    return pt_cast(PT_I32, pt_with(PT_OP_SHR, pt_exact(PT_OP_ADD, a, number(a, 1)), 1));
  pt_expr *product = pt_exact(PT_OP_ADD, pt_exact(PT_OP_MUL, a, b), half);
  return saturate_word(pt_with(PT_OP_SHR, product, bits - 1), bits);
}

/* `negative` is 1 where x < 0, and either 0 or 1 where x is 0. */
static pt_expr *shift_away_from_zero(pt_expr *x, pt_expr *count, pt_expr *negative) {
  if (count->range.high <= 0)
    return x;
  if (count->range.low < 1) { /* one more bit, so that there is always a half to add */
    x = pt_exact(PT_OP_MUL, x, number(x, 2));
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
  pt_expr *halves = pt_shift_by(PT_OP_SHR, product, pt_sub(number(x, 14), multiplier.exponent));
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
    return pt_rounding_shift(x, number(x, -exponent));
  return saturate_word(pt_exact(PT_OP_MUL, x, pt_integer(x->graph, PT_I64, INT64_C(1) << exponent)),
                       bits);
}

/* A 16-bit constant is the 32-bit one, rounded again. */
static pt_expr *constant(const pt_expr *model, double real, int whole_bits, int bits) {
  double scaled = round(ldexp(round(ldexp(real, 31 - whole_bits)), bits - 32));
  return number(model, (int64_t)fmin(scaled, (double)largest(bits)));
}

/* For -1/4 <= x < 0, by Taylor's series around -1/8. */
static pt_expr *exp_of_small(pt_expr *x, int bits) {
  pt_expr *centre = constant(x, exp(-0.125), 0, bits);
  x = pt_add(x, constant(x, 0.125, 0, bits));
  pt_expr *square = pt_fixed_product(x, x, bits), *cube = pt_fixed_product(square, x, bits);
  pt_expr *higher = pt_add(pt_fixed_scale(pt_fixed_product(square, square, bits), -2, bits), cube);
  higher = pt_add(pt_fixed_product(higher, constant(x, 1.0 / 3, 0, bits), bits), square);
  pt_expr *series = pt_add(x, pt_fixed_scale(higher, -1, bits));
  return saturate_word(pt_exact(PT_OP_ADD, centre, pt_fixed_product(series, centre, bits)), bits);
}

pt_expr *pt_fixed_exp(pt_expr *x, int whole_bits, int bits) {
  int point = bits - 1 - whole_bits;
  int64_t quarter = INT64_C(1) << (point - 2);
  pt_expr *small = pt_with(PT_OP_SUB, pt_with(PT_OP_AND, x, quarter - 1), quarter);
  pt_expr *result = exp_of_small(pt_fixed_scale(small, whole_bits, bits), bits),
          *rest = pt_sub(small, x);
  for (int power = -2; power <= 4 && power < whole_bits; power++) {
    pt_expr *clear = pt_with(PT_OP_EQ, pt_with(PT_OP_AND, rest, INT64_C(1) << (point + power)), 0);
    result = pt_select(clear, result,
                       pt_fixed_product(result, constant(x, exp(-ldexp(1, power)), 0, bits), bits));
  }
  if (whole_bits > 5)
    result = pt_select(pt_with(PT_OP_LT, x, -(INT64_C(32) << point)), number(x, 0), result);
  return pt_select(pt_with(PT_OP_EQ, x, 0), number(x, largest(bits)), result);
}

/* Of two numbers whose sum is not negative. */
static pt_expr *half_sum(pt_expr *a, pt_expr *b) {
  return pt_cast(
      PT_I32, pt_with(PT_OP_SHR, pt_exact(PT_OP_ADD, pt_exact(PT_OP_ADD, a, b), number(a, 1)), 1));
}

/* 2 / (1 + x) with two whole bits, by three steps of Newton's method. */
static pt_expr *two_over_one_plus(pt_expr *x, int bits) {
  pt_expr *half = half_sum(x, number(x, largest(bits)));
  pt_expr *guess = pt_add(constant(x, 48.0 / 17, 2, bits),
                          pt_fixed_product(half, constant(x, -32.0 / 17, 2, bits), bits));
  for (int i = 0; i < 3; i++) {
    pt_expr *miss = pt_sub(constant(x, 1, 2, bits), pt_fixed_product(half, guess, bits));
    guess = pt_add(guess, pt_fixed_scale(pt_fixed_product(guess, miss, bits), 2, bits));
  }
  return guess;
}

static pt_expr *one_over_one_plus(pt_expr *x, int bits) {
  return pt_fixed_scale(two_over_one_plus(x, bits), 1, bits);
}

static pt_expr *by_sign(pt_expr *x, pt_expr *negative, pt_expr *zero, pt_expr *positive) {
  return pt_select(pt_with(PT_OP_EQ, x, 0), zero,
                   pt_select(pt_with(PT_OP_LT, x, 0), negative, positive));
}

pt_expr *pt_fixed_logistic(pt_expr *x, int whole_bits, int bits) {
  pt_expr *upper =
      one_over_one_plus(pt_fixed_exp(pt_neg(pt_unary(PT_OP_ABS, x)), whole_bits, bits), bits);
  return by_sign(x, pt_sub(number(x, largest(bits)), upper), constant(x, 0.5, 0, bits), upper);
}

pt_expr *pt_fixed_tanh(pt_expr *x, int whole_bits, int bits) {
  pt_expr *power = pt_fixed_exp(pt_neg(pt_unary(PT_OP_ABS, x)), whole_bits + 1, bits);
  pt_expr *upper =
      pt_fixed_scale(pt_sub(two_over_one_plus(power, bits), constant(x, 1, 2, bits)), 2, bits);
  return by_sign(x, pt_neg(upper), number(x, 0), upper);
}

pt_multiplier pt_fixed_reciprocal(pt_expr *x, int whole_bits) {
  pt_expr *zeros = pt_unary(PT_OP_CLZ, x);
  pt_expr *fraction = pt_with(PT_OP_AND, pt_shift_by(PT_OP_SHL, x, zeros), INT32_MAX);
  return (pt_multiplier){one_over_one_plus(fraction, 32), pt_with(PT_OP_SUB, zeros, whole_bits)};
}

static pt_expr *product(pt_expr *a, pt_expr *b) { return pt_fixed_product(a, b, 32); }

/* x moves by pairs of bits to between 2^27 and 2^29; then five steps of Newton's method. */
pt_multiplier pt_fixed_inverse_root(pt_expr *x) {
  pt_expr *pairs = pt_with(PT_OP_SHR, pt_with(PT_OP_SUB, pt_unary(PT_OP_CLZ, x), 3), 1);
  pt_expr *scaled = pt_select(pt_with(PT_OP_LT, pairs, 0), pt_with(PT_OP_SHR, x, 2),
                              pt_shift_by(PT_OP_SHL, x, pt_add(pairs, pairs)));
  pt_expr *half = pt_fixed_scale(pt_with(PT_OP_SHR, scaled, 1), -1, 32),
          *guess = constant(x, 1, 3, 32);
  for (int i = 0; i < 5; i++) {
    pt_expr *cube = pt_fixed_scale(product(product(guess, guess), guess), 6, 32);
    guess =
        pt_fixed_scale(pt_sub(product(guess, constant(x, 1.5, 3, 32)), product(half, cube)), 3, 32);
  }
  pt_expr *exponent = pt_with(PT_OP_SUB, pairs, 11), *tiny = pt_with(PT_OP_LE, x, 1);
  pt_expr *fraction = pt_shift_by(PT_OP_SHL, product(guess, constant(x, M_SQRT1_2, 0, 32)),
                                  pt_with(PT_OP_MAX, exponent, 0));
  return (pt_multiplier){pt_select(tiny, number(x, INT32_MAX), fraction),
                         pt_select(tiny, number(x, 0), pt_with(PT_OP_MIN, exponent, 0))};
}

static pt_expr *saturating_shift(pt_expr *x, pt_expr *count) {
  return pt_saturate(pt_shift_by(PT_OP_SHL, wide(x), count), PT_I32);
}

/* x is 2^power * r, with r near 2^(-1/4) and the power a quarter off a whole number. Both ways to
 * split it are tried, and a rational function gives log r. */
pt_expr *pt_fixed_log(pt_expr *x, int whole_bits, int result_whole_bits) {
  const double fourth_root = sqrt(M_SQRT2);
  int sum_bits = result_whole_bits + 1;
  pt_expr *root_half = constant(x, M_SQRT1_2, 0, 32), *quarter = constant(x, 0.25, sum_bits, 32);
  pt_expr *zeros = pt_unary(PT_OP_CLZ, x),
          *room = pt_with(PT_OP_SUB, pt_unary(PT_OP_CLZ, product(x, root_half)), 1);
  pt_expr *normal = saturating_shift(x, pt_with(PT_OP_SUB, zeros, 1));
  pt_expr *r = pt_min(pt_fixed_scale(product(normal, root_half), 1, 32), saturating_shift(x, room));
  pt_expr *power = pt_max(
      pt_add(pt_fixed_scale(pt_sub(number(x, whole_bits), zeros), 31 - sum_bits, 32), quarter),
      pt_sub(pt_fixed_scale(pt_sub(number(x, whole_bits), room), 31 - sum_bits, 32), quarter));

  pt_expr *centre = constant(x, 1 / fourth_root, 0, 32), *mean = half_sum(r, centre);
  pt_expr *step = pt_with(PT_OP_MUL, pt_sub(r, centre), 2), *square = product(step, step);
  pt_expr *top = pt_add(product(step, r), product(product(step, square),
                                                  constant(x, 11.0 / 240 * fourth_root, 0, 32)));
  pt_expr *inner = pt_add(pt_add(constant(x, 2 / fourth_root - fourth_root, 0, 32), step),
                          product(square, constant(x, fourth_root / 20, 0, 32)));
  pt_expr *bottom =
      pt_add(product(mean, inner), product(step, constant(x, fourth_root / 4, 0, 32)));
  pt_expr *ratio = product(pt_fixed_scale(top, -sum_bits, 32), one_over_one_plus(bottom, 32));
  return pt_fixed_scale(pt_add(product(power, constant(x, M_LN2, 0, 32)), ratio), 1, 32);
}

/* 65536 * logistic(i / 24), rounded. The reference's entries were fitted to the interpolation,
 * which left those marked here higher by one. */
static pt_tensor *logistic_table(pt_graph *graph) {
  static const uint64_t raised[] = {0xC0467BAEFA7BD110, 0x0011009020440005, 0x80,
                                    0x8000000000000000};
  uint16_t *entries = PT_NEW_ARRAY(graph->ctx, uint16_t, 256);
  for (int i = 0; i < 256; i++)
    entries[i] = (uint16_t)(lround(65536 / (1 + exp(-i / 24.0))) + (raised[i / 64] >> i % 64 & 1));
  return pt_constant(graph, PT_U16, PT_SHAPE(256), entries);
}

/* tanh(x) = 2 logistic(2x) - 1, so one table serves both. */
pt_expr *pt_interpolated_sigmoid(pt_expr *x, bool is_tanh) {
  int bits = is_tanh ? 8 : 9;
  pt_tensor *table = logistic_table(x->graph);
  pt_expr *magnitude = pt_unary(PT_OP_ABS, x), *index = pt_with(PT_OP_SHR, magnitude, bits);
  pt_expr *base = pt_cast(PT_I32, pt_load(table, PT_AT(index)));
  pt_expr *next = pt_cast(PT_I32, pt_load(table, PT_AT(pt_with(PT_OP_ADD, index, 1))));
  pt_expr *upper =
      pt_add(pt_with(PT_OP_SHL, base, bits),
             pt_mul(pt_sub(next, base), pt_with(PT_OP_AND, magnitude, (1 << bits) - 1)));
  upper = pt_select(pt_with(PT_OP_LT, index, 255), upper,
                    pt_like(x, is_tanh ? 0xFFFF << 8 : 0x7FFF << 10));
  pt_expr *value =
      pt_select(pt_with(PT_OP_LT, x, 0), pt_affine(upper, -1, (1 << (16 + bits)) - 1), upper);
  return is_tanh ? pt_with(PT_OP_SHR, pt_with(PT_OP_ADD, value, (1 << 7) - (1 << 23)), 8)
                 : pt_with(PT_OP_SHR, pt_with(PT_OP_ADD, value, 1 << 9), 10);
}
