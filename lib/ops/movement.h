/* Operators that only move elements. Each is a rule that loads its input at a computed index, so
 * fusion can often put it inside its reader, and nothing is copied.
 *
 * Axes are already non-negative; each function checks the rest of its arguments and fails with the
 * numbers. The result keeps a per-tensor quantization. */
#ifndef PT_OPS_MOVEMENT_H
#define PT_OPS_MOVEMENT_H

#include "ops/shape.h"

/* A tensor of x's type from `rule`, which only picks elements; or from x[from]. */
pt_tensor *pt_moved(pt_tensor *x, pt_shape shape, pt_expr *rule);
pt_tensor *pt_reindex(pt_tensor *x, pt_shape shape, pt_index from);
/* An integer as a position, where a negative one counts from the end. */
pt_expr *pt_from_either_end(pt_expr *index, int64_t extent);

/* Axis i of the result is axis order[i] of x. */
pt_tensor *pt_transpose(pt_tensor *x, const int *order);
pt_tensor *pt_move_axis(pt_tensor *x, int from, int to);
/* Swaps the last two axes, if asked to and there are two. */
pt_tensor *pt_transposed_if(pt_tensor *x, bool transpose);
/* As pt_cast; x itself if it has that type. */
pt_tensor *pt_convert(pt_tensor *x, pt_type type);
pt_tensor *pt_expand(pt_tensor *x, pt_shape shape);
/* result[i] = x[start + i * step] on each axis; `step` may be NULL, for ones. */
pt_tensor *pt_slice(pt_tensor *x, const int64_t *start, const int64_t *step, pt_shape shape);
pt_tensor *pt_slice_axis(pt_tensor *x, int axis, int64_t start, int64_t length);
pt_tensor *pt_concat(pt_tensor *const *parts, int count, int axis);
/* Joins along a new axis; and takes one such part out again. */
pt_tensor *pt_stack(pt_tensor *const *parts, int count, int axis);
pt_tensor *pt_unstack(pt_tensor *x, int axis, int64_t position);
/* Consecutive parts, which must cover the axis. */
pt_tensor **pt_split(pt_tensor *x, int axis, const int64_t *sizes, int count);
pt_tensor *pt_repeat(pt_tensor *x, const int64_t *repeats);

/* Negative indices count from the end. The first `batch_rank` axes are common to both. */
pt_tensor *pt_gather(pt_tensor *x, pt_tensor *indices, int axis, int batch_rank);
pt_tensor *pt_gather_nd(pt_tensor *x, pt_tensor *indices, int batch_rank);
/* Its shape, and over that shape's axes the place in x, which is also where a scatter writes. */
pt_shape pt_gathered_nd_shape(const pt_tensor *x, const pt_tensor *indices, int batch_rank);
pt_index pt_gathered_nd_index(const pt_tensor *x, pt_tensor *indices, int batch_rank);

/* Reverses the start of each sequence: as many steps as `lengths` gives for its batch. */
pt_tensor *pt_reverse_sequences(pt_tensor *x, pt_tensor *lengths, int time_axis, int batch_axis);

/* An image of rank 4, whose channels are spread over square blocks of pixels or gathered from them.
 * With blocks of size 2, a pixel of 8 channels becomes 2 x 2 pixels of 2 channels:
 *
 *   a b c d e f g h   ->   ab cd      or, channel-major,   ae bf
 *                          ef gh                           cg dh */
typedef struct {
  int64_t size;
  pt_layout layout;
  bool is_channel_major; /* only with channels first */
} pt_pixel_blocks;

pt_tensor *pt_depth_to_space(pt_tensor *x, pt_pixel_blocks blocks);
pt_tensor *pt_space_to_depth(pt_tensor *x, pt_pixel_blocks blocks);

typedef enum {
  PT_PAD_CONSTANT,
  PT_PAD_EDGE,
  PT_PAD_REFLECT,
  PT_PAD_SYMMETRIC,
  PT_PAD_WRAP
} pt_pad_mode;

/* Negative amounts crop. `value` serves PT_PAD_CONSTANT. */
pt_tensor *pt_pad(pt_tensor *x, const int64_t *before, const int64_t *after, pt_pad_mode mode,
                  pt_expr *value);

#endif
