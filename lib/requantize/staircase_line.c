/* Each step bounds the offset from both sides, by amounts that are linear in the multiplier. The
 * room between the tightest bounds is therefore concave in the multiplier, and bisection on its
 * slope finds the most. */
#include "requantize/staircase.h"

#include "support/arithmetic.h"

/* distance * multiplier + offset is at least, or at most, `value`. */
typedef struct {
  int64_t distance, value;
} bound;

/* The sums that share one offset. */
typedef struct {
  bound least[PT_MAX_STEPS + 3], most[PT_MAX_STEPS + 3];
  int least_count, most_count;
} side;

typedef struct {
  int64_t offset, slack, slope;
} room;

/* On the rising line that counts steps from the origin. */
typedef struct {
  int shift;
  int64_t origin, pivot;
  bool is_split;
  /* No clamp comes to the line's help before the first step, after the last. */
  bool open_first, open_last;
  side sides[2]; /* from the pivot on, and below it */
} problem;

static void require_at_least(problem *p, int64_t sum, int64_t steps) {
  side *s = &p->sides[sum < p->pivot];
  s->least[s->least_count++] = (bound){sum - p->origin, steps << p->shift};
}

static void require_at_most(problem *p, int64_t sum, int64_t steps) {
  side *s = &p->sides[sum < p->pivot];
  s->most[s->most_count++] = (bound){sum - p->origin, ((steps + 1) << p->shift) - 1};
}

/* A tight line needs no clamp from the origin to the last step. */
static void pose(problem *p, const pt_steps *steps, bool is_split, bool is_tight) {
  p->is_split = is_split;
  p->pivot = is_split ? steps->pivot : INT64_MIN;
  for (int i = 0; i < 2; i++)
    p->sides[i].least_count = p->sides[i].most_count = 0;
  for (int i = 0; i < steps->count; i++) {
    require_at_most(p, steps->thresholds[i] - 1, i);
    require_at_least(p, steps->thresholds[i], i + 1);
  }
  if (is_tight || p->open_first)
    require_at_least(p, p->open_first ? steps->first : p->origin, 0);
  if (is_tight || p->open_last)
    require_at_most(p, p->open_last ? steps->last : steps->thresholds[steps->count - 1],
                    steps->count);
  if (is_split) {
    int64_t before = pt_steps_value(steps, p->pivot - 1), after = pt_steps_value(steps, p->pivot);
    require_at_most(p, p->pivot - 1, (before - steps->level) * steps->direction);
    require_at_least(p, p->pivot, (after - steps->level) * steps->direction);
  }
}

static room room_of(const problem *p, const side *s, int64_t multiplier) {
  int64_t low = INT64_MIN, high = INT64_MAX, low_distance = 0, high_distance = 0;
  for (int i = 0; i < s->least_count; i++) {
    int64_t offset = s->least[i].value - s->least[i].distance * multiplier;
    low_distance = offset > low ? s->least[i].distance : low_distance;
    low = pt_max64(low, offset);
  }
  for (int i = 0; i < s->most_count; i++) {
    int64_t offset = s->most[i].value - s->most[i].distance * multiplier;
    high_distance = offset < high ? s->most[i].distance : high_distance;
    high = pt_min64(high, offset);
  }
  /* A side of one flat stretch is bounded one way only. */
  int64_t level = (INT64_C(1) << p->shift) - 1;
  if (s->least_count == 0 || s->most_count == 0)
    return (room){s->least_count ? low : high - level, level, 0};
  return (room){low, high - low, low_distance - high_distance};
}

static bool solve(const problem *p, const pt_steps *steps, pt_line *line) {
  int64_t span = (int64_t)steps->thresholds[steps->count - 1] - steps->thresholds[0];
  int64_t rise = (int64_t)(steps->count - 1) << p->shift;
  /* A second offset moves the steps on its side by a few sums. */
  int64_t play = p->is_split ? pt_clamp64(span / 2, 1, 4) : 1;
  int64_t low = rise / (span + play);
  int64_t high = span > 1 ? rise / (span - play) + 1 : (int64_t)steps->count << p->shift;
  /* This also keeps every product below within 64 bits. */
  int64_t flat = pt_max64(p->open_first ? p->origin - steps->first : 0,
                          p->open_last ? steps->last - steps->thresholds[steps->count - 1] : 0);
  high = flat > 0 ? pt_min64(high, (INT64_C(2) << p->shift) / flat) : high;
  bool is_split = p->is_split;
  int64_t best = -1;
  while (low <= high) {
    int64_t multiplier = low + (high - low) / 2;
    room upper = room_of(p, &p->sides[0], multiplier);
    room lower = is_split ? room_of(p, &p->sides[1], multiplier) : upper;
    room least = lower.slack < upper.slack ? lower : upper;
    if (least.slack > best) {
      best = least.slack;
      *line = (pt_line){p->shift,    multiplier, p->origin,    upper.offset,
                        upper.slack, is_split,   lower.offset, lower.slack};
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
  problem p;
  p.shift = shift;
  p.open_first = steps->level != (steps->direction > 0 ? low : high);
  p.open_last =
      steps->level + steps->direction * steps->count != (steps->direction > 0 ? high : low);
  p.origin = (int64_t)steps->thresholds[0] - 1;
  may_split &= steps->pivot > p.origin && steps->pivot <= steps->thresholds[steps->count - 1];
  for (int tight = 1; tight >= 0; tight--)
    for (int split = 0; split <= may_split; split++) {
      pose(&p, steps, split, tight);
      if (!solve(&p, steps, line))
        continue;
      if (steps->direction < 0)
        mirror(line);
      return true;
    }
  return false;
}

bool pt_fit_line(const pt_steps *steps, int shift, bool may_split, pt_line *line) {
  int64_t end = steps->level + steps->direction * steps->count;
  return pt_fit_clamped_line(steps, shift, may_split, pt_min64(steps->level, end),
                             pt_max64(steps->level, end), line);
}
