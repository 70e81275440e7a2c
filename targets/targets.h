#ifndef PT_TARGETS_H
#define PT_TARGETS_H

#include "target/target.h"

/* Every target, the default first. */
pt_target_list pt_all_targets(void);

#endif
