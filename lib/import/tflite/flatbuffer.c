#include "import/tflite/flatbuffer.h"

#include <string.h>

const uint8_t *pt_flat_span(const pt_flat_buffer *buffer, uint64_t position, uint64_t size_bytes) {
  if (position > buffer->bytes.size || size_bytes > buffer->bytes.size - position)
    pt_fail(buffer->ctx,
            "the file is damaged or cut short: it refers to %" PRIu64 " bytes at offset %" PRId64
            " of %zu",
            size_bytes, (int64_t)position, buffer->bytes.size);
  return buffer->bytes.data + position;
}

static pt_scalar read_scalar(const pt_flat_buffer *buffer, uint64_t position, pt_type type) {
  return pt_scalar_read(type, pt_flat_span(buffer, position, (uint64_t)pt_type_bytes(type)), 0);
}

static uint64_t read_integer(const pt_flat_buffer *buffer, uint64_t position, pt_type type) {
  return (uint64_t)read_scalar(buffer, position, type).i;
}

static uint64_t follow(const pt_flat_buffer *buffer, uint64_t position) {
  return position + read_integer(buffer, position, PT_U32);
}

/* 0 if the field is absent. */
static uint64_t find_field(pt_flat_table table, int field) {
  if (table.position == 0)
    return 0;
  uint64_t vtable = table.position - read_integer(table.buffer, table.position, PT_I32);
  uint64_t entry = 4 + 2 * (uint64_t)field;
  if (entry + 2 > read_integer(table.buffer, vtable, PT_U16))
    return 0;
  uint64_t offset = read_integer(table.buffer, vtable + entry, PT_U16);
  return offset ? table.position + offset : 0;
}

pt_flat_table pt_flat_root(const pt_flat_buffer *buffer) {
  return (pt_flat_table){buffer, follow(buffer, 0)};
}

int64_t pt_flat_integer(pt_flat_table table, int field, pt_type type, int64_t absent) {
  uint64_t position = find_field(table, field);
  return position ? read_scalar(table.buffer, position, type).i : absent;
}

float pt_flat_float(pt_flat_table table, int field) {
  uint64_t position = find_field(table, field);
  return position ? (float)read_scalar(table.buffer, position, PT_F32).f : 0;
}

pt_flat_table pt_flat_child(pt_flat_table table, int field) {
  uint64_t position = find_field(table, field);
  return (pt_flat_table){table.buffer, position ? follow(table.buffer, position) : 0};
}

pt_flat_vector pt_flat_array(pt_flat_table table, int field, pt_type type) {
  pt_flat_vector vector = {.buffer = table.buffer, .type = type};
  uint64_t position = pt_flat_child(table, field).position;
  if (position == 0)
    return vector;
  uint64_t count = read_integer(table.buffer, position, PT_U32);
  vector.data = pt_flat_span(table.buffer, position + 4, count * (uint64_t)pt_type_bytes(type));
  if (count > INT32_MAX)
    pt_fail(table.buffer->ctx, "the file is damaged: a list has %" PRIu64 " entries", count);
  vector.count = (int)count;
  return vector;
}

static uint64_t position_of(pt_flat_vector vector) {
  return (uint64_t)(vector.data - vector.buffer->bytes.data);
}

const char *pt_flat_text(pt_flat_table table, int field) {
  pt_flat_vector text = pt_flat_array(table, field, PT_U8);
  if (text.count == 0)
    return "";
  if (read_integer(table.buffer, position_of(text) + (uint64_t)text.count, PT_U8) != 0)
    pt_fail(table.buffer->ctx, "the file is damaged: a name has no end");
  return (const char *)text.data;
}

pt_scalar pt_flat_item(pt_flat_vector vector, int64_t index) {
  if (index < 0 || index >= vector.count)
    pt_fail(vector.buffer->ctx,
            "the file is damaged: it refers to entry %" PRId64 " of a list of %d", index,
            vector.count);
  return pt_scalar_read(vector.type, vector.data, index);
}

pt_flat_table pt_flat_table_at(pt_flat_vector vector, int64_t index) {
  uint64_t offset = (uint64_t)pt_flat_item(vector, index).i;
  return (pt_flat_table){vector.buffer, position_of(vector) + 4 * (uint64_t)index + offset};
}

enum { FLEX_INT = 1, FLEX_UINT = 2, FLEX_FLOAT = 3, FLEX_MAP = 9, FLEX_BOOL = 26 };

static pt_type flex_type(const pt_flat_buffer *buffer, uint64_t width, bool is_signed) {
  static const pt_type types[9][2] = {
      [1] = {PT_U8, PT_I8}, [2] = {PT_U16, PT_I16}, [4] = {PT_U32, PT_I32}, [8] = {PT_U64, PT_I64}};
  if (width != 1 && width != 2 && width != 4 && width != 8)
    pt_fail(buffer->ctx, "the file is damaged: an option is %" PRIu64 " bytes wide", width);
  return types[width][is_signed];
}

static uint64_t flex_unsigned(const pt_flat_buffer *buffer, uint64_t position, uint64_t width) {
  return read_integer(buffer, position, flex_type(buffer, width, false));
}

/* A FlexBuffer's offsets point backwards. */
static uint64_t flex_follow(const pt_flat_buffer *buffer, uint64_t position, uint64_t width) {
  return position - flex_unsigned(buffer, position, width);
}

static double flex_value(const pt_flat_buffer *buffer, uint64_t position, uint64_t width,
                         uint64_t kind) {
  if (kind == FLEX_FLOAT && width >= 4)
    return read_scalar(buffer, position, width == 4 ? PT_F32 : PT_F64).f;
  if (kind != FLEX_INT && kind != FLEX_UINT && kind != FLEX_BOOL)
    pt_fail(buffer->ctx, "an option that should be a number is not");
  return (double)read_scalar(buffer, position, flex_type(buffer, width, kind == FLEX_INT)).i;
}

bool pt_flex_number(const pt_flat_buffer *buffer, const char *key, double *number) {
  uint64_t size = buffer->bytes.size;
  if (size == 0)
    return false;
  uint64_t root_width = flex_unsigned(buffer, size - 1, 1);
  uint64_t root_kind = flex_unsigned(buffer, size - 2, 1), width = 1U << (root_kind & 3);
  if (root_kind >> 2 != FLEX_MAP)
    pt_fail(buffer->ctx, "the options are not a map");
  uint64_t values = flex_follow(buffer, size - 2 - root_width, root_width);
  uint64_t count = flex_unsigned(buffer, values - width, width);
  uint64_t keys = flex_follow(buffer, values - 3 * width, width);
  uint64_t key_width = flex_unsigned(buffer, values - 2 * width, width);
  size_t key_bytes = strlen(key) + 1;
  for (uint64_t i = 0; i < count; i++) {
    uint64_t text = flex_follow(buffer, keys + i * key_width, key_width);
    const uint8_t *found = pt_flat_span(buffer, text, 1);
    if (key_bytes > size - text || memcmp(found, key, key_bytes) != 0)
      continue;
    uint64_t kind = flex_unsigned(buffer, values + count * width + i, 1) >> 2;
    *number = flex_value(buffer, values + i * width, width, kind);
    return true;
  }
  return false;
}
