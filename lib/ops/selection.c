#include "ops/selection.h"

#include "graph/traverse.h"
#include "ops/movement.h"
#include "support/arithmetic.h"

pt_expr *pt_sorts_before(pt_expr *a, pt_expr *b) {
  pt_expr *less = pt_lt(a, b);
  return pt_type_is_float(a->type) ? pt_or(less, pt_and(pt_eq(a, a), pt_not(pt_eq(b, b)))) : less;
}

static pt_expr *as_position(const pt_ranking *ranking, pt_expr *entry) {
  return pt_clamp(entry, pt_position(entry->graph, 0),
                  pt_position(entry->graph, ranking->scores->shape.dims[1] - 1));
}

static pt_expr *corner(const pt_ranking *ranking, pt_expr *row, pt_expr *box, int coordinate) {
  int64_t rows_each = ranking->scores->shape.dims[0] / pt_max64(ranking->boxes->shape.dims[0], 1);
  return pt_at(ranking->corners ? ranking->corners : pt_element(ranking->boxes),
               PT_AT(pt_with(PT_OP_DIV, row, rows_each), as_position(ranking, box),
                     pt_position(row->graph, coordinate)));
}

pt_expr *pt_box_overlap(const pt_ranking *ranking, pt_expr *row, pt_expr *a, pt_expr *b) {
  pt_expr *area_a = pt_like(corner(ranking, row, a, 0), 1), *area_b = area_a, *common = area_a;
  for (int axis = 0; axis < 2; axis++) {
    pt_expr *a0 = corner(ranking, row, a, axis), *a1 = corner(ranking, row, a, axis + 2);
    pt_expr *b0 = corner(ranking, row, b, axis), *b1 = corner(ranking, row, b, axis + 2);
    area_a = pt_mul(pt_sub(a1, a0), area_a);
    area_b = pt_mul(pt_sub(b1, b0), area_b);
    common = pt_mul(pt_with(PT_OP_MAX, pt_sub(pt_min(a1, b1), pt_max(a0, b0)), 0), common);
  }
  return pt_div(common, pt_sub(pt_add(area_a, area_b), common));
}

static pt_expr *overlaps(const pt_ranking *ranking, pt_expr *row, pt_expr *a, pt_expr *b) {
  pt_expr *overlap = pt_box_overlap(ranking, row, a, b);
  return pt_lt(pt_cast(overlap->type, ranking->max_overlap), overlap);
}

static pt_expr *is_position(pt_expr *entry) { return pt_not(pt_with(PT_OP_LT, entry, 0)); }

/* The better of two positions, or the earlier of equals. Either may be -1, for none. */
static pt_expr *winner(const pt_ranking *ranking, pt_expr *row, pt_expr *a, pt_expr *b) {
  pt_expr *early = pt_min(a, b), *late = pt_max(a, b);
  pt_expr *first = pt_load(ranking->scores, PT_AT(row, early)),
          *second = pt_load(ranking->scores, PT_AT(row, late));
  pt_expr *is_overtaken =
      ranking->smallest ? pt_sorts_before(second, first) : pt_sorts_before(first, second);
  return pt_select(pt_or(pt_with(PT_OP_LT, early, 0), is_overtaken), late, early);
}

/* The position if it takes part, or else -1. */
static pt_expr *entrant(const pt_ranking *ranking, pt_expr *row, pt_expr *position) {
  int64_t length = ranking->scores->shape.dims[1];
  pt_expr *takes_part = pt_with(PT_OP_LT, position, length);
  if (ranking->eligible)
    takes_part =
        pt_and(takes_part, pt_at(ranking->eligible, PT_AT(row, as_position(ranking, position))));
  return pt_select(takes_part, position, pt_like(position, -1));
}

/* A knockout tournament finds the best, and then each next best by replaying the matches of the one
 * before. A row of the work holds the candidate at hand, the matches, and the choices. Match m is
 * between the winners of 2m and 2m + 1, and those of the first round are between neighbours:
 *
 *   scores  5 9 2 7 8 1 3 4      work  | . | 1 | 1 4 | 1 3 4 7 | -1 -1 -1 |   at the start
 *                                      | 1 | 4 | 3 4 | 0 3 4 7 |  1 -1 -1 |   after one choice */
typedef struct {
  const pt_ranking *ranking;
  int64_t pairs; /* the matches of the first round, and where they start */
  pt_tensor *work;
  pt_expr *row;
} tournament;

static pt_expr *entry(const tournament *t, pt_expr *slot) {
  return pt_cast(PT_INDEX, pt_load(t->work, PT_AT(t->row, slot)));
}

static pt_expr *entry_at(const tournament *t, int64_t slot) {
  return entry(t, pt_position(t->row->graph, slot));
}

static pt_expr *play(const tournament *t, pt_expr *match) {
  return winner(t->ranking, t->row, entry(t, pt_affine(match, 2, 0)),
                entry(t, pt_affine(match, 2, 1)));
}

static void play_first_round(tournament *t) {
  const pt_ranking *ranking = t->ranking;
  pt_graph *graph = t->row->graph;
  int64_t rows = ranking->scores->shape.dims[0];
  pt_shape shape = PT_SHAPE(rows, 2 * t->pairs + ranking->count);
  pt_expr *pair = pt_with(PT_OP_SUB, pt_axes(graph, shape).at[1], t->pairs);
  pt_expr *inside = pt_clamp(pair, pt_position(graph, 0), pt_position(graph, t->pairs - 1));
  pt_expr *best = winner(ranking, t->row, entrant(ranking, t->row, pt_affine(inside, 2, 0)),
                         entrant(ranking, t->row, pt_affine(inside, 2, 1)));
  t->work = pt_compute(
      ranking->scores->shape.dims[1] <= INT16_MAX ? PT_I16 : PT_I32, shape,
      pt_select(pt_inside(graph, PT_SHAPE(t->pairs), PT_AT(pair)), best, pt_like(best, -1)));
}

/* Returns the work so far. Rules from here on see it as the next update changes it. */
static pt_tensor *begin_update(tournament *t) {
  pt_tensor *before = t->work;
  t->work = pt_tensor_create(before->graph, before->type, before->shape);
  return before;
}

static void play_later_rounds(tournament *t) {
  pt_tensor *before = begin_update(t);
  pt_shape domain = PT_SHAPE(before->shape.dims[0], t->pairs - 1);
  pt_expr *match = pt_affine(pt_axes(before->graph, domain).at[1], -1, t->pairs - 1);
  pt_expr *has_entrant =
      is_position(pt_and(entry(t, pt_affine(match, 2, 0)), entry(t, pt_affine(match, 2, 1))));
  pt_update_tensor(
      t->work, before,
      (pt_update){.domain = domain, .target = PT_AT(t->row, match), .condition = has_entrant},
      play(t, match));
}

/* What some of an update's steps do. */
typedef struct {
  pt_expr *condition, *slot, *value;
} action;

static action before_step(pt_expr *step, int64_t border, action early, action late) {
  pt_expr *is_early = pt_with(PT_OP_LT, step, border);
  return (action){.condition = pt_select(is_early, early.condition, late.condition),
                  .slot = pt_select(is_early, early.slot, late.slot),
                  .value = pt_select(is_early, early.value, late.value)};
}

/* The candidate's neighbour takes its place, unless that has had its turn. */
static action withdraw(const tournament *t, pt_expr *candidate, pt_expr *first_match) {
  pt_expr *neighbour = entrant(t->ranking, t->row, pt_with(PT_OP_XOR, candidate, 1));
  pt_expr *is_waiting = pt_eq(winner(t->ranking, t->row, candidate, neighbour), candidate);
  return (action){.condition = pt_integer(candidate->graph, PT_BOOL, true),
                  .slot = first_match,
                  .value = pt_select(is_waiting, neighbour, pt_like(neighbour, -1))};
}

/* The candidate passes the choices one by one. It stops at one that overlaps it, or else takes the
 * first free slot. */
static action pass_choice(const tournament *t, pt_expr *candidate, pt_expr *slot) {
  pt_expr *choice = entry(t, slot), *is_free = pt_with(PT_OP_LT, choice, 0);
  pt_expr *has_slot = pt_eq(entry(t, pt_with(PT_OP_SUB, slot, 1)), candidate);
  pt_expr *passes = pt_or(is_free, pt_not(overlaps(t->ranking, t->row, choice, candidate)));
  return (action){.condition = pt_and(pt_not(has_slot), passes),
                  .slot = slot,
                  .value = pt_select(is_free, candidate, choice)};
}

/* Each round takes the winner out of the tournament. Without boxes, every winner is a choice. */
static void take_winners(tournament *t) {
  const pt_ranking *ranking = t->ranking;
  pt_tensor *before = begin_update(t);
  pt_graph *graph = before->graph;
  int64_t choices = 2 * t->pairs, replays = 0;
  while ((choices - 1) >> replays > 1)
    replays++;
  int64_t match_steps = 2 + replays;
  pt_shape domain = ranking->boxes ? PT_SHAPE(before->shape.dims[0], ranking->scores->shape.dims[1],
                                              match_steps + ranking->count)
                                   : PT_SHAPE(before->shape.dims[0], ranking->count, match_steps);
  pt_index at = pt_axes(graph, domain);
  pt_expr *step = at.at[2];
  pt_expr *slot = ranking->boxes ? pt_position(graph, 0) : pt_with(PT_OP_ADD, at.at[1], choices);
  pt_expr *candidate = pt_with(PT_OP_MAX, entry(t, slot), 0);
  pt_expr *first_match = pt_with(PT_OP_ADD, pt_with(PT_OP_SHR, candidate, 1), t->pairs);
  pt_expr *level =
      pt_clamp(pt_with(PT_OP_SUB, step, 1), pt_position(graph, 0), pt_position(graph, replays));
  /* Some winners have one match fewer. They play the final twice. */
  pt_expr *match = pt_with(PT_OP_MAX, pt_binary(PT_OP_SHR, first_match, level), 1);
  pt_expr *has_room = pt_with(PT_OP_LT, entry_at(t, choices + ranking->count - 1), 0);

  action all = {
      .condition = pt_integer(graph, PT_BOOL, true), .slot = match, .value = play(t, match)};
  if (ranking->boxes)
    all = before_step(step, match_steps, all,
                      pass_choice(t, candidate, pt_with(PT_OP_ADD, step, choices - match_steps)));
  all = before_step(step, 2, withdraw(t, candidate, first_match), all);
  action take_winner = {.condition = pt_and(is_position(entry_at(t, 1)), has_room),
                        .slot = slot,
                        .value = entry_at(t, 1)};
  all = before_step(step, 1, take_winner, all);
  pt_update update = {.domain = domain,
                      .target = PT_AT(t->row, all.slot),
                      .condition = all.condition,
                      .ends_early = true};
  pt_update_tensor(t->work, before, update, all.value);
}

pt_tensor *pt_best_positions(pt_ranking ranking) {
  pt_graph *graph = ranking.scores->graph;
  int64_t rows = ranking.scores->shape.dims[0], length = ranking.scores->shape.dims[1];
  if (rows == 0 || length == 0 || ranking.count == 0)
    return pt_compute(PT_I16, PT_SHAPE(rows, ranking.count), pt_position(graph, -1));
  tournament t = {
      .ranking = &ranking, .pairs = pt_ceil_div64(length, 2), .row = pt_axis(graph, 0, rows)};
  play_first_round(&t);
  if (t.pairs > 1)
    play_later_rounds(&t);
  take_winners(&t);
  return pt_slice_axis(t.work, 1, 2 * t.pairs, ranking.count);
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
