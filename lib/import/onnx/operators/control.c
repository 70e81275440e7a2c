/* If, Loop and Scan. Loops are unrolled. What a run-time condition guards is computed either way,
 * and the condition then selects: no operation can fault, so that is safe. */
#include "import/onnx/bounded.h"

#include "import/inputs.h"
#include "interpret/interpret.h"
#include "ops/movement.h"

static pt_tensor *tensor_of(const pt_onnx_node *node, const pt_onnx_value *value) {
  if (!value->tensor)
    pt_fail(node->ctx, "a sequence or an empty optional stands where a tensor is needed");
  return value->tensor;
}

static pt_expr *truth_of(const pt_onnx_node *node, const pt_onnx_value *value) {
  pt_tensor *tensor = tensor_of(node, value);
  if (pt_tensor_count(tensor) != 1)
    pt_fail(node->ctx, "a condition must have one element, but has shape %s",
            pt_shape_text(node->ctx, tensor->shape));
  if (tensor->is_constant)
    pt_data(tensor);
  return pt_cast(PT_BOOL, pt_load_broadcast(tensor, (pt_index){0}));
}

static pt_onnx_value *scalar(pt_type type, pt_expr *value) {
  return pt_onnx_wrap(pt_compute(type, (pt_shape){0}, value));
}

static pt_onnx_value *choose(const pt_onnx_node *node, pt_expr *condition, pt_onnx_value *then,
                             pt_onnx_value *otherwise) {
  if (pt_is_number(condition, 1))
    return then;
  pt_tensor *a = then->tensor, *b = otherwise->tensor;
  if (!a || !b || !pt_shape_equal(a->shape, b->shape)) {
    const char *what = "the condition, on which a result's shape depends,";
    pt_require_constant(scalar(PT_BOOL, condition)->tensor, what);
    pt_fail(node->ctx, "%s is not supported", what);
  }
  const pt_onnx_model *model = node->scope->model;
  if (pt_onnx_bound_of(model, a) || pt_onnx_bound_of(model, b))
    pt_fail(node->ctx,
            "a run-time condition cannot choose a tensor whose size depends on the data");
  return pt_onnx_wrap(
      pt_compute(a->type, a->shape, pt_select(condition, pt_element(a), pt_element(b))));
}

static const pt_onnx_body *body_of(const pt_onnx_node *node, const char *name, int inputs,
                                   int outputs) {
  const pt_onnx_body *body = pt_onnx_subgraph(node, name);
  if (body->inputs.count < inputs || body->outputs.count < outputs)
    pt_fail(node->ctx, "graph '%s' has %d inputs and %d outputs, where %d and %d are needed", name,
            body->inputs.count, body->outputs.count, inputs, outputs);
  return body;
}

static pt_onnx_value **branch(const pt_onnx_node *node, bool then) {
  const char *name = then ? "then_branch" : "else_branch";
  return pt_onnx_call(node, body_of(node, name, 0, node->output_count), NULL, 0);
}

static void import_if(pt_onnx_node *node) {
  pt_expr *condition = truth_of(node, pt_onnx_input_value(node, 0));
  if (condition->op == PT_OP_CONSTANT) {
    node->outputs = branch(node, condition->constant.i);
    return;
  }
  pt_onnx_value **then = branch(node, true), **otherwise = branch(node, false);
  for (int i = 0; i < node->output_count; i++)
    pt_onnx_output_value(node, i, choose(node, condition, then[i], otherwise[i]));
}

/* What the iterations gave for one output, along a new first axis. */
static pt_tensor *stack(const pt_onnx_node *node, pt_tensor_list slices, const Onnx__Port *port) {
  pt_shape shape = PT_SHAPE(slices.count);
  if (slices.count == 0) {
    const Onnx__TensorType *type = port->type ? port->type->tensor : NULL;
    for (size_t i = 0; type && type->shape && i < type->shape->n_dims; i++)
      pt_shape_append(node->ctx, &shape, type->shape->dims[i]->size);
    return pt_constant(node->graph,
                       pt_onnx_element_type(node->ctx, type ? type->element : 0, "a scan output"),
                       shape, NULL);
  }
  return pt_stack(slices.items, slices.count, 0);
}

static void check_iterations(const pt_onnx_node *node, int64_t count) {
  if (count > PT_MAX_UNROLLED_ITERATIONS)
    pt_fail(node->ctx, "the loop runs more than %d times, which is the limit for unrolling",
            PT_MAX_UNROLLED_ITERATIONS);
}

typedef struct {
  const pt_onnx_body *body;
  int carried, scanned;
  pt_onnx_value **arguments; /* the iteration, the condition, the carried values */
  pt_tensor_list *slices;
  pt_expr *running; /* whether the next iteration takes place */
  pt_expr *count;   /* of those that did */
} unrolled_loop;

static pt_expr *settled(const pt_onnx_node *node, pt_expr *condition) {
  return condition->op == PT_OP_CONSTANT ? condition : truth_of(node, scalar(PT_BOOL, condition));
}

static void iterate(const pt_onnx_node *node, unrolled_loop *loop, int64_t iteration) {
  loop->arguments[0] = scalar(PT_I64, pt_position(node->graph, iteration));
  pt_onnx_value **results = pt_onnx_call(node, loop->body, loop->arguments, loop->carried + 2);
  for (int i = 0; i < loop->carried; i++)
    loop->arguments[i + 2] = choose(node, loop->running, results[i + 1], loop->arguments[i + 2]);
  for (int i = 0; i < loop->scanned; i++)
    PT_PUSH(node->ctx, loop->slices[i], tensor_of(node, results[loop->carried + i + 1]));
  loop->count = pt_add(loop->count, pt_cast(PT_I32, loop->running));
  if (loop->count->op != PT_OP_CONSTANT)
    loop->count = pt_element(scalar(PT_I32, loop->count)->tensor);
  /* ONNX ignores the body's condition in a loop with a trip count but no first condition. ONNX
   * Runtime obeys it, so there it must not be what ends the loop. */
  pt_expr *goes_on = truth_of(node, results[0]);
  if (!pt_onnx_optional(node, 1) && pt_onnx_optional(node, 0) && !pt_is_number(goes_on, 1) &&
      iteration + 1 < pt_onnx_constant_int(node, 0))
    pt_fail(node->ctx,
            "the body may end the loop early, but without the input 'cond' ONNX ignores that and "
            "ONNX Runtime obeys it; give 'cond' as true to obey it, or have the body return true");
  loop->running = settled(node, pt_and(loop->running, goes_on));
}

static void import_loop(pt_onnx_node *node) {
  unrolled_loop loop = {.carried = node->input_count > 2 ? node->input_count - 2 : 0};
  loop.scanned = node->output_count > loop.carried ? node->output_count - loop.carried : 0;
  loop.body = body_of(node, "body", loop.carried + 2, loop.carried + loop.scanned + 1);
  loop.slices = PT_NEW_ARRAY(node->ctx, pt_tensor_list, loop.scanned);
  loop.arguments = PT_NEW_ARRAY(node->ctx, pt_onnx_value *, loop.carried + 2);
  loop.arguments[1] = scalar(PT_BOOL, pt_position(node->graph, 1));
  for (int i = 0; i < loop.carried; i++)
    loop.arguments[i + 2] = pt_onnx_input_value(node, i + 2);
  loop.running = truth_of(node, pt_onnx_optional(node, 1) ? node->inputs[1] : loop.arguments[1]);
  loop.count = pt_integer(node->graph, PT_I32, 0);

  int64_t limit = pt_onnx_optional(node, 0) ? pt_onnx_constant_int(node, 0) : INT64_MAX;
  for (int64_t i = 0; i < limit && !pt_is_number(loop.running, 0); i++) {
    if (loop.running->op != PT_OP_CONSTANT && limit > PT_MAX_UNROLLED_ITERATIONS)
      pt_fail(node->ctx,
              "the loop ends on a run-time condition, so it needs a trip count of at most %d",
              PT_MAX_UNROLLED_ITERATIONS);
    check_iterations(node, i + 1);
    iterate(node, &loop, i);
  }
  for (int i = 0; i < loop.carried; i++)
    pt_onnx_output_value(node, i, loop.arguments[i + 2]);
  pt_onnx_bound bound = {scalar(PT_I32, loop.count)->tensor, 0};
  for (int i = 0; i < loop.scanned; i++) {
    pt_tensor *stacked =
        stack(node, loop.slices[i], loop.body->graph->outputs[loop.carried + i + 1]);
    if (loop.count->op == PT_OP_CONSTANT)
      pt_onnx_output(node, loop.carried + i, stacked);
    else
      pt_onnx_output_bounded(node, loop.carried + i, stacked, bound);
  }
}

static int64_t setting(const pt_onnx_node *node, const char *name, int index) {
  pt_onnx_list list = pt_onnx_ints(node, name);
  return index < list.count ? list.items[index] : 0;
}

static void reverse(pt_tensor_list list) {
  for (int i = 0, k = list.count - 1; i < k; i++, k--) {
    pt_tensor *first = list.items[i];
    list.items[i] = list.items[k];
    list.items[k] = first;
  }
}

/* `values` are the states, then the sequences. Returns the final states, then the scan outputs. */
static pt_tensor **scan(const pt_onnx_node *node, pt_tensor *const *values, int count, int states) {
  int scanned = node->output_count > states ? node->output_count - states : 0;
  const pt_onnx_body *body = body_of(node, "body", count, states + scanned);
  pt_onnx_value **arguments = PT_NEW_ARRAY(node->ctx, pt_onnx_value *, count);
  pt_tensor_list *slices = PT_NEW_ARRAY(node->ctx, pt_tensor_list, scanned);
  int *axes = PT_NEW_ARRAY(node->ctx, int, count);
  for (int i = 0; i < count; i++) {
    arguments[i] = pt_onnx_wrap(values[i]);
    if (i >= states)
      axes[i] = pt_resolve_axis(node->ctx, setting(node, "scan_input_axes", i - states),
                                values[i]->shape.rank);
    if (i > states && values[i]->shape.dims[axes[i]] != values[states]->shape.dims[axes[states]])
      pt_fail(node->ctx, "the scanned inputs differ in length");
  }
  int64_t length = values[states]->shape.dims[axes[states]];
  check_iterations(node, length);
  for (int64_t step = 0; step < length; step++) {
    for (int i = states; i < count; i++) {
      bool backward =
          setting(node, node->opset < 9 ? "directions" : "scan_input_directions", i - states);
      arguments[i] =
          pt_onnx_wrap(pt_unstack(values[i], axes[i], backward ? length - 1 - step : step));
    }
    pt_onnx_value **results = pt_onnx_call(node, body, arguments, count);
    for (int i = 0; i < states; i++)
      arguments[i] = results[i];
    for (int i = 0; i < scanned; i++)
      PT_PUSH(node->ctx, slices[i], tensor_of(node, results[states + i]));
  }

  pt_tensor **outputs = PT_NEW_ARRAY(node->ctx, pt_tensor *, states + scanned);
  for (int i = 0; i < states; i++)
    outputs[i] = tensor_of(node, arguments[i]);
  for (int i = 0; i < scanned; i++) {
    if (setting(node, "scan_output_directions", i))
      reverse(slices[i]);
    pt_tensor *stacked = stack(node, slices[i], body->graph->outputs[states + i]);
    outputs[states + i] = pt_move_axis(
        stacked, 0,
        pt_resolve_axis(node->ctx, setting(node, "scan_output_axes", i), stacked->shape.rank));
  }
  return outputs;
}

/* In opset 8 everything has a batch axis in front, and input 0 holds the sequences' lengths. */
static void scan_batches(pt_onnx_node *node, int count, int states) {
  if (pt_onnx_optional(node, 0))
    pt_fail(node->ctx, "input 'sequence_lens' is not supported");
  int64_t batch = pt_onnx_input_of_rank(node, 1, 1, PT_MAX_RANK)->shape.dims[0];
  check_iterations(node, batch);
  pt_tensor **values = PT_NEW_ARRAY(node->ctx, pt_tensor *, count);
  pt_tensor_list *parts = PT_NEW_ARRAY(node->ctx, pt_tensor_list, node->output_count);
  for (int64_t item = 0; item < batch; item++) {
    for (int i = 0; i < count; i++)
      values[i] = pt_unstack(pt_onnx_input_of_rank(node, i + 1, 1, PT_MAX_RANK), 0, item);
    pt_tensor **outputs = scan(node, values, count, states);
    for (int i = 0; i < node->output_count; i++)
      PT_PUSH(node->ctx, parts[i], outputs[i]);
  }
  for (int i = 0; batch > 0 && i < node->output_count; i++)
    pt_onnx_output(node, i, pt_stack(parts[i].items, parts[i].count, 0));
}

static void import_scan(pt_onnx_node *node) {
  int count = node->opset < 9 ? node->input_count - 1 : node->input_count;
  int64_t sequences = pt_onnx_required_int(node, "num_scan_inputs");
  if (sequences < 1 || sequences > count)
    pt_fail(node->ctx, "num_scan_inputs is %" PRId64 ", outside [1, %d]", sequences, count);
  if (node->opset < 9) {
    scan_batches(node, count, count - (int)sequences);
    return;
  }
  pt_tensor **values = PT_NEW_ARRAY(node->ctx, pt_tensor *, count);
  for (int i = 0; i < count; i++)
    values[i] = pt_onnx_input(node, i);
  pt_tensor **outputs = scan(node, values, count, count - (int)sequences);
  for (int i = 0; i < node->output_count; i++)
    pt_onnx_output(node, i, outputs[i]);
}

static const pt_onnx_operator operators[] = {
    {"If", import_if, 1, "else_branch then_branch", 0},
    {"Loop", import_loop, PT_ONNX_VARIADIC, "body", 0},
    {"Scan", import_scan, PT_ONNX_VARIADIC,
     "body directions num_scan_inputs scan_input_axes scan_input_directions scan_output_axes "
     "scan_output_directions",
     0},
};

PT_ONNX_FAMILY(pt_onnx_control, "Control flow", "ai.onnx", operators);
