/* Files and child processes, handled so that neither a failure nor Ctrl-C leaves any behind. */
#ifndef PT_WORKBENCH_SYSTEM_H
#define PT_WORKBENCH_SYSTEM_H

#include "workbench/workbench.h"

/* files.c */

_Noreturn void pt_cannot_write(pt_context *ctx, const char *path, int reason);
/* With fopen's `mode`. False with errno set. */
bool pt_write_bytes(const char *path, const char *mode, pt_bytes content);
/* In place, so only for a scratch folder or a device. */
void pt_write_file(pt_context *ctx, const char *path, pt_bytes content);
const char *pt_read_text(pt_context *ctx, const char *path);

const char *pt_path_in(pt_context *ctx, const char *folder, const char *name);
const char *pt_absolute_path(pt_context *ctx, const char *path);
bool pt_is_folder(const char *path);
/* Whether the path exists but is no regular file: a device, a pipe or a folder. */
bool pt_is_special_file(const char *path);
/* The paths in a folder that match a shell pattern, with numbers in their natural order. */
pt_path_list pt_list_folder(pt_context *ctx, const char *folder, const char *pattern);

/* Calls `work` with a new temporary folder, which is removed afterwards. */
typedef void pt_folder_work(const char *folder, void *argument);
void pt_in_scratch_folder(pt_context *ctx, pt_folder_work *work, void *argument);

/* process.c */

/* Holds back the signals that end a program while `work` runs and `clean_up` follows it. */
void pt_uninterrupted(pt_context *ctx, void (*work)(void *), void (*clean_up)(void *),
                      void *argument);
/* Inside that: whether one of those signals is waiting. */
bool pt_is_interrupted(void);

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
