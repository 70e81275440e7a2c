/* The files that no command may replace: those that it reads, any other part of a model or a test
 * case that it is given, a header that Pantile did not write, and a data set's expected outputs. */
#ifndef PT_WORKBENCH_FILES_PROTECT_H
#define PT_WORKBENCH_FILES_PROTECT_H

#include "support/file.h"

/* The file that writing to the path changes, once its folders exist. A link is followed. */
const char *pt_destination_of(pt_context *ctx, const char *path);
/* With a slash and a dot at its end. */
const char *pt_folder_of(pt_context *ctx, const char *path);
bool pt_is_same_file(pt_context *ctx, const char *a, const char *b);

/* Protects all the external data files of the model at `path`, since a compilation reads only those
 * that its outputs need. */
void pt_protect_external_data(pt_context *ctx, const char *path, pt_bytes model);

/* The message that refuses to write to the path, or NULL. */
const char *pt_objection_to(pt_context *ctx, const char *path);

#endif
