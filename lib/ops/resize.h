/* Where the outputs of a resize read their input. Each format rounds positions in its own way, so
 * an importer works out the source of every output position and lists them. The list then becomes
 * a formula if one gives exactly those numbers, and stays a table otherwise:
 *
 *   0 0 1 1 2 2   output / 2          a formula, which can be tiled and fused
 *   0 0 0 1 2 2   sources[output]     a table */
#ifndef PT_OPS_RESIZE_H
#define PT_OPS_RESIZE_H

#include "graph/graph.h"

/* Room for an importer to list `count` positions in. */
int32_t *pt_position_table(pt_context *ctx, int64_t count);

/* sources[output], for an axis of `from` entries that is resized to `to`. It may lie outside the
 * axis: loads clamp. */
pt_expr *pt_resized_position(int64_t from, int64_t to, const int32_t *sources, pt_expr *output);

#endif
