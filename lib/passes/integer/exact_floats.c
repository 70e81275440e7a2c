/* NEMO, QuantLab and Deeploy export integer networks with float types, and their reference is exact
 * arithmetic. No file says so, but its shape does: float inputs, no quantizer, whole weights, and
 * sums of products that are rounded to integers and then clipped. */
#include "passes/passes.h"

#include "graph/match.h"
#include "graph/traverse.h"
#include "passes/interface/whole_inputs.h"

/* How far along a layer of such a network a value has come. */
typedef enum { BEFORE_SUM, SUMMED, ROUNDED, CLIPPED } layer_stage;

static layer_stage stage_after(const pt_node *node, const layer_stage *stages) {
  layer_stage reached = pt_node_macs(node) > 0 ? SUMMED : BEFORE_SUM;
  for (int i = 0; i < node->reads.count; i++)
    if (stages[node->reads.items[i]->id] > reached)
      reached = stages[node->reads.items[i]->id];
  if (node->kind != PT_NODE_COMPUTE)
    return reached;
  pt_expr_list parts = pt_expr_parts(node->value);
  for (int i = 0; i < parts.count; i++) {
    const pt_expr *e = parts.items[i];
    if (reached == SUMMED && pt_rounds_down(e))
      reached = ROUNDED;
    else if (reached == ROUNDED && e->type != PT_INDEX && pt_is_clamp(e))
      reached = CLIPPED;
  }
  pt_free(node->output->graph->ctx, parts.items);
  return reached;
}

static bool has_whole_weights(const pt_graph *graph) {
  for (int i = 0; i < graph->nodes.count; i++) {
    const pt_tensor *weights = graph->nodes.items[i]->conv.weights;
    if (weights && weights->is_constant && !weights->range.integral)
      return false;
  }
  return true;
}

void pt_recognize_exact_floats(pt_graph *graph) {
  bool takes_floats = false, requantizes = false;
  for (int i = 0; i < graph->inputs.count; i++)
    takes_floats |= pt_type_is_float(graph->inputs.items[i].tensor->type);
  if (!takes_floats || graph->has_quantizers || graph->has_fixed_arithmetic)
    return;
  layer_stage *stages = PT_NEW_ARRAY(graph->ctx, layer_stage, graph->tensor_count);
  for (int i = 0; i < graph->nodes.count && !requantizes; i++) {
    const pt_node *node = graph->nodes.items[i];
    if (!node->output->is_constant)
      stages[node->output->id] = stage_after(node, stages);
    requantizes = stages[node->output->id] == CLIPPED;
  }
  pt_free(graph->ctx, stages);
  graph->has_exact_floats = requantizes && has_whole_weights(graph);
}
