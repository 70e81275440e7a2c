#include "support/file.h"

#include "support/os.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

/* Touched between one giving back of pages and the next. A round number, not tuned. */
enum { RESIDENT_BYTES = 32 << 20 };

typedef struct pt_mapping {
  struct pt_mapping *next;
  pt_bytes bytes;
} pt_mapping;

typedef struct pt_read_files {
  pt_path_list paths, protected_paths;
} pt_read_files;

static void unmap(void *object) {
  const pt_mapping *mapping = object;
  munmap((void *)mapping->bytes.data, mapping->bytes.size);
}

/* The reason for failure, or NULL. */
static const char *map_descriptor(pt_context *ctx, int descriptor, int protection,
                                  pt_bytes *bytes) {
  struct stat status;
  if (fstat(descriptor, &status) != 0)
    return strerror(errno);
  if (!S_ISREG(status.st_mode))
    return S_ISDIR(status.st_mode) ? strerror(EISDIR) : "Not a regular file";
  *bytes = (pt_bytes){.data = (const uint8_t *)"", .size = (size_t)status.st_size};
  if (bytes->size == 0)
    return NULL;
  int sharing = protection & PROT_WRITE ? MAP_SHARED : MAP_PRIVATE;
  bytes->data = mmap(NULL, bytes->size, protection, sharing, descriptor, 0);
  if (bytes->data == MAP_FAILED)
    return strerror(errno);
  pt_mapping *mapping = PT_NEW(ctx, pt_mapping);
  *mapping = (pt_mapping){.next = ctx->mappings, .bytes = *bytes};
  ctx->mappings = mapping;
  pt_defer(ctx, unmap, mapping);
  return NULL;
}

pt_bytes pt_map_file(pt_context *ctx, const char *path) {
  /* Without O_NONBLOCK, opening a named pipe would wait for a writer. */
  int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (descriptor < 0)
    pt_fail(ctx, "cannot read '%s': %s", path, strerror(errno));
  pt_bytes bytes = {0};
  const char *reason = map_descriptor(ctx, descriptor, PROT_READ, &bytes);
  close(descriptor);
  if (reason)
    pt_fail(ctx, "cannot read '%s': %s", path, reason);
  return bytes;
}

static pt_read_files *read_files_of(pt_context *ctx) {
  if (!ctx->read_files)
    ctx->read_files = PT_NEW(ctx, pt_read_files);
  return ctx->read_files;
}

pt_bytes pt_read_file(pt_context *ctx, const char *path) {
  pt_bytes bytes = pt_map_file(ctx, path);
  pt_read_files *files = read_files_of(ctx);
  PT_PUSH(ctx, files->paths, pt_format(ctx, "%s", path));
  return bytes;
}

pt_path_list pt_files_read(const pt_context *ctx) {
  return ctx->read_files ? ctx->read_files->paths : (pt_path_list){0};
}

void pt_protect_file(pt_context *ctx, const char *path) {
  pt_read_files *files = read_files_of(ctx);
  PT_PUSH(ctx, files->protected_paths, pt_format(ctx, "%s", path));
}

pt_path_list pt_files_protected(const pt_context *ctx) {
  return ctx->read_files ? ctx->read_files->protected_paths : (pt_path_list){0};
}

const char *pt_temporary_folder(void) {
  const char *folder = getenv("TMPDIR");
  return folder && *folder ? folder : P_tmpdir;
}

static int open_temporary_file(pt_context *ctx) {
  char *path = pt_format(ctx, "%s/pantile-XXXXXX", pt_temporary_folder());
  int descriptor = pt_make_private_file(path);
  if (descriptor < 0 || unlink(path) != 0)
    pt_fail(ctx, "cannot make the temporary file '%s': %s", path, strerror(errno));
  return descriptor;
}

static void close_descriptor(void *descriptor) { close(*(int *)descriptor); }

int pt_temporary_file(pt_context *ctx) {
  int descriptor = open_temporary_file(ctx);
  pt_defer(ctx, close_descriptor, pt_copy(ctx, &descriptor, sizeof descriptor));
  return descriptor;
}

pt_bytes pt_map_temporary_file(pt_context *ctx, int descriptor) {
  pt_bytes bytes = {0};
  const char *reason = map_descriptor(ctx, descriptor, PROT_READ | PROT_WRITE, &bytes);
  if (reason)
    pt_fail(ctx, "cannot map a temporary file: %s", reason);
  return bytes;
}

void *pt_alloc_bulk(pt_context *ctx, size_t size_bytes) {
  if (size_bytes < PT_BULK_BYTES)
    return pt_alloc(ctx, size_bytes, 1);
  pt_charge(ctx, size_bytes);
  int descriptor = open_temporary_file(ctx);
  pt_bytes bytes = {0};
  /* Reserved now, or a full disk would be a signal later. */
  int error = posix_fallocate(descriptor, 0, (off_t)size_bytes);
  const char *reason =
      error ? strerror(error) : map_descriptor(ctx, descriptor, PROT_READ | PROT_WRITE, &bytes);
  close(descriptor);
  if (reason)
    pt_fail(ctx, "cannot make a temporary file of %zu bytes: %s", size_bytes, reason);
  return (void *)bytes.data;
}

void pt_touch(pt_context *ctx, size_t size_bytes) {
  ctx->touched_bytes += size_bytes;
  if (ctx->touched_bytes < RESIDENT_BYTES)
    return;
  ctx->touched_bytes = 0;
  for (const pt_mapping *mapping = ctx->mappings; mapping; mapping = mapping->next)
    pt_drop_pages(mapping->bytes.data, mapping->bytes.size);
}
