/* Element types, their values, and shapes. */
#ifndef PT_GRAPH_TYPE_H
#define PT_GRAPH_TYPE_H

#include "support/context.h"
#include "support/limits.h"

/* In the compiler's memory, bool and the 4-bit types take one byte an element. */
typedef enum {
  PT_BOOL,
  PT_I4,
  PT_U4,
  PT_I8,
  PT_U8,
  PT_I16,
  PT_U16,
  PT_I32,
  PT_U32,
  PT_I64,
  PT_U64,
  PT_F16,
  PT_BF16,
  PT_F32,
  PT_F64,
  PT_INDEX, /* in expressions only: a 32-bit position that never wraps, so algebra applies */
} pt_type;

/* `i` for integers and bool (u64 as its bits), `f` for every float type. */
typedef union {
  int64_t i;
  double f;
} pt_scalar;

/* Holds every i64 and u64, and their sums and differences. */
typedef __int128 pt_int128;

const char *pt_type_name(pt_type type);
/* As users write it: "int8", "float32". */
const char *pt_type_spelling(pt_type type);
int pt_type_bits(pt_type type);
int pt_type_bytes(pt_type type);
bool pt_type_is_float(pt_type type);
bool pt_type_is_half(pt_type type);   /* f16 or bf16 */
bool pt_type_is_signed(pt_type type); /* floats included */

/* `data` is little-endian and need not be aligned. */
pt_scalar pt_scalar_read(pt_type type, const void *data, int64_t index);
void pt_scalar_write(pt_type type, void *data, int64_t index, pt_scalar value);
/* The nearest double, which is not exact for an integer past 2^53. */
double pt_scalar_number(pt_type type, pt_scalar value);
pt_int128 pt_scalar_integer(pt_type type, pt_scalar value);
/* An integer in full, or a float to so many significant digits. */
const char *pt_scalar_text(pt_context *ctx, pt_type type, pt_scalar value, int digits);

/* Integers wrap, floats round to nearest even; float to integer truncates and saturates, with 0 for
 * NaN; anything but zero is true. */
pt_scalar pt_scalar_cast(pt_type from, pt_scalar value, pt_type to);

typedef struct {
  int rank;
  int64_t dims[PT_MAX_RANK]; /* row-major; 0 is allowed */
} pt_shape;

/* PT_SHAPE(1, 3, 8) */
#define PT_SHAPE(...) ((pt_shape){PT_COUNT(((int64_t[]){__VA_ARGS__})), {__VA_ARGS__}})

/* Of a shape that pt_shape_check accepts, as every tensor's is. */
int64_t pt_shape_count(pt_shape shape);
void pt_shape_strides(pt_shape shape, int64_t strides[PT_MAX_RANK]); /* in elements */
bool pt_shape_equal(pt_shape a, pt_shape b);
const char *pt_shape_text(pt_context *ctx, pt_shape shape); /* [1,3,8] */

/* These fail past the limits, on a negative dimension and on shapes that do not broadcast. */
void pt_shape_check(pt_context *ctx, pt_shape shape, pt_type type);
void pt_shape_append(pt_context *ctx, pt_shape *shape, int64_t dim);
pt_shape pt_insert_axis(pt_context *ctx, pt_shape shape, int axis, int64_t extent);
pt_shape pt_shape_broadcast(pt_context *ctx, pt_shape a, pt_shape b);

#endif
