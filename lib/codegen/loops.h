#ifndef PT_CODEGEN_LOOPS_H
#define PT_CODEGEN_LOOPS_H

#include "codegen/frame.h"

/* The body of pt_generic_kernel: right for every node on every target. */
void pt_emit_loops(pt_frame *frame);

#endif
