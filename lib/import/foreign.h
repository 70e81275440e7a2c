/* What users hand over in place of a model, each named with the way out. */
#ifndef PT_IMPORT_FOREIGN_H
#define PT_IMPORT_FOREIGN_H

#include "support/file.h"

/* Fails if the bytes are surely something other than an ONNX model. */
void pt_refuse_foreign_file(pt_context *ctx, pt_bytes bytes);

/* Fails if the path is a folder. */
void pt_refuse_folder(pt_context *ctx, const char *path);

#endif
