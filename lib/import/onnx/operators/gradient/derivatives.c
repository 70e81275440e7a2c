#include "import/onnx/operators/gradient/derivatives.h"

#include "ops/activation.h"
#include "ops/movement.h"
#include "ops/reduction.h"
#include "support/arithmetic.h"

#include <string.h>

enum { ADD, SUB, MUL, DIV, NEG, EXP, LOG, SQRT, TANH, SIGMOID, RELU, SUM, MEAN };

typedef struct {
  const char *name;
  /* The result may have any shape that the input broadcasts to. */
  pt_tensor *(*gradient)(const pt_onnx_chain_link *link, int input);
  const char *attributes;
  int variant; /* tells apart the operators that share a function */
} derivative;

static pt_expr *operand(const pt_onnx_chain_link *link, int input) {
  return pt_load_broadcast(pt_onnx_input(link->node, input),
                           pt_axes(link->node->graph, link->output->shape));
}

static pt_expr *element_gradient(const pt_onnx_chain_link *link, int input) {
  pt_expr *dy = pt_element(link->gradient), *y = pt_element(link->output);
  switch (link->node->variant) {
  case SUB:
    return input == 0 ? dy : pt_neg(dy);
  case MUL:
    return pt_mul(dy, operand(link, 1 - input));
  case DIV:
    return pt_div(input == 0 ? dy : pt_neg(pt_mul(dy, y)), operand(link, 1));
  case NEG:
    return pt_neg(dy);
  case EXP:
    return pt_mul(dy, y);
  case LOG:
    return pt_div(dy, operand(link, 0));
  case SQRT:
    return pt_div(dy, pt_add(y, y));
  case TANH:
    return pt_mul(dy, pt_one_minus(pt_mul(y, y)));
  case SIGMOID:
    return pt_mul(dy, pt_mul(y, pt_one_minus(y)));
  case RELU:
    return pt_select(pt_lt(pt_like(y, 0), y), dy, pt_like(dy, 0));
  default:
    return dy;
  }
}

static pt_tensor *of_elements(const pt_onnx_chain_link *link, int input) {
  pt_expr *rule = element_gradient(link, input);
  return pt_compute(rule->type, link->output->shape, rule);
}

static pt_tensor *of_view(const pt_onnx_chain_link *link, int input) {
  return input == 0 ? pt_view(link->gradient, pt_onnx_input(link->node, 0)->shape) : NULL;
}

static pt_tensor *of_transpose(const pt_onnx_chain_link *link, int input) {
  (void)input;
  pt_onnx_list order = pt_onnx_ints(link->node, "perm");
  int rank = link->output->shape.rank, inverse[PT_MAX_RANK] = {0};
  for (int i = 0; i < rank; i++) {
    int from =
        order.count > 0 ? pt_resolve_axis(link->node->ctx, order.items[i], rank) : rank - 1 - i;
    inverse[from] = i;
  }
  return pt_transpose(link->gradient, inverse);
}

static pt_tensor *scaled(pt_tensor *x, double factor) {
  return pt_compute(x->type, x->shape, pt_scale(pt_element(x), factor));
}

static pt_tensor *of_reduction(const pt_onnx_chain_link *link, int input) {
  if (input > 0)
    return NULL;
  const pt_onnx_node *node = link->node;
  pt_shape shape = pt_onnx_input(node, 0)->shape;
  pt_onnx_list listed =
      pt_onnx_has(node, "axes") ? pt_onnx_ints(node, "axes") : pt_onnx_constant_ints(node, 1);
  uint32_t axes = pt_onnx_axes_to_reduce(node, listed, shape.rank);
  pt_tensor *kept = pt_view(link->gradient, pt_reduced_shape(shape, axes));
  if (node->variant == MEAN)
    kept = scaled(kept, 1 / (double)pt_shape_count(pt_squeezed_shape(shape, ~axes)));
  return pt_expand(kept, shape);
}

/* Of a times b, with respect to one of the two. */
static pt_tensor *of_factor(pt_tensor *a, pt_tensor *b, pt_tensor *dy, int input) {
  return input == 0 ? pt_matmul(dy, pt_transposed_if(b, true))
                    : pt_matmul(pt_transposed_if(a, true), dy);
}

/* A vector is a row on the left and a column on the right, and the result lacks that axis. */
static pt_tensor *of_matmul(const pt_onnx_chain_link *link, int input) {
  pt_context *ctx = link->node->ctx;
  pt_tensor *a = pt_onnx_input(link->node, 0), *b = pt_onnx_input(link->node, 1);
  bool is_column = b->shape.rank == 1;
  if (a->shape.rank == 1)
    a = pt_view(a, PT_SHAPE(1, a->shape.dims[0]));
  if (is_column)
    b = pt_view(b, PT_SHAPE(b->shape.dims[0], 1));
  pt_shape shape = link->output->shape;
  shape.rank = (int)pt_max64(a->shape.rank, b->shape.rank) - 2;
  pt_shape_append(ctx, &shape, a->shape.dims[a->shape.rank - 2]);
  pt_shape_append(ctx, &shape, pt_tensor_channels(b));
  pt_tensor *result = of_factor(a, b, pt_view(link->gradient, shape), input);
  return pt_transposed_if(result, input == 1 && is_column);
}

static pt_tensor *of_gemm(const pt_onnx_chain_link *link, int input) {
  const pt_onnx_node *node = link->node;
  if (input == 2)
    return scaled(link->gradient, pt_onnx_float(node, "beta", 1));
  bool transposes[] = {pt_onnx_int(node, "transA", 0), pt_onnx_int(node, "transB", 0)};
  pt_tensor *a = pt_transposed_if(pt_onnx_input_of_rank(node, 0, 2, 2), transposes[0]);
  pt_tensor *b = pt_transposed_if(pt_onnx_input_of_rank(node, 1, 2, 2), transposes[1]);
  return scaled(pt_transposed_if(of_factor(a, b, link->gradient, input), transposes[input]),
                pt_onnx_float(node, "alpha", 1));
}

#define REDUCE "axes keepdims noop_with_empty_axes"

static const derivative derivatives[] = {
    {"Add", of_elements, "", ADD},
    {"Div", of_elements, "", DIV},
    {"Exp", of_elements, "", EXP},
    {"Flatten", of_view, "axis", 0},
    {"Gemm", of_gemm, "alpha beta transA transB", 0},
    {"Identity", of_view, "", 0},
    {"Log", of_elements, "", LOG},
    {"MatMul", of_matmul, "", 0},
    {"Mul", of_elements, "", MUL},
    {"Neg", of_elements, "", NEG},
    {"ReduceMean", of_reduction, REDUCE, MEAN},
    {"ReduceSum", of_reduction, REDUCE, SUM},
    {"Relu", of_elements, "", RELU},
    {"Reshape", of_view, "allowzero", 0},
    {"Sigmoid", of_elements, "", SIGMOID},
    {"Sqrt", of_elements, "", SQRT},
    {"Squeeze", of_view, "axes", 0},
    {"Sub", of_elements, "", SUB},
    {"Sum", of_elements, "", ADD},
    {"Tanh", of_elements, "", TANH},
    {"Transpose", of_transpose, "perm", 0},
    {"Unsqueeze", of_view, "axes", 0},
};

static const derivative *find_derivative(const Onnx__Node *node) {
  if (strcmp(pt_onnx_domain(node->domain), "ai.onnx") != 0)
    return NULL;
  for (int i = 0; i < PT_COUNT(derivatives); i++)
    if (strcmp(derivatives[i].name, node->op) == 0)
      return &derivatives[i];
  return NULL;
}

void pt_onnx_expect_derivative(pt_context *ctx, const pt_onnx_step *step) {
  const Onnx__Node *node = step->proto;
  const derivative *row = step->function ? NULL : find_derivative(node);
  if (!row)
    pt_fail(ctx, "%s '%s' cannot be differentiated; export the backward pass as ordinary nodes",
            node->op, step->origin.name);
  for (size_t i = 0; i < node->n_attributes; i++)
    if (pt_onnx_find_word(row->attributes, node->attributes[i]->name) < 0)
      pt_fail(ctx, "%s '%s' cannot be differentiated with attribute '%s'", node->op,
              step->origin.name, node->attributes[i]->name);
}

/* An element that was broadcast gets the sum of the gradients of its copies. */
static pt_tensor *summed_to(pt_tensor *gradient, pt_shape shape) {
  int added = gradient->shape.rank - shape.rank;
  uint32_t axes = ((1U << added) - 1) | pt_unit_axes(shape) << added;
  return pt_view(pt_reduced(PT_OP_REDUCE_SUM, pt_element(gradient), gradient->shape, axes), shape);
}

pt_tensor *pt_onnx_input_gradient(const pt_onnx_chain_link *link, int input) {
  const derivative *row = find_derivative(link->node->proto);
  link->node->variant = row->variant;
  pt_tensor *gradient = row->gradient(link, input);
  if (!gradient)
    return NULL;
  const pt_tensor *x = pt_onnx_input(link->node, input);
  pt_onnx_expect_floats(x);
  pt_onnx_expect_broadcast(x, gradient->shape, "an input that is differentiated");
  return pt_convert(summed_to(gradient, x->shape), x->type);
}
