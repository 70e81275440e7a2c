/* The sum of two quantized tensors, in the one shape that kernels need to know.
 *
 * A dialect scales each operand in floats or in 64 bits, adds, and scales again. But two bytes have
 * only 65,536 pairs, so the rule's value at each is known. The search looks for a plane that rounds
 * down to all of those values, and then for the least shift at which whole weights near its slopes
 * still do. Every pair is checked. */
#ifndef PT_REQUANTIZE_WEIGHTED_SUM_H
#define PT_REQUANTIZE_WEIGHTED_SUM_H

#include "graph/expr.h"

/* clamp((operands[0] * weights[0] + operands[1] * weights[1] + offset) >> shift, low, high), where
 * the operands span at most 256 values each, and the whole sum fits 32 bits. */
typedef struct {
  pt_expr *operands[2];
  int64_t weights[2], offset;
  int shift;
  int64_t low, high;
} pt_weighted_sum;

/* Whether the rule is one, whatever its casts and wherever it adds the zero point. */
bool pt_weighted_sum_of(pt_expr *rule, pt_weighted_sum *sum);

/* In i32. */
pt_expr *pt_weighted_sum_rule(const pt_weighted_sum *sum);

/* Searches for the weights, offset, least shift and bounds that give `values` at every pair of
 * values of the operands, which the caller has set. The second operand varies fastest. */
bool pt_fit_weighted_sum(const int32_t *values, pt_weighted_sum *sum);

#endif
