/* A rule's own bias and multiplier are tried first, since they tend to be alike across channels and
 * then take no room in the panel. Any other line through the steps is searched for. */
#include "requantize/scaling.h"

#include "graph/traverse.h"
#include "requantize/affine.h"
#include "requantize/staircase.h"
#include "support/arithmetic.h"

#include <math.h>
#include <stdlib.h>

enum { MULTIPLIER_MARGIN = 256 /* by which a line fitted anew for a lower shift may be steeper */ };
enum { BIAS_TRIALS = 1 << 18 /* for one channel; chosen by trial */ };

typedef struct {
  const pt_scaling *scaling;
  int64_t bias, multiplier, offset, shift;
} trial_terms;

/* The sums of one channel that the rule multiplies are sum + bias. */
typedef struct {
  int64_t bias, multiplier;
} rule_hint;

static int64_t product_of(const trial_terms *trial, int64_t sum) {
  int64_t biased = sum + trial->bias;
  int64_t rounding = trial->scaling->rounds ? INT64_C(1) << (PT_PRODUCT_SHIFT - 1) : 0;
  int64_t product = (biased * trial->multiplier + rounding) >> PT_PRODUCT_SHIFT;
  return trial->scaling->is_split && biased < 0 ? product - 1 : product;
}

static int64_t evaluate(const void *candidate, int64_t sum) {
  const trial_terms *trial = candidate;
  int64_t value = product_of(trial, sum) + trial->offset;
  if (value != (int32_t)value)
    return INT64_MIN;
  return pt_clamp64(value >> trial->shift, trial->scaling->low, trial->scaling->high);
}

static bool is_in_reach(const trial_terms *trial, const pt_steps *steps) {
  return trial->shift >= 0 && trial->shift <= PT_MAX_SCALING_SHIFT &&
         llabs(trial->multiplier) <= INT32_MAX &&
         llabs(steps->first + trial->bias) <= PT_MAX_BIASED_SUM &&
         llabs(steps->last + trial->bias) <= PT_MAX_BIASED_SUM;
}

static bool accept(const trial_terms *trial, const pt_steps *steps, pt_terms *terms) {
  /* The correction below zero would make a falling line rise for a moment. */
  bool is_monotone = trial->multiplier >= 0 || !trial->scaling->is_split;
  if (!is_monotone || !is_in_reach(trial, steps) || trial->offset != (int32_t)trial->offset ||
      !pt_steps_match(steps, evaluate, trial))
    return false;
  *terms = (pt_terms){.at = {[PT_TERM_BIAS] = (int32_t)trial->bias,
                             [PT_TERM_MULTIPLIER] = (int32_t)trial->multiplier,
                             [PT_TERM_OFFSET] = (int32_t)trial->offset,
                             [PT_TERM_SHIFT] = (int32_t)trial->shift}};
  return true;
}

/* Rounding to nearest makes the offset an odd multiple of half a step. */
static bool fit_hint(const pt_scaling *scaling, const pt_steps *steps, rule_hint hint,
                     pt_terms *terms) {
  if (hint.multiplier <= 0 || hint.multiplier > INT32_MAX || steps->direction < 0)
    return false;
  trial_terms trial = {.scaling = scaling, .bias = hint.bias, .multiplier = hint.multiplier};
  while (trial.multiplier < 1 << 30)
    trial.multiplier *= 2;
  if (!is_in_reach(&trial, steps))
    return false;
  int64_t sum = steps->count ? steps->thresholds[0] : steps->first;
  int64_t span = steps->count ? steps->thresholds[steps->count - 1] - sum : 0;
  int guess = 0;
  if (span > 0)
    guess = (int)lround(log2((double)span * (double)trial.multiplier / (steps->count - 1))) -
            PT_PRODUCT_SHIFT;
  /* A few steps tell too little of the slope, so then every greater shift is tried too. */
  enum { FEW_STEPS = 8 };
  int64_t last_shift =
      steps->count > FEW_STEPS ? pt_min64(guess, PT_MAX_SCALING_SHIFT) : PT_MAX_SCALING_SHIFT;
  for (trial.shift = pt_max64(guess, 0); trial.shift <= last_shift; trial.shift++) {
    int64_t step = INT64_C(1) << trial.shift;
    int64_t zero =
        pt_steps_value(steps, sum) - ((product_of(&trial, sum) + step / 2) >> trial.shift);
    trial.offset = zero * step + step / 2;
    if (accept(&trial, steps, terms))
      return true;
  }
  return false;
}

/* The line's offset has 31 more bits than ours. Moving the bias by one adds the multiplier to it,
 * so some bias nearby supplies them. */
static bool fit_line(const pt_scaling *scaling, const pt_steps *steps, pt_terms *terms) {
  pt_line line;
  int shift = PT_MAX_LINE_SHIFT;
  if (!pt_fit_line(steps, shift, false, &line))
    return false;
  while (llabs(line.multiplier) >> (PT_MAX_LINE_SHIFT - shift) > INT32_MAX - MULTIPLIER_MARGIN)
    shift--;
  if (shift < PT_PRODUCT_SHIFT || !pt_fit_line(steps, shift, false, &line))
    return false;
  int64_t unit = INT64_C(1) << PT_PRODUCT_SHIFT;
  int64_t start = scaling->is_split ? line.origin - steps->first : 0;
  for (int64_t move = start; move < start + BIAS_TRIALS; move++) {
    int64_t wanted = line.offset - move * line.multiplier - (scaling->rounds ? unit / 2 : 0);
    int64_t offset = pt_ceil_div64(wanted, unit);
    if (offset * unit - wanted > line.slack)
      continue;
    trial_terms trial = {.scaling = scaling,
                         .bias = move - line.origin,
                         .multiplier = line.multiplier,
                         .offset =
                             offset + steps->level * (INT64_C(1) << (shift - PT_PRODUCT_SHIFT)),
                         .shift = shift - PT_PRODUCT_SHIFT};
    return accept(&trial, steps, terms);
  }
  return false;
}

static bool fit_channel(const pt_scaling *scaling, const pt_steps *steps, rule_hint hint,
                        pt_terms *terms) {
  if (steps->count == 0) {
    trial_terms flat = {.scaling = scaling, .bias = -steps->first, .offset = steps->level};
    return accept(&flat, steps, terms);
  }
  return fit_hint(scaling, steps, hint, terms) || fit_line(scaling, steps, terms);
}

static bool reads_sum(const pt_expr *e) { return e->variables >> PT_SLOT_SUM; }

/* From the rule's last wide product of the sum. A ReLU may come before it, so it is asked
 * about a large sum. Only a guess, which the steps confirm or not. */
static rule_hint *find_hints(pt_expr *part, int64_t count, int64_t large_sum) {
  pt_context *ctx = part->graph->ctx;
  rule_hint *hints = PT_NEW_ARRAY(ctx, rule_hint, count);
  pt_expr_list parts = pt_expr_parts(part);
  for (int i = parts.count - 1; i >= 0; i--) {
    pt_expr *e = parts.items[i];
    if (e->op != PT_OP_MUL || e->type != PT_I64 ||
        reads_sum(e->operands[0]) == reads_sum(e->operands[1]))
      continue;
    int varying = reads_sum(e->operands[0]) ? 0 : 1;
    pt_scalar *biases = pt_channel_values(e->operands[varying], &large_sum, count);
    pt_scalar *multipliers = pt_channel_values(e->operands[1 - varying], NULL, count);
    /* A product inside a reduction may vary with its counter, and then gives no hint. */
    for (int64_t c = 0; c < count && biases && multipliers; c++)
      if (biases[c].i == (int32_t)biases[c].i)
        hints[c] = (rule_hint){.bias = biases[c].i - large_sum, .multiplier = multipliers[c].i};
    pt_free(ctx, biases);
    pt_free(ctx, multipliers);
    break;
  }
  pt_free(ctx, parts.items);
  return hints;
}

static bool fit_all(pt_scaling *scaling, const pt_staircase *stairs, const rule_hint *hints) {
  for (int64_t c = 0; c < stairs->channel_count; c++)
    if (!fit_channel(scaling, &stairs->channels[c], hints[c], &scaling->channels[c]))
      return false;
  return true;
}

static pt_range reached_range(const pt_staircase *stairs) {
  pt_range range = pt_whole_range(INFINITY, -INFINITY);
  for (int64_t c = 0; c < stairs->channel_count; c++) {
    const pt_steps *steps = &stairs->channels[c];
    int64_t end = pt_steps_value(steps, steps->last);
    range = pt_range_hull(
        range, pt_integer_range(pt_min64(steps->level, end), pt_max64(steps->level, end)));
  }
  return range;
}

/* How many channels agree with their hints under the scaling's flags. */
static int64_t count_hinted(const pt_scaling *scaling, const pt_staircase *stairs,
                            const rule_hint *hints) {
  enum { SAMPLE = 16 };
  int64_t count = 0;
  pt_terms terms;
  for (int64_t c = 0; c < stairs->channel_count; c += pt_ceil_div64(stairs->channel_count, SAMPLE))
    if (fit_hint(scaling, &stairs->channels[c], hints[c], &terms))
      count++;
  return count;
}

static bool fit_layer(pt_scaling *scaling, const pt_staircase *stairs, const rule_hint *hints) {
  pt_scaling truncating = *scaling;
  truncating.rounds = false;
  truncating.is_split = false;
  pt_scaling rounding = truncating;
  rounding.rounds = true;
  pt_scaling split = rounding;
  split.is_split = true;
  bool rounds = count_hinted(&rounding, stairs, hints) > count_hinted(&truncating, stairs, hints);
  const pt_scaling *order[] = {rounds ? &rounding : &truncating, rounds ? &truncating : &rounding,
                               &split};
  for (int i = 0; i < PT_COUNT(order); i++) {
    *scaling = *order[i];
    if (fit_all(scaling, stairs, hints))
      return true;
  }
  return false;
}

static pt_scaling *fit_staircase(const pt_node *node, const pt_staircase *stairs) {
  pt_context *ctx = node->output->graph->ctx;
  if (!stairs)
    return NULL;
  rule_hint *hints = find_hints(stairs->part, stairs->channel_count, node->conv.sum->last);
  pt_scaling *scaling = PT_NEW(ctx, pt_scaling);
  scaling->part = stairs->part;
  scaling->channels = PT_NEW_ARRAY(ctx, pt_terms, stairs->channel_count);
  /* Saturation to a whole type is cheaper than a clamp to the values that occur. */
  pt_range reached = reached_range(stairs);
  pt_range ranges[] = {pt_type_range(pt_type_holding(stairs->part->range)), stairs->part->range,
                       reached};
  bool fits = false;
  for (int i = 0; i < PT_COUNT(ranges) && !fits; i++) {
    if (i > 0 && ranges[i].low == ranges[i - 1].low && ranges[i].high == ranges[i - 1].high)
      continue;
    scaling->low = (int64_t)pt_range_least(ranges[i]);
    scaling->high = (int64_t)pt_range_most(ranges[i]);
    fits = fit_layer(scaling, stairs, hints);
  }
  for (int64_t c = 0; c < stairs->channel_count; c++)
    pt_free(ctx, stairs->channels[c].thresholds);
  pt_free(ctx, hints);
  return fits ? scaling : NULL;
}

static bool shares_multiplier(const pt_scaling *scaling, int64_t count) {
  for (int64_t c = 1; c < count; c++)
    if (scaling->channels[c].at[PT_TERM_MULTIPLIER] != scaling->channels[0].at[PT_TERM_MULTIPLIER])
      return false;
  return true;
}

/* A staircase takes far longer to find. It may cover more of the rule, or let channels that share
 * their multiplier share the offset too. */
pt_scaling *pt_scaling_of(const pt_node *node) {
  pt_scaling *affine = pt_affine_scaling_of(node);
  if (affine && affine->part == node->value &&
      !shares_multiplier(affine, node->output->shape.dims[PT_SLOT_CHANNEL]))
    return affine;
  const pt_staircase *stairs = pt_staircase_of(node);
  pt_scaling *fitted = fit_staircase(node, stairs);
  /* Steps that are rounded again, as by a PRelu, lie on no line. */
  if (stairs && !fitted && !affine)
    fitted = fit_staircase(node, pt_first_staircase_of(node));
  return fitted ? fitted : affine;
}
