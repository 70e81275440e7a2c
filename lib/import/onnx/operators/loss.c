/* The negative log-likelihood of given labels, with or without a softmax before it. */
#include "import/onnx/operator.h"

#include "ops/reduction.h"

enum { MEAN, SUM, NONE };
enum { OF_LOG_PROBABILITIES, OF_SCORES };

static void import_loss(pt_onnx_node *node) {
  pt_tensor *x = pt_onnx_input_of_rank(node, 0, 2, PT_MAX_RANK), *labels = pt_onnx_input(node, 1);
  pt_shape shape = pt_squeezed_shape(x->shape, 1U << 1);
  pt_onnx_expect_shape(labels, shape, "the target");
  if (node->variant == OF_SCORES) {
    x = pt_log_softmax(x, 1);
    pt_onnx_output(node, 1, x);
  }
  pt_index at = pt_axes(node->graph, shape), from = {.rank = x->shape.rank};
  pt_expr *label = pt_cast(PT_I64, pt_load(labels, at));
  from.at[0] = at.at[0];
  from.at[1] = label;
  for (int i = 2; i < from.rank; i++)
    from.at[i] = at.at[i - 1];
  pt_expr *loss = pt_neg(pt_load(x, from)), *weight = pt_like(loss, 1);
  pt_tensor *weights = pt_onnx_optional(node, 2);
  if (weights) {
    pt_onnx_expect_shape(weights, PT_SHAPE(x->shape.dims[1]), "the weight");
    weight = pt_load(weights, PT_AT(label));
  }
  loss = pt_mul(loss, weight);
  if (pt_onnx_has(node, "ignore_index")) {
    pt_expr *ignored = pt_with(PT_OP_EQ, label, pt_onnx_int(node, "ignore_index", 0));
    loss = pt_select(ignored, pt_like(loss, 0), loss);
    weight = pt_select(ignored, pt_like(loss, 0), weight);
  }

  int reduction = pt_onnx_choice(node, "reduction", "mean sum none");
  if (reduction != NONE)
    loss = pt_reduce_axes(PT_OP_REDUCE_SUM, loss, shape, ~0U);
  if (reduction == MEAN)
    loss = pt_div(loss, pt_reduce_axes(PT_OP_REDUCE_SUM, weight, shape, ~0U));
  pt_onnx_output(node, 0, pt_compute(x->type, reduction == NONE ? shape : (pt_shape){0}, loss));
}

static const pt_onnx_operator operators[] = {
    {"NegativeLogLikelihoodLoss", import_loss, 3, "ignore_index reduction", OF_LOG_PROBABILITIES},
    {"SoftmaxCrossEntropyLoss", import_loss, 3, "ignore_index reduction", OF_SCORES},
};

PT_ONNX_FAMILY(pt_onnx_losses, "Losses", "ai.onnx", operators);
