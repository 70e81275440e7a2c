/* Memory that lasts between runs. */
#include "import/tflite/model.h"

void pt_tflite_start_variable(pt_tflite_model *model, pt_tflite_variable *variable,
                              pt_tensor *initial) {
  variable->initial = initial;
  variable->current = variable->next =
      pt_tensor_create(model->graph, initial->type, initial->shape);
  PT_PUSH(model->ctx, model->variables, variable);
}

pt_tflite_variable *pt_tflite_create_variable(pt_tflite_model *model, pt_tensor *initial) {
  pt_tflite_variable *variable = PT_NEW(model->ctx, pt_tflite_variable);
  pt_tflite_start_variable(model, variable, initial);
  return variable;
}

void pt_tflite_assign(pt_tflite_model *model, pt_tflite_variable *variable, pt_tensor *value) {
  pt_tensor *before = variable->next;
  if (value->type != before->type || pt_tensor_count(value) != pt_tensor_count(before))
    pt_fail(model->ctx, "a variable of %s%s cannot become %s%s", pt_type_name(before->type),
            pt_shape_text(model->ctx, before->shape), pt_type_name(value->type),
            pt_shape_text(model->ctx, value->shape));
  variable->next = pt_view(value, before->shape);
  if (!pt_is_number(model->running, true))
    variable->next =
        pt_compute(before->type, before->shape,
                   pt_select(model->running, pt_element(variable->next), pt_element(before)));
}

pt_tflite_variable *pt_tflite_state(const pt_tflite_op *op, int index, int64_t count) {
  pt_tflite_tensor *tensor = pt_tflite_operand(op, index);
  if (!tensor->variable || tensor->is_resource)
    pt_fail(op->ctx, "'%s' holds the state, so it must be a variable tensor", tensor->name);
  if (pt_tensor_count(tensor->variable->next) != count)
    pt_fail(op->ctx, "the state '%s' has shape %s, but needs %" PRId64 " elements", tensor->name,
            pt_shape_text(op->ctx, tensor->shape), count);
  return tensor->variable;
}
