/* Arithmetic on axes and shapes, as both model formats define it. A set of `axes` has bit i for
 * axis i. */
#ifndef PT_OPS_SHAPE_H
#define PT_OPS_SHAPE_H

#include "graph/graph.h"

/* Counts a negative axis from the back, and checks it against [-rank, rank). */
int pt_resolve_axis(pt_context *ctx, int64_t axis, int rank);
uint32_t pt_unit_axes(pt_shape shape); /* those of size 1 */

pt_shape pt_reduced_shape(pt_shape shape, uint32_t axes);  /* those axes become 1 */
pt_shape pt_squeezed_shape(pt_shape shape, uint32_t axes); /* those axes go */
pt_shape pt_merged_shape(pt_shape shape, int axis);        /* the axes from `axis` on become one */

/* A view, where one dimension may be -1 for what is left. */
pt_tensor *pt_reshape(pt_tensor *x, pt_shape shape);

/* Either end of a slice, as Python takes it; and the number of elements between two such. */
int64_t pt_slice_bound(int64_t bound, int64_t extent, int64_t step);
int64_t pt_slice_length(int64_t start, int64_t end, int64_t step);

#endif
