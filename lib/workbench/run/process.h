/* Child processes: the linker, simulators and Python. None outlives the driver. */
#ifndef PT_WORKBENCH_RUN_PROCESS_H
#define PT_WORKBENCH_RUN_PROCESS_H

#include "workbench/workbench.h"

#include <sys/types.h>

/* The path of a program beside the driver or on PATH. If there is none, the exit status says so. */
const char *pt_find_program(pt_workbench *w, const char *program, const char *package);

/* Only for pt_folder_work. Runs the program in the folder, and fails unless it succeeds in time:
 * with `failure`, and what it printed. */
typedef struct {
  const char *folder;
  pt_text_list arguments; /* the program's path first */
  char *variable;         /* NAME=VALUE, to add to its environment; or NULL */
  double timeout_seconds; /* 0: none */
  const char *failure;
} pt_process;

void pt_run_process(pt_workbench *w, pt_process process);

/* The same in two steps, for a program that the driver talks to meanwhile. */
typedef struct {
  pt_process process;
  pid_t id; /* 0 once it has been stopped */
  double deadline_seconds;
} pt_child;

pt_child pt_start_process(pt_workbench *w, pt_process process);
void pt_finish_process(pt_workbench *w, pt_child *child);
/* False if its time is up first, or a signal comes. It must still be finished or stopped. */
bool pt_await_end(const pt_child *child);
/* All that the last process in the folder has printed. */
const char *pt_process_log(pt_context *ctx, const char *folder);
/* Ends it and whatever it has started, without a word. Returns the status of waitpid. */
int pt_stop_process(pt_child *child);
/* Gives it all of its time again. */
void pt_restart_timeout(pt_child *child);
/* Waits for poll's `events`. False if the child ends first, its time is up, or a signal comes. */
bool pt_await_pipe(const pt_child *child, int descriptor, short events);

/* The list ends with NULL, or is NULL. Copies of the process keep the arguments that they have. */
void pt_add_arguments(pt_context *ctx, pt_process *process, const char *const *arguments);
#define PT_ADD_ARGUMENTS(ctx, process, ...)                                                        \
  pt_add_arguments(ctx, process, (const char *const[]){__VA_ARGS__, NULL})

#endif
