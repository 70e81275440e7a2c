#include "import/tflite/tflite.h"

#include <string.h>

bool pt_is_tflite(pt_bytes bytes) {
  return bytes.size >= 8 && memcmp(bytes.data + 4, "TFL3", 4) == 0;
}

pt_graph *pt_import_tflite(pt_context *ctx, pt_model_file file, const pt_import_options *options) {
  (void)file, (void)options;
  pt_fail(ctx, "no TFLite operator is supported yet");
}
