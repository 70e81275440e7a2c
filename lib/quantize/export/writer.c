#include "quantize/export/writer.h"

#include "import/onnx/tensor.h"

enum { IR_VERSION = 10, OPSET = 21 }; /* the first with 4-bit and 16-bit quantization */

static void *new_message(pt_writer *writer, const ProtobufCMessageDescriptor *descriptor) {
  void *message = pt_alloc(writer->ctx, 1, descriptor->sizeof_message);
  protobuf_c_message_init(descriptor, message);
  return message;
}

pt_writer pt_writer_create(pt_context *ctx) { return (pt_writer){.ctx = ctx, .prefix = "input"}; }

static char *unique_name(pt_context *ctx, pt_map *names, const char *wish) {
  int *wishes = pt_map_get_text(names, wish);
  const char *name = wish;
  while (pt_map_get_text(names, name))
    name = pt_format(ctx, "%s_%d", wish, ++*wishes);
  pt_map_put_text(ctx, names, name, PT_NEW(ctx, int));
  return (char *)name;
}

const char *pt_writer_name(pt_writer *writer, const char *wish) {
  return unique_name(writer->ctx, &writer->value_names, wish);
}

static const char *name_for(pt_writer *writer, const char *what) {
  return pt_writer_name(writer, pt_format(writer->ctx, "%s/%s", writer->prefix, what));
}

static int64_t *copy_integers(pt_writer *writer, const int64_t *values, int count) {
  return pt_copy(writer->ctx, values, (size_t)count * sizeof *values);
}

static Onnx__Attribute *attribute_message(pt_writer *writer, pt_written_attribute attribute) {
  Onnx__Attribute *message = new_message(writer, &onnx__attribute__descriptor);
  message->name = (char *)attribute.name;
  message->has_kind = true;
  message->kind = (int32_t)attribute.kind;
  message->has_real = attribute.kind == PT_WRITTEN_REAL;
  message->real = attribute.real;
  message->has_integer = attribute.kind == PT_WRITTEN_INTEGER;
  message->integer = attribute.integer;
  message->n_integers = (size_t)attribute.count;
  message->integers = copy_integers(writer, attribute.integers, attribute.count);
  return message;
}

static void add_node(pt_writer *writer, const pt_written_node *node, const char *output) {
  pt_context *ctx = writer->ctx;
  pt_text_list inputs = {0};
  for (int i = 0; i < PT_COUNT(node->inputs) && node->inputs[i]; i++)
    PT_PUSH(ctx, inputs, node->inputs[i]);
  for (const char *const *input = node->many; input && *input; input++)
    PT_PUSH(ctx, inputs, *input);
  PT_LIST(Onnx__Attribute *) attributes = {0};
  for (int i = 0; i < PT_COUNT(node->attributes); i++)
    if (node->attributes[i].name)
      PT_PUSH(ctx, attributes, attribute_message(writer, node->attributes[i]));

  Onnx__Node *message = new_message(writer, &onnx__node__descriptor);
  /* Nodes and values have a name space each, so a layer can keep its name beside its result's. */
  message->name =
      unique_name(ctx, &writer->node_names, node->name && *node->name ? node->name : output);
  message->op = (char *)node->op;
  message->n_inputs = (size_t)inputs.count;
  message->inputs = (char **)inputs.items;
  message->n_outputs = 1;
  message->outputs = pt_copy(ctx, &output, sizeof output);
  message->n_attributes = (size_t)attributes.count;
  message->attributes = attributes.items;
  PT_PUSH(ctx, writer->nodes, message);
}

const char *pt_write_node(pt_writer *writer, pt_written_node node) {
  const char *output = name_for(writer, node.op);
  add_node(writer, &node, output);
  return output;
}

/* ONNX stores two 4-bit elements in a byte, the first in the low half. */
static ProtobufCBinaryData raw_data(pt_context *ctx, pt_type type, size_t count,
                                    const uint8_t *data) {
  if (pt_type_bits(type) != 4) {
    size_t size_bytes = count * (size_t)pt_type_bytes(type);
    return (ProtobufCBinaryData){.len = size_bytes, .data = pt_copy(ctx, data, size_bytes)};
  }
  uint8_t *packed = PT_NEW_ARRAY(ctx, uint8_t, (count + 1) / 2);
  for (size_t i = 0; i < count; i++)
    packed[i / 2] |= (data[i] & 0xF) << (i % 2 * 4);
  return (ProtobufCBinaryData){.len = (count + 1) / 2, .data = packed};
}

const char *pt_write_constant(pt_writer *writer, pt_type type, pt_shape shape, const void *data) {
  Onnx__Tensor *message = new_message(writer, &onnx__tensor__descriptor);
  message->name = (char *)name_for(writer, "constant");
  message->n_dims = (size_t)shape.rank;
  message->dims = copy_integers(writer, shape.dims, shape.rank);
  message->has_element = true;
  message->element = pt_onnx_element_number(type);
  message->has_raw_data = true;
  message->raw_data = raw_data(writer->ctx, type, (size_t)pt_shape_count(shape), data);
  PT_PUSH(writer->ctx, writer->initializers, message);
  return message->name;
}

const char *pt_write_integers(pt_writer *writer, int count, const int64_t *values) {
  return pt_write_constant(writer, PT_I64, PT_SHAPE(count), values);
}

const char *pt_write_number(pt_writer *writer, pt_type type, double value) {
  uint64_t stored;
  pt_scalar_write(type, &stored, 0, pt_scalar_cast(PT_F64, (pt_scalar){.f = value}, type));
  return pt_write_constant(writer, type, (pt_shape){0}, &stored);
}

static Onnx__Shape *shape_message(pt_writer *writer, pt_shape shape) {
  Onnx__Shape *message = new_message(writer, &onnx__shape__descriptor);
  message->n_dims = (size_t)shape.rank;
  message->dims = PT_NEW_ARRAY(writer->ctx, Onnx__Dimension *, shape.rank);
  for (int i = 0; i < shape.rank; i++) {
    message->dims[i] = new_message(writer, &onnx__dimension__descriptor);
    message->dims[i]->has_size = true;
    message->dims[i]->size = shape.dims[i];
  }
  return message;
}

static Onnx__Port *declare_terminal(pt_writer *writer, const pt_terminal *terminal) {
  Onnx__TensorType *tensor = new_message(writer, &onnx__tensor_type__descriptor);
  tensor->has_element = true;
  tensor->element = pt_onnx_element_number(terminal->tensor->type);
  tensor->shape = shape_message(writer, terminal->tensor->shape);
  Onnx__Port *port = new_message(writer, &onnx__port__descriptor);
  port->name = (char *)terminal->name;
  port->type = new_message(writer, &onnx__type__descriptor);
  port->type->tensor = tensor;
  pt_map_put_text(writer->ctx, &writer->terminals, terminal->name, port);
  return port;
}

void pt_write_input(pt_writer *writer, const pt_terminal *input) {
  PT_PUSH(writer->ctx, writer->inputs, declare_terminal(writer, input));
}

/* An output that is an input, or is listed twice, has its value already. */
void pt_write_output(pt_writer *writer, const pt_terminal *output, const char *value) {
  if (!pt_map_get_text(&writer->terminals, output->name))
    add_node(writer, &(pt_written_node){.op = "Identity", .inputs = {value}}, output->name);
  PT_PUSH(writer->ctx, writer->outputs, declare_terminal(writer, output));
}

pt_bytes pt_writer_finish(pt_writer *writer, const char *graph_name) {
  Onnx__Graph graph = ONNX__GRAPH__INIT;
  graph.name = graph_name && *graph_name ? (char *)graph_name : "model";
  graph.n_nodes = (size_t)writer->nodes.count;
  graph.nodes = writer->nodes.items;
  graph.n_initializers = (size_t)writer->initializers.count;
  graph.initializers = writer->initializers.items;
  graph.n_inputs = (size_t)writer->inputs.count;
  graph.inputs = writer->inputs.items;
  graph.n_outputs = (size_t)writer->outputs.count;
  graph.outputs = writer->outputs.items;

  Onnx__Opset opset = ONNX__OPSET__INIT;
  opset.has_version = true;
  opset.version = OPSET;
  Onnx__Model model = ONNX__MODEL__INIT;
  model.has_ir_version = true;
  model.ir_version = IR_VERSION;
  model.producer = "pantile";
  model.graph = &graph;
  model.n_opsets = 1;
  model.opsets = (Onnx__Opset *[]){&opset};

  uint8_t *file = PT_NEW_ARRAY(writer->ctx, uint8_t, onnx__model__get_packed_size(&model));
  size_t size_bytes = onnx__model__pack(&model, file);
  for (int i = 0; i < writer->initializers.count; i++)
    pt_free(writer->ctx, writer->initializers.items[i]->raw_data.data);
  return (pt_bytes){file, size_bytes};
}
