/* Dependency files, for Make and Ninja. */
#ifndef PT_WORKBENCH_FILES_MAKE_RULE_H
#define PT_WORKBENCH_FILES_MAKE_RULE_H

#include "support/file.h"

/* Says that `target` depends on every file that the context has read. */
pt_bytes pt_make_rule(pt_context *ctx, const char *target);

#endif
