/* Convolutions, fully connected layers and matrix products. */
#include "import/tflite/model.h"
#include "import/tflite/operators/product.h"
#include "ops/movement.h"
#include "ops/quantized.h"
#include "support/arithmetic.h"

#include <string.h>

enum { OPTION_PADDING, OPTION_STRIDE_WIDTH, OPTION_STRIDE_HEIGHT };
enum { DENSE_FUSED, DENSE_WEIGHTS_FORMAT, DENSE_KEEP_DIMS, DENSE_ASYMMETRIC, DENSE_BIAS_TYPE };
enum { MATMUL_ADJOINT_LEFT, MATMUL_ADJOINT_RIGHT, MATMUL_ASYMMETRIC };
enum { PADDING_SAME, PADDING_VALID, BIAS_TYPE_INT32 = 2, ABSENT = 99 };

/* Where each of these operators has its inputs and options. */
typedef struct {
  int input, bias;
  int fused, dilation_width, bias_type;
} fields;

typedef enum { PLAIN, DEPTHWISE, TRANSPOSED, DENSE, MATMUL } variant;
static const fields fields_of[] = {
    [PLAIN] = {0, 2, 3, 4, 6},
    [DEPTHWISE] = {0, 2, 4, 5, ABSENT},
    [TRANSPOSED] = {2, 3, 3, ABSENT, 4},
    [DENSE] = {0, 2, DENSE_FUSED, ABSENT, DENSE_BIAS_TYPE},
    [MATMUL] = {0, ABSENT, ABSENT, ABSENT, ABSENT},
};

pt_window_axis pt_tflite_window_axis(const pt_tflite_op *op, int64_t extent, int64_t taps,
                                     int64_t stride, int64_t dilation) {
  int padding = pt_tflite_small_option(op, OPTION_PADDING);
  if (taps < 1 || stride < 1 || dilation < 1 || padding > PADDING_VALID)
    pt_fail(op->ctx,
            "a window of %" PRId64 " taps with stride %" PRId64 ", dilation %" PRId64
            " and padding mode %d is not valid",
            taps, stride, dilation, padding);
  int64_t span = (taps - 1) * dilation + 1;
  int64_t outputs = pt_ceil_div64(padding == PADDING_SAME ? extent : extent - span + 1, stride);
  if (outputs < 0)
    pt_fail(op->ctx, "a window that spans %" PRId64 " does not fit an input of %" PRId64, span,
            extent);
  int64_t pad = pt_max64((outputs - 1) * stride + span - extent, 0);
  return (pt_window_axis){taps, stride, dilation, pad / 2, pad - pad / 2, outputs};
}

/* 16-bit activations are summed in 64 bits, unless the file asks for 32. */
static bool has_wide_sums(const pt_tflite_op *op) {
  fields at = fields_of[op->kind->variant];
  const pt_tflite_tensor *bias = pt_tflite_optional(op, at.bias);
  return op->inputs[at.input]->type == PT_I16 &&
         (bias ? bias->type == PT_I64
               : pt_tflite_small_option(op, at.bias_type) != BIAS_TYPE_INT32);
}

/* The kernels for one scale multiply the input's and the weights' in float, the others in double.
 */
static pt_tensor *requantize(const pt_tflite_op *op, pt_tensor *sums, pt_quantization weights) {
  fields at = fields_of[op->kind->variant];
  pt_expr *sum = pt_tflite_add_bias(op, sums, at.bias);
  if (op->kind->variant == MATMUL && pt_tflite_result(op, 0)->type == PT_I32)
    return pt_compute(PT_I32, sums->shape, sum);
  pt_scaled in = pt_scaled_input(op, at.input), out = pt_scaled_output(op);
  bool in_float = weights.count == 1 && (in.type == PT_U8 || op->kind->variant >= DENSE);
  double *reals = PT_NEW_ARRAY(op->ctx, double, weights.count);
  for (int64_t i = 0; i < weights.count; i++)
    reals[i] = (in_float ? (float)(in.scale * weights.scales[i]) : in.scale * weights.scales[i]) /
               out.scale;
  pt_multiplier multiplier = pt_multipliers_of(
      reals, weights.count, pt_axis(op->graph, sums->shape.rank - 1, weights.count));
  int fused = pt_tflite_small_option(op, at.fused);
  /* Where every negative sum ends at the lower bound, how it would round need not be worked out. */
  if (pt_is_number(pt_stored(pt_integer(op->graph, PT_I32, -1), out, fused), out.zero))
    sum = pt_with(PT_OP_MAX, sum, 0);
  pt_expr *steps =
      has_wide_sums(op) ? pt_rescale_wide(sum, multiplier) : pt_rescale(sum, multiplier);
  return pt_compute(out.type, sums->shape, pt_stored(steps, out, fused));
}

static pt_tensor *layer(const pt_tflite_op *op, pt_tflite_product product) {
  fields at = fields_of[op->kind->variant];
  if (pt_is_scaled(op->inputs[at.input]))
    return requantize(op, pt_tflite_integer_sums(product, pt_scaled_input(op, at.input).zero),
                      product.quantization);
  pt_tensor *sums = pt_tflite_real_sums(product);
  return pt_compute(
      PT_F32, sums->shape,
      pt_activate(pt_tflite_add_bias(op, sums, at.bias), pt_tflite_small_option(op, at.fused)));
}

/* `shape` is that of the side that the window slides over. */
static pt_window window_over(const pt_tflite_op *op, pt_shape shape) {
  pt_shape filter = pt_tflite_input_of_rank(op, 1, 4)->shape;
  int dilation = fields_of[op->kind->variant].dilation_width;
  pt_window window = {.rank = 2};
  for (int i = 0; i < 2; i++)
    window.axes[i] = pt_tflite_window_axis(
        op, shape.dims[i + 1], filter.dims[i + 1], pt_tflite_option(op, OPTION_STRIDE_HEIGHT - i),
        pt_flat_integer(op->options, dilation + 1 - i, PT_I32, 1));
  return window;
}

static bool scales_differ(pt_quantization quantization) {
  for (int64_t i = 1; i < quantization.count; i++)
    if (quantization.scales[i] != quantization.scales[0])
      return true;
  return false;
}

static pt_tensor *convolve(const pt_tflite_op *op, pt_tensor *x, const pt_window *window) {
  pt_tflite_product product = pt_tflite_weights(op, 1, 4, op->kind->variant == DEPTHWISE ? 3 : 0);
  if (op->kind->variant == DEPTHWISE)
    product.weights = pt_transpose(product.weights, (int[]){3, 1, 2, 0});
  product.x = x;
  product.window = window;
  product.groups = pt_max64(x->shape.dims[3] / pt_max64(product.weights->shape.dims[3], 1), 1);
  product.transposed = op->kind->variant == TRANSPOSED;
  product.asymmetric =
      op->kind->variant != PLAIN || product.groups > 1 || scales_differ(product.quantization);
  return layer(op, product);
}

static void translate_convolution(const pt_tflite_op *op) {
  pt_tensor *x = pt_tflite_input_of_rank(op, 0, 4);
  pt_window window = window_over(op, x->shape);
  pt_tflite_give(op, convolve(op, x, &window));
}

/* Files that hold a single layer have the output's shape as an input of the model, and declare it
 * too. Without padding, another shape would only cut or extend the result, so each element of the
 * declared one is right whatever that input holds. No operator may read such a result. */
static pt_shape transposed_shape(const pt_tflite_op *op) {
  const pt_tflite_tensor *sizes = pt_tflite_operand(op, 0);
  pt_tflite_tensor *result = pt_tflite_result(op, 0);
  pt_tensor *value = pt_tflite_input(op, 0);
  if (value->is_constant || sizes->producer || op->model->nesting > 0 || result->is_dynamic ||
      result->shape.rank != 4 || pt_tensor_count(value) != 4 ||
      pt_tflite_small_option(op, OPTION_PADDING) != PADDING_VALID || !op->model->is_as_declared)
    return pt_tflite_shape_input(op, 0);
  result->shape_source = sizes;
  return result->shape;
}

static void translate_transposed(const pt_tflite_op *op) {
  pt_shape shape = transposed_shape(op);
  if (shape.rank != 4)
    pt_fail(op->ctx, "the output must have rank 4, but its shape is %s",
            pt_shape_text(op->ctx, shape));
  pt_window window = window_over(op, shape);
  for (int i = 0; i < 2; i++)
    window.axes[i].outputs = shape.dims[i + 1];
  pt_tflite_give(op, convolve(op, pt_tflite_input_of_rank(op, 2, 4), &window));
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

/* `shape` in four dimensions: a third has its one spatial axis at `axis`. */
static pt_shape planar(pt_shape shape, int axis) {
  return shape.rank != 3 ? shape
                         : PT_SHAPE(shape.dims[0], axis == 0 ? shape.dims[1] : 1,
                                    axis == 0 ? 1 : shape.dims[1], shape.dims[2]);
}

pt_tensor *pt_tflite_undo_space_to_batch(const pt_tflite_op *op, pt_shape shape) {
  const pt_tflite_op *conv = source_of(op);
  if (!is_operator(conv, "CONV_2D") && !is_operator(conv, "DEPTHWISE_CONV_2D"))
    return NULL;
  const pt_tflite_op *spread = source_of(conv);
  pt_tensor *batches = pt_tflite_input(conv, 0);
  int spatial = shape.rank - 2, first = spatial == 1 && batches->shape.dims[1] == 1;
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
  pt_window window = window_over(conv, batches->shape);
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
  return pt_view(convolve(conv, pt_view(x, planar(x->shape, first)), &window), shape);
}

static void translate_dense(const pt_tflite_op *op) {
  if (pt_tflite_small_option(op, DENSE_WEIGHTS_FORMAT) != 0)
    pt_fail(op->ctx, "shuffled weights are not supported; convert the model again");
  pt_tflite_product product = pt_tflite_weights(op, 1, 2, 0);
  pt_tensor *x = pt_tflite_input(op, 0);
  int64_t depth = product.weights->shape.dims[1];
  if (depth == 0 || pt_tensor_count(x) % depth != 0)
    pt_fail(op->ctx, "an input of shape %s is no whole number of rows of %" PRId64,
            pt_shape_text(op->ctx, x->shape), depth);
  bool keeps_dims = pt_tflite_small_option(op, DENSE_KEEP_DIMS) && x->shape.rank > 0;
  product.x = keeps_dims ? x : pt_view(x, PT_SHAPE(pt_tensor_count(x) / depth, depth));
  product.asymmetric = pt_tflite_small_option(op, DENSE_ASYMMETRIC);
  pt_tflite_give(op, layer(op, product));
}

static pt_tensor *matrices(const pt_tflite_op *op, int index, bool transposed) {
  pt_tensor *x = pt_tflite_input(op, index);
  int rank = x->shape.rank, order[PT_MAX_RANK];
  if (rank < 2)
    pt_fail(op->ctx, "input %d has shape %s, which is no matrix", index,
            pt_shape_text(op->ctx, x->shape));
  for (int i = 0; i < rank; i++)
    order[i] = transposed && i >= rank - 2 ? 2 * rank - 3 - i : i;
  return pt_transpose(x, order);
}

static pt_tensor *centre(pt_tensor *x, pt_scaled scaled) {
  pt_expr *value = pt_centred(pt_element(x), scaled);
  return scaled.zero == 0 ? x : pt_compute(pt_type_holding(value->range), x->shape, value);
}

static void translate_matmul(const pt_tflite_op *op) {
  pt_tensor *left = matrices(op, 0, pt_tflite_small_option(op, MATMUL_ADJOINT_LEFT));
  bool adjoint = pt_tflite_small_option(op, MATMUL_ADJOINT_RIGHT);
  pt_tensor *right = matrices(op, 1, adjoint);
  int rank = right->shape.rank;
  int64_t depth = right->shape.dims[rank - 2], columns = right->shape.dims[rank - 1];
  if (rank <= left->shape.rank && right->is_constant && pt_tensor_count(right) == depth * columns) {
    pt_tflite_product product = pt_tflite_weights(op, 1, rank, rank - 1 - adjoint);
    product.x = left;
    product.weights = pt_view(matrices(op, 1, !adjoint), PT_SHAPE(columns, depth));
    product.asymmetric = pt_tflite_small_option(op, MATMUL_ASYMMETRIC);
    pt_tflite_give(op, layer(op, product));
  } else if (pt_is_scaled(op->inputs[0])) {
    pt_tensor *sums =
        pt_matmul(centre(left, pt_scaled_input(op, 0)), centre(right, pt_scaled_input(op, 1)));
    pt_tflite_give(op, requantize(op, sums, op->inputs[1]->quantization));
  } else {
    if (pt_is_scaled(op->inputs[1]))
      right = pt_dequantize(right, pt_per_tensor(op->ctx, pt_scaled_input(op, 1).scale, 0), PT_F32);
    pt_tflite_give(op, pt_matmul(left, right));
  }
}

static const pt_tflite_operator operators[] = {
    {"CONV_2D", translate_convolution, PLAIN},
    {"DEPTHWISE_CONV_2D", translate_convolution, DEPTHWISE},
    {"TRANSPOSE_CONV", translate_transposed, TRANSPOSED},
    {"FULLY_CONNECTED", translate_dense, DENSE},
    {"BATCH_MATMUL", translate_matmul, MATMUL},
};
PT_TFLITE_FAMILY(pt_tflite_convolutions, operators);
