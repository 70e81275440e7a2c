#include "import/onnx/tensor.h"

#include <string.h>

enum { UNSUPPORTED = -1, LOCATION_EXTERNAL = 1 };

/* In the order of TensorProto.DataType. */
static const struct {
  const char *name;
  int type;
} element_types[] = {
    {"undefined", UNSUPPORTED},
    {"float32", PT_F32},
    {"uint8", PT_U8},
    {"int8", PT_I8},
    {"uint16", PT_U16},
    {"int16", PT_I16},
    {"int32", PT_I32},
    {"int64", PT_I64},
    {"string", UNSUPPORTED},
    {"bool", PT_BOOL},
    {"float16", PT_F16},
    {"float64", PT_F64},
    {"uint32", PT_U32},
    {"uint64", PT_U64},
    {"complex64", UNSUPPORTED},
    {"complex128", UNSUPPORTED},
    {"bfloat16", PT_BF16},
    {"float8e4m3fn", UNSUPPORTED},
    {"float8e4m3fnuz", UNSUPPORTED},
    {"float8e5m2", UNSUPPORTED},
    {"float8e5m2fnuz", UNSUPPORTED},
    {"uint4", PT_U4},
    {"int4", PT_I4},
    {"float4e2m1", UNSUPPORTED},
    {"float8e8m0", UNSUPPORTED},
    {"uint2", UNSUPPORTED},
    {"int2", UNSUPPORTED},
    {"float6e2m3", UNSUPPORTED},
    {"float6e3m2", UNSUPPORTED},
};

pt_type pt_onnx_element_type(pt_context *ctx, int64_t code, const char *what) {
  if (code < 0 || code >= PT_COUNT(element_types))
    pt_fail(ctx, "%s has the unknown element type %" PRId64, what, code);
  if (element_types[code].type == UNSUPPORTED)
    pt_fail(ctx, "%s has element type %s, which is not supported", what, element_types[code].name);
  return (pt_type)element_types[code].type;
}

int pt_onnx_element_number(pt_type type) {
  assert(type != PT_INDEX);
  int code = 0;
  while (element_types[code].type != (int)type)
    code++;
  return code;
}

pt_onnx_stored pt_onnx_unpack_tensor(pt_context *ctx, pt_bytes bytes) {
  pt_span_list raw = {0};
  pt_onnx_stored stored = {
      .proto = pt_onnx_unpack(ctx, &onnx__tensor__descriptor, bytes, "raw_data", &raw)};
  if (!stored.proto)
    pt_fail(ctx, "a tensor is damaged: it is not a valid ONNX TensorProto");
  if (raw.count > 0)
    stored.raw = raw.items[raw.count - 1];
  pt_free(ctx, raw.items);
  return stored;
}

static pt_shape read_shape(pt_context *ctx, size_t rank, const int64_t *dims, pt_type type) {
  pt_shape shape = {0};
  for (size_t i = 0; i < rank; i++)
    pt_shape_append(ctx, &shape, dims[i]);
  pt_shape_check(ctx, shape, type);
  return shape;
}

static pt_bytes low_bytes_of(pt_context *ctx, const void *items, size_t count, size_t item_bytes,
                             size_t kept_bytes) {
  if (item_bytes == kept_bytes)
    return (pt_bytes){items, count * item_bytes};
  uint8_t *data = pt_alloc(ctx, count, kept_bytes);
  for (size_t i = 0; i < count; i++)
    memcpy(data + i * kept_bytes, (const uint8_t *)items + i * item_bytes, kept_bytes);
  return (pt_bytes){data, count * kept_bytes};
}

/* The typed fields hold small types' bits in wider integers. This gives them as raw data. */
static pt_bytes typed_data(pt_context *ctx, const Onnx__Tensor *proto, pt_type type) {
  size_t size = (size_t)pt_type_bytes(type);
  switch (type) {
  case PT_F32:
    return low_bytes_of(ctx, proto->floats, proto->n_floats, sizeof(float), size);
  case PT_F64:
    return low_bytes_of(ctx, proto->doubles, proto->n_doubles, sizeof(double), size);
  case PT_I64:
    return low_bytes_of(ctx, proto->int64s, proto->n_int64s, sizeof(int64_t), size);
  case PT_U32:
  case PT_U64:
    return low_bytes_of(ctx, proto->uint64s, proto->n_uint64s, sizeof(uint64_t), size);
  default:
    return low_bytes_of(ctx, proto->int32s, proto->n_int32s, sizeof(int32_t), size);
  }
}

pt_array pt_onnx_read_tensor(pt_onnx_storage *storage, pt_onnx_stored stored) {
  pt_context *ctx = storage->ctx;
  const Onnx__Tensor *proto = stored.proto;
  const char *what = pt_format(ctx, "tensor '%s'", proto->name);
  pt_array array = {.name = proto->name[0] ? proto->name : NULL,
                    .type = pt_onnx_element_type(ctx, proto->element, what)};
  array.shape = read_shape(ctx, proto->n_dims, proto->dims, array.type);
  if (proto->has_segment)
    pt_fail(ctx, "%s is stored in segments, which is not supported", what);

  int64_t count = pt_shape_count(array.shape);
  size_t size = (size_t)pt_bytes_in_file(array.type, count);
  pt_bytes raw = stored.raw;
  if (proto->location == LOCATION_EXTERNAL)
    raw = pt_onnx_external_data(storage, proto, size);
  else if (raw.size == 0)
    raw = typed_data(ctx, proto, array.type);
  if (raw.size != size)
    pt_fail(ctx, "%s is %s%s and needs %zu bytes of data, but has %zu", what,
            pt_type_name(array.type), pt_shape_text(ctx, array.shape), size, raw.size);
  array.data = pt_unpack_elements(ctx, array.type, raw.data, count);
  pt_free(ctx, what);
  return array;
}

/* Indices are either row-major positions, or one row of coordinates for each value. */
static int64_t sparse_position(pt_context *ctx, pt_array indices, pt_shape shape, int64_t entry) {
  pt_shape extents = indices.shape.rank == 1 ? PT_SHAPE(pt_shape_count(shape)) : shape;
  int64_t position = 0;
  for (int i = 0; i < extents.rank; i++) {
    int64_t at = pt_scalar_read(indices.type, indices.data, entry * extents.rank + i).i;
    if (at < 0 || at >= extents.dims[i])
      pt_fail(ctx, "a sparse tensor of shape %s has the index %" PRId64, pt_shape_text(ctx, shape),
              at);
    position = position * extents.dims[i] + at;
  }
  return position;
}

pt_array pt_onnx_read_sparse(pt_onnx_storage *storage, const Onnx__SparseTensor *sparse) {
  pt_context *ctx = storage->ctx;
  pt_array values =
      pt_onnx_read_tensor(storage, pt_onnx_unpack_tensor(ctx, pt_onnx_bytes(sparse->values)));
  pt_array dense = values;
  dense.shape = read_shape(ctx, sparse->n_dims, sparse->dims, values.type);
  int64_t count = pt_shape_count(values.shape), size = pt_type_bytes(values.type);
  if (pt_shape_count(dense.shape) * size > PT_MAX_FOLDED_BYTES)
    pt_fail(ctx, "a sparse tensor of shape %s is beyond the limit of %d bytes",
            pt_shape_text(ctx, dense.shape), PT_MAX_FOLDED_BYTES);
  char *data = pt_alloc(ctx, (size_t)pt_shape_count(dense.shape), (size_t)size);
  dense.data = data;
  if (count == 0)
    return dense;

  pt_array indices =
      pt_onnx_read_tensor(storage, pt_onnx_unpack_tensor(ctx, pt_onnx_bytes(sparse->indices)));
  if (pt_type_is_float(indices.type) ||
      !(pt_shape_equal(indices.shape, PT_SHAPE(count)) ||
        pt_shape_equal(indices.shape, PT_SHAPE(count, dense.shape.rank))))
    pt_fail(ctx, "a sparse tensor has %" PRId64 " values, but indices of %s%s", count,
            pt_type_name(indices.type), pt_shape_text(ctx, indices.shape));
  for (int64_t i = 0; i < count; i++)
    memcpy(data + sparse_position(ctx, indices, dense.shape, i) * size,
           (const char *)values.data + i * size, (size_t)size);
  return dense;
}

pt_array pt_read_tensor_proto(pt_context *ctx, pt_bytes bytes) {
  return pt_onnx_read_tensor(&(pt_onnx_storage){.ctx = ctx}, pt_onnx_unpack_tensor(ctx, bytes));
}
