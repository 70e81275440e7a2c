/* What an element rule costs in the generic loops. Only comparisons rest on these figures. */
#ifndef PT_TARGET_COST_H
#define PT_TARGET_COST_H

#include "target/target.h"

/* Cycles for one element, without vectors. */
double pt_rule_cycles(const pt_target *target, pt_expr *rule);

/* How many neighbours along the variable in `slot` are best computed at once; 1 for no vectors. */
int pt_rule_lanes(const pt_machine *machine, pt_expr *rule, int slot);

/* The last axis that has more than one index, or -1. */
int pt_innermost_axis(pt_shape shape);

#endif
