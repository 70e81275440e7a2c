/* Translates a subgraph's operators in order. */
#include "import/tflite/model.h"
#include "import/tflite/quantized/rescale.h"
#include "support/arithmetic.h"

#include <string.h>

enum {
  OPERATOR_CODE,
  OPERATOR_INPUTS,
  OPERATOR_OUTPUTS,
  OPERATOR_OPTIONS = 4,
  OPERATOR_INTERMEDIATES = 8
};
enum { CODE_OLD_BUILTIN, CODE_CUSTOM_NAME, CODE_BUILTIN = 3 };
enum { CUSTOM = 32, OMITTED = -1 };

pt_tflite_tensor *pt_tflite_frame_tensor(pt_tflite_frame *frame, int64_t index) {
  pt_context *ctx = frame->model->ctx;
  pt_tflite_tensor *declared = pt_tflite_declared(frame->model, frame->subgraph, index);
  pt_tflite_tensor *own = pt_map_get(&frame->tensors, declared);
  if (!own) {
    own = pt_copy(ctx, declared, sizeof *declared);
    pt_map_put(ctx, &frame->tensors, declared, own);
  }
  return own;
}

pt_tensor *pt_tflite_value(pt_context *ctx, const pt_tflite_tensor *tensor) {
  if (tensor->is_resource)
    pt_fail(ctx, "tensor '%s' is a resource, where numbers are needed", tensor->name);
  if (!tensor->value && !tensor->variable)
    pt_fail(ctx, "tensor '%s' has no data, and no earlier operator computes it", tensor->name);
  return tensor->value ? tensor->value : tensor->variable->next;
}

typedef struct {
  pt_tflite_frame *frame;
  pt_flat_table table;
  const char *name;
  bool is_custom;
} step;

static pt_flat_vector inputs_of(step s) { return pt_flat_array(s.table, OPERATOR_INPUTS, PT_I32); }
static pt_flat_vector outputs_of(step s) {
  return pt_flat_array(s.table, OPERATOR_OUTPUTS, PT_I32);
}

/* Operators may share one list of operands, so a small file can hold many long ones. */
static void check_operands(step s, pt_flat_vector operands) {
  pt_charge(s.frame->model->ctx, (size_t)operands.count * sizeof(pt_tflite_tensor *));
  for (int i = 0; i < operands.count; i++)
    if (pt_flat_item(operands, i).i != OMITTED)
      pt_flat_item(s.frame->subgraph->tensors, pt_flat_item(operands, i).i);
}

/* Old files have only the 8-bit code, and new ones put at most 127 there. */
static step step_at(pt_tflite_frame *frame, int index) {
  step s = {.frame = frame, .table = pt_flat_table_at(frame->subgraph->operators, index)};
  pt_flat_table entry =
      pt_flat_table_at(frame->model->codes, pt_flat_integer(s.table, OPERATOR_CODE, PT_U32, 0));
  int64_t code = pt_max64(pt_flat_integer(entry, CODE_OLD_BUILTIN, PT_I8, 0),
                          pt_flat_integer(entry, CODE_BUILTIN, PT_I32, 0));
  s.is_custom = code == CUSTOM;
  s.name = s.is_custom ? pt_flat_text(entry, CODE_CUSTOM_NAME) : pt_tflite_builtin_name(code);
  if (!s.name)
    s.name = pt_format(frame->model->ctx, "BUILTIN_%" PRId64, code);
  check_operands(s, inputs_of(s));
  check_operands(s, outputs_of(s));
  return s;
}

/* Operators have no names, so each goes by its first output. */
static void set_origin(step s) {
  pt_context *ctx = s.frame->model->ctx;
  ctx->origin = (pt_origin){.op = s.name, .name = ""};
  if (outputs_of(s).count > 0)
    ctx->origin.name = pt_tflite_short_name(s.frame->subgraph, pt_flat_item(outputs_of(s), 0).i);
}

static const pt_tflite_operator *find_or_report(step s) {
  const pt_tflite_operator *kind = pt_tflite_find(s.name, s.is_custom);
  if (!kind)
    pt_error(s.frame->model->ctx, "this %s is not supported; --outputs can end the model before it",
             s.is_custom ? "custom operator" : "operator");
  return kind;
}

static pt_tflite_tensor **resolve(step s, int field, int *count) {
  pt_flat_vector indices = pt_flat_array(s.table, field, PT_I32);
  pt_tflite_tensor **tensors = PT_NEW_ARRAY(s.frame->model->ctx, pt_tflite_tensor *, indices.count);
  for (int i = 0; i < indices.count; i++)
    if (field != OPERATOR_INPUTS || pt_flat_item(indices, i).i != OMITTED)
      tensors[i] = pt_tflite_frame_tensor(s.frame, pt_flat_item(indices, i).i);
  *count = indices.count;
  return tensors;
}

static void accept_result(const pt_tflite_op *op, pt_tflite_tensor *result) {
  result->producer = op;
  if (result->is_resource)
    return;
  pt_tensor *value = result->value;
  if (!value)
    pt_fail(op->ctx, "the operator has no output that '%s' could be", result->name);
  if (value->type != result->type)
    pt_fail(op->ctx, "the result is %s, but '%s' is declared as %s", pt_type_name(value->type),
            result->name, pt_type_name(result->type));
  if (!value->source.name && result->quantization.count == 1)
    value->quantization = result->quantization;
  pt_tensor_name(value, result->name);
}

static void translate(void *argument) {
  step s = *(step *)argument;
  pt_tflite_model *model = s.frame->model;
  pt_tflite_op *op = PT_NEW(model->ctx, pt_tflite_op);
  *op = (pt_tflite_op){.ctx = model->ctx,
                       .graph = model->graph,
                       .model = model,
                       .kind = find_or_report(s),
                       .table = s.table,
                       .options = pt_flat_child(s.table, OPERATOR_OPTIONS)};

  if (++model->translated > PT_MAX_NODES)
    pt_fail(op->ctx, "the model comes to more than %d operators, which is the limit", PT_MAX_NODES);
  op->outputs = resolve(s, OPERATOR_OUTPUTS, &op->output_count);
  if (!op->kind)
    pt_abandon(op->ctx);
  op->inputs = resolve(s, OPERATOR_INPUTS, &op->input_count);
  op->intermediates = resolve(s, OPERATOR_INTERMEDIATES, &op->intermediate_count);
  for (int i = 0; i < op->output_count; i++) {
    if (op->outputs[i]->producer)
      pt_fail(op->ctx, "tensor '%s' is computed twice", op->outputs[i]->name);
    op->outputs[i]->is_fresh = model->running;
  }
  pt_tflite_match_operands(op);
  op->kind->translate(op);
  pt_tflite_match_results(op);
  for (int i = 0; i < op->output_count; i++)
    accept_result(op, op->outputs[i]);
}

pt_tflite_tensor_list pt_tflite_call(pt_tflite_model *model, int64_t subgraph,
                                     pt_tflite_tensor_list arguments) {
  pt_context *ctx = model->ctx;
  pt_tflite_frame frame = {.model = model, .subgraph = pt_tflite_subgraph_at(model, subgraph)};
  if (++model->nesting > PT_MAX_NESTING)
    pt_fail(ctx, "subgraphs nest more than %d deep, or one calls itself", PT_MAX_NESTING);
  if (arguments.count != frame.subgraph->inputs.count)
    pt_fail(ctx, "subgraph %" PRId64 " takes %d inputs, but gets %d", subgraph,
            frame.subgraph->inputs.count, arguments.count);
  for (int i = 0; i < arguments.count; i++) {
    pt_tflite_tensor *given = arguments.items[i];
    pt_tflite_tensor *taken =
        pt_tflite_frame_tensor(&frame, pt_flat_item(frame.subgraph->inputs, i).i);
    if (given->type != taken->type || given->is_resource != taken->is_resource)
      pt_fail(ctx, "'%s' and '%s', which takes its value, differ in type", given->name,
              taken->name);
    taken->value =
        given->is_resource ? NULL : pt_tflite_carry(pt_tflite_value(ctx, given), given, taken);
    taken->variable = given->variable;
  }
  pt_origin caller = ctx->origin;
  int errors = ctx->error_count;
  for (int i = 0; i < frame.subgraph->operators.count; i++) {
    step s = step_at(&frame, i);
    set_origin(s);
    find_or_report(s);
  }
  if (ctx->error_count > errors)
    pt_abandon(ctx);
  for (int i = 0; i < frame.subgraph->operators.count; i++) {
    step s = step_at(&frame, i);
    set_origin(s);
    translate(&s);
  }
  ctx->origin = caller;
  pt_tflite_tensor_list results = {0};
  for (int i = 0; i < frame.subgraph->outputs.count; i++)
    PT_PUSH(ctx, results,
            pt_tflite_frame_tensor(&frame, pt_flat_item(frame.subgraph->outputs, i).i));
  pt_map_clear(ctx, &frame.tensors);
  model->nesting--;
  return results;
}

/* `marks` has an entry for each tensor. */
static bool any_marked(const bool *marks, pt_flat_vector tensors) {
  for (int i = 0; i < tensors.count; i++)
    if (pt_flat_item(tensors, i).i != OMITTED && marks[pt_flat_item(tensors, i).i])
      return true;
  return false;
}

static void mark_all(bool *marks, pt_flat_vector tensors) {
  for (int i = 0; i < tensors.count; i++)
    if (pt_flat_item(tensors, i).i != OMITTED)
      marks[pt_flat_item(tensors, i).i] = true;
}

static bool touches_variables(step s) {
  static const char *const names[] = {"READ_VARIABLE", "ASSIGN_VARIABLE", "CALL_ONCE", "IF",
                                      "WHILE",         "CIRCULAR_BUFFER"};
  for (int i = 0; i < PT_COUNT(names); i++)
    if (strcmp(s.name, names[i]) == 0)
      return true;
  return false;
}

/* Once a needed operator may read a variable, so is every one that may write one. */
static bool *needed_operators(pt_tflite_frame *frame, bool *wanted) {
  int count = frame->subgraph->operators.count;
  bool *needed = PT_NEW_ARRAY(frame->model->ctx, bool, count), uses_variables = false;
  for (int sweep = 0; sweep < 2; sweep++)
    for (int i = count - 1; i >= 0; i--) {
      step s = step_at(frame, i);
      needed[i] = any_marked(wanted, outputs_of(s)) || (uses_variables && touches_variables(s));
      if (needed[i]) {
        mark_all(wanted, inputs_of(s));
        uses_variables |= touches_variables(s);
      }
    }
  return needed;
}

/* Gives the outputs of a refused operator their declared shapes, so that the operators after it can
 * be judged too. Plain integers may decide shapes, and nothing can stand in for those. */
static void stand_in(void *argument) {
  step s = *(step *)argument;
  pt_context *ctx = s.frame->model->ctx;
  for (int i = 0; i < outputs_of(s).count; i++) {
    int64_t index = pt_flat_item(outputs_of(s), i).i;
    const pt_tflite_tensor *declared = index == OMITTED ? NULL : s.frame->subgraph->declared[index];
    if (!declared || declared->shape.rank == 0 || declared->is_dynamic ||
        (!pt_type_is_float(declared->type) && declared->quantization.count == 0))
      pt_abandon(ctx);
    pt_tflite_frame_tensor(s.frame, index)->value =
        pt_tensor_create(s.frame->model->graph, declared->type, declared->shape);
  }
}

void pt_tflite_run_main(pt_tflite_frame *frame, bool *wanted) {
  pt_tflite_model *model = frame->model;
  pt_context *ctx = model->ctx;
  const bool *needed = needed_operators(frame, wanted);
  bool *lost = PT_NEW_ARRAY(ctx, bool, frame->subgraph->tensors.count), failed = false;
  for (int i = 0, failures = 0; i < frame->subgraph->operators.count; i++) {
    if (failures == PT_MAX_FAILED_NODES || model->translated > PT_MAX_NODES)
      break;
    if (!needed[i])
      continue;
    step s = step_at(frame, i);
    set_origin(s);
    if (any_marked(lost, inputs_of(s)))
      find_or_report(s);
    else if (pt_attempt(ctx, translate, &s))
      continue;
    failed = true;
    failures += pt_tflite_find(s.name, s.is_custom) && !any_marked(lost, inputs_of(s));
    model->nesting = 0;
    if (!pt_attempt(ctx, stand_in, &s))
      mark_all(lost, outputs_of(s));
  }
  ctx->origin = (pt_origin){0};
  if (failed)
    pt_abandon(ctx);
}
