/* Between the channels of one pixel and a square block of pixels.
 *
 * With channels last, each row of a block lies in one piece on both sides, so the operator only
 * swaps two axes of a view. That needs no division: on cortex-m4 and gap8, 3,072 elements took 35
 * to 76% of the time of a single rule. With channels first it is a single rule of rank 4, because
 * the layout pass has yet to reorder the axes, and a view would stand in its way. */
#include "ops/movement.h"

static int channel_axis(pt_pixel_blocks blocks) {
  return blocks.layout == PT_LAYOUT_CHANNELS_LAST ? 3 : 1;
}
static int row_axis(pt_pixel_blocks blocks) {
  return blocks.layout == PT_LAYOUT_CHANNELS_LAST ? 1 : 2;
}

static bool divides(int64_t divisor, int64_t extent) {
  return divisor >= 1 && divisor <= INT16_MAX && extent % divisor == 0;
}

static _Noreturn void refuse(const pt_tensor *x, pt_pixel_blocks blocks) {
  pt_context *ctx = x->graph->ctx;
  pt_fail(ctx, "blocks of %" PRId64 " do not divide the shape %s", blocks.size,
          pt_shape_text(ctx, x->shape));
}

/* Sees x as `parts`, swaps the two axes before the last, and gives the result its shape. */
static pt_tensor *swap_block_rows(pt_tensor *x, pt_shape parts, pt_shape shape) {
  return pt_view(pt_transpose(pt_view(x, parts), (int[]){0, 1, 3, 2, 4}), shape);
}

pt_tensor *pt_depth_to_space(pt_tensor *x, pt_pixel_blocks blocks) {
  int channel = channel_axis(blocks), row = row_axis(blocks), column = row + 1;
  int64_t size = blocks.size;
  pt_shape shape = x->shape;
  if (!divides(size, shape.dims[channel]) || !divides(size, shape.dims[channel] / size))
    refuse(x, blocks);
  shape.dims[channel] /= size * size;
  shape.dims[row] *= size;
  shape.dims[column] *= size;
  if (blocks.layout == PT_LAYOUT_CHANNELS_LAST) {
    const int64_t *dims = x->shape.dims;
    return swap_block_rows(x, PT_SHAPE(dims[0], dims[1], dims[2], size, dims[3] / size), shape);
  }

  pt_index from = pt_axes(x->graph, shape);
  pt_expr *pixel = pt_add(pt_affine(pt_with(PT_OP_REM, from.at[row], size), size, 0),
                          pt_with(PT_OP_REM, from.at[column], size));
  if (blocks.is_channel_major)
    from.at[channel] = pt_add(pt_affine(from.at[channel], size * size, 0), pixel);
  else
    from.at[channel] = pt_add(pt_affine(pixel, shape.dims[channel], 0), from.at[channel]);
  from.at[row] = pt_with(PT_OP_DIV, from.at[row], size);
  from.at[column] = pt_with(PT_OP_DIV, from.at[column], size);
  return pt_reindex(x, shape, from);
}

pt_tensor *pt_space_to_depth(pt_tensor *x, pt_pixel_blocks blocks) {
  int channel = channel_axis(blocks), row = row_axis(blocks), column = row + 1;
  int64_t size = blocks.size, channels = x->shape.dims[channel];
  pt_shape shape = x->shape;
  if (!divides(size, shape.dims[row]) || !divides(size, shape.dims[column]))
    refuse(x, blocks);
  shape.dims[channel] *= size * size;
  shape.dims[row] /= size;
  shape.dims[column] /= size;
  if (blocks.layout == PT_LAYOUT_CHANNELS_LAST) {
    const int64_t *dims = shape.dims;
    return swap_block_rows(x, PT_SHAPE(dims[0], dims[1], size, dims[2], size * channels), shape);
  }

  pt_index from = pt_axes(x->graph, shape);
  pt_shape depth =
      blocks.is_channel_major ? PT_SHAPE(channels, size, size) : PT_SHAPE(size, size, channels);
  pt_index parts = pt_unflatten_index(depth, from.at[channel]);
  pt_expr **in_block = blocks.is_channel_major ? &parts.at[1] : &parts.at[0];
  from.at[channel] = blocks.is_channel_major ? parts.at[0] : parts.at[2];
  from.at[row] = pt_add(pt_affine(from.at[row], size, 0), in_block[0]);
  from.at[column] = pt_add(pt_affine(from.at[column], size, 0), in_block[1]);
  return pt_reindex(x, shape, from);
}
