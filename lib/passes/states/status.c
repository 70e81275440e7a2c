/* A checked UPDATE writes nothing outside its tensor. Where that tensor is a state, as a language
 * model's cache is, the run has then lost a row and must say so. One more state, of one word, tells
 * the entry point. */
#include "graph/rewrite.h"
#include "graph/traverse.h"
#include "passes/states/states.h"

/* Whether the condition holds at every point of the domain. */
static pt_expr *holds_throughout(const pt_update *update) {
  pt_graph *graph = update->condition->graph;
  pt_expr *holds = pt_transform(update->condition, pt_skip_moves, NULL);
  for (int axis = update->domain.rank - 1; axis >= 0; axis--) {
    if (!(holds->variables >> axis & 1))
      continue;
    pt_expr *counters[PT_SLOT_COUNT] = {0};
    counters[axis] = pt_counter(graph, axis, update->domain.dims[axis]);
    holds = pt_reduce(PT_OP_REDUCE_MIN, counters[axis], pt_substitute(holds, counters));
  }
  return holds;
}

/* By id: whether the tensor's elements become a state whatever the data. A branch that is not taken
 * may aim anywhere, and is chosen by data. */
static bool *find_kept_tensors(const pt_graph *graph) {
  bool *is_kept = PT_NEW_ARRAY(graph->ctx, bool, graph->tensor_count);
  for (int i = 0; i < graph->states.count; i++)
    is_kept[graph->states.items[i].next->id] = true;
  for (int i = graph->nodes.count - 1; i >= 0; i--) {
    const pt_node *node = graph->nodes.items[i];
    if (!is_kept[node->output->id])
      continue;
    if (node->kind == PT_NODE_VIEW || node->kind == PT_NODE_UPDATE)
      is_kept[node->input->id] = true;
    bool converts = pt_is_conversion(node->role.kind);
    bool passes_on = node->kind == PT_NODE_COMPUTE &&
                     (converts || node->reads.count == 1 || pt_only_picks(node->value));
    for (int k = 0; passes_on && k < node->reads.count; k++)
      is_kept[node->reads.items[k]->id] = true;
  }
  return is_kept;
}

void pt_check_positions(pt_graph *graph) {
  pt_context *ctx = graph->ctx;
  bool *is_kept = find_kept_tensors(graph);
  pt_map checked = {0};
  pt_expr *all_inside = pt_integer(graph, PT_BOOL, true);
  for (int i = 0; i < graph->nodes.count; i++) {
    const pt_node *node = graph->nodes.items[i];
    if (node->kind != PT_NODE_UPDATE || !node->update.is_checked || !is_kept[node->output->id] ||
        pt_shape_count(node->update.domain) == 0)
      continue;
    /* The caches of all layers tend to share their position. */
    pt_expr *inside = holds_throughout(&node->update);
    if (!pt_map_get(&checked, inside))
      all_inside = pt_and(all_inside, inside);
    pt_map_put(ctx, &checked, inside, inside);
  }
  pt_free(ctx, is_kept);
  if (pt_is_number(all_inside, true))
    return;
  ctx->origin = (pt_origin){.op = "Check", .name = "position"};
  pt_shape word = PT_SHAPE(1);
  PT_PUSH(ctx, graph->states,
          (pt_state){.current = pt_tensor_create(graph, PT_I32, word),
                     .next = pt_compute(PT_I32, word, pt_not(all_inside)),
                     .initial = pt_compute(PT_I32, word, pt_integer(graph, PT_I32, 0)),
                     .is_status = true});
  pt_sweep(graph);
}
