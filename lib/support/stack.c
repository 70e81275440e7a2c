#include "support/stack.h"

#include <pthread.h>
#include <semaphore.h>

/* Four times Linux's usual limit. Only the pages that are touched take memory. */
enum { STACK_BYTES = 32 << 20 };

struct pt_caller {
  void (*work)(pt_caller *, void *);
  void *argument;
  sem_t asked, answered;
  void (*request)(void *); /* NULL: the work is done */
  void *request_argument;
};

static void await(sem_t *semaphore) {
  while (sem_wait(semaphore) != 0) {
    /* A signal's handler has run. */
  }
}

static void *run_work(void *argument) {
  pt_caller *caller = argument;
  caller->work(caller, caller->argument);
  caller->request = NULL;
  sem_post(&caller->asked);
  return NULL;
}

void pt_call_back(pt_caller *caller, void (*function)(void *), void *argument) {
  caller->request = function;
  caller->request_argument = argument;
  sem_post(&caller->asked);
  await(&caller->answered);
}

static void serve(pt_caller *caller) {
  await(&caller->asked);
  while (caller->request) {
    caller->request(caller->request_argument);
    sem_post(&caller->answered);
    await(&caller->asked);
  }
}

int pt_on_large_stack(void (*work)(pt_caller *, void *), void *argument) {
  pt_caller caller = {.work = work, .argument = argument};
  sem_init(&caller.asked, 0, 0);
  sem_init(&caller.answered, 0, 0);
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, STACK_BYTES);
  /* The work uses this frame, so the thread must not be cancelled while it waits. */
  int cancel_state;
  pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);

  pthread_t thread;
  int error = pthread_create(&thread, &attributes, run_work, &caller);
  if (!error) {
    serve(&caller);
    pthread_join(thread, NULL);
  }

  pthread_setcancelstate(cancel_state, NULL);
  pthread_attr_destroy(&attributes);
  sem_destroy(&caller.asked);
  sem_destroy(&caller.answered);
  return error;
}
