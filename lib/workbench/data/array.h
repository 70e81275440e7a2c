/* Tensors with their elements in memory, as files hold them: reading, reordering and converting. */
#ifndef PT_WORKBENCH_DATA_ARRAY_H
#define PT_WORKBENCH_DATA_ARRAY_H

#include "import/import.h"

size_t pt_array_bytes(pt_array array);
pt_scalar pt_array_element(pt_array array, int64_t index);
/* As the nearest double. */
double pt_array_number(pt_array array, int64_t index);
/* In type, shape and every bit. */
bool pt_arrays_equal(pt_array a, pt_array b);
/* Which of `count` elements, `stride` apart, is the first largest. A NaN is below any number. */
int64_t pt_largest_of(pt_array array, int64_t first, int64_t count, int64_t stride);
/* For messages: "[0,3,2]". */
const char *pt_position_text(pt_context *ctx, pt_shape shape, int64_t index);
/* Whether they differ only in leading dimensions of 1, such as a batch axis. */
bool pt_shapes_agree(pt_shape a, pt_shape b);
pt_shape pt_without_ones(pt_shape shape);
pt_shape pt_axes_from(pt_shape shape, int first);

pt_array pt_array_cast(pt_context *ctx, pt_array array, pt_type type);
/* Axis i of the result is axis order[i] of the array. */
pt_array pt_array_transpose(pt_context *ctx, pt_array array, const int *order);
/* The same for the last `rank` axes, such as those of each array in a stack. */
pt_array pt_array_transpose_last(pt_context *ctx, pt_array array, const int *order, int rank);
/* The reverse of pt_array_transpose. */
pt_array pt_array_untranspose(pt_context *ctx, pt_array array, const int *order);
/* The first `count` entries along the axis. */
pt_array pt_array_head(pt_context *ctx, pt_array array, int axis, int64_t count);
/* Along a new first axis. Arrays that are shorter than others are filled up with zeros. */
pt_array pt_array_stack(pt_context *ctx, const pt_array *arrays, int count);
/* To float64, and back with rounding and saturation. */
pt_array pt_array_dequantize(pt_context *ctx, pt_array array, pt_quantization quantization);
pt_array pt_array_quantize(pt_context *ctx, pt_array array, pt_quantization quantization,
                           pt_type type);

#endif
