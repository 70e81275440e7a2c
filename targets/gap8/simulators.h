#ifndef PT_TARGETS_GAP8_SIMULATORS_H
#define PT_TARGETS_GAP8_SIMULATORS_H

#include "target/board.h"

extern const pt_board pt_board_gap8;

#endif
