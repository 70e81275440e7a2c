#include "workbench/data/fit.h"

#include "passes/interface/edges.h"
#include "support/held.h"
#include "workbench/data/windows.h"
#include "workbench/print/text.h"

#include <math.h>
#include <string.h>

bool pt_is_reordered(const pt_terminal *terminal, const pt_terminal *declared, int *order) {
  pt_channels_last_order(terminal->tensor->shape.rank, order);
  return terminal->layout == PT_LAYOUT_CHANNELS_LAST &&
         declared->layout == PT_LAYOUT_CHANNELS_FIRST;
}

static _Noreturn void mismatch(pt_context *ctx, const pt_terminal *input, pt_array array,
                               const char *detail) {
  const char *expected = pt_signature(ctx, input->tensor->type, input->tensor->shape);
  const pt_timeline *line = input->tensor->source.timeline;
  if (line)
    expected = pt_format(ctx, "%s, or a whole window of %s", expected,
                         pt_shape_text(ctx, line->whole->shape));
  pt_fail(ctx, "input '%s' expects %s, but found %s%s", input->name, expected,
          pt_signature(ctx, array.type, array.shape), detail);
}

/* The first element that the integer type does not hold, or -1. */
static int64_t first_misfit(pt_array array, pt_type type) {
  for (int64_t i = 0, count = pt_shape_count(array.shape); i < count; i++) {
    pt_range value = pt_scalar_range(array.type, pt_array_element(array, i));
    if (!value.integral || !pt_range_fits(value, type))
      return i;
  }
  return -1;
}

bool pt_has_fractions(const pt_compilation *c, int index, pt_array array) {
  pt_type type = c->graph->inputs.items[index].tensor->type;
  return pt_type_is_float(array.type) && !pt_type_is_float(type) && first_misfit(array, type) >= 0;
}

static pt_array as_stored(pt_context *ctx, const pt_terminal *input, pt_array array,
                          const char *way_out) {
  int64_t misfit = first_misfit(array, input->tensor->type);
  if (misfit >= 0)
    mismatch(ctx, input, array,
             pt_format(ctx, ", with %.9g at %s%s", pt_array_number(array, misfit),
                       pt_position_text(ctx, array.shape, misfit), way_out));
  return pt_array_cast(ctx, array, input->tensor->type);
}

static bool is_scaled(pt_quantization quantization) {
  for (int64_t i = 0; i < quantization.count; i++)
    if (quantization.scales[i] != 1 || quantization.zeros[i] != 0)
      return true;
  return false;
}

static pt_array as_real(pt_context *ctx, const pt_terminal *input, pt_array array) {
  return pt_array_quantize(ctx, array, input->quantization, input->tensor->type);
}

static void check_readings_agree(pt_context *ctx, const pt_terminal *input, pt_array array) {
  pt_array quantized = as_real(ctx, input, array);
  for (int64_t i = 0, count = pt_shape_count(array.shape); i < count; i++) {
    double value = pt_array_number(array, i), steps = pt_array_number(quantized, i);
    if (value != steps)
      pt_fail(ctx,
              "input '%s' is quantized %s, and these floats are all whole, so they can be read in "
              "two ways: %.0f at %s is the stored value %.0f, or a real number that is stored as "
              "%.0f; say which with --float-data stored or --float-data real",
              input->name, pt_type_spelling(quantized.type), value,
              pt_position_text(ctx, array.shape, i), value, steps);
  }
}

/* Fractions are real numbers if the model declares floats. If it declares integers, they may as
 * well be stored values that were resized or averaged. */
static pt_array fit_floats(pt_context *ctx, const pt_terminal *input, const pt_terminal *declared,
                           pt_array array, pt_reading reading) {
  pt_float_data meaning = reading.floats;
  if (meaning == PT_FLOATS_AUTO) {
    if (!reading.is_declared && !reading.has_fractions &&
        first_misfit(array, input->tensor->type) < 0)
      check_readings_agree(ctx, input, array);
    meaning = pt_type_is_float(declared->tensor->type) ? PT_FLOATS_REAL : PT_FLOATS_STORED;
  }
  if (meaning == PT_FLOATS_REAL)
    return as_real(ctx, input, array);
  return as_stored(ctx, input, array,
                   reading.is_declared ? "" : "; --float-data real quantizes real numbers");
}

/* For a model with one input, --scale takes any array as numbers. */
static const char *ways_to_convert(const pt_compilation *c, const char *taken) {
  return pt_format(c->ctx, "; --input-type makes a model take %s%s", taken,
                   c->graph->inputs.count == 1 ? ", and --scale 1 reads these as real numbers"
                                               : "");
}

/* NumPy makes int64 and float64 unasked. */
static pt_array fit_type(const pt_compilation *c, int index, pt_array array, pt_reading reading) {
  pt_context *ctx = c->ctx;
  const pt_terminal *input = &c->graph->inputs.items[index];
  pt_type type = input->tensor->type;
  if (array.type == type)
    return array;
  if (pt_type_is_float(type)) {
    if (!pt_type_is_float(array.type) && array.type != PT_I64)
      mismatch(ctx, input, array, ways_to_convert(c, "integers"));
    return pt_array_cast(ctx, array, type);
  }
  bool is_real = reading.floats == PT_FLOATS_REAL && input->quantization.count > 0;
  if ((is_real || is_scaled(input->quantization)) && pt_type_is_float(array.type))
    return fit_floats(ctx, input, &c->declared_inputs.items[index], array, reading);
  if (is_scaled(input->quantization) && (array.type == PT_I8 || array.type == PT_U8) &&
      pt_type_bits(type) == 8)
    mismatch(ctx, input, array, ways_to_convert(c, "the other sign"));
  return as_stored(ctx, input, array, "");
}

typedef struct {
  pt_compilation *twin;
  int index;
  pt_shape shape;
  bool is_taken;
} shape_trial;

static void try_shape(void *argument) {
  shape_trial *trial = argument;
  const pt_graph *graph = pt_compile_import(trial->twin);
  trial->is_taken = pt_shape_equal(graph->inputs.items[trial->index].tensor->shape, trial->shape);
}

/* Data binds dynamic dimensions in the model's order. This says whether it could also have bound
 * them to `shape`. */
static bool could_bind(const pt_compilation *c, int index, pt_shape shape) {
  pt_context *ctx = c->ctx;
  pt_options options = c->options;
  options.import.samples = (pt_array_list){0};
  for (int i = 0; i < c->declared_inputs.count; i++) {
    const pt_terminal *input = &c->declared_inputs.items[i];
    PT_PUSH(ctx, options.import.samples,
            (pt_array){.name = input->name, .shape = i == index ? shape : input->tensor->shape});
  }
  shape_trial trial = {.twin = pt_compilation_create(ctx, c->machine, &options, c->file),
                       .index = index,
                       .shape = shape};
  pt_attempt_quietly(ctx, try_shape, &trial);
  return trial.is_taken;
}

/* For an array in the shape that the model declares. */
static void check_is_not_channels_last(const pt_compilation *c, int index, const int *order) {
  const pt_terminal *declared = &c->declared_inputs.items[index];
  pt_shape shape = declared->tensor->shape, other = shape;
  for (int i = 0; i < shape.rank; i++)
    other.dims[order[i]] = shape.dims[i];
  if (shape.dims[1] == 1 || other.dims[1] != shape.dims[1])
    return;
  bool is_same_shape = pt_shape_equal(other, shape);
  if (!is_same_shape && !could_bind(c, index, other))
    return;
  pt_fail(c->ctx,
          "the array %s fits input '%s' in two ways: channels-first (NCHW), as the model has it, "
          "and channels-last (NHWC); say which with --data-layout model or --data-layout nhwc%s",
          pt_shape_text(c->ctx, shape), declared->name,
          is_same_shape
              ? ""
              : pt_format(c->ctx, ", which needs --shape %s", pt_shape_text(c->ctx, other)));
}

static pt_array fit_shape(const pt_compilation *c, int index, pt_array array, pt_reading reading) {
  pt_context *ctx = c->ctx;
  const pt_terminal *input = &c->graph->inputs.items[index];
  const pt_terminal *declared = &c->declared_inputs.items[index];
  int order[PT_MAX_RANK];
  bool is_reordered = pt_is_reordered(input, declared, order);
  if (is_reordered && reading.layout != PT_DATA_LAYOUT_NHWC &&
      pt_shapes_agree(array.shape, declared->tensor->shape)) {
    if (reading.layout == PT_DATA_LAYOUT_AUTO && !reading.is_declared && !reading.is_layout_checked)
      check_is_not_channels_last(c, index, order);
    array.shape = declared->tensor->shape;
    return pt_array_transpose(ctx, array, order);
  }
  if (is_reordered && reading.layout == PT_DATA_LAYOUT_MODEL)
    mismatch(ctx, declared, array, "; --data-layout model asks for the model's own shape");
  if (!pt_shapes_agree(array.shape, input->tensor->shape))
    mismatch(ctx, input, array,
             is_reordered ? "; channels-last data needs --shape for dynamic dimensions" : "");
  array.shape = input->tensor->shape;
  return array;
}

/* Raw bytes are what the code reads, unless --data-layout says otherwise. */
static pt_array fit_raw(const pt_compilation *c, int index, pt_array bytes, pt_reading reading) {
  const pt_terminal *input = &c->graph->inputs.items[index];
  pt_array array = {.name = input->name,
                    .type = input->tensor->type,
                    .shape = input->tensor->shape,
                    .data = bytes.data};
  if (pt_array_bytes(bytes) != pt_array_bytes(array))
    pt_fail(c->ctx,
            "input '%s' expects %s, which is %zu bytes, but found %zu bytes; "
            "a file that is not .npy or .pb is read as raw elements",
            input->name, pt_signature(c->ctx, array.type, array.shape), pt_array_bytes(array),
            pt_array_bytes(bytes));
  if (reading.layout != PT_DATA_LAYOUT_MODEL)
    return array;
  array.shape = c->declared_inputs.items[index].tensor->shape;
  return fit_shape(c, index, array, reading);
}

/* A case's integers, for an input that --input-type has given another type. */
static bool needs_requantizing(const pt_terminal *input, const pt_terminal *declared,
                               pt_array array) {
  return array.type == declared->tensor->type && array.type != input->tensor->type &&
         !pt_type_is_float(array.type) && pt_shapes_agree(array.shape, declared->tensor->shape);
}

pt_array pt_fit_input(const pt_compilation *c, int index, const pt_data_file *file,
                      pt_reading reading) {
  c = pt_as_given(c, index, file);
  pt_context *ctx = c->ctx;
  const pt_terminal *input = &c->graph->inputs.items[index];
  const pt_terminal *declared = &c->declared_inputs.items[index];
  const char *model_path = ctx->file;
  ctx->file = file->path;
  pt_array array = file->array;
  if (file->is_raw) {
    array = fit_raw(c, index, array, reading);
  } else {
    if (reading.is_declared && needs_requantizing(input, declared, array)) {
      array.shape = declared->tensor->shape;
      array = declared->quantization.count > 0
                  ? pt_array_dequantize(ctx, array, declared->quantization)
                  : pt_array_cast(ctx, array, PT_F64);
      reading.floats = PT_FLOATS_REAL;
    }
    array = fit_type(c, index, fit_shape(c, index, array, reading), reading);
  }
  ctx->file = model_path;
  array.name = input->name;
  return array;
}
