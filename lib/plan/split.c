/* Reductions that would need too much at once become several nodes, which carry partial results.
 * Integer results stay the same; a float convolution is split only where it could not run whole. */
#include "graph/traverse.h"
#include "interpret/interpret.h"
#include "plan/draft.h"
#include "plan/tiling.h"
#include "support/arithmetic.h"

#include <string.h>

enum { MAX_PARTS = 64, SHORTEST_PART = 256, CHANNEL_STEP = 32 };

/* Makes `result`'s node the one that computes the output of `node`. */
static pt_node *standing_for(const pt_node *node, const pt_tensor *result) {
  pt_node *last = pt_copy(result->graph->ctx, result->producer, sizeof *last);
  last->output = node->output;
  return last;
}

/* Channels `first` to `first + count`; a node that makes them is appended. */
static pt_tensor *channels_of(pt_tensor *whole, int64_t first, int64_t count, pt_node_list *nodes) {
  pt_graph *graph = whole->graph;
  pt_shape shape = whole->shape;
  shape.dims[3] = count;
  pt_tensor *part;
  if (whole->is_constant) {
    int64_t size = pt_type_bytes(whole->type), rows = pt_shape_count(shape) / count;
    const char *from = pt_data(whole);
    char *to = pt_alloc_bulk(graph->ctx, (size_t)(rows * count * size));
    for (int64_t row = 0; row < rows; row++)
      memcpy(to + row * count * size, from + (row * whole->shape.dims[3] + first) * size,
             (size_t)(count * size));
    part = pt_constant(graph, whole->type, shape, to);
  } else {
    pt_index index = pt_axes(graph, shape);
    index.at[3] = pt_affine(index.at[3], 1, first);
    part = pt_compute(whole->type, shape, pt_load_stored(whole, index));
    PT_PUSH(graph->ctx, *nodes, part->producer);
  }
  part->packed_bits = whole->packed_bits;
  return part;
}

/* Each part adds the sums over its own input channels to those before it. */
static void append_conv_parts(const pt_node *node, int64_t part_channels, pt_node_list *nodes) {
  pt_graph *graph = node->output->graph;
  pt_shape shape = node->output->shape;
  pt_index axes = pt_axes(graph, shape);
  pt_type type = node->conv.sum->type;
  pt_expr *total = pt_integer(graph, type, 0);
  int64_t channels = node->input->shape.dims[3];
  for (int64_t first = 0; first < channels; first += part_channels) {
    int64_t count = pt_min64(part_channels, channels - first);
    pt_conv conv = node->conv;
    conv.weights = channels_of(conv.weights, first, count, nodes);
    const pt_node *bare =
        pt_conv_sum(channels_of(node->input, first, count, nodes), conv, shape)->producer;
    pt_expr *sum = pt_cast(type, bare->conv.sum);
    pt_tensor *partial = pt_conv_with_epilogue(bare, type, first ? pt_add(sum, total) : sum);
    PT_PUSH(graph->ctx, *nodes, partial->producer);
    total = pt_load(partial, axes);
  }
  pt_expr *epilogue = pt_replace(node->value, node->conv.sum, total);
  PT_PUSH(graph->ctx, *nodes, standing_for(node, pt_compute(node->output->type, shape, epilogue)));
}

static bool append_split_conv(pt_drafter *d, const pt_node *node, pt_node_list *nodes) {
  const pt_machine *machine = d->plan->machine;
  int64_t room = machine->budgets.l1;
  if (node->kind != PT_NODE_CONV || node->conv.groups != 1 || room == 0)
    return false;
  bool keeps_order = pt_type_is_float(node->conv.sum->type);
  int64_t need = pt_least_l1_bytes(d->plan, pt_drafter_kernel(d, node), keeps_order);
  int64_t depth = pt_tensor_count(node->conv.weights) / node->conv.weights->shape.dims[0];
  int64_t channels = node->input->shape.dims[3], most = 1;
  while (most < MAX_PARTS && depth / (2 * most) >= SHORTEST_PART && channels / most > CHANNEL_STEP)
    most *= 2;
  if (need <= room || most == 1)
    return false;
  /* Half of L1 leaves the tiles some choice. The last try is the same for every budget, so the
   * need that a refusal names is enough. */
  int64_t parts = 2;
  while (parts < most && need / parts > room / 2)
    parts *= 2;
  for (;; parts *= 2) {
    nodes->count = 0;
    append_conv_parts(node, pt_round_up64(pt_ceil_div64(channels, parts), CHANNEL_STEP), nodes);
    need = 0;
    for (int i = 0; i < nodes->count; i++)
      need = pt_max64(
          need, pt_least_l1_bytes(d->plan, pt_drafter_kernel(d, nodes->items[i]), keeps_order));
    if (need <= room || parts == most)
      return true;
  }
}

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
    int rows =
        load->op == PT_OP_LOAD && !load->tensor->is_constant ? pt_row_axis(load->tensor) : -1;
    if (rows >= 0 && load->operands[rows]->variables == reduction->operands[0]->variables)
      swept = load->tensor;
  }
  pt_free(reduction->graph->ctx, parts.items);
  return swept;
}

/* The rows to take at a time for which they and the partial results are smallest; 0 if that saves
 * too little. */
static int64_t rows_per_step(int64_t rows, int64_t input_bytes, int64_t partial_bytes) {
  int64_t best = 0, least = input_bytes / 2;
  for (int64_t step = 1; step < rows && step * (input_bytes / rows) < least; step++) {
    int64_t bytes = step * (input_bytes / rows) + rows / step * partial_bytes;
    if (rows % step == 0 && bytes < least)
      best = step, least = bytes;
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
  pt_expr *within = pt_counter(graph, which, step),
          *across = pt_counter(graph, which, stacked.dims[0]);
  pt_index own = pt_axes(graph, stacked), read = {stacked.rank, {across}};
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
  PT_PUSH(graph->ctx, *nodes, standing_for(node, result));
}

/* A global pool would need all of its input at once: instead it reduces a few rows at a time. */
static bool append_streamed(const pt_node *node, int64_t larger_than, pt_node_list *nodes) {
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

/* The one slab of `whole` that the rule reads, as a slice that needs no code; NULL if the rule
 * reads more, or if few nodes read the tensor. */
static pt_tensor *slab_read_by(pt_drafter *d, pt_expr *rule, pt_tensor *whole) {
  enum { FEWEST_SLABS = 8 };
  if (whole->is_constant || whole->packed_bits || whole->use_count < FEWEST_SLABS)
    return NULL;
  pt_operand operand = {0};
  pt_expr_list parts = pt_expr_parts(rule);
  for (int i = 0; i < parts.count; i++)
    if (parts.items[i]->tensor == whole)
      pt_operand_add_load(&operand, parts.items[i]);
  pt_free(d->graph->ctx, parts.items);
  const pt_access *access = operand.access;
  pt_shape shape = whole->shape;
  int fixed = 0;
  for (; fixed < shape.rank && access[fixed].axis < 0 && access[fixed].low == access[fixed].high;
       fixed++)
    shape.dims[fixed] = 1;
  int64_t count = pt_shape_count(shape);
  if (!operand.tensor || count == 0 || count * FEWEST_SLABS > pt_tensor_count(whole) ||
      count * pt_type_bytes(whole->type) % PT_ALIGNMENT != 0 ||
      !pt_place_is_dense(pt_drafter_place(d, whole), whole))
    return NULL;
  pt_index index = pt_axes(d->graph, shape);
  for (int dim = 0; dim < fixed; dim++)
    index.at[dim] = pt_position(d->graph, access[dim].low);
  return pt_compute(whole->type, shape, pt_load_stored(whole, index));
}

/* Each step of a recurrence reads its own slab of a sequence. With the slab's place in the operand
 * instead of the rule, all steps have the same code. */
static bool append_on_slabs(pt_drafter *d, const pt_node *node, pt_node_list *nodes) {
  if (node->kind != PT_NODE_COMPUTE || node->value->op == PT_OP_LOAD)
    return false;
  pt_expr *rule = node->value;
  for (int i = 0; i < node->reads.count; i++) {
    pt_tensor *whole = node->reads.items[i], *slab = slab_read_by(d, rule, whole);
    if (!slab)
      continue;
    PT_PUSH(d->graph->ctx, *nodes, slab->producer);
    pt_expr_list parts = pt_expr_parts(rule);
    for (int k = 0; k < parts.count; k++) {
      if (parts.items[k]->tensor != whole)
        continue;
      pt_index index = pt_load_index(parts.items[k]);
      for (int dim = 0; dim < index.rank; dim++)
        index.at[dim] = slab->shape.dims[dim] == 1 ? pt_position(d->graph, 0) : index.at[dim];
      rule = pt_replace(rule, parts.items[k], pt_load_stored(slab, index));
    }
    pt_free(d->graph->ctx, parts.items);
  }
  if (nodes->count > 0)
    PT_PUSH(d->graph->ctx, *nodes,
            standing_for(node, pt_compute(node->output->type, node->output->shape, rule)));
  return nodes->count > 0;
}

void pt_append_split(pt_drafter *d, pt_node *node, bool stream_reductions, pt_node_list *nodes) {
  int64_t l1 = d->plan->machine->budgets.l1;
  int64_t larger_than = stream_reductions ? 0 : l1 ? 2 * l1 : INT64_MAX;
  d->graph->ctx->origin = node->origin;
  if (!append_split_conv(d, node, nodes) && !append_streamed(node, larger_than, nodes) &&
      !append_on_slabs(d, node, nodes))
    PT_PUSH(d->graph->ctx, *nodes, node);
}
