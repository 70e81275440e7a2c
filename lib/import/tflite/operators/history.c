/* SVDF and CIRCULAR_BUFFER, which keep their latest inputs from one run to the next. */
#include "import/tflite/model.h"
#include "import/tflite/operators/product.h"
#include "ops/movement.h"
#include "ops/quantized.h"

enum { SVDF_INPUT, SVDF_FEATURE_WEIGHTS, SVDF_TIME_WEIGHTS, SVDF_BIAS, SVDF_STATE };
enum { OPTION_RANK, OPTION_FUSED, OPTION_ASYMMETRIC };

/* Drops the oldest entries along an axis of the variable, and appends `newest`. */
static pt_tensor *push(const pt_tflite_op *op, pt_tflite_variable *variable, pt_shape shape,
                       int axis, pt_tensor *newest) {
  int64_t count = newest->shape.dims[axis];
  pt_tensor *kept =
      pt_slice_axis(pt_view(variable->next, shape), axis, count, shape.dims[axis] - count);
  pt_tensor *history = pt_concat((pt_tensor *[]){kept, newest}, 2, axis);
  pt_tflite_assign(op->model, variable, history);
  return history;
}

/* What each filter makes of the present input, in the state's type. */
static pt_tensor *svdf_features(const pt_tflite_op *op) {
  pt_tflite_product product = pt_tflite_weights(op, SVDF_FEATURE_WEIGHTS, 2, 0);
  product.x = pt_tflite_input_of_rank(op, SVDF_INPUT, 2);
  product.asymmetric = pt_tflite_small_option(op, OPTION_ASYMMETRIC);
  if (!pt_is_scaled(op->inputs[SVDF_INPUT]))
    return pt_tflite_real_sums(product);
  pt_scaled in = pt_scaled_input(op, SVDF_INPUT), state = pt_scaled_input(op, SVDF_STATE);
  pt_tensor *sums = pt_tflite_integer_sums(product, in.zero);
  float scale = in.scale * pt_scaled_input(op, SVDF_FEATURE_WEIGHTS).scale / state.scale;
  /* TFLite Micro saturates before it adds the zero point, so that its 8-bit state may wrap. */
  return pt_compute(state.type, sums->shape,
                    pt_stored(pt_rescale_by(pt_element(sums), scale), state, PT_FUSED_NONE));
}

/* The quantized kernel applies no activation: the output's range stands for it. */
static void translate_svdf(const pt_tflite_op *op) {
  pt_tensor *features = svdf_features(op),
            *weights = pt_tflite_input_of_rank(op, SVDF_TIME_WEIGHTS, 2);
  int64_t batches = features->shape.dims[0], filters = features->shape.dims[1];
  int64_t memory = weights->shape.dims[1], rank = pt_tflite_option(op, OPTION_RANK);
  if (rank < 1 || filters % rank != 0 || weights->shape.dims[0] != filters)
    pt_fail(op->ctx, "%" PRId64 " filters of rank %" PRId64 " do not suit time weights of shape %s",
            filters, rank, pt_shape_text(op->ctx, weights->shape));
  pt_tensor *past =
      push(op, pt_tflite_state(op, SVDF_STATE, batches * filters * memory),
           PT_SHAPE(batches, filters, memory), 2, pt_view(features, PT_SHAPE(batches, filters, 1)));
  pt_shape shape = PT_SHAPE(batches, filters / rank);
  pt_index at = pt_axes(op->graph, shape);
  pt_expr *counter = pt_counter(op->graph, 0, rank * memory);
  pt_expr *value = pt_load(pt_view(past, PT_SHAPE(batches, filters / rank, rank * memory)),
                           PT_AT(at.at[0], at.at[1], counter));
  pt_expr *weight =
      pt_load(pt_view(weights, PT_SHAPE(filters / rank, rank * memory)), PT_AT(at.at[1], counter));
  bool is_scaled = pt_is_scaled(op->inputs[SVDF_INPUT]);
  value = is_scaled ? pt_centred(value, pt_scaled_input(op, SVDF_STATE)) : value;
  pt_tensor *sums =
      pt_compute(value->type, shape,
                 pt_reduce(PT_OP_REDUCE_SUM, counter, pt_mul(value, pt_cast(value->type, weight))));
  float weight_scale = pt_type_is_float(weights->type) && !is_scaled
                           ? 1
                           : pt_scaled_input(op, SVDF_TIME_WEIGHTS).scale;
  if (is_scaled) {
    pt_scaled out = pt_scaled_output(op);
    float scale = pt_scaled_input(op, SVDF_STATE).scale * weight_scale / out.scale;
    pt_tflite_compute(op, shape,
                      pt_stored(pt_rescale_by(pt_tflite_add_bias(op, sums, SVDF_BIAS), scale), out,
                                PT_FUSED_NONE));
    return;
  }
  sums = pt_compute(PT_F32, shape, pt_mul(pt_element(sums), pt_like(value, weight_scale)));
  pt_tflite_compute(op, shape,
                    pt_activate(pt_tflite_add_bias(op, sums, SVDF_BIAS),
                                pt_tflite_small_option(op, OPTION_FUSED)));
}

/* On all but every `period`-th pass, TFLite Micro ends the run here: later states stand still. */
static void let_through_every(const pt_tflite_op *op, int64_t period) {
  if (op->model->nesting > 0)
    pt_fail(op->ctx, "inside a subgraph, the option 'cycles_max' must be 1");
  pt_shape scalar = {0};
  pt_tflite_variable *counter = pt_tflite_create_variable(
      op->model, pt_compute(PT_I32, scalar, pt_integer(op->graph, PT_I32, 0)));
  pt_expr *count = pt_with(PT_OP_ADD, pt_element(counter->next), 1),
          *full = pt_with(PT_OP_EQ, count, period);
  pt_tflite_assign(op->model, counter,
                   pt_compute(PT_I32, scalar, pt_select(full, pt_like(count, 0), count)));
  op->model->running = pt_and(op->model->running, full);
}

static void translate_circular_buffer(const pt_tflite_op *op) {
  pt_tflite_tensor *result = pt_tflite_result(op, 0);
  if (result->shape.rank != 4)
    pt_fail(op->ctx, "the output must have rank 4, but its shape is %s",
            pt_shape_text(op->ctx, result->shape));
  pt_tflite_variable *buffer =
      result->variable
          ? result->variable
          : pt_tflite_create_variable(op->model, pt_tflite_zeros(op->graph, result, result->shape));
  result->value = push(op, buffer, result->shape, 1, pt_tflite_input_of_rank(op, 0, 4));
  int64_t period = pt_tflite_custom_count(op, "cycles_max", 0);
  if (period == 0)
    pt_fail(op->ctx, "the option 'cycles_max' is missing or 0; set it to the stride of the layer "
                     "that reads the buffer");
  if (period > 1)
    let_through_every(op, period);
}

static const pt_tflite_operator builtin[] = {{"SVDF", translate_svdf, 0}};
static const pt_tflite_operator custom[] = {{"CIRCULAR_BUFFER", translate_circular_buffer, 0}};
PT_TFLITE_FAMILY(pt_tflite_svdf, builtin);
PT_TFLITE_FAMILY(pt_tflite_circular_buffer, custom);
