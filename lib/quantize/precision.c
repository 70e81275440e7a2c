/* Mixed precision: the layers that --int4, --int16 and --float name. */
#include "quantize/quantizer.h"

#include <fnmatch.h>
#include <string.h>

static bool matches(const char *pattern, const char *name) {
  return strcmp(pattern, name) == 0 || fnmatch(pattern, name, 0) == 0;
}

static bool has_name(const pt_file_node *node, const char *pattern) {
  for (int i = 0; i < node->outputs.count; i++)
    if (node->outputs.items[i] && matches(pattern, node->outputs.items[i]->name))
      return true;
  return matches(pattern, node->origin.name);
}

static bool is_named(const pt_file_node *node, pt_text_list patterns) {
  for (int i = 0; i < patterns.count; i++)
    if (has_name(node, patterns.items[i]))
      return true;
  return false;
}

static bool names_a_layer(const pt_file_model *model, const char *pattern) {
  for (int i = 0; i < model->nodes.count; i++)
    if (has_name(model->nodes.items[i], pattern))
      return true;
  return false;
}

const char *pt_find_unknown_layer(const pt_quantizer *q) {
  pt_text_list lists[] = {q->options.int4_layers, q->options.int16_layers, q->options.float_layers};
  for (int i = 0; i < PT_COUNT(lists); i++)
    for (int k = 0; k < lists[i].count; k++)
      if (!names_a_layer(q->model, lists[i].items[k]))
        return lists[i].items[k];
  return NULL;
}

/* By a node's id. A layer also goes by the names of its bias and its clamp, and of their results.
 */
static bool *find_named(const pt_quantizer *q, pt_text_list patterns) {
  bool *named = PT_NEW_ARRAY(q->ctx, bool, q->model->nodes.count);
  for (int i = 0; i < q->model->nodes.count; i++)
    named[i] = is_named(q->model->nodes.items[i], patterns);
  for (int i = 0; i < q->activations.count; i++) {
    const pt_file_node *layer = q->activations.items[i]->source;
    const pt_file_node *step = q->activations.items[i]->tensor->producer;
    for (; layer && step != layer; step = step->data.items[0]->producer)
      named[layer->id] |= named[step->id];
  }
  return named;
}

void pt_find_float_layers(pt_quantizer *q) {
  q->stays_float = find_named(q, q->options.float_layers);
}

static void widen(pt_activation *activation, int bits) {
  if (activation && activation->group && activation->group->bits < bits)
    activation->group->bits = bits;
}

static void widen_around(pt_quantizer *q, const bool *named, int bits) {
  for (int i = 0; i < q->activations.count; i++) {
    pt_activation *activation = q->activations.items[i];
    const pt_file_tensor *tensor = activation->tensor;
    if ((activation->source && named[activation->source->id]) ||
        (tensor->producer && named[tensor->producer->id]))
      widen(activation, bits);
    for (int k = 0; k < tensor->readers.count; k++) {
      if (!named[pt_behind_scales(q, tensor->readers.items[k])->id])
        continue;
      widen(activation, bits);
      if (bits == 16)
        activation->operand_bits = 16;
    }
  }
}

/* What a quantized layer hands to a float one is quantized after all. */
static void quantize_boundaries(pt_quantizer *q, const int *bits_before) {
  for (int i = 0; i < q->groups.count; i++) {
    pt_scale_group *group = q->groups.items[i];
    for (int k = 0; k < group->members.count; k++) {
      const pt_file_node *source = group->members.items[k]->source;
      if (source && source->kind == PT_KIND_WEIGHTED && !q->stays_float[source->id])
        group->bits = bits_before[i];
    }
  }
}

/* An LSTM's cell adds up over many steps, so what 8 bits lose in each never fades. */
static void widen_cells(pt_quantizer *q) {
  enum { CELL_OUTPUT = 2, CELL_INPUT = 6 };
  for (int i = 0; i < q->model->nodes.count; i++) {
    const pt_file_node *node = q->model->nodes.items[i];
    if (!pt_is_operator(node, "LSTM"))
      continue;
    widen(pt_activation_of(q, pt_file_input(node, CELL_INPUT)), 16);
    if (node->outputs.count > CELL_OUTPUT)
      widen(pt_activation_of(q, node->outputs.items[CELL_OUTPUT]), 16);
  }
}

void pt_lower_named_weights(pt_quantizer *q) {
  const bool *has_4_bits = find_named(q, q->options.int4_layers);
  for (int i = 0; i < q->layers.count; i++) {
    const pt_weighted_layer *layer = q->layers.items[i];
    if (has_4_bits[layer->node->id] && layer->weights->bits == 8)
      layer->weights->bits = 4;
  }
}

void pt_choose_precisions(pt_quantizer *q) {
  for (int i = 0; i < q->layers.count; i++)
    if (q->stays_float[q->layers.items[i]->node->id])
      q->layers.items[i]->weights->bits = PT_UNQUANTIZED_BITS;
  if (!q->options.no_widening)
    widen_cells(q);
  widen_around(q, find_named(q, q->options.int16_layers), 16);
  int *bits_before = PT_NEW_ARRAY(q->ctx, int, q->groups.count);
  for (int i = 0; i < q->groups.count; i++)
    bits_before[i] = q->groups.items[i]->bits;
  widen_around(q, q->stays_float, PT_UNQUANTIZED_BITS);
  quantize_boundaries(q, bits_before);
}
