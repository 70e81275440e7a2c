/* Fuzzes the reader of .npy files. What it accepts must come through the writer unchanged. */
#include "workbench/data/npy.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
  pt_context ctx;
  pt_bytes file;
  bool was_read;
} trial;

static void read_twice(void *argument) {
  trial *t = argument;
  pt_array first = pt_read_npy(&t->ctx, t->file);
  t->was_read = true;
  pt_array second = pt_read_npy(&t->ctx, pt_write_npy(&t->ctx, first));
  if (first.type != second.type || !pt_shape_equal(first.shape, second.shape) ||
      memcmp(first.data, second.data, pt_array_bytes(first)) != 0)
    abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size_bytes) {
  trial t = {.file = {data, size_bytes}};
  pt_context_init(&t.ctx, NULL, NULL);
  if (!pt_attempt(&t.ctx, read_twice, &t) && t.was_read)
    abort();
  pt_context_release(&t.ctx);
  return 0;
}
