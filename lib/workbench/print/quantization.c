#include "workbench/print/quantization.h"

#include "passes/interface/interface.h"
#include "support/words.h"
#include "workbench/print/summary.h"
#include "workbench/print/text.h"

#include <math.h>

enum { LISTED_LAYERS = 10, LISTED_PARTS = 8, BLAMED_LAYERS = 3, BLAMED_MARGIN_DB = 12 };

/* At the first, the error is a third of the signal; at the second, a tenth. */
#define LOST_DB 10.0
#define DOUBTFUL_DB 20.0

static const char *const method_names[] = {[PT_RANGES_BEST] = "best",
                                           [PT_RANGES_MINMAX] = "minmax",
                                           [PT_RANGES_PERCENTILE] = "percentile",
                                           [PT_RANGES_MSE] = "mse"};

static void add_decibels(pt_table *table, double decibels) {
  PT_CELL(table, isinf(decibels) ? "-" : "%.1f", decibels);
}

static void report_losses(pt_workbench *w, pt_layer_loss_list losses) {
  cJSON *layers = cJSON_AddArrayToObject(w->outcome->json, "layers");
  pt_table table = pt_table_create(w->ctx, "llrrr",
                                   "layers that lose most|operator|bits|output, dB|weights, dB");
  for (int i = 0; i < losses.count; i++) {
    const pt_layer_loss *loss = &losses.items[i];
    pt_layer_row row = {.name = loss->origin.name,
                        .op = loss->origin.op,
                        .output = loss->output,
                        .macs = loss->macs};
    cJSON *item = pt_json_row(layers, &row);
    pt_json_number(item, "output_bits", loss->output_bits);
    pt_json_number(item, "weights_bits", loss->weights_bits);
    pt_json_number(item, "output_sqnr_db", loss->output_sqnr_db);
    pt_json_number(item, "weights_sqnr_db", loss->weights_sqnr_db);
    if (i >= LISTED_LAYERS)
      continue;
    PT_CELL(&table, "%s", row.name);
    PT_CELL(&table, "%s", row.op);
    PT_CELL(&table, "%d", loss->output_bits);
    add_decibels(&table, loss->output_sqnr_db);
    add_decibels(&table, loss->weights_sqnr_db);
  }
  if (!w->settings.json)
    pt_table_print(&table, stdout);
}

static const char *describe_part(pt_context *ctx, const pt_output_score *score) {
  if (!score->part)
    return pt_format(ctx, "'%s'", score->output);
  return pt_format(ctx, "the part of '%s' from '%s'", score->output, score->part);
}

static void report_scores(pt_workbench *w, pt_output_scores scores) {
  cJSON *parts = cJSON_AddArrayToObject(w->outcome->json, "outputs");
  pt_table table = pt_table_create(w->ctx, "llr", "outputs that lose most|part|dB");
  for (int i = 0; i < scores.count; i++) {
    const pt_output_score *score = &scores.items[i];
    cJSON *item = pt_json_item(parts);
    pt_json_text(w->ctx, item, "name", score->output);
    if (score->part)
      pt_json_text(w->ctx, item, "part", score->part);
    pt_json_number(item, "sqnr_db", score->sqnr_db);
    if (i >= LISTED_PARTS)
      continue;
    PT_CELL(&table, "%s", score->output);
    PT_CELL(&table, "%s", score->part ? score->part : "all");
    add_decibels(&table, score->sqnr_db);
  }
  if (!w->settings.json && scores.count > 1) {
    putchar('\n');
    pt_table_print(&table, stdout);
  }
}

void pt_report_quantization(pt_workbench *w, const pt_quantized_model *model, int sample_count) {
  pt_json_number(w->outcome->json, "samples", sample_count);
  pt_json_text(w->ctx, w->outcome->json, "ranges", method_names[model->ranges]);
  pt_json_number(w->outcome->json, "sqnr_db", model->sqnr_db);
  pt_json_number(w->outcome->json, "tensors", model->tensor_count);
  pt_json_number(w->outcome->json, "wide_tensors", model->wide_tensor_count);
  if (w->settings.quantize.flash_bytes >= 0)
    pt_json_number(w->outcome->json, "flash_bytes", (double)model->flash_bytes);
  report_losses(w, model->losses);
  report_scores(w, model->scores);
}

static const char *remedy_for(pt_workbench *w, const pt_layer_loss *loss, bool by_weights) {
  if (by_weights && loss->weights_bits == 4)
    return w->settings.quantize.flash_bytes >= 0 ? "allow more --flash" : "leave it out of --int4";
  const char *flag = by_weights || loss->output_bits > 8 ? "--float" : "--int16";
  return pt_format(w->ctx, "try %s %s", flag, pt_shell_word(w->ctx, loss->origin.name));
}

static void suggest_flags(pt_workbench *w, pt_layer_loss_list losses) {
  double worst_db = 0;
  for (int i = 0; i < losses.count && i < BLAMED_LAYERS; i++) {
    const pt_layer_loss *loss = &losses.items[i];
    bool by_weights = loss->weights_sqnr_db < loss->output_sqnr_db;
    double sqnr_db = fmin(loss->weights_sqnr_db, loss->output_sqnr_db);
    if (i == 0)
      worst_db = sqnr_db;
    if (isinf(sqnr_db) || sqnr_db > worst_db + BLAMED_MARGIN_DB)
      break;
    pt_note(w->ctx, "%s '%s' keeps %.1f dB of its %s; %s", loss->origin.op, loss->origin.name,
            sqnr_db, by_weights ? "weights" : "output", remedy_for(w, loss, by_weights));
  }
  if (w->settings.quantize.no_widening)
    pt_note(w->ctx, "without --no-widening, the tensors that need it get 16 bits");
}

void pt_refuse_lost_model(pt_workbench *w, const pt_quantized_model *model) {
  bool is_given = w->settings.min_sqnr_db >= 0;
  double least_db = is_given ? w->settings.min_sqnr_db : LOST_DB;
  if (model->tensor_count == 0)
    pt_warning(w->ctx, "the model has no float32 tensor that could be quantized");
  if (model->scores.count == 0 || least_db == 0)
    return;
  const pt_output_score *worst = &model->scores.items[0];
  if (worst->sqnr_db >= least_db) {
    if (!is_given && worst->sqnr_db < DOUBTFUL_DB)
      pt_warning(w->ctx, "%s has an SQNR of only %.1f dB; check the model with `pantile eval`",
                 describe_part(w->ctx, worst), worst->sqnr_db);
    return;
  }
  for (int i = 0; i < model->scores.count && i < LISTED_PARTS; i++)
    if (model->scores.items[i].sqnr_db < least_db)
      pt_error(w->ctx, "%s is lost: its SQNR is %.1f dB, below the %g of --min-sqnr",
               describe_part(w->ctx, &model->scores.items[i]), model->scores.items[i].sqnr_db,
               least_db);
  suggest_flags(w, model->losses);
  pt_note(w->ctx, "nothing was written");
  pt_abandon(w->ctx);
}

void pt_print_quantized_file(pt_workbench *w, const pt_quantized_model *model, int sample_count,
                             const pt_machine *machine) {
  printf("\nwrote %s: %s ranges; ", pt_printable(w->ctx, w->settings.output),
         method_names[model->ranges]);
  if (model->wide_tensor_count > 0)
    printf("%d of %d tensors have more than 8 bits; ", model->wide_tensor_count,
           model->tensor_count);
  printf("output SQNR %.1f dB on the %s\n", model->sqnr_db,
         pt_counted(w->ctx, sample_count, "calibration sample"));
  if (w->settings.quantize.flash_bytes >= 0)
    printf("it takes %s bytes of flash on %s, with 4-bit weights in %d of %d layers\n",
           pt_grouped(w->ctx, model->flash_bytes), machine->target.name, model->low_weights_count,
           model->weights_count);
}
