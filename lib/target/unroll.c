#include "target/unroll.h"

#include "graph/match.h"
#include "graph/traverse.h"
#include "ops/shape.h"

/* The bit of the axis by whose equality with a number `e` chooses a float, or 0. */
static uint32_t choosing_axis(const pt_expr *e) {
  if (e->op != PT_OP_SELECT || !pt_type_is_float(e->type) ||
      !pt_has_constant(e->operands[0], PT_OP_EQ))
    return 0;
  const pt_expr *position = e->operands[0]->operands[0];
  return position->op == PT_OP_VARIABLE ? position->variables : 0;
}

pt_shape pt_unrolled_shape(pt_shape shape, uint32_t axes) { return pt_reduced_shape(shape, ~axes); }

uint32_t pt_unrolled_axes(const pt_machine *machine, const pt_node *node) {
  if (machine->optimization == PT_OPTIMIZE_NOTHING || node->kind != PT_NODE_COMPUTE ||
      node->value->reduces || node->output->packed_bits)
    return 0;
  uint32_t axes = 0;
  pt_expr_list parts = pt_expr_parts(node->value);
  for (int i = 0; i < parts.count; i++) {
    uint32_t more = axes | choosing_axis(parts.items[i]);
    if (more != axes &&
        pt_shape_count(pt_unrolled_shape(node->output->shape, more)) <= PT_MAX_UNROLLED_ELEMENTS)
      axes = more;
  }
  pt_free(node->output->graph->ctx, parts.items);
  return axes;
}

int pt_unrolled_lanes(const pt_machine *machine, const pt_node *node) {
  bool has_vectors = machine->target.has_vector_f32 && node->output->type == PT_F32 &&
                     !node->rule_keeps_subnormals && pt_unrolled_axes(machine, node);
  return has_vectors ? machine->target.vector_bytes / pt_type_bytes(PT_F32) : 1;
}
