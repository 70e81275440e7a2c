#include "compile/edges.h"

#include "graph/traverse.h"
#include "ops/movement.h"

#include <string.h>

enum { MAX_STEPS_BACK = 64 };

/* An axis of extent 1 cannot be followed, and is ANY_AXIS. */
enum { ANY_AXIS = -1 };

typedef struct {
  const pt_tensor *tensor; /* NULL once the axis is lost */
  int axis;
} tensor_axis;

static tensor_axis axis_of(const pt_tensor *tensor, int axis) {
  return (tensor_axis){tensor, tensor->shape.dims[axis] == 1 ? ANY_AXIS : axis};
}

static tensor_axis behind_view(tensor_axis at, const pt_tensor *input) {
  int64_t strides[PT_MAX_RANK], input_strides[PT_MAX_RANK];
  pt_shape_strides(at.tensor->shape, strides);
  pt_shape_strides(input->shape, input_strides);
  for (int i = 0; i < input->shape.rank; i++)
    if (input_strides[i] == strides[at.axis] &&
        input->shape.dims[i] == at.tensor->shape.dims[at.axis])
      return (tensor_axis){input, i};
  return (tensor_axis){0};
}

static tensor_axis behind_rule(tensor_axis at, pt_expr *rule) {
  tensor_axis found = {0};
  pt_expr_list parts = pt_expr_parts(rule);
  for (int i = 0; i < parts.count && !found.tensor; i++) {
    const pt_expr *e = parts.items[i];
    for (int k = 0; e->tensor && !e->tensor->is_constant && k < e->operand_count; k++)
      if (at.axis == ANY_AXIS || (e->operands[k]->variables >> at.axis & 1))
        found = (tensor_axis){e->tensor, at.axis == ANY_AXIS ? ANY_AXIS : k};
  }
  pt_free(rule->graph->ctx, parts.items);
  return found;
}

/* Back to an input or to a convolution's result. */
static tensor_axis follow_back(tensor_axis at) {
  for (int step = 0; at.tensor && at.tensor->producer && step < MAX_STEPS_BACK; step++) {
    const pt_node *node = at.tensor->producer;
    if (node->kind == PT_NODE_CONV)
      break;
    if (node->kind == PT_NODE_COMPUTE)
      at = behind_rule(at, node->value);
    else
      at =
          at.axis == ANY_AXIS ? (tensor_axis){node->input, ANY_AXIS} : behind_view(at, node->input);
  }
  return at;
}

static bool holds_channels(const pt_tensor *tensor, int axis) {
  tensor_axis own = axis_of(tensor, axis), source = follow_back(own);
  if (source.tensor && source.tensor->producer)
    return source.tensor->producer->kind == PT_NODE_CONV &&
           axis_of(source.tensor, 3).axis == source.axis;
  const pt_node_list nodes = tensor->graph->nodes;
  for (int i = 0; i < nodes.count && !tensor->producer; i++) {
    if (nodes.items[i]->kind != PT_NODE_CONV)
      continue;
    source = follow_back(axis_of(nodes.items[i]->input, 3));
    if (source.tensor == tensor)
      return source.axis == own.axis;
  }
  return false;
}

static void find_layouts(pt_terminal_list terminals) {
  for (int i = 0; i < terminals.count; i++) {
    pt_terminal *terminal = &terminals.items[i];
    int rank = terminal->tensor->shape.rank;
    if (terminal->layout != PT_LAYOUT_UNKNOWN || rank < 3)
      continue;
    if (holds_channels(terminal->tensor, 1))
      terminal->layout = PT_LAYOUT_CHANNELS_FIRST;
    else if (holds_channels(terminal->tensor, rank - 1))
      terminal->layout = PT_LAYOUT_CHANNELS_LAST;
  }
}

void pt_find_layouts(pt_graph *graph) {
  find_layouts(graph->inputs);
  find_layouts(graph->outputs);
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
  for (int i = 0; i < rank; i++)
    order[i] = i == 0 ? 0 : i == rank - 1 ? 1 : i + 1;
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
