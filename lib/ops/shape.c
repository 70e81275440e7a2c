#include "ops/shape.h"

#include "support/arithmetic.h"

int pt_resolve_axis(pt_context *ctx, int64_t axis, int rank) {
  if (axis < -rank || axis >= rank)
    pt_fail(ctx, "axis %" PRId64 " is outside [%d, %d]", axis, -rank, rank - 1);
  return (int)(axis < 0 ? axis + rank : axis);
}

uint32_t pt_unit_axes(pt_shape shape) {
  uint32_t axes = 0;
  for (int i = 0; i < shape.rank; i++)
    if (shape.dims[i] == 1)
      axes |= 1U << i;
  return axes;
}

pt_shape pt_reduced_shape(pt_shape shape, uint32_t axes) {
  for (int i = 0; i < shape.rank; i++)
    if (axes >> i & 1)
      shape.dims[i] = 1;
  return shape;
}

pt_shape pt_squeezed_shape(pt_shape shape, uint32_t axes) {
  pt_shape squeezed = {0};
  for (int i = 0; i < shape.rank; i++)
    if (!(axes >> i & 1))
      squeezed.dims[squeezed.rank++] = shape.dims[i];
  return squeezed;
}

pt_shape pt_merged_shape(pt_shape shape, int axis) {
  for (; shape.rank > axis + 1; shape.rank--)
    shape.dims[axis] *= shape.dims[shape.rank - 1];
  return shape;
}

pt_tensor *pt_reshape(pt_tensor *x, pt_shape shape) {
  pt_context *ctx = x->graph->ctx;
  int64_t *open = NULL;
  for (int i = 0; i < shape.rank; i++) {
    if (shape.dims[i] != -1)
      continue;
    if (open)
      pt_fail(ctx, "the new shape has -1 more than once");
    open = &shape.dims[i];
    *open = 1;
  }
  pt_shape_check(ctx, shape, x->type);
  if (open)
    *open = pt_tensor_count(x) / pt_max64(pt_shape_count(shape), 1);
  return pt_view(x, shape);
}

int64_t pt_slice_bound(int64_t bound, int64_t extent, int64_t step) {
  if (bound < 0)
    bound += extent;
  return step > 0 ? pt_clamp64(bound, 0, extent) : pt_clamp64(bound, -1, extent - 1);
}

int64_t pt_slice_length(int64_t start, int64_t end, int64_t step) {
  int64_t length = step > 0 ? pt_ceil_div64(end - start, step) : pt_ceil_div64(start - end, -step);
  return pt_max64(length, 0);
}
