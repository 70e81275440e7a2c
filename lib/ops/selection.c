#include "ops/selection.h"

#include "ops/movement.h"

#include <math.h>

static pt_index with_last(pt_index index, pt_expr *last) {
  index.at[index.rank - 1] = last;
  return index;
}

static pt_expr *is_less(pt_expr *a, pt_expr *b) {
  pt_expr *less = pt_lt(a, b);
  return pt_type_is_float(a->type) ? pt_or(less, pt_and(pt_eq(a, a), pt_not(pt_eq(b, b)))) : less;
}

/* The strict order of the result, between two positions in one row of x. */
static pt_expr *precedes(pt_tensor *x, pt_index row, pt_expr *first, pt_expr *second,
                         bool largest) {
  pt_expr *a = pt_load(x, with_last(row, largest ? second : first));
  pt_expr *b = pt_load(x, with_last(row, largest ? first : second));
  return pt_or(is_less(a, b), pt_and(pt_not(is_less(b, a)), pt_lt(first, second)));
}

/* Rounds of a search through `extent` candidates. In round r, result[row, r] starts as -1 and is
 * replaced by each candidate that the caller's condition prefers. */
typedef struct {
  pt_tensor *result;
  pt_update update;
  pt_expr *round, *candidate, *best;
} search;

static search begin_search(pt_graph *graph, pt_shape shape, int64_t extent) {
  search s = {.result = pt_tensor_create(graph, PT_I32, shape), .update.domain = shape};
  pt_shape_append(graph->ctx, &s.update.domain, extent);
  s.update.target = pt_axes(graph, shape);
  s.update.condition = pt_integer(graph, PT_BOOL, true);
  s.round = s.update.target.at[shape.rank - 1];
  s.candidate = pt_axis(graph, shape.rank, extent);
  s.best = pt_cast(PT_INDEX, pt_load(s.result, s.update.target));
  return s;
}

static pt_expr *winner_of(const search *s, pt_expr *round) {
  return pt_cast(PT_INDEX, pt_load(s->result, with_last(s->update.target, round)));
}

/* Each round takes the best of the eligible candidates that come after the last round's. */
static pt_tensor *finish_search(search *s, pt_tensor *x, bool largest, pt_expr *eligible) {
  pt_index row = s->update.target;
  pt_expr *previous = winner_of(s, pt_affine(s->round, 1, -1));
  pt_expr *remains = pt_or(pt_with(PT_OP_EQ, s->round, 0),
                           pt_and(pt_not(pt_with(PT_OP_LT, previous, 0)),
                                  precedes(x, row, previous, s->candidate, largest)));
  pt_expr *improves =
      pt_or(pt_with(PT_OP_LT, s->best, 0), precedes(x, row, s->candidate, s->best, largest));
  s->update.condition = pt_and(s->update.condition, pt_and(remains, improves));
  pt_tensor *none = pt_compute(PT_I32, s->result->shape, pt_position(x->graph, -1));
  /* The costly test stands in the value, so that it is made only for a candidate that would win. */
  pt_update_tensor(s->result, none, s->update, pt_select(eligible, s->candidate, s->best));
  return s->result;
}

pt_tensor *pt_top_positions(pt_tensor *x, int axis, int64_t count, bool largest) {
  int last = x->shape.rank - 1;
  x = pt_move_axis(x, axis, last);
  pt_shape shape = x->shape;
  if (count < 0 || count > shape.dims[last])
    pt_fail(x->graph->ctx, "cannot take %" PRId64 " of %" PRId64 " elements", count,
            shape.dims[last]);
  shape.dims[last] = count;
  search s = begin_search(x->graph, shape, x->shape.dims[last]);
  return pt_move_axis(finish_search(&s, x, largest, pt_integer(x->graph, PT_BOOL, true)), last,
                      axis);
}

pt_selection pt_positions_of_true(pt_tensor *mask) {
  pt_graph *graph = mask->graph;
  pt_index each = pt_axes(graph, mask->shape);
  pt_expr *holds = pt_load(mask, each), *before = pt_affine(each.at[0], 1, -1);
  pt_tensor *totals = pt_tensor_create(graph, PT_I32, mask->shape);
  pt_update_tensor(totals, pt_convert(mask, PT_I32),
                   (pt_update){mask->shape, each, pt_le(pt_position(graph, 0), before)},
                   pt_add(pt_load(totals, PT_AT(before)), pt_load(totals, each)));

  pt_tensor *positions = pt_tensor_create(graph, PT_I32, mask->shape);
  pt_expr *slot = pt_with(PT_OP_SUB, pt_load(totals, each), 1);
  pt_update_tensor(positions, pt_compute(PT_I32, mask->shape, pt_position(graph, 0)),
                   (pt_update){mask->shape, PT_AT(slot), holds}, each.at[0]);
  /* The clamps change nothing, but tell later rules the ranges. */
  int64_t extent = mask->shape.dims[0];
  pt_expr *count = pt_load(totals, PT_AT(pt_position(graph, extent - 1)));
  return (pt_selection){
      pt_compute(PT_I32, mask->shape, pt_with(PT_OP_MAX, pt_load(positions, each), 0)),
      pt_compute(PT_I32, (pt_shape){0}, pt_with(PT_OP_MIN, pt_with(PT_OP_MAX, count, 0), extent))};
}

static pt_expr *overlaps(const pt_suppression *problem, pt_expr *batch, pt_expr *a, pt_expr *b) {
  pt_expr *areas[3] = {0}; /* of a, of b, and of what they share */
  for (int axis = 0; axis < 2; axis++) {
    pt_expr *low[2], *high[2];
    for (int box = 0; box < 2; box++) {
      pt_index at = PT_AT(batch, box ? b : a, pt_position(batch->graph, axis));
      low[box] = pt_load(problem->corners, at);
      high[box] = pt_load(problem->corners, with_last(at, pt_position(batch->graph, axis + 2)));
    }
    pt_expr *shared = pt_sub(pt_min(high[0], high[1]), pt_max(low[0], low[1]));
    pt_expr *sides[] = {pt_sub(high[0], low[0]), pt_sub(high[1], low[1]),
                        pt_with(PT_OP_MAX, shared, 0)};
    for (int i = 0; i < 3; i++)
      areas[i] = axis ? pt_mul(areas[i], sides[i]) : sides[i];
  }
  pt_expr *ratio = pt_div(areas[2], pt_sub(pt_add(areas[0], areas[1]), areas[2]));
  return pt_and(pt_lt(pt_like(ratio, 0), areas[2]),
                pt_lt(pt_cast(ratio->type, problem->max_overlap), ratio));
}

pt_tensor *pt_suppress(pt_suppression problem) {
  pt_graph *graph = problem.scores->graph;
  const int64_t *dims = problem.scores->shape.dims;
  search s = begin_search(graph, PT_SHAPE(dims[0], dims[1], problem.limit), dims[2]);
  pt_expr *earlier = pt_counter(graph, 0, problem.limit);
  pt_expr *hidden = pt_and(pt_lt(earlier, s.round), overlaps(&problem, s.update.target.at[0],
                                                             winner_of(&s, earlier), s.candidate));
  pt_expr *score = pt_load(problem.scores, with_last(s.update.target, s.candidate));
  s.update.condition = pt_lt(pt_like(score, -INFINITY), score);
  return finish_search(&s, problem.scores, true,
                       pt_not(pt_reduce(PT_OP_REDUCE_MAX, earlier, hidden)));
}
