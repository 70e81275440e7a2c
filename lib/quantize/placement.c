/* Which tensors get a quantizer: those that integer code would store.
 *
 * They are the operands of each layer, and its result once its bias and its clamp are applied. A
 * function of one tensor is no layer, so nothing inside it is rounded. Elements are moved as
 * integers, so the two sides of a Reshape or a Concat are quantized alike. */
#include "quantize/quantizer.h"

static pt_tensor_traits traits_of(const pt_quantizer *q, const pt_file_tensor *tensor) {
  return pt_activation_of(q, tensor)->traits;
}

static bool is_quantized(const pt_quantizer *q, const pt_file_tensor *tensor) {
  return pt_activation_of(q, tensor)->is_quantized;
}

static void quantize(pt_quantizer *q, const pt_file_tensor *tensor) {
  pt_activation *activation = pt_activation_of(q, tensor);
  if (activation && !activation->traits.is_masked && !activation->traits.is_decided)
    activation->is_quantized = true;
}

static void quantize_unless_stretched(pt_quantizer *q, const pt_file_tensor *tensor) {
  if (pt_is_float_data(tensor) && !traits_of(q, tensor).is_stretched)
    quantize(q, tensor);
}

static bool keeps_size(const pt_file_node *node) {
  return pt_tensor_count(node->outputs.items[0]->imported) ==
         pt_tensor_count(node->data.items[0]->imported);
}

/* A layer's bias, scale and clamp are applied to its sums, before they are rounded. Some exporters
 * reshape or transpose the sums first. */
static const pt_file_tensor *end_of_epilogue(const pt_quantizer *q, const pt_file_tensor *result) {
  const pt_file_tensor *end = result;
  for (const pt_file_node *step; (step = pt_sole_reader(result));) {
    bool is_arithmetic = step->kind == PT_KIND_AFFINE || step->kind == PT_KIND_CLAMP;
    if ((!is_arithmetic && step->kind != PT_KIND_REARRANGE) || !keeps_size(step) ||
        pt_is_operator(step, "Where") || (end != result && pt_is_operator(step, "Div Mul")))
      break;
    result = step->outputs.items[0];
    if (traits_of(q, result).is_masked)
      break;
    if (is_arithmetic)
      end = result;
  }
  return end;
}

/* A product or a sum that only goes into another sum is exact there, as in a rotary embedding. */
static bool is_a_term(const pt_file_node *node, const pt_file_tensor *result) {
  const pt_file_node *reader = pt_sole_reader(result);
  return reader &&
         (reader->kind == PT_KIND_SUM || pt_is_operator(reader, "ReduceMean ReduceSum")) &&
         (node->kind == PT_KIND_SUM || pt_is_operator(node, "Mul"));
}

static bool is_left_as_term(const pt_file_tensor *tensor) {
  const pt_file_node *node = tensor->producer;
  return node && (node->kind == PT_KIND_SUM || node->kind == PT_KIND_COMBINE) &&
         is_a_term(node, tensor);
}

static bool combines(const pt_quantizer *q, const pt_file_node *node) {
  return (node->kind == PT_KIND_SUM || node->kind == PT_KIND_COMBINE) &&
         !traits_of(q, node->outputs.items[0]).ends_in_float;
}

static bool is_layer(const pt_file_node *node) {
  return node->kind >= PT_KIND_WEIGHTED && node->kind <= PT_KIND_MIX;
}

static void quantize_results(pt_quantizer *q, pt_file_node *node) {
  for (int i = 0; i < node->outputs.count; i++) {
    const pt_file_tensor *result = node->outputs.items[i];
    if (!pt_is_float_data(result) || (result->readers.count == 0 && !result->is_output))
      continue;
    if (!pt_is_recurrent(node))
      result = end_of_epilogue(q, result);
    pt_activation_of(q, result)->source = node;
    if (is_layer(node) || !is_a_term(node, result))
      quantize_unless_stretched(q, result);
  }
}

bool pt_multiplies(const pt_quantizer *q, const pt_file_node *node, const pt_file_tensor *tensor) {
  if (q->stays_float[node->id])
    return false;
  if (node->kind == PT_KIND_WEIGHTED)
    return node->inputs.items[1 - pt_weights_slot(node)] == tensor;
  return q->scales_operand[node->id] ||
         (node->kind == PT_KIND_PRODUCT && pt_activation_of(q, tensor)->is_multiplied);
}

const pt_file_node *pt_behind_scales(const pt_quantizer *q, const pt_file_node *reader) {
  while (q->scales_operand[reader->id])
    reader = pt_sole_reader(pt_result_of(reader));
  return reader;
}

static bool scales_by_one_number(const pt_file_node *node) {
  if (!node || node->kind != PT_KIND_AFFINE || !pt_is_operator(node, "Div Mul"))
    return false;
  int factor_slot = node->inputs.items[0] == node->data.items[0] ? 1 : 0;
  const pt_file_tensor *factor = node->inputs.items[factor_slot];
  return pt_tensor_count(factor->imported) == 1;
}

/* A product takes one number into its own scale, so rounding again after it would gain nothing. */
static void quantize_factor(pt_quantizer *q, const pt_file_node *node,
                            const pt_file_tensor *factor) {
  while (node->kind == PT_KIND_PRODUCT && !is_quantized(q, factor) && pt_sole_reader(factor) &&
         scales_by_one_number(factor->producer)) {
    q->scales_operand[factor->producer->id] = !q->stays_float[node->id];
    factor = factor->producer->data.items[0];
  }
  pt_activation *activation = pt_activation_of(q, factor);
  activation->is_quantized = true;
  activation->is_multiplied |= !q->stays_float[node->id];
}

static void quantize_operands(pt_quantizer *q, const pt_file_node *node) {
  for (int i = 0; i < node->data.count; i++) {
    const pt_file_tensor *operand = node->data.items[i];
    if (node->kind == PT_KIND_PRODUCT || (node->kind == PT_KIND_WEIGHTED &&
                                          node->inputs.items[1 - pt_weights_slot(node)] == operand))
      quantize_factor(q, node, operand);
    else if (!is_left_as_term(operand))
      quantize_unless_stretched(q, operand);
  }
}

/* Whether the tensor is integers times constants already, or is left as a term. */
static bool is_exact(const pt_quantizer *q, const pt_file_tensor *tensor) {
  while (!is_quantized(q, tensor) && tensor->producer && tensor->producer->kind == PT_KIND_AFFINE)
    tensor = tensor->producer->data.items[0];
  return is_quantized(q, tensor) || traits_of(q, tensor).is_whole || is_left_as_term(tensor);
}

static void quantize_ends(pt_quantizer *q) {
  const pt_file_model *model = q->model;
  for (int i = 0; i < model->inputs.count; i++) {
    const pt_file_tensor *input = model->inputs.items[i];
    if (pt_is_float_data(input) && input->readers.count > 0 && !traits_of(q, input).ends_in_float)
      quantize(q, input);
  }
  for (int i = 0; i < model->outputs.count; i++) {
    const pt_file_tensor *output = model->outputs.items[i];
    if (pt_is_float_data(output) && output->producer && !traits_of(q, output).ends_in_float &&
        !traits_of(q, output).is_from_float)
      quantize_unless_stretched(q, output);
  }
  for (int i = 0; i < model->states.count; i++) {
    quantize(q, model->states.items[i].input);
    quantize(q, model->states.items[i].output);
  }
}

static void spread_backwards(pt_quantizer *q) {
  for (int i = q->activations.count - 1; i >= 0; i--) {
    const pt_activation *moved = q->activations.items[i];
    const pt_file_node *producer = moved->tensor->producer;
    if (!moved->is_quantized || !producer || !pt_moves_elements(producer))
      continue;
    for (int k = 0; k < producer->data.count; k++)
      quantize(q, producer->data.items[k]);
  }
}

static void spread_forwards(pt_quantizer *q) {
  for (int i = 0; i < q->activations.count; i++) {
    const pt_file_tensor *moved = q->activations.items[i]->tensor;
    const pt_file_node *producer = moved->producer;
    if (producer && pt_moves_elements(producer) && producer->kind != PT_KIND_JOIN &&
        is_quantized(q, producer->data.items[0]) && (moved->readers.count > 0 || moved->is_output))
      quantize(q, moved);
  }
}

void pt_place_quantizers(pt_quantizer *q) {
  pt_file_nodes nodes = q->model->nodes;
  for (int i = 0; i < q->activations.count; i++) {
    pt_activation *activation = q->activations.items[i];
    activation->is_quantized = activation->is_multiplied = false;
    activation->source = NULL;
    if (activation->traits.starts_norm)
      quantize(q, activation->tensor);
  }
  for (int i = 0; i < nodes.count; i++)
    if (is_layer(nodes.items[i]) || combines(q, nodes.items[i]))
      quantize_results(q, nodes.items[i]);
  for (int i = 0; i < nodes.count; i++)
    if (is_layer(nodes.items[i]))
      quantize_operands(q, nodes.items[i]);
  quantize_ends(q);
  spread_forwards(q);
  for (int i = 0; i < nodes.count; i++)
    for (int k = 0; combines(q, nodes.items[i]) && k < nodes.items[i]->data.count; k++)
      if (!is_exact(q, nodes.items[i]->data.items[k]))
        quantize_unless_stretched(q, nodes.items[i]->data.items[k]);
  spread_backwards(q);
  spread_forwards(q);
}
