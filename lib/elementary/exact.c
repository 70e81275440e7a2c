/* The functions that have one right answer: roundings, the root, the remainder, half floats. */
#include "elementary/parts.h"

#include <math.h>

static int64_t bit(int position) { return INT64_C(1) << position; }
static pt_expr *shift_left(pt_expr *x, pt_expr *by) { return pt_binary(PT_OP_SHL, x, by); }
static pt_expr *shift_right(pt_expr *x, pt_expr *by) { return pt_binary(PT_OP_SHR, x, by); }

static pt_expr *low_mask(pt_expr *count) {
  return pt_with(PT_OP_SUB, shift_left(pt_like(count, 1), count), 1);
}

/* How many bits of x lie behind the binary point, for |x| >= 1. */
static pt_expr *fractional_bits(pt_expr *x) {
  pt_float_format format = pt_format_of(x->type);
  pt_expr *field = pt_with(PT_OP_SHR, pt_magnitude_bits(x), format.fraction);
  pt_expr *count = pt_sub(pt_like(field, format.bias + format.fraction), field);
  return pt_with(PT_OP_MIN, pt_with(PT_OP_MAX, count, 0), format.fraction);
}

/* Adds `nudge` to x's bits and clears the fraction. Below 1 the result is 1 if `small_is_one`. */
static pt_expr *drop_fraction(pt_expr *x, pt_expr *nudge, pt_expr *small_is_one) {
  pt_expr *whole = pt_and(pt_add(pt_float_bits(x), nudge), pt_not(low_mask(fractional_bits(x))));
  pt_expr *small = pt_with_sign_of(pt_select(small_is_one, pt_like(x, 1), pt_like(x, 0)), x);
  return pt_select(pt_magnitude_below(x, 1), small, pt_bitcast(x->type, whole));
}

pt_expr *pt_expand_floor(pt_expr *x) {
  pt_expr *mask = low_mask(fractional_bits(x)), *negative = pt_has_sign_bit(x);
  return drop_fraction(x, pt_select(negative, mask, pt_like(mask, 0)),
                       pt_and(negative, pt_not(pt_magnitude_is(x, 0))));
}

/* What to add to `bits` so that dropping the low `count` rounds to nearest, with ties to even. */
static pt_expr *even_nudge(pt_expr *bits, pt_expr *count) {
  pt_expr *odd = pt_with(PT_OP_AND, shift_right(bits, count), 1);
  return pt_with(PT_OP_SHR, pt_add(low_mask(count), odd), 1);
}

pt_expr *pt_expand_round(pt_expr *x) {
  return drop_fraction(x, even_nudge(pt_float_bits(x), fractional_bits(x)),
                       pt_lt(pt_float_bits(pt_like(x, 0.5)), pt_magnitude_bits(x)));
}

/* Bit by bit, with one more than is kept. A square root is never a tie. */
pt_expr *pt_expand_sqrt(pt_expr *x) {
  pt_float_format format = pt_format_of(x->type);
  pt_float_parts parts = pt_split_float(x);
  pt_expr *rest = shift_left(parts.significand, pt_with(PT_OP_AND, parts.exponent, 1));
  pt_expr *twice_root = pt_like(rest, 0);
  for (int position = format.fraction + 1; position >= 0; position--) {
    rest = pt_with(PT_OP_SHL, rest, 1);
    pt_expr *trial = pt_with(PT_OP_ADD, twice_root, bit(position)), *fits = pt_le(trial, rest);
    rest = pt_select(fits, pt_sub(rest, trial), rest);
    twice_root = pt_select(fits, pt_with(PT_OP_ADD, trial, bit(position)), twice_root);
  }
  pt_expr *field = pt_with(PT_OP_ADD, pt_with(PT_OP_SHR, parts.exponent, 1), format.bias - 1);
  pt_expr *root = pt_add(pt_with(PT_OP_SHL, field, format.fraction),
                         pt_with(PT_OP_SHR, pt_with(PT_OP_ADD, twice_root, 2), 2));
  root = pt_select(pt_magnitude_below(x, INFINITY), pt_bitcast(x->type, root), x);
  return pt_select(pt_magnitude_is(x, 0), x, pt_select(pt_has_sign_bit(x), pt_like(x, NAN), root));
}

/* a * b modulo m, for significands. The quotient from floats is off by a few at most, so what is
 * left of the product fits a word, whatever wrapped on the way. */
static pt_expr *multiply_modulo(pt_type real, pt_expr *a, pt_expr *b, pt_expr *m) {
  pt_expr *quotient = pt_div(pt_mul(pt_cast(real, a), pt_cast(real, b)), pt_cast(real, m));
  pt_expr *rest = pt_sub(pt_mul(a, b), pt_mul(pt_cast(a->type, quotient), m));
  return pt_rem(pt_add(rest, pt_with(PT_OP_SHL, m, 5)), m);
}

/* x's significand times 2^(difference of the exponents), modulo y's: the power by squaring. */
pt_expr *pt_expand_remainder(pt_expr *x, pt_expr *y) {
  pt_float_parts top = pt_split_float(x), bottom = pt_split_float(y);
  pt_expr *distance = pt_sub(top.exponent, bottom.exponent);
  int squarings = x->type == PT_F64 ? 6 : 4;
  pt_expr *power = shift_left(pt_like(distance, 1), pt_with(PT_OP_SHR, distance, squarings));
  for (int i = squarings - 1; i >= 0; i--) {
    pt_expr *doubled = shift_left(power, pt_with(PT_OP_AND, pt_with(PT_OP_SHR, distance, i), 1));
    power = multiply_modulo(x->type, power, doubled, bottom.significand);
  }
  pt_expr *rest = multiply_modulo(x->type, power, top.significand, bottom.significand);
  pt_expr *exponent = pt_with(PT_OP_SUB, bottom.exponent, pt_format_of(x->type).fraction);
  pt_expr *result = pt_select(pt_with(PT_OP_EQ, rest, 0), pt_like(x, 0),
                              pt_scale_float(pt_cast(x->type, rest), exponent));
  result =
      pt_select(pt_lt(pt_magnitude_bits(x), pt_magnitude_bits(y)), x, pt_with_sign_of(result, x));
  pt_expr *undefined =
      pt_or(pt_or(pt_is_nan(y), pt_magnitude_is(y, 0)), pt_not(pt_magnitude_below(x, INFINITY)));
  return pt_select(undefined, pt_like(x, NAN), result);
}

static int64_t infinity_bits(pt_float_format format) {
  return (2 * (int64_t)format.bias + 1) << format.fraction;
}

pt_expr *pt_expand_from_half(pt_expr *x) {
  pt_float_format half = pt_format_of(x->type), single = pt_format_of(PT_F32);
  pt_expr *bits = pt_cast(PT_I32, pt_bitcast(PT_U16, x)), *top = pt_with(PT_OP_SHL, bits, 16);
  if (x->type == PT_BF16)
    return pt_bitcast(PT_F32, top);
  int extra = single.fraction - half.fraction;
  pt_expr *magnitude = pt_with(PT_OP_AND, bits, INT16_MAX);
  pt_float_parts parts = pt_normalized_parts(pt_stored_parts(magnitude, half), half.fraction);
  pt_expr *field = pt_with(PT_OP_ADD, parts.exponent, single.bias - 1);
  pt_expr *finite = pt_add(pt_with(PT_OP_SHL, field, single.fraction),
                           pt_with(PT_OP_SHL, parts.significand, extra));
  pt_expr *special = pt_with(PT_OP_OR, pt_with(PT_OP_SHL, magnitude, extra), infinity_bits(single));
  pt_expr *wide = pt_select(pt_with(PT_OP_LT, magnitude, infinity_bits(half)), finite, special);
  wide = pt_select(pt_with(PT_OP_EQ, magnitude, 0), magnitude, wide);
  return pt_bitcast(PT_F32, pt_or(wide, pt_with(PT_OP_AND, top, INT32_MIN)));
}

/* An integer as an f32 that is odd if it is inexact, so that it may be rounded again. */
static pt_expr *round_to_odd(pt_expr *x) {
  if (pt_magnitude(x->range) <= 0x1p24)
    return pt_cast(PT_F32, x);
  int width = pt_type_bits(x->type);
  pt_expr *magnitude = pt_cast(width == 64 ? PT_U64 : PT_U32, pt_unary(PT_OP_ABS, x));
  pt_expr *zeros = pt_with(PT_OP_MIN, pt_unary(PT_OP_CLZ, magnitude), width - 24);
  pt_expr *mask = low_mask(pt_sub(pt_like(zeros, width - 24), zeros));
  pt_expr *sticky = pt_or(magnitude, pt_add(pt_and(magnitude, mask), mask));
  pt_expr *real = pt_cast(PT_F32, pt_and(sticky, pt_not(mask)));
  return pt_select(pt_with(PT_OP_LT, x, 0), pt_neg(real), real);
}

pt_expr *pt_expand_to_half(pt_type type, pt_expr *x) {
  if (!pt_type_is_float(x->type))
    x = round_to_odd(x);
  pt_float_format half = pt_format_of(type), wide = pt_format_of(x->type);
  pt_float_parts parts = pt_stored_parts(pt_magnitude_bits(x), wide);
  pt_expr *above_least = pt_with(PT_OP_ADD, parts.exponent, half.bias - 1);
  pt_expr *dropped = pt_sub(pt_like(above_least, wide.fraction - half.fraction),
                            pt_with(PT_OP_MIN, above_least, 0));
  dropped = pt_with(PT_OP_MIN, dropped, wide.fraction + 2);
  pt_expr *kept =
      shift_right(pt_add(parts.significand, even_nudge(parts.significand, dropped)), dropped);
  pt_expr *bits =
      pt_add(pt_with(PT_OP_SHL, pt_with(PT_OP_MAX, above_least, 0), half.fraction), kept);
  bits =
      pt_select(pt_is_nan(x), pt_like(bits, (double)(infinity_bits(half) | bit(half.fraction - 1))),
                pt_with(PT_OP_MIN, bits, infinity_bits(half)));
  pt_expr *sign =
      pt_with(PT_OP_AND, pt_with(PT_OP_SHR, pt_float_bits(x), wide.width - 16), bit(15));
  return pt_bitcast(type, pt_cast(PT_U16, pt_or(bits, sign)));
}
