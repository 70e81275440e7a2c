/* Tensors that come from files, or go to them. */
#ifndef PT_WORKBENCH_DATA_ARRAY_H
#define PT_WORKBENCH_DATA_ARRAY_H

#include "import/import.h"

typedef struct {
  const char *path;
  pt_array array;
  bool is_raw; /* bytes, which only the model can give a type and a shape */
} pt_data_file;

typedef PT_LIST(pt_data_file) pt_data_files;

/* .npy by its content, .pb by its name, and anything else raw, unless it is plainly text, a
 * picture, a recording or an archive. */
pt_data_file pt_read_data_file(pt_context *ctx, const char *path);
/* [NAME=]FILE. The array has that name or none, whatever the file says. */
pt_data_file pt_read_data_argument(pt_context *ctx, const char *text);

bool pt_is_npy(pt_bytes bytes);
pt_array pt_read_npy(pt_context *ctx, pt_bytes bytes);
/* Types that NumPy lacks are widened. */
pt_bytes pt_write_npy(pt_context *ctx, pt_array array);

size_t pt_array_bytes(pt_array array);
pt_scalar pt_array_element(pt_array array, int64_t index);
/* As the nearest double. */
double pt_array_number(pt_array array, int64_t index);
/* For messages: "[0,3,2]". */
const char *pt_position_text(pt_context *ctx, pt_shape shape, int64_t index);
/* Whether they differ only in leading dimensions of 1, such as a batch axis. */
bool pt_shapes_agree(pt_shape a, pt_shape b);

pt_array pt_array_cast(pt_context *ctx, pt_array array, pt_type type);
/* Axis i of the result is axis order[i] of the array. */
pt_array pt_array_transpose(pt_context *ctx, pt_array array, const int *order);
/* The reverse of that. */
pt_array pt_array_untranspose(pt_context *ctx, pt_array array, const int *order);
/* The first `count` entries along the axis. */
pt_array pt_array_head(pt_context *ctx, pt_array array, int axis, int64_t count);
/* To float64, and back with rounding and saturation. */
pt_array pt_array_dequantize(pt_context *ctx, pt_array array, pt_quantization quantization);
pt_array pt_array_quantize(pt_context *ctx, pt_array array, pt_quantization quantization,
                           pt_type type);

#endif
