/* A node's inputs and outputs, and the checks that many operators share. */
#include "import/onnx/model.h"

#include "import/inputs.h"
#include "interpret/interpret.h"
#include "ops/movement.h"

pt_onnx_value *pt_onnx_input_value(const pt_onnx_node *node, int index) {
  if (index >= node->input_count || !node->inputs[index])
    pt_fail(node->ctx, "input %d is missing", index);
  return node->inputs[index];
}

pt_tensor *pt_onnx_optional(const pt_onnx_node *node, int index) {
  const pt_onnx_value *value = index < node->input_count ? node->inputs[index] : NULL;
  if (value && value->is_sequence)
    pt_fail(node->ctx, "input %d is a sequence, where a tensor is needed", index);
  return value ? value->tensor : NULL;
}

pt_tensor *pt_onnx_input(const pt_onnx_node *node, int index) {
  pt_tensor *tensor = pt_onnx_optional(node, index);
  if (!tensor)
    pt_fail(node->ctx, "input %d is missing", index);
  return tensor;
}

pt_tensor *pt_onnx_input_of_rank(const pt_onnx_node *node, int index, int lowest, int highest) {
  pt_tensor *tensor = pt_onnx_input(node, index);
  int rank = tensor->shape.rank;
  if (rank >= lowest && rank <= highest)
    return tensor;
  const char *relation = rank < lowest ? "at least " : "at most ";
  pt_fail(node->ctx, "input %d has shape %s; its rank must be %s%d", index,
          pt_shape_text(node->ctx, tensor->shape), lowest == highest ? "" : relation,
          rank < lowest ? lowest : highest);
}

pt_tensor *pt_onnx_constant(const pt_onnx_node *node, int index) {
  pt_tensor *tensor = pt_onnx_input(node, index);
  if (tensor->is_constant)
    return tensor;
  return pt_require_constant(
      tensor, pt_format(node->ctx, "input %d, '%s',", index, node->proto->inputs[index]));
}

static pt_tensor *single(const pt_onnx_node *node, int index, pt_tensor *tensor) {
  if (pt_tensor_count(tensor) != 1)
    pt_fail(node->ctx, "input %d must have one element, but has shape %s", index,
            pt_shape_text(node->ctx, tensor->shape));
  return tensor;
}

pt_expr *pt_onnx_scalar(const pt_onnx_node *node, int index, pt_expr *absent) {
  if (absent && !pt_onnx_optional(node, index))
    return absent;
  pt_tensor *tensor = single(node, index, pt_onnx_input(node, index));
  return pt_load_broadcast(pt_fold_if_constant(tensor), (pt_index){0});
}

int64_t pt_onnx_constant_int(const pt_onnx_node *node, int index) {
  return pt_data_integer(single(node, index, pt_onnx_constant(node, index)), 0);
}

double pt_onnx_constant_real(const pt_onnx_node *node, int index) {
  return pt_data_real(single(node, index, pt_onnx_constant(node, index)), 0);
}

static pt_onnx_list list_of(pt_context *ctx, pt_tensor *constant) {
  int64_t count = pt_tensor_count(constant);
  if (count > PT_MAX_NODES)
    pt_fail(ctx, "a list of sizes or axes has %" PRId64 " entries", count);
  int64_t *items = PT_NEW_ARRAY(ctx, int64_t, count);
  for (int64_t i = 0; i < count; i++)
    items[i] = pt_data_integer(constant, i);
  return (pt_onnx_list){(int)count, items};
}

pt_onnx_list pt_onnx_constant_ints(const pt_onnx_node *node, int index) {
  pt_tensor *tensor = pt_onnx_optional(node, index);
  if (!tensor)
    return (pt_onnx_list){0};
  return list_of(node->ctx, pt_tensor_count(tensor) == 0 ? tensor : pt_onnx_constant(node, index));
}

void pt_onnx_warn_once(const pt_onnx_node *node, const char *message) {
  pt_map *warnings = &node->scope->model->warnings;
  const char *key = pt_format(node->ctx, "%s %s", node->proto->op, message);
  if (pt_map_get_text(warnings, key))
    return;
  pt_map_put_text(node->ctx, warnings, key, warnings);
  pt_warning(node->ctx, "%s", message);
}

pt_tensor *pt_onnx_moved(const pt_onnx_node *node, const char *name, int index, int since) {
  pt_tensor *input = pt_onnx_optional(node, index), *attribute = pt_onnx_tensor(node, name);
  if (input && attribute)
    pt_fail(node->ctx, "'%s' is given both as an attribute and as input %d", name, index);
  bool is_in_other_form = node->opset < since ? input != NULL : attribute != NULL;
  if (is_in_other_form) {
    pt_onnx_doubt_opset(node, input != NULL);
    pt_onnx_warn_once(node, pt_format(node->ctx,
                                      "'%s' is an %s, as %s opset %d, but the file declares opset "
                                      "%" PRId64 "; reading it as it is written",
                                      name, input ? "input" : "attribute",
                                      input ? "from" : "before", since, node->opset));
  }
  return input ? input : attribute;
}

pt_onnx_list pt_onnx_moved_ints(const pt_onnx_node *node, const char *name, int index, int since) {
  pt_tensor *tensor = pt_onnx_moved(node, name, index, since);
  return tensor && tensor->is_constant ? list_of(node->ctx, tensor)
                                       : pt_onnx_constant_ints(node, index);
}

bool pt_onnx_wants(const pt_onnx_node *node, int index) {
  return index < node->output_count && node->proto->outputs[index][0] &&
         pt_map_get_text(&node->scope->body->needed, node->proto->outputs[index]);
}

void pt_onnx_output_value(pt_onnx_node *node, int index, pt_onnx_value *value) {
  if (index < node->output_count)
    node->outputs[index] = value;
}

void pt_onnx_output(pt_onnx_node *node, int index, pt_tensor *tensor) {
  pt_onnx_output_value(node, index, pt_onnx_wrap(tensor));
}

uint32_t pt_onnx_axis_set(const pt_onnx_node *node, pt_onnx_list axes, int rank) {
  uint32_t set = 0;
  for (int i = 0; i < axes.count; i++)
    set |= 1U << pt_resolve_axis(node->ctx, axes.items[i], rank);
  return set;
}

uint32_t pt_onnx_axes_to_reduce(const pt_onnx_node *node, pt_onnx_list axes, int rank) {
  if (axes.count == 0 && !pt_onnx_int(node, "noop_with_empty_axes", 0))
    return ~0U;
  return pt_onnx_axis_set(node, axes, rank);
}

pt_shape pt_onnx_shape(const pt_onnx_node *node, pt_onnx_list dims) {
  pt_shape shape = {0};
  for (int i = 0; i < dims.count; i++)
    pt_shape_append(node->ctx, &shape, dims.items[i]);
  pt_shape_check(node->ctx, shape, PT_U8);
  return shape;
}

void pt_onnx_expect_floats(const pt_tensor *input) {
  if (!pt_type_is_float(input->type))
    pt_fail(input->graph->ctx, "the input must be a float, not %s", pt_type_name(input->type));
}

void pt_onnx_expect_shape(const pt_tensor *tensor, pt_shape shape, const char *what) {
  pt_context *ctx = tensor->graph->ctx;
  if (!pt_shape_equal(tensor->shape, shape))
    pt_fail(ctx, "%s has shape %s, where %s is needed", what, pt_shape_text(ctx, tensor->shape),
            pt_shape_text(ctx, shape));
}

void pt_onnx_expect_broadcast(const pt_tensor *tensor, pt_shape shape, const char *what) {
  pt_context *ctx = tensor->graph->ctx;
  int missing = shape.rank - tensor->shape.rank;
  bool fits = missing >= 0;
  for (int i = 0; fits && i < tensor->shape.rank; i++)
    fits = tensor->shape.dims[i] == 1 || tensor->shape.dims[i] == shape.dims[missing + i];
  if (!fits)
    pt_fail(ctx, "%s has shape %s, which does not broadcast to %s", what,
            pt_shape_text(ctx, tensor->shape), pt_shape_text(ctx, shape));
}

static int rank_with_channels(const pt_tensor *x) {
  if (x->shape.rank < 2)
    pt_fail(x->graph->ctx, "shape %s has no axis of channels",
            pt_shape_text(x->graph->ctx, x->shape));
  return x->shape.rank;
}

pt_tensor *pt_onnx_channels_last(pt_tensor *x) {
  return pt_move_axis(x, 1, rank_with_channels(x) - 1);
}

pt_tensor *pt_onnx_channels_first(pt_tensor *x) {
  return pt_move_axis(x, rank_with_channels(x) - 1, 1);
}
