/* The model's inputs: which are bound to constants, and what their dynamic dimensions come to. */
#include "import/onnx/model.h"

#include "ops/movement.h"

#include <stdlib.h>
#include <string.h>

enum { DYNAMIC = -1 };

typedef struct {
  const char *name;
  const Onnx__TensorType *type;
  bool has_rank;
  pt_shape shape;
} input;

typedef struct {
  pt_context *ctx;
  const pt_import_options *options;
  PT_LIST(input) inputs;
  pt_map symbols; /* to their sizes */
} binder;

static const char *symbol_of(const input *in, int axis) {
  const Onnx__Shape *shape = in->type->shape;
  const char *symbol = shape && axis < (int)shape->n_dims ? shape->dims[axis]->symbol : "";
  return strcmp(symbol, "?") == 0 ? "" : symbol;
}

static input declared(pt_context *ctx, const Onnx__Port *port) {
  if (!port->type || !port->type->tensor)
    pt_fail(ctx,
            "input '%s' is not a tensor; sequences, maps and optionals are not supported there",
            port->name);
  input in = {.name = port->name, .type = port->type->tensor};
  const Onnx__Shape *shape = in.type->shape;
  in.has_rank = shape != NULL;
  for (size_t i = 0; shape && i < shape->n_dims; i++) {
    const Onnx__Dimension *dim = shape->dims[i];
    pt_shape_append(ctx, &in.shape, dim->has_size && dim->size >= 0 ? dim->size : DYNAMIC);
  }
  return in;
}

static pt_type type_of(pt_context *ctx, const input *in) {
  return pt_onnx_element_type(ctx, in->type->element, pt_format(ctx, "input '%s'", in->name));
}

static void bind_symbol(binder *b, const char *symbol, int64_t size) {
  if (symbol[0] && !pt_map_get_text(&b->symbols, symbol))
    pt_map_put_text(b->ctx, &b->symbols, symbol, pt_copy(b->ctx, &size, sizeof size));
}

/* Settles whatever is still dynamic in `in`, and with it the symbols. */
static void take_dimensions(binder *b, input *in, pt_shape shape) {
  if (!in->has_rank)
    in->shape = shape;
  in->has_rank = true;
  for (int i = 0; i < shape.rank && shape.rank == in->shape.rank; i++)
    if (in->shape.dims[i] == DYNAMIC) {
      in->shape.dims[i] = shape.dims[i];
      bind_symbol(b, symbol_of(in, i), shape.dims[i]);
    }
}

static void take_symbols(binder *b, input *in) {
  for (int i = 0; i < in->shape.rank; i++) {
    const int64_t *size = pt_map_get_text(&b->symbols, symbol_of(in, i));
    if (size && in->shape.dims[i] == DYNAMIC)
      in->shape.dims[i] = *size;
  }
}

static void impose_shape(binder *b, input *in, pt_shape shape, const char *option) {
  take_symbols(b, in);
  take_dimensions(b, in, shape);
  if (!pt_shape_equal(in->shape, shape))
    pt_fail(b->ctx,
            "%s gives input '%s' the shape %s, but it is %s; only dynamic dimensions can be set",
            option, in->name, pt_shape_text(b->ctx, shape), pt_shape_text(b->ctx, in->shape));
}

static const pt_array *array_named(pt_array_list arrays, const char *name) {
  for (int i = 0; i < arrays.count; i++)
    if (arrays.items[i].name && strcmp(arrays.items[i].name, name) == 0)
      return &arrays.items[i];
  return NULL;
}

static input *input_named(binder *b, const char *name) {
  for (int i = 0; i < b->inputs.count; i++)
    if (strcmp(b->inputs.items[i].name, name) == 0)
      return &b->inputs.items[i];
  return NULL;
}

static void apply_dims(binder *b, const Onnx__Graph *graph) {
  for (int i = 0; i < b->options->dims.count; i++) {
    pt_dim_binding dim = b->options->dims.items[i];
    bool exists = false;
    for (size_t k = 0; k < graph->n_inputs; k++) {
      const Onnx__Type *type = graph->inputs[k]->type;
      const Onnx__Shape *shape = type && type->tensor ? type->tensor->shape : NULL;
      for (size_t axis = 0; shape && axis < shape->n_dims; axis++)
        exists |= strcmp(shape->dims[axis]->symbol, dim.name) == 0;
    }
    if (!exists)
      pt_fail(b->ctx, "--dim names '%s', but no input has such a dimension", dim.name);
    bind_symbol(b, dim.name, dim.size);
  }
}

static void apply_shapes(binder *b) {
  for (int i = 0; i < b->options->shapes.count; i++) {
    pt_shape_binding given = b->options->shapes.items[i];
    input *in = given.name ? input_named(b, given.name) : NULL;
    if (given.name && !in)
      pt_fail(b->ctx, "--shape names '%s', but the model has no such input", given.name);
    if (!given.name && i >= b->inputs.count)
      pt_fail(b->ctx, "--shape is given %d times, but the model has %d inputs", i + 1,
              b->inputs.count);
    impose_shape(b, in ? in : &b->inputs.items[i], given.shape, "--shape");
  }
}

static void apply_samples(binder *b) {
  pt_array_list samples = b->options->samples;
  for (int i = 0; i < b->inputs.count; i++) {
    input *in = &b->inputs.items[i];
    const pt_array *sample = array_named(samples, in->name);
    if (!sample && i < samples.count &&
        !(samples.items[i].name && input_named(b, samples.items[i].name)))
      sample = &samples.items[i];
    take_symbols(b, in);
    if (sample)
      take_dimensions(b, in, sample->shape);
  }
}

static void settle(binder *b, input *in) {
  take_symbols(b, in);
  if (!in->has_rank)
    pt_fail(b->ctx, "input '%s' declares no shape; give it with --shape %s=1x...", in->name,
            in->name);
  for (int i = in->shape.rank - 1; i >= 0; i--) {
    const char *symbol = symbol_of(in, i);
    if (in->shape.dims[i] != DYNAMIC)
      continue;
    const char *option = symbol[0] ? pt_format(b->ctx, "--dim %s=N", symbol)
                                   : pt_format(b->ctx, "--shape %s=AxBx...", in->name);
    if (i > 0)
      pt_fail(b->ctx, "dimension %d of input '%s' is dynamic; bind it with %s", i, in->name,
              option);
    pt_note(b->ctx, "the first dimension of input '%s' is dynamic; taking it as 1 (%s sets it)",
            in->name, option);
    in->shape.dims[0] = 1;
    bind_symbol(b, symbol, 1);
  }
}

static pt_tensor *bound_constant(binder *b, pt_graph *graph, input in, const pt_array *array) {
  pt_type type = type_of(b->ctx, &in);
  impose_shape(b, &in, array->shape, "--const");
  if (pt_type_is_float(array->type) && !pt_type_is_float(type))
    pt_fail(b->ctx, "--const gives input '%s' %s data, but it is %s", in.name,
            pt_type_name(array->type), pt_type_name(type));
  pt_tensor *constant = pt_constant(graph, array->type, array->shape, array->data);
  if (!pt_type_is_float(type) && pt_tensor_count(constant) > 0 &&
      !pt_range_fits(constant->range, type))
    pt_fail(b->ctx, "--const gives input '%s' values that %s does not hold", in.name,
            pt_type_name(type));
  return pt_convert(constant, type);
}

static void define(pt_onnx_scope *scope, const char *name, pt_tensor *tensor) {
  pt_context *ctx = scope->model->ctx;
  if (pt_map_get_text(&scope->values, name))
    pt_fail(ctx, "the model has two inputs named '%s'", name);
  pt_tensor_name(tensor, name);
  pt_map_put_text(ctx, &scope->values, name, pt_onnx_wrap(tensor));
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
      return (pt_range){-1, 1, true};
    bool is_unsigned = type[0] == 'U';
    long bits =
        strncmp(type + is_unsigned, "INT", 3) == 0 ? strtol(type + is_unsigned + 3, NULL, 10) : 0;
    if (bits < 1 || bits > 16)
      continue;
    int low = is_unsigned ? 0 : -(1 << (bits - 1));
    return (pt_range){low, low + (1 << bits) - 1, true};
  }
  return (pt_range){0};
}

void pt_onnx_bind_inputs(pt_onnx_scope *scope, const pt_import_options *options) {
  pt_graph *graph = scope->model->graph;
  const pt_onnx_body *body = scope->body;
  binder b = {.ctx = graph->ctx, .options = options};
  apply_dims(&b, body->graph);
  for (size_t i = 0; i < body->graph->n_inputs; i++) {
    const Onnx__Port *port = body->graph->inputs[i];
    const pt_array *constant = array_named(options->constants, port->name);
    bool dropped = options->outputs.count > 0 && !pt_map_get_text(&body->needed, port->name);
    if (constant)
      define(scope, port->name, bound_constant(&b, graph, declared(b.ctx, port), constant));
    else if (!dropped && !pt_map_get_text(&body->initializers, port->name))
      PT_PUSH(b.ctx, b.inputs, declared(b.ctx, port));
  }
  for (int i = 0; i < options->constants.count; i++) {
    const char *name = options->constants.items[i].name;
    if (!name || !pt_map_get_text(&scope->values, name))
      pt_fail(b.ctx, "--const names '%s', but the model has no such input", name ? name : "");
  }

  apply_shapes(&b);
  apply_samples(&b);
  for (int i = 0; i < b.inputs.count; i++) {
    input *in = &b.inputs.items[i];
    pt_type type = type_of(b.ctx, in);
    settle(&b, in);
    pt_tensor *tensor = pt_tensor_create(graph, type, in->shape);
    define(scope, in->name, tensor);
    PT_PUSH(b.ctx, graph->inputs,
            (pt_terminal){.name = in->name,
                          .tensor = tensor,
                          .declared_values = annotated_values(body->graph, in->name)});
  }
}
