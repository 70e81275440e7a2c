/* Memory and files of the machine that the simulator runs on. */
#include "chip.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

void *pt_sim_allocate(size_t count, size_t item_bytes) {
  void *memory = calloc(count ? count : 1, item_bytes);
  if (!memory)
    pt_sim_fail("out of memory");
  return memory;
}

const uint8_t *pt_sim_map_file(const char *path, size_t *size_bytes) {
  struct stat status;
  int descriptor = open(path, O_RDONLY | O_NONBLOCK);
  if (descriptor < 0 || fstat(descriptor, &status))
    pt_sim_fail("cannot read %s: %s", path, strerror(errno));
  if (!S_ISREG(status.st_mode) || !status.st_size)
    pt_sim_fail("%s is empty or not a regular file", path);
  *size_bytes = status.st_size;
  const uint8_t *bytes = mmap(NULL, *size_bytes, PROT_READ, MAP_PRIVATE, descriptor, 0);
  if (bytes == MAP_FAILED)
    pt_sim_fail("cannot read %s: %s", path, strerror(errno));
  close(descriptor);
  return bytes;
}
