/* StableHLO's operators on windows, and the two that TFLite made of their parts. The converters
 * leave these in a file where no older operator does the job. */
#include "graph/operation.h"
#include "import/tflite/operators/stablehlo/options.h"
#include "import/tflite/quantized/scaled.h"
#include "ops/movement.h"
#include "support/arithmetic.h"

enum { PAD_BEFORE, PAD_AFTER, PAD_BETWEEN };
enum {
  WINDOW_TAPS,
  WINDOW_STRIDES,
  WINDOW_INPUT_DILATIONS,
  WINDOW_DILATIONS,
  WINDOW_PADDING,
  WINDOW_BODY
};
enum { PLAIN_WINDOW_FUNCTION };

/* The scalar that pads input 0, or that a reduction of it starts from. */
static pt_expr *filler_input(const pt_tflite_op *op, int index) {
  pt_tensor *filler = pt_view(pt_tflite_input(op, index), (pt_shape){0});
  if (filler->type != pt_tflite_input(op, 0)->type)
    pt_tflite_refuse_type(op, op->inputs[index]);
  return pt_element(filler);
}

/* Puts the elements `dilations` apart, with the filler between them. */
static pt_tensor *dilate(pt_tensor *x, const int64_t *dilations, pt_expr *filler) {
  pt_shape shape = x->shape;
  for (int i = 0; i < shape.rank; i++) {
    if (dilations[i] < 1)
      pt_fail(x->graph->ctx, "a dilation of %" PRId64 " is not valid", dilations[i]);
    shape.dims[i] = pt_max64((shape.dims[i] - 1) * dilations[i] + 1, 0);
  }
  if (pt_shape_equal(shape, x->shape))
    return x;
  pt_shape_check(x->graph->ctx, shape, x->type);
  pt_index from = pt_axes(x->graph, shape);
  pt_expr *is_element = pt_integer(x->graph, PT_BOOL, true);
  for (int i = 0; i < shape.rank; i++) {
    pt_expr *past = pt_with(PT_OP_REM, from.at[i], dilations[i]);
    is_element = pt_and(is_element, pt_with(PT_OP_EQ, past, 0));
    from.at[i] = pt_with(PT_OP_DIV, from.at[i], dilations[i]);
  }
  return pt_moved(x, shape, pt_select(is_element, pt_load(x, from), filler));
}

static void translate_dilate(const pt_tflite_op *op) {
  pt_tensor *x = pt_tflite_input(op, 0);
  pt_tflite_give(op, dilate(x, pt_tflite_constant(op, 1, x->shape.rank).at, filler_input(op, 2)));
}

static void translate_pad(const pt_tflite_op *op) {
  pt_tensor *x = pt_tflite_input(op, 0);
  int rank = x->shape.rank;
  int64_t *dilations = pt_stablehlo_list(op, PAD_BETWEEN, rank, 0);
  for (int i = 0; i < rank; i++)
    dilations[i]++;
  const int64_t *before = pt_stablehlo_list(op, PAD_BEFORE, rank, 0);
  const int64_t *after = pt_stablehlo_list(op, PAD_AFTER, rank, 0);
  pt_expr *filler = filler_input(op, 1);
  pt_tflite_give(op, pt_pad(dilate(x, dilations, filler), before, after, PT_PAD_CONSTANT, filler));
}

static pt_opcode reduction_by(const pt_tflite_op *op, pt_opcode step, pt_type type) {
  if (type == PT_BOOL && (step == PT_OP_AND || step == PT_OP_OR))
    return step == PT_OP_AND ? PT_OP_REDUCE_MIN : PT_OP_REDUCE_MAX;
  if (pt_is_scaled(op->inputs[0]) && step != PT_OP_MIN && step != PT_OP_MAX)
    pt_tflite_refuse_type(op, op->inputs[0]);
  for (pt_opcode reduction = PT_OP_REDUCE_SUM; reduction <= PT_OP_REDUCE_MAX; reduction++)
    if (pt_reduction_step(reduction) == step)
      return reduction;
  pt_fail(op->ctx, "a window of %s can only be reduced to a sum, a product or an extreme",
          pt_type_name(type));
}

typedef struct {
  const int64_t *taps, *strides, *dilations; /* for every axis */
} window_shape;

static void reduce_windows(const pt_tflite_op *op, pt_tensor *x, window_shape window,
                           pt_opcode step) {
  pt_opcode reduction = reduction_by(op, step, x->type);
  pt_shape shape = x->shape;
  for (int i = 0; i < shape.rank; i++) {
    if (window.taps[i] < 1 || window.strides[i] < 1 || window.dilations[i] < 1)
      pt_fail(op->ctx,
              "a window of %" PRId64 " taps with stride %" PRId64 " and dilation %" PRId64
              " is not valid",
              window.taps[i], window.strides[i], window.dilations[i]);
    int64_t starts = shape.dims[i] - (window.taps[i] - 1) * window.dilations[i];
    if (starts < 1)
      pt_fail(op->ctx, "the window does not fit axis %d of %s", i,
              pt_shape_text(op->ctx, x->shape));
    shape.dims[i] = pt_ceil_div64(starts, window.strides[i]);
  }
  pt_index from = pt_axes(op->graph, shape);
  for (int i = 0; i < shape.rank; i++)
    from.at[i] =
        pt_add(pt_affine(from.at[i], window.strides[i], 0),
               pt_affine(pt_counter(op->graph, i, window.taps[i]), window.dilations[i], 0));
  pt_expr *total = pt_load(x, from);
  for (int i = shape.rank - 1; i >= 0; i--)
    total = pt_reduce(reduction, pt_counter(op->graph, i, window.taps[i]), total);
  pt_tflite_compute(op, shape, pt_binary(step, filler_input(op, 1), total));
}

static void translate_window(const pt_tflite_op *op) {
  pt_tensor *x = pt_tflite_input(op, 0);
  int rank = x->shape.rank;
  const int64_t *amounts = pt_stablehlo_list(op, WINDOW_PADDING, 2 * rank, 0);
  int64_t before[PT_MAX_RANK] = {0}, after[PT_MAX_RANK] = {0};
  for (int i = 0; i < rank; i++) {
    before[i] = amounts[2 * i];
    after[i] = amounts[2 * i + 1];
  }
  pt_opcode step = pt_stablehlo_body_operation(op, WINDOW_BODY);
  pt_expr *filler = filler_input(op, 1);
  x = dilate(x, pt_stablehlo_list(op, WINDOW_INPUT_DILATIONS, rank, 1), filler);
  window_shape window = {.taps = pt_stablehlo_list(op, WINDOW_TAPS, rank, 0),
                         .strides = pt_stablehlo_list(op, WINDOW_STRIDES, rank, 1),
                         .dilations = pt_stablehlo_list(op, WINDOW_DILATIONS, rank, 1)};
  reduce_windows(op, pt_pad(x, before, after, PT_PAD_CONSTANT, filler), window, step);
}

static void translate_plain_window(const pt_tflite_op *op) {
  /* By the code of the function, from 1. */
  static const pt_opcode steps[] = {PT_OP_ADD, PT_OP_MUL, PT_OP_MIN,
                                    PT_OP_MAX, PT_OP_AND, PT_OP_OR};
  pt_tensor *x = pt_tflite_input(op, 0);
  int64_t function = pt_tflite_option(op, PLAIN_WINDOW_FUNCTION);
  if (function < 1 || function > PT_COUNT(steps))
    pt_fail(op->ctx, "the function %" PRId64 " is not supported", function);
  window_shape window = {.taps = pt_tflite_constant(op, 2, x->shape.rank).at,
                         .strides = pt_tflite_constant(op, 3, x->shape.rank).at,
                         .dilations = pt_tflite_constant(op, 4, x->shape.rank).at};
  reduce_windows(op, x, window, steps[function - 1]);
}

static const pt_tflite_operator operators[] = {
    {"DILATE", translate_dilate, 0},
    {"REDUCE_WINDOW", translate_plain_window, 0},
    {"STABLEHLO_PAD", translate_pad, 0},
    {"STABLEHLO_REDUCE_WINDOW", translate_window, 0},
};
PT_TFLITE_FAMILY(pt_tflite_stablehlo_windows, operators);
