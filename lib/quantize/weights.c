/* Weights rounded to integers, symmetrically and with a scale for each filter.
 *
 * Rounding shifts a filter's mean output by each weight's error times the mean of what that weight
 * multiplies. Bias correction takes this shift off the bias. */
#include "quantize/quantizer.h"

#include "support/arithmetic.h"

#include <math.h>

/* 4-bit weights try this many scales, each finer by this share of the first. Rules of thumb, with
 * no measurement behind them. */
enum { SCALE_STEPS = 20 };
#define SCALE_STEP 0.03
#define LEAST_SCALE 1e-20 /* for a filter of zeros */

/* To integers from -top to top. Returns the squared error. */
static double round_filter(const float *weights, int64_t size, double scale, int top, int8_t *out) {
  double noise = 0;
  for (int64_t i = 0; i < size; i++) {
    out[i] = (int8_t)fmin(fmax(nearbyint(weights[i] / scale), -top), top);
    noise += (out[i] * scale - weights[i]) * (out[i] * scale - weights[i]);
  }
  return noise;
}

/* With few bits it pays to cut the largest weights off. */
static double choose_scale(const float *weights, int64_t size, int top, int8_t *scratch) {
  double largest = 0;
  for (int64_t i = 0; i < size; i++)
    largest = fmax(largest, fabsf(weights[i]));
  double best = fmax(largest / top, LEAST_SCALE), least = INFINITY;
  if (top == INT8_MAX || largest == 0)
    return best;
  for (int step = 0; step < SCALE_STEPS; step++) {
    double scale = largest / top * (1 - SCALE_STEP * step);
    double noise = round_filter(weights, size, scale, top, scratch);
    if (noise < least) {
      best = scale;
      least = noise;
    }
  }
  return best;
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

/* For each tap and input channel, the mean of what a weight there is multiplied by. NULL if the
 * input's channels are not those that calibration saw. */
static double *tap_means(const pt_quantizer *q, const pt_node *node) {
  const pt_tensor *stored = pt_behind_views(node->input);
  const pt_activation *seen = pt_map_get(&q->activations, stored);
  const int64_t *dims = node->conv.weights->shape.dims;
  int64_t channels = node->input->shape.dims[3];
  if (!seen || pt_tensor_channels(stored) != channels)
    return NULL;
  double *means = PT_NEW_ARRAY(q->graph->ctx, double, dims[1] * dims[2] * channels);
  for (int64_t tap = 0; tap < dims[1] * dims[2]; tap++) {
    double share = tap_share(node, 0, tap / dims[2]) * tap_share(node, 1, tap % dims[2]);
    for (int64_t c = 0; c < channels; c++)
      means[tap * channels + c] = share * seen->channel_means[c];
  }
  return means;
}

pt_rounded_weights pt_round_weights(const pt_quantizer *q, const pt_weighted_layer *layer,
                                    double input_scale) {
  pt_context *ctx = q->graph->ctx;
  const pt_conv *conv = &layer->node->conv;
  int64_t filters = conv->weights->shape.dims[0], depth = conv->weights->shape.dims[3];
  int64_t size = pt_tensor_count(conv->weights) / filters;
  int top = (1 << (layer->weight_bits - 1)) - 1;
  pt_rounded_weights rounded = {.weights =
                                    PT_NEW_ARRAY(ctx, int8_t, pt_tensor_count(conv->weights)),
                                .scales = PT_NEW_ARRAY(ctx, float, filters),
                                .bias = pt_copy(ctx, layer->bias, (size_t)filters * sizeof(float))};
  double *means = q->options.no_bias_correction ? NULL : tap_means(q, layer->node);
  double signal = 0, noise = 0;
  for (int64_t filter = 0; filter < filters; filter++) {
    const float *weights = layer->weights + filter * size;
    int8_t *out = rounded.weights + filter * size;
    /* The bias must fit 32 bits at the product of the two scales, with room for the sum. */
    double least = input_scale > 0 ? fabsf(layer->bias[filter]) / input_scale / 0x1p29 : 0;
    rounded.scales[filter] = (float)fmax(choose_scale(weights, size, top, out), least);
    double scale = rounded.scales[filter];
    noise += round_filter(weights, size, scale, top, out);
    int64_t first_channel = filter / (filters / conv->groups) * depth;
    double drift = 0;
    for (int64_t i = 0; i < size; i++) {
      signal += (double)weights[i] * weights[i];
      int64_t tap = i / depth, channel = first_channel + i % depth;
      if (means)
        drift += (out[i] * scale - weights[i]) * means[tap * depth * conv->groups + channel];
    }
    rounded.bias[filter] -= (float)drift;
  }
  pt_free(ctx, means);
  rounded.sqnr_db = pt_sqnr_db(signal, noise);
  return rounded;
}
