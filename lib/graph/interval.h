/* Bounds on the real number that an operation stands for. Unlike a range, an interval may be open
 * on one side and covers the elementary functions. It ignores rounding, so it serves error analysis
 * and must never remove a guard. */
#ifndef PT_GRAPH_INTERVAL_H
#define PT_GRAPH_INTERVAL_H

#include "graph/expr.h"

#include <math.h>

typedef struct {
  double low, high;
} pt_real_interval;

#define PT_WHOLE_LINE ((pt_real_interval){-INFINITY, INFINITY})

static inline pt_real_interval pt_interval_at(double x) { return (pt_real_interval){x, x}; }
pt_real_interval pt_interval_hull(pt_real_interval a, pt_real_interval b);
/* The least and the largest absolute value. */
pt_real_interval pt_interval_sizes(pt_real_interval a);
pt_real_interval pt_interval_square(pt_real_interval a);

/* An operation of pt_unary, which ignores `b`, or of pt_binary. A comparison gives 0, 1 or both.
 * Operands outside the domain give the whole line, as do operations on bits. */
pt_real_interval pt_interval_apply(pt_opcode op, pt_real_interval a, pt_real_interval b);

#endif
