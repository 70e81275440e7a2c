/* Finds the few tensors that need more than 8 bits.
 *
 * The probe runs with one quantizer on at a time, which shows the noise that each one puts into
 * each part of the outputs. Noises from different quantizers add up, so the noise of any choice of
 * bits can then be predicted. Tensors are widened in the order of their profit for their cost, and
 * the choice is the point on that path where the accuracy is worth most above what it costs.
 *
 * A widened tensor is still narrowed, and smoothed, for the layers that multiply it. Letting those
 * read 16 bits is a step of its own, since it doubles their work. */
#include "quantize/judge.h"

#include "support/arithmetic.h"

#include <string.h>

/* What a decibel at the outputs is worth, in percent of the model's work, below each SQNR. Chosen
 * on the models of the benchmark's sections on quantized models. */
static const struct {
  double below_db, percent;
} prices[] = {{15, 50}, {24, 4}, {32, 1.5}, {38, 0.5}};

/* Below this, a tensor that 16 bits do not save may stay in float. */
#define POOR_DB 15.0
/* The ranges of `mse` cut deepest, and are fitted to the very samples that judge them. So they must
 * win by this much. */
#define FITTING_DB 0.5
/* An input is faint in a sample that 8 bits leave with less than this. */
#define FAINT_DB 20.0
#define FAINT_SHARE 0.1

/* Work is counted in multiply-accumulates. Rules of thumb from profiles on a Cortex-M55. */
#define ELEMENT_WORK 16.0      /* to requantize and store one */
#define WIDE_ELEMENT_WORK 24.0 /* more, for one of 16 bits */
#define FLOAT_MAC_WORK 8.0     /* more, for a product of floats */
#define STEP_PERCENT 0.4       /* for the code of another kernel */
#define END_PERCENT 3.0        /* since firmware that takes an end as int8 gains nothing */
/* The work of one round of trials. It takes a few seconds on a desktop. */
#define TRIALS_WORK 6e10

/* A quantizer that could have more bits: a group's, or that of one of its operands. */
typedef struct {
  pt_scale_group *group;
  pt_activation *operand;
  const double *noise; /* in each part */
  double cost;         /* of widening it, in percent */
  int step;            /* at which it is widened; 0: not yet */
} noise_source;

typedef struct {
  pt_quantizer *q;
  int bits; /* that the sources have */
  int part_count;
  double work;       /* of the quantized model */
  double probe_work; /* of one run of the probe, which also copies whatever is moved */
  bool distrusts_sums;
  double *gains;                 /* by which the sources' noises are multiplied, in each part */
  PT_LIST(noise_source) sources; /* each group, and after it its operands */
} widening;

static double elements_of(const pt_activation *activation) {
  return (double)pt_tensor_count(activation->tensor->imported);
}

/* A join rounds only the parts that come with another scale. */
static double rounded_elements(const pt_quantizer *q, const pt_activation *activation) {
  const pt_file_node *join = activation->tensor->producer;
  if (!activation->is_rounded || !join || join->kind != PT_KIND_JOIN)
    return activation->is_rounded ? elements_of(activation) : 0;
  double elements = 0;
  for (int i = 0; i < join->data.count; i++) {
    const pt_activation *part = pt_activation_of(q, join->data.items[i]);
    elements += part->group == activation->group ? 0 : elements_of(part);
  }
  return elements;
}

static double model_work(const pt_quantizer *q, bool with_moves) {
  double work = 1 + pt_file_model_macs(q->model);
  for (int i = 0; i < q->activations.count; i++) {
    const pt_activation *activation = q->activations.items[i];
    work += ELEMENT_WORK * (with_moves ? elements_of(activation) : rounded_elements(q, activation));
  }
  return work;
}

/* On as many samples as the work allows. */
static pt_trials plan_trials(const widening *w, const char *subject, pt_array_list settings) {
  pt_trials trials = pt_spread_trials(w->q, subject, TRIALS_WORK / w->probe_work / settings.count);
  trials.settings = settings;
  return trials;
}

static void free_settings(pt_context *ctx, pt_array_list settings) {
  for (int i = 0; i < settings.count; i++)
    pt_free(ctx, settings.items[i].data);
}

/* Near that of the worst part, but every part counts for something. */
static double joint_sqnr_db(const widening *w, const double *noise) {
  double sum = 0;
  for (int i = 0; i < w->part_count; i++)
    sum += noise[i] * noise[i];
  return pt_sqnr_db(1, sqrt(sum));
}

/* Never above 0: what the accuracy lacks, in percent of the work. */
static double worth_of(double sqnr_db) {
  double worth = 0;
  for (int i = PT_COUNT(prices) - 1; i >= 0; i--) {
    double from = fmax(sqnr_db, i > 0 ? prices[i - 1].below_db : -INFINITY);
    worth -= fmax(prices[i].below_db - from, 0) * prices[i].percent;
  }
  return worth;
}

static double group_cost(const widening *w, const pt_scale_group *group) {
  double work = 0, percent = STEP_PERCENT;
  for (int i = 0; i < group->members.count; i++) {
    const pt_activation *member = group->members.items[i];
    work += WIDE_ELEMENT_WORK * rounded_elements(w->q, member);
    if (member->is_multiplied)
      work += ELEMENT_WORK * elements_of(member);
    if (!member->tensor->producer || member->tensor->is_output)
      percent = END_PERCENT;
  }
  return percent + 100 * work / w->work;
}

static double operand_cost(const widening *w, const pt_activation *operand) {
  double work = 0;
  for (int i = 0; i < operand->tensor->readers.count; i++)
    work += (double)pt_file_node_macs(pt_behind_scales(w->q, operand->tensor->readers.items[i]));
  return STEP_PERCENT + 100 * work * (w->bits > 8 ? FLOAT_MAC_WORK : 1) / w->work;
}

static void list_sources(widening *w) {
  w->sources.count = 0;
  for (int i = 0; i < w->q->groups.count; i++) {
    pt_scale_group *group = w->q->groups.items[i];
    if (group->bits == w->bits)
      PT_PUSH(w->q->ctx, w->sources, (noise_source){.group = group, .cost = group_cost(w, group)});
    for (int k = 0; k < group->members.count; k++) {
      pt_activation *member = group->members.items[k];
      if (member->is_multiplied && member->operand_bits == w->bits && group->bits >= w->bits)
        PT_PUSH(w->q->ctx, w->sources,
                (noise_source){.group = group, .operand = member, .cost = operand_cost(w, member)});
    }
  }
}

static int *bits_of(const noise_source *source) {
  return source->operand ? &source->operand->operand_bits : &source->group->bits;
}

/* Whether the operand's quantizer is just like its group's, and so needs no trial of its own. */
static bool repeats_group(const widening *w, const noise_source *source) {
  return source->operand && !source->operand->smoothing && source->group->bits == w->bits &&
         source->group->members.count == 1 && pt_sole_reader(source->operand->tensor);
}

/* The first trial has no quantizer on, and each later one has one. With others on too, the least
 * change would make them round otherwise, and their noise would pass for its own. */
static pt_array_list settings_for_sources(const widening *w) {
  pt_array_list settings = {0};
  PT_PUSH(w->q->ctx, settings, pt_probe_settings(w->q, &(pt_quantizer_choice){0}));
  for (int i = 0; i < w->sources.count; i++) {
    const noise_source *source = &w->sources.items[i];
    pt_quantizer_choice only = {.group = source->operand ? NULL : source->group,
                                .operand = source->operand};
    if (!repeats_group(w, source))
      PT_PUSH(w->q->ctx, settings, pt_probe_settings(w->q, &only));
  }
  return settings;
}

static void measure_sources(widening *w) {
  pt_array_list settings = settings_for_sources(w);
  const double *noise = pt_measure_noise(
      w->q->judge, plan_trials(w, "finding the tensors that need more bits", settings), true);
  free_settings(w->q->ctx, settings);
  for (int i = 0; i < w->sources.count; i++) {
    if (!repeats_group(w, &w->sources.items[i]))
      noise += w->part_count;
    w->sources.items[i].noise = noise;
  }
}

/* The noise that is left without any of the sources: that of the weights, above all. */
static double *measure_rest(const widening *w) {
  pt_array_list settings = {0};
  for (int i = 0; i < w->sources.count; i++)
    *bits_of(&w->sources.items[i]) = PT_UNQUANTIZED_BITS;
  PT_PUSH(w->q->ctx, settings, pt_probe_settings(w->q, NULL));
  for (int i = 0; i < w->sources.count; i++)
    *bits_of(&w->sources.items[i]) = w->bits;
  return pt_measure_noise(w->q->judge, plan_trials(w, "measuring the weights", settings), false);
}

/* An operand has no quantizer of its own while its group is as narrow. */
static bool is_heard(const widening *w, const noise_source *source) {
  return !source->operand || source->group->bits > w->bits;
}

/* Some noises do far more harm together than each alone, as those of two terms under a logarithm.
 * All are scaled up alike, until they explain what is measured with the bits as they stand. */
static void explain_noise(widening *w, const double *rest) {
  pt_array_list settings = {0};
  PT_PUSH(w->q->ctx, settings, pt_probe_settings(w->q, NULL));
  const double *measured =
      pt_measure_noise(w->q->judge, plan_trials(w, "measuring the activations", settings), false);
  for (int part = 0; part < w->part_count; part++) {
    double predicted = 0;
    for (int i = 0; i < w->sources.count; i++)
      predicted += is_heard(w, &w->sources.items[i]) ? w->sources.items[i].noise[part] : 0;
    if (predicted > 0)
      w->gains[part] = fmax((measured[part] - rest[part]) / predicted, 1);
  }
}

/* Widens the sources from `first` to `last`, or else only says what that would do. */
typedef struct {
  int first, last;
  double cost, worth;
} widening_step;

/* A source that makes an output infinite must not round the others out of the sum, which has to
 * hold them still when that one is taken off again. */
static void add_noise(const widening *w, double *noise, const noise_source *source, double sign) {
  const double most = 1e4;
  for (int i = 0; i < w->part_count; i++)
    noise[i] = fmax(noise[i] + sign * fmin(source->noise[i] * w->gains[i], most), 0);
}

/* The position after a group's last operand. */
static int end_of_group(const widening *w, int first) {
  int end = first + 1;
  while (end < w->sources.count && w->sources.items[end].group == w->sources.items[first].group)
    end++;
  return end;
}

/* The operands' quantizers appear once their group is wider than they are. */
static void apply_step(const widening *w, widening_step *step, double *noise) {
  const noise_source *sources = w->sources.items;
  add_noise(w, noise, &sources[step->first], -1);
  for (int i = step->last + 1; !sources[step->first].operand && i < end_of_group(w, step->first);
       i++)
    add_noise(w, noise, &sources[i], 1);
  step->cost = 0;
  for (int i = step->first; i <= step->last; i++)
    step->cost += sources[i].cost;
  step->worth = worth_of(joint_sqnr_db(w, noise));
}

/* Its `first` is -1 if none helps. */
static widening_step best_step(const widening *w, const double *noise, double *scratch) {
  double worth = worth_of(joint_sqnr_db(w, noise)), best_ratio = 0;
  widening_step best = {.first = -1};
  const pt_scale_group *narrow_group = NULL;
  for (int i = 0; i < w->sources.count; i++) {
    const noise_source *source = &w->sources.items[i];
    if (!source->operand && source->step == 0)
      narrow_group = source->group;
    if (source->step > 0 || (source->operand && source->group == narrow_group))
      continue;
    int lasts[] = {i, source->operand ? i : end_of_group(w, i) - 1};
    for (int k = 0; k < PT_COUNT(lasts); k++) {
      widening_step step = {.first = i, .last = lasts[k]};
      memcpy(scratch, noise, (size_t)w->part_count * sizeof *noise);
      apply_step(w, &step, scratch);
      if ((step.worth - worth) / step.cost > best_ratio) {
        best_ratio = (step.worth - worth) / step.cost;
        best = step;
      }
    }
  }
  return best;
}

/* Numbers the steps of the whole path, and returns that of the last one to take. One step alone may
 * gain little while others as noisy remain, so the path is followed to its end. */
static int choose_steps(widening *w) {
  double *noise = measure_rest(w);
  if (w->distrusts_sums)
    explain_noise(w, noise);
  double *scratch = PT_NEW_ARRAY(w->q->ctx, double, w->part_count);
  for (int i = 0; i < w->sources.count; i++)
    if (is_heard(w, &w->sources.items[i]))
      add_noise(w, noise, &w->sources.items[i], 1);
  double cost = 0, best_profit = worth_of(joint_sqnr_db(w, noise));
  int best = 0;
  for (int number = 1;; number++) {
    widening_step step = best_step(w, noise, scratch);
    if (step.first < 0)
      return best;
    apply_step(w, &step, noise);
    for (int i = step.first; i <= step.last; i++)
      w->sources.items[i].step = number;
    cost += step.cost;
    if (step.worth - cost > best_profit) {
      best_profit = step.worth - cost;
      best = number;
    }
  }
}

static void widen_from(widening *w, int bits) {
  w->bits = bits;
  w->gains = PT_NEW_ARRAY(w->q->ctx, double, w->part_count);
  for (int i = 0; i < w->part_count; i++)
    w->gains[i] = 1;
  list_sources(w);
  measure_sources(w);
  int last = choose_steps(w);
  for (int i = 0; i < w->sources.count; i++)
    if (w->sources.items[i].step > 0 && w->sources.items[i].step <= last)
      *bits_of(&w->sources.items[i]) = 2 * bits;
}

/* Of those that the options allow, it sets the encodings of the best. */
static pt_range_method choose_method(widening *w, double *sqnr_db) {
  pt_range_method asked = w->q->options.ranges;
  pt_range_method first = asked == PT_RANGES_BEST ? PT_RANGES_MINMAX : asked, best = first;
  pt_range_method last = asked == PT_RANGES_BEST ? PT_RANGES_MSE : asked;
  pt_array_list settings = {0};
  for (pt_range_method method = first; method <= last; method++) {
    pt_choose_all_encodings(w->q, method);
    PT_PUSH(w->q->ctx, settings, pt_probe_settings(w->q, NULL));
  }
  const double *noise =
      pt_measure_noise(w->q->judge, plan_trials(w, "choosing ranges", settings), false);
  free_settings(w->q->ctx, settings);
  *sqnr_db = -INFINITY;
  for (pt_range_method method = first; method <= last; method++, noise += w->part_count)
    if (joint_sqnr_db(w, noise) > *sqnr_db + (method == PT_RANGES_MSE ? FITTING_DB : 0)) {
      *sqnr_db = joint_sqnr_db(w, noise);
      best = method;
    }
  pt_choose_all_encodings(w->q, best);
  return best;
}

static bool is_often_faint(const pt_quantizer *q, const pt_activation *input) {
  double step = (input->seen.high - input->seen.low) / UINT8_MAX;
  int heard = 0, faint = 0;
  for (int i = 0; i < q->runner.sample_count; i++) {
    heard += input->sample_powers[i] > 0;
    faint += input->sample_powers[i] > 0 &&
             pt_sqnr_db(input->sample_powers[i], step * step / 12) < FAINT_DB;
  }
  return faint > FAINT_SHARE * heard;
}

/* Sound comes at any level, and in use at lower ones than in the samples. The trials cannot show
 * that, so an input whose samples differ that much in level gets 16 bits without them. */
static void widen_faint_inputs(const pt_quantizer *q) {
  for (int i = 0; i < q->model->inputs.count; i++) {
    const pt_activation *input = pt_activation_of(q, q->model->inputs.items[i]);
    if (!input || !input->group || !input->sample_powers || !is_often_faint(q, input))
      continue;
    input->group->bits = (int)pt_max64(input->group->bits, 16);
    for (int k = 0; k < input->group->members.count; k++)
      input->group->members.items[k]->operand_bits = 16;
  }
}

pt_range_method pt_fit_activations(pt_quantizer *q) {
  widening w = {.q = q,
                .part_count = pt_part_count(q->judge),
                .work = model_work(q, false),
                .probe_work = model_work(q, true)};
  if (!q->options.no_widening)
    widen_faint_inputs(q);
  bool is_given = q->options.ranges != PT_RANGES_BEST;
  pt_range_method method = is_given ? q->options.ranges : PT_RANGES_MINMAX;
  pt_choose_all_encodings(q, method);
  if (w.part_count == 0 || q->groups.count == 0 || (is_given && q->options.no_widening))
    return method;
  pt_round_weights(q);
  pt_load_model(q, PT_FILE_PROBE, q->judged, "choosing ranges");
  double sqnr_db;
  method = choose_method(&w, &sqnr_db);
  if (q->options.no_widening || worth_of(sqnr_db) == 0)
    return method;
  widen_from(&w, 8);
  method = choose_method(&w, &sqnr_db);
  if (sqnr_db >= POOR_DB)
    return method;
  widen_from(&w, 16);
  w.distrusts_sums = true;
  widen_from(&w, 8);
  widen_from(&w, 16);
  return method;
}
