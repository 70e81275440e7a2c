/* Checks the port's copies to and from external memory, at every alignment. Byte i of the flash
 * image is i % 251. Prints how many cases were wrong. */
#include "guest.h"

enum { IMAGE = 1 << 20, WINDOW_BYTES = 2400 };

typedef struct {
  uint32_t row_bytes, rows, stride;
} shape;
static const shape shapes[] = {{1, 1, 0}, {3, 1, 0}, {4, 5, 4}, {7, 6, 13}, {1031, 2, 1100}};

static uint32_t outside_index(const shape *copy, uint32_t index) {
  return index / copy->row_bytes * copy->stride + index % copy->row_bytes;
}

static bool flash_read_is_right(const shape *copy, uint8_t *l2, uint32_t offset) {
  uint32_t size_bytes = copy->row_bytes * copy->rows;
  l2[-1] = l2[size_bytes] = 255;
  pantile_port_external_read(NULL, PANTILE_EXTERNAL_FLASH, l2, IMAGE + offset, copy->row_bytes,
                             copy->rows, copy->stride);
  pantile_port_external_wait(NULL);
  for (uint32_t i = 0; i < size_bytes; i++)
    if (l2[i] != (offset + outside_index(copy, i)) % 251)
      return false;
  return l2[-1] == 255 && l2[size_bytes] == 255;
}

/* `expected` mirrors the start of the RAM, so that a write beside the target shows. */
static bool ram_write_is_right(const shape *copy, uint8_t *l2, uint32_t offset, uint8_t *expected,
                               uint32_t *seed) {
  for (uint32_t i = 0; i < copy->row_bytes * copy->rows; i++)
    expected[offset + outside_index(copy, i)] = l2[i] = next_random(seed);
  pantile_port_external_write(NULL, l2, offset, copy->row_bytes, copy->rows, copy->stride);
  pantile_port_external_wait(NULL);
  /* More requests than the queue holds. */
  uint8_t *found = expected + WINDOW_BYTES;
  for (uint32_t start = 0; start < WINDOW_BYTES; start += 200)
    pantile_port_external_read(NULL, PANTILE_EXTERNAL_RAM, found + start, start, 200, 1, 0);
  pantile_port_external_wait(NULL);
  for (uint32_t i = 0; i < WINDOW_BYTES; i++)
    if (found[i] != expected[i])
      return false;
  return true;
}

int pt_harness_main(const pantile_model *model) {
  (void)model;
  uint8_t *expected = pt_board_ram().base, *l2 = expected + 2 * WINDOW_BYTES + 4;
  uint32_t seed = 1, wrong_reads = 0, wrong_writes = 0;
  wrong_reads += !flash_read_is_right(&(shape){70001, 1, 0}, l2, 2);
  wrong_writes += !ram_write_is_right(&(shape){WINDOW_BYTES, 1, 0}, l2, 0, expected, &seed);
  for (size_t i = 0; i < 16 * COUNT_OF(shapes); i++) {
    wrong_reads += !flash_read_is_right(&shapes[i / 16], l2 + i % 4, i / 4 % 4);
    wrong_writes +=
        !ram_write_is_right(&shapes[i / 16], l2 + i % 4, 8 + i / 4 % 4, expected, &seed);
  }
  print_result("wrong reads", wrong_reads);
  print_result("wrong writes", wrong_writes);
  return 0;
}
