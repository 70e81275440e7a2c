/* The files that a command leaves. They are replaced together, or not at all. */
#ifndef PT_WORKBENCH_FILES_OUTPUTS_H
#define PT_WORKBENCH_FILES_OUTPUTS_H

#include "workbench/workbench.h"

typedef struct {
  const char *path;
  pt_bytes content;
} pt_output_file;

typedef PT_LIST(pt_output_file) pt_output_files;

/* Refuses, as wrong usage, a path that protect.h guards or that is in the list already. */
void pt_add_output(pt_workbench *w, pt_output_files *files, const char *path, pt_bytes content);

/* Those refusals before any long work, for what --keep, --output-dir and --report are known to
 * write. */
void pt_check_planned_outputs(pt_workbench *w);

/* `folder`, unless it is NULL, is made first, with its parents. No guarded file is replaced,
 * however the list was made. */
void pt_write_outputs(pt_context *ctx, const char *folder, pt_output_files files);

/* Those two, for a command's only file. */
void pt_write_only_output(pt_workbench *w, const char *path, pt_bytes content);

#endif
