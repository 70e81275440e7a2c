/* Pools over two spatial axes. Taps on the padding count for nothing, not even in an average. */
#include "import/tflite/operators/convolution.h"
#include "import/tflite/quantized/rescale.h"

#include <math.h>

enum { POOL_STRIDE_HEIGHT = 2, POOL_HEIGHT = 4, POOL_FUSED }; /* each width comes just before */
enum { MAXIMUM, AVERAGE, ROOT_MEAN_SQUARE };

static pt_expr *summand(pt_expr *element, void *user) {
  const pt_tflite_op *op = user;
  if (!pt_type_is_float(element->type))
    element = pt_cast(PT_I32, element);
  return op->kind->variant == ROOT_MEAN_SQUARE ? pt_mul(element, element) : element;
}

/* Integers round half away from zero. */
static pt_expr *average(pt_expr *sum, pt_expr *count) {
  count = pt_cast(sum->type, count);
  if (pt_type_is_float(sum->type))
    return pt_div(sum, count);
  pt_expr *half = pt_with(PT_OP_SHR, count, 1);
  return pt_div(pt_add(sum, pt_select(pt_with(PT_OP_LT, sum, 0), pt_neg(half), half)), count);
}

/* The reference averages the stored values, as if the output had the input's scale. */
static pt_expr *average_scaled(const pt_tflite_op *op, pt_expr *sum, pt_expr *count) {
  enum { FINE_BITS = 16 };
  pt_scaled in = pt_scaled_input(op, 0), out = pt_scaled_output(op);
  if (pt_scales_agree(in, out))
    return average(sum, count);
  count = pt_cast(PT_I64, count);
  sum = pt_sub(pt_cast(PT_I64, sum), pt_with(PT_OP_MUL, count, in.zero));
  pt_expr *mean = pt_div(pt_with(PT_OP_MUL, sum, 1 << FINE_BITS), count);
  /* The clamp changes nothing, but tells the product the range. */
  mean = pt_clamp_real(mean, -0x1p32F, 0x1p32F);
  return pt_stored(pt_nearest_product(mean, ldexp((double)in.scale / out.scale, -FINE_BITS)), out,
                   PT_FUSED_NONE);
}

static pt_expr *pooled(const pt_tflite_op *op, pt_tensor *x, const pt_window *window) {
  if (op->kind->variant == MAXIMUM)
    return pt_pool_rule(x, window, PT_OP_REDUCE_MAX, NULL, NULL);
  if (op->kind->variant == ROOT_MEAN_SQUARE && !pt_type_is_float(x->type))
    pt_tflite_refuse_type(op, op->inputs[0]);
  pt_expr *sum = pt_pool_rule(x, window, PT_OP_REDUCE_SUM, summand, (void *)op);
  pt_expr *count = pt_pool_count(x, window, false);
  if (pt_is_scaled(op->inputs[0]) && pt_is_scaled(pt_tflite_result(op, 0)))
    return average_scaled(op, sum, count);
  pt_expr *mean = average(sum, count);
  return op->kind->variant == ROOT_MEAN_SQUARE ? pt_unary(PT_OP_SQRT, mean) : mean;
}

static void translate_pool(const pt_tflite_op *op) {
  pt_tensor *x = pt_tflite_input_of_rank(op, 0, 4);
  pt_window window = {.rank = 2};
  for (int i = 0; i < 2; i++)
    window.axes[i] =
        pt_tflite_window_axis(op, x->shape.dims[i + 1], pt_tflite_option(op, POOL_HEIGHT - i),
                              pt_tflite_option(op, POOL_STRIDE_HEIGHT - i), 1);
  pt_expr *value = pooled(op, x, &window);
  int fused = pt_tflite_small_option(op, POOL_FUSED);
  if (pt_is_scaled(op->inputs[0]) && fused != PT_FUSED_NONE)
    value = pt_stored(pt_centred(value, pt_scaled_output(op)), pt_scaled_output(op), fused);
  else
    value = pt_activate(value, fused);
  pt_tflite_compute(op, pt_pool_shape(x, &window), value);
}

static const pt_tflite_operator operators[] = {
    {"MAX_POOL_2D", translate_pool, MAXIMUM},
    {"AVERAGE_POOL_2D", translate_pool, AVERAGE},
    {"L2_POOL_2D", translate_pool, ROOT_MEAN_SQUARE},
};
PT_TFLITE_FAMILY(pt_tflite_pools, operators);
