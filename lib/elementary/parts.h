/* What the expansions of elementary.h share. Comparisons and scaling work on a float's bits, which
 * costs a few integer instructions where a float operation would be a library call. */
#ifndef PT_ELEMENTARY_PARTS_H
#define PT_ELEMENTARY_PARTS_H

#include "graph/expr.h"

typedef struct {
  pt_type real, bits; /* `bits` is the signed integer of the same width */
  int width, fraction, bias;
} pt_float_format;

static inline pt_float_format pt_format_of(pt_type type) {
  switch (type) {
  case PT_F64:
    return (pt_float_format){
        .real = PT_F64, .bits = PT_I64, .width = 64, .fraction = 52, .bias = 1023};
  case PT_F32:
    return (pt_float_format){
        .real = PT_F32, .bits = PT_I32, .width = 32, .fraction = 23, .bias = 127};
  case PT_F16:
    return (pt_float_format){
        .real = PT_F16, .bits = PT_I16, .width = 16, .fraction = 10, .bias = 15};
  default:
    return (pt_float_format){
        .real = PT_BF16, .bits = PT_I16, .width = 16, .fraction = 7, .bias = 127};
  }
}

/* |x| = significand * 2^(exponent - fraction), where the significand has its leading 1 at bit
 * `fraction`, for subnormals too. Meaningless for 0. */
typedef struct {
  pt_expr *significand, *exponent;
} pt_float_parts;

pt_float_parts pt_split_float(pt_expr *x);
/* Its two steps. As the fields hold them, a subnormal's significand has no leading 1. */
pt_float_parts pt_stored_parts(pt_expr *magnitude, pt_float_format format);
pt_float_parts pt_normalized_parts(pt_float_parts parts, int fraction);

pt_expr *pt_float_bits(pt_expr *x);
pt_expr *pt_magnitude_bits(pt_expr *x);
pt_expr *pt_magnitude_below(pt_expr *x, double bound); /* false for NaN */
pt_expr *pt_magnitude_is(pt_expr *x, double magnitude);
pt_expr *pt_limit_magnitude(pt_expr *x, double bound); /* NaN becomes the bound */
pt_expr *pt_has_sign_bit(pt_expr *x);
pt_expr *pt_is_nan(pt_expr *x);
/* `magnitude`, whose sign bit is ignored, with the sign of `model`. */
pt_expr *pt_with_sign_of(pt_expr *magnitude, pt_expr *model);
/* For an exponent that normal numbers have. */
pt_expr *pt_power_of_two(pt_type type, pt_expr *exponent);
/* x * 2^exponent, rounded once. x * 2^(exponent / 2) must be a normal number. */
pt_expr *pt_scale_float(pt_expr *x, pt_expr *exponent);

/* Exact, or correctly rounded. */
pt_expr *pt_expand_floor(pt_expr *x);
pt_expr *pt_expand_round(pt_expr *x);
pt_expr *pt_expand_sqrt(pt_expr *x);
pt_expr *pt_expand_remainder(pt_expr *x, pt_expr *y);
pt_expr *pt_expand_from_half(pt_expr *x); /* to f32 */
pt_expr *pt_expand_to_half(pt_type type, pt_expr *x);

/* |x| = quarter * pi/2 + rest with |rest| <= pi/4, for every finite |x| >= 1/2. `quarter` is a u32,
 * right modulo 4. */
typedef struct {
  pt_expr *quarter, *rest;
} pt_reduced_angle;

pt_reduced_angle pt_reduce_angle(pt_expr *x);

#endif
