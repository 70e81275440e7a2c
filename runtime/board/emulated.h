/* The part of a board that is the same on every machine that QEMU emulates. */
#ifndef PT_BOARD_EMULATED_H
#define PT_BOARD_EMULATED_H

#include "board/board.h"

/* For the start-up code, once there is a stack and the timer runs. */
_Noreturn void pt_emulated_main(void);
/* For its exception handlers. `cause` is the processor's own status register. */
_Noreturn void pt_emulated_fault(uintptr_t pc, uintptr_t cause);

/* From the board: its clock, read in the same instructions every time, and a loop of two
 * instructions a turn. */
uint64_t pt_emulated_clock(void);
void pt_emulated_spin(uintptr_t turns);

#endif
