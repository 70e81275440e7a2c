/* What Thumb code needs switched on. */
#ifndef PT_TARGETS_CORTEX_M_NEEDS_H
#define PT_TARGETS_CORTEX_M_NEEDS_H

#include "target/processor.h"

unsigned pt_thumb_needs(const pt_target *target, pt_bytes code);

#endif
