#include "support/arithmetic.h"
#include "workbench/commands/command.h"
#include "workbench/data/labels.h"
#include "workbench/data/other_model.h"
#include "workbench/data/terminals.h"
#include "workbench/print/confusions.h"
#include "workbench/print/summary.h"
#include "workbench/run/batch.h"

/* One model's runs. Its first output gives the answers. */
typedef struct {
  pt_compilation *compilation;
  pt_samples samples;
  pt_answer_form form;
  pt_array_list reals; /* each output, stacked */
  const int64_t *classes;
} model_answers;

/* In the shape and layout that the file declares, and the type that the code gives. */
static pt_terminal declared_output(const pt_compilation *c, int index) {
  pt_terminal output = c->declared_outputs.items[index];
  const pt_terminal *compiled = &c->graph->outputs.items[index];
  pt_shape shape = output.tensor->shape;
  output.tensor = pt_copy(c->ctx, compiled->tensor, sizeof *output.tensor);
  if (pt_shape_count(shape) == pt_tensor_count(compiled->tensor))
    output.tensor->shape = shape;
  output.quantization = compiled->quantization;
  return output;
}

static pt_answer_form form_of(const pt_compilation *c) {
  pt_terminal output = c->graph->outputs.count > 0 ? declared_output(c, 0) : (pt_terminal){0};
  if (!output.tensor || pt_tensor_count(output.tensor) == 0 || output.count_output > 0)
    pt_fail(c->ctx, "the first output must hold scores or classes, and have a fixed size; choose "
                    "another with --outputs");
  return pt_answer_form_of(&output);
}

static pt_array as_reals(const pt_compilation *c, int index, pt_array stack) {
  pt_quantization quantization = c->graph->outputs.items[index].quantization;
  int order[PT_MAX_RANK];
  if (quantization.count == 0)
    return stack;
  if (pt_is_reordered(&c->graph->outputs.items[index], &c->declared_outputs.items[index], order))
    quantization.axis = order[quantization.axis];
  quantization.axis++;
  return pt_array_dequantize(c->ctx, stack, quantization);
}

/* Such scores would pass for class 0, and two models with them would agree. */
static void refuse_undefined_scores(const model_answers *model) {
  pt_array scores = model->reals.items[0];
  int64_t count = pt_shape_count(scores.shape);
  for (int64_t i = 0; i < count; i++) {
    if (!isnan(pt_array_number(scores, i)))
      continue;
    int64_t sample = i / (count / model->samples.count);
    pt_fail(model->compilation->ctx,
            "sample %" PRId64 ", from '%s', gives a score that is NaN, and so has no answer",
            sample, model->samples.items[sample].source->data.path);
  }
}

static pt_batch find_answers(pt_workbench *w, model_answers *model) {
  pt_batch batch = pt_execute_samples(w, model->compilation, model->samples, 0);
  model->reals = pt_stacked_outputs(batch);
  assert(model->reals.count > 0);
  for (int i = 0; i < model->reals.count; i++)
    model->reals.items[i] = as_reals(model->compilation, i, model->reals.items[i]);
  refuse_undefined_scores(model);
  model->classes = pt_pick_classes(w->ctx, model->reals.items[0], model->form);
  return batch;
}

/* The reference runs on the host, as its file has it. Only the flags that shape a model apply. */
static pt_workbench host_workbench(const pt_workbench *w) {
  pt_workbench host = *w;
  host.options = pt_default_options();
  host.options.processor.runs_here = true;
  host.options.import = w->options.import;
  if (w->settings.sequence)
    host.options.interface.streams = w->options.interface.streams;
  host.machine = pt_choose_machine(w->ctx, w->targets, &host.options);
  host.settings.simulator = host.settings.keep_folder = NULL;
  host.settings.repeat = 1;
  return host;
}

static void put_first(pt_terminal_list terminals, int index) {
  pt_terminal first = terminals.items[index];
  terminals.items[index] = terminals.items[0];
  terminals.items[0] = first;
}

static pt_compilation *import_reference(pt_workbench *host, const pt_compilation *c) {
  pt_compilation *other = pt_workbench_open(host, host->settings.reference, (pt_data_files){0});
  other->options.import.samples_start_states = false;
  for (int i = 0; i < c->declared_inputs.count; i++)
    PT_PUSH(host->ctx, other->options.import.samples,
            (pt_array){.shape = c->declared_inputs.items[i].tensor->shape});
  pt_compile_import(other);
  return other;
}

static model_answers open_reference(pt_workbench *host, const model_answers *model) {
  pt_context *ctx = host->ctx;
  const pt_compilation *c = model->compilation;
  pt_compilation *other = import_reference(host, c);
  /* A quantized file records its states, and its float original does not. */
  if (other->graph->inputs.count > c->graph->inputs.count && c->graph->state_pairs.count > 0) {
    host->options.import.states = c->graph->state_pairs;
    other = import_reference(host, c);
  }
  model_answers reference = {.compilation = other,
                             .samples = pt_samples_for_other(c, model->samples, other)};
  int first = pt_counterpart(c->graph->outputs, 0, other->graph->outputs);
  if (first > 0 && other->graph->outputs.items[0].count_output == 0) {
    put_first(other->graph->outputs, first);
    put_first(other->declared_outputs, first);
  }
  reference.form = form_of(other);
  int64_t class_count = model->form.class_count, other_count = reference.form.class_count;
  if (reference.form.count != model->form.count ||
      (class_count && other_count && class_count != other_count))
    pt_fail(ctx, "the reference's output is %s, but the model's is %s",
            pt_shape_text(ctx, declared_output(other, 0).tensor->shape),
            pt_shape_text(ctx, declared_output(c, 0).tensor->shape));
  return reference;
}

/* Over all outputs that hold real numbers in both models; NaN if there are none. */
static double sqnr_of(const model_answers *model, const model_answers *reference) {
  const pt_compilation *c = model->compilation, *other = reference->compilation;
  double signal = 0, noise = 0;
  bool is_compared = false;
  for (int i = 0; i < model->reals.count; i++) {
    int k = pt_counterpart(c->graph->outputs, i, other->graph->outputs);
    if (k < 0 || k >= reference->reals.count)
      continue;
    pt_array got = model->reals.items[i];
    pt_array wanted =
        pt_in_layout_of(c->ctx, reference->reals.items[k], &other->declared_outputs.items[k],
                        &c->declared_outputs.items[i]);
    if (!pt_type_is_float(got.type) || !pt_type_is_float(wanted.type) ||
        pt_shape_count(got.shape) != pt_shape_count(wanted.shape))
      continue;
    is_compared = true;
    for (int64_t at = 0, count = pt_shape_count(got.shape); at < count; at++) {
      double value = pt_array_number(wanted, at), error = pt_array_number(got, at) - value;
      signal += value * value;
      noise += error * error;
    }
  }
  return is_compared ? pt_sqnr_db(signal, noise) : NAN;
}

static void report_share(pt_workbench *w, const char *key, const int64_t *wanted,
                         const int64_t *picked, int64_t count) {
  int64_t same_count = 0;
  for (int64_t i = 0; i < count; i++)
    same_count += wanted[i] == picked[i];
  double share = (double)same_count / (double)count;
  pt_json_number(w->outcome->json, key, share);
  if (!w->settings.json)
    printf("%-20s %8.4f  %s of %s\n", key, share, pt_grouped(w->ctx, same_count),
           pt_grouped(w->ctx, count));
}

static void report_scores(pt_workbench *w, const model_answers *model,
                          const model_answers *reference, pt_labels labels) {
  int64_t count = model->samples.count * model->form.count;
  pt_confusions confusions = pt_count_confusions(
      w->ctx, labels.classes ? labels.classes : reference->classes, model->classes, count);
  if (!w->settings.json) {
    pt_print_confusions(w->ctx, confusions, labels.names, labels.classes ? "label" : "reference");
    putchar('\n');
  }
  if (labels.classes)
    report_share(w, "accuracy", labels.classes, model->classes, count);
  if (labels.classes && reference->classes)
    report_share(w, "reference_accuracy", labels.classes, reference->classes, count);
  if (reference->classes) {
    report_share(w, "agreement", reference->classes, model->classes, count);
    double sqnr_db = sqnr_of(model, reference);
    pt_json_number(w->outcome->json, "sqnr_db", sqnr_db);
    if (!w->settings.json && !isnan(sqnr_db))
      printf("%-20s %8.1f\n", "sqnr_db", sqnr_db);
  }
  pt_json_confusions(w->ctx, w->outcome->json, confusions, labels.names);
}

static void evaluate(pt_workbench *w) {
  pt_context *ctx = w->ctx;
  const pt_settings *settings = &w->settings;
  if (settings->inputs.count == 0)
    PT_FAIL_WITH(w, PT_EXIT_USAGE, "expected `pantile eval MODEL --input X --labels Y`");
  w->options.import.signature_is_optional = settings->reference;
  model_answers model = {0}, reference = {0};
  model.samples = pt_open_for_samples(w, &model.compilation);
  model.form = form_of(model.compilation);
  pt_labels labels = pt_read_labels(w, model.samples, model.form);
  if (!labels.classes && !settings->reference)
    PT_FAIL_WITH(w, PT_EXIT_USAGE,
                 "there is nothing to compare with; give --labels, --reference, or a folder with a "
                 "subfolder for each class");
  if (settings->reference) {
    const char *model_path = ctx->file;
    pt_workbench host = host_workbench(w);
    pt_progress_subject(w->outcome, "the reference");
    reference = open_reference(&host, &model);
    find_answers(&host, &reference);
    pt_progress_subject(w->outcome, NULL);
    ctx->file = model_path;
  }
  pt_batch batch = find_answers(w, &model);
  if (settings->output_folder)
    pt_save_outputs(w, pt_stacked_outputs(batch));

  pt_run mean = pt_mean_run(batch);
  pt_json_sizes(w->outcome->json, model.compilation);
  pt_json_time(w->outcome->json, model.compilation, &mean);
  pt_json_number(w->outcome->json, "samples", model.samples.count);
  if (!settings->json) {
    pt_print_sizes(model.compilation);
    pt_print_time(model.compilation, &mean);
    putchar('\n');
  }
  report_scores(w, &model, &reference, labels);
}

static const pt_flag flags[] = {
    {"--labels", "FILE", pt_set_text, PT_SETTING(labels),
     "each sample's class: a .npy file, or text with LABEL or FILE,LABEL on each line"},
    {"--classes", "NAME,...|FILE", pt_set_text, PT_SETTING(classes),
     "the classes' names, in the order of the model's scores"},
    {"--reference", "MODEL", pt_set_text, PT_SETTING(reference),
     "also run this model, on the host, and say how often the two agree"},
    PT_SEQUENCE_FLAG,
    {"--output-dir", "FOLDER", pt_set_text, PT_SETTING(output_folder),
     "write each output there, stacked, as output_K.npy"},
};

static const pt_flag sample_flags[] = {
    {"--input", "[NAME=]PATH...", pt_add_text, PT_SETTING(inputs),
     "a stacked .npy, a WAV file, or a folder of arrays, pictures or recordings"},
    PT_DATA_LAYOUT_FLAG,
    PT_FLOAT_DATA_FLAG,
};

const pt_command pt_eval_command = {
    .name = "eval",
    .operands = "MODEL",
    .summary = "run many samples, and measure accuracy or agreement with another model",
    .flags = {&(const pt_flag_table){"Evaluating", flags, PT_COUNT(flags)},
              &(const pt_flag_table){"Samples", sample_flags, PT_COUNT(sample_flags)},
              &pt_media_flags, &pt_execution_flags},
    .only_runs = true,
    .run = evaluate,
};
