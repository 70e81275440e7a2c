/* Operators that normalize along the last axis.
 *
 * An 8-bit softmax takes each value's distance from its row's maximum, looks up the exponential of
 * that, sums the row, and multiplies by the sum's reciprocal. The reference works the exponential
 * out in fixed point for every element; the table holds the same numbers. */
#include "import/tflite/quantized/fixed_functions.h"
#include "import/tflite/quantized/lookup.h"
#include "import/tflite/quantized/rescale.h"
#include "interpret/interpret.h"
#include "ops/integer.h"
#include "ops/reduction.h"
#include "support/arithmetic.h"

#include <math.h>

enum { OPTION_BETA = 0, OPTION_FUSED = 0 };
/* Bits before the point, as in the reference. */
enum { DISTANCE_WHOLE_BITS = 5, SUM_WHOLE_BITS = 12, LOG_WHOLE_BITS = 4 };

static int last_axis(const pt_tflite_op *op) {
  return pt_resolve_axis(op->ctx, -1, pt_tflite_input(op, 0)->shape.rank);
}

static pt_expr *per_row(const pt_tensor *x, pt_expr *rule) {
  return pt_per_row(rule->type, x->shape, rule);
}

static pt_expr *over_row(const pt_tensor *x, pt_opcode op, pt_expr *rule) {
  return per_row(x, pt_reduce_axes(op, rule, x->shape, 1U << (x->shape.rank - 1)));
}

/* Never positive. */
static pt_expr *from_maximum(pt_tensor *x) {
  pt_expr *element = pt_element(x);
  return pt_sub(pt_cast(PT_I32, element), pt_cast(PT_I32, over_row(x, PT_OP_REDUCE_MAX, element)));
}

/* How the distance of an 8-bit value from its row's maximum becomes a fixed-point number. */
typedef struct {
  pt_multiplier multiplier;
  int64_t radius; /* past this, the number would overflow, and its exponential counts as 0 */
  pt_tensor *powers;
} distance_scale;

static distance_scale distance_scale_of(const pt_tflite_op *op, double beta) {
  double step = beta * pt_scaled_input(op, 0).scale,
         real = fmin(ldexp(step, 31 - DISTANCE_WHOLE_BITS), INT32_MAX);
  if (!(ldexp(step, 31 - DISTANCE_WHOLE_BITS) > 1))
    pt_fail(op->ctx, "beta times the input's scale is %g, which is too small", step);
  distance_scale scale = {.multiplier = pt_multiplier_of(op->graph, real)};
  scale.radius =
      (INT64_C(31) << (31 - DISTANCE_WHOLE_BITS)) >> scale.multiplier.exponent->constant.i;
  /* exp(-15) rounds to 0 in the sum and in every output, so the table can end there. */
  int64_t count = (int64_t)fmin(15 / step + 2, 256);
  pt_expr *distance = pt_cast(PT_I32, pt_axis(op->graph, 0, count));
  pt_expr *power =
      pt_fixed_exp(pt_rescale(pt_neg(distance), scale.multiplier), DISTANCE_WHOLE_BITS);
  scale.powers =
      pt_compute(PT_I32, PT_SHAPE(count),
                 pt_select(pt_with(PT_OP_LE, distance, scale.radius), power, pt_like(power, 0)));
  pt_data(scale.powers);
  return scale;
}

/* For x >= 0: x / 2^count, rounded, with no sum that could overflow. */
static pt_expr *shift_rounding(pt_expr *x, pt_expr *count) {
  pt_expr *halves = pt_binary(PT_OP_SHR, x, pt_cast(x->type, pt_with(PT_OP_SUB, count, 1)));
  return pt_with(PT_OP_SHR, pt_with(PT_OP_ADD, halves, 1), 1);
}

/* value * 2^excess, with SUM_WHOLE_BITS before the point. */
typedef struct {
  pt_expr *value, *excess;
} row_sum;

/* A long row of like values would overflow the reference's sum. Only there is the excess not 0. */
static row_sum sum_of_powers(const pt_tensor *x, pt_expr *power) {
  pt_expr *term = shift_rounding(power, pt_like(power, SUM_WHOLE_BITS));
  if (pt_tensor_channels(x) < 1 << SUM_WHOLE_BITS)
    return (row_sum){.value = over_row(x, PT_OP_REDUCE_SUM, term), .excess = pt_like(term, 0)};
  pt_expr *sum = over_row(x, PT_OP_REDUCE_SUM, pt_cast(PT_I64, term));
  pt_expr *overflow = pt_cast(PT_I32, pt_with(PT_OP_SHR, sum, 31));
  pt_expr *excess = pt_sub(pt_like(term, 32), pt_unary(PT_OP_CLZ, overflow));
  return (row_sum){.value = per_row(x, pt_cast(PT_I32, pt_shift_by(PT_OP_SHR, sum, excess))),
                   .excess = excess};
}

/* These kernels have one scale for their results, whatever the output declares. */
static void give_in_steps_of(const pt_tflite_op *op, pt_expr *stored, float scale, int32_t zero) {
  pt_tflite_compute(op, pt_tflite_input(op, 0)->shape, stored);
  pt_tflite_tensor *result = op->outputs[0];
  if (pt_is_scaled(result))
    result->value =
        pt_rescaled(result->value, (pt_scaled){.type = result->type, .scale = scale, .zero = zero},
                    pt_scaled_output(op));
}

static pt_expr *softmax_8(const pt_tflite_op *op, pt_tensor *x, float beta) {
  pt_expr *power = pt_load(distance_scale_of(op, beta).powers, PT_AT(pt_neg(from_maximum(x))));
  row_sum sum = sum_of_powers(x, power);
  pt_multiplier inverse = pt_fixed_reciprocal(sum.value, SUM_WHOLE_BITS);
  inverse.exponent = pt_sub(inverse.exponent, sum.excess);
  pt_type type = pt_scaled_output(op).type;
  pt_expr *count = pt_sub(pt_like(power, 31 - pt_type_bits(type)), inverse.exponent);
  pt_expr *share = shift_rounding(pt_fixed_product(power, per_row(x, inverse.fraction), 32), count);
  return pt_saturate(pt_with(PT_OP_ADD, share, (int64_t)pt_type_range(type).low), type);
}

static pt_expr *exponential(pt_expr *x, const void *user) {
  (void)user;
  return pt_unary(PT_OP_EXP, x);
}

static pt_expr *one_over_one_plus(pt_expr *x, const void *user) {
  (void)user;
  return pt_div(pt_like(x, 1), pt_with(PT_OP_ADD, x, 1));
}

/* By the reference's two tables: exp from -10 to 0, and 1 / (1 + x) from 0 to 1. */
static pt_expr *softmax_16(const pt_tflite_op *op, pt_tensor *x, float beta) {
  const double steps = UINT16_MAX;
  pt_sampled_function powers = {.real = PT_F64,
                                .input_scale = 10 / steps,
                                .input_zero = INT16_MAX,
                                .output_scale = 2 / steps,
                                .function = exponential};
  pt_sampled_function inverses = {.real = PT_F64,
                                  .input_scale = 1 / steps,
                                  .input_zero = INT16_MIN,
                                  .output_scale = 2 / steps,
                                  .function = one_over_one_plus};
  pt_expr *distance =
      pt_rescale_by(from_maximum(x), pt_scaled_input(op, 0).scale * beta / (10 / steps));
  pt_expr *argument = pt_saturate(pt_with(PT_OP_ADD, distance, INT16_MAX), PT_I16);
  pt_expr *power =
      pt_cast(PT_I32, pt_element(pt_compute(PT_I16, x->shape, pt_interpolate(&powers, argument))));
  /* Where the sum saturates, no share is above half a step. */
  pt_expr *sum = pt_tensor_channels(x) <= UINT16_MAX
                     ? over_row(x, PT_OP_REDUCE_SUM, power)
                     : pt_saturate(over_row(x, PT_OP_REDUCE_SUM, pt_cast(PT_I64, power)), PT_I32);
  pt_expr *zeros = pt_unary(PT_OP_CLZ, sum);
  pt_expr *leading =
      shift_rounding(pt_binary(PT_OP_SHL, sum, pt_with(PT_OP_SUB, zeros, 1)), pt_like(sum, 14));
  pt_expr *inverse = per_row(
      x, pt_interpolate(&inverses, pt_saturate(pt_with(PT_OP_SUB, leading, 3 << 15), PT_I16)));
  pt_expr *share = shift_rounding(pt_mul(power, pt_cast(PT_I32, inverse)),
                                  per_row(x, pt_sub(pt_like(sum, 31), zeros)));
  return pt_clamp_real(share, 0, INT16_MAX);
}

static void translate_softmax(const pt_tflite_op *op) {
  pt_tensor *x = pt_tflite_input(op, 0);
  int axis = last_axis(op);
  float beta = pt_flat_float(op->options, OPTION_BETA);
  if (pt_is_scaled(op->inputs[0])) {
    pt_type type = pt_tflite_result(op, 0)->type;
    if (x->type == PT_I16)
      give_in_steps_of(op, softmax_16(op, x, beta), 0x1p-15F, 0);
    else
      give_in_steps_of(op, softmax_8(op, x, beta), ldexpf(1, -pt_type_bits(type)),
                       (int32_t)pt_type_range(type).low);
    return;
  }
  pt_expr *element = pt_element(x);
  if (beta != 1)
    x = pt_compute(x->type, x->shape, pt_mul(element, pt_like(element, beta)));
  pt_tflite_give(op, pt_softmax(x, axis));
}

static void translate_log_softmax(const pt_tflite_op *op) {
  pt_tensor *x = pt_tflite_input(op, 0);
  int axis = last_axis(op);
  if (!pt_is_scaled(op->inputs[0])) {
    pt_tflite_give(op, pt_log_softmax(x, axis));
    return;
  }
  if (pt_type_bits(x->type) != 8)
    pt_tflite_refuse_type(op, op->inputs[0]);
  distance_scale scale = distance_scale_of(op, 1);
  pt_expr *distance = from_maximum(x);
  row_sum sum = sum_of_powers(x, pt_load(scale.powers, PT_AT(pt_neg(distance))));
  pt_expr *logarithm = per_row(
      x, pt_add(pt_fixed_log(sum.value, SUM_WHOLE_BITS, DISTANCE_WHOLE_BITS),
                pt_with(PT_OP_MUL, sum.excess, llround(ldexp(M_LN2, 31 - DISTANCE_WHOLE_BITS)))));
  /* Below this distance, taking the logarithm away would overflow. */
  double back = ldexp(1, 31 - (int)scale.multiplier.exponent->constant.i) /
                (double)scale.multiplier.fraction->constant.i;
  pt_expr *limit =
      per_row(x, pt_with(PT_OP_MAX, pt_rescale_by(pt_with(PT_OP_ADD, logarithm, INT32_MIN), back),
                         -scale.radius - 1));
  pt_expr *steps = pt_fixed_scale(pt_sub(pt_rescale(distance, scale.multiplier), logarithm),
                                  DISTANCE_WHOLE_BITS + LOG_WHOLE_BITS - 31, 32);
  steps = pt_select(pt_lt(limit, distance), steps, pt_like(steps, -UINT8_MAX));
  int32_t zero = (int32_t)pt_type_range(x->type).high;
  give_in_steps_of(op, pt_saturate(pt_with(PT_OP_ADD, steps, zero), x->type),
                   ldexpf(1, -LOG_WHOLE_BITS), zero);
}

static void translate_l2_normalization(const pt_tflite_op *op) {
  pt_tensor *x = pt_tflite_input(op, 0);
  last_axis(op); /* fails on a scalar */
  pt_expr *element = pt_element(x);
  int fused = pt_tflite_small_option(op, OPTION_FUSED);
  if (!pt_is_scaled(op->inputs[0])) {
    const double least_length = 1e-6; /* the reference's epsilon */
    pt_expr *length = pt_unary(PT_OP_SQRT, over_row(x, PT_OP_REDUCE_SUM, pt_mul(element, element)));
    pt_tflite_compute(
        op, x->shape,
        pt_activate(pt_div(element, per_row(x, pt_max(length, pt_like(length, least_length)))),
                    fused));
    return;
  }
  if (pt_type_bits(x->type) != 8)
    pt_tflite_refuse_type(op, op->inputs[0]);
  element = pt_centred(element, pt_scaled_input(op, 0));
  pt_multiplier inverse =
      pt_fixed_inverse_root(over_row(x, PT_OP_REDUCE_SUM, pt_mul(element, element)));
  inverse = (pt_multiplier){.fraction = per_row(x, inverse.fraction),
                            .exponent = per_row(x, inverse.exponent)};
  /* The result has a scale of 1/128, which the two 8-bit kernels bring in at different points. */
  if (x->type == PT_U8)
    element = pt_with(PT_OP_MUL, element, 128);
  else
    inverse.exponent = pt_with(PT_OP_ADD, inverse.exponent, 7);
  pt_scaled out = pt_scaled_output(op);
  pt_expr *steps = pt_rescale(element, inverse);
  if (!pt_scales_agree((pt_scaled){.type = out.type, .scale = 1.0F / 128, .zero = out.zero}, out))
    steps = pt_nearest_product(steps, 1.0 / 128 / out.scale);
  pt_tflite_compute(op, x->shape, pt_stored(steps, out, fused));
}

/* Over the channels within the radius on both sides. The reference kernel leaves out the last of
 * them, unlike TensorFlow and LiteRT's default kernel. */
static void translate_local_response(const pt_tflite_op *op) {
  enum { OPTION_RADIUS, OPTION_BIAS, OPTION_FACTOR, OPTION_POWER };
  pt_tensor *x = pt_tflite_input(op, 0);
  int last = last_axis(op);
  int64_t radius = pt_min64(pt_tflite_option(op, OPTION_RADIUS), x->shape.dims[last]);
  if (x->type != PT_F32)
    pt_tflite_refuse_type(op, op->inputs[0]);
  if (radius < 0)
    pt_fail(op->ctx, "the radius is %" PRId64 ", but must not be negative", radius);
  pt_index near = pt_axes(op->graph, x->shape);
  pt_expr *tap = pt_counter(op->graph, 0, 2 * radius + 1);
  near.at[last] = pt_add(near.at[last], pt_with(PT_OP_SUB, tap, radius));
  pt_expr *value = pt_load(x, near);
  pt_expr *square =
      pt_select(pt_inside(op->graph, x->shape, near), pt_mul(value, value), pt_like(value, 0));
  pt_expr *base = pt_add(pt_like(value, pt_flat_float(op->options, OPTION_BIAS)),
                         pt_mul(pt_like(value, pt_flat_float(op->options, OPTION_FACTOR)),
                                pt_reduce(PT_OP_REDUCE_SUM, tap, square)));
  pt_expr *power = pt_like(value, -pt_flat_float(op->options, OPTION_POWER));
  pt_tflite_compute(op, x->shape, pt_mul(pt_element(x), pt_binary(PT_OP_POW, base, power)));
}

static const pt_tflite_operator operators[] = {
    {"LOCAL_RESPONSE_NORMALIZATION", translate_local_response, 0},
    {"SOFTMAX", translate_softmax, 0},
    {"LOG_SOFTMAX", translate_log_softmax, 0},
    {"L2_NORMALIZATION", translate_l2_normalization, 0},
};
PT_TFLITE_FAMILY(pt_tflite_softmaxes, operators);
