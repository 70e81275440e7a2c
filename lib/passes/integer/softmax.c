/* Softmax in integers. Each element's distance below its row's maximum gives an exponential in
 * fixed point: from a table for a byte, from two for a halfword, and else as a shift and an
 * interpolated fraction. One division for each row gives the reciprocal of their sum, and one
 * product for each element its share. */
#include "passes/integer/rows.h"

#include "ops/integer.h"
#include "ops/reduction.h"
#include "passes/integer/known.h"
#include "passes/tables/lookup.h"

enum {
  TABLE_ENTRIES = 256,         /* one table serves so many distances, */
  TWO_TABLE_STEPS = 1 << 17,   /* and two serve so many, */
  TWO_TABLE_ROW_BITS = 9,      /* in rows whose length has up to so many bits */
  EXPONENT_FRACTION_BITS = 24, /* of the power of two that serves the rest */
};

/* 2^bits * exp(-scale * steps) */
typedef struct {
  pt_expr *value;
  double error, relative_error;
} fixed_exponential;

static fixed_exponential exponential_from_table(pt_expr *steps, double scale, int bits) {
  int count = (int)(steps->range.high - steps->range.low) + 1;
  int64_t *values = PT_NEW_ARRAY(steps->graph->ctx, int64_t, count);
  for (int i = 0; i < count; i++)
    values[i] = llrint(ldexp(exp(-scale * (double)(steps->range.low + i)), bits));
  return (fixed_exponential){.value = pt_table_lookup(steps, steps->range, values), .error = 0.5};
}

/* exp(-a - b) = exp(-a) - exp(-a) * (1 - exp(-b)), for the high and the low bits of the steps. The
 * last factor stays below 1/2, so that a word holds 32 bits of it. */
static fixed_exponential exponential_from_two_tables(pt_expr *steps, double scale, int bits) {
  int low_bits = (int)fmax(fmin(ceil(log2(steps->range.high + 1) / 2), logb(M_LN2 / scale)), 0);
  pt_expr *high = pt_with(PT_OP_SHR, steps, low_bits);
  pt_expr *low = pt_with(PT_OP_AND, steps, (1 << low_bits) - 1);
  int64_t *losses = PT_NEW_ARRAY(steps->graph->ctx, int64_t, 1 << low_bits);
  for (int i = 0; i < 1 << low_bits; i++)
    losses[i] = (int64_t)ldexp(-expm1(-scale * i), 32);
  pt_expr *coarse = exponential_from_table(high, ldexp(scale, low_bits), bits).value;
  pt_expr *loss = pt_table_lookup(low, pt_integer_range(0, (1 << low_bits) - 1), losses);
  loss = pt_cast(PT_I32, pt_with(PT_OP_SHR, pt_mul(pt_wide(coarse), pt_wide(loss)), 32));
  return (fixed_exponential){.value = pt_exact(PT_OP_SUB, coarse, loss),
                             .error = 1.5 + ldexp(1, bits - 32)};
}

/* As a power of two: the whole part of its exponent is a shift, and the fraction is interpolated.
 * Unlike the error of a line through exp itself, this one shrinks with the value. */
static fixed_exponential exponential_by_shift(pt_expr *steps, double scale, int bits,
                                              int segment_bits) {
  pt_graph *graph = steps->graph;
  double rate = ldexp(scale * M_LOG2E, EXPONENT_FRACTION_BITS);
  int shift = (int)fmin(PT_WORD_BITS - 1 - logb(rate), 62);
  pt_expr *exponent = pt_with(PT_OP_MUL, pt_wide(steps), llrint(ldexp(rate, shift)));
  exponent = pt_cast(PT_I32, pt_with(PT_OP_SHR, exponent, shift));

  int segments = 1 << segment_bits;
  int64_t *values = PT_NEW_ARRAY(graph->ctx, int64_t, segments + 1);
  for (int i = 0; i <= segments; i++)
    values[i] = llrint(exp2(PT_WORD_BITS - (double)i / segments));
  pt_expr *fraction = pt_with(PT_OP_AND, exponent, (1 << EXPONENT_FRACTION_BITS) - 1);
  pt_expr *value = pt_interpolated_lookup(fraction, EXPONENT_FRACTION_BITS, values, segment_bits);
  value = pt_cast(PT_I32, pt_clamp(value, pt_like(value, 0), pt_like(value, 1 << PT_WORD_BITS)));
  if (bits > PT_WORD_BITS)
    value = pt_with(PT_OP_SHL, pt_wide(value), bits - PT_WORD_BITS);
  else
    value = pt_with(PT_OP_SHR, value, PT_WORD_BITS - bits);
  pt_expr *whole = pt_cast(value->type, pt_with(PT_OP_SHR, exponent, EXPONENT_FRACTION_BITS));
  /* A chord is off by an eighth of its length squared; the rest is the exponent's rounding. */
  double relative_error = pow(M_LN2 / segments, 2) / 7 + ldexp(1.5, -EXPONENT_FRACTION_BITS);
  return (fixed_exponential){
      .value = pt_binary(PT_OP_SHR, value, whole), .error = 1, .relative_error = relative_error};
}

/* A distance is negative only for a masked key, whose result is dropped. */
static fixed_exponential exponential_of(const pt_node *node, pt_expr *distance, double scale,
                                        int bits, pt_precision precision) {
  /* From here on it is 0. One instruction clamps to the numbers below a power of two. */
  double last = exp2(ceil(log2(ceil((bits + 2) * M_LN2 / scale) + 1))) - 1;
  pt_expr *steps = pt_with(PT_OP_MAX, distance, 0);
  if (last < steps->range.high)
    steps = pt_with(PT_OP_MIN, steps, (int64_t)last);
  if (steps->range.high - steps->range.low < TABLE_ENTRIES)
    return exponential_from_table(steps, scale, bits);
  /* In a longer row, the larger errors of two tables would add up to too much. */
  if (steps->range.high < TWO_TABLE_STEPS && pt_row_bits(node) <= TWO_TABLE_ROW_BITS)
    return exponential_from_two_tables(steps, scale, bits);
  return exponential_by_shift(steps, scale, bits, precision == PT_CHEAP ? 8 : 10);
}

/* Each class adds its rounding error to a sum that may be as small as 1, so more need more bits. */
static int exponential_bits(const pt_node *node, pt_precision precision) {
  int classes = pt_row_bits(node);
  if (precision == PT_CHEAP)
    return 20;
  return classes <= 12 ? PT_WORD_BITS : (int)fmin(classes + 20, 61 - classes);
}

/* The model rounds each dequantized value to a float, which moves a large logit visibly. A wider
 * integer is a sum, whose rounding the model leaves open. */
static double logit_error(const pt_form *input) {
  pt_range steps = input->terms[0].integer->range;
  bool is_rounded = input->roundings > 0 && steps.high - steps.low <= UINT16_MAX;
  return pt_form_error(input, INFINITY) +
         (is_rounded ? ldexp(pt_magnitude(pt_form_range(input)), -24) : 0);
}

/* An exponential over the sum of its row's, in some unit, and the errors of that quotient alone. */
typedef struct {
  pt_expr *value;
  double unit, error, relative_error;
} fixed_share;

/* From 2^-bits to twice that. If it is the next quantizer's step over a power of two, a shift is
 * all that is left for that to do. */
static double unit_for(double next_step, int bits) {
  return next_step > 0 ? ldexp(next_step, -ilogb(next_step) - bits) : ldexp(1, -bits);
}

/* Two factors of 15 bits give a word. */
static fixed_share short_share(const pt_node *node, pt_expr *power, pt_expr *sum, int bits,
                               double next_step) {
  enum { FACTOR_BITS = PT_WORD_BITS / 2 };
  double unit = unit_for(next_step, PT_WORD_BITS);
  pt_expr *divisor = pt_with(PT_OP_SHR, pt_wide(sum), bits - FACTOR_BITS);
  pt_expr *dividend = pt_with(PT_OP_ADD, pt_with(PT_OP_SHR, divisor, 1), llrint(1 / unit));
  pt_expr *reciprocal = pt_with(PT_OP_MIN, pt_div(dividend, divisor), 1 << FACTOR_BITS);
  return (fixed_share){.value = pt_exact(PT_OP_MUL, pt_with(PT_OP_SHR, power, bits - FACTOR_BITS),
                                         pt_row_value(node, pt_cast(PT_I32, reciprocal))),
                       .unit = unit,
                       .error = ldexp(2, -FACTOR_BITS),
                       .relative_error = ldexp(1.01, -FACTOR_BITS)};
}

static fixed_share long_share(const pt_node *node, pt_expr *power, pt_expr *sum, int bits,
                              double next_step) {
  enum { RESULT_BITS = PT_WORD_BITS - 1, DROPPED_BITS = 2 * PT_WORD_BITS - RESULT_BITS };
  double unit = unit_for(next_step, RESULT_BITS);
  pt_expr *reciprocal = pt_div(pt_real(sum->graph, PT_I64, ldexp(1 / unit, DROPPED_BITS)),
                               pt_with(PT_OP_SHR, pt_wide(sum), bits - PT_WORD_BITS));
  pt_expr *product = pt_exact(PT_OP_MUL, pt_with(PT_OP_SHR, power, bits - PT_WORD_BITS),
                              pt_row_value(node, pt_cast(PT_I32, reciprocal)));
  return (fixed_share){.value = pt_cast(PT_I32, pt_with(PT_OP_SHR, pt_wide(product), DROPPED_BITS)),
                       .unit = unit,
                       .error = ldexp(2, -PT_WORD_BITS) + 1.5 * unit};
}

/* How far each score lies below the highest of its row that the mask lets through. Where the mask
 * covers the whole row, and nothing of the scores is left in the floats, all lie level. */
static pt_expr *distance_below(const pt_node *node, pt_expr *x, pt_visibility seen,
                               bool drowns_scores) {
  pt_expr *counted = pt_select(seen.is_visible, x, pt_like(x, x->range.low));
  pt_expr *most = pt_reduce_axes(PT_OP_REDUCE_MAX, counted, node->output->shape, node->role.axes);
  if (drowns_scores)
    most = pt_select(seen.keeps_scores, most, pt_like(x, x->range.low));
  return pt_exact(PT_OP_SUB, pt_row_value(node, most), x);
}

const pt_form *pt_softmax_form(const pt_node *node, pt_softmax_input given,
                               pt_precision precision) {
  enum { NO_SHARE = 64 /* a logit this far below another has none */ };
  const pt_form *input = given.scores;
  input = input && input->quantized && !input->has_poles ? pt_form_uniform(input, PT_WORD_BITS - 1)
                                                         : NULL;
  if (!input)
    return NULL;
  pt_graph *graph = node->output->graph;
  pt_score_mask mask = given.mask;
  double largest = pt_magnitude(pt_form_range(input));
  if (mask.level && mask.unit < 2 * largest + NO_SHARE)
    return NULL;
  pt_visibility seen = {.is_visible = pt_integer(graph, PT_BOOL, true)};
  if (mask.level)
    seen = pt_store_visibility(node, mask.level, given.stored_masks);
  pt_expr *x = pt_row_integers(node, input);
  double half_last_place = exp2(logb(mask.unit) - 24);
  bool drowns_scores = mask.level && (mask.replaces || largest < half_last_place);
  int bits = exponential_bits(node, precision);
  fixed_exponential e = exponential_of(node, distance_below(node, x, seen, drowns_scores),
                                       pt_known_range(input->terms[0].scale).low, bits, precision);
  e.value = pt_select(seen.is_visible, e.value, pt_like(e.value, 0));

  /* The largest element alone gives the sum this much, and saying so bounds the reciprocal. */
  pt_expr *sum = pt_exact(PT_OP_MAX, pt_row_sum(node, e.value), pt_wide_power(graph, bits));
  fixed_share share = precision == PT_CHEAP ? short_share(node, e.value, sum, bits, given.next_step)
                                            : long_share(node, e.value, sum, bits, given.next_step);
  double of_sum = ldexp(e.error * (pt_row_length(node) - 1), -bits);
  return pt_row_form(
      share.value, pt_real(graph, PT_F64, share.unit), ldexp(e.error, -bits) + share.error,
      of_sum + share.relative_error + 2 * e.relative_error + expm1(2 * logit_error(input)));
}
