/* Short axes that the generic loops write out in their innermost body.
 *
 * A rule may choose among floats by its position on such an axis, as that of a complex product
 * does by its last: select(i1 == 0, re, im). A loop over the axis would compute every choice, and
 * what they share, for each index. Written out, the tests fold away and each value is made once. */
#ifndef PT_TARGET_UNROLL_H
#define PT_TARGET_UNROLL_H

#include "target/target.h"

enum { PT_MAX_UNROLLED_ELEMENTS = 32 }; /* the product of those axes' extents */

/* A bit for each such axis of a COMPUTE node's output. */
uint32_t pt_unrolled_axes(const pt_machine *machine, const pt_node *node);

/* The shape of one body's elements: 1 on the other axes. */
pt_shape pt_unrolled_shape(pt_shape shape, uint32_t axes);

/* The lanes of such a body on f32; 1 for any other. It does so much with each value that vectors
 * pay even where they are loaded and stored lane by lane. */
int pt_unrolled_lanes(const pt_machine *machine, const pt_node *node);

#endif
