/* The model's inputs, outputs and states. */
#include "import/tflite/model.h"
#include "import/tflite/tflite.h"

#include <string.h>

bool pt_is_tflite(pt_bytes bytes) {
  return bytes.size >= 8 && memcmp(bytes.data + 4, "TFL3", 4) == 0;
}

static bool is_named(const char *given, const char *name) {
  return given && strcmp(given, name) == 0;
}

static int find_output(pt_context *ctx, const pt_tflite_subgraph *main, const char *name) {
  int found = 0, matches = 0;
  for (int i = 0; i < main->tensors.count; i++) {
    if (is_named(name, pt_tflite_tensor_name(main, i)))
      return i;
    if (is_named(name, pt_tflite_short_name(main, i)))
      found = i, matches++;
  }
  if (matches == 0)
    pt_fail(ctx, "--outputs: the model has no tensor named '%s'", name);
  if (matches > 1)
    pt_fail(ctx, "--outputs: %d names begin with '%s;'; give a whole one, such as '%s'", matches,
            name, pt_tflite_tensor_name(main, found));
  return found;
}

static void check_input_name(const pt_tflite_subgraph *main, const char *option, const char *name) {
  for (int i = 0; i < main->inputs.count; i++)
    if (is_named(name, pt_tflite_tensor_name(main, pt_flat_item(main->inputs, i).i)))
      return;
  pt_context *ctx = main->tensors.buffer->ctx;
  pt_error(ctx, "%s: the model has no input named '%s'", option, name);
  for (int i = 0; i < main->inputs.count; i++)
    pt_note(ctx, "input %d is '%s'", i,
            pt_tflite_tensor_name(main, pt_flat_item(main->inputs, i).i));
  pt_abandon(ctx);
}

static void check_bindings(pt_context *ctx, const pt_tflite_subgraph *main,
                           const pt_import_options *options) {
  for (int i = 0; i < options->shapes.count; i++)
    if (options->shapes.items[i].name)
      check_input_name(main, "--shape", options->shapes.items[i].name);
    else if (i >= main->inputs.count)
      pt_fail(ctx, "--shape is given %d times, but the model has %d inputs", i + 1,
              main->inputs.count);
  for (int i = 0; i < options->constants.count; i++)
    check_input_name(main, "--const", options->constants.items[i].name);
  for (int i = 0; i < options->dims.count; i++)
    if (!is_named(options->dims.items[i].name, "batch"))
      pt_fail(ctx, "--dim %s: a TFLite file names no dimension but 'batch'; use --shape",
              options->dims.items[i].name);
}

static const pt_array *find_array(const pt_array_list *arrays, const char *name) {
  for (int i = 0; i < arrays->count; i++)
    if (is_named(arrays->items[i].name, name))
      return &arrays->items[i];
  return NULL;
}

/* As in LiteRT, a shape that is given outright may change any dimension. */
static pt_shape input_shape(pt_context *ctx, const pt_tflite_tensor *input,
                            pt_flat_vector signature, int position,
                            const pt_import_options *options) {
  pt_shape shape = input->shape;
  for (int i = 0; i < options->shapes.count; i++) {
    pt_shape_binding binding = options->shapes.items[i];
    if (binding.name ? !is_named(binding.name, input->name) : i != position)
      continue;
    if (shape.rank != 0 && binding.shape.rank != shape.rank)
      pt_fail(ctx, "--shape gives %s, but input '%s' has rank %d",
              pt_shape_text(ctx, binding.shape), input->name, shape.rank);
    return binding.shape;
  }
  const pt_array *sample = find_array(&options->samples, input->name);
  if (!sample && position < options->samples.count)
    sample = &options->samples.items[position];
  for (int i = 0; i < shape.rank && i < signature.count; i++) {
    if (pt_flat_item(signature, i).i >= 0)
      continue;
    if (i == 0 && options->dims.count > 0)
      shape.dims[i] = options->dims.items[options->dims.count - 1].size;
    else if (sample && sample->shape.rank == shape.rank)
      shape.dims[i] = sample->shape.dims[i];
    else if (i > 0 && shape.dims[i] == 1)
      pt_fail(ctx, "dimension %d of input '%s' is dynamic; bind it with --shape", i, input->name);
    else
      pt_note(ctx, "dimension %d of input '%s' is dynamic, and is taken as %" PRId64, i,
              input->name, shape.dims[i]);
  }
  return shape;
}

static pt_terminal terminal_of(pt_context *ctx, const pt_tflite_tensor *tensor) {
  pt_tensor *value = pt_tflite_value(ctx, tensor);
  return (pt_terminal){.name = tensor->name, .tensor = value, .quantization = tensor->quantization};
}

/* Returns the inputs that are left for run time, by their index among the tensors. */
typedef PT_LIST(int64_t) index_list;
static index_list bind_inputs(pt_tflite_frame *frame, const pt_import_options *options) {
  pt_graph *graph = frame->model->graph;
  index_list inputs = {0};
  for (int i = 0; i < frame->subgraph->inputs.count; i++) {
    int64_t index = pt_flat_item(frame->subgraph->inputs, i).i;
    pt_tflite_tensor *input = pt_tflite_frame_tensor(frame, index);
    const pt_array *bound = find_array(&options->constants, input->name);
    if (bound) {
      pt_tensor *given = pt_constant(graph, bound->type, bound->shape, bound->data);
      input->value = pt_compute(input->type, bound->shape, pt_tflite_element(given));
      continue;
    }
    if (input->variable) /* old converters list the recurrent state among the inputs */
      continue;
    pt_flat_vector signature = pt_tflite_signature(frame->subgraph, index);
    input->value = pt_tensor_create(
        graph, input->type, input_shape(graph->ctx, input, signature, inputs.count, options));
    input->value->quantization = input->quantization;
    pt_tensor_name(input->value, input->name);
    PT_PUSH(graph->ctx, inputs, index);
  }
  return inputs;
}

static index_list choose_outputs(pt_context *ctx, const pt_tflite_subgraph *main,
                                 const pt_import_options *options) {
  index_list outputs = {0};
  for (int i = 0; i < options->outputs.count; i++)
    PT_PUSH(ctx, outputs, find_output(ctx, main, options->outputs.items[i]));
  for (int i = 0; options->outputs.count == 0 && i < main->outputs.count; i++) {
    PT_PUSH(ctx, outputs, pt_flat_item(main->outputs, i).i);
    pt_flat_item(main->tensors, outputs.items[i]);
  }
  if (outputs.count == 0)
    pt_fail(ctx, "the model has no outputs");
  return outputs;
}

pt_graph *pt_import_tflite(pt_context *ctx, pt_model_file file, const pt_import_options *options) {
  pt_graph *graph = pt_graph_create(ctx, file.name);
  graph->has_fixed_arithmetic = true;
  pt_tflite_model *model = pt_tflite_open(graph, file.bytes);
  pt_tflite_frame frame = {.model = model, .subgraph = pt_tflite_subgraph_at(model, 0)};
  check_bindings(ctx, frame.subgraph, options);
  index_list outputs = choose_outputs(ctx, frame.subgraph, options);
  index_list inputs = bind_inputs(&frame, options);
  for (int i = 0; i < inputs.count; i++)
    PT_PUSH(ctx, graph->inputs, terminal_of(ctx, pt_tflite_frame_tensor(&frame, inputs.items[i])));

  bool *wanted = PT_NEW_ARRAY(ctx, bool, frame.subgraph->tensors.count);
  for (int i = 0; i < outputs.count; i++)
    wanted[outputs.items[i]] = true;
  pt_tflite_run_main(&frame, wanted);

  graph->inputs.count = 0;
  for (int i = 0; i < inputs.count; i++)
    if (wanted[inputs.items[i]] || options->outputs.count == 0)
      graph->inputs.items[graph->inputs.count++] = graph->inputs.items[i];
  for (int i = 0; i < outputs.count; i++)
    PT_PUSH(ctx, graph->outputs,
            terminal_of(ctx, pt_tflite_frame_tensor(&frame, outputs.items[i])));
  for (int i = 0; i < model->variables.count; i++)
    PT_PUSH(ctx, graph->states, *model->variables.items[i]);
  return graph;
}
