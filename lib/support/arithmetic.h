/* Integer arithmetic on sizes, and the ratio of signal to noise. */
#ifndef PT_SUPPORT_ARITHMETIC_H
#define PT_SUPPORT_ARITHMETIC_H

#include "support/context.h"

#include <math.h>

static inline int64_t pt_min64(int64_t a, int64_t b) { return a < b ? a : b; }
static inline int64_t pt_max64(int64_t a, int64_t b) { return a > b ? a : b; }

static inline int64_t pt_clamp64(int64_t value, int64_t low, int64_t high) {
  return pt_min64(pt_max64(value, low), high);
}

/* For a positive divisor. */
static inline int64_t pt_floor_div64(int64_t value, int64_t divisor) {
  return value % divisor < 0 ? value / divisor - 1 : value / divisor;
}

static inline int64_t pt_ceil_div64(int64_t value, int64_t divisor) {
  return value % divisor > 0 ? value / divisor + 1 : value / divisor;
}

/* The size of the fewest parts of at most `most` that make up `total`, as even as can be. */
static inline int64_t pt_even_part(int64_t total, int64_t most) {
  return pt_ceil_div64(total, pt_ceil_div64(total, most));
}

static inline int64_t pt_round_up64(int64_t value, int64_t multiple) {
  return pt_ceil_div64(value, multiple) * multiple;
}

static inline int64_t pt_gcd64(int64_t a, int64_t b) {
  while (b != 0) {
    int64_t rest = a % b;
    a = b;
    b = rest;
  }
  return a < 0 ? -a : a;
}

/* For numbers that come from a model: these fail where the result would overflow. */
static inline int64_t pt_checked_add(pt_context *ctx, int64_t a, int64_t b) {
  int64_t sum;
  if (__builtin_add_overflow(a, b, &sum))
    pt_fail(ctx, "a size overflows: %" PRId64 " + %" PRId64, a, b);
  return sum;
}

static inline int64_t pt_checked_mul(pt_context *ctx, int64_t a, int64_t b) {
  int64_t product;
  if (__builtin_mul_overflow(a, b, &product))
    pt_fail(ctx, "a size overflows: %" PRId64 " x %" PRId64, a, b);
  return product;
}

/* Of two sums of squares; infinite without noise. */
static inline double pt_sqnr_db(double signal, double noise) {
  return noise == 0 ? INFINITY : 10 * log10(signal / noise);
}

#endif
