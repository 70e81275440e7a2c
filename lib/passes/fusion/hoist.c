/* Sums are requantized by the convolution that makes them, even where the model first moves them:
 * through DepthToSpace or Concat, or by weaving the phases of a transposed convolution.
 *
 *   conv -> i32 -> move, requantize -> i8    =>    conv, requantize -> i8 -> move -> i8
 *
 * What is stored and moved is then a quarter of the size, and the convolution gets its fast
 * epilogue. */
#include "passes/passes.h"

#include "graph/linear.h"
#include "graph/match.h"
#include "graph/rewrite.h"
#include "graph/segments.h"
#include "graph/traverse.h"

/* Slots that no rule without a reduction uses. */
enum { SLOT_NEW_AXES = PT_SLOT_COUNTER, SLOT_MOVED = PT_SLOT_SUM - 1 };

static bool is_wide_sum(const pt_expr *e) {
  const pt_tensor *tensor = e->tensor;
  return tensor && tensor->producer && tensor->producer->kind == PT_NODE_CONV &&
         tensor->use_count == 1 && pt_type_bits(tensor->type) >= 32 && tensor->type != PT_U64;
}

/* The loads of tensors that are not constant: how many, and the last. -1 if one is no wide sum. */
static int count_sums(pt_expr *e, pt_expr **last) {
  pt_expr_list parts = pt_expr_parts(e);
  int count = 0;
  for (int i = 0; i < parts.count && count >= 0; i++) {
    pt_expr *part = parts.items[i];
    if (!part->tensor || part->tensor->is_constant)
      continue;
    count = is_wide_sum(part) ? count + 1 : -1;
    *last = part;
  }
  pt_free(e->graph->ctx, parts.items);
  return count;
}

/* The one operand through which all the sums come, or NULL. */
static pt_expr *step_inwards(const pt_expr *e) {
  pt_expr *inner = NULL, *last;
  for (int i = 0; i < e->operand_count; i++) {
    if (e->operands[i] == inner || count_sums(e->operands[i], &last) == 0)
      continue;
    if (inner)
      return NULL;
    inner = e->operands[i];
  }
  return inner;
}

/* The condition of the outermost choice that is made between sums, or NULL. */
static pt_expr *outermost_condition(pt_expr *rule) {
  pt_expr *last, *condition = NULL;
  pt_expr_list parts = pt_expr_parts(rule);
  for (int i = parts.count - 1; i >= 0 && !condition; i--) {
    pt_expr *e = parts.items[i];
    if (e->op == PT_OP_SELECT && !e->operands[0]->loads && count_sums(e, &last) > 0)
      condition = e->operands[0];
  }
  pt_free(rule->graph->ctx, parts.items);
  return condition;
}

static bool never_holds(pt_expr *condition, const pt_expr *axis, int64_t begin, int64_t end) {
  return begin >= end || pt_is_number(pt_rule_within(condition, axis->slot, begin, end), false);
}

/* The axis that `index` equals, plus `*offset`, wherever `chosen` holds; or NULL. Its clamps do
 * nothing in a part of a Concat, but at the edge of a Pad they do. */
static pt_expr *followed_axis(pt_expr *index, pt_expr *chosen, int64_t *offset) {
  pt_expr *bare = index;
  while (pt_is_clamp(bare))
    bare = bare->operands[0];
  pt_linear form = pt_linear_form(bare);
  pt_expr *axis = form.terms[0].atom;
  if (form.count != 1 || form.terms[0].scale != 1 || axis->op != PT_OP_VARIABLE)
    return NULL;
  *offset = form.offset;
  int64_t first = (int64_t)index->range.low - *offset, last = (int64_t)index->range.high - *offset;
  bool is_followed = never_holds(chosen, axis, axis->first, first) &&
                     never_holds(chosen, axis, last + 1, axis->last + 1);
  return is_followed ? axis : NULL;
}

/* A rule in one load as the epilogue of the convolution that it loads from. NULL if it depends on
 * its position in any other way than through that load's. */
static pt_expr *as_epilogue(pt_expr *rule, pt_expr *load, pt_expr *chosen) {
  pt_graph *graph = rule->graph;
  const pt_node *conv = load->tensor->producer;
  pt_expr *shifted[PT_SLOT_COUNT] = {0}, *own[PT_SLOT_COUNT] = {[SLOT_MOVED] = conv->value};
  bool is_real = pt_type_is_float(load->type);
  int64_t first = is_real ? 0 : (int64_t)pt_range_least(load->range);
  int64_t last = is_real ? 0 : (int64_t)pt_range_most(load->range);
  rule = pt_replace(rule, load, pt_variable(graph, SLOT_MOVED, load->type, first, last));
  for (int k = 0; k < load->operand_count; k++) {
    int64_t extent = load->tensor->shape.dims[k];
    pt_expr *axis = pt_counter(graph, k, extent);
    own[SLOT_NEW_AXES + k] = pt_axis(graph, k, extent);
    int64_t offset;
    const pt_expr *followed = followed_axis(load->operands[k], chosen, &offset);
    if (followed)
      shifted[followed->slot] = pt_affine(axis, 1, -offset);
    else if (load->operands[k]->op != PT_OP_CONSTANT)
      rule = pt_replace(rule, load->operands[k], axis);
  }
  rule = pt_substitute(rule, shifted);
  return rule->variables & ((1 << PT_MAX_RANK) - 1) ? NULL : pt_substitute(rule, own);
}

/* The rule with its choices on the outside and its arithmetic in the convolutions, or NULL. It
 * needs to be right only where `chosen` holds. */
static pt_expr *hoist(pt_expr *rule, pt_expr *chosen) {
  pt_expr *load, *condition = outermost_condition(rule);
  int count = count_sums(rule, &load);
  if (condition) {
    pt_expr *then = pt_replace(rule, condition, pt_integer(rule->graph, PT_BOOL, true));
    pt_expr *otherwise = pt_replace(rule, condition, pt_integer(rule->graph, PT_BOOL, false));
    /* No convolution may be done twice. */
    if (count_sums(then, &load) + count_sums(otherwise, &load) > count)
      return NULL;
    then = hoist(then, pt_and(chosen, condition));
    otherwise = then ? hoist(otherwise, pt_and(chosen, pt_not(condition))) : NULL;
    return otherwise ? pt_select(condition, then, otherwise) : NULL;
  }
  if (count == 0)
    return rule;
  pt_expr *epilogue = count == 1 ? as_epilogue(rule, load, chosen) : NULL;
  if (!epilogue)
    return NULL;
  pt_context *ctx = rule->graph->ctx;
  pt_origin origin = ctx->origin;
  ctx->origin = load->tensor->producer->origin;
  pt_tensor *requantized =
      pt_conv_with_epilogue(load->tensor->producer, pt_type_holding(rule->range), epilogue);
  ctx->origin = origin;
  return pt_cast(rule->type, pt_load(requantized, pt_load_index(load)));
}

static bool is_requantized(const pt_expr *e) {
  return !pt_type_is_float(e->type) && pt_type_bits(pt_type_holding(e->range)) <= 16 &&
         e->type != PT_INDEX && e->op != PT_OP_LOAD;
}

static pt_tensor *hoist_from_node(pt_node *node, void *user) {
  (void)user;
  pt_expr *last, *part = node->value;
  if (node->kind != PT_NODE_COMPUTE || part->reduces || count_sums(part, &last) < 1)
    return NULL;
  while (part && !is_requantized(part))
    part = step_inwards(part);
  pt_expr *hoisted = part ? hoist(part, pt_integer(part->graph, PT_BOOL, true)) : NULL;
  return hoisted ? pt_compute(node->output->type, node->output->shape,
                              pt_replace(node->value, part, hoisted))
                 : NULL;
}

void pt_hoist_requantization(pt_graph *graph) { pt_rewrite(graph, hoist_from_node, NULL); }
