/* What the formats have in common when they name axes, cut tensors and repeat them. */
#ifndef PT_OPS_ARRANGING_H
#define PT_OPS_ARRANGING_H

#include "graph/graph.h"

/* Counts a negative axis from the back, and checks it against [-rank, rank). */
int pt_resolve_axis(pt_context *ctx, int64_t axis, int rank);

/* A view, where one dimension may be -1 for what is left. */
pt_tensor *pt_reshape(pt_tensor *x, pt_shape shape);

/* Either end of a slice, as Python takes it; and the number of elements between two such. */
int64_t pt_slice_bound(int64_t bound, int64_t extent, int64_t step);
int64_t pt_slice_length(int64_t start, int64_t end, int64_t step);

/* Consecutive parts, which must cover the axis. */
pt_tensor **pt_split(pt_tensor *x, int axis, const int64_t *sizes, int count);
pt_tensor *pt_repeat(pt_tensor *x, const int64_t *repeats);

/* Room for an importer to work out `count` positions in. */
int32_t *pt_position_table(pt_context *ctx, int64_t count);
/* sources[output], for an axis of `from` entries that is resized to `to`. Where it can be, it is
 * plain arithmetic, so that it can be tiled and fused. It may lie outside the axis: loads clamp. */
pt_expr *pt_resized_position(int64_t from, int64_t to, const int32_t *sources, pt_expr *output);

#endif
