#include "graph/graph.h"

/* Unlike assert, it names the node. */
static void require(bool holds, const pt_graph *graph, const pt_node *node, const char *what) {
  if (holds)
    return;
  graph->ctx->origin = node ? node->origin : (pt_origin){0};
  pt_fail(graph->ctx, "internal error: %s", what);
}

static void verify_conv(const pt_graph *graph, const pt_node *node) {
  const int64_t *in = node->input->shape.dims, *out = node->output->shape.dims;
  const int64_t *filter = node->conv.weights->shape.dims;
  int64_t groups = node->conv.groups;
  require(groups > 0 && in[0] == out[0] && filter[0] == out[3] && out[3] % groups == 0 &&
              filter[3] * groups == in[3],
          graph, node, "a convolution's shapes disagree");
}

static void verify_node(const pt_graph *graph, const pt_node *node, const bool *defined) {
  for (int i = 0; i < node->reads.count; i++)
    require(defined[node->reads.items[i]->id] || node->reads.items[i]->data, graph, node,
            "a tensor is read before it is computed");
  if (node->kind == PT_NODE_VIEW) {
    require(node->input->type == node->output->type, graph, node, "a view changes the type");
    return;
  }
  int rank = node->kind == PT_NODE_UPDATE ? node->update.domain.rank : node->output->shape.rank;
  uint32_t allowed = ((UINT32_C(1) << rank) - 1) | (uint32_t)(node->kind == PT_NODE_CONV)
                                                       << PT_SLOT_SUM;
  require(!(node->value->variables & ~allowed), graph, node, "a rule has a stray variable");
  require(node->value->type == node->output->type, graph, node, "a rule has the wrong type");
  if (node->kind == PT_NODE_CONV)
    verify_conv(graph, node);
}

void pt_graph_verify(const pt_graph *graph) {
  bool *defined = PT_NEW_ARRAY(graph->ctx, bool, graph->tensor_count);
  for (int i = 0; i < graph->inputs.count; i++)
    defined[graph->inputs.items[i].tensor->id] = true;
  for (int i = 0; i < graph->states.count; i++)
    defined[graph->states.items[i].current->id] = true;
  for (int i = 0; i < graph->nodes.count; i++) {
    const pt_node *node = graph->nodes.items[i];
    if (node->output->producer != node)
      continue;
    verify_node(graph, node, defined);
    require(!defined[node->output->id], graph, node, "a tensor is computed twice");
    defined[node->output->id] = true;
  }
  for (int i = 0; i < graph->outputs.count; i++) {
    const pt_tensor *output = graph->outputs.items[i].tensor;
    require(defined[output->id] || output->data, graph, NULL, "an output is never computed");
  }
  pt_free(graph->ctx, defined);
}
