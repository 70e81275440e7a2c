#include "cortex-m/needs.h"

static size_t instruction_bytes(const uint8_t *bytes) { return bytes[1] >= 0xE8 ? 4 : 2; }

/* The FPU's and Helium's instructions are those of 32 bits that lie in the coprocessors' space.
 * Helium has the rows that NEON has elsewhere, and the coprocessors 14 and 15. */
unsigned pt_thumb_needs(const pt_target *target, pt_bytes code) {
  unsigned found = target->allows_unaligned ? PT_NEEDS_UNALIGNED_ACCESS : 0;
  for (size_t at = 0; at + 4 <= code.size; at += instruction_bytes(code.data + at)) {
    uint8_t row = code.data[at + 1], coprocessor = code.data[at + 3] & 15;
    if ((row & 0xEC) != 0xEC)
      continue;
    found |= PT_NEEDS_FPU;
    if ((row & 0xEF) == 0xEF || coprocessor >= 14)
      found |= PT_NEEDS_HELIUM;
  }
  return found;
}
