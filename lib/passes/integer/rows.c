#include "passes/integer/rows.h"

#include "ops/quantized.h"
#include "ops/reduction.h"
#include "passes/integer/grid.h"
#include "passes/integer/layers.h"
#include "passes/tables/lookup.h"

enum { TABLE_ENTRIES = 256, EXPONENT_FRACTION_BITS = 24, WORD_BITS = 30, LOW_SQUARE_BITS = 31 };

/* A rule over the reduced shape, stored, and read back at the position of each element. */
static pt_expr *per_row(const pt_node *node, pt_expr *rule) {
  pt_shape shape = node->output->shape;
  pt_tensor *rows = pt_compute(rule->type, pt_reduced_shape(shape, node->role.axes), rule);
  return pt_load_broadcast(rows, pt_axes(rule->graph, shape));
}

static double row_length(const pt_node *node) {
  pt_shape shape = node->output->shape;
  int64_t length = pt_shape_count(shape) / pt_shape_count(pt_reduced_shape(shape, node->role.axes));
  return (double)length;
}

/* The least power of two that is not below the length. */
static int row_bits(const pt_node *node) { return (int)ceil(log2(row_length(node))); }

static pt_expr *row_sum(const pt_node *node, pt_expr *term) {
  bool narrow = pt_magnitude(term->range) * row_length(node) <= INT32_MAX;
  return per_row(node, pt_reduce_axes(PT_OP_REDUCE_SUM, pt_cast(narrow ? PT_I32 : PT_I64, term),
                                      node->output->shape, node->role.axes));
}

static pt_expr *stored_integers(const pt_node *node, const pt_form *input) {
  return pt_element(pt_store_integers(input->terms[0].integer, node->output->shape));
}

static pt_expr *power_of_two(pt_graph *graph, int exponent) {
  return pt_integer(graph, PT_I64, INT64_C(1) << exponent);
}

static pt_expr *wide(pt_expr *x) { return pt_cast(PT_I64, x); }

static const pt_form *approximation(pt_expr *integer, pt_expr *scale, double error,
                                    double relative_error) {
  if (!(isfinite(error) && relative_error < 0.125))
    return NULL;
  return pt_form_of(
      integer, scale,
      &(pt_form){
          .quantized = true, .lossy = true, .error = error, .relative_error = relative_error});
}

static pt_expr *fraction_scale(pt_graph *graph, int bits) {
  return pt_real(graph, PT_F64, ldexp(1, -bits));
}

/* 2^bits * exp(-scale * steps) */
typedef struct {
  pt_expr *value;
  double error, relative_error;
} exponential;

static exponential exponential_from_table(pt_expr *steps, double scale, int bits) {
  int64_t *values = PT_NEW_ARRAY(steps->graph->ctx, int64_t, TABLE_ENTRIES);
  for (int i = 0; i < TABLE_ENTRIES; i++)
    values[i] = llrint(ldexp(exp(-scale * (double)(steps->range.low + i)), bits));
  return (exponential){pt_table_entry(steps, steps->range, values), 0.5, 0};
}

/* As a power of two: the whole part of its exponent is a shift, and the fraction is interpolated.
 * Unlike the error of a line through exp itself, this one shrinks with the value. */
static exponential exponential_by_shift(pt_expr *steps, double scale, int bits, int segment_bits) {
  pt_graph *graph = steps->graph;
  double rate = ldexp(scale * M_LOG2E, EXPONENT_FRACTION_BITS);
  int shift = (int)fmin(WORD_BITS - 1 - logb(rate), 62);
  pt_expr *exponent = pt_with(PT_OP_MUL, wide(steps), llrint(ldexp(rate, shift)));
  exponent = pt_cast(PT_I32, pt_with(PT_OP_SHR, exponent, shift));

  int segments = 1 << segment_bits;
  int64_t *values = PT_NEW_ARRAY(graph->ctx, int64_t, segments + 1);
  for (int i = 0; i <= segments; i++)
    values[i] = llrint(exp2(WORD_BITS - (double)i / segments));
  pt_expr *fraction = pt_with(PT_OP_AND, exponent, (1 << EXPONENT_FRACTION_BITS) - 1);
  pt_expr *value = pt_table_line(fraction, EXPONENT_FRACTION_BITS, values, segment_bits);
  value = pt_cast(PT_I32, pt_clamp(value, pt_like(value, 0), pt_like(value, 1 << WORD_BITS)));
  if (bits > WORD_BITS)
    value = pt_with(PT_OP_SHL, wide(value), bits - WORD_BITS);
  else
    value = pt_with(PT_OP_SHR, value, WORD_BITS - bits);
  pt_expr *whole = pt_cast(value->type, pt_with(PT_OP_SHR, exponent, EXPONENT_FRACTION_BITS));
  /* A chord is off by an eighth of its length squared; the rest is the exponent's rounding. */
  double relative_error = pow(M_LN2 / segments, 2) / 7 + ldexp(1.5, -EXPONENT_FRACTION_BITS);
  return (exponential){pt_binary(PT_OP_SHR, value, whole), 1, relative_error};
}

static exponential exponential_of(pt_expr *steps, double scale, int bits, pt_precision precision) {
  double last = ceil((bits + 2) * M_LN2 / scale); /* from here on it is 0 */
  if (steps->range.high - steps->range.low >= TABLE_ENTRIES && last < steps->range.high)
    steps = pt_with(PT_OP_MIN, steps, (int64_t)last);
  if (steps->range.high - steps->range.low < TABLE_ENTRIES)
    return exponential_from_table(steps, scale, bits);
  return exponential_by_shift(steps, scale, bits, precision == PT_CHEAP ? 8 : 10);
}

/* Every class adds its rounding error to a sum that may be as small as 1, so more need more bits.
 */
static int exponential_bits(const pt_node *node, pt_precision precision) {
  int classes = row_bits(node);
  if (precision == PT_CHEAP)
    return 20;
  return classes <= 12 ? WORD_BITS : (int)fmin(classes + 20, 61 - classes);
}

/* The model rounds each dequantized value to a float, which moves a large logit visibly. A wider
 * integer is a sum, whose rounding the model leaves open. */
static double logit_error(const pt_form *input) {
  pt_range steps = input->terms[0].integer->range;
  bool is_rounded = input->roundings > 0 && steps.high - steps.low <= UINT16_MAX;
  return pt_form_error(input, INFINITY) +
         (is_rounded ? ldexp(pt_magnitude(pt_form_range(input)), -24) : 0);
}

const pt_form *pt_softmax_form(const pt_node *node, const pt_form *input, pt_precision precision) {
  input =
      input && input->quantized && !input->has_poles ? pt_form_uniform(input, WORD_BITS - 1) : NULL;
  if (!input)
    return NULL;
  pt_graph *graph = node->output->graph;
  pt_expr *x = stored_integers(node, input);
  pt_expr *most =
      per_row(node, pt_reduce_axes(PT_OP_REDUCE_MAX, x, node->output->shape, node->role.axes));
  pt_expr *below = pt_with(PT_OP_MAX, pt_exact(PT_OP_SUB, most, x), 0);
  int bits = exponential_bits(node, precision);
  exponential e = exponential_of(below, pt_known_range(input->terms[0].scale).low, bits, precision);

  /* The largest element alone gives the sum this much, and saying so bounds the reciprocal. */
  pt_expr *sum = pt_exact(PT_OP_MAX, row_sum(node, e.value), power_of_two(graph, bits));
  int kept = (int)fmin(bits, WORD_BITS), result_bits = precision == PT_CHEAP ? 24 : WORD_BITS - 1;
  pt_expr *reciprocal =
      pt_div(power_of_two(graph, kept + WORD_BITS), pt_with(PT_OP_SHR, wide(sum), bits - kept));
  pt_expr *product = pt_exact(PT_OP_MUL, pt_with(PT_OP_SHR, e.value, bits - kept),
                              per_row(node, pt_cast(PT_I32, reciprocal)));
  pt_expr *share =
      pt_cast(PT_I32, pt_with(PT_OP_SHR, wide(product), kept + WORD_BITS - result_bits));
  double error = ldexp(e.error, -bits) + ldexp(3, -WORD_BITS) + ldexp(1, -result_bits);
  double of_sum = ldexp(e.error * (row_length(node) - 1), -bits);
  return approximation(share, fraction_scale(graph, result_bits), error,
                       of_sum + 2 * e.relative_error + expm1(2 * logit_error(input)));
}

/* An error d in each input moves a normalized value y by (2 + |y|) d over the deviation, which only
 * epsilon keeps from zero. Returns that quotient. */
static double magnified_error(const pt_node *node, const pt_form *input) {
  double error = pt_form_error(input, INFINITY);
  return error == 0 ? 0 : error / fmax(sqrt(node->role.epsilon) - 2 * error, 0);
}

/* With n elements in a row, the result is (n * x - sum) / sqrt(n * squares - sum^2 + epsilon). */
static const pt_form *normalized_in_one_pass(const pt_node *node, const pt_form *input) {
  enum { RESULT_BITS = 16 };
  double length = row_length(node);
  int bits = 28 - ilogb(length);
  input = bits >= 8 ? pt_form_uniform(input, bits) : NULL;
  if (!input)
    return NULL;
  pt_graph *graph = node->output->graph;
  pt_expr *x = stored_integers(node, input);
  pt_expr *count = pt_real(graph, PT_I64, length), *sum = row_sum(node, x);
  pt_expr *squares = pt_exact(PT_OP_MUL, row_sum(node, pt_exact(PT_OP_MUL, x, x)), count);
  pt_expr *spread = wide(pt_exact(PT_OP_SUB, squares, pt_exact(PT_OP_MUL, sum, sum)));

  double steps = length / pt_known_range(input->terms[0].scale).low;
  double epsilon = node->role.epsilon * steps * steps;
  double largest = pow(length * pt_magnitude(x->range), 2) + epsilon;
  if (!(largest < 0x1p60))
    return NULL;
  int fraction = (60 - ilogb(largest + 1)) / 2;
  spread = pt_clamp(spread, pt_like(spread, 0), pt_like(spread, largest));
  spread = pt_add(pt_with(PT_OP_SHL, spread, 2 * fraction),
                  pt_like(spread, rint(ldexp(epsilon, 2 * fraction))));
  /* A row that is not constant has a spread of n - 1 or more. */
  pt_expr *root = pt_max(pt_square_root(spread), power_of_two(graph, fraction));
  int precision = ilogb(largest + 1) / 2 + RESULT_BITS + 2;
  pt_expr *reciprocal = pt_div(power_of_two(graph, precision + fraction), root);
  reciprocal = per_row(node, pt_cast(precision < 31 ? PT_I32 : PT_I64, reciprocal));

  pt_expr *centred = pt_exact(PT_OP_SUB, pt_exact(PT_OP_MUL, x, count), sum);
  pt_expr *result =
      pt_with(PT_OP_SHR, pt_mul(wide(centred), wide(reciprocal)), precision - RESULT_BITS);
  pt_expr *limit = pt_like(result, ceil(ldexp(sqrt(length), RESULT_BITS)));
  double of_input = magnified_error(node, input);
  double of_root = ldexp(2, -fraction) / sqrt(fmax(length - 1 + epsilon, 1));
  return approximation(pt_cast(PT_I32, pt_clamp(result, pt_neg(limit), limit)),
                       fraction_scale(graph, RESULT_BITS), ldexp(2, -RESULT_BITS) + 2 * of_input,
                       of_root + of_input);
}

static pt_expr *bit_length(pt_expr *x) { return pt_sub(pt_like(x, 64), pt_unary(PT_OP_CLZ, x)); }

/* x * 2^(bits - exponent), rounded down. */
static pt_expr *aligned(pt_expr *x, int bits, pt_expr *exponent) {
  pt_expr *up = pt_sub(pt_like(exponent, bits), exponent);
  x = pt_binary(PT_OP_SHL, x, pt_with(PT_OP_MAX, up, 0));
  return pt_binary(PT_OP_SHR, x, pt_with(PT_OP_MAX, pt_neg(up), 0));
}

/* mantissa * 2^(exponent - 60) */
typedef struct {
  pt_expr *mantissa, *exponent;
} wide_real;

/* A row's share of epsilon, in squared steps of its input, and no more than `limit`. */
static wide_real row_epsilon(const pt_node *node, pt_expr *scale, double limit, bool *is_limited) {
  pt_context *ctx = scale->graph->ctx;
  const pt_grid *grid = pt_grid_for(scale->graph, &scale, 1);
  if (!grid)
    return (wide_real){0};
  double *mantissas = pt_grid_values(grid, scale);
  double *exponents = PT_NEW_ARRAY(ctx, double, grid->size);
  for (int64_t i = 0; i < grid->size; i++) {
    double share = row_length(node) * node->role.epsilon / (mantissas[i] * mantissas[i]);
    *is_limited |= share > limit && mantissas[i] != 0;
    share = fmin(share, limit);
    exponents[i] = fmax(logb(share) + 1, 0);
    mantissas[i] = floor(ldexp(share, 60 - (int)exponents[i]));
  }
  wide_real epsilon = {wide(pt_grid_integers(grid, mantissas)),
                       wide(pt_grid_integers(grid, exponents))};
  pt_free(ctx, mantissas);
  pt_free(ctx, exponents);
  return epsilon;
}

/* The sum of the squared distances from the mean, plus epsilon, with an even exponent and a
 * mantissa of 57 to 62 bits. The squares are summed exactly, about the integer nearest to the mean,
 * so the correction for the rest takes away half of them at most. */
static wide_real row_spread(const pt_node *node, pt_expr *x, pt_expr *sum, wide_real epsilon) {
  int64_t length = (int64_t)row_length(node), least = (int64_t)x->range.low;
  pt_expr *mean = pt_with(PT_OP_DIV, pt_with(PT_OP_ADD, sum, length / 2 - length * least), length);
  mean = per_row(node, pt_cast(x->type, pt_with(PT_OP_ADD, mean, least)));
  pt_expr *distance = pt_exact(PT_OP_SUB, x, mean);
  pt_expr *square = pt_exact(PT_OP_MUL, distance, distance), *high = pt_like(sum, 0);
  int64_t low_mask = (INT64_C(1) << LOW_SQUARE_BITS) - 1;
  if (pt_magnitude(square->range) * (double)length >= 0x1p62) {
    high = wide(row_sum(node, pt_with(PT_OP_SHR, wide(square), LOW_SQUARE_BITS)));
    square = pt_with(PT_OP_AND, wide(square), low_mask);
  }
  pt_expr *low = wide(row_sum(node, square));
  high = pt_add(high, pt_with(PT_OP_SHR, low, LOW_SQUARE_BITS));
  low = pt_with(PT_OP_AND, low, low_mask);

  pt_expr *exponent = pt_select(pt_with(PT_OP_EQ, high, 0), bit_length(low),
                                pt_with(PT_OP_ADD, bit_length(high), LOW_SQUARE_BITS));
  exponent = pt_with(PT_OP_ADD, pt_max(exponent, epsilon.exponent), 1);
  exponent = wide(per_row(node, pt_cast(PT_I32, pt_with(PT_OP_AND, exponent, 126))));

  int fraction = 61 - row_bits(node);
  pt_expr *rest = pt_sub(sum, pt_with(PT_OP_MUL, wide(mean), length));
  pt_expr *excess = pt_mul(rest, pt_with(PT_OP_DIV, pt_with(PT_OP_SHL, rest, fraction), length));
  pt_expr *total =
      pt_add(aligned(high, 60 + LOW_SQUARE_BITS, exponent), aligned(low, 60, exponent));
  total = pt_sub(total, aligned(excess, 60 - fraction, exponent));
  total = pt_add(total, aligned(epsilon.mantissa, 0, pt_sub(exponent, epsilon.exponent)));
  return (wide_real){total, exponent};
}

/* A scale and an offset that are the same all along a row drop out, so the integers stay exact. */
static const pt_form *on_one_grid_a_row(const pt_node *node, const pt_form *input) {
  const pt_form *single = pt_form_single(input);
  bool suits = single && !(pt_form_known_variables(single) & node->role.axes) &&
               pt_magnitude(single->terms[0].integer->range) <= ldexp(1, WORD_BITS);
  return suits ? single : pt_form_uniform(input, WORD_BITS - 1);
}

/* Each row has an exponent of its own, so a quiet one keeps as many bits as a loud one. */
static const pt_form *normalized_in_two_passes(const pt_node *node, const pt_form *input) {
  input = on_one_grid_a_row(node, input);
  if (!input)
    return NULL;
  pt_graph *graph = node->output->graph;
  pt_expr *x = stored_integers(node, input), *scale = input->terms[0].scale;
  double length = row_length(node), width = x->range.high - x->range.low;
  int bits = row_bits(node);
  double limit = ldexp(1, 120 - 2 * bits);
  bool is_limited = false;
  wide_real epsilon = row_epsilon(node, scale, limit, &is_limited);
  if (!epsilon.mantissa || length * width * width > limit || x->op == PT_OP_CONSTANT)
    return NULL;
  pt_expr *sum = row_sum(node, x);
  wide_real spread = row_spread(node, x, wide(sum), epsilon);
  pt_expr *root = pt_max(pt_square_root(spread.mantissa), pt_real(graph, PT_I64, 0x1.6p28));
  pt_expr *reciprocal = per_row(node, pt_cast(PT_I32, pt_div(power_of_two(graph, 59), root)));

  pt_expr *centred =
      pt_exact(PT_OP_SUB, pt_exact(PT_OP_MUL, x, pt_real(graph, PT_I64, length)), sum);
  pt_expr *up = pt_sub(pt_like(root, 62 - bits), pt_with(PT_OP_SHR, spread.exponent, 1));
  centred = pt_with(PT_OP_SHR, pt_binary(PT_OP_SHL, wide(centred), pt_with(PT_OP_MAX, up, 0)), 32);
  pt_expr *result = pt_with(PT_OP_SHR, pt_mul(centred, wide(reciprocal)), WORD_BITS);
  pt_expr *most = power_of_two(graph, WORD_BITS - 1);
  result = pt_cast(PT_I32, pt_clamp(result, pt_neg(most), most));

  double unit = ldexp(1, bits - (WORD_BITS - 1)) / sqrt(length);
  double of_input = magnified_error(node, input);
  double of_limit = is_limited ? width * sqrt(length / limit) : 0;
  pt_expr *zero = pt_like(scale, 0);
  scale = pt_select(pt_lt(zero, scale), pt_like(scale, unit),
                    pt_select(pt_lt(scale, zero), pt_like(scale, -unit), zero));
  return approximation(result, pt_known_simplified(scale), 3 * unit + 2 * of_input + of_limit,
                       0x1p-26 + of_input);
}

const pt_form *pt_normalized_form(const pt_node *node, const pt_form *input,
                                  pt_precision precision) {
  if (!input || !input->quantized || input->has_poles || !(node->role.epsilon >= 0))
    return NULL;
  return precision == PT_CHEAP ? normalized_in_one_pass(node, input)
                               : normalized_in_two_passes(node, input);
}
