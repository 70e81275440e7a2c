/* What an element rule costs in the generic loops. Only comparisons rest on these figures. */
#ifndef PT_TARGET_COST_H
#define PT_TARGET_COST_H

#include "target/target.h"

enum { PT_LOOP_CYCLES = 3 /* to count and branch, in each trip */ };

/* An estimate as an integer. The cap is far above what any layer is allowed to take. */
int64_t pt_whole_cycles(double cycles);

/* Cycles for one element, without vectors. One trip of the loop is among them. */
double pt_rule_cycles(const pt_target *target, pt_expr *rule);

/* How many neighbours along the variable in `slot` are best computed at once; 1 for no vectors. */
int pt_rule_lanes(const pt_machine *machine, pt_expr *rule, int slot);

/* The last axis that has more than one index, or -1. */
int pt_innermost_axis(pt_shape shape);

/* How many times to write out the body of a loop of `extent` trips, which runs so often in all. On
 * a machine without vectors, counting is otherwise much of a short body's time. */
int pt_loop_copies(const pt_machine *machine, pt_expr *body, int64_t extent, double runs);

#endif
