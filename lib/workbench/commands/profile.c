#include "workbench/data/terminals.h"
#include "workbench/print/summary.h"
#include "workbench/report/report.h"

/* MACs in one unit of the board's time, on all cores; 0 if that is not known. */
static double peak_of(const pt_machine *machine, const pt_node *node) {
  const pt_target *target = &machine->target;
  bool is_float =
      pt_type_is_float(node->kind == PT_NODE_CONV ? node->conv.sum->type : node->output->type);
  return (is_float ? target->peak_f32_macs : target->peak_i8_macs) * machine->cores;
}

static int64_t total_of(pt_layer_time time) { return (int64_t)(time.work + time.wait); }

static double rate_of(int64_t macs, int64_t time) { return time ? (double)macs / (double)time : 0; }

static void json_layer(cJSON *layers, const pt_plan *plan, int index, pt_layer_time time) {
  const pt_machine *machine = plan->machine;
  pt_context *ctx = plan->graph->ctx;
  const pt_node *node = plan->layers.items[index].kernel->node;
  const char *unit = pt_time_unit(machine);
  double rate = rate_of(pt_node_macs(node), total_of(time)), peak = peak_of(machine, node);
  cJSON *item = pt_json_planned_layer(layers, &plan->layers.items[index]);
  pt_json_number(item, unit, total_of(time));
  pt_json_number(item, pt_format(ctx, "wait_%s", unit), time.wait);
  pt_json_number(item, "mac_rate", rate);
  if (peak > 0)
    pt_json_number(item, "share_of_peak", rate / peak);
}

static void add_row(pt_table *table, const pt_plan *plan, int index, pt_layer_time time,
                    int64_t total) {
  pt_context *ctx = table->ctx;
  const pt_layer *layer = &plan->layers.items[index];
  const pt_node *node = layer->kernel->node;
  double rate = rate_of(pt_node_macs(node), total_of(time)), peak = peak_of(plan->machine, node);
  PT_CELL(table, "%d", index);
  PT_CELL(table, "%s", pt_layer_name(node));
  PT_CELL(table, "%s", layer->kernel->name);
  PT_CELL(table, "%s", pt_tile_text(layer));
  PT_CELL(table, "%s", pt_grouped(ctx, total_of(time)));
  PT_CELL(table, "%.0f%%", 100 * rate_of(total_of(time), total));
  PT_CELL(table, rate > 0 ? "%.2f" : "-", rate);
  PT_CELL(table, rate > 0 && peak > 0 ? "%.0f%%" : "-", peak > 0 ? 100 * rate / peak : 0);
  PT_CELL(table, "%s", pt_grouped(ctx, layer->dma_bytes + layer->external_bytes));
  PT_CELL(table, "%s", pt_grouped(ctx, (int64_t)time.wait));
}

static void print_profile(const pt_compilation *c, const pt_layer_time *times, int64_t total) {
  static const char *const headings[] = {"ns|share|MAC/ns", "instr.|share|MAC/in.",
                                         "cycles|share|MAC/cy."};
  pt_context *ctx = c->ctx;
  const pt_plan *plan = c->plan;
  pt_table table = pt_table_create(ctx, "rlllrrrrrr",
                                   pt_format(ctx, "#|layer|kernel|tile|%s|peak|DMA B|wait",
                                             headings[c->machine->target.board->timer_unit]));
  int64_t macs = 0, dma_bytes = 0, wait = 0;
  for (int i = 0; i < plan->layers.count; i++) {
    const pt_layer *layer = &plan->layers.items[i];
    add_row(&table, plan, i, times[i], total);
    macs += pt_node_macs(layer->kernel->node);
    dma_bytes += layer->dma_bytes + layer->external_bytes;
    wait += (int64_t)times[i].wait;
  }
  const char *cells[] = {"",
                         "total",
                         "",
                         "",
                         pt_grouped(ctx, total),
                         "",
                         pt_format(ctx, "%.2f", rate_of(macs, total)),
                         "",
                         pt_grouped(ctx, dma_bytes),
                         pt_grouped(ctx, wait)};
  for (int i = 0; i < PT_COUNT(cells); i++)
    PT_PUSH(ctx, table.cells, cells[i]);
  pt_table_print(&table, stdout);
}

static void profile(pt_workbench *w) {
  pt_data_files files = pt_read_inputs(w);
  pt_compilation *plain = pt_workbench_open(w, w->operands.items[0], files);
  pt_run plain_run = {.inputs = pt_choose_inputs(w, plain, files)}, run = plain_run;
  pt_plan_options options = plain->options.plan;
  options.observed = true;
  pt_compilation *c = pt_compilation_variant(plain, options);
  pt_execute(w, (pt_batch){plain, 0, &plain_run, 1});
  pt_execute(w, (pt_batch){c, PT_JOB_PROFILE, &run, 1});

  cJSON *json = w->outcome->json, *layers = cJSON_AddArrayToObject(json, "layers");
  const char *unit = pt_time_unit(c->machine);
  int64_t total = 0;
  for (int i = 0; i < c->plan->layers.count; i++) {
    json_layer(layers, c->plan, i, run.layer_times[i]);
    total += total_of(run.layer_times[i]);
  }
  pt_json_sizes(json, plain);
  pt_json_number(json, unit, total);
  pt_json_time(cJSON_AddObjectToObject(json, "without_counters"), plain, &plain_run);
  pt_write_report(w, (pt_report){.compilation = c, .times = run.layer_times});
  if (w->settings.json)
    return;
  print_profile(c, run.layer_times, total);
  printf("Without the counters, a run on %s takes %s %s.\n", c->machine->target.name,
         pt_grouped(w->ctx, plain_run.time), unit);
}

static const pt_flag flags[] = {PT_REPORT_FLAG};

const pt_command pt_profile_command = {
    .name = "profile",
    .operands = "MODEL",
    .summary = "measure the cost of every layer",
    .flags = {&(const pt_flag_table){"Output", flags, PT_COUNT(flags)}, &pt_input_flags,
              &pt_execution_flags},
    .run = profile,
};
