/* QONNX, as Brevitas and FINN write it. Each operator rounds to integers and scales them back;
 * here the integers are a tensor of their own. */
#include "import/onnx/operators/quantized/scaling.h"

#include "interpret/interpret.h"
#include "ops/quantized.h"

#include <math.h>
#include <string.h>
#include <strings.h>

enum { MAX_BITS = 32 };
enum { MAX_UNROLLED_THRESHOLDS = 15 }; /* those of a 4-bit activation; more are a loop */

typedef enum { TO_EVEN, FLOOR, CEIL, UP, DOWN, HALF_UP, HALF_DOWN } rounding_mode;

typedef struct {
  int64_t low, high;
} integer_range;

static rounding_mode rounding_of(const pt_onnx_node *node, const char *absent) {
  static const char *const names[] = {"ROUND", "FLOOR",   "CEIL",     "UP",
                                      "DOWN",  "HALF_UP", "HALF_DOWN"};
  const char *name = pt_onnx_string(node, "rounding_mode", absent);
  for (int i = 0; i < PT_COUNT(names); i++)
    if (strcasecmp(name, names[i]) == 0)
      return (rounding_mode)i;
  if (strcasecmp(name, "HALF_EVEN") != 0)
    pt_fail(node->ctx,
            "rounding_mode '%s' is none of ROUND, HALF_EVEN, FLOOR, CEIL, UP, DOWN, "
            "HALF_UP and HALF_DOWN",
            name);
  return TO_EVEN;
}

static int bit_width(const pt_onnx_node *node, int index) {
  double bits = pt_onnx_constant_real(node, index);
  if (!(bits >= 1 && bits <= MAX_BITS) || bits != floor(bits))
    pt_fail(node->ctx, "the bit width is %g; it must be a whole number from 1 to %d", bits,
            MAX_BITS);
  return (int)bits;
}

/* QONNX's attribute 'narrow' leaves out one value, so that a signed range is symmetric. */
static integer_range range_of(const pt_onnx_node *node, int bits, bool leaves_one_out_if_absent) {
  int64_t left_out = pt_onnx_int(node, "narrow", leaves_one_out_if_absent) ? 1 : 0;
  int64_t count = INT64_C(1) << bits;
  if (pt_onnx_int(node, "signed", 1))
    return (integer_range){.low = -count / 2 + left_out, .high = count / 2 - 1};
  return (integer_range){.low = 0, .high = count - 1 - left_out};
}

static pt_expr *floor_within(pt_expr *x, int64_t low, int64_t high, pt_type type) {
  return pt_clamp(pt_cast(type, pt_unary(PT_OP_FLOOR, x)), pt_integer(x->graph, type, low),
                  pt_integer(x->graph, type, high));
}

/* The modes that mirror at zero are a positive part less a negative one. */
static pt_expr *round_within(pt_expr *x, rounding_mode mode, integer_range range) {
  pt_type type = range.high - range.low > UINT16_MAX ? PT_I64 : PT_I32;
  pt_expr *half = pt_like(x, mode == HALF_UP || mode == HALF_DOWN ? 0.5 : 0);
  pt_expr *ahead = pt_add(x, half), *mirrored = pt_add(pt_neg(x), half);
  switch (mode) {
  case TO_EVEN:
    return pt_saturate_steps(x, pt_integer(x->graph, type, 0), range.low, range.high);
  case FLOOR:
    return floor_within(x, range.low, range.high, type);
  case CEIL:
    return pt_neg(floor_within(mirrored, -range.high, -range.low, type));
  case DOWN:
  case HALF_UP:
    return pt_sub(floor_within(ahead, 0, range.high, type),
                  floor_within(mirrored, 0, -range.low, type));
  default:
    return pt_sub(floor_within(ahead, range.low, 0, type),
                  floor_within(mirrored, -range.high, 0, type));
  }
}

static pt_expr *operand(const pt_onnx_node *node, int index) {
  pt_shape shape = pt_onnx_input(node, 0)->shape;
  pt_tensor *tensor = pt_onnx_input(node, index);
  if (tensor->is_constant && pt_tensor_count(tensor) == 1)
    return pt_real(node->graph, PT_F32, pt_data_real(tensor, 0));
  pt_onnx_expect_broadcast(tensor, shape, "a scale or zero point");
  return pt_cast(PT_F32, pt_load_broadcast(tensor, pt_axes(node->graph, shape)));
}

/* Stores `integers`, and gives the node the output (integers * step - zero) * scale. */
static void output_scaled(pt_onnx_node *node, pt_expr *integers, double step, pt_expr *zero,
                          pt_expr *scale) {
  pt_tensor *x = pt_onnx_input(node, 0);
  pt_quantization quantization = {0};
  if (scale->op == PT_OP_CONSTANT && zero->op == PT_OP_CONSTANT && step == 1 &&
      pt_range_fits(zero->range, PT_I32) && zero->range.integral)
    quantization = pt_per_tensor(node->ctx, scale->constant.f, (int64_t)zero->constant.f);
  pt_type type = integers->type == PT_BOOL ? PT_U8 : pt_type_holding(integers->range);
  pt_tensor *stored =
      pt_with_role(pt_compute(type, x->shape, integers), PT_ROLE_QUANTIZE, x, quantization);
  pt_expr *value = pt_cast(PT_F32, pt_element(stored));
  value = pt_mul(pt_sub(pt_mul(value, pt_like(value, step)), zero), scale);
  pt_onnx_output(
      node, 0,
      pt_with_role(pt_compute(PT_F32, x->shape, value), PT_ROLE_DEQUANTIZE, stored, quantization));
}

/* -1 and +1 are stored as 0 and 1, so that they take one bit. */
static void output_sign(pt_onnx_node *node, pt_expr *x, pt_expr *zero, pt_expr *scale) {
  output_scaled(node, pt_le(pt_like(x, 0), x), 2, pt_with(PT_OP_ADD, zero, 1), scale);
}

static pt_expr *steps_of(const pt_onnx_node *node) {
  return pt_add(pt_div(operand(node, 0), operand(node, 1)), operand(node, 2));
}

static void import_quant(pt_onnx_node *node) {
  int bits = bit_width(node, 3);
  pt_expr *steps = steps_of(node), *scale = operand(node, 1), *zero = operand(node, 2);
  if (bits == 1 && pt_onnx_int(node, "signed", 1))
    output_sign(node, steps, zero, scale);
  else
    output_scaled(node, round_within(steps, rounding_of(node, "ROUND"), range_of(node, bits, true)),
                  1, zero, scale);
}

static void import_bipolar_quant(pt_onnx_node *node) {
  output_sign(node, operand(node, 0), pt_real(node->graph, PT_F32, 0), operand(node, 1));
}

/* The first version drops the difference of two widths and keeps its scale. The second, with six
 * inputs, divides by the power of two nearest to the ratio of its scales, and clamps. */
static void import_trunc(pt_onnx_node *node) {
  pt_expr *steps = pt_unary(PT_OP_ROUND, steps_of(node)), *zero = operand(node, 2);
  pt_expr *scale = operand(node, 1), *divisor;
  integer_range range = {.low = INT32_MIN, .high = INT32_MAX};
  if (node->input_count <= 5) {
    divisor = pt_like(steps, ldexp(1, bit_width(node, 3) - bit_width(node, 4)));
  } else {
    pt_expr *ratio = pt_cast(PT_F64, pt_div(operand(node, 4), scale));
    pt_expr *bits = pt_div(pt_unary(PT_OP_LOG, ratio), pt_like(ratio, log(2)));
    divisor = pt_cast(PT_F32, pt_binary(PT_OP_POW, pt_like(bits, 2), pt_unary(PT_OP_ROUND, bits)));
    range = range_of(node, bit_width(node, 5), false);
    zero = pt_div(zero, divisor);
    scale = operand(node, 4);
  }
  output_scaled(node, round_within(pt_div(steps, divisor), rounding_of(node, "FLOOR"), range), 1,
                zero, scale);
}

static int channel_axis(const pt_onnx_node *node, int rank) {
  const char *layout = pt_onnx_string(node, "data_layout", "");
  if (!*layout)
    return rank == 3 ? 2 : 1;
  const char *channel = strchr(layout, 'C');
  return channel ? (int)(channel - layout) : 1;
}

static void import_multi_threshold(pt_onnx_node *node) {
  pt_tensor *x = pt_onnx_input(node, 0), *thresholds = pt_onnx_input_of_rank(node, 1, 2, 2);
  int64_t rows = thresholds->shape.dims[0], count = thresholds->shape.dims[1];
  pt_expr *row = pt_position(node->graph, 0);
  if (rows != 1) {
    int axis = pt_resolve_axis(node->ctx, channel_axis(node, x->shape.rank), x->shape.rank);
    if (x->shape.dims[axis] != rows)
      pt_fail(node->ctx, "%" PRId64 " rows of thresholds do not suit %" PRId64 " channels", rows,
              x->shape.dims[axis]);
    row = pt_axis(node->graph, axis, rows);
  }
  bool unrolled = count <= MAX_UNROLLED_THRESHOLDS;
  pt_expr *passed = pt_integer(node->graph, PT_I32, 0);
  for (int64_t i = 0; i < (unrolled ? count : 1); i++) {
    pt_expr *column = unrolled ? pt_position(node->graph, i) : pt_counter(node->graph, 0, count);
    pt_expr *threshold = pt_cast(PT_F32, pt_load(thresholds, PT_AT(row, column)));
    pt_expr *passes = pt_cast(PT_I32, pt_le(threshold, operand(node, 0)));
    passed = pt_add(passed, pt_reduce(PT_OP_REDUCE_SUM, column, passes));
  }
  output_scaled(node, passed, pt_onnx_float(node, "out_scale", 1),
                pt_real(node->graph, PT_F32, -pt_onnx_float(node, "out_bias", 0)),
                pt_real(node->graph, PT_F32, 1));
}

static const pt_onnx_operator operators[] = {
    {"BipolarQuant", import_bipolar_quant, 2, "", 0},
    {"IntQuant", import_quant, 4, "narrow rounding_mode signed", 0},
    {"MultiThreshold", import_multi_threshold, 2, "data_layout out_bias out_dtype out_scale", 0},
    {"Quant", import_quant, 4, "narrow rounding_mode signed", 0},
    {"Trunc", import_trunc, 6, "narrow rounding_mode signed", 0},
};

PT_ONNX_FAMILY(pt_onnx_qonnx, "QONNX",
               "qonnx.custom_op.general onnx.brevitas finn.custom_op.general finn ai.onnx",
               operators);
