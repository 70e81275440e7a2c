/* Element-wise operators with several inputs, which broadcast. */
#include "import/onnx/operator.h"

#include "interpret/interpret.h"
#include "ops/activation.h"
#include "ops/integer.h"

/* Added to an opcode in a row: the operands change places. */
enum { SWAPPED = 1 << 8 };

typedef struct {
  pt_type type;
  pt_shape shape;
  pt_expr *a, *b;
} operand_pair;

/* Gives `tensor` trailing axes of 1, so that its first axis meets `axis` of a tensor of `rank`. */
static pt_tensor *align(const pt_onnx_node *node, pt_tensor *tensor, int axis, int rank) {
  pt_shape shape = tensor->shape;
  while (axis + shape.rank < rank)
    pt_shape_append(node->ctx, &shape, 1);
  return pt_view(tensor, shape);
}

static operand_pair load_operands(const pt_onnx_node *node) {
  pt_tensor *a = pt_onnx_input(node, 0), *b = pt_onnx_input(node, 1);
  /* Before opset 7 a node could say where the second operand's axes start. */
  if (pt_onnx_has(node, "axis") && pt_tensor_count(b) != 1 && b->shape.rank < a->shape.rank)
    b = align(node, b, pt_resolve_axis(node->ctx, pt_onnx_int(node, "axis", 0), a->shape.rank),
              a->shape.rank);
  pt_shape shape = pt_shape_broadcast(node->ctx, a->shape, b->shape);
  pt_index at = pt_axes(node->graph, shape);
  return (operand_pair){.type = a->type,
                        .shape = shape,
                        .a = pt_load_broadcast(a, at),
                        .b = pt_load_broadcast(b, at)};
}

static void import_binary(pt_onnx_node *node) {
  operand_pair x = load_operands(node);
  pt_opcode op = (pt_opcode)(node->variant & ~SWAPPED);
  pt_expr *value = node->variant & SWAPPED ? pt_binary(op, x.b, x.a) : pt_binary(op, x.a, x.b);
  pt_onnx_output(node, 0, pt_compute(value->type == PT_BOOL ? PT_BOOL : x.type, x.shape, value));
}

static void import_shift(pt_onnx_node *node) {
  pt_onnx_expect_attribute(node, "direction");
  node->variant = pt_onnx_choice(node, "direction", "LEFT RIGHT") ? PT_OP_SHR : PT_OP_SHL;
  import_binary(node);
}

static void import_mod(pt_onnx_node *node) {
  operand_pair x = load_operands(node);
  pt_expr *rest = pt_onnx_int(node, "fmod", 0) ? pt_rem(x.a, x.b) : pt_floor_remainder(x.a, x.b);
  pt_onnx_output(node, 0, pt_compute(x.type, x.shape, rest));
}

/* By squaring, which is exact. As in ONNX Runtime, a negative exponent gives a truncated fraction.
 */
static pt_expr *integer_power(pt_expr *base, pt_expr *exponent) {
  pt_expr *one = pt_like(base, 1), *result = one, *square = base;
  pt_expr *is_unit = pt_eq(pt_unary(PT_OP_ABS, base), one);
  for (int bit = 0; bit < pt_type_bits(exponent->type); bit++) {
    pt_expr *set = pt_cast(PT_BOOL, pt_with(PT_OP_AND, pt_with(PT_OP_SHR, exponent, bit), 1));
    result = pt_select(set, pt_mul(result, square), result);
    square = pt_mul(square, square);
  }
  return pt_select(pt_and(pt_with(PT_OP_LT, exponent, 0), pt_not(is_unit)), pt_like(base, 0),
                   result);
}

static pt_expr *power(pt_expr *base, pt_expr *exponent) {
  if (pt_type_is_float(base->type) && pt_is_number(exponent, 3))
    return pt_mul(pt_mul(base, base), base);
  if (pt_type_is_float(base->type))
    return pt_binary(PT_OP_POW, base, pt_cast(base->type, exponent));
  if (!pt_type_is_float(exponent->type))
    return integer_power(base, exponent);
  /* The result is truncated, so a whole power must not come out an ulp short. */
  pt_expr *real = pt_binary(PT_OP_POW, pt_cast(PT_F64, base), pt_cast(PT_F64, exponent));
  return pt_scale(real, 1 + 0x1p-50);
}

static void import_pow(pt_onnx_node *node) {
  pt_tensor *exponent = pt_onnx_input(node, 1);
  if (exponent->is_constant && pt_tensor_count(exponent) == 1)
    pt_data(exponent);
  operand_pair x = load_operands(node);
  pt_onnx_output(node, 0, pt_compute(x.type, x.shape, power(x.a, x.b)));
}

static pt_shape common_shape(const pt_onnx_node *node) {
  pt_shape shape = pt_onnx_input(node, 0)->shape;
  for (int i = 1; i < node->input_count; i++)
    shape = pt_shape_broadcast(node->ctx, shape, pt_onnx_input(node, i)->shape);
  return shape;
}

/* PT_OP_DIV stands for the mean. */
static void import_variadic(pt_onnx_node *node) {
  enum { MAX_TERMS = 64 }; /* of one rule: a round number, well below the limit on a rule's depth */
  pt_shape shape = common_shape(node);
  pt_index at = pt_axes(node->graph, shape);
  pt_opcode op = node->variant == PT_OP_DIV ? PT_OP_ADD : (pt_opcode)node->variant;
  pt_expr *value = pt_load_broadcast(pt_onnx_input(node, 0), at);
  for (int i = 1; i < node->input_count; i++) {
    if (i % MAX_TERMS == 0)
      value = pt_load(pt_compute(value->type, shape, value), at);
    value = pt_binary(op, value, pt_load_broadcast(pt_onnx_input(node, i), at));
  }
  if (node->variant == PT_OP_DIV)
    value = pt_with(PT_OP_DIV, value, node->input_count);
  pt_onnx_output(node, 0, pt_compute(pt_onnx_input(node, 0)->type, shape, value));
}

static void import_where(pt_onnx_node *node) {
  pt_shape shape = common_shape(node);
  pt_index at = pt_axes(node->graph, shape);
  pt_expr *parts[3];
  for (int i = 0; i < 3; i++)
    parts[i] = pt_load_broadcast(pt_onnx_input(node, i), at);
  pt_onnx_output(
      node, 0,
      pt_compute(pt_onnx_input(node, 1)->type, shape, pt_select(parts[0], parts[1], parts[2])));
}

static void import_clip(pt_onnx_node *node) {
  pt_tensor *x = pt_onnx_input(node, 0);
  pt_index at = pt_axes(node->graph, x->shape);
  pt_expr *value = pt_load(x, at);
  for (int side = 0; side < 2; side++) {
    const char *name = side ? "max" : "min";
    pt_tensor *limit = pt_onnx_moved(node, name, side + 1, 11);
    if (!limit || pt_tensor_count(limit) == 0)
      continue;
    if (pt_tensor_count(limit) > 1)
      pt_onnx_expect_broadcast(limit, x->shape, name);
    value = pt_binary(side ? PT_OP_MIN : PT_OP_MAX, value,
                      pt_cast(value->type, pt_load_broadcast(limit, at)));
  }
  pt_onnx_output(node, 0, pt_compute(x->type, x->shape, value));
}

static void import_prelu(pt_onnx_node *node) {
  pt_tensor *x = pt_onnx_input(node, 0), *slope = pt_onnx_input(node, 1);
  /* Before opset 7 a vector of slopes has one for each channel. */
  if (slope->shape.rank == 1 && slope->shape.dims[0] > 1 && x->shape.rank > 2 &&
      pt_onnx_is_before(node, 7))
    slope = align(node, slope, 1, x->shape.rank);
  pt_onnx_expect_broadcast(slope, x->shape, "the slope");
  pt_index at = pt_axes(node->graph, x->shape);
  pt_expr *element = pt_load(x, at);
  pt_expr *value = pt_rectify(element, pt_mul(element, pt_load_broadcast(slope, at)));
  pt_onnx_output(node, 0, pt_compute(x->type, x->shape, value));
}

enum { GATE_SWISH, GATE_GELU };

static void import_gated(pt_onnx_node *node) {
  pt_onnx_expect_shape(pt_onnx_input(node, 1), pt_onnx_input(node, 0)->shape, "input B");
  operand_pair x = load_operands(node);
  pt_expr *gate = node->variant == GATE_GELU
                      ? pt_gelu(x.a, pt_onnx_choice(node, "approximate", "none tanh"))
                      : pt_mul(x.a, pt_sigmoid(pt_scale(x.a, pt_onnx_float(node, "alpha", 1))));
  pt_onnx_output(node, 0, pt_compute(x.type, x.shape, pt_mul(gate, x.b)));
}

#define LEGACY "broadcast axis"

static const pt_onnx_operator operators[] = {
    {"Add", import_binary, 2, LEGACY, PT_OP_ADD},
    {"And", import_binary, 2, LEGACY, PT_OP_AND},
    {"BitShift", import_shift, 2, "direction", 0},
    {"BitwiseAnd", import_binary, 2, "", PT_OP_AND},
    {"BitwiseOr", import_binary, 2, "", PT_OP_OR},
    {"BitwiseXor", import_binary, 2, "", PT_OP_XOR},
    {"Clip", import_clip, 3, "min max", 0},
    {"Div", import_binary, 2, LEGACY, PT_OP_DIV},
    {"Equal", import_binary, 2, LEGACY, PT_OP_EQ},
    {"GeGLU", import_gated, 2, "approximate", GATE_GELU},
    {"Greater", import_binary, 2, LEGACY, PT_OP_LT | SWAPPED},
    {"GreaterOrEqual", import_binary, 2, "", PT_OP_LE | SWAPPED},
    {"Less", import_binary, 2, LEGACY, PT_OP_LT},
    {"LessOrEqual", import_binary, 2, "", PT_OP_LE},
    {"Max", import_variadic, PT_ONNX_VARIADIC, "", PT_OP_MAX},
    {"Mean", import_variadic, PT_ONNX_VARIADIC, "", PT_OP_DIV},
    {"Min", import_variadic, PT_ONNX_VARIADIC, "", PT_OP_MIN},
    {"Mod", import_mod, 2, "fmod", 0},
    {"Mul", import_binary, 2, LEGACY, PT_OP_MUL},
    {"Or", import_binary, 2, LEGACY, PT_OP_OR},
    {"Pow", import_pow, 2, LEGACY, 0},
    {"PRelu", import_prelu, 2, "", 0},
    {"Sub", import_binary, 2, LEGACY, PT_OP_SUB},
    {"Sum", import_variadic, PT_ONNX_VARIADIC, "", PT_OP_ADD},
    {"SwiGLU", import_gated, 2, "alpha", GATE_SWISH},
    {"Where", import_where, 3, "", 0},
    {"Xor", import_binary, 2, LEGACY, PT_OP_XOR},
};

PT_ONNX_FAMILY(pt_onnx_arithmetic, "Arithmetic, logic and casts", "ai.onnx", operators);
