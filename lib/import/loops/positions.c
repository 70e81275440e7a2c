/* Positions that move with the step. */
#include "import/loops.h"

#include "graph/loop.h"
#include "interpret/interpret.h"
#include "ops/movement.h"

pt_expr *pt_entry_in_steps(pt_tensor *vector, int entry) {
  pt_fold_if_constant(vector);
  return pt_inline_steps(pt_load(vector, PT_AT(pt_position(vector->graph, entry))));
}

bool pt_cut_moving_window(pt_tensor **x, int axis, pt_expr *start, pt_expr *end) {
  const pt_graph_loop *loop = start->graph->open_loop;
  if (!loop || !pt_follows_steps(start) || !pt_follows_steps(end) || start->range.low < 0)
    return false;
  pt_shape shape = (*x)->shape;
  bool is_bound_known = loop->steps <= PT_MAX_LOOP_STEPS; /* it is, by the last import */
  if (is_bound_known && end->range.high > (double)shape.dims[axis])
    return false;
  start = pt_cast(PT_INDEX, start);
  const pt_expr *length = pt_sub(pt_cast(PT_INDEX, end), start);
  if (length->op != PT_OP_CONSTANT || length->constant.i < 1 ||
      length->constant.i > shape.dims[axis])
    return false;
  shape.dims[axis] = length->constant.i;
  pt_index from = pt_axes(start->graph, shape);
  from.at[axis] = pt_add(from.at[axis], start);
  *x = pt_reindex(*x, shape, from);
  return true;
}
