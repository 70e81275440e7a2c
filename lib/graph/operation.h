/* What each operation gives for known operands. Inline, so that a caller's loop over many values
 * can be specialised for one opcode. */
#ifndef PT_GRAPH_OPERATION_H
#define PT_GRAPH_OPERATION_H

#include "graph/expr.h"

#include <math.h>

#define PT_ALWAYS_INLINE static inline __attribute__((always_inline))

uint64_t pt_scalar_bits(pt_type type, pt_scalar value);
pt_scalar pt_scalar_from_bits(pt_type type, uint64_t bits);

/* The low `bits` of the value, extended. */
PT_ALWAYS_INLINE int64_t pt_wrap(int bits, bool is_signed, uint64_t value) {
  value <<= 64 - bits;
  return is_signed ? (int64_t)value >> (64 - bits) : (int64_t)(value >> (64 - bits));
}

/* A type, with its properties looked up once. */
typedef struct {
  int bits;
  bool is_signed, is_float;
} pt_arithmetic;

static inline pt_arithmetic pt_arithmetic_of(pt_type type) {
  return (pt_arithmetic){.bits = pt_type_bits(type),
                         .is_signed = pt_type_is_signed(type),
                         .is_float = pt_type_is_float(type)};
}

PT_ALWAYS_INLINE bool pt_integer_less(pt_arithmetic type, int64_t a, int64_t b) {
  return type.is_signed ? a < b : (uint64_t)a < (uint64_t)b;
}

/* Before wrapping. */
PT_ALWAYS_INLINE uint64_t pt_apply_integer(pt_opcode op, pt_arithmetic type, int64_t a, int64_t b) {
  uint64_t x = (uint64_t)a, y = (uint64_t)b;
  bool negative = type.is_signed && a < 0, shifts_out = y >= (uint64_t)type.bits;
  switch (op) {
  case PT_OP_NEG:
    return -x;
  case PT_OP_ABS:
    return negative ? -x : x;
  case PT_OP_NOT:
    return ~x;
  case PT_OP_CLZ:
    return (uint64_t)(x == 0 ? type.bits : __builtin_clzll(x << (64 - type.bits)));
  case PT_OP_ADD:
    return x + y;
  case PT_OP_SUB:
    return x - y;
  case PT_OP_MUL:
    return x * y;
  case PT_OP_DIV:
    if (b == 0)
      return 0;
    if (!type.is_signed)
      return x / y;
    return b == -1 ? -x : (uint64_t)(a / b);
  case PT_OP_REM:
    if (b == 0)
      return 0;
    if (!type.is_signed)
      return x % y;
    return b == -1 ? 0 : (uint64_t)(a % b);
  case PT_OP_MIN:
    return pt_integer_less(type, a, b) ? x : y;
  case PT_OP_MAX:
    return pt_integer_less(type, a, b) ? y : x;
  case PT_OP_AND:
    return x & y;
  case PT_OP_OR:
    return x | y;
  case PT_OP_XOR:
    return x ^ y;
  case PT_OP_SHL:
    return shifts_out ? 0 : x << y;
  case PT_OP_SHR:
    if (negative)
      return (uint64_t)(a >> (shifts_out ? 63 : y));
    return shifts_out ? 0 : x >> y;
  default:
    __builtin_unreachable();
  }
}

/* Rounding a double result to f32 gives the f32 result for + - * / and sqrt. */
PT_ALWAYS_INLINE double pt_apply_real(pt_opcode op, double a, double b) {
  switch (op) {
  case PT_OP_NEG:
    return -a;
  case PT_OP_ABS:
    return fabs(a);
  case PT_OP_ADD:
    return a + b;
  case PT_OP_SUB:
    return a - b;
  case PT_OP_MUL:
    return a * b;
  case PT_OP_DIV:
    return a / b;
  case PT_OP_REM:
    return fmod(a, b);
  case PT_OP_MIN:
    return a < b || isnan(a) ? a : b;
  case PT_OP_MAX:
    return a > b || isnan(a) ? a : b;
  case PT_OP_FLOOR:
    return floor(a);
  case PT_OP_ROUND:
    return nearbyint(a);
  case PT_OP_SQRT:
    return sqrt(a);
  case PT_OP_EXP:
    return exp(a);
  case PT_OP_EXPM1:
    return expm1(a);
  case PT_OP_LOG:
    return log(a);
  case PT_OP_LOG1P:
    return log1p(a);
  case PT_OP_POW:
    return pow(a, b);
  case PT_OP_SIN:
    return sin(a);
  case PT_OP_COS:
    return cos(a);
  case PT_OP_ATAN:
    return atan(a);
  case PT_OP_TANH:
    return tanh(a);
  case PT_OP_ERF:
    return erf(a);
  default:
    __builtin_unreachable();
  }
}

/* Any operation of pt_unary or pt_binary, on operands of `type`. Unary ones ignore `b`. */
PT_ALWAYS_INLINE pt_scalar pt_apply(pt_opcode op, pt_arithmetic type, pt_scalar a, pt_scalar b) {
  if (op == PT_OP_EQ)
    return (pt_scalar){.i = type.is_float ? a.f == b.f : a.i == b.i};
  if (op == PT_OP_LT)
    return (pt_scalar){.i = type.is_float ? a.f < b.f : pt_integer_less(type, a.i, b.i)};
  if (op == PT_OP_LE)
    return (pt_scalar){.i = type.is_float ? a.f <= b.f : !pt_integer_less(type, b.i, a.i)};
  if (!type.is_float)
    return (pt_scalar){
        .i = pt_wrap(type.bits, type.is_signed, pt_apply_integer(op, type, a.i, b.i))};
  double result = pt_apply_real(op, a.f, b.f);
  return (pt_scalar){.f = type.bits == 32 ? (float)result : result};
}

static inline bool pt_is_comparison(pt_opcode op) { return op >= PT_OP_EQ && op <= PT_OP_LE; }

/* What a reduction does at each step. */
static inline pt_opcode pt_reduction_step(pt_opcode op) {
  static const pt_opcode steps[] = {PT_OP_ADD, PT_OP_MUL, PT_OP_MIN, PT_OP_MAX};
  return steps[op - PT_OP_REDUCE_SUM];
}

#endif
