/* ONNX models. */
#ifndef PT_IMPORT_ONNX_ONNX_H
#define PT_IMPORT_ONNX_ONNX_H

#include "import/import.h"

/* As pt_import. The format has no signature, so this is also what refuses a foreign file. */
pt_graph *pt_import_onnx(pt_context *ctx, pt_model_file file, const pt_import_options *options);

#endif
