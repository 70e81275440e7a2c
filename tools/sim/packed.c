/* Packed SIMD (opcode 0x57): two 16-bit or four 8-bit lanes in a register. */
#include "instruction.h"

/* Bits 31:26. */
typedef enum {
  ADD = 0x00,
  CMPEQ = 0x01,
  SUB = 0x02,
  CMPNE = 0x03,
  AVG = 0x04,
  CMPGT = 0x05,
  AVGU = 0x06,
  CMPGE = 0x07,
  MIN = 0x08,
  CMPLT = 0x09,
  MINU = 0x0A,
  CMPLE = 0x0B,
  MAX = 0x0C,
  CMPGTU = 0x0D,
  MAXU = 0x0E,
  CMPGEU = 0x0F,
  SRL = 0x10,
  CMPLTU = 0x11,
  SRA = 0x12,
  CMPLEU = 0x13,
  SLL = 0x14,
  OR = 0x16,
  XOR = 0x18,
  AND = 0x1A,
  ABS = 0x1C,
  EXTRACT = 0x1E,
  DOTUP = 0x20,
  DOTUSP = 0x22,
  EXTRACTU = 0x24,
  DOTSP = 0x26,
  SDOTUP = 0x28,
  SDOTUSP = 0x2A,
  INSERT = 0x2C,
  SDOTSP = 0x2E,
  SHUFFLE = 0x30,
  SHUFFLE2 = 0x32,
  PACK = 0x34,
  PACKHI = 0x36,
  PACKLO = 0x38,
  SHUFFLE_I1 = 0x3A,
  SHUFFLE_I2 = 0x3C,
  SHUFFLE_I3 = 0x3E,
} packed_function;

/* Bits 14:13: where the second operand comes from. */
enum { FORM_VECTOR, FORM_DIVIDED, FORM_SCALAR, FORM_IMMEDIATE };

/* Sets of f3 values. */
enum { VECTORS = 0x03, DIVIDED = 0x0C, IMMEDIATES = 0xC0, ALL_OPERANDS = 0xF3 };

static unsigned known_forms(packed_function function) {
  switch (function) {
  case ADD:
  case SUB:
    return ALL_OPERANDS | DIVIDED;
  case OR:
  case XOR:
  case AND:
  case DOTUP:
  case DOTUSP:
  case DOTSP:
  case SDOTUP:
  case SDOTUSP:
  case SDOTSP:
    return ALL_OPERANDS;
  case ABS:
  case SHUFFLE2:
    return VECTORS;
  case EXTRACT:
  case EXTRACTU:
  case INSERT:
    return IMMEDIATES;
  case SHUFFLE:
    return VECTORS | IMMEDIATES;
  case PACK:
    return 1 << 0 | 1 << 4 | 1 << 6;
  case PACKHI:
  case PACKLO:
    return 1 << 1;
  case SHUFFLE_I1:
  case SHUFFLE_I2:
  case SHUFFLE_I3:
    return 1 << 7;
  default:
    return function <= SLL ? ALL_OPERANDS : 0;
  }
}

static bool is_in(packed_function function, uint64_t set) { return set >> function & 1; }

static bool has_unsigned_operand(packed_function function) {
  return is_in(function, 1ULL << AVGU | 1ULL << MINU | 1ULL << MAXU | 1ULL << SRL | 1ULL << SLL |
                             1ULL << CMPGTU | 1ULL << CMPGEU | 1ULL << CMPLTU | 1ULL << CMPLEU |
                             1ULL << DOTUP | 1ULL << SDOTUP);
}

static bool reads_destination(packed_function function) {
  return is_in(function, 1ULL << SDOTUP | 1ULL << SDOTUSP | 1ULL << SDOTSP | 1ULL << INSERT |
                             1ULL << SHUFFLE2 | 1ULL << PACKHI | 1ULL << PACKLO);
}

static bool is_dot(packed_function function) {
  return function >= DOTUP && function <= SDOTSP && function != EXTRACTU && function != INSERT;
}

static uint32_t in_every_lane(uint32_t value, bool has_bytes) {
  return has_bytes ? (value & 0xFF) * 0x01010101U : (value & 0xFFFF) * 0x00010001U;
}

/* An immediate becomes the register that would have the same effect. */
static uint32_t immediate_operand(uint32_t word) {
  packed_function function = word >> 26;
  bool has_bytes = bits(word, 12, 1);
  uint32_t value = bits(word, 20, 5) << 1 | bits(word, 25, 1);
  if (function < SHUFFLE)
    return in_every_lane(has_unsigned_operand(function) ? value : sign_extend(value, 6), has_bytes);
  if (!has_bytes)
    return bits(value, 0, 1) | bits(value, 1, 1) << 16;
  uint32_t top_lane = function == SHUFFLE ? 0 : (function - PACKLO) / 2;
  return bits(value, 0, 2) | bits(value, 2, 2) << 8 | bits(value, 4, 2) << 16 | top_lane << 24;
}

void pt_sim_decode_packed(pt_sim_instruction *instruction, uint32_t word) {
  packed_function function = word >> 26;
  unsigned form = bits(word, 13, 2);
  bool has_immediate = form == FORM_IMMEDIATE && function != PACK;
  bool has_stray_bits = (bits(word, 25, 1) && !has_immediate && form != FORM_DIVIDED) ||
                        (function == ABS && instruction->rs2);
  if (has_immediate) {
    instruction->rs2 = 0;
    instruction->immediate = immediate_operand(word);
  }
  if (reads_destination(function))
    instruction->rs3 = instruction->rd;
  if (has_stray_bits || !bits(known_forms(function), bits(word, 12, 3), 1))
    instruction->op = OP_UNKNOWN;
  else if (!is_dot(function) || !bits(word, 12, 1) || form == FORM_SCALAR)
    instruction->op = OP_PACKED;
  else if (has_unsigned_operand(function))
    instruction->op = OP_DOT_UNSIGNED;
  else
    instruction->op = function == DOTUSP || function == SDOTUSP ? OP_DOT_MIXED : OP_DOT_SIGNED;
}

/* The functions below are inlined for each lane width, which unrolls their loops. */
#define PER_WIDTH static inline __attribute__((always_inline))

PER_WIDTH int32_t lane(uint32_t value, unsigned index, unsigned width, bool is_signed) {
  uint32_t field = bits(value, index * width % 32, width);
  return (int32_t)(is_signed ? sign_extend(field, width) : field);
}

PER_WIDTH uint32_t with_lane(uint32_t value, unsigned index, unsigned width, uint32_t field) {
  unsigned low = index * width % 32;
  return (value & ~(bits(UINT32_MAX, 0, width) << low)) | bits(field, 0, width) << low;
}

PER_WIDTH int32_t combine(packed_function function, int32_t a, int32_t b, unsigned width) {
  switch (function) {
  case ADD:
    return a + b;
  case SUB:
    return a - b;
  case AVG:
  case AVGU:
    return lane(a + b, 0, width, function == AVG) >> 1;
  case MIN:
  case MINU:
    return a < b ? a : b;
  case MAX:
  case MAXU:
    return a > b ? a : b;
  case SRL:
  case SRA:
    return a >> (b & (width - 1));
  case SLL:
    return a << (b & (width - 1));
  case OR:
    return a | b;
  case XOR:
    return a ^ b;
  case AND:
    return a & b;
  case ABS:
    return a < 0 ? -a : a;
  case CMPEQ:
    return -(a == b);
  case CMPNE:
    return -(a != b);
  case CMPGT:
  case CMPGTU:
    return -(a > b);
  case CMPGE:
  case CMPGEU:
    return -(a >= b);
  case CMPLT:
  case CMPLTU:
    return -(a < b);
  default:
    return -(a <= b);
  }
}

PER_WIDTH uint32_t lane_by_lane(uint32_t word, uint32_t a, uint32_t b, unsigned width) {
  packed_function function = word >> 26;
  bool is_signed = !has_unsigned_operand(function);
  unsigned shift = bits(word, 13, 2) == FORM_DIVIDED ? 1 + bits(word, 25, 1) : 0;
  uint32_t result = 0;
  for (unsigned i = 0; i < 32 / width; i++) {
    int32_t value =
        combine(function, lane(a, i, width, is_signed), lane(b, i, width, is_signed), width);
    result = with_lane(result, i, width, lane(value, 0, width, true) >> shift);
  }
  return result;
}

PER_WIDTH uint32_t dot(packed_function function, uint32_t a, uint32_t b, unsigned width) {
  bool a_is_signed = function == DOTSP || function == SDOTSP;
  uint32_t sum = 0;
  for (unsigned i = 0; i < 32 / width; i++)
    sum += (uint32_t)lane(a, i, width, a_is_signed) *
           (uint32_t)lane(b, i, width, !has_unsigned_operand(function));
  return sum;
}

PER_WIDTH uint32_t shuffle(uint32_t a, uint32_t selectors, uint32_t other, unsigned width) {
  uint32_t result = 0;
  for (unsigned i = 0; i < 32 / width; i++) {
    unsigned selector = lane(selectors, i, width, false);
    uint32_t source = selector & 32 / width ? a : other;
    result = with_lane(result, i, width, lane(source, selector, width, false));
  }
  return result;
}

PER_WIDTH uint32_t evaluate(uint32_t word, uint32_t a, uint32_t b, uint32_t d, unsigned width) {
  packed_function function = word >> 26;
  unsigned form = bits(word, 13, 2);
  switch (function) {
  case EXTRACT:
  case EXTRACTU:
    return lane(a, b, width, function == EXTRACT);
  case INSERT:
    return with_lane(d, b, width, a);
  case SHUFFLE:
  case SHUFFLE_I1:
  case SHUFFLE_I2:
  case SHUFFLE_I3:
    return shuffle(a, b, a, width);
  case SHUFFLE2:
    return shuffle(a, b, d, width);
  case PACK: /* f3 = 6 is pv.pack.h.h */
    return form == FORM_IMMEDIATE ? (a & 0xFFFF0000) | b >> 16 : a << 16 | (b & 0xFFFF);
  case PACKHI:
  case PACKLO:
    return with_lane(d, function == PACKHI, 16, a << 8 | (b & 0xFF));
  default:
    if (form == FORM_SCALAR)
      b = in_every_lane(b, width == 8);
    return is_dot(function) ? d + dot(function, a, b, width) : lane_by_lane(word, a, b, width);
  }
}

uint32_t pt_sim_packed(uint32_t word, uint32_t a, uint32_t b, uint32_t d) {
  return bits(word, 12, 1) ? evaluate(word, a, b, d, 8) : evaluate(word, a, b, d, 16);
}
