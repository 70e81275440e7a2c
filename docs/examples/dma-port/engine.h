/* What the port needs of a DMA engine. Write these two on top of your part's driver. */
#ifndef ENGINE_H
#define ENGINE_H

#include <stdint.h>

typedef struct {
  void *to;
  const void *from;
  uint32_t to_stride, from_stride, row_bytes, rows;
} engine_transfer;

/* Queues a transfer, and waits only if the queue is full. */
void engine_start(engine_transfer transfer);
/* Returns when the queue is empty. */
void engine_wait(void);

#endif
