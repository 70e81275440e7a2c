/* A stack of our own. Rules are walked by recursion, here and in LLVM, which within the limits
 * takes more than a caller's thread may have. So the work runs on a new thread while the caller
 * waits. */
#ifndef PT_SUPPORT_STACK_H
#define PT_SUPPORT_STACK_H

/* The thread that waits. */
typedef struct pt_caller pt_caller;

/* Returns 0 once the work is done, or the error number if no thread could be started. */
int pt_on_large_stack(void (*work)(pt_caller *caller, void *argument), void *argument);

/* From that work: has the caller's thread call the function, and waits for it. */
void pt_call_back(pt_caller *caller, void (*function)(void *), void *argument);

#endif
