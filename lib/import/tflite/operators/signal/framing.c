/* The signal library's operators that carry samples from one run to the next. Where one says that
 * its output is not valid, that output means nothing. */
#include "import/tflite/quantized/scaled.h"
#include "ops/movement.h"
#include "ops/quantized.h"
#include "ops/reduction.h"
#include "support/arithmetic.h"

#include <math.h>

static pt_tflite_variable *silence(const pt_tflite_op *op, pt_type type, pt_shape shape) {
  return pt_tflite_create_variable(op->model,
                                   pt_compute(type, shape, pt_integer(op->graph, type, 0)));
}

static int64_t positive_option(const pt_tflite_op *op, const char *key, int64_t most) {
  int64_t value = pt_tflite_custom_count(op, key, NAN);
  if (value < 1 || value > most)
    pt_fail(op->ctx, "the option '%s' is %" PRId64 ", outside [1, %" PRId64 "]", key, value, most);
  return value;
}

/* The input, after the `length` samples that came before it. */
static pt_tensor *with_history(const pt_tflite_op *op, int64_t length) {
  pt_tensor *x = pt_tflite_input(op, 0);
  int last = pt_resolve_axis(op->ctx, -1, x->shape.rank);
  if (length == 0)
    return x;
  pt_shape shape = x->shape;
  shape.dims[last] = length;
  pt_tflite_variable *history = silence(op, x->type, shape);
  pt_tensor *whole = pt_concat((pt_tensor *[]){history->next, x}, 2, last);
  pt_tflite_assign(op->model, history, pt_slice_axis(whole, last, x->shape.dims[last], length));
  return whole;
}

static void translate_delay(const pt_tflite_op *op) {
  pt_shape shape = pt_tflite_input(op, 0)->shape;
  pt_tensor *whole = with_history(op, pt_tflite_custom_count(op, "delay_length", NAN));
  pt_tflite_give(op, pt_slice_axis(whole, shape.rank - 1, 0, shape.dims[shape.rank - 1]));
}

static void give_validity(const pt_tflite_op *op, pt_expr *is_valid) {
  pt_tflite_result(op, 1)->value = pt_compute(PT_BOOL, (pt_shape){0}, is_valid);
}

static void translate_framer(const pt_tflite_op *op) {
  int64_t size = positive_option(op, "frame_size", INT32_MAX),
          step = positive_option(op, "frame_step", size);
  bool prefilled = pt_tflite_custom_count(op, "prefill", NAN);
  int64_t awaited =
      prefilled ? 0 : pt_ceil_div64(size, step) - 1; /* steps before the first frame */
  pt_tensor *whole = with_history(op, prefilled ? size - step : awaited * step);
  pt_shape shape = pt_tflite_input(op, 0)->shape;
  int last = shape.rank - 1;
  if (shape.dims[last] % step != 0)
    pt_fail(op->ctx, "%" PRId64 " samples are no whole number of steps of %" PRId64,
            shape.dims[last], step);
  shape.dims[last] /= step;
  pt_shape_append(op->ctx, &shape, size);
  pt_index from = pt_axes(op->graph, shape);
  from.at[last] = pt_add(pt_affine(from.at[last], step, 0), from.at[last + 1]);
  from.rank--;
  pt_tflite_give(op, pt_reindex(whole, shape, from));

  pt_tflite_variable *steps = silence(op, PT_I32, (pt_shape){0});
  pt_expr *seen = pt_element(steps->next);
  give_validity(op, pt_with(PT_OP_EQ, seen, awaited));
  pt_tflite_assign(
      op->model, steps,
      pt_compute(PT_I32, (pt_shape){0},
                 pt_with(PT_OP_MIN, pt_with(PT_OP_ADD, seen, shape.dims[last]), awaited)));
}

/* The first frame also stands for those before it. */
static void translate_stacker(const pt_tflite_op *op) {
  pt_tensor *x = pt_tflite_input_of_rank(op, 0, 1);
  int64_t ahead = pt_tflite_custom_count(op, "stacker_right_context", NAN);
  pt_shape shape = PT_SHAPE(pt_tflite_custom_count(op, "stacker_left_context", NAN) + 1 + ahead,
                            x->shape.dims[0]);
  int64_t step = positive_option(op, "stacker_step", shape.dims[0]);
  pt_tflite_variable *frames = silence(op, x->type, shape),
                     *calls = silence(op, PT_I32, (pt_shape){0});
  pt_expr *done = pt_element(calls->next);
  pt_index at = pt_axes(op->graph, shape);
  pt_expr *is_new =
      pt_or(pt_with(PT_OP_EQ, done, 0), pt_with(PT_OP_EQ, at.at[0], shape.dims[0] - 1));
  pt_expr *older = pt_load(frames->next, PT_AT(pt_with(PT_OP_ADD, at.at[0], 1), at.at[1]));
  pt_tensor *stacked =
      pt_compute(x->type, shape, pt_select(is_new, pt_load_broadcast(x, at), older));
  pt_tflite_assign(op->model, frames, stacked);
  pt_tflite_give(op, pt_view(stacked, PT_SHAPE(pt_tensor_count(stacked))));
  pt_expr *again = pt_with(PT_OP_EQ, done, ahead + step);
  give_validity(op, pt_or(pt_with(PT_OP_EQ, done, ahead), again));
  pt_tflite_assign(
      op->model, calls,
      pt_compute(PT_I32, (pt_shape){0},
                 pt_with(PT_OP_ADD, pt_select(again, pt_like(done, (double)ahead), done), 1)));
}

static void translate_overlap_add(const pt_tflite_op *op) {
  pt_tensor *x = pt_tflite_input(op, 0);
  int time = pt_resolve_axis(op->ctx, -2, x->shape.rank), last = time + 1;
  int64_t frames = x->shape.dims[time],
          step = positive_option(op, "frame_step", x->shape.dims[last]);
  if (frames < 1 || frames > PT_MAX_UNROLLED_ITERATIONS)
    pt_fail(op->ctx, "there are %" PRId64 " frames, but may be from 1 to %d", frames,
            PT_MAX_UNROLLED_ITERATIONS);
  pt_shape shape = pt_reduced_shape(x->shape, 1U << time);
  pt_tflite_variable *state = silence(op, x->type, shape);
  pt_tensor *pending = state->next, **finished = PT_NEW_ARRAY(op->ctx, pt_tensor *, frames);
  int64_t before[PT_MAX_RANK] = {0}, after[PT_MAX_RANK] = {0};
  before[last] = -step;
  after[last] = step;
  for (int64_t i = 0; i < frames; i++) {
    pt_expr *a = pt_element(pending), *b = pt_element(pt_slice_axis(x, time, i, 1));
    pt_tensor *sum = pt_compute(x->type, shape,
                                x->type == PT_I16 ? pt_saturate(pt_exact(PT_OP_ADD, a, b), PT_I16)
                                                  : pt_add(a, b));
    finished[i] = pt_slice_axis(sum, last, 0, step);
    pending = pt_pad(sum, before, after, PT_PAD_CONSTANT, pt_like(a, 0));
  }
  pt_tflite_assign(op->model, state, pending);
  pt_tensor *samples = pt_concat(finished, (int)frames, last);
  pt_tflite_give(op, pt_view(samples, pt_squeezed_shape(samples->shape, 1U << time)));
}

static const pt_tflite_operator operators[] = {
    {"SignalDelay", translate_delay, 0},
    {"SignalFramer", translate_framer, 0},
    {"SignalStacker", translate_stacker, 0},
    {"SignalOverlapAdd", translate_overlap_add, 0},
};
PT_TFLITE_FAMILY(pt_tflite_framing, operators);
