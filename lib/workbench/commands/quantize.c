#include "quantize/quantize.h"

#include "compile/arguments.h"
#include "workbench/commands/command.h"
#include "workbench/commands/idle_flags.h"
#include "workbench/files/outputs.h"
#include "workbench/print/quantization.h"
#include "workbench/print/text.h"
#include "workbench/run/sample_runner.h"

/* Samples that were made for such an interface would calibrate the model wrongly. */
static const char *const interface_flags[] = {"--input-type", "--output-type", "--io-layout",
                                              "--model-layout", NULL};

static void refuse_other_interface(pt_workbench *w) {
  for (const char *const *flag = interface_flags; *flag; flag++)
    if (pt_has_flag(w, *flag))
      PT_FAIL_WITH(w, PT_EXIT_USAGE,
                   "the quantized file keeps the model's inputs and outputs; give %s when you "
                   "compile it, and calibrate with samples as the float model takes them",
                   *flag);
}

/* The samples run on the default target, which is the fastest. Only --flash has a use for the
 * user's, and for the other options of the compiler. */
static pt_deployment keep_import_options(pt_workbench *w) {
  static const char *const heeded[] = {"--signature", "--shape", "--dim",
                                       "--outputs",   "--state", NULL};
  refuse_other_interface(w);
  if (w->options.budgets.flash)
    w->settings.quantize.flash_bytes = w->options.budgets.flash;
  if (w->settings.quantize.flash_bytes < 0)
    pt_warn_of_idle_options(
        w, heeded, "on `quantize` without --flash; give it when you compile the quantized file");
  else if (!w->options.target)
    pt_warning(w->ctx, "--flash counts the code for %s; give the --target that is to run the model",
               w->machine->target.name);
  /* Precision comes first. `compile --flash` spends on speed what that leaves. */
  pt_machine *usual = pt_copy(w->ctx, w->machine, sizeof *usual);
  usual->budgets.flash = 0;
  usual->spends_flash = false;
  pt_deployment given = {
      .machine = usual, .options = w->options, .name = pt_model_name(w->ctx, w->settings.output)};
  w->options = pt_default_options();
  w->options.processor.runs_here = true;
  w->machine = pt_choose_machine(w->ctx, w->targets, &w->options);
  w->options.import = given.options.import;
  given.options.import = pt_default_options().import; /* the file has them built in */
  return given;
}

static bool are_equal(const pt_sample *a, const pt_sample *b) {
  for (int i = 0; i < a->inputs.count; i++)
    if (!pt_arrays_equal(a->inputs.items[i], b->inputs.items[i]))
      return false;
  return true;
}

/* The model is judged on the very samples that set its ranges, so a few always pass. */
static void warn_of_few_samples(pt_context *ctx, pt_samples samples) {
  enum { FEW_SAMPLES = 8 };
  const pt_sample *different[FEW_SAMPLES];
  int count = 0;
  for (int i = 0; i < samples.count && count < FEW_SAMPLES; i++) {
    bool is_new = true;
    for (int k = 0; k < count; k++)
      is_new &= !are_equal(&samples.items[i], different[k]);
    if (is_new)
      different[count++] = &samples.items[i];
  }
  if (count < FEW_SAMPLES)
    pt_warning(ctx,
               "the ranges come from only %s, so the model may do far worse on other data than "
               "its SQNR says; calibrate with a few dozen real inputs",
               pt_counted(ctx, count, count < samples.count ? "different sample" : "sample"));
}

static void quantize(pt_workbench *w) {
  const pt_settings *settings = &w->settings;
  if (!settings->output || settings->calibration.count == 0)
    PT_FAIL_WITH(w, PT_EXIT_USAGE, "expected `pantile quantize MODEL --calibration D -o Q.onnx`");
  if (pt_find_choice("tflite", pt_extension_of(settings->output)) >= 0)
    PT_FAIL_WITH(w, PT_EXIT_USAGE,
                 "`quantize` writes ONNX, even of a TFLite model; name the file .onnx");
  pt_deployment deployment = keep_import_options(w);
  pt_compilation *original = pt_workbench_open(w, w->operands.items[0], (pt_data_files){0});
  pt_compile_import(original);
  original->is_optimized = true; /* it only says how the samples are to be read */
  pt_quantizer *q =
      pt_quantizer_create(w->ctx, original->file, &original->options.import, settings->quantize);
  const char *unknown = pt_find_unknown_layer(q);
  if (unknown)
    PT_FAIL_WITH(w, PT_EXIT_USAGE, "no layer is named '%s'; `pantile inspect` lists them", unknown);
  pt_progress(w->outcome, "reading the samples");
  pt_samples samples = pt_read_calibration_samples(w, original);
  warn_of_few_samples(w->ctx, samples);
  pt_output_files files = {0};
  pt_add_output(w, &files, settings->output, (pt_bytes){0});

  pt_quantized_model model = pt_quantize_model(q, pt_sample_runner_create(w, samples, deployment));
  pt_progress(w->outcome, NULL);
  pt_report_quantization(w, &model, samples.count);
  pt_refuse_lost_model(w, &model);
  files.items[0].content = model.file;
  pt_write_outputs(w->ctx, NULL, files);
  if (!settings->json)
    pt_print_quantized_file(w, &model, samples.count, deployment.machine);
}

static const pt_flag flags[] = {
    {"-o", "FILE", pt_set_text, PT_SETTING(output), "the QDQ ONNX file to write"},
    {"--calibration", "[INPUT=]PATH", pt_add_text, PT_SETTING(calibration),
     "a stacked .npy, a WAV file, or a folder of arrays, pictures or recordings"},
    {"--ranges", "best|minmax|percentile|mse", pt_set_choice, PT_SETTING(quantize.ranges),
     "best tries the three, and keeps the highest output SQNR"},
    {"--no-equalization", NULL, pt_set_true, PT_SETTING(quantize.no_equalization),
     "leave the channels' ranges as they are"},
    {"--no-bias-correction", NULL, pt_set_true, PT_SETTING(quantize.no_bias_correction),
     "leave the mean error of rounded weights"},
    {"--no-widening", NULL, pt_set_true, PT_SETTING(quantize.no_widening),
     "give no tensor more than 8 bits, unless --int16 or --float names it"},
    {"--min-sqnr", "DB", pt_set_real, PT_SETTING(min_sqnr_db),
     "write nothing if any part of an output is below it; 10 by default"},
    {"--int16", "LAYER,...", pt_add_names, PT_SETTING(quantize.int16_layers),
     "16-bit activations into and out of these; * is a wildcard"},
    {"--int4", "LAYER,...", pt_add_names, PT_SETTING(quantize.int4_layers),
     "4-bit weights in these"},
    {"--float", "LAYER,...", pt_add_names, PT_SETTING(quantize.float_layers),
     "leave these in float"},
};

const pt_command pt_quantize_command = {
    .name = "quantize",
    .operands = "MODEL",
    .summary = "turn a float model into an int8 QDQ ONNX file",
    .flags = {&(const pt_flag_table){"Quantization", flags, PT_COUNT(flags)}, &pt_media_flags},
    .unused_flags = interface_flags,
    .run = quantize,
};
