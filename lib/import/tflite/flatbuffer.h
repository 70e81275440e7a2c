/* Reading FlatBuffers and FlexBuffers. Every offset is checked as it is followed, and one that
 * leaves the buffer fails with a message. Nothing need be aligned.
 *
 * A table starts with the distance back to its vtable, which says where in the table each field
 * lies, or 0 if it is absent. A field that is a table, a vector or a string holds an offset to it.
 *
 *   vtable   | its size | table's size | field 0 | field 1 | ...     16 bits each
 *   table    | distance to the vtable | the fields' values ...
 *   vector   | count | items ... */
#ifndef PT_IMPORT_TFLITE_FLATBUFFER_H
#define PT_IMPORT_TFLITE_FLATBUFFER_H

#include "graph/type.h"
#include "support/file.h"

typedef struct {
  pt_context *ctx;
  pt_bytes bytes;
} pt_flat_buffer;

/* A table that is absent has position 0, and each of its fields is absent too. */
typedef struct {
  const pt_flat_buffer *buffer;
  uint64_t position;
} pt_flat_table;

/* One that is absent is empty. Tables are held as PT_U32 offsets. */
typedef struct {
  const pt_flat_buffer *buffer;
  const uint8_t *data;
  int count;
  pt_type type;
} pt_flat_vector;

const uint8_t *pt_flat_span(const pt_flat_buffer *buffer, uint64_t position, uint64_t size_bytes);
pt_flat_table pt_flat_root(const pt_flat_buffer *buffer);

/* Fields count from 0 in the order of the schema, where a union takes two. */
int64_t pt_flat_integer(pt_flat_table table, int field, pt_type type, int64_t absent);
float pt_flat_float(pt_flat_table table, int field);
pt_flat_table pt_flat_child(pt_flat_table table, int field);
pt_flat_vector pt_flat_array(pt_flat_table table, int field, pt_type type);
const char *pt_flat_text(pt_flat_table table, int field); /* "" if absent */

pt_scalar pt_flat_item(pt_flat_vector vector, int64_t index);
pt_flat_table pt_flat_table_at(pt_flat_vector vector, int64_t index);

/* The number or boolean under `key` in a FlexBuffer whose root is a map. False if there is none. */
bool pt_flex_number(const pt_flat_buffer *buffer, const char *key, double *number);

#endif
