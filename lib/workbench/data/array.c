#include "workbench/data/array.h"

#include "support/arithmetic.h"

#include <math.h>
#include <string.h>

size_t pt_array_bytes(pt_array array) {
  return (size_t)(pt_shape_count(array.shape) * pt_type_bytes(array.type));
}

pt_scalar pt_array_element(pt_array array, int64_t index) {
  return pt_scalar_read(array.type, array.data, index);
}

double pt_array_number(pt_array array, int64_t index) {
  return pt_scalar_number(array.type, pt_array_element(array, index));
}

bool pt_arrays_equal(pt_array a, pt_array b) {
  return a.type == b.type && pt_shape_equal(a.shape, b.shape) &&
         (pt_array_bytes(a) == 0 || memcmp(a.data, b.data, pt_array_bytes(a)) == 0);
}

/* As doubles, large integers that differ could seem equal. */
static bool is_greater(pt_array array, int64_t index, int64_t other) {
  pt_scalar a = pt_array_element(array, index), b = pt_array_element(array, other);
  if (pt_type_is_float(array.type))
    return a.f > b.f || (isnan(b.f) && !isnan(a.f));
  return pt_scalar_integer(array.type, a) > pt_scalar_integer(array.type, b);
}

int64_t pt_largest_of(pt_array array, int64_t first, int64_t count, int64_t stride) {
  int64_t best = 0;
  for (int64_t i = 1; i < count; i++)
    if (is_greater(array, first + i * stride, first + best * stride))
      best = i;
  return best;
}

const char *pt_position_text(pt_context *ctx, pt_shape shape, int64_t index) {
  pt_shape position = shape;
  for (int axis = shape.rank - 1; axis >= 0; axis--) {
    position.dims[axis] = index % shape.dims[axis];
    index /= shape.dims[axis];
  }
  return pt_shape_text(ctx, position);
}

/* Counted from 1 for the last. Before the first, every dimension is 1. */
static int64_t dim_from_end(pt_shape shape, int place) {
  return place <= shape.rank ? shape.dims[shape.rank - place] : 1;
}

bool pt_shapes_agree(pt_shape a, pt_shape b) {
  for (int i = 1; i <= a.rank || i <= b.rank; i++)
    if (dim_from_end(a, i) != dim_from_end(b, i))
      return false;
  return true;
}

pt_shape pt_without_ones(pt_shape shape) {
  pt_shape rest = {0};
  for (int axis = 0; axis < shape.rank; axis++)
    if (shape.dims[axis] != 1)
      rest.dims[rest.rank++] = shape.dims[axis];
  return rest;
}

pt_shape pt_axes_from(pt_shape shape, int first) {
  pt_shape rest = {0};
  for (int axis = first; axis < shape.rank; axis++)
    rest.dims[rest.rank++] = shape.dims[axis];
  return rest;
}

/* An array like `model`, and the memory to fill it through. */
static void *allocate(pt_context *ctx, pt_array *model) {
  void *data = pt_alloc(ctx, pt_array_bytes(*model), 1);
  model->data = data;
  return data;
}

pt_array pt_array_cast(pt_context *ctx, pt_array array, pt_type type) {
  if (array.type == type)
    return array;
  pt_array result = {.name = array.name, .type = type, .shape = array.shape};
  void *data = allocate(ctx, &result);
  for (int64_t i = 0, count = pt_shape_count(array.shape); i < count; i++)
    pt_scalar_write(type, data, i,
                    pt_scalar_cast(array.type, pt_scalar_read(array.type, array.data, i), type));
  return result;
}

/* Element [i, j, ...] of the result is the array's element i * strides[0] + j * strides[1]... */
static pt_array gather(pt_context *ctx, pt_array array, pt_shape shape, const int64_t *strides) {
  pt_array result = {.name = array.name, .type = array.type, .shape = shape};
  char *data = allocate(ctx, &result);
  int64_t element_bytes = pt_type_bytes(array.type), at[PT_MAX_RANK] = {0}, from = 0;
  for (int64_t i = 0, count = pt_shape_count(shape); i < count; i++) {
    memcpy(data + i * element_bytes, (const char *)array.data + from * element_bytes,
           (size_t)element_bytes);
    for (int axis = shape.rank - 1; axis >= 0; axis--) {
      from += strides[axis];
      if (++at[axis] < shape.dims[axis])
        break;
      from -= strides[axis] * at[axis];
      at[axis] = 0;
    }
  }
  return result;
}

pt_array pt_array_transpose(pt_context *ctx, pt_array array, const int *order) {
  int64_t old_strides[PT_MAX_RANK], strides[PT_MAX_RANK];
  pt_shape shape = array.shape;
  bool moves = false;
  pt_shape_strides(array.shape, old_strides);
  for (int i = 0; i < shape.rank; i++) {
    shape.dims[i] = array.shape.dims[order[i]];
    strides[i] = old_strides[order[i]];
    moves |= order[i] != i;
  }
  return moves ? gather(ctx, array, shape, strides) : array;
}

pt_array pt_array_transpose_last(pt_context *ctx, pt_array array, const int *order, int rank) {
  int whole_order[PT_MAX_RANK] = {0}, first = array.shape.rank - rank;
  for (int axis = 0; axis < array.shape.rank; axis++)
    whole_order[axis] = axis < first ? axis : first + order[axis - first];
  return pt_array_transpose(ctx, array, whole_order);
}

pt_array pt_array_untranspose(pt_context *ctx, pt_array array, const int *order) {
  int inverse[PT_MAX_RANK] = {0};
  for (int i = 0; i < array.shape.rank; i++)
    inverse[order[i]] = i;
  return pt_array_transpose(ctx, array, inverse);
}

pt_array pt_array_head(pt_context *ctx, pt_array array, int axis, int64_t count) {
  int64_t strides[PT_MAX_RANK];
  pt_shape shape = array.shape;
  pt_shape_strides(shape, strides);
  shape.dims[axis] = count;
  return gather(ctx, array, shape, strides);
}

/* Copies an array to the start of each axis of a larger one. */
static void place(pt_array array, pt_shape larger, char *data) {
  int64_t element_bytes = pt_type_bytes(array.type), strides[PT_MAX_RANK];
  pt_shape_strides(larger, strides);
  for (int64_t i = 0, count = pt_shape_count(array.shape); i < count; i++) {
    int64_t to = 0, rest = i;
    for (int axis = array.shape.rank - 1; axis >= 0; axis--) {
      to += rest % array.shape.dims[axis] * strides[axis];
      rest /= array.shape.dims[axis];
    }
    memcpy(data + to * element_bytes, (const char *)array.data + i * element_bytes,
           (size_t)element_bytes);
  }
}

pt_array pt_array_stack(pt_context *ctx, const pt_array *arrays, int count) {
  pt_array one = arrays[0];
  for (int i = 1; i < count; i++)
    for (int axis = 0; axis < one.shape.rank; axis++)
      one.shape.dims[axis] = pt_max64(one.shape.dims[axis], arrays[i].shape.dims[axis]);
  pt_array stack = one;
  stack.shape = pt_insert_axis(ctx, one.shape, 0, count);
  char *data = allocate(ctx, &stack);
  size_t size_bytes = pt_array_bytes(one);
  for (int i = 0; i < count && size_bytes > 0; i++) {
    if (pt_shape_equal(arrays[i].shape, one.shape))
      memcpy(data + (size_t)i * size_bytes, arrays[i].data, size_bytes);
    else
      place(arrays[i], one.shape, data + (size_t)i * size_bytes);
  }
  return stack;
}

/* How many elements in a row share a scale. */
static int64_t scale_run(pt_shape shape, pt_quantization quantization) {
  int64_t run = 1;
  for (int axis = quantization.axis + 1; quantization.count > 1 && axis < shape.rank; axis++)
    run *= shape.dims[axis];
  return run;
}

pt_array pt_array_dequantize(pt_context *ctx, pt_array array, pt_quantization quantization) {
  pt_array result = {.name = array.name, .type = PT_F64, .shape = array.shape};
  double *reals = allocate(ctx, &result);
  int64_t run = scale_run(array.shape, quantization);
  for (int64_t i = 0, count = pt_shape_count(array.shape); i < count; i++) {
    int64_t which = i / run % quantization.count;
    reals[i] = (pt_array_number(array, i) - (double)quantization.zeros[which]) *
               quantization.scales[which];
  }
  return result;
}

pt_array pt_array_quantize(pt_context *ctx, pt_array array, pt_quantization quantization,
                           pt_type type) {
  pt_array result = {.name = array.name, .type = type, .shape = array.shape};
  void *data = allocate(ctx, &result);
  int64_t run = scale_run(array.shape, quantization);
  for (int64_t i = 0, count = pt_shape_count(array.shape); i < count; i++) {
    int64_t which = i / run % quantization.count;
    double steps = (double)pt_array_number(array, i) / quantization.scales[which];
    pt_scalar stored = {.f = nearbyint(steps) + (double)quantization.zeros[which]};
    pt_scalar_write(type, data, i, pt_scalar_cast(PT_F64, stored, type));
  }
  return result;
}
