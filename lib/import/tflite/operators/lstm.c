/* The fused LSTM. One step, with the input x, the output h and the cell state c:
 *
 *   input, forget, cell, output = W x + R h + bias        the four gates' sums
 *   c = sigmoid(forget) * c + sigmoid(input) * tanh(cell)
 *   h = sigmoid(output) * tanh(c)
 *
 * Options add the cell state to the sums (peepholes), normalize the sums, couple the input gate to
 * the forget gate, or multiply h by a further matrix (the projection).
 *
 * The gates' weights are stacked, so that a step is two matrix products, a rule for c and one for
 * h. In integers the sums have 16 bits, 12 of them after the point, and the gates are 16-bit
 * fractions. Every such scale and guard is the reference's. That is LiteRT where it has a kernel,
 * and otherwise TFLite Micro, whose arithmetic differs. */
#include "import/tflite/operators/product.h"
#include "import/tflite/operators/recurrent.h"
#include "import/tflite/quantized/fixed_functions.h"
#include "import/tflite/quantized/fixed_sigmoid.h"
#include "ops/activation.h"
#include "ops/loop.h"
#include "ops/movement.h"
#include "ops/quantized.h"
#include "ops/reduction.h"

#include <math.h>

enum { GATE_INPUT, GATE_FORGET, GATE_CELL, GATE_OUTPUT, GATES };
/* Inputs. Those of the gates come in the order above, but the cell gate has no peephole. */
enum {
  INPUT_WEIGHTS = 1,
  RECURRENT_WEIGHTS = 5,
  PEEPHOLES = 9,
  BIASES = 12,
  PROJECTION = 16,
  PROJECTION_BIAS,
  OUTPUT_STATE,
  CELL_STATE,
  NORM_WEIGHTS
};
enum {
  OPTION_FUSED,
  OPTION_CELL_CLIP,
  OPTION_PROJECTION_CLIP,
  OPTION_TIME_MAJOR, /* of a sequence; one step has the kind of its kernel here */
  OPTION_ASYMMETRIC,
  OPTION_DIAGONAL
};
enum { ONE_STEP, SEQUENCE };
enum { GATE_WHOLE_BITS = 3 };
/* Of the cell state's scale: those that LiteRT takes, and those that the shifts here allow. */
enum { LEAST_LITERT_EXPONENT = -15, MOST_LITERT_EXPONENT = -9 };
enum { LEAST_EXPONENT = -40, MOST_EXPONENT = 0 };
enum { ALONG_CELLS = 1 << 1 }; /* as a set of axes */

typedef struct {
  const pt_tflite_op *op;
  bool is_scaled, has_norm;
  bool has_16_bits; /* activations */
  bool follows_micro;
  int first_gate;    /* GATE_FORGET where the input gate is 1 - forget */
  int cell_exponent; /* of the cell state's scale */
  pt_shape shape;    /* [batches, cells] */
  pt_tflite_product input, recurrent;
  pt_series_sigmoids *sigmoids;
  pt_tflite_pass pass;
  pt_tensor *bias, *output, *cell;
} lstm;

/* [batches, gates * cells] */
typedef struct {
  pt_tensor *input, *recurrent;
} gate_sums;

static int64_t cells(const lstm *layer) { return layer->shape.dims[1]; }
static pt_expr *wide_element(const lstm *layer, pt_tensor *x) {
  return pt_cast(layer->is_scaled ? PT_I32 : PT_F32, pt_element(x));
}
static pt_tensor *store(const lstm *layer, pt_shape shape, pt_expr *rule) {
  return layer->is_scaled ? pt_compute(PT_I16, shape, pt_saturate(rule, PT_I16))
                          : pt_compute(PT_F32, shape, rule);
}

static pt_expr *for_each_cell(const lstm *layer, int index) {
  pt_expr *value =
      pt_load_broadcast(pt_view(pt_tflite_input(layer->op, index), PT_SHAPE(cells(layer))),
                        pt_axes(layer->op->graph, layer->shape));
  if (layer->is_scaled || pt_type_is_float(value->type))
    return pt_cast(layer->is_scaled ? PT_I32 : PT_F32, value);
  return pt_mul(pt_cast(PT_F32, value),
                pt_real(layer->op->graph, PT_F32, pt_scaled_input(layer->op, index).scale));
}

/* The scale of a gate's sum, or with GATES that of the output before its projection. */
static pt_scaled inner_scale(const lstm *layer, int which) {
  if (which < GATES && !layer->has_norm)
    return (pt_scaled){.type = PT_I16, .scale = 0x1p-12F};
  if (layer->op->intermediate_count != GATES + 1)
    pt_fail(layer->op->ctx, "an integer LSTM needs %d intermediate tensors, but has %d", GATES + 1,
            layer->op->intermediate_count);
  pt_scaled scaled = pt_scaled_of(layer->op, layer->op->intermediates[which]);
  /* Before a projection the reference takes the zero point with the other sign. That shows only in
   * where values saturate. */
  if (pt_tflite_optional(layer->op, PROJECTION))
    scaled.zero = -scaled.zero;
  return scaled;
}

static pt_tensor *stack(const lstm *layer, int first_input, int rank) {
  pt_tensor *parts[GATES];
  for (int gate = layer->first_gate; gate < GATES; gate++) {
    parts[gate] = pt_tflite_input_of_rank(layer->op, first_input + gate, rank);
    if (parts[gate]->shape.dims[0] != cells(layer))
      pt_fail(layer->op->ctx, "input %d has shape %s, but there are %" PRId64 " cells",
              first_input + gate, pt_shape_text(layer->op->ctx, parts[gate]->shape), cells(layer));
  }
  return pt_concat(parts + layer->first_gate, GATES - layer->first_gate, 0);
}

static pt_tflite_product stack_weights(const lstm *layer, int first_input) {
  const pt_tflite_op *op = layer->op;
  pt_tflite_product product = {.weights = stack(layer, first_input, 2),
                               .asymmetric = layer->pass.asymmetric};
  if (pt_type_is_float(product.weights->type) && !layer->is_scaled)
    return product;
  int64_t count = product.weights->shape.dims[0];
  double *scales = PT_NEW_ARRAY(op->ctx, double, count);
  for (int64_t i = 0; i < count; i++)
    scales[i] =
        pt_scaled_input(op, first_input + layer->first_gate + (int)(i / cells(layer))).scale;
  product.quantization = (pt_quantization){
      .count = count, .scales = scales, .zeros = PT_NEW_ARRAY(op->ctx, int64_t, count)};
  return product;
}

static pt_tensor *multiply(const lstm *layer, pt_tflite_product product, pt_tensor *x, int source) {
  product.x = x;
  return layer->is_scaled ? pt_tflite_integer_sums(product, pt_scaled_input(layer->op, source).zero)
                          : pt_tflite_real_sums(product);
}

/* `bias` may be NULL. */
static pt_tensor *with_bias(pt_tensor *sums, pt_tensor *bias) {
  if (!bias)
    return sums;
  pt_expr *sum = pt_element(sums),
          *term = pt_load_broadcast(bias, pt_axes(sums->graph, sums->shape));
  sum = pt_type_is_float(sum->type) ? pt_add(sum, term) : pt_exact(PT_OP_ADD, sum, term);
  return pt_compute(sum->type, sums->shape, sum);
}

/* Under layer normalisation the bias comes later. */
static gate_sums multiply_both(const lstm *layer, pt_tensor *x) {
  pt_tensor *input =
      with_bias(multiply(layer, layer->input, x, 0), layer->has_norm ? NULL : layer->bias);
  return (gate_sums){.input = input,
                     .recurrent = multiply(layer, layer->recurrent, layer->output, OUTPUT_STATE)};
}

/* A gate's part of the products of `source` with the weights from `first_input` on. It is scaled
 * here, and not by the product's kernel, because the gate has one multiplier for all cells. */
static pt_expr *share(const lstm *layer, pt_tensor *sums, int gate, int first_input, int source) {
  pt_index at = pt_axes(sums->graph, layer->shape);
  at.at[1] = pt_with(PT_OP_ADD, at.at[1], (gate - layer->first_gate) * cells(layer));
  pt_expr *sum = pt_load(sums, at);
  if (!layer->is_scaled)
    return sum;
  pt_multiplier multiplier = pt_multiplier_of(
      sums->graph, pt_scaled_input(layer->op, first_input + gate).scale *
                       pt_scaled_input(layer->op, source).scale / inner_scale(layer, gate).scale);
  return layer->has_16_bits ? pt_saturate(pt_rescale_wide(sum, multiplier), PT_I16)
                            : pt_rescale(sum, multiplier);
}

static pt_expr *both_shares(const lstm *layer, gate_sums sums, int gate) {
  pt_expr *input = share(layer, sums.input, gate, INPUT_WEIGHTS, 0);
  pt_expr *recurrent = share(layer, sums.recurrent, gate, RECURRENT_WEIGHTS, OUTPUT_STATE);
  if (!layer->is_scaled)
    return pt_add(recurrent, input);
  return pt_saturate(pt_add(recurrent, pt_saturate(input, PT_I16)), PT_I16);
}

static pt_expr *per_batch(const lstm *layer, pt_expr *rule) {
  return pt_per_row(rule->type, layer->shape, rule);
}

/* The mean is kept in 1024ths. */
static pt_expr *normalize_scaled(const lstm *layer, pt_tensor *sums, int gate) {
  float scale = pt_scaled_input(layer->op, NORM_WEIGHTS + gate).scale;
  pt_expr *x = wide_element(layer, sums), *wide = pt_cast(PT_I64, x);
  pt_expr *mean = per_batch(
      layer,
      pt_with(PT_OP_DIV,
              pt_with(PT_OP_MUL, pt_reduce_axes(PT_OP_REDUCE_SUM, wide, layer->shape, ALONG_CELLS),
                      1024),
              cells(layer)));
  pt_expr *squares = pt_with(
      PT_OP_MUL, pt_reduce_axes(PT_OP_REDUCE_SUM, pt_mul(wide, wide), layer->shape, ALONG_CELLS),
      (1 << 20) / cells(layer));
  pt_expr *variance = per_batch(
      layer, pt_cast(PT_I32, pt_with(PT_OP_DIV, pt_sub(squares, pt_mul(mean, mean)), 1 << 20)));
  pt_multiplier inverse = pt_fixed_inverse_root(
      pt_select(pt_with(PT_OP_LT, variance, 1), pt_like(x, fmaxf(1, 10000 * scale)), variance));
  inverse = (pt_multiplier){.fraction = per_batch(layer, inverse.fraction),
                            .exponent = per_batch(layer, inverse.exponent)};
  x = pt_rescale(pt_sub(pt_with(PT_OP_MUL, x, 1024), pt_cast(PT_I32, mean)), inverse);
  x = pt_add(pt_mul(x, for_each_cell(layer, NORM_WEIGHTS + gate)),
             for_each_cell(layer, BIASES + gate));
  return pt_saturate(pt_rescale_by(pt_fixed_scale(x, -10, 32), ldexp(scale, 12)), PT_I16);
}

static pt_expr *normalize(const lstm *layer, pt_expr *x, int gate) {
  pt_tensor *sums = store(layer, layer->shape, x);
  if (layer->is_scaled)
    return normalize_scaled(layer, sums, gate);
  x = pt_element(pt_normalize(sums, ALONG_CELLS, 1e-8));
  return pt_add(pt_mul(x, for_each_cell(layer, NORM_WEIGHTS + gate)),
                for_each_cell(layer, BIASES + gate));
}

/* What a gate's activation is applied to. */
static pt_expr *gate_argument(const lstm *layer, gate_sums sums, int gate) {
  pt_expr *x = both_shares(layer, sums, gate);
  int peephole = PEEPHOLES + (gate > GATE_CELL ? gate - 1 : gate);
  if (gate != GATE_CELL && pt_tflite_optional(layer->op, peephole)) {
    pt_expr *term = pt_mul(for_each_cell(layer, peephole), wide_element(layer, layer->cell));
    if (layer->is_scaled) {
      float scale =
          (float)(ldexp(pt_scaled_input(layer->op, peephole).scale, layer->cell_exponent) /
                  inner_scale(layer, gate).scale);
      x = pt_saturate(pt_add(x, pt_rescale_by(term, scale)), PT_I16);
    } else {
      x = pt_add(x, term);
    }
  }
  return layer->has_norm ? normalize(layer, x, gate) : x;
}

static pt_expr *fixed_sigmoid(const lstm *layer, pt_expr *x, int whole_bits, bool is_tanh) {
  if (!layer->follows_micro)
    return pt_series_sigmoid(layer->sigmoids, x, whole_bits, is_tanh);
  int excess = whole_bits - GATE_WHOLE_BITS;
  x = excess >= 0 ? pt_with(PT_OP_MUL, x, 3 << excess)
                  : pt_with(PT_OP_SHR, pt_affine(x, 3, 1 << (-excess - 1)), -excess);
  return pt_interpolated_sigmoid(x, is_tanh);
}

static pt_expr *open_gate(const lstm *layer, gate_sums sums, int gate) {
  pt_expr *x = gate_argument(layer, sums, gate);
  return layer->is_scaled ? fixed_sigmoid(layer, x, GATE_WHOLE_BITS, false) : pt_sigmoid(x);
}

static pt_expr *squash(const lstm *layer, pt_expr *x, int whole_bits) {
  return layer->is_scaled ? fixed_sigmoid(layer, x, whole_bits, true)
                          : pt_activate(x, layer->pass.fused);
}

static pt_expr *clip(const lstm *layer, pt_expr *x, int option, int state) {
  float bound = pt_flat_float(layer->op->options, option);
  if (layer->is_scaled)
    bound = truncf(fminf(bound / pt_scaled_input(layer->op, state).scale,
                         state == CELL_STATE ? INT16_MAX : INT8_MAX));
  return bound > 0 ? pt_clamp_real(x, -bound, bound) : x;
}

static pt_tensor *next_cell(const lstm *layer, gate_sums sums) {
  pt_expr *forget = open_gate(layer, sums, GATE_FORGET);
  pt_expr *admit = layer->first_gate == GATE_INPUT
                       ? open_gate(layer, sums, GATE_INPUT)
                       : pt_sub(pt_like(forget, layer->is_scaled ? INT16_MAX : 1), forget);
  pt_expr *kept = pt_mul(forget, wide_element(layer, layer->cell));
  pt_expr *added =
      pt_mul(admit, squash(layer, gate_argument(layer, sums, GATE_CELL), GATE_WHOLE_BITS));
  if (layer->follows_micro) {
    kept = pt_saturate(pt_rescale_by(kept, 0x1p-15), PT_I16);
    added = pt_saturate(pt_rescale_by(added, ldexp(1, -30 - layer->cell_exponent)), PT_I16);
  } else if (layer->is_scaled) {
    kept = pt_fixed_scale(kept, -15, 32);
    added = pt_fixed_scale(added, -30 - layer->cell_exponent, 32);
  }
  return store(layer, layer->shape, clip(layer, pt_add(kept, added), OPTION_CELL_CLIP, CELL_STATE));
}

static pt_tensor *project(const lstm *layer, pt_tensor *hidden) {
  const pt_tflite_op *op = layer->op;
  pt_tflite_product product = pt_tflite_weights(op, PROJECTION, 2, 0);
  product.x = hidden;
  product.asymmetric = layer->input.asymmetric;
  pt_tensor *sums = layer->is_scaled
                        ? pt_tflite_integer_sums(product, inner_scale(layer, GATES).zero)
                        : pt_tflite_real_sums(product);
  pt_expr *sum = pt_tflite_add_bias(op, sums, PROJECTION_BIAS);
  if (layer->is_scaled) {
    pt_scaled out = pt_scaled_input(op, OUTPUT_STATE);
    sum = pt_stored(pt_rescale_by(sum, pt_scaled_input(op, PROJECTION).scale *
                                           inner_scale(layer, GATES).scale / out.scale),
                    out, PT_FUSED_NONE);
  }
  return pt_compute(layer->output->type, sums->shape,
                    clip(layer, sum, OPTION_PROJECTION_CLIP, OUTPUT_STATE));
}

static pt_tensor *next_output(const lstm *layer, gate_sums sums) {
  pt_expr *value =
      pt_mul(open_gate(layer, sums, GATE_OUTPUT),
             squash(layer, wide_element(layer, layer->cell), 15 + layer->cell_exponent));
  if (layer->is_scaled) {
    pt_scaled hidden = layer->follows_micro && !pt_tflite_optional(layer->op, PROJECTION)
                           ? pt_scaled_input(layer->op, OUTPUT_STATE)
                           : inner_scale(layer, GATES);
    double scale = 0x1p-30 / hidden.scale;
    hidden.type = layer->output->type;
    value = pt_stored(pt_rescale_by(value, layer->follows_micro ? scale : (float)scale), hidden,
                      PT_FUSED_NONE);
  }
  pt_tensor *hidden = pt_compute(layer->output->type, layer->shape, value);
  return pt_tflite_optional(layer->op, PROJECTION) ? project(layer, hidden) : hidden;
}

static void read_integer_form(lstm *layer) {
  const pt_tflite_op *op = layer->op;
  layer->has_16_bits = op->inputs[0]->type == PT_I16;
  bool is_plain = !layer->has_norm && layer->first_gate == GATE_INPUT &&
                  !pt_tflite_optional(op, PROJECTION) &&
                  !pt_tflite_optional(op, PEEPHOLES + GATE_FORGET);
  bool is_supported = op->inputs[0]->type == PT_I8 || (layer->has_16_bits && is_plain);
  if (!is_supported)
    pt_tflite_refuse_type(op, op->inputs[0]);
  if (op->intermediate_count > GATES + 1)
    pt_fail(op->ctx, "gates of 8 bits are not supported");
  pt_scaled cell = pt_scaled_input(op, CELL_STATE);
  layer->cell_exponent = (int)lround(log2(cell.scale));
  if (cell.type != PT_I16 || fabs(log2(cell.scale) - layer->cell_exponent) >= 1e-3 ||
      layer->cell_exponent < LEAST_EXPONENT || layer->cell_exponent > MOST_EXPONENT)
    pt_fail(op->ctx,
            "the cell state must be i16 with a scale from 2^%d to 2^%d that is a power of two, "
            "not %g",
            LEAST_EXPONENT, MOST_EXPONENT, cell.scale);
  layer->follows_micro = layer->has_16_bits || layer->cell_exponent < LEAST_LITERT_EXPONENT ||
                         layer->cell_exponent > MOST_LITERT_EXPONENT;
  layer->sigmoids = PT_NEW(op->ctx, pt_series_sigmoids);
}

static lstm read_lstm(const pt_tflite_op *op, pt_tflite_pass pass, int64_t batches) {
  lstm layer = {
      .op = op,
      .pass = pass,
      .is_scaled = pt_is_scaled(op->inputs[0]),
      .has_norm = pt_tflite_optional(op, NORM_WEIGHTS + GATE_FORGET),
      .first_gate = pt_tflite_optional(op, INPUT_WEIGHTS + GATE_INPUT) ? GATE_INPUT : GATE_FORGET,
      .shape = PT_SHAPE(
          batches, pt_tflite_input_of_rank(op, INPUT_WEIGHTS + GATE_FORGET, 2)->shape.dims[0])};
  if (cells(&layer) == 0)
    pt_fail(op->ctx, "there are no cells");
  if (layer.is_scaled)
    read_integer_form(&layer);
  layer.input = stack_weights(&layer, INPUT_WEIGHTS);
  layer.recurrent = stack_weights(&layer, RECURRENT_WEIGHTS);
  layer.bias = stack(&layer, BIASES, 1);
  return layer;
}

enum { CARRIED_OUTPUT, CARRIED_CELL, CARRIED_COUNT };

static void take_step(pt_step *step, void *user) {
  lstm layer = *(const lstm *)user;
  layer.output = step->carried[CARRIED_OUTPUT];
  layer.cell = step->carried[CARRIED_CELL];
  gate_sums sums = multiply_both(
      &layer, pt_step_slice(step, layer.pass.sequence, layer.pass.time_axis, PT_FORWARD));
  layer.cell = next_cell(&layer, sums);
  step->carried[CARRIED_CELL] = layer.cell;
  step->carried[CARRIED_OUTPUT] = next_output(&layer, sums);
  pt_step_collect(step, step->carried[CARRIED_OUTPUT], PT_FORWARD);
}

/* ONNX's LSTM has none of the options. Nor has it the bound of 10 on the cell that Keras's layers
 * get on their way to TFLite, and which tanh hides. So that is applied after the last step only. */
static bool can_be_kept(const lstm *layer) {
  enum { LEAST_HIDDEN_CLIP = 8 };
  const pt_tflite_op *op = layer->op;
  const pt_tensor *parameters[] = {layer->input.weights, layer->recurrent.weights, layer->bias};
  for (int i = 0; i < PT_COUNT(parameters); i++)
    if (!parameters[i]->is_constant || parameters[i]->type != PT_F32)
      return false;
  float bound = pt_flat_float(op->options, OPTION_CELL_CLIP);
  return pt_tflite_keeps(op, layer->pass.sequence) && !layer->has_norm &&
         layer->first_gate == GATE_INPUT && !pt_tflite_optional(op, PROJECTION) &&
         !pt_tflite_optional(op, PEEPHOLES + GATE_FORGET) && layer->pass.fused == PT_FUSED_TANH &&
         (bound <= 0 || bound >= LEAST_HIDDEN_CLIP);
}

static pt_loop_results keep_whole(const lstm *layer, pt_tensor *const *initial) {
  const pt_tflite_op *op = layer->op;
  pt_tensor *x = pt_move_axis(layer->pass.sequence, layer->pass.time_axis, 0);
  pt_shape all = PT_SHAPE(x->shape.dims[0], layer->shape.dims[0], cells(layer));
  pt_kept_operator kept = {.kind = PT_KEPT_LSTM,
                           .inputs = {x, layer->input.weights, layer->recurrent.weights,
                                      layer->bias, initial[CARRIED_OUTPUT], initial[CARRIED_CELL]}};
  for (int i = 0; i < PT_COUNT(kept.results); i++)
    kept.results[i] = pt_tensor_create(op->graph, PT_F32, i == 0 ? all : layer->shape);
  pt_tflite_keep(op, kept);
  pt_tensor **results = pt_copy(op->ctx, kept.results, sizeof kept.results);
  pt_loop_results loop = {.collected = results, .carried = results + 1};
  pt_expr *cell = pt_element(loop.carried[CARRIED_CELL]);
  loop.carried[CARRIED_CELL] =
      pt_compute(PT_F32, layer->shape, clip(layer, cell, OPTION_CELL_CLIP, CELL_STATE));
  return loop;
}

pt_tflite_outputs pt_tflite_run_lstm(const pt_tflite_op *op, pt_tflite_pass pass) {
  const int64_t *dims = pass.sequence->shape.dims;
  int64_t steps = dims[pass.time_axis], batches = dims[1 - pass.time_axis];
  if (steps < 1)
    pt_fail(op->ctx, "the sequence has no steps");
  lstm layer = read_lstm(op, pass, batches);
  pt_shape output_shape = PT_SHAPE(batches, layer.recurrent.weights->shape.dims[1]);
  pt_tflite_variable *output = pt_tflite_state(op, OUTPUT_STATE, batches * output_shape.dims[1]);
  pt_tflite_variable *cell = pt_tflite_state(op, CELL_STATE, batches * cells(&layer));
  pt_tensor *initial[] = {[CARRIED_OUTPUT] = pt_view(output->next, output_shape),
                          [CARRIED_CELL] = pt_view(cell->next, layer.shape)};
  pt_loop_results results =
      can_be_kept(&layer)
          ? keep_whole(&layer, initial)
          : pt_build_loop(op->graph, (pt_loop_description){.steps = steps,
                                                           .carried_count = CARRIED_COUNT,
                                                           .initial = initial,
                                                           .step = take_step,
                                                           .user = &layer});
  pt_tflite_assign(op->model, output, results.carried[CARRIED_OUTPUT]);
  pt_tflite_assign(op->model, cell, results.carried[CARRIED_CELL]);
  return (pt_tflite_outputs){.all = pt_move_axis(results.collected[0], 0, pass.time_axis),
                             .last = results.carried[CARRIED_OUTPUT]};
}

static void translate_lstm(const pt_tflite_op *op) {
  bool is_sequence = op->kind->variant == SEQUENCE;
  if (!is_sequence && pt_tflite_small_option(op, OPTION_TIME_MAJOR))
    pt_fail(op->ctx, "only the full kernel is supported, not the basic one");
  if (pt_tflite_small_option(op, OPTION_DIAGONAL))
    pt_fail(op->ctx, "diagonal recurrent weights are not supported");
  pt_tensor *x = pt_tflite_input_of_rank(op, 0, is_sequence ? 3 : 2);
  pt_tflite_pass pass = {.sequence = is_sequence ? x : pt_stack(&x, 1, 1),
                         .time_axis = pt_tflite_small_option(op, OPTION_TIME_MAJOR) ? 0 : 1,
                         .fused = pt_tflite_small_option(op, OPTION_FUSED),
                         .asymmetric = pt_tflite_small_option(op, OPTION_ASYMMETRIC)};
  pt_tflite_outputs outputs = pt_tflite_run_lstm(op, pass);
  pt_tflite_give(op, is_sequence ? outputs.all : outputs.last);
}

static const pt_tflite_operator operators[] = {
    {"LSTM", translate_lstm, ONE_STEP},
    {"UNIDIRECTIONAL_SEQUENCE_LSTM", translate_lstm, SEQUENCE},
};
PT_TFLITE_FAMILY(pt_tflite_lstm, operators);
