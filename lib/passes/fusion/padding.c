/* A border is found by what the rule gives there, however the model spelled it. */
#include "passes/fusion/padding.h"

#include "graph/segments.h"
#include "graph/traverse.h"
#include "passes/fusion/reindex.h"

/* `*value` is the one constant that borders may have, or NULL while any will do. */
static bool is_border(pt_expr *rule, int axis, int64_t begin, int64_t end, pt_expr **value) {
  pt_expr *there = pt_rule_within(rule, axis, begin, end);
  if (there->op != PT_OP_CONSTANT || (*value && there != *value))
    return false;
  *value = there;
  return true;
}

void pt_absorb_padding(pt_node *conv) {
  pt_tensor *padded = pt_behind_views(conv->input);
  pt_graph *graph = padded->graph;
  if (!pt_can_take_apart(padded, PT_NODE_COMPUTE) || padded->use_count != 1 ||
      conv->input->use_count != 1)
    return;
  pt_shape shape = conv->input->shape;
  pt_expr *rule = pt_rule_in_shape(padded->producer->value, padded->shape, shape);
  if (!rule)
    return;

  bool settled = pt_type_is_float(padded->type) || pt_conv_has_padding(conv);
  pt_expr *value = settled ? pt_integer(graph, padded->type, conv->conv.pad_value) : NULL;
  int64_t before[2];
  for (int axis = 1; axis <= 2; axis++) {
    pt_cut_list cuts = pt_find_cuts(rule, axis, shape.dims[axis]);
    int first = 0, last = cuts.count - 1;
    while (first + 1 < last &&
           is_border(rule, axis, cuts.items[first], cuts.items[first + 1], &value))
      first++;
    while (first + 1 < last &&
           is_border(rule, axis, cuts.items[last - 1], cuts.items[last], &value))
      last--;
    before[axis - 1] = cuts.items[first];
    shape.dims[axis] = cuts.items[last] - cuts.items[first];
    pt_free(graph->ctx, cuts.items);
  }
  if (pt_shape_equal(shape, conv->input->shape))
    return;

  pt_index inside = pt_axes(graph, shape);
  for (int i = 0; i < 2; i++) {
    inside.at[1 + i] = pt_with(PT_OP_ADD, inside.at[1 + i], before[i]);
    conv->conv.pad[i] += before[i];
  }
  if (!settled && value)
    conv->conv.pad_value = value->constant.i;
  graph->ctx->origin = padded->producer->origin;
  conv->input = pt_compute_or_view(padded->type, shape, pt_at(rule, inside));
  pt_node_refresh(conv);
}
