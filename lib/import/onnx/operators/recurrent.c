/* RNN, GRU and LSTM, unrolled over time. A gate is an activation of two shares: the input's, W x,
 * and the hidden state's, R h. The weights hold one block of rows for each gate. The input's share
 * of every step is one matrix product, made beforehand; the state's takes one for each step. */
#include "import/onnx/model.h"

#include "interpret/interpret.h"
#include "ops/activation.h"
#include "ops/movement.h"

#include <math.h>
#include <strings.h>

/* The variant is the number of gates. */
enum { RNN = 1, GRU = 3, LSTM = 4 };
enum { INPUT_X, INPUT_W, INPUT_R, INPUT_B, INPUT_LENGTHS, INPUT_H, INPUT_C, INPUT_P };

typedef enum {
  SIGMOID,
  TANH,
  RELU,
  SOFTSIGN,
  SOFTPLUS,
  AFFINE,
  LEAKY_RELU,
  THRESHOLDED_RELU,
  SCALED_TANH,
  HARD_SIGMOID,
  ELU,
} activation_kind;

/* NAN: it takes no such parameter. */
static const struct {
  const char *name;
  double alpha, beta;
} activation_kinds[] = {
    {"Sigmoid", NAN, NAN},    {"Tanh", NAN, NAN},
    {"Relu", NAN, NAN},       {"Softsign", NAN, NAN},
    {"Softplus", NAN, NAN},   {"Affine", 1, 0},
    {"LeakyRelu", 0.01, NAN}, {"ThresholdedRelu", 1, NAN},
    {"ScaledTanh", 1, 1},     {"HardSigmoid", 0.2, 0.5},
    {"Elu", 1, NAN},
};

typedef struct {
  activation_kind kind;
  double alpha, beta;
} gate_activation;

/* One direction of the layer. */
typedef struct {
  const pt_onnx_node *node;
  pt_type type;
  int direction;
  const gate_activation *activations;
  int64_t hidden;
  pt_shape state_shape; /* [batch, hidden] */
  pt_expr *row, *unit;
  pt_tensor *from_input;      /* [time, batch, gates x hidden] */
  pt_tensor *recurrence[2];   /* GRU may need its last gate's rows apart */
  pt_tensor *output, *memory; /* the state: ONNX's H, and for an LSTM its C */
} recurrent_cell;

static double next_parameter(const pt_onnx_node *node, const char *name, int *used, double usual) {
  pt_tensor *list = pt_onnx_tensor(node, name);
  if (!list || isnan(usual) || *used >= pt_tensor_count(list))
    return usual;
  return pt_data_real(list, (*used)++);
}

static activation_kind activation_named(const pt_onnx_node *node, const char *name) {
  for (int kind = 0; kind < PT_COUNT(activation_kinds); kind++)
    if (strcasecmp(name, activation_kinds[kind].name) == 0)
      return (activation_kind)kind;
  pt_fail(node->ctx, "the activation '%s' is not supported", name);
}

static void read_activations(const pt_onnx_node *node, int each, int count,
                             gate_activation *result) {
  const Onnx__Attribute *names = pt_onnx_attribute(node, "activations");
  size_t listed = names ? names->n_texts : 0;
  if (listed != 0 && listed < (size_t)count)
    pt_fail(node->ctx, "%zu activations are listed, where %d are needed", listed, count);
  for (int i = 0, alphas = 0, betas = 0; i < count; i++) {
    activation_kind kind = i % each > 0 || node->variant == RNN ? TANH : SIGMOID;
    if (listed != 0)
      kind = activation_named(node, names->texts[i]);
    result[i] = (gate_activation){
        .kind = kind,
        .alpha = next_parameter(node, "activation_alpha", &alphas, activation_kinds[kind].alpha),
        .beta = next_parameter(node, "activation_beta", &betas, activation_kinds[kind].beta)};
  }
}

static pt_expr *activate(gate_activation f, pt_expr *x) {
  switch (f.kind) {
  case SIGMOID:
    return pt_sigmoid(x);
  case TANH:
    return pt_unary(PT_OP_TANH, x);
  case RELU:
    return pt_with(PT_OP_MAX, x, 0);
  case SOFTSIGN:
    return pt_softsign(x);
  case SOFTPLUS:
    return pt_softplus(x);
  case AFFINE:
    return pt_offset(pt_scale(x, f.alpha), f.beta);
  case LEAKY_RELU:
    return pt_leaky_relu(x, f.alpha);
  case THRESHOLDED_RELU:
    return pt_thresholded_relu(x, f.alpha);
  case SCALED_TANH:
    return pt_scale(pt_unary(PT_OP_TANH, pt_scale(x, f.beta)), f.alpha);
  case HARD_SIGMOID:
    return pt_hard_sigmoid(x, f.alpha, f.beta);
  default:
    return pt_elu(x, f.alpha);
  }
}

static pt_expr *gate(const recurrent_cell *cell, int which, pt_expr *sum) {
  double clip = pt_onnx_float(cell->node, "clip", INFINITY);
  return activate(cell->activations[which], pt_clamp(sum, pt_like(sum, -clip), pt_like(sum, clip)));
}

static pt_expr *column(const recurrent_cell *cell, int block) {
  return pt_affine(cell->unit, 1, block * cell->hidden);
}

/* From one block of an optional input of shape [directions, blocks x hidden]. */
static pt_expr *parameter(const recurrent_cell *cell, int input, int block) {
  pt_tensor *tensor = pt_onnx_optional(cell->node, input);
  pt_graph *graph = cell->node->graph;
  return tensor ? pt_load(tensor, PT_AT(pt_position(graph, cell->direction), column(cell, block)))
                : pt_real(graph, cell->type, 0);
}

static pt_expr *input_share(const recurrent_cell *cell, pt_expr *time, int block) {
  return pt_add(pt_load(cell->from_input, PT_AT(time, cell->row, column(cell, block))),
                parameter(cell, INPUT_B, block));
}

static pt_expr *hidden_share(const recurrent_cell *cell, pt_tensor *product, int block,
                             int first_block) {
  return pt_add(pt_load(product, PT_AT(cell->row, column(cell, block - first_block))),
                parameter(cell, INPUT_B, cell->node->variant + block));
}

static pt_expr *both_shares(const recurrent_cell *cell, pt_tensor *product, pt_expr *time,
                            int block) {
  return pt_add(input_share(cell, time, block), hidden_share(cell, product, block, 0));
}

static pt_tensor *times_rows(pt_tensor *x, pt_tensor *rows) {
  return rows->is_constant ? pt_fully_connected(x, rows) : pt_matmul(x, pt_move_axis(rows, 0, 1));
}

static pt_expr *gru_step(const recurrent_cell *cell, pt_tensor *product, pt_expr *time) {
  pt_expr *update = gate(cell, 0, both_shares(cell, product, time, 0)),
          *h = pt_element(cell->output);
  pt_expr *reset = gate(cell, 0, both_shares(cell, product, time, 1)), *recalled;
  if (cell->recurrence[1]) {
    pt_tensor *kept = pt_compute(cell->type, cell->state_shape, pt_mul(reset, h));
    recalled = hidden_share(cell, times_rows(kept, cell->recurrence[1]), 2, 2);
  } else {
    recalled = pt_mul(reset, hidden_share(cell, product, 2, 0));
  }
  pt_expr *fresh = gate(cell, 1, pt_add(input_share(cell, time, 2), recalled));
  return pt_add(pt_mul(pt_one_minus(update), fresh), pt_mul(update, h));
}

static pt_expr *lstm_gate(const recurrent_cell *cell, pt_tensor *product, pt_expr *time,
                          int block) {
  pt_expr *sum = both_shares(cell, product, time, block);
  if (pt_onnx_optional(cell->node, INPUT_P))
    sum = pt_add(sum, pt_mul(parameter(cell, INPUT_P, block), pt_element(cell->memory)));
  return gate(cell, 0, sum);
}

/* The blocks are the input, output and forget gates, and the candidate. */
static pt_expr *lstm_step(recurrent_cell *cell, pt_tensor *product, pt_expr *time,
                          pt_expr *is_live) {
  pt_expr *admit = lstm_gate(cell, product, time, 0), *old = pt_element(cell->memory);
  pt_expr *retain = pt_onnx_int(cell->node, "input_forget", 0) ? pt_one_minus(admit)
                                                               : lstm_gate(cell, product, time, 2);
  pt_expr *candidate = gate(cell, 1, both_shares(cell, product, time, 3));
  pt_expr *memory = pt_add(pt_mul(retain, old), pt_mul(admit, candidate));
  cell->memory = pt_compute(cell->type, cell->state_shape, pt_select(is_live, memory, old));
  return pt_mul(lstm_gate(cell, product, time, 1),
                activate(cell->activations[2], pt_element(cell->memory)));
}

/* Advances the state, and returns this step's output. A sequence that has ended gives zeros. */
static pt_tensor *advance(recurrent_cell *cell, int64_t step) {
  pt_graph *graph = cell->node->graph;
  pt_expr *time = pt_position(graph, step), *is_live = pt_integer(graph, PT_BOOL, true);
  pt_tensor *lengths = pt_onnx_optional(cell->node, INPUT_LENGTHS);
  if (lengths)
    is_live = pt_lt(time, pt_cast(PT_INDEX, pt_load(lengths, PT_AT(cell->row))));
  pt_tensor *product = times_rows(cell->output, cell->recurrence[0]);
  pt_expr *h;
  if (cell->node->variant == LSTM)
    h = lstm_step(cell, product, time, is_live);
  else if (cell->node->variant == GRU)
    h = gru_step(cell, product, time);
  else
    h = gate(cell, 0, both_shares(cell, product, time, 0));
  cell->output =
      pt_compute(cell->type, cell->state_shape, pt_select(is_live, h, pt_element(cell->output)));
  if (is_live->op == PT_OP_CONSTANT && is_live->constant.i)
    return cell->output;
  return pt_compute(cell->type, cell->state_shape,
                    pt_select(is_live, pt_element(cell->output), pt_like(h, 0)));
}

/* Between [directions or time, batch, ...] and the model's layout, which may have the batch first.
 */
static pt_tensor *swap_batch(const pt_onnx_node *node, pt_tensor *x) {
  return pt_onnx_int(node, "layout", 0) && x->shape.rank >= 2 ? pt_move_axis(x, 0, 1) : x;
}

static pt_tensor *direction_of(const recurrent_cell *cell, pt_tensor *x) {
  x = pt_view(pt_slice_axis(x, 0, cell->direction, 1),
              PT_SHAPE(x->shape.dims[1], x->shape.dims[2]));
  return pt_convert(x, cell->type);
}

static pt_tensor *initial_state(const recurrent_cell *cell, int input, int directions) {
  pt_tensor *given = pt_onnx_optional(cell->node, input);
  if (!given)
    return pt_compute(cell->type, cell->state_shape, pt_position(cell->node->graph, 0));
  given = swap_batch(cell->node, given);
  pt_onnx_expect_shape(given, PT_SHAPE(directions, cell->state_shape.dims[0], cell->hidden),
                       "the initial state");
  return direction_of(cell, given);
}

static void start(recurrent_cell *cell, pt_tensor *x, int directions) {
  pt_index at = pt_axes(x->graph, cell->state_shape);
  cell->row = at.at[0];
  cell->unit = at.at[1];
  cell->from_input = times_rows(x, direction_of(cell, pt_onnx_input(cell->node, INPUT_W)));
  pt_tensor *rows = cell->recurrence[0] = direction_of(cell, pt_onnx_input(cell->node, INPUT_R));
  if (cell->node->variant == GRU && !pt_onnx_int(cell->node, "linear_before_reset", 0)) {
    cell->recurrence[0] = pt_slice_axis(rows, 0, 0, 2 * cell->hidden);
    cell->recurrence[1] = pt_slice_axis(rows, 0, 2 * cell->hidden, cell->hidden);
  }
  cell->output = initial_state(cell, INPUT_H, directions);
  cell->memory = initial_state(cell, INPUT_C, directions);
}

static void expect_if_given(const pt_onnx_node *node, int input, pt_shape shape, const char *what) {
  if (pt_onnx_optional(node, input))
    pt_onnx_expect_shape(pt_onnx_input(node, input), shape, what);
}

static void check_shapes(const pt_onnx_node *node, pt_shape x, int directions, int64_t hidden) {
  if (x.dims[0] < 1 || x.dims[0] > PT_MAX_UNROLLED_ITERATIONS)
    pt_fail(node->ctx, "the sequence has %" PRId64 " steps; from 1 to %d can be unrolled",
            x.dims[0], PT_MAX_UNROLLED_ITERATIONS);
  if (pt_onnx_int(node, "hidden_size", hidden) != hidden)
    pt_fail(node->ctx, "hidden_size differs from the %" PRId64 " of input R", hidden);
  int64_t rows = node->variant * hidden;
  pt_onnx_expect_shape(pt_onnx_input(node, INPUT_W), PT_SHAPE(directions, rows, x.dims[2]),
                       "input W");
  pt_onnx_expect_shape(pt_onnx_input(node, INPUT_R), PT_SHAPE(directions, rows, hidden), "input R");
  expect_if_given(node, INPUT_B, PT_SHAPE(directions, 2 * rows), "input B");
  expect_if_given(node, INPUT_P, PT_SHAPE(directions, 3 * hidden), "input P");
  expect_if_given(node, INPUT_LENGTHS, PT_SHAPE(x.dims[1]), "input 'sequence_lens'");
}

static pt_tensor *stacked(pt_tensor *const *states, int count, pt_shape shape, pt_type type) {
  return pt_convert(pt_view(pt_concat(states, count, 0), shape), type);
}

static void import_recurrent(pt_onnx_node *node) {
  pt_tensor *x = swap_batch(node, pt_onnx_input_of_rank(node, INPUT_X, 3, 3));
  enum { FORWARD, REVERSE, BIDIRECTIONAL };
  int direction = pt_onnx_choice(node, "direction", "forward reverse bidirectional");
  int directions = direction == BIDIRECTIONAL ? 2 : 1;
  int each = node->variant == RNN ? 1 : node->variant - 1; /* activations of a direction */
  int64_t steps = x->shape.dims[0], batch = x->shape.dims[1];
  int64_t hidden = pt_onnx_input_of_rank(node, INPUT_R, 3, 3)->shape.dims[2];
  check_shapes(node, x->shape, directions, hidden);
  gate_activation activations[6];
  read_activations(node, each, each * directions, activations);

  pt_tensor **history = PT_NEW_ARRAY(node->ctx, pt_tensor *, steps * directions), *last[2][2];
  for (int d = 0; d < directions; d++) {
    recurrent_cell cell = {.node = node,
                           .type = x->type == PT_F64 ? PT_F64 : PT_F32,
                           .direction = d,
                           .activations = activations + d * each,
                           .hidden = hidden,
                           .state_shape = PT_SHAPE(batch, hidden)};
    start(&cell, pt_convert(x, cell.type), directions);
    for (int64_t i = 0; i < steps; i++) {
      int64_t step = direction == REVERSE || d == 1 ? steps - 1 - i : i;
      history[step * directions + d] = advance(&cell, step);
    }
    last[0][d] = cell.output;
    last[1][d] = cell.memory;
  }
  pt_tensor *y = stacked(history, (int)steps * directions,
                         PT_SHAPE(steps, directions, batch, hidden), x->type);
  pt_onnx_output(node, 0, pt_onnx_int(node, "layout", 0) ? pt_move_axis(y, 2, 0) : y);
  for (int i = 0; i < (node->variant == LSTM ? 2 : 1); i++)
    pt_onnx_output(node, i + 1,
                   swap_batch(node, stacked(last[i], directions,
                                            PT_SHAPE(directions, batch, hidden), x->type)));
}

#define COMMON                                                                                     \
  "activation_alpha activation_beta activations clip direction hidden_size layout output_sequence"

static const pt_onnx_operator operators[] = {
    {"GRU", import_recurrent, 6, COMMON " linear_before_reset", GRU},
    {"LSTM", import_recurrent, 8, COMMON " input_forget", LSTM},
    {"RNN", import_recurrent, 6, COMMON, RNN},
};

PT_ONNX_FAMILY(pt_onnx_recurrences, "Recurrent layers", "ai.onnx", operators);
