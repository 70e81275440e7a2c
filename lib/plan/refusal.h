/* What the user is told when a model does not fit. */
#ifndef PT_PLAN_REFUSAL_H
#define PT_PLAN_REFUSAL_H

#include "plan/plan.h"

/* Fails unless every layer has a tile that fits L1. */
void pt_require_l1(const pt_plan *draft);
void pt_note_external_terminals(const pt_plan *plan);
/* Fails unless every offset fits 31 bits, and the inputs and outputs their memory. */
void pt_require_addressable(const pt_plan *plan);

/* Each is given the smallest plan there is. */
_Noreturn void pt_refuse_arena(const pt_plan *plan);
_Noreturn void pt_refuse_l2(const pt_plan *plan, int64_t code_bytes);

#endif
