/* QEMU's Cortex-M7 board has no DMA engine. Like one, this copies only some time after the start.
 */
#include "engine.h"

#include <string.h>

enum { QUEUE_LENGTH = 8 };

static engine_transfer queue[QUEUE_LENGTH];
static int queued;

void engine_start(engine_transfer transfer) {
  if (queued == QUEUE_LENGTH)
    engine_wait();
  queue[queued++] = transfer;
}

void engine_wait(void) {
  for (const engine_transfer *t = queue; t < queue + queued; t++)
    for (uint32_t row = 0; row < t->rows; row++)
      memcpy((char *)t->to + row * t->to_stride, (const char *)t->from + row * t->from_stride,
             t->row_bytes);
  queued = 0;
}
