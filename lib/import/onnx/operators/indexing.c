/* Operators that move elements to or from places that a tensor of indices gives. */
#include "import/onnx/bounded.h"
#include "import/onnx/operators/window.h"

#include "interpret/interpret.h"
#include "ops/movement.h"

static int axis_of(const pt_onnx_node *node, const pt_tensor *x, int absent) {
  return pt_resolve_axis(node->ctx, pt_onnx_int(node, "axis", absent), x->shape.rank);
}

static pt_tensor *indices_of(const pt_onnx_node *node) {
  return pt_fold_if_constant(pt_onnx_input(node, 1));
}

static void import_gather(pt_onnx_node *node) {
  pt_tensor *x = pt_onnx_input(node, 0);
  pt_onnx_output(node, 0, pt_gather(x, indices_of(node), axis_of(node, x, 0), 0));
}

static void import_gather_nd(pt_onnx_node *node) {
  pt_tensor *x = pt_onnx_input(node, 0);
  int batch_rank = pt_resolve_axis(node->ctx, pt_onnx_int(node, "batch_dims", 0), x->shape.rank);
  pt_onnx_output(node, 0, pt_gather_nd(x, indices_of(node), batch_rank));
}

/* Over the axes of `indices`, the same place in x but for one axis. */
static pt_index element_place(const pt_onnx_node *node, const pt_tensor *x, pt_tensor *indices) {
  int axis = axis_of(node, x, 0);
  bool fits = indices->shape.rank == x->shape.rank;
  for (int i = 0; fits && i < x->shape.rank; i++)
    fits = i == axis || indices->shape.dims[i] <= x->shape.dims[i];
  if (!fits)
    pt_fail(node->ctx, "indices %s do not suit data %s", pt_shape_text(node->ctx, indices->shape),
            pt_shape_text(node->ctx, x->shape));
  pt_index place = pt_axes(node->graph, indices->shape);
  place.at[axis] = pt_from_either_end(pt_load(indices, place), x->shape.dims[axis]);
  return place;
}

static void import_gather_elements(pt_onnx_node *node) {
  pt_tensor *x = pt_onnx_input(node, 0), *indices = indices_of(node);
  pt_onnx_output(node, 0, pt_reindex(x, indices->shape, element_place(node, x, indices)));
}

/* PT_OP_LOAD stands for plain replacement. */
static pt_tensor *combine(pt_tensor *x, pt_update update, pt_opcode op, pt_expr *value) {
  if (x->type == PT_BOOL && (op == PT_OP_ADD || op == PT_OP_MUL))
    op = op == PT_OP_ADD ? PT_OP_OR : PT_OP_AND;
  pt_tensor *result = pt_tensor_create(x->graph, x->type, x->shape);
  if (op != PT_OP_LOAD)
    value = pt_binary(op, pt_load(result, update.target), value);
  pt_update_tensor(result, x, update, value);
  return result;
}

/* The element that was there counts too. Integers round down. */
static pt_tensor *average(pt_tensor *x, pt_update update, pt_expr *value) {
  pt_type type = pt_type_is_float(x->type) || x->type == PT_U64 ? pt_element(x)->type : PT_I64;
  pt_expr *one = pt_integer(x->graph, PT_I32, 1);
  pt_expr *sum = pt_element(combine(pt_convert(x, type), update, PT_OP_ADD, pt_cast(type, value)));
  pt_expr *count =
      pt_cast(type, pt_element(combine(pt_compute(PT_I32, x->shape, one), update, PT_OP_ADD, one)));
  pt_expr *mean = pt_div(sum, count);
  if (type == PT_I64)
    mean = pt_sub(mean, pt_cast(type, pt_with(PT_OP_LT, pt_rem(sum, count), 0)));
  return pt_compute(x->type, x->shape, mean);
}

/* `target` ranges over the axes of `updates`. What would land outside x is dropped. */
static pt_tensor *scatter(pt_onnx_node *node, pt_tensor *x, pt_tensor *updates, pt_index target) {
  static const pt_opcode reductions[] = {PT_OP_LOAD, PT_OP_ADD, PT_OP_MUL, PT_OP_MAX, PT_OP_MIN};
  int reduction = pt_onnx_choice(node, "reduction", "none add mul max min mean");
  const pt_onnx_model *model = node->scope->model;
  pt_update update = {.domain = updates->shape,
                      .target = target,
                      .condition = pt_inside(node->graph, x->shape, target),
                      .is_checked = !pt_onnx_bound_of(model, updates)};
  pt_index at = pt_axes(node->graph, updates->shape);
  for (int i = 0; i < at.rank; i++)
    update.condition = pt_and(update.condition, pt_lt(at.at[i], pt_onnx_extent(node, updates, i)));
  node->handles_bounds = pt_onnx_bound_of(model, updates) && !pt_onnx_bound_of(model, x);
  pt_expr *value = pt_load(updates, at);
  return reduction < PT_COUNT(reductions) ? combine(x, update, reductions[reduction], value)
                                          : average(x, update, value);
}

static void import_scatter_elements(pt_onnx_node *node) {
  pt_tensor *x = pt_onnx_input(node, 0), *indices = indices_of(node);
  pt_tensor *updates = pt_onnx_input(node, 2);
  pt_onnx_expect_shape(updates, indices->shape, "input 'updates'");
  pt_onnx_output(node, 0, scatter(node, x, updates, element_place(node, x, indices)));
}

static void import_scatter_nd(pt_onnx_node *node) {
  pt_tensor *x = pt_onnx_input(node, 0), *indices = indices_of(node);
  pt_tensor *updates = pt_onnx_input(node, 2);
  pt_onnx_expect_shape(updates, pt_gathered_nd_shape(x, indices, 0), "input 'updates'");
  pt_onnx_output(node, 0, scatter(node, x, updates, pt_gathered_nd_index(x, indices, 0)));
}

static void import_tensor_scatter(pt_onnx_node *node) {
  pt_tensor *cache = pt_onnx_input_of_rank(node, 0, 2, PT_MAX_RANK);
  pt_tensor *updates = pt_onnx_input(node, 1), *starts = pt_onnx_optional(node, 2);
  int axis = axis_of(node, cache, -2);
  pt_shape shape = cache->shape;
  shape.dims[axis] = updates->shape.dims[axis];
  pt_onnx_expect_shape(updates, shape, "input 'update'");
  pt_index target = pt_axes(node->graph, shape);
  if (starts) {
    pt_onnx_expect_shape(starts, PT_SHAPE(shape.dims[0]), "input 'write_indices'");
    target.at[axis] =
        pt_add(target.at[axis], pt_cast(PT_INDEX, pt_load(starts, PT_AT(target.at[0]))));
  }
  if (pt_onnx_choice(node, "mode", "linear circular"))
    target.at[axis] = pt_with(PT_OP_REM, target.at[axis], cache->shape.dims[axis]);
  pt_onnx_output(node, 0, scatter(node, cache, updates, target));
}

static void import_max_unpool(pt_onnx_node *node) {
  pt_window window = pt_onnx_declared_window(node, pt_onnx_ints(node, "kernel_shape"));
  pt_tensor *x = pt_onnx_input_of_rank(node, 0, window.rank + 2, window.rank + 2);
  pt_tensor *indices = indices_of(node);
  pt_onnx_expect_shape(indices, x->shape, "input I");
  pt_shape shape = x->shape;
  for (int i = 0; i < window.rank; i++) {
    pt_window_axis axis = window.axes[i];
    shape.dims[i + 2] =
        (shape.dims[i + 2] - 1) * axis.stride + axis.taps - axis.pad_before - axis.pad_after;
  }
  if (pt_onnx_optional(node, 2))
    shape = pt_onnx_shape(node, pt_onnx_constant_ints(node, 2));
  pt_shape_check(node->ctx, shape, x->type);
  pt_tensor *zeros =
      pt_compute(x->type, PT_SHAPE(pt_shape_count(shape)), pt_position(node->graph, 0));
  pt_onnx_output(node, 0, pt_view(scatter(node, zeros, x, PT_AT(pt_element(indices))), shape));
}

static void import_reverse_sequence(pt_onnx_node *node) {
  pt_tensor *x = pt_onnx_input_of_rank(node, 0, 2, PT_MAX_RANK), *lengths = pt_onnx_input(node, 1);
  int batch = pt_resolve_axis(node->ctx, pt_onnx_int(node, "batch_axis", 1), x->shape.rank);
  int time = pt_resolve_axis(node->ctx, pt_onnx_int(node, "time_axis", 0), x->shape.rank);
  pt_onnx_output(node, 0, pt_reverse_sequences(x, lengths, time, batch));
}

static const pt_onnx_operator operators[] = {
    {"Gather", import_gather, 2, "axis", 0},
    {"GatherElements", import_gather_elements, 2, "axis", 0},
    {"GatherND", import_gather_nd, 2, "batch_dims", 0},
    {"MaxUnpool", import_max_unpool, 3, "kernel_shape pads strides", 0},
    {"ReverseSequence", import_reverse_sequence, 2, "batch_axis time_axis", 0},
    {"Scatter", import_scatter_elements, 3, "axis", 0},
    {"ScatterElements", import_scatter_elements, 3, "axis reduction", 0},
    {"ScatterND", import_scatter_nd, 3, "reduction", 0},
    {"TensorScatter", import_tensor_scatter, 3, "axis mode", 0},
};

PT_ONNX_FAMILY(pt_onnx_indexing, "Gather and scatter", "ai.onnx", operators);
