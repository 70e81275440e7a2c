/* Files and child processes, handled so that neither a failure nor Ctrl-C leaves any behind. */
#ifndef PT_WORKBENCH_SYSTEM_H
#define PT_WORKBENCH_SYSTEM_H

#include "workbench/workbench.h"

/* Holds back the signals that end a program while `work` runs and `clean_up` follows it. */
void pt_uninterrupted(pt_context *ctx, void (*work)(void *), void (*clean_up)(void *),
                      void *argument);

typedef struct {
  const char *path;
  pt_bytes content;
} pt_output_file;

typedef PT_LIST(pt_output_file) pt_output_files;

/* Refuses a path that is the model's own, or is in the list already. */
void pt_add_output(pt_workbench *w, const pt_compilation *c, pt_output_files *files,
                   const char *path, pt_bytes content);
/* Replaces all of the files, or none. */
void pt_write_outputs(pt_context *ctx, pt_output_files files);
void pt_write_file(pt_context *ctx, const char *path, pt_bytes content);
const char *pt_read_text(pt_context *ctx, const char *path);
const char *pt_absolute_path(pt_context *ctx, const char *path);
/* Whether the path is a device or a pipe, which nothing should be put beside. */
bool pt_is_special_file(const char *path);
/* With its parents. */
void pt_make_folder(pt_context *ctx, const char *path);

/* Calls `work` with a new temporary folder, which is removed afterwards, or with that of --keep. */
typedef void pt_folder_work(const char *folder, void *argument);
void pt_in_scratch_folder(pt_workbench *w, pt_folder_work *work, void *argument);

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
