/* Normalization in integers: (x - mean) / sqrt(variance + epsilon) along a row. The cheap form sums
 * x and its square in one pass. The precise one sums the squares about the mean in a second pass,
 * and gives each row an exponent of its own. Both take one root and one division for each row. */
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

/* With n elements in a row, the result is (n * x - sum) / sqrt(n * squares - sum^2 + epsilon). */
static const pt_form *normalized_in_one_pass(const pt_node *node, const pt_form *input) {
  enum { RESULT_BITS = 16 };
  double length = pt_row_length(node);
  int bits = 28 - ilogb(length);
  input = bits >= 8 ? pt_form_uniform(input, bits) : NULL;
  if (!input)
    return NULL;
  pt_graph *graph = node->output->graph;
  pt_expr *x = pt_row_integers(node, input);
  pt_expr *count = pt_real(graph, PT_I64, length), *sum = pt_row_sum(node, x);
  pt_expr *squares = pt_exact(PT_OP_MUL, pt_row_sum(node, pt_exact(PT_OP_MUL, x, x)), count);
  pt_expr *spread = pt_wide(pt_exact(PT_OP_SUB, squares, pt_exact(PT_OP_MUL, sum, sum)));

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
  pt_expr *root = pt_max(pt_square_root(spread), pt_wide_power(graph, fraction));
  int precision = ilogb(largest + 1) / 2 + RESULT_BITS + 2;
  pt_expr *reciprocal = pt_div(pt_wide_power(graph, precision + fraction), root);
  reciprocal = pt_row_value(node, pt_cast(precision < 31 ? PT_I32 : PT_I64, reciprocal));

  pt_expr *centred = pt_exact(PT_OP_SUB, pt_exact(PT_OP_MUL, x, count), sum);
  pt_expr *result =
      pt_with(PT_OP_SHR, pt_mul(pt_wide(centred), pt_wide(reciprocal)), precision - RESULT_BITS);
  pt_expr *limit = pt_like(result, ceil(ldexp(sqrt(length), RESULT_BITS)));
  double of_input = magnified_error(node, input);
  double of_root = ldexp(2, -fraction) / sqrt(fmax(length - 1 + epsilon, 1));
  return pt_row_form(pt_cast(PT_I32, pt_clamp(result, pt_neg(limit), limit)),
                     pt_fraction_scale(graph, RESULT_BITS), ldexp(2, -RESULT_BITS) + 2 * of_input,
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
  wide_real epsilon = {pt_wide(pt_known_integers(domain, mantissas)),
                       pt_wide(pt_known_integers(domain, exponents))};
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
  mean = pt_row_value(node, pt_cast(x->type, pt_with(PT_OP_ADD, mean, least)));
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
  return (wide_real){total, exponent};
}

/* A scale and an offset that are the same all along a row drop out, so the integers stay exact. */
static const pt_form *on_one_grid_a_row(const pt_node *node, const pt_form *input) {
  const pt_form *single = pt_form_single(input);
  bool suits = single && !(pt_form_known_variables(single) & node->role.axes) &&
               pt_magnitude(single->terms[0].integer->range) <= ldexp(1, PT_WORD_BITS);
  return suits ? single : pt_form_uniform(input, PT_WORD_BITS - 1);
}

/* Each row has an exponent of its own, so a quiet one keeps as many bits as a loud one. */
static const pt_form *normalized_in_two_passes(const pt_node *node, const pt_form *input) {
  input = on_one_grid_a_row(node, input);
  if (!input)
    return NULL;
  pt_graph *graph = node->output->graph;
  pt_expr *x = pt_row_integers(node, input), *scale = input->terms[0].scale;
  double length = pt_row_length(node), width = x->range.high - x->range.low;
  int bits = pt_row_bits(node);
  double limit = ldexp(1, 120 - 2 * bits);
  bool is_limited = false;
  wide_real epsilon = row_epsilon(node, scale, limit, &is_limited);
  if (!epsilon.mantissa || length * width * width > limit || x->op == PT_OP_CONSTANT)
    return NULL;
  pt_expr *sum = pt_row_sum(node, x);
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
