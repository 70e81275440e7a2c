/* A FILE that writes to memory. */
#ifndef PT_SUPPORT_STREAM_H
#define PT_SUPPORT_STREAM_H

#include "support/file.h"

#include <stdio.h>

typedef struct {
  pt_context *ctx;
  FILE *file;
  char *data;
  size_t size;
} pt_stream;

/* It ends with the context. */
pt_stream *pt_stream_create(pt_context *ctx);
/* All that was written, followed by a zero byte. Valid until the next write. */
pt_bytes pt_stream_bytes(pt_stream *stream);

#endif
