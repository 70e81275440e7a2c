/* What a compiled model asks of the platform. A model calls only the parts that it
 * needs: with no L1, no external memory and one core, none. `port` is the context's pointer of that
 * name, which only the port interprets. */
#ifndef PANTILE_PORT_H
#define PANTILE_PORT_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Copies between L2 and L1 come in batches. Only core 0 starts and awaits them, and it closes one
 * batch before it opens the next. Rows are dense in L1 and `l2_stride` bytes apart in L2. Any size
 * and alignment may be asked for, though never 0 bytes. */
uint32_t pantile_port_batch_open(void *port);
void pantile_port_copy_in(void *port, uint32_t batch, void *l1, const void *l2, uint32_t row_bytes,
                          uint32_t rows, uint32_t l2_stride);
void pantile_port_copy_out(void *port, uint32_t batch, const void *l1, void *l2, uint32_t row_bytes,
                           uint32_t rows, uint32_t l2_stride);
/* Returns when every copy of the batch, which may have none, is complete, and closes it. */
void pantile_port_batch_wait(void *port, uint32_t batch);

#define PANTILE_EXTERNAL_RAM 0
#define PANTILE_EXTERNAL_FLASH 1

/* Copies between external memory and L2, started by core 0, in any number, size and alignment.
 * They may complete in any order. `address` is that of a context's region plus an offset. Rows are
 * dense in L2 and `stride` bytes apart outside. Only RAM is written. */
void pantile_port_external_read(void *port, uint32_t memory, void *l2, uintptr_t address,
                                uint32_t row_bytes, uint32_t rows, uint32_t stride);
void pantile_port_external_write(void *port, const void *l2, uintptr_t address, uint32_t row_bytes,
                                 uint32_t rows, uint32_t stride);
/* Returns when all that were started, which may be none, are complete. */
void pantile_port_external_wait(void *port);

/* Called on core 0: runs `work` on cores 0 to cores - 1, and returns when all have finished. */
void pantile_port_fork(void *port, uint32_t cores, void (*work)(void *argument, uint32_t core),
                       void *argument);
/* Inside `work`: returns when every core of the fork has arrived. */
void pantile_port_barrier(void *port);

#ifdef __cplusplus
}
#endif

#endif
