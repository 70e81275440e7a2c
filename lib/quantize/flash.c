/* --flash: chooses the weights that get 4 bits, so that the model fits and loses least.
 *
 * Each layer is tried at 4 bits alone, which shows the noise that it puts into the outputs. Noises
 * add up, so the layers with the least for each byte that they save go first. Only the compiler
 * knows what code they then need, and which weights it can drop, so every choice is compiled. */
#include "quantize/judge.h"

#include "support/arithmetic.h"

#include <stdlib.h>

/* The work of the trials, in multiply-accumulates. It takes a few seconds on a desktop. */
#define TRIALS_WORK 1e11
enum { MOST_REFINEMENTS = 3 };

typedef struct {
  pt_weights *weights;
  int position;
  int64_t saved_bytes;
  double noise;
} lowering;

typedef PT_LIST(lowering) lowering_list;

static int64_t measure_flash(pt_quantizer *q) {
  pt_bytes file = pt_write_model(q, PT_FILE_QUANTIZED, q->model->outputs);
  int64_t flash_bytes = q->runner.flash_bytes(q->runner.user, file);
  pt_free(q->ctx, file.data);
  return flash_bytes;
}

static void set_bits(lowering_list candidates, int bits) {
  for (int i = 0; i < candidates.count; i++)
    candidates.items[i].weights->bits = bits;
}

/* Leaves the candidates at 8 bits, with their 4-bit values as the alternatives. */
static void find_alternatives(pt_quantizer *q, lowering_list candidates) {
  set_bits(candidates, 4);
  pt_compensate_weights(q, PT_ALL_AT_ONCE);
  for (int i = 0; i < candidates.count; i++) {
    pt_weights *weights = candidates.items[i].weights;
    weights->alternative = pt_weights_as_floats(q, weights);
    weights->switch_index = i;
    for (int k = 0; k < weights->layers.count; k++) {
      pt_weighted_layer *layer = weights->layers.items[k];
      layer->alternative_bias = layer->corrected_bias;
      layer->corrected_bias = NULL;
    }
  }
  set_bits(candidates, 8);
  pt_round_weights(q);
}

/* The first trial has no switch on, and each later one has one. */
static void measure_candidates(pt_quantizer *q, lowering_list candidates) {
  const char *subject = "finding the layers that can do with 4 bits";
  find_alternatives(q, candidates);
  pt_load_model(q, PT_FILE_SWITCHED_WEIGHTS, q->judged, subject);
  double work = 1 + pt_file_model_macs(q->model);
  pt_trials trials = pt_spread_trials(q, subject, TRIALS_WORK / work / (candidates.count + 1));
  for (int i = -1; i < candidates.count; i++) {
    float *switches = PT_NEW_ARRAY(q->ctx, float, candidates.count);
    if (i >= 0)
      switches[i] = 1;
    PT_PUSH(q->ctx, trials.settings,
            (pt_array){.type = PT_F32, .shape = PT_SHAPE(candidates.count), .data = switches});
  }
  const double *noise = pt_measure_noise(q->judge, trials, true);
  int parts = pt_part_count(q->judge);
  for (int i = 0; i < candidates.count; i++) {
    for (int part = 0; part < parts; part++)
      candidates.items[i].noise += noise[(i + 1) * parts + part];
    pt_free(q->ctx, candidates.items[i].weights->alternative);
    candidates.items[i].weights->alternative = NULL;
  }
}

static int least_noise_per_byte_first(const void *left, const void *right) {
  const lowering *a = left, *b = right;
  double a_noise = a->noise / (double)a->saved_bytes, b_noise = b->noise / (double)b->saved_bytes;
  if (a_noise != b_noise)
    return a_noise < b_noise ? -1 : 1;
  return a->position - b->position;
}

static lowering_list rank_candidates(pt_quantizer *q) {
  lowering_list candidates = {0};
  for (int i = 0; i < q->weights.count; i++) {
    pt_weights *weights = q->weights.items[i];
    int64_t saved_bytes = weights->rows * weights->row_size / 2;
    if (weights->bits == 8 && saved_bytes > 0)
      PT_PUSH(q->ctx, candidates,
              (lowering){.weights = weights, .position = i, .saved_bytes = saved_bytes});
  }
  if (candidates.count > 1 && q->judged.count > 0) {
    measure_candidates(q, candidates);
    qsort(candidates.items, (size_t)candidates.count, sizeof *candidates.items,
          least_noise_per_byte_first);
  }
  return candidates;
}

/* Takes candidates in order until they save enough, and gives back those that the last one has made
 * needless. Returns what they save, which is too little only if all are taken. */
static int64_t lower_to_save(lowering_list candidates, int64_t wanted_bytes) {
  int64_t saved_bytes = 0;
  int taken = 0;
  set_bits(candidates, 8);
  while (taken < candidates.count && saved_bytes < wanted_bytes)
    saved_bytes += candidates.items[taken++].saved_bytes;
  for (int i = taken - 1; i >= 0; i--)
    if (saved_bytes - candidates.items[i].saved_bytes >= wanted_bytes)
      saved_bytes -= candidates.items[i].saved_bytes;
    else
      candidates.items[i].weights->bits = 4;
  return saved_bytes;
}

/* The least saving in weights with which the model was seen to fit; or that of all candidates.
 * Weights that are rounded to the nearest are as good as any for that. */
static int64_t find_saving(pt_quantizer *q, lowering_list candidates, int64_t wanted_bytes) {
  int64_t enough = INT64_MAX, too_little = 0;
  for (int refinements = 0; refinements < MOST_REFINEMENTS;) {
    int64_t saved_bytes = lower_to_save(candidates, wanted_bytes);
    if (saved_bytes >= enough || saved_bytes < wanted_bytes)
      return pt_min64(enough, saved_bytes);
    pt_round_weights(q);
    int64_t excess = measure_flash(q) - q->options.flash_bytes;
    if (excess <= 0)
      enough = saved_bytes;
    else
      too_little = saved_bytes;
    if (enough < INT64_MAX)
      refinements++;
    wanted_bytes = pt_max64(saved_bytes + excess, too_little + 1);
  }
  return enough;
}

int64_t pt_fit_flash(pt_quantizer *q) {
  int64_t budget = q->options.flash_bytes;
  pt_compensate_weights(q, PT_IN_STAGES);
  int64_t flash_bytes = measure_flash(q), least_bytes = flash_bytes;
  if (flash_bytes <= budget)
    return flash_bytes;
  lowering_list candidates = rank_candidates(q);
  int64_t wanted_bytes = find_saving(q, candidates, flash_bytes - budget);
  int64_t saved_before = 0, saved_bytes = lower_to_save(candidates, wanted_bytes);
  while (saved_bytes > saved_before) {
    pt_compensate_weights(q, PT_IN_STAGES);
    flash_bytes = measure_flash(q);
    if (flash_bytes <= budget)
      return flash_bytes;
    least_bytes = pt_min64(least_bytes, flash_bytes);
    saved_before = saved_bytes;
    saved_bytes = lower_to_save(candidates, saved_before + flash_bytes - budget);
  }
  pt_fail(q->ctx,
          "even with 4-bit weights it takes %" PRId64 " bytes of flash, and --flash is %" PRId64
          "; -Os and --no-widening may save some code",
          least_bytes, budget);
}
