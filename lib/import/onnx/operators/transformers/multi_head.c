/* MultiHeadAttention, and Attention and QAttention, which make their own projections. ONNX
 * Runtime's optimizer writes them for encoders and for older decoders. Their caches grow in each
 * run, unless an input says how many rows of a buffer are in use. */
#include "import/onnx/operators/quantized/scaling.h"
#include "import/onnx/operators/transformers/scores.h"

#include "graph/traverse.h"
#include "ops/heads.h"
#include "ops/movement.h"
#include "ops/quantized.h"
#include "ops/reduction.h"

#include <float.h>
#include <math.h>
#include <string.h>

enum { QUERY, KEY, VALUE, PARTS };

typedef struct {
  pt_tensor *heads[PARTS]; /* keys and values with their past */
  pt_expr *past_length;    /* NULL without a past */
  pt_expr *length;         /* of the rows in use; NULL if all are */
  pt_tensor *mask, *bias;  /* may be NULL */
} attention_inputs;

/* A mask has a number for each key, or gives each sequence's end and perhaps its start. The
 * ends may also be followed by two lists of offsets, which are of use only to GPUs. */
static pt_expr *is_padding(const pt_onnx_node *node, pt_tensor *mask, pt_shape scores) {
  pt_index at = pt_axes(node->graph, scores);
  int64_t batch = scores.dims[0];
  if (mask->shape.rank == 2 || mask->shape.rank == 3) {
    bool by_query = mask->shape.rank == 3;
    pt_onnx_expect_broadcast(mask,
                             by_query ? PT_SHAPE(batch, scores.dims[2], scores.dims[3])
                                      : PT_SHAPE(batch, scores.dims[3]),
                             "the mask");
    pt_index where = by_query ? PT_AT(at.at[0], at.at[2], at.at[3]) : PT_AT(at.at[0], at.at[3]);
    return pt_with(PT_OP_LE, pt_load_broadcast(mask, where), 0);
  }
  bool has_starts = pt_shape_equal(mask->shape, PT_SHAPE(2 * batch));
  if (!has_starts && !pt_shape_equal(mask->shape, PT_SHAPE(3 * batch + 2)))
    pt_onnx_expect_shape(mask, PT_SHAPE(batch), "the mask");
  pt_expr *is_after = pt_le(pt_cast(PT_INDEX, pt_load(mask, PT_AT(at.at[0]))), at.at[3]);
  if (!has_starts)
    return is_after;
  pt_expr *start = pt_cast(PT_INDEX, pt_load(mask, PT_AT(pt_affine(at.at[0], 1, batch))));
  return pt_or(is_after, pt_lt(at.at[3], start));
}

/* Padding only lowers a score, so a row that is all padding still has its usual weights. A later
 * key gets the lowest float, and so weighs as much as padding that is lowered that far. */
static void attend(pt_onnx_node *node, const attention_inputs *in) {
  pt_tensor *scores = pt_onnx_scores(node, in->heads[QUERY], in->heads[KEY]);
  pt_index at = pt_axes(node->graph, scores->shape);
  pt_expr *score = pt_element(scores);
  if (in->bias) {
    pt_onnx_expect_broadcast(in->bias, scores->shape, "input 'attention_bias'");
    score = pt_add(score, pt_cast(score->type, pt_load_broadcast(in->bias, at)));
  }
  if (in->mask) {
    pt_expr *penalty = pt_like(score, pt_onnx_float(node, "mask_filter_value", -10000));
    score = pt_add(
        score, pt_select(is_padding(node, in->mask, scores->shape), penalty, pt_like(score, 0)));
  }
  pt_expr *own = in->past_length ? pt_add(at.at[2], in->past_length) : at.at[2];
  if (pt_onnx_int(node, "unidirectional", 0) == 1 && scores->shape.dims[2] > 1)
    score = pt_select(pt_le(at.at[3], own), score, pt_like(score, -FLT_MAX));
  else if (in->length)
    score = pt_select(pt_lt(at.at[3], in->length), score, pt_like(score, -INFINITY));
  pt_tensor *weights = pt_softmax(pt_compute(scores->type, scores->shape, score), 3);
  pt_onnx_output_attended(node, weights, in->heads[VALUE]);
}

static void prepend_past(attention_inputs *in, int part, pt_tensor *past) {
  in->heads[part] = pt_concat((pt_tensor *[]){past, in->heads[part]}, 2, 2);
  in->past_length = pt_position(past->graph, past->shape.dims[2]);
}

static pt_tensor *with_bias(pt_tensor *x, pt_tensor *bias) {
  pt_onnx_expect_shape(bias, PT_SHAPE(pt_tensor_channels(x)), "the bias");
  pt_expr *element = pt_element(x);
  pt_expr *term = pt_load_broadcast(bias, pt_axes(x->graph, x->shape));
  return pt_compute(bias->type, x->shape, pt_add(element, pt_cast(element->type, term)));
}

/* [batch, sequence, heads, parts, size] holds all three, or the key and the value. */
static void unpack_parts(const pt_onnx_node *node, pt_tensor **parts, int first) {
  pt_tensor *packed = parts[first];
  pt_shape shape = packed->shape;
  shape.dims[3] = PARTS - first;
  pt_onnx_expect_shape(packed, shape, "the packed input");
  if (pt_onnx_optional(node, first + 1))
    pt_fail(node->ctx, "input %d is packed, so input %d must be absent", first, first + 1);
  for (int i = first; i < PARTS; i++)
    parts[i] = pt_view(pt_unstack(packed, 3, i - first),
                       PT_SHAPE(shape.dims[0], shape.dims[1], shape.dims[2] * shape.dims[4]));
}

static void take_heads(const pt_onnx_node *node, pt_tensor **parts, pt_tensor *bias) {
  for (int i = QUERY; i < PARTS; i++) {
    parts[i] = parts[i] ? parts[i] : pt_onnx_input_of_rank(node, i, 3, 5);
    if (parts[i]->shape.rank == 5)
      unpack_parts(node, parts, i);
  }
  int64_t heads = pt_onnx_required_int(node, "num_heads"), first = 0;
  for (int i = QUERY; i < PARTS; i++) {
    /* What comes by heads is an earlier run's output, and has its bias already. */
    if (i > QUERY && parts[i]->shape.rank == 4)
      continue;
    if (parts[i]->shape.rank != 3)
      pt_onnx_input_of_rank(node, i, 3, 3);
    int64_t width = parts[i]->shape.dims[2];
    if (bias)
      parts[i] = with_bias(parts[i], pt_slice_axis(bias, 0, first, width));
    parts[i] = pt_split_heads(parts[i], heads);
    first += width;
  }
}

/* Where an operator has its optional inputs. The past values follow the past keys. */
typedef struct {
  int bias, mask, score_bias, past_keys, past_length, beams;
} input_order;

enum { MULTI_HEAD, DECODER_MASKED };

static const input_order input_orders[] = {
    [MULTI_HEAD] =
        {.bias = 3, .mask = 4, .score_bias = 5, .past_keys = 6, .past_length = 8, .beams = 9},
    [DECODER_MASKED] =
        {.mask = 3, .score_bias = 4, .past_keys = 5, .past_length = 7, .beams = 9, .bias = 10},
};

/* The past is a buffer of fixed length, and the new rows follow those that are in use. */
static void write_into_past(attention_inputs *in, int part, pt_tensor *past) {
  pt_tensor *fresh = in->heads[part];
  pt_shape shape = fresh->shape;
  shape.dims[2] = past->shape.dims[2];
  pt_onnx_expect_shape(past, shape, "the past");
  pt_update update = {
      .domain = fresh->shape, .target = pt_axes(past->graph, fresh->shape), .is_checked = true};
  update.target.at[2] = pt_add(in->past_length, update.target.at[2]);
  update.condition = pt_inside(past->graph, PT_SHAPE(shape.dims[2]), PT_AT(update.target.at[2]));
  in->heads[part] = pt_tensor_create(past->graph, past->type, shape);
  pt_update_tensor(in->heads[part], past, update, pt_element(fresh));
  in->length = pt_affine(in->past_length, 1, fresh->shape.dims[2]);
}

static void take_past(const pt_onnx_node *node, const input_order *order, attention_inputs *in) {
  if (!pt_onnx_optional(node, order->past_keys) && !pt_onnx_optional(node, order->past_keys + 1))
    return;
  bool is_buffer = node->variant == DECODER_MASKED || pt_onnx_optional(node, order->past_length);
  if (is_buffer)
    in->past_length = pt_cast(PT_INDEX, pt_onnx_scalar(node, order->past_length, NULL));
  if (pt_onnx_optional(node, order->beams) && in->heads[QUERY]->shape.dims[0] > 1)
    pt_fail(node->ctx, "a cache that beams share is not supported; give the model a batch of 1");
  for (int i = KEY; i < PARTS; i++) {
    pt_tensor *past = pt_onnx_input_of_rank(node, order->past_keys + i - KEY, 4, 4);
    if (is_buffer)
      write_into_past(in, i, past);
    else
      prepend_past(in, i, past);
  }
}

static void import_multi_head(pt_onnx_node *node) {
  const input_order *order = &input_orders[node->variant];
  attention_inputs in = {.mask = pt_onnx_optional(node, order->mask),
                         .bias = pt_onnx_optional(node, order->score_bias)};
  if (node->variant == DECODER_MASKED && !pt_onnx_optional(node, KEY)) {
    pt_tensor *packed = pt_onnx_input_of_rank(node, QUERY, 3, 3);
    int64_t width = packed->shape.dims[2] / PARTS;
    pt_tensor **parts = pt_split(packed, 2, (int64_t[]){width, width, width}, PARTS);
    memcpy((void *)in.heads, (void *)parts, sizeof in.heads);
  }
  bool has_bias = pt_onnx_optional(node, order->bias);
  take_heads(node, in.heads, has_bias ? pt_onnx_input_of_rank(node, order->bias, 1, 1) : NULL);
  take_past(node, order, &in);
  for (int i = KEY; i < PARTS; i++)
    pt_onnx_output(node, i, in.heads[i]);
  attend(node, &in);
}

/* `projected` has the query, the key and the value side by side. The past stacks two of them. */
static void attend_to_projections(pt_onnx_node *node, attention_inputs in, pt_tensor *projected,
                                  int past_input) {
  if (pt_onnx_int(node, "past_present_share_buffer", 0) || pt_onnx_int(node, "do_rotary", 0))
    pt_fail(node->ctx, "'do_rotary' and 'past_present_share_buffer' are not supported here, as "
                       "on ONNX Runtime's CPUs; export the model with GroupQueryAttention");
  int64_t third = projected->shape.dims[2] / PARTS;
  pt_onnx_list widths = pt_onnx_ints(node, "qkv_hidden_sizes");
  if (widths.count != 0 && widths.count != PARTS)
    pt_fail(node->ctx, "qkv_hidden_sizes has %d entries, where 3 are needed", widths.count);
  pt_tensor **parts =
      pt_split(projected, 2, widths.count ? widths.items : (int64_t[]){third, third, third}, PARTS);
  for (int i = QUERY; i < PARTS; i++)
    in.heads[i] = pt_split_heads(parts[i], pt_onnx_required_int(node, "num_heads"));
  if (pt_onnx_optional(node, past_input)) {
    pt_tensor *past = pt_onnx_input_of_rank(node, past_input, 5, 5);
    pt_shape shape = past->shape;
    shape.dims[0] = 2;
    pt_onnx_expect_shape(past, shape, "the past");
    for (int i = KEY; i < PARTS; i++)
      prepend_past(&in, i, pt_unstack(past, 0, i - KEY));
  }
  if (pt_onnx_wants(node, 1))
    pt_onnx_output(node, 1, pt_stack(&in.heads[KEY], 2, 0));
  attend(node, &in);
}

static void import_attention(pt_onnx_node *node) {
  enum { INPUT, WEIGHTS, BIAS, MASK, PAST, SCORE_BIAS };
  pt_tensor *x = pt_onnx_input_of_rank(node, INPUT, 3, 3), *bias = pt_onnx_optional(node, BIAS);
  pt_tensor *projected = pt_matmul(x, pt_onnx_input_of_rank(node, WEIGHTS, 2, 2));
  attention_inputs in = {.mask = pt_onnx_optional(node, MASK),
                         .bias = pt_onnx_optional(node, SCORE_BIAS)};
  attend_to_projections(node, in,
                        pt_convert(bias ? with_bias(projected, bias) : projected, x->type), PAST);
}

static void import_quantized_attention(pt_onnx_node *node) {
  enum { INPUT, WEIGHTS, BIAS, INPUT_SCALE, WEIGHT_SCALE, MASK, INPUT_ZERO, WEIGHT_ZERO, PAST };
  pt_onnx_input_of_rank(node, INPUT, 3, 3);
  pt_onnx_input_of_rank(node, WEIGHTS, 2, 2);
  pt_offset_tensor x = {.values = pt_onnx_integers(node, INPUT),
                        .zero = pt_onnx_optional(node, INPUT_ZERO)};
  pt_offset_tensor weights = {.values = pt_move_axis(pt_onnx_integers(node, WEIGHTS), 1, 0),
                              .zero = pt_onnx_optional(node, WEIGHT_ZERO)};
  pt_tensor *sums = pt_integer_fully_connected(x, weights);
  pt_expr *scale = pt_mul(pt_onnx_scalar(node, INPUT_SCALE, NULL),
                          pt_onnx_entry(node, pt_onnx_input(node, WEIGHT_SCALE), sums->shape, -1));
  pt_tensor *reals = pt_with_role(
      pt_compute(PT_F32, sums->shape, pt_mul(pt_cast(PT_F32, pt_element(sums)), scale)),
      PT_ROLE_DEQUANTIZE, sums, (pt_quantization){0});
  attend_to_projections(node, (attention_inputs){.mask = pt_onnx_optional(node, MASK)},
                        with_bias(reals, pt_onnx_input(node, BIAS)), PAST);
}

#define SHARED_ATTRIBUTES "mask_filter_value num_heads scale unidirectional"
#define PROJECTING_ATTRIBUTES SHARED_ATTRIBUTES " do_rotary past_present_share_buffer"

static const pt_onnx_operator operators[] = {
    {"Attention", import_attention, 7,
     PROJECTING_ATTRIBUTES " qkv_hidden_sizes rotary_embedding_dim", 0},
    {"DecoderMaskedMultiHeadAttention", import_multi_head, 11,
     "mask_filter_value num_heads output_qk past_present_share_buffer scale", DECODER_MASKED},
    {"MultiHeadAttention", import_multi_head, 10, SHARED_ATTRIBUTES, MULTI_HEAD},
    {"QAttention", import_quantized_attention, 9, PROJECTING_ATTRIBUTES " qkv_hidden_sizes", 0},
};

PT_ONNX_FAMILY(pt_onnx_multi_head, "Attention", "com.microsoft", operators);
