#include "passes/states/states.h"

#include "graph/traverse.h"
#include "passes/fusion/reindex.h"

pt_expr *pt_original_element(pt_tensor *tensor) {
  return pt_load_furthest(pt_load_stored(tensor, pt_axes(tensor->graph, tensor->shape)));
}

pt_expr *pt_skip_moves(pt_expr *e, void *unused) {
  (void)unused;
  return e->op == PT_OP_LOAD ? pt_load_through(e, false) : e;
}

bool pt_is_permutation(const pt_expr *load, pt_shape shape, pt_index *inverse) {
  if (load->op != PT_OP_LOAD || pt_tensor_count(load->tensor) != pt_shape_count(shape))
    return false;
  *inverse = (pt_index){.rank = shape.rank};
  for (int dim = 0; dim < load->operand_count; dim++) {
    const pt_expr *axis = load->operands[dim];
    int64_t extent = load->tensor->shape.dims[dim];
    if (extent == 1)
      continue;
    if (axis->op != PT_OP_VARIABLE || pt_trips(axis) != extent || inverse->at[axis->slot])
      return false;
    inverse->at[axis->slot] = pt_axis(load->graph, dim, extent);
  }
  for (int axis = 0; axis < shape.rank; axis++)
    if (!inverse->at[axis])
      inverse->at[axis] = pt_position(load->graph, 0);
  return true;
}

bool pt_only_picks(const pt_expr *rule) {
  for (; rule->op == PT_OP_SELECT; rule = rule->operands[2])
    if (rule->operands[0]->loads || !pt_only_picks(rule->operands[1]))
      return false;
  for (int i = 0; i < rule->operand_count; i++)
    if (rule->operands[i]->loads)
      return false;
  return rule->op == PT_OP_LOAD || rule->op == PT_OP_CONSTANT;
}

pt_expr_list pt_loads_of(pt_expr *rule) {
  pt_expr_list parts = pt_expr_parts(rule);
  int kept = 0;
  for (int i = 0; i < parts.count; i++)
    if (parts.items[i]->op == PT_OP_LOAD)
      parts.items[kept++] = parts.items[i];
  parts.count = kept;
  return parts;
}

bool pt_reads_any(const pt_node *node, const bool *is_marked) {
  for (int k = 0; k < node->reads.count; k++)
    if (is_marked[node->reads.items[k]->id])
      return true;
  return false;
}

void pt_define_state_tensor(pt_tensor *old, pt_expr *rule) {
  pt_node *node = pt_compute(old->type, old->shape, rule)->producer;
  node->output = old;
  old->producer = node;
  pt_node_refresh(node);
  pt_node_list nodes = old->graph->nodes;
  for (int i = nodes.count - 1; i > 0; i--)
    nodes.items[i] = nodes.items[i - 1];
  nodes.items[0] = node;
}
