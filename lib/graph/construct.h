/* The steps inside the constructors of expr.h. */
#ifndef PT_GRAPH_CONSTRUCT_H
#define PT_GRAPH_CONSTRUCT_H

#include "graph/expr.h"

/* The shared expression with this identity, or the constant that its range shows it to be. */
pt_expr *pt_intern(pt_expr identity);
pt_expr *pt_intern_binary(pt_opcode op, pt_expr *a, pt_expr *b);

/* From the operands' ranges. */
pt_range pt_infer_range(const pt_expr *e);

/* Something simpler with the very same values, or NULL. */
pt_expr *pt_simplify_unary(pt_opcode op, pt_expr *x);
pt_expr *pt_simplify_binary(pt_opcode op, pt_expr *a, pt_expr *b);
pt_expr *pt_simplify_cast(pt_type type, pt_expr *x);

#endif
