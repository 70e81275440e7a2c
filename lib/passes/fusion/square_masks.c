#include "passes/fusion/square_masks.h"

#include "graph/traverse.h"
#include "ops/shape.h"
#include "passes/fusion/masks.h"
#include "passes/fusion/reindex.h"

/* Chosen by judgement, not measured. */
enum {
  LEAST_QUERIES = 8,   /* below which a mask is small enough to store */
  LEAST_SPREAD = 4,    /* times as many elements as what it is made from */
  MOST_NODES = 8,      /* that make one mask */
  MOST_OPERATIONS = 8, /* that each score then has to do for it */
};

typedef struct {
  const pt_tensor *mask;
  int nodes;
  bool is_stored; /* whether it needs a square that cannot be taken apart */
} mask_maker;

static bool is_small(const pt_tensor *mask, pt_shape shape) {
  return pt_shape_count(shape) <= pt_tensor_count(mask) / LEAST_SPREAD;
}

static pt_expr *write_in_squares(pt_expr *e, void *user) {
  mask_maker *maker = user;
  if (e->op != PT_OP_LOAD || e->tensor->is_constant || is_small(maker->mask, e->tensor->shape))
    return e;
  const pt_node *node = e->tensor->producer;
  bool is_plain = pt_can_take_apart(e->tensor, PT_NODE_VIEW) ||
                  (pt_can_take_apart(e->tensor, PT_NODE_COMPUTE) && !node->value->reduces &&
                   !node->rule_keeps_subnormals);
  maker->is_stored |= !is_plain || maker->nodes == MOST_NODES;
  if (maker->is_stored)
    return e;
  maker->nodes++;
  return pt_at(pt_transform(pt_node_rule(node), write_in_squares, maker), pt_load_index(e));
}

/* The last part of the rule that is worked out at run time, for a row or a column; or NULL. */
static pt_expr *part_for_row(pt_expr *rule, const pt_tensor *mask) {
  pt_expr_list parts = pt_expr_parts(rule);
  pt_expr *found = NULL;
  for (int i = parts.count - 1; i >= 0 && !found; i--) {
    pt_expr *e = parts.items[i];
    if (e->op != PT_OP_LOAD && e->type != PT_INDEX && e->loads && !pt_loads_only_constants(e) &&
        is_small(mask, pt_reduced_shape(mask->shape, ~e->variables)))
      found = e;
  }
  pt_free(rule->graph->ctx, parts.items);
  return found;
}

static int operations_of(pt_expr *rule) {
  pt_expr_list parts = pt_expr_parts(rule);
  int count = 0;
  for (int i = 0; i < parts.count; i++)
    count += parts.items[i]->op != PT_OP_LOAD && parts.items[i]->loads ? 1 : 0;
  pt_free(rule->graph->ctx, parts.items);
  return count;
}

typedef struct {
  int64_t keys;
  pt_map *rows;
} square_search;

static pt_expr *make_from_rows(pt_expr *e, void *user) {
  const square_search *s = user;
  /* What a sum reads is a factor. */
  if (e->op != PT_OP_LOAD || e->variables >> PT_SLOT_COUNTER ||
      pt_tensor_count(e->tensor) / LEAST_QUERIES < s->keys)
    return e;
  pt_tensor *mask = e->tensor;
  mask_maker maker = {.mask = mask};
  pt_expr *rule = write_in_squares(pt_load_stored(mask, pt_axes(e->graph, mask->shape)), &maker);
  if (maker.is_stored)
    return e;
  for (pt_expr *part = part_for_row(rule, mask); part; part = part_for_row(rule, mask)) {
    pt_tensor *row = pt_shared_rows(part, part->type, mask->shape, s->rows);
    rule = pt_replace(rule, part, pt_load_stored(row, pt_axes(e->graph, row->shape)));
  }
  /* In integers, a further operation would cost the stage its fast form. */
  int most = pt_type_is_float(e->type) ? MOST_OPERATIONS : 0;
  return operations_of(rule) <= most ? pt_at(rule, pt_load_index(e)) : e;
}

pt_expr *pt_without_square_masks(pt_expr *rule, int64_t keys, pt_map *rows) {
  return pt_transform(rule, make_from_rows, &(square_search){.keys = keys, .rows = rows});
}
