/* The flags for Cortex-M that do not choose the core: alignment, r9, execute-only code. */
#ifndef PT_TARGETS_CORTEX_M_SWITCHES_H
#define PT_TARGETS_CORTEX_M_SWITCHES_H

#include "target/processor.h"

/* To a target whose core has been chosen. */
void pt_apply_thumb_switches(pt_context *ctx, const pt_processor_flags *flags, pt_target *target);

#endif
