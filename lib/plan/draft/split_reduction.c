/* A global pool would need all of its input at once. Instead one node reduces a few rows at a time,
 * and a second reduces those partial results. Only reductions whose order does not matter are
 * split: those of integers, and minima and maxima. */
#include "graph/traverse.h"
#include "plan/draft/split.h"
#include "plan/tiles/geometry.h"

/* The tensor whose rows the reduction runs over, whatever the output; NULL if there is none. */
static const pt_tensor *tensor_swept_by(pt_expr *reduction) {
  bool is_exact = reduction->op >= PT_OP_REDUCE_MIN || !pt_type_is_float(reduction->type);
  if (!pt_is_reduction(reduction) || !is_exact || reduction->type == PT_INDEX ||
      reduction->variables >> PT_SLOT_COUNTER)
    return NULL;
  const pt_tensor *swept = NULL;
  pt_expr_list parts = pt_expr_parts(reduction);
  for (int i = 0; i < parts.count && !swept; i++) {
    const pt_expr *load = parts.items[i];
    if (load->op != PT_OP_LOAD || load->tensor->is_constant)
      continue;
    int rows = pt_row_axis(load->tensor);
    if (rows >= 0 && load->operands[rows]->variables == reduction->operands[0]->variables)
      swept = load->tensor;
  }
  pt_free(reduction->graph->ctx, parts.items);
  return swept;
}

/* The rows to take at a time for which they and the partial results are smallest; 0 unless that
 * saves half of the input. */
static int64_t rows_per_step(int64_t rows, int64_t input_bytes, int64_t partial_bytes) {
  int64_t best = 0, least = input_bytes / 2;
  for (int64_t step = 1; step < rows && step * (input_bytes / rows) < least; step++) {
    int64_t bytes = step * (input_bytes / rows) + rows / step * partial_bytes;
    if (rows % step == 0 && bytes < least) {
      best = step;
      least = bytes;
    }
  }
  return best;
}

static void append_two_levels(const pt_node *node, pt_expr *reduction, int64_t step,
                              pt_node_list *nodes) {
  pt_graph *graph = reduction->graph;
  const pt_expr *counter = reduction->operands[0];
  pt_shape shape = node->output->shape, stacked = PT_SHAPE((counter->last + 1) / step);
  for (int axis = 0; axis < shape.rank; axis++)
    pt_shape_append(graph->ctx, &stacked, shape.dims[axis]);
  int which = counter->slot - PT_SLOT_COUNTER;
  pt_expr *within = pt_counter(graph, which, step);
  pt_expr *across = pt_counter(graph, which, stacked.dims[0]);
  pt_index own = pt_axes(graph, stacked);
  pt_index read = {.rank = stacked.rank, .at = {across}};
  pt_expr *values[PT_SLOT_COUNT] = {0};
  for (int axis = 0; axis < shape.rank; axis++) {
    values[axis] = own.at[axis + 1];
    read.at[axis + 1] = pt_axis(graph, axis, shape.dims[axis]);
  }
  values[counter->slot] = pt_add(pt_affine(own.at[0], step, 0), within);
  pt_expr *part = pt_reduce(reduction->op, within, pt_substitute(reduction->operands[1], values));
  pt_type type = pt_type_is_float(part->type) ? part->type : pt_type_holding(part->range);
  pt_tensor *partial = pt_compute(type, stacked, part);
  pt_expr *whole =
      pt_reduce(reduction->op, across, pt_cast(reduction->type, pt_load(partial, read)));
  pt_tensor *result =
      pt_compute(node->output->type, shape, pt_replace(node->value, reduction, whole));
  PT_PUSH(graph->ctx, *nodes, partial->producer);
  PT_PUSH(graph->ctx, *nodes, pt_standing_for(node, result));
}

bool pt_split_reduction(const pt_node *node, int64_t larger_than, pt_node_list *nodes) {
  if (node->kind != PT_NODE_COMPUTE || !node->value->reduces ||
      node->output->shape.rank == PT_MAX_RANK)
    return false;
  pt_expr_list parts = pt_expr_parts(node->value);
  for (int i = parts.count - 1; i >= 0 && nodes->count == 0; i--) {
    pt_expr *reduction = parts.items[i];
    const pt_tensor *swept = tensor_swept_by(reduction);
    if (!swept || pt_tensor_bytes(swept) <= larger_than || reduction->operands[0]->first != 0)
      continue;
    int64_t step = rows_per_step(reduction->operands[0]->last + 1, pt_tensor_bytes(swept),
                                 pt_tensor_count(node->output) * pt_type_bytes(reduction->type));
    if (step)
      append_two_levels(node, reduction, step, nodes);
  }
  pt_free(node->output->graph->ctx, parts.items);
  return nodes->count > 0;
}
