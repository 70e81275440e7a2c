/* Layers that take a state in and hand the next one out, so that a stream can be cut anywhere. */
#include "import/onnx/operator.h"

#include "ops/activation.h"
#include "ops/movement.h"

#include <math.h>

static pt_tensor *state_or_zeros(const pt_onnx_node *node, pt_type type, pt_shape shape) {
  pt_tensor *state = pt_onnx_optional(node, 3);
  if (!state)
    return pt_compute(type, shape, pt_position(node->graph, 0));
  pt_onnx_expect_shape(state, shape, "input 'past_state'");
  return state;
}

static void import_causal_conv(pt_onnx_node *node) {
  pt_tensor *x = pt_onnx_input_of_rank(node, 0, 3, 3),
            *weights = pt_onnx_input_of_rank(node, 1, 3, 3);
  const int64_t *dims = x->shape.dims;
  pt_window_axis axis = {.taps = weights->shape.dims[2],
                         .stride = 1,
                         .dilation = pt_onnx_int(node, "dilation", 1),
                         .outputs = dims[2]};
  if (axis.dilation < 1 || axis.dilation > INT32_MAX)
    pt_fail(node->ctx, "the dilation is %" PRId64 ", outside [1, %d]", axis.dilation, INT32_MAX);
  int64_t history = (axis.taps - 1) * axis.dilation;
  pt_tensor *past = state_or_zeros(node, x->type, PT_SHAPE(dims[0], dims[1], history));
  pt_tensor *whole = pt_concat((pt_tensor *[]){past, x}, 2, 2), *bias = pt_onnx_optional(node, 2);
  pt_onnx_output(node, 1, pt_slice_axis(whole, 2, dims[2], history));

  pt_tensor *sums = pt_convolve(pt_onnx_channels_last(whole), pt_onnx_channels_last(weights),
                                &(pt_window){.rank = 1, .axes = {axis}}, dims[1], 0);
  pt_expr *value = pt_element(sums);
  if (bias) {
    pt_onnx_expect_shape(bias, PT_SHAPE(dims[1]), "the bias");
    value = pt_add(value, pt_load_broadcast(bias, pt_axes(node->graph, sums->shape)));
  }
  if (pt_onnx_choice(node, "activation", "none silu swish"))
    value = pt_mul(value, pt_sigmoid(value));
  pt_onnx_output(node, 0, pt_onnx_channels_first(pt_compute(x->type, sums->shape, value)));
}

enum { QUERY, KEY, VALUE, PAST_STATE, DECAY, BETA };

/* The recurrence runs in f32, on a state of [batch, heads, key size, value size]. */
typedef struct {
  const pt_onnx_node *node;
  pt_tensor *state;
  int64_t heads[3], output_heads, step;
} linear_attention;

/* Element `feature` of the input's head that serves `head`, one of `of` heads. */
static pt_expr *token(const linear_attention *layer, int input, pt_index at, int64_t of,
                      pt_expr *feature) {
  pt_tensor *x = pt_onnx_input(layer->node, input);
  int64_t width = x->shape.dims[2], heads = width == 1 ? 1 : of;
  if (input <= VALUE)
    heads = layer->heads[input];
  pt_expr *head = pt_with(PT_OP_DIV, at.at[1], of / heads);
  pt_expr *column = width == heads ? head : pt_add(pt_affine(head, width / heads, 0), feature);
  return pt_cast(PT_F32, pt_load(x, PT_AT(at.at[0], pt_position(x->graph, layer->step), column)));
}

static void absorb_token(linear_attention *layer) {
  pt_graph *graph = layer->node->graph;
  pt_shape shape = layer->state->shape,
           row = PT_SHAPE(shape.dims[0], shape.dims[1], 1, shape.dims[3]);
  pt_index at = pt_axes(graph, shape);
  int64_t heads = shape.dims[1];
  if (pt_onnx_optional(layer->node, DECAY))
    layer->state =
        pt_compute(PT_F32, shape,
                   pt_mul(pt_load(layer->state, at),
                          pt_unary(PT_OP_EXP, token(layer, DECAY, at, heads, at.at[2]))));
  pt_expr *update = token(layer, VALUE, at, heads, at.at[3]);
  if (pt_onnx_optional(layer->node, BETA)) {
    pt_index along = at;
    pt_expr *k = pt_counter(graph, 0, shape.dims[2]);
    along.at[2] = k;
    pt_expr *recalled = pt_reduce(
        PT_OP_REDUCE_SUM, k, pt_mul(pt_load(layer->state, along), token(layer, KEY, at, heads, k)));
    update = pt_mul(token(layer, BETA, at, heads, k), pt_sub(update, recalled));
    update = pt_load_broadcast(pt_compute(PT_F32, row, update), at);
  }
  layer->state = pt_compute(
      PT_F32, shape,
      pt_add(pt_load(layer->state, at), pt_mul(token(layer, KEY, at, heads, at.at[2]), update)));
}

static pt_tensor *answer_query(const linear_attention *layer) {
  const int64_t *dims = layer->state->shape.dims;
  pt_shape shape = PT_SHAPE(dims[0], layer->output_heads, dims[3]);
  pt_index at = pt_axes(layer->node->graph, shape);
  pt_expr *k = pt_counter(layer->node->graph, 0, dims[2]);
  pt_expr *head = pt_with(PT_OP_DIV, at.at[1], layer->output_heads / dims[1]);
  pt_expr *term = pt_mul(token(layer, QUERY, at, layer->output_heads, k),
                         pt_load(layer->state, PT_AT(at.at[0], head, k, at.at[2])));
  double scale = pt_onnx_float(layer->node, "scale", 0);
  return pt_compute(pt_onnx_input(layer->node, QUERY)->type, shape,
                    pt_scale(pt_reduce(PT_OP_REDUCE_SUM, k, term),
                             scale != 0 ? scale : 1 / sqrt((double)dims[2])));
}

/* Checks the heads and the inputs against each other, and returns the state's shape. */
static pt_shape read_heads(linear_attention *layer) {
  const pt_onnx_node *node = layer->node;
  const int64_t *dims = pt_onnx_input_of_rank(node, QUERY, 3, 3)->shape.dims;
  int64_t width = pt_onnx_input_of_rank(node, VALUE, 3, 3)->shape.dims[2];
  int64_t queries = pt_onnx_required_int(node, "q_num_heads");
  int64_t keys = pt_onnx_required_int(node, "kv_num_heads");
  int64_t values = pt_onnx_int(node, "v_num_heads", 0);
  layer->output_heads = values ? values : queries;
  if (values == 0)
    values = keys;
  layer->heads[QUERY] = queries;
  layer->heads[KEY] = keys;
  layer->heads[VALUE] = values;
  if (queries < 1 || keys < 1 || values < 1 || dims[2] == 0 || width == 0 || dims[2] % queries ||
      width % values || values % keys || layer->output_heads % queries ||
      layer->output_heads % values)
    pt_fail(node->ctx, "the numbers of heads do not suit each other or the inputs");
  int64_t size = dims[2] / queries;
  pt_onnx_expect_shape(pt_onnx_input(node, KEY), PT_SHAPE(dims[0], dims[1], keys * size),
                       "the key");
  pt_onnx_expect_shape(pt_onnx_input(node, VALUE), PT_SHAPE(dims[0], dims[1], width), "the value");

  enum { GATED_DELTA, DELTA, GATED, LINEAR };
  int rule = pt_onnx_choice(node, "update_rule", "gated_delta delta gated linear");
  for (int input = DECAY; input <= BETA; input++) {
    pt_tensor *gate = pt_onnx_optional(node, input);
    bool is_needed = rule == GATED_DELTA || rule == (input == DECAY ? GATED : DELTA);
    if ((gate != NULL) != is_needed)
      pt_fail(node->ctx, "input %d does not suit the update rule", input);
    if (gate && !pt_shape_equal(gate->shape,
                                PT_SHAPE(dims[0], dims[1], input == DECAY ? values * size : 1)))
      pt_onnx_expect_shape(gate, PT_SHAPE(dims[0], dims[1], values), "a gate");
  }
  return PT_SHAPE(dims[0], values, size, width / values);
}

static pt_tensor *over_time(const pt_onnx_node *node, pt_tensor_list steps, pt_type type,
                            pt_shape shape) {
  if (steps.count == 0)
    return pt_constant(node->graph, type, shape, NULL);
  return pt_view(pt_stack(steps.items, steps.count, 1), shape);
}

static void import_linear_attention(pt_onnx_node *node) {
  linear_attention layer = {.node = node};
  pt_shape shape = read_heads(&layer);
  pt_tensor *query = pt_onnx_input(node, QUERY), *past = state_or_zeros(node, query->type, shape);
  int64_t steps = query->shape.dims[1];
  if (steps > PT_MAX_UNROLLED_ITERATIONS)
    pt_fail(node->ctx, "the sequence has %" PRId64 " steps; %d can be unrolled", steps,
            PT_MAX_UNROLLED_ITERATIONS);
  pt_tensor_list answers = {0}, states = {0};
  layer.state = pt_convert(past, PT_F32);
  for (; layer.step < steps; layer.step++) {
    absorb_token(&layer);
    PT_PUSH(node->ctx, answers, answer_query(&layer));
    PT_PUSH(node->ctx, states, pt_convert(layer.state, past->type));
  }
  pt_shape all_answers = PT_SHAPE(shape.dims[0], steps, layer.output_heads * shape.dims[3]);
  pt_shape all_states = pt_insert_axis(node->ctx, shape, 1, steps);
  pt_onnx_output(node, 0, over_time(node, answers, query->type, all_answers));
  pt_onnx_output(node, 2, over_time(node, states, past->type, all_states));
  pt_onnx_output(node, 1, pt_convert(layer.state, past->type));
}

static const pt_onnx_operator operators[] = {
    {"CausalConvWithState", import_causal_conv, 4, "activation dilation", 0},
    {"LinearAttention", import_linear_attention, 6,
     "chunk_size kv_num_heads q_num_heads scale update_rule v_num_heads", 0},
};

PT_ONNX_FAMILY(pt_onnx_streaming, "Recurrent layers", "ai.onnx", operators);
