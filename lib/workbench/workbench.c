#include "workbench/workbench.h"

#include "workbench/array.h"
#include "workbench/text.h"

#include <unistd.h>

static const pt_flag common_flags[] = {
    {"--const", "NAME=FILE", pt_add_text, PT_SETTING(constants),
     "bind an input to the tensor in a .npy or .pb file"},
    {"--json", NULL, pt_set_true, PT_SETTING(json), "print one JSON object and nothing else"},
};

static const pt_flag input_flags[] = {
    {"--input", "[NAME=]FILE...", pt_add_text, PT_SETTING(inputs),
     ".npy, .pb or raw .bin, by name or position; random if none"},
    {"--seed", "N", pt_set_whole, PT_SETTING(seed), "for random inputs"},
};

static const pt_flag execution_flags[] = {
    {"--simulator", "NAME", pt_set_text, PT_SETTING(simulator),
     "one of those that `pantile targets` lists"},
    {"--repeat", "N", pt_set_count, PT_SETTING(repeat), "run N times, and fail unless all agree"},
    {"--timeout", "SECONDS", pt_set_real, PT_SETTING(timeout_seconds),
     "when to give up on a run; by default it grows with the model"},
    {"--keep", "FOLDER", pt_set_text, PT_SETTING(keep_folder),
     "link and run in this folder, and leave its files there"},
};

static const pt_flag tolerance_flags[] = {
    {"--rtol", "X", pt_set_real, PT_SETTING(rtol), "relative tolerance (1e-3; 0 for integers)"},
    {"--atol", "X", pt_set_real, PT_SETTING(atol), "absolute tolerance (1e-4; 0 for integers)"},
    {"--outliers", "X", pt_set_real, PT_SETTING(outliers), "the share of elements that may miss"},
};

const pt_flag_table pt_common_flags = {"General", common_flags, PT_COUNT(common_flags)};
const pt_flag_table pt_input_flags = {"Inputs", input_flags, PT_COUNT(input_flags)};
const pt_flag_table pt_execution_flags = {"Running", execution_flags, PT_COUNT(execution_flags)};
const pt_flag_table pt_tolerance_flags = {"Comparing", tolerance_flags, PT_COUNT(tolerance_flags)};

void pt_progress(pt_outcome *outcome, const char *text) {
  if (outcome->shows_progress)
    fputs("\r\033[K", stderr);
  outcome->shows_progress = text && isatty(STDERR_FILENO);
  if (outcome->shows_progress)
    fprintf(stderr, "%.70s...", text);
}

void pt_print_diagnostic(void *outcome, pt_severity severity, const char *file,
                         const char *message) {
  static const char *const labels[] = {"note", "warning", "error"};
  char line[8192];
  pt_progress(outcome, NULL);
  fflush(stdout);
  snprintf(line, sizeof line, "%s: %s: %s", file ? file : "pantile", labels[severity], message);
  fprintf(stderr, "%s\n", pt_make_printable(line));
  if (severity != PT_ERROR)
    return;
  snprintf(line, sizeof line, "%s", message);
  cJSON_AddItemToArray(((pt_outcome *)outcome)->errors,
                       cJSON_CreateString(pt_make_printable(line)));
}

pt_compilation *pt_workbench_open(pt_workbench *w, const char *path, pt_array_list samples) {
  pt_options options = w->options;
  options.import.samples = samples;
  for (int i = 0; i < w->settings.constants.count; i++) {
    const char *text = w->settings.constants.items[i];
    pt_data_file file = pt_read_data_argument(w->ctx, text);
    if (!file.array.name || file.is_raw)
      PT_FAIL_WITH(w, PT_EXIT_USAGE, "--const wants NAME=FILE, with a .npy or .pb file, not '%s'",
                   text);
    PT_PUSH(w->ctx, options.import.constants, file.array);
  }
  w->ctx->file = NULL;
  return pt_compilation_create(w->ctx, w->machine, &options, pt_open_model(w->ctx, path));
}
