/* The largest elements, and non-maximum suppression. Of equal scores the earlier comes first. */
#include "import/tflite/operators/selection.h"

#include "import/inputs.h"
#include "import/tflite/quantized/scaled.h"
#include "interpret/interpret.h"
#include "ops/loop.h"
#include "ops/movement.h"
#include "ops/reduction.h"
#include "support/arithmetic.h"

#include <math.h>

enum { BOXES, SCORES, MAX_COUNT, OVERLAP_THRESHOLD, SCORE_THRESHOLD, SIGMA };
enum { HARD_ONLY, MAY_BE_SOFT };

pt_tensor *pt_tflite_best_positions(const pt_tflite_op *op, pt_ranking ranking) {
  pt_tensor *scores = ranking.scores;
  if (!pt_tflite_keeps(op, scores) || scores->type != PT_F32 ||
      (ranking.boxes && ranking.max_overlap->op != PT_OP_CONSTANT))
    return pt_best_positions(ranking);
  if (ranking.eligible)
    scores = pt_compute(
        PT_F32, scores->shape,
        pt_select(ranking.eligible, pt_element(scores), pt_real(op->graph, PT_F32, -INFINITY)));
  pt_shape shape = PT_SHAPE(scores->shape.dims[0], pt_min64(ranking.count, scores->shape.dims[1]));
  pt_kept_operator kept = {.kind = PT_KEPT_RANKING,
                           .inputs = {scores, ranking.boxes},
                           .results = {pt_tensor_create(op->graph, PT_I32, shape)},
                           .max_overlap = ranking.boxes ? ranking.max_overlap->constant.f : 0,
                           .all_are_eligible = !ranking.eligible && !ranking.boxes};
  return pt_pad(pt_tflite_keep(op, kept), (int64_t[]){0, 0},
                (int64_t[]){0, ranking.count - shape.dims[1]}, PT_PAD_CONSTANT,
                pt_integer(op->graph, PT_I32, -1));
}

static void translate_top(const pt_tflite_op *op) {
  pt_tensor *x = pt_tflite_input(op, 0);
  int last = pt_resolve_axis(op->ctx, -1, x->shape.rank);
  int64_t length = x->shape.dims[last], count = pt_tflite_constant(op, 1, 1).at[0];
  if (count < 0 || count > length)
    pt_fail(op->ctx, "cannot take %" PRId64 " of %" PRId64 " elements", count, length);
  pt_tflite_tensor *positions = pt_tflite_result(op, 1);
  if (pt_type_is_float(positions->type) ||
      !pt_range_fits(pt_integer_range(0, pt_max64(length - 1, 0)), positions->type))
    pt_fail(op->ctx, "'%s' is %s, which does not hold the positions of %" PRId64 " elements",
            positions->name, pt_type_name(positions->type), length);
  pt_shape shape = pt_reduced_shape(x->shape, 1U << last);
  pt_tensor *rows = pt_view(x, PT_SHAPE(pt_shape_count(shape), length));
  pt_tensor *best = pt_tflite_best_positions(op, (pt_ranking){.scores = rows, .count = count});
  shape.dims[last] = count;
  positions->value = pt_view(pt_convert(best, positions->type), shape);
  pt_index from = pt_axes(op->graph, best->shape);
  from.at[1] = pt_element(best);
  pt_tflite_give(op, pt_view(pt_reindex(rows, best->shape, from), shape));
}

static pt_tensor *float_input(const pt_tflite_op *op, int index) {
  pt_tensor *x = pt_tflite_input(op, index);
  if (x->type != PT_F32)
    pt_tflite_refuse_type(op, op->inputs[index]);
  return x;
}

static pt_expr *float_scalar(const pt_tflite_op *op, int index) {
  pt_tensor *x = pt_view(float_input(op, index), (pt_shape){0});
  if (x->is_constant)
    pt_data(x);
  return pt_element(x);
}

/* [1, boxes, 4], as pt_ranking wants them. The file may give any two opposite corners. */
static pt_tensor *ordered_corners(pt_tensor *boxes) {
  pt_shape shape = PT_SHAPE(1, boxes->shape.dims[0], 4);
  pt_index at = pt_axes(boxes->graph, shape);
  pt_expr *axis = pt_with(PT_OP_REM, at.at[2], 2);
  pt_expr *one = pt_load(boxes, PT_AT(at.at[1], axis));
  pt_expr *other = pt_load(boxes, PT_AT(at.at[1], pt_with(PT_OP_ADD, axis, 2)));
  return pt_compute(
      PT_F32, shape,
      pt_select(pt_with(PT_OP_LT, at.at[2], 2), pt_min(one, other), pt_max(one, other)));
}

typedef struct {
  pt_ranking ranking;
  pt_expr *least_score, *sigma;
} suppression;

/* For each of the outputs' entries: a box or -1, and its score. */
typedef struct {
  pt_tensor *positions;
  pt_expr *score;
} choices;

static choices suppress_hard(const pt_tflite_op *op, const suppression *s) {
  pt_tensor *positions =
      pt_view(pt_tflite_best_positions(op, s->ranking), PT_SHAPE(s->ranking.count));
  pt_index place = PT_AT(pt_position(op->graph, 0), pt_element(positions));
  return (choices){.positions = positions, .score = pt_load(s->ranking.scores, place)};
}

/* The reference decays a score only once its box leads the queue. A positive score then falls back
 * to its place. A negative one rises, so its box keeps the lead that its first score gave it. */
static pt_tensor *queue_priorities(const suppression *s, pt_tensor *decayed) {
  pt_expr *first = pt_element(s->ranking.scores), *now = pt_element(decayed);
  return pt_compute(PT_F32, decayed->shape, pt_select(pt_lt(first, now), first, now));
}

/* Takes the best box, and decays the others' scores by their overlap with it. The score of a box
 * that is out of the running is -inf. */
static void take_best_box(pt_step *step, void *user) {
  const suppression *s = user;
  pt_tensor *scores = step->carried[0];
  pt_expr *row = pt_position(step->graph, 0), *box = pt_axes(step->graph, scores->shape).at[1];
  pt_tensor *leader =
      pt_arg_extreme(queue_priorities(s, scores), PT_OP_REDUCE_MAX, 1, false, PT_I32);
  pt_expr *best = pt_cast(PT_INDEX, pt_element(leader));
  pt_expr *top = pt_load(scores, PT_AT(row, best)), *out = pt_like(top, -INFINITY);
  pt_expr *position = pt_select(pt_lt(out, top), best, pt_like(best, -1));
  pt_step_collect(step, pt_compute(PT_I32, (pt_shape){0}, position), PT_FORWARD);
  pt_step_collect(step, pt_compute(PT_F32, (pt_shape){0}, top), PT_FORWARD);

  /* Two empty boxes give 0 / 0. */
  pt_expr *overlap = pt_box_overlap(&s->ranking, row, best, box);
  overlap = pt_select(pt_eq(overlap, overlap), overlap, pt_like(overlap, 0));
  pt_expr *exponent = pt_mul(pt_mul(pt_div(pt_like(top, -0.5), s->sigma), overlap), overlap);
  pt_expr *decayed = pt_mul(pt_element(scores), pt_unary(PT_OP_EXP, exponent));
  pt_expr *stays = pt_and(pt_le(overlap, s->ranking.max_overlap), pt_lt(s->least_score, decayed));
  step->carried[0] = pt_compute(PT_F32, scores->shape,
                                pt_select(pt_and(stays, pt_not(pt_eq(box, best))), decayed, out));
}

static choices suppress_soft(const pt_tflite_op *op, suppression *s) {
  pt_tensor *scores = s->ranking.scores;
  scores = pt_compute(
      PT_F32, scores->shape,
      pt_select(s->ranking.eligible, pt_element(scores), pt_real(op->graph, PT_F32, -INFINITY)));
  pt_loop_results results =
      pt_build_loop(op->graph, (pt_loop_description){.steps = s->ranking.count,
                                                     .carried_count = 1,
                                                     .initial = &scores,
                                                     .step = take_best_box,
                                                     .user = s});
  return (choices){.positions = results.collected[0], .score = pt_element(results.collected[1])};
}

static suppression read_suppression(const pt_tflite_op *op) {
  pt_tensor *boxes = float_input(op, BOXES), *scores = float_input(op, SCORES);
  int64_t length = pt_tensor_count(scores), count = pt_tflite_constant(op, MAX_COUNT, 1).at[0];
  if (!pt_shape_equal(boxes->shape, PT_SHAPE(length, 4)) || count < 0)
    pt_fail(op->ctx, "cannot choose %" PRId64 " of boxes %s by scores %s", count,
            pt_shape_text(op->ctx, boxes->shape), pt_shape_text(op->ctx, scores->shape));
  scores = pt_view(scores, PT_SHAPE(1, length));
  pt_expr *least = float_scalar(op, SCORE_THRESHOLD);
  /* The reference also suppresses at the threshold itself, so the limit is the float below it. */
  pt_expr *limit = pt_mul(float_scalar(op, OVERLAP_THRESHOLD), pt_like(least, 1 - 0x1p-24));
  suppression s = {.ranking = {.scores = scores,
                               .eligible = pt_lt(least, pt_element(scores)),
                               .count = count,
                               .boxes = ordered_corners(boxes),
                               .max_overlap = limit},
                   .least_score = least,
                   .sigma = pt_like(least, 0)};
  if (op->kind->variant == MAY_BE_SOFT) {
    pt_require_constant(float_input(op, SIGMA), "the sigma of soft suppression");
    s.sigma = float_scalar(op, SIGMA);
    if (!(s.sigma->constant.f >= 0))
      pt_fail(op->ctx, "sigma is %g, but must not be negative", s.sigma->constant.f);
  }
  return s;
}

/* The outputs are the positions, in V5 their scores, and their number. Zeros fill the first two. */
static void translate_suppression(const pt_tflite_op *op) {
  suppression s = read_suppression(op);
  bool is_soft = s.sigma->constant.f > 0 && s.ranking.count > 0 && pt_tensor_count(s.ranking.boxes);
  choices found = is_soft ? suppress_soft(op, &s) : suppress_hard(op, &s);
  pt_shape shape = found.positions->shape;
  pt_expr *position = pt_element(found.positions);
  pt_expr *is_valid = pt_not(pt_with(PT_OP_LT, position, 0));
  pt_tflite_compute(op, shape, pt_with(PT_OP_MAX, position, 0));
  bool gives_scores = op->kind->variant == MAY_BE_SOFT;
  if (gives_scores)
    pt_tflite_result(op, 1)->value =
        pt_compute(PT_F32, shape, pt_select(is_valid, found.score, pt_like(found.score, 0)));
  pt_tflite_result(op, gives_scores ? 2 : 1)->value =
      pt_view(pt_reduced(PT_OP_REDUCE_SUM, pt_cast(PT_I32, is_valid), shape, 1), (pt_shape){0});
}

static const pt_tflite_operator operators[] = {
    {"TOPK_V2", translate_top, 0},
    {"NON_MAX_SUPPRESSION_V4", translate_suppression, HARD_ONLY},
    {"NON_MAX_SUPPRESSION_V5", translate_suppression, MAY_BE_SOFT},
};
PT_TFLITE_FAMILY(pt_tflite_selections, operators);
