/* Epilogues that are, by their very operations, a line that is rounded down and clamped. Unlike a
 * staircase, that costs nothing for each value, and so serves 16-bit outputs too.
 *
 * It starts with the line `sum` itself and follows the rule outwards, through additions, one
 * multiplication, right shifts, clamps and casts that lose nothing. Each moves the line's terms. It
 * stops at the first other operation, and rewrites what it has as a scaling. */
#ifndef PT_REQUANTIZE_AFFINE_H
#define PT_REQUANTIZE_AFFINE_H

#include "requantize/scaling.h"

/* NULL unless the node's rule starts with such a line, and every channel's has a scaling. */
pt_scaling *pt_affine_scaling_of(const pt_node *node);

#endif
