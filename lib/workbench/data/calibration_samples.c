#include "workbench/data/calibration_samples.h"

#include "workbench/data/case.h"
#include "workbench/data/input_types.h"
#include "workbench/data/terminals.h"
#include "workbench/files/files.h"

#include <string.h>

/* A stack has its samples along a new first axis, or along the input's own. */
static void add_samples(pt_context *ctx, pt_data_files *samples, pt_data_file file, pt_shape one) {
  pt_shape *shape = &file.array.shape;
  int64_t size = pt_shape_count(one), count = size ? pt_shape_count(*shape) / size : 0;
  if (file.is_raw || count < 2 || shape->dims[0] % count != 0) {
    PT_PUSH(ctx, *samples, file);
    return;
  }
  shape->dims[0] /= count;
  for (int64_t i = 0; i < count; i++) {
    PT_PUSH(ctx, *samples, file);
    file.array.data = (const char *)file.array.data + pt_array_bytes(file.array);
  }
}

static pt_path_list paths_in(pt_context *ctx, const char *path, int position) {
  pt_path_list paths = {0};
  if (!pt_is_folder(path)) {
    PT_PUSH(ctx, paths, path);
    return paths;
  }
  paths = pt_list_folder(ctx, path, "test_data_set_*");
  for (int i = 0; i < paths.count; i++) {
    pt_path_list inputs = pt_numbered_files(ctx, paths.items[i], "input");
    if (position >= inputs.count)
      pt_fail(ctx, "'%s' has no input_%d", paths.items[i], position);
    paths.items[i] = inputs.items[position];
  }
  /* A folder of test data has expected outputs too. */
  static const char *const patterns[] = {"input_*.npy", "*.npy", "input_*.pb", "*.pb"};
  for (int i = 0; i < PT_COUNT(patterns) && paths.count == 0; i++)
    paths = pt_list_folder(ctx, path, patterns[i]);
  if (paths.count == 0)
    pt_fail(ctx, "expected .npy or .pb files in '%s', but found none", path);
  return paths;
}

/* For each input: by name, and the rest in order. */
static const char **assign_paths(pt_workbench *w, pt_terminal_list inputs) {
  pt_text_list given = w->settings.calibration, unnamed = {0};
  const char **paths = PT_NEW_ARRAY(w->ctx, const char *, inputs.count);
  for (int i = 0; i < given.count; i++) {
    int k = 0;
    while (k < inputs.count && !pt_value_for(inputs.items[k].name, given.items[i]))
      k++;
    if (k == inputs.count)
      PT_PUSH(w->ctx, unnamed, given.items[i]);
    else if (paths[k])
      PT_FAIL_WITH(w, PT_EXIT_USAGE, "--calibration names '%s' twice", inputs.items[k].name);
    else
      paths[k] = pt_value_for(inputs.items[k].name, given.items[i]);
  }
  for (int k = 0, next = 0; next < unnamed.count; k++)
    if (!paths[k])
      paths[k] = unnamed.items[next++];
  return paths;
}

static pt_data_files samples_of_input(const pt_compilation *c, int position, const char *path) {
  pt_context *ctx = c->ctx;
  const pt_terminal *input = &c->graph->inputs.items[position];
  pt_path_list paths = paths_in(ctx, path, position);
  pt_data_files samples = {0};
  for (int i = 0; i < paths.count; i++) {
    pt_data_file file = pt_read_data_file(ctx, paths.items[i]);
    file.array.name = input->name;
    add_samples(ctx, &samples, file, input->tensor->shape);
  }
  return samples;
}

pt_calibration_samples pt_read_calibration_samples(pt_workbench *w, pt_compilation *c) {
  pt_context *ctx = c->ctx;
  int count = c->graph->inputs.count;
  if (w->settings.calibration.count != count)
    PT_FAIL_WITH(w, PT_EXIT_USAGE,
                 "expected --calibration once for each of %d inputs, but found it %d times", count,
                 w->settings.calibration.count);
  pt_keep_declared_types(c);
  const char **paths = assign_paths(w, c->graph->inputs);
  pt_data_files *by_input = PT_NEW_ARRAY(ctx, pt_data_files, count);
  for (int k = 0; k < count; k++) {
    by_input[k] = samples_of_input(c, k, paths[k]);
    if (by_input[k].count != by_input[0].count)
      pt_fail(ctx, "expected %d samples for input '%s', as for the first, but found %d",
              by_input[0].count, c->graph->inputs.items[k].name, by_input[k].count);
  }
  pt_calibration_samples samples = {0};
  for (int i = 0; i < by_input[0].count; i++) {
    pt_data_files files = {0};
    for (int k = 0; k < count; k++)
      PT_PUSH(ctx, files, by_input[k].items[i]);
    PT_PUSH(ctx, samples, pt_fit_inputs(c, files));
  }
  return samples;
}
