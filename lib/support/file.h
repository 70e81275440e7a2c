#ifndef PT_SUPPORT_FILE_H
#define PT_SUPPORT_FILE_H

#include "support/context.h"

typedef struct {
  const uint8_t *data;
  size_t size;
} pt_bytes;

/* Maps a regular file for as long as the context lives. Fails with the system's reason. */
pt_bytes pt_read_file(pt_context *ctx, const char *path);

#endif
