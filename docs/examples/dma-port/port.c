/* A port for a Cortex-M7 whose L1 is its TCM and whose arena lies behind the data cache.
 *
 * The engine sees memory, not the cache. So the cache is cleaned over what a copy reads, and over
 * what it writes it is emptied twice: before, so that no dirty line lands on the result later, and
 * after, because the core may fetch lines speculatively. The TCM is never cached. */
#include "engine.h"

#include <pantile/port.h>

enum { LINE_BYTES = 32, MAX_WRITTEN = 8 };

#define CLEAN ((volatile uintptr_t *)0xE000EF68)                /* DCCMVAC */
#define CLEAN_AND_INVALIDATE ((volatile uintptr_t *)0xE000EF70) /* DCCIMVAC */

typedef struct {
  uintptr_t begin, end;
} span;

static span written[MAX_WRITTEN];
static int written_count;

static span span_of(const void *l2, uint32_t row_bytes, uint32_t rows, uint32_t stride) {
  return (span){(uintptr_t)l2, (uintptr_t)l2 + (rows - 1) * stride + row_bytes};
}

static void maintain(volatile uintptr_t *operation, span bytes) {
  __asm__ volatile("dsb" ::: "memory");
  for (uintptr_t line = bytes.begin & -(uintptr_t)LINE_BYTES; line < bytes.end; line += LINE_BYTES)
    *operation = line;
  __asm__ volatile("dsb" ::: "memory");
}

uint32_t pantile_port_batch_open(void *port) {
  (void)port;
  return 0;
}

void pantile_port_copy_in(void *port, uint32_t batch, void *l1, const void *l2, uint32_t row_bytes,
                          uint32_t rows, uint32_t l2_stride) {
  (void)port, (void)batch;
  maintain(CLEAN, span_of(l2, row_bytes, rows, l2_stride));
  engine_start((engine_transfer){l1, l2, row_bytes, l2_stride, row_bytes, rows});
}

void pantile_port_copy_out(void *port, uint32_t batch, const void *l1, void *l2, uint32_t row_bytes,
                           uint32_t rows, uint32_t l2_stride) {
  span bytes = span_of(l2, row_bytes, rows, l2_stride);
  maintain(CLEAN_AND_INVALIDATE, bytes);
  engine_start((engine_transfer){l2, l1, l2_stride, row_bytes, row_bytes, rows});
  written[written_count++] = bytes;
  if (written_count == MAX_WRITTEN)
    pantile_port_batch_wait(port, batch);
}

void pantile_port_batch_wait(void *port, uint32_t batch) {
  (void)port, (void)batch;
  engine_wait();
  while (written_count > 0)
    maintain(CLEAN_AND_INVALIDATE, written[--written_count]);
}
