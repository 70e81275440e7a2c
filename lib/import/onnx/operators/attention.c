/* Attention over tensors of [batch, heads, sequence, size], and what goes with it. */
#include "import/onnx/model.h"

#include "ops/activation.h"
#include "ops/movement.h"
#include "ops/reduction.h"
#include "support/arithmetic.h"

#include <math.h>

enum { INPUT_MASK = 3, INPUT_PAST_KEY, INPUT_PAST_VALUE, INPUT_LENGTHS };

static const int swap_middle[] = {0, 2, 1, 3};

/* [batch, sequence, heads x size] has its heads taken apart. */
static pt_tensor *by_heads(const pt_onnx_node *node, int input, const char *attribute) {
  pt_tensor *x = pt_onnx_input_of_rank(node, input, 3, 4);
  if (x->shape.rank == 4)
    return x;
  const int64_t *dims = x->shape.dims;
  int64_t heads = pt_onnx_required_int(node, attribute);
  if (heads < 1 || dims[2] % heads != 0)
    pt_fail(node->ctx, "%" PRId64 " features do not make %" PRId64 " heads", dims[2], heads);
  return pt_transpose(pt_view(x, PT_SHAPE(dims[0], dims[1], heads, dims[2] / heads)), swap_middle);
}

static void output_like_query(pt_onnx_node *node, pt_tensor *y) {
  const int64_t *dims = y->shape.dims;
  if (pt_onnx_input(node, 0)->shape.rank == 3)
    y = pt_view(pt_transpose(y, swap_middle), PT_SHAPE(dims[0], dims[2], dims[1] * dims[3]));
  pt_onnx_output(node, 0, pt_convert(y, pt_onnx_input(node, 0)->type));
}

/* Neighbouring query heads share a head of keys and values. */
static pt_tensor *repeat_heads(pt_tensor *x, int64_t heads) {
  pt_shape shape = x->shape;
  if (shape.dims[1] == 0 || heads % shape.dims[1] != 0)
    pt_fail(x->graph->ctx, "%" PRId64 " query heads cannot share %" PRId64 " key heads", heads,
            shape.dims[1]);
  shape.dims[1] = heads;
  pt_index from = pt_axes(x->graph, shape);
  from.at[1] = pt_with(PT_OP_DIV, from.at[1], heads / x->shape.dims[1]);
  return heads == x->shape.dims[1] ? x : pt_reindex(x, shape, from);
}

static pt_tensor *scaled(pt_tensor *x, pt_expr *factor) {
  return pt_compute(x->type, x->shape, pt_mul(pt_element(x), factor));
}

static pt_tensor *scores_of(const pt_onnx_node *node, pt_tensor *query, pt_tensor *key) {
  double scale = pt_onnx_float(node, "scale", 1 / sqrt((double)query->shape.dims[3]));
  key = pt_move_axis(repeat_heads(key, query->shape.dims[1]), 3, 2);
  if (pt_type_bits(query->type) > 16)
    return scaled(pt_matmul(query, key), pt_real(node->graph, query->type, scale));
  /* In half floats each side takes its share first, so that the product does not overflow. */
  pt_expr *share = pt_real(node->graph, query->type, sqrt(scale));
  return pt_convert(pt_matmul(scaled(query, share), scaled(key, share)), query->type);
}

static pt_tensor *weigh_values(pt_tensor *weights, pt_tensor *value) {
  return pt_matmul(weights, repeat_heads(value, weights->shape.dims[1]));
}

/* Which keys a query may see, from their positions alone. */
static pt_expr *is_visible(const pt_onnx_node *node, pt_shape shape) {
  pt_graph *graph = node->graph;
  pt_index at = pt_axes(graph, shape);
  pt_tensor *past = pt_onnx_optional(node, INPUT_PAST_KEY),
            *lengths = pt_onnx_optional(node, INPUT_LENGTHS);
  pt_expr *visible = pt_integer(graph, PT_BOOL, true);
  pt_expr *offset = pt_position(graph, past ? past->shape.dims[2] : 0);
  if (lengths) {
    pt_onnx_expect_shape(lengths, PT_SHAPE(shape.dims[0]), "input 'nonpad_kv_seqlen'");
    pt_expr *length = pt_cast(PT_INDEX, pt_load(lengths, PT_AT(at.at[0])));
    visible = pt_lt(at.at[3], length);
    offset = past ? offset : pt_affine(length, 1, -shape.dims[2]);
  }
  pt_expr *ahead = pt_sub(at.at[3], pt_add(at.at[2], offset));
  int64_t left = pt_onnx_int(node, "left_window_size", -1);
  int64_t right =
      pt_onnx_int(node, "is_causal", 0) ? 0 : pt_onnx_int(node, "right_window_size", -1);
  if (left >= 0)
    visible = pt_and(visible, pt_with(PT_OP_LE, pt_neg(ahead), pt_min64(left, INT32_MAX)));
  if (right >= 0)
    visible = pt_and(visible, pt_with(PT_OP_LE, ahead, pt_min64(right, INT32_MAX)));
  return visible;
}

static pt_expr *bias_of(const pt_onnx_node *node, pt_tensor *scores) {
  pt_index at = pt_axes(node->graph, scores->shape);
  pt_expr *visible = is_visible(node, scores->shape), *bias = pt_like(pt_element(scores), 0);
  if (pt_onnx_optional(node, INPUT_MASK)) {
    /* A mask may be shorter than the keys, and then hides the rest. */
    pt_tensor *mask = pt_onnx_input_of_rank(node, INPUT_MASK, 1, 4);
    pt_shape covered = scores->shape;
    covered.dims[3] = pt_min64(covered.dims[3], mask->shape.dims[mask->shape.rank - 1]);
    pt_onnx_expect_broadcast(mask, covered, "input 'attn_mask'");
    visible = pt_and(visible, pt_with(PT_OP_LT, at.at[3], covered.dims[3]));
    if (mask->type == PT_BOOL)
      visible = pt_and(visible, pt_load_broadcast(mask, at));
    else
      bias = pt_cast(bias->type, pt_load_broadcast(mask, at));
  }
  return pt_select(visible, bias, pt_like(bias, -INFINITY));
}

static pt_tensor *with_past(pt_onnx_node *node, pt_tensor *x, int input, int output) {
  pt_tensor *past = pt_onnx_optional(node, input);
  if (past)
    x = pt_concat((pt_tensor *[]){past, x}, 2, 2);
  pt_onnx_output(node, output, x);
  return x;
}

/* A query that sees no key at all gives zeros. */
static pt_tensor *masked_softmax(const pt_onnx_node *node, pt_tensor *scores, pt_expr *bias) {
  pt_tensor *weights =
      pt_softmax(pt_convert(scores, pt_onnx_type(node, "softmax_precision", scores->type)), 3);
  if (bias->op == PT_OP_CONSTANT && isfinite(bias->constant.f))
    return pt_convert(weights, scores->type);
  pt_tensor *blind =
      pt_reduced(PT_OP_REDUCE_MIN, pt_eq(bias, pt_like(bias, -INFINITY)), scores->shape, 1U << 3);
  pt_expr *weight = pt_element(weights);
  return pt_compute(scores->type, scores->shape,
                    pt_select(pt_load_broadcast(blind, pt_axes(node->graph, scores->shape)),
                              pt_like(weight, 0), weight));
}

static void import_attention(pt_onnx_node *node) {
  pt_tensor *query = by_heads(node, 0, "q_num_heads");
  pt_tensor *key = with_past(node, by_heads(node, 1, "kv_num_heads"), INPUT_PAST_KEY, 1);
  pt_tensor *value = with_past(node, by_heads(node, 2, "kv_num_heads"), INPUT_PAST_VALUE, 2);
  enum { PRODUCTS, CAPPED, MASKED, WEIGHTS, STAGES }; /* as qk_matmul_output_mode numbers them */
  pt_tensor *stages[STAGES] = {scores_of(node, query, key)};
  pt_shape shape = stages[PRODUCTS]->shape;
  stages[CAPPED] = stages[PRODUCTS];
  double cap = pt_onnx_float(node, "softcap", 0);
  if (cap > 0)
    stages[CAPPED] = pt_compute(
        query->type, shape,
        pt_scale(pt_unary(PT_OP_TANH, pt_scale(pt_element(stages[PRODUCTS]), 1 / cap)), cap));
  pt_expr *bias = bias_of(node, stages[CAPPED]);
  stages[MASKED] = pt_compute(query->type, shape, pt_add(pt_element(stages[CAPPED]), bias));
  stages[WEIGHTS] = masked_softmax(node, stages[MASKED], bias);
  output_like_query(node, weigh_values(stages[WEIGHTS], value));

  int64_t shown = pt_onnx_int(node, "qk_matmul_output_mode", 0);
  if (shown < 0 || shown >= STAGES)
    pt_fail(node->ctx, "qk_matmul_output_mode is %" PRId64 ", outside [0, 3]", shown);
  pt_onnx_output(node, 3, stages[shown]);
}

static pt_tensor *modified(const pt_onnx_node *node, pt_tensor *x, const char *graph) {
  if (!pt_onnx_has(node, graph))
    return x;
  const pt_onnx_body *body = pt_onnx_subgraph(node, graph);
  pt_onnx_value *input = pt_onnx_wrap(x), **outputs = pt_onnx_call(node, body, &input, 1);
  if (body->outputs.count != 1 || !outputs[0]->tensor)
    pt_fail(node->ctx, "graph '%s' must give one tensor", graph);
  pt_onnx_expect_shape(outputs[0]->tensor, x->shape, graph);
  return outputs[0]->tensor;
}

static void import_flex_attention(pt_onnx_node *node) {
  pt_type type = pt_onnx_type(node, "softmax_precision", pt_element(pt_onnx_input(node, 0))->type);
  pt_tensor *inputs[3];
  for (int i = 0; i < 3; i++)
    inputs[i] = pt_convert(pt_onnx_input_of_rank(node, i, 4, 4), type);
  pt_tensor *scores = modified(node, scores_of(node, inputs[0], inputs[1]), "score_mod");
  output_like_query(node,
                    weigh_values(modified(node, pt_softmax(scores, 3), "prob_mod"), inputs[2]));
}

static pt_expr *cached_angle(const pt_onnx_node *node, int input, pt_shape shape, pt_index at) {
  pt_tensor *cache = pt_onnx_input(node, input), *positions = pt_onnx_optional(node, 3);
  if (!positions) {
    pt_onnx_expect_broadcast(cache, shape, "a cache");
    return pt_load_broadcast(cache, at);
  }
  pt_onnx_expect_broadcast(positions, PT_SHAPE(shape.dims[0], shape.dims[1]),
                           "input 'position_ids'");
  pt_onnx_expect_shape(cache, PT_SHAPE(cache->shape.dims[0], shape.dims[2]), "a cache");
  return pt_load(cache, PT_AT(pt_load_broadcast(positions, PT_AT(at.at[0], at.at[1])), at.at[2]));
}

static void import_rotary_embedding(pt_onnx_node *node) {
  pt_tensor *x = by_heads(node, 0, "num_heads");
  int64_t width = pt_onnx_int(node, "rotary_embedding_dim", 0), size = x->shape.dims[3];
  width = width == 0 ? size : width;
  if (width < 0 || width > size || width % 2 != 0)
    pt_fail(node->ctx, "cannot rotate %" PRId64 " of %" PRId64 " features in pairs", width, size);
  pt_index at = pt_axes(node->graph, x->shape), partner = at;
  bool interleaved = pt_onnx_int(node, "interleaved", 0);
  pt_index parts =
      pt_unflatten_index(interleaved ? PT_SHAPE(width / 2, 2) : PT_SHAPE(2, width / 2), at.at[3]);
  pt_expr *member = interleaved ? parts.at[1] : parts.at[0];
  pt_expr *pair = interleaved ? parts.at[0] : parts.at[1];
  pt_expr *is_first = pt_with(PT_OP_EQ, member, 0);
  int64_t distance = interleaved ? 1 : width / 2;
  partner.at[3] =
      pt_select(is_first, pt_affine(at.at[3], 1, distance), pt_affine(at.at[3], 1, -distance));

  pt_shape angles = PT_SHAPE(x->shape.dims[0], x->shape.dims[2], width / 2);
  pt_index angle = PT_AT(at.at[0], at.at[2], pair);
  pt_expr *own = pt_load(x, at), *kept = pt_mul(cached_angle(node, 1, angles, angle), own);
  pt_expr *crossed = pt_mul(cached_angle(node, 2, angles, angle), pt_load(x, partner));
  pt_expr *rotated = pt_add(kept, pt_select(is_first, pt_neg(crossed), crossed));
  output_like_query(node, pt_compute(x->type, x->shape,
                                     pt_select(pt_with(PT_OP_LT, at.at[3], width), rotated, own)));
}

static const pt_onnx_operator operators[] = {
    {"Attention", import_attention, 7,
     "is_causal kv_num_heads left_window_size q_num_heads qk_matmul_output_mode right_window_size "
     "scale softcap softmax_precision",
     0},
    {"RotaryEmbedding", import_rotary_embedding, 4, "interleaved num_heads rotary_embedding_dim",
     0},
};

static const pt_onnx_operator previews[] = {
    {"FlexAttention", import_flex_attention, 3, "prob_mod scale score_mod softmax_precision", 0},
};

PT_ONNX_FAMILY(pt_onnx_attention, "Attention", "ai.onnx", operators);
PT_ONNX_FAMILY(pt_onnx_attention_previews, "Attention", "ai.onnx.preview", previews);
