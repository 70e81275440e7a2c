/* What a tensor is for, as far as it decides whether to round it. */
#include "quantize/judge.h"

#include "interpret/interpret.h"

#include <math.h>

/* Exporters mask with -inf, the least float, -1e9 or -1e4; Swin masks with -100. */
#define MASK_BEFORE_SOFTMAX (-100.0)
#define MASK_ELSEWHERE (-1e4)
/* A tensor that was seen to go beyond this holds a mask, however it came by it. */
#define UNBOUNDED 1e30

/* What is known of a tensor only while its traits are found. */
typedef struct {
  bool is_learned;    /* some layer or product comes before it */
  bool feeds_layers;  /* one comes after it, in this run or the next */
  bool feeds_softmax; /* with nothing but sums, scales and moves between */
} tensor_flow;

typedef struct {
  pt_quantizer *q;
  tensor_flow *flows; /* by a tensor's id, as are the traits */
  pt_tensor_traits *traits;
} trait_search;

static bool has_layer(const pt_file_node *node) {
  return node->kind >= PT_KIND_WEIGHTED && node->kind <= PT_KIND_LOOKUP;
}

static bool is_linear_step(const pt_file_node *node) {
  return node->kind == PT_KIND_AFFINE || node->kind == PT_KIND_SUM || node->kind == PT_KIND_CLAMP ||
         pt_is_operator(node, "Where") || pt_moves_elements(node);
}

static void find_uses(trait_search *s) {
  const pt_file_model *model = s->q->model;
  for (int i = 0; i < model->states.count; i++)
    s->flows[model->states.items[i].output->id].feeds_layers = true;
  for (int i = model->nodes.count - 1; i >= 0; i--) {
    const pt_file_node *node = model->nodes.items[i];
    bool feeds_layers = has_layer(node), feeds_softmax = pt_is_operator(node, "LogSoftmax Softmax");
    for (int k = 0; k < node->outputs.count; k++) {
      const pt_file_tensor *output = node->outputs.items[k];
      feeds_layers |= output && s->flows[output->id].feeds_layers;
      feeds_softmax |= output && s->flows[output->id].feeds_softmax && is_linear_step(node);
    }
    for (int k = 0; k < node->inputs.count && !pt_is_operator(node, "Shape Size"); k++) {
      const pt_file_tensor *input = node->inputs.items[k];
      if (!input)
        continue;
      s->flows[input->id].feeds_layers |= feeds_layers;
      s->flows[input->id].feeds_softmax |= feeds_softmax;
    }
  }
}

static double least_constant(const pt_file_node *node) {
  double least = 0;
  for (int i = 0; i < node->inputs.count; i++) {
    if (!pt_is_float_constant(node->inputs.items[i]))
      continue;
    pt_tensor *constant = node->inputs.items[i]->imported;
    for (int64_t k = 0, count = pt_tensor_count(constant); k < count; k++)
      least = fmin(least, pt_data_real(constant, k));
  }
  return least;
}

static void mark_mask(trait_search *s, const pt_file_tensor *mask) {
  while (mask && !s->traits[mask->id].is_masked) {
    s->traits[mask->id].is_masked = true;
    const pt_file_node *producer = mask->producer;
    mask = producer && is_linear_step(producer) && producer->data.count == 1
               ? producer->data.items[0]
               : NULL;
  }
}

/* What is added to a softmax's scores, and does not come from any layer, is a mask. */
static void find_given_mask(trait_search *s, const pt_file_node *node) {
  if (node->kind != PT_KIND_SUM || node->data.count != 2 ||
      !s->flows[pt_result_of(node)->id].feeds_softmax)
    return;
  for (int i = 0; i < 2; i++)
    if (!s->flows[node->data.items[i]->id].is_learned &&
        s->flows[node->data.items[1 - i]->id].is_learned)
      mark_mask(s, node->data.items[i]);
}

static bool applies_mask(const trait_search *s, const pt_file_node *node) {
  if (!pt_is_operator(node, "Add Mul Pad Sum Where") || !pt_is_float_data(pt_result_of(node)))
    return false;
  bool feeds_softmax = s->flows[pt_result_of(node)->id].feeds_softmax;
  return least_constant(node) <= (feeds_softmax ? MASK_BEFORE_SOFTMAX : MASK_ELSEWHERE);
}

static bool makes_decision(const trait_search *s, const pt_file_node *node) {
  bool reads_floats = false, gives_others = node->kind == PT_KIND_CHOOSE;
  for (int i = 0; i < node->inputs.count; i++) {
    const pt_file_tensor *input = node->inputs.items[i];
    if (input && s->traits[input->id].is_decided && !pt_is_operator(node, "Shape Size"))
      return true;
    reads_floats |= pt_is_float_data(input);
  }
  for (int i = 0; i < node->outputs.count; i++) {
    const pt_file_tensor *output = node->outputs.items[i];
    if (output && s->flows[output->id].feeds_layers)
      return false;
    gives_others |= output && output->imported && !output->imported->is_constant &&
                    output->imported->type != PT_F32;
  }
  return reads_floats && gives_others;
}

/* Each of these holds if it does for all of the node's data, but a mask if it does for any. */
static pt_tensor_traits traits_of_data(const trait_search *s, const pt_file_node *node) {
  pt_tensor_traits all = {.is_whole = true, .is_stretched = true, .is_from_float = true};
  for (int i = 0; i < node->data.count; i++) {
    const pt_tensor_traits *one = &s->traits[node->data.items[i]->id];
    all.is_whole &= one->is_whole;
    all.is_stretched &= one->is_stretched;
    all.is_from_float &= one->is_from_float;
    all.is_masked |= one->is_masked;
  }
  return all;
}

/* As where positions become the angles of a rotary embedding, which no integer could follow. */
static bool scales_positions(const pt_file_node *node, pt_tensor_traits data) {
  return node->kind == PT_KIND_WEIGHTED && data.is_whole && pt_is_operator(node, "Einsum MatMul") &&
         pt_file_node_macs(node) == pt_tensor_count(pt_result_of(node)->imported);
}

static void pass_traits_on(trait_search *s, pt_file_node *node) {
  find_given_mask(s, node);
  pt_tensor_traits data = traits_of_data(s, node);
  if (scales_positions(node, data))
    node->kind = PT_KIND_OTHER;
  bool is_linear = is_linear_step(node), is_light = pt_is_elementwise(node) || is_linear;
  bool is_learned = has_layer(node);
  for (int i = 0; i < node->inputs.count; i++)
    is_learned |=
        pt_is_float_data(node->inputs.items[i]) && s->flows[node->inputs.items[i]->id].is_learned;
  bool is_decided = makes_decision(s, node), is_mask = applies_mask(s, node);
  for (int i = 0; i < node->outputs.count; i++) {
    const pt_file_tensor *output = node->outputs.items[i];
    if (!output)
      continue;
    pt_tensor_traits *traits = &s->traits[output->id];
    s->flows[output->id].is_learned = is_learned;
    traits->is_decided = is_decided;
    traits->is_whole = data.is_whole && (is_linear || pt_is_operator(node, "Cast CastLike"));
    traits->is_masked |= is_mask || (data.is_masked && is_linear && node->kind != PT_KIND_EXTREME);
    traits->is_stretched =
        pt_squares(node) || pt_is_operator(node, "Exp") ||
        (data.is_stretched && node->data.count > 0 && (is_linear || node->kind == PT_KIND_REDUCE));
    traits->is_from_float = node->kind <= PT_KIND_CHOOSE || (is_light && data.is_from_float);
  }
}

/* Of the narrowest part that moves and joins bring into the tensor. */
static double least_span(const pt_quantizer *q, const pt_file_tensor *tensor, int depth) {
  const pt_file_node *producer = tensor->producer;
  if (!producer || depth == PT_MAX_NESTING ||
      (producer->kind != PT_KIND_JOIN && producer->kind != PT_KIND_REARRANGE)) {
    const pt_histogram *seen = pt_seen(q, pt_activation_of(q, tensor));
    return seen && seen->high > seen->low ? seen->high - seen->low : INFINITY;
  }
  double least = INFINITY;
  for (int i = 0; i < producer->data.count; i++)
    least = fmin(least, least_span(q, producer->data.items[i], depth + 1));
  return least;
}

/* No one scale serves a detector's boxes and its scores. */
static bool has_unlike_parts(const pt_quantizer *q, const pt_file_tensor *output) {
  const pt_histogram *seen = pt_seen(q, pt_activation_of(q, output));
  return seen && pt_is_much_narrower(least_span(q, output, 0), seen->high - seen->low);
}

static bool passes_to_float(const trait_search *s, const pt_file_node *reader) {
  bool passes = true;
  for (int i = 0; i < reader->outputs.count; i++) {
    const pt_file_tensor *output = reader->outputs.items[i];
    if (!output)
      continue;
    if (s->traits[output->id].is_decided)
      return true;
    passes &= !pt_is_float_data(output) || s->traits[output->id].ends_in_float;
  }
  return reader->kind <= PT_KIND_CHOOSE ||
         (passes && (pt_is_elementwise(reader) || pt_moves_elements(reader)));
}

static void find_float_ends(trait_search *s) {
  for (int i = s->q->activations.count - 1; i >= 0; i--) {
    const pt_file_tensor *tensor = s->q->activations.items[i]->tensor;
    bool ends = !tensor->is_state && (!tensor->is_output || has_unlike_parts(s->q, tensor));
    for (int k = 0; k < tensor->readers.count; k++)
      ends &= passes_to_float(s, tensor->readers.items[k]);
    s->traits[tensor->id].ends_in_float = ends;
  }
}

void pt_find_traits(pt_quantizer *q) {
  trait_search s = {.q = q,
                    .flows = PT_NEW_ARRAY(q->ctx, tensor_flow, q->model->tensors.count),
                    .traits = PT_NEW_ARRAY(q->ctx, pt_tensor_traits, q->model->tensors.count)};
  for (int i = 0; i < q->activations.count; i++) {
    const pt_histogram *seen = pt_seen(q, q->activations.items[i]);
    s.traits[q->activations.items[i]->tensor->id].is_masked =
        seen && fmax(-seen->low, seen->high) > UNBOUNDED;
  }
  find_uses(&s);
  pt_find_curves(q->model, s.traits);
  for (int i = 0; i < q->model->nodes.count; i++)
    pass_traits_on(&s, q->model->nodes.items[i]);
  find_float_ends(&s);
  if (!q->judge)
    pt_choose_judged(q, s.traits);
  for (int i = 0; i < q->activations.count; i++)
    q->activations.items[i]->traits = s.traits[q->activations.items[i]->tensor->id];
  pt_free(q->ctx, s.flows);
  pt_free(q->ctx, s.traits);
}
