/* Each step bounds the offset from both sides, by amounts that are linear in the multiplier. The
 * room between the tightest bounds is therefore concave in the multiplier, and bisection on its
 * slope finds the most. */
#include "requantize/staircase.h"

#include "support/arithmetic.h"

/* distance * multiplier + offset is at least, or at most, `value`. */
typedef struct {
  int64_t distance, value;
} offset_bound;

/* The sums that share one offset. */
typedef struct {
  offset_bound least[PT_MAX_STEPS + 3], most[PT_MAX_STEPS + 3];
  int least_count, most_count;
} pivot_side;

typedef struct {
  int64_t offset, slack, slope;
} offset_room;

/* On the rising line that counts steps from the origin. */
typedef struct {
  int shift;
  int64_t origin, pivot;
  /* No clamp comes to the line's help before the first step, after the last. */
  bool open_first, open_last;
  pivot_side upper, lower; /* from the pivot on, and below it */
} line_problem;

static void require_at_least(line_problem *problem, int64_t sum, int64_t steps) {
  pivot_side *s = sum < problem->pivot ? &problem->lower : &problem->upper;
  s->least[s->least_count++] =
      (offset_bound){.distance = sum - problem->origin, .value = steps << problem->shift};
}

static void require_at_most(line_problem *problem, int64_t sum, int64_t steps) {
  pivot_side *s = sum < problem->pivot ? &problem->lower : &problem->upper;
  s->most[s->most_count++] = (offset_bound){.distance = sum - problem->origin,
                                            .value = ((steps + 1) << problem->shift) - 1};
}

/* A tight line needs no clamp from the origin to the last step. */
static void pose(line_problem *problem, const pt_steps *steps, bool is_split, bool is_tight) {

  problem->pivot = is_split ? steps->pivot : INT64_MIN;
  problem->upper.least_count = problem->upper.most_count = 0;
  problem->lower.least_count = problem->lower.most_count = 0;
  for (int i = 0; i < steps->count; i++) {
    require_at_most(problem, steps->thresholds[i] - 1, i);
    require_at_least(problem, steps->thresholds[i], i + 1);
  }
  if (is_tight || problem->open_first)
    require_at_least(problem, problem->open_first ? steps->first : problem->origin, 0);
  if (is_tight || problem->open_last)
    require_at_most(problem, problem->open_last ? steps->last : steps->thresholds[steps->count - 1],
                    steps->count);
  if (is_split) {
    int64_t before = pt_steps_value(steps, problem->pivot - 1),
            after = pt_steps_value(steps, problem->pivot);
    require_at_most(problem, problem->pivot - 1, (before - steps->level) * steps->direction);
    require_at_least(problem, problem->pivot, (after - steps->level) * steps->direction);
  }
}

static offset_room room_of(const line_problem *problem, const pivot_side *s, int64_t multiplier) {
  int64_t low = INT64_MIN, high = INT64_MAX, low_distance = 0, high_distance = 0;
  for (int i = 0; i < s->least_count; i++) {
    int64_t offset = s->least[i].value - s->least[i].distance * multiplier;
    if (offset > low) {
      low = offset;
      low_distance = s->least[i].distance;
    }
  }
  for (int i = 0; i < s->most_count; i++) {
    int64_t offset = s->most[i].value - s->most[i].distance * multiplier;
    if (offset < high) {
      high = offset;
      high_distance = s->most[i].distance;
    }
  }
  /* A side of one flat stretch is bounded one way only. */
  int64_t level = (INT64_C(1) << problem->shift) - 1;
  if (s->least_count == 0 || s->most_count == 0)
    return (offset_room){.offset = s->least_count ? low : high - level, .slack = level};
  return (offset_room){.offset = low, .slack = high - low, .slope = low_distance - high_distance};
}

static bool solve(line_problem *problem, const pt_steps *steps, bool is_split, bool is_tight,
                  pt_line *line) {
  pose(problem, steps, is_split, is_tight);
  int64_t span = (int64_t)steps->thresholds[steps->count - 1] - steps->thresholds[0];
  int64_t rise = (int64_t)(steps->count - 1) << problem->shift;
  /* A second offset moves the steps on its side by a few sums. */
  int64_t play = is_split ? pt_clamp64(span / 2, 1, 4) : 1;
  int64_t low = rise / (span + play);
  int64_t high = span > 1 ? rise / (span - play) + 1 : (int64_t)steps->count << problem->shift;
  /* This also keeps every product below within 64 bits. */
  int64_t flat =
      pt_max64(problem->open_first ? problem->origin - steps->first : 0,
               problem->open_last ? steps->last - steps->thresholds[steps->count - 1] : 0);
  if (flat > 0)
    high = pt_min64(high, (INT64_C(2) << problem->shift) / flat);

  int64_t best = -1;
  while (low <= high) {
    int64_t multiplier = low + (high - low) / 2;
    offset_room upper = room_of(problem, &problem->upper, multiplier);
    offset_room lower = is_split ? room_of(problem, &problem->lower, multiplier) : upper;
    offset_room least = lower.slack < upper.slack ? lower : upper;
    if (least.slack > best) {
      best = least.slack;
      *line = (pt_line){.shift = problem->shift,
                        .multiplier = multiplier,
                        .origin = problem->origin,
                        .offset = upper.offset,
                        .slack = upper.slack,
                        .is_split = is_split,
                        .lower_offset = lower.offset,
                        .lower_slack = lower.slack};
    }
    if (least.slope > 0)
      low = multiplier + 1;
    else
      high = multiplier - 1;
  }
  return best >= 0;
}

/* -(x >> shift) is (2^shift - 1 - x) >> shift. */
static void mirror(pt_line *line) {
  int64_t ones = (INT64_C(1) << line->shift) - 1;
  line->multiplier = -line->multiplier;
  line->offset = ones - line->offset - line->slack;
  line->lower_offset = ones - line->lower_offset - line->lower_slack;
}

bool pt_fit_clamped_line(const pt_steps *steps, int shift, bool may_split, int64_t low,
                         int64_t high, pt_line *line) {
  assert(shift >= 0 && shift <= PT_MAX_LINE_SHIFT);
  if (steps->count == 0) {
    int64_t slack = (INT64_C(1) << shift) - 1;
    *line = (pt_line){.shift = shift, .origin = steps->first, .slack = slack, .lower_slack = slack};
    return true;
  }
  line_problem problem;
  problem.shift = shift;
  problem.open_first = steps->level != (steps->direction > 0 ? low : high);
  problem.open_last =
      steps->level + steps->direction * steps->count != (steps->direction > 0 ? high : low);
  problem.origin = (int64_t)steps->thresholds[0] - 1;
  may_split &= steps->pivot > problem.origin && steps->pivot <= steps->thresholds[steps->count - 1];
  /* Rather a tight line than not, and then rather one offset than two. */
  bool is_found = solve(&problem, steps, false, true, line) ||
                  (may_split && solve(&problem, steps, true, true, line)) ||
                  solve(&problem, steps, false, false, line) ||
                  (may_split && solve(&problem, steps, true, false, line));
  if (is_found && steps->direction < 0)
    mirror(line);
  return is_found;
}

bool pt_fit_line(const pt_steps *steps, int shift, bool may_split, pt_line *line) {
  int64_t end = steps->level + steps->direction * steps->count;
  return pt_fit_clamped_line(steps, shift, may_split, pt_min64(steps->level, end),
                             pt_max64(steps->level, end), line);
}
