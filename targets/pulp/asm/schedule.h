/* The steps of finishing a block. */
#ifndef PT_TARGETS_PULP_ASM_SCHEDULE_H
#define PT_TARGETS_PULP_ASM_SCHEDULE_H

#include "pulp/asm/assembly.h"

/* A real register in a set of them. The zero register is in none, since nothing can change it. */
static inline uint32_t pt_register_bit(pt_reg reg) { return reg ? UINT32_C(1) << reg : 0; }

/* The set of real registers that the instruction changes. */
uint32_t pt_written_registers(const pt_instruction *in);

/* Gives every virtual register a real one. False if there are too few. */
bool pt_allocate_registers(pt_asm *a);

/* The index of the instruction that closes the loop or branch that starts at `begin`. */
int pt_matching_end(const pt_asm *a, int begin);

#endif
