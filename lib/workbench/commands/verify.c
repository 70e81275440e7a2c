#include "workbench/report/report.h"
#include "workbench/summary.h"
#include "workbench/terminals.h"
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
                         const pt_bytes *outputs) {
  pt_run run = {.inputs = inputs};
  pt_execute(w, (pt_batch){.compilation = real, .runs = &run, .run_count = 1});
  pt_array_list got = pt_declared_outputs(real, run.outputs);
  pt_array_list wanted = pt_declared_outputs(real, outputs);
  for (int i = 0; i < got.count; i++) {
    pt_array a = got.items[i], b = wanted.items[i];
    pt_tolerance usual = pt_complete_tolerance((pt_tolerance){PT_UNSET, PT_UNSET, 0}, a.type);
    if (!pt_shape_equal(a.shape, b.shape) || !pt_compare(a, b, usual).passes)
      pt_fail(w->ctx, "output '%s' changes when the layers run in strips", a.name);
  }
}

static void conclude(pt_workbench *w, const pt_plan *plan, const pt_reference *reference,
                     const pt_layer_check *checks) {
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
  int skipped = plan->layers.count - passed - failed;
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
  if (skipped > 0 && skipped == plan->layers.count)
    pt_fail(w->ctx, "the reference has no tensor with the name and shape of any layer's output; "
                    "`pantile inspect --json` lists those");
  if (first < 0)
    return;
  const pt_node *node = plan->layers.items[first].kernel->node;
  pt_json_text(w->ctx, json, "first_failure", pt_layer_name(node));
  w->ctx->origin = (pt_origin){node->origin.op, pt_layer_name(node)};
  pt_fail(w->ctx, "layer %d is the first that goes wrong: %s", first, checks[first].fault);
}

static void verify(pt_workbench *w) {
  const char *path = w->operands.items[0], *name = w->settings.reference;
  pt_data_files files = pt_read_inputs(w);
  pt_compilation *real = pt_workbench_open(w, path, files);
  pt_reference *reference = pt_reference_create(real);
  if (pt_is_saved_reference(name)) {
    pt_read_saved_tensors(reference, name);
    if (files.count == 0) {
      files = pt_saved_inputs(reference, name);
      real->options.import.samples = pt_samples_of(w->ctx, files);
    }
  }
  pt_array_list inputs = pt_choose_inputs(w, real, files);
  pt_reference_fill(w, reference, real, inputs);

  pt_plan_options options = real->options.plan;
  options.observed = options.whole_layers = true;
  pt_compilation *c = pt_compilation_variant(real, options);
  pt_bytes *outputs;
  const pt_layer_check *checks = pt_check_layers(w, c, reference, inputs, &outputs);
  if (runs_in_strips(pt_compile_plan(real)))
    check_strips(w, real, inputs, outputs);
  pt_json_sizes(w->outcome->json, real);
  pt_write_report(
      w, (pt_report){.compilation = c, .checks = checks, .reference = reference->description});
  conclude(w, c->plan, reference, checks);
}

static const pt_flag flags[] = {
    {"--reference", "onnxruntime|litert|FOLDER|MODEL", pt_set_text, PT_SETTING(reference),
     "by default, the unfused graph in float64 or exact integers"},
    {"--min-sqnr", "DB", pt_set_real, PT_SETTING(min_sqnr_db),
     "for a quantized layer against a float model's (15)"},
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
