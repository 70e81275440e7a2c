#include "workbench/run/sample_runner.h"

#include "support/arithmetic.h"
#include "workbench/data/terminals.h"
#include "workbench/run/execute.h"

enum { BATCH_BYTES = 256 << 20 }; /* of layer outputs at a time */

typedef struct {
  pt_workbench *w;
  pt_compilation *original;
  pt_calibration_samples samples;
  pt_array_list *answers; /* the float model's outputs for each sample */
  int measured_count;     /* of quantized models */
} calibration;

/* Some samples on one model. What the run allocates goes with the batch's own context. */
typedef struct batch {
  calibration *e;
  pt_quantizer *q; /* while calibrating */
  pt_context ctx;
  pt_compilation compilation;
  uint32_t flags;
  int first, count;
  void (*take)(struct batch *b, const pt_run *run, int sample);
  double signal, noise;
} batch;

static void run_batch(void *argument) {
  batch *b = argument;
  pt_workbench w = *b->e->w;
  w.ctx = &b->ctx;
  pt_run *runs = PT_NEW_ARRAY(&b->ctx, pt_run, b->count);
  for (int i = 0; i < b->count; i++)
    runs[i].inputs = b->e->samples.items[b->first + i];
  pt_execute(&w, (pt_batch){&b->compilation, b->flags, runs, b->count});
  for (int i = 0; i < b->count; i++) {
    int sample = b->first + i;
    pt_progress(w.outcome, pt_format(&b->ctx, "sample %d of %d", sample + 1, b->e->samples.count));
    b->take(b, &runs[i], sample);
  }
}

/* Either context may fail. */
static void attempt_batch(void *argument) {
  batch *b = argument;
  if (!pt_attempt(&b->ctx, run_batch, b))
    pt_abandon(b->e->original->ctx);
}

static void run_samples(batch *b, pt_compilation *c) {
  pt_context *ctx = c->ctx;
  pt_workbench_compile(b->e->w, c);
  int64_t sample_bytes = c->plan->arena_bytes + 1;
  for (int i = 0; b->flags && i < c->graph->nodes.count; i++)
    sample_bytes += pt_tensor_bytes(c->graph->nodes.items[i]->output);
  int most = (int)pt_max64(BATCH_BYTES / sample_bytes, 1);
  for (b->first = 0; b->first < b->e->samples.count; b->first += most) {
    b->count = (int)pt_min64(most, b->e->samples.count - b->first);
    pt_context_init(&b->ctx, ctx->handler, ctx->handler_user);
    b->ctx.file = ctx->file;
    b->compilation = *c;
    b->compilation.ctx = &b->ctx;
    bool ran = pt_attempt(ctx, attempt_batch, b);
    pt_context_release(&b->ctx);
    if (!ran)
      pt_abandon(ctx);
  }
  pt_progress_subject(b->e->w->outcome, NULL);
  pt_progress(b->e->w->outcome, "quantizing");
}

static void take_statistics(batch *b, const pt_run *run, int sample) {
  calibration *e = b->e;
  const pt_graph *graph = e->original->graph;
  const pt_plan *plan = b->compilation.plan;
  for (int i = 0; i < graph->inputs.count; i++)
    pt_observe(b->q, graph->inputs.items[i].tensor, run->inputs.items[i].data, sample);
  for (int i = 0; i < plan->layers.count; i++)
    if (run->layer_outputs[i].data)
      pt_observe(b->q, plan->layers.items[i].kernel->node->output, run->layer_outputs[i].data,
                 sample);
  pt_array_list outputs = pt_declared_outputs(&b->compilation, run->outputs);
  e->answers[sample] = (pt_array_list){0};
  for (int i = 0; i < outputs.count; i++) {
    pt_array answer = outputs.items[i];
    answer.data = pt_copy(graph->ctx, answer.data, pt_array_bytes(answer));
    PT_PUSH(graph->ctx, e->answers[sample], answer);
  }
}

static void calibrate(void *user, pt_quantizer *q) {
  calibration *e = user;
  pt_compilation *c = e->original;
  c->options.plan.observed = c->options.plan.whole_layers = true;
  c->plan = NULL;
  c->object = (pt_object){0};
  e->answers = PT_NEW_ARRAY(c->ctx, pt_array_list, e->samples.count);
  pt_progress_subject(e->w->outcome, "calibrating");
  run_samples(&(batch){.e = e, .q = q, .flags = PT_JOB_CAPTURE, .take = take_statistics}, c);
}

static void take_error(batch *b, const pt_run *run, int sample) {
  pt_array_list outputs = pt_declared_outputs(&b->compilation, run->outputs);
  for (int k = 0; k < outputs.count; k++) {
    pt_array answer = b->e->answers[sample].items[k];
    for (int64_t i = 0; pt_type_is_float(answer.type) && i < pt_shape_count(answer.shape); i++) {
      double wanted = (double)pt_array_number(answer, i);
      double error = (double)pt_array_number(outputs.items[k], i) - wanted;
      b->signal += wanted * wanted;
      b->noise += error * error;
    }
  }
}

static double measure_sqnr(void *user, pt_bytes file) {
  calibration *e = user;
  pt_options options = pt_default_options();
  pt_compilation *c = pt_compilation_create(e->original->ctx, e->w->machine, &options,
                                            (pt_model_file){.bytes = file, .name = "quantized"});
  batch b = {.e = e, .take = take_error};
  e->measured_count++;
  pt_progress_subject(e->w->outcome,
                      pt_format(c->ctx, "measuring quantized model %d", e->measured_count));
  run_samples(&b, c);
  return pt_sqnr_db(b.signal, b.noise);
}

pt_sample_runner pt_sample_runner_create(pt_workbench *w, pt_compilation *original,
                                         pt_calibration_samples samples) {
  calibration *e = PT_NEW(w->ctx, calibration);
  *e = (calibration){.w = w, .original = original, .samples = samples};
  return (pt_sample_runner){.sample_count = samples.count,
                            .calibrate = calibrate,
                            .measure_sqnr = measure_sqnr,
                            .user = e};
}
