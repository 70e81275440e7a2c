/* Resource variables: state that operators read and assign through a handle with a name. CALL_ONCE
 * runs at compile time, and what it assigns is what a reset writes. */
#include "import/tflite/model.h"
#include "import/tflite/quantized/rescale.h"

enum { OPTION_CONTAINER, OPTION_SHARED_NAME };
enum { OPTION_INITIALIZER };

static void translate_call_once(const pt_tflite_op *op) {
  op->model->initializing = true;
  pt_tflite_call(op->model, pt_tflite_option(op, OPTION_INITIALIZER), (pt_tflite_tensor_list){0});
  op->model->initializing = false;
}

/* A resource has no type or shape until it is first used. */
static void translate_handle(const pt_tflite_op *op) {
  const char *name = pt_format(op->ctx, "%s\n%s", pt_flat_text(op->options, OPTION_CONTAINER),
                               pt_flat_text(op->options, OPTION_SHARED_NAME));
  if (!pt_map_get_text(&op->model->resources, name))
    pt_map_put_text(op->ctx, &op->model->resources, name, PT_NEW(op->ctx, pt_tflite_variable));
  pt_tflite_tensor *handle = pt_tflite_result(op, 0);
  handle->is_resource = true;
  handle->variable = pt_map_get_text(&op->model->resources, name);
}

/* `model` gives the type and shape, if this is the variable's first use. */
static pt_tflite_variable *resource(const pt_tflite_op *op, const pt_tflite_tensor *model,
                                    pt_shape shape) {
  pt_tflite_tensor *handle = pt_tflite_operand(op, 0);
  if (!handle->is_resource || !handle->variable)
    pt_fail(op->ctx, "'%s' does not come from VAR_HANDLE", handle->name);
  if (!handle->variable->current)
    pt_tflite_start_variable(op->model, handle->variable, pt_tflite_zeros(op->graph, model, shape));
  return handle->variable;
}

typedef struct {
  const pt_tflite_tensor *like; /* the tensor whose scale the values have */
  bool is_settled;
} resource_contents;

/* A variable keeps the scale of its first use outside CALL_ONCE. Until then it has that of its
 * first value, which may be too fine for any later one. */
static const pt_tflite_tensor *contents_of(const pt_tflite_op *op, pt_tflite_variable *variable,
                                           const pt_tflite_tensor *user) {
  resource_contents *contents = pt_map_get(&op->model->contents, variable);
  if (!contents) {
    contents = PT_NEW(op->ctx, resource_contents);
    contents->like = user;
    pt_map_put(op->ctx, &op->model->contents, variable, contents);
  }
  if (!contents->is_settled) {
    variable->initial = pt_tflite_carry(variable->initial, contents->like, user);
    *contents = (resource_contents){.like = user, .is_settled = !op->model->initializing};
  }
  return contents->like;
}

static void translate_read(const pt_tflite_op *op) {
  pt_tflite_tensor *result = pt_tflite_result(op, 0);
  pt_tflite_variable *variable = resource(op, result, result->shape);
  const pt_tflite_tensor *contents = contents_of(op, variable, result);
  result->value = pt_tflite_carry(op->model->initializing ? variable->initial : variable->next,
                                  contents, result);
}

static void translate_assign(const pt_tflite_op *op) {
  pt_tensor *value = pt_tflite_input(op, 1);
  pt_tflite_variable *variable = resource(op, op->inputs[1], value->shape);
  value = pt_tflite_carry(value, op->inputs[1], contents_of(op, variable, op->inputs[1]));
  if (!op->model->initializing)
    pt_tflite_assign(op->model, variable, value);
  else if (value->is_constant && value->type == variable->current->type)
    variable->initial = pt_view(value, variable->current->shape);
  else
    pt_fail(op->ctx, "a variable's first value must be a constant of its type");
}

static const pt_tflite_operator operators[] = {
    {"CALL_ONCE", translate_call_once, 0},
    {"VAR_HANDLE", translate_handle, 0},
    {"READ_VARIABLE", translate_read, 0},
    {"ASSIGN_VARIABLE", translate_assign, 0},
};
PT_TFLITE_FAMILY(pt_tflite_resources, operators);
