/* Finds the role of each carried value and the number of steps, and builds the loop. */
#include "import/loops.h"

#include "graph/loop.h"
#include "graph/traverse.h"
#include "interpret/interpret.h"
#include "support/arithmetic.h"

typedef enum { UNCHANGED, COUNTER, CARRIED } value_kind;

typedef struct {
  value_kind kind;
  int64_t increment; /* of a counter */
} value_role;

/* After the file's own values, the graph's loop carries these. */
enum { GOES_ON, STEPS_DONE, OWN_VALUES };

typedef struct {
  pt_graph *graph;
  pt_subgraph_loop loop;
  value_role *roles;
  bool yields_constants, is_trial, was_mistaken;
  int64_t steps;          /* at most */
  bool is_data_dependent; /* what a step returns does not follow from its number */
  pt_rolled_loop *rolled; /* NULL unless it is done */
} loop_roller;

static pt_expr *only_element(pt_tensor *tensor) {
  return pt_load_broadcast(pt_fold_if_constant(tensor), (pt_index){0});
}

static pt_tensor *scalar(pt_type type, pt_expr *value) {
  return pt_compute(type, (pt_shape){0}, value);
}

static bool holds_whole_numbers(const pt_tensor *tensor) {
  return tensor->type == PT_I32 || tensor->type == PT_I64;
}

static void require_alike(const pt_tensor *before, const pt_tensor *after) {
  if (before->type != after->type || !pt_shape_equal(before->shape, after->shape))
    pt_abandon(before->graph->ctx);
}

static value_role guess_role(pt_tensor *before, pt_tensor *after) {
  if (pt_behind_views(before) == pt_behind_views(after) || pt_tensor_count(before) == 0)
    return (value_role){.kind = UNCHANGED};
  if (!before->is_constant || !after->is_constant || pt_tensor_count(before) != 1 ||
      !holds_whole_numbers(before))
    return (value_role){.kind = CARRIED};
  uint64_t increment = (uint64_t)pt_data_integer(after, 0) - (uint64_t)pt_data_integer(before, 0);
  return (value_role){.kind = COUNTER, .increment = (int64_t)increment};
}

static void run_first_step(loop_roller *r) {
  pt_context *ctx = r->graph->ctx;
  const pt_subgraph_loop *loop = &r->loop;
  pt_tensor **values = pt_copy(ctx, loop->initial, sizeof *values * loop->carried_count);
  pt_tensor **slices = PT_NEW_ARRAY(ctx, pt_tensor *, loop->collected_count);
  loop->step(loop->user, pt_position(r->graph, 0), values, slices);
  bool all_are_constant = true, may_hold_shape = false;
  for (int i = 0; i < loop->carried_count; i++) {
    require_alike(loop->initial[i], values[i]);
    r->roles[i] = guess_role(loop->initial[i], values[i]);
    if (r->roles[i].kind != CARRIED)
      continue;
    all_are_constant &= values[i]->is_constant;
    may_hold_shape |= values[i]->is_constant && holds_whole_numbers(values[i]);
  }
  for (int i = 0; i < loop->collected_count; i++)
    all_are_constant &= slices[i]->is_constant;
  r->yields_constants = all_are_constant || may_hold_shape;
}

/* Of a value that need not be carried. */
static pt_tensor *value_after(const loop_roller *r, int index, pt_expr *steps) {
  pt_tensor *first = r->loop.initial[index];
  if (r->roles[index].kind == UNCHANGED)
    return first;
  pt_expr *moved = pt_with(PT_OP_MUL, pt_cast(first->type, steps), r->roles[index].increment);
  return pt_compute(first->type, first->shape, pt_add(moved, only_element(first)));
}

static bool keeps_role(value_role role, pt_tensor *before, pt_tensor *after) {
  if (role.kind == UNCHANGED)
    return pt_behind_views(before) == pt_behind_views(after) || pt_tensor_count(before) == 0;
  return role.kind == CARRIED ||
         pt_inline_steps(only_element(after)) ==
             pt_inline_steps(pt_with(PT_OP_ADD, only_element(before), role.increment));
}

/* The steps up to and with the first after which a rule of the step's number alone is false. */
static int64_t steps_while(pt_expr *rule, const pt_graph_loop *loop) {
  enum { BATCH = 512 };
  pt_expr *number = pt_cast(PT_I32, pt_axis(rule->graph, 0, loop->steps));
  rule = pt_replace(rule, pt_element(loop->number), number);
  if (rule->loads)
    return -1;
  pt_evaluator *evaluator = pt_evaluator_create(rule);
  pt_scalar numbers[BATCH], holds[BATCH];
  int64_t steps = pt_is_number(rule, true) ? loop->steps : 0;
  for (bool goes_on = true; goes_on && steps < loop->steps;) {
    int64_t count = pt_min64(BATCH, loop->steps - steps);
    for (int i = 0; i < count; i++)
      numbers[i].i = steps + i;
    pt_evaluate(evaluator, (const pt_scalar *[PT_SLOT_COUNT]){numbers}, count, holds);
    for (int i = 0; i < count && goes_on; i++, steps++)
      goes_on = holds[i].i;
  }
  pt_evaluator_destroy(evaluator);
  return steps;
}

/* A comparison with a number of run time holds no longer than that with its largest value. */
static pt_expr *with_largest_limit(pt_expr *e) {
  if ((e->op != PT_OP_LT && e->op != PT_OP_LE) || !pt_range_fits(e->operands[1]->range, PT_I32))
    return e;
  return pt_binary(e->op, e->operands[0], pt_like(e->operands[1], e->operands[1]->range.high));
}

/* Learns what it can from each of the conditions that are joined by `and`. */
static void bound_steps(loop_roller *r, pt_expr *condition, int depth) {
  enum { DEEPEST = 12 };
  const pt_graph_loop *loop = r->graph->open_loop;
  const pt_node *node = condition->op == PT_OP_LOAD ? condition->tensor->producer : NULL;
  if (depth < DEEPEST && node && (node->kind == PT_NODE_COMPUTE || node->kind == PT_NODE_VIEW)) {
    bound_steps(r, pt_at(pt_node_rule(node), pt_load_index(condition)), depth + 1);
    return;
  }
  if (depth < DEEPEST && condition->op == PT_OP_AND) {
    bound_steps(r, condition->operands[0], depth + 1);
    bound_steps(r, condition->operands[1], depth + 1);
    return;
  }
  condition = pt_inline_steps(condition);
  int64_t steps = steps_while(condition, loop);
  if (steps < 0) {
    r->is_data_dependent = true;
    steps = steps_while(with_largest_limit(condition), loop);
  }
  if (steps > 0)
    r->steps = pt_min64(r->steps, steps);
}

static void run_any_step(pt_step *step, void *roller) {
  loop_roller *r = roller;
  const pt_subgraph_loop *loop = &r->loop;
  pt_context *ctx = r->graph->ctx;
  for (int i = 0; i < loop->carried_count; i++)
    if (r->roles[i].kind != CARRIED)
      step->carried[i] = value_after(r, i, step->number);
  pt_tensor **found = pt_copy(ctx, step->carried, sizeof *found * loop->carried_count);
  pt_tensor **slices = PT_NEW_ARRAY(ctx, pt_tensor *, loop->collected_count);
  pt_expr *goes_on = loop->step(loop->user, step->number, step->carried, slices);

  for (int i = 0; i < loop->carried_count; i++) {
    require_alike(found[i], step->carried[i]);
    if (r->is_trial && !keeps_role(r->roles[i], found[i], step->carried[i])) {
      r->roles[i].kind = CARRIED;
      r->was_mistaken = true;
    }
  }
  if (r->is_trial && !r->was_mistaken)
    bound_steps(r, goes_on, 0);
  for (int i = 0; i < loop->collected_count && !r->is_trial; i++)
    pt_step_collect(step, slices[i], loop->directions ? loop->directions[i] : PT_FORWARD);
  pt_tensor **own = step->carried + loop->carried_count;
  own[GOES_ON] = scalar(PT_BOOL, goes_on);
  own[STEPS_DONE] = scalar(PT_I32, pt_affine(step->number, 1, 1));
}

static pt_expr *takes_step(const pt_step *step, void *roller) {
  const loop_roller *r = roller;
  pt_expr *goes_on = r->is_data_dependent
                         ? pt_element(step->carried[r->loop.carried_count + GOES_ON])
                         : r->loop.starts;
  if (!r->loop.most_steps)
    return goes_on;
  return pt_and(goes_on, pt_lt(pt_cast(PT_I64, step->number), r->loop.most_steps));
}

static pt_loop_results build(loop_roller *r) {
  int count = r->loop.carried_count;
  pt_tensor **initial = PT_NEW_ARRAY(r->graph->ctx, pt_tensor *, count + OWN_VALUES);
  for (int i = 0; i < count; i++)
    initial[i] = r->loop.initial[i];
  initial[count + GOES_ON] = scalar(PT_BOOL, r->loop.starts);
  initial[count + STEPS_DONE] = scalar(PT_I32, pt_position(r->graph, 0));
  return pt_build_loop(r->graph, (pt_loop_description){.steps = r->steps,
                                                       .condition = takes_step,
                                                       .carried_count = count + OWN_VALUES,
                                                       .initial = initial,
                                                       .step = run_any_step,
                                                       .user = r});
}

static bool has_fixed_count(const loop_roller *r) {
  const pt_expr *most = r->loop.most_steps;
  return !r->is_data_dependent && pt_is_number(r->loop.starts, true) &&
         (!most || most->range.low >= (double)r->steps);
}

static void roll(void *roller) {
  loop_roller *r = roller;
  pt_graph *graph = r->graph;
  int64_t given_steps = r->steps;
  run_first_step(r);
  r->is_trial = true;
  do {
    r->was_mistaken = false;
    build(r);
  } while (r->was_mistaken);
  r->is_trial = false;
  bool is_folded = r->yields_constants && has_fixed_count(r);
  if (r->steps > PT_MAX_LOOP_STEPS || !pt_stays_rolled(graph, r->steps) ||
      (is_folded && r->steps <= PT_MAX_UNROLLED_ITERATIONS))
    return;

  pt_loop_results results = build(r);
  pt_tensor *count = has_fixed_count(r) ? scalar(PT_I32, pt_position(graph, r->steps))
                                        : results.carried[r->loop.carried_count + STEPS_DONE];
  for (int i = 0; i < r->loop.carried_count; i++)
    if (r->roles[i].kind != CARRIED)
      results.carried[i] = value_after(r, i, only_element(count));
  r->rolled = PT_NEW(graph->ctx, pt_rolled_loop);
  *r->rolled = (pt_rolled_loop){.results = results,
                                .count = count,
                                .may_end_early = r->is_data_dependent || r->steps < given_steps};
}

/* The context as it was, for all but errors: unrolling meets those again. */
static void pass_on_warnings(void *user, pt_severity severity, const char *file,
                             const char *message) {
  const pt_context *before = user;
  if (severity == PT_WARNING && before->handler)
    before->handler(before->handler_user, severity, file, message);
}

bool pt_roll_subgraph(pt_graph *graph, pt_subgraph_loop loop, pt_rolled_loop *rolled) {
  pt_context *ctx = graph->ctx, before = *ctx;
  loop_roller r = {.graph = graph,
                   .loop = loop,
                   .roles = PT_NEW_ARRAY(ctx, value_role, loop.carried_count),
                   .steps = PT_MAX_LOOP_STEPS + 1};
  if (loop.most_steps && loop.most_steps->range.high < (double)r.steps)
    r.steps = loop.most_steps->range.high > 0 ? (int64_t)loop.most_steps->range.high : 0;
  if (graph->unrolls_subgraphs || pt_is_number(loop.starts, false) ||
      !pt_stays_rolled(graph, r.steps))
    return false;

  int first_node = graph->nodes.count;
  ctx->handler = pass_on_warnings;
  ctx->handler_user = &before;
  pt_attempt(ctx, roll, &r);
  ctx->handler = before.handler;
  ctx->handler_user = before.handler_user;
  ctx->error_count = before.error_count;
  ctx->origin = before.origin;
  if (!r.rolled)
    return false;
  /* To its user, the loop is one layer. */
  for (int i = first_node; i < graph->nodes.count; i++)
    graph->nodes.items[i]->origin = before.origin;
  graph->keeps_subgraphs = true;
  *rolled = *r.rolled;
  return true;
}
