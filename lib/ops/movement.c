#include "ops/movement.h"

#include "support/arithmetic.h"

/* A rule looks at every part of a concatenation, so longer ones are joined in rounds. The limit is
 * a round number, not a measured one. */
enum { MAX_PARTS_IN_ONE_RULE = 16 };

pt_tensor *pt_moved(pt_tensor *x, pt_shape shape, pt_expr *rule) {
  pt_tensor *result = pt_compute(x->type, shape, rule);
  if (x->quantization.count == 1)
    result->quantization = x->quantization;
  return result;
}

pt_tensor *pt_reindex(pt_tensor *x, pt_shape shape, pt_index from) {
  return pt_moved(x, shape, pt_load_stored(x, from));
}

pt_tensor *pt_transpose(pt_tensor *x, const int *order) {
  pt_shape shape = {.rank = x->shape.rank};
  uint32_t seen = 0;
  bool moves = false;
  for (int i = 0; i < shape.rank; i++) {
    if (order[i] < 0 || order[i] >= shape.rank || seen >> order[i] & 1)
      pt_fail(x->graph->ctx, "the permutation must name each of the %d axes once; entry %d is %d",
              shape.rank, i, order[i]);
    seen |= 1U << order[i];
    moves |= order[i] != i;
    shape.dims[i] = x->shape.dims[order[i]];
  }
  if (!moves)
    return x;
  pt_index out = pt_axes(x->graph, shape), from = {.rank = shape.rank};
  for (int i = 0; i < shape.rank; i++)
    from.at[order[i]] = out.at[i];
  return pt_reindex(x, shape, from);
}

pt_tensor *pt_move_axis(pt_tensor *x, int from, int to) {
  int order[PT_MAX_RANK] = {0};
  for (int i = 0, next = 0; i < x->shape.rank; i++) {
    if (next == from)
      next++;
    order[i] = i == to ? from : next++;
  }
  return pt_transpose(x, order);
}

pt_tensor *pt_transposed_if(pt_tensor *x, bool transpose) {
  int rank = x->shape.rank;
  return transpose && rank >= 2 ? pt_move_axis(x, rank - 1, rank - 2) : x;
}

pt_tensor *pt_convert(pt_tensor *x, pt_type type) {
  return x->type == type ? x : pt_compute(type, x->shape, pt_element(x));
}

pt_tensor *pt_expand(pt_tensor *x, pt_shape shape) {
  pt_context *ctx = x->graph->ctx;
  if (pt_shape_equal(x->shape, shape))
    return x;
  if (!pt_shape_equal(pt_shape_broadcast(ctx, x->shape, shape), shape))
    pt_fail(ctx, "cannot expand %s to %s", pt_shape_text(ctx, x->shape), pt_shape_text(ctx, shape));
  return pt_moved(x, shape, pt_load_broadcast(x, pt_axes(x->graph, shape)));
}

pt_tensor *pt_slice(pt_tensor *x, const int64_t *start, const int64_t *step, pt_shape shape) {
  pt_context *ctx = x->graph->ctx;
  assert(shape.rank == x->shape.rank);
  pt_index from = pt_axes(x->graph, shape);
  if (pt_shape_count(shape) == 0)
    return pt_reindex(x, shape, from);
  bool whole = pt_shape_equal(shape, x->shape);
  for (int i = 0; i < shape.rank; i++) {
    int64_t stride = step && shape.dims[i] > 1 ? step[i] : 1;
    int64_t last = pt_checked_add(ctx, start[i], pt_checked_mul(ctx, shape.dims[i] - 1, stride));
    if (pt_min64(start[i], last) < 0 || pt_max64(start[i], last) >= x->shape.dims[i])
      pt_fail(ctx, "a slice from %" PRId64 " to %" PRId64 " leaves axis %d of %s", start[i], last,
              i, pt_shape_text(ctx, x->shape));
    whole &= stride == 1;
    from.at[i] = pt_affine(from.at[i], stride, start[i]);
  }
  return whole ? x : pt_reindex(x, shape, from);
}

pt_tensor *pt_slice_axis(pt_tensor *x, int axis, int64_t start, int64_t length) {
  int64_t starts[PT_MAX_RANK] = {0};
  pt_shape shape = x->shape;
  starts[axis] = start;
  shape.dims[axis] = length;
  return pt_slice(x, starts, NULL, shape);
}

static pt_shape joined_shape(pt_tensor *const *parts, int count, int axis) {
  pt_context *ctx = parts[0]->graph->ctx;
  pt_shape shape = parts[0]->shape;
  if (axis >= shape.rank)
    pt_fail(ctx, "shape %s has no axis %d", pt_shape_text(ctx, shape), axis);
  for (int i = 1; i < count; i++) {
    pt_shape other = parts[i]->shape;
    other.dims[axis] = shape.dims[axis];
    if (!pt_shape_equal(other, shape) || parts[i]->type != parts[0]->type)
      pt_fail(ctx, "cannot join %s%s and %s%s along axis %d", pt_type_name(parts[0]->type),
              pt_shape_text(ctx, parts[0]->shape), pt_type_name(parts[i]->type),
              pt_shape_text(ctx, parts[i]->shape), axis);
    shape.dims[axis] += parts[i]->shape.dims[axis];
  }
  return shape;
}

static pt_tensor *concat_in_rounds(pt_tensor *const *parts, int count, int axis) {
  pt_context *ctx = parts[0]->graph->ctx;
  pt_tensor_list groups = {0};
  for (int i = 0; i < count; i += MAX_PARTS_IN_ONE_RULE)
    PT_PUSH(ctx, groups, pt_concat(parts + i, pt_min64(count - i, MAX_PARTS_IN_ONE_RULE), axis));
  return pt_concat(groups.items, groups.count, axis);
}

pt_tensor *pt_concat(pt_tensor *const *parts, int count, int axis) {
  assert(count > 0);
  pt_shape shape = joined_shape(parts, count, axis);
  if (count > MAX_PARTS_IN_ONE_RULE)
    return concat_in_rounds(parts, count, axis);
  pt_index out = pt_axes(parts[0]->graph, shape);
  pt_expr *rule = NULL;
  int64_t end = shape.dims[axis];
  for (int i = count - 1; i >= 0; i--) {
    int64_t length = parts[i]->shape.dims[axis];
    if (length == shape.dims[axis])
      return parts[i];
    if (length == 0)
      continue;
    pt_index from = out;
    from.at[axis] = pt_with(PT_OP_SUB, out.at[axis], end - length);
    pt_expr *element = pt_load_stored(parts[i], from);
    rule = rule ? pt_select(pt_with(PT_OP_LT, out.at[axis], end), element, rule) : element;
    end -= length;
  }
  return pt_moved(parts[0], shape, rule);
}

pt_tensor *pt_stack(pt_tensor *const *parts, int count, int axis) {
  pt_context *ctx = parts[0]->graph->ctx;
  pt_tensor **lifted = PT_NEW_ARRAY(ctx, pt_tensor *, count);
  for (int i = 0; i < count; i++)
    lifted[i] = pt_view(parts[i], pt_insert_axis(ctx, parts[i]->shape, axis, 1));
  return pt_concat(lifted, count, axis);
}

pt_tensor *pt_unstack(pt_tensor *x, int axis, int64_t position) {
  return pt_view(pt_slice_axis(x, axis, position, 1), pt_squeezed_shape(x->shape, 1U << axis));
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

/* Where a position outside [0, extent) reads from. Loads clamp, which is all that an edge needs. */
static pt_expr *fold_position(pt_expr *at, int64_t extent, pt_pad_mode mode) {
  bool inside = at->range.low >= 0 && at->range.high < extent;
  if (inside || extent <= 1 || mode == PT_PAD_CONSTANT || mode == PT_PAD_EDGE)
    return at;
  int64_t period = 2 * extent;
  if (mode == PT_PAD_WRAP)
    period = extent;
  else if (mode == PT_PAD_REFLECT) /* the ends are not repeated */
    period -= 2;
  at = pt_with(PT_OP_ADD, at, pt_round_up64(pt_max64(-(int64_t)at->range.low, 0), period));
  at = pt_with(PT_OP_REM, at, period);
  if (mode == PT_PAD_WRAP)
    return at;
  return pt_min(at, pt_affine(at, -1, mode == PT_PAD_REFLECT ? period : period - 1));
}

pt_tensor *pt_pad(pt_tensor *x, const int64_t *before, const int64_t *after, pt_pad_mode mode,
                  pt_expr *value) {
  pt_context *ctx = x->graph->ctx;
  pt_shape shape = x->shape;
  bool changes = false;
  for (int i = 0; i < shape.rank; i++) {
    shape.dims[i] = pt_checked_add(ctx, shape.dims[i], pt_checked_add(ctx, before[i], after[i]));
    changes |= before[i] != 0 || after[i] != 0;
  }
  if (!changes)
    return x;
  pt_index from = pt_axes(x->graph, shape);
  for (int i = 0; i < shape.rank; i++) {
    /* Cropping comes first, so that the border is made of what remains. */
    int64_t cropped = pt_max64(pt_checked_mul(ctx, before[i], -1), 0);
    int64_t kept = pt_checked_add(ctx, x->shape.dims[i] - cropped, pt_min64(after[i], 0));
    pt_expr *at = pt_with(PT_OP_SUB, from.at[i], pt_max64(before[i], 0));
    from.at[i] = pt_with(PT_OP_ADD, fold_position(at, kept, mode), cropped);
  }
  pt_expr *rule = pt_load_stored(x, from);
  if (mode == PT_PAD_CONSTANT)
    rule = pt_select(pt_inside(x->graph, x->shape, from), rule, pt_cast(x->type, value));
  return pt_moved(x, shape, rule);
}
