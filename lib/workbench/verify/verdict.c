#include "workbench/verify/verdict.h"

#include "graph/origin.h"

#include <math.h>

/* The kernel whose check stands for the row, or -1. That a copy of the operator's input is right
 * says nothing about the operator. */
static int telling_kernel(const pt_plan *plan, const pt_layer_row *row,
                          const pt_layer_check *checks) {
  int telling = -1;
  for (int k = 0; k < row->kernels.count; k++) {
    int kernel = row->kernels.items[k];
    if (checks[kernel].fault)
      return kernel;
    bool only_prepares = k < row->kernels.count - 1 &&
                         plan->layers.items[kernel].kernel->node->origin.rank <= PT_RANK_MOVES;
    if (!checks[kernel].is_compared || only_prepares)
      continue;
    if (telling < 0 || checks[kernel].own.ratio >= checks[telling].own.ratio)
      telling = kernel;
  }
  return telling;
}

pt_verdict pt_verdict_of(const pt_plan *plan, const pt_layer_check *checks, const char *reference) {
  pt_verdict verdict = {.reference = reference, .rows = pt_plan_rows(plan), .first_failed_row = -1};
  verdict.checks = PT_NEW_ARRAY(plan->graph->ctx, pt_layer_check, verdict.rows.count);
  for (int i = 0; i < verdict.rows.count; i++) {
    pt_layer_row *row = &verdict.rows.items[i];
    int kernel = telling_kernel(plan, row, checks);
    if (kernel < 0)
      continue;
    verdict.checks[i] = checks[kernel];
    const pt_tensor *output = plan->layers.items[kernel].kernel->node->output;
    if (output->source.name)
      row->output = output;
  }
  for (int kernel = 0; kernel < plan->layers.count; kernel++) {
    verdict.max_abs_error = fmax(verdict.max_abs_error, checks[kernel].accumulated.max_abs_error);
    if (checks[kernel].fault && verdict.first_failed_row < 0)
      verdict.first_failed_row = pt_row_of_kernel(verdict.rows, kernel);
  }
  return verdict;
}

static void json_difference(cJSON *object, const pt_difference *difference) {
  pt_json_number(object, "max_abs_error", difference->max_abs_error);
  pt_json_number(object, "relative_error", difference->relative_error);
  pt_json_number(object, "tolerance_ratio", difference->ratio);
  pt_json_number(object, "sqnr_db", difference->sqnr_db);
  pt_json_number(object, "outside_tolerance", difference->miss_count);
}

static void json_check(pt_context *ctx, cJSON *layer, const pt_layer_check *check) {
  if (!check->is_compared) {
    pt_json_text(ctx, layer, "status", "skipped");
    return;
  }
  pt_json_text(ctx, layer, "status", check->fault ? "failed" : "passed");
  pt_json_text(ctx, layer, "unit", check->in_steps ? "steps" : "real");
  pt_json_number(layer, "max_abs_error", check->accumulated.max_abs_error);
  json_difference(cJSON_AddObjectToObject(layer, "accumulated"), &check->accumulated);
  json_difference(cJSON_AddObjectToObject(layer, "own"), &check->own);
  if (check->saturated >= 0)
    pt_json_number(layer, "saturated", check->saturated);
}

static void add_difference_cells(pt_table *table, const pt_difference *difference) {
  PT_CELL(table, "%.2g", difference->max_abs_error);
  PT_CELL(table, "%.2g", difference->relative_error);
  PT_CELL(table, "%.2g", difference->ratio);
  PT_CELL(table, "%.0f", difference->sqnr_db);
}

static void print_checks(pt_context *ctx, const pt_verdict *verdict) {
  enum { FIGURES = 9 };
  pt_table table = pt_table_create(ctx, "rllrRrrrRrrRr",
                                   "|||accum.||||own||||||"
                                   "#|layer|operator|abs|rel|/tol|dB|abs|rel|/tol|dB|sat.|");
  table.heading_rows = 2;
  for (int i = 0; i < verdict->rows.count; i++) {
    const pt_layer_check *check = &verdict->checks[i];
    pt_add_row_cells(&table, i, &verdict->rows.items[i]);
    if (check->is_compared) {
      add_difference_cells(&table, &check->accumulated);
      add_difference_cells(&table, &check->own);
      PT_CELL(&table, check->saturated < 0 ? "-" : "%.1f%%", 100 * check->saturated);
      PT_CELL(&table, "%s", check->fault ? "FAIL" : "ok");
    } else {
      for (int k = 0; k < FIGURES; k++)
        PT_CELL(&table, "-");
      PT_CELL(&table, "%s", "");
    }
  }
  pt_table_print(&table, stdout);
}

/* After a layer that fails, an output's values are no news. */
static const char *fault_of(const pt_verdict *verdict, const pt_output_check *output) {
  if (output->misfit)
    return output->misfit;
  return verdict->first_failed_row < 0 ? output->fault : NULL;
}

static void report_faults(pt_workbench *w, const pt_verdict *verdict, pt_output_checks outputs) {
  pt_context *ctx = w->ctx;
  const char *first_name = NULL;
  int first = verdict->first_failed_row;
  if (first >= 0) {
    const pt_layer_row *row = &verdict->rows.items[first];
    first_name = row->name;
    ctx->origin = (pt_origin){.op = row->op, .name = row->name};
    pt_error(ctx, "layer %d is the first that goes wrong: %s", first, verdict->checks[first].fault);
  }
  ctx->origin = (pt_origin){0};
  for (int i = 0; i < outputs.count; i++) {
    const char *fault = fault_of(verdict, &outputs.items[i]);
    if (fault)
      pt_error(ctx, "output '%s': %s", outputs.items[i].name, fault);
    if (fault && !first_name)
      first_name = outputs.items[i].name;
  }
  if (first_name)
    pt_json_text(ctx, w->outcome->json, "first_failure", first_name);
}

/* Of rows. An output counts only when it fails, and as one that was compared. */
typedef struct {
  int passed, failed, skipped;
  bool has_compared;
} check_counts;

static check_counts count_checks(const pt_verdict *verdict, pt_output_checks outputs) {
  check_counts counts = {0};
  for (int i = 0; i < verdict->rows.count; i++) {
    if (!verdict->checks[i].is_compared)
      counts.skipped++;
    else if (verdict->checks[i].fault)
      counts.failed++;
    else
      counts.passed++;
  }
  counts.has_compared = counts.skipped < verdict->rows.count;
  for (int i = 0; i < outputs.count; i++) {
    if (fault_of(verdict, &outputs.items[i]))
      counts.failed++;
    if (!outputs.items[i].misfit)
      counts.has_compared = true;
  }
  return counts;
}

static void json_verdict(pt_workbench *w, const pt_verdict *verdict, check_counts counts) {
  cJSON *json = w->outcome->json, *layers = cJSON_AddArrayToObject(json, "layers");
  for (int i = 0; i < verdict->rows.count; i++)
    json_check(w->ctx, pt_json_row(layers, &verdict->rows.items[i]), &verdict->checks[i]);
  pt_json_text(w->ctx, json, "reference", verdict->reference);
  pt_json_number(json, "passed", counts.passed);
  pt_json_number(json, "failed", counts.failed);
  pt_json_number(json, "skipped", counts.skipped);
  pt_json_number(json, "max_abs_error", verdict->max_abs_error);
}

static void print_verdict(pt_workbench *w, const pt_verdict *verdict, check_counts counts) {
  printf("%s against %s\n", w->machine->target.name, verdict->reference);
  print_checks(w->ctx, verdict);
  printf("%d passed, %d failed", counts.passed, counts.failed);
  printf(counts.skipped ? ", %d with no tensor to compare\n" : "\n", counts.skipped);
}

void pt_conclude(pt_workbench *w, const pt_verdict *verdict, pt_output_checks outputs) {
  check_counts counts = count_checks(verdict, outputs);
  pt_progress(w->outcome, NULL);
  if (w->settings.json)
    json_verdict(w, verdict, counts);
  else
    print_verdict(w, verdict, counts);
  report_faults(w, verdict, outputs);
  if (!counts.has_compared)
    pt_fail(w->ctx, "the reference has no tensor with the name and shape of any layer's output; "
                    "`pantile inspect --json` lists those");
  if (outputs.count == 0)
    pt_fail(w->ctx, "the model has no output to compare; --outputs makes tensors outputs");
  if (counts.failed > 0)
    pt_abandon(w->ctx);
}
