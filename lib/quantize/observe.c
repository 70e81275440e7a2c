/* Calibration: runs the float model, and gathers the statistics of each tensor that is quantized.
 */
#include "quantize/judge.h"

#include <math.h>
#include <string.h>

typedef struct {
  pt_quantizer *q;
  /* The outputs of the file that runs: the judged tensors, then these. */
  PT_LIST(pt_activation *) observed;
} calibration;

/* NULL unless the tensor holds just the elements of another that is quantized. */
static const pt_activation *rearranged_from(const pt_quantizer *q,
                                            const pt_activation *activation) {
  const pt_file_node *producer = activation->tensor->producer;
  if (!producer || producer->kind != PT_KIND_REARRANGE)
    return NULL;
  const pt_activation *source = pt_activation_of(q, producer->data.items[0]);
  return source->is_quantized ? source : NULL;
}

const pt_histogram *pt_seen(const pt_quantizer *q, const pt_activation *activation) {
  while (activation && activation->seen.bins.count == 0)
    activation = rearranged_from(q, activation);
  return activation ? &activation->seen : NULL;
}

static void prepare_channels(pt_context *ctx, pt_activation *activation) {
  activation->channel_axis =
      activation->layers.count ? activation->layers.items[0]->input_axis : -1;
  for (int i = 0; i < activation->layers.count; i++)
    if (activation->layers.items[i]->input_axis != activation->channel_axis)
      activation->channel_axis = -1;
  if (activation->channel_axis < 0)
    return;
  int64_t channels = pt_channel_count(activation);
  activation->channel_means = PT_NEW_ARRAY(ctx, double, channels);
  activation->channel_powers = PT_NEW_ARRAY(ctx, double, channels);
  activation->channel_peaks = PT_NEW_ARRAY(ctx, double, channels);
  activation->channel_activity = PT_NEW_ARRAY(ctx, double, channels);
}

static float element_of(pt_array array, int64_t index) {
  float value;
  memcpy(&value, (const char *)array.data + index * sizeof value, sizeof value);
  return value;
}

/* How many elements in a row are of one channel. */
static int64_t run_length(const pt_activation *activation, pt_array array) {
  int64_t length = 1;
  for (int i = activation->channel_axis + 1; i < array.shape.rank; i++)
    length *= array.shape.dims[i];
  return length;
}

static void observe_channels(const pt_quantizer *q, pt_activation *activation, pt_array array) {
  int64_t count = pt_shape_count(array.shape), length = run_length(activation, array);
  int64_t channels = array.shape.dims[activation->channel_axis];
  double share = (double)channels / (double)count / q->runner.sample_count;
  for (int64_t first = 0, c = 0; first < count; first += length) {
    double sum = 0, power = 0, peak = activation->channel_peaks[c];
    int64_t active = 0;
    for (int64_t i = first; i < first + length; i++) {
      double value = element_of(array, i);
      sum += value;
      power += value * value;
      peak = fabs(value) > peak ? fabs(value) : peak;
      active += value != 0;
    }
    activation->channel_means[c] += sum * share;
    activation->channel_powers[c] += power * share;
    activation->channel_activity[c] += (double)active * share;
    activation->channel_peaks[c] = peak;
    c = c + 1 < channels ? c + 1 : 0;
  }
}

/* An infinity that no layer multiplies is a mask's, and stays in float. */
static void check_values(const pt_quantizer *q, const pt_activation *activation, pt_array array,
                         int sample) {
  for (int64_t i = 0, count = pt_shape_count(array.shape); i < count; i++) {
    float value = element_of(array, i);
    if (isfinite(value) || (isinf(value) && !activation->is_multiplied))
      continue;
    const pt_file_node *producer = activation->tensor->producer;
    q->ctx->origin = producer ? producer->origin : (pt_origin){0};
    pt_fail(q->ctx, "calibration sample %d gives %g, and only finite values have a range", sample,
            value);
  }
}

static double mean_square(pt_array array) {
  int64_t count = pt_shape_count(array.shape);
  double sum = 0;
  for (int64_t i = 0; i < count; i++)
    sum += (double)element_of(array, i) * element_of(array, i);
  return sum / (double)count;
}

static void take_statistics(void *user, int trial, int sample, pt_array_list outputs) {
  (void)trial;
  calibration *c = user;
  pt_keep_answers(c->q->judge, sample, outputs);
  for (int i = 0; i < c->observed.count; i++) {
    pt_activation *activation = c->observed.items[i];
    pt_array array = outputs.items[c->q->judged.count + i];
    check_values(c->q, activation, array, sample);
    pt_histogram_add(c->q->ctx, &activation->seen, array.data, pt_shape_count(array.shape), 1);
    if (activation->channel_axis >= 0)
      observe_channels(c->q, activation, array);
    if (activation->sample_powers)
      activation->sample_powers[sample] = mean_square(array);
  }
}

static void add_with_gains(pt_context *ctx, const pt_activation *activation, pt_array array,
                           const float *gains, pt_histogram *histogram) {
  int64_t count = pt_shape_count(array.shape), length = run_length(activation, array);
  int64_t channels = array.shape.dims[activation->channel_axis];
  for (int64_t first = 0, c = 0; first < count; first += length) {
    pt_histogram_add(ctx, histogram, (const char *)array.data + first * sizeof(float), length,
                     gains[c]);
    c = c + 1 < channels ? c + 1 : 0;
  }
}

static void take_balanced(void *user, int trial, int sample, pt_array_list outputs) {
  (void)trial;
  (void)sample;
  calibration *c = user;
  for (int i = 0; i < c->observed.count; i++) {
    pt_activation *activation = c->observed.items[i];
    pt_array array = outputs.items[c->q->judged.count + i];
    if (activation->gains)
      add_with_gains(c->q->ctx, activation, array, activation->gains, &activation->seen);
    else if (activation->smoothing)
      add_with_gains(c->q->ctx, activation, array, activation->smoothing, &activation->smoothed);
  }
}

static void run_samples(calibration *c, pt_trials trials) {
  trials.subject = "calibrating";
  trials.sample_count = c->q->runner.sample_count;
  trials.stride = 1;
  trials.user = c;
  c->q->runner.run(c->q->runner.user, trials);
  for (int i = 0; i < c->observed.count; i++) {
    pt_histogram_finish(c->q->ctx, &c->observed.items[i]->seen);
    pt_histogram_finish(c->q->ctx, &c->observed.items[i]->smoothed);
  }
}

/* The float model still gives the values from before, so each channel's gain is applied here. */
static void observe_balanced(calibration *c) {
  bool is_needed = false;
  for (int i = 0; i < c->observed.count; i++) {
    pt_activation *activation = c->observed.items[i];
    is_needed |= activation->gains || activation->smoothing;
    if (activation->gains)
      activation->seen = (pt_histogram){0};
  }
  if (is_needed)
    run_samples(c, (pt_trials){.take = take_balanced});
}

static void take_answers(void *user, int trial, int sample, pt_array_list outputs) {
  (void)trial;
  const calibration *c = user;
  pt_replace_answers(c->q->judge, sample, outputs);
}

/* So whatever the conversion has changed counts as lost too. */
static void take_answers_from_original(calibration *c) {
  c->q->runner.load(c->q->runner.user, c->q->converted_from, "calibrating");
  run_samples(c, (pt_trials){.take = take_answers});
}

void pt_calibrate(pt_quantizer *q) {
  calibration c = {.q = q};
  pt_file_tensors outputs = {0};
  for (int i = 0; i < q->judged.count; i++)
    PT_PUSH(q->ctx, outputs, q->judged.items[i]);
  for (int i = 0; i < q->activations.count; i++) {
    pt_activation *activation = q->activations.items[i];
    prepare_channels(q->ctx, activation);
    if (!activation->tensor->producer && !activation->tensor->is_state)
      activation->sample_powers = PT_NEW_ARRAY(q->ctx, double, q->runner.sample_count);
    if (activation->is_quantized && (activation->layers.count || !rearranged_from(q, activation))) {
      PT_PUSH(q->ctx, c.observed, activation);
      PT_PUSH(q->ctx, outputs, activation->tensor);
    }
  }
  q->judge = pt_judge_create(q);
  if (outputs.count == 0)
    return;
  pt_load_model(q, PT_FILE_FLOAT, outputs, "calibrating");
  run_samples(&c, (pt_trials){.take = take_statistics});

  pt_find_traits(q);
  pt_place_quantizers(q);
  pt_balance_channels(q);
  observe_balanced(&c);
  if (q->converted_from.data)
    take_answers_from_original(&c);
  pt_divide_outputs(q->judge);
}
