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

void pt_allow_for_file(pt_context *ctx, pt_bytes file) {
  if (ctx->allowed_bytes)
    ctx->allowed_bytes += PT_IMPORT_BYTES_PER_FILE_BYTE * file.size;
}

static pt_graph *import_by_content(pt_context *ctx, pt_model_file file,
                                   const pt_import_options *options) {
  if (file.bytes.size > (uint64_t)PT_MAX_FILE_MEBIBYTES << 20)
    pt_fail(ctx, "the file has %zu bytes; the limit is %d MiB", file.bytes.size,
            PT_MAX_FILE_MEBIBYTES);
  if (file.bytes.size == 0)
    pt_fail(ctx, "the file is empty");
  if (pt_is_tflite(file.bytes))
    return pt_import_tflite(ctx, file, options);
  for (int i = 0; i < PT_COUNT(foreign_formats); i++)
    if (starts_with(file.bytes, foreign_formats[i].signature))
      pt_fail(ctx, "%s", foreign_formats[i].message);
  return pt_import_onnx(ctx, file, options);
}

typedef struct {
  pt_context *ctx;
  pt_model_file file;
  const pt_import_options *options;
  pt_graph *graph;
} job;

static void run_job(void *argument) {
  job *work = argument;
  work->graph = import_by_content(work->ctx, work->file, work->options);
}

pt_graph *pt_import(pt_context *ctx, pt_model_file file, const pt_import_options *options) {
  job work = {ctx, file, options, NULL};
  ctx->allowed_bytes = ctx->used_bytes + PT_MAX_IMPORT_BYTES;
  pt_allow_for_file(ctx, file.bytes);
  pt_attempt(ctx, run_job, &work);
  ctx->allowed_bytes = 0;
  if (!work.graph)
    pt_abandon(ctx);
  return work.graph;
}

const void *pt_unpack_elements(pt_context *ctx, pt_type type, const uint8_t *stored,
                               int64_t count) {
  if (pt_type_bits(type) >= 8 && count > 0)
    return stored;
  void *bytes = pt_alloc(ctx, (size_t)count, 1);
  for (int64_t i = 0; i < count; i++) {
    pt_scalar bits = {.i = type == PT_BOOL ? stored[i] : stored[i / 2] >> (i % 2 * 4)};
    pt_scalar_write(type, bytes, i, pt_scalar_cast(PT_U8, bits, type));
  }
  return bytes;
}
