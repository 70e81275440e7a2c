/* Functions in fixed point, by the same steps as the reference, which has most of them from
 * gemmlowp. Their series, first guesses and numbers of steps are the reference's: a better
 * approximation would give other bytes. `bits` is as in fixed_point.h. */
#ifndef PT_IMPORT_TFLITE_QUANTIZED_FIXED_FUNCTIONS_H
#define PT_IMPORT_TFLITE_QUANTIZED_FIXED_FUNCTIONS_H

#include "import/tflite/quantized/fixed_point.h"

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
