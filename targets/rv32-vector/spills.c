/* A function that spills vector registers reads their length from the register vlenb, multiplies it
 * by their number, and takes the product from the stack pointer. This follows that arithmetic. */
#include "rv32-vector/target.h"

#include <string.h>

enum { ZERO = 0, STACK_POINTER = 2, REGISTERS = 32, UNKNOWN = -1 };
enum { IMMEDIATE = 0x13, OPERATION = 0x33 };
enum { READS_VLENB = (int32_t)0xC2202073, DESTINATION_MASK = 0xF80 };

typedef enum { OTHER, ADD, SUBTRACT, MULTIPLY, SHIFT } operation;

/* destination = (first << first_shift) OPERATION second, where `second` is a register or a number.
 */
typedef struct {
  operation op;
  int destination, first, first_shift, second;
  bool has_number;
} arithmetic;

static int field(uint32_t word, int low, int bits) {
  return (int)(word >> low) & ((1 << bits) - 1);
}

static arithmetic decode_word(uint32_t word) {
  enum { ALTERNATE = 0x20, MULTIPLIES = 0x01, SHIFTS_AND_ADDS = 0x10 };
  int opcode = field(word, 0, 7), function = field(word, 12, 3), kind = field(word, 25, 7);
  arithmetic a = {
      .destination = field(word, 7, 5), .first = field(word, 15, 5), .second = field(word, 20, 5)};
  if (opcode == IMMEDIATE && function <= 1) {
    a.op = function == 0 ? ADD : SHIFT;
    a.second = (int32_t)word >> 20;
    a.has_number = true;
  } else if (opcode == OPERATION && kind == SHIFTS_AND_ADDS) {
    a.op = ADD;
    a.first_shift = function / 2;
  } else if (opcode == OPERATION && function == 0 && kind == MULTIPLIES) {
    a.op = MULTIPLY;
  } else if (opcode == OPERATION && function == 0) {
    a.op = kind == ALTERNATE ? SUBTRACT : ADD;
  }
  return a;
}

static arithmetic decode_compressed(uint32_t half) {
  enum { C_LI = 0x4001, C_SLLI = 0x0002, C_MV = 0x8002, C_ADD = 0x9002 };
  enum { C_SUB = 0x8C01, C_MUL = 0x9C41 };
  int wide = field(half, 7, 5), other = field(half, 2, 5);
  arithmetic a = {.destination = wide, .first = wide, .second = other};
  arithmetic among_eight = {
      .destination = 8 + wide % 8, .first = 8 + wide % 8, .second = 8 + other % 8};
  switch (half & 0xF003) {
  case C_LI:
    return (arithmetic){.op = ADD, .destination = wide, .second = other, .has_number = true};
  case C_SLLI:
    a.op = SHIFT;
    a.has_number = true;
    return a;
  case C_MV:
    return (arithmetic){.op = other ? ADD : OTHER, .destination = wide, .second = other};
  case C_ADD:
    a.op = other ? ADD : OTHER;
    return a;
  default:
    if ((half & 0xFC63) == C_SUB)
      among_eight.op = SUBTRACT;
    else if ((half & 0xFC63) == C_MUL)
      among_eight.op = MULTIPLY;
    return among_eight;
  }
}

static int64_t evaluate(arithmetic a, const int64_t *values) {
  int64_t first = values[a.first], second = a.has_number ? a.second : values[a.second];
  if (first < 0 || second < 0 || first > INT32_MAX || second > INT32_MAX)
    return UNKNOWN;
  switch (a.op) {
  case ADD:
    return (first << a.first_shift) + second;
  case SUBTRACT:
    return first - second;
  case MULTIPLY:
    return first * second;
  default:
    return first << second % 32;
  }
}

/* Other instructions are passed over, since they cannot change what that arithmetic needs. */
int64_t pt_rvv_spill_bytes(const pt_target *target, pt_bytes function) {
  int64_t values[REGISTERS];
  for (int i = 0; i < REGISTERS; i++)
    values[i] = i == ZERO ? 0 : UNKNOWN;
  bool has_read_length = false;
  for (size_t at = 0, size; at + 2 <= function.size; at += size) {
    size = (function.data[at] & 3) == 3 ? 4 : 2;
    uint32_t word = 0;
    memcpy(&word, function.data + at, size);
    arithmetic a = size == 4 ? decode_word(word) : decode_compressed(word);
    if ((int32_t)(word & ~DESTINATION_MASK) == READS_VLENB) {
      values[a.destination] = pt_rvv_longest_bits(target) / 8;
      has_read_length = true;
    } else if (a.op == SUBTRACT && a.destination == STACK_POINTER) {
      if (has_read_length && values[a.second] > 0)
        return values[a.second];
    } else if (a.op != OTHER && a.destination != ZERO) {
      values[a.destination] = evaluate(a, values);
    }
  }
  return 0;
}
