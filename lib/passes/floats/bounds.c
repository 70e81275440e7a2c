#include "passes/floats/bounds.h"

#include "graph/match.h"
#include "graph/operation.h"
#include "graph/traverse.h"
#include "ops/patch.h"

#include <float.h>

static const pt_flush_tolerance any_error = {.strict = INFINITY, .lenient = INFINITY};

double pt_largest_size(const pt_float_facts *f) { return pt_interval_sizes(f->bounds).high; }

pt_float_facts pt_facts_within(pt_real_interval bounds, double nonzero) {
  double least = pt_interval_sizes(bounds).low;
  return (pt_float_facts){
      .bounds = bounds, .least = least, .nonzero = fmax(least, nonzero), .bears = any_error};
}

static pt_float_facts within_range(pt_range range) {
  return pt_facts_within((pt_real_interval){range.low, range.high}, range.integral ? 1 : 0);
}

static pt_float_facts constant_facts(const pt_tensor *tensor) {
  pt_float_facts f = {
      .bounds = {INFINITY, -INFINITY}, .least = INFINITY, .nonzero = INFINITY, .bears = any_error};
  for (int64_t i = pt_tensor_count(tensor) - 1; i >= 0; i--) {
    double value = pt_scalar_read(tensor->type, tensor->data, i).f;
    f.bounds = pt_interval_hull(f.bounds, pt_interval_at(value));
    f.least = fmin(f.least, fabs(value));
    f.nonzero = value == 0 ? f.nonzero : fmin(f.nonzero, fabs(value));
  }
  return f.bounds.low <= f.bounds.high ? f : pt_facts_within(PT_WHOLE_LINE, 0);
}

pt_float_facts *pt_tensor_facts(pt_flush_analysis *a, const pt_tensor *tensor) {
  if (!a->tensors[tensor->id]) {
    pt_float_facts f = tensor->data && pt_type_is_float(tensor->type) ? constant_facts(tensor)
                                                                      : within_range(tensor->range);
    a->tensors[tensor->id] = pt_copy(a->ctx, &f, sizeof f);
  }
  return a->tensors[tensor->id];
}

pt_float_facts *pt_part_facts(const pt_flush_analysis *a, const pt_expr *e) {
  return pt_map_get(&a->parts, e);
}

/* The least nonzero result. A sum is a multiple of the last place of its smaller term, and terms
 * cancel only where they are of one size. */
static double least_result(const pt_expr *e, const pt_float_facts *x, const pt_float_facts *y) {
  switch (e->op) {
  case PT_OP_NEG:
  case PT_OP_ABS:
  case PT_OP_MIN:
  case PT_OP_MAX:
    return fmin(x->nonzero, y->nonzero);
  case PT_OP_ADD:
  case PT_OP_SUB:
    return fmax(fmax(x->least, y->least), fmin(x->nonzero, y->nonzero)) * PT_F32_ROUNDING;
  case PT_OP_MUL:
    return x->nonzero * y->nonzero;
  case PT_OP_DIV:
    /* A finite root of an f32 is below 2^64. */
    if (e->type == PT_F32 && e->operands[1]->op == PT_OP_SQRT)
      return x->nonzero / fmin(pt_largest_size(y), 0x1p64);
    return x->nonzero / pt_largest_size(y);
  case PT_OP_FLOOR:
  case PT_OP_ROUND:
    return 1;
  case PT_OP_SQRT:
    return sqrt(fmax(x->nonzero, FLT_TRUE_MIN));
  case PT_OP_LOG:
    return PT_F32_ROUNDING;
  case PT_OP_EXPM1:
  case PT_OP_LOG1P:
  case PT_OP_ATAN:
  case PT_OP_TANH:
  case PT_OP_ERF:
    return fmin(x->nonzero, 1) / 2;
  default:
    return 0;
  }
}

/* n, if `e` is 1 / sqrt(the mean of n squares + epsilon), and else 0. One of those is of `x`. */
static int64_t normalized_count(const pt_expr *e, const pt_expr *x) {
  const pt_node *node = e->op == PT_OP_LOAD ? e->tensor->producer : NULL;
  if (!node || node->kind != PT_NODE_COMPUTE || node->value->op != PT_OP_DIV ||
      !pt_is_number(node->value->operands[0], 1) || node->value->operands[1]->op != PT_OP_SQRT)
    return 0;
  const pt_expr *variance = pt_at(node->value->operands[1]->operands[0], pt_load_index(e));
  if (!pt_has_constant(variance, PT_OP_ADD) ||
      !(variance->operands[1]->constant.f >= PT_TINY_WEIGHT) ||
      !pt_has_constant(variance->operands[0], PT_OP_DIV))
    return 0;
  const pt_expr *mean = variance->operands[0], *sum = mean->operands[0];
  if (sum->op != PT_OP_REDUCE_SUM ||
      !pt_is_number(mean->operands[1], (double)pt_trips(sum->operands[0])))
    return 0;
  int64_t count = pt_trips(sum->operands[0]);
  const pt_expr *square = sum->operands[1];
  uint32_t along = x->variables & ~e->variables;
  if (square->op != PT_OP_MUL || square->operands[0] != square->operands[1] || !along)
    return 0;
  pt_expr *values[PT_SLOT_COUNT] = {0};
  values[sum->operands[0]->slot] =
      pt_variable(e->graph, __builtin_ctz(along), PT_INDEX, 0, count - 1);
  return pt_substitute(square->operands[0], values) == x ? count : 0;
}

static pt_float_facts facts_of(pt_flush_analysis *a, const pt_expr *e) {
  if (!pt_type_is_float(e->type) || e->op == PT_OP_VARIABLE || e->op == PT_OP_BITCAST ||
      e->op == PT_OP_REDUCE_PRODUCT)
    return within_range(e->range);
  if (e->op == PT_OP_CONSTANT)
    return pt_facts_within(pt_interval_at(e->constant.f), e->constant.f == 0 ? INFINITY : 0);
  if (e->op == PT_OP_LOAD)
    return *pt_tensor_facts(a, e->tensor);
  const pt_float_facts *x = pt_part_facts(a, e->operands[e->op == PT_OP_SELECT ? 1 : 0]);
  const pt_float_facts *y = pt_part_facts(a, e->operands[e->operand_count - 1]);
  if (e->op == PT_OP_SELECT)
    return pt_facts_within(pt_interval_hull(x->bounds, y->bounds), fmin(x->nonzero, y->nonzero));
  if (e->op == PT_OP_REDUCE_SUM) {
    pt_real_interval trips = pt_interval_at((double)pt_trips(e->operands[0]));
    return pt_facts_within(pt_interval_apply(PT_OP_MUL, y->bounds, trips),
                           y->nonzero * PT_F32_ROUNDING * PT_F32_ROUNDING);
  }
  if (e->op == PT_OP_CAST || pt_is_reduction(e))
    return *y;
  /* A normalized value is at most the root of its row's length, however large the row's are. */
  int64_t count = 0;
  if (e->op == PT_OP_MUL)
    count = normalized_count(e->operands[1], e->operands[0]) +
            normalized_count(e->operands[0], e->operands[1]);
  double most = 1.01 * sqrt((double)count); /* with a margin for rounding */
  if (count > 0)
    return pt_facts_within((pt_real_interval){-most, most}, least_result(e, x, y));
  bool is_square = e->op == PT_OP_MUL && x == y;
  return pt_facts_within(is_square ? pt_interval_square(x->bounds)
                                   : pt_interval_apply(e->op, x->bounds, y->bounds),
                         least_result(e, x, y));
}

static pt_real_interval bounds_of_sum(pt_flush_analysis *a, const pt_node *node) {
  const pt_tensor *weights = node->conv.weights;
  int64_t depth = pt_tensor_count(weights) / weights->shape.dims[0];
  double input =
      fmax(pt_largest_size(pt_tensor_facts(a, node->input)), fabs((double)node->conv.pad_value));
  double most = input * pt_largest_size(pt_tensor_facts(a, weights)) * (double)depth;
  return most >= 0 ? (pt_real_interval){-most, most} : PT_WHOLE_LINE;
}

static double as_f32(double bound) { return fabs(bound) < FLT_MAX ? (float)bound : bound; }

pt_expr_list pt_describe_parts(pt_flush_analysis *a, const pt_node *node, pt_expr *rule) {
  pt_expr_list parts = pt_expr_parts(rule);
  for (int i = 0; i < parts.count; i++) {
    const pt_expr *e = parts.items[i];
    bool is_sum = e == node->conv.sum;
    pt_float_facts f =
        is_sum && !e->range.integral ? pt_facts_within(bounds_of_sum(a, node), 0) : facts_of(a, e);
    if (e->type == PT_F32 && (e->op == PT_OP_ADD || e->op == PT_OP_SUB))
      f.bounds = (pt_real_interval){as_f32(f.bounds.low), as_f32(f.bounds.high)};
    f.bears = any_error;
    f.is_known = !is_sum && (!e->tensor || e->tensor->is_constant);
    for (int k = 0; k < e->operand_count; k++)
      f.is_known &= pt_part_facts(a, e->operands[k])->is_known;
    if (e->type == PT_F16)
      f.nonzero = fmax(f.nonzero, 0x1p-24);
    pt_map_put(a->ctx, &a->parts, e, pt_copy(a->ctx, &f, sizeof f));
  }
  return parts;
}

void pt_forget_parts(pt_flush_analysis *a, pt_expr_list parts) {
  for (int i = 0; i < parts.count; i++)
    pt_free(a->ctx, pt_part_facts(a, parts.items[i]));
  pt_map_clear(a->ctx, &a->parts);
  pt_free(a->ctx, parts.items);
}

static void bound_by(pt_flush_analysis *a, const pt_tensor *tensor, pt_real_interval bounds) {
  if (pt_type_is_float(tensor->type) && !tensor->range.integral)
    *pt_tensor_facts(a, tensor) = pt_facts_within(bounds, 0);
}

static pt_real_interval bounds_with(pt_flush_analysis *a, pt_real_interval bounds,
                                    const pt_tensor *tensor) {
  return tensor ? pt_interval_hull(bounds, pt_tensor_facts(a, tensor)->bounds) : bounds;
}

static pt_float_facts facts_of_value(pt_flush_analysis *a, const pt_node *node) {
  pt_expr_list parts = pt_describe_parts(a, node, node->value);
  pt_float_facts value = *pt_part_facts(a, node->value);
  pt_forget_parts(a, parts);
  return value;
}

static void bound_output(pt_flush_analysis *a, const pt_node *node) {
  const pt_tensor *output = node->output;
  if (!pt_type_is_float(output->type))
    return;
  if (node->kind == PT_NODE_VIEW) {
    *pt_tensor_facts(a, output) = *pt_tensor_facts(a, node->input);
  } else if (node->kind == PT_NODE_UPDATE) {
    if (!pt_update_loads(node, output))
      bound_by(a, output, bounds_with(a, facts_of_value(a, node).bounds, node->input));
  } else if (node->kind == PT_NODE_CARRY_IN) {
    bound_by(a, output, bounds_with(a, a->fed_back[output->id], node->input));
  } else if (node->kind == PT_NODE_CARRY_OUT) {
    bound_by(a, output,
             bounds_with(a, pt_tensor_facts(a, node->input)->bounds, node->partner->input));
  } else if (node->kind == PT_NODE_COLLECT) {
    bound_by(a, output, bounds_with(a, pt_interval_at(0), node->input));
  } else {
    *pt_tensor_facts(a, output) = facts_of_value(a, node);
  }
}

static void bound_tensors(pt_flush_analysis *a, const pt_graph *graph) {
  for (int i = 0; i < graph->states.count; i++) {
    const pt_state *state = &graph->states.items[i];
    bound_by(a, state->current, bounds_with(a, a->fed_back[state->current->id], state->initial));
  }
  for (int i = 0; i < graph->nodes.count; i++)
    bound_output(a, graph->nodes.items[i]);
}

pt_feedback_list pt_find_feedback(const pt_graph *graph) {
  pt_feedback_list found = {0};
  for (int i = 0; i < graph->states.count; i++)
    PT_PUSH(graph->ctx, found,
            (pt_feedback){.current = graph->states.items[i].current,
                          .next = graph->states.items[i].next});
  for (int i = 0; i < graph->nodes.count; i++) {
    const pt_node *node = graph->nodes.items[i];
    if (node->kind == PT_NODE_CARRY_IN)
      PT_PUSH(graph->ctx, found,
              (pt_feedback){.current = node->output, .next = node->partner->input});
  }
  return found;
}

/* Gives up the guesses that a step breaks, or all of them. Returns whether there were any. */
static bool drop_guesses(pt_flush_analysis *a, pt_feedback_list cycles, bool drops_all) {
  bool has_dropped = false;
  for (int i = 0; i < cycles.count; i++) {
    const pt_feedback *cycle = &cycles.items[i];
    pt_real_interval before = pt_tensor_facts(a, cycle->current)->bounds;
    pt_real_interval after = pt_tensor_facts(a, cycle->next)->bounds;
    bool holds = before.low <= after.low && after.high <= before.high;
    if (drops_all || (!holds && pt_type_is_float(cycle->current->type))) {
      a->fed_back[cycle->current->id] = PT_WHOLE_LINE;
      has_dropped = true;
    }
  }
  return has_dropped;
}

/* By induction over the steps. A gated cell adds at most 1 in each, which an f32 of 2^24 no longer
 * feels. So that is the guess for all that is fed back. Where it holds, one step tightens it. */
static void bound_with_feedback(pt_flush_analysis *a, const pt_graph *graph,
                                pt_feedback_list cycles) {
  enum { MOST_ROUNDS = 4 };
  for (int i = 0; i < cycles.count; i++)
    a->fed_back[cycles.items[i].current->id] = (pt_real_interval){-0x1p24, 0x1p24};
  bound_tensors(a, graph);
  if (cycles.count == 0)
    return;
  for (int round = 1; round <= MOST_ROUNDS && drop_guesses(a, cycles, false); round++) {
    if (round == MOST_ROUNDS)
      drop_guesses(a, cycles, true);
    bound_tensors(a, graph);
  }
  for (int i = 0; i < cycles.count; i++)
    a->fed_back[cycles.items[i].current->id] = pt_tensor_facts(a, cycles.items[i].next)->bounds;
  bound_tensors(a, graph);
}

pt_flush_analysis pt_bound_floats(const pt_graph *graph, pt_feedback_list cycles) {
  pt_flush_analysis a = {.ctx = graph->ctx,
                         .tensors = PT_NEW_ARRAY(graph->ctx, pt_float_facts *, graph->tensor_count),
                         .fed_back =
                             PT_NEW_ARRAY(graph->ctx, pt_real_interval, graph->tensor_count)};
  bound_with_feedback(&a, graph, cycles);
  return a;
}
