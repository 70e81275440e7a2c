/* Operators that read or change shapes, or make a tensor from one. */
#include "import/inputs.h"
#include "import/tflite/operator.h"
#include "interpret/interpret.h"
#include "ops/movement.h"
#include "ops/pattern.h"

enum { OPTION_NEW_SHAPE = 0, OPTION_SQUEEZED = 0, OPTION_AXIS = 0 };

/* A single size that comes at run time can only be what the others leave. */
static pt_shape listed_shape(const pt_tflite_op *op) {
  pt_tensor *sizes = pt_tflite_input(op, 1);
  pt_shape shape = {0};
  int open = 0;
  for (int i = 0; !sizes->is_constant && i < pt_tensor_count(sizes); i++) {
    int64_t size = -1;
    pt_tflite_known_entry(op, 1, i, &size);
    pt_shape_append(op->ctx, &shape, size);
    if (size <= 0)
      open++;
  }
  return sizes->is_constant || open > 1 ? pt_tflite_shape_input(op, 1) : shape;
}

/* Old files have the shape as an option, and write that of a scalar as [0]. */
static pt_shape requested_shape(const pt_tflite_op *op) {
  if (pt_tflite_optional(op, 1) && pt_tflite_input(op, 1)->shape.rank == 1)
    return listed_shape(op);
  pt_flat_vector dims = pt_flat_array(op->options, OPTION_NEW_SHAPE, PT_I32);
  if (!dims.data)
    return pt_tflite_result(op, 0)->shape;
  pt_shape shape = {0};
  for (int i = 0; i < dims.count; i++)
    pt_shape_append(op->ctx, &shape, pt_flat_item(dims, i).i);
  return pt_shape_equal(shape, PT_SHAPE(0)) ? (pt_shape){0} : shape;
}

static void translate_reshape(const pt_tflite_op *op) {
  pt_tflite_give(op, pt_reshape(pt_tflite_input(op, 0), requested_shape(op)));
}

static void translate_squeeze(const pt_tflite_op *op) {
  pt_tensor *x = pt_tflite_input(op, 0);
  pt_flat_vector listed = pt_flat_array(op->options, OPTION_SQUEEZED, PT_I32);
  uint32_t axes = listed.count == 0 ? pt_unit_axes(x->shape) : 0;
  for (int i = 0; i < listed.count; i++)
    axes |= 1U << pt_resolve_axis(op->ctx, pt_flat_item(listed, i).i, x->shape.rank);
  pt_tflite_give(op, pt_view(x, pt_squeezed_shape(x->shape, axes)));
}

static void translate_expand_dims(const pt_tflite_op *op) {
  pt_tensor *x = pt_tflite_input(op, 0);
  int axis = pt_resolve_axis(op->ctx, pt_tflite_constant(op, 1, 1).at[0], x->shape.rank + 1);
  pt_tflite_give(op, pt_view(x, pt_insert_axis(op->ctx, x->shape, axis, 1)));
}

static void give_dims(const pt_tflite_op *op, pt_shape shape) {
  pt_tensor *dims = pt_constant(op->graph, PT_I64, PT_SHAPE(shape.rank),
                                pt_copy(op->ctx, shape.dims, sizeof shape.dims));
  pt_tflite_compute(op, dims->shape, pt_element(dims));
}

static void translate_shape(const pt_tflite_op *op) {
  give_dims(op, pt_tflite_input(op, 0)->shape);
}

static void translate_rank(const pt_tflite_op *op) {
  pt_tflite_compute(op, (pt_shape){0},
                    pt_integer(op->graph, PT_I32, pt_tflite_input(op, 0)->shape.rank));
}

static void translate_broadcast_args(const pt_tflite_op *op) {
  give_dims(
      op, pt_shape_broadcast(op->ctx, pt_tflite_shape_input(op, 0), pt_tflite_shape_input(op, 1)));
}

static void translate_broadcast_to(const pt_tflite_op *op) {
  pt_tflite_give(op, pt_expand(pt_tflite_input(op, 0), pt_tflite_shape_input(op, 1)));
}

static pt_expr *scalar_input(const pt_tflite_op *op, int index) {
  return pt_element(pt_view(pt_tflite_input(op, index), (pt_shape){0}));
}

static void translate_fill(const pt_tflite_op *op) {
  pt_tflite_compute(op, pt_tflite_shape_input(op, 0), scalar_input(op, 1));
}

static void translate_zeros_like(const pt_tflite_op *op) {
  pt_tensor *x = pt_tflite_input(op, 0);
  pt_tflite_give(op, pt_tflite_zeros(op->graph, pt_tflite_result(op, 0), x->shape));
}

static pt_expr *constant_scalar(const pt_tflite_op *op, int index) {
  pt_tensor *x = pt_view(pt_tflite_input(op, index), (pt_shape){0});
  pt_data(pt_require_constant(x, "each of the start, limit and step"));
  return pt_element(x);
}

/* The reference counts the steps in the type of the numbers. */
static void translate_range(const pt_tflite_op *op) {
  pt_expr *start = constant_scalar(op, 0), *limit = constant_scalar(op, 1);
  pt_expr *step = constant_scalar(op, 2);
  pt_tflite_give(op, pt_arange(start->type, start, limit, step, start->type));
}

static void translate_one_hot(const pt_tflite_op *op) {
  pt_tensor *indices = pt_tflite_input(op, 0);
  int axis = pt_resolve_axis(op->ctx, pt_tflite_option(op, OPTION_AXIS), indices->shape.rank + 1);
  pt_shape shape =
      pt_insert_axis(op->ctx, indices->shape, axis, pt_tflite_constant(op, 1, 1).at[0]);
  pt_expr *is_hot = pt_is_hot(indices, shape, axis, false);
  pt_tflite_compute(op, shape, pt_select(is_hot, scalar_input(op, 2), scalar_input(op, 3)));
}

static const pt_tflite_operator operators[] = {
    {"RESHAPE", translate_reshape, 0},
    {"SQUEEZE", translate_squeeze, 0},
    {"EXPAND_DIMS", translate_expand_dims, 0},
    {"SHAPE", translate_shape, 0},
    {"RANK", translate_rank, 0},
    {"BROADCAST_ARGS", translate_broadcast_args, 0},
    {"BROADCAST_TO", translate_broadcast_to, 0},
    {"FILL", translate_fill, 0},
    {"ZEROS_LIKE", translate_zeros_like, 0},
    {"RANGE", translate_range, 0},
    {"ONE_HOT", translate_one_hot, 0},
};
PT_TFLITE_FAMILY(pt_tflite_shapes, operators);
