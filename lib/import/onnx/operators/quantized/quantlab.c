/* The integer operators of QuantLab and Deeploy. Their tensors are declared as floats and hold
 * whole numbers, so each operator here casts to integers and back. */
#include "import/onnx/operator.h"

#include "ops/quantized.h"
#include "ops/reduction.h"
#include "support/arithmetic.h"

#include <math.h>

static pt_expr *number(const pt_onnx_node *node, int64_t value) {
  return pt_integer(node->graph, PT_I64, value);
}

/* Input `index` at an element of the shape. Accumulators have 32 bits in these formats. */
static pt_expr *integer_input(const pt_onnx_node *node, int index, pt_shape shape) {
  pt_tensor *x = pt_onnx_input(node, index);
  pt_onnx_expect_broadcast(x, shape, "an operand");
  if (x->is_constant)
    x = pt_in_smallest_type(pt_compute(PT_I32, x->shape, pt_element(x)));
  return pt_cast(PT_I64, pt_cast(PT_I32, pt_load_broadcast(x, pt_axes(node->graph, shape))));
}

static void output_integers(pt_onnx_node *node, pt_shape shape, pt_expr *value) {
  pt_onnx_output(node, 0, pt_compute(pt_onnx_input(node, 0)->type, shape, value));
}

static int64_t whole_attribute(const pt_onnx_node *node, const char *name, int64_t lowest,
                               int64_t highest) {
  pt_onnx_expect_attribute(node, name);
  double value = pt_onnx_float(node, name, 0);
  if (!(value >= (double)lowest && value <= (double)highest) || value != floor(value))
    pt_fail(node->ctx,
            "attribute '%s' is %g; it must be a whole number from %" PRId64 " to %" PRId64, name,
            value, lowest, highest);
  return (int64_t)value;
}

static pt_expr *divide_down(pt_expr *x, int64_t divisor) {
  if ((divisor & (divisor - 1)) == 0)
    return pt_with(PT_OP_SHR, x, __builtin_ctzll((uint64_t)divisor));
  pt_expr *below = pt_select(pt_with(PT_OP_LT, x, 0), pt_with(PT_OP_SUB, x, divisor - 1), x);
  return pt_with(PT_OP_DIV, below, divisor);
}

static pt_expr *clamp_to_levels(const pt_onnx_node *node, pt_expr *x, bool is_signed) {
  const char *name = pt_onnx_has(node, "n_levels_out") ? "n_levels_out" : "n_levels";
  int64_t levels = whole_attribute(node, name, 2, INT64_C(1) << 32);
  int64_t low = is_signed ? -(levels / 2) : 0;
  return pt_clamp(x, number(node, low), number(node, low + levels - 1));
}

static void import_requant_shift(pt_onnx_node *node) {
  pt_shape shape = pt_onnx_input(node, 0)->shape;
  int64_t divisor = whole_attribute(node, "div", 1, INT64_C(1) << 40);
  pt_expr *value = pt_add(pt_mul(integer_input(node, 0, shape), integer_input(node, 1, shape)),
                          integer_input(node, 2, shape));
  value = divide_down(pt_with(PT_OP_ADD, value, divisor / 2), divisor);
  output_integers(node, shape, clamp_to_levels(node, value, whole_attribute(node, "signed", 0, 1)));
}

/* floor((x * PREFIX_mul + PREFIX_add) / 2^PREFIX_shift), if PREFIX_rq is set. */
static pt_expr *rescale(const pt_onnx_node *node, const char *prefix, pt_expr *x) {
  if (!pt_onnx_int(node, pt_format(node->ctx, "%s_rq", prefix), 0))
    return x;
  x = pt_affine(
      x, whole_attribute(node, pt_format(node->ctx, "%s_mul", prefix), INT32_MIN, INT32_MAX),
      whole_attribute(node, pt_format(node->ctx, "%s_add", prefix), INT32_MIN, INT32_MAX));
  return pt_with(PT_OP_SHR, x,
                 whole_attribute(node, pt_format(node->ctx, "%s_shift", prefix), 0, 62));
}

static void import_rescaling_add(pt_onnx_node *node) {
  pt_shape shape =
      pt_shape_broadcast(node->ctx, pt_onnx_input(node, 0)->shape, pt_onnx_input(node, 1)->shape);
  pt_expr *sum = pt_add(rescale(node, "in1", integer_input(node, 0, shape)),
                        rescale(node, "in2", integer_input(node, 1, shape)));
  output_integers(node, shape, rescale(node, "out", sum));
}

/* x * (1 + erf(x)) / 2, with a clipped parabola for erf. */
static void import_gelu(pt_onnx_node *node) {
  pt_shape shape = pt_onnx_input(node, 0)->shape;
  int64_t knee = whole_attribute(node, "b", INT16_MIN, 0);
  int64_t one = whole_attribute(node, "one", INT32_MIN, INT32_MAX);
  pt_expr *x = integer_input(node, 0, shape);
  pt_expr *gap = pt_with(PT_OP_MIN, pt_with(PT_OP_ADD, pt_unary(PT_OP_ABS, x), knee), 0);
  pt_expr *sign = pt_clamp(x, number(node, -1), number(node, 1));
  pt_expr *erf = pt_mul(sign, pt_sub(number(node, one), pt_mul(gap, gap)));
  output_integers(node, shape, pt_mul(x, pt_with(PT_OP_SHR, pt_with(PT_OP_ADD, erf, one), 1)));
}

static void import_hard_swish(pt_onnx_node *node) {
  pt_shape shape = pt_onnx_input(node, 0)->shape;
  pt_expr *x = integer_input(node, 0, shape);
  pt_expr *gate =
      pt_clamp(pt_with(PT_OP_ADD, x, whole_attribute(node, "three", 0, INT32_MAX)), number(node, 0),
               number(node, whole_attribute(node, "six", 0, INT32_MAX)));
  gate = pt_with(PT_OP_MUL, gate, whole_attribute(node, "one_over_six", 0, INT32_MAX));
  output_integers(node, shape, pt_mul(x, gate));
}

/* The operators that work along the last axis take bytes, of either sign. */
static pt_expr *row_element(const pt_onnx_node *node) {
  pt_shape shape = pt_onnx_input_of_rank(node, 0, 1, PT_MAX_RANK)->shape;
  return pt_clamp(integer_input(node, 0, shape), number(node, INT8_MIN), number(node, UINT8_MAX));
}

static pt_expr *over_row(pt_opcode op, pt_shape shape, pt_expr *term) {
  return pt_reduce_axes(op, term, shape, UINT32_C(1) << (shape.rank - 1));
}

static pt_expr *per_row(pt_shape shape, pt_expr *rule) {
  return pt_cast(PT_I64, pt_per_row(PT_I32, shape, rule));
}

/* x * weight / sqrt(mean(x^2) + 1), where x is centred already if it is to be. */
static pt_expr *over_deviation(const pt_onnx_node *node, pt_shape shape, pt_expr *x) {
  pt_expr *squares = over_row(PT_OP_REDUCE_SUM, shape, pt_mul(x, x));
  pt_expr *variance = per_row(shape, pt_with(PT_OP_DIV, squares, shape.dims[shape.rank - 1]));
  pt_expr *deviation = per_row(shape, pt_square_root(pt_with(PT_OP_ADD, variance, 1)));
  return pt_div(pt_mul(x, integer_input(node, 1, shape)), deviation);
}

static void output_normalized(pt_onnx_node *node, pt_shape shape, pt_expr *value) {
  value = divide_down(value, whole_attribute(node, "D", 1, INT64_C(1) << 40));
  output_integers(node, shape, clamp_to_levels(node, value, true));
}

static void import_layer_norm(pt_onnx_node *node) {
  pt_expr *x = row_element(node);
  pt_shape shape = pt_onnx_input(node, 0)->shape;
  pt_expr *mean =
      pt_with(PT_OP_DIV, over_row(PT_OP_REDUCE_SUM, shape, x), shape.dims[shape.rank - 1]);
  pt_expr *value = over_deviation(node, shape, pt_sub(x, per_row(shape, mean)));
  output_normalized(node, shape, pt_add(value, integer_input(node, 2, shape)));
}

static void import_rms_norm(pt_onnx_node *node) {
  pt_expr *x = row_element(node);
  pt_shape shape = pt_onnx_input(node, 0)->shape;
  output_normalized(node, shape, over_deviation(node, shape, x));
}

/* I-BERT's exponential of each distance below the maximum: a parabola, halved for each `log2`. */
static pt_tensor *exponentials(const pt_onnx_node *node, int64_t distances) {
  int64_t halving = whole_attribute(node, "log2", 1, INT16_MAX);
  pt_expr *below = pt_cast(PT_I64, pt_axis(node->graph, 0, distances));
  pt_expr *halvings = pt_with(PT_OP_MIN, pt_with(PT_OP_DIV, below, halving), 31);
  pt_expr *root = pt_sub(
      pt_affine(halvings, halving, whole_attribute(node, "coeffB", INT16_MIN, INT16_MAX)), below);
  pt_expr *parabola = pt_affine(pt_mul(root, root), whole_attribute(node, "coeffA", 0, INT16_MAX),
                                whole_attribute(node, "coeffC", 0, INT32_MAX));
  return pt_in_smallest_type(
      pt_compute(PT_I64, PT_SHAPE(distances), pt_binary(PT_OP_SHR, parabola, halvings)));
}

static void import_softmax(pt_onnx_node *node) {
  pt_expr *x = row_element(node);
  pt_shape shape = pt_onnx_input(node, 0)->shape;
  int64_t most = whole_attribute(node, "n_levels", 2, UINT16_MAX + 1) - 1;
  pt_expr *below = pt_sub(per_row(shape, over_row(PT_OP_REDUCE_MAX, shape, x)), x);
  pt_tensor *table = exponentials(node, UINT8_MAX - INT8_MIN + 1);
  pt_expr *power = pt_cast(PT_I64, pt_load(table, PT_AT(below)));
  pt_expr *sum = pt_with(PT_OP_MAX, over_row(PT_OP_REDUCE_SUM, shape, power), 1);
  sum =
      pt_cast(PT_I64, pt_per_row(pt_range_fits(sum->range, PT_I32) ? PT_I32 : PT_I64, shape, sum));
  output_integers(node, shape,
                  pt_with(PT_OP_MIN, pt_div(pt_with(PT_OP_MUL, power, most), sum), most));
}

/* floor(x * Delta * eta / (y * eta + eps)). Common factors are cancelled to keep it in 64 bits. */
static void import_true_division(pt_onnx_node *node) {
  pt_shape shape = pt_onnx_input(node, 0)->shape;
  int64_t eta = whole_attribute(node, "eta", 1, INT32_MAX);
  int64_t numerator = whole_attribute(node, "Delta", 1, INT32_MAX) * eta;
  int64_t divisor =
      whole_attribute(node, "y", 1, INT32_MAX) * eta + whole_attribute(node, "eps", 0, INT32_MAX);
  int64_t common = pt_gcd64(numerator, divisor);
  numerator /= common;
  divisor /= common;
  if (numerator % divisor > INT32_MAX || numerator / divisor > INT32_MAX)
    pt_fail(node->ctx, "the factor %" PRId64 " / %" PRId64 " needs more than 64 bits", numerator,
            divisor);
  pt_expr *x = integer_input(node, 0, shape);
  output_integers(node, shape,
                  pt_add(pt_with(PT_OP_MUL, x, numerator / divisor),
                         divide_down(pt_with(PT_OP_MUL, x, numerator % divisor), divisor)));
}

/* A softmax in powers of two, which halve every 32 steps below the maximum. */
static void import_ita_max(pt_onnx_node *node) {
  pt_expr *x = row_element(node);
  pt_shape shape = pt_onnx_input(node, 0)->shape;
  int64_t levels = whole_attribute(node, "n_levels", 2, 256);
  pt_expr *below = pt_sub(per_row(shape, over_row(PT_OP_REDUCE_MAX, shape, x)), x);
  pt_expr *shift = pt_with(PT_OP_SHR, pt_with(PT_OP_ADD, pt_with(PT_OP_MAX, below, 0), 16), 5);
  pt_expr *sum = over_row(PT_OP_REDUCE_SUM, shape, pt_binary(PT_OP_SHR, number(node, 256), shift));
  pt_expr *inverse = pt_div(number(node, (levels - 1) * 256), pt_with(PT_OP_MAX, sum, 256));
  output_integers(node, shape, pt_binary(PT_OP_SHR, per_row(shape, inverse), shift));
}

/* Ties go up where the count is a power of two and the axes are dropped, else away from zero. */
static void import_mean(pt_onnx_node *node) {
  pt_shape shape = pt_onnx_input(node, 0)->shape;
  uint32_t axes = pt_onnx_axis_set(node, pt_onnx_moved_ints(node, "axes", 1, 18), shape.rank);
  bool keeps_axes = pt_onnx_int(node, "keepdims", 1) != 0;
  int64_t count = pt_shape_count(pt_squeezed_shape(shape, ~axes));
  pt_expr *sum = pt_reduce_axes(PT_OP_REDUCE_SUM, integer_input(node, 0, shape), shape, axes);
  pt_expr *half = number(node, count / 2);
  pt_expr *mean;
  if (count > 0 && (count & (count - 1)) == 0 && !keeps_axes) {
    mean = divide_down(pt_add(sum, half), count);
  } else {
    pt_expr *outward = pt_select(pt_with(PT_OP_LT, sum, 0), pt_neg(half), half);
    mean = pt_with(PT_OP_DIV, pt_add(sum, outward), count);
  }
  pt_tensor *y = pt_compute(pt_onnx_input(node, 0)->type, pt_reduced_shape(shape, axes), mean);
  pt_onnx_output(node, 0, keeps_axes ? y : pt_view(y, pt_squeezed_shape(shape, axes)));
}

static const pt_onnx_operator operators[] = {
    {"Add", import_rescaling_add, 2,
     "in1_add in1_mul in1_n_levels in1_rq in1_shift in2_add in2_mul in2_n_levels in2_rq in2_shift "
     "out_add out_mul out_n_levels out_rq out_shift",
     0},
    {"ITAMax", import_ita_max, 1, "n_levels", 0},
    {"IntegerMean", import_mean, 2, "axes keepdims", 0},
    {"RequantShift", import_requant_shift, 3, "div n_levels n_levels_out signed", 0},
    {"TrueIntegerDiv", import_true_division, 1, "Delta eps eta y", 0},
    {"iGELU", import_gelu, 1, "b one", 0},
    {"iHardswish", import_hard_swish, 1, "one_over_six six three", 0},
    {"iLayerNorm", import_layer_norm, 3, "D n_levels", 0},
    {"iRMSNorm", import_rms_norm, 2, "D n_levels", 0},
    {"iSoftmax", import_softmax, 1, "coeffA coeffB coeffC log2 n_levels", 0},
};

PT_ONNX_FAMILY(pt_onnx_quantlab, "QuantLab and Deeploy", "ai.onnx PACTOps", operators);
