/* Rounds 4-bit weights by what they multiply in the samples, so that their errors make up for one
 * another. weight_block.h has the arithmetic.
 *
 * The layers are taken in stages, in the model's order. Each stage runs the model with the weights
 * that are rounded so far, so a layer also makes up for the stages before it. That goes for the
 * 8-bit layers among them too. */
#include "quantize/judge.h"
#include "quantize/patches.h"
#include "quantize/weight_block.h"

#include "support/arithmetic.h"

#include <string.h>

enum {
  MOST_STAGES = 10,    /* each costs a compilation */
  MOST_COLUMNS = 1024, /* of a block, whose work grows with their square */
  PATCHES_PER_COLUMN = 24,
  LEAST_PATCHES = 8192,
  MOST_KEPT_BYTES = 512 << 20,
  SCALES = 12, /* that a filter of 4 bits tries */
};

/* The scales, as shares of the one that just holds the largest weight. */
#define COARSEST_SCALE 1.1
#define SCALE_STEP 0.045
#define GOLDEN_RATIO 0.6180339887498949

typedef struct {
  pt_weighted_layer *layer;
  pt_patch_layout layout;
  float *originals;                /* its input for each sample, before any stage */
  PT_LIST(pt_weight_block) blocks; /* group after group */
  double patch_share, phase;       /* a patch is taken where the phase is below that share */
} compensated_layer;

typedef struct {
  pt_quantizer *q;
  PT_LIST(compensated_layer) layers;
  pt_trials trials;
  int first, end; /* the layers of the stage */
} compensation;

static int64_t input_size(const compensated_layer *l) {
  return pt_tensor_count(l->layer->input->imported);
}

static int64_t blocks_per_group(const pt_weights *weights) {
  return pt_ceil_div64(weights->row_size, MOST_COLUMNS);
}

static int64_t first_column(const pt_weights *weights, int64_t block) {
  return block * weights->row_size / blocks_per_group(weights);
}

static void create_blocks(const compensation *c, compensated_layer *l) {
  const pt_weights *weights = l->layer->weights;
  int64_t rows = weights->rows / l->layer->groups;
  for (int64_t group = 0; group < l->layer->groups; group++)
    for (int64_t b = 0; b < blocks_per_group(weights); b++) {
      int64_t first = first_column(weights, b);
      PT_PUSH(c->q->ctx, l->blocks,
              pt_block_create(c->q->ctx, weights->values + group * rows * weights->row_size + first,
                              rows, first_column(weights, b + 1) - first, weights->row_size));
    }
  int64_t wanted = pt_max64(PATCHES_PER_COLUMN * l->blocks.items[0].columns, LEAST_PATCHES);
  l->patch_share = (double)wanted / (double)pt_patch_count(&l->layout) / c->trials.sample_count;
}

/* Steps of the golden ratio spread the patches evenly, whatever the width of the input. */
static void add_patches(pt_context *ctx, compensated_layer *l, const float *original,
                        const float *changed) {
  int64_t size = pt_patch_size(&l->layout);
  double *before = PT_NEW_ARRAY(ctx, double, 2 * size);
  double *after = changed == original ? before : before + size;
  for (int64_t position = 0; position < pt_patch_count(&l->layout); position++) {
    bool is_taken = l->phase < l->patch_share;
    l->phase = fmod(l->phase + GOLDEN_RATIO, 1);
    if (!is_taken)
      continue;
    pt_read_patch(&l->layout, original, position, before);
    if (after != before)
      pt_read_patch(&l->layout, changed, position, after);
    int64_t at = 0;
    for (int b = 0; b < l->blocks.count; b++) {
      pt_block_add_patch(&l->blocks.items[b], before + at, after + at);
      at += l->blocks.items[b].columns;
    }
  }
  pt_free(ctx, before);
}

static float *original_input(const compensation *c, const compensated_layer *l, int sample) {
  return l->originals + sample / c->trials.stride * input_size(l);
}

static void copy_input(float *values, pt_array array) {
  memcpy(values, array.data, (size_t)pt_shape_count(array.shape) * sizeof *values);
}

static void keep_originals(void *user, int trial, int sample, pt_array_list outputs) {
  (void)trial;
  const compensation *c = user;
  for (int i = c->first; i < c->end; i++)
    copy_input(original_input(c, &c->layers.items[i], sample), outputs.items[i - c->first]);
}

static void take_changed(void *user, int trial, int sample, pt_array_list outputs) {
  (void)trial;
  const compensation *c = user;
  for (int i = c->first; i < c->end; i++) {
    compensated_layer *l = &c->layers.items[i];
    float *changed = PT_NEW_ARRAY(c->q->ctx, float, input_size(l));
    copy_input(changed, outputs.items[i - c->first]);
    add_patches(c->q->ctx, l, original_input(c, l, sample), changed);
    pt_free(c->q->ctx, changed);
  }
}

static void run_stage(compensation *c, void (*take)(void *, int, int, pt_array_list)) {
  pt_quantizer *q = c->q;
  pt_file_tensors inputs = {0};
  for (int i = c->first; i < c->end; i++)
    PT_PUSH(q->ctx, inputs, c->layers.items[i].layer->input);
  pt_load_model(q, PT_FILE_ROUNDED_WEIGHTS, inputs, c->trials.subject);
  c->trials.take = take;
  c->trials.user = c;
  q->runner.run(q->runner.user, c->trials);
}

/* One filter, while it is rounded. */
typedef struct {
  const pt_weighted_layer *layer;
  const pt_weight_block *blocks;
  int64_t row, block_row;
  double *gains, *steps, *scratch; /* by column */
} rounded_filter;

/* Returns the noise. */
static double round_filter(const rounded_filter *f, double scale) {
  pt_weights *weights = f->layer->weights;
  int8_t *integers = weights->rounded + f->row * weights->row_size;
  weights->scales[f->row] = (float)scale;
  for (int64_t column = 0; column < weights->row_size; column++)
    f->steps[column] = weights->scales[f->row] * f->gains[column];
  double noise = 0;
  for (int64_t b = 0; b < blocks_per_group(weights); b++) {
    int64_t first = first_column(weights, b);
    noise += pt_block_round(&f->blocks[b], f->block_row, f->steps + first, weights->bits,
                            integers + first, f->scratch);
  }
  return noise;
}

static double choose_filter_scale(const pt_quantizer *q, const rounded_filter *f) {
  const pt_weights *weights = f->layer->weights;
  double largest = 0, least = pt_least_weight_scale(q, weights, f->row);
  for (int64_t b = 0; b < blocks_per_group(weights); b++) {
    const pt_weight_block *block = &f->blocks[b];
    for (int64_t i = 0; i < block->columns; i++)
      largest = fmax(largest, fabs(block->targets[f->block_row * block->columns + i]) /
                                  f->gains[first_column(weights, b) + block->order[i]]);
  }
  double whole = largest / ((1 << (weights->bits - 1)) - 1);
  double best = fmax(whole, least), least_noise = INFINITY;
  for (int i = 0; weights->bits < 8 && i < SCALES; i++) {
    double scale = fmax(whole * (COARSEST_SCALE - SCALE_STEP * i), least);
    double noise = round_filter(f, scale);
    if (noise < least_noise) {
      least_noise = noise;
      best = scale;
    }
  }
  return best;
}

static double mean_error(const rounded_filter *f) {
  const pt_weights *weights = f->layer->weights;
  double error = 0;
  for (int64_t b = 0; b < blocks_per_group(weights); b++) {
    int64_t first = first_column(weights, b);
    error += pt_block_mean_error(&f->blocks[b], f->block_row, f->steps + first,
                                 weights->rounded + f->row * weights->row_size + first);
  }
  return error;
}

static void round_layer(pt_quantizer *q, compensated_layer *l) {
  pt_weighted_layer *layer = l->layer;
  pt_weights *weights = layer->weights;
  const float *smoothing = pt_smoothing_of(q, layer);
  const pt_file_tensor *bias = layer->corrected_bias ? pt_bias_of(layer) : NULL;
  for (int b = 0; b < l->blocks.count; b++)
    pt_block_fit(q->ctx, &l->blocks.items[b], bias);
  double *arrays = PT_NEW_ARRAY(q->ctx, double, 3 * weights->row_size);
  rounded_filter f = {.layer = layer,
                      .gains = arrays,
                      .steps = arrays + weights->row_size,
                      .scratch = arrays + 2 * weights->row_size};
  int64_t group_rows = weights->rows / layer->groups;
  double signal = 0, noise = 0;
  for (; f.row < weights->rows; f.row++) {
    f.blocks = l->blocks.items + f.row / group_rows * blocks_per_group(weights);
    f.block_row = f.row % group_rows;
    for (int64_t column = 0; column < weights->row_size; column++)
      f.gains[column] = smoothing ? smoothing[pt_input_channel(layer, f.row, column)] : 1;
    noise += round_filter(&f, choose_filter_scale(q, &f));
    for (int64_t b = 0; b < blocks_per_group(weights); b++)
      signal += pt_block_signal(&f.blocks[b], f.block_row);
    if (bias)
      layer->corrected_bias[f.row] = pt_constant_element(bias, f.row) + (float)mean_error(&f);
  }
  weights->sqnr_db = pt_sqnr_db(signal, noise);
  pt_free(q->ctx, arrays);
  for (int b = 0; b < l->blocks.count; b++)
    pt_block_free(q->ctx, &l->blocks.items[b]);
}

/* From the first layer of 4 bits on. Weights that several layers share keep their nearest values.
 */
static void list_layers(compensation *c) {
  bool has_begun = false;
  for (int i = 0; i < c->q->layers.count; i++) {
    compensated_layer l = {.layer = c->q->layers.items[i]};
    const pt_weights *weights = l.layer->weights;
    has_begun |= weights->bits < 8;
    if (has_begun && weights->bits <= 8 && weights->layers.count == 1 &&
        pt_find_patch_layout(l.layer, &l.layout))
      PT_PUSH(c->q->ctx, c->layers, l);
  }
}

/* That is close enough to the float model. */
static void round_to_8_bits_at_least(pt_quantizer *q) {
  PT_LIST(pt_weights *) raised = {0};
  for (int i = 0; i < q->weights.count; i++)
    if (q->weights.items[i]->bits < 8) {
      q->weights.items[i]->bits = 8;
      PT_PUSH(q->ctx, raised, q->weights.items[i]);
    }
  pt_round_weights(q);
  for (int i = 0; i < raised.count; i++)
    raised.items[i]->bits = 4;
}

static void find_originals(compensation *c) {
  pt_quantizer *q = c->q;
  int64_t sample_bytes = 0;
  for (int i = 0; i < c->layers.count; i++)
    sample_bytes += pt_tensor_bytes(c->layers.items[i].layer->input->imported);
  int64_t affordable = MOST_KEPT_BYTES / pt_max64(sample_bytes, 1);
  c->trials = pt_spread_trials(q, "rounding the weights", (double)affordable);
  for (int i = 0; i < c->layers.count; i++) {
    compensated_layer *l = &c->layers.items[i];
    l->originals = PT_NEW_ARRAY(q->ctx, float, input_size(l) * c->trials.sample_count);
  }
  c->end = c->layers.count;
  round_to_8_bits_at_least(q);
  run_stage(c, keep_originals);
}

/* Nothing before the first stage changes its inputs, so it needs no run. */
static void observe_stage(compensation *c) {
  for (int i = c->first; i < c->end; i++) {
    compensated_layer *l = &c->layers.items[i];
    create_blocks(c, l);
    for (int k = 0; c->first == 0 && k < c->trials.sample_count; k++) {
      const float *input = l->originals + k * input_size(l);
      add_patches(c->q->ctx, l, input, input);
    }
  }
  if (c->first > 0)
    run_stage(c, take_changed);
}

void pt_compensate_weights(pt_quantizer *q, pt_staging staging) {
  compensation c = {.q = q};
  list_layers(&c);
  if (c.layers.count > 0)
    find_originals(&c);
  pt_round_weights(q);
  int stages = (int)pt_min64(c.layers.count, staging == PT_IN_STAGES ? MOST_STAGES : 1);
  for (int stage = 0; stage < stages; stage++) {
    c.first = stage * c.layers.count / stages;
    c.end = (stage + 1) * c.layers.count / stages;
    observe_stage(&c);
    for (int i = c.first; i < c.end; i++) {
      round_layer(q, &c.layers.items[i]);
      pt_free(q->ctx, c.layers.items[i].originals);
    }
  }
}
