/* The workbench's dealings with the file system. Neither a failure nor Ctrl-C may leave a file
 * behind, or damage one of the user's:
 *
 *   files      paths, folders and scratch folders
 *   outputs    what a command writes, all of it or none
 *   protect    what it must never replace
 *   interrupt  Ctrl-C waits until the cleaning up is done
 *   make_rule  the dependency file of -MD */
#ifndef PT_WORKBENCH_FILES_FILES_H
#define PT_WORKBENCH_FILES_FILES_H

#include "support/file.h"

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

#endif
