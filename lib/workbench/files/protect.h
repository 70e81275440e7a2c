/* The files that no command may replace: those that it reads, a header that Pantile did not write,
 * and a data set's expected outputs. */
#ifndef PT_WORKBENCH_FILES_PROTECT_H
#define PT_WORKBENCH_FILES_PROTECT_H

#include "support/file.h"

/* The file that writing to the path changes, once its folders exist. A link is followed. */
const char *pt_destination_of(pt_context *ctx, const char *path);
/* With a slash and a dot at its end. */
const char *pt_folder_of(pt_context *ctx, const char *path);
bool pt_is_same_file(pt_context *ctx, const char *a, const char *b);

/* The message that refuses to write to the path, or NULL. */
const char *pt_objection_to(pt_context *ctx, const char *path);

#endif
