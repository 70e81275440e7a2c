#include "workbench/outputs.h"
#include "workbench/summary.h"
#include "workbench/terminals.h"

enum { PRINTED_VALUES = 12, JSON_VALUES = 4096 };

static void write_outputs(pt_context *ctx, const char *folder, pt_array_list outputs) {
  pt_output_files files = {0};
  for (int i = 0; i < outputs.count; i++)
    PT_PUSH(ctx, files,
            (pt_output_file){pt_format(ctx, "%s/output_%d.npy", folder, i),
                             pt_write_npy(ctx, outputs.items[i])});
  pt_write_outputs(ctx, folder, files);
}

static int64_t largest_at(pt_array array) {
  int64_t best = 0;
  for (int64_t i = 1, count = pt_shape_count(array.shape); i < count; i++)
    if (pt_array_number(array, i) > pt_array_number(array, best))
      best = i;
  return best;
}

static void print_output(pt_context *ctx, pt_array output) {
  int64_t count = pt_shape_count(output.shape);
  printf("%s: %s", pt_printable(ctx, output.name), pt_signature(ctx, output.type, output.shape));
  if (count > 1)
    printf(", largest at %s", pt_position_text(ctx, output.shape, largest_at(output)));
  printf("\n ");
  for (int64_t i = 0; i < count && i < PRINTED_VALUES; i++)
    printf(pt_type_is_float(output.type) ? " %.6Lg" : " %.0Lf", pt_array_number(output, i));
  puts(count > PRINTED_VALUES ? " ..." : "");
}

static void json_output(pt_context *ctx, cJSON *outputs, pt_array output) {
  cJSON *item = pt_json_item(outputs);
  int64_t count = pt_shape_count(output.shape);
  pt_json_tensor(ctx, item, output.name, output.type, output.shape);
  if (count > JSON_VALUES)
    return;
  cJSON *values = cJSON_AddArrayToObject(item, "values");
  for (int64_t i = 0; i < count; i++)
    pt_json_number(values, NULL, pt_array_number(output, i));
}

static void run_model(pt_workbench *w) {
  pt_data_files files = pt_read_inputs(w);
  pt_compilation *c = pt_workbench_open(w, w->operands.items[0], files);
  pt_run run = {.inputs = pt_choose_inputs(w, c, files)};
  pt_execute(w, (pt_batch){.compilation = c, .runs = &run, .run_count = 1});
  pt_array_list outputs = pt_declared_outputs(c, run.outputs);
  if (w->settings.output_folder)
    write_outputs(w->ctx, w->settings.output_folder, outputs);

  if (w->settings.json) {
    pt_json_sizes(w->outcome->json, c);
    pt_json_time(w->outcome->json, c, &run);
    cJSON *items = cJSON_AddArrayToObject(w->outcome->json, "outputs");
    for (int i = 0; i < outputs.count; i++)
      json_output(w->ctx, items, outputs.items[i]);
    return;
  }
  for (int i = 0; i < outputs.count; i++)
    print_output(w->ctx, outputs.items[i]);
  pt_print_sizes(c);
  pt_print_time(c, &run);
}

static const pt_flag flags[] = {
    {"--output-dir", "FOLDER", pt_set_text, PT_SETTING(output_folder), "write output_K.npy there"},
};

const pt_command pt_run_command = {
    .name = "run",
    .operands = "MODEL",
    .summary = "compile, link with the target's board, and run",
    .flags = {&pt_input_flags, &(const pt_flag_table){"Output", flags, PT_COUNT(flags)},
              &pt_execution_flags},
    .run = run_model,
};
