/* The integer arithmetic that rounds a form: exact where its scales are fractions with a small
 * denominator, by thresholds where there are few results, else through fixed-point multipliers. */
#include "passes/integer/form.h"

#include "ops/quantized.h"
#include "passes/integer/grid.h"

enum { MAX_THRESHOLDS = 3, MAX_EXACT_SHIFT = 40, MAX_SHIFT = 62 };

/* A form's known parts, for each entry of their grid. */
typedef struct {
  pt_graph *graph;
  const pt_grid *grid;
  int64_t size;
  int count;
  pt_expr *integers[PT_MAX_FORM_TERMS];
  double *scales[PT_MAX_FORM_TERMS], *offsets, *lows, *highs;
  double error;              /* that the multipliers make, in steps of the result */
  PT_LIST(double *) columns; /* a grid can be large, so they go with the line */
} line;

static double *own(line *l, double *values) {
  PT_PUSH(l->graph->ctx, l->columns, values);
  return values;
}

static double *column(line *l) { return own(l, PT_NEW_ARRAY(l->graph->ctx, double, l->size)); }

static double *sampled(line *l, pt_expr *known) { return own(l, pt_grid_values(l->grid, known)); }

static double *sample_bound(line *l, pt_expr *bound, double none) {
  return sampled(l, bound ? bound : pt_real(l->graph, PT_F64, none));
}

/* Ends a line that was sampled, with or without success. */
static pt_expr *finish(line *l, pt_expr *result) {
  for (int i = 0; i < l->columns.count; i++)
    pt_free(l->graph->ctx, l->columns.items[i]);
  pt_free(l->graph->ctx, l->columns.items);
  return result;
}

static bool sample(line *l, const pt_form *form) {
  pt_expr *known[PT_MAX_FORM_TERMS + 3] = {form->offset, form->low, form->high};
  for (int i = 0; i < form->count; i++)
    known[3 + i] = form->terms[i].scale;
  pt_graph *graph = form->offset->graph;
  *l = (line){.graph = graph, .count = form->count};
  l->grid = pt_grid_for(graph, known, PT_COUNT(known));
  if (!l->grid)
    return false;
  l->size = l->grid->size;
  l->offsets = sampled(l, form->offset);
  l->lows = sample_bound(l, form->low, -INFINITY);
  l->highs = sample_bound(l, form->high, INFINITY);
  for (int i = 0; i < l->count; i++) {
    l->integers[i] = form->terms[i].integer;
    l->scales[i] = sampled(l, form->terms[i].scale);
  }
  for (int64_t j = 0; j < l->size; j++) {
    bool finite = isfinite(l->offsets[j]) && !isnan(l->lows[j]) && !isnan(l->highs[j]);
    for (int i = 0; i < l->count; i++)
      finite &= isfinite(l->scales[i][j]);
    if (finite)
      continue;
    if (!l->grid->is_loose)
      return false;
    l->offsets[j] = l->lows[j] = l->highs[j] = 0;
    for (int i = 0; i < l->count; i++)
      l->scales[i][j] = 0;
  }
  return true;
}

/* Of entry j, before its bounds. */
static pt_range reach(const line *l, int64_t j) {
  pt_range range = pt_real_range(l->offsets[j], l->offsets[j]);
  for (int i = 0; i < l->count; i++)
    range = pt_range_add_scaled(range, l->scales[i][j], l->integers[i]->range);
  return range;
}

static double largest(const double *values, int64_t first, int64_t last) {
  double most = 0;
  for (int64_t j = first; j <= last; j++)
    most = fmax(most, fabs(values[j]));
  return most;
}

/* Bounds every partial sum of the entries from `first` to `last`, as range analysis will. */
static double largest_sum(const line *l, int64_t first, int64_t last) {
  double sum = largest(l->offsets, first, last) + 1;
  for (int i = 0; i < l->count; i++)
    sum += largest(l->scales[i], first, last) * pt_magnitude(l->integers[i]->range);
  return sum;
}

/* Known numbers have been through a few roundings in double precision: 49 * (1 / 49) is not 1. */
static bool is_whole_scale(double x) { return fabs(x - rint(x)) <= 0x1p-48 * fabs(x); }

static double snap(double x) {
  return fabs(x - rint(x)) <= 0x1p-48 * fabs(x) + 0x1p-28 ? rint(x) : x;
}

static bool has_denominator(const line *l, double denominator) {
  for (int i = 0; i < l->count; i++)
    for (int64_t j = 0; j < l->size; j++)
      if (!is_whole_scale(l->scales[i][j] * denominator))
        return false;
  return true;
}

/* By its continued fraction; 0 if that does not end early. */
static double small_denominator(double x) {
  double before = 0, denominator = 1;
  /* Euclid's algorithm, in which fmod makes no rounding error. */
  double dividend = 1, divisor = fmod(fabs(x), 1);
  while (!is_whole_scale(x * denominator)) {
    double rest = fmod(dividend, divisor);
    double next = rint((dividend - rest) / divisor) * denominator + before;
    dividend = divisor;
    divisor = rest;
    before = denominator;
    denominator = next;
    if (!(denominator * denominator * fabs(x) < 0x1p42 && denominator < 0x1p31))
      return 0;
  }
  return denominator;
}

static double common_denominator(const line *l, bool only_shifts) {
  for (int shift = 0; shift <= MAX_EXACT_SHIFT; shift++)
    if (has_denominator(l, ldexp(1, shift)))
      return ldexp(1, shift);
  double denominator = only_shifts ? 0 : 1;
  for (int i = 0; i < l->count; i++)
    for (int64_t j = 0; j < l->size && denominator != 0; j++)
      denominator *= small_denominator(l->scales[i][j] * denominator);
  return denominator < 0x1p31 ? denominator : 0;
}

static pt_expr *number(const line *l, double value) { return pt_real(l->graph, PT_I64, value); }

static pt_expr *weighted_sum(const line *l, double *const *multipliers, const double *offsets) {
  pt_expr *sum = number(l, 0);
  for (int i = 0; i < l->count; i++)
    sum = pt_exact(PT_OP_ADD, sum,
                   pt_exact(PT_OP_MUL, l->integers[i], pt_grid_integers(l->grid, multipliers[i])));
  return pt_exact(PT_OP_ADD, sum, pt_grid_integers(l->grid, offsets));
}

static pt_expr *whole_multiple(line *l, double factor, const double *offsets) {
  double *multipliers[PT_MAX_FORM_TERMS];
  for (int i = 0; i < l->count; i++) {
    multipliers[i] = column(l);
    for (int64_t j = 0; j < l->size; j++)
      multipliers[i][j] = rint(l->scales[i][j] * factor);
  }
  return weighted_sum(l, multipliers, offsets);
}

static pt_expr *shift_right(pt_expr *x, pt_expr *shift) {
  if (shift->range.high > 31)
    x = pt_cast(PT_I64, x);
  x = pt_binary(PT_OP_SHR, x, pt_cast(x->type, shift));
  return pt_range_fits(x->range, PT_I32) ? pt_cast(PT_I32, x) : x;
}

static pt_expr *divide_down(const line *l, pt_expr *x, double divisor) {
  if (divisor == ldexp(1, ilogb(divisor)))
    return shift_right(x, number(l, ilogb(divisor)));
  double lift = fmax(0, ceil(-x->range.low / divisor));
  x = pt_exact(PT_OP_ADD, x, number(l, lift * divisor));
  return pt_exact(PT_OP_SUB, pt_div(x, pt_like(x, divisor)), number(l, lift));
}

static pt_expr *clamp_to_bounds(line *l, pt_expr *value) {
  double *lows = column(l), *highs = column(l);
  for (int64_t j = 0; j < l->size; j++) {
    lows[j] = fmax(l->lows[j], value->range.low);
    highs[j] = fmin(l->highs[j], fmax(lows[j], value->range.high));
  }
  value = pt_exact(PT_OP_MAX, value, pt_grid_integers(l->grid, lows));
  value = pt_exact(PT_OP_MIN, value, pt_grid_integers(l->grid, highs));
  return pt_range_fits(value->range, PT_I32) ? pt_cast(PT_I32, value) : value;
}

static pt_expr *exact_value(line *l) {
  if (!has_denominator(l, 1) || largest_sum(l, 0, l->size - 1) > 0x1p61)
    return NULL;
  double *offsets = column(l);
  for (int64_t j = 0; j < l->size; j++) {
    offsets[j] = snap(l->offsets[j]);
    l->lows[j] = snap(l->lows[j]);
    l->highs[j] = snap(l->highs[j]);
    if (offsets[j] != rint(offsets[j]) || l->lows[j] != rint(l->lows[j]) ||
        l->highs[j] != rint(l->highs[j]))
      return NULL;
  }
  return clamp_to_bounds(l, whole_multiple(l, 1, offsets));
}

pt_expr *pt_form_exact(const pt_form *form) {
  line l;
  return form ? finish(&l, sample(&l, form) ? exact_value(&l) : NULL) : NULL;
}

static pt_expr *round_fraction(line *l, double denominator, pt_rounding rounding) {
  double *offsets = column(l);
  bool can_tie = false, all_can_tie = true;
  for (int64_t j = 0; j < l->size; j++) {
    double halfway = snap((l->offsets[j] + 0.5) * denominator);
    can_tie |= halfway == rint(halfway);
    all_can_tie &= halfway == rint(halfway);
  }
  can_tie &= rounding == PT_ROUND_TO_EVEN;
  /* One more bit, set wherever the offset has a remainder, keeps those entries off the ties. */
  double widen = can_tie && !all_can_tie ? 2 : 1;
  for (int64_t j = 0; j < l->size; j++) {
    double offset = snap((l->offsets[j] + (rounding == PT_ROUND_TO_EVEN ? 0.5 : 0)) * denominator);
    offsets[j] = floor(offset) * widen + (widen == 2 && offset != floor(offset));
  }
  denominator *= widen;
  if (largest_sum(l, 0, l->size - 1) * denominator > 0x1p61)
    return NULL;
  pt_expr *sum = whole_multiple(l, denominator, offsets);
  pt_expr *result = divide_down(l, sum, denominator);
  if (!can_tie)
    return result;
  /* Taking one from the sum changes the result at a tie alone. */
  return divide_down(l, pt_exact(PT_OP_SUB, sum, pt_with(PT_OP_AND, result, 1)), denominator);
}

static pt_expr *count_thresholds(line *l, pt_rounding rounding, pt_range results) {
  double *signs = column(l), never = pt_magnitude(l->integers[0]->range) + 1;
  for (int64_t j = 0; j < l->size; j++)
    signs[j] = l->scales[0][j] < 0 ? -1 : 1;
  pt_expr *rising = pt_exact(PT_OP_MUL, l->integers[0], pt_grid_integers(l->grid, signs));
  pt_expr *result = number(l, results.low);
  for (int64_t level = (int64_t)results.low + 1; level <= (int64_t)results.high; level++) {
    double *thresholds = column(l);
    double edge = (double)level - (rounding == PT_ROUND_TO_EVEN ? 0.5 : 0);
    bool must_exceed = rounding == PT_ROUND_TO_EVEN && level % 2 != 0;
    for (int64_t j = 0; j < l->size; j++) {
      double gap = edge - l->offsets[j];
      double at = gap == 0 ? 0 : snap(gap / fabs(l->scales[0][j]));
      at = must_exceed ? floor(at) + 1 : ceil(at);
      if (gap == 0 && l->scales[0][j] == 0)
        at = must_exceed ? never : -never;
      at = (double)level <= l->lows[j] ? -never : (double)level > l->highs[j] ? never : at;
      thresholds[j] = fmin(fmax(at, -never), never);
    }
    pt_expr *threshold = pt_grid_integers(l->grid, thresholds);
    pt_type type = never < INT32_MAX ? PT_I32 : PT_I64;
    result = pt_exact(PT_OP_ADD, result, pt_le(pt_cast(type, threshold), pt_cast(type, rising)));
  }
  return result;
}

/* Dead channels bring scales and offsets of any size; modest ones give the same results. */
static void tame(const line *l, int64_t j) {
  double low = l->lows[j], high = l->highs[j], steepest = 2 * (high - low + 2);
  pt_range range = reach(l, j);
  if (range.high < low || range.low > high || low == high) {
    l->offsets[j] = (range.high < low ? low : high) + 0.25;
    for (int i = 0; i < l->count; i++)
      l->scales[i][j] = 0;
  } else if (l->count == 1 && fabs(l->scales[0][j]) > steepest) {
    double crossing = rint(((low + high) / 2 - l->offsets[j]) / l->scales[0][j]);
    double value = fmin(fmax(fma(l->scales[0][j], crossing, l->offsets[j]), low - 1), high + 1);
    l->scales[0][j] = copysign(steepest, l->scales[0][j]);
    l->offsets[j] = value - l->scales[0][j] * crossing;
  }
}

/* The values of term i that matter: for the only term, those that the bounds do not hide. */
static pt_range active_range(const line *l, int i, int64_t j) {
  pt_range range = l->integers[i]->range;
  if (l->count > 1 || l->scales[0][j] == 0)
    return range;
  double a = (l->lows[j] - 1 - l->offsets[j]) / l->scales[0][j];
  double b = (l->highs[j] + 1 - l->offsets[j]) / l->scales[0][j];
  return pt_real_range(fmax(range.low, fmin(a, b)), fmin(range.high, fmax(a, b)));
}

/* In steps of the result. */
static double multiplier_error(const line *l, int64_t j, int shift) {
  double error = ldexp(0.5, -shift);
  for (int i = 0; i < l->count; i++) {
    pt_range active = active_range(l, i, j);
    double scaled = ldexp(l->scales[i][j], shift);
    error += ldexp(fabs(scaled - rint(scaled)), -shift) * (active.high - active.low) / 2;
  }
  return error;
}

/* The largest shift at which these entries' multipliers fit 32 bits, and their sums `bits` bits. */
static int largest_shift(const line *l, int64_t first, int64_t last, int bits) {
  int shift = bits - 2 - ilogb(largest_sum(l, first, last) * 1.001);
  for (int i = 0; i < l->count; i++) {
    double scale = largest(l->scales[i], first, last);
    shift = scale == 0 ? shift : (int)fmin(shift, 30 - ilogb(scale * 1.001));
  }
  return shift;
}

/* Gives every entry one shift if that is precise enough, since a shift by a constant is cheaper. */
static bool choose_shifts(const line *l, double tolerance, double *shifts) {
  static const int widths[] = {32, 63};
  for (int k = 0; k < PT_COUNT(widths); k++) {
    int common = (int)fmin(MAX_SHIFT, largest_shift(l, 0, l->size - 1, widths[k]));
    double error = 0;
    for (int64_t j = 0; j < l->size; j++) {
      shifts[j] = common;
      error = fmax(error, multiplier_error(l, j, common));
    }
    if (common >= 0 && error <= tolerance)
      return true;
  }
  for (int64_t j = 0; j < l->size; j++) {
    shifts[j] = largest_shift(l, j, j, 63);
    if (shifts[j] < 0 || multiplier_error(l, j, (int)shifts[j]) > fmax(tolerance, 0.125))
      return false;
  }
  return true;
}

/* A product of fixed-point numbers leaves a multiplier no room, and has bits to spare. */
static void drop_low_bits(line *l, int i, double tolerance) {
  int excess = ilogb(pt_magnitude(l->integers[i]->range) + 1) - 30;
  if (excess < 8 || ldexp(largest(l->scales[i], 0, l->size - 1), excess) > tolerance)
    return;
  l->error += ldexp(largest(l->scales[i], 0, l->size - 1), excess);
  l->integers[i] = shift_right(l->integers[i], number(l, excess));
  for (int64_t j = 0; j < l->size; j++)
    l->scales[i][j] = ldexp(l->scales[i][j], excess);
}

static pt_expr *round_by_multipliers(line *l, pt_rounding rounding, pt_range results) {
  /* As fine as the float arithmetic that it stands for. With few results each error counts. */
  double width = results.high - results.low, tolerance = ldexp(width, width < 16 ? -27 : -22);
  for (int i = 0; i < l->count; i++)
    drop_low_bits(l, i, fmax(tolerance, 0x1p-10));
  for (int64_t j = 0; j < l->size; j++) {
    l->offsets[j] += rounding == PT_ROUND_TO_EVEN ? 0.5 : 0;
    l->highs[j] += 1;
    tame(l, j);
    l->highs[j] -= 1;
  }
  double *shifts = column(l), *offsets = column(l), *multipliers[PT_MAX_FORM_TERMS];
  if (!choose_shifts(l, fmin(tolerance, 0.125), shifts) && !choose_shifts(l, tolerance, shifts))
    return NULL;
  double worst = 0;
  for (int64_t j = 0; j < l->size; j++)
    worst = fmax(worst, multiplier_error(l, j, (int)shifts[j]));
  l->error += worst;
  for (int i = 0; i < l->count; i++)
    multipliers[i] = column(l);
  for (int64_t j = 0; j < l->size; j++) {
    double offset = ldexp(l->offsets[j], (int)shifts[j]);
    /* Each multiplier's rounding is made up for at the middle of its term's range. That is summed
     * apart from the offset's whole part, beside which it would lose its last bits. */
    double rest = offset - rint(offset);
    for (int i = 0; i < l->count; i++) {
      double scaled = ldexp(l->scales[i][j], (int)shifts[j]);
      pt_range active = active_range(l, i, j);
      multipliers[i][j] = rint(scaled);
      rest += (scaled - multipliers[i][j]) * (active.low + active.high) / 2;
    }
    offsets[j] = rint(offset) + rint(rest);
  }
  return shift_right(weighted_sum(l, multipliers, offsets), pt_grid_integers(l->grid, shifts));
}

/* Rounds the bounds and narrows them to the window. Returns the range of the results. */
static pt_range round_bounds(const line *l, pt_rounding rounding, pt_range window) {
  pt_range results = pt_whole_range(INFINITY, -INFINITY);
  for (int64_t j = 0; j < l->size; j++) {
    double *bounds[] = {&l->lows[j], &l->highs[j]};
    for (int k = 0; k < 2; k++) {
      double bound = rounding == PT_ROUND_DOWN ? floor(snap(*bounds[k])) : rint(*bounds[k]);
      *bounds[k] = fmin(fmax(bound, window.low), window.high);
    }
    pt_range range = reach(l, j);
    results.low = fmin(results.low, fmin(fmax(floor(range.low), l->lows[j]), l->highs[j]));
    results.high = fmax(results.high, fmax(fmin(ceil(range.high), l->highs[j]), l->lows[j]));
  }
  return results;
}

/* Multipliers this long come from arbitrary scales, under which no tie occurs. */
static bool has_short_multipliers(const line *l, double denominator) {
  for (int i = 0; i < l->count; i++)
    for (int64_t j = 0; j < l->size; j++)
      if (fabs(l->scales[i][j]) * denominator >= 0x1p16)
        return false;
  return true;
}

/* Whether the numbers that stand for infinities give what those would. */
static bool poles_saturate(const line *l) {
  pt_range poles = l->integers[0]->range;
  for (int64_t j = 0; j < l->size; j++)
    for (int side = 0; side < 2; side++) {
      double step = l->scales[0][j] * (side ? fmax(poles.high, 0) : fmin(poles.low, 0));
      double value = step + l->offsets[j];
      if ((step > 0 && value < l->highs[j]) || (step < 0 && value > l->lows[j]))
        return false;
    }
  return true;
}

static pt_expr *round_line(line *l, const pt_form *form, pt_rounding rounding, pt_range window) {
  pt_range results = round_bounds(l, rounding, window);
  if (pt_magnitude(results) > 0x1p60)
    return NULL;
  if (form->has_poles && !poles_saturate(l))
    return NULL;
  pt_expr *value = exact_value(l);
  if (value)
    return value;
  if (l->count == 1 && results.high - results.low <= MAX_THRESHOLDS)
    return count_thresholds(l, rounding, results);
  double denominator = common_denominator(l, !form->whole);
  if (denominator != 0 && (form->whole || has_short_multipliers(l, denominator)))
    value = round_fraction(l, denominator, rounding);
  if (!value && form->quantized)
    value = round_by_multipliers(l, rounding, results);
  return value ? clamp_to_bounds(l, value) : NULL;
}

pt_expr *pt_form_round_nearly(const pt_form *form, pt_rounding rounding, pt_range window,
                              double *error) {
  if (!form || !(form->whole || form->quantized))
    return NULL;
  line l;
  pt_expr *result = sample(&l, form) ? round_line(&l, form, rounding, window) : NULL;
  *error = l.error;
  return finish(&l, result);
}

pt_expr *pt_form_round(const pt_form *form, pt_rounding rounding, pt_range window) {
  double error;
  return pt_form_round_nearly(form, rounding, window, &error);
}

static pt_expr *real_value(line *l) {
  pt_expr *value = pt_real(l->graph, PT_F32, -0.0); /* which adds nothing, even to -0 */
  for (int i = 0; i < l->count; i++) {
    /* As much of the offset as possible is taken off exactly, so that little cancels in floats. */
    pt_range range = l->integers[i]->range;
    double *zeros = column(l);
    for (int64_t j = 0; j < l->size; j++) {
      double zero = l->scales[i][j] == 0 ? 0 : snap(-l->offsets[j] / l->scales[i][j]);
      zeros[j] = fmin(fmax(rint(zero), fmin(range.low, 0)), fmax(range.high, 0));
      bool cancels = zero == zeros[j] && l->scales[i][j] != 0;
      l->offsets[j] = cancels ? 0 : fma(zeros[j], l->scales[i][j], l->offsets[j]);
    }
    pt_expr *steps = pt_exact(PT_OP_SUB, l->integers[i], pt_grid_integers(l->grid, zeros));
    value = pt_add(value, pt_mul(pt_cast(PT_F32, steps), pt_grid_reals(l->grid, l->scales[i])));
  }
  value = pt_add(value, pt_grid_reals(l->grid, l->offsets));
  return pt_clamp(value, pt_grid_reals(l->grid, l->lows), pt_grid_reals(l->grid, l->highs));
}

pt_expr *pt_form_real(const pt_form *form) {
  line l;
  return form ? finish(&l, sample(&l, form) ? real_value(&l) : NULL) : NULL;
}
