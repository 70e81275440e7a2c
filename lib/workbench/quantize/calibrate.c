/* Runs models on the host over the samples: the float one for its statistics, and a quantized one
 * for its error. */
#include "workbench/quantize/quantize.h"

#include "graph/operation.h"
#include "support/arithmetic.h"
#include "workbench/data/terminals.h"

#include <string.h>

enum { BATCH_BYTES = 256 << 20 }; /* of layer outputs at a time */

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

static void observe(pt_quantizer *q, const pt_tensor *tensor, const void *data, int sample) {
  if (tensor->type != PT_F32)
    return;
  pt_activation *seen = activation_of(q, tensor);
  int64_t count = pt_tensor_count(tensor), channels = pt_tensor_channels(tensor);
  double share = (double)channels / (double)count / q->samples.count;
  /* A float counts exactly only up to 2^24, so each sample is counted apart first. */
  uint32_t *bins = PT_NEW_ARRAY(q->graph->ctx, uint32_t, PT_HISTOGRAM_BINS);
  for (int64_t i = 0, channel = 0; i < count;
       i++, channel = channel + 1 < channels ? channel + 1 : 0) {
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
  }
  for (int bin = 0; bin < PT_HISTOGRAM_BINS; bin++)
    if (bins[bin])
      seen->histogram[bin] += (float)bins[bin];
  pt_free(q->graph->ctx, bins);
}

/* Some samples on one model. What the run allocates goes with the batch's own context. */
typedef struct batch {
  pt_quantizer *q;
  pt_context ctx;
  pt_compilation compilation;
  uint32_t flags;
  int first, count;
  void (*take)(struct batch *b, const pt_run *run, int sample);
  double signal, noise;
} batch;

static void run_batch(void *argument) {
  batch *b = argument;
  pt_workbench w = *b->q->w;
  w.ctx = &b->ctx;
  pt_run *runs = PT_NEW_ARRAY(&b->ctx, pt_run, b->count);
  for (int i = 0; i < b->count; i++)
    runs[i].inputs = b->q->samples.items[b->first + i];
  pt_execute(&w, (pt_batch){&b->compilation, b->flags, runs, b->count});
  for (int i = 0; i < b->count; i++)
    b->take(b, &runs[i], b->first + i);
}

/* Either context may fail. */
static void attempt_batch(void *argument) {
  batch *b = argument;
  if (!pt_attempt(&b->ctx, run_batch, b))
    pt_abandon(b->q->graph->ctx);
}

static void run_samples(batch *b, pt_compilation *c) {
  pt_context *ctx = c->ctx;
  pt_progress(b->q->w->outcome, "compiling");
  pt_compile_object(c);
  int64_t sample_bytes = c->plan->arena_bytes + 1;
  for (int i = 0; b->flags && i < c->graph->nodes.count; i++)
    sample_bytes += pt_tensor_bytes(c->graph->nodes.items[i]->output);
  int most = (int)pt_max64(BATCH_BYTES / sample_bytes, 1);
  for (b->first = 0; b->first < b->q->samples.count; b->first += most) {
    b->count = (int)pt_min64(most, b->q->samples.count - b->first);
    pt_context_init(&b->ctx, ctx->handler, ctx->handler_user);
    b->ctx.file = ctx->file;
    b->compilation = *c;
    b->compilation.ctx = &b->ctx;
    bool ran = pt_attempt(ctx, attempt_batch, b);
    pt_context_release(&b->ctx);
    if (!ran)
      pt_abandon(ctx);
  }
}

static void take_statistics(batch *b, const pt_run *run, int sample) {
  pt_quantizer *q = b->q;
  const pt_plan *plan = b->compilation.plan;
  for (int i = 0; i < q->graph->inputs.count; i++)
    observe(q, q->graph->inputs.items[i].tensor, run->inputs.items[i].data, sample);
  for (int i = 0; i < plan->layers.count; i++)
    if (run->layer_outputs[i].data)
      observe(q, plan->layers.items[i].kernel->node->output, run->layer_outputs[i].data, sample);
  pt_array_list outputs = pt_declared_outputs(&b->compilation, run->outputs);
  q->answers[sample] = (pt_array_list){0};
  for (int i = 0; i < outputs.count; i++) {
    pt_array answer = outputs.items[i];
    answer.data = pt_copy(q->graph->ctx, answer.data, pt_array_bytes(answer));
    PT_PUSH(q->graph->ctx, q->answers[sample], answer);
  }
}

void pt_calibrate(pt_quantizer *q) {
  pt_compilation *c = q->original;
  c->options.plan.observed = c->options.plan.whole_layers = true;
  c->plan = NULL;
  c->object = (pt_object){0};
  pt_map_clear(c->ctx, &q->activations);
  q->answers = PT_NEW_ARRAY(c->ctx, pt_array_list, q->samples.count);
  run_samples(&(batch){.q = q, .flags = PT_JOB_CAPTURE, .take = take_statistics}, c);
}

static void take_error(batch *b, const pt_run *run, int sample) {
  pt_array_list outputs = pt_declared_outputs(&b->compilation, run->outputs);
  for (int k = 0; k < outputs.count; k++) {
    pt_array answer = b->q->answers[sample].items[k];
    for (int64_t i = 0; pt_type_is_float(answer.type) && i < pt_shape_count(answer.shape); i++) {
      double wanted = (double)pt_array_number(answer, i);
      double error = (double)pt_array_number(outputs.items[k], i) - wanted;
      b->signal += wanted * wanted;
      b->noise += error * error;
    }
  }
}

double pt_measure_sqnr(pt_quantizer *q, pt_bytes file) {
  pt_options options = pt_default_options();
  pt_compilation *c = pt_compilation_create(q->graph->ctx, q->w->machine, &options,
                                            (pt_model_file){.bytes = file, .name = "quantized"});
  batch b = {.q = q, .take = take_error};
  run_samples(&b, c);
  return pt_sqnr_db(b.signal, b.noise);
}
