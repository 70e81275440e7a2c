#include "quantize/onnx/writer.h"

#include "import/onnx/model.h"
#include "support/arithmetic.h"
#include "support/words.h"

#include <string.h>

enum {
  OPSET = 21,
  PLAIN_IR_VERSION = 4,   /* the first in which an initializer need not be an input */
  NIBBLE_IR_VERSION = 10, /* the first with 4-bit types, and with opset 21 */
};

static void *new_message(pt_context *ctx, const ProtobufCMessageDescriptor *descriptor) {
  void *message = pt_alloc(ctx, 1, descriptor->sizeof_message);
  protobuf_c_message_init(descriptor, message);
  return message;
}

void pt_import_domain(pt_writer *writer, const char *domain, int64_t version) {
  for (int i = 0; i < writer->opsets.count; i++)
    if (strcmp(pt_onnx_domain(writer->opsets.items[i]->domain), pt_onnx_domain(domain)) == 0)
      return;
  Onnx__Opset *opset = new_message(writer->ctx, &onnx__opset__descriptor);
  opset->domain = (char *)domain;
  opset->has_version = true;
  opset->version = version;
  PT_PUSH(writer->ctx, writer->opsets, opset);
}

void pt_write_metadata(pt_writer *writer, const char *key, const char *value) {
  Onnx__Entry *entry = new_message(writer->ctx, &onnx__entry__descriptor);
  entry->key = (char *)key;
  entry->value = (char *)value;
  PT_PUSH(writer->ctx, writer->metadata, entry);
}

void pt_drop_metadata(pt_writer *writer, const char *prefix) {
  int kept = 0;
  for (int i = 0; i < writer->metadata.count; i++)
    if (!pt_starts_with(writer->metadata.items[i]->key, prefix))
      writer->metadata.items[kept++] = writer->metadata.items[i];
  writer->metadata.count = kept;
}

pt_writer pt_writer_create(pt_context *ctx, const Onnx__Model *like) {
  pt_writer writer = {.ctx = ctx, .model = ONNX__MODEL__INIT, .prefix = "input"};
  if (!like) {
    writer.model.ir_version = NIBBLE_IR_VERSION;
    pt_import_domain(&writer, "", OPSET);
    return writer;
  }
  writer.model = *like;
  writer.model.ir_version = pt_max64(like->ir_version, PLAIN_IR_VERSION);
  for (size_t i = 0; i < like->n_opsets; i++)
    PT_PUSH(ctx, writer.opsets, like->opsets[i]);
  if (like->n_opsets == 0)
    pt_import_domain(&writer, "", 1);
  for (size_t i = 0; i < like->n_metadata; i++)
    PT_PUSH(ctx, writer.metadata, like->metadata[i]);
  return writer;
}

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

const char *pt_write_name(pt_writer *writer, const char *what) {
  return pt_writer_name(writer, pt_format(writer->ctx, "%s/%s", writer->prefix, what));
}

static int64_t *copy_integers(pt_context *ctx, const int64_t *values, int count) {
  return pt_copy(ctx, values, (size_t)count * sizeof *values);
}

Onnx__Attribute *pt_attribute_message(pt_context *ctx, pt_written_attribute attribute) {
  Onnx__Attribute *message = new_message(ctx, &onnx__attribute__descriptor);
  message->name = (char *)attribute.name;
  message->has_kind = true;
  message->kind = (int32_t)attribute.kind;
  message->has_real = attribute.kind == PT_WRITTEN_REAL;
  message->real = attribute.real;
  message->has_integer = attribute.kind == PT_WRITTEN_INTEGER;
  message->integer = attribute.integer;
  message->text = (char *)attribute.text;
  message->n_integers = (size_t)attribute.count;
  message->integers = copy_integers(ctx, attribute.integers, attribute.count);
  return message;
}

const char *pt_write_node(pt_writer *writer, pt_written_node node) {
  pt_context *ctx = writer->ctx;
  const char *output = node.output ? node.output : pt_write_name(writer, node.op);
  pt_text_list inputs = {0}, outputs = {0};
  for (int i = 0; i < PT_COUNT(node.inputs) && node.inputs[i]; i++)
    PT_PUSH(ctx, inputs, node.inputs[i]);
  for (const char *const *input = node.many; input && *input; input++)
    PT_PUSH(ctx, inputs, *input);
  PT_PUSH(ctx, outputs, output);
  for (int i = 0; i < PT_COUNT(node.more_outputs) && node.more_outputs[i]; i++)
    PT_PUSH(ctx, outputs, node.more_outputs[i]);
  PT_LIST(Onnx__Attribute *) attributes = {0};
  for (int i = 0; i < PT_COUNT(node.attributes); i++)
    if (node.attributes[i].name)
      PT_PUSH(ctx, attributes, pt_attribute_message(ctx, node.attributes[i]));

  Onnx__Node *message = new_message(writer->ctx, &onnx__node__descriptor);
  /* Nodes and values have a name space each, so a layer can keep its name beside its result's. */
  if (node.name && *node.name)
    message->name = unique_name(ctx, &writer->node_names, node.name);
  if (node.domain) {
    message->domain = (char *)node.domain;
    pt_import_domain(writer, node.domain, 1);
  }
  message->op = (char *)node.op;
  message->n_inputs = (size_t)inputs.count;
  message->inputs = (char **)inputs.items;
  message->n_outputs = (size_t)outputs.count;
  message->outputs = (char **)outputs.items;
  message->n_attributes = (size_t)attributes.count;
  message->attributes = attributes.items;
  PT_PUSH(ctx, writer->nodes, message);
  return output;
}

void pt_copy_node(pt_writer *writer, const Onnx__Node *node, const char *name, pt_text_list inputs,
                  pt_text_list outputs) {
  Onnx__Node *message = pt_copy(writer->ctx, node, sizeof *node);
  message->name = *name ? unique_name(writer->ctx, &writer->node_names, name) : message->name;
  message->n_inputs = (size_t)inputs.count;
  message->inputs = (char **)inputs.items;
  message->n_outputs = (size_t)outputs.count;
  message->outputs = (char **)outputs.items;
  PT_PUSH(writer->ctx, writer->nodes, message);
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

const char *pt_write_initializer(pt_writer *writer, const char *name, pt_type type, pt_shape shape,
                                 const void *data) {
  if (pt_type_bits(type) == 4)
    writer->model.ir_version = pt_max64(writer->model.ir_version, NIBBLE_IR_VERSION);
  Onnx__Tensor *message = new_message(writer->ctx, &onnx__tensor__descriptor);
  message->name = (char *)name;
  message->n_dims = (size_t)shape.rank;
  message->dims = copy_integers(writer->ctx, shape.dims, shape.rank);
  message->has_element = true;
  message->element = pt_onnx_element_number(type);
  message->has_raw_data = true;
  message->raw_data = raw_data(writer->ctx, type, (size_t)pt_shape_count(shape), data);
  PT_PUSH(writer->ctx, writer->initializers, message);
  return message->name;
}

const char *pt_write_constant(pt_writer *writer, pt_type type, pt_shape shape, const void *data) {
  return pt_write_initializer(writer, pt_write_name(writer, "constant"), type, shape, data);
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
  Onnx__Shape *message = new_message(writer->ctx, &onnx__shape__descriptor);
  message->n_dims = (size_t)shape.rank;
  message->dims = PT_NEW_ARRAY(writer->ctx, Onnx__Dimension *, shape.rank);
  for (int i = 0; i < shape.rank; i++) {
    message->dims[i] = new_message(writer->ctx, &onnx__dimension__descriptor);
    message->dims[i]->has_size = shape.dims[i] >= 0;
    message->dims[i]->size = shape.dims[i];
  }
  return message;
}

static Onnx__Port *port_message(pt_writer *writer, const char *name, pt_type type, pt_shape shape) {
  Onnx__TensorType *tensor = new_message(writer->ctx, &onnx__tensor_type__descriptor);
  tensor->has_element = true;
  tensor->element = pt_onnx_element_number(type);
  tensor->shape = shape_message(writer, shape);
  Onnx__Port *port = new_message(writer->ctx, &onnx__port__descriptor);
  port->name = (char *)name;
  port->type = new_message(writer->ctx, &onnx__type__descriptor);
  port->type->tensor = tensor;
  return port;
}

void pt_write_input(pt_writer *writer, const char *name, pt_type type, pt_shape shape) {
  PT_PUSH(writer->ctx, writer->inputs, port_message(writer, name, type, shape));
}

void pt_write_output(pt_writer *writer, const char *name, pt_type type, pt_shape shape) {
  PT_PUSH(writer->ctx, writer->outputs, port_message(writer, name, type, shape));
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

  Onnx__Model model = writer->model;
  model.has_ir_version = true;
  model.producer = "pantile";
  model.graph = &graph;
  model.n_opsets = (size_t)writer->opsets.count;
  model.opsets = writer->opsets.items;
  model.n_metadata = (size_t)writer->metadata.count;
  model.metadata = writer->metadata.items;

  uint8_t *file = PT_NEW_ARRAY(writer->ctx, uint8_t, onnx__model__get_packed_size(&model));
  size_t size_bytes = onnx__model__pack(&model, file);
  for (int i = 0; i < writer->initializers.count; i++)
    pt_free(writer->ctx, writer->initializers.items[i]->raw_data.data);
  return (pt_bytes){.data = file, .size = size_bytes};
}
