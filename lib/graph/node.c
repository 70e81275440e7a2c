/* Making nodes, and keeping up what follows from their fields. */
#include "graph/attention.h"
#include "graph/loop.h"
#include "graph/rewrite.h"
#include "graph/traverse.h"

static void add_read(pt_node *node, pt_map *seen, pt_tensor *tensor) {
  if (!tensor || tensor == node->output || pt_map_get(seen, tensor))
    return;
  pt_context *ctx = tensor->graph->ctx;
  pt_map_put(ctx, seen, tensor, tensor);
  PT_PUSH(ctx, node->reads, tensor);
}

static void add_loads(pt_node *node, pt_map *seen, pt_expr *e) {
  if (!e || !e->loads)
    return;
  pt_expr_list parts = pt_expr_parts(e);
  for (int i = 0; i < parts.count; i++)
    add_read(node, seen, parts.items[i]->tensor);
  pt_free(e->graph->ctx, parts.items);
}

void pt_follow_variation(const pt_node *node) {
  pt_graph_loop *innermost = NULL;
  for (int i = 0; i < node->reads.count; i++) {
    pt_graph_loop *loop = node->reads.items[i]->varies_with;
    if (loop && (!innermost || loop->depth > innermost->depth))
      innermost = loop;
  }
  if (node->loop)
    innermost = pt_is_exit(node) ? node->loop->outer : node->loop;
  node->output->varies_with = innermost;
}

static pt_range output_range(const pt_node *node) {
  if (node->kind == PT_NODE_COMPUTE || node->kind == PT_NODE_CONV)
    return node->value->range;
  if (node->kind == PT_NODE_VIEW)
    return node->input->range;
  if (!pt_is_exit(node))
    return node->output->range;
  assert(node->loop);
  /* The loop may end before a step gives the value. */
  const pt_tensor *initial = node->partner ? node->partner->input : NULL;
  if (pt_runs_every_step(node->loop) || (node->partner && !initial))
    return node->input->range;
  return pt_range_hull(node->input->range, initial ? initial->range : pt_integer_range(0, 0));
}

void pt_node_refresh(pt_node *node) {
  pt_tensor *output = node->output;
  pt_context *ctx = output->graph->ctx;
  pt_tensor_list before = node->reads;
  pt_map seen = {0};
  node->reads = (pt_tensor_list){0};
  add_read(node, &seen, node->input);
  add_read(node, &seen, node->conv.weights);
  add_loads(node, &seen, node->value);
  add_loads(node, &seen, node->update.condition);
  for (int i = 0; i < node->update.target.rank; i++)
    add_loads(node, &seen, node->update.target.at[i]);
  add_read(node, &seen, node->role.input);
  for (int i = 0; node->attention && i < node->attention->reads.count; i++)
    add_read(node, &seen, node->attention->reads.items[i]);
  if (node->attention)
    add_loads(node, &seen, node->attention->visible_keys);
  if (node->loop && pt_is_exit(node))
    add_read(node, &seen, node->loop->number);
  pt_map_clear(ctx, &seen);

  output->is_constant = !node->loop;
  for (int i = 0; i < node->reads.count; i++) {
    output->is_constant &= node->reads.items[i]->is_constant;
    node->reads.items[i]->use_count++;
  }
  for (int i = 0; i < before.count; i++)
    pt_drop_uses(before.items[i], 1);
  pt_free(ctx, before.items);
  output->range = output_range(node);
  pt_follow_variation(node);
}

void pt_node_become_view(pt_node *node, pt_tensor *input) {
  *node = (pt_node){.kind = PT_NODE_VIEW,
                    .origin = node->origin,
                    .output = node->output,
                    .input = input,
                    .reads = node->reads};
  pt_node_refresh(node);
}

pt_tensor *pt_append_node(pt_node fields) {
  pt_graph *graph = fields.output->graph;
  if (graph->nodes.count >= PT_MAX_NODES)
    pt_fail(graph->ctx, "the model comes to more than %d nodes, which is the limit", PT_MAX_NODES);
  pt_node *node = pt_copy(graph->ctx, &fields, sizeof fields);
  node->origin = graph->ctx->origin;
  node->within = graph->open_loop;
  node->output->producer = node;
  pt_node_refresh(node);
  PT_PUSH(graph->ctx, graph->nodes, node);
  return node->output;
}

pt_tensor *pt_compute(pt_type type, pt_shape shape, pt_expr *value) {
  pt_tensor *output = pt_tensor_create(value->graph, type, shape);
  assert(value->variables >> shape.rank == 0 && "a variable is neither an axis nor bound");
  if (pt_tensor_count(output) == 0) {
    pt_tensor_set_data(output, NULL);
    return output;
  }
  return pt_append_node(
      (pt_node){.kind = PT_NODE_COMPUTE, .output = output, .value = pt_cast(output->type, value)});
}

pt_tensor *pt_view(pt_tensor *input, pt_shape shape) {
  if (pt_shape_equal(input->shape, shape))
    return input;
  pt_context *ctx = input->graph->ctx;
  pt_tensor *output = pt_tensor_create(input->graph, input->type, shape);
  if (pt_tensor_count(output) != pt_tensor_count(input))
    pt_fail(ctx, "cannot reshape %s to %s: they have %" PRId64 " and %" PRId64 " elements",
            pt_shape_text(ctx, input->shape), pt_shape_text(ctx, shape), pt_tensor_count(input),
            pt_tensor_count(output));
  if (input->quantization.count == 1)
    output->quantization = input->quantization;
  if (input->data) {
    output->is_constant = true;
    output->data = input->data;
    output->range = input->range;
    return output;
  }
  return pt_append_node((pt_node){.kind = PT_NODE_VIEW, .output = output, .input = input});
}

pt_tensor *pt_conv_with_epilogue(const pt_node *model, pt_type type, pt_expr *value) {
  pt_tensor *output = pt_tensor_create(value->graph, type, model->output->shape);
  return pt_append_node((pt_node){.kind = PT_NODE_CONV,
                                  .output = output,
                                  .input = model->input,
                                  .conv = model->conv,
                                  .value = pt_cast(output->type, value)});
}

int64_t pt_step_after_failure(const pt_update *update, int64_t step) {
  if (!update->ends_early)
    return step + 1;
  int64_t rounds = update->domain.dims[update->domain.rank - 2];
  int64_t round_steps = update->domain.dims[update->domain.rank - 1];
  int64_t ended_steps = step % round_steps == 0 ? rounds * round_steps : round_steps;
  return (step / ended_steps + 1) * ended_steps;
}

void pt_update_tensor(pt_tensor *output, pt_tensor *initial, pt_update update, pt_expr *value) {
  pt_graph *graph = output->graph;
  assert(output->type == initial->type && pt_shape_equal(output->shape, initial->shape));
  assert(update.target.rank == output->shape.rank);
  assert(!update.ends_early || update.domain.rank >= 2);
  pt_shape_check(graph->ctx, update.domain, PT_U8);
  if (pt_tensor_count(output) == 0) {
    pt_tensor_set_data(output, NULL);
    return;
  }
  for (int i = 0; i < update.target.rank; i++)
    update.target.at[i] = pt_clamp(pt_cast(PT_INDEX, update.target.at[i]), pt_position(graph, 0),
                                   pt_position(graph, output->shape.dims[i] - 1));
  if (!update.condition)
    update.condition = pt_integer(graph, PT_BOOL, true);
  pt_append_node((pt_node){.kind = PT_NODE_UPDATE,
                           .output = output,
                           .input = initial,
                           .update = update,
                           .value = pt_cast(output->type, value)});
}
