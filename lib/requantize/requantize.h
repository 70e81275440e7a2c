/* Requantization brings a wide sum back to a byte or a half word. Each dialect spells it in its own
 * way, in floats or in 64 bits, and kernels want neither. This folder finds cheap arithmetic that
 * is proved to give the very same values:
 *
 *   staircase.h      any monotone rule of a convolution's sum, as the sums at which it steps,
 *                    and the integer lines that step there too
 *   affine.h         a rule that is a line by its very operations, whatever its width
 *   scaling.h        from either, the one high multiplication that most targets compute
 *   weighted_sum.h   the Add of two quantized tensors, as one 32-bit sum and a shift
 *
 * Nothing here uses LLVM or knows a target. docs/internals/requantization.md has an example. */
#ifndef PT_REQUANTIZE_REQUANTIZE_H
#define PT_REQUANTIZE_REQUANTIZE_H

#include "graph/graph.h"

/* The variable of a convolution's rule that counts its output channels. */
enum { PT_SLOT_CHANNEL = 3 };

/* The value of `e` in each of `count` channels, where the sum is *sum. NULL if it depends on more,
 * or on a sum that is not given. pt_free it when done. */
pt_scalar *pt_channel_values(pt_expr *e, const int64_t *sum, int64_t count);

/* What is left of `rule` once `part` is known. It reads that as a convolution's rule reads its sum.
 */
pt_expr *pt_rule_after(pt_expr *rule, pt_expr *part);

#endif
