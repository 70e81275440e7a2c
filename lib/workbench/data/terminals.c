#include "workbench/data/terminals.h"

#include "import/states.h"
#include "support/arithmetic.h"
#include "workbench/commands/idle_flags.h"
#include "workbench/data/input_types.h"
#include "workbench/files/files.h"
#include "workbench/media/media.h"

#include <math.h>
#include <string.h>

pt_data_files pt_read_inputs(pt_workbench *w) {
  pt_data_files files = {0};
  for (int i = 0; i < w->settings.inputs.count; i++) {
    const char *name, *path = pt_split_data_argument(w->ctx, w->settings.inputs.items[i], &name);
    if (pt_is_folder(path))
      pt_fail(w->ctx, "'%s' is a folder; `eval` and `run --sequence` take many samples", path);
    PT_PUSH(w->ctx, files, pt_read_input_file(w->ctx, path));
    files.items[i].array.name = name;
  }
  return files;
}

static const char *input_names(pt_context *ctx, pt_terminal_list inputs) {
  const char *names = "";
  for (int i = 0; i < inputs.count; i++)
    names = pt_format(ctx, "%s%s'%s'", names, i ? ", " : "", inputs.items[i].name);
  return inputs.count ? names : "none";
}

int pt_input_named(const pt_graph *graph, pt_terminal_list inputs, const char *name) {
  pt_context *ctx = graph->ctx;
  for (int i = 0; i < inputs.count; i++)
    if (strcmp(inputs.items[i].name, name) == 0)
      return i;
  if (pt_pair_with_input(graph->state_pairs, name))
    pt_fail(ctx,
            "'%s' is a state: a sequence starts from its reset value, and so does a single run "
            "unless it is given data for all of the file's inputs",
            name);
  pt_fail(ctx, "there is no input '%s'; the model has %s", name, input_names(ctx, inputs));
}

/* Data for an input that the importer has made a constant must hold that constant. */
static void check_fixed_input(const pt_graph *graph, const pt_terminal *input,
                              const pt_data_file *file) {
  pt_context *ctx = graph->ctx;
  const pt_tensor *tensor = input->tensor;
  pt_array fixed = {.type = tensor->type, .shape = tensor->shape, .data = tensor->data};
  pt_array given = file->array;
  if (file->is_raw && pt_array_bytes(given) == pt_array_bytes(fixed))
    given = (pt_array){.type = fixed.type, .shape = fixed.shape, .data = given.data};
  bool is_equal = pt_shapes_agree(given.shape, fixed.shape);
  for (int64_t i = 0; is_equal && i < pt_shape_count(fixed.shape); i++)
    is_equal = pt_array_number(given, i) == pt_array_number(fixed, i);
  bool is_state = pt_pair_with_input(graph->state_pairs, input->name);
  if (is_state && !pt_shapes_agree(given.shape, fixed.shape))
    pt_fail(ctx, "state '%s' is %s, but '%s' holds %s", input->name,
            pt_shape_text(ctx, fixed.shape), file->path, pt_shape_text(ctx, given.shape));
  if (!is_equal && is_state)
    pt_fail(ctx,
            "state '%s' starts from its reset value here, but '%s' holds other values; leave that "
            "file out",
            input->name, file->path);
  if (!is_equal)
    pt_fail(ctx, "input '%s' is fixed, but '%s' holds other values; bind them with --const %s=FILE",
            input->name, file->path, input->name);
}

pt_data_files pt_files_by_input(pt_compilation *c, pt_data_files files) {
  pt_context *ctx = c->ctx;
  const pt_graph *graph = pt_compile_import(c);
  bool has_fixed_inputs = files.count > 0 && files.count == graph->file_inputs.count;
  pt_terminal_list inputs = has_fixed_inputs ? graph->file_inputs : graph->inputs;
  const pt_data_file **chosen = PT_NEW_ARRAY(ctx, const pt_data_file *, inputs.count);
  for (int i = 0; i < files.count; i++) {
    const char *name = files.items[i].array.name;
    if (name && chosen[pt_input_named(graph, inputs, name)])
      pt_fail(ctx, "input '%s' is given twice", name);
    if (name)
      chosen[pt_input_named(graph, inputs, name)] = &files.items[i];
  }
  if (files.count != inputs.count)
    pt_fail(ctx, "expected data for %d input%s (%s), but found %d", inputs.count,
            inputs.count == 1 ? "" : "s", input_names(ctx, inputs), files.count);

  pt_data_files ordered = {0};
  const pt_data_file *next = files.items;
  for (int i = 0; i < inputs.count; i++) {
    for (; !chosen[i]; next++)
      if (!next->array.name)
        chosen[i] = next;
    if (has_fixed_inputs && inputs.items[i].tensor->is_constant)
      check_fixed_input(graph, &inputs.items[i], chosen[i]);
    else
      PT_PUSH(ctx, ordered, *chosen[i]);
  }
  return ordered;
}

pt_array_list pt_fit_inputs(pt_compilation *c, pt_data_files files) {
  pt_data_files ordered = pt_files_by_input(c, files);
  pt_compile_graph(c);
  pt_array_list inputs = {0};
  for (int i = 0; i < ordered.count; i++)
    PT_PUSH(c->ctx, inputs,
            pt_fit_input(c, i, &ordered.items[i], (pt_reading){.is_declared = true}));
  return inputs;
}

static pt_array real_values(const pt_compilation *c, int index, pt_array given, pt_array fitted,
                            pt_reading reading) {
  const pt_terminal *input = &c->graph->inputs.items[index];
  const pt_tensor *declared = c->declared_inputs.items[index].tensor;
  bool are_real = reading.floats == PT_FLOATS_REAL ||
                  (reading.floats == PT_FLOATS_AUTO && pt_type_is_float(declared->type));
  if (!are_real || !pt_type_is_float(given.type)) {
    if (input->quantization.count > 0)
      fitted = pt_array_dequantize(c->ctx, fitted, input->quantization);
    return pt_declared_input(c, index, fitted);
  }
  if (reading.layout != PT_DATA_LAYOUT_NHWC && pt_shapes_agree(given.shape, declared->shape)) {
    given.shape = declared->shape;
    return given;
  }
  given.shape = fitted.shape;
  return pt_declared_input(c, index, given);
}

pt_array pt_fit_sample(const pt_workbench *w, const pt_compilation *c, int index,
                       pt_data_file sample, pt_reading reading, pt_array *real) {
  bool is_normalized = pt_is_normalized(w, c, &sample);
  if (is_normalized) {
    sample = pt_normalize_sample(w, c, index, sample);
    reading.floats = PT_FLOATS_REAL;
  }
  if (sample.medium != PT_MEDIUM_NONE)
    reading.layout = PT_DATA_LAYOUT_MODEL;
  pt_array fitted = pt_fit_input(c, index, &sample, reading);
  if (real)
    *real = real_values(c, index, sample.array, fitted, reading);
  else if (is_normalized && fitted.data != sample.array.data)
    pt_free(c->ctx, sample.array.data);
  return fitted;
}

static pt_data_file decode_one(const pt_workbench *w, const pt_compilation *c, int index,
                               pt_data_file file) {
  pt_shape shape = c->declared_inputs.items[index].tensor->shape;
  file = pt_decode_medium(w, c, index, shape, file);
  if (file.medium == PT_MEDIUM_RECORDING && file.array.shape.dims[0] > 1)
    pt_fail(c->ctx, "this recording makes %" PRId64 " frames of %s; `run --sequence` runs them all",
            file.array.shape.dims[0], pt_shape_text(c->ctx, shape));
  file.array.shape = shape;
  return file;
}

pt_array_list pt_fit_files(const pt_workbench *w, const pt_compilation *c, pt_data_files ordered,
                           pt_reading reading) {
  const char *model_path = c->ctx->file;
  pt_array_list inputs = {0};
  for (int i = 0; i < ordered.count; i++) {
    pt_data_file file = ordered.items[i];
    c->ctx->file = file.path;
    if (file.medium != PT_MEDIUM_NONE)
      file = decode_one(w, c, i, file);
    PT_PUSH(c->ctx, inputs, pt_fit_sample(w, c, i, file, reading, NULL));
  }
  c->ctx->file = model_path;
  return inputs;
}

/* In [0, 1): the top 24 bits of a linear congruential generator, with the constants of Knuth's
 * MMIX. */
static double next_uniform(uint64_t *state) {
  *state = *state * 6364136223846793005U + 1442695040888963407U;
  return ldexp((double)(*state >> 40), -24);
}

/* Floats lie in [-1, 1). Wide integers are usually indices, and stay small. */
static pt_array random_input(pt_context *ctx, const pt_terminal *input, uint64_t *state) {
  enum { LARGEST_INDEX = 7 };
  pt_array array = {
      .name = input->name, .type = input->tensor->type, .shape = input->tensor->shape};
  void *data = pt_alloc(ctx, pt_array_bytes(array), 1);
  pt_range range =
      pt_type_bits(array.type) <= 16 ? input->tensor->range : pt_whole_range(0, LARGEST_INDEX);
  for (int64_t i = 0, count = pt_shape_count(array.shape); i < count; i++) {
    double uniform = next_uniform(state);
    pt_scalar value = {.f = pt_type_is_float(array.type)
                                ? 2 * uniform - 1
                                : floor(range.low + uniform * (range.high - range.low + 1))};
    pt_scalar_write(array.type, data, i, pt_scalar_cast(PT_F64, value, array.type));
  }
  array.data = data;
  return array;
}

static bool has_floats_for_quantized(const pt_graph *graph, pt_data_files ordered) {
  for (int i = 0; i < ordered.count; i++) {
    const pt_terminal *input = &graph->inputs.items[i % graph->inputs.count];
    if (pt_type_is_float(ordered.items[i].array.type) && !pt_type_is_float(input->tensor->type) &&
        input->quantization.count > 0)
      return true;
  }
  return false;
}

void pt_check_data_layout(pt_workbench *w) {
  if (w->settings.data_layout == PT_DATA_LAYOUT_NHWC && !w->options.interface.channels_last_io)
    PT_FAIL_WITH(w, PT_EXIT_USAGE, "--data-layout nhwc needs --io-layout nhwc");
  if (!w->options.interface.channels_last_io)
    pt_warn_of_idle_flag(w, "--data-layout", "without --io-layout nhwc");
}

pt_reading pt_prepare_for_data(pt_workbench *w, pt_compilation *c, pt_data_files ordered) {
  const pt_settings *settings = &w->settings;
  pt_check_data_layout(w);
  /* The object that `compile` writes must not depend on a sample. */
  if (!settings->self_test)
    pt_take_input_types(c, ordered, w->outcome->json);
  if (!has_floats_for_quantized(pt_workbench_optimize(w, c), ordered))
    pt_warn_of_idle_flag(w, "--float-data", "unless floats are given for a quantized input");
  pt_warn_of_idle_media_flags(w, c, ordered);
  /* Without --input, the files are those of a saved reference. */
  return (pt_reading){.is_declared = settings->inputs.count == 0,
                      .layout = settings->data_layout,
                      .floats = settings->float_data};
}

pt_array_list pt_choose_inputs(pt_workbench *w, pt_compilation *c, pt_data_files files) {
  if (files.count > 0) {
    pt_data_files ordered = pt_files_by_input(c, files);
    return pt_fit_files(w, c, ordered, pt_prepare_for_data(w, c, ordered));
  }
  pt_check_data_layout(w);
  pt_warn_of_idle_flag(w, "--float-data", "on random inputs");
  const pt_graph *graph = pt_workbench_optimize(w, c);
  pt_warn_of_idle_media_flags(w, c, files);
  pt_array_list inputs = {0};
  uint64_t state = (uint64_t)w->settings.seed;
  for (int i = 0; i < graph->inputs.count; i++)
    PT_PUSH(w->ctx, inputs, random_input(w->ctx, &graph->inputs.items[i], &state));
  return inputs;
}

pt_array pt_declared_input(const pt_compilation *c, int index, pt_array input) {
  int order[PT_MAX_RANK];
  if (!pt_is_reordered(&c->graph->inputs.items[index], &c->declared_inputs.items[index], order))
    return input;
  return pt_array_untranspose(c->ctx, input, order);
}

pt_array_list pt_declared_outputs(pt_compilation *c, const pt_bytes *outputs) {
  pt_terminal_list terminals = c->graph->outputs;
  pt_array_list arrays = {0};
  for (int i = 0, count = terminals.count; i < count; i++) {
    const pt_terminal *output = &terminals.items[i];
    pt_array array = {.name = output->name,
                      .type = output->tensor->type,
                      .shape = output->tensor->shape,
                      .data = outputs[i].data};
    int order[PT_MAX_RANK], counter = output->count_output;
    if (pt_is_reordered(output, &c->declared_outputs.items[i], order))
      array = pt_array_untranspose(c->ctx, array, order);
    if (counter > 0) {
      pt_scalar valid =
          pt_scalar_read(terminals.items[counter].tensor->type, outputs[counter].data, 0);
      array = pt_array_head(c->ctx, array, output->count_axis,
                            pt_clamp64(valid.i, 0, array.shape.dims[output->count_axis]));
      count = (int)pt_min64(count, counter);
    }
    PT_PUSH(c->ctx, arrays, array);
  }
  return arrays;
}

const char **pt_lay_out_outputs(const pt_workbench *w, const pt_compilation *c,
                                pt_array_list outputs) {
  const char **layouts = PT_NEW_ARRAY(c->ctx, const char *, outputs.count);
  bool is_last = w->settings.data_layout == PT_DATA_LAYOUT_NHWC;
  for (int i = 0; i < outputs.count; i++) {
    int order[PT_MAX_RANK];
    if (!pt_is_reordered(&c->graph->outputs.items[i], &c->declared_outputs.items[i], order))
      continue;
    layouts[i] = is_last ? "channels last" : "channels first";
    if (is_last)
      outputs.items[i] = pt_array_transpose_last(c->ctx, outputs.items[i], order,
                                                 c->graph->outputs.items[i].tensor->shape.rank);
  }
  return layouts;
}
