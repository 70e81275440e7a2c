/* Softmax, LogSoftmax and Hardmax. */
#include "import/onnx/operator.h"

#include "ops/reduction.h"

enum { SOFTMAX, LOG_SOFTMAX, HARDMAX };

static pt_tensor *hardmax(pt_tensor *x, int axis) {
  pt_index at = pt_axes(x->graph, x->shape);
  pt_tensor *best = pt_arg_extreme(x, PT_OP_REDUCE_MAX, axis, false, PT_I32);
  return pt_compute(x->type, x->shape,
                    pt_eq(pt_cast(PT_INDEX, pt_load_broadcast(best, at)), at.at[axis]));
}

static pt_tensor *apply(const pt_onnx_node *node, pt_tensor *x, int axis) {
  if (node->variant == HARDMAX)
    return hardmax(x, axis);
  return node->variant == LOG_SOFTMAX ? pt_log_softmax(x, axis) : pt_softmax(x, axis);
}

/* Before opset 13 these run over all the axes from `axis` on, as one, and it is 1 by default. */
static void import_softmax(pt_onnx_node *node) {
  pt_tensor *x = pt_onnx_input_of_rank(node, 0, 1, PT_MAX_RANK);
  pt_shape shape = x->shape;
  int axis = pt_resolve_axis(node->ctx, pt_onnx_int(node, "axis", -1), shape.rank);
  int old_axis = pt_onnx_has(node, "axis") || shape.rank == 1 ? axis : 1;
  pt_shape merged = pt_merged_shape(shape, old_axis);
  bool opsets_agree = merged.dims[old_axis] == shape.dims[axis];
  bool is_old = opsets_agree ? node->opset < 13 : pt_onnx_is_before(node, 13);
  pt_tensor *y = is_old ? apply(node, pt_view(x, merged), old_axis) : apply(node, x, axis);
  pt_onnx_output(node, 0, pt_view(y, shape));
}

static const pt_onnx_operator operators[] = {
    {"Hardmax", import_softmax, 1, "axis", HARDMAX},
    {"LogSoftmax", import_softmax, 1, "axis", LOG_SOFTMAX},
    {"Softmax", import_softmax, 1, "axis", SOFTMAX},
};

PT_ONNX_FAMILY(pt_onnx_softmaxes, "Normalizations", "ai.onnx", operators);
