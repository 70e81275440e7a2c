/* The port for one core and no DMA engine: a copy is a memcpy, and external memory is mapped, so
 * that its addresses are pointers. It gives a Cortex-M its TCM as L1, and its SDRAM as external
 * RAM. */
#include <pantile/port.h>

#include <stddef.h>

static void copy_rows(void *to, size_t to_stride, const void *from, size_t from_stride,
                      uint32_t row_bytes, uint32_t rows) {
  for (uint32_t row = 0; row < rows; row++)
    __builtin_memcpy((char *)to + row * to_stride, (const char *)from + row * from_stride,
                     row_bytes);
}

uint32_t pantile_port_batch_open(void *port) {
  (void)port;
  return 0;
}

void pantile_port_copy_in(void *port, uint32_t batch, void *l1, const void *l2, uint32_t row_bytes,
                          uint32_t rows, uint32_t l2_stride) {
  (void)port, (void)batch;
  copy_rows(l1, row_bytes, l2, l2_stride, row_bytes, rows);
}

void pantile_port_copy_out(void *port, uint32_t batch, const void *l1, void *l2, uint32_t row_bytes,
                           uint32_t rows, uint32_t l2_stride) {
  (void)port, (void)batch;
  copy_rows(l2, l2_stride, l1, row_bytes, row_bytes, rows);
}

void pantile_port_batch_wait(void *port, uint32_t batch) { (void)port, (void)batch; }

void pantile_port_external_read(void *port, uint32_t memory, void *l2, uintptr_t address,
                                uint32_t row_bytes, uint32_t rows, uint32_t stride) {
  (void)port, (void)memory;
  copy_rows(l2, row_bytes, (const void *)address, stride, row_bytes, rows);
}

void pantile_port_external_write(void *port, const void *l2, uintptr_t address, uint32_t row_bytes,
                                 uint32_t rows, uint32_t stride) {
  (void)port;
  copy_rows((void *)address, stride, l2, row_bytes, row_bytes, rows);
}

void pantile_port_external_wait(void *port) { (void)port; }
