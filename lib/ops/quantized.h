/* Between real numbers and their quantized form, and sums of quantized products. */
#ifndef PT_OPS_QUANTIZED_H
#define PT_OPS_QUANTIZED_H

#include "ops/integer.h"
#include "ops/window.h"

pt_quantization pt_per_tensor(pt_context *ctx, double scale, int64_t zero);

/* clamp(round_to_even(x / scale) + zero, low, high) in x's precision, and its inverse. Each gives
 * its node a role, and the integer tensor its quantization. */
pt_tensor *pt_quantize(pt_tensor *x, pt_quantization quantization, pt_type type, int64_t low,
                       int64_t high);
pt_tensor *pt_dequantize(pt_tensor *x, pt_quantization quantization, pt_type type);

/* The parts of those two, for scales and zero points that are rules of their own.
 * clamp(round_to_even(steps) + zero, low, high), as i32 or, past 16 bits, i64: */
pt_expr *pt_saturate_steps(pt_expr *steps, pt_expr *zero, int64_t low, int64_t high);
/* Gives the node of `result`, which is returned, a role. The quantization may be empty. */
pt_tensor *pt_with_role(pt_tensor *result, pt_role_kind kind, pt_tensor *input,
                        pt_quantization quantization);

/* The total of each filter: [outputs]. For a transposed convolution, given its window, the total of
 * the weights that reach each phase: [phases..., outputs]. */
pt_tensor *pt_sum_filters(pt_tensor *weights, const pt_window *transposed);

/* An integer tensor and the zero point to take from it: a scalar, or for weights also one for each
 * output channel. NULL means 0. It need not be constant. */
typedef struct {
  pt_tensor *values, *zero;
} pt_offset_tensor;

/* Exact sums of (x - zero) * (weights - zero), where padding counts as a real 0. Constant zero
 * points cost nothing in the inner loop: x's goes into a bias, and the weights' into the weights.
 */
pt_tensor *pt_integer_convolve(pt_offset_tensor x, pt_offset_tensor weights,
                               const pt_window *window, int64_t groups, bool transposed);
pt_tensor *pt_integer_fully_connected(pt_offset_tensor x, pt_offset_tensor weights);

#endif
