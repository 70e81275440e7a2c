/* Each step of a recurrence reads its own slab of a sequence. With the slab's place in the operand
 * instead of the rule, all steps have the same code. */
#include "graph/traverse.h"
#include "plan/draft/split.h"

/* With fewer steps there is little code to share. Set by hand. */
enum { FEWEST_SLABS = 8 };

/* The one slab of `whole` that the rule reads, as a slice that needs no code; NULL if the rule
 * reads more, or if few nodes read the tensor. */
static pt_tensor *slab_read_by(pt_drafter *d, pt_expr *rule, pt_tensor *whole) {
  if (whole->is_constant || whole->packed_bits || whole->use_count < FEWEST_SLABS)
    return NULL;
  pt_operand operand = {0};
  pt_expr_list parts = pt_expr_parts(rule);
  for (int i = 0; i < parts.count; i++)
    if (parts.items[i]->tensor == whole)
      pt_operand_add_load(&operand, parts.items[i]);
  pt_free(d->graph->ctx, parts.items);
  const pt_access *access = operand.access;
  pt_shape shape = whole->shape;
  int fixed = 0;
  while (fixed < shape.rank && access[fixed].axis < 0 && access[fixed].low == access[fixed].high) {
    shape.dims[fixed] = 1;
    fixed++;
  }
  int64_t count = pt_shape_count(shape);
  if (!operand.tensor || count == 0 || count * FEWEST_SLABS > pt_tensor_count(whole) ||
      count * pt_type_bytes(whole->type) % PT_ALIGNMENT != 0 ||
      !pt_place_is_dense(pt_drafter_place(d, whole), whole))
    return NULL;
  pt_index index = pt_axes(d->graph, shape);
  for (int dim = 0; dim < fixed; dim++)
    index.at[dim] = pt_position(d->graph, access[dim].low);
  return pt_compute(whole->type, shape, pt_load_stored(whole, index));
}

bool pt_split_off_slabs(pt_drafter *d, const pt_node *node, pt_node_list *nodes) {
  if (node->kind != PT_NODE_COMPUTE || node->value->op == PT_OP_LOAD)
    return false;
  pt_expr *rule = node->value;
  for (int i = 0; i < node->reads.count; i++) {
    pt_tensor *whole = node->reads.items[i], *slab = slab_read_by(d, rule, whole);
    if (!slab)
      continue;
    PT_PUSH(d->graph->ctx, *nodes, slab->producer);
    pt_expr_list parts = pt_expr_parts(rule);
    for (int k = 0; k < parts.count; k++) {
      if (parts.items[k]->tensor != whole)
        continue;
      pt_index index = pt_load_index(parts.items[k]);
      for (int dim = 0; dim < index.rank; dim++)
        if (slab->shape.dims[dim] == 1)
          index.at[dim] = pt_position(d->graph, 0);
      rule = pt_replace(rule, parts.items[k], pt_load_stored(slab, index));
    }
    pt_free(d->graph->ctx, parts.items);
  }
  if (nodes->count > 0)
    PT_PUSH(d->graph->ctx, *nodes,
            pt_standing_for(node, pt_compute(node->output->type, node->output->shape, rule)));
  return nodes->count > 0;
}
