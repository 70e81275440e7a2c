#include "graph/range.h"

#include <math.h>

/* Up to here, every integer is a double. */
static const int64_t gapless = INT64_C(1) << 53;
static const double beyond_any_type = 0x1p100;

/* The greatest double that is not above the value, and how far below it is. */
static double round_down(pt_int128 value, uint16_t *slack) {
  if (value >= -gapless && value <= gapless)
    return (double)(int64_t)value;
  double rounded = (double)value;
  if ((pt_int128)rounded > value)
    rounded = nextafter(rounded, -INFINITY);
  pt_int128 gap = value - (pt_int128)rounded;
  if (gap <= UINT16_MAX)
    *slack = (uint16_t)gap;
  return rounded;
}

pt_range pt_integer_range(pt_int128 least, pt_int128 most) {
  pt_range range = {.integral = true};
  range.low = round_down(least, &range.low_slack);
  /* Subtracted, since negating would make 0 into -0. */
  range.high = 0.0 - round_down(-most, &range.high_slack);
  return range;
}

pt_range pt_type_range(pt_type type) {
  if (pt_type_is_float(type))
    return pt_real_range(-INFINITY, INFINITY);
  int bits = pt_type_bits(type);
  double half = (double)(UINT64_C(1) << (bits - 1));
  pt_range range =
      pt_type_is_signed(type) ? pt_whole_range(-half, half) : pt_whole_range(0, 2 * half);
  if (bits == 64)
    range.high_slack = 1;
  else
    range.high -= 1;
  return range;
}

pt_range pt_scalar_range(pt_type type, pt_scalar value) {
  if (pt_type_is_float(type))
    return (pt_range){.low = value.f, .high = value.f, .integral = value.f == floor(value.f)};
  pt_int128 integer = pt_scalar_integer(type, value);
  return pt_integer_range(integer, integer);
}

static pt_int128 integer_of(double bound) {
  if (fabs(bound) <= (double)gapless)
    return (int64_t)bound;
  return (pt_int128)fmin(fmax(bound, -beyond_any_type), beyond_any_type);
}

pt_int128 pt_range_least(pt_range range) { return integer_of(range.low) + range.low_slack; }
pt_int128 pt_range_most(pt_range range) { return integer_of(range.high) - range.high_slack; }

bool pt_range_is_finite(pt_range range) { return isfinite(range.low) && isfinite(range.high); }

/* Whether a's bound lies outside b's. Slack is less than the gap to the next double. */
static bool starts_before(pt_range a, pt_range b) {
  return a.low < b.low || (a.low == b.low && a.low_slack < b.low_slack);
}

static bool ends_after(pt_range a, pt_range b) {
  return a.high > b.high || (a.high == b.high && a.high_slack < b.high_slack);
}

bool pt_range_fits(pt_range range, pt_type integer_type) {
  pt_range room = pt_type_range(integer_type);
  return range.low >= room.low && !ends_after(range, room);
}

double pt_magnitude(pt_range range) { return fmax(-range.low, range.high); }

pt_type pt_type_holding(pt_range range) {
  static const pt_type candidates[] = {PT_I8, PT_U8, PT_I16, PT_U16, PT_I32, PT_U32, PT_I64};
  for (int i = 0; i < PT_COUNT(candidates); i++)
    if (pt_range_fits(range, candidates[i]))
      return candidates[i];
  return range.low < 0 ? PT_I64 : PT_U64;
}

bool pt_range_is_below(pt_range a, pt_range b) {
  if (a.high_slack || b.low_slack)
    return pt_range_most(a) < pt_range_least(b);
  return a.high < b.low;
}

bool pt_range_is_at_most(pt_range a, pt_range b) {
  if (a.high_slack || b.low_slack)
    return pt_range_most(a) <= pt_range_least(b);
  return a.high <= b.low;
}

pt_range pt_range_hull(pt_range a, pt_range b) {
  pt_range lower = starts_before(b, a) ? b : a;
  pt_range upper = ends_after(b, a) ? b : a;
  return (pt_range){.low = lower.low,
                    .high = upper.high,
                    .integral = a.integral && b.integral,
                    .low_slack = lower.low_slack,
                    .high_slack = upper.high_slack};
}

/* What rounding takes from a + b, exactly: Knuth's two-sum. */
static double lost_in_sum(double a, double b) {
  double sum = a + b;
  double share_of_b = sum - a;
  return (a - (sum - share_of_b)) + (b - share_of_b);
}

/* sum + a * b, rounded up. */
static double add_product_up(double sum, double a, double b) {
  double product = a * b;
  double rough = sum + product;
  if (!isfinite(rough))
    return INFINITY;
  double of_product = fma(a, b, -product);
  double of_sum = lost_in_sum(sum, product);
  double correction = of_product + of_sum;
  double result = rough + correction;
  double lost = lost_in_sum(rough, correction) + lost_in_sum(of_product, of_sum);
  return lost > 0 ? nextafter(result, INFINITY) : result;
}

pt_range pt_range_add_scaled(pt_range sum, double scale, pt_range term) {
  double for_low = scale < 0 ? term.high : term.low;
  double for_high = scale < 0 ? term.low : term.high;
  return (pt_range){.low = 0.0 - add_product_up(-sum.low, -scale, for_low),
                    .high = add_product_up(sum.high, scale, for_high),
                    .integral = sum.integral && term.integral && scale == floor(scale)};
}
