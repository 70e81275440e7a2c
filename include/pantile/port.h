/* What a compiled model asks of the platform. A model that uses no L1 and one core calls none of
 * this. `port` is the context's pointer of that name, which only the port interprets. */
#ifndef PANTILE_PORT_H
#define PANTILE_PORT_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Copies between L2 and L1 come in batches. Only core 0 starts and awaits them, and at most four
 * batches are open at once. Rows are dense in L1 and `l2_stride` bytes apart in L2. Any size and
 * alignment may be asked for, though never 0 bytes. */
uint32_t pantile_port_batch_open(void *port);
void pantile_port_copy_in(void *port, uint32_t batch, void *l1, const void *l2, uint32_t row_bytes,
                          uint32_t rows, uint32_t l2_stride);
void pantile_port_copy_out(void *port, uint32_t batch, const void *l1, void *l2, uint32_t row_bytes,
                           uint32_t rows, uint32_t l2_stride);
/* Returns when every copy of the batch, which may have none, is complete, and closes it. */
void pantile_port_batch_wait(void *port, uint32_t batch);

/* Called on core 0: runs `work` on cores 0 to cores - 1, and returns when all have finished. */
void pantile_port_fork(void *port, uint32_t cores, void (*work)(void *argument, uint32_t core),
                       void *argument);
/* Inside `work`: returns when every core of the fork has arrived. */
void pantile_port_barrier(void *port);

#ifdef __cplusplus
}
#endif

#endif
