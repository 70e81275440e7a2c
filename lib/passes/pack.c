/* Sub-byte activations, of 4, 2 or 1 bits, take that much room in the arena. The tensor's range
 * decides, and its channels must fill whole bytes. With 2 bits:
 *
 *   bit      7  6   5  4   3  2   1  0
 *   byte 0 [  c3  |  c2  |  c1  |  c0  ] */
#include "passes/passes.h"

#include "passes/fusion/reindex.h"
#include "support/arithmetic.h"

enum { WHOLE_BYTE = 8 };

static int bits_needed(const pt_tensor *tensor) {
  if (tensor->is_constant || tensor->type == PT_BOOL || pt_type_bytes(tensor->type) != 1 ||
      tensor->shape.rank == 0)
    return WHOLE_BYTE;
  pt_range range = tensor->range;
  int bits = 1;
  for (; bits < WHOLE_BYTE; bits *= 2) {
    int low = range.low < 0 ? -(1 << (bits - 1)) : 0;
    if (range.low >= low && range.high < low + (1 << bits) &&
        pt_tensor_channels(tensor) * bits % WHOLE_BYTE == 0)
      break;
  }
  return bits;
}

static void need_bits(int *bits, pt_tensor *tensor, int count) {
  int *stored = &bits[pt_behind_views(tensor)->id];
  *stored = (int)pt_max64(*stored, count);
}

/* Constants of a 4-bit type are packed too, unless something takes them over byte for byte. */
static void pack_constants(pt_graph *graph) {
  bool *stays = PT_NEW_ARRAY(graph->ctx, bool, graph->tensor_count);
  for (int i = 0; i < graph->outputs.count; i++)
    stays[graph->outputs.items[i].tensor->id] = true;
  for (int i = 0; i < graph->states.count; i++) {
    stays[graph->states.items[i].initial->id] = true;
    stays[graph->states.items[i].next->id] = true;
  }
  for (int i = 0; i < graph->nodes.count; i++)
    if (graph->nodes.items[i]->input)
      stays[graph->nodes.items[i]->input->id] = true;
  for (int i = 0; i < graph->nodes.count; i++) {
    pt_tensor_list reads = graph->nodes.items[i]->reads;
    for (int k = 0; k < reads.count; k++) {
      pt_tensor *read = reads.items[k];
      if (read->is_constant && pt_type_bits(read->type) == 4 && !stays[read->id] &&
          pt_tensor_channels(read) % 2 == 0)
        read->packed_bits = 4;
    }
  }
  pt_free(graph->ctx, stays);
}

/* A tensor and its views share their bytes, and what the caller sees keeps its declared type. */
void pt_pack_activations(pt_graph *graph) {
  int *bits = PT_NEW_ARRAY(graph->ctx, int, graph->tensor_count);
  for (int i = 0; i < graph->outputs.count; i++)
    need_bits(bits, graph->outputs.items[i].tensor, WHOLE_BYTE);
  for (int i = 0; i < graph->states.count; i++)
    need_bits(bits, graph->states.items[i].next, WHOLE_BYTE);
  for (int i = 0; i < graph->nodes.count; i++) {
    const pt_node *node = graph->nodes.items[i];
    bool keeps_form = node->kind == PT_NODE_UPDATE || node->loop;
    bool stays = keeps_form || !pt_behind_views(node->output)->producer;
    need_bits(bits, node->output, stays ? WHOLE_BYTE : bits_needed(node->output));
    if (keeps_form && node->input)
      need_bits(bits, node->input, WHOLE_BYTE);
  }
  for (int i = 0; i < graph->nodes.count; i++) {
    pt_tensor *output = graph->nodes.items[i]->output;
    int needed = bits[pt_behind_views(output)->id];
    output->packed_bits = needed == WHOLE_BYTE ? 0 : needed;
  }
  pt_free(graph->ctx, bits);
  pack_constants(graph);
}
