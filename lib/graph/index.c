/* Positions in tensors, and loads. */
#include "graph/construct.h"
#include "graph/graph.h"

pt_expr *pt_axis(pt_graph *graph, int axis, int64_t extent) {
  assert(axis < PT_MAX_RANK);
  return pt_variable(graph, axis, PT_INDEX, 0, extent > 0 ? extent - 1 : -1);
}

pt_index pt_axes(pt_graph *graph, pt_shape shape) {
  pt_shape_check(graph->ctx, shape, PT_U8);
  pt_index index = {.rank = shape.rank};
  for (int i = 0; i < shape.rank; i++)
    index.at[i] = pt_axis(graph, i, shape.dims[i]);
  return index;
}

pt_expr *pt_counter(pt_graph *graph, int which, int64_t extent) {
  if (which >= PT_SLOT_SUM - PT_SLOT_COUNTER)
    pt_fail(graph->ctx, "a sum runs over more than %d axes", PT_SLOT_SUM - PT_SLOT_COUNTER);
  return pt_variable(graph, PT_SLOT_COUNTER + which, PT_INDEX, 0, extent > 0 ? extent - 1 : -1);
}

static pt_expr *as_position(pt_expr *e) {
  if (pt_type_is_float(e->type))
    pt_fail(e->graph->ctx, "an index must be an integer, not %s", pt_type_name(e->type));
  return pt_cast(PT_INDEX, e);
}

/* The element itself, where it is known without folding anything. */
static pt_expr *known_element(pt_tensor *tensor, const pt_expr *load) {
  const pt_node *producer = tensor->producer;
  if (producer && producer->kind == PT_NODE_COMPUTE && producer->value->op == PT_OP_CONSTANT)
    return producer->value;
  if (!tensor->data)
    return NULL;
  int64_t position = 0;
  for (int i = 0; i < load->operand_count; i++) {
    if (load->operands[i]->op != PT_OP_CONSTANT)
      return NULL;
    position = position * tensor->shape.dims[i] + load->operands[i]->constant.i;
  }
  return pt_literal(tensor->graph, tensor->type,
                    pt_scalar_read(tensor->type, tensor->data, position));
}

pt_expr *pt_load_stored(pt_tensor *tensor, pt_index index) {
  pt_graph *graph = tensor->graph;
  if (index.rank != tensor->shape.rank)
    pt_fail(graph->ctx, "expected a tensor of rank %d, but found the shape %s", index.rank,
            pt_shape_text(graph->ctx, tensor->shape));
  if (pt_tensor_count(tensor) == 0)
    return pt_integer(graph, tensor->type, 0);
  pt_expr load = {.graph = graph,
                  .op = PT_OP_LOAD,
                  .type = tensor->type,
                  .tensor = tensor,
                  .operand_count = index.rank};
  for (int i = 0; i < index.rank; i++)
    load.operands[i] = pt_clamp(as_position(index.at[i]), pt_position(graph, 0),
                                pt_position(graph, tensor->shape.dims[i] - 1));
  pt_expr *known = known_element(tensor, &load);
  return known ? known : pt_intern(load);
}

pt_expr *pt_load(pt_tensor *tensor, pt_index index) {
  pt_expr *element = pt_load_stored(tensor, index);
  return pt_type_is_half(tensor->type) ? pt_cast(PT_F32, element) : element;
}

pt_expr *pt_element(pt_tensor *tensor) {
  return pt_load(tensor, pt_axes(tensor->graph, tensor->shape));
}

pt_index pt_load_index(const pt_expr *load) {
  pt_index index = {.rank = load->operand_count};
  for (int i = 0; i < index.rank; i++)
    index.at[i] = load->operands[i];
  return index;
}

pt_expr *pt_load_broadcast(pt_tensor *tensor, pt_index index) {
  pt_graph *graph = tensor->graph;
  pt_index own = {.rank = tensor->shape.rank};
  for (int i = 0; i < own.rank; i++) {
    int from = index.rank - own.rank + i;
    if (tensor->shape.dims[i] == 1)
      own.at[i] = pt_position(graph, 0);
    else if (from >= 0)
      own.at[i] = index.at[from];
    else
      pt_fail(graph->ctx, "shape %s does not broadcast to rank %d",
              pt_shape_text(graph->ctx, tensor->shape), index.rank);
  }
  return pt_load(tensor, own);
}

pt_expr *pt_inside(pt_graph *graph, pt_shape shape, pt_index index) {
  assert(index.rank == shape.rank);
  pt_expr *inside = pt_integer(graph, PT_BOOL, true);
  for (int i = 0; i < shape.rank; i++) {
    pt_expr *at = as_position(index.at[i]);
    inside = pt_and(inside, pt_le(pt_position(graph, 0), at));
    inside = pt_and(inside, pt_with(PT_OP_LT, at, shape.dims[i]));
  }
  return inside;
}

pt_expr *pt_flatten_index(pt_graph *graph, pt_shape shape, pt_index index) {
  assert(index.rank == shape.rank);
  pt_expr *position = pt_position(graph, 0);
  for (int i = 0; i < shape.rank; i++)
    position = pt_add(pt_with(PT_OP_MUL, position, shape.dims[i]), as_position(index.at[i]));
  return position;
}

pt_index pt_unflatten_index(pt_shape shape, pt_expr *position) {
  pt_index index = {.rank = shape.rank};
  position = as_position(position);
  for (int i = shape.rank - 1; i >= 0; i--) {
    index.at[i] = i == 0 ? position : pt_with(PT_OP_REM, position, shape.dims[i]);
    position = pt_with(PT_OP_DIV, position, shape.dims[i]);
  }
  return index;
}
