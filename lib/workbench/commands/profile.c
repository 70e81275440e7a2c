#include "graph/loop.h"
#include "workbench/commands/command.h"
#include "workbench/print/summary.h"
#include "workbench/report/report.h"
#include "workbench/run/batch.h"

/* MACs in one unit of the board's time, on all cores; 0 if that is not known. */
static double peak_of(const pt_machine *machine, const pt_node *node) {
  const pt_target *target = &machine->target;
  bool is_float =
      pt_type_is_float(node->kind == PT_NODE_CONV ? node->conv.sum->type : node->output->type);
  return (is_float ? target->peak_f32_macs : target->peak_i8_macs) * machine->cores;
}

static int64_t total_of(pt_layer_time time) { return (int64_t)(time.work + time.wait); }

static double rate_of(int64_t macs, int64_t time) { return time ? (double)macs / (double)time : 0; }

/* Otherwise a row's MACs are only the most that a run can do, and give no rate. */
static bool does_all_macs(const pt_plan *plan, const pt_layer_row *row) {
  for (int k = 0; k < row->kernels.count; k++) {
    const pt_node *node = plan->layers.items[row->kernels.items[k]].kernel->node;
    if (pt_node_macs(node) > 0 && pt_may_be_skipped(node))
      return false;
  }
  return true;
}

static void json_time(pt_context *ctx, cJSON *item, const char *unit, pt_layer_time time) {
  pt_json_number(item, unit, total_of(time));
  pt_json_number(item, pt_format(ctx, "wait_%s", unit), time.wait);
}

static int64_t row_estimate(const pt_layer_row *row, const pt_run *run) {
  int64_t cycles = 0;
  for (int k = 0; run->layer_estimates && k < row->kernels.count; k++)
    cycles += run->layer_estimates[row->kernels.items[k]];
  return cycles;
}

static void json_row(cJSON *layers, const pt_plan *plan, const pt_layer_row *row,
                     const pt_run *run) {
  const pt_layer_time *times = run->layer_times;
  pt_context *ctx = plan->graph->ctx;
  const char *unit = pt_time_unit(plan->machine);
  pt_layer_time time = pt_row_time(row, times);
  double rate = does_all_macs(plan, row) ? rate_of(row->macs, total_of(time)) : 0;
  double peak = peak_of(plan->machine, row->main->kernel->node);
  cJSON *item = pt_json_planned_row(layers, plan, row);
  json_time(ctx, item, unit, time);
  if (run->layer_estimates)
    pt_json_number(item, pt_meter_key(plan->machine), row_estimate(row, run));
  pt_json_number(item, "mac_rate", rate);
  if (peak > 0)
    pt_json_number(item, "share_of_peak", rate / peak);
  cJSON *kernel = cJSON_GetObjectItem(item, "kernels")->child;
  for (int k = 0; k < row->kernels.count; k++) {
    json_time(ctx, kernel, unit, times[row->kernels.items[k]]);
    if (run->layer_estimates)
      pt_json_number(kernel, pt_meter_key(plan->machine),
                     run->layer_estimates[row->kernels.items[k]]);
    kernel = kernel->next;
  }
}

/* The cells from the time on, of a layer or of the whole model. A peak of 0 is not known. */
typedef struct {
  pt_layer_time time;
  int64_t macs, copied_bytes, estimated_cycles;
  double peak;
  bool may_skip_macs;
} profile_figures;

static void add_figures(pt_table *table, profile_figures figures, int64_t run_time) {
  pt_context *ctx = table->ctx;
  double rate = figures.may_skip_macs ? 0 : rate_of(figures.macs, total_of(figures.time));
  PT_CELL(table, "%s", pt_grouped(ctx, total_of(figures.time)));
  PT_CELL(table, "%.0f%%", 100 * rate_of(total_of(figures.time), run_time));
  PT_CELL(table, rate > 0 ? "%.2f" : "-", rate);
  if (rate > 0 && figures.peak > 0)
    PT_CELL(table, "%.0f%%", 100 * rate / figures.peak);
  else
    PT_CELL(table, "-");
  PT_CELL(table, "%s", pt_grouped(ctx, figures.copied_bytes));
  PT_CELL(table, "%s", pt_grouped(ctx, (int64_t)figures.time.wait));
  PT_CELL(table, "%s", pt_grouped(ctx, figures.estimated_cycles));
}

static void print_profile(const pt_compilation *c, pt_layer_rows rows, const pt_run *run,
                          int64_t run_time) {
  static const char *const headings[] = {[PT_COUNTS_NANOSECONDS] = "ns|share|MAC/ns",
                                         [PT_COUNTS_INSTRUCTIONS] = "instr.|share|MAC/in.",
                                         [PT_COUNTS_CYCLES] = "cycles|share|MAC/cy."};
  pt_context *ctx = c->ctx;
  pt_table table = pt_table_create(
      ctx, "rllLLrrrRRRr",
      pt_format(ctx, "#|layer|operator|kernel|tile|%s|peak|DMA B|wait|%s",
                headings[c->machine->target.board->timer_unit],
                c->machine->target.weighs_instructions ? "weighted" : "est. cycles"));
  profile_figures sum = {0};
  bool has_tiles = false;
  for (int i = 0; i < rows.count; i++) {
    const pt_layer_row *row = &rows.items[i];
    profile_figures figures = {.time = pt_row_time(row, run->layer_times),
                               .estimated_cycles = row_estimate(row, run),
                               .macs = row->macs,
                               .may_skip_macs = !does_all_macs(c->plan, row),
                               .copied_bytes = row->dma_bytes + row->external_bytes,
                               .peak = peak_of(c->machine, row->main->kernel->node)};
    pt_add_row_cells(&table, i, row);
    PT_CELL(&table, "%s", pt_row_kernel_text(row));
    PT_CELL(&table, "%s", pt_row_tile_text(row));
    add_figures(&table, figures, run_time);
    sum.time.work += figures.time.work;
    sum.time.wait += figures.time.wait;
    sum.estimated_cycles += figures.estimated_cycles;
    sum.macs += figures.macs;
    sum.may_skip_macs |= figures.may_skip_macs;
    sum.copied_bytes += figures.copied_bytes;
    has_tiles |= row->main->tile_count > 1;
  }
  static const char *const last_row[] = {"", "total", "", "", ""};
  for (int i = 0; i < PT_COUNT(last_row); i++)
    PT_PUSH(ctx, table.cells, last_row[i]);
  add_figures(&table, sum, run_time);
  /* Where nothing is copied, two columns say nothing, and the tiles seldom do. */
  bool copies = sum.copied_bytes > 0 || sum.time.wait > 0;
  table.columns = pt_format(ctx, "rllL%srrrR%s%s", copies || has_tiles ? "L" : "-",
                            copies ? "RR" : "--", run->layer_estimates ? "r" : "-");
  pt_table_print(&table, stdout);
}

static void profile(pt_workbench *w) {
  pt_compilation *plain;
  pt_samples samples = pt_open_for_running(w, &plain);
  pt_plan_options options = plain->options.plan;
  options.observed = true;
  pt_compilation *c = pt_compilation_variant(plain, options);
  pt_progress_subject(w->outcome, "without counters");
  pt_run plain_run = pt_mean_run(pt_execute_samples(w, plain, samples, 0));
  pt_progress_subject(w->outcome, "with counters");
  pt_run run = pt_mean_run(pt_execute_samples(w, c, samples, PT_JOB_PROFILE));

  cJSON *json = w->outcome->json, *layers = cJSON_AddArrayToObject(json, "layers");
  const char *unit = pt_time_unit(c->machine);
  int64_t total = 0;
  pt_layer_rows rows = pt_plan_rows(c->plan);
  for (int i = 0; i < rows.count; i++) {
    json_row(layers, c->plan, &rows.items[i], &run);
    total += total_of(pt_row_time(&rows.items[i], run.layer_times));
  }
  pt_json_sizes(json, plain);
  pt_json_number(json, unit, total);
  if (run.layer_estimates)
    pt_json_number(json, pt_meter_key(c->machine), run.estimated_cycles);
  pt_json_time(cJSON_AddObjectToObject(json, "without_counters"), plain, &plain_run);
  pt_write_report(w, (pt_report){.compilation = c, .times = run.layer_times});
  if (w->settings.json)
    return;
  print_profile(c, rows, &run, total);
  printf("Without the counters, a run on %s takes %s %s", c->machine->target.name,
         pt_grouped(w->ctx, plain_run.time), unit);
  if (plain_run.estimated_cycles > 0)
    printf(", or %s", pt_meter_text(w->ctx, c->machine, plain_run.estimated_cycles));
  puts(".");
}

static const pt_flag flags[] = {PT_SEQUENCE_FLAG, PT_REPORT_FLAG};

const pt_command pt_profile_command = {
    .name = "profile",
    .operands = "MODEL",
    .summary = "measure the cost of every layer",
    .flags = {&(const pt_flag_table){"Runs and outputs", flags, PT_COUNT(flags)}, &pt_input_flags,
              &pt_media_flags, &pt_execution_flags},
    .only_runs = true,
    .run = profile,
};
