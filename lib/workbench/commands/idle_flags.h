/* Flags that a command accepts, but that do nothing there or beside its other flags. */
#ifndef PT_WORKBENCH_COMMANDS_IDLE_FLAGS_H
#define PT_WORKBENCH_COMMANDS_IDLE_FLAGS_H

#include "workbench/workbench.h"

/* Whether the command line has the flag, with or without a value. */
bool pt_has_flag(const pt_workbench *w, const char *flag);

/* If it has: "FLAG has no effect REASON". */
void pt_warn_of_idle_flag(const pt_workbench *w, const char *flag, const char *reason);

/* Lists of flags end with NULL. */
#define PT_FLAGS(...) ((const char *const[]){__VA_ARGS__, NULL})

/* False for a list that is NULL. */
bool pt_is_among_flags(const char *const *flags, const char *flag);
void pt_warn_of_idle_flags(const pt_workbench *w, const char *const *flags, const char *reason);
/* Of each of the compiler's own options but the `heeded` ones. */
void pt_warn_of_idle_options(const pt_workbench *w, const char *const *heeded, const char *reason);

#endif
