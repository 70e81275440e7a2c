#include "support/stream.h"

#include <stdlib.h>

static void release(void *object) {
  pt_stream *stream = object;
  fclose(stream->file);
  free(stream->data);
}

pt_stream *pt_stream_create(pt_context *ctx) {
  pt_stream *stream = PT_NEW(ctx, pt_stream);
  stream->ctx = ctx;
  stream->file = open_memstream(&stream->data, &stream->size);
  if (!stream->file)
    pt_fail(ctx, "out of memory");
  pt_defer(ctx, release, stream);
  return stream;
}

pt_bytes pt_stream_bytes(pt_stream *stream) {
  if (fflush(stream->file) != 0 || ferror(stream->file))
    pt_fail(stream->ctx, "out of memory");
  return (pt_bytes){.data = (const uint8_t *)stream->data, .size = stream->size};
}
