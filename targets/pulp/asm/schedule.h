/* The steps of finishing a block. */
#ifndef PT_TARGETS_PULP_ASM_SCHEDULE_H
#define PT_TARGETS_PULP_ASM_SCHEDULE_H

#include "pulp/asm/assembly.h"

/* Gives every virtual register a real one. False if there are too few. */
bool pt_allocate_registers(pt_asm *a);

/* The index of the instruction that closes the loop or branch that starts at `begin`. */
int pt_matching_end(const pt_asm *a, int begin);

#endif
