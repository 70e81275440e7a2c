#include "ops/pattern.h"

#include "ops/movement.h"

#include <math.h>

static double as_double(const pt_expr *constant) {
  return pt_scalar_cast(constant->type, constant->constant, PT_F64).f;
}

/* Two large integers may round to one double, so they are subtracted first. */
static double distance(const pt_expr *from, const pt_expr *to) {
  if (pt_type_is_float(from->type))
    return as_double(to) - as_double(from);
  uint64_t first = (uint64_t)from->constant.i, last = (uint64_t)to->constant.i;
  return from->constant.i <= to->constant.i ? (double)(last - first) : -(double)(first - last);
}

pt_tensor *pt_arange(pt_type type, pt_expr *start, pt_expr *limit, pt_expr *step,
                     pt_type count_type) {
  pt_graph *graph = start->graph;
  if (limit->type != start->type || step->type != start->type)
    pt_fail(graph->ctx, "the start, limit and step must have one type, but are %s, %s and %s",
            pt_type_name(start->type), pt_type_name(limit->type), pt_type_name(step->type));
  double steps = distance(start, limit) / as_double(step);
  if (pt_type_is_float(type) && count_type == PT_F32)
    steps = (float)steps;
  if (as_double(step) == 0 || !(steps <= PT_MAX_TENSOR_BYTES))
    pt_fail(graph->ctx, "a range from %g to %g in steps of %g has too many elements",
            as_double(start), as_double(limit), as_double(step));
  int64_t count = (int64_t)fmax(ceil(steps), 0);
  pt_shape_check(graph->ctx, PT_SHAPE(count), type);
  pt_expr *position = pt_cast(start->type, pt_axis(graph, 0, count));
  return pt_compute(type, PT_SHAPE(count), pt_add(start, pt_mul(position, step)));
}

pt_expr *pt_is_hot(pt_tensor *indices, pt_shape shape, int axis, bool negatives_count_from_end) {
  pt_index out = pt_axes(indices->graph, shape), from = {.rank = indices->shape.rank};
  for (int i = 0; i < from.rank; i++)
    from.at[i] = out.at[i < axis ? i : i + 1];
  pt_expr *index = pt_load(indices, from);
  if (pt_type_is_float(index->type))
    index = pt_cast(PT_I32, index);
  if (negatives_count_from_end)
    index = pt_from_either_end(index, shape.dims[axis]);
  return pt_eq(pt_cast(PT_INDEX, index), out.at[axis]);
}
