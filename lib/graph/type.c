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
    [PT_BOOL] = {"bool", 1, false, 0}, [PT_I4] = {"i4", 4, true, 0},
    [PT_U4] = {"u4", 4, false, 0},     [PT_I8] = {"i8", 8, true, 0},
    [PT_U8] = {"u8", 8, false, 0},     [PT_I16] = {"i16", 16, true, 0},
    [PT_U16] = {"u16", 16, false, 0},  [PT_I32] = {"i32", 32, true, 0},
    [PT_U32] = {"u32", 32, false, 0},  [PT_I64] = {"i64", 64, true, 0},
    [PT_U64] = {"u64", 64, false, 0},  [PT_F16] = {"f16", 16, true, 10},
    [PT_BF16] = {"bf16", 16, true, 7}, [PT_F32] = {"f32", 32, true, 23},
    [PT_F64] = {"f64", 64, true, 52},  [PT_INDEX] = {"index", 32, true, 0},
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
  double magnitude = exponent == top ? (fraction ? NAN : INFINITY)
                     : exponent == 0 ? ldexp(fraction, 1 - bias)
                                     : ldexp(fraction + (1 << fraction_bits), exponent - bias);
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
#define COPY_ELEMENT(to, from, size_bytes)                                                         \
  ((size_bytes) == 1   ? memcpy(to, from, 1)                                                       \
   : (size_bytes) == 2 ? memcpy(to, from, 2)                                                       \
   : (size_bytes) == 4 ? memcpy(to, from, 4)                                                       \
                       : memcpy(to, from, 8))

pt_scalar pt_scalar_read(pt_type type, const void *data, int64_t index) {
  uint64_t bits = 0;
  int size_bytes = pt_type_bytes(type);
  COPY_ELEMENT(&bits, (const char *)data + index * size_bytes, size_bytes);
  return pt_scalar_from_bits(type, bits);
}

void pt_scalar_write(pt_type type, void *data, int64_t index, pt_scalar value) {
  uint64_t bits = pt_scalar_bits(type, value);
  int size_bytes = pt_type_bytes(type);
  COPY_ELEMENT((char *)data + index * size_bytes, &bits, size_bytes);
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
  int bits = types[to].bits, is_signed = types[to].is_signed;
  uint64_t highest = UINT64_MAX >> (64 - bits + is_signed);
  double beyond = ldexp(1, bits - is_signed);
  if (value >= beyond)
    return (int64_t)highest;
  if (value < 0)
    return !is_signed ? 0 : value <= -beyond ? (int64_t)~highest : (int64_t)value;
  return isnan(value) ? 0 : (int64_t)(uint64_t)value;
}

pt_scalar pt_scalar_cast(pt_type from, pt_scalar value, pt_type to) {
  bool from_float = pt_type_is_float(from);
  if (to == PT_BOOL)
    return (pt_scalar){.i = from_float ? value.f != 0 : value.i != 0};
  if (!pt_type_is_float(to))
    return from_float ? (pt_scalar){.i = truncate_saturating(value.f, to)}
                      : pt_scalar_from_bits(to, (uint64_t)value.i);
  if (to == PT_F32)
    return (pt_scalar){.f = from_float       ? (float)value.f
                            : from == PT_U64 ? (float)(uint64_t)value.i
                                             : (float)value.i};
  double real = pt_scalar_number(from, value);
  return (pt_scalar){.f = to == PT_F64 ? real : decode_half(to, encode_half(to, real))};
}
