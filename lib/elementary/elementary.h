/* Elementary functions in terms of plain arithmetic, so that an object needs no maths library. */
#ifndef PT_ELEMENTARY_ELEMENTARY_H
#define PT_ELEMENTARY_ELEMENTARY_H

#include "graph/expr.h"

/* `root` with PT_OP_FLOOR to PT_OP_ERF, float REM, and casts from and to f16 and bf16 spelled out
 * without branches. What remains of a half float is a BITCAST from or to u16. `keep` has a bit
 * (1 << op) for each operation that the target does in one instruction on f32. */
pt_expr *pt_expand_elementary(pt_expr *root, uint64_t keep);

#endif
