/* Weights rounded to the nearest integers, symmetrically and with a scale for each row.
 *
 * Rounding shifts a filter's mean output by each weight's error times the mean of what that weight
 * multiplies. Bias correction takes this shift off the bias. */
#include "quantize/patches.h"

#include "support/arithmetic.h"

#include <math.h>

/* 4-bit weights try this many scales, each finer by this share of the first. Rules of thumb, with
 * no measurement behind them. */
enum { SCALE_STEPS = 20 };
#define SCALE_STEP 0.03
#define LEAST_SCALE 1e-20 /* for a filter of zeros */

/* To integers from -top to top. Returns the squared error. */
static double round_row(const float *weights, int64_t size, double scale, int top, int8_t *out) {
  double noise = 0;
  for (int64_t i = 0; i < size; i++) {
    out[i] = (int8_t)pt_clamp64(lrint(weights[i] / scale), -top, top);
    noise += (out[i] * scale - weights[i]) * (out[i] * scale - weights[i]);
  }
  return noise;
}

/* With few bits it pays to cut the largest weights off. */
static double choose_scale(const float *weights, int64_t size, int top, int8_t *scratch) {
  double largest = 0;
  for (int64_t i = 0; i < size; i++)
    largest = fabsf(weights[i]) > largest ? fabsf(weights[i]) : largest;
  double best = fmax(largest / top, LEAST_SCALE), least = INFINITY;
  if (top == INT8_MAX || best == LEAST_SCALE)
    return best;
  for (int step = 0; step < SCALE_STEPS; step++) {
    double scale = largest / top * (1 - SCALE_STEP * step);
    double noise = round_row(weights, size, scale, top, scratch);
    if (noise < least) {
      best = scale;
      least = noise;
    }
  }
  return best;
}

const float *pt_smoothing_of(const pt_quantizer *q, const pt_weighted_layer *layer) {
  const pt_activation *input = pt_activation_of(q, layer->input);
  return input && pt_has_operand_quantizer(input) ? input->smoothing : NULL;
}

/* A row as it is to be rounded. Smoothed weights have no other layer. */
static const float *row_of(const pt_quantizer *q, const pt_weights *weights, int64_t row,
                           float *scratch) {
  const pt_weighted_layer *layer = weights->layers.items[0];
  const float *values = weights->values + row * weights->row_size;
  const float *smoothing = pt_smoothing_of(q, layer);
  for (int64_t column = 0; smoothing && column < weights->row_size; column++)
    scratch[column] = values[column] / smoothing[pt_input_channel(layer, row, column)];
  return smoothing ? scratch : values;
}

/* A bias must fit 32 bits at the product of the two scales, with room for the sum. */
double pt_least_weight_scale(const pt_quantizer *q, const pt_weights *weights, int64_t row) {
  double least = LEAST_SCALE;
  for (int i = 0; i < weights->layers.count; i++) {
    const pt_weighted_layer *layer = weights->layers.items[i];
    const pt_file_tensor *bias = pt_bias_of(layer);
    pt_encoding input = pt_operand_encoding(pt_activation_of(q, layer->input));
    if (bias && input.bits == 8)
      least = fmax(least, fabsf(pt_constant_element(bias, row)) / input.scale / 0x1p29);
  }
  return least;
}

static void round_to_nearest(const pt_quantizer *q, pt_weights *weights) {
  int top = (1 << (weights->bits - 1)) - 1;
  float *scratch = PT_NEW_ARRAY(q->ctx, float, weights->row_size);
  double signal = 0, noise = 0;
  for (int64_t row = 0; row < weights->rows; row++) {
    const float *values = row_of(q, weights, row, scratch);
    int8_t *out = weights->rounded + row * weights->row_size;
    weights->scales[row] = (float)fmax(choose_scale(values, weights->row_size, top, out),
                                       pt_least_weight_scale(q, weights, row));
    noise += round_row(values, weights->row_size, weights->scales[row], top, out);
    for (int64_t column = 0; column < weights->row_size; column++)
      signal += (double)values[column] * values[column];
  }
  pt_free(q->ctx, scratch);
  weights->sqnr_db = pt_sqnr_db(signal, noise);
}

/* The share of outputs for which this tap is not on padding. */
static double tap_share(const pt_node *node, int axis, int64_t tap) {
  const pt_conv *conv = &node->conv;
  int64_t inside = 0, outputs = node->output->shape.dims[1 + axis];
  for (int64_t o = 0; o < outputs; o++) {
    int64_t at = o * conv->stride[axis] + tap * conv->dilation[axis] - conv->pad[axis];
    if (at >= 0 && at < node->input->shape.dims[1 + axis])
      inside++;
  }
  return (double)inside / (double)outputs;
}

/* For each column, the share of the sums that it has a term in. NULL if that is not known. */
static double *column_shares(pt_context *ctx, const pt_weighted_layer *layer) {
  const pt_node *node = pt_imported_convolution(layer);
  if (!node || pt_is_operator(layer->node, "ConvTranspose"))
    return NULL;
  const int64_t *dims = node->conv.weights->shape.dims;
  int64_t taps = dims[1] * dims[2];
  double *shares = PT_NEW_ARRAY(ctx, double, layer->weights->row_size);
  for (int64_t column = 0; column < layer->weights->row_size; column++)
    shares[column] =
        column < taps ? tap_share(node, 0, column / dims[2]) * tap_share(node, 1, column % dims[2])
                      : shares[column - taps];
  return shares;
}

static void correct_bias(pt_quantizer *q, pt_weighted_layer *layer) {
  const pt_weights *weights = layer->weights;
  const pt_activation *input = pt_activation_of(q, layer->input);
  double *shares =
      layer->bias_node && input->channel_axis >= 0 ? column_shares(q->ctx, layer) : NULL;
  if (!shares)
    return;
  const float *bias =
      pt_change_constant(q->model, layer->bias_node, layer->bias_slot, weights->rows);
  const float *smoothing = pt_smoothing_of(q, layer);
  pt_free(q->ctx, layer->corrected_bias);
  layer->corrected_bias = PT_NEW_ARRAY(q->ctx, float, weights->rows);
  for (int64_t row = 0; row < weights->rows; row++) {
    double drift = 0;
    for (int64_t column = 0; column < weights->row_size; column++) {
      int64_t i = row * weights->row_size + column, c = pt_input_channel(layer, row, column);
      double rounded = weights->rounded[i] * (double)weights->scales[row];
      double error = rounded * (smoothing ? smoothing[c] : 1) - weights->values[i];
      drift += error * shares[column] * input->channel_means[c];
    }
    layer->corrected_bias[row] = bias[row] - (float)drift;
  }
  pt_free(q->ctx, shares);
}

void pt_round_weights(pt_quantizer *q) {
  for (int i = 0; i < q->weights.count; i++) {
    pt_weights *weights = q->weights.items[i];
    if (weights->bits == PT_UNQUANTIZED_BITS)
      continue;
    if (!weights->rounded) {
      weights->rounded = PT_NEW_ARRAY(q->ctx, int8_t, weights->rows * weights->row_size);
      weights->scales = PT_NEW_ARRAY(q->ctx, float, weights->rows);
    }
    round_to_nearest(q, weights);
    for (int k = 0; k < weights->layers.count && !q->options.no_bias_correction; k++)
      correct_bias(q, weights->layers.items[k]);
  }
}

float *pt_weights_as_floats(const pt_quantizer *q, const pt_weights *weights) {
  const pt_weighted_layer *layer = weights->layers.items[0];
  const float *smoothing = pt_smoothing_of(q, layer);
  float *values = PT_NEW_ARRAY(q->ctx, float, weights->rows * weights->row_size);
  for (int64_t row = 0; row < weights->rows; row++)
    for (int64_t column = 0; column < weights->row_size; column++) {
      int64_t i = row * weights->row_size + column;
      values[i] = weights->bits == PT_UNQUANTIZED_BITS
                      ? weights->values[i]
                      : (float)weights->rounded[i] * weights->scales[row] *
                            (smoothing ? smoothing[pt_input_channel(layer, row, column)] : 1);
    }
  return values;
}
