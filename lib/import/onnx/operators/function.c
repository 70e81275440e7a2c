/* Functions of one element. A row's variant picks the rule. */
#include "import/onnx/operator.h"

#include "ops/activation.h"
#include "ops/reduction.h"

#include <math.h>

static pt_expr *magnitude(pt_expr *x) { return pt_unary(PT_OP_ABS, x); }
static pt_expr *root(pt_expr *x) { return pt_unary(PT_OP_SQRT, x); }
static pt_expr *above(pt_expr *x, double limit) { return pt_lt(pt_like(x, limit), x); }

static pt_expr *with_sign_of(pt_expr *x, pt_expr *value) {
  return pt_select(pt_with(PT_OP_LT, x, 0), pt_neg(value), value);
}

/* Past 40, exp(-x) is lost even in a double. The square of exp(x / 2) then lasts longer than exp(x)
 * before it overflows. */
static pt_expr *hyperbolic_sine(pt_expr *x) {
  pt_expr *size = magnitude(x), *less_one = pt_unary(PT_OP_EXPM1, size);
  pt_expr *near = pt_scale(pt_add(less_one, pt_div(less_one, pt_offset(less_one, 1))), 0.5);
  pt_expr *half_way = pt_unary(PT_OP_EXP, pt_scale(size, 0.5));
  return with_sign_of(x,
                      pt_select(above(size, 40), pt_mul(pt_scale(half_way, 0.5), half_way), near));
}

static pt_expr *hyperbolic_cosine(pt_expr *x) {
  pt_expr *half_way = pt_unary(PT_OP_EXP, pt_scale(magnitude(x), 0.5));
  pt_expr *half = pt_mul(pt_scale(half_way, 0.5), half_way);
  return pt_add(half, pt_div(pt_like(x, 0.25), half));
}

/* log(1 + excess), which for a huge x is log(2 x), without the square that would overflow. */
static pt_expr *area(pt_expr *x, pt_expr *excess) {
  pt_expr *huge = above(x, 0x1p28);
  return pt_add(pt_unary(PT_OP_LOG1P, pt_select(huge, x, excess)),
                pt_select(huge, pt_like(x, M_LN2), pt_like(x, 0)));
}

static pt_expr *area_sine(pt_expr *x) {
  pt_expr *size = magnitude(x), *square = pt_mul(x, x);
  pt_expr *excess = pt_add(size, pt_div(square, pt_offset(root(pt_offset(square, 1)), 1)));
  return with_sign_of(x, area(size, excess));
}

static pt_expr *area_cosine(pt_expr *x) {
  pt_expr *less_one = pt_offset(x, -1);
  return area(x, pt_add(less_one, pt_mul(root(less_one), root(pt_offset(x, 1)))));
}

static pt_expr *area_tangent(pt_expr *x) {
  pt_expr *size = magnitude(x), *ratio = pt_div(pt_scale(size, 2), pt_one_minus(size));
  return with_sign_of(x, pt_scale(pt_unary(PT_OP_LOG1P, ratio), 0.5));
}

static pt_expr *sign(pt_expr *x) {
  return pt_select(above(x, 0), pt_like(x, 1), pt_rectify(x, pt_like(x, -1)));
}

static pt_expr *is_infinite(const pt_onnx_node *node, pt_expr *x) {
  pt_expr *result = pt_integer(node->graph, PT_BOOL, false);
  if (pt_onnx_int(node, "detect_positive", 1))
    result = pt_or(result, pt_eq(x, pt_like(x, INFINITY)));
  if (pt_onnx_int(node, "detect_negative", 1))
    result = pt_or(result, pt_eq(x, pt_like(x, -INFINITY)));
  return result;
}

static pt_expr *shrink(const pt_onnx_node *node, pt_expr *x) {
  double bias = pt_onnx_float(node, "bias", 0), limit = pt_onnx_float(node, "lambd", 0.5);
  if (!pt_type_is_float(x->type))
    x = pt_cast(PT_F64, x);
  return pt_select(above(pt_neg(x), limit), pt_offset(x, bias),
                   pt_select(above(x, limit), pt_offset(x, -bias), pt_like(x, 0)));
}

static pt_expr *scaled_exponential_linear(const pt_onnx_node *node, pt_expr *x) {
  double alpha =
      pt_onnx_float(node, "alpha", node->opset < 6 ? 1.6732F : 1.67326319217681884765625);
  double gamma =
      pt_onnx_float(node, "gamma", node->opset < 6 ? 1.0507F : 1.05070102214813232421875);
  return pt_scale(pt_elu(x, alpha), gamma);
}

/* Below FIRST_RULE a variant is an opcode. */
enum {
  FIRST_RULE = 100,
  ACOS = FIRST_RULE,
  ACOSH,
  ASIN,
  ASINH,
  ATANH,
  CEIL,
  CELU,
  COSH,
  ELU,
  GELU,
  HARD_SIGMOID,
  HARD_SWISH,
  IS_INF,
  IS_NAN,
  LEAKY_RELU,
  MISH,
  RECIPROCAL,
  RELU,
  SELU,
  SHRINK,
  SIGMOID,
  SIGN,
  SINH,
  SOFTPLUS,
  SOFTSIGN,
  SWISH,
  TAN,
  THRESHOLDED_RELU,
};

static pt_expr *apply(const pt_onnx_node *node, pt_expr *x) {
  double alpha = pt_onnx_float(node, "alpha", 1);
  switch (node->variant) {
  case ACOS:
    return pt_scale(pt_unary(PT_OP_ATAN, root(pt_div(pt_one_minus(x), pt_offset(x, 1)))), 2);
  case ACOSH:
    return area_cosine(x);
  case ASIN:
    return pt_unary(PT_OP_ATAN, pt_div(x, root(pt_mul(pt_one_minus(x), pt_offset(x, 1)))));
  case ASINH:
    return area_sine(x);
  case ATANH:
    return area_tangent(x);
  case CEIL:
    return pt_ceil(x);
  case CELU:
    return pt_rectify(x, pt_scale(pt_unary(PT_OP_EXPM1, pt_div(x, pt_like(x, alpha))), alpha));
  case COSH:
    return hyperbolic_cosine(x);
  case ELU:
    return pt_elu(x, alpha);
  case GELU:
    return pt_gelu(x, pt_onnx_choice(node, "approximate", "none tanh"));
  case HARD_SIGMOID:
    return pt_hard_sigmoid(x, pt_onnx_float(node, "alpha", 0.2F), pt_onnx_float(node, "beta", 0.5));
  case HARD_SWISH:
    return pt_mul(x, pt_hard_sigmoid(x, 1.0 / 6, 0.5));
  case IS_INF:
    return is_infinite(node, x);
  case IS_NAN:
    return pt_not(pt_eq(x, x));
  case LEAKY_RELU:
    return pt_leaky_relu(x, pt_onnx_float(node, "alpha", 0.01F));
  case MISH:
    return pt_mul(x, pt_unary(PT_OP_TANH, pt_softplus(x)));
  case RECIPROCAL:
    return pt_reciprocal(x);
  case RELU:
    return pt_with(PT_OP_MAX, x, 0);
  case SELU:
    return scaled_exponential_linear(node, x);
  case SHRINK:
    return shrink(node, x);
  case SIGMOID:
    return pt_sigmoid(x);
  case SIGN:
    return sign(x);
  case SINH:
    return hyperbolic_sine(x);
  case SOFTPLUS:
    return pt_softplus(x);
  case SOFTSIGN:
    return pt_softsign(x);
  case SWISH:
    return pt_mul(x, pt_sigmoid(pt_scale(x, alpha)));
  case TAN:
    return pt_div(pt_unary(PT_OP_SIN, x), pt_unary(PT_OP_COS, x));
  case THRESHOLDED_RELU:
    return pt_thresholded_relu(x, alpha);
  default:
    return pt_unary((pt_opcode)node->variant, x);
  }
}

static void import_function(pt_onnx_node *node) {
  pt_tensor *x = pt_onnx_input(node, 0);
  int rule = node->variant;
  bool takes_integers = rule < FIRST_RULE || rule == RELU || rule == SHRINK || rule == SIGN;
  if (!takes_integers)
    pt_onnx_expect_floats(x);
  pt_expr *value = apply(node, pt_element(x));
  pt_onnx_output(node, 0, pt_compute(value->type == PT_BOOL ? PT_BOOL : x->type, x->shape, value));
}

static pt_expr *without_casts(pt_expr *e) {
  while (e->op == PT_OP_CAST && pt_type_is_float(e->operands[0]->type))
    e = e->operands[0];
  return e;
}

/* The rule that computes the tensor, if it is this operation. */
static pt_expr *made_by(const pt_tensor *tensor, pt_opcode op) {
  if (!tensor || !tensor->producer || tensor->producer->kind != PT_NODE_COMPUTE)
    return NULL;
  pt_expr *rule = without_casts(tensor->producer->value);
  return rule->op == op ? rule : NULL;
}

/* Log(ReduceSum(Exp)) is how a LogSoftmax is spelled out, and gets the same care. */
static void import_log(pt_onnx_node *node) {
  pt_tensor *x = pt_onnx_input(node, 0);
  pt_expr *sum = made_by(x, PT_OP_REDUCE_SUM);
  if (sum && made_by(without_casts(sum->operands[1])->tensor, PT_OP_EXP))
    pt_onnx_output(node, 0, pt_compute(x->type, x->shape, pt_log_of_sum(sum)));
  else
    import_function(node);
}

static const pt_onnx_operator operators[] = {
    {"Abs", import_function, 1, "", PT_OP_ABS},
    {"Acos", import_function, 1, "", ACOS},
    {"Acosh", import_function, 1, "", ACOSH},
    {"Asin", import_function, 1, "", ASIN},
    {"Asinh", import_function, 1, "", ASINH},
    {"Atan", import_function, 1, "", PT_OP_ATAN},
    {"Atanh", import_function, 1, "", ATANH},
    {"BitwiseNot", import_function, 1, "", PT_OP_NOT},
    {"Ceil", import_function, 1, "", CEIL},
    {"Celu", import_function, 1, "alpha", CELU},
    {"Cos", import_function, 1, "", PT_OP_COS},
    {"Cosh", import_function, 1, "", COSH},
    {"Elu", import_function, 1, "alpha", ELU},
    {"Erf", import_function, 1, "", PT_OP_ERF},
    {"Exp", import_function, 1, "", PT_OP_EXP},
    {"Expm1", import_function, 1, "", PT_OP_EXPM1},
    {"Floor", import_function, 1, "", PT_OP_FLOOR},
    {"Gelu", import_function, 1, "approximate", GELU},
    {"HardSigmoid", import_function, 1, "alpha beta", HARD_SIGMOID},
    {"HardSwish", import_function, 1, "", HARD_SWISH},
    {"IsInf", import_function, 1, "detect_negative detect_positive", IS_INF},
    {"IsNaN", import_function, 1, "", IS_NAN},
    {"LeakyRelu", import_function, 1, "alpha", LEAKY_RELU},
    {"Log", import_log, 1, "", PT_OP_LOG},
    {"Log1p", import_function, 1, "", PT_OP_LOG1P},
    {"Mish", import_function, 1, "", MISH},
    {"Neg", import_function, 1, "", PT_OP_NEG},
    {"Not", import_function, 1, "", PT_OP_NOT},
    {"Reciprocal", import_function, 1, "", RECIPROCAL},
    {"Relu", import_function, 1, "", RELU},
    {"Round", import_function, 1, "", PT_OP_ROUND},
    {"Selu", import_function, 1, "alpha gamma", SELU},
    {"Shrink", import_function, 1, "bias lambd", SHRINK},
    {"Sigmoid", import_function, 1, "", SIGMOID},
    {"Sign", import_function, 1, "", SIGN},
    {"Sin", import_function, 1, "", PT_OP_SIN},
    {"Sinh", import_function, 1, "", SINH},
    {"Softplus", import_function, 1, "", SOFTPLUS},
    {"Softsign", import_function, 1, "", SOFTSIGN},
    {"Sqrt", import_function, 1, "", PT_OP_SQRT},
    {"Swish", import_function, 1, "alpha", SWISH},
    {"Tan", import_function, 1, "", TAN},
    {"Tanh", import_function, 1, "", PT_OP_TANH},
    {"ThresholdedRelu", import_function, 1, "alpha", THRESHOLDED_RELU},
};

PT_ONNX_FAMILY(pt_onnx_functions, "Functions of one element", "ai.onnx", operators);

enum { EXACT_GELU, TANH_GELU, QUICK_GELU };

/* The forms of GELU that ONNX Runtime's optimizer leaves in a file. Some add a bias first. */
static void import_fused_gelu(pt_onnx_node *node) {
  pt_tensor *x = pt_onnx_input(node, 0), *bias = pt_onnx_optional(node, 1);
  pt_expr *value = pt_element(x);
  if (bias) {
    pt_onnx_expect_broadcast(bias, x->shape, "the bias");
    value = pt_add(value, pt_load_broadcast(bias, pt_axes(node->graph, x->shape)));
  }
  value = node->variant == QUICK_GELU
              ? pt_mul(value, pt_sigmoid(pt_scale(value, pt_onnx_float(node, "alpha", 1.702F))))
              : pt_gelu(value, node->variant == TANH_GELU);
  pt_onnx_output(node, 0, pt_compute(x->type, x->shape, value));
}

static const pt_onnx_operator fused[] = {
    {"BiasGelu", import_fused_gelu, 2, "", EXACT_GELU},
    {"FastGelu", import_fused_gelu, 2, "", TANH_GELU},
    {"Gelu", import_fused_gelu, 1, "", EXACT_GELU},
    {"QuickGelu", import_fused_gelu, 1, "alpha", QUICK_GELU},
};

PT_ONNX_FAMILY(pt_onnx_runtime_functions, "Functions of one element", "com.microsoft", fused);
