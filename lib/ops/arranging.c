#include "ops/arranging.h"

#include "ops/movement.h"
#include "ops/quantized.h"
#include "support/arithmetic.h"

#include <stdlib.h>

int pt_resolve_axis(pt_context *ctx, int64_t axis, int rank) {
  if (axis < -rank || axis >= rank)
    pt_fail(ctx, "axis %" PRId64 " is outside [%d, %d]", axis, -rank, rank - 1);
  return (int)(axis < 0 ? axis + rank : axis);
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
  return pt_clamp64(bound < 0 ? bound + extent : bound, step > 0 ? 0 : -1,
                    step > 0 ? extent : extent - 1);
}

int64_t pt_slice_length(int64_t start, int64_t end, int64_t step) {
  int64_t length = step > 0 ? pt_ceil_div64(end - start, step) : pt_ceil_div64(start - end, -step);
  return pt_max64(length, 0);
}

pt_tensor **pt_split(pt_tensor *x, int axis, const int64_t *sizes, int count) {
  pt_context *ctx = x->graph->ctx;
  pt_tensor **parts = PT_NEW_ARRAY(ctx, pt_tensor *, count);
  int64_t start = 0;
  for (int i = 0; i < count; i++) {
    parts[i] = pt_slice_axis(x, axis, start, sizes[i]);
    start += sizes[i];
  }
  if (start != x->shape.dims[axis])
    pt_fail(ctx, "%d parts cover %" PRId64 " of the %" PRId64 " entries along axis %d", count,
            start, x->shape.dims[axis], axis);
  return parts;
}

pt_tensor *pt_repeat(pt_tensor *x, const int64_t *repeats) {
  pt_shape shape = x->shape;
  for (int i = 0; i < shape.rank; i++)
    shape.dims[i] = pt_checked_mul(x->graph->ctx, shape.dims[i], repeats[i]);
  pt_index from = pt_axes(x->graph, shape);
  for (int i = 0; i < shape.rank; i++)
    from.at[i] = pt_with(PT_OP_REM, from.at[i], x->shape.dims[i]);
  return pt_reindex(x, shape, from);
}

/* Filling it takes far longer than its bytes suggest, and the allowance must bound time too. */
int32_t *pt_position_table(pt_context *ctx, int64_t count) {
  enum { BYTES_FOR_THE_WORK = 24 };
  pt_charge(ctx, (size_t)count * BYTES_FOR_THE_WORK);
  return PT_NEW_ARRAY(ctx, int32_t, count);
}

/* Looks for (rise * output + offset) / run. Each source bounds the offset from both sides. */
pt_expr *pt_resized_position(int64_t from, int64_t to, const int32_t *sources, pt_expr *output) {
  int64_t common = pt_gcd64(from, to), rise = from / common, run = to / common;
  assert(run > 0);
  int64_t lowest = INT64_MIN, highest = INT64_MAX;
  for (int64_t i = 0; i < to; i++) {
    lowest = pt_max64(lowest, sources[i] * run - i * rise);
    highest = pt_min64(highest, sources[i] * run - i * rise + run - 1);
  }
  if (lowest > highest || rise * to + run > INT32_MAX / 8 || llabs(lowest) > INT32_MAX / 8) {
    pt_tensor *table = pt_constant(output->graph, PT_I32, PT_SHAPE(to), sources);
    return pt_cast(PT_INDEX, pt_load(pt_narrowest(table), PT_AT(output)));
  }
  int64_t whole = pt_floor_div64(lowest, run);
  return pt_affine(pt_with(PT_OP_DIV, pt_affine(output, rise, lowest - whole * run), run), 1,
                   whole);
}
