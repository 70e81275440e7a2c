#include "passes/integer/layers.h"

#include "graph/match.h"
#include "ops/evaluate.h"
#include "ops/quantized.h"
#include "ops/reduction.h"
#include "passes/integer/curve.h"
#include "passes/integer/grid.h"

enum { EXPONENTIAL_BITS = 20, PROBABILITY_BITS = 30, NORMALIZED_BITS = 16 };

pt_tensor *pt_store_integers(pt_expr *rule, pt_shape shape) {
  pt_expr *stored = rule;
  while (pt_is_lossless_cast(stored) && pt_type_bits(stored->operands[0]->type) >= 8)
    stored = stored->operands[0];
  if (stored->op == PT_OP_LOAD && pt_shape_equal(stored->tensor->shape, shape) &&
      stored == pt_element(stored->tensor))
    return stored->tensor;
  /* What only moves keeps its type, so that a short sum does not pass for a layer's result. */
  bool keeps_type = pt_type_bits(stored->type) == 8 || stored->op == PT_OP_LOAD;
  return pt_compute(keeps_type ? stored->type : pt_type_holding(rule->range), shape, stored);
}

static pt_tensor *store_narrow(pt_expr *rule, pt_shape shape) {
  pt_type type = pt_type_holding(rule->range);
  pt_tensor *stored = pt_store_integers(rule, shape);
  return pt_type_bits(stored->type) > pt_type_bits(type) ? pt_compute(type, shape, rule) : stored;
}

static const pt_form *filters_form(pt_tensor *weights, const pt_form *form) {
  if (form)
    return pt_form_centred(form);
  if (!weights->is_constant)
    return NULL;
  pt_data(weights);
  if (!weights->range.integral || !pt_range_fits(weights->range, PT_I16))
    return NULL;
  return pt_form_of(pt_cast(pt_type_holding(weights->range), pt_element(weights)), NULL, NULL);
}

/* The form of the input, with its integers stored and the one that stands for padding. */
static const pt_form *store_input(const pt_node *node, const pt_form *input, pt_tensor **stored,
                                  int64_t *pad_value) {
  pt_expr *zero = pt_form_steps(pt_form_known(pt_like(input->offset, 0)), input);
  *stored = store_narrow(input->terms[0].integer, node->input->shape);
  if (zero && zero->op == PT_OP_CONSTANT && pt_range_fits(zero->range, (*stored)->type)) {
    *pad_value = zero->constant.i;
  } else if (pt_conv_has_padding(node)) {
    input = pt_form_centred(input);
    *stored = input ? store_narrow(input->terms[0].integer, node->input->shape) : NULL;
  }
  return input;
}

const pt_form *pt_convolution_form(const pt_node *node, const pt_form *input,
                                   const pt_form *weights) {
  input = pt_form_single(input);
  if (!input || input->lossy || pt_form_known_variables(input) || node->conv.pad_value != 0)
    return NULL;
  weights = filters_form(node->conv.weights, weights);
  if (!weights || weights->lossy || weights->terms[0].scale->variables > 1)
    return NULL;
  pt_conv conv = node->conv;
  pt_tensor *stored;
  input = store_input(node, input, &stored, &conv.pad_value);
  if (!input || pt_type_bits(stored->type) > 32)
    return NULL;
  conv.weights = pt_store_integers(weights->terms[0].integer, conv.weights->shape);
  if (conv.weights->is_constant)
    conv.weights = pt_narrowest(conv.weights);

  pt_form kind = {.whole = input->whole && weights->whole,
                  .quantized = input->quantized || weights->quantized};
  pt_expr *channel = pt_axis(stored->graph, 3, node->output->shape.dims[3]);
  pt_expr *scale =
      pt_form_at(weights, (pt_index){4, {channel, channel, channel, channel}})->terms[0].scale;
  const pt_form *sum = pt_form_of(pt_element(pt_conv_sum(stored, conv, node->output->shape)),
                                  pt_mul(scale, input->terms[0].scale), &kind);
  if (pt_is_number(input->offset, 0))
    return sum;
  /* The input's offset adds a multiple of each filter's total. */
  pt_expr *total = pt_load(pt_sum_filters(conv.weights, NULL), PT_AT(channel));
  scale = pt_mul(scale, input->offset);
  return conv.weights->is_constant ? pt_form_shifted(sum, pt_mul(scale, pt_cast(PT_F64, total)))
                                   : pt_form_add(sum, pt_form_of(total, scale, &kind));
}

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

static pt_expr *row_sum(const pt_node *node, pt_expr *term) {
  bool narrow = pt_magnitude(term->range) * row_length(node) <= INT32_MAX;
  return per_row(node, pt_reduce_axes(PT_OP_REDUCE_SUM, pt_cast(narrow ? PT_I32 : PT_I64, term),
                                      node->output->shape, node->role.axes));
}

static pt_expr *power_of_two(pt_graph *graph, int exponent) {
  return pt_integer(graph, PT_I64, INT64_C(1) << exponent);
}

static const pt_form *fraction_form(pt_expr *numerator, int bits) {
  return pt_form_of(numerator, pt_real(numerator->graph, PT_F64, ldexp(1, -bits)),
                    &(pt_form){.quantized = true, .lossy = true});
}

const pt_form *pt_softmax_form(const pt_node *node, const pt_form *input) {
  input = input && input->quantized ? pt_form_uniform(input, 29) : NULL;
  if (!input)
    return NULL;
  pt_graph *graph = node->output->graph;
  pt_shape shape = node->output->shape;
  pt_expr *x = pt_element(pt_store_integers(input->terms[0].integer, shape));
  pt_expr *most = per_row(node, pt_reduce_axes(PT_OP_REDUCE_MAX, x, shape, node->role.axes));
  pt_expr *below = pt_with(PT_OP_MAX, pt_exact(PT_OP_SUB, most, x), 0);
  pt_expr *falling = pt_unary(PT_OP_EXP, pt_neg(pt_curve_variable(graph, PT_F32)));
  pt_curve curve = {pt_form_of(below, input->terms[0].scale, input),
                    pt_with(PT_OP_MUL, falling, 1 << EXPONENTIAL_BITS)};
  pt_expr *exponential =
      pt_curve_round(curve, PT_ROUND_TO_EVEN, (pt_range){0, 1 << EXPONENTIAL_BITS, true}, 8);
  if (!exponential)
    return NULL;

  /* The largest element alone gives the sum this much, and saying so bounds the reciprocal. */
  pt_expr *sum =
      pt_exact(PT_OP_MAX, row_sum(node, exponential), power_of_two(graph, EXPONENTIAL_BITS - 1));
  pt_expr *reciprocal =
      pt_div(power_of_two(graph, EXPONENTIAL_BITS + PROBABILITY_BITS - 1), pt_cast(PT_I64, sum));
  pt_expr *product = pt_exact(PT_OP_MUL, exponential, per_row(node, pt_cast(PT_I32, reciprocal)));
  return fraction_form(pt_cast(PT_I32, pt_with(PT_OP_SHR, product, EXPONENTIAL_BITS + 5)),
                       PROBABILITY_BITS - 6);
}

/* With n elements in a row, the result is (n * x - sum) / sqrt(n * squares - sum^2 + epsilon). */
const pt_form *pt_normalized_form(const pt_node *node, const pt_form *input) {
  double length = row_length(node);
  int bits = 28 - ilogb(length);
  input = input && input->quantized && bits >= 8 ? pt_form_uniform(input, bits) : NULL;
  if (!input)
    return NULL;
  pt_graph *graph = node->output->graph;
  pt_expr *x = pt_element(pt_store_integers(input->terms[0].integer, node->output->shape));
  pt_expr *count = pt_real(graph, PT_I64, length), *sum = row_sum(node, x);
  pt_expr *squares = pt_exact(PT_OP_MUL, row_sum(node, pt_exact(PT_OP_MUL, x, x)), count);
  pt_expr *spread = pt_cast(PT_I64, pt_exact(PT_OP_SUB, squares, pt_exact(PT_OP_MUL, sum, sum)));

  double steps = length / (double)pt_known_range(input->terms[0].scale).low;
  double epsilon = node->role.epsilon * steps * steps;
  double largest = pow(length * pt_magnitude(x->range), 2) + epsilon;
  if (!(epsilon >= 0 && largest < 0x1p60))
    return NULL;
  int fraction = (60 - ilogb(largest + 1)) / 2;
  spread = pt_clamp(spread, pt_like(spread, 0), pt_like(spread, largest));
  spread = pt_add(pt_with(PT_OP_SHL, spread, 2 * fraction),
                  pt_like(spread, rint(ldexp(epsilon, 2 * fraction))));
  /* A row that is not constant has a spread of 1 or more. */
  pt_expr *root = pt_max(pt_square_root(spread), power_of_two(graph, fraction));
  int precision = ilogb(largest + 1) / 2 + NORMALIZED_BITS + 2;
  pt_expr *reciprocal = pt_div(power_of_two(graph, precision + fraction), root);
  reciprocal = per_row(node, pt_cast(precision < 31 ? PT_I32 : PT_I64, reciprocal));

  pt_expr *centred = pt_exact(PT_OP_SUB, pt_exact(PT_OP_MUL, x, count), sum);
  pt_expr *result =
      pt_with(PT_OP_SHR, pt_mul(pt_cast(PT_I64, centred), pt_cast(PT_I64, reciprocal)),
              precision - NORMALIZED_BITS);
  pt_expr *limit = pt_like(result, ceil(ldexp(sqrt(length), NORMALIZED_BITS)));
  return fraction_form(pt_cast(PT_I32, pt_clamp(result, pt_neg(limit), limit)), NORMALIZED_BITS);
}
