#include "ops/selection.h"

#include "ops/movement.h"
#include "support/arithmetic.h"

pt_expr *pt_sorts_before(pt_expr *a, pt_expr *b) {
  pt_expr *less = pt_lt(a, b);
  return pt_type_is_float(a->type) ? pt_or(less, pt_and(pt_eq(a, a), pt_not(pt_eq(b, b)))) : less;
}

static pt_expr *corner(const pt_ranking *ranking, pt_expr *row, pt_expr *box, int coordinate) {
  int64_t rows_each = ranking->scores->shape.dims[0] / pt_max64(ranking->boxes->shape.dims[0], 1);
  return pt_load(ranking->boxes, PT_AT(pt_with(PT_OP_DIV, row, rows_each), box,
                                       pt_position(row->graph, coordinate)));
}

static pt_expr *overlaps(const pt_ranking *ranking, pt_expr *row, pt_expr *a, pt_expr *b) {
  pt_expr *area_a = pt_like(corner(ranking, row, a, 0), 1), *area_b = area_a, *common = area_a;
  for (int axis = 0; axis < 2; axis++) {
    pt_expr *a0 = corner(ranking, row, a, axis), *a1 = corner(ranking, row, a, axis + 2);
    pt_expr *b0 = corner(ranking, row, b, axis), *b1 = corner(ranking, row, b, axis + 2);
    area_a = pt_mul(pt_sub(a1, a0), area_a);
    area_b = pt_mul(pt_sub(b1, b0), area_b);
    common = pt_mul(pt_with(PT_OP_MAX, pt_sub(pt_min(a1, b1), pt_max(a0, b0)), 0), common);
  }
  return pt_lt(pt_cast(common->type, ranking->max_overlap),
               pt_div(common, pt_sub(pt_add(area_a, area_b), common)));
}

/* Each round walks the row once: it strikes out what the last choice rules out, and keeps the best
 * of the others. A row of the work holds a flag for each position, and then the choices:
 *
 *   | 1 1 1 1 0 | 4 1 -1 |     after two rounds of three */
pt_tensor *pt_best_positions(pt_ranking ranking) {
  pt_tensor *scores = ranking.scores;
  pt_graph *graph = scores->graph;
  int64_t rows = scores->shape.dims[0], length = scores->shape.dims[1];
  pt_type type = length <= INT16_MAX ? PT_I16 : PT_I32;
  pt_expr *eligible = ranking.eligible ? ranking.eligible : pt_integer(graph, type, 1);
  pt_tensor *parts[] = {
      pt_compute(type, scores->shape, eligible),
      pt_compute(type, PT_SHAPE(rows, ranking.count), pt_integer(graph, type, -1))};
  pt_tensor *initial = pt_concat(parts, 2, 1),
            *work = pt_tensor_create(graph, type, initial->shape);
  pt_update update = {.domain = PT_SHAPE(rows, ranking.count, length)};
  pt_index at = pt_axes(graph, update.domain);
  pt_expr *row = at.at[0], *slot = pt_with(PT_OP_ADD, at.at[1], length), *here = at.at[2];
  pt_expr *best = pt_cast(PT_INDEX, pt_load(work, PT_AT(row, slot)));
  pt_expr *last = pt_cast(PT_INDEX, pt_load(work, PT_AT(row, pt_with(PT_OP_SUB, slot, 1))));
  pt_expr *ruled_out = pt_eq(last, here);
  if (ranking.boxes)
    ruled_out = pt_or(ruled_out, overlaps(&ranking, row, last, here));
  ruled_out = pt_and(ruled_out, pt_not(pt_with(PT_OP_EQ, at.at[1], 0)));
  pt_expr *better = pt_sorts_before(pt_load(scores, PT_AT(row, ranking.smallest ? here : best)),
                                    pt_load(scores, PT_AT(row, ranking.smallest ? best : here)));
  better = pt_or(pt_with(PT_OP_LT, best, 0), better);
  update.condition = pt_cast(PT_BOOL, pt_load(work, PT_AT(row, here)));
  update.target = PT_AT(row, pt_select(ruled_out, here, slot));
  pt_update_tensor(work, initial, update,
                   pt_select(ruled_out, pt_like(here, 0), pt_select(better, here, best)));
  return pt_slice_axis(work, 1, length, ranking.count);
}

pt_tensor *pt_top_positions(pt_tensor *x, int axis, int64_t count, bool largest) {
  int last = x->shape.rank - 1;
  x = pt_move_axis(x, axis, last);
  pt_shape shape = x->shape;
  int64_t length = shape.dims[last];
  if (count < 0 || count > length)
    pt_fail(x->graph->ctx, "cannot take %" PRId64 " of %" PRId64 " elements", count, length);
  shape.dims[last] = 1;
  pt_ranking ranking = {.scores = pt_view(x, PT_SHAPE(pt_shape_count(shape), length)),
                        .count = count,
                        .smallest = !largest};
  shape.dims[last] = count;
  return pt_move_axis(pt_view(pt_best_positions(ranking), shape), last, axis);
}

/* A running count of the true elements gives each its slot in the result. */
pt_selection pt_positions_of_true(pt_tensor *mask) {
  pt_graph *graph = mask->graph;
  pt_index each = pt_axes(graph, mask->shape);
  pt_expr *holds = pt_load(mask, each), *before = pt_affine(each.at[0], 1, -1);
  pt_tensor *totals = pt_tensor_create(graph, PT_I32, mask->shape);
  pt_update_tensor(totals, pt_convert(mask, PT_I32),
                   (pt_update){.domain = mask->shape,
                               .target = each,
                               .condition = pt_le(pt_position(graph, 0), before)},
                   pt_add(pt_load(totals, PT_AT(before)), pt_load(totals, each)));

  pt_tensor *positions = pt_tensor_create(graph, PT_I32, mask->shape);
  pt_expr *slot = pt_with(PT_OP_SUB, pt_load(totals, each), 1);
  pt_update_tensor(positions, pt_compute(PT_I32, mask->shape, pt_position(graph, 0)),
                   (pt_update){.domain = mask->shape, .target = PT_AT(slot), .condition = holds},
                   each.at[0]);
  /* The clamps change nothing, but tell later rules the ranges. */
  int64_t extent = mask->shape.dims[0];
  pt_expr *count = pt_load(totals, PT_AT(pt_position(graph, extent - 1)));
  return (pt_selection){
      .positions = pt_compute(PT_I32, mask->shape, pt_with(PT_OP_MAX, pt_load(positions, each), 0)),
      .count = pt_compute(PT_I32, (pt_shape){0},
                          pt_with(PT_OP_MIN, pt_with(PT_OP_MAX, count, 0), extent))};
}
