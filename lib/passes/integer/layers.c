#include "passes/integer/layers.h"

#include "graph/match.h"
#include "interpret/interpret.h"
#include "ops/quantized.h"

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

static pt_tensor *store_in_smallest_type(pt_expr *rule, pt_shape shape) {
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
  *stored = store_in_smallest_type(input->terms[0].integer, node->input->shape);
  if (zero && zero->op == PT_OP_CONSTANT && pt_range_fits(zero->range, (*stored)->type)) {
    *pad_value = zero->constant.i;
  } else if (pt_conv_has_padding(node)) {
    input = pt_form_centred(input);
    *stored = input ? store_in_smallest_type(input->terms[0].integer, node->input->shape) : NULL;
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
    conv.weights = pt_in_smallest_type(conv.weights);

  pt_form kind = {.whole = input->whole && weights->whole,
                  .quantized = input->quantized || weights->quantized,
                  .roundings = input->roundings + weights->roundings};
  pt_expr *channel = pt_axis(stored->graph, 3, node->output->shape.dims[3]);
  pt_expr *scale = pt_form_at(weights, PT_AT(channel, channel, channel, channel))->terms[0].scale;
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
