#include "import/import.h"

#include "import/foreign.h"
#include "import/onnx/onnx.h"
#include "import/tflite/tflite.h"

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
  pt_refuse_foreign_file(ctx, file.bytes);
  return pt_import_onnx(ctx, file, options);
}

typedef struct {
  pt_context *ctx;
  pt_model_file file;
  const pt_import_options *options;
  pt_graph *graph;
} import_job;

static void run_job(void *argument) {
  import_job *work = argument;
  work->graph = import_by_content(work->ctx, work->file, work->options);
}

pt_graph *pt_import(pt_context *ctx, pt_model_file file, const pt_import_options *options) {
  import_job work = {.ctx = ctx, .file = file, .options = options};
  ctx->allowed_bytes = ctx->used_bytes + PT_MAX_IMPORT_BYTES;
  pt_allow_for_file(ctx, file.bytes);
  pt_attempt(ctx, run_job, &work);
  ctx->allowed_bytes = 0;
  if (!work.graph)
    pt_abandon(ctx);
  return work.graph;
}

int64_t pt_bytes_in_file(pt_type type, int64_t count) {
  return pt_type_bits(type) == 4 ? (count + 1) / 2 : count * pt_type_bytes(type);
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
