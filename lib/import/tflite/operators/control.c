/* IF and WHILE, which call subgraphs. Loops are unrolled, and a branch that is decided at run time
 * computes both sides. */
#include "import/tflite/model.h"
#include "import/tflite/quantized/rescale.h"
#include "interpret/interpret.h"

enum { OPTION_THEN, OPTION_OTHERWISE };
enum { OPTION_CONDITION, OPTION_BODY };

static pt_tflite_tensor_list operands_from(const pt_tflite_op *op, int first) {
  pt_tflite_tensor_list list = {0};
  for (int i = first; i < op->input_count; i++)
    PT_PUSH(op->ctx, list, pt_tflite_operand(op, i));
  return list;
}

static pt_tensor *as_output(const pt_tflite_op *op, pt_tflite_tensor_list results, int index) {
  const pt_tflite_tensor *result = results.items[index];
  return pt_tflite_carry(pt_tflite_value(op->ctx, result), result, op->outputs[index]);
}

static void give_all(const pt_tflite_op *op, pt_tflite_tensor_list results) {
  if (results.count != op->output_count)
    pt_fail(op->ctx, "the subgraph has %d outputs, but the operator %d", results.count,
            op->output_count);
  for (int i = 0; i < results.count; i++)
    if (op->outputs[i]->is_resource && results.items[i]->is_resource)
      op->outputs[i]->variable = results.items[i]->variable;
    else
      op->outputs[i]->value = as_output(op, results, i);
}

static pt_expr *truth(pt_tensor *condition) {
  if (condition->is_constant)
    pt_data(condition);
  return pt_cast(PT_BOOL, pt_element(pt_view(condition, (pt_shape){0})));
}

static pt_tflite_tensor_list call_if(const pt_tflite_op *op, int option, pt_expr *condition) {
  pt_expr *outer = op->model->running;
  op->model->running = pt_and(outer, condition);
  pt_tflite_tensor_list results =
      pt_tflite_call(op->model, pt_tflite_option(op, option), operands_from(op, 1));
  op->model->running = outer;
  give_all(op, results);
  return results;
}

static void translate_if(const pt_tflite_op *op) {
  pt_expr *condition = truth(pt_tflite_input(op, 0));
  if (condition->op == PT_OP_CONSTANT) {
    call_if(op, condition->constant.i ? OPTION_THEN : OPTION_OTHERWISE, pt_like(condition, true));
    return;
  }
  pt_tflite_tensor_list then = call_if(op, OPTION_THEN, condition);
  pt_tflite_tensor_list otherwise = call_if(op, OPTION_OTHERWISE, pt_not(condition));
  for (int i = 0; i < op->output_count; i++) {
    pt_tensor *a = as_output(op, then, i), *b = as_output(op, otherwise, i);
    if (!pt_shape_equal(a->shape, b->shape))
      pt_fail(op->ctx, "output %d has shape %s in one branch and %s in the other", i,
              pt_shape_text(op->ctx, a->shape), pt_shape_text(op->ctx, b->shape));
    op->outputs[i]->value =
        pt_compute(a->type, a->shape, pt_select(condition, pt_element(a), pt_element(b)));
  }
}

static bool goes_on(const pt_tflite_op *op, pt_tflite_tensor_list carried) {
  pt_tflite_tensor_list results =
      pt_tflite_call(op->model, pt_tflite_option(op, OPTION_CONDITION), carried);
  if (results.count != 1)
    pt_fail(op->ctx, "the condition has %d outputs, not one", results.count);
  pt_expr *condition = truth(pt_tflite_value(op->ctx, results.items[0]));
  if (condition->op != PT_OP_CONSTANT)
    pt_fail(op->ctx, "the number of iterations must be known at compile time; an input that "
                     "decides it can be bound with --const");
  return condition->constant.i;
}

static void translate_while(const pt_tflite_op *op) {
  pt_tflite_tensor_list carried = operands_from(op, 0);
  for (int done = 0; goes_on(op, carried); done++) {
    if (done == PT_MAX_UNROLLED_ITERATIONS)
      pt_fail(op->ctx, "the loop runs more than %d times, which is the limit", done);
    carried = pt_tflite_call(op->model, pt_tflite_option(op, OPTION_BODY), carried);
  }
  give_all(op, carried);
}

static const pt_tflite_operator operators[] = {
    {"IF", translate_if, 0},
    {"WHILE", translate_while, 0},
};
PT_TFLITE_FAMILY(pt_tflite_control, operators);
