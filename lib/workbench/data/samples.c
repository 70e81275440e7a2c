#include "workbench/data/samples.h"

#include "support/arithmetic.h"
#include "workbench/data/fit.h"
#include "workbench/data/input_types.h"
#include "workbench/data/terminals.h"
#include "workbench/data/windows.h"
#include "workbench/media/media.h"

typedef struct {
  pt_array array, real;
  bool starts_sequence, is_in_stack;
  const pt_source_file *source;
} input_sample;

typedef PT_LIST(input_sample) input_samples;

/* How a file divides into samples. */
typedef struct {
  pt_shape shape; /* of one */
  int64_t count, sequence_length;
} file_division;

/* A stack has its samples along a new first axis, or along the input's own. Where `has_rows`, it
 * may have a row of them for each sequence. Any other array is left for its shape to be refused. */
static file_division divide_array(pt_shape shape, pt_shape one, bool has_rows) {
  int64_t size = pt_shape_count(one), total = pt_shape_count(shape);
  if (shape.rank == 0 || pt_shapes_agree(shape, one))
    return (file_division){.shape = shape, .count = 1, .sequence_length = 1};
  int64_t count = size > 0 && total % size == 0 ? total / size : shape.dims[0];
  file_division division = {
      .shape = pt_axes_from(shape, 1), .count = shape.dims[0], .sequence_length = shape.dims[0]};
  if (count == shape.dims[0] || count == 0)
    return division;
  if (shape.dims[0] % count == 0) {
    shape.dims[0] /= count;
    return (file_division){.shape = shape, .count = count, .sequence_length = count};
  }
  if (has_rows && shape.rank > 1 && shape.dims[0] * shape.dims[1] == count)
    return (file_division){
        .shape = pt_axes_from(shape, 2), .count = count, .sequence_length = shape.dims[1]};
  return division;
}

static file_division divide_raw(pt_context *ctx, const pt_terminal *input, int64_t element_count,
                                pt_array bytes) {
  int64_t total = bytes.shape.dims[0];
  int64_t size_bytes = element_count * pt_type_bytes(input->tensor->type);
  if (size_bytes == 0 || total % size_bytes != 0)
    pt_fail(ctx,
            "expected samples of %" PRId64 " bytes for input '%s', but found %" PRId64 " bytes",
            size_bytes, input->name, total);
  int64_t count = total / size_bytes;
  return (file_division){.shape = PT_SHAPE(size_bytes), .count = count, .sequence_length = count};
}

/* In the model's own layout. A stream's frame is smaller than the window that is declared. */
static pt_shape sample_shape(const pt_workbench *w, const pt_compilation *c, int index) {
  const pt_terminal *input = &c->graph->inputs.items[index],
                    *declared = &c->declared_inputs.items[index];
  pt_shape shape = declared->tensor->shape;
  if (!w->settings.sequence || pt_tensor_count(input->tensor) == pt_shape_count(shape))
    return shape;
  int order[PT_MAX_RANK];
  bool is_reordered = pt_is_reordered(input, declared, order);
  for (int axis = 0; axis < shape.rank; axis++)
    shape.dims[is_reordered ? order[axis] : axis] = input->tensor->shape.dims[axis];
  return shape;
}

static file_division divide(const pt_workbench *w, const pt_compilation *c, int index,
                            const pt_data_file *file) {
  const pt_terminal *input = &c->graph->inputs.items[index];
  pt_shape one = sample_shape(w, c, index);
  if (file->is_raw)
    return divide_raw(c->ctx, input, pt_shape_count(one), file->array);
  bool has_rows = c->graph->states.count > 0 && w->settings.calibration.count > 0;
  file_division division = divide_array(file->array.shape, one, has_rows);
  /* What is no stack of this input is refused in the shape that its file has. */
  int64_t size = pt_shape_count(division.shape);
  if (size != pt_shape_count(one) &&
      size != pt_tensor_count(c->declared_inputs.items[index].tensor))
    return (file_division){.shape = file->array.shape, .count = 1, .sequence_length = 1};
  /* Data sets often leave out a batch or a channel of 1. */
  if (!pt_shapes_agree(division.shape, input->tensor->shape) &&
      pt_shape_equal(pt_without_ones(division.shape), pt_without_ones(one)))
    division.shape = one;
  return division;
}

static void add_samples(const pt_workbench *w, const pt_compilation *c, int index,
                        const pt_source_file *source, pt_reading *reading, input_samples *samples) {
  pt_context *ctx = c->ctx;
  pt_data_file part = source->data;
  if (part.medium != PT_MEDIUM_NONE)
    part = pt_decode_medium(w, c, index, sample_shape(w, c, index), part);
  else if (w->settings.sequence && !part.is_raw)
    part.array = pt_runs_of_recording(c, index, part.array);
  const void *decoded = part.medium != PT_MEDIUM_NONE ? part.array.data : NULL;
  file_division division = divide(w, c, index, &part);
  if (division.count == 0)
    pt_fail(ctx, "expected samples for input '%s', but found none",
            c->graph->inputs.items[index].name);
  part.array.shape = division.shape;
  bool is_sequence = division.count > 1 || part.medium == PT_MEDIUM_RECORDING;
  bool follows_sequence = samples->count == 0 || samples->items[samples->count - 1].is_in_stack;
  bool starts = is_sequence || follows_sequence || source->opens_folder;
  for (int64_t k = 0; k < division.count; k++) {
    input_sample sample = {.source = source,
                           .is_in_stack = is_sequence,
                           .starts_sequence = starts && k % division.sequence_length == 0};
    sample.array =
        pt_fit_sample(w, c, index, part, *reading, w->settings.reference ? &sample.real : NULL);
    PT_PUSH(ctx, *samples, sample);
    part.array.data = (const char *)part.array.data + pt_array_bytes(part.array);
    reading->is_layout_checked = true;
  }
  pt_free(ctx, decoded);
}

static input_samples samples_of_input(const pt_workbench *w, const pt_compilation *c, int index,
                                      pt_source_files files, pt_reading reading) {
  const char *model_path = c->ctx->file;
  for (int i = 0; i < files.count && !reading.has_fractions; i++)
    reading.has_fractions = pt_has_fractions(c, index, files.items[i].data.array);
  input_samples samples = {0};
  for (int i = 0; i < files.count; i++) {
    c->ctx->file = files.items[i].data.path;
    add_samples(w, c, index, &files.items[i], &reading, &samples);
  }
  c->ctx->file = model_path;
  return samples;
}

static pt_samples fit_samples(const pt_workbench *w, pt_compilation *c,
                              const pt_source_files *by_input, pt_reading reading) {
  pt_context *ctx = c->ctx;
  pt_terminal_list inputs = pt_compile_graph(c)->inputs;
  pt_samples samples = {0};
  for (int k = 0; k < inputs.count; k++) {
    input_samples given = samples_of_input(w, c, k, by_input[k], reading);
    for (int i = 0; k == 0 && i < given.count; i++)
      PT_PUSH(ctx, samples,
              (pt_sample){.inputs = {.items = PT_NEW_ARRAY(ctx, pt_array, inputs.count),
                                     .count = inputs.count,
                                     .capacity = inputs.count},
                          .source = given.items[i].source,
                          .reals = w->settings.reference ? PT_NEW_ARRAY(ctx, pt_array, inputs.count)
                                                         : NULL});
    if (given.count != samples.count)
      pt_fail(ctx, "expected %d samples for input '%s', as for the first, but found %d",
              samples.count, inputs.items[k].name, given.count);
    for (int i = 0; i < given.count; i++) {
      samples.items[i].inputs.items[k] = given.items[i].array;
      if (w->settings.reference)
        samples.items[i].reals[k] = given.items[i].real;
      samples.items[i].starts_sequence |= given.items[i].starts_sequence;
    }
    pt_free(ctx, given.items);
  }
  return samples;
}

/* A file for each input, set after set. An input with fewer files repeats its last. */
static pt_data_files in_sets(pt_context *ctx, const pt_source_files *by_input, int input_count) {
  int64_t set_count = 0;
  for (int k = 0; k < input_count; k++)
    set_count = pt_max64(set_count, by_input[k].count);
  pt_data_files files = {0};
  for (int i = 0; i < set_count; i++)
    for (int k = 0; k < input_count; k++)
      PT_PUSH(ctx, files, by_input[k].items[pt_min64(i, by_input[k].count - 1)].data);
  return files;
}

pt_samples pt_open_for_samples(pt_workbench *w, pt_compilation **c) {
  pt_sample_sources sources = pt_parse_sources(w->ctx, w->settings.inputs);
  *c = pt_workbench_open(w, w->operands.items[0], pt_first_samples(w->ctx, sources));
  (*c)->options.import.samples_start_states = false;
  const pt_source_files *by_input = pt_read_sources(w, *c, sources, "--input");
  pt_data_files files = in_sets(w->ctx, by_input, (*c)->graph->inputs.count);
  return fit_samples(w, *c, by_input, pt_prepare_for_data(w, *c, files));
}

pt_samples pt_open_for_running(pt_workbench *w, pt_compilation **c) {
  if (w->settings.sequence && w->settings.inputs.count == 0)
    PT_FAIL_WITH(w, PT_EXIT_USAGE, "--sequence needs --input, with the inputs of all its runs");
  if (w->settings.sequence)
    return pt_open_for_samples(w, c);
  pt_data_files files = pt_read_inputs(w);
  *c = pt_workbench_open(w, w->operands.items[0], files);
  pt_samples samples = {0};
  PT_PUSH(w->ctx, samples,
          (pt_sample){.inputs = pt_choose_inputs(w, *c, files), .starts_sequence = true});
  return samples;
}

pt_samples pt_read_calibration_samples(pt_workbench *w, pt_compilation *c) {
  pt_sample_sources sources = pt_parse_sources(c->ctx, w->settings.calibration);
  const pt_source_files *by_input = pt_read_sources(w, c, sources, "--calibration");
  pt_keep_declared_types(c);
  pt_warn_of_idle_media_flags(w, c, in_sets(c->ctx, by_input, c->graph->inputs.count));
  return fit_samples(w, c, by_input, (pt_reading){.is_declared = true});
}
