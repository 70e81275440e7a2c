/* A tensor has one scale, so its weak channels get few steps. A channel can be made larger, and the
 * weights that read it smaller, without changing the function. There are two ways to do that.
 *
 * Equalization puts the gain into the weights of the layer before. It costs nothing, but needs that
 * layer to be joined to its readers by no more than a ReLU.
 *
 * Smoothing puts it into the quantizer of the operand, which then has a scale for each channel. It
 * serves after anything, but costs a multiplication, so widen.c says where it is used. */
#include "quantize/quantizer.h"

#include <math.h>

/* Rules of thumb, with no measurement behind them. */
#define SPARSE_ACTIVITY 0.5
#define MOST_SPARSE_GAIN 16.0 /* calibration sees only so much of a rarely active channel */
#define LEAST_PROFIT 1.1      /* in noise, for which to bring channels nearer to saturating */
#define LEAST_SMOOTHING_PROFIT 1.5

/* A channel's gain is its room below the largest channel, to one of these powers. None grows to the
 * very top, where new data would saturate it. */
static const double powers[] = {0.25, 0.5, 0.75, 0.9};

static double largest_peak(const pt_activation *activation, const float *gains) {
  double largest = 0;
  for (int64_t c = 0; c < pt_channel_count(activation); c++)
    largest = fmax(largest, activation->channel_peaks[c] * gains[c]);
  return largest;
}

/* Gains have few digits, so that the file can list them exactly. */
static float rounded_gain(double gain) {
  int exponent;
  double fraction = frexp(gain, &exponent);
  return (float)ldexp(floor(fraction * 32) / 32, exponent);
}

static float *gains_with_power(pt_context *ctx, const pt_activation *activation, double power) {
  int64_t channels = pt_channel_count(activation);
  float *gains = PT_NEW_ARRAY(ctx, float, channels);
  double peak = fmax(-activation->seen.low, activation->seen.high);
  for (int64_t c = 0; c < channels; c++) {
    double own = activation->channel_peaks[c];
    double gain = own > peak * 0x1p-24 ? pow(peak / own, power) : 1;
    if (activation->channel_activity[c] < SPARSE_ACTIVITY)
      gain = fmin(gain, MOST_SPARSE_GAIN);
    gains[c] = rounded_gain(gain);
  }
  return gains;
}

/* What rounding the activation and the weights adds to all of the layer's sums, up to a factor. */
static double layer_noise(const pt_weighted_layer *layer, const pt_activation *activation,
                          const float *gains) {
  const pt_weights *weights = layer->weights;
  double sides = activation->seen.low < 0 && activation->seen.high > 0 ? 2 : 1;
  double step = sides * largest_peak(activation, gains) / UINT8_MAX, noise = 0;
  for (int64_t row = 0; row < weights->rows; row++) {
    const float *values = weights->values + row * weights->row_size;
    int64_t first = pt_input_channel(layer, row, 0);
    double largest = 0, weight_power = 0, input_power = 0;
    for (int64_t column = 0; column < weights->row_size; column++) {
      int64_t c = first + layer->column_channels[column];
      double weight = fabsf(values[column] / gains[c]);
      largest = weight > largest ? weight : largest;
      weight_power += weight * weight * activation->channel_activity[c];
      input_power += activation->channel_powers[c] * gains[c] * gains[c];
    }
    double weight_step = largest / INT8_MAX;
    noise += step * step * weight_power + weight_step * weight_step * input_power;
  }
  return noise;
}

static double noise_with(const pt_activation *activation, const float *gains) {
  double noise = 0;
  for (int i = 0; i < activation->layers.count; i++)
    noise += layer_noise(activation->layers.items[i], activation, gains);
  return noise;
}

/* NULL unless some gains divide the noise by `profit`. */
static float *choose_gains(pt_context *ctx, const pt_activation *activation, double profit) {
  float *ones = gains_with_power(ctx, activation, 0), *best = NULL;
  double plain = noise_with(activation, ones), least = plain;
  pt_free(ctx, ones);
  for (int i = 0; i < PT_COUNT(powers); i++) {
    float *gains = gains_with_power(ctx, activation, powers[i]);
    double noise = noise_with(activation, gains);
    if (noise * LEAST_PROFIT >= least) {
      pt_free(ctx, gains);
      continue;
    }
    pt_free(ctx, best);
    best = gains;
    least = noise;
  }
  return least * profit < plain ? best : NULL;
}

/* Whether nothing but this layer would notice a change of its weights. */
static bool owns_weights(const pt_weighted_layer *layer) {
  const pt_file_tensor *tensor = layer->weights->tensor;
  const pt_file_node *reader;
  while ((reader = pt_sole_reader(tensor)) && pt_is_operator(reader, "Identity Transpose"))
    tensor = reader->outputs.items[0];
  return reader == layer->node && layer->weights->layers.count == 1;
}

static bool can_be_balanced(const pt_quantizer *q, const pt_activation *activation) {
  int multipliers = 0;
  for (int i = 0; i < activation->tensor->readers.count; i++)
    multipliers += pt_multiplies(q, activation->tensor->readers.items[i], activation->tensor);
  for (int i = 0; i < activation->layers.count; i++)
    if (!owns_weights(activation->layers.items[i]) ||
        q->stays_float[activation->layers.items[i]->node->id])
      return false;
  return activation->channel_axis >= 0 && multipliers == activation->layers.count;
}

/* The tensors from one that is to be equalized back to where the gains go in. */
typedef struct {
  PT_LIST(pt_activation *) tensors;
  pt_file_node *normalization; /* a batch norm, or else: */
  pt_weighted_layer *layer;
} gain_path;

static pt_weighted_layer *layer_ending_at(const pt_quantizer *q, const pt_file_node *node) {
  for (int i = 0; i < q->layers.count; i++)
    if (q->layers.items[i]->node == node || q->layers.items[i]->bias_node == node)
      return q->layers.items[i];
  return NULL;
}

static bool find_gain_path(const pt_quantizer *q, pt_activation *activation, gain_path *path) {
  if (activation->tensor->is_output ||
      activation->tensor->readers.count != activation->layers.count)
    return false;
  pt_file_node *node = activation->tensor->producer;
  PT_PUSH(q->ctx, path->tensors, activation);
  while (node && node->kind == PT_KIND_CLAMP && pt_is_operator(node, "LeakyRelu PRelu Relu")) {
    pt_activation *before = pt_activation_of(q, node->inputs.items[0]);
    if (!before || before->is_quantized || !pt_sole_reader(before->tensor))
      return false;
    PT_PUSH(q->ctx, path->tensors, before);
    node = before->tensor->producer;
  }
  if (node && node->kind == PT_KIND_AFFINE && pt_is_operator(node, "BatchNormalization")) {
    path->normalization = node;
    return activation->channel_axis == 1 && pt_is_float_constant(node->inputs.items[1]) &&
           pt_is_float_constant(node->inputs.items[2]) &&
           pt_tensor_count(node->inputs.items[1]->imported) == pt_channel_count(activation);
  }
  pt_weighted_layer *layer = node ? layer_ending_at(q, node) : NULL;
  path->layer = layer;
  if (layer && layer->node != node)
    PT_PUSH(q->ctx, path->tensors, pt_activation_of(q, layer->node->outputs.items[0]));
  return layer && owns_weights(layer) && layer->output_axis == activation->channel_axis &&
         (layer->bias_node || pt_is_operator(node, "MatMul"));
}

static void scale_constant(pt_quantizer *q, pt_file_node *node, int slot, const float *gains,
                           int64_t count) {
  if (!pt_file_input(node, slot))
    return;
  float *values = pt_change_constant(q->model, node, slot, count);
  for (int64_t c = 0; c < count; c++)
    values[c] *= gains[c];
}

static void scale_results(pt_quantizer *q, gain_path path, const float *gains, int64_t channels) {
  if (path.normalization) {
    scale_constant(q, path.normalization, 1, gains, channels);
    scale_constant(q, path.normalization, 2, gains, channels);
    return;
  }
  pt_weights *weights = path.layer->weights;
  for (int64_t row = 0; row < weights->rows; row++)
    for (int64_t column = 0; column < weights->row_size; column++)
      weights->values[row * weights->row_size + column] *= gains[row];
  if (path.layer->bias_node)
    scale_constant(q, path.layer->bias_node, path.layer->bias_slot, gains, channels);
}

static void equalize(pt_quantizer *q, pt_activation *activation, gain_path path, float *gains) {
  scale_results(q, path, gains, pt_channel_count(activation));
  for (int i = 0; i < path.tensors.count; i++) {
    path.tensors.items[i]->gains = gains;
    path.tensors.items[i]->channel_axis = activation->channel_axis;
  }
  for (int64_t c = 0; c < pt_channel_count(activation); c++) {
    activation->channel_means[c] *= gains[c];
    activation->channel_powers[c] *= (double)gains[c] * gains[c];
    activation->channel_peaks[c] *= gains[c];
  }
  for (int i = 0; i < activation->layers.count; i++) {
    const pt_weighted_layer *layer = activation->layers.items[i];
    pt_weights *weights = layer->weights;
    for (int64_t row = 0; row < weights->rows; row++)
      for (int64_t column = 0; column < weights->row_size; column++)
        weights->values[row * weights->row_size + column] /=
            gains[pt_input_channel(layer, row, column)];
  }
}

/* Backwards, so that each layer's filters have their final size when its input is weighed. */
void pt_balance_channels(pt_quantizer *q) {
  for (int i = q->activations.count - 1; i >= 0 && !q->options.no_equalization; i--) {
    pt_activation *activation = q->activations.items[i];
    if (activation->layers.count == 0 || !can_be_balanced(q, activation))
      continue;
    gain_path path = {0};
    if (find_gain_path(q, activation, &path)) {
      float *gains = choose_gains(q->ctx, activation, 1);
      if (gains)
        equalize(q, activation, path, gains);
    } else {
      activation->smoothing = choose_gains(q->ctx, activation, LEAST_SMOOTHING_PROFIT);
    }
    pt_free(q->ctx, path.tensors.items);
  }
}
