/* NumPy's .npy format: a magic string, a version, a Python dictionary as text, and the elements. */
#include "workbench/data/npy.h"

#include "compile/arguments.h"
#include "support/arithmetic.h"
#include "support/stream.h"

#include <string.h>

static const char magic[] = "\x93NUMPY";
enum { MAGIC_BYTES = sizeof magic - 1, HEADER_ALIGNMENT = 64 };

static const char *const codes[PT_INDEX] = {
    [PT_BOOL] = "b1", [PT_I8] = "i1",  [PT_U8] = "u1",  [PT_I16] = "i2",
    [PT_U16] = "u2",  [PT_I32] = "i4", [PT_U32] = "u4", [PT_I64] = "i8",
    [PT_U64] = "u8",  [PT_F16] = "f2", [PT_F32] = "f4", [PT_F64] = "f8"};

bool pt_is_npy(pt_bytes bytes) {
  return bytes.size >= MAGIC_BYTES && memcmp(bytes.data, magic, MAGIC_BYTES) == 0;
}

/* Takes the header off the front of `bytes`. */
static const char *take_header(pt_context *ctx, pt_bytes *bytes) {
  if (!pt_is_npy(*bytes))
    pt_fail(ctx, "this is not a .npy file");
  size_t start = MAGIC_BYTES + 2;
  int version = bytes->size >= start ? bytes->data[MAGIC_BYTES] : 1;
  if (version < 1 || version > 3)
    pt_fail(ctx, "version %d of the .npy format is unknown", version);
  pt_type length_type = version == 1 ? PT_U16 : PT_U32;
  size_t text_start = start + (size_t)pt_type_bytes(length_type), end = text_start;
  if (bytes->size >= text_start)
    end += (size_t)pt_scalar_read(length_type, bytes->data + start, 0).i;
  if (bytes->size < end)
    pt_fail(ctx, "the file ends inside its header");
  char *header = pt_alloc(ctx, end - text_start + 1, 1);
  memcpy(header, bytes->data + text_start, end - text_start);
  *bytes = (pt_bytes){.data = bytes->data + end, .size = bytes->size - end};
  return header;
}

static const char *value_of(pt_context *ctx, const char *header, const char *key) {
  const char *value = strstr(header, key);
  if (!value)
    pt_fail(ctx, "the header has no '%s'", key);
  value += strlen(key);
  return value + strspn(value, "'\": ");
}

static pt_type parse_type(pt_context *ctx, const char *description) {
  const char *code = description + strspn(description, "<>|=");
  size_t length = strcspn(code, "'\"");
  for (pt_type type = 0; type < PT_INDEX; type++)
    if (codes[type] && length == 2 && strncmp(code, codes[type], length) == 0)
      return type;
  pt_fail(ctx, "expected integers, floats or bools, but found NumPy's type '%.*s'",
          (int)(length < 20 ? length : 20), code);
}

static pt_shape parse_shape(pt_context *ctx, const char *text) {
  pt_shape shape = {0};
  if (*text != '(')
    pt_fail(ctx, "the header's shape is damaged");
  text++;
  for (;;) {
    text += strspn(text, " ,L"); /* Python 2 wrote 3L */
    if (*text == ')')
      return shape;
    int64_t dim;
    if (*text == '-' || !pt_take_integer(&text, &dim))
      pt_fail(ctx, "the header's shape is damaged");
    pt_shape_append(ctx, &shape, dim);
  }
}

static const void *with_bytes_swapped(pt_context *ctx, pt_array array) {
  size_t size_bytes = pt_array_bytes(array), last = (size_t)pt_type_bytes(array.type) - 1;
  uint8_t *swapped = pt_alloc(ctx, size_bytes, 1);
  for (size_t i = 0; i < size_bytes; i++)
    swapped[i] = ((const uint8_t *)array.data)[i ^ last];
  return swapped;
}

static pt_array from_column_major(pt_context *ctx, pt_array array) {
  int order[PT_MAX_RANK];
  pt_shape shape = array.shape;
  for (int i = 0; i < shape.rank; i++) {
    order[i] = shape.rank - 1 - i;
    array.shape.dims[i] = shape.dims[order[i]];
  }
  return pt_array_transpose(ctx, array, order);
}

pt_array pt_read_npy(pt_context *ctx, pt_bytes bytes) {
  const char *header = take_header(ctx, &bytes);
  const char *description = value_of(ctx, header, "descr");
  pt_array array = {.type = parse_type(ctx, description)};
  array.shape = parse_shape(ctx, value_of(ctx, header, "shape"));
  pt_shape_check(ctx, array.shape, array.type);
  if (bytes.size != pt_array_bytes(array))
    pt_fail(ctx, "the shape %s needs %zu bytes of data, but the file has %zu",
            pt_shape_text(ctx, array.shape), pt_array_bytes(array), bytes.size);
  array.data = pt_unpack_elements(ctx, array.type, bytes.data, pt_shape_count(array.shape));
  if (*description == '>')
    array.data = with_bytes_swapped(ctx, array);
  return *value_of(ctx, header, "fortran_order") == 'T' ? from_column_major(ctx, array) : array;
}

pt_bytes pt_write_npy(pt_context *ctx, pt_array array) {
  if (!codes[array.type])
    array = pt_array_cast(
        ctx, array, array.type == PT_BF16 ? PT_F32 : pt_type_holding(pt_type_range(array.type)));
  const char *dims = "";
  for (int i = 0; i < array.shape.rank; i++)
    dims = pt_format(ctx, "%s%" PRId64 ", ", dims, array.shape.dims[i]);
  const char *header = pt_format(ctx, "{'descr': '<%s', 'fortran_order': False, 'shape': (%s), }",
                                 codes[array.type], dims);
  int prefix_bytes = MAGIC_BYTES + 4;
  int unpadded_bytes = prefix_bytes + (int)strlen(header) + 1; /* with a line break */
  int length = (int)pt_round_up64(unpadded_bytes, HEADER_ALIGNMENT) - prefix_bytes;

  pt_stream *stream = pt_stream_create(ctx);
  fprintf(stream->file, "%s%c%c%c%c%-*s\n", magic, 1, 0, length & 255, length >> 8, length - 1,
          header);
  if (pt_array_bytes(array) > 0)
    fwrite(array.data, 1, pt_array_bytes(array), stream->file);
  return pt_stream_bytes(stream);
}
