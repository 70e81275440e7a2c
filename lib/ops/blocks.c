#include "ops/blocks.h"

#include "interpret/interpret.h"
#include "ops/activation.h"
#include "ops/quantized.h"

#include <float.h>

/* The weights as the device holds them. Scales and offsets are [blocks, rows], so that those of
 * neighbouring outputs fill a vector. */
typedef struct {
  pt_tensor *values;  /* signed: [rows, blocks, block] or, for nibbles, [.., block / 2, 2] */
  pt_tensor *offsets; /* to add to them; NULL for none */
  pt_tensor *scales;
  int64_t blocks, block;
} stored_weights;

static bool spans_nibble(pt_range range) { return range.high - range.low < 16; }

int64_t pt_weight_centre(pt_range range) {
  int64_t half = spans_nibble(range) ? 8 : 128;
  if (range.low >= (double)-half && range.high < (double)half)
    return 0;
  return range.low >= 0 && range.high < (double)(2 * half) ? half : (int64_t)range.low + half;
}

static pt_tensor *folded(pt_type type, pt_shape shape, pt_expr *rule) {
  pt_tensor *tensor = pt_compute(type, shape, rule);
  pt_data(tensor);
  return tensor;
}

static pt_tensor *store_values(pt_block_weights weights, int64_t blocks, int64_t centre) {
  pt_tensor *values = weights.values;
  bool is_nibble = spans_nibble(values->range) && weights.block % 2 == 0;
  int64_t rows = values->shape.dims[0], half = weights.block / 2;
  pt_shape shape =
      is_nibble ? PT_SHAPE(rows, blocks, half, 2) : PT_SHAPE(rows, blocks, weights.block);
  pt_index at = pt_axes(values->graph, shape);
  pt_expr *column = pt_add(pt_affine(at.at[1], weights.block, 0), at.at[2]);
  if (is_nibble)
    column = pt_add(column, pt_affine(at.at[3], half, 0));
  pt_expr *value = pt_cast(PT_I32, pt_load(values, PT_AT(at.at[0], column)));
  return folded(is_nibble ? PT_I4 : PT_I8, shape, pt_with(PT_OP_SUB, value, centre));
}

static stored_weights store_weights(pt_block_weights weights) {
  pt_graph *graph = weights.values->graph;
  pt_data(weights.values);
  int64_t centre = pt_weight_centre(weights.values->range), blocks = weights.scales->shape.dims[1];
  pt_shape shape = PT_SHAPE(blocks, weights.scales->shape.dims[0]);
  pt_index at = pt_axes(graph, shape), from = PT_AT(at.at[1], at.at[0]);
  pt_expr *zero = weights.zeros ? pt_load_broadcast(weights.zeros, from) : pt_position(graph, 0);
  zero = pt_cast(pt_type_is_float(zero->type) ? PT_F32 : PT_I32, zero);
  pt_tensor *offsets = folded(zero->type, shape, pt_sub(pt_like(zero, (double)centre), zero));
  if (offsets->range.low == 0 && offsets->range.high == 0)
    offsets = NULL;
  else if (offsets->range.integral)
    offsets = folded(pt_type_holding(offsets->range), shape, pt_element(offsets));
  return (stored_weights){.values = store_values(weights, blocks, centre),
                          .offsets = offsets,
                          .scales =
                              folded(weights.scales->type, shape, pt_load(weights.scales, from)),
                          .blocks = blocks,
                          .block = weights.block};
}

pt_expr *pt_block_weight(pt_block_weights weights, pt_expr *row, pt_expr *column) {
  stored_weights stored = store_weights(weights);
  pt_expr *block = pt_with(PT_OP_DIV, column, stored.block);
  int64_t run = stored.values->shape.dims[2];
  pt_index at = PT_AT(row, block, pt_with(PT_OP_REM, column, run),
                      pt_with(PT_OP_DIV, pt_with(PT_OP_REM, column, stored.block), run));
  at.rank = stored.values->shape.rank;
  pt_expr *steps = pt_cast(PT_F32, pt_load(stored.values, at));
  if (stored.offsets)
    steps = pt_add(steps, pt_cast(PT_F32, pt_load(stored.offsets, PT_AT(block, row))));
  return pt_mul(steps, pt_cast(PT_F32, pt_load(stored.scales, PT_AT(block, row))));
}

pt_tensor *pt_dequantize_blocks(pt_block_weights weights) {
  pt_tensor *values = weights.values;
  pt_index at = pt_axes(values->graph, values->shape);
  at.at[1] = pt_with(PT_OP_DIV, at.at[1], weights.block);
  pt_type type = weights.zeros && pt_type_is_float(weights.zeros->type) ? PT_F32 : PT_I32;
  pt_expr *steps = pt_cast(type, pt_element(values));
  if (weights.zeros)
    steps = pt_sub(steps, pt_cast(type, pt_load_broadcast(weights.zeros, at)));
  pt_expr *real = pt_mul(pt_cast(PT_F32, steps), pt_cast(PT_F32, pt_load(weights.scales, at)));
  return pt_with_role(pt_compute(PT_F32, values->shape, real), PT_ROLE_DEQUANTIZE, values,
                      (pt_quantization){0});
}

/* pt_compute, unless a recent node has that result: several layers often read one input. */
static pt_tensor *shared(pt_type type, pt_shape shape, pt_expr *rule) {
  enum { RECENT_NODES = 256 };
  pt_node_list nodes = rule->graph->nodes;
  rule = pt_cast(type, rule);
  for (int i = nodes.count - 1; i >= 0 && i >= nodes.count - RECENT_NODES; i--) {
    const pt_node *node = nodes.items[i];
    if (node->kind == PT_NODE_COMPUTE && node->value == rule &&
        pt_shape_equal(node->output->shape, shape))
      return node->output;
  }
  return pt_compute(type, shape, rule);
}

/* [rows, blocks x block], filled up with zeros. */
static pt_tensor *in_whole_blocks(pt_tensor *x, const stored_weights *weights) {
  pt_shape leading = x->shape;
  leading.rank--;
  int64_t depth = pt_tensor_channels(x);
  pt_shape shape = PT_SHAPE(pt_shape_count(leading), weights->blocks * weights->block);
  pt_index at = pt_axes(x->graph, shape), from = pt_unflatten_index(leading, at.at[0]);
  from.at[from.rank++] = at.at[1];
  pt_expr *element = pt_load(x, from);
  return shared(pt_type_is_float(x->type) ? PT_F32 : x->type, shape,
                pt_select(pt_with(PT_OP_LT, at.at[1], depth), element, pt_like(element, 0)));
}

static pt_expr *element_of_block(pt_tensor *x, const stored_weights *weights, pt_expr *block,
                                 pt_expr *position) {
  pt_expr *row = pt_axis(x->graph, 0, x->shape.dims[0]);
  return pt_load(x, x->shape.rank == 3
                        ? PT_AT(row, block, position)
                        : PT_AT(row, pt_add(pt_affine(block, weights->block, 0), position)));
}

static pt_expr *block_dot(pt_tensor *x, const stored_weights *weights, pt_expr *column,
                          pt_expr *block) {
  int64_t run = weights->values->shape.dims[2];
  pt_expr *half = pt_counter(x->graph, 1, weights->block / run), *k = pt_counter(x->graph, 2, run);
  pt_index at = PT_AT(column, block, k, half);
  at.rank = weights->values->shape.rank;
  pt_expr *element = element_of_block(x, weights, block, pt_add(pt_affine(half, run, 0), k));
  pt_type type = PT_F32;
  if (x->type != PT_F32) {
    double largest_sum = pt_magnitude(element->range) * -INT8_MIN * (double)weights->block;
    type = largest_sum <= INT32_MAX ? PT_I32 : PT_I64;
  }
  pt_expr *term = pt_mul(pt_cast(type, element), pt_cast(type, pt_load(weights->values, at)));
  return pt_reduce(PT_OP_REDUCE_SUM, half, pt_reduce(PT_OP_REDUCE_SUM, k, term));
}

/* `op` over each block of x, after `each`: a rule over [rows, blocks]. */
static pt_expr *over_blocks(pt_opcode op, pt_tensor *x, const stored_weights *weights,
                            pt_expr *(*each)(pt_expr *element)) {
  pt_expr *k = pt_counter(x->graph, 0, weights->block);
  return pt_reduce(op, k,
                   each(element_of_block(x, weights, pt_axis(x->graph, 1, weights->blocks), k)));
}

static pt_expr *widened(pt_expr *x) { return x->type == PT_F32 ? x : pt_cast(PT_I32, x); }
static pt_expr *magnitude(pt_expr *x) { return pt_unary(PT_OP_ABS, x); }

/* x is [rows, depth] or [rows, blocks, block]. Its scales, if any, are [rows, blocks]. */
static pt_tensor *multiply(pt_tensor *x, pt_tensor *x_scales, const stored_weights *weights,
                           pt_shape input_shape) {
  pt_shape shape = PT_SHAPE(x->shape.dims[0], weights->values->shape.dims[0]);
  pt_index at = pt_axes(x->graph, shape);
  pt_expr *block = pt_counter(x->graph, 0, weights->blocks);
  pt_index of_input = PT_AT(at.at[0], block), of_weights = PT_AT(block, at.at[1]);
  pt_expr *term = block_dot(x, weights, at.at[1], block);
  if (weights->offsets) {
    pt_expr *rule = over_blocks(PT_OP_REDUCE_SUM, x, weights, widened);
    pt_tensor *totals = shared(rule->type, PT_SHAPE(shape.dims[0], weights->blocks), rule);
    pt_expr *total = pt_load(totals, of_input), *offset = pt_load(weights->offsets, of_weights);
    if (x->type == PT_F32 || offset->type == PT_F32)
      term = pt_add(pt_cast(PT_F32, term), pt_mul(pt_cast(PT_F32, total), pt_cast(PT_F32, offset)));
    else
      term = pt_exact(PT_OP_ADD, term, pt_exact(PT_OP_MUL, total, offset));
  }
  term = pt_mul(pt_cast(PT_F32, term), pt_cast(PT_F32, pt_load(weights->scales, of_weights)));
  if (x_scales)
    term = pt_mul(term, pt_load(x_scales, of_input));
  pt_tensor *result = pt_compute(PT_F32, shape, pt_reduce(PT_OP_REDUCE_SUM, block, term));
  if (result->producer)
    result->producer->stays_whole = true;
  input_shape.dims[input_shape.rank - 1] = shape.dims[1];
  return pt_view(result, input_shape);
}

pt_tensor *pt_multiply_blocks(pt_tensor *x, pt_block_weights weights) {
  stored_weights stored = store_weights(weights);
  return multiply(in_whole_blocks(x, &stored), NULL, &stored, x->shape);
}

/* For a float that rounds to a byte. Adding 1.5 * 2^23 rounds it, with ties to even, and leaves it
 * in the lowest bits. */
static pt_expr *nearest_byte(pt_expr *x) {
  return pt_cast(PT_I8, pt_bitcast(PT_I32, pt_offset(x, 0x1.8p23)));
}

pt_tensor *pt_multiply_blocks_in_bytes(pt_tensor *x, pt_block_weights weights) {
  /* Spares a block of zeros a division by zero, and keeps subnormal numbers from mattering. */
  static const double least_magnitude = 0x1p-60;
  stored_weights stored = store_weights(weights);
  pt_tensor *reals = in_whole_blocks(x, &stored);
  pt_shape each_block = PT_SHAPE(reals->shape.dims[0], stored.blocks);
  pt_expr *largest = pt_element(
      shared(PT_F32, each_block,
             pt_offset(over_blocks(PT_OP_REDUCE_MAX, reals, &stored, magnitude), least_magnitude)));
  pt_expr *most = pt_like(largest, INT8_MAX);
  pt_shape shape = PT_SHAPE(each_block.dims[0], stored.blocks, stored.block);
  pt_index at = pt_axes(x->graph, shape);
  /* No finite magnitude reaches this bound, which shows that the quotient is a normal number. */
  pt_tensor *inverse =
      shared(PT_F32, each_block, pt_max(pt_div(most, largest), pt_like(largest, FLT_MIN)));
  pt_expr *steps =
      pt_mul(element_of_block(reals, &stored, at.at[1], at.at[2]), pt_element(inverse));
  pt_tensor *bytes = shared(PT_I8, shape, nearest_byte(steps));
  return multiply(bytes, shared(PT_F32, each_block, pt_div(largest, most)), &stored, x->shape);
}
