#include "workbench/quantize/quantize.h"

#include "workbench/commands/idle_flags.h"
#include "workbench/files/outputs.h"
#include "workbench/print/summary.h"

#include <math.h>
#include <stdlib.h>

enum { LISTED_LAYERS = 10 };

static const char *const method_names[] = {"best", "minmax", "percentile", "mse"};

typedef struct {
  int position;
  const pt_node *node;
  double output_db, weights_db;
} loss;

typedef PT_LIST(loss) loss_list;

static int worst_first(const void *left, const void *right) {
  const loss *a = left, *b = right;
  double a_db = fmin(a->output_db, a->weights_db), b_db = fmin(b->output_db, b->weights_db);
  return a_db != b_db ? (a_db < b_db ? -1 : 1) : a->position - b->position;
}

static void add_decibels(pt_table *table, double decibels) {
  PT_CELL(table, isinf(decibels) ? "-" : "%.1f", decibels);
}

static loss_list find_losses(pt_quantizer *q, pt_range_method method) {
  const bool *is_exported = pt_find_exported(q->graph);
  loss_list losses = {0};
  for (int i = 0; i < q->graph->nodes.count; i++) {
    const pt_node *node = q->graph->nodes.items[i];
    const pt_activation *seen = pt_map_get(&q->activations, node->output);
    const pt_weighted_layer *layer = pt_map_get(&q->layers, node);
    if (!seen || !is_exported[node->output->id])
      continue;
    loss found = {i, node, INFINITY, INFINITY};
    if (seen->bits < 32)
      found.output_db = pt_activation_sqnr(seen, pt_choose_grid(seen, method));
    if (layer && layer->weight_bits < 32)
      found.weights_db = pt_round_weights(q, layer, 0).sqnr_db;
    PT_PUSH(q->graph->ctx, losses, found);
  }
  if (losses.count > 0)
    qsort(losses.items, (size_t)losses.count, sizeof(loss), worst_first);
  return losses;
}

static void report_losses(pt_quantizer *q, pt_range_method method) {
  pt_context *ctx = q->graph->ctx;
  loss_list losses = find_losses(q, method);
  cJSON *layers = cJSON_AddArrayToObject(q->w->outcome->json, "layers");
  pt_table table =
      pt_table_create(ctx, "llrr", "layers that lose most|operator|output, dB|weights, dB");
  for (int i = 0; i < losses.count; i++) {
    const loss *l = &losses.items[i];
    cJSON *item = pt_json_layer(layers, l->node);
    pt_json_number(item, "output_sqnr_db", l->output_db);
    pt_json_number(item, "weights_sqnr_db", l->weights_db);
    if (i >= LISTED_LAYERS)
      continue;
    PT_CELL(&table, "%s", pt_layer_name(l->node));
    PT_CELL(&table, "%s", l->node->origin.op ? l->node->origin.op : "");
    add_decibels(&table, l->output_db);
    add_decibels(&table, l->weights_db);
  }
  if (!q->w->settings.json)
    pt_table_print(&table, stdout);
}

typedef struct {
  pt_range_method method;
  pt_bytes file;
  double sqnr_db;
} candidate;

static candidate best_candidate(pt_quantizer *q) {
  pt_range_method asked = q->w->settings.ranges;
  candidate best = {0};
  for (pt_range_method method = PT_RANGES_MINMAX; method <= PT_RANGES_MSE; method++) {
    if (asked != PT_RANGES_BEST && asked != method)
      continue;
    candidate tried = {method, pt_export_quantized(q, method), 0};
    tried.sqnr_db = pt_measure_sqnr(q, tried.file);
    if (!best.file.data || tried.sqnr_db > best.sqnr_db)
      best = tried;
  }
  return best;
}

/* Samples that were made for such an interface would calibrate the model wrongly. */
static void refuse_other_interface(pt_workbench *w) {
  static const char *const flags[] = {"--input-type", "--output-type", "--io-layout",
                                      "--model-layout"};
  for (int i = 0; i < PT_COUNT(flags); i++)
    if (pt_has_flag(w, flags[i]))
      PT_FAIL_WITH(w, PT_EXIT_USAGE,
                   "the quantized file keeps the model's inputs and outputs; give %s when you "
                   "compile it, and calibrate with samples as the float model takes them",
                   flags[i]);
}

/* The file is the same for every target, and the default one runs it fastest. */
static void keep_import_options(pt_workbench *w) {
  static const char *const heeded[] = {"--shape", "--dim", "--outputs", NULL};
  refuse_other_interface(w);
  pt_warn_of_idle_options(w, heeded, "on `quantize`; give it when you compile the quantized file");
  pt_options given = w->options;
  w->options = pt_default_options();
  w->machine = pt_choose_machine(w->ctx, w->targets, &w->options);
  w->options.import = given.import;
}

static void quantize(pt_workbench *w) {
  const pt_settings *settings = &w->settings;
  if (!settings->output || settings->calibration.count == 0)
    PT_FAIL_WITH(w, PT_EXIT_USAGE, "expected `pantile quantize MODEL --calibration D -o Q.onnx`");
  keep_import_options(w);
  pt_quantizer q = {.w = w,
                    .original = pt_workbench_open(w, w->operands.items[0], (pt_data_files){0})};
  q.graph = pt_compile_import(q.original);
  pt_prepare_layers(&q);
  pt_read_samples(&q);
  pt_output_files files = {0};
  pt_add_output(w, &files, settings->output, (pt_bytes){0});
  pt_calibrate(&q);
  if (!settings->no_equalization && pt_equalize_channels(&q))
    pt_calibrate(&q);
  pt_choose_precisions(&q);

  candidate best = best_candidate(&q);
  files.items[0].content = best.file;
  pt_write_outputs(w->ctx, NULL, files);
  pt_json_number(w->outcome->json, "samples", q.samples.count);
  pt_json_text(w->ctx, w->outcome->json, "ranges", method_names[best.method]);
  pt_json_number(w->outcome->json, "sqnr_db", best.sqnr_db);
  report_losses(&q, best.method);
  if (!settings->json)
    printf("\nwrote %s: %s ranges; output SQNR %.1f dB on the %d calibration samples\n",
           pt_printable(w->ctx, settings->output), method_names[best.method], best.sqnr_db,
           q.samples.count);
}

static const pt_flag flags[] = {
    {"-o", "FILE", pt_set_text, PT_SETTING(output), "the QDQ ONNX file to write"},
    {"--calibration", "[INPUT=]PATH", pt_add_text, PT_SETTING(calibration),
     "a folder of .npy or .pb files, or one stacked .npy"},
    {"--ranges", "best|minmax|percentile|mse", pt_set_choice, PT_SETTING(ranges),
     "best tries the three, and keeps the highest output SQNR"},
    {"--no-equalization", NULL, pt_set_true, PT_SETTING(no_equalization),
     "leave the channels' ranges as they are"},
    {"--no-bias-correction", NULL, pt_set_true, PT_SETTING(no_bias_correction),
     "leave the mean error of rounded weights"},
    {"--int16", "LAYER,...", pt_add_names, PT_SETTING(int16_layers),
     "16-bit activations into and out of these; * is a wildcard"},
    {"--int4", "LAYER,...", pt_add_names, PT_SETTING(int4_layers), "4-bit weights in these"},
    {"--float", "LAYER,...", pt_add_names, PT_SETTING(float_layers), "leave these in float"},
};

const pt_command pt_quantize_command = {
    .name = "quantize",
    .operands = "MODEL",
    .summary = "turn a float model into an int8 QDQ ONNX file",
    .flags = {&(const pt_flag_table){"Quantization", flags, PT_COUNT(flags)}},
    .run = quantize,
};
