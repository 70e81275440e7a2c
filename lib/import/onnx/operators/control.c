/* If and Loop. A loop that import/loops.h cannot keep is unrolled. Its steps are then all
 * computed, and a run-time condition selects among them: no operation can fault, so that is safe.
 */
#include "import/onnx/operators/subgraphs.h"

#include "import/inputs.h"
#include "import/loops.h"
#include "interpret/interpret.h"

static pt_expr *truth_of(const pt_onnx_node *node, const pt_onnx_value *value) {
  pt_tensor *tensor = pt_onnx_as_tensor(node, value);
  if (pt_tensor_count(tensor) != 1)
    pt_fail(node->ctx, "a condition must have one element, but has shape %s",
            pt_shape_text(node->ctx, tensor->shape));
  return pt_cast(PT_BOOL, pt_load_broadcast(pt_fold_if_constant(tensor), (pt_index){0}));
}

static pt_onnx_value *scalar(pt_type type, pt_expr *value) {
  return pt_onnx_wrap(pt_compute(type, (pt_shape){0}, value));
}

static void require_choosable(const pt_onnx_node *node, pt_expr *condition, const pt_tensor *a,
                              const pt_tensor *b) {
  if (!a || !b || !pt_shape_equal(a->shape, b->shape)) {
    const char *what = "the condition, on which a result's shape depends,";
    pt_require_constant(scalar(PT_BOOL, condition)->tensor, what);
    pt_fail(node->ctx, "%s is not supported", what);
  }
  const pt_onnx_model *model = node->scope->model;
  if (pt_onnx_bound_of(model, a) || pt_onnx_bound_of(model, b))
    pt_fail(node->ctx,
            "a run-time condition cannot choose a tensor whose size depends on the data");
}

static pt_onnx_value *choose(const pt_onnx_node *node, pt_expr *condition, pt_onnx_value *then,
                             pt_onnx_value *otherwise) {
  if (pt_is_number(condition, 1))
    return then;
  pt_tensor *a = then->tensor, *b = otherwise->tensor;
  require_choosable(node, condition, a, b);
  return pt_onnx_wrap(
      pt_compute(a->type, a->shape, pt_select(condition, pt_element(a), pt_element(b))));
}

static pt_onnx_value **branch(const pt_onnx_node *node, bool then) {
  const char *name = then ? "then_branch" : "else_branch";
  return pt_onnx_call(node, pt_onnx_checked_body(node, name, 0, node->output_count), NULL, 0);
}

typedef struct {
  const pt_onnx_node *node;
  bool then;
  pt_onnx_value **results;
} branch_call;

static void call_branch(void *argument) {
  branch_call *call = argument;
  call->results = branch(call->node, call->then);
}

static pt_onnx_value **possible_branch(const pt_onnx_node *node, pt_expr *condition, bool then) {
  branch_call call = {.node = node, .then = then};
  pt_origin origin = node->ctx->origin;
  if (pt_attempt(node->ctx, call_branch, &call))
    return call.results;
  node->ctx->origin = origin;
  pt_fail_in_branch(condition, then ? "then" : "else");
}

static void import_if(pt_onnx_node *node) {
  pt_expr *condition = truth_of(node, pt_onnx_input_value(node, 0));
  if (condition->op == PT_OP_CONSTANT) {
    node->outputs = branch(node, condition->constant.i);
    return;
  }
  pt_onnx_value **then = possible_branch(node, condition, true);
  pt_onnx_value **otherwise = possible_branch(node, condition, false);
  pt_tensor **a = PT_NEW_ARRAY(node->ctx, pt_tensor *, node->output_count);
  pt_tensor **b = PT_NEW_ARRAY(node->ctx, pt_tensor *, node->output_count);
  for (int i = 0; i < node->output_count; i++) {
    a[i] = then[i]->tensor;
    b[i] = otherwise[i]->tensor;
    require_choosable(node, condition, a[i], b[i]);
  }
  pt_tensor **chosen = pt_choose(condition, a, b, node->output_count);
  for (int i = 0; i < node->output_count; i++)
    pt_onnx_output(node, i, chosen[i]);
}

typedef struct {
  const pt_onnx_node *node;
  const pt_onnx_body *body;
  int carried, scanned;
  pt_expr *trip_count;       /* an i64, or NULL */
  pt_onnx_value **arguments; /* the iteration, the condition, the carried values */

  /* While it is unrolled. */
  pt_tensor_list *slices;
  pt_expr *running; /* whether the next iteration takes place */
  pt_expr *count;   /* of those that did */
} onnx_loop;

static pt_expr *settled(const pt_onnx_node *node, pt_expr *condition) {
  return condition->op == PT_OP_CONSTANT ? condition : truth_of(node, scalar(PT_BOOL, condition));
}

static pt_expr *is_within_trip_count(const onnx_loop *loop, int64_t iteration) {
  pt_graph *graph = loop->node->graph;
  return loop->trip_count ? pt_lt(pt_integer(graph, PT_I64, iteration), loop->trip_count)
                          : pt_integer(graph, PT_BOOL, true);
}

static bool ignores_condition(const onnx_loop *loop) {
  return loop->trip_count && !pt_onnx_optional(loop->node, 1);
}

static void iterate(const pt_onnx_node *node, onnx_loop *loop, int64_t iteration) {
  loop->arguments[0] = scalar(PT_I64, pt_position(node->graph, iteration));
  pt_onnx_value **results = pt_onnx_call(node, loop->body, loop->arguments, loop->carried + 2);
  for (int i = 0; i < loop->carried; i++)
    loop->arguments[i + 2] = choose(node, loop->running, results[i + 1], loop->arguments[i + 2]);
  for (int i = 0; i < loop->scanned; i++)
    PT_PUSH(node->ctx, loop->slices[i], pt_onnx_as_tensor(node, results[loop->carried + i + 1]));
  loop->count = pt_add(loop->count, pt_cast(PT_I32, loop->running));
  if (loop->count->op != PT_OP_CONSTANT)
    loop->count = pt_element(scalar(PT_I32, loop->count)->tensor);
  /* ONNX ignores the body's condition in a loop with a trip count but no first condition. ONNX
   * Runtime obeys it, so there it must not be what ends the loop. */
  pt_expr *goes_on = truth_of(node, results[0]);
  pt_expr *has_more = is_within_trip_count(loop, iteration + 1);
  if (ignores_condition(loop) && !pt_is_number(goes_on, 1) && !pt_is_number(has_more, 0))
    pt_fail(node->ctx,
            "the body may end the loop early, but without the input 'cond' ONNX ignores that and "
            "ONNX Runtime obeys it; give 'cond' as true to obey it, or have the body return true");
  loop->running = settled(node, pt_and(loop->running, pt_and(goes_on, has_more)));
}

static void give_scan_output(pt_onnx_node *node, int index, pt_tensor *stacked, pt_tensor *count) {
  if (count->is_constant)
    pt_onnx_output(node, index, stacked);
  else
    pt_onnx_output_bounded(node, index, stacked, (pt_onnx_bound){.count = count});
}

/* Without a bound, no run would be known to end, nor how much room the scan outputs need. */
static void require_bound(const onnx_loop *loop) {
  const pt_onnx_node *node = loop->node;
  const pt_expr *most = loop->trip_count;
  if (most && most->range.high <= PT_MAX_UNROLLED_ITERATIONS)
    return;
  if (most && most->op != PT_OP_CONSTANT)
    pt_require_constant(pt_onnx_input(node, 0), "the trip count has no bound, as a Min would give "
                                                "it, so it");
  pt_fail(node->ctx,
          "the loop ends on a run-time condition, so it needs a trip count of at most %d, or of %d "
          "if its shapes change",
          PT_MAX_LOOP_STEPS, PT_MAX_UNROLLED_ITERATIONS);
}

static void unroll_loop(pt_onnx_node *node, onnx_loop *loop) {
  loop->slices = PT_NEW_ARRAY(node->ctx, pt_tensor_list, loop->scanned);
  loop->running = settled(node, pt_and(loop->running, is_within_trip_count(loop, 0)));
  loop->count = pt_integer(node->graph, PT_I32, 0);
  for (int64_t i = 0; !pt_is_number(loop->running, 0); i++) {
    pt_check_unrolled_steps(node->ctx, i + 1);
    bool is_sure = loop->running->op == PT_OP_CONSTANT;
    iterate(node, loop, i);
    if (!is_sure)
      require_bound(loop);
  }
  for (int i = 0; i < loop->carried; i++)
    pt_onnx_output_value(node, i, loop->arguments[i + 2]);
  pt_tensor *count = scalar(PT_I32, loop->count)->tensor;
  for (int i = 0; i < loop->scanned; i++) {
    const Onnx__Port *port = loop->body->graph->outputs[loop->carried + i + 1];
    give_scan_output(node, loop->carried + i, pt_onnx_stack_steps(node, loop->slices[i], port),
                     count);
  }
}

/* PyTorch's `outputs.append(h)` carries a sequence that starts empty. Its items are collected,
 * after the scan outputs. */
static bool is_list(const onnx_loop *loop, int carried) {
  const pt_onnx_value *first = loop->arguments[carried + 2];
  return first->is_sequence && first->items.count == 0 && !first->stacked && !first->continues;
}

static pt_expr *loop_step(void *user, pt_expr *number, pt_tensor **carried, pt_tensor **slices) {
  const onnx_loop *loop = user;
  const pt_onnx_node *node = loop->node;
  pt_onnx_value **arguments = PT_NEW_ARRAY(node->ctx, pt_onnx_value *, loop->carried + 2);
  const pt_onnx_value list = {.is_sequence = true, .continues = true};
  arguments[0] = scalar(PT_I64, number);
  arguments[1] = loop->arguments[1];
  for (int i = 0, taken = 0; i < loop->carried; i++)
    arguments[i + 2] =
        is_list(loop, i) ? pt_copy(node->ctx, &list, sizeof list) : pt_onnx_wrap(carried[taken++]);
  pt_onnx_value **results = pt_onnx_call(node, loop->body, arguments, loop->carried + 2);

  for (int i = 0; i < loop->scanned; i++)
    *slices++ = pt_onnx_crossing_tensor(node, results[1 + loop->carried + i]);
  for (int i = 0; i < loop->carried; i++) {
    const pt_onnx_value *result = results[1 + i];
    if (!is_list(loop, i))
      *carried++ = pt_onnx_crossing_tensor(node, result);
    else if (result->appended_to == arguments[i + 2])
      *slices++ = pt_onnx_crossing_tensor(node, pt_onnx_wrap(result->items.items[0]));
    else
      pt_abandon(node->ctx);
  }
  return truth_of(node, results[0]);
}

static pt_onnx_value *sequence_of(pt_tensor *stacked) {
  pt_onnx_value sequence = {.is_sequence = true, .stacked = stacked};
  return pt_copy(stacked->graph->ctx, &sequence, sizeof sequence);
}

static bool roll_loop(pt_onnx_node *node, onnx_loop *loop) {
  pt_tensor_list initial = {0};
  for (int i = 0; i < loop->carried; i++) {
    if (pt_onnx_can_cross(node, loop->arguments[i + 2]))
      PT_PUSH(node->ctx, initial, loop->arguments[i + 2]->tensor);
    else if (!is_list(loop, i))
      return false;
  }
  int lists = loop->carried - initial.count;
  pt_subgraph_loop description = {.starts = loop->running,
                                  .most_steps = loop->trip_count,
                                  .carried_count = initial.count,
                                  .collected_count = loop->scanned + lists,
                                  .initial = initial.items,
                                  .step = loop_step,
                                  .user = loop};
  pt_rolled_loop rolled;
  if (!pt_roll_subgraph(node->graph, description, &rolled) ||
      (rolled.may_end_early && ignores_condition(loop)))
    return false;
  if (lists > 0 && !rolled.count->is_constant)
    return false;
  pt_loop_results results = rolled.results;
  for (int i = 0; i < loop->scanned; i++)
    give_scan_output(node, loop->carried + i, *results.collected++, rolled.count);
  for (int i = 0; i < loop->carried; i++)
    pt_onnx_output_value(node, i,
                         is_list(loop, i) ? sequence_of(*results.collected++)
                                          : pt_onnx_wrap(*results.carried++));
  return true;
}

static void import_loop(pt_onnx_node *node) {
  onnx_loop loop = {.node = node, .carried = node->input_count > 2 ? node->input_count - 2 : 0};
  loop.scanned = node->output_count > loop.carried ? node->output_count - loop.carried : 0;
  loop.body = pt_onnx_checked_body(node, "body", loop.carried + 2, loop.carried + loop.scanned + 1);
  loop.arguments = PT_NEW_ARRAY(node->ctx, pt_onnx_value *, loop.carried + 2);
  loop.arguments[1] = scalar(PT_BOOL, pt_position(node->graph, 1));
  for (int i = 0; i < loop.carried; i++)
    loop.arguments[i + 2] = pt_onnx_input_value(node, i + 2);
  loop.running = truth_of(node, pt_onnx_optional(node, 1) ? node->inputs[1] : loop.arguments[1]);
  if (pt_onnx_optional(node, 0))
    loop.trip_count = pt_cast(PT_I64, pt_onnx_scalar(node, 0, NULL));
  if (!roll_loop(node, &loop))
    unroll_loop(node, &loop);
}

static const pt_onnx_operator operators[] = {
    {"If", import_if, 1, "else_branch then_branch", 0},
    {"Loop", import_loop, PT_ONNX_VARIADIC, "body", 0},
    {"Scan", pt_onnx_import_scan, PT_ONNX_VARIADIC,
     "body directions num_scan_inputs scan_input_axes scan_input_directions scan_output_axes "
     "scan_output_directions",
     0},
};

PT_ONNX_FAMILY(pt_onnx_control, "Control flow", "ai.onnx", operators);
