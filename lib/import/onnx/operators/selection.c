/* Operators that pick elements by their values. Most give a tensor of bounded size. */
#include "import/onnx/bounded.h"

#include "ops/activation.h"
#include "ops/movement.h"
#include "ops/reduction.h"
#include "ops/selection.h"
#include "support/arithmetic.h"

static pt_tensor *flattened(pt_tensor *x) { return pt_view(x, PT_SHAPE(pt_tensor_count(x))); }

static void import_top(pt_onnx_node *node) {
  pt_tensor *x = pt_onnx_input(node, 0);
  int axis = pt_resolve_axis(node->ctx, pt_onnx_int(node, "axis", -1), x->shape.rank);
  pt_onnx_list count = pt_onnx_moved_ints(node, "k", 1, 10);
  if (count.count != 1)
    pt_fail(node->ctx, "k must be one number");
  pt_tensor *positions = pt_top_positions(x, axis, count.items[0], pt_onnx_int(node, "largest", 1));
  pt_index from = pt_axes(node->graph, positions->shape);
  pt_expr *position = pt_with(PT_OP_MAX, pt_load(positions, from), 0);
  from.at[axis] = position;
  pt_onnx_output(node, 0, pt_reindex(x, positions->shape, from));
  pt_onnx_output(node, 1, pt_compute(PT_I64, positions->shape, position));
}

/* Whether the element is true, and among the valid ones if x is itself of bounded size. */
static pt_selection select_true(const pt_onnx_node *node, pt_tensor *x) {
  pt_index at = pt_axes(node->graph, x->shape);
  pt_expr *holds = pt_cast(PT_BOOL, pt_load(x, at));
  for (int i = 0; i < at.rank; i++)
    holds = pt_and(holds, pt_lt(at.at[i], pt_onnx_extent(node, x, i)));
  return pt_positions_of_true(flattened(pt_compute(PT_BOOL, x->shape, holds)));
}

static pt_expr *pick(pt_index choices, pt_expr *which) {
  pt_expr *picked = pt_position(which->graph, 0);
  for (int i = 0; i < choices.rank; i++)
    picked = i ? pt_select(pt_with(PT_OP_EQ, which, i), choices.at[i], picked) : choices.at[0];
  return picked;
}

static void import_nonzero(pt_onnx_node *node) {
  pt_tensor *x = pt_onnx_input(node, 0);
  pt_selection chosen = select_true(node, x);
  pt_shape shape = PT_SHAPE(x->shape.rank, pt_tensor_count(x));
  pt_index at = pt_axes(node->graph, shape);
  pt_index place = pt_unflatten_index(x->shape, pt_load(chosen.positions, PT_AT(at.at[1])));
  pt_onnx_output_bounded(node, 0, pt_compute(PT_I64, shape, pick(place, at.at[0])),
                         (pt_onnx_bound){.count = chosen.count, .axis = 1});
}

/* Input 0 and its axis; without one, the elements in a row. */
static pt_tensor *along_axis(const pt_onnx_node *node, int *axis) {
  pt_tensor *x = pt_onnx_input(node, 0);
  if (pt_onnx_bound_of(node->scope->model, x))
    pt_fail(node->ctx, "the size of input 0 depends on the data, which is not supported here");
  if (!pt_onnx_has(node, "axis"))
    x = flattened(x);
  *axis = pt_resolve_axis(node->ctx, pt_onnx_int(node, "axis", 0), x->shape.rank);
  return x;
}

static void import_compress(pt_onnx_node *node) {
  int axis;
  pt_tensor *x = along_axis(node, &axis), *condition = pt_onnx_input_of_rank(node, 1, 1, 1);
  pt_selection chosen = select_true(node, condition);
  pt_onnx_output_bounded(node, 0, pt_gather(x, chosen.positions, axis, 0),
                         (pt_onnx_bound){.count = chosen.count, .axis = axis});
}

/* Compares two rows of a matrix, as words are: -1, 0 or 1, in the type of a position. */
static pt_expr *compare_rows(pt_tensor *rows, pt_expr *a, pt_expr *b) {
  pt_graph *graph = rows->graph;
  int64_t width = rows->shape.dims[1];
  pt_expr *column = pt_counter(graph, 1, width), *first[2];
  for (int side = 0; side < 2; side++) {
    pt_expr *x = pt_load(rows, PT_AT(side ? b : a, column)),
            *y = pt_load(rows, PT_AT(side ? a : b, column));
    pt_expr *less = pt_sorts_before(x, y);
    first[side] =
        pt_reduce(PT_OP_REDUCE_MIN, column, pt_select(less, column, pt_position(graph, width)));
  }
  return pt_clamp(pt_sub(first[0], first[1]), pt_position(graph, -1), pt_position(graph, 1));
}

static pt_tensor *count_where(pt_shape shape, pt_expr *counter, pt_expr *condition) {
  return pt_compute(PT_I64, shape,
                    pt_reduce(PT_OP_REDUCE_SUM, counter, pt_cast(PT_I32, condition)));
}

/* Each slice is compared with every other, which needs no sorted copy. */
static void import_unique(pt_onnx_node *node) {
  int axis;
  pt_tensor *x = along_axis(node, &axis);
  pt_shape line = PT_SHAPE(x->shape.dims[axis]);
  int64_t width = pt_shape_count(pt_squeezed_shape(x->shape, 1U << axis));
  pt_tensor *rows = pt_view(pt_move_axis(x, axis, 0), PT_SHAPE(line.dims[0], width));
  pt_expr *own = pt_axes(node->graph, line).at[0],
          *other = pt_counter(node->graph, 0, line.dims[0]);
  pt_expr *order = compare_rows(rows, other, own);
  pt_tensor *first = pt_compute(
      PT_I32, line,
      pt_reduce(PT_OP_REDUCE_MIN, other, pt_select(pt_with(PT_OP_EQ, order, 0), other, own)));
  pt_expr *leader = pt_cast(PT_INDEX, pt_load(first, PT_AT(own)));
  pt_expr *other_leads = pt_eq(pt_cast(PT_INDEX, pt_load(first, PT_AT(other))), other);
  pt_expr *in_front =
      pt_onnx_int(node, "sorted", 1) ? pt_with(PT_OP_LT, order, 0) : pt_lt(other, leader);
  pt_tensor *ranks = count_where(line, other, pt_and(other_leads, in_front));

  pt_expr *is_member = pt_eq(pt_cast(PT_INDEX, pt_load(ranks, PT_AT(other))), own);
  pt_tensor *leaders = pt_compute(
      PT_I64, line,
      pt_reduce(PT_OP_REDUCE_MIN, other,
                pt_select(is_member, other, pt_position(node->graph, line.dims[0] - 1))));
  pt_tensor *count = pt_convert(count_where((pt_shape){0}, other, other_leads), PT_I32);
  pt_onnx_output_bounded(node, 0, pt_gather(x, leaders, axis, 0),
                         (pt_onnx_bound){.count = count, .axis = axis});
  pt_onnx_output_bounded(node, 1, leaders, (pt_onnx_bound){.count = count, .axis = 0});
  pt_onnx_output(node, 2, ranks);
  pt_onnx_output_bounded(node, 3, count_where(line, other, is_member),
                         (pt_onnx_bound){.count = count, .axis = 0});
}

static pt_expr *ordered_corners(const pt_onnx_node *node, pt_tensor *boxes) {
  pt_index at = pt_axes(node->graph, boxes->shape);
  pt_expr *is_low = pt_with(PT_OP_LT, at.at[2], 2), *axis = pt_with(PT_OP_REM, at.at[2], 2);
  pt_expr *a = pt_load(boxes, PT_AT(at.at[0], at.at[1], axis));
  pt_expr *b = pt_load(boxes, PT_AT(at.at[0], at.at[1], pt_affine(axis, 1, 2)));
  return pt_onnx_int(node, "center_point_box", 0)
             ? pt_select(is_low, pt_sub(a, pt_scale(b, 0.5)), pt_add(a, pt_scale(b, 0.5)))
             : pt_select(is_low, pt_min(a, b), pt_max(a, b));
}

/* Over [batch x classes, boxes]. */
static pt_expr *is_eligible(const pt_onnx_node *node, pt_tensor *scores, pt_shape rows) {
  pt_index at = pt_unflatten_index(scores->shape,
                                   pt_flatten_index(node->graph, rows, pt_axes(node->graph, rows)));
  pt_expr *score = pt_load(scores, at), *eligible = pt_integer(node->graph, PT_BOOL, true);
  if (pt_onnx_optional(node, 4))
    eligible = pt_lt(pt_onnx_scalar(node, 4, NULL), score);
  for (int i = 0; i < at.rank; i++)
    eligible = pt_and(eligible, pt_lt(at.at[i], pt_onnx_extent(node, scores, i)));
  return eligible;
}

static void import_suppression(pt_onnx_node *node) {
  enum { ALL_THREE_AXES = 0x7 };
  pt_graph *graph = node->graph;
  pt_tensor *boxes = pt_onnx_input(node, 0), *scores = pt_onnx_input_of_rank(node, 1, 3, 3);
  const int64_t *dims = scores->shape.dims;
  pt_onnx_expect_shape(boxes, PT_SHAPE(dims[0], dims[2], 4), "input 'boxes'");
  pt_expr *wanted = pt_cast(PT_INDEX, pt_onnx_scalar(node, 2, pt_position(graph, 0)));
  pt_ranking ranking = {.scores = pt_view(scores, PT_SHAPE(dims[0] * dims[1], dims[2])),
                        .count = pt_clamp64((int64_t)wanted->range.high, 0, dims[2])};
  ranking.eligible = is_eligible(node, scores, ranking.scores->shape);
  ranking.boxes = boxes;
  ranking.corners = ordered_corners(node, boxes);
  ranking.max_overlap = pt_onnx_scalar(node, 3, pt_real(graph, PT_F32, 0));
  pt_tensor *kept = pt_view(pt_best_positions(ranking), PT_SHAPE(dims[0], dims[1], ranking.count));

  pt_index slot = pt_axes(graph, kept->shape);
  pt_expr *is_filled = pt_not(pt_with(PT_OP_LT, pt_load(kept, slot), 0));
  pt_expr *is_chosen = pt_and(is_filled, pt_lt(slot.at[2], wanted));
  pt_shape shape = PT_SHAPE(pt_tensor_count(kept), 3);
  pt_index at = pt_axes(graph, shape);
  /* A row's choices stand at its front, so only those of several rows have gaps to close. */
  pt_expr *place = at.at[0];
  pt_tensor *count;
  if (dims[0] * dims[1] == 1) {
    count = pt_compute(
        PT_I32, (pt_shape){0},
        pt_reduce_axes(PT_OP_REDUCE_SUM, pt_cast(PT_I32, is_chosen), kept->shape, ALL_THREE_AXES));
  } else {
    pt_selection chosen = select_true(node, pt_compute(PT_BOOL, kept->shape, is_chosen));
    place = pt_load(chosen.positions, PT_AT(place));
    count = chosen.count;
  }
  slot = pt_unflatten_index(kept->shape, place);
  slot.at[2] = pt_cast(PT_INDEX, pt_with(PT_OP_MAX, pt_load(kept, slot), 0));
  pt_onnx_output_bounded(node, 0, pt_compute(PT_I64, shape, pick(slot, at.at[1])),
                         (pt_onnx_bound){.count = count, .axis = 0});
}

static const pt_onnx_operator operators[] = {
    {"Compress", import_compress, 2, "axis", 0},
    {"NonMaxSuppression", import_suppression, 5, "center_point_box", 0},
    {"NonZero", import_nonzero, 1, "", 0},
    {"TopK", import_top, 2, "axis k largest sorted", 0},
    {"Unique", import_unique, 1, "axis sorted", 0},
};

PT_ONNX_FAMILY(pt_onnx_selections, "Selection", "ai.onnx", operators);
