/* Work that a signal such as Ctrl-C must not cut short before it has cleaned up. */
#ifndef PT_WORKBENCH_FILES_INTERRUPT_H
#define PT_WORKBENCH_FILES_INTERRUPT_H

#include "support/context.h"

#include <signal.h>

/* Holds back the signals that end a program while `work` runs and `clean_up` follows it. */
void pt_uninterrupted(pt_context *ctx, void (*work)(void *), void (*clean_up)(void *),
                      void *argument);
/* Inside that: whether one of those signals is waiting. */
bool pt_is_interrupted(void);

/* Those signals, and SIGCHLD, so that one call can wait for a child or for an interruption. */
sigset_t pt_held_signals(void);

#endif
