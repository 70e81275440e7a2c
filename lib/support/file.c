#include "support/file.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

static void unmap(void *object) {
  pt_bytes *mapping = object;
  munmap((void *)mapping->data, mapping->size);
}

/* The reason for failure, or NULL. */
static const char *map_descriptor(int descriptor, pt_bytes *mapping) {
  struct stat status;
  if (fstat(descriptor, &status) != 0)
    return strerror(errno);
  if (!S_ISREG(status.st_mode))
    return S_ISDIR(status.st_mode) ? strerror(EISDIR) : "Not a regular file";
  *mapping = (pt_bytes){(const uint8_t *)"", (size_t)status.st_size};
  if (mapping->size > 0)
    mapping->data = mmap(NULL, mapping->size, PROT_READ, MAP_PRIVATE, descriptor, 0);
  return mapping->data == MAP_FAILED ? strerror(errno) : NULL;
}

pt_bytes pt_read_file(pt_context *ctx, const char *path) {
  pt_bytes *mapping = PT_NEW(ctx, pt_bytes);
  /* Without O_NONBLOCK, opening a named pipe would wait for a writer. */
  int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (descriptor < 0)
    pt_fail(ctx, "cannot read '%s': %s", path, strerror(errno));
  const char *reason = map_descriptor(descriptor, mapping);
  close(descriptor);
  if (reason)
    pt_fail(ctx, "cannot read '%s': %s", path, reason);
  if (mapping->size > 0)
    pt_defer(ctx, unmap, mapping);
  return *mapping;
}
