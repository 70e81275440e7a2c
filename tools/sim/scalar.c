/* The scalar operations that are too rare for a case of their own in the interpreter. */
#include "instruction.h"

static unsigned leading_zeros(uint32_t value) { return value ? __builtin_clz(value) : 32; }

uint32_t pt_sim_divide(uint32_t word, uint32_t a, uint32_t b) {
  bool is_unsigned = bits(word, 12, 1), wants_remainder = bits(word, 13, 1);
  if (!b)
    return wants_remainder ? a : UINT32_MAX;
  /* In 64 bits, INT32_MIN / -1 wraps to the specified result. */
  int64_t dividend = is_unsigned ? (int64_t)a : (int32_t)a;
  int64_t divisor = is_unsigned ? (int64_t)b : (int32_t)b;
  return (uint32_t)(wants_remainder ? dividend % divisor : dividend / divisor);
}

unsigned pt_sim_divide_stall(uint32_t word, uint32_t divisor) {
  bool is_negative = !bits(word, 12, 1) && (int32_t)divisor < 0;
  return is_negative ? 1 + leading_zeros(-divisor) : 2 + leading_zeros(divisor);
}

static uint32_t count_or_extend(unsigned function, uint32_t a) {
  switch (function) {
  case 0: /* p.ff1 */
    return a ? __builtin_ctz(a) : 32;
  case 1: /* p.fl1 */
    return a ? 31 - leading_zeros(a) : 32;
  case 2: /* p.clb */
    return a ? __builtin_clrsb((int32_t)a) : 0;
  case 3: /* p.cnt */
    return __builtin_popcount(a);
  case 4:
    return sign_extend(a, 16);
  case 5:
    return a & 0xFFFF;
  case 6:
    return sign_extend(a, 8);
  default:
    return a & 0xFF;
  }
}

uint32_t pt_sim_scalar(uint32_t word, uint32_t a, uint32_t b) {
  unsigned function = bits(word, 12, 3);
  if (word >> 25 == 0x08)
    return count_or_extend(function, a);
  switch (function) {
  case 0: /* p.abs */
    return (int32_t)a < 0 ? -a : a;
  case 2: /* p.slet */
    return (int32_t)a <= (int32_t)b;
  case 3: /* p.sletu */
    return a <= b;
  default: /* p.ror */
    return a >> (b & 31) | a << (-b & 31);
  }
}

uint32_t pt_sim_bit_field(uint32_t word, uint32_t a, uint32_t b, uint32_t d) {
  unsigned position = b & 31, length = bits(b, 5, 5) + 1;
  uint32_t mask = bits(UINT32_MAX, 0, length) << position;
  switch (bits(word, 12, 3)) {
  case 0: /* p.extract; GVSoC gives 0 for a field of 32 bits */
    return length == 32 ? 0 : sign_extend((uint32_t)((int32_t)a >> position), length);
  case 1: /* p.extractu */
    return (a & mask) >> position;
  case 2: /* p.insert */
    return (d & ~mask) | (a << position & mask);
  case 3: /* p.bclr */
    return a & ~mask;
  default: /* p.bset */
    return a | mask;
  }
}

static uint32_t shift_right(uint32_t value, unsigned count, bool rounds, bool is_signed) {
  if (rounds)
    value += (1U << count) >> 1;
  return is_signed ? (uint32_t)((int32_t)value >> count) : value >> count;
}

uint32_t pt_sim_normalize(uint32_t word, uint32_t a, uint32_t b, uint32_t d) {
  bool rounds = bits(word, 14, 1), top_bit = bits(word, 31, 1), variant = bits(word, 30, 1);
  unsigned count = bits(word, 25, 5);
  if (bits(word, 13, 1)) {
    bool subtracts = bits(word, 12, 1);
    if (variant) /* the shift is in rs2, and rd is the first term */
      return shift_right(subtracts ? d - a : d + a, b & 31, rounds, !top_bit);
    return shift_right(subtracts ? a - b : a + b, count, rounds, !top_bit);
  }
  a = bits(a, variant ? 16 : 0, 16);
  b = bits(b, variant ? 16 : 0, 16);
  uint32_t product = top_bit ? sign_extend(a, 16) * sign_extend(b, 16) : a * b;
  return shift_right(d + product, count, rounds, top_bit);
}
