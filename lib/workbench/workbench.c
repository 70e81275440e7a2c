#include "workbench/workbench.h"

#include "workbench/commands/idle_flags.h"
#include "workbench/files/outputs.h"
#include "workbench/files/protect.h"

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
  pt_progress(w->outcome, "reading the model");
  pt_compilation *c = pt_compilation_create(ctx, w->machine, &w->options, pt_open_model(ctx, path));
  pt_protect_external_data(ctx, path, c->file.bytes);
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

pt_graph *pt_workbench_optimize(pt_workbench *w, pt_compilation *c) {
  pt_compile_import(c);
  pt_progress(w->outcome, "optimizing the graph");
  return pt_compile_graph(c);
}

pt_plan *pt_workbench_plan(pt_workbench *w, pt_compilation *c) {
  pt_workbench_optimize(w, c);
  /* One step, as a plan within an L2 budget is found by generating its code. */
  pt_progress(w->outcome, "planning and generating code");
  return pt_compile_plan(c);
}

void pt_workbench_compile(pt_workbench *w, pt_compilation *c) {
  pt_workbench_plan(w, c);
  pt_compile_object(c);
}
