#include "workbench/workbench.h"

#include "workbench/commands/idle_flags.h"
#include "workbench/files/outputs.h"
#include "workbench/print/text.h"

#include <unistd.h>

pt_settings pt_default_settings(void) {
  return (pt_settings){
      .repeat = 1, .tolerance = {PT_UNSET, PT_UNSET, PT_UNSET}, .min_sqnr_db = PT_UNSET};
}

static const pt_flag common_flags[] = {
    {"--const", "NAME=FILE", pt_add_text, PT_SETTING(constants),
     "bind an input to the tensor in a .npy or .pb file"},
    {"--json", NULL, pt_set_true, PT_SETTING(json), "print one JSON object and nothing else"},
};

static const pt_flag input_flags[] = {
    {"--input", "[NAME=]FILE...", pt_add_text, PT_SETTING(inputs),
     ".npy, .pb or raw .bin, by name or position; random if none"},
    {"--seed", "N", pt_set_whole, PT_SETTING(seed), "for random inputs"},
    {"--data-layout", "auto|model|nhwc", pt_set_choice, PT_SETTING(data_layout),
     "with --io-layout nhwc: the layout of the data; auto refuses what fits both"},
    {"--float-data", "auto|stored|real", pt_set_choice, PT_SETTING(float_data),
     "what floats for a quantized input are; auto refuses what could be both"},
};

static const pt_flag execution_flags[] = {
    {"--simulator", "NAME", pt_set_text, PT_SETTING(simulator),
     "one of those that `pantile targets` lists"},
    {"--repeat", "N", pt_set_count, PT_SETTING(repeat), "run N times, and fail unless all agree"},
    {"--timeout", "SECONDS", pt_set_real, PT_SETTING(timeout_seconds),
     "when to give up on a run; by default it grows with the model"},
    {"--keep", "FOLDER", pt_set_text, PT_SETTING(keep_folder),
     "leave the linked program and its data there"},
};

/* Read as a percentage, anything above 1 would let every comparison pass. */
static void set_share(const pt_argument *argument) {
  pt_set_real(argument);
  if (*(double *)argument->field > 1)
    pt_reject(argument, "a share from 0 to 1");
}

static const pt_flag tolerance_flags[] = {
    {"--rtol", "X", pt_set_real, PT_SETTING(tolerance.rtol),
     "relative tolerance (1e-3; 0 for integers)"},
    {"--atol", "X", pt_set_real, PT_SETTING(tolerance.atol),
     "absolute tolerance (1e-4; 0 for integers)"},
    {"--outliers", "X", set_share, PT_SETTING(tolerance.outliers),
     "the share of elements that may miss, 0 to 1"},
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

/* A raw file has no shape, and leaves those after it without their position. */
pt_array_list pt_samples_of(pt_context *ctx, pt_data_files files) {
  pt_array_list samples = {0};
  bool positions_hold = true;
  for (int i = 0; i < files.count; i++) {
    positions_hold &= !files.items[i].is_raw;
    if (!files.items[i].is_raw && (positions_hold || files.items[i].array.name))
      PT_PUSH(ctx, samples, files.items[i].array);
  }
  return samples;
}

pt_compilation *pt_workbench_open(pt_workbench *w, const char *path, pt_data_files inputs) {
  pt_context *ctx = w->ctx;
  ctx->file = NULL;
  if (w->settings.inputs.count > 0)
    pt_warn_of_idle_flag(w, "--seed", "beside --input, since no input is random");
  pt_compilation *c = pt_compilation_create(ctx, w->machine, &w->options, pt_open_model(ctx, path));
  for (int i = 0; i < w->settings.constants.count; i++) {
    const char *text = w->settings.constants.items[i];
    pt_data_file file = pt_read_data_argument(ctx, text);
    if (!file.array.name || file.is_raw)
      PT_FAIL_WITH(w, PT_EXIT_USAGE, "--const wants NAME=FILE, with a .npy or .pb file, not '%s'",
                   text);
    PT_PUSH(ctx, c->options.import.constants, file.array);
  }
  c->options.import.samples = pt_samples_of(ctx, inputs);
  pt_check_planned_outputs(w);
  return c;
}
