/* Writes an ONNX file, node by node. Values are known by their names. Names and operators are
 * borrowed until the file is finished, and all else is copied. */
#ifndef PT_QUANTIZE_EXPORT_WRITER_H
#define PT_QUANTIZE_EXPORT_WRITER_H

#include "graph/graph.h"
#include "import/onnx/wire.h"
#include "support/map.h"

typedef struct {
  pt_context *ctx;
  PT_LIST(Onnx__Node *) nodes;
  PT_LIST(Onnx__Tensor *) initializers;
  PT_LIST(Onnx__Port *) inputs, outputs;
  pt_map value_names, node_names; /* each with the number of those that wanted it */
  pt_map terminals;               /* the names of the inputs and outputs so far */
  const char *prefix;             /* of the names to come */
} pt_writer;

/* Numbered as in ONNX. */
typedef enum {
  PT_WRITTEN_REAL = 1,
  PT_WRITTEN_INTEGER = 2,
  PT_WRITTEN_INTEGERS = 7
} pt_attribute_kind;

typedef struct {
  const char *name; /* NULL: no attribute */
  pt_attribute_kind kind;
  float real;
  int64_t integer;
  const int64_t *integers;
  int count; /* of `integers` */
} pt_written_attribute;

#define PT_REAL(key, value)                                                                        \
  ((pt_written_attribute){.name = (key), .kind = PT_WRITTEN_REAL, .real = (value)})
#define PT_INTEGER(key, value)                                                                     \
  ((pt_written_attribute){.name = (key), .kind = PT_WRITTEN_INTEGER, .integer = (value)})
#define PT_INTEGERS(key, length, values)                                                           \
  ((pt_written_attribute){                                                                         \
      .name = (key), .kind = PT_WRITTEN_INTEGERS, .count = (length), .integers = (values)})

typedef struct {
  const char *op;
  const char *inputs[5];   /* the rest NULL */
  const char *const *many; /* in place of those; ends with NULL */
  pt_written_attribute attributes[6];
  const char *name; /* a wish; NULL: that of its result */
} pt_written_node;

pt_writer pt_writer_create(pt_context *ctx);
/* A name that no other value has: the wish, if it can be. */
const char *pt_writer_name(pt_writer *writer, const char *wish);

/* Each returns the name of the value. */
const char *pt_write_node(pt_writer *writer, pt_written_node node);
#define PT_WRITE(writer, ...) pt_write_node(writer, (pt_written_node){__VA_ARGS__})
const char *pt_write_constant(pt_writer *writer, pt_type type, pt_shape shape, const void *data);
const char *pt_write_integers(pt_writer *writer, int count, const int64_t *values);
const char *pt_write_number(pt_writer *writer, pt_type type, double value);

/* The terminal's name was taken with pt_writer_name before any other. */
void pt_write_input(pt_writer *writer, const pt_terminal *input);
void pt_write_output(pt_writer *writer, const pt_terminal *output, const char *value);

/* The writer's last use. */
pt_bytes pt_writer_finish(pt_writer *writer, const char *graph_name);

#endif
