/* Helium's vectors take a subnormal f32 for zero, and give zero for one: an error below 2^-126.
 * This finds the nodes in which that could be magnified, so that they use the scalar FPU.
 *
 * Forwards, each value gets bounds (bounds.h), which say whether it can be subnormal at all.
 * Backwards, each gets a tolerance: the absolute error that its readers can bear. A factor of 1000
 * divides that by 1000, and a logarithm, or a comparison with zero, bears none. An error that is
 * below the rounding of a value is harmless whatever follows, so a bias or an epsilon restores the
 * tolerance.
 *
 * docs/reference/numerics.md says what this leaves. */
#include "passes/passes.h"

#include "graph/interval.h"
#include "graph/match.h"
#include "graph/operation.h"
#include "graph/traverse.h"
#include "ops/complex.h"
#include "passes/floats/bounds.h"
#include "passes/floats/signed_half.h"

#include <float.h>

static const double output_tolerance = 0x1p-100; /* a promise of numerics.md, chosen by judgement */
static const double largest_swish_factor = 104;  /* below -104, sigmoid(x) is zero in any f32 */

static const pt_flush_tolerance no_error = {.strict = 0, .lenient = 0};

static pt_flush_tolerance tolerance_of(double error) {
  return (pt_flush_tolerance){.strict = error, .lenient = error};
}

static bool demand(pt_float_facts *f, pt_flush_tolerance t) {
  pt_flush_tolerance before = f->bears;
  f->bears = (pt_flush_tolerance){.strict = fmin(before.strict, t.strict),
                                  .lenient = fmin(before.lenient, t.lenient)};
  return f->bears.strict < before.strict || f->bears.lenient < before.lenient;
}

/* An error below the rounding of a number of this size is always borne. */
static pt_flush_tolerance beside(pt_flush_tolerance t, double size) {
  return (pt_flush_tolerance){.strict = fmax(t.strict, size * PT_F32_ROUNDING),
                              .lenient = fmax(t.lenient, size * PT_F32_ROUNDING)};
}

static pt_flush_tolerance under_factor(pt_flush_tolerance t, double factor, bool is_known) {
  factor = fmax(factor, 1);
  return (pt_flush_tolerance){.strict = isinf(factor) ? 0 : t.strict / factor,
                              .lenient =
                                  is_known && isfinite(factor) ? t.lenient / factor : t.lenient};
}

static bool is_sigmoid_of(const pt_expr *e, const pt_expr *x) {
  if (e->op != PT_OP_DIV || !pt_is_number(e->operands[0], 1) ||
      !pt_has_constant(e->operands[1], PT_OP_ADD))
    return false;
  const pt_expr *power = e->operands[1]->operands[0];
  return power->op == PT_OP_EXP && power->operands[0]->op == PT_OP_NEG &&
         power->operands[0]->operands[0] == x;
}

/* Whether `e` is a power of x, times constants of modest size. If one of the two is subnormal,
 * the other is then below 1. */
static bool is_power_of(const pt_expr *e, const pt_expr *x, int depth) {
  if (e == x || e->op != PT_OP_MUL || depth == 0)
    return e == x;
  const pt_expr *factor = e->operands[1];
  bool is_modest = factor->op == PT_OP_CONSTANT && fabs(factor->constant.f) >= PT_F32_ROUNDING &&
                   fabs(factor->constant.f) <= 1 / PT_F32_ROUNDING;
  return (is_modest || is_power_of(factor, x, depth - 1)) &&
         is_power_of(e->operands[0], x, depth - 1);
}

/* What operand `which` of `e` bears, if `e` bears `t`. */
static pt_flush_tolerance operand_tolerance(const pt_flush_analysis *a, const pt_expr *e, int which,
                                            pt_flush_tolerance t) {
  const pt_expr *own = e->operands[which], *partner = e->operands[e->operand_count - 1 - which];
  const pt_float_facts *other = pt_part_facts(a, partner);
  bool is_known = other->is_known;
  switch (e->op) {
  case PT_OP_ADD:
  case PT_OP_SUB:
    return beside(t, other->least);
  case PT_OP_MUL:
    if (own == partner)
      return (pt_flush_tolerance){.strict = sqrt(t.strict * PT_F32_ROUNDING) / 2,
                                  .lenient = sqrt(t.lenient * PT_F32_ROUNDING) / 2};
    if (is_power_of(own, partner, 2) || is_power_of(partner, own, 2))
      return t;
    return under_factor(
        t, is_sigmoid_of(own, partner) ? largest_swish_factor : pt_largest_size(other), is_known);
  case PT_OP_DIV:
    return which == 0 ? under_factor(t, 1 / other->least, is_known) : no_error;
  case PT_OP_REDUCE_PRODUCT:
    return pt_largest_size(pt_part_facts(a, own)) <= 1 ? t : no_error;
  case PT_OP_EQ:
  case PT_OP_LT:
  case PT_OP_LE:
    return beside((pt_flush_tolerance){.strict = 0, .lenient = is_known ? 0 : output_tolerance},
                  other->least);
  case PT_OP_CAST:
    if (e->type == PT_BOOL)
      return no_error;
    return pt_type_is_float(e->type) ? t : beside(no_error, 1);
  case PT_OP_EXP:
  case PT_OP_COS:
  case PT_OP_ROUND:
    return beside(no_error, 0.5);
  case PT_OP_SQRT:
    return (pt_flush_tolerance){.strict = t.strict * t.strict, .lenient = t.lenient * t.lenient};
  case PT_OP_POW:
    if (which == 1)
      return other->least > 0 ? beside(no_error, 0x1p-7) : no_error;
    return other->bounds.low >= 1 ? under_factor(t, other->bounds.high, is_known) : no_error;
  case PT_OP_BITCAST:
    return (pt_flush_tolerance){.strict = 0, .lenient = output_tolerance};
  case PT_OP_LOG:
  case PT_OP_FLOOR:
  case PT_OP_REM:
    return no_error;
  default:
    return t;
  }
}

/* The others work on the bits, or have no vector instruction. */
static bool flushes(const pt_expr *e) {
  switch (e->op) {
  case PT_OP_CAST:
    return e->type == PT_BOOL;
  case PT_OP_DIV:
    return e->operands[1]->op == PT_OP_CONSTANT; /* which may become a product */
  case PT_OP_FLOOR:
  case PT_OP_ROUND:
  case PT_OP_SQRT:
  case PT_OP_LOG:
    return false;
  default:
    return e->op >= PT_OP_ADD;
  }
}

static bool is_at_risk(pt_type type, const pt_float_facts *f, double borne) {
  return type == PT_F32 && f->nonzero < FLT_MIN && borne < FLT_MIN;
}

static bool is_sum_of_products(const pt_expr *e) {
  const pt_expr *body = e->operands[1];
  return e->op == PT_OP_REDUCE_SUM && body->op == PT_OP_MUL &&
         body->operands[0] != body->operands[1];
}

static bool rounds_away_from_zero(const pt_expr *e) {
  const pt_expr *sum = e->operands[0];
  return e->op == PT_OP_CAST && e->type == PT_I32 && sum->op == PT_OP_ADD &&
         pt_is_signed_half(sum->operands[1], sum->operands[0]);
}

/* Hands the tolerance of `e` to its operands. Returns whether a flush in `e` would exceed it. */
static bool pass_back(pt_flush_analysis *a, const pt_expr *e, bool is_summed) {
  pt_float_facts *f = pt_part_facts(a, e);
  pt_flush_tolerance t = beside(f->bears, f->least);
  if (e->op == PT_OP_LOAD && pt_type_is_float(e->type))
    demand(pt_tensor_facts(a, e->tensor), t);
  /* Nothing is asked of a sign that only a rectifier or a rounding reads. */
  bool may_hold_sign = e->type == PT_BOOL || e->op == PT_OP_BITCAST || e->op == PT_OP_SELECT;
  if (e->op <= PT_OP_LOAD || (may_hold_sign && isinf(t.strict)))
    return false;
  if (rounds_away_from_zero(e)) {
    demand(pt_part_facts(a, e->operands[0]->operands[0]), beside(no_error, 0.25));
    return false;
  }
  /* Its scalings cancel, and a flush of the smaller square is lost in the larger one's rounding. */
  pt_complex number;
  if (pt_match_complex_abs(e, &number)) {
    demand(pt_part_facts(a, number.re), t);
    demand(pt_part_facts(a, number.im), t);
    return is_at_risk(e->type, f, t.strict);
  }
  is_summed |= is_sum_of_products(e);
  if (is_summed)
    t.strict = t.lenient;
  bool at_risk = is_at_risk(e->type, f, t.strict);
  for (int i = pt_is_rectifier(e) ? 1 : 0; i < e->operand_count; i++) {
    pt_float_facts *operand = pt_part_facts(a, e->operands[i]);
    if (!pt_type_is_float(e->operands[i]->type)) {
      demand(operand, no_error);
      continue;
    }
    pt_flush_tolerance borne = operand_tolerance(a, e, i, t);
    if (is_summed)
      borne.strict = borne.lenient;
    demand(operand, borne);
    at_risk |= is_at_risk(e->operands[i]->type, operand, borne.strict);
  }
  return at_risk && flushes(e);
}

static bool mark_sum(pt_flush_analysis *a, const pt_node *node, double borne) {
  pt_float_facts *input = pt_tensor_facts(a, node->input),
                 *weights = pt_tensor_facts(a, node->conv.weights);
  pt_flush_tolerance by_weights =
      under_factor(tolerance_of(borne), pt_largest_size(weights), node->conv.weights->is_constant);
  double of_input = by_weights.lenient;
  pt_flush_tolerance by_input =
      under_factor(tolerance_of(borne), pt_largest_size(input), node->input->is_constant);
  /* Training leaves a few tiny weights. Where all are tiny, they are meant for a large input. */
  double of_weights =
      pt_largest_size(weights) < PT_TINY_WEIGHT ? by_input.strict : by_input.lenient;
  demand(input, tolerance_of(of_input));
  demand(weights, tolerance_of(of_weights));
  pt_float_facts sums = pt_facts_within(PT_WHOLE_LINE, input->nonzero * weights->nonzero *
                                                           PT_F32_ROUNDING * PT_F32_ROUNDING);
  pt_type type = node->conv.sum->type;
  return is_at_risk(type, &sums, borne) || is_at_risk(type, input, of_input) ||
         is_at_risk(type, weights, of_weights);
}

static void mark_rule(pt_flush_analysis *a, pt_node *node, pt_expr *rule, pt_flush_tolerance t) {
  pt_expr_list parts = pt_describe_parts(a, node, rule);
  demand(pt_part_facts(a, rule), pt_type_is_float(rule->type) ? t : no_error);
  for (int i = parts.count - 1; i >= 0; i--) {
    const pt_expr *e = parts.items[i];
    const pt_expr *user = e->op == PT_OP_MUL && rule->reduces ? pt_sole_user(parts, e) : NULL;
    node->rule_keeps_subnormals |= pass_back(a, e, user && is_sum_of_products(user));
    for (int k = 0; e->op == PT_OP_LOAD && k < e->operand_count; k++)
      demand(pt_part_facts(a, e->operands[k]), no_error);
    if (e == node->conv.sum && pt_type_is_float(e->type))
      node->sum_keeps_subnormals = mark_sum(a, node, pt_part_facts(a, e)->bears.lenient);
  }
  pt_forget_parts(a, parts);
}

static void mark_node(pt_flush_analysis *a, pt_node *node) {
  const pt_float_facts *output = pt_tensor_facts(a, node->output);
  if (node->kind == PT_NODE_UPDATE) {
    mark_rule(a, node, node->update.condition, no_error);
    for (int i = 0; i < node->update.target.rank; i++)
      mark_rule(a, node, node->update.target.at[i], no_error);
  }
  if (node->value)
    mark_rule(a, node, node->value, output->bears);
  if (node->input && node->kind != PT_NODE_CONV)
    demand(pt_tensor_facts(a, node->input), output->bears);
  /* A loop that takes no step gives the first value. */
  if (node->kind == PT_NODE_CARRY_OUT && node->partner->input)
    demand(pt_tensor_facts(a, node->partner->input), output->bears);
}

void pt_keep_subnormals(pt_graph *graph) {
  pt_feedback_list cycles = pt_find_feedback(graph);
  pt_flush_analysis a = pt_bound_floats(graph, cycles);
  for (int i = 0; i < graph->outputs.count; i++)
    demand(pt_tensor_facts(&a, graph->outputs.items[i].tensor), tolerance_of(output_tolerance));
  /* A state is read by the next run, and may reach an output only by way of all the others. */
  bool again = true;
  for (int run = 0; again && run <= cycles.count; run++) {
    for (int i = graph->nodes.count - 1; i >= 0; i--)
      mark_node(&a, graph->nodes.items[i]);
    again = false;
    for (int i = 0; i < cycles.count; i++)
      again |= demand(pt_tensor_facts(&a, cycles.items[i].next),
                      pt_tensor_facts(&a, cycles.items[i].current)->bears);
  }
}
