/* Integer arithmetic that the expressions have no single operation for. */
#ifndef PT_OPS_INTEGER_H
#define PT_OPS_INTEGER_H

#include "graph/graph.h"

/* ADD, SUB, MUL, MIN or MAX on integers of any two types, without wrapping: in 32 bits where the
 * ranges allow, else in 64. */
pt_expr *pt_exact(pt_opcode op, pt_expr *a, pt_expr *b);

/* SHL or SHR by a count of any integer type. */
static inline pt_expr *pt_shift_by(pt_opcode op, pt_expr *x, pt_expr *count) {
  return pt_binary(op, x, pt_cast(x->type, count));
}

/* The quotient rounded down, and the remainder that goes with it, which has the divisor's sign:
 * Python's // and %. These two also take floats. */
pt_expr *pt_floor_quotient(pt_expr *a, pt_expr *b);
pt_expr *pt_floor_remainder(pt_expr *a, pt_expr *b);

/* The square root of an i64 below 2^62, rounded down; 0 for a negative one. */
pt_expr *pt_square_root(pt_expr *x);

/* A constant, folded, in the smallest type that holds its elements. */
pt_tensor *pt_in_smallest_type(pt_tensor *integers);

#endif
