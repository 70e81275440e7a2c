/* A quantized ONNX file has float inputs and outputs, and so float states. Where nothing reads such
 * a state but through the same quantizer, the state holds that quantizer's integers. An UPDATE of
 * dequantized integers likewise becomes one of the integers. No result changes, and the integer
 * pass removes the conversions that this leaves. */
#include "graph/rewrite.h"
#include "ops/patch.h"
#include "ops/quantized.h"
#include "passes/integer/grid.h"
#include "passes/interface/edges.h"
#include "passes/interface/interface.h"
#include "passes/states/states.h"

static bool quantize_alike(const pt_node *a, const pt_node *b) {
  return pt_same_quantization(a->role.quantization, b->role.quantization) &&
         a->output->type == b->output->type && a->output->range.low == b->output->range.low &&
         a->output->range.high == b->output->range.high;
}

/* Whether the node's output holds what it reads unchanged. A scatter's indices are no floats. */
static bool only_moves(const pt_node *node) {
  return node->kind == PT_NODE_VIEW ||
         (node->kind == PT_NODE_COMPUTE && pt_only_picks(node->value)) ||
         (node->kind == PT_NODE_UPDATE && node->value->op == PT_OP_LOAD &&
          !pt_update_loads(node, node->input) && !pt_update_loads(node, node->output));
}

static bool is_seen_outside(const pt_graph *graph, const pt_state *state, const bool *is_held) {
  for (int i = 0; i < graph->outputs.count; i++)
    if (is_held[graph->outputs.items[i].tensor->id])
      return true;
  for (int i = 0; i < graph->states.count; i++)
    if (&graph->states.items[i] != state && is_held[graph->states.items[i].next->id])
      return true;
  return false;
}

/* One of the quantizers that all of the tensor's elements end in; NULL if they differ. They may
 * also end in `state`, unless that is NULL. */
static const pt_node *common_quantizer(const pt_graph *graph, const pt_tensor *tensor,
                                       const pt_state *state) {
  bool *is_held = PT_NEW_ARRAY(graph->ctx, bool, graph->tensor_count);
  is_held[tensor->id] = true;
  const pt_node *quantizer = NULL;
  bool is_common = true;
  for (int i = 0; i < graph->nodes.count && is_common; i++) {
    const pt_node *node = graph->nodes.items[i];
    if (!pt_reads_any(node, is_held))
      continue;
    if (node->role.kind == PT_ROLE_QUANTIZE && node->role.quantization.count == 1) {
      is_common = !quantizer || quantize_alike(quantizer, node);
      quantizer = node;
    } else {
      is_common = only_moves(node);
      is_held[node->output->id] = true;
    }
  }
  is_common = is_common && !is_seen_outside(graph, state, is_held);
  pt_free(graph->ctx, is_held);
  return is_common ? quantizer : NULL;
}

static void keep_integers(pt_graph *graph, pt_state *state, const pt_node *quantizer) {
  pt_quantization quantization = quantizer->role.quantization;
  pt_type type = quantizer->output->type;
  int64_t low = (int64_t)quantizer->output->range.low,
          high = (int64_t)quantizer->output->range.high;
  state->next = pt_quantize(state->next, quantization, type, low, high);
  state->initial = pt_quantize(state->initial, quantization, type, low, high);
  pt_tensor *real = state->current;
  int first = graph->nodes.count;
  state->current = pt_tensor_create(graph, type, real->shape);
  pt_compute_input(real, pt_dequantize(state->current, quantization, real->type), first);
}

static void quantize_states(pt_graph *graph) {
  for (int i = 0; i < graph->states.count; i++) {
    pt_state *state = &graph->states.items[i];
    if (state->current->type != PT_F32 || pt_tensor_count(state->current) == 0)
      continue;
    const pt_node *quantizer = common_quantizer(graph, state->current, state);
    if (!pt_grid_of(quantizer, PT_ROLE_QUANTIZE))
      continue;
    graph->ctx->origin = quantizer->origin;
    keep_integers(graph, state, quantizer);
  }
  pt_sweep(graph);
}

/* The grid on which all of a float tensor lies, or NULL. `grids` has those of earlier UPDATEs. */
static const pt_grid *grid_of(const pt_map *grids, pt_tensor *tensor) {
  const pt_tensor *source = pt_original_element(tensor)->tensor;
  const pt_node *node = source ? source->producer : NULL;
  if (node && node->kind == PT_NODE_UPDATE)
    return pt_map_get(grids, source);
  return pt_grid_of(node, PT_ROLE_DEQUANTIZE);
}

/* Whether the new elements lie on the grid too, or all readers put them there. */
static bool stays_on(const pt_map *grids, const pt_node *node, const pt_grid *grid) {
  if (pt_same_grid(grid, grid_of(grids, node->value->tensor)))
    return true;
  const pt_node *quantizer = common_quantizer(node->output->graph, node->output, NULL);
  return pt_same_grid(grid, pt_grid_of(quantizer, PT_ROLE_QUANTIZE));
}

static pt_tensor *update_integers(pt_node *node, void *grids) {
  const pt_grid *grid = pt_map_get(grids, node->output);
  if (!grid || node->value->op != PT_OP_LOAD)
    return NULL;
  pt_tensor *old = pt_quantize_to_grid(node->input, grid);
  pt_tensor *fresh = pt_quantize_to_grid(node->value->tensor, grid);
  pt_tensor *result = pt_tensor_create(old->graph, grid->type, old->shape);
  pt_update_tensor(result, old, node->update, pt_load_stored(fresh, pt_load_index(node->value)));
  return pt_dequantize(result, grid->quantization, PT_F32);
}

static void quantize_updates(pt_graph *graph) {
  pt_map grids = {0};
  for (int i = 0; i < graph->nodes.count; i++) {
    const pt_node *node = graph->nodes.items[i];
    if (node->kind != PT_NODE_UPDATE || node->output->type != PT_F32 || node->output->is_constant ||
        !only_moves(node))
      continue;
    const pt_grid *grid = grid_of(&grids, node->input);
    if (grid && stays_on(&grids, node, grid))
      pt_map_put(graph->ctx, &grids, node->output, (void *)grid);
  }
  pt_rewrite(graph, update_integers, &grids);
}

void pt_quantize_states(pt_graph *graph) {
  if (!graph->has_quantizers || graph->has_fixed_arithmetic)
    return;
  quantize_states(graph);
  quantize_updates(graph);
}
