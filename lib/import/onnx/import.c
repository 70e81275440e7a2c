/* The model as a whole, and its outputs. */
#include "import/onnx/onnx.h"

#include "import/loops.h"
#include "import/onnx/bounded.h"
#include "import/states.h"
#include "support/words.h"

#include <string.h>

static pt_bytes read_model(pt_onnx_model *model, pt_bytes bytes) {
  pt_context *ctx = model->ctx;
  pt_span_list graphs = {0};
  model->proto = pt_onnx_unpack(ctx, &onnx__model__descriptor, bytes, "graph", &graphs);
  /* Writers start with the IR version, which is field 1. */
  if (!model->proto && bytes.data[0] == 1 << 3)
    pt_fail(ctx, "the file starts like an ONNX model, but is truncated or damaged");
  if (!model->proto || graphs.count != 1)
    pt_fail(ctx, "the file is neither an ONNX nor a TFLite model");
  if (model->proto->n_opsets == 0 && model->proto->ir_version >= 3)
    pt_fail(ctx, "the model declares no opset; the file may be truncated");
  return graphs.items[0];
}

static pt_state_pair_list recorded_states(const pt_onnx_model *model) {
  pt_state_pair_list pairs = {0};
  for (size_t i = 0; i < model->proto->n_metadata; i++) {
    const Onnx__Entry *entry = model->proto->metadata[i];
    if (pt_starts_with(entry->key, PT_STATE_KEY_PREFIX))
      PT_PUSH(model->ctx, pairs,
              (pt_state_pair){.input = entry->key + strlen(PT_STATE_KEY_PREFIX),
                              .output = entry->value,
                              .is_recorded = true});
  }
  return pairs;
}

static void add_output(pt_onnx_scope *scope, const char *name) {
  pt_context *ctx = scope->model->ctx;
  const pt_onnx_value *value = pt_onnx_lookup(scope, name);
  if (!value)
    pt_fail(ctx, "output '%s' is not a tensor of the model: nothing defines it", name);
  if (!value->tensor)
    pt_fail(ctx, "output '%s' is not a tensor; sequences and optionals are not supported there",
            name);
  PT_PUSH(ctx, scope->model->graph->outputs,
          (pt_terminal){
              .name = name, .tensor = value->tensor, .quantization = value->tensor->quantization});
}

/* Outputs of bounded size share the further output that holds their count. */
static void add_counts(pt_onnx_model *model) {
  pt_terminal_list *outputs = &model->graph->outputs;
  for (int i = 0, declared = outputs->count; i < declared; i++) {
    const pt_onnx_bound *bound = pt_onnx_bound_of(model, outputs->items[i].tensor);
    if (!bound)
      continue;
    int position = declared;
    while (position < outputs->count && outputs->items[position].tensor != bound->count)
      position++;
    if (position == outputs->count)
      PT_PUSH(model->ctx, *outputs,
              (pt_terminal){.name = pt_format(model->ctx, "%s_count", outputs->items[i].name),
                            .tensor = bound->count});
    outputs->items[i].count_output = position;
    outputs->items[i].count_axis = bound->axis;
  }
}

/* Returns the main scope. */
static void *fill_graph(pt_graph *graph, pt_model_file file, const pt_import_options *options) {
  pt_context *ctx = graph->ctx;
  int earlier_errors = ctx->error_count;
  pt_onnx_model *model = PT_NEW(ctx, pt_onnx_model);
  *model =
      (pt_onnx_model){.ctx = ctx, .graph = graph, .storage = {.ctx = ctx, .folder = file.folder}};
  pt_bytes main = read_model(model, file.bytes);
  if (options->signature && !options->signature_is_optional)
    pt_fail(ctx, "--signature: an ONNX file has no signatures; leave the flag out");
  options = pt_list_state_pairs(graph, options, recorded_states(model));
  pt_onnx_names outputs = {0};
  for (int i = 0; i < options->outputs.count; i++)
    PT_PUSH(ctx, outputs, options->outputs.items[i]);
  pt_onnx_scope *scope = PT_NEW(ctx, pt_onnx_scope);
  *scope = (pt_onnx_scope){.model = model, .body = pt_onnx_prepare(model, main, outputs)};
  if (scope->body->outputs.count == 0)
    pt_fail(ctx, "the model has no outputs; name some with --outputs");
  bool is_as_declared = pt_onnx_bind_inputs(scope, options) && options->outputs.count == 0;
  pt_onnx_run_main(scope);
  if (ctx->error_count > earlier_errors)
    pt_abandon(ctx);
  pt_onnx_settle_opset(model);

  for (int i = 0; i < scope->body->outputs.count; i++)
    add_output(scope, scope->body->outputs.items[i]);
  add_counts(model);
  for (int i = 0; is_as_declared && i < scope->body->outputs.count; i++)
    pt_onnx_check_output(scope->body->graph->outputs[i], &graph->outputs.items[i]);
  for (int i = 0; i < graph->inputs.count; i++)
    graph->inputs.items[i].quantization = graph->inputs.items[i].tensor->quantization;
  return scope;
}

pt_onnx_scope *pt_import_onnx_scope(pt_context *ctx, pt_model_file file,
                                    const pt_import_options *options) {
  return pt_import_rolled_or_not(ctx, file, options, fill_graph);
}

pt_graph *pt_import_onnx(pt_context *ctx, pt_model_file file, const pt_import_options *options) {
  return pt_import_onnx_scope(ctx, file, options)->model->graph;
}
