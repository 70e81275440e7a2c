/* Files as mappings: a model's own, and the temporary ones that hold large weights. */
#ifndef PT_SUPPORT_FILE_H
#define PT_SUPPORT_FILE_H

#include "support/list.h"

typedef struct {
  const uint8_t *data;
  size_t size;
} pt_bytes;

/* Maps a regular file for as long as the context lives. Fails with the system's reason. */
pt_bytes pt_map_file(pt_context *ctx, const char *path);
/* The same, for a file of the user's: outputs depend on it, and must not replace it. */
pt_bytes pt_read_file(pt_context *ctx, const char *path);

typedef PT_LIST(const char *) pt_path_list;

/* The paths given to pt_read_file so far, in order. */
pt_path_list pt_files_read(const pt_context *ctx);

/* For a file of the user's that outputs do not depend on, but must not replace either. */
void pt_protect_file(pt_context *ctx, const char *path);
pt_path_list pt_files_protected(const pt_context *ctx);

/* Weights pass through several forms, and a large model's should not all stay in memory. So a large
 * form lies in a temporary file, and work that goes through one, or through a model's file, counts
 * its bytes with pt_touch. Every so often that gives the pages back; they return when read.
 * The size from which a form counts as large is a round number, not tuned. */
enum { PT_BULK_BYTES = 8 << 20 };

/* Zeroed, and not for pt_free. */
void *pt_alloc_bulk(pt_context *ctx, size_t size_bytes) __attribute__((returns_nonnull));
void pt_touch(pt_context *ctx, size_t size_bytes);

const char *pt_temporary_folder(void);
/* A file without a name, which lasts as long as the context, and all of it mapped for writing. */
int pt_temporary_file(pt_context *ctx);
pt_bytes pt_map_temporary_file(pt_context *ctx, int descriptor);

#endif
