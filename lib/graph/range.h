/* Bounds that every value of an expression or a tensor obeys. They remove guards and clamps, so
 * they must be true, and the same on every machine that runs the compiler.
 *
 * `low` and `high` are doubles, rounded outward. They are true bounds by themselves, and exact for
 * every float and for integers up to 2^53. Past that the doubles have gaps, and the slack says how
 * far inside the integer's own bound lies:
 *
 *       low                                                          high
 *   -----|<- low_slack ->[ least   . . .   most ]<- high_slack ->|-----
 *
 * So an i64 has high = 2^63 and high_slack = 1. Compare `low` and `high` with small numbers freely.
 * Where a bound may need 64 bits, read it with pt_range_least or pt_range_most, and make a new
 * range with the functions here: assigning to `low` or `high` would leave the old slack behind. */
#ifndef PT_GRAPH_RANGE_H
#define PT_GRAPH_RANGE_H

#include "graph/type.h"

/* A float whose bounds are infinite may also be NaN. */
typedef struct {
  double low, high;
  bool integral; /* a float that is always a whole number; true of every integer */
  uint16_t low_slack, high_slack;
} pt_range;

/* Exact within 64 bits, signed or not, and rounded outward beyond. */
pt_range pt_integer_range(pt_int128 least, pt_int128 most);

static inline pt_range pt_real_range(double low, double high) {
  return (pt_range){.low = low, .high = high};
}

/* Whole numbers between two doubles, which may be infinite. */
static inline pt_range pt_whole_range(double low, double high) {
  return (pt_range){.low = low, .high = high, .integral = true};
}

pt_range pt_type_range(pt_type type);
/* Of one value. */
pt_range pt_scalar_range(pt_type type, pt_scalar value);

/* The exact bounds of a range of integers. Those past 2^100 in size count as 2^100. */
pt_int128 pt_range_least(pt_range range);
pt_int128 pt_range_most(pt_range range);

bool pt_range_is_finite(pt_range range);
bool pt_range_fits(pt_range range, pt_type integer_type);
/* The largest absolute value, rounded up. */
double pt_magnitude(pt_range range);
/* The smallest integer type of 8 bits or more that holds the range, signed if either does. */
pt_type pt_type_holding(pt_range range);

/* Whether x < y, or x <= y, for every x in `a` and y in `b`. */
bool pt_range_is_below(pt_range a, pt_range b);
bool pt_range_is_at_most(pt_range a, pt_range b);

/* The least range that holds both. */
pt_range pt_range_hull(pt_range a, pt_range b);
/* Of the real number sum + scale * term, rounded outward. All three are finite. */
pt_range pt_range_add_scaled(pt_range sum, double scale, pt_range term);

#endif
