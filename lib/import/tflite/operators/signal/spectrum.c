/* The steps of TFLite Micro's audio front end around the Fourier transform: from samples to a
 * window, and from a spectrum to compressed filter-bank energies. The shifts and the layouts of the
 * tables are those of its signal library. */
#include "import/tflite/quantized/scaled.h"
#include "interpret/interpret.h"
#include "ops/quantized.h"
#include "ops/reduction.h"

#include <math.h>

static pt_tensor *vector(const pt_tflite_op *op, int index, pt_type type) {
  pt_tensor *x = pt_tflite_input_of_rank(op, index, 1);
  if (x->type != type)
    pt_tflite_refuse_type(op, op->inputs[index]);
  return x;
}

static pt_expr *entry(pt_tensor *x, pt_expr *at, pt_type type) {
  return pt_cast(type, pt_load(x, PT_AT(at)));
}
static int64_t count_option(const pt_tflite_op *op, const char *key) {
  return pt_tflite_custom_count(op, key, NAN);
}

static void translate_window(const pt_tflite_op *op) {
  pt_tensor *x = pt_tflite_input(op, 0), *weights = vector(op, 1, PT_I16);
  if (x->type != PT_I16 ||
      !pt_shape_equal(pt_shape_broadcast(op->ctx, x->shape, weights->shape), x->shape))
    pt_tflite_refuse_type(op, op->inputs[0]);
  pt_expr *product =
      pt_exact(PT_OP_MUL, pt_element(x), pt_load_broadcast(weights, pt_axes(op->graph, x->shape)));
  pt_tflite_compute(op, x->shape,
                    pt_saturate(pt_with(PT_OP_SHR, product, count_option(op, "shift")), PT_I16));
}

/* Shifts the samples up as far as they go. Silence is not shifted. */
static void translate_auto_scale(const pt_tflite_op *op) {
  pt_tensor *x = vector(op, 0, PT_I16);
  pt_expr *sample = pt_cast(PT_I32, pt_element(x));
  pt_expr *peak = pt_reduce_axes(PT_OP_REDUCE_MAX, pt_unary(PT_OP_ABS, sample), x->shape, 1);
  pt_expr *room = pt_with(PT_OP_MAX, pt_with(PT_OP_SUB, pt_unary(PT_OP_CLZ, peak), 17), 0);
  pt_tensor *bits = pt_compute(PT_I32, (pt_shape){0}, pt_with(PT_OP_REM, room, 15));
  pt_tflite_result(op, 1)->value = bits;
  pt_tflite_compute(op, x->shape, pt_shift_by(PT_OP_SHL, sample, pt_element(bits)));
}

static void translate_energy(const pt_tflite_op *op) {
  pt_tensor *x = vector(op, 0, PT_I16);
  pt_shape shape = PT_SHAPE(x->shape.dims[0] / 2);
  pt_expr *bin = pt_axis(op->graph, 0, shape.dims[0]);
  pt_expr *re = entry(x, pt_affine(bin, 2, 0), PT_I32),
          *im = entry(x, pt_affine(bin, 2, 1), PT_I32);
  pt_expr *wanted = pt_and(pt_not(pt_with(PT_OP_LT, bin, count_option(op, "start_index"))),
                           pt_with(PT_OP_LT, bin, count_option(op, "end_index")));
  pt_tflite_compute(op, shape,
                    pt_select(wanted, pt_add(pt_mul(re, re), pt_mul(im, im)), pt_like(re, 0)));
}

/* A channel is the falling side of one band and the rising side of the next. */
static void translate_filter_bank(const pt_tflite_op *op) {
  enum { ENERGY, RISING, FALLING, FIRST_BINS, FIRST_WEIGHTS, WIDTHS };
  pt_tensor *widths = vector(op, WIDTHS, PT_I16);
  if (!widths->is_constant)
    pt_fail(op->ctx, "the widths of the bands must be known at compile time");
  pt_data(widths);
  int64_t channels = count_option(op, "num_channels");
  pt_expr *step = pt_counter(op->graph, 0, (int64_t)pt_range_most(widths->range)),
          *sum = pt_integer(op->graph, PT_I64, 0);
  for (int next = 0; next < 2; next++) {
    pt_expr *band = pt_with(PT_OP_ADD, pt_axis(op->graph, 0, channels), next);
    pt_expr *weight =
        entry(vector(op, next ? RISING : FALLING, PT_I16),
              pt_add(entry(vector(op, FIRST_WEIGHTS, PT_I16), band, PT_INDEX), step), PT_I64);
    pt_expr *energy =
        entry(vector(op, ENERGY, PT_U32),
              pt_add(entry(vector(op, FIRST_BINS, PT_I16), band, PT_INDEX), step), PT_I64);
    sum = pt_add(sum, pt_select(pt_lt(step, entry(widths, band, PT_INDEX)), pt_mul(weight, energy),
                                pt_like(sum, 0)));
  }
  pt_tflite_compute(op, PT_SHAPE(channels), pt_reduce(PT_OP_REDUCE_SUM, step, sum));
}

/* Rounded to nearest, but never up into a wider word than the argument calls for. */
static void translate_square_root(const pt_tflite_op *op) {
  pt_tensor *x = vector(op, 0, PT_U64);
  pt_expr *value = pt_element(x);
  pt_expr *root = pt_affine(
      pt_cast(PT_U64, pt_square_root(pt_cast(PT_I64, pt_with(PT_OP_SHR, value, 2)))), 2, 1);
  root = pt_sub(root, pt_cast(PT_U64, pt_lt(value, pt_mul(root, root))));
  pt_expr *is_last =
      pt_or(pt_with(PT_OP_EQ, root, UINT16_MAX), pt_with(PT_OP_EQ, root, UINT32_MAX));
  root = pt_add(root, pt_cast(PT_U64, pt_and(pt_lt(root, pt_sub(value, pt_mul(root, root))),
                                             pt_not(is_last))));
  pt_tflite_compute(op, x->shape,
                    pt_shift_by(PT_OP_SHR, pt_cast(PT_U32, root),
                                pt_element(pt_view(pt_tflite_input(op, 1), (pt_shape){0}))));
}

static pt_expr *by_parity(const pt_tflite_op *op, pt_expr *channel, const char *even,
                          const char *odd) {
  return pt_select(pt_with(PT_OP_EQ, pt_with(PT_OP_REM, channel, 2), 0),
                   pt_integer(op->graph, PT_U64, count_option(op, even)),
                   pt_integer(op->graph, PT_U64, count_option(op, odd)));
}

/* Takes a running mean, the noise, from each channel. */
static void translate_subtraction(const pt_tflite_op *op) {
  pt_tensor *x = vector(op, 0, PT_U32);
  int64_t extra_bits = count_option(op, "smoothing_bits"),
          point = count_option(op, "spectral_subtraction_bits");
  pt_tflite_variable *state =
      pt_tflite_create_variable(op->model, pt_tflite_zeros(op->graph, op->inputs[0], x->shape));
  pt_expr *channel = pt_axis(op->graph, 0, x->shape.dims[0]),
          *signal = pt_with(PT_OP_SHL, pt_element(x), extra_bits);
  pt_expr *blend = pt_add(
      pt_mul(pt_cast(PT_U64, signal), by_parity(op, channel, "smoothing", "alternate_smoothing")),
      pt_mul(entry(state->next, channel, PT_U64),
             by_parity(op, channel, "one_minus_smoothing", "alternate_one_minus_smoothing")));
  blend = pt_cast(PT_U32, pt_with(PT_OP_SHR, blend, point));
  pt_tensor *noise =
      pt_compute(PT_U32, x->shape, count_option(op, "clamping") ? pt_min(blend, signal) : blend);
  pt_tflite_assign(op->model, state, noise);
  pt_tflite_result(op, 1)->value = noise;
  pt_expr *least = pt_with(
      PT_OP_SHR,
      pt_with(PT_OP_MUL, entry(x, channel, PT_U64), count_option(op, "min_signal_remaining")),
      point);
  pt_expr *rest = pt_with(PT_OP_SHR, pt_sub(signal, pt_min(pt_element(noise), signal)), extra_bits);
  pt_tflite_compute(op, x->shape, pt_max(rest, pt_cast(PT_U32, least)));
}

/* The table has a value for 0, 1 and 2, and then a parabola for each octave. */
static pt_expr *gain_for(pt_tensor *table, pt_expr *noise) {
  pt_expr *zeros = pt_unary(PT_OP_CLZ, noise),
          *first = pt_affine(pt_cast(PT_I32, zeros), -4, 4 * 32 - 6);
  pt_expr *fraction =
      pt_cast(PT_I32, pt_with(PT_OP_AND,
                              pt_with(PT_OP_SHR, pt_shift_by(PT_OP_SHL, noise, zeros), 21), 1023));
  pt_expr *slope = pt_add(
      pt_with(PT_OP_SHR, pt_mul(entry(table, pt_with(PT_OP_ADD, first, 2), PT_I32), fraction), 5),
      pt_with(PT_OP_MUL, entry(table, pt_with(PT_OP_ADD, first, 1), PT_I32), 32));
  pt_expr *parabola =
      pt_add(pt_with(PT_OP_SHR, pt_with(PT_OP_ADD, pt_mul(slope, fraction), 1 << 14), 15),
             entry(table, first, PT_I32));
  return pt_select(pt_with(PT_OP_LE, noise, 2), entry(table, noise, PT_I16),
                   pt_cast(PT_I16, parabola));
}

/* The ratio of signal to noise has 12 bits behind the point; it is squared below 2, and the result
 * has 6. */
static void translate_gain_control(const pt_tflite_op *op) {
  pt_tensor *x = vector(op, 0, PT_U32);
  pt_expr *channel = pt_axis(op->graph, 0, x->shape.dims[0]);
  pt_expr *gain = pt_cast(
      PT_U32, gain_for(vector(op, 2, PT_I16), entry(vector(op, 1, PT_U32), channel, PT_U32)));
  pt_expr *ratio =
      pt_cast(PT_U32, pt_with(PT_OP_SHR, pt_mul(entry(x, channel, PT_U64), pt_cast(PT_U64, gain)),
                              count_option(op, "snr_shift")));
  pt_tflite_compute(op, x->shape,
                    pt_select(pt_with(PT_OP_LT, ratio, 2 << 12),
                              pt_with(PT_OP_SHR, pt_mul(ratio, ratio), 20),
                              pt_with(PT_OP_SUB, pt_with(PT_OP_SHR, ratio, 6), 64)));
}

static pt_expr *drop_16_bits(pt_expr *x) {
  return pt_with(PT_OP_SHR, pt_with(PT_OP_ADD, x, 1 << 15), 16);
}

/* log2(1 + f) is f and a correction from a table, with 16 bits behind the point. */
static void translate_logarithm(const pt_tflite_op *op) {
  enum { SEGMENTS = 128 };
  int16_t *corrections = PT_NEW_ARRAY(op->ctx, int16_t, SEGMENTS + 1);
  for (int i = 0; i < SEGMENTS; i++)
    corrections[i] =
        (int16_t)lround(65536 * (log2(1 + (double)i / SEGMENTS) - (double)i / SEGMENTS));
  pt_tensor *table = pt_constant(op->graph, PT_I16, PT_SHAPE(SEGMENTS + 1), corrections),
            *x = vector(op, 0, PT_U32);
  pt_expr *value = pt_with(PT_OP_SHL, pt_element(x), count_option(op, "input_correction_bits")),
          *zeros = pt_unary(PT_OP_CLZ, value);
  pt_expr *fraction = pt_cast(
      PT_I32,
      pt_with(PT_OP_AND, pt_with(PT_OP_SHR, pt_shift_by(PT_OP_SHL, value, zeros), 15), UINT16_MAX));
  pt_expr *segment = pt_with(PT_OP_SHR, fraction, 9), *base = entry(table, segment, PT_I32);
  pt_expr *rise = pt_mul(pt_sub(entry(table, pt_with(PT_OP_ADD, segment, 1), PT_I32), base),
                         pt_with(PT_OP_AND, fraction, 511));
  pt_expr *binary = pt_add(pt_add(pt_affine(pt_cast(PT_I32, zeros), -65536, 31 << 16), fraction),
                           pt_add(base, pt_with(PT_OP_SHR, rise, 16)));
  pt_expr *natural = pt_cast(
      PT_U32, drop_16_bits(pt_with(PT_OP_MUL, pt_cast(PT_I64, binary), lround(65536 * M_LN2))));
  pt_expr *scaled = pt_with(
      PT_OP_MIN, drop_16_bits(pt_with(PT_OP_MUL, natural, count_option(op, "output_scale"))),
      INT16_MAX);
  pt_tflite_compute(op, x->shape,
                    pt_select(pt_with(PT_OP_LE, value, 1), pt_like(scaled, 0), scaled));
}

static const pt_tflite_operator operators[] = {
    {"SignalWindow", translate_window, 0},
    {"SignalFftAutoScale", translate_auto_scale, 0},
    {"SignalEnergy", translate_energy, 0},
    {"SignalFilterBank", translate_filter_bank, 0},
    {"SignalFilterBankSquareRoot", translate_square_root, 0},
    {"SignalFilterBankSpectralSubtraction", translate_subtraction, 0},
    {"SignalPCAN", translate_gain_control, 0},
    {"SignalFilterBankLog", translate_logarithm, 0},
};
PT_TFLITE_FAMILY(pt_tflite_spectrum, operators);
