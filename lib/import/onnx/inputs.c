/* What the main graph declares of its inputs and outputs. */
#include "import/onnx/model.h"

#include "import/inputs.h"

#include <stdlib.h>
#include <string.h>

static const Onnx__Shape *shape_of(const Onnx__Port *port) {
  return port->type && port->type->tensor ? port->type->tensor->shape : NULL;
}

static pt_shape dimensions_of(pt_context *ctx, const Onnx__Shape *declared) {
  pt_shape shape = {0};
  for (size_t i = 0; declared && i < declared->n_dims; i++) {
    const Onnx__Dimension *dim = declared->dims[i];
    pt_shape_append(ctx, &shape, dim->has_size && dim->size >= 0 ? dim->size : PT_DYNAMIC);
  }
  return shape;
}

/* An input that is not needed may be of any kind. Its symbols still count for --dim. */
static pt_declared_input declare(const pt_onnx_scope *scope, const Onnx__Port *port,
                                 const pt_import_options *options) {
  pt_context *ctx = scope->model->ctx;
  const Onnx__Shape *shape = shape_of(port);
  pt_declared_input in = {.name = port->name, .defaults = {1}};
  for (size_t i = 0; shape && i < shape->n_dims && i < PT_MAX_RANK; i++) {
    const char *symbol = shape->dims[i]->symbol;
    in.symbols[i] = symbol[0] && strcmp(symbol, "?") != 0 ? symbol : NULL;
  }
  in.is_unused = pt_map_get_text(&scope->body->initializers, in.name) ||
                 (options->outputs.count > 0 && !pt_map_get_text(&scope->body->needed, in.name));
  if (in.is_unused && !pt_bound_array(options, in.name))
    return in;
  if (!port->type || !port->type->tensor)
    pt_fail(ctx,
            "input '%s' is not a tensor; sequences, maps and optionals are not supported there",
            in.name);
  in.type =
      pt_onnx_element_type(ctx, port->type->tensor->element, pt_format(ctx, "input '%s'", in.name));
  in.has_rank = shape != NULL;
  in.shape = dimensions_of(ctx, shape);
  return in;
}

/* QONNX keeps integers in float tensors, and names their type in an annotation. */
static pt_range annotated_values(const Onnx__Graph *graph, const char *name) {
  for (size_t i = 0; i < graph->n_annotations; i++) {
    const Onnx__Annotation *annotation = graph->annotations[i];
    if (strcmp(annotation->tensor, name) != 0 || annotation->n_entries == 0 ||
        strcmp(annotation->entries[0]->key, "finn_datatype") != 0)
      continue;
    const char *type = annotation->entries[0]->value;
    if (strcmp(type, "BINARY") == 0 || strcmp(type, "BIPOLAR") == 0 || strcmp(type, "TERNARY") == 0)
      return pt_whole_range(-1, 1);
    bool is_unsigned = type[0] == 'U';
    if (is_unsigned)
      type++;
    long bits = strncmp(type, "INT", 3) == 0 ? strtol(type + 3, NULL, 10) : 0;
    if (bits < 1 || bits > 16)
      continue;
    int low = is_unsigned ? 0 : -(1 << (bits - 1));
    return pt_whole_range(low, low + (1 << bits) - 1);
  }
  return (pt_range){0};
}

bool pt_onnx_bind_inputs(pt_onnx_scope *scope, const pt_import_options *options) {
  pt_graph *graph = scope->model->graph;
  pt_context *ctx = graph->ctx;
  const Onnx__Graph *proto = scope->body->graph;
  pt_declared_inputs inputs = {0};
  for (size_t i = 0; i < proto->n_inputs; i++)
    PT_PUSH(ctx, inputs, declare(scope, proto->inputs[i], options));
  bool is_as_declared = pt_bind_inputs(graph, inputs, options);
  for (int i = 0; i < inputs.count; i++) {
    const char *name = inputs.items[i].name;
    pt_tensor *tensor = inputs.items[i].tensor;
    if (!tensor)
      continue;
    if (pt_map_get_text(&scope->values, name))
      pt_fail(ctx, "the model has two inputs named '%s'", name);
    pt_tensor_name(tensor, name);
    pt_map_put_text(ctx, &scope->values, name, pt_onnx_wrap(tensor));
    if (!tensor->is_constant)
      PT_PUSH(ctx, graph->inputs,
              (pt_terminal){.name = name,
                            .tensor = tensor,
                            .declared_values = annotated_values(proto, name)});
  }
  return is_as_declared;
}

void pt_onnx_check_output(const Onnx__Port *port, const pt_terminal *output) {
  const Onnx__Shape *shape = shape_of(port);
  /* Some exporters write the empty shape for an unknown one. */
  if (shape && shape->n_dims > 0 && shape->n_dims <= PT_MAX_RANK && !output->count_output)
    pt_check_declared_shape(output, dimensions_of(output->tensor->graph->ctx, shape));
}
