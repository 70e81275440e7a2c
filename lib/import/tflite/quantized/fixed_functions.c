#include "import/tflite/quantized/fixed_functions.h"

#include "ops/integer.h"

#include <math.h>

static int64_t largest(int bits) { return INT64_MAX >> (64 - bits); }

/* A 16-bit constant is the 32-bit one, rounded again. */
static pt_expr *constant(const pt_expr *model, double real, int whole_bits, int bits) {
  double scaled = round(ldexp(round(ldexp(real, 31 - whole_bits)), bits - 32));
  return pt_word(model, (int64_t)fmin(scaled, (double)largest(bits)));
}

/* For -1/4 <= x < 0, by Taylor's series around -1/8. */
static pt_expr *exp_of_small(pt_expr *x, int bits) {
  pt_expr *centre = constant(x, exp(-0.125), 0, bits);
  x = pt_add(x, constant(x, 0.125, 0, bits));
  pt_expr *square = pt_fixed_product(x, x, bits), *cube = pt_fixed_product(square, x, bits);
  pt_expr *higher = pt_add(pt_fixed_scale(pt_fixed_product(square, square, bits), -2, bits), cube);
  higher = pt_add(pt_fixed_product(higher, constant(x, 1.0 / 3, 0, bits), bits), square);
  pt_expr *series = pt_add(x, pt_fixed_scale(higher, -1, bits));
  return pt_saturate_word(pt_exact(PT_OP_ADD, centre, pt_fixed_product(series, centre, bits)),
                          bits);
}

/* x is a part in [-1/4, 0) less a whole number of quarters. Each bit of that number multiplies the
 * part's exponential by a constant. */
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
    result = pt_select(pt_with(PT_OP_LT, x, -(INT64_C(32) << point)), pt_word(x, 0), result);
  return pt_select(pt_with(PT_OP_EQ, x, 0), pt_word(x, largest(bits)), result);
}

/* Of two numbers whose sum is not negative. */
static pt_expr *half_sum(pt_expr *a, pt_expr *b) {
  return pt_cast(
      PT_I32, pt_with(PT_OP_SHR, pt_exact(PT_OP_ADD, pt_exact(PT_OP_ADD, a, b), pt_word(a, 1)), 1));
}

/* 2 / (1 + x) with two whole bits, by three steps of Newton's method. */
static pt_expr *two_over_one_plus(pt_expr *x, int bits) {
  pt_expr *half = half_sum(x, pt_word(x, largest(bits)));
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
  return by_sign(x, pt_sub(pt_word(x, largest(bits)), upper), constant(x, 0.5, 0, bits), upper);
}

pt_expr *pt_fixed_tanh(pt_expr *x, int whole_bits, int bits) {
  pt_expr *power = pt_fixed_exp(pt_neg(pt_unary(PT_OP_ABS, x)), whole_bits + 1, bits);
  pt_expr *upper =
      pt_fixed_scale(pt_sub(two_over_one_plus(power, bits), constant(x, 1, 2, bits)), 2, bits);
  return by_sign(x, pt_neg(upper), pt_word(x, 0), upper);
}

pt_multiplier pt_fixed_reciprocal(pt_expr *x, int whole_bits) {
  pt_expr *zeros = pt_unary(PT_OP_CLZ, x);
  pt_expr *fraction = pt_with(PT_OP_AND, pt_shift_by(PT_OP_SHL, x, zeros), INT32_MAX);
  return (pt_multiplier){.fraction = one_over_one_plus(fraction, 32),
                         .exponent = pt_with(PT_OP_SUB, zeros, whole_bits)};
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
  return (pt_multiplier){.fraction = pt_select(tiny, pt_word(x, INT32_MAX), fraction),
                         .exponent =
                             pt_select(tiny, pt_word(x, 0), pt_with(PT_OP_MIN, exponent, 0))};
}

static pt_expr *saturating_shift(pt_expr *x, pt_expr *count) {
  return pt_saturate(pt_shift_by(PT_OP_SHL, pt_cast(PT_I64, x), count), PT_I32);
}

/* x is 2^power * r, with r near 2^(-1/4) and the power a quarter off a whole number. Both such
 * splits are tried, and a rational function gives log r. */
pt_expr *pt_fixed_log(pt_expr *x, int whole_bits, int result_whole_bits) {
  const double fourth_root = sqrt(M_SQRT2);
  int sum_bits = result_whole_bits + 1;
  pt_expr *root_half = constant(x, M_SQRT1_2, 0, 32), *quarter = constant(x, 0.25, sum_bits, 32);
  pt_expr *zeros = pt_unary(PT_OP_CLZ, x),
          *room = pt_with(PT_OP_SUB, pt_unary(PT_OP_CLZ, product(x, root_half)), 1);
  pt_expr *normal = saturating_shift(x, pt_with(PT_OP_SUB, zeros, 1));
  pt_expr *r = pt_min(pt_fixed_scale(product(normal, root_half), 1, 32), saturating_shift(x, room));
  pt_expr *power = pt_max(
      pt_add(pt_fixed_scale(pt_sub(pt_word(x, whole_bits), zeros), 31 - sum_bits, 32), quarter),
      pt_sub(pt_fixed_scale(pt_sub(pt_word(x, whole_bits), room), 31 - sum_bits, 32), quarter));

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
