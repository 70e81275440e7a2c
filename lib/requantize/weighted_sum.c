#include "requantize/weighted_sum.h"

#include "graph/graph.h"
#include "graph/match.h"
#include "ops/quantized.h"
#include "support/arithmetic.h"

#include <math.h>
#include <stdlib.h>

/* A rule shares its parts, so that as a tree it can be exponentially large. */
enum { MAX_VISITS = 256 };

enum {
  MAX_SHIFT = 30,
  SEARCH_STEPS = 56, /* each leaves 0.618 of the slopes, and all of them about 2^-38 */
  /* These two were chosen by trial. A search that gives up only leaves the rule as it is. */
  MAX_WITNESSES = 256,
  NEIGHBOURS = 4, /* whole weights that are tried on each side of a slope */
};

/* An operation with a modest constant, which does not wrap. */
static bool has_modest_constant(const pt_expr *e, pt_opcode op) {
  return pt_has_constant(e, op) && pt_range_fits(e->operands[1]->range, PT_I32) &&
         (op == PT_OP_SHR ||
          pt_range_fits(pt_exact(op, e->operands[0], e->operands[1])->range, e->type));
}

static bool add_operand(pt_weighted_sum *sum, pt_expr *e, int64_t weight) {
  int i = !sum->operands[0] || sum->operands[0] == e ? 0 : 1;
  if (e->range.high - e->range.low > UINT8_MAX || (sum->operands[i] && sum->operands[i] != e))
    return false;
  sum->operands[i] = e;
  sum->weights[i] += weight;
  return true;
}

static bool add_terms(pt_weighted_sum *sum, pt_expr *e, int64_t weight, int *visits) {
  if (++*visits > MAX_VISITS || weight < INT32_MIN || weight > INT32_MAX ||
      !pt_range_fits(e->range, PT_I32))
    return false;
  pt_expr *x = e->operands[0], *y = e->operands[1];
  if (e->op == PT_OP_CONSTANT)
    return !__builtin_add_overflow(sum->offset, weight * e->constant.i, &sum->offset);
  if (pt_is_lossless_cast(e))
    return add_terms(sum, x, weight, visits);
  if (has_modest_constant(e, PT_OP_MUL))
    return add_terms(sum, x, weight * y->constant.i, visits);
  bool is_sum = (e->op == PT_OP_ADD || e->op == PT_OP_SUB) &&
                pt_range_fits(pt_exact(e->op, x, y)->range, e->type);
  if (is_sum &&
      (y->op == PT_OP_CONSTANT || e->range.high - e->range.low > UINT8_MAX || !sum->operands[0]))
    return add_terms(sum, x, weight, visits) &&
           add_terms(sum, y, e->op == PT_OP_ADD ? weight : -weight, visits);
  return add_operand(sum, e, weight);
}

static bool fits_32_bits(const pt_weighted_sum *sum) {
  pt_range range = pt_integer_range(sum->offset, sum->offset);
  if (!pt_range_fits(range, PT_I32))
    return false;
  for (int i = 0; i < 2; i++) {
    pt_range operand = sum->operands[i]->range;
    double weight = (double)sum->weights[i];
    range = pt_range_add_scaled(range, weight, operand);
    if (fabs(weight) * pt_magnitude(operand) > INT32_MAX || !pt_range_fits(range, PT_I32))
      return false;
  }
  return true;
}

bool pt_weighted_sum_of(pt_expr *rule, pt_weighted_sum *sum) {
  if (pt_type_is_float(rule->type) || rule->reduces || !pt_range_fits(rule->range, PT_I32))
    return false;
  *sum = (pt_weighted_sum){.low = (int64_t)rule->range.low, .high = (int64_t)rule->range.high};
  int64_t zero = 0;
  /* The rule's range is what all its clamps come to. */
  for (;; rule = rule->operands[0]) {
    if (has_modest_constant(rule, PT_OP_ADD))
      zero += rule->operands[1]->constant.i;
    else if (!pt_is_lossless_cast(rule) && !has_modest_constant(rule, PT_OP_MIN) &&
             !has_modest_constant(rule, PT_OP_MAX))
      break;
  }
  if (has_modest_constant(rule, PT_OP_SHR)) {
    sum->shift = (int)rule->operands[1]->constant.i;
    rule = rule->operands[0];
  }
  if (sum->shift < 0 || sum->shift > MAX_SHIFT || zero < INT32_MIN || zero > INT32_MAX)
    return false;
  sum->offset = zero * (INT64_C(1) << sum->shift);
  int visits = 0;
  return add_terms(sum, rule, 1, &visits) && sum->operands[1] && fits_32_bits(sum);
}

pt_expr *pt_weighted_sum_rule(const pt_weighted_sum *sum) {
  pt_expr *total = pt_affine(pt_cast(PT_I32, sum->operands[0]), sum->weights[0], sum->offset);
  total = pt_add(total, pt_with(PT_OP_MUL, pt_cast(PT_I32, sum->operands[1]), sum->weights[1]));
  total = pt_with(PT_OP_SHR, total, sum->shift);
  return pt_with(PT_OP_MIN, pt_with(PT_OP_MAX, total, sum->low), sum->high);
}

/* The search is for a plane that passes through every step. It works on a few pairs, and adds to
 * them those that refute its last answer. Operands count from their lowest values. */
typedef struct {
  const int32_t *values;
  int rows, columns;
  int32_t low, high;
  int witnesses[MAX_WITNESSES], witness_count;
} plane_search;

/* The offsets that a plane may have: from `low`, and below `high`. */
typedef struct {
  double low, high;
  int low_pair, high_pair;
} offset_bounds;

static void bound_offsets(const plane_search *s, const double slopes[2], int row, int column,
                          offset_bounds *o) {
  int pair = row * s->columns + column;
  double offset = s->values[pair] - slopes[0] * row - slopes[1] * column;
  if (s->values[pair] > s->low && offset > o->low) {
    o->low = offset;
    o->low_pair = pair;
  }
  if (s->values[pair] < s->high && offset + 1 < o->high) {
    o->high = offset + 1;
    o->high_pair = pair;
  }
}

static double slack_at_witnesses(const plane_search *s, const double slopes[2]) {
  offset_bounds o = {.low = -INFINITY, .high = INFINITY};
  for (int i = 0; i < s->witness_count; i++)
    bound_offsets(s, slopes, s->witnesses[i] / s->columns, s->witnesses[i] % s->columns, &o);
  return o.high - o.low;
}

static offset_bounds offsets_at_all_pairs(plane_search *s, const double slopes[2]) {
  offset_bounds o = {.low = -INFINITY, .high = INFINITY};
  for (int row = 0; row < s->rows; row++)
    for (int column = 0; column < s->columns; column++)
      bound_offsets(s, slopes, row, column, &o);
  if (s->witness_count + 2 <= MAX_WITNESSES) {
    s->witnesses[s->witness_count++] = o.low_pair;
    s->witnesses[s->witness_count++] = o.high_pair;
  }
  return o;
}

/* The slack is concave in the slopes, so a golden-section search finds its peak. */
static double best_slopes(const plane_search *s, double slopes[2], int axis) {
  if (axis == 2)
    return slack_at_witnesses(s, slopes);
  const double ratio = (sqrt(5) - 1) / 2;
  double ends[2] = {(double)s->low - s->high, (double)s->high - s->low}, points[2], slacks[2];
  for (int step = 0, fresh = 0; step < SEARCH_STEPS; step++) {
    points[fresh] = ends[1 - fresh] + ratio * (ends[fresh] - ends[1 - fresh]);
    slopes[axis] = points[fresh];
    slacks[fresh] = best_slopes(s, slopes, axis + 1);
    if (step == 0) {
      fresh = 1;
      continue;
    }
    int worse = slacks[1] < slacks[0] ? 1 : 0;
    ends[worse] = points[worse];
    points[worse] = points[1 - worse];
    slacks[worse] = slacks[1 - worse];
    fresh = 1 - worse;
  }
  slopes[axis] = (ends[0] + ends[1]) / 2;
  return best_slopes(s, slopes, axis + 1);
}

static bool find_plane(plane_search *s, double slopes[2]) {
  offsets_at_all_pairs(s, slopes); /* for the first witnesses */
  while (s->witness_count < MAX_WITNESSES / 2) {
    double promised = best_slopes(s, slopes, 0);
    if (promised < -1e-6)
      return false;
    offset_bounds o = offsets_at_all_pairs(s, slopes);
    if (o.high - o.low >= promised - 1e-9)
      return true;
  }
  return true;
}

/* Doubles hold these multiples of 2^-shift exactly. */
static bool try_weights(plane_search *s, pt_weighted_sum *sum) {
  double slopes[2];
  for (int i = 0; i < 2; i++)
    slopes[i] = ldexp((double)sum->weights[i], -sum->shift);
  if (slack_at_witnesses(s, slopes) <= 0)
    return false;
  offset_bounds o = offsets_at_all_pairs(s, slopes);
  sum->offset = (int64_t)ldexp(o.low, sum->shift);
  for (int i = 0; i < 2; i++)
    sum->offset -= sum->weights[i] * (int64_t)sum->operands[i]->range.low;
  return o.low < o.high && fits_32_bits(sum);
}

static int value_count(const pt_expr *operand) {
  return (int)(operand->range.high - operand->range.low) + 1;
}

/* 0, -1, 1, -2, 2 and so on. */
static int outwards(int index) { return index % 2 ? -(index + 1) / 2 : index / 2; }

bool pt_fit_weighted_sum(const int32_t *values, pt_weighted_sum *sum) {
  plane_search s = {.values = values,
                    .rows = value_count(sum->operands[0]),
                    .columns = value_count(sum->operands[1]),
                    .low = values[0],
                    .high = values[0]};
  for (int i = 0; i < s.rows * s.columns; i++) {
    s.low = (int32_t)pt_min64(s.low, values[i]);
    s.high = (int32_t)pt_max64(s.high, values[i]);
  }
  sum->low = s.low;
  sum->high = s.high;
  double slopes[2] = {0, 0};
  if (s.low == s.high || !find_plane(&s, slopes))
    return false;
  for (sum->shift = 0; sum->shift <= MAX_SHIFT; sum->shift++)
    for (int i = 0; i <= 2 * NEIGHBOURS; i++)
      for (int k = 0; k <= 2 * NEIGHBOURS; k++) {
        sum->weights[0] = llrint(ldexp(slopes[0], sum->shift)) + outwards(i);
        sum->weights[1] = llrint(ldexp(slopes[1], sum->shift)) + outwards(k);
        if (pt_max64(llabs(sum->weights[0]), llabs(sum->weights[1])) > INT32_MAX / s.rows)
          return false;
        if (try_weights(&s, sum))
          return true;
      }
  return false;
}
