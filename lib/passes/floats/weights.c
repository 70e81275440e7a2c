/* A float layer whose weights are dequantized reads their integers, so that folding does not make
 * floats of them. The scale moves behind the sum:
 *
 *   w = f32(q - zero) * scale[i0]          y = conv(x, q - zero) * scale[i3]
 *   y = conv(x, w)                   =>
 *
 * Scales in blocks make a product of ops/blocks.h, and a look-up dequantizes only what it takes. */
#include "passes/passes.h"

#include "graph/match.h"
#include "graph/rewrite.h"
#include "graph/traverse.h"
#include "interpret/interpret.h"
#include "ops/blocks.h"

/* An element of a constant: (value - zero) * scale. The zero point is an i32 or a float. */
typedef struct {
  pt_expr *value, *zero, *scale;
} scaled_integer;

/* Follows a load of a constant back through moves to its dequantizer; NULL if there is none. */
static const pt_node *find_dequantizer(pt_expr **load) {
  while ((*load)->op == PT_OP_LOAD && (*load)->tensor->is_constant) {
    const pt_node *node = (*load)->tensor->producer;
    if (node && node->role.kind == PT_ROLE_DEQUANTIZE)
      return node;
    if (!node || (node->kind != PT_NODE_VIEW && node->kind != PT_NODE_COMPUTE))
      return NULL;
    *load = pt_at(pt_node_rule(node), pt_load_index(*load));
  }
  return NULL;
}

static bool is_converted_integer(const pt_expr *e) {
  return e->op == PT_OP_CAST && !pt_type_is_float(e->operands[0]->type);
}

static bool has_float_zero(const pt_expr *e) {
  return e->op == PT_OP_SUB && e->type == PT_F32 && is_converted_integer(e->operands[0]);
}

static bool take_apart(pt_tensor *tensor, scaled_integer *parts) {
  pt_expr *load = pt_load_stored(tensor, pt_axes(tensor->graph, tensor->shape));
  const pt_node *node = find_dequantizer(&load);
  if (!node || pt_type_bits(node->role.input->type) > 8)
    return false;
  pt_expr *real = pt_at(node->value, pt_load_index(load));
  if (real->op == PT_OP_CAST && pt_type_is_half(real->type))
    real = real->operands[0];
  parts->value = pt_load(node->role.input, pt_load_index(load));
  parts->scale = pt_like(real, 1);
  if (real->op == PT_OP_MUL) {
    int which =
        is_converted_integer(real->operands[0]) || has_float_zero(real->operands[0]) ? 0 : 1;
    parts->scale = real->operands[1 - which];
    real = real->operands[which];
  }
  if (has_float_zero(real)) {
    parts->zero = real->operands[1];
    return real->operands[0]->operands[0] == parts->value && parts->value->op == PT_OP_LOAD;
  }
  if (real->type != PT_F32 || !is_converted_integer(real) || parts->value->op != PT_OP_LOAD)
    return false;
  pt_expr *steps = pt_cast(PT_I32, real->operands[0]);
  pt_expr *rest = pt_replace(steps, parts->value, pt_like(parts->value, 0));
  parts->zero = pt_neg(rest);
  return rest != steps;
}

/* The divisor of a variable in the rule, or 0. */
static int64_t divisor_of(pt_expr *rule, const pt_expr *variable) {
  pt_expr_list parts = pt_expr_parts(rule);
  int64_t divisor = 0;
  for (int i = 0; i < parts.count; i++)
    if (pt_has_constant(parts.items[i], PT_OP_DIV) && parts.items[i]->operands[0] == variable)
      divisor = parts.items[i]->operands[1]->constant.i;
  pt_free(rule->graph->ctx, parts.items);
  return divisor;
}

/* The rule for each block along the last axis, as [rows, blocks]; NULL if it varies inside one. */
static pt_tensor *for_each_block(pt_expr *rule, pt_shape shape, int64_t block) {
  pt_graph *graph = rule->graph;
  int last = shape.rank - 1;
  pt_expr *column = pt_axis(graph, last, shape.dims[last]);
  pt_shape each_block = PT_SHAPE(shape.dims[0], (shape.dims[last] + block - 1) / block);
  pt_expr *counter = pt_counter(graph, 0, each_block.dims[1]);
  rule = pt_replace(rule, pt_with(PT_OP_DIV, column, block), counter);
  if (rule->variables & column->variables)
    return NULL;
  pt_expr *values[PT_SLOT_COUNT] = {[PT_SLOT_COUNTER] = pt_axis(graph, 1, each_block.dims[1])};
  bool is_half = rule->op == PT_OP_CAST && pt_type_is_half(rule->operands[0]->type);
  return pt_compute(is_half ? rule->operands[0]->type : rule->type, each_block,
                    pt_substitute(rule, values));
}

/* Of a matrix, which may have axes of 1 between its two. */
static bool find_blocks(pt_shape shape, scaled_integer parts, pt_block_weights *weights) {
  int64_t rows = shape.dims[0], depth = shape.dims[shape.rank - 1];
  weights->block = divisor_of(parts.scale, pt_axis(parts.scale->graph, shape.rank - 1, depth));
  if (weights->block == 0 || rows * depth != pt_shape_count(shape))
    return false;
  weights->scales = for_each_block(parts.scale, shape, weights->block);
  weights->zeros = for_each_block(parts.zero, shape, weights->block);
  weights->values =
      pt_view(pt_compute(parts.value->type, shape, parts.value), PT_SHAPE(rows, depth));
  return weights->scales && weights->zeros;
}

static pt_tensor *multiply_blocks(const pt_node *node, scaled_integer parts) {
  const pt_conv *conv = &node->conv;
  pt_shape pixels = node->input->shape;
  pixels.dims[3] = node->output->shape.dims[3];
  pt_block_weights weights;
  if (conv->groups != 1 || conv->stride[0] * conv->stride[1] != 1 || conv->pad[0] || conv->pad[1] ||
      !pt_shape_equal(pixels, node->output->shape) ||
      !find_blocks(conv->weights->shape, parts, &weights))
    return NULL;
  return pt_multiply_blocks(node->input, weights);
}

static pt_type weight_type(pt_range range) {
  if (pt_range_fits(range, PT_I4))
    return PT_I4;
  return pt_range_fits(range, PT_I8) ? PT_I8 : PT_I16;
}

static pt_tensor *integers(pt_shape shape, pt_expr *rule) {
  pt_tensor *wide = pt_compute(pt_type_holding(rule->range), shape, rule);
  pt_data(wide);
  pt_type type = weight_type(wide->range);
  pt_tensor *narrow = type == wide->type ? wide : pt_compute(type, shape, pt_element(wide));
  pt_data(narrow);
  return narrow;
}

static pt_expr *sum_with(const pt_node *node, pt_tensor *weights) {
  pt_conv conv = node->conv;
  conv.weights = weights;
  pt_shape shape = node->output->shape;
  shape.dims[3] = weights->shape.dims[0];
  return pt_load_broadcast(pt_conv_sum(node->input, conv, shape),
                           pt_axes(weights->graph, node->output->shape));
}

/* A zero point may push the weights out of their bits. They are then centred instead, and the
 * difference comes back as a multiple of the sum over each window. */
static pt_tensor *scale_sums(const pt_node *node, scaled_integer parts) {
  pt_graph *graph = node->output->graph;
  pt_shape shape = node->conv.weights->shape;
  pt_expr *value = pt_cast(PT_I32, parts.value);
  pt_tensor *weights = integers(shape, pt_sub(value, parts.zero));
  pt_index filter = PT_AT(pt_axis(graph, 3, shape.dims[0]));
  pt_expr *correction = NULL;
  if (weights->type != PT_I4 && node->conv.groups == 1) {
    pt_data(parts.value->tensor);
    pt_expr *centre = pt_like(value, (double)pt_weight_centre(parts.value->tensor->range));
    pt_tensor *centred = integers(shape, pt_sub(value, centre));
    if (pt_type_bits(centred->type) < pt_type_bits(weights->type)) {
      weights = centred;
      shape.dims[0] = 1;
      correction = pt_mul(sum_with(node, integers(shape, pt_like(value, 1))),
                          pt_cast(PT_F32, pt_at(pt_sub(centre, parts.zero), filter)));
    }
  }
  pt_expr *sum = sum_with(node, weights);
  return pt_compute(PT_F32, node->output->shape,
                    pt_mul(correction ? pt_add(sum, correction) : sum, pt_at(parts.scale, filter)));
}

static pt_tensor *convolve_integers(const pt_node *node) {
  scaled_integer parts;
  if (node->input->type != PT_F32 || node->conv.weights->type != PT_F32 ||
      node->value != node->conv.sum || !take_apart(node->conv.weights, &parts))
    return NULL;
  bool is_by_filter = (parts.scale->variables | parts.zero->variables) >> 1 == 0;
  if (!is_by_filter)
    return multiply_blocks(node, parts);
  return parts.zero->type == PT_F32 ? NULL : scale_sums(node, parts);
}

static pt_expr *look_up_integers(pt_expr *e, void *unused) {
  (void)unused;
  if (e->op != PT_OP_LOAD || pt_loads_only_constants(e))
    return e;
  pt_expr *load = e;
  const pt_node *dequantizer = find_dequantizer(&load);
  if (!dequantizer || pt_type_bytes(dequantizer->role.input->type) >= pt_type_bytes(e->type))
    return e;
  /* In the products' layout, an embedding shares its bytes with a last layer that is tied to it. */
  scaled_integer parts;
  pt_block_weights weights;
  if (e->operand_count == 2 && take_apart(e->tensor, &parts) &&
      find_blocks(e->tensor->shape, parts, &weights))
    return pt_cast(e->type, pt_block_weight(weights, e->operands[0], e->operands[1]));
  return pt_at(dequantizer->value, pt_load_index(load));
}

static pt_tensor *read_integers(pt_node *node, void *unused) {
  (void)unused;
  pt_tensor *output = node->output;
  if (output->is_constant)
    return NULL;
  if (node->kind == PT_NODE_CONV)
    return convolve_integers(node);
  if (node->kind != PT_NODE_COMPUTE || !pt_type_is_float(output->type))
    return NULL;
  pt_expr *rule = pt_transform(node->value, look_up_integers, NULL);
  return rule == node->value ? NULL : pt_compute(output->type, output->shape, rule);
}

void pt_keep_weights_small(pt_graph *graph) {
  if (graph->has_quantizers)
    pt_rewrite(graph, read_integers, NULL);
}
