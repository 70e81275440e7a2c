#include "graph/type.h"

#include <stdio.h>
#include <string.h>

int64_t pt_shape_count(pt_shape shape) {
  int64_t count = 1;
  for (int i = 0; i < shape.rank; i++)
    count *= shape.dims[i];
  return count;
}

void pt_shape_strides(pt_shape shape, int64_t strides[PT_MAX_RANK]) {
  int64_t stride = 1;
  for (int i = shape.rank - 1; i >= 0; i--) {
    strides[i] = stride;
    stride *= shape.dims[i];
  }
}

bool pt_shape_equal(pt_shape a, pt_shape b) {
  return a.rank == b.rank && memcmp(a.dims, b.dims, (size_t)a.rank * sizeof a.dims[0]) == 0;
}

const char *pt_shape_text(pt_context *ctx, pt_shape shape) {
  char text[PT_MAX_RANK * sizeof ",-9223372036854775808"] = "";
  size_t used = 0;
  for (int i = 0; i < shape.rank; i++)
    used += (size_t)snprintf(text + used, sizeof text - used, "%s%" PRId64, i ? "," : "",
                             shape.dims[i]);
  return pt_format(ctx, "[%s]", text);
}

static void check_rank(pt_context *ctx, int rank) {
  if (rank < 0 || rank > PT_MAX_RANK)
    pt_fail(ctx, "a tensor has rank %d; the limit is %d", rank, PT_MAX_RANK);
}

void pt_shape_check(pt_context *ctx, pt_shape shape, pt_type type) {
  check_rank(ctx, shape.rank);
  int64_t size_bytes = pt_type_bytes(type);
  for (int i = 0; i < shape.rank; i++) {
    if (shape.dims[i] < 0)
      pt_fail(ctx, "shape %s has a negative dimension", pt_shape_text(ctx, shape));
    /* An empty tensor's other dimensions still give strides, so they are bounded too. */
    if (shape.dims[i] > PT_MAX_TENSOR_BYTES / size_bytes)
      pt_fail(ctx, "a tensor of %s%s is beyond the limit of %d bytes", pt_type_name(type),
              pt_shape_text(ctx, shape), PT_MAX_TENSOR_BYTES);
    size_bytes *= shape.dims[i] ? shape.dims[i] : 1;
  }
}

void pt_shape_append(pt_context *ctx, pt_shape *shape, int64_t dim) {
  check_rank(ctx, shape->rank + 1);
  shape->dims[shape->rank++] = dim;
}

pt_shape pt_insert_axis(pt_context *ctx, pt_shape shape, int axis, int64_t extent) {
  pt_shape result = {0};
  for (int i = 0; i <= shape.rank; i++) {
    if (i == axis)
      pt_shape_append(ctx, &result, extent);
    if (i < shape.rank)
      pt_shape_append(ctx, &result, shape.dims[i]);
  }
  return result;
}

pt_shape pt_shape_broadcast(pt_context *ctx, pt_shape a, pt_shape b) {
  pt_shape result = a.rank >= b.rank ? a : b, shorter = a.rank >= b.rank ? b : a;
  for (int i = 0; i < shorter.rank; i++) {
    int64_t *dim = &result.dims[result.rank - shorter.rank + i];
    if (*dim == 1)
      *dim = shorter.dims[i];
    else if (shorter.dims[i] != 1 && shorter.dims[i] != *dim)
      pt_fail(ctx, "shapes %s and %s do not broadcast", pt_shape_text(ctx, a),
              pt_shape_text(ctx, b));
  }
  return result;
}
