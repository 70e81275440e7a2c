/* The files that a command leaves. They are replaced together, or not at all. */
#ifndef PT_WORKBENCH_OUTPUTS_H
#define PT_WORKBENCH_OUTPUTS_H

#include "workbench/workbench.h"

typedef struct {
  const char *path;
  pt_bytes content;
} pt_output_file;

typedef PT_LIST(pt_output_file) pt_output_files;

/* Refuses a path that the compilation has read, or that is in the list already. */
void pt_add_output(pt_workbench *w, pt_output_files *files, const char *path, pt_bytes content);

/* `folder`, unless it is NULL, is made first, with its parents. */
void pt_write_outputs(pt_context *ctx, const char *folder, pt_output_files files);

/* Those two, for a command's only file. */
void pt_write_only_output(pt_workbench *w, const char *path, pt_bytes content);

#endif
