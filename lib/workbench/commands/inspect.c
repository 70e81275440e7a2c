#include "passes/interface/interface.h"
#include "passes/interface/states.h"
#include "support/words.h"
#include "workbench/commands/command.h"
#include "workbench/commands/idle_flags.h"
#include "workbench/data/input_types.h"
#include "workbench/print/summary.h"

typedef struct {
  pt_workbench *w;
  pt_compilation *compilation;
  pt_likely_states likely_states;
} inspection;

static void optimize(void *argument) {
  inspection *subject = argument;
  pt_compilation *c = subject->compilation;
  const bool *was_open = pt_keep_declared_types(c);
  for (int i = 0; i < c->graph->inputs.count; i++)
    if (was_open[i])
      pt_note(c->ctx,
              "input '%s' holds integers in floats, and is shown as declared; `compile` needs its "
              "type, such as --input-type uint8 or int8",
              c->graph->inputs.items[i].name);
  subject->likely_states = pt_find_likely_states(c->graph);
  pt_workbench_optimize(subject->w, c);
}

static const char *pair_text(pt_context *ctx, pt_state_pair pair) {
  return pt_format(ctx, "%s=%s", pair.input, pair.output);
}

static void json_states(pt_context *ctx, cJSON *json, const inspection *subject) {
  pt_state_pair_list pairs = subject->compilation->graph->state_pairs;
  cJSON *states = cJSON_AddArrayToObject(json, "states");
  for (int i = 0; i < pairs.count; i++) {
    cJSON *item = pt_json_item(states);
    pt_json_text(ctx, item, "input", pairs.items[i].input);
    pt_json_text(ctx, item, "output", pairs.items[i].output);
  }
  cJSON *flags = cJSON_AddArrayToObject(json, "state_flags");
  for (int i = 0; i < subject->likely_states.count; i++) {
    pt_json_text(ctx, flags, NULL, "--state");
    pt_json_text(ctx, flags, NULL, pair_text(ctx, subject->likely_states.items[i].pair));
  }
}

static void print_states(pt_context *ctx, const inspection *subject) {
  pt_state_pair_list pairs = subject->compilation->graph->state_pairs;
  for (int i = 0; i < pairs.count; i++)
    printf("%sstate: %s, from %s\n", i == 0 ? "\n" : "", pt_printable(ctx, pairs.items[i].input),
           pt_printable(ctx, pairs.items[i].output));
  if (subject->likely_states.count > 0)
    printf("\nSome inputs and outputs look like state. To keep it inside the model, give\n");
  for (int i = 0; i < subject->likely_states.count; i++) {
    const char *value = pt_shell_word(ctx, pair_text(ctx, subject->likely_states.items[i].pair));
    printf("  --state %s%s\n", pt_printable(ctx, value),
           i + 1 < subject->likely_states.count ? " \\" : "");
  }
}

static const char *const budgets[] = {"--ram",      "--l1",    "--l2", "--l3-ram",
                                      "--l3-flash", "--flash", NULL};

static void inspect(pt_workbench *w) {
  /* Given a budget, success must not pass for a model that fits it. */
  pt_warn_of_idle_flags(w, budgets, "on `inspect`; `compile` tells whether the model fits");
  w->options.budgets.flash = 0; /* which would be met before the passes */
  w->machine = pt_choose_machine(w->ctx, w->targets, &w->options);
  pt_context *ctx = w->ctx;
  cJSON *json = w->outcome->json;
  pt_compilation *c = pt_workbench_open(w, w->operands.items[0], (pt_data_files){0});
  inspection subject = {.w = w, .compilation = c};
  bool is_supported = pt_attempt(ctx, optimize, &subject);
  pt_progress(w->outcome, NULL);
  cJSON_AddItemToObject(json, "unsupported", cJSON_Duplicate(w->outcome->errors, true));
  if (!is_supported)
    pt_abandon(ctx);

  pt_json_sizes(json, c);
  pt_json_terminals(json, c->graph);
  json_states(ctx, json, &subject);
  cJSON *layers = cJSON_AddArrayToObject(json, "layers");
  pt_table table = pt_table_create(ctx, "rlllr", "#|layer|operator|output|MACs");
  pt_layer_rows rows = pt_graph_rows(c->graph);
  for (int i = 0; i < rows.count; i++) {
    const pt_layer_row *row = &rows.items[i];
    pt_json_row(layers, row);
    pt_add_row_cells(&table, i, row);
    PT_CELL(&table, "%s", pt_row_output_text(row));
    PT_CELL(&table, "%s", pt_grouped(ctx, row->macs));
  }
  if (w->settings.json)
    return;
  pt_print_terminals(c->graph);
  putchar('\n');
  pt_table_print(&table, stdout);
  printf("\n%s, %s MACs; every operator is supported\n", pt_counted(ctx, rows.count, "layer"),
         pt_grouped(ctx, c->macs));
  if (pt_pace_text(c->graph))
    printf("stream: %s\n", pt_pace_text(c->graph));
  print_states(ctx, &subject);
}

const pt_command pt_inspect_command = {
    .name = "inspect",
    .operands = "MODEL",
    .summary = "list inputs, outputs, layers, and everything unsupported",
    .unused_flags = budgets,
    .run = inspect,
};
