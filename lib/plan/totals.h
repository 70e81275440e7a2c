/* The figures of a plan that decide nothing within it: tiles, bytes copied, constants and time. */
#ifndef PT_PLAN_TOTALS_H
#define PT_PLAN_TOTALS_H

#include "plan/plan.h"

void pt_add_up_plan(pt_plan *plan);

#endif
