/* What the test programs for the simulator share. */
#ifndef PT_TEST_GUEST_H
#define PT_TEST_GUEST_H

#include "board/board.h"
#include "ports/gap8_registers.h"

#include <pantile/port.h>

#include <stdbool.h>
#include <stddef.h>

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))

static inline void print(const char *text) { pt_board_semihost(4, (const uintptr_t *)text); }

static inline void print_result(const char *name, uint32_t value) {
  char digits[13];
  char *first = digits + sizeof digits;
  *--first = 0;
  *--first = '\n';
  do
    *--first = (char)('0' + value % 10);
  while (value /= 10);
  *--first = ' ';
  print(name);
  print(first);
}

static inline uint32_t next_random(uint32_t *state) {
  *state ^= *state << 13;
  *state ^= *state >> 17;
  return *state ^= *state << 5;
}

/* Instructions of a known size, as a hardware loop needs them. */
#define UNCOMPRESSED(text) ".option push\n.option norvc\n" text "\n.option pop\n"

#endif
