/* Mixed precision: the layers that --int4, --int16 and --float name. */
#include "quantize/quantizer.h"

#include <fnmatch.h>
#include <string.h>

static bool has_name(const pt_node *node, const char *pattern) {
  const char *names[] = {node->origin.name, node->output->source.name};
  for (int i = 0; i < PT_COUNT(names); i++)
    if (names[i] && (strcmp(pattern, names[i]) == 0 || fnmatch(pattern, names[i], 0) == 0))
      return true;
  return false;
}

static bool names_a_layer(const pt_graph *graph, const char *pattern) {
  for (int i = 0; i < graph->nodes.count; i++)
    if (has_name(graph->nodes.items[i], pattern))
      return true;
  return false;
}

const char *pt_find_unknown_layer(const pt_quantizer *q) {
  pt_text_list lists[] = {q->options.int4_layers, q->options.int16_layers, q->options.float_layers};
  for (int i = 0; i < PT_COUNT(lists); i++)
    for (int k = 0; k < lists[i].count; k++)
      if (!names_a_layer(q->graph, lists[i].items[k]))
        return lists[i].items[k];
  return NULL;
}

typedef void precision_change(pt_quantizer *q, const pt_node *node);

static void widen(pt_quantizer *q, pt_tensor *tensor, int bits) {
  pt_activation *seen = pt_map_get(&q->activations, pt_behind_views(tensor));
  if (seen && seen->bits < bits)
    seen->bits = bits;
}

static void use_16_bits(pt_quantizer *q, const pt_node *node) {
  widen(q, node->output, 16);
  for (int i = 0; i < node->reads.count; i++)
    widen(q, node->reads.items[i], 16);
}

static void use_4_bits(pt_quantizer *q, const pt_node *node) {
  pt_weighted_layer *layer = pt_map_get(&q->layers, node);
  if (layer)
    layer->weight_bits = 4;
}

static void use_floats(pt_quantizer *q, const pt_node *node) {
  pt_weighted_layer *layer = pt_map_get(&q->layers, node);
  if (layer)
    layer->weight_bits = PT_UNQUANTIZED_BITS;
  widen(q, node->output, PT_UNQUANTIZED_BITS);
  for (int i = 0; i < node->reads.count; i++)
    widen(q, node->reads.items[i], PT_UNQUANTIZED_BITS);
}

static void change_layers(pt_quantizer *q, pt_text_list patterns, precision_change *change) {
  for (int i = 0; i < patterns.count; i++)
    for (int k = 0; k < q->graph->nodes.count; k++)
      if (has_name(q->graph->nodes.items[k], patterns.items[i]))
        change(q, q->graph->nodes.items[k]);
}

/* What a float layer hands to a quantized one has to be quantized after all. */
static void quantize_boundaries(pt_quantizer *q) {
  for (int i = 0; i < q->graph->nodes.count; i++) {
    const pt_weighted_layer *layer = pt_map_get(&q->layers, q->graph->nodes.items[i]);
    if (!layer || layer->weight_bits == PT_UNQUANTIZED_BITS)
      continue;
    pt_tensor *ends[] = {pt_behind_views(layer->node->input), layer->node->output};
    for (int k = 0; k < PT_COUNT(ends); k++) {
      pt_activation *seen = pt_map_get(&q->activations, ends[k]);
      if (seen && seen->bits == PT_UNQUANTIZED_BITS)
        seen->bits = 8;
    }
  }
}

void pt_choose_precisions(pt_quantizer *q) {
  change_layers(q, q->options.int4_layers, use_4_bits);
  change_layers(q, q->options.int16_layers, use_16_bits);
  change_layers(q, q->options.float_layers, use_floats);
  quantize_boundaries(q);
}
