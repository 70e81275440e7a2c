#include "workbench/terminals.h"

#include "compile/edges.h"
#include "support/arithmetic.h"
#include "workbench/text.h"

#include <math.h>
#include <string.h>

pt_data_files pt_read_inputs(pt_workbench *w) {
  pt_data_files files = {0};
  for (int i = 0; i < w->settings.inputs.count; i++)
    PT_PUSH(w->ctx, files, pt_read_data_argument(w->ctx, w->settings.inputs.items[i]));
  return files;
}

/* Whether --io-layout has moved the channels. `order` then leads from the model's axes to ours. */
static bool is_reordered(const pt_terminal *terminal, const pt_terminal *declared, int *order) {
  pt_shape shape = terminal->tensor->shape;
  pt_channels_last_order(shape.rank, order);
  return terminal->layout == PT_LAYOUT_CHANNELS_LAST &&
         (declared->layout == PT_LAYOUT_CHANNELS_FIRST ||
          !pt_shape_equal(shape, declared->tensor->shape));
}

static _Noreturn void mismatch(pt_context *ctx, const pt_terminal *input, pt_array array,
                               const char *detail) {
  pt_fail(ctx, "input '%s' expects %s, but found %s%s", input->name,
          pt_signature(ctx, input->tensor->type, input->tensor->shape),
          pt_signature(ctx, array.type, array.shape), detail);
}

static void check_values_fit(pt_context *ctx, const pt_terminal *input, pt_array array) {
  pt_range room = pt_type_range(input->tensor->type);
  for (int64_t i = 0, count = pt_shape_count(array.shape); i < count; i++) {
    long double value = pt_array_number(array, i);
    if (value != floorl(value) || value < room.low || value > room.high)
      mismatch(ctx, input, array,
               pt_format(ctx, ", with %.9Lg at %s", value, pt_position_text(ctx, array.shape, i)));
  }
}

static bool is_scaled(pt_quantization quantization) {
  return quantization.count > 0 && (quantization.scales[0] != 1 || quantization.zeros[0] != 0);
}

/* Converts only where the meaning is beyond doubt. NumPy makes int64 and float64 unasked. */
static pt_array fit_type(const pt_compilation *c, int index, pt_array array) {
  pt_context *ctx = c->ctx;
  const pt_terminal *input = &c->graph->inputs.items[index];
  pt_type type = input->tensor->type, declared = c->declared_inputs.items[index].tensor->type;
  pt_quantization quantization = input->quantization;
  if (array.type == type)
    return array;
  if (pt_type_is_float(type)) {
    if (!pt_type_is_float(array.type) && array.type != PT_I64)
      mismatch(ctx, input, array, "; --input-type makes a model take integers");
    return pt_array_cast(ctx, array, type);
  }
  if (is_scaled(quantization) && pt_type_is_float(array.type) && pt_type_is_float(declared))
    return pt_array_quantize(ctx, array, quantization, type);
  if (is_scaled(quantization) && (array.type == PT_I8 || array.type == PT_U8) &&
      pt_type_bits(type) == 8)
    mismatch(ctx, input, array, "; --input-type makes a model take the other sign");
  check_values_fit(ctx, input, array);
  return pt_array_cast(ctx, array, type);
}

static pt_array fit_shape(const pt_compilation *c, int index, pt_array array) {
  const pt_terminal *input = &c->graph->inputs.items[index];
  const pt_terminal *declared = &c->declared_inputs.items[index];
  int order[PT_MAX_RANK];
  if (is_reordered(input, declared, order) &&
      pt_shapes_agree(array.shape, declared->tensor->shape)) {
    array.shape = declared->tensor->shape;
    return pt_array_transpose(c->ctx, array, order);
  }
  if (!pt_shapes_agree(array.shape, input->tensor->shape))
    mismatch(c->ctx, input, array, "");
  array.shape = input->tensor->shape;
  return array;
}

static pt_array fit(const pt_compilation *c, int index, const pt_data_file *file) {
  pt_context *ctx = c->ctx;
  const pt_terminal *input = &c->graph->inputs.items[index];
  const char *model_path = ctx->file;
  ctx->file = file->path;
  pt_array array = {input->name, input->tensor->type, input->tensor->shape, file->array.data};
  if (!file->is_raw)
    array = fit_type(c, index, fit_shape(c, index, file->array));
  else if (pt_array_bytes(file->array) != pt_array_bytes(array))
    pt_fail(ctx,
            "input '%s' expects %s, which is %zu bytes, but found %zu bytes; "
            "a file that is not .npy or .pb is read as raw elements",
            input->name, pt_signature(ctx, array.type, array.shape), pt_array_bytes(array),
            pt_array_bytes(file->array));
  ctx->file = model_path;
  array.name = input->name;
  return array;
}

static const char *input_names(const pt_graph *graph) {
  const char *names = "";
  for (int i = 0; i < graph->inputs.count; i++)
    names = pt_format(graph->ctx, "%s%s'%s'", names, i ? ", " : "", graph->inputs.items[i].name);
  return graph->inputs.count ? names : "none";
}

static int input_named(const pt_graph *graph, const char *name) {
  for (int i = 0; i < graph->inputs.count; i++)
    if (strcmp(graph->inputs.items[i].name, name) == 0)
      return i;
  pt_fail(graph->ctx, "there is no input '%s'; the model has %s", name, input_names(graph));
}

pt_array_list pt_fit_inputs(pt_compilation *c, pt_data_files files) {
  pt_context *ctx = c->ctx;
  const pt_graph *graph = pt_compile_graph(c);
  const pt_data_file **chosen = PT_NEW_ARRAY(ctx, const pt_data_file *, graph->inputs.count);
  for (int i = 0; i < files.count; i++) {
    const char *name = files.items[i].array.name;
    if (name && chosen[input_named(graph, name)])
      pt_fail(ctx, "input '%s' is given twice", name);
    if (name)
      chosen[input_named(graph, name)] = &files.items[i];
  }
  if (files.count != graph->inputs.count)
    pt_fail(ctx, "expected data for %d input%s (%s), but found %d", graph->inputs.count,
            graph->inputs.count == 1 ? "" : "s", input_names(graph), files.count);

  pt_array_list inputs = {0};
  const pt_data_file *next = files.items;
  for (int i = 0; i < graph->inputs.count; i++) {
    for (; !chosen[i]; next++)
      if (!next->array.name)
        chosen[i] = next;
    PT_PUSH(ctx, inputs, fit(c, i, chosen[i]));
  }
  return inputs;
}

/* Floats lie in [-1, 1). Wide integers are usually indices, and stay small. */
static pt_array random_input(pt_context *ctx, const pt_terminal *input, uint64_t *state) {
  enum { LARGEST_INDEX = 7 };
  pt_array array = {input->name, input->tensor->type, input->tensor->shape, NULL};
  void *data = pt_alloc(ctx, pt_array_bytes(array), 1);
  pt_range range =
      pt_type_bits(array.type) <= 16 ? input->tensor->range : (pt_range){0, LARGEST_INDEX, true};
  for (int64_t i = 0, count = pt_shape_count(array.shape); i < count; i++) {
    *state = *state * 6364136223846793005U + 1442695040888963407U;
    double uniform = ldexp((double)(*state >> 40), -24);
    pt_scalar value = {
        .f = pt_type_is_float(array.type)
                 ? 2 * uniform - 1
                 : (double)floorl(range.low + uniform * (range.high - range.low + 1))};
    pt_scalar_write(array.type, data, i, pt_scalar_cast(PT_F64, value, array.type));
  }
  array.data = data;
  return array;
}

pt_array_list pt_choose_inputs(pt_workbench *w, pt_compilation *c, pt_data_files files) {
  if (files.count > 0)
    return pt_fit_inputs(c, files);
  const pt_graph *graph = pt_compile_graph(c);
  pt_array_list inputs = {0};
  uint64_t state = (uint64_t)w->settings.seed;
  for (int i = 0; i < graph->inputs.count; i++)
    PT_PUSH(w->ctx, inputs, random_input(w->ctx, &graph->inputs.items[i], &state));
  return inputs;
}

pt_array pt_declared_input(const pt_compilation *c, int index, pt_array input) {
  int order[PT_MAX_RANK];
  if (!is_reordered(&c->graph->inputs.items[index], &c->declared_inputs.items[index], order))
    return input;
  return pt_array_untranspose(c->ctx, input, order);
}

pt_array_list pt_declared_outputs(pt_compilation *c, const pt_bytes *outputs) {
  pt_terminal_list terminals = c->graph->outputs;
  pt_array_list arrays = {0};
  for (int i = 0, count = terminals.count; i < count; i++) {
    const pt_terminal *output = &terminals.items[i];
    pt_array array = {output->name, output->tensor->type, output->tensor->shape, outputs[i].data};
    int order[PT_MAX_RANK], counter = output->count_output;
    if (is_reordered(output, &c->declared_outputs.items[i], order))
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
