#include "passes/integer/curve.h"

#include "interpret/interpret.h"
#include "passes/integer/deviation.h"
#include "passes/tables/lookup.h"

/* Chosen by judgement. They decide which functions get a table, and never how right one is. */
enum {
  SMALL_COUNT = 256,
  SAMPLE_BITS = 15, /* at least 8 samples in each segment */
  SAMPLES = (1 << SAMPLE_BITS) + 1,
  MAX_SEGMENT_BITS = 12,
  POSITION_BITS = 24,  /* of the argument, in fixed point over the span */
  FORM_BITS = 22,      /* of a curve that is held as a form */
  FORM_TOLERANCE = 32, /* in units of its last bit */
};

pt_expr *pt_curve_variable(pt_graph *graph, pt_type type) {
  return pt_cast(type, pt_variable(graph, PT_SLOT_SUM, PT_F64, 0, 0));
}

static double literal(const pt_expr *e, double otherwise) { return e ? e->constant.f : otherwise; }

bool pt_curve_is_small(pt_curve curve) {
  const pt_form *form = curve.argument;
  if (!form || form->count != 1 || form->lossy)
    return false;
  const pt_expr *known[] = {form->terms[0].scale, form->offset, form->low, form->high};
  for (int i = 0; i < PT_COUNT(known); i++)
    if (known[i] && known[i]->op != PT_OP_CONSTANT)
      return false;
  pt_range range = form->terms[0].integer->range;
  return range.high - range.low < SMALL_COUNT && pt_magnitude(range) <= 0x1p53;
}

/* Replaces each point by the function's value there, clamped to the clip range; NaN counts as 0. */
static void apply(pt_expr *function, pt_range clip, pt_scalar *points, int64_t count) {
  pt_context *ctx = function->graph->ctx;
  const pt_scalar *arguments = pt_copy(ctx, points, (size_t)count * sizeof *points);
  const pt_scalar *variables[PT_SLOT_COUNT] = {[PT_SLOT_SUM] = arguments};
  pt_evaluator *evaluator = pt_evaluator_create(pt_cast(PT_F64, function));
  pt_evaluate(evaluator, variables, count, points);
  pt_evaluator_destroy(evaluator);
  pt_free(ctx, arguments);
  for (int64_t i = 0; i < count; i++)
    points[i].f = fmin(fmax(isnan(points[i].f) ? 0 : points[i].f, clip.low), clip.high);
}

static int64_t sample_small(pt_curve curve, pt_range clip, pt_scalar *points) {
  const pt_form *form = curve.argument;
  pt_range range = form->terms[0].integer->range;
  int64_t count = (int64_t)(range.high - range.low) + 1;
  for (int64_t i = 0; i < count; i++) {
    double x =
        (range.low + (double)i) * literal(form->terms[0].scale, 0) + literal(form->offset, 0);
    points[i].f = fmin(fmax(x, literal(form->low, -INFINITY)), literal(form->high, INFINITY));
  }
  apply(curve.function, clip, points, count);
  return count;
}

static double largest(const pt_scalar *points, int64_t count) {
  double most = 0;
  for (int64_t i = 0; i < count; i++)
    most = fmax(most, fabs(points[i].f));
  return most;
}

static pt_expr *round_small(pt_curve curve, pt_rounding_mode rounding, pt_range clip) {
  pt_scalar points[SMALL_COUNT];
  int64_t count = sample_small(curve, clip, points);
  if (largest(points, count) > 0x1p60)
    return NULL;
  int64_t *values = PT_NEW_ARRAY(curve.function->graph->ctx, int64_t, count);
  for (int64_t i = 0; i < count; i++)
    values[i] = (int64_t)(rounding == PT_ROUND_DOWN ? floor(points[i].f) : rint(points[i].f));
  pt_expr *index = curve.argument->terms[0].integer;
  return pt_table_lookup(index, index->range, values);
}

static void sample_evenly(pt_curve curve, pt_range span, pt_range clip, pt_scalar *points) {
  for (int64_t i = 0; i < SAMPLES; i++)
    points[i].f = fma(span.high - span.low, (double)i / (SAMPLES - 1), span.low);
  apply(curve.function, clip, points, SAMPLES);
}

/* The arguments outside which the clamped function stays within `flat` of its ends. */
static pt_range changing_span(pt_curve curve, pt_range clip, double flat, pt_scalar *points) {
  pt_range span = pt_form_range(curve.argument);
  for (int pass = 0; pass < 2; pass++) {
    sample_evenly(curve, span, clip, points);
    int64_t first = 0, last = SAMPLES - 1;
    while (first + 1 < last && fabs(points[first + 1].f - points[0].f) <= flat / 2)
      first++;
    while (last - 1 > first && fabs(points[last - 1].f - points[SAMPLES - 1].f) <= flat / 2)
      last--;
    double step = (span.high - span.low) / (SAMPLES - 1);
    span = pt_real_range(fma(step, (double)first, span.low), fma(step, (double)last, span.low));
  }
  return span;
}

static bool interpolates_well(const pt_scalar *points, int bits, pt_range clip, double tolerance) {
  int64_t length = 1 << (SAMPLE_BITS - bits);
  for (int64_t i = 0; i < SAMPLES - 1; i++) {
    const pt_scalar *start = &points[i - i % length];
    double guess = start->f + (start[length].f - start->f) * (double)(i % length) / (double)length;
    bool both_hidden =
        fmax(guess, points[i].f) <= clip.low || fmin(guess, points[i].f) >= clip.high;
    if (!both_hidden && fabs(guess - points[i].f) > tolerance)
      return false;
  }
  return true;
}

/* How far the function can be from the lines between 2^bits + 1 of the points, and from the first
 * and the last of them outside the span. */
static double deviation_of_lines(pt_deviation *d, pt_range arguments, pt_range span,
                                 const pt_scalar *points, int bits) {
  double low = span.low, high = span.high, length = ldexp(high - low, -bits);
  if (arguments.low < span.low)
    pt_deviation_add(d, (pt_real_interval){arguments.low, low}, points[0].f, points[0].f);
  for (int64_t i = 0; i < 1 << bits; i++)
    pt_deviation_add(
        d, (pt_real_interval){low + length * (double)i, low + length * (double)(i + 1)},
        points[i << (SAMPLE_BITS - bits)].f, points[(i + 1) << (SAMPLE_BITS - bits)].f);
  if (arguments.high > span.high)
    pt_deviation_add(d, (pt_real_interval){high, arguments.high}, points[SAMPLES - 1].f,
                     points[SAMPLES - 1].f);
  return pt_deviation_finish(d);
}

/* Samples choose a table that should be within `tolerance`. `error` is then proved, for the value
 * before it is rounded. */
static pt_expr *round_wide(pt_curve curve, pt_rounding_mode rounding, pt_range clip,
                           double tolerance, pt_scalar *points, double *error) {
  pt_range span = changing_span(curve, clip, fmin(tolerance, 1) / 2, points);
  if (!pt_range_is_finite(span) || span.low >= span.high)
    return NULL;
  /* The clip range's edge is a kink, so the table runs past it. */
  double width = clip.high - clip.low;
  sample_evenly(curve, span, pt_real_range(clip.low - width, clip.high + width), points);
  double most = largest(points, SAMPLES);
  int bits = 2;
  while (bits <= MAX_SEGMENT_BITS && !interpolates_well(points, bits, clip, tolerance))
    bits++;
  if (bits > MAX_SEGMENT_BITS || most > 0x1p26)
    return NULL;

  pt_expr *unit = curve.argument->offset;
  const pt_form *from_start = pt_form_shifted(curve.argument, pt_like(unit, -span.low));
  double density = ldexp(1, POSITION_BITS) / (span.high - span.low), misplaced = 0;
  pt_expr *position =
      pt_form_round_nearly(pt_form_scaled(from_start, pt_like(unit, density)), PT_ROUND_DOWN,
                           pt_whole_range(0, (1 << POSITION_BITS) - 1), &misplaced);
  if (!position)
    return NULL;
  int fraction = (int)fmin(8, 28 - ilogb(most + 1));
  pt_deviation *d = pt_deviation_create(curve, (pt_real_interval){clip.low, clip.high},
                                        (misplaced + 1) / density, 2 * tolerance);
  *error = deviation_of_lines(d, pt_form_range(curve.argument), span, points, bits) +
           ldexp(1.5, -fraction);

  int64_t *values = PT_NEW_ARRAY(unit->graph->ctx, int64_t, (1 << bits) + 1);
  for (int64_t i = 0; i <= 1 << bits; i++)
    values[i] = llrint(ldexp(points[i << (SAMPLE_BITS - bits)].f, fraction));
  const pt_form *line = pt_form_of(pt_interpolated_lookup(position, POSITION_BITS, values, bits),
                                   pt_like(unit, ldexp(1, -fraction)), NULL);
  if (rounding == PT_ROUND_TO_EVEN)
    line = pt_form_shifted(line, pt_like(unit, 0.5));
  return pt_form_round(line, PT_ROUND_DOWN, clip);
}

static pt_expr *round_curve(pt_curve curve, pt_rounding_mode rounding, pt_range clip,
                            double tolerance, double *error) {
  *error = 0;
  if (pt_curve_is_small(curve))
    return round_small(curve, rounding, clip);
  if (!curve.argument || !curve.argument->quantized || curve.argument->has_poles)
    return NULL;
  pt_context *ctx = curve.function->graph->ctx;
  pt_scalar *points = PT_NEW_ARRAY(ctx, pt_scalar, SAMPLES);
  pt_expr *result = round_wide(curve, rounding, clip, tolerance, points, error);
  pt_free(ctx, points);
  return result;
}

pt_expr *pt_curve_round(pt_curve curve, pt_rounding_mode rounding, pt_range clip,
                        double tolerance) {
  double error;
  pt_expr *result = round_curve(curve, rounding, clip, tolerance / 4, &error);
  return error <= tolerance ? result : NULL;
}

const pt_form *pt_curve_form(pt_curve curve) {
  if (!curve.argument || !curve.argument->quantized)
    return NULL;
  pt_graph *graph = curve.function->graph;
  pt_scalar *points = PT_NEW_ARRAY(graph->ctx, pt_scalar, SAMPLES);
  int64_t count = SAMPLES;
  if (pt_curve_is_small(curve))
    count = sample_small(curve, PT_ANY_VALUE, points);
  else
    sample_evenly(curve, pt_form_range(curve.argument), PT_ANY_VALUE, points);
  double most = largest(points, count);
  pt_free(graph->ctx, points);
  /* One scale would leave nothing of the small values of a function that grows without bound. */
  if (most > 64 * fmax(pt_magnitude(pt_form_range(curve.argument)), 1))
    return NULL;
  pt_expr *unit = pt_real(graph, PT_F64, ldexp(most > 0 ? most : 1, -FORM_BITS));
  curve.function = pt_div(pt_cast(PT_F64, curve.function), unit);
  double error;
  pt_expr *steps = round_curve(curve, PT_ROUND_TO_EVEN, PT_ANY_VALUE, FORM_TOLERANCE, &error);
  pt_form kind = {.quantized = true, .lossy = true, .error = unit->constant.f * (error + 0.5)};
  return isfinite(error) ? pt_form_of(steps, unit, &kind) : NULL;
}
