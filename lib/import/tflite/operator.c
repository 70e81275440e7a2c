/* An operator's inputs, options and outputs, as its translation reads and sets them. */
#include "graph/traverse.h"
#include "import/inputs.h"
#include "import/tflite/model.h"
#include "interpret/interpret.h"

#include <math.h>

enum { OPERATOR_CUSTOM_OPTIONS = 5 };

void pt_tflite_require_constant(pt_context *ctx, const pt_tflite_tensor *deciding) {
  pt_require_constant(pt_tflite_value(ctx, deciding),
                      pt_format(ctx, "'%s' decides a shape, so it", deciding->name));
}

pt_tflite_tensor *pt_tflite_optional(const pt_tflite_op *op, int index) {
  pt_tflite_tensor *tensor = index < op->input_count ? op->inputs[index] : NULL;
  if (tensor && tensor->shape_source)
    pt_tflite_require_constant(op->ctx, tensor->shape_source);
  if (tensor && !tensor->is_resource)
    pt_tflite_value(op->ctx, tensor);
  return tensor;
}

pt_tflite_tensor *pt_tflite_operand(const pt_tflite_op *op, int index) {
  pt_tflite_tensor *tensor = pt_tflite_optional(op, index);
  if (!tensor)
    pt_fail(op->ctx, "input %d is missing", index);
  return tensor;
}

pt_tflite_tensor *pt_tflite_result(const pt_tflite_op *op, int index) {
  if (index >= op->output_count)
    pt_fail(op->ctx, "output %d is missing", index);
  return op->outputs[index];
}

pt_tensor *pt_tflite_input(const pt_tflite_op *op, int index) {
  return pt_tflite_value(op->ctx, pt_tflite_operand(op, index));
}

pt_tensor *pt_tflite_input_of_rank(const pt_tflite_op *op, int index, int rank) {
  pt_tensor *x = pt_tflite_input(op, index);
  if (x->shape.rank != rank)
    pt_fail(op->ctx, "input %d must have rank %d, but its shape is %s", index, rank,
            pt_shape_text(op->ctx, x->shape));
  return x;
}

static int64_t within_32_bits(pt_context *ctx, const char *name, int64_t value) {
  if (value < INT32_MIN || value > INT32_MAX)
    pt_fail(ctx, "'%s' holds %" PRId64 ", which does not fit 32 bits", name, value);
  return value;
}

pt_tflite_integers pt_tflite_constant(const pt_tflite_op *op, int index, int count) {
  pt_tensor *x = pt_tflite_input(op, index);
  const char *name = op->inputs[index]->name;
  int64_t found = pt_tensor_count(x);
  pt_tflite_require_constant(op->ctx, op->inputs[index]);
  if (pt_type_is_float(x->type) && found > 0)
    pt_fail(op->ctx, "'%s' must hold integers, not %s", name, pt_type_name(x->type));
  if (count < 0 && found > PT_MAX_RANK)
    pt_fail(op->ctx, "'%s' has %" PRId64 " values, but should have at most %d", name, found,
            PT_MAX_RANK);
  if (count >= 0 && found != count)
    pt_fail(op->ctx, "'%s' has %" PRId64 " values, but should have %d", name, found, count);
  int64_t *values = PT_NEW_ARRAY(op->ctx, int64_t, found);
  for (int64_t i = 0; i < found; i++)
    values[i] = within_32_bits(op->ctx, name, pt_data_integer(x, i));
  return (pt_tflite_integers){(int)found, values};
}

pt_shape pt_tflite_shape_input(const pt_tflite_op *op, int index) {
  pt_tflite_integers dims = pt_tflite_constant(op, index, -1);
  pt_shape shape = {.rank = dims.count};
  for (int i = 0; i < dims.count; i++)
    shape.dims[i] = dims.at[i];
  return shape;
}

/* Follows an element back through the nodes that only move it. NULL unless it is a constant. */
static pt_expr *known_element(pt_expr *e, int depth) {
  for (; depth < PT_MAX_NESTING && e->op != PT_OP_CONSTANT; depth++) {
    if (e->op == PT_OP_CAST) {
      pt_expr *source = known_element(e->operands[0], depth + 1);
      return source ? pt_cast(e->type, source) : NULL;
    }
    if (e->op != PT_OP_LOAD)
      return NULL;
    const pt_node *producer = e->tensor->producer;
    if (e->tensor->is_constant) {
      pt_data(e->tensor);
      e = pt_load(e->tensor, pt_load_index(e));
    } else if (producer && (producer->kind == PT_NODE_COMPUTE || producer->kind == PT_NODE_VIEW)) {
      e = pt_at(pt_node_rule(producer), pt_load_index(e));
    }
  }
  return e->op == PT_OP_CONSTANT ? e : NULL;
}

bool pt_tflite_known_entry(const pt_tflite_op *op, int index, int entry, int64_t *value) {
  pt_tensor *x = pt_tflite_input(op, index);
  const char *name = op->inputs[index]->name;
  int64_t count = pt_tensor_count(x);
  if (pt_type_is_float(x->type) || entry >= count)
    pt_fail(op->ctx, "'%s' is %s%s, but must hold at least %d integers", name,
            pt_type_name(x->type), pt_shape_text(op->ctx, x->shape), entry + 1);
  const pt_expr *known =
      known_element(pt_load(x, pt_unflatten_index(x->shape, pt_position(op->graph, entry))), 0);
  if (!known)
    return false;
  *value = within_32_bits(op->ctx, name, known->constant.i);
  return true;
}

int64_t pt_tflite_entry(const pt_tflite_op *op, int index, int entry) {
  int64_t value = 0;
  if (!pt_tflite_known_entry(op, index, entry, &value))
    pt_tflite_require_constant(op->ctx, op->inputs[index]);
  return value;
}

int64_t pt_tflite_option(const pt_tflite_op *op, int field) {
  return pt_flat_integer(op->options, field, PT_I32, 0);
}

int pt_tflite_small_option(const pt_tflite_op *op, int field) {
  return (int)pt_flat_integer(op->options, field, PT_U8, 0);
}

double pt_tflite_custom_option(const pt_tflite_op *op, const char *key, double absent) {
  pt_flat_vector bytes = pt_flat_array(op->table, OPERATOR_CUSTOM_OPTIONS, PT_U8);
  pt_flat_buffer options = {op->ctx, {bytes.data, (size_t)bytes.count}};
  double number = absent;
  if (!pt_flex_number(&options, key, &number) && isnan(absent))
    pt_fail(op->ctx, "the option '%s' is missing", key);
  return number;
}

int64_t pt_tflite_custom_count(const pt_tflite_op *op, const char *key, double absent) {
  double number = pt_tflite_custom_option(op, key, absent);
  if (!(number >= 0 && number <= INT32_MAX))
    pt_fail(op->ctx, "the option '%s' is %g, which is no count", key, number);
  return (int64_t)number;
}

void pt_tflite_give(const pt_tflite_op *op, pt_tensor *value) {
  pt_tflite_result(op, 0)->value = value;
}

void pt_tflite_compute(const pt_tflite_op *op, pt_shape shape, pt_expr *rule) {
  pt_type type = pt_tflite_result(op, 0)->type;
  if (pt_type_is_float(type) != pt_type_is_float(rule->type))
    pt_fail(op->ctx, "the result is %s, but the output is declared as %s", pt_type_name(rule->type),
            pt_type_name(type));
  pt_tflite_give(op, pt_compute(type, shape, rule));
}

void pt_tflite_refuse_type(const pt_tflite_op *op, const pt_tflite_tensor *tensor) {
  pt_fail(op->ctx, "'%s' is %s%s, which this operator does not take", tensor->name,
          tensor->quantization.count ? "quantized " : "", pt_type_name(tensor->type));
}

pt_tensor *pt_tflite_zeros(pt_graph *graph, const pt_tflite_tensor *tensor, pt_shape shape) {
  int64_t zero = tensor->quantization.count == 1 ? tensor->quantization.zeros[0] : 0;
  return pt_compute(tensor->type, shape, pt_integer(graph, tensor->type, zero));
}

bool pt_tflite_keeps(const pt_tflite_op *op, const pt_tensor *x) {
  return op->model->kept && !x->is_constant && pt_tensor_count(x) > 0 &&
         (x->type == PT_F32 || x->type == PT_I32 || x->type == PT_I64);
}

pt_tensor *pt_tflite_keep(const pt_tflite_op *op, pt_kept_operator kept) {
  kept.origin = op->origin;
  PT_PUSH(op->ctx, *op->model->kept, kept);
  return kept.results[0];
}
