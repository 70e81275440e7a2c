/* Child processes: the linker, simulators and Python. None outlives the driver. */
#ifndef PT_WORKBENCH_RUN_PROCESS_H
#define PT_WORKBENCH_RUN_PROCESS_H

#include "workbench/workbench.h"

/* The path of a program beside the driver or on PATH. If there is none, the exit status says so. */
const char *pt_find_program(pt_workbench *w, const char *program, const char *package);

/* Only for pt_folder_work. Runs the program in the folder, and fails unless it succeeds in time:
 * with `failure`, and what it printed. */
typedef struct {
  const char *folder;
  pt_text_list arguments; /* the program's path first */
  double timeout_seconds; /* 0: none */
  const char *failure;
} pt_process;

void pt_run_process(pt_workbench *w, pt_process process);

/* The list ends with NULL, or is NULL. */
void pt_add_arguments(pt_context *ctx, pt_process *process, const char *const *arguments);
#define PT_ADD_ARGUMENTS(ctx, process, ...)                                                        \
  pt_add_arguments(ctx, process, (const char *const[]){__VA_ARGS__, NULL})

#endif
