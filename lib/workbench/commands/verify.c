#include "workbench/commands/idle_flags.h"
#include "workbench/data/terminals.h"
#include "workbench/files/outputs.h"
#include "workbench/print/summary.h"
#include "workbench/report/report.h"
#include "workbench/verify/check.h"

#include <math.h>

static void json_difference(cJSON *object, const pt_difference *difference) {
  pt_json_number(object, "max_abs_error", difference->max_abs_error);
  pt_json_number(object, "relative_error", difference->relative_error);
  pt_json_number(object, "tolerance_ratio", difference->ratio);
  pt_json_number(object, "sqnr_db", difference->sqnr_db);
  pt_json_number(object, "outside_tolerance", difference->miss_count);
}

static void json_check(pt_context *ctx, cJSON *layer, const pt_layer_check *check) {
  pt_json_text(ctx, layer, "status",
               !check->is_compared ? "skipped"
               : check->fault      ? "failed"
                                   : "passed");
  if (!check->is_compared)
    return;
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

static void print_checks(pt_context *ctx, const pt_plan *plan, const pt_layer_check *checks) {
  enum { FIGURES = 9 };
  pt_table table = pt_table_create(ctx, "rlrrrrrrrrrr",
                                   "||accum.||||own||||||"
                                   "#|layer|abs|rel|/tol|dB|abs|rel|/tol|dB|sat.|");
  for (int i = 0; i < plan->layers.count; i++) {
    const pt_layer_check *check = &checks[i];
    PT_CELL(&table, "%d", i);
    PT_CELL(&table, "%s", pt_layer_name(plan->layers.items[i].kernel->node));
    if (check->is_compared) {
      add_difference_cells(&table, &check->accumulated);
      add_difference_cells(&table, &check->own);
      PT_CELL(&table, check->saturated < 0 ? "-" : "%.1f%%", 100 * check->saturated);
    }
    for (int k = 0; !check->is_compared && k < FIGURES; k++)
      PT_CELL(&table, "-");
    PT_CELL(&table, "%s", !check->is_compared ? "" : check->fault ? "FAIL" : "ok");
  }
  pt_table_print(&table, stdout);
}

static bool runs_in_strips(const pt_plan *plan) {
  for (int i = 0; i < plan->groups.count; i++)
    if (plan->groups.items[i].strips.count > 0)
      return true;
  return false;
}

/* Layers can only be compared whole, so a plan with strips is checked at its outputs. */
static void check_strips(pt_workbench *w, pt_compilation *real, pt_array_list inputs,
                         const pt_layer_checks *layers) {
  pt_run run = {.inputs = inputs};
  pt_execute(w, (pt_batch){.compilation = real, .runs = &run, .run_count = 1});
  pt_check_strips(real, layers, run.outputs);
}

/* After a layer that fails, an output's values are no news. */
static const char *fault_of(const pt_output_check *output, bool has_layer_failed) {
  return output->misfit ? output->misfit : has_layer_failed ? NULL : output->fault;
}

static void report_faults(pt_workbench *w, const pt_plan *plan, const pt_layer_check *checks,
                          int first_failed, pt_output_checks outputs) {
  pt_context *ctx = w->ctx;
  const char *first_name = NULL;
  if (first_failed >= 0) {
    const pt_node *node = plan->layers.items[first_failed].kernel->node;
    first_name = pt_layer_name(node);
    ctx->origin = (pt_origin){.op = node->origin.op, .name = first_name};
    pt_error(ctx, "layer %d is the first that goes wrong: %s", first_failed,
             checks[first_failed].fault);
  }
  ctx->origin = (pt_origin){0};
  for (int i = 0; i < outputs.count; i++) {
    const char *fault = fault_of(&outputs.items[i], first_failed >= 0);
    if (fault)
      pt_error(ctx, "output '%s': %s", outputs.items[i].name, fault);
    if (fault && !first_name)
      first_name = outputs.items[i].name;
  }
  if (first_name)
    pt_json_text(ctx, w->outcome->json, "first_failure", first_name);
}

static void conclude(pt_workbench *w, const pt_plan *plan, const pt_reference *reference,
                     const pt_layer_check *checks, pt_output_checks outputs) {
  cJSON *json = w->outcome->json, *layers = cJSON_AddArrayToObject(json, "layers");
  int passed = 0, failed = 0, first = -1;
  double max_abs_error = 0;
  for (int i = 0; i < plan->layers.count; i++) {
    json_check(w->ctx, pt_json_layer(layers, plan->layers.items[i].kernel->node), &checks[i]);
    max_abs_error = fmax(max_abs_error, checks[i].accumulated.max_abs_error);
    passed += checks[i].is_compared && !checks[i].fault;
    if (checks[i].fault && failed++ == 0)
      first = i;
  }
  int skipped = plan->layers.count - passed - failed, compared = passed + failed;
  for (int i = 0; i < outputs.count; i++) {
    failed += fault_of(&outputs.items[i], first >= 0) != NULL;
    compared += !outputs.items[i].misfit;
  }
  pt_json_text(w->ctx, json, "reference", reference->description);
  pt_json_number(json, "passed", passed);
  pt_json_number(json, "failed", failed);
  pt_json_number(json, "skipped", skipped);
  pt_json_number(json, "max_abs_error", max_abs_error);
  if (!w->settings.json) {
    printf("%s against %s\n", plan->machine->target.name, reference->description);
    print_checks(w->ctx, plan, checks);
    printf("%d passed, %d failed", passed, failed);
    printf(skipped ? ", %d with no tensor to compare\n" : "\n", skipped);
  }
  report_faults(w, plan, checks, first, outputs);
  if (compared == 0)
    pt_fail(w->ctx, "the reference has no tensor with the name and shape of any layer's output; "
                    "`pantile inspect --json` lists those");
  if (outputs.count == 0)
    pt_fail(w->ctx, "the model has no output to compare; --outputs makes tensors outputs");
  if (failed > 0)
    pt_abandon(w->ctx);
}

static void verify(pt_workbench *w) {
  const char *path = w->operands.items[0], *name = w->settings.reference;
  pt_data_files files = pt_read_inputs(w);
  pt_compilation *real = pt_workbench_open(w, path, files);
  pt_reference *reference = pt_reference_create(real);
  if (pt_is_saved_reference(name)) {
    pt_read_saved_tensors(reference, name);
    if (files.count == 0) {
      pt_warn_of_idle_flag(w, "--seed", "where the reference holds the inputs");
      files = pt_saved_inputs(reference, name);
      real->options.import.samples = pt_samples_of(w->ctx, files);
    }
  }
  pt_array_list inputs = pt_choose_inputs(w, real, files);
  pt_reference_fill(w, reference, real, inputs);
  pt_tolerance given = w->settings.tolerance;
  if (reference->is_float_original && given.rtol < 0 && given.atol < 0)
    pt_warn_of_idle_flag(w, "--outliers", "against a float original, without --rtol or --atol");
  pt_check_planned_outputs(w); /* now that all is read */

  pt_plan_options options = real->options.plan;
  options.observed = options.whole_layers = true;
  pt_compilation *c = pt_compilation_variant(real, options);
  pt_layer_checks layers = pt_check_layers(w, c, reference, inputs);
  if (runs_in_strips(pt_compile_plan(real)))
    check_strips(w, real, inputs, &layers);
  pt_json_sizes(w->outcome->json, real);
  pt_write_report(
      w,
      (pt_report){.compilation = c, .checks = layers.items, .reference = reference->description});
  conclude(w, c->plan, reference, layers.items, pt_check_outputs(c, &layers));
}

static const pt_flag flags[] = {
    {"--reference", "onnxruntime|litert|FOLDER|MODEL", pt_set_text, PT_SETTING(reference),
     "by default, the unfused graph in float64 or exact integers"},
    {"--min-sqnr", "DB", pt_set_real, PT_SETTING(min_sqnr_db),
     "the least for each layer; 15 against a float original, else none"},
    PT_REPORT_FLAG,
};

const pt_command pt_verify_command = {
    .name = "verify",
    .operands = "MODEL",
    .summary = "compare every layer with a reference",
    .flags = {&(const pt_flag_table){"Verifying", flags, PT_COUNT(flags)}, &pt_tolerance_flags,
              &pt_input_flags, &pt_execution_flags},
    .run = verify,
};
