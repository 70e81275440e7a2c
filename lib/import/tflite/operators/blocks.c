/* Operators that move blocks of pixels into the channels or the batch, and back.
 *
 * TensorFlow writes a dilated convolution as SPACE_TO_BATCH_ND, a plain convolution, and
 * BATCH_TO_SPACE_ND. The last of the three looks back for that pattern, and convolves the first
 * one's input instead. Nothing reads the other two's results then, so they are dropped. */
#include "import/tflite/operators/convolution.h"
#include "ops/movement.h"

#include <string.h>

enum { OPTION_BLOCK };

static pt_pixel_blocks blocks_of(const pt_tflite_op *op) {
  return (pt_pixel_blocks){.size = pt_tflite_option(op, OPTION_BLOCK),
                           .layout = PT_LAYOUT_CHANNELS_LAST};
}

static void translate_depth_to_space(const pt_tflite_op *op) {
  pt_tflite_give(op, pt_depth_to_space(pt_tflite_input_of_rank(op, 0, 4), blocks_of(op)));
}

static void translate_space_to_depth(const pt_tflite_op *op) {
  pt_tflite_give(op, pt_space_to_depth(pt_tflite_input_of_rank(op, 0, 4), blocks_of(op)));
}

/* The block's size along each spatial axis. */
static pt_shape block_of(const pt_tflite_op *op) {
  pt_shape block = pt_tflite_shape_input(op, 1);
  pt_shape_check(op->ctx, block, PT_U8);
  if (pt_shape_count(block) == 0 || pt_tflite_input(op, 0)->shape.rank != block.rank + 2)
    pt_fail(op->ctx, "a block of %s does not suit the shape %s", pt_shape_text(op->ctx, block),
            pt_shape_text(op->ctx, pt_tflite_input(op, 0)->shape));
  return block;
}

static void translate_space_to_batch(const pt_tflite_op *op) {
  pt_tensor *x = pt_tflite_input(op, 0);
  pt_shape block = block_of(op), shape = x->shape;
  const int64_t *pads = pt_tflite_constant(op, 2, 2 * block.rank).at;
  shape.dims[0] *= pt_shape_count(block);
  for (int i = 0; i < block.rank; i++) {
    int64_t padded = shape.dims[i + 1] + pads[2 * i] + pads[2 * i + 1];
    if (padded % block.dims[i] != 0 || pads[2 * i] < 0 || pads[2 * i + 1] < 0)
      pt_fail(op->ctx, "blocks of %" PRId64 " do not divide the padded size %" PRId64,
              block.dims[i], padded);
    shape.dims[i + 1] = padded / block.dims[i];
  }
  pt_index from = pt_axes(op->graph, shape);
  pt_index phase = pt_unflatten_index(block, pt_with(PT_OP_DIV, from.at[0], x->shape.dims[0]));
  from.at[0] = pt_with(PT_OP_REM, from.at[0], x->shape.dims[0]);
  for (int i = 0; i < block.rank; i++)
    from.at[i + 1] = pt_add(pt_affine(from.at[i + 1], block.dims[i], -pads[2 * i]), phase.at[i]);
  pt_expr *zero = pt_element(pt_tflite_zeros(op->graph, pt_tflite_result(op, 0), (pt_shape){0}));
  pt_tflite_compute(op, shape,
                    pt_select(pt_inside(op->graph, x->shape, from), pt_load(x, from), zero));
}

static bool is_operator(const pt_tflite_op *op, const char *name) {
  return op && strcmp(op->kind->name, name) == 0;
}

/* A 1-D convolution gets an axis of 1 on the way in, and loses it on the way out. */
static const pt_tflite_op *source_of(const pt_tflite_op *op) {
  const pt_tflite_op *source = op->inputs[0]->producer;
  bool reshapes = is_operator(source, "RESHAPE") || is_operator(source, "EXPAND_DIMS") ||
                  is_operator(source, "SQUEEZE");
  return reshapes ? source->inputs[0]->producer : source;
}

/* `shape` in four dimensions. One of rank 3 has its single spatial axis at `axis`. */
static pt_shape planar(pt_shape shape, int axis) {
  if (shape.rank != 3)
    return shape;
  const int64_t *dims = shape.dims;
  return axis == 0 ? PT_SHAPE(dims[0], dims[1], 1, dims[2])
                   : PT_SHAPE(dims[0], 1, dims[1], dims[2]);
}

/* The output of BATCH_TO_SPACE_ND as a dilated convolution, or NULL if that is not what it ends. */
static pt_tensor *as_dilated_convolution(const pt_tflite_op *op, pt_shape shape) {
  const pt_tflite_op *conv = source_of(op);
  if (!is_operator(conv, "CONV_2D") && !is_operator(conv, "DEPTHWISE_CONV_2D"))
    return NULL;
  const pt_tflite_op *spread = source_of(conv);
  pt_tensor *batches = pt_tflite_input(conv, 0);
  int spatial = shape.rank - 2;
  int first = spatial == 1 && batches->shape.dims[1] == 1 ? 1 : 0; /* of the window's axes in use */
  if (!is_operator(spread, "SPACE_TO_BATCH_ND") || spatial > 2 ||
      spread->outputs[0]->value->shape.rank != shape.rank ||
      !pt_shape_equal(batches->shape, planar(spread->outputs[0]->value->shape, first)) ||
      !pt_shape_equal(conv->outputs[0]->value->shape,
                      planar(pt_tflite_input(op, 0)->shape, first)) ||
      pt_is_scaled(conv->inputs[0]) != pt_is_scaled(conv->inputs[1]))
    return NULL;
  const int64_t *blocks = pt_tflite_constant(op, 1, spatial).at,
                *crops = pt_tflite_constant(op, 2, 2 * spatial).at;
  const int64_t *pads = pt_tflite_constant(spread, 2, 2 * spatial).at;
  pt_window window = pt_tflite_filter_window(conv, batches->shape);
  for (int i = 0; i < spatial; i++) {
    pt_window_axis *axis = &window.axes[first + i];
    axis->dilation *= blocks[i];
    axis->pad_before = axis->pad_before * blocks[i] + pads[2 * i] - crops[2 * i];
    axis->outputs = shape.dims[i + 1];
    if (axis->stride != 1 || axis->pad_before < 0 ||
        pt_tflite_constant(spread, 1, spatial).at[i] != blocks[i])
      return NULL;
  }
  pt_tensor *x = pt_tflite_input(spread, 0);
  op->ctx->origin.op = conv->kind->name;
  return pt_view(pt_tflite_convolve(conv, pt_view(x, planar(x->shape, first)), &window), shape);
}

static void translate_batch_to_space(const pt_tflite_op *op) {
  pt_tensor *x = pt_tflite_input(op, 0);
  pt_shape block = block_of(op), shape = x->shape;
  const int64_t *crops = pt_tflite_constant(op, 2, 2 * block.rank).at;
  if (shape.dims[0] % pt_shape_count(block) != 0 || pt_tflite_input(op, 2)->range.low < 0)
    pt_fail(op->ctx, "the batch must be a multiple of the block %s, and no crop negative",
            pt_shape_text(op->ctx, block));
  shape.dims[0] /= pt_shape_count(block);
  for (int i = 0; i < block.rank; i++)
    shape.dims[i + 1] = shape.dims[i + 1] * block.dims[i] - crops[2 * i] - crops[2 * i + 1];
  pt_index from = pt_axes(op->graph, shape), phase = {.rank = block.rank};
  for (int i = 0; i < block.rank; i++) {
    pt_expr *uncropped = pt_with(PT_OP_ADD, from.at[i + 1], crops[2 * i]);
    phase.at[i] = pt_with(PT_OP_REM, uncropped, block.dims[i]);
    from.at[i + 1] = pt_with(PT_OP_DIV, uncropped, block.dims[i]);
  }
  from.at[0] =
      pt_add(pt_affine(pt_flatten_index(op->graph, block, phase), shape.dims[0], 0), from.at[0]);
  pt_tensor *dilated = as_dilated_convolution(op, shape);
  pt_tflite_give(op, dilated ? dilated : pt_reindex(x, shape, from));
}

static const pt_tflite_operator operators[] = {
    {"DEPTH_TO_SPACE", translate_depth_to_space, 0},
    {"SPACE_TO_DEPTH", translate_space_to_depth, 0},
    {"SPACE_TO_BATCH_ND", translate_space_to_batch, 0},
    {"BATCH_TO_SPACE_ND", translate_batch_to_space, 0},
};
PT_TFLITE_FAMILY(pt_tflite_blocks, operators);
