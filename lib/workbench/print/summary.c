#include "workbench/print/summary.h"

#include "graph/timeline.h"

void pt_json_sizes(cJSON *object, const pt_compilation *c) {
  pt_json_text(c->ctx, object, "target", c->machine->target.name);
  pt_figure_list figures = pt_compile_figures(c);
  for (int i = 0; i < figures.count; i++)
    pt_json_number(object, figures.items[i].key, figures.items[i].value);
}

static void print_size(pt_context *ctx, const char *label, int64_t bytes, int64_t budget) {
  printf("  %-15s %11s bytes", label, pt_grouped(ctx, bytes));
  if (budget > 0)
    printf(" of %s", pt_grouped(ctx, budget));
  putchar('\n');
}

static void print_needs(const pt_compilation *c) {
  unsigned needs = c->object.demands.needs;
  int vector_bits = c->object.demands.vector_bits;
  if (!needs && !vector_bits)
    return;
  const char *unit = "no FPU";
  if (needs & PT_NEEDS_HELIUM)
    unit = "the FPU and Helium switched on";
  else if (needs & PT_NEEDS_FPU)
    unit = "the FPU switched on";
  if (vector_bits)
    unit = pt_format(c->ctx, "vectors of at least %d bits switched on; %s", vector_bits, unit);
  printf("  %-15s %s; %s\n", "needs", unit,
         needs & PT_NEEDS_UNALIGNED_ACCESS ? "unaligned access allowed" : "no unaligned access");
}

const char *pt_pace_text(const pt_graph *graph) {
  pt_pace pace = pt_graph_pace(graph);
  if (!pace.run_frames)
    return NULL;
  return pt_format(graph->ctx, "a run takes %s, and %s runs fill the window of %s",
                   pt_counted(graph->ctx, pace.run_frames, "frame"),
                   pt_grouped(graph->ctx, pace.window_runs),
                   pt_grouped(graph->ctx, pace.window_frames));
}

void pt_print_sizes(const pt_compilation *c) {
  pt_context *ctx = c->ctx;
  const pt_plan *plan = c->plan;
  const pt_budgets *budgets = &c->machine->budgets;
  int64_t flash_bytes = c->object.code_bytes + c->object.const_bytes;
  printf("%s for %s: %s, %s MACs\n", c->program.name, c->machine->target.name,
         pt_row_count_text(ctx, pt_plan_rows(plan)), pt_grouped(ctx, c->macs));
  if (pt_pace_text(c->graph))
    printf("  %-15s %s\n", "stream", pt_pace_text(c->graph));
  if (c->object.bytes.data)
    printf("  %-15s %11s bytes: %s of code, %s of constants\n", "flash",
           pt_grouped(ctx, flash_bytes), pt_grouped(ctx, c->object.code_bytes),
           pt_grouped(ctx, c->object.const_bytes));
  print_size(ctx, "RAM (arena)", plan->arena_bytes, budgets->ram);
  if (plan->state_bytes > 0)
    print_size(ctx, "RAM (state)", plan->state_bytes, 0);
  if (budgets->l1 > 0)
    print_size(ctx, "L1", plan->l1_bytes, budgets->l1);
  if (budgets->l2 > 0 && c->object.bytes.data)
    print_size(ctx, "L2 in all", flash_bytes + plan->arena_bytes + plan->state_bytes, budgets->l2);
  if (plan->l3_ram_bytes > 0)
    print_size(ctx, "external RAM", plan->l3_ram_bytes, budgets->l3_ram);
  if (plan->l3_flash_bytes > 0)
    print_size(ctx, "external flash", plan->l3_flash_bytes, budgets->l3_flash);
  if (c->object.demands.stack_bytes) {
    print_size(ctx, "stack", c->object.demands.stack_bytes, 0);
    print_needs(c);
  }
}

static const char *const layout_names[] = {[PT_LAYOUT_UNKNOWN] = "",
                                           [PT_LAYOUT_CHANNELS_FIRST] = "channels first",
                                           [PT_LAYOUT_CHANNELS_LAST] = "channels last"};

static void json_terminal_list(pt_context *ctx, cJSON *array, pt_terminal_list terminals) {
  for (int i = 0; i < terminals.count; i++) {
    const pt_terminal *terminal = &terminals.items[i];
    cJSON *item = pt_json_item(array);
    pt_json_tensor(ctx, item, terminal->name, terminal->tensor->type, terminal->tensor->shape);
    if (terminal->layout != PT_LAYOUT_UNKNOWN)
      pt_json_text(ctx, item, "layout", layout_names[terminal->layout]);
    if (terminal->quantization.count == 1) {
      pt_json_number(item, "scale", terminal->quantization.scales[0]);
      pt_json_number(item, "zero_point", terminal->quantization.zeros[0]);
    }
  }
}

void pt_json_terminals(cJSON *object, const pt_graph *graph) {
  json_terminal_list(graph->ctx, cJSON_AddArrayToObject(object, "inputs"), graph->inputs);
  json_terminal_list(graph->ctx, cJSON_AddArrayToObject(object, "outputs"), graph->outputs);
}

static void add_terminal_rows(pt_table *table, const char *kind, pt_terminal_list terminals) {
  for (int i = 0; i < terminals.count; i++) {
    const pt_terminal *terminal = &terminals.items[i];
    pt_quantization quantization = terminal->quantization;
    PT_CELL(table, "%s %d", kind, i);
    PT_CELL(table, "%s", terminal->name);
    PT_CELL(table, "%s", pt_signature(table->ctx, terminal->tensor->type, terminal->tensor->shape));
    PT_CELL(table, "%s", layout_names[terminal->layout]);
    if (quantization.count == 1)
      PT_CELL(table, "%.9g, %" PRId64, quantization.scales[0], quantization.zeros[0]);
    else
      PT_CELL(table, "%s", quantization.count ? "by channel" : "");
  }
}

void pt_print_terminals(const pt_graph *graph) {
  pt_table table = pt_table_create(graph->ctx, "lllLr", "|name|type|layout|scale, zero point");
  add_terminal_rows(&table, "input", graph->inputs);
  add_terminal_rows(&table, "output", graph->outputs);
  pt_table_print(&table, stdout);
}

const char *pt_time_unit(const pt_machine *machine) {
  static const char *const names[] = {[PT_COUNTS_NANOSECONDS] = "nanoseconds",
                                      [PT_COUNTS_INSTRUCTIONS] = "instructions",
                                      [PT_COUNTS_CYCLES] = "cycles"};
  return names[machine->target.board->timer_unit];
}

const char *pt_meter_key(const pt_machine *machine) {
  return machine->target.weighs_instructions ? "weighted_instructions" : "estimated_cycles";
}

const char *pt_meter_text(pt_context *ctx, const pt_machine *machine, int64_t figure) {
  if (machine->target.weighs_instructions)
    return pt_format(ctx, "%s weighted by group size", pt_grouped(ctx, figure));
  return pt_format(ctx, "an estimated %s cycles", pt_grouped(ctx, figure));
}

void pt_json_time(cJSON *object, const pt_compilation *c, const pt_run *run) {
  if (c->machine->target.board->timer_unit != PT_COUNTS_INSTRUCTIONS)
    pt_json_number(object, pt_time_unit(c->machine), run->time);
  if (run->instructions >= 0)
    pt_json_number(object, "instructions", run->instructions);
  if (run->estimated_cycles > 0)
    pt_json_number(object, pt_meter_key(c->machine), run->estimated_cycles);
  if (run->code_cache_misses > 0)
    pt_json_number(object, "code_cache_misses", run->code_cache_misses);
}

void pt_print_time(const pt_compilation *c, const pt_run *run) {
  pt_context *ctx = c->ctx;
  pt_timer_unit unit = c->machine->target.board->timer_unit;
  printf("  %-15s %11s", pt_time_unit(c->machine), pt_grouped(ctx, run->time));
  if (unit == PT_COUNTS_CYCLES)
    printf(" simulated, %.2f MACs each", (double)c->macs / (double)run->time);
  if (unit == PT_COUNTS_INSTRUCTIONS)
    printf(" emulated");
  if (unit == PT_COUNTS_INSTRUCTIONS && c->macs > 0)
    printf(", %.3f for each MAC", (double)run->time / (double)c->macs);
  putchar('\n');
  if (unit != PT_COUNTS_INSTRUCTIONS && run->instructions >= 0)
    printf("  %-15s %11s on all cores\n", "instructions", pt_grouped(ctx, run->instructions));
  if (run->estimated_cycles > 0 && c->machine->target.weighs_instructions)
    printf("  %-15s %11s by the size of their register groups\n", "weighted",
           pt_grouped(ctx, run->estimated_cycles));
  else if (run->estimated_cycles > 0)
    printf("  %-15s %11s estimated, for memory without wait states\n", "cycles",
           pt_grouped(ctx, run->estimated_cycles));
}
