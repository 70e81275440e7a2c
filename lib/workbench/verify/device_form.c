#include "workbench/verify/device_form.h"

#include <math.h>

pt_array pt_unpack(pt_context *ctx, const pt_tensor *tensor, pt_bytes bytes) {
  pt_array array = {.type = tensor->type, .shape = tensor->shape, .data = bytes.data};
  int bits = tensor->packed_bits;
  if (!bits)
    return array;
  void *data = pt_alloc(ctx, pt_array_bytes(array), 1);
  int sign = tensor->range.low < 0 ? 1 << (bits - 1) : 0;
  for (int64_t i = 0, count = pt_tensor_count(tensor); i < count; i++) {
    int field = bytes.data[i * bits / 8] >> (i * bits % 8) & ((1 << bits) - 1);
    pt_scalar_write(tensor->type, data, i, (pt_scalar){.i = (field ^ sign) - sign});
  }
  array.data = data;
  return array;
}

static pt_scalar bound_of(const pt_tensor *tensor, bool is_upper) {
  pt_range range = tensor->range;
  if (pt_type_is_float(tensor->type))
    return (pt_scalar){.f = is_upper ? range.high : range.low};
  return (pt_scalar){.i = (int64_t)(is_upper ? pt_range_most(range) : pt_range_least(range))};
}

pt_bytes pt_pack(pt_context *ctx, const pt_tensor *tensor, pt_array array) {
  pt_range range = tensor->range;
  int bits = tensor->packed_bits;
  uint8_t *data = pt_alloc(ctx, (size_t)pt_tensor_bytes(tensor), 1);
  for (int64_t i = 0, count = pt_tensor_count(tensor); i < count; i++) {
    pt_scalar given = pt_array_element(array, i);
    pt_range number = pt_scalar_range(array.type, given);
    pt_scalar value = pt_scalar_cast(array.type, given, tensor->type);
    if (pt_range_is_below(range, number))
      value = bound_of(tensor, true);
    else if (pt_range_is_below(number, range) || (isnan(number.low) && pt_range_is_finite(range)))
      value = bound_of(tensor, false);
    if (bits)
      data[i * bits / 8] |= (uint8_t)((value.i & ((1 << bits) - 1)) << (i * bits % 8));
    else
      pt_scalar_write(tensor->type, data, i, value);
  }
  return (pt_bytes){.data = data, .size = (size_t)pt_tensor_bytes(tensor)};
}

/* The position among all elements of the one at `index` among those that are kept. */
static int64_t position_of(const pt_source *source, int64_t index) {
  int64_t kept_count = pt_tensor_count(source->kept_channels);
  return index / kept_count * source->channel_count +
         ((const int32_t *)source->kept_channels->data)[index % kept_count];
}

pt_array pt_from_model_layout(pt_context *ctx, pt_array array, const pt_source *source,
                              pt_shape shape) {
  array.shape = source->shape;
  array = pt_array_transpose(ctx, array, source->order);
  array.shape = shape;
  if (!source->kept_channels)
    return array;
  void *kept = pt_alloc(ctx, pt_array_bytes(array), 1);
  for (int64_t i = 0, count = pt_shape_count(shape); i < count; i++)
    pt_scalar_write(array.type, kept, i,
                    pt_scalar_read(array.type, array.data, position_of(source, i)));
  array.data = kept;
  return array;
}

pt_array pt_to_model_layout(pt_context *ctx, pt_array array, const pt_source *source) {
  int64_t count = pt_shape_count(array.shape);
  array.name = source->name;
  array.shape = source->shape;
  for (int i = 0; i < source->shape.rank; i++)
    array.shape.dims[i] = source->shape.dims[source->order[i]];
  if (source->kept_channels) {
    void *all = pt_alloc(ctx, pt_array_bytes(array), 1);
    for (int64_t i = 0; i < count; i++)
      pt_scalar_write(array.type, all, position_of(source, i),
                      pt_scalar_read(array.type, array.data, i));
    array.data = all;
  }
  return pt_array_untranspose(ctx, array, source->order);
}
