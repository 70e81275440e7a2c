/* The fixed-point arithmetic of TFLite's reference kernels, rounding for rounding.
 *
 * A real factor, such as input scale x weight scale / output scale, is kept as a multiplier: a
 * 31-bit fraction between 1/2 and 1, and a power of two. So 0.3 is 1288490189 / 2^31 x 2^-1, and
 * to rescale by it is to take the upper word of a doubled product, and then to shift right by one.
 *
 * Numbers are i32 expressions. Where a function takes `bits`, 16 says that they stand for 16-bit
 * words. */
#ifndef PT_IMPORT_TFLITE_QUANTIZED_FIXED_POINT_H
#define PT_IMPORT_TFLITE_QUANTIZED_FIXED_POINT_H

#include "graph/graph.h"

/* fraction * 2^(exponent - 31) */
typedef struct {
  pt_expr *fraction, *exponent;
} pt_multiplier;

pt_multiplier pt_multiplier_of(pt_graph *graph, double real);
/* reals[channel] */
pt_multiplier pt_multipliers_of(const double *reals, int64_t count, pt_expr *channel);

/* The product rounds twice: to a whole number with ties upward, then by the exponent with ties away
 * from zero. For 64-bit sums the reference keeps 16 bits of the fraction, and rounds once. */
pt_expr *pt_rescale(pt_expr *x, pt_multiplier multiplier);
pt_expr *pt_rescale_by(pt_expr *x, double real);
pt_expr *pt_rescale_wide(pt_expr *x, pt_multiplier multiplier);

/* An i32 constant in the graph of `model`. */
static inline pt_expr *pt_word(const pt_expr *model, int64_t value) {
  return pt_integer(model->graph, PT_I32, value);
}

/* Clamped to the type's range, as an i32. */
pt_expr *pt_saturate(pt_expr *x, pt_type type);
static inline pt_expr *pt_saturate_word(pt_expr *x, int bits) {
  return pt_saturate(x, bits == 16 ? PT_I16 : PT_I32);
}

pt_expr *pt_fixed_product(pt_expr *a, pt_expr *b, int bits); /* of two fractions */
pt_expr *pt_rounding_shift(pt_expr *x, pt_expr *count);      /* ties away from zero */
/* x * 2^exponent: saturating upward, rounding downward. */
pt_expr *pt_fixed_scale(pt_expr *x, int exponent, int bits);

#endif
