#include "workbench/quantize/quantize.h"

#include "passes/reindex.h"
#include "workbench/outputs.h"
#include "workbench/summary.h"

#include <fnmatch.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { LISTED_LAYERS = 10 };

static const char *const method_names[] = {"best", "minmax", "percentile", "mse"};

static bool has_name(const pt_node *node, const char *pattern) {
  const char *names[] = {node->origin.name, node->output->source.name};
  for (int i = 0; i < PT_COUNT(names); i++)
    if (names[i] && (strcmp(pattern, names[i]) == 0 || fnmatch(pattern, names[i], 0) == 0))
      return true;
  return false;
}

typedef void precision_change(pt_quantizer *q, const pt_node *node);

static void widen(pt_quantizer *q, pt_tensor *tensor, int bits) {
  pt_activation *seen = pt_map_get(&q->activations, pt_behind_views(tensor));
  if (seen && seen->bits < bits)
    seen->bits = bits;
}

static void use_16_bits(pt_quantizer *q, const pt_node *node) {
  widen(q, node->output, 16);
  for (int i = 0; i < node->reads.count; i++)
    widen(q, node->reads.items[i], 16);
}

static void use_4_bits(pt_quantizer *q, const pt_node *node) {
  pt_weighted_layer *layer = pt_map_get(&q->layers, node);
  if (layer)
    layer->weight_bits = 4;
}

static void use_floats(pt_quantizer *q, const pt_node *node) {
  pt_weighted_layer *layer = pt_map_get(&q->layers, node);
  if (layer)
    layer->weight_bits = 32;
  widen(q, node->output, 32);
  for (int i = 0; i < node->reads.count; i++)
    widen(q, node->reads.items[i], 32);
}

static void change_layers(pt_quantizer *q, pt_text_list patterns, precision_change *change) {
  for (int i = 0; i < patterns.count; i++) {
    bool found = false;
    for (int k = 0; k < q->graph->nodes.count; k++)
      if (has_name(q->graph->nodes.items[k], patterns.items[i])) {
        change(q, q->graph->nodes.items[k]);
        found = true;
      }
    if (!found)
      PT_FAIL_WITH(q->w, PT_EXIT_USAGE, "no layer is named '%s'; `pantile inspect` lists them",
                   patterns.items[i]);
  }
}

/* What a float layer hands to a quantized one has to be quantized after all. */
static void quantize_boundaries(pt_quantizer *q) {
  for (int i = 0; i < q->graph->nodes.count; i++) {
    const pt_weighted_layer *layer = pt_map_get(&q->layers, q->graph->nodes.items[i]);
    if (!layer || layer->weight_bits == 32)
      continue;
    pt_tensor *ends[] = {pt_behind_views(layer->node->input), layer->node->output};
    for (int k = 0; k < PT_COUNT(ends); k++) {
      pt_activation *seen = pt_map_get(&q->activations, ends[k]);
      if (seen && seen->bits == 32)
        seen->bits = 8;
    }
  }
}

typedef struct {
  int position;
  const pt_node *node;
  double output_db, weights_db;
} loss;

static int worst_first(const void *left, const void *right) {
  const loss *a = left, *b = right;
  double a_db = fmin(a->output_db, a->weights_db), b_db = fmin(b->output_db, b->weights_db);
  return a_db != b_db ? (a_db < b_db ? -1 : 1) : a->position - b->position;
}

static void add_decibels(pt_table *table, double decibels) {
  PT_CELL(table, isinf(decibels) ? "-" : "%.1f", decibels);
}

static void report_losses(pt_quantizer *q, pt_range_method method) {
  pt_context *ctx = q->graph->ctx;
  PT_LIST(loss) losses = {0};
  for (int i = 0; i < q->graph->nodes.count; i++) {
    const pt_node *node = q->graph->nodes.items[i];
    const pt_activation *seen = pt_map_get(&q->activations, node->output);
    const pt_weighted_layer *layer = pt_map_get(&q->layers, node);
    if (seen)
      PT_PUSH(ctx, losses,
              (loss){i, node,
                     seen->bits < 32 ? pt_activation_sqnr(seen, pt_choose_grid(seen, method))
                                     : INFINITY,
                     layer && layer->weight_bits < 32 ? pt_round_weights(q, layer, 0).sqnr_db
                                                      : INFINITY});
  }
  if (losses.count > 0)
    qsort(losses.items, (size_t)losses.count, sizeof(loss), worst_first);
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

/* The file is the same for every target, and the default one runs it fastest. */
static void keep_import_options(pt_workbench *w) {
  pt_options given = w->options;
  if (given.input_types.count > 0 || given.output_types.count > 0 || given.channels_last_io)
    pt_warning(w->ctx, "the quantized file keeps the model's inputs and outputs; give "
                       "--input-type, --output-type and --io-layout when you compile it");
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
  pt_calibrate(&q);
  if (!settings->no_equalization && pt_equalize_channels(&q))
    pt_calibrate(&q);
  change_layers(&q, settings->int4_layers, use_4_bits);
  change_layers(&q, settings->int16_layers, use_16_bits);
  change_layers(&q, settings->float_layers, use_floats);
  quantize_boundaries(&q);

  candidate best = best_candidate(&q);
  pt_write_only_output(w, q.original, settings->output, best.file);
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
