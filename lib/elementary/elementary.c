/* The functions that are approximated. docs/reference/numerics.md states their errors. */
#include "elementary/elementary.h"

#include "elementary/coefficients.h"
#include "elementary/parts.h"
#include "graph/traverse.h"

#include <math.h>

typedef struct {
  const double *coefficients; /* a row for each piece */
  int terms, pieces;
} polynomial;

#define ROWS(table)                                                                                \
  ((polynomial){.coefficients = (const double *)(table),                                           \
                .terms = PT_COUNT((table)[0]),                                                     \
                .pieces = PT_COUNT(table)})
#define POLYNOMIAL(name, x) ((x)->type == PT_F64 ? ROWS(name##_f64) : ROWS(name##_f32))

/* Piece i applies where from[i - 1] holds and no later condition does. Choosing coefficients is
 * cheaper than evaluating every piece. `from` ends with NULL. */
static pt_expr *horner(polynomial p, pt_expr *x, pt_expr *const *from) {
  pt_expr *sum = NULL;
  for (int term = 0; term < p.terms; term++) {
    pt_expr *coefficient = pt_like(x, p.coefficients[term]);
    for (int piece = 1; from && from[piece - 1] && piece < p.pieces; piece++)
      coefficient = pt_select(from[piece - 1], pt_like(x, p.coefficients[piece * p.terms + term]),
                              coefficient);
    sum = sum ? pt_add(pt_mul(sum, x), coefficient) : coefficient;
  }
  return sum;
}

static pt_expr *plus(pt_expr *x, double number) { return pt_add(x, pt_like(x, number)); }
static pt_expr *times(pt_expr *x, double number) { return pt_mul(x, pt_like(x, number)); }
static pt_expr *magnitude(pt_expr *x) { return pt_bitcast(x->type, pt_magnitude_bits(x)); }
static pt_expr *at_least(pt_expr *x, double bound) { return pt_not(pt_magnitude_below(x, bound)); }
static pt_expr *unless_nan(pt_expr *x, pt_expr *result) {
  return pt_select(pt_is_nan(x), x, result);
}
static double by_type(const pt_expr *x, double f32, double f64) {
  return x->type == PT_F64 ? f64 : f32;
}

/* The high part of log 2 is short, so that its product with any exponent is exact. */
static pt_expr *times_log2_high(pt_expr *k) {
  return times(k, by_type(k, 0x1.62E4p-1, 0x1.62E42FEFA38p-1));
}
static pt_expr *times_log2_low(pt_expr *k) {
  return times(k, by_type(k, 0x1.7F7D1Cp-20, 0x1.EF35793C7673p-45));
}

/* exp(x + tail) = 2^exponent * (1 + fraction) */
typedef struct {
  pt_expr *exponent, *fraction;
} binary_exponential;

static binary_exponential exponential_of(pt_expr *x, pt_expr *tail) {
  /* Adding this leaves the nearest whole number in the low bits. */
  double rounder = by_type(x, 0x1.8p23, 0x1.8p52);
  pt_expr *shifted = plus(times(x, M_LOG2E), rounder), *k = plus(shifted, -rounder);
  pt_expr *r = pt_sub(pt_sub(x, times_log2_high(k)), pt_sub(times_log2_low(k), tail));
  return (binary_exponential){
      .exponent = pt_sub(pt_float_bits(shifted), pt_float_bits(pt_like(x, rounder))),
      .fraction = pt_add(r, pt_mul(pt_mul(r, r), horner(POLYNOMIAL(exp, x), r, NULL)))};
}

static pt_expr *exp_of_sum(pt_expr *x, pt_expr *tail) {
  double limit = by_type(x, 104, 746); /* past both overflow and underflow */
  binary_exponential e = exponential_of(
      pt_limit_magnitude(x, limit), pt_select(pt_magnitude_below(x, limit), tail, pt_like(x, 0)));
  return pt_scale_float(plus(e.fraction, 1), e.exponent);
}

/* Fewer operations, where comparing and multiplying floats is as cheap as working on their bits.
 * A NaN goes through all of them. */
static pt_expr *exp_with_fpu(pt_expr *x) {
  pt_expr *least = pt_like(x, -104), *most = pt_like(x, 89);
  x = pt_select(pt_lt(x, least), least, x);
  x = pt_select(pt_le(most, x), most, x);
  binary_exponential e = exponential_of(x, pt_like(x, 0));
  /* Two factors share the exponent, so that each is a normal number. */
  pt_float_format format = pt_format_of(x->type);
  pt_expr *fields = pt_with(PT_OP_ADD, e.exponent, 2 * format.bias);
  pt_expr *first = pt_with(PT_OP_SHL, pt_with(PT_OP_SHR, fields, 1), format.fraction);
  pt_expr *second = pt_sub(pt_with(PT_OP_SHL, fields, format.fraction), first);
  return pt_mul(pt_mul(plus(e.fraction, 1), pt_bitcast(x->type, first)),
                pt_bitcast(x->type, second));
}

static pt_expr *expand_expm1(pt_expr *x) {
  binary_exponential e = exponential_of(pt_limit_magnitude(x, by_type(x, 89, 710)), pt_like(x, 0));
  /* Halved, since the power of two may overflow where the result does not. */
  pt_expr *half =
      pt_power_of_two(x->type, pt_with(PT_OP_MAX, pt_with(PT_OP_SUB, e.exponent, 1), -100));
  pt_expr *large = times(pt_add(pt_mul(half, e.fraction), plus(half, -0.5)), 2);
  return pt_with_sign_of(pt_select(pt_with(PT_OP_EQ, e.exponent, 0), e.fraction, large), x);
}

static pt_expr *expand_tanh(pt_expr *x) {
  pt_expr *limited = magnitude(pt_limit_magnitude(x, 20));
  binary_exponential e = exponential_of(pt_add(limited, limited), pt_like(x, 0));
  pt_expr *power = pt_power_of_two(x->type, e.exponent);
  pt_expr *less_one = pt_add(pt_mul(power, e.fraction), plus(power, -1));
  pt_expr *ratio = pt_div(less_one, plus(less_one, 2));
  return pt_with_sign_of(ratio, x);
}

/* |x| = 2^exponent * (1 + fraction), where 1 + fraction is within a factor of sqrt(2) from 1. Both
 * are floats. */
static binary_exponential logarithm_parts(pt_expr *x) {
  pt_float_format format = pt_format_of(x->type);
  pt_float_parts parts = pt_split_float(x);
  pt_expr *root = pt_like(parts.significand, ldexp(M_SQRT2, format.fraction));
  pt_expr *high = pt_cast(format.bits, pt_lt(root, parts.significand));
  pt_expr *field =
      pt_with(PT_OP_SHL, pt_sub(pt_like(high, format.bias - 1), high), format.fraction);
  return (binary_exponential){
      .exponent = pt_cast(x->type, pt_cast(PT_I32, pt_add(parts.exponent, high))),
      .fraction = plus(pt_bitcast(x->type, pt_add(parts.significand, field)), -1)};
}

/* log(x) + tail, by log(1 + f) = 2 atanh(f / (2 + f)). */
static pt_expr *log_plus(pt_expr *x, pt_expr *tail) {
  binary_exponential parts = logarithm_parts(x);
  pt_expr *f = parts.fraction, *s = pt_div(f, plus(f, 2)), *z = pt_mul(s, s);
  pt_expr *series = pt_mul(z, plus(pt_mul(z, horner(POLYNOMIAL(log, x), z, NULL)), 2.0 / 3));
  pt_expr *small =
      pt_sub(pt_mul(s, pt_sub(f, series)), pt_add(times_log2_low(parts.exponent), tail));
  pt_expr *result = pt_add(times_log2_high(parts.exponent), pt_sub(f, small));
  result = pt_select(pt_magnitude_below(x, INFINITY), result, x);
  return pt_select(pt_magnitude_is(x, 0), pt_like(x, -INFINITY),
                   pt_select(pt_has_sign_bit(x), pt_like(x, NAN), result));
}

static pt_expr *expand_log1p(pt_expr *x) {
  pt_expr *sum = plus(x, 1);
  return pt_with_sign_of(log_plus(sum, pt_div(pt_sub(x, plus(sum, -1)), sum)), x);
}

/* An unevaluated sum with about twice a float's precision. */
typedef struct {
  pt_expr *high, *low;
} double_word;

static double_word single_word(pt_expr *x) {
  return (double_word){.high = x, .low = pt_like(x, -0.0)};
}

/* For a `large` that is 0 or no smaller than `small`. */
static double_word long_sum(pt_expr *large, double_word small) {
  pt_expr *sum = pt_add(large, small.high);
  return (double_word){.high = sum,
                       .low = pt_add(pt_sub(small.high, pt_sub(sum, large)), small.low)};
}

static double_word halves(pt_expr *x) {
  int64_t mask = -(INT64_C(1) << (pt_format_of(x->type).fraction / 2 + 1));
  pt_expr *high = pt_bitcast(x->type, pt_with(PT_OP_AND, pt_float_bits(x), mask));
  return (double_word){.high = high, .low = pt_sub(x, high)};
}

static double_word long_product(double_word a, double_word b) {
  double_word x = halves(a.high), y = halves(b.high);
  pt_expr *product = pt_mul(a.high, b.high), *error = pt_sub(pt_mul(x.high, y.high), product);
  error = pt_add(pt_add(error, pt_mul(x.high, y.low)), pt_mul(x.low, y.high));
  error = pt_add(pt_add(error, pt_mul(x.low, y.low)), pt_mul(a.low, b.high));
  return (double_word){.high = product,
                       .low =
                           pt_is_number(b.low, 0) ? error : pt_add(error, pt_mul(a.high, b.low))};
}

static double_word long_log(pt_expr *x) {
  binary_exponential parts = logarithm_parts(x);
  pt_expr *f = parts.fraction, *two = pt_like(x, 2);
  double_word divisor = long_sum(two, single_word(f)), s = single_word(pt_div(f, divisor.high));
  double_word back = long_product(divisor, s);
  s.low = pt_div(pt_sub(pt_sub(f, back.high), back.low), divisor.high);

  double_word z = long_product(s, s);
  pt_expr *higher = pt_mul(z.high, horner(POLYNOMIAL(log, x), z.high, NULL));
  pt_expr *thirds_error = pt_like(x, by_type(x, -0x1p-24 / 3, 0x1p-53 / 3));
  double_word series =
      long_sum(pt_like(x, 2.0 / 3), (double_word){.high = higher, .low = thirds_error});
  double_word total = long_sum(times_log2_high(parts.exponent),
                               long_product(s, long_sum(two, long_product(z, series))));
  return long_sum(total.high, single_word(pt_add(total.low, times_log2_low(parts.exponent))));
}

static pt_expr *general_power(pt_expr *x, pt_expr *y) {
  pt_expr *limited = pt_limit_magnitude(y, by_type(x, 0x1p35, 0x1p64));
  double_word exponent = long_product(long_log(x), single_word(limited));
  pt_expr *zero = pt_magnitude_is(x, 0), *infinite = pt_magnitude_is(x, INFINITY);
  pt_expr *extreme =
      pt_select(pt_eq(zero, pt_has_sign_bit(y)), pt_like(x, INFINITY), pt_like(x, 0));
  pt_expr *result =
      pt_select(pt_or(zero, infinite), extreme, exp_of_sum(exponent.high, exponent.low));

  pt_expr *half = times(limited, 0.5);
  pt_expr *whole = pt_eq(pt_float_bits(pt_expand_floor(limited)), pt_float_bits(limited));
  pt_expr *even = pt_eq(pt_float_bits(pt_expand_floor(half)), pt_float_bits(half));
  result = pt_select(pt_and(whole, pt_not(even)), pt_with_sign_of(result, x), result);
  pt_expr *complex = pt_and(pt_has_sign_bit(x), pt_not(pt_or(whole, pt_or(zero, infinite))));
  result = pt_select(pt_or(complex, pt_or(pt_is_nan(x), pt_is_nan(y))), pt_like(x, NAN), result);
  pt_expr *is_one = pt_eq(pt_float_bits(x), pt_float_bits(pt_like(x, 1)));
  return pt_select(pt_or(is_one, pt_magnitude_is(y, 0)), pt_like(x, 1), result);
}

static bool is_kept(pt_opcode op, const pt_expr *x, uint64_t keep) {
  return x->type == PT_F32 && (keep >> op & 1);
}

/* Models nearly always give one of a few constant exponents. */
static pt_expr *expand_power(pt_expr *x, pt_expr *y, uint64_t keep) {
  if (pt_is_number(y, 3))
    return pt_mul(pt_mul(x, x), x);
  if (pt_is_number(y, -1))
    return pt_div(pt_like(x, 1), x);
  if (!pt_is_number(y, 0.5) && !pt_is_number(y, -0.5))
    return general_power(x, y);
  pt_expr *root = is_kept(PT_OP_SQRT, x, keep) ? pt_unary(PT_OP_SQRT, x) : pt_expand_sqrt(x);
  root = magnitude(pt_select(pt_magnitude_is(x, INFINITY), x, root));
  return pt_is_number(y, 0.5) ? root : pt_div(pt_like(x, 1), root);
}

static pt_expr *is_bit_set(pt_expr *x, int mask) {
  return pt_with(PT_OP_EQ, pt_with(PT_OP_AND, x, mask), mask);
}

static pt_expr *expand_sine(pt_expr *x, bool cosine) {
  pt_reduced_angle angle = pt_reduce_angle(x);
  pt_expr *small = pt_magnitude_below(x, M_PI_4), *r = pt_select(small, magnitude(x), angle.rest);
  pt_expr *quarter = pt_with(PT_OP_ADD, pt_select(small, pt_like(angle.quarter, 0), angle.quarter),
                             cosine ? 1 : 0);
  pt_expr *odd = is_bit_set(quarter, 1), *negative = is_bit_set(quarter, 2);
  pt_expr *first = pt_select(odd, pt_like(x, 1), r), *z = pt_mul(r, r);
  pt_expr *result = pt_add(
      first, pt_mul(pt_mul(first, z), horner(POLYNOMIAL(sine, x), z, (pt_expr *[]){odd, NULL})));
  if (!cosine)
    negative = pt_binary(PT_OP_XOR, negative, pt_has_sign_bit(x));
  return pt_select(pt_magnitude_below(x, INFINITY), pt_select(negative, pt_neg(result), result),
                   pt_like(x, NAN));
}

/* Measured from the nearest of 0, pi/4 and pi/2. */
static pt_expr *expand_atan(pt_expr *x) {
  pt_expr *a = magnitude(x), *one = pt_like(x, 1);
  pt_expr *middle = at_least(x, M_SQRT2 - 1), *steep = at_least(x, M_SQRT2 + 1);
  pt_expr *t = pt_div(pt_select(steep, pt_like(x, -1), pt_select(middle, pt_sub(a, one), a)),
                      pt_select(steep, a, pt_select(middle, pt_add(a, one), one)));
  double error = by_type(x, M_PI_4 - (float)M_PI_4, 0x1.1A62633145C07p-55);
  pt_expr *high =
      pt_select(steep, pt_like(x, M_PI_2), pt_select(middle, pt_like(x, M_PI_4), pt_like(x, 0)));
  pt_expr *low =
      pt_select(steep, pt_like(x, 2 * error), pt_select(middle, pt_like(x, error), pt_like(x, 0)));
  pt_expr *z = pt_mul(t, t), *series = pt_mul(pt_mul(t, z), horner(POLYNOMIAL(atan, x), z, NULL));
  return pt_with_sign_of(pt_add(high, pt_add(t, pt_add(series, low))), x);
}

static pt_expr *expand_erf(pt_expr *x) {
  pt_expr *a = magnitude(x), *one = pt_like(x, 1);
  pt_expr *from[] = {at_least(x, 1), at_least(x, 2), at_least(x, 4), NULL};
  pt_expr *centre = pt_select(
      from[1], pt_select(from[2], pt_like(x, by_type(x, 3, 5)), pt_like(x, 3)), pt_like(x, 1.5));
  pt_expr *t = pt_select(from[0], pt_sub(a, centre), pt_mul(a, a)),
          *first = pt_select(from[0], one, a);
  pt_expr *result = pt_add(first, pt_mul(first, horner(POLYNOMIAL(erf, x), t, from)));
  return pt_with_sign_of(pt_select(at_least(x, by_type(x, 4, 6)), one, result), x);
}

pt_tensor *pt_erf_table(pt_graph *graph) {
  enum { PIECES = PT_COUNT(erf_quarters), TERMS = PT_COUNT(erf_quarters[0]) };
  enum { COUNT = TERMS * PIECES };
  float *by_term = PT_NEW_ARRAY(graph->ctx, float, COUNT);
  for (int i = 0; i < COUNT; i++)
    by_term[i] = erf_quarters[i % PIECES][i / PIECES];
  return pt_constant(graph, PT_F32, PT_SHAPE(COUNT), by_term);
}

pt_expr *pt_erf_by_table(pt_expr *x, pt_tensor *table) {
  enum { PIECES = PT_COUNT(erf_quarters), TERMS = PT_COUNT(erf_quarters[0]) };
  /* Adding this leaves the number of quarters in the low bits. */
  const double rounder = 0x1.8p21, largest = 3.999;
  pt_expr *a = pt_bitcast(PT_F32, pt_min(pt_magnitude_bits(x), pt_float_bits(pt_like(x, largest))));
  pt_expr *shifted = plus(plus(a, -0.125), rounder), *t = pt_sub(a, plus(shifted, -rounder));
  pt_expr *piece = pt_cast(PT_INDEX, pt_with(PT_OP_AND, pt_float_bits(shifted), PIECES - 1));
  pt_expr *sum = pt_load(table, PT_AT(piece));
  for (int term = 1; term < TERMS; term++) {
    sum = pt_mul(sum, t);
    sum = pt_add(term + 1 < TERMS ? sum : pt_add(sum, t),
                 pt_load(table, PT_AT(pt_affine(piece, 1, term * PIECES))));
  }
  return unless_nan(x, pt_with_sign_of(sum, x));
}

static pt_expr *expand_cast(pt_expr *e) {
  pt_expr *x = e->operands[0];
  if (pt_type_is_half(x->type))
    x = pt_expand_from_half(x);
  return pt_type_is_half(e->type) ? pt_expand_to_half(e->type, x) : pt_cast(e->type, x);
}

static pt_expr *expand(pt_expr *e, void *user) {
  uint64_t keep = *(const uint64_t *)user;
  pt_expr *x = e->operands[0];
  if (e->op == PT_OP_CAST)
    return expand_cast(e);
  if (!pt_type_is_float(e->type) || is_kept(e->op, e, keep))
    return e;
  switch (e->op) {
  case PT_OP_REM:
    return pt_expand_remainder(x, e->operands[1]);
  case PT_OP_FLOOR:
    return pt_expand_floor(x);
  case PT_OP_ROUND:
    return pt_expand_round(x);
  case PT_OP_SQRT:
    return pt_expand_sqrt(x);
  case PT_OP_EXP:
    return is_kept(PT_OP_MUL, x, keep) ? exp_with_fpu(x)
                                       : unless_nan(x, exp_of_sum(x, pt_like(x, 0)));
  case PT_OP_EXPM1:
    return unless_nan(x, expand_expm1(x));
  case PT_OP_LOG:
    return log_plus(x, pt_like(x, -0.0));
  case PT_OP_LOG1P:
    return expand_log1p(x);
  case PT_OP_POW:
    return expand_power(x, e->operands[1], keep);
  case PT_OP_SIN:
  case PT_OP_COS:
    return expand_sine(x, e->op == PT_OP_COS);
  case PT_OP_ATAN:
    return expand_atan(x);
  case PT_OP_TANH:
    return unless_nan(x, expand_tanh(x));
  case PT_OP_ERF:
    return unless_nan(x, expand_erf(x));
  default:
    return e;
  }
}

pt_expr *pt_expand_elementary(pt_expr *root, uint64_t keep) {
  return pt_transform(root, expand, &keep);
}

pt_expr *pt_expand_operation(pt_expr *e, uint64_t keep) { return expand(e, &keep); }
