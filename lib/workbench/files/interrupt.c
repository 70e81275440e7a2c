#include "workbench/files/interrupt.h"

/* Those that would end the driver. */
static const int ending_numbers[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGPIPE, SIGALRM, SIGXCPU};

/* The same, but for any that it ignores. */
static sigset_t ending_signals(void) {
  sigset_t signals;
  sigemptyset(&signals);
  for (int i = 0; i < PT_COUNT(ending_numbers); i++) {
    struct sigaction action;
    if (sigaction(ending_numbers[i], NULL, &action) == 0 && action.sa_handler != SIG_IGN)
      sigaddset(&signals, ending_numbers[i]);
  }
  return signals;
}

sigset_t pt_held_signals(void) {
  sigset_t signals = ending_signals();
  sigaddset(&signals, SIGCHLD);
  return signals;
}

bool pt_is_interrupted(void) {
  sigset_t endings = ending_signals(), pending;
  sigpending(&pending);
  for (int i = 0; i < PT_COUNT(ending_numbers); i++)
    if (sigismember(&endings, ending_numbers[i]) && sigismember(&pending, ending_numbers[i]))
      return true;
  return false;
}

void pt_uninterrupted(pt_context *ctx, void (*work)(void *), void (*clean_up)(void *),
                      void *argument) {
  sigset_t signals = pt_held_signals(), before;
  sigprocmask(SIG_BLOCK, &signals, &before);
  bool succeeded = pt_attempt(ctx, work, argument);
  clean_up(argument);
  sigprocmask(SIG_SETMASK, &before, NULL);
  if (!succeeded)
    pt_abandon(ctx);
}
