/* Ordinary C that draws most of RV32IMC from the compiler. The host runs it too. */
#include <stdint.h>

static uint32_t mix(uint32_t hash, uint32_t value) {
  return (hash ^ value) * 16777619U + (hash >> 27);
}

static uint32_t next_value(uint32_t *state) {
  static const uint32_t edges[] = {0, 1, 31, 0x7FFFFFFF, 0x80000000, 0xFFFFFFFF, 0xFFFF8000, 0x80};
  *state = *state * 1664525U + 1013904223U;
  return *state >> 30 ? *state ^ *state << 9 : edges[*state >> 27];
}

static __attribute__((noinline)) uint32_t operate(unsigned which, uint32_t a, uint32_t b) {
  int32_t x = (int32_t)a, y = (int32_t)b;
  switch (which) {
  case 0:
    return (a - b) ^ (a | b) ^ ((a & b) + (a & ~20U) + 0x1F000);
  case 1:
    return (a << (b & 31)) + (a >> (b & 31)) + (uint32_t)(x >> (b & 31));
  case 2:
    return (a << 7) ^ (a >> 19) ^ (uint32_t)(x >> 11) ^ (a | 0x555) ^ 0x2AA;
  case 3:
    return (x < y) + 2 * (a < b) + 4 * (x < -100) + 8 * (a < 1000) + 16 * (a == b);
  case 4:
    return (uint32_t)((int64_t)x * y >> 32) + 3 * (uint32_t)((uint64_t)a * b >> 32);
  case 5:
    return (uint32_t)((int64_t)x * (int64_t)b >> 32);
  case 6:
    return b ? a / b : a;
  case 7:
    return b ? a % b : a;
  case 8:
    return y && (x != INT32_MIN || y != -1) ? (uint32_t)(x / y) : 5;
  case 9:
    return y && y != -1 ? (uint32_t)(x % y) : 6;
  default:
    return x >= y ? (a >= b ? 1 : a) : (a < b ? b : 2);
  }
}

static uint32_t checksum(void) {
  volatile union {
    uint32_t words[60];
    int16_t halves[120];
    uint16_t unsigned_halves[120];
    int8_t bytes[240];
    uint8_t unsigned_bytes[240];
  } memory;
  uint32_t state = 1, hash = 0;
  for (int i = 0; i < 60; i++)
    memory.words[i] = next_value(&state);
  for (unsigned i = 0; i < 20000; i++) {
    uint32_t a = next_value(&state), b = next_value(&state);
    hash = mix(hash, operate(i % 11, a, b));
    memory.halves[a % 120] = (int16_t)hash;
    memory.bytes[b % 240] = (int8_t)hash;
    memory.words[37] += memory.words[22] + memory.halves[b % 120] + memory.bytes[a % 240];
    hash = mix(hash,
               memory.words[37] + memory.unsigned_halves[i % 120] + memory.unsigned_bytes[i % 240]);
  }
  return hash;
}

#ifdef __riscv
#include "guest.h"
int pt_harness_main(const pantile_model *model) {
  (void)model;
  print_result("checksum", checksum());
  return 0;
}
#else
#include <stdio.h>
int main(void) { printf("checksum %u\n", checksum()); }
#endif
