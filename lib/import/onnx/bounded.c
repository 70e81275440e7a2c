#include "import/onnx/bounded.h"

#include "graph/traverse.h"
#include "interpret/interpret.h"
#include "ops/movement.h"

const pt_onnx_bound *pt_onnx_bound_of(const pt_onnx_model *model, const pt_tensor *tensor) {
  return tensor ? pt_map_get(&model->bounds, tensor) : NULL;
}

void pt_onnx_set_bound(pt_onnx_model *model, const pt_tensor *tensor, pt_onnx_bound bound) {
  pt_map_put(model->ctx, &model->bounds, tensor, pt_copy(model->ctx, &bound, sizeof bound));
}

static pt_expr *load_count(pt_tensor *count) {
  return pt_cast(PT_INDEX, pt_load(count, (pt_index){0}));
}

pt_expr *pt_onnx_extent(const pt_onnx_node *node, pt_tensor *tensor, int axis) {
  const pt_onnx_bound *bound = pt_onnx_bound_of(node->scope->model, tensor);
  return bound && bound->axis == axis ? load_count(bound->count)
                                      : pt_position(node->graph, tensor->shape.dims[axis]);
}

void pt_onnx_output_bounded(pt_onnx_node *node, int index, pt_tensor *tensor, pt_onnx_bound bound) {
  node->handles_bounds = true;
  if (bound.count->is_constant) {
    tensor = pt_slice_axis(tensor, bound.axis, 0, pt_data_integer(bound.count, 0));
  } else {
    int64_t none[PT_MAX_RANK] = {0}, spare[PT_MAX_RANK] = {0};
    if (tensor->shape.dims[bound.axis] < PT_ONNX_MIN_CAPACITY)
      spare[bound.axis] = PT_ONNX_MIN_CAPACITY - tensor->shape.dims[bound.axis];
    tensor = pt_pad(tensor, none, spare, PT_PAD_CONSTANT, pt_position(node->graph, 0));
    pt_onnx_set_bound(node->scope->model, tensor, bound);
  }
  pt_onnx_output(node, index, tensor);
}

static _Noreturn void refuse(pt_context *ctx) {
  pt_fail(ctx, "the size of an input depends on the data, and this node does not keep its entries "
               "apart; --outputs can end the model before it");
}

/* A reshape keeps the bounded axis if some axis has its length and as much in front of it. */
static void follow_view(pt_onnx_model *model, const pt_node *node, pt_onnx_bound bound) {
  pt_shape from = node->input->shape, to = node->output->shape;
  int64_t length = from.dims[bound.axis], in_front = 1;
  from.rank = bound.axis;
  for (int axis = 0; axis < to.rank; axis++) {
    if (in_front == pt_shape_count(from) && to.dims[axis] == length) {
      pt_onnx_set_bound(model, node->output, (pt_onnx_bound){.count = bound.count, .axis = axis});
      return;
    }
    in_front *= to.dims[axis];
  }
  refuse(model->ctx);
}

/* An index that was looked up, as a Gather's is, lies among the valid entries in a valid model. One
 * that might count from the end has a select in it. */
static bool is_looked_up(const pt_expr *index) {
  while (index->op == PT_OP_CAST || index->op == PT_OP_MIN || index->op == PT_OP_MAX)
    index = index->operands[0];
  return index->op == PT_OP_LOAD;
}

static void follow_rule(pt_onnx_model *model, const pt_node *node) {
  pt_onnx_bound result = {0};
  pt_expr_list parts = pt_expr_parts(pt_node_rule(node));
  for (int i = 0; i < parts.count; i++) {
    const pt_expr *load = parts.items[i];
    const pt_onnx_bound *bound = pt_onnx_bound_of(model, load->tensor);
    if (!bound || is_looked_up(load->operands[bound->axis]))
      continue;
    const pt_expr *at = load->operands[bound->axis];
    if (at->op != PT_OP_VARIABLE || at->slot >= PT_SLOT_COUNTER ||
        at->last + 1 != load->tensor->shape.dims[bound->axis] ||
        (result.count && (result.count != bound->count || result.axis != at->slot)))
      refuse(model->ctx);
    result = (pt_onnx_bound){.count = bound->count, .axis = at->slot};
  }
  pt_free(model->ctx, parts.items);
  if (result.count)
    pt_onnx_set_bound(model, node->output, result);
}

static void follow_node(pt_onnx_model *model, const pt_node *node) {
  const pt_onnx_bound *bound = NULL;
  for (int i = 0; i < node->reads.count && !bound; i++)
    bound = pt_onnx_bound_of(model, node->reads.items[i]);
  if (!bound)
    return;
  if (node->kind == PT_NODE_UPDATE || node->loop)
    refuse(model->ctx);
  if (node->kind == PT_NODE_VIEW)
    follow_view(model, node, *bound);
  else
    follow_rule(model, node);
}

/* A rule can simplify to one that loads nothing, and would then drop the count in silence. */
static void check_nothing_lost(const pt_onnx_node *node) {
  const pt_onnx_model *model = node->scope->model;
  bool bounded_input = false;
  for (int i = 0; i < node->input_count; i++)
    bounded_input |= node->inputs[i] && pt_onnx_bound_of(model, node->inputs[i]->tensor);
  for (int i = 0; bounded_input && i < node->output_count; i++) {
    const pt_tensor *output = node->outputs[i] ? node->outputs[i]->tensor : NULL;
    if (output && output->is_constant)
      refuse(model->ctx);
  }
}

/* Against a fixed axis, a count of 1 would stretch, and the result would not have that count. */
static void check_broadcast(const pt_onnx_node *node) {
  static const char broadcasting[] =
      "Add And BitShift BitwiseAnd BitwiseOr BitwiseXor Div Equal Greater GreaterOrEqual Less "
      "LessOrEqual Max Mean Min Mod Mul Or Pow Sub Sum Where Xor";
  const pt_onnx_model *model = node->scope->model;
  if (node->output_count == 0 || pt_onnx_find_word(broadcasting, node->proto->op) < 0)
    return;
  const pt_tensor *output = node->outputs[0]->tensor;
  const pt_onnx_bound *bound = pt_onnx_bound_of(model, output);
  for (int i = 0; bound && i < node->input_count; i++) {
    const pt_tensor *input = pt_onnx_input(node, i);
    int axis = bound->axis - (output->shape.rank - input->shape.rank);
    if (!pt_onnx_bound_of(model, input) && axis >= 0 && input->shape.dims[axis] != 1)
      refuse(model->ctx);
  }
}

void pt_onnx_follow_bounds(const pt_onnx_node *node, int first_new) {
  pt_onnx_model *model = node->scope->model;
  if (model->bounds.count == 0)
    return;
  /* Those of a subgraph were followed by the operators that made them. */
  for (int i = first_new; i < node->graph->nodes.count; i++) {
    pt_node *made = node->graph->nodes.items[i];
    if (!node->handles_bounds && !pt_map_get(&model->followed, made))
      follow_node(model, made);
    pt_map_put(model->ctx, &model->followed, made, made);
  }
  if (node->handles_bounds)
    return;
  check_nothing_lost(node);
  check_broadcast(node);
}
