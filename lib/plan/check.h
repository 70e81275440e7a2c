/* The plan's proof. It trusts no lifetime and no permission to overlap: it runs every strip and
 * packet on paper, keeps track of whose bytes lie at each address, and checks each read against
 * that. */
#ifndef PT_PLAN_CHECK_H
#define PT_PLAN_CHECK_H

#include "plan/plan.h"

/* Fails if a byte is not what its reader expects, or a write leaves its memory. */
void pt_check_plan(const pt_plan *plan);

#endif
