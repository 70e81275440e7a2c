#include "passes/interface/edges.h"

#include "ops/movement.h"

#include <string.h>

/* The tensor whose elements the node only moves, or NULL. */
static pt_tensor *moved_from(const pt_node *node) {
  if (node->kind == PT_NODE_VIEW)
    return node->input;
  if (node->kind != PT_NODE_COMPUTE)
    return NULL;
  const pt_expr *value = node->value;
  while (value->op == PT_OP_SELECT && value->operands[2]->op == PT_OP_CONSTANT)
    value = value->operands[1];
  return value->tensor;
}

const pt_tensor *pt_before_moves(const pt_tensor *tensor) {
  while (tensor->producer && moved_from(tensor->producer))
    tensor = moved_from(tensor->producer);
  return tensor;
}

void pt_compute_input(pt_tensor *old, pt_tensor *made, int first) {
  pt_graph *graph = old->graph;
  pt_compute(old->type, old->shape, pt_element(made));
  pt_node *last = graph->nodes.items[graph->nodes.count - 1];
  if (made->producer && made->producer->role.kind != PT_ROLE_NONE) {
    graph->nodes.count--;
    last = made->producer;
  }
  last->output = old;
  old->producer = last;
  pt_node_refresh(last);
  pt_node_list ordered = {0};
  for (int i = 0; i < graph->nodes.count; i++)
    PT_PUSH(graph->ctx, ordered, graph->nodes.items[(first + i) % graph->nodes.count]);
  graph->nodes = ordered;
}

void pt_channels_last_order(int rank, int *order) {
  order[0] = 0;
  for (int i = 1; i < rank; i++)
    order[i] = i == rank - 1 ? 1 : i + 1;
}

static bool move_channels_last(pt_terminal *terminal, int *order) {
  int rank = terminal->tensor->shape.rank;
  if (terminal->layout != PT_LAYOUT_CHANNELS_FIRST || rank < 3 ||
      pt_tensor_count(terminal->tensor) == 0)
    return false;
  pt_channels_last_order(rank, order);
  for (int i = 0, axis = terminal->quantization.axis; i < rank; i++)
    if (order[i] == axis)
      terminal->quantization.axis = i;
  terminal->layout = PT_LAYOUT_CHANNELS_LAST;
  return true;
}

static void name_transposed(pt_terminal *terminal, pt_shape model_shape, const int *order) {
  pt_source *source = &terminal->tensor->source;
  *source = (pt_source){.name = terminal->name, .shape = model_shape};
  memcpy(source->order, order, sizeof source->order);
}

void pt_take_channels_last(pt_terminal *input) {
  pt_tensor *old = input->tensor;
  int order[PT_MAX_RANK] = {0}, back[PT_MAX_RANK], first = old->graph->nodes.count;
  if (!move_channels_last(input, order))
    return;
  pt_shape shape = old->shape;
  for (int i = 0; i < shape.rank; i++) {
    shape.dims[i] = old->shape.dims[order[i]];
    back[order[i]] = i;
  }
  input->tensor = pt_tensor_create(old->graph, old->type, shape);
  name_transposed(input, old->shape, order);
  pt_compute_input(old, pt_transpose(input->tensor, back), first);
}

void pt_give_channels_last(pt_terminal *output) {
  pt_shape shape = output->tensor->shape;
  int order[PT_MAX_RANK] = {0};
  if (!move_channels_last(output, order))
    return;
  output->tensor = pt_transpose(output->tensor, order);
  name_transposed(output, shape, order);
}
