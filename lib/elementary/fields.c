/* A float's sign, exponent and significand, by integer operations on its bits. */
#include "elementary/parts.h"

#include <math.h>

pt_expr *pt_float_bits(pt_expr *x) { return pt_bitcast(pt_format_of(x->type).bits, x); }

pt_expr *pt_magnitude_bits(pt_expr *x) {
  return pt_with(PT_OP_AND, pt_float_bits(x), INT64_MAX >> (64 - pt_type_bits(x->type)));
}

pt_expr *pt_magnitude_below(pt_expr *x, double bound) {
  return pt_lt(pt_magnitude_bits(x), pt_float_bits(pt_like(x, bound)));
}

pt_expr *pt_magnitude_is(pt_expr *x, double magnitude) {
  return pt_eq(pt_magnitude_bits(x), pt_float_bits(pt_like(x, magnitude)));
}

pt_expr *pt_has_sign_bit(pt_expr *x) { return pt_with(PT_OP_LT, pt_float_bits(x), 0); }

pt_expr *pt_is_nan(pt_expr *x) {
  return pt_lt(pt_float_bits(pt_like(x, INFINITY)), pt_magnitude_bits(x));
}

pt_expr *pt_with_sign_of(pt_expr *magnitude, pt_expr *model) {
  pt_expr *sign =
      pt_with(PT_OP_AND, pt_float_bits(model), INT64_MIN >> (64 - pt_type_bits(model->type)));
  return pt_bitcast(model->type, pt_or(pt_magnitude_bits(magnitude), sign));
}

pt_expr *pt_limit_magnitude(pt_expr *x, double bound) {
  pt_expr *limited = pt_min(pt_magnitude_bits(x), pt_float_bits(pt_like(x, bound)));
  return pt_with_sign_of(pt_bitcast(x->type, limited), x);
}

pt_expr *pt_power_of_two(pt_type type, pt_expr *exponent) {
  pt_float_format format = pt_format_of(type);
  pt_expr *field = pt_with(PT_OP_ADD, pt_cast(format.bits, exponent), format.bias);
  return pt_bitcast(type, pt_with(PT_OP_SHL, field, format.fraction));
}

pt_expr *pt_scale_float(pt_expr *x, pt_expr *exponent) {
  pt_expr *half = pt_with(PT_OP_SHR, exponent, 1);
  pt_expr *raised =
      pt_add(pt_float_bits(x), pt_with(PT_OP_SHL, half, pt_format_of(x->type).fraction));
  return pt_mul(pt_bitcast(x->type, raised), pt_power_of_two(x->type, pt_sub(exponent, half)));
}

pt_float_parts pt_stored_parts(pt_expr *magnitude, pt_float_format format) {
  pt_expr *field = pt_with(PT_OP_MAX, pt_with(PT_OP_SHR, magnitude, format.fraction), 1);
  pt_expr *excess = pt_with(PT_OP_SHL, pt_with(PT_OP_SUB, field, 1), format.fraction);
  return (pt_float_parts){.significand = pt_sub(magnitude, excess),
                          .exponent = pt_with(PT_OP_SUB, field, format.bias)};
}

pt_float_parts pt_normalized_parts(pt_float_parts parts, int fraction) {
  int spare = pt_type_bits(parts.significand->type) - 1 - fraction;
  pt_expr *shift = pt_with(PT_OP_SUB, pt_unary(PT_OP_CLZ, parts.significand), spare);
  return (pt_float_parts){.significand = pt_binary(PT_OP_SHL, parts.significand, shift),
                          .exponent = pt_sub(parts.exponent, shift)};
}

pt_float_parts pt_split_float(pt_expr *x) {
  pt_float_format format = pt_format_of(x->type);
  return pt_normalized_parts(pt_stored_parts(pt_magnitude_bits(x), format), format.fraction);
}
