/* Operators that change an image's height and width. */
#include "ops/resize.h"
#include "import/tflite/operators/product.h"
#include "import/tflite/quantized/rescale.h"
#include "ops/movement.h"
#include "ops/quantized.h"
#include "support/arithmetic.h"

#include <math.h>

enum { NEAREST_ALIGN_CORNERS = 0, BILINEAR_ALIGN_CORNERS = 2 }; /* half_pixel_centers follows */
enum { OPTION_BLOCK = 0, WEIGHT_BITS = 10, ONE = 1 << WEIGHT_BITS, MAX_SIZE = 1 << 20 };

/* One spatial axis. Output o lies at o * span / steps, or with `centred` half a pixel on. */
typedef struct {
  int64_t inputs, outputs, span, steps;
  bool aligned, centred;
  pt_expr *position;
} resize_axis;

static pt_shape resized_shape(const pt_tflite_op *op) {
  pt_shape shape = pt_tflite_input_of_rank(op, 0, 4)->shape;
  for (int i = 0; i < 2; i++) {
    shape.dims[i + 1] = pt_tflite_constant(op, 1, 2).at[i];
    if (shape.dims[i + 1] < 1 || shape.dims[i + 1] > MAX_SIZE)
      pt_fail(op->ctx, "a size of %" PRId64 " is outside [1, %d]", shape.dims[i + 1], MAX_SIZE);
  }
  pt_shape_check(op->ctx, shape, PT_U8);
  return shape;
}

static resize_axis axis_of(const pt_tflite_op *op, int axis) {
  resize_axis a = {.inputs = pt_tflite_input(op, 0)->shape.dims[axis],
                   .outputs = resized_shape(op).dims[axis],
                   .aligned = pt_tflite_small_option(op, op->kind->variant),
                   .centred = pt_tflite_small_option(op, op->kind->variant + 1)};
  a.span = a.inputs - (a.aligned && a.outputs > 1);
  a.steps = a.outputs - (a.aligned && a.outputs > 1);
  a.position = pt_axis(op->graph, axis, a.outputs);
  return a;
}

static pt_expr *listed(resize_axis a, pt_type type, const void *values) {
  pt_tensor *table = pt_constant(a.position->graph, type, PT_SHAPE(a.outputs), values);
  return pt_load(type == PT_F32 ? table : pt_in_smallest_type(table), PT_AT(a.position));
}

static pt_expr *source_position(resize_axis a, const int32_t *sources) {
  return pt_resized_position(a.inputs, a.outputs, sources, a.position);
}

static float real_position(resize_axis a, int64_t o) {
  return ((float)o + (a.centred ? 0.5F : 0)) * ((float)a.span / (float)a.steps);
}

static void translate_nearest(const pt_tflite_op *op) {
  pt_shape shape = resized_shape(op);
  pt_index from = pt_axes(op->graph, shape);
  for (int axis = 1; axis <= 2; axis++) {
    resize_axis a = axis_of(op, axis);
    int32_t *sources = pt_position_table(op->ctx, a.outputs);
    for (int64_t o = 0; o < a.outputs; o++)
      sources[o] =
          (int32_t)pt_min64((int64_t)(a.aligned ? roundf : floorf)(real_position(a, o)), a.inputs);
    from.at[axis] = source_position(a, sources);
  }
  pt_tflite_give(op, pt_reindex(pt_tflite_input(op, 0), shape, from));
}

/* The two neighbours, and the second one's weight: as a float, and in 1024ths. */
typedef struct {
  pt_expr *at[2], *real, *fixed;
  bool is_coarse; /* every weight is a number of 128ths, so that floats would not round */
} neighbours;

static neighbours neighbours_of(const pt_tflite_op *op, int axis, bool fixed_point) {
  resize_axis a = axis_of(op, axis);
  int32_t *lower = pt_position_table(op->ctx, a.outputs);
  int32_t *fixed = PT_NEW_ARRAY(op->ctx, int32_t, a.outputs);
  float *real = PT_NEW_ARRAY(op->ctx, float, a.outputs);
  int64_t step = (ONE * a.span + a.steps / 2) / a.steps;
  bool is_coarse = true;
  for (int64_t o = 0; o < a.outputs; o++) {
    double at = fixed_point ? (double)(o * step + (a.centred ? step / 2 - ONE / 2 : 0)) / ONE
                            : real_position(a, o) - (a.centred ? 0.5F : 0);
    lower[o] = (int32_t)pt_min64((int64_t)floor(at), a.inputs);
    real[o] = (float)(at - (double)pt_clamp64(lower[o], 0, a.inputs - 1));
    fixed[o] = lower[o] < 0 || lower[o] >= a.inputs - 1 ? 0 : (int32_t)(real[o] * ONE);
    is_coarse &= real[o] * 128 == floorf(real[o] * 128);
  }
  pt_expr *first = source_position(a, lower);
  return (neighbours){{first, pt_with(PT_OP_ADD, first, 1)},
                      listed(a, PT_F32, real),
                      listed(a, PT_I32, fixed),
                      is_coarse};
}

/* The reference blends the stored values, as if the output had the input's scale. */
static bool changes_scale(const pt_tflite_op *op) {
  return pt_is_scaled(op->inputs[0]) && pt_is_scaled(pt_tflite_result(op, 0)) &&
         !pt_scales_agree(pt_scaled_input(op, 0), pt_scaled_output(op));
}

/* `blend` is a float, or has twice WEIGHT_BITS after the point. */
static pt_expr *rescale_blend(const pt_tflite_op *op, pt_expr *blend) {
  enum { ONE_SQUARED = ONE * ONE };
  pt_scaled in = pt_scaled_input(op, 0), out = pt_scaled_output(op);
  if (pt_type_is_float(blend->type))
    blend = pt_nearest_integer(pt_with(PT_OP_MUL, blend, ONE_SQUARED));
  blend = pt_with(PT_OP_SUB, pt_cast(PT_I64, blend), (int64_t)in.zero * ONE_SQUARED);
  /* The clamp changes nothing, but tells the product the range. */
  blend = pt_clamp_real(blend, -0x1p36F, 0x1p36F);
  return pt_stored(pt_nearest_product(blend, (double)in.scale / out.scale / ONE_SQUARED), out,
                   PT_FUSED_NONE);
}

/* int8 and int16 are blended in fixed point, but uint8 in floats. */
static void translate_bilinear(const pt_tflite_op *op) {
  pt_shape shape = resized_shape(op);
  pt_tensor *x = pt_tflite_input(op, 0);
  bool fixed_point = x->type == PT_I8 || x->type == PT_I16;
  if (!fixed_point && x->type != PT_U8 && x->type != PT_F32)
    pt_tflite_refuse_type(op, op->inputs[0]);
  neighbours sides[2] = {neighbours_of(op, 1, fixed_point), neighbours_of(op, 2, fixed_point)};
  fixed_point |= x->type == PT_U8 && sides[0].is_coarse && sides[1].is_coarse;
  pt_type type = !fixed_point ? PT_F32 : x->type == PT_I16 ? PT_I64 : PT_I32;
  pt_expr *sum = pt_integer(op->graph, type, 0);
  for (int corner = 0; corner < 4; corner++) {
    pt_index from = pt_axes(op->graph, shape);
    from.at[1] = sides[0].at[corner & 1];
    from.at[2] = sides[1].at[corner >> 1];
    pt_expr *term = pt_cast(type, pt_load(x, from));
    for (int i = 0; i < 2; i++) {
      pt_expr *weight = fixed_point ? pt_cast(type, sides[i].fixed) : sides[i].real;
      term = pt_mul(term, corner >> i & 1 ? weight
                                          : pt_sub(pt_like(weight, fixed_point ? ONE : 1), weight));
    }
    sum = pt_add(sum, term);
  }
  if (changes_scale(op))
    sum = rescale_blend(op, sum);
  else if (fixed_point)
    sum = pt_rounding_shift(sum, pt_integer(op->graph, PT_I32, 2 * WEIGHT_BITS));
  else if (x->type == PT_U8)
    sum = pt_add(sum, pt_like(sum, 0.5));
  pt_tflite_give(op, pt_compute(x->type, shape, sum));
}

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
  pt_tensor *dilated = pt_tflite_undo_space_to_batch(op, shape);
  pt_tflite_give(op, dilated ? dilated : pt_reindex(x, shape, from));
}

static const pt_tflite_operator operators[] = {
    {"RESIZE_NEAREST_NEIGHBOR", translate_nearest, NEAREST_ALIGN_CORNERS},
    {"RESIZE_BILINEAR", translate_bilinear, BILINEAR_ALIGN_CORNERS},
    {"DEPTH_TO_SPACE", translate_depth_to_space, 0},
    {"SPACE_TO_DEPTH", translate_space_to_depth, 0},
    {"SPACE_TO_BATCH_ND", translate_space_to_batch, 0},
    {"BATCH_TO_SPACE_ND", translate_batch_to_space, 0},
};
PT_TFLITE_FAMILY(pt_tflite_resizes, operators);
