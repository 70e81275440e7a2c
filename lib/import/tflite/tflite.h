/* TensorFlow Lite (LiteRT) models. */
#ifndef PT_IMPORT_TFLITE_TFLITE_H
#define PT_IMPORT_TFLITE_TFLITE_H

#include "import/import.h"

/* Whether the file carries the format's identifier. It may still be damaged. */
bool pt_is_tflite(pt_bytes bytes);

/* As pt_import. Constants borrow the file's bytes. */
pt_graph *pt_import_tflite(pt_context *ctx, pt_model_file file, const pt_import_options *options);

#endif
