/* Operators that read or change a shape, and touch no element. */
#include "import/onnx/bounded.h"

#include "ops/movement.h"
#include "support/arithmetic.h"

static void import_identity(pt_onnx_node *node) {
  pt_onnx_output_value(node, 0, pt_onnx_input_value(node, 0));
}

static void import_dropout(pt_onnx_node *node) {
  pt_tensor *x = pt_onnx_input(node, 0);
  if (pt_onnx_optional(node, 2) && pt_onnx_constant_int(node, 2) &&
      (!pt_onnx_optional(node, 1) || pt_onnx_constant_real(node, 1) != 0))
    pt_fail(node->ctx, "training mode draws random numbers, which is not supported; export the "
                       "model for inference");
  pt_onnx_output(node, 0, x);
  if (pt_onnx_wants(node, 1))
    pt_onnx_output(
        node, 1,
        pt_compute(node->opset < 10 ? x->type : PT_BOOL, x->shape, pt_position(node->graph, 1)));
}

static void import_reshape(pt_onnx_node *node) {
  pt_tensor *x = pt_onnx_input(node, 0);
  pt_onnx_list dims = pt_onnx_moved_ints(node, "shape", 1, 5);
  if (!dims.items)
    pt_fail(node->ctx, "the new shape is missing");
  pt_shape shape = {0};
  for (int i = 0; i < dims.count; i++) {
    bool is_kept = dims.items[i] == 0 && i < x->shape.rank && !pt_onnx_int(node, "allowzero", 0);
    pt_shape_append(node->ctx, &shape, is_kept ? x->shape.dims[i] : dims.items[i]);
  }
  pt_onnx_output(node, 0, pt_reshape(x, shape));
}

/* The axes before `axis` become rows, and the rest columns. Here the axis may equal the rank. */
static void import_flatten(pt_onnx_node *node) {
  pt_tensor *x = pt_onnx_input(node, 0);
  int rank = x->shape.rank;
  int64_t axis = pt_onnx_int(node, "axis", 1);
  if (axis < -rank || axis > rank)
    pt_fail(node->ctx, "axis %" PRId64 " is outside [%d, %d]", axis, -rank, rank);
  uint32_t leading = (1U << (axis < 0 ? axis + rank : axis)) - 1;
  int64_t rows = pt_shape_count(pt_squeezed_shape(x->shape, ~leading));
  int64_t columns = pt_shape_count(pt_squeezed_shape(x->shape, leading));
  pt_onnx_output(node, 0, pt_view(x, PT_SHAPE(rows, columns)));
}

static void import_squeeze(pt_onnx_node *node) {
  pt_tensor *x = pt_onnx_input(node, 0);
  pt_onnx_list listed = pt_onnx_moved_ints(node, "axes", 1, 13);
  uint32_t axes =
      listed.count > 0 ? pt_onnx_axis_set(node, listed, x->shape.rank) : pt_unit_axes(x->shape);
  for (int i = 0; i < x->shape.rank; i++)
    if (axes >> i & 1 && x->shape.dims[i] != 1)
      pt_fail(node->ctx, "axis %d of %s is not 1", i, pt_shape_text(node->ctx, x->shape));
  pt_onnx_output(node, 0, pt_view(x, pt_squeezed_shape(x->shape, axes)));
}

static void import_unsqueeze(pt_onnx_node *node) {
  pt_tensor *x = pt_onnx_input(node, 0);
  pt_onnx_list listed = pt_onnx_moved_ints(node, "axes", 1, 13);
  if (!listed.items)
    pt_fail(node->ctx, "the axes are missing");
  pt_shape shape = x->shape;
  for (int i = 0; i < listed.count; i++)
    pt_shape_append(node->ctx, &shape, 1);
  uint32_t axes = pt_onnx_axis_set(node, listed, shape.rank);
  if (__builtin_popcount(axes) != listed.count)
    pt_fail(node->ctx, "an axis is listed twice");
  for (int i = 0, next = 0; i < shape.rank; i++)
    shape.dims[i] = axes >> i & 1 ? 1 : x->shape.dims[next++];
  pt_onnx_output(node, 0, pt_view(x, shape));
}

static int clamped_axis(const pt_onnx_node *node, const char *name, int absent, int rank) {
  int64_t axis = pt_onnx_int(node, name, absent);
  return (int)pt_clamp64(axis < 0 ? axis + rank : axis, 0, rank);
}

static void import_shape(pt_onnx_node *node) {
  pt_tensor *x = pt_onnx_input(node, 0);
  int rank = x->shape.rank, start = clamped_axis(node, "start", 0, rank);
  int64_t count = pt_max64(clamped_axis(node, "end", rank, rank) - start, 0);
  pt_tensor *dims = pt_constant(node->graph, PT_I64, PT_SHAPE(count), x->shape.dims + start);
  const pt_onnx_bound *bound = pt_onnx_bound_of(node->scope->model, x);
  if (bound && bound->axis >= start && bound->axis < start + count) {
    pt_expr *here = pt_with(PT_OP_EQ, pt_axis(node->graph, 0, count), bound->axis - start);
    pt_expr *extent = pt_cast(PT_I64, pt_onnx_extent(node, x, bound->axis));
    dims = pt_compute(PT_I64, dims->shape, pt_select(here, extent, pt_element(dims)));
  }
  node->handles_bounds = true;
  pt_onnx_output(node, 0, dims);
}

static void import_size(pt_onnx_node *node) {
  pt_tensor *x = pt_onnx_input(node, 0);
  pt_expr *count = pt_position(node->graph, 1);
  for (int i = 0; i < x->shape.rank; i++)
    count = pt_mul(count, pt_onnx_extent(node, x, i));
  node->handles_bounds = true;
  pt_onnx_output(node, 0, pt_compute(PT_I64, (pt_shape){0}, count));
}

static const pt_onnx_operator operators[] = {
    {"Dropout", import_dropout, 3, "is_test ratio seed", 0},
    {"Flatten", import_flatten, 1, "axis", 0},
    {"Identity", import_identity, 1, "", 0},
    {"Reshape", import_reshape, 2, "allowzero shape", 0},
    {"Shape", import_shape, 1, "start end", 0},
    {"Size", import_size, 1, "", 0},
    {"Squeeze", import_squeeze, 2, "axes", 0},
    {"Unsqueeze", import_unsqueeze, 2, "axes", 0},
};

PT_ONNX_FAMILY(pt_onnx_shapes, "Shapes", "ai.onnx", operators);
