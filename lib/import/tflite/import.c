/* The model's inputs, outputs and states. */
#include "import/inputs.h"
#include "import/loops.h"
#include "import/states.h"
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
    PT_PUSH(graph->ctx, inputs,
            declare(pt_tflite_frame_tensor(frame, index),
                    pt_tflite_shape_signature(frame->subgraph, index)));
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
    pt_flat_item(main->tensors, outputs.items[i]); /* fails unless it exists */
  }
  if (outputs.count == 0)
    pt_fail(ctx, "the model has no outputs");
  return outputs;
}

static bool is_read(const pt_graph *graph, const pt_tensor *tensor) {
  for (int i = 0; i < graph->nodes.count; i++)
    for (int k = 0; k < graph->nodes.items[i]->reads.count; k++)
      if (graph->nodes.items[i]->reads.items[k] == tensor)
        return true;
  for (int i = 0; i < graph->outputs.count; i++)
    if (graph->outputs.items[i].tensor == tensor)
      return true;
  return false;
}

/* The output has its declared shape, so the input that would have decided it leaves the interface:
 * firmware can then ask for no other. False if something else needs that input. */
static bool fix_shape_input(pt_graph *graph, const pt_tflite_tensor *output) {
  pt_context *ctx = graph->ctx;
  pt_tensor *sizes = output->shape_source->value;
  int position = 0;
  while (position < graph->inputs.count && graph->inputs.items[position].tensor != sizes)
    position++;
  if (position == graph->inputs.count || is_read(graph, sizes))
    return false;
  if (graph->file_inputs.count == 0)
    for (int i = 0; i < graph->inputs.count; i++)
      PT_PUSH(ctx, graph->file_inputs, graph->inputs.items[i]);
  graph->inputs.count--;
  for (int i = position; i < graph->inputs.count; i++)
    graph->inputs.items[i] = graph->inputs.items[i + 1];

  int32_t *dims = PT_NEW_ARRAY(ctx, int32_t, output->shape.rank);
  for (int i = 0; i < output->shape.rank; i++)
    dims[i] = (int32_t)output->shape.dims[i];
  for (int i = 0; i < graph->file_inputs.count; i++)
    if (graph->file_inputs.items[i].tensor == sizes)
      graph->file_inputs.items[i].tensor = pt_constant(graph, PT_I32, sizes->shape, dims);
  pt_note(ctx,
          "input '%s' is fixed at %s, the declared shape of output '%s', and is no input of the "
          "compiled model (--const sets another)",
          output->shape_source->name, pt_shape_text(ctx, output->shape), output->name);
  return true;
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

static pt_graph *fill_graph_keeping(pt_graph *graph, pt_model_file file,
                                    const pt_import_options *options, pt_kept_operators *kept) {
  pt_context *ctx = graph->ctx;
  graph->has_fixed_arithmetic = true;
  options = pt_list_state_pairs(graph, options, (pt_state_pair_list){0});
  pt_tflite_model *model = pt_tflite_open(graph, file.bytes);
  model->kept = kept;
  pt_tflite_frame frame = {.model = model, .subgraph = pt_tflite_main_subgraph(model, options)};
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
    hold_last_value(model, output);
    PT_PUSH(ctx, graph->outputs, terminal_of(ctx, output));
    if (model->is_as_declared && output->shape.rank > 0 && !output->is_dynamic)
      pt_check_declared_shape(&graph->outputs.items[i], output->shape);
  }
  for (int i = 0; i < outputs.count; i++) {
    const pt_tflite_tensor *output = pt_tflite_frame_tensor(&frame, outputs.items[i]);
    if (output->shape_source && !fix_shape_input(graph, output)) {
      ctx->origin = output->producer->origin;
      pt_tflite_require_constant(ctx, output->shape_source);
    }
  }
  for (int i = 0; i < model->variables.count; i++)
    PT_PUSH(ctx, graph->states, *model->variables.items[i]);
  return graph;
}

static void *fill_graph(pt_graph *graph, pt_model_file file, const pt_import_options *options) {
  return fill_graph_keeping(graph, file, options, NULL);
}

pt_graph *pt_import_tflite(pt_context *ctx, pt_model_file file, const pt_import_options *options) {
  return pt_import_rolled_or_not(ctx, file, options, fill_graph);
}

pt_graph *pt_import_tflite_keeping(pt_context *ctx, pt_model_file file,
                                   const pt_import_options *options, pt_kept_operators *kept) {
  pt_graph *graph = pt_graph_create(ctx, file.name);
  graph->unrolls_loops = graph->unrolls_subgraphs = true;
  return fill_graph_keeping(graph, file, options, kept);
}
