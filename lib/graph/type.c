/* Element types, and one value of each: its bits, its text, and casts. */
#include "graph/type.h"

#include "graph/operation.h"

#include <math.h>
#include <string.h>

static const struct {
  const char *name;
  int bits;
  bool is_signed;
  int fraction_bits; /* floats only */
} types[] = {
    [PT_BOOL] = {.name = "bool", .bits = 1},
    [PT_I4] = {.name = "i4", .bits = 4, .is_signed = true},
    [PT_U4] = {.name = "u4", .bits = 4},
    [PT_I8] = {.name = "i8", .bits = 8, .is_signed = true},
    [PT_U8] = {.name = "u8", .bits = 8},
    [PT_I16] = {.name = "i16", .bits = 16, .is_signed = true},
    [PT_U16] = {.name = "u16", .bits = 16},
    [PT_I32] = {.name = "i32", .bits = 32, .is_signed = true},
    [PT_U32] = {.name = "u32", .bits = 32},
    [PT_I64] = {.name = "i64", .bits = 64, .is_signed = true},
    [PT_U64] = {.name = "u64", .bits = 64},
    [PT_F16] = {.name = "f16", .bits = 16, .is_signed = true, .fraction_bits = 10},
    [PT_BF16] = {.name = "bf16", .bits = 16, .is_signed = true, .fraction_bits = 7},
    [PT_F32] = {.name = "f32", .bits = 32, .is_signed = true, .fraction_bits = 23},
    [PT_F64] = {.name = "f64", .bits = 64, .is_signed = true, .fraction_bits = 52},
    [PT_INDEX] = {.name = "index", .bits = 32, .is_signed = true},
};

const char *pt_type_name(pt_type type) { return types[type].name; }

int pt_type_bits(pt_type type) { return types[type].bits; }
int pt_type_bytes(pt_type type) { return (types[type].bits + 7) / 8; }
bool pt_type_is_float(pt_type type) { return types[type].fraction_bits > 0; }
bool pt_type_is_half(pt_type type) { return type == PT_F16 || type == PT_BF16; }
bool pt_type_is_signed(pt_type type) { return types[type].is_signed; }

const char *pt_type_spelling(pt_type type) {
  static const char *const spellings[] = {
      [PT_BOOL] = "bool",     [PT_I4] = "int4",     [PT_U4] = "uint4",   [PT_I8] = "int8",
      [PT_U8] = "uint8",      [PT_I16] = "int16",   [PT_U16] = "uint16", [PT_I32] = "int32",
      [PT_U32] = "uint32",    [PT_I64] = "int64",   [PT_U64] = "uint64", [PT_F16] = "float16",
      [PT_BF16] = "bfloat16", [PT_F32] = "float32", [PT_F64] = "float64"};
  return spellings[type];
}

/* Both half types are IEEE formats of 16 bits; they differ in where the fraction ends. */
static double decode_half(pt_type type, uint16_t bits) {
  int fraction_bits = types[type].fraction_bits, top = 0x7FFF >> fraction_bits;
  int exponent = (bits & 0x7FFF) >> fraction_bits, fraction = bits & ((1 << fraction_bits) - 1);
  int bias = top / 2 + fraction_bits;
  double magnitude;
  if (exponent == top)
    magnitude = fraction ? NAN : INFINITY;
  else if (exponent == 0)
    magnitude = ldexp(fraction, 1 - bias);
  else
    magnitude = ldexp(fraction + (1 << fraction_bits), exponent - bias);
  return bits & 0x8000 ? -magnitude : magnitude;
}

static uint16_t encode_half(pt_type type, double value) {
  int fraction_bits = types[type].fraction_bits, top = 0x7FFF >> fraction_bits;
  int sign = signbit(value) ? 0x8000 : 0, infinity = top << fraction_bits;
  if (!isfinite(value))
    return (uint16_t)(sign | infinity | (isnan(value) ? 1 << (fraction_bits - 1) : 0));
  int lowest = 1 - top / 2, exponent = value == 0 ? lowest : ilogb(value);
  if (exponent < lowest)
    exponent = lowest;
  /* The leading one, and a carry out of the rounding, add themselves to the exponent. */
  int significand = (int)nearbyint(ldexp(fabs(value), fraction_bits - exponent));
  int bits = ((exponent - lowest) << fraction_bits) + significand;
  return (uint16_t)(sign | (bits < infinity ? bits : infinity));
}

uint64_t pt_scalar_bits(pt_type type, pt_scalar value) {
  if (pt_type_is_half(type))
    return encode_half(type, value.f);
  if (type != PT_F32)
    return (uint64_t)value.i;
  float single = (float)value.f;
  uint32_t bits;
  memcpy(&bits, &single, sizeof bits);
  return bits;
}

pt_scalar pt_scalar_from_bits(pt_type type, uint64_t bits) {
  if (pt_type_is_half(type))
    return (pt_scalar){.f = decode_half(type, (uint16_t)bits)};
  if (type == PT_BOOL)
    return (pt_scalar){.i = (uint8_t)bits != 0};
  if (type != PT_F32)
    return (pt_scalar){.i = pt_wrap(types[type].bits, types[type].is_signed, bits)};
  uint32_t word = (uint32_t)bits;
  float single;
  memcpy(&single, &word, sizeof single);
  return (pt_scalar){.f = single};
}

/* With a constant size, memcpy is one instruction. */
PT_ALWAYS_INLINE void copy_element(void *to, const void *from, int size_bytes) {
  if (size_bytes == 1)
    memcpy(to, from, 1);
  else if (size_bytes == 2)
    memcpy(to, from, 2);
  else if (size_bytes == 4)
    memcpy(to, from, 4);
  else
    memcpy(to, from, 8);
}

pt_scalar pt_scalar_read(pt_type type, const void *data, int64_t index) {
  uint64_t bits = 0;
  int size_bytes = pt_type_bytes(type);
  copy_element(&bits, (const char *)data + index * size_bytes, size_bytes);
  return pt_scalar_from_bits(type, bits);
}

void pt_scalar_write(pt_type type, void *data, int64_t index, pt_scalar value) {
  uint64_t bits = pt_scalar_bits(type, value);
  int size_bytes = pt_type_bytes(type);
  copy_element((char *)data + index * size_bytes, &bits, size_bytes);
}

double pt_scalar_number(pt_type type, pt_scalar value) {
  if (pt_type_is_float(type))
    return value.f;
  return type == PT_U64 ? (double)(uint64_t)value.i : (double)value.i;
}

pt_int128 pt_scalar_integer(pt_type type, pt_scalar value) {
  assert(!pt_type_is_float(type));
  return type == PT_U64 ? (pt_int128)(uint64_t)value.i : value.i;
}

const char *pt_scalar_text(pt_context *ctx, pt_type type, pt_scalar value, int digits) {
  if (pt_type_is_float(type))
    return pt_format(ctx, "%.*g", digits, value.f);
  if (type == PT_U64)
    return pt_format(ctx, "%" PRIu64, (uint64_t)value.i);
  return pt_format(ctx, "%" PRId64, value.i);
}

static int64_t truncate_saturating(double value, pt_type to) {
  bool is_signed = types[to].is_signed;
  int value_bits = is_signed ? types[to].bits - 1 : types[to].bits;
  uint64_t highest = UINT64_MAX >> (64 - value_bits);
  double beyond = ldexp(1, value_bits);
  if (value >= beyond)
    return (int64_t)highest;
  if (isnan(value) || (value < 0 && !is_signed))
    return 0;
  if (value <= -beyond)
    return (int64_t)~highest;
  return value < 0 ? (int64_t)value : (int64_t)(uint64_t)value;
}

pt_scalar pt_scalar_cast(pt_type from, pt_scalar value, pt_type to) {
  bool from_float = pt_type_is_float(from);
  if (to == PT_BOOL)
    return (pt_scalar){.i = from_float ? value.f != 0 : value.i != 0};
  if (!pt_type_is_float(to))
    return from_float ? (pt_scalar){.i = truncate_saturating(value.f, to)}
                      : pt_scalar_from_bits(to, (uint64_t)value.i);
  /* Through a double, a 64-bit integer would be rounded twice. */
  if (to == PT_F32 && !from_float)
    return (pt_scalar){.f = from == PT_U64 ? (float)(uint64_t)value.i : (float)value.i};
  if (to == PT_F32)
    return (pt_scalar){.f = (float)value.f};
  double real = pt_scalar_number(from, value);
  return (pt_scalar){.f = to == PT_F64 ? real : decode_half(to, encode_half(to, real))};
}
