/* Cross-layer equalisation. A tensor has one scale, so its weak channels get few steps. Between two
 * layers joined by nothing or a ReLU, a channel can be made larger and its readers' weights smaller
 * without changing the function. */
#include "quantize/quantizer.h"

#include <math.h>

/* Rules of thumb, with no measurement behind them. */
#define MAX_GAIN 16.0 /* calibration sees only so much of a rarely active channel */
#define DEPTHWISE_POWER 0.75

typedef PT_LIST(pt_weighted_layer *) layer_list;

/* Empty unless layers are all that read the tensor, channel for channel. */
static layer_list readers_of(const pt_quantizer *q, pt_tensor *tensor) {
  layer_list readers = {0};
  for (int i = 0; i < q->graph->outputs.count; i++)
    if (pt_behind_views(q->graph->outputs.items[i].tensor) == tensor)
      return readers;
  for (int i = 0; i < q->graph->nodes.count; i++) {
    const pt_node *node = q->graph->nodes.items[i];
    for (int k = 0; node->kind != PT_NODE_VIEW && k < node->reads.count; k++) {
      if (pt_behind_views(node->reads.items[k]) != tensor)
        continue;
      pt_weighted_layer *layer = pt_map_get(&q->layers, node);
      if (!layer || node->input->shape.dims[3] != tensor->shape.dims[3])
        return (layer_list){0};
      PT_PUSH(q->graph->ctx, readers, layer);
    }
  }
  return readers;
}

/* Weight `i` of the filter multiplies this channel of the input. */
static int64_t input_channel(const pt_conv *conv, int64_t filter, int64_t i) {
  int64_t filters = conv->weights->shape.dims[0], depth = conv->weights->shape.dims[3];
  return filter / (filters / conv->groups) * depth + i % depth;
}

/* Raises each input channel's share to its largest weight over the largest of that filter. */
static void measure_shares(const pt_weighted_layer *layer, double *shares) {
  const pt_conv *conv = &layer->node->conv;
  int64_t filters = conv->weights->shape.dims[0], size = pt_tensor_count(conv->weights) / filters;
  for (int64_t filter = 0; filter < filters; filter++) {
    const float *weights = layer->weights + filter * size;
    double largest = 0;
    for (int64_t i = 0; i < size; i++)
      largest = fmax(largest, fabsf(weights[i]));
    for (int64_t i = 0; largest > 0 && i < size; i++) {
      double *share = &shares[input_channel(conv, filter, i)];
      *share = fmax(*share, fabsf(weights[i]) / largest);
    }
  }
}

/* Multiplies each weight by its input channel's factor. */
static void scale_inputs(pt_weighted_layer *layer, const double *factors) {
  const pt_conv *conv = &layer->node->conv;
  int64_t filters = conv->weights->shape.dims[0], size = pt_tensor_count(conv->weights) / filters;
  for (int64_t filter = 0; filter < filters; filter++)
    for (int64_t i = 0; i < size; i++)
      layer->weights[filter * size + i] *= (float)factors[input_channel(conv, filter, i)];
}

static void equalize(const pt_quantizer *q, pt_weighted_layer *layer, layer_list readers) {
  pt_context *ctx = q->graph->ctx;
  const pt_activation *seen = pt_map_get(&q->activations, layer->node->output);
  int64_t channels = layer->node->output->shape.dims[3];
  int64_t size = pt_tensor_count(layer->node->conv.weights) / channels;
  double *shares = PT_NEW_ARRAY(ctx, double, channels),
         *factors = PT_NEW_ARRAY(ctx, double, channels);
  bool mixes_channels = false;
  for (int i = 0; i < readers.count; i++) {
    measure_shares(readers.items[i], shares);
    mixes_channels |= readers.items[i]->node->conv.weights->shape.dims[3] > 1;
  }
  double peak = fmax(seen->high, -seen->low);
  for (int64_t c = 0; c < channels; c++) {
    /* A depthwise reader has a scale for each channel. With any other, activations and weights meet
     * half-way. No channel grows to the very top, where new data would saturate it. */
    double room = seen->channel_peaks[c] > 0 ? peak / seen->channel_peaks[c] : 1;
    double gain = mixes_channels ? sqrt(room * shares[c]) : pow(room, DEPTHWISE_POWER);
    gain = fmin(fmax(gain, 1), MAX_GAIN);
    factors[c] = 1 / gain;
    layer->bias[c] *= (float)gain;
    for (int64_t i = c * size; i < (c + 1) * size; i++)
      layer->weights[i] *= (float)gain;
  }
  for (int i = 0; i < readers.count; i++)
    scale_inputs(readers.items[i], factors);
}

bool pt_equalize_channels(pt_quantizer *q) {
  bool changed = false;
  for (int i = 0; i < q->graph->nodes.count; i++) {
    pt_weighted_layer *layer = pt_map_get(&q->layers, q->graph->nodes.items[i]);
    if (!layer || layer->high != INFINITY || (layer->low != 0 && layer->low != -INFINITY) ||
        layer->node->output->shape.dims[3] == 1)
      continue;
    layer_list readers = readers_of(q, layer->node->output);
    if (readers.count > 0) {
      equalize(q, layer, readers);
      changed = true;
    }
  }
  return changed;
}
