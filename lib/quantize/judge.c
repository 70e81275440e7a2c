#include "quantize/judge.h"

#include "quantize/parts.h"
#include "support/arithmetic.h"

#include <stdlib.h>
#include <string.h>

static bool is_stated_state(const pt_file_model *model, const pt_file_tensor *tensor) {
  for (int i = 0; i < model->states.count; i++)
    if (model->states.items[i].is_stated && model->states.items[i].output == tensor)
      return true;
  return false;
}

/* A decision either flips or does not, so it is judged by what goes into it. A mask would drown any
 * error, so a masked tensor is judged before its mask. */
void pt_choose_judged(pt_quantizer *q, const pt_tensor_traits *traits) {
  bool *is_wanted = PT_NEW_ARRAY(q->ctx, bool, q->model->tensors.count);
  for (int i = q->activations.count - 1; i >= 0; i--) {
    const pt_file_tensor *tensor = q->activations.items[i]->tensor;
    is_wanted[tensor->id] |= tensor->is_output && !is_stated_state(q->model, tensor);
    for (int k = 0; k < tensor->readers.count; k++) {
      const pt_file_tensor *result = pt_result_of(tensor->readers.items[k]);
      is_wanted[tensor->id] |= result && traits[result->id].is_decided;
    }
    is_wanted[tensor->id] &= tensor->producer && !traits[tensor->id].is_decided;
    if (!is_wanted[tensor->id] || !traits[tensor->id].is_masked)
      continue;
    is_wanted[tensor->id] = false;
    for (int k = 0; k < tensor->producer->data.count; k++)
      is_wanted[tensor->producer->data.items[k]->id] = true;
  }
  for (int i = 0; i < q->activations.count; i++)
    if (is_wanted[q->activations.items[i]->tensor->id])
      PT_PUSH(q->ctx, q->judged, q->activations.items[i]->tensor);
  pt_free(q->ctx, is_wanted);
}

pt_judge_of_outputs *pt_judge_create(const pt_quantizer *q) {
  pt_judge_of_outputs *judge = PT_NEW(q->ctx, pt_judge_of_outputs);
  judge->q = q;
  for (int i = 0; i < q->judged.count; i++) {
    int64_t size = pt_tensor_count(q->judged.items[i]->imported);
    PT_PUSH(
        q->ctx, judge->tensors,
        (pt_judged_tensor){.tensor = q->judged.items[i],
                           .size = size,
                           .answers = PT_NEW_ARRAY(q->ctx, float, size * q->runner.sample_count),
                           .parts = PT_NEW_ARRAY(q->ctx, int, size)});
  }
  return judge;
}

/* An array whose size depends on the data is filled up with zeros. */
static void copy_values(float *values, const pt_judged_tensor *judged, pt_array array) {
  memset(values, 0, (size_t)judged->size * sizeof *values);
  memcpy(values, array.data, (size_t)pt_shape_count(array.shape) * sizeof *values);
}

void pt_keep_answers(pt_judge_of_outputs *judge, int sample, pt_array_list outputs) {
  for (int i = 0; i < judge->tensors.count; i++) {
    const pt_judged_tensor *judged = &judge->tensors.items[i];
    copy_values(judged->answers + sample * judged->size, judged, outputs.items[i]);
  }
}

void pt_replace_answers(pt_judge_of_outputs *judge, int sample, pt_array_list outputs) {
  for (int i = 0; i < judge->tensors.count; i++) {
    const pt_judged_tensor *judged = &judge->tensors.items[i];
    for (int k = 0; k < outputs.count && judged->tensor->is_output; k++)
      if (strcmp(outputs.items[k].name, judged->tensor->name) == 0 &&
          pt_shape_count(outputs.items[k].shape) == judged->size)
        copy_values(judged->answers + sample * judged->size, judged, outputs.items[k]);
  }
}

int pt_part_count(const pt_judge_of_outputs *judge) { return judge->parts.count; }

pt_trials pt_spread_trials(const pt_quantizer *q, const char *subject, double sample_count) {
  enum { LEAST_SAMPLES = 2, LEAST_FRAMES = 32 };
  bool has_state = q->model->graph->state_pairs.count > 0;
  int all = q->runner.sample_count;
  int count = (int)fmin(fmax(sample_count, has_state ? LEAST_FRAMES : LEAST_SAMPLES), all);
  return (pt_trials){
      .subject = subject, .sample_count = count, .stride = has_state ? 1 : all / count};
}

typedef struct {
  const pt_judge_of_outputs *judge;
  int stride;
  double *noise;
  float **first_trial; /* for each tensor, its values; NULL to compare with the answers */
} measurement;

/* An error that is no number counts as far larger than any signal. */
static double squared_error(double got, double wanted) {
  return isfinite(got) ? (got - wanted) * (got - wanted) : 1e60;
}

static void take_errors(void *user, int trial, int sample, pt_array_list outputs) {
  measurement *m = user;
  double *noise = m->noise + (int64_t)trial * m->judge->parts.count;
  for (int k = 0; k < m->judge->tensors.count; k++) {
    const pt_judged_tensor *judged = &m->judge->tensors.items[k];
    const float *wanted = judged->answers + sample * judged->size;
    float *first = m->first_trial ? m->first_trial[k] + sample / m->stride * judged->size : NULL;
    if (first && trial == 0)
      copy_values(first, judged, outputs.items[k]);
    else if (first)
      wanted = first;
    for (int64_t i = 0, count = pt_shape_count(outputs.items[k].shape); i < count; i++) {
      float got;
      memcpy(&got, (const char *)outputs.items[k].data + i * sizeof got, sizeof got);
      if (judged->parts[i] < 0 || !isfinite(wanted[i]))
        continue;
      noise[judged->parts[i]] += squared_error(got, wanted[i]);
    }
  }
}

double *pt_measure_noise(pt_judge_of_outputs *judge, pt_trials trials, bool from_first) {
  pt_context *ctx = judge->q->ctx;
  int64_t count = pt_max64(trials.settings.count, 1) * judge->parts.count;
  measurement m = {.judge = judge,
                   .stride = trials.stride,
                   .noise = PT_NEW_ARRAY(ctx, double, count),
                   .first_trial =
                       from_first ? PT_NEW_ARRAY(ctx, float *, judge->tensors.count) : NULL};
  for (int k = 0; from_first && k < judge->tensors.count; k++)
    m.first_trial[k] = PT_NEW_ARRAY(ctx, float, judge->tensors.items[k].size *trials.sample_count);
  trials.take = take_errors;
  trials.user = &m;
  judge->q->runner.run(judge->q->runner.user, trials);
  for (int k = 0; from_first && k < judge->tensors.count; k++)
    pt_free(ctx, m.first_trial[k]);
  double share_of_samples = (double)trials.sample_count / judge->q->runner.sample_count;
  for (int64_t i = 0; i < count; i++)
    m.noise[i] /= judge->parts.items[i % judge->parts.count].signal * share_of_samples;
  return m.noise;
}

static int worst_score_first(const void *left, const void *right) {
  const pt_output_score *a = left, *b = right;
  if (a->sqnr_db != b->sqnr_db)
    return a->sqnr_db < b->sqnr_db ? -1 : 1;
  int order = strcmp(a->output, b->output);
  return order != 0 ? order : strcmp(a->part ? a->part : "", b->part ? b->part : "");
}

pt_output_scores pt_score_outputs(const pt_judge_of_outputs *judge, const double *noise) {
  pt_output_scores scores = {0};
  for (int i = 0; i < judge->parts.count; i++)
    PT_PUSH(judge->q->ctx, scores,
            (pt_output_score){.output = judge->parts.items[i].output->name,
                              .part = judge->parts.items[i].name,
                              .sqnr_db = pt_sqnr_db(1, noise[i])});
  if (scores.count > 0)
    qsort(scores.items, (size_t)scores.count, sizeof *scores.items, worst_score_first);
  return scores;
}

double pt_overall_sqnr(const pt_judge_of_outputs *judge, const double *noise) {
  double all_signal = 0, all_noise = 0;
  for (int i = 0; i < judge->parts.count; i++) {
    all_signal += judge->parts.items[i].signal;
    all_noise += judge->parts.items[i].signal * noise[i];
  }
  return pt_sqnr_db(all_signal, all_noise);
}
