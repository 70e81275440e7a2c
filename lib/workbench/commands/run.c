#include "workbench/commands/command.h"
#include "workbench/data/terminals.h"
#include "workbench/print/summary.h"
#include "workbench/run/batch.h"

enum { PRINTED_VALUES = 12, JSON_VALUES = 4096 };

static void print_output(pt_context *ctx, pt_array output, const char *layout) {
  int64_t count = pt_shape_count(output.shape);
  printf("%s: %s", pt_printable(ctx, output.name), pt_signature(ctx, output.type, output.shape));
  if (layout)
    printf(", %s", layout);
  if (count > 1)
    printf(", largest at %s",
           pt_position_text(ctx, output.shape, pt_largest_of(output, 0, count, 1)));
  printf("\n ");
  for (int64_t i = 0; i < count && i < PRINTED_VALUES; i++)
    printf(" %s", pt_scalar_text(ctx, output.type, pt_array_element(output, i), 6));
  puts(count > PRINTED_VALUES ? " ..." : "");
}

static void json_output(pt_context *ctx, cJSON *outputs, pt_array output, const char *layout) {
  cJSON *item = pt_json_item(outputs);
  int64_t count = pt_shape_count(output.shape);
  pt_json_tensor(ctx, item, output.name, output.type, output.shape);
  if (layout)
    pt_json_text(ctx, item, "layout", layout);
  if (count > JSON_VALUES)
    return;
  cJSON *values = cJSON_AddArrayToObject(item, "values");
  for (int64_t i = 0; i < count; i++)
    pt_json_scalar(ctx, values, NULL, output.type, pt_array_element(output, i));
}

static void run_model(pt_workbench *w) {
  pt_compilation *c;
  pt_samples samples = pt_open_for_running(w, &c);
  pt_batch batch = pt_execute_samples(w, c, samples, 0);
  pt_run run = pt_mean_run(batch);
  pt_array_list outputs = w->settings.sequence ? pt_stacked_outputs(batch)
                                               : pt_declared_outputs(c, batch.runs[0].outputs);
  const char **layouts = pt_lay_out_outputs(w, c, outputs);
  if (w->settings.output_folder)
    pt_save_outputs(w, outputs);

  if (w->settings.json) {
    pt_json_sizes(w->outcome->json, c);
    pt_json_time(w->outcome->json, c, &run);
    if (w->settings.sequence)
      pt_json_number(w->outcome->json, "samples", samples.count);
    cJSON *items = cJSON_AddArrayToObject(w->outcome->json, "outputs");
    for (int i = 0; i < outputs.count; i++)
      json_output(w->ctx, items, outputs.items[i], layouts[i]);
    return;
  }
  for (int i = 0; i < outputs.count; i++)
    print_output(w->ctx, outputs.items[i], layouts[i]);
  pt_print_sizes(c);
  pt_print_time(c, &run);
  if (w->settings.sequence)
    printf("The time is the mean of %s.\n", pt_counted(w->ctx, samples.count, "run"));
}

static const pt_flag flags[] = {
    PT_SEQUENCE_FLAG,
    {"--output-dir", "FOLDER", pt_set_text, PT_SETTING(output_folder),
     "write output_K.npy there, in the model's layout or that of --data-layout"},
};

const pt_command pt_run_command = {
    .name = "run",
    .operands = "MODEL",
    .summary = "compile, link with the target's board, and run",
    .flags = {&pt_input_flags, &pt_media_flags,
              &(const pt_flag_table){"Runs and outputs", flags, PT_COUNT(flags)},
              &pt_execution_flags},
    .only_runs = true,
    .run = run_model,
};
