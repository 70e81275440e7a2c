/* A quantizer that finds its scale at run time first takes the least and the greatest float. Floats
 * are ordered as their bits are, so that needs no FPU. It serves Helium too, whose vectors would
 * flush subnormal numbers. */
#include "graph/rewrite.h"
#include "graph/traverse.h"
#include "passes/floats/by_bits.h"

enum { FEWEST_ELEMENTS = 64 }; /* that repay a node of their own; by judgement */

/* Between a float's bits and an i32 in the same order, either way. */
static pt_expr *reorder(pt_expr *bits) {
  return pt_binary(PT_OP_XOR, bits, pt_with(PT_OP_AND, pt_with(PT_OP_SHR, bits, 31), INT32_MAX));
}

/* The same reduction on reordered bits, or NULL. Both ends of an i32 stand for NaNs. */
static pt_expr *extreme_of_bits(pt_opcode op, pt_expr *e) {
  if (e->op == op) {
    pt_expr *body = extreme_of_bits(op, e->operands[1]);
    return body ? pt_reduce(op, e->operands[0], body) : NULL;
  }
  if (e->op != PT_OP_LOAD || pt_tensor_count(e->tensor) < FEWEST_ELEMENTS)
    return NULL;
  pt_expr *bits = pt_bitcast(PT_I32, e);
  return pt_select(pt_with(PT_OP_LE, pt_with(PT_OP_AND, bits, INT32_MAX), PT_INFINITE_BITS),
                   reorder(bits), pt_like(bits, op == PT_OP_REDUCE_MIN ? INT32_MIN : INT32_MAX));
}

/* The reduction becomes a node of its own, since the floats around it may have to be scalar. */
static pt_expr *find_extreme(pt_expr *e, void *user) {
  (void)user;
  if ((e->op != PT_OP_REDUCE_MIN && e->op != PT_OP_REDUCE_MAX) || e->type != PT_F32 || e->variables)
    return e;
  pt_expr *extreme = extreme_of_bits(e->op, e);
  if (!extreme)
    return e;
  pt_tensor *stored = pt_compute(PT_I32, (pt_shape){0}, extreme);
  return pt_bitcast(PT_F32, reorder(pt_element(stored)));
}

static pt_tensor *find_extremes(pt_node *node, void *user) {
  pt_tensor *output = node->output;
  if (node->kind != PT_NODE_COMPUTE || output->is_constant || output->shape.rank > 0)
    return NULL;
  pt_expr *rule = pt_transform(node->value, find_extreme, user);
  return rule == node->value ? NULL : pt_compute(output->type, output->shape, rule);
}

void pt_find_extremes_by_bits(pt_graph *graph) { pt_rewrite(graph, find_extremes, NULL); }
