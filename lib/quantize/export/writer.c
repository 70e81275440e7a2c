/* Field numbers are those of onnx.proto. */
#include "quantize/export/writer.h"

#include "import/onnx/tensor.h"

#include <string.h>

enum { IR_VERSION = 10, OPSET = 21 }; /* the first with 4-bit and 16-bit quantization */
enum { VARINT, LENGTH_DELIMITED = 2, FIXED_32 = 5 };

static void put_varint(pt_stream *out, uint64_t value) {
  for (; value >= 0x80; value >>= 7)
    fputc((int)(value & 0x7F) | 0x80, out->file);
  fputc((int)value, out->file);
}

static void put_integer(pt_stream *out, int field, int64_t value) {
  put_varint(out, (uint64_t)field << 3 | VARINT);
  put_varint(out, (uint64_t)value);
}

static void put_bytes(pt_stream *out, int field, pt_bytes bytes) {
  put_varint(out, (uint64_t)field << 3 | LENGTH_DELIMITED);
  put_varint(out, bytes.size);
  fwrite(bytes.data, 1, bytes.size, out->file);
}

static void put_text(pt_stream *out, int field, const char *text) {
  put_bytes(out, field, (pt_bytes){(const uint8_t *)text, strlen(text)});
}

static void put_message(pt_stream *out, int field, pt_stream *message) {
  put_bytes(out, field, pt_stream_bytes(message));
}

pt_writer pt_writer_create(pt_context *ctx) {
  return (pt_writer){.ctx = ctx, .graph = pt_stream_create(ctx), .prefix = "input"};
}

const char *pt_writer_name(pt_writer *writer, const char *wish) {
  int *wishes = pt_map_get_text(&writer->names, wish);
  const char *name = wish;
  while (pt_map_get_text(&writer->names, name))
    name = pt_format(writer->ctx, "%s_%d", wish, ++*wishes);
  pt_map_put_text(writer->ctx, &writer->names, name, PT_NEW(writer->ctx, int));
  return name;
}

static const char *name_for(pt_writer *writer, const char *what) {
  return pt_writer_name(writer, pt_format(writer->ctx, "%s/%s", writer->prefix, what));
}

static void put_attribute(pt_stream *node, pt_attribute attribute) {
  pt_stream *out = pt_stream_create(node->ctx);
  put_text(out, 1, attribute.name);
  put_integer(out, 20, attribute.kind);
  if (attribute.kind == PT_WRITTEN_REAL) {
    put_varint(out, 2 << 3 | FIXED_32);
    fwrite(&attribute.real, sizeof attribute.real, 1, out->file);
  }
  for (int i = 0; i < attribute.count; i++)
    put_integer(out, attribute.kind == PT_WRITTEN_INTEGER ? 3 : 8, attribute.values[i]);
  put_message(node, 5, out);
}

static void put_node(pt_writer *writer, const pt_written_node *node, const char *output) {
  pt_stream *out = pt_stream_create(writer->ctx);
  for (int i = 0; i < PT_COUNT(node->inputs) && node->inputs[i]; i++)
    put_text(out, 1, node->inputs[i]);
  for (const char *const *input = node->many; input && *input; input++)
    put_text(out, 1, *input);
  put_text(out, 2, output);
  /* Nodes and values have a name space each, so a layer can keep its name beside its result's. */
  const char *wish = node->name && *node->name ? node->name : output;
  put_text(out, 3, pt_writer_name(writer, pt_format(writer->ctx, "\n%s", wish)) + 1);
  put_text(out, 4, node->op);
  for (int i = 0; i < PT_COUNT(node->attributes); i++)
    if (node->attributes[i].name)
      put_attribute(out, node->attributes[i]);
  put_message(writer->graph, 1, out);
}

const char *pt_write_node(pt_writer *writer, pt_written_node node) {
  const char *output = name_for(writer, node.op);
  put_node(writer, &node, output);
  return output;
}

const char *pt_write_constant(pt_writer *writer, pt_type type, pt_shape shape, const void *data) {
  pt_bytes raw = {data, (size_t)pt_shape_count(shape) * (size_t)pt_type_bytes(type)};
  if (pt_type_bits(type) == 4) {
    uint8_t *packed = PT_NEW_ARRAY(writer->ctx, uint8_t, (raw.size + 1) / 2);
    for (size_t i = 0; i < raw.size; i++)
      packed[i / 2] |= (raw.data[i] & 0xF) << i % 2 * 4;
    raw = (pt_bytes){packed, (raw.size + 1) / 2};
  }
  const char *name = name_for(writer, "constant");
  pt_stream *out = pt_stream_create(writer->ctx);
  for (int i = 0; i < shape.rank; i++)
    put_integer(out, 1, shape.dims[i]);
  put_integer(out, 2, pt_onnx_element_number(type));
  put_text(out, 8, name);
  put_bytes(out, 9, raw);
  put_message(writer->graph, 5, out);
  return name;
}

const char *pt_write_integers(pt_writer *writer, int count, const int64_t *values) {
  return pt_write_constant(writer, PT_I64, PT_SHAPE(count), values);
}

const char *pt_write_number(pt_writer *writer, pt_type type, double value) {
  uint64_t stored;
  pt_scalar_write(type, &stored, 0, pt_scalar_cast(PT_F64, (pt_scalar){.f = value}, type));
  return pt_write_constant(writer, type, (pt_shape){0}, &stored);
}

static void put_terminal(pt_writer *writer, int field, const pt_terminal *terminal) {
  pt_stream *shape = pt_stream_create(writer->ctx), *tensor = pt_stream_create(writer->ctx);
  pt_stream *type = pt_stream_create(writer->ctx), *out = pt_stream_create(writer->ctx);
  for (int i = 0; i < terminal->tensor->shape.rank; i++) {
    pt_stream *dimension = pt_stream_create(writer->ctx);
    put_integer(dimension, 1, terminal->tensor->shape.dims[i]);
    put_message(shape, 1, dimension);
  }
  put_integer(tensor, 1, pt_onnx_element_number(terminal->tensor->type));
  put_message(tensor, 2, shape);
  put_message(type, 1, tensor);
  put_text(out, 1, terminal->name);
  put_message(out, 2, type);
  put_message(writer->graph, field, out);
  pt_map_put_text(writer->ctx, &writer->terminals, terminal->name, writer);
}

void pt_write_input(pt_writer *writer, const pt_terminal *input) {
  put_terminal(writer, 11, input);
}

/* An output that is an input, or is listed twice, has its value already. */
void pt_write_output(pt_writer *writer, const pt_terminal *output, const char *value) {
  if (!pt_map_get_text(&writer->terminals, output->name))
    put_node(writer, &(pt_written_node){.op = "Identity", .inputs = {value}}, output->name);
  put_terminal(writer, 12, output);
}

pt_bytes pt_writer_finish(pt_writer *writer, const char *graph_name) {
  pt_stream *model = pt_stream_create(writer->ctx), *opset = pt_stream_create(writer->ctx);
  put_text(writer->graph, 2, graph_name && *graph_name ? graph_name : "model");
  put_integer(opset, 2, OPSET);
  put_integer(model, 1, IR_VERSION);
  put_text(model, 2, "pantile");
  put_message(model, 7, writer->graph);
  put_message(model, 8, opset);
  return pt_stream_bytes(model);
}
