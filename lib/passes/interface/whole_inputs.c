#include "passes/interface/whole_inputs.h"

#include "graph/traverse.h"
#include "passes/interface/edges.h"
#include "target/processor.h"

#include <math.h>

/* What an input has been through on its way to a value. 0: the value is not made from it, or only
 * by arithmetic that an integer model would not do. */
typedef enum {
  REACHED = 1,
  SUMMED = 2,
  DIVIDED = 4,
  ROUNDED = 8,
  CLIPPED = 16,
  REQUANTIZED = REACHED | SUMMED | DIVIDED | ROUNDED | CLIPPED,
} integer_step;

bool pt_rounds_down(const pt_expr *e) {
  return e->op == PT_OP_FLOOR || (e->op == PT_OP_CAST && !pt_type_is_float(e->type) &&
                                  pt_type_is_float(e->operands[0]->type));
}

static bool has_real_weights(const pt_node *node) {
  const pt_tensor *weights = node->conv.weights;
  if (!weights || !weights->is_constant)
    return false;
  /* The weights as the file has them are the smaller thing to look at, being there already. */
  const pt_tensor *stored = pt_before_moves(weights);
  return !stored->data || !stored->range.integral;
}

bool pt_rounds_whole_sums(const pt_graph *graph) {
  for (int i = 0; i < graph->nodes.count; i++) {
    const pt_node *node = graph->nodes.items[i];
    if (pt_is_conversion(node->role.kind) || has_real_weights(node))
      return false;
  }
  bool rounds = false;
  for (int i = 0; i < graph->nodes.count && !rounds; i++) {
    const pt_node *node = graph->nodes.items[i];
    if (node->kind != PT_NODE_COMPUTE || node->output->is_constant)
      continue;
    pt_expr_list parts = pt_expr_parts(node->value);
    for (int k = 0; k < parts.count; k++)
      rounds |= parts.items[k]->loads && pt_rounds_down(parts.items[k]);
    pt_free(graph->ctx, parts.items);
  }
  return rounds;
}

/* The operand that is known at compile time, or NULL. */
static pt_expr *constant_operand(const pt_expr *e) {
  for (int i = e->operand_count - 1; i >= 0; i--)
    if (pt_loads_only_constants(e->operands[i]))
      return e->operands[i];
  return NULL;
}

/* Before the first sum, a scale or a rounding shows that the input itself is a real number. */
static bool keeps_whole(const pt_expr *e) {
  const pt_expr *constant = constant_operand(e);
  switch (e->op) {
  case PT_OP_ADD:
  case PT_OP_SUB:
  case PT_OP_MIN:
  case PT_OP_MAX:
    return !constant || constant->range.integral || isinf(pt_magnitude(constant->range));
  case PT_OP_MUL:
    return !constant;
  case PT_OP_CAST:
    return !pt_rounds_down(e);
  default:
    return e->op == PT_OP_SELECT || e->op == PT_OP_NEG || pt_is_reduction(e);
  }
}

static unsigned steps_after_sum(const pt_expr *e, unsigned steps) {
  const pt_expr *constant = constant_operand(e);
  bool is_divided = steps & DIVIDED;
  switch (e->op) {
  case PT_OP_MUL:
    return constant && pt_magnitude(constant->range) < 1 ? steps | DIVIDED : steps;
  case PT_OP_DIV:
    if (constant != e->operands[1])
      return 0;
    if (!pt_type_is_float(e->type))
      return steps | DIVIDED | ROUNDED;
    return pt_magnitude(constant->range) > 1 ? steps | DIVIDED : steps;
  case PT_OP_SHR:
    return steps | DIVIDED | ROUNDED;
  case PT_OP_FLOOR:
  case PT_OP_CAST:
    return is_divided && pt_rounds_down(e) ? steps | ROUNDED : steps;
  case PT_OP_MIN:
    return is_divided && constant && constant->range.integral ? steps | CLIPPED : steps;
  case PT_OP_ADD:
  case PT_OP_SUB:
    return steps;
  default:
    return e->op == PT_OP_MAX || keeps_whole(e) ? steps : 0;
  }
}

/* `steps_of` has an entry for each tensor. */
static unsigned steps_of_rule(pt_expr *rule, uint8_t *steps_of) {
  pt_context *ctx = rule->graph->ctx;
  pt_expr_list parts = pt_expr_parts(rule);
  uint8_t *steps = PT_NEW_ARRAY(ctx, uint8_t, parts.count);
  pt_map entries = {0};
  for (int i = 0; i < parts.count; i++) {
    const pt_expr *e = parts.items[i];
    unsigned before = 0;
    for (int k = 0; k < e->operand_count; k++)
      before |= *(const uint8_t *)pt_map_get(&entries, e->operands[k]);
    if (e->op == PT_OP_LOAD)
      steps[i] = steps_of[e->tensor->id];
    else if (before & SUMMED)
      steps[i] = (uint8_t)steps_after_sum(e, before);
    else if (before && keeps_whole(e))
      steps[i] = REACHED;
    pt_map_put(ctx, &entries, e, &steps[i]);
  }
  unsigned result = steps[parts.count - 1];
  pt_map_clear(ctx, &entries);
  pt_free(ctx, steps);
  pt_free(ctx, parts.items);
  return result;
}

static unsigned steps_of_node(const pt_node *node, uint8_t *steps_of) {
  static const char *const integer_operators =
      "ITAMax IntegerMean RequantShift TrueIntegerDiv iGELU iHardswish iLayerNorm iRMSNorm "
      "iSoftmax";
  unsigned before = 0;
  for (int i = 0; i < node->reads.count; i++)
    before |= steps_of[node->reads.items[i]->id];
  if (!before)
    return 0;
  if (node->origin.op && pt_is_among(node->origin.op, integer_operators))
    return REQUANTIZED;
  if (node->kind == PT_NODE_CONV)
    return REACHED | SUMMED;
  return node->kind == PT_NODE_COMPUTE ? steps_of_rule(node->value, steps_of) : before;
}

static bool is_requantized(const pt_tensor *input) {
  const pt_graph *graph = input->graph;
  uint8_t *steps_of = PT_NEW_ARRAY(graph->ctx, uint8_t, graph->tensor_count);
  steps_of[input->id] = REACHED;
  bool found = false;
  for (int i = 0; i < graph->nodes.count && !found; i++) {
    const pt_node *node = graph->nodes.items[i];
    steps_of[node->output->id] = (uint8_t)steps_of_node(node, steps_of);
    found = steps_of[node->output->id] == REQUANTIZED;
  }
  pt_free(graph->ctx, steps_of);
  return found;
}

const bool *pt_find_whole_inputs(const pt_graph *graph) {
  bool *is_whole = PT_NEW_ARRAY(graph->ctx, bool, graph->inputs.count);
  if (graph->has_fixed_arithmetic || !pt_rounds_whole_sums(graph))
    return is_whole;
  for (int i = 0; i < graph->inputs.count; i++) {
    const pt_tensor *input = graph->inputs.items[i].tensor;
    is_whole[i] =
        pt_type_is_float(input->type) && pt_tensor_count(input) > 0 && is_requantized(input);
  }
  return is_whole;
}
