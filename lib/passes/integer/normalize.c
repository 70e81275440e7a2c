/* Normalization in integers: (x - mean) / sqrt(variance + epsilon) along a row. The cheap form sums
 * x and its square in one pass. The precise one sums the squares about the mean in a second pass,
 * and gives each row an exponent of its own. Both take one inverse root for each row.
 * An RMS normalization is the same with the number 0 in place of the mean. */
#include "passes/integer/rows.h"

#include "ops/integer.h"
#include "passes/integer/known.h"

/* Squares whose sum may pass 64 bits are summed in two parts, which meet at this bit. */
enum { LOW_SQUARE_BITS = 31 };

/* An error d in each input moves a normalized value y by (2 + |y|) d over the deviation, which only
 * epsilon keeps from zero. Returns that quotient. */
static double magnified_error(const pt_node *node, const pt_form *input) {
  double error = pt_form_error(input, INFINITY);
  return error == 0 ? 0 : error / fmax(sqrt(node->role.epsilon) - 2 * error, 0);
}

static bool takes_mean(const pt_node *node) { return node->role.kind == PT_ROLE_NORMALIZE; }

/* mantissa * 2^(exponent - 60) */
typedef struct {
  pt_expr *mantissa, *exponent;
} wide_real;

static pt_expr *high_word(pt_expr *a, pt_expr *b) {
  return pt_cast(PT_I32, pt_with(PT_OP_SHR, pt_mul(pt_wide(a), pt_wide(b)), 32));
}

/* Of an i64 from 1 to 2^62, with an i32 mantissa of 2^29 to 2^30. The first guess is a line, and
 * within 8.6%. Each of Newton's steps takes an error e to 1.5 e^2, and needs no division. */
static const double inverse_root_error = 0x1p-22;

static wide_real inverse_root(pt_expr *x) {
  pt_expr *zeros = pt_with(PT_OP_SUB, pt_cast(PT_I32, pt_unary(PT_OP_CLZ, x)), 2);
  pt_expr *half = pt_with(PT_OP_SHR, pt_with(PT_OP_MAX, zeros, 0), 1);
  pt_expr *leading = pt_binary(PT_OP_SHL, x, pt_wide(pt_add(half, half)));
  leading = pt_cast(PT_I32, pt_with(PT_OP_SHR, leading, 31)); /* 1/4 to 1, in units of 2^-31 */
  pt_expr *y =
      pt_sub(pt_like(half, ldexp(2.134, 29)), high_word(leading, pt_like(half, ldexp(1.22, 30))));
  for (int step = 0; step < 3; step++) {
    pt_expr *lack = pt_sub(pt_like(y, 1 << 25), high_word(high_word(leading, y), y));
    y = pt_add(y, high_word(y, pt_with(PT_OP_SHL, lack, 6)));
  }
  return (wide_real){.mantissa = pt_clamp(y, pt_like(y, 0), pt_like(y, 1 << 30)), .exponent = half};
}

/* With n elements in a row, the result is (n * x - centre) / sqrt(spread). */
typedef struct {
  const pt_node *node;
  pt_expr *x, *centre;
  pt_expr *spread; /* with epsilon, at least 1, in units of 4^-fraction */
  int fraction;
  int point; /* a word holds every result, with so many bits behind the point */
} row_sums;

/* A result, with the error of its own roundings. */
typedef struct {
  pt_expr *value;
  int point;
  double error_units;
} fixed_result;

/* For what both values of a pt_row_pair are made from. */
static pt_expr *stored_unless_dense(const pt_node *node, pt_expr *rule) {
  return pt_has_dense_rows(node) ? rule : pt_row_value(node, rule);
}

/* x * gain - offset, with both of these made for each row. The product may wrap, since the
 * difference is known to fit. */
static fixed_result scaled_by_one_product(const row_sums *row) {
  wide_real inverse = inverse_root(row->spread);
  pt_expr *down =
      pt_sub(pt_like(inverse.exponent, 60 - row->point - row->fraction), inverse.exponent);
  pt_expr *factor = pt_with(PT_OP_SHL, pt_wide(inverse.mantissa), 32);
  factor = stored_unless_dense(row->node, pt_binary(PT_OP_SHR, factor, pt_wide(down)));
  pt_expr *gain = high_word(factor, pt_like(factor, pt_row_length(row->node)));
  pt_expr *offset = high_word(factor, pt_neg(row->centre));
  pt_row_pair(row->node, &gain, &offset);
  return (fixed_result){.value = pt_add(pt_mul(pt_cast(PT_I32, row->x), gain), offset),
                        .point = row->point,
                        .error_units = pt_magnitude(row->x->range) + 2};
}

/* For a wide x, which would magnify the rounding of a gain: the distance from the centre is shifted
 * up to fill a word, and the high word of its product with the inverse root is taken. */
static fixed_result scaled_by_long_product(const row_sums *row) {
  const pt_node *node = row->node;
  wide_real inverse = inverse_root(stored_unless_dense(node, row->spread));
  pt_expr *up = pt_with(PT_OP_ADD, inverse.exponent, row->point + row->fraction - 31);
  pt_expr *factor = pt_binary(PT_OP_SHR, inverse.mantissa, pt_with(PT_OP_MAX, pt_neg(up), 0));
  pt_expr *distance =
      pt_sub(pt_with(PT_OP_MUL, pt_cast(PT_I32, row->x), llrint(pt_row_length(node))),
             pt_cast(PT_I32, row->centre));
  pt_row_pair(node, &factor, &up);
  factor = pt_clamp(factor, pt_like(factor, 0), pt_like(factor, 1 << 30)); /* to show its range */
  pt_expr *raised = pt_binary(PT_OP_SHL, distance, pt_clamp(up, pt_like(up, 0), pt_like(up, 31)));
  return (fixed_result){
      .value = high_word(raised, factor), .point = row->point - 3, .error_units = 2};
}

static const pt_form *normalized_in_one_pass(const pt_node *node, const pt_form *input) {
  enum { SHORT_INPUT = 512 };
  double length = pt_row_length(node);
  int bits = 28 - ilogb(length);
  input = bits >= 8 ? pt_form_uniform(input, bits) : NULL;
  if (!input)
    return NULL;
  pt_graph *graph = node->output->graph;
  pt_expr *zero = pt_real(graph, PT_F64, 0);
  zero = takes_mean(node) ? zero : pt_form_steps(pt_form_known(zero), input);
  if (!zero)
    return NULL;
  row_sums row = {.node = node, .x = pt_row_integers(node, input)};
  pt_expr *count = pt_real(graph, PT_I64, length), *sum = pt_sum_over_row(node, row.x);
  bool is_short = pt_magnitude(row.x->range) <= SHORT_INPUT;
  sum = is_short ? stored_unless_dense(node, sum) : pt_row_value(node, sum);
  row.centre = takes_mean(node) ? sum : pt_exact(PT_OP_MUL, zero, count);
  pt_expr *squares =
      stored_unless_dense(node, pt_sum_over_row(node, pt_exact(PT_OP_MUL, row.x, row.x)));
  pt_expr *cross =
      takes_mean(node) ? sum : pt_exact(PT_OP_SUB, pt_exact(PT_OP_ADD, sum, sum), row.centre);
  pt_expr *spread = pt_wide(pt_exact(PT_OP_SUB, pt_exact(PT_OP_MUL, squares, count),
                                     pt_exact(PT_OP_MUL, row.centre, cross)));

  double steps = length / pt_known_range(input->terms[0].scale).low;
  double epsilon = node->role.epsilon * steps * steps;
  double reach = length * (pt_magnitude(row.x->range) + pt_magnitude(zero->range));
  double largest = reach * reach + epsilon;
  if (!(largest < 0x1p60))
    return NULL;
  row.fraction = (60 - ilogb(largest + 1)) / 2;
  spread = pt_clamp(spread, pt_like(spread, 0), pt_like(spread, largest));
  spread = pt_add(pt_with(PT_OP_SHL, spread, 2 * row.fraction),
                  pt_like(spread, ceil(ldexp(epsilon, 2 * row.fraction))));
  /* A row whose results are not all 0 has a spread of n - 1 or more. */
  row.spread = pt_max(spread, pt_wide_power(graph, 2 * row.fraction));
  row.point = 30 - ilogb(1.001 * sqrt(takes_mean(node) ? fmax(length - 1, 1) : length));

  fixed_result result = is_short ? scaled_by_one_product(&row) : scaled_by_long_product(&row);
  double of_input = magnified_error(node, input);
  double of_epsilon = ldexp(1, -2 * row.fraction) / fmax(length - 1 + epsilon, 1);
  return pt_row_form(result.value, pt_fraction_scale(graph, result.point),
                     ldexp(result.error_units, -result.point) + 2 * of_input,
                     inverse_root_error + of_epsilon + of_input);
}

static pt_expr *bit_length(pt_expr *x) { return pt_sub(pt_like(x, 64), pt_unary(PT_OP_CLZ, x)); }

/* x * 2^(bits - exponent), rounded down. */
static pt_expr *aligned(pt_expr *x, int bits, pt_expr *exponent) {
  pt_expr *up = pt_sub(pt_like(exponent, bits), exponent);
  x = pt_binary(PT_OP_SHL, x, pt_with(PT_OP_MAX, up, 0));
  return pt_binary(PT_OP_SHR, x, pt_with(PT_OP_MAX, pt_neg(up), 0));
}

/* A row's share of epsilon, in squared steps of its input, and no more than `limit`. */
static wide_real row_epsilon(const pt_node *node, pt_expr *scale, double limit, bool *is_limited) {
  pt_context *ctx = scale->graph->ctx;
  const pt_domain *domain = pt_domain_of(scale->graph, &scale, 1);
  if (!domain)
    return (wide_real){0};
  double *mantissas = pt_known_values(domain, scale);
  double *exponents = PT_NEW_ARRAY(ctx, double, domain->size);
  for (int64_t i = 0; i < domain->size; i++) {
    double share = pt_row_length(node) * node->role.epsilon / (mantissas[i] * mantissas[i]);
    *is_limited |= share > limit && mantissas[i] != 0;
    share = fmin(share, limit);
    exponents[i] = fmax(logb(share) + 1, 0);
    mantissas[i] = floor(ldexp(share, 60 - (int)exponents[i]));
  }
  wide_real epsilon = {.mantissa = pt_wide(pt_known_integers(domain, mantissas)),
                       .exponent = pt_wide(pt_known_integers(domain, exponents))};
  pt_free(ctx, mantissas);
  pt_free(ctx, exponents);
  return epsilon;
}

/* The sum of the squared distances from the mean, plus epsilon, with an even exponent and a
 * mantissa of 57 to 62 bits. The squares are summed exactly, about the integer nearest to the mean,
 * so the correction for the rest takes away half of them at most. */
static wide_real row_spread(const pt_node *node, pt_expr *x, pt_expr *sum, wide_real epsilon) {
  int64_t length = (int64_t)pt_row_length(node), least = (int64_t)x->range.low;
  pt_expr *mean = pt_with(PT_OP_DIV, pt_with(PT_OP_ADD, sum, length / 2 - length * least), length);
  mean = takes_mean(node) ? pt_row_value(node, pt_cast(x->type, pt_with(PT_OP_ADD, mean, least)))
                          : sum;
  pt_expr *distance = pt_exact(PT_OP_SUB, x, mean);
  pt_expr *square = pt_exact(PT_OP_MUL, distance, distance), *high = pt_like(sum, 0);
  int64_t low_mask = (INT64_C(1) << LOW_SQUARE_BITS) - 1;
  if (pt_magnitude(square->range) * (double)length >= 0x1p62) {
    high = pt_wide(pt_row_sum(node, pt_with(PT_OP_SHR, pt_wide(square), LOW_SQUARE_BITS)));
    square = pt_with(PT_OP_AND, pt_wide(square), low_mask);
  }
  pt_expr *low = pt_wide(pt_row_sum(node, square));
  high = pt_add(high, pt_with(PT_OP_SHR, low, LOW_SQUARE_BITS));
  low = pt_with(PT_OP_AND, low, low_mask);

  pt_expr *exponent = pt_select(pt_with(PT_OP_EQ, high, 0), bit_length(low),
                                pt_with(PT_OP_ADD, bit_length(high), LOW_SQUARE_BITS));
  exponent = pt_with(PT_OP_ADD, pt_max(exponent, epsilon.exponent), 1);
  exponent = pt_wide(pt_row_value(node, pt_cast(PT_I32, pt_with(PT_OP_AND, exponent, 126))));

  int fraction = 61 - pt_row_bits(node);
  pt_expr *rest = pt_sub(sum, pt_with(PT_OP_MUL, pt_wide(mean), length));
  pt_expr *excess = pt_mul(rest, pt_with(PT_OP_DIV, pt_with(PT_OP_SHL, rest, fraction), length));
  pt_expr *total =
      pt_add(aligned(high, 60 + LOW_SQUARE_BITS, exponent), aligned(low, 60, exponent));
  total = pt_sub(total, aligned(excess, 60 - fraction, exponent));
  total = pt_add(total, aligned(epsilon.mantissa, 0, pt_sub(exponent, epsilon.exponent)));
  return (wide_real){.mantissa = total, .exponent = exponent};
}

/* A scale that is the same all along a row drops out, as does such an offset with the mean. So the
 * integers stay exact. */
static const pt_form *on_one_grid_a_row(const pt_node *node, const pt_form *input) {
  const pt_form *single = pt_form_single(input);
  bool suits = single && !(pt_form_known_variables(single) & node->role.axes) &&
               pt_magnitude(single->terms[0].integer->range) <= ldexp(1, PT_WORD_BITS);
  return suits ? single : pt_form_uniform(input, PT_WORD_BITS - 1);
}

/* Each row has an exponent of its own, so a quiet one keeps as many bits as a loud one. */
static const pt_form *normalized_in_two_passes(const pt_node *node, const pt_form *input) {
  input = on_one_grid_a_row(node, input);
  input = takes_mean(node) ? input : pt_form_centred(input);
  if (!input)
    return NULL;
  pt_graph *graph = node->output->graph;
  pt_expr *x = pt_row_integers(node, input), *scale = input->terms[0].scale;
  double length = pt_row_length(node),
         width = takes_mean(node) ? x->range.high - x->range.low : pt_magnitude(x->range);
  int bits = pt_row_bits(node);
  double limit = ldexp(1, 120 - 2 * bits);
  bool is_limited = false;
  wide_real epsilon = row_epsilon(node, scale, limit, &is_limited);
  if (!epsilon.mantissa || length * width * width > limit || x->op == PT_OP_CONSTANT)
    return NULL;
  pt_expr *sum = takes_mean(node) ? pt_row_sum(node, x) : pt_integer(graph, PT_I32, 0);
  wide_real spread = row_spread(node, x, pt_wide(sum), epsilon);
  pt_expr *root = pt_max(pt_square_root(spread.mantissa), pt_real(graph, PT_I64, 0x1.6p28));
  pt_expr *reciprocal = pt_row_value(node, pt_cast(PT_I32, pt_div(pt_wide_power(graph, 59), root)));

  pt_expr *centred =
      pt_exact(PT_OP_SUB, pt_exact(PT_OP_MUL, x, pt_real(graph, PT_I64, length)), sum);
  pt_expr *up = pt_sub(pt_like(root, 62 - bits), pt_with(PT_OP_SHR, spread.exponent, 1));
  centred =
      pt_with(PT_OP_SHR, pt_binary(PT_OP_SHL, pt_wide(centred), pt_with(PT_OP_MAX, up, 0)), 32);
  pt_expr *result = pt_with(PT_OP_SHR, pt_mul(centred, pt_wide(reciprocal)), PT_WORD_BITS);
  pt_expr *most = pt_wide_power(graph, PT_WORD_BITS - 1);
  result = pt_cast(PT_I32, pt_clamp(result, pt_neg(most), most));

  double unit = ldexp(1, bits - (PT_WORD_BITS - 1)) / sqrt(length);
  double of_input = magnified_error(node, input);
  double of_limit = is_limited ? width * sqrt(length / limit) : 0;
  pt_expr *zero = pt_like(scale, 0);
  scale = pt_select(pt_lt(zero, scale), pt_like(scale, unit),
                    pt_select(pt_lt(scale, zero), pt_like(scale, -unit), zero));
  return pt_row_form(result, pt_known_simplified(scale), 3 * unit + 2 * of_input + of_limit,
                     0x1p-26 + of_input);
}

const pt_form *pt_normalized_form(const pt_node *node, const pt_form *input,
                                  pt_precision precision) {
  if (!input || !input->quantized || input->has_poles || !(node->role.epsilon >= 0))
    return NULL;
  return precision == PT_CHEAP ? normalized_in_one_pass(node, input)
                               : normalized_in_two_passes(node, input);
}
