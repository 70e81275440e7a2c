#include "passes/fusion/reindex.h"

#include "graph/traverse.h"

/* Keeps a long chain of slices or transposes from costing quadratic time. */
enum { MAX_STEPS_BACK = 8 };

/* The divisions and remainders among a rule's positions: what makes a loop slow. */
static int index_divisions(pt_expr *rule) {
  pt_expr_list parts = pt_expr_parts(rule);
  int count = 0;
  for (int i = 0; i < parts.count; i++)
    if (parts.items[i]->type == PT_INDEX &&
        (parts.items[i]->op == PT_OP_DIV || parts.items[i]->op == PT_OP_REM))
      count++;
  pt_free(rule->graph->ctx, parts.items);
  return count;
}

bool pt_can_take_apart(const pt_tensor *tensor, pt_node_kind kind) {
  const pt_node *node = tensor->producer;
  return node && node->kind == kind && !tensor->is_constant && !node->stays_whole;
}

bool pt_is_reindexed(const pt_tensor *tensor) {
  const pt_node *node = tensor->producer;
  if (!node || node->kind != PT_NODE_COMPUTE)
    return node && node->kind == PT_NODE_VIEW;
  bool by_position = node->value->op == PT_OP_LOAD && !node->stays_whole;
  for (int i = 0; by_position && i < node->value->operand_count; i++)
    by_position = !node->value->operands[i]->loads;
  return by_position;
}

/* A constant is better folded in the order in which it is read, unless that makes it larger. */
static bool leads_back(const pt_tensor *tensor) {
  return pt_is_reindexed(tensor) &&
         (!tensor->is_constant ||
          pt_tensor_count(tensor->producer->reads.items[0]) < pt_tensor_count(tensor));
}

pt_expr *pt_load_through(pt_expr *load, bool with_quotients) {
  pt_expr *best = load;
  int allowed = -1;
  for (int step = 0; step < MAX_STEPS_BACK && load->op == PT_OP_LOAD && leads_back(load->tensor);
       step++) {
    const pt_node *node = load->tensor->producer;
    if (allowed < 0)
      allowed = index_divisions(load);
    if (with_quotients && node->kind == PT_NODE_COMPUTE && node->output->use_count == 1)
      allowed += index_divisions(node->value);
    load = pt_at(pt_node_rule(node), pt_load_index(load));
    if (index_divisions(load) <= allowed)
      best = load;
  }
  return best;
}

pt_expr *pt_load_furthest(pt_expr *load) {
  for (int step = 0; step < MAX_STEPS_BACK && load->op == PT_OP_LOAD && leads_back(load->tensor);
       step++)
    load = pt_at(pt_node_rule(load->tensor->producer), pt_load_index(load));
  return load;
}

bool pt_loads_in_order(const pt_expr *load, pt_shape shape) {
  pt_graph *graph = load->graph;
  return load->op == PT_OP_LOAD && pt_tensor_count(load->tensor) == pt_shape_count(shape) &&
         pt_flatten_index(graph, load->tensor->shape, pt_load_index(load)) ==
             pt_flatten_index(graph, shape, pt_axes(graph, shape));
}

pt_tensor *pt_compute_or_view(pt_type type, pt_shape shape, pt_expr *rule) {
  if (rule->type == type && pt_loads_in_order(rule, shape))
    return pt_view(pt_behind_views(rule->tensor), shape);
  return pt_compute(type, shape, rule);
}

/* A tensor that is taken whole and in order needs no divisions: it is seen in the new shape. */
static pt_expr *load_in_shape(pt_expr *e, void *shape) {
  if (e->op != PT_OP_LOAD || !pt_loads_in_order(e, *(pt_shape *)shape))
    return e;
  pt_tensor *viewed = pt_view(pt_behind_views(e->tensor), *(pt_shape *)shape);
  return pt_load_stored(viewed, pt_axes(e->graph, viewed->shape));
}

pt_expr *pt_rule_in_shape(pt_expr *rule, pt_shape shape, pt_shape other) {
  if (pt_shape_equal(shape, other))
    return rule;
  pt_expr *position = pt_flatten_index(rule->graph, other, pt_axes(rule->graph, other));
  pt_expr *moved =
      pt_transform(pt_at(rule, pt_unflatten_index(shape, position)), load_in_shape, &other);
  return index_divisions(moved) <= index_divisions(rule) ? moved : NULL;
}

void pt_set_rule(pt_node *node, pt_expr *rule) {
  node->value = rule;
  node->role = (pt_role){0};
  pt_node_refresh(node);
}

void pt_share_source(pt_tensor *inner, const pt_tensor *named, const int *order) {
  if (inner->quantization.count == 0 && named->quantization.count == 1)
    inner->quantization = named->quantization;
  if (inner->source.name || !named->source.name)
    return;
  pt_source source = named->source;
  for (int i = 0; order && i < named->shape.rank; i++) {
    /* An order speaks of the source's axes, so they have to be the tensor's. */
    if (source.shape.rank != named->shape.rank ||
        source.shape.dims[named->source.order[i]] != named->shape.dims[i])
      return;
    source.order[i] = named->source.order[order[i]];
  }
  inner->source = source;
}
