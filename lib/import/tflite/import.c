/* The model's inputs, outputs and states. */
#include "import/inputs.h"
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
    if (is_named(name, pt_tflite_short_name(main, i))) {
      found = i;
      matches++;
    }
  }
  if (matches == 0)
    pt_fail(ctx, "--outputs: the model has no tensor named '%s'", name);
  if (matches > 1)
    pt_fail(ctx, "--outputs: %d names begin with '%s;'; give a whole one, such as '%s'", matches,
            name, pt_tflite_tensor_name(main, found));
  return found;
}

/* As in LiteRT, a shape that is given outright may change any dimension. The file has no names for
 * dimensions, and a size of 1 where it knows none. */
static pt_declared_input declare(const pt_tflite_tensor *input, pt_flat_vector signature) {
  pt_declared_input in = {.name = input->name,
                          .type = input->type,
                          .shape = input->shape,
                          .has_rank = true,
                          .symbols = {input->shape.rank > 0 && !input->variable ? "batch" : NULL},
                          .is_resizable = true,
                          /* Old converters list the recurrent state among the inputs. */
                          .is_unused = input->variable};
  for (int i = 0; i < in.shape.rank; i++) {
    bool is_dynamic = i < signature.count && pt_flat_item(signature, i).i < 0;
    if (is_dynamic && (i == 0 || in.shape.dims[i] > 1))
      in.defaults[i] = in.shape.dims[i];
    if (is_dynamic)
      in.shape.dims[i] = PT_DYNAMIC;
  }
  return in;
}

static pt_terminal terminal_of(pt_context *ctx, const pt_tflite_tensor *tensor) {
  pt_tensor *value = pt_tflite_value(ctx, tensor);
  return (pt_terminal){.name = tensor->name, .tensor = value, .quantization = tensor->quantization};
}

typedef PT_LIST(int64_t) index_list;

/* Lists the inputs that are left for run time, by their index among the tensors. */
static bool bind_inputs(pt_tflite_frame *frame, const pt_import_options *options, index_list *fed) {
  pt_graph *graph = frame->model->graph;
  pt_flat_vector indices = frame->subgraph->inputs;
  pt_declared_inputs inputs = {0};
  for (int i = 0; i < indices.count; i++) {
    int64_t index = pt_flat_item(indices, i).i;
    PT_PUSH(
        graph->ctx, inputs,
        declare(pt_tflite_frame_tensor(frame, index), pt_tflite_signature(frame->subgraph, index)));
  }
  bool is_as_declared = pt_bind_inputs(graph, inputs, options);
  for (int i = 0; i < indices.count; i++) {
    pt_tflite_tensor *input = pt_tflite_frame_tensor(frame, pt_flat_item(indices, i).i);
    pt_tensor *tensor = inputs.items[i].tensor;
    if (!tensor)
      continue;
    if (input->value && !input->value->is_constant)
      pt_fail(graph->ctx, "tensor '%s' is listed twice among the inputs", input->name);
    input->value = tensor;
    if (tensor->is_constant)
      continue;
    pt_quantization quantization = tensor->quantization = input->quantization;
    if (quantization.count > 1 && tensor->shape.dims[quantization.axis] != quantization.count)
      pt_fail(graph->ctx, "input '%s' has %" PRId64 " scales, which do not suit the shape %s",
              input->name, quantization.count, pt_shape_text(graph->ctx, tensor->shape));
    pt_tensor_name(tensor, input->name);
    input->sample = inputs.items[i].sample;
    PT_PUSH(graph->ctx, *fed, pt_flat_item(indices, i).i);
  }
  return is_as_declared;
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

/* Says what the input behind an output's shape must hold, and checks its data if there is any. */
static void check_shape_source(pt_context *ctx, const pt_tflite_tensor *output) {
  const pt_tflite_tensor *source = output->shape_source;
  const pt_array *sample = source->sample;
  const char *shape = pt_shape_text(ctx, output->shape);
  bool is_comparable = sample && sample->data && !pt_type_is_float(sample->type) &&
                       pt_shape_count(sample->shape) == output->shape.rank;
  for (int i = 0; is_comparable && i < output->shape.rank; i++)
    if (pt_scalar_read(sample->type, sample->data, i).i != output->shape.dims[i])
      pt_fail(ctx,
              "input '%s' asks for another shape than %s, which the file declares for output '%s'; "
              "bind it with --const NAME=FILE",
              source->name, shape, output->name);
  pt_note(ctx,
          "output '%s' has its declared shape, so input '%s' must hold %s (--const sets another)",
          output->name, source->name, shape);
}

/* A CIRCULAR_BUFFER ends some runs early. The outputs behind it then keep their last values. */
static void hold_last_value(pt_tflite_model *model, pt_tflite_tensor *output) {
  if (!output->is_fresh || pt_is_number(output->is_fresh, true))
    return;
  pt_tensor *value = pt_tflite_value(model->ctx, output);
  pt_tflite_variable *held =
      pt_tflite_create_variable(model, pt_tflite_zeros(model->graph, output, value->shape));
  model->running = output->is_fresh;
  model->ctx->origin = output->producer->origin;
  pt_tflite_assign(model, held, value);
  model->ctx->origin = (pt_origin){0};
  output->value = held->next;
  output->value->quantization = output->quantization;
  output->is_fresh = NULL;
}

pt_graph *pt_import_tflite(pt_context *ctx, pt_model_file file, const pt_import_options *options) {
  pt_graph *graph = pt_graph_create(ctx, file.name);
  graph->has_fixed_arithmetic = true;
  pt_tflite_model *model = pt_tflite_open(graph, file.bytes);
  pt_tflite_frame frame = {.model = model, .subgraph = pt_tflite_subgraph_at(model, 0)};
  index_list outputs = choose_outputs(ctx, frame.subgraph, options);
  index_list inputs = {0};
  model->is_as_declared = bind_inputs(&frame, options, &inputs);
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
  for (int i = 0; i < outputs.count; i++) {
    pt_tflite_tensor *output = pt_tflite_frame_tensor(&frame, outputs.items[i]);
    if (output->shape_source)
      check_shape_source(ctx, output);
    hold_last_value(model, output);
    PT_PUSH(ctx, graph->outputs, terminal_of(ctx, output));
    if (model->is_as_declared && output->shape.rank > 0 && !output->is_dynamic)
      pt_check_declared_shape(&graph->outputs.items[i], output->shape);
  }
  for (int i = 0; i < model->variables.count; i++)
    PT_PUSH(ctx, graph->states, *model->variables.items[i]);
  return graph;
}
