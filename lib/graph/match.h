/* Questions about the shape of an expression that several stages ask. */
#ifndef PT_GRAPH_MATCH_H
#define PT_GRAPH_MATCH_H

#include "graph/expr.h"

/* Whether `e` is this binary operation, with a constant on the right. */
bool pt_has_constant(const pt_expr *e, pt_opcode op);

/* Whether `e` is MIN or MAX with a constant. */
bool pt_is_clamp(const pt_expr *e);

/* Whether `e` is a cast between integer types that changes no value. */
bool pt_is_lossless_cast(const pt_expr *e);
pt_expr *pt_without_lossless_casts(pt_expr *e);

/* Whether an integer operation gives the true result: one that may wrap has its type's range. */
bool pt_never_wraps(const pt_expr *e);

/* Whether `e` chooses by the sign of a float between functions of it that are both zero at zero, as
 * PRelu and Elu do. A wrong choice next to zero then makes no jump. */
bool pt_is_rectifier(const pt_expr *e);

/* Whether the `varying` variables move this index only by way of data, as in a table. */
bool pt_is_lookup(pt_index index, uint32_t varying);

#endif
