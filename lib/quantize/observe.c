/* What calibration sees of each float tensor. */
#include "quantize/quantizer.h"

#include <math.h>
#include <string.h>

static pt_activation *activation_of(pt_quantizer *q, const pt_tensor *tensor) {
  pt_context *ctx = q->graph->ctx;
  pt_activation *seen = pt_map_get(&q->activations, tensor);
  if (!seen) {
    seen = PT_NEW(ctx, pt_activation);
    *seen = (pt_activation){.histogram = PT_NEW_ARRAY(ctx, float, PT_HISTOGRAM_BINS),
                            .channel_means = PT_NEW_ARRAY(ctx, double, pt_tensor_channels(tensor)),
                            .channel_peaks = PT_NEW_ARRAY(ctx, double, pt_tensor_channels(tensor)),
                            .bits = 8};
    pt_map_put(ctx, &q->activations, tensor, seen);
  }
  return seen;
}

void pt_observe(pt_quantizer *q, const pt_tensor *tensor, const void *data, int sample) {
  if (tensor->type != PT_F32)
    return;
  pt_activation *seen = activation_of(q, tensor);
  int64_t count = pt_tensor_count(tensor), channels = pt_tensor_channels(tensor);
  double share = (double)channels / (double)count / q->runner.sample_count;
  /* A float counts exactly only up to 2^24, so each sample is counted apart first. */
  uint32_t *bins = PT_NEW_ARRAY(q->graph->ctx, uint32_t, PT_HISTOGRAM_BINS);
  for (int64_t i = 0, channel = 0; i < count; i++) {
    uint32_t bits;
    float value;
    memcpy(&bits, (const char *)data + i * sizeof bits, sizeof bits);
    memcpy(&value, &bits, sizeof value);
    if (!isfinite(value)) {
      q->graph->ctx->origin = tensor->producer ? tensor->producer->origin : (pt_origin){0};
      pt_fail(q->graph->ctx, "calibration sample %d gives %g, and only finite values have a range",
              sample, value);
    }
    bins[bits >> 16]++;
    seen->low = value < seen->low ? value : seen->low;
    seen->high = value > seen->high ? value : seen->high;
    seen->channel_means[channel] += value * share;
    if (fabsf(value) > seen->channel_peaks[channel])
      seen->channel_peaks[channel] = fabsf(value);
    channel = channel + 1 < channels ? channel + 1 : 0;
  }
  for (int bin = 0; bin < PT_HISTOGRAM_BINS; bin++)
    if (bins[bin])
      seen->histogram[bin] += (float)bins[bin];
  pt_free(q->graph->ctx, bins);
}
