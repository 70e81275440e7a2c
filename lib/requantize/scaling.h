/* Requantization by one high multiplication, proved to equal the node's own rule:
 *
 *   a     = sum + bias                         (within +-2^30)
 *   t     = (a * multiplier + rounding) >> 31  (rounding is 2^30 or 0)
 *   value = clamp((t + offset - (is_split && a < 0)) >> shift, low, high)
 *
 * That is what Arm's vector units do in one instruction each, and any core with a long
 * multiplication in a few. `is_split` follows TFLite, whose ties go away from zero. */
#ifndef PT_REQUANTIZE_SCALING_H
#define PT_REQUANTIZE_SCALING_H

#include "requantize/requantize.h"

enum { PT_TERM_BIAS, PT_TERM_MULTIPLIER, PT_TERM_OFFSET, PT_TERM_SHIFT, PT_TERM_COUNT };
enum { PT_PRODUCT_SHIFT = 31, PT_MAX_SCALING_SHIFT = 22, PT_MAX_BIASED_SUM = (1 << 30) - 1 };

typedef struct {
  int32_t at[PT_TERM_COUNT];
} pt_terms;

typedef struct {
  pt_expr *part; /* of the node's rule, that this computes */
  bool rounds, is_split;
  int64_t low, high; /* of 16 bits at most */
  pt_terms *channels;
} pt_scaling;

/* NULL unless every channel has such a form. */
pt_scaling *pt_scaling_of(const pt_node *node);

#endif
