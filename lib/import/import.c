#include "import/import.h"

#include "import/onnx/onnx.h"
#include "import/tflite/tflite.h"

#include <string.h>

static bool starts_with(pt_bytes bytes, const char *prefix) {
  return bytes.size >= strlen(prefix) && memcmp(bytes.data, prefix, strlen(prefix)) == 0;
}

/* Files that get mistaken for a model. */
static const struct {
  const char *signature, *message;
} foreign_formats[] = {
    {"version https://git-lfs", "this is a Git LFS pointer, not the model; run 'git lfs pull'"},
    {"PK\3\4", "this is a zip archive, such as a PyTorch or Keras checkpoint; export the model to "
               "ONNX or TFLite"},
    {"\x89HDF", "this is an HDF5 file, such as Keras saves; export the model to ONNX or TFLite"},
    {"\x1F\x8B", "this file is compressed; unpack it with gunzip"},
};

pt_graph *pt_import(pt_context *ctx, pt_model_file file, const pt_import_options *options,
                    pt_path_list *dependencies) {
  if (file.bytes.size == 0)
    pt_fail(ctx, "the file is empty");
  if (pt_is_tflite(file.bytes))
    return pt_import_tflite(ctx, file, options);
  for (int i = 0; i < PT_COUNT(foreign_formats); i++)
    if (starts_with(file.bytes, foreign_formats[i].signature))
      pt_fail(ctx, "%s", foreign_formats[i].message);
  return pt_import_onnx(ctx, file, options, dependencies);
}
