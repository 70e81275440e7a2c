/* The two functions of the C library that a model may call. They count in its time, so they move
 * words where they can, as a real library's do. */
#include <stddef.h>
#include <stdint.h>

typedef uint32_t aliasing_word __attribute__((may_alias));

void *memcpy(void *to, const void *from, size_t bytes) {
  uint8_t *next = to;
  const uint8_t *source = from;
  if (((uintptr_t)next | (uintptr_t)source) % sizeof(aliasing_word) == 0) {
    for (; bytes >= 16; bytes -= 16, next += 16, source += 16)
      for (int i = 0; i < 4; i++)
        ((aliasing_word *)next)[i] = ((const aliasing_word *)source)[i];
#pragma nounroll
    for (; bytes >= 4; bytes -= 4, next += 4, source += 4)
      *(aliasing_word *)next = *(const aliasing_word *)source;
  }
#pragma nounroll
  for (; bytes > 0; bytes--)
    *next++ = *source++;
  return to;
}

void *memset(void *to, int value, size_t bytes) {
  uint8_t *next = to;
  aliasing_word pattern = (uint8_t)value * 0x01010101U;
  if ((uintptr_t)next % sizeof(aliasing_word) == 0) {
    for (; bytes >= 16; bytes -= 16, next += 16)
      for (int i = 0; i < 4; i++)
        ((aliasing_word *)next)[i] = pattern;
#pragma nounroll
    for (; bytes >= 4; bytes -= 4, next += 4)
      *(aliasing_word *)next = pattern;
  }
#pragma nounroll
  for (; bytes > 0; bytes--)
    *next++ = (uint8_t)value;
  return to;
}
