#ifndef PT_IMPORT_EXTERNAL_FILES_H
#define PT_IMPORT_EXTERNAL_FILES_H

#include "support/file.h"

/* The files in which a model says that it keeps tensors, relative to its folder. None is opened.
 * Only ONNX has such files; of a damaged model, these are the ones named before the damage. */
pt_path_list pt_external_files(pt_context *ctx, pt_bytes model);

#endif
