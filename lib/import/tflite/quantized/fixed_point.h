/* The fixed-point arithmetic of TFLite's reference kernels, rounding for rounding. Numbers are i32
 * expressions; where a function takes `bits`, 16 says that they stand for 16-bit words. */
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

pt_expr *pt_saturate(pt_expr *x, pt_type type);
pt_expr *pt_fixed_product(pt_expr *a, pt_expr *b, int bits); /* of two fractions */
pt_expr *pt_rounding_shift(pt_expr *x, pt_expr *count);      /* ties away from zero */
/* x * 2^exponent: saturating upward, rounding downward. */
pt_expr *pt_fixed_scale(pt_expr *x, int exponent, int bits);

/* x has `whole_bits` before the point, and the result is a fraction. exp takes x <= 0. */
pt_expr *pt_fixed_exp(pt_expr *x, int whole_bits, int bits);
pt_expr *pt_fixed_logistic(pt_expr *x, int whole_bits, int bits);
pt_expr *pt_fixed_tanh(pt_expr *x, int whole_bits, int bits);

/* The logistic function or tanh by a table, from steps of 1 / (3 * 4096) to a 16-bit fraction. */
pt_expr *pt_interpolated_sigmoid(pt_expr *x, bool is_tanh);

/* Of a positive x with `whole_bits` before the point. */
pt_multiplier pt_fixed_reciprocal(pt_expr *x, int whole_bits);
pt_multiplier pt_fixed_inverse_root(pt_expr *x);                          /* of a whole number */
pt_expr *pt_fixed_log(pt_expr *x, int whole_bits, int result_whole_bits); /* x >= 1 */

#endif
