/* Writes an ONNX file, node by node. Values are known by their names. */
#ifndef PT_QUANTIZE_EXPORT_WRITER_H
#define PT_QUANTIZE_EXPORT_WRITER_H

#include "graph/graph.h"
#include "support/map.h"
#include "support/stream.h"

typedef struct {
  pt_context *ctx;
  pt_stream *graph;
  pt_map names;       /* each with the number of those that wanted it */
  pt_map terminals;   /* the names of the inputs and outputs so far */
  const char *prefix; /* of the names to come */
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
  int count; /* of `values` */
  const int64_t *values;
  float real;
} pt_attribute;

#define PT_REAL(name, value) ((pt_attribute){name, PT_WRITTEN_REAL, 0, NULL, value})
#define PT_INTEGER(name, value) ((pt_attribute){name, PT_WRITTEN_INTEGER, 1, (int64_t[]){value}, 0})
#define PT_INTEGERS(name, count, values)                                                           \
  ((pt_attribute){name, PT_WRITTEN_INTEGERS, count, values, 0})

typedef struct {
  const char *op;
  const char *inputs[5];   /* the rest NULL */
  const char *const *many; /* in place of those; ends with NULL */
  pt_attribute attributes[6];
  const char *name; /* a wish; NULL: that of its result */
} pt_written_node;

pt_writer pt_writer_create(pt_context *ctx);
/* A name that nothing else has: the wish, if it can be. */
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

pt_bytes pt_writer_finish(pt_writer *writer, const char *graph_name);

#endif
