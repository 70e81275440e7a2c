/* Computes constants when they are first needed, within the model's limits. */
#include "interpret/internal.h"

#include "graph/traverse.h"
#include "support/file.h"

#include <math.h>

/* Weights pass through several forms, so a large file may have more work than a small one.
 * The factor is a guard against runaway files, chosen by judgement. */
enum { STEPS_FOR_A_GIVEN_BYTE = 32 };

/* Everything that the tensor's producer reads has its data. */
static void fold(pt_tensor *tensor) {
  pt_context *ctx = tensor->graph->ctx;
  const pt_node *node = tensor->producer;
  if (node->kind == PT_NODE_VIEW) {
    tensor->data = node->input->data;
    tensor->range = node->input->range;
    tensor->producer = NULL;
    return;
  }
  void *data = pt_alloc_bulk(ctx, (size_t)pt_unpacked_bytes(tensor));
  pt_evaluate_node(node, NULL, NULL, data);
  pt_tensor_set_data(tensor, data);
}

/* Those without data among the constants and what they are made from, each after those that it
 * reads. A chain of them can be longer than the stack is deep. */
static pt_tensor_list folding_order(pt_context *ctx, pt_tensor *const *constants, int count) {
  pt_tensor_list pending = {0}, order = {0};
  pt_map listed = {0};
  for (int i = count - 1; i >= 0; i--)
    if (!constants[i]->data)
      PT_PUSH(ctx, pending, constants[i]);
  while (pending.count > 0) {
    int waiting = pending.count;
    pt_tensor *tensor = pending.items[waiting - 1];
    pt_tensor_list reads = tensor->producer->reads;
    for (int i = 0; i < reads.count; i++)
      if (!reads.items[i]->data && !pt_map_get(&listed, reads.items[i]))
        PT_PUSH(ctx, pending, reads.items[i]);
    if (pending.count > waiting)
      continue;
    if (!pt_map_get(&listed, tensor))
      PT_PUSH(ctx, order, tensor);
    pt_map_put(ctx, &listed, tensor, tensor);
    pending.count--;
  }
  pt_map_clear(ctx, &listed);
  pt_free(ctx, pending.items);
  return order;
}

/* The trips of the innermost loop for one element. */
static double terms_of(pt_expr *rule) {
  if (!rule || !rule->reduces)
    return 1;
  pt_expr_list parts = pt_expr_parts(rule);
  pt_loop_trips loops = pt_loop_trips_of(parts);
  double most = 1;
  for (int i = 0; i < parts.count; i++)
    most = fmax(most, pt_repetitions(&loops, parts.items[i]));
  pt_free(rule->graph->ctx, parts.items);
  return most;
}

static double folding_steps(const pt_node *node) {
  if (node->kind == PT_NODE_CONV)
    return (double)pt_node_macs(node);
  double terms = fmax(terms_of(node->value), terms_of(node->update.condition));
  for (int i = 0; i < node->update.target.rank; i++)
    terms = fmax(terms, terms_of(node->update.target.at[i]));
  pt_shape points = node->kind == PT_NODE_UPDATE ? node->update.domain : node->output->shape;
  return (double)pt_shape_count(points) * terms;
}

/* Before any of the work is done, so that a refusal is quick. A byte counts as a step, which bounds
 * the room that all results take together. */
static void charge(pt_graph *graph, pt_tensor_list order) {
  pt_context *ctx = graph->ctx;
  pt_origin origin = ctx->origin;
  double limit = PT_MAX_FOLDING_STEPS + STEPS_FOR_A_GIVEN_BYTE * graph->given_bytes;
  for (int i = 0; i < order.count; i++) {
    const pt_node *node = order.items[i]->producer;
    if (node->kind == PT_NODE_VIEW)
      continue;
    ctx->origin = node->origin;
    int64_t bytes = pt_unpacked_bytes(node->output);
    if (bytes > PT_MAX_FOLDED_BYTES)
      pt_fail(ctx, "its constant result takes %" PRId64 " bytes; the limit is %d", bytes,
              PT_MAX_FOLDED_BYTES);
    graph->folding_steps += fmax(folding_steps(node), (double)bytes);
    if (graph->folding_steps > limit)
      pt_fail(
          ctx,
          "with its result, the model's constants take %.0f steps to compute; the limit is %.0f",
          graph->folding_steps, limit);
  }
  ctx->origin = origin;
}

void pt_fold(pt_graph *graph, pt_tensor *const *constants, int count) {
  pt_tensor_list order = folding_order(graph->ctx, constants, count);
  charge(graph, order);
  for (int i = 0; i < order.count; i++)
    if (!order.items[i]->data)
      fold(order.items[i]);
  pt_free(graph->ctx, order.items);
}

const void *pt_data(pt_tensor *constant) {
  assert(constant->is_constant);
  if (!constant->data)
    pt_fold(constant->graph, &constant, 1);
  return constant->data;
}

pt_tensor *pt_fold_if_constant(pt_tensor *tensor) {
  if (tensor->is_constant)
    pt_data(tensor);
  return tensor;
}

int64_t pt_data_integer(pt_tensor *constant, int64_t index) {
  assert(index >= 0 && index < pt_tensor_count(constant));
  pt_scalar value = pt_scalar_read(constant->type, pt_data(constant), index);
  return pt_type_is_float(constant->type) ? pt_scalar_cast(constant->type, value, PT_I64).i
                                          : value.i;
}

double pt_data_real(pt_tensor *constant, int64_t index) {
  assert(index >= 0 && index < pt_tensor_count(constant));
  return pt_scalar_number(constant->type, pt_scalar_read(constant->type, pt_data(constant), index));
}
