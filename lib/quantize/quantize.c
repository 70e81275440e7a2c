#include "quantize/judge.h"

#include "import/tflite/tflite.h"
#include "quantize/convert/convert.h"

#include <math.h>
#include <string.h>

static void refuse_unsuited(const pt_graph *graph) {
  for (int i = 0; i < graph->nodes.count; i++) {
    const pt_node *node = graph->nodes.items[i];
    if (node->output->is_constant)
      continue;
    graph->ctx->origin = node->origin;
    if (pt_is_conversion(node->role.kind) ||
        (node->kind == PT_NODE_CONV && pt_type_bits(node->input->type) <= 8))
      pt_fail(graph->ctx, "the model is quantized already; give the float original");
    if (node->kind == PT_NODE_CONV && node->input->type != PT_F32)
      pt_fail(graph->ctx, "it works on %s; only float32 layers can be quantized",
              pt_type_spelling(node->input->type));
  }
  graph->ctx->origin = (pt_origin){0};
}

/* Layers that no node of the main graph stands for are inside an If, or an unrolled loop. Those of
 * any other loop bear its name. */
static void warn_of_inner_layers(const pt_file_model *model) {
  pt_map outer = {0};
  for (int i = 0; i < model->nodes.count; i++)
    pt_map_put(model->ctx, &outer, model->nodes.items[i]->origin.name, model->nodes.items[i]);
  for (int i = 0; i < model->graph->nodes.count; i++) {
    const pt_node *node = model->graph->nodes.items[i];
    if (node->kind != PT_NODE_CONV || node->output->is_constant)
      continue;
    bool is_loop = strcmp(node->origin.op, "Loop") == 0 || strcmp(node->origin.op, "Scan") == 0;
    if (!is_loop && pt_map_get(&outer, node->origin.name))
      continue;
    pt_warning(model->ctx,
               "%s '%s' %s stay in float; to quantize a recurrence, export it as LSTM, GRU or RNN, "
               "or as one step with --state",
               node->origin.op, node->origin.name,
               is_loop ? "has layers inside, which"
                       : "is inside a loop or a branch, where all layers");
    return;
  }
}

typedef struct {
  pt_context *ctx;
  pt_model_file file;
  pt_import_options options;
  pt_file_model *model;
} model_reading;

static void read_model(void *argument) {
  model_reading *r = argument;
  if (pt_is_tflite(r->file.bytes)) {
    pt_kept_operators kept = {0};
    pt_graph *graph = pt_import_tflite_keeping(r->ctx, r->file, &r->options, &kept);
    refuse_unsuited(graph);
    r->file.bytes = pt_convert_to_onnx(graph, kept);
    r->options = (pt_import_options){.states = graph->state_pairs};
  }
  r->model = pt_read_file_model(r->ctx, r->file, &r->options);
  refuse_unsuited(r->model->graph);
}

/* The caller's own import has given the file's warnings already. */
static pt_file_model *read_quietly(model_reading reading) {
  pt_context *ctx = reading.ctx, loud = *ctx;
  ctx->handler = pt_pass_errors_on;
  ctx->handler_user = &loud;
  bool is_read = pt_attempt(ctx, read_model, &reading);
  ctx->handler = loud.handler;
  ctx->handler_user = loud.handler_user;
  if (!is_read)
    pt_abandon(ctx);
  warn_of_inner_layers(reading.model);
  return reading.model;
}

void pt_pass_errors_on(void *context, pt_severity severity, const char *file, const char *message) {
  const pt_context *ctx = context;
  if (severity == PT_ERROR)
    ctx->handler(ctx->handler_user, severity, file, message);
}

static void add_activations(pt_quantizer *q, pt_file_tensors tensors) {
  for (int i = 0; i < tensors.count; i++) {
    if (!pt_is_float_data(tensors.items[i]))
      continue;
    pt_activation *activation = PT_NEW(q->ctx, pt_activation);
    activation->tensor = tensors.items[i];
    PT_PUSH(q->ctx, q->activations, activation);
    pt_map_put(q->ctx, &q->activations_by_tensor, tensors.items[i], activation);
  }
}

pt_quantizer *pt_quantizer_create(pt_context *ctx, pt_model_file file,
                                  const pt_import_options *import, pt_quantize_options options) {
  pt_quantizer *q = PT_NEW(ctx, pt_quantizer);
  pt_file_model *model =
      read_quietly((model_reading){.ctx = ctx, .file = file, .options = *import});
  *q = (pt_quantizer){.ctx = ctx,
                      .model = model,
                      .converted_from = pt_is_tflite(file.bytes) ? file.bytes : (pt_bytes){0},
                      .options = options,
                      .scales_operand = PT_NEW_ARRAY(ctx, bool, model->nodes.count),
                      .stays_float = PT_NEW_ARRAY(ctx, bool, model->nodes.count)};
  add_activations(q, model->inputs);
  for (int i = 0; i < model->nodes.count; i++)
    add_activations(q, model->nodes.items[i]->outputs);
  pt_find_traits(q);
  pt_find_layers(q);
  pt_place_quantizers(q);
  pt_find_float_layers(q);
  return q;
}

/* By the code that the compiler makes of the file, not by the probe. */
static void score(pt_quantizer *q, pt_quantized_model *result) {
  const char *subject = "measuring the quantized model";
  result->sqnr_db = INFINITY;
  if (q->judged.count == 0)
    return;
  pt_load_model(q, PT_FILE_QUANTIZED, q->judged, subject);
  const double *noise = pt_measure_noise(
      q->judge,
      (pt_trials){.subject = subject, .sample_count = q->runner.sample_count, .stride = 1}, false);
  result->sqnr_db = pt_overall_sqnr(q->judge, noise);
  result->scores = pt_score_outputs(q->judge, noise);
}

pt_quantized_model pt_quantize_model(pt_quantizer *q, pt_sample_runner runner) {
  q->runner = runner;
  pt_calibrate(q);
  pt_find_scale_groups(q);
  pt_choose_precisions(q);
  pt_quantized_model result = {.ranges = pt_fit_activations(q)};
  pt_lower_named_weights(q);
  if (q->options.flash_bytes >= 0)
    result.flash_bytes = pt_fit_flash(q);
  else
    pt_compensate_weights(q, PT_IN_STAGES);
  score(q, &result);
  result.file = pt_write_model(q, PT_FILE_QUANTIZED, q->model->outputs);
  result.losses = pt_find_losses(q);
  for (int i = 0; i < q->activations.count; i++) {
    const pt_activation *activation = q->activations.items[i];
    result.tensor_count += activation->is_rounded;
    result.wide_tensor_count += activation->is_rounded && activation->group->bits > 8;
  }
  for (int i = 0; i < q->weights.count; i++) {
    result.weights_count += q->weights.items[i]->bits < PT_UNQUANTIZED_BITS;
    result.low_weights_count += q->weights.items[i]->bits < 8;
  }
  return result;
}
