/* Reductions over whole axes, and running totals. */
#include "import/onnx/operator.h"

#include "ops/reduction.h"

#include <math.h>

/* Below FIRST_RULE a variant is an opcode. */
enum { FIRST_RULE = 100, L1 = FIRST_RULE, L2, LOG_SUM, LOG_SUM_EXP, MEAN, SUM, SUM_SQUARE };

static pt_expr *as_real(pt_expr *x) { return pt_type_is_float(x->type) ? x : pt_cast(PT_F64, x); }

static pt_expr *sum(const pt_tensor *x, pt_expr *term, uint32_t axes) {
  return pt_reduce_axes(PT_OP_REDUCE_SUM, term, x->shape, axes);
}

static pt_expr *log_sum_exp(pt_tensor *x, uint32_t axes) {
  pt_expr *element = as_real(pt_element(x));
  pt_expr *largest = pt_reduce_axes(PT_OP_REDUCE_MAX, element, x->shape, axes);
  pt_expr *finite = pt_lt(pt_unary(PT_OP_ABS, largest), pt_like(largest, INFINITY));
  pt_tensor *shift = pt_compute(largest->type, pt_reduced_shape(x->shape, axes),
                                pt_select(finite, largest, pt_like(largest, 0)));
  pt_expr *shifted = pt_sub(element, pt_load_broadcast(shift, pt_axes(x->graph, x->shape)));
  return pt_add(pt_log_of_sum(sum(x, pt_unary(PT_OP_EXP, shifted), axes)), pt_element(shift));
}

static pt_expr *reduction_rule(int variant, pt_tensor *x, uint32_t axes) {
  pt_expr *element = pt_element(x);
  switch (variant) {
  case L1:
    return sum(x, pt_unary(PT_OP_ABS, element), axes);
  case L2:
    return pt_unary(PT_OP_SQRT, sum(x, pt_mul(as_real(element), as_real(element)), axes));
  case LOG_SUM:
    return pt_unary(PT_OP_LOG, as_real(sum(x, element, axes)));
  case LOG_SUM_EXP:
    return log_sum_exp(x, axes);
  case MEAN:
    return pt_mean_rule(element, x->shape, axes);
  case SUM:
    return sum(x, element, axes);
  case SUM_SQUARE:
    return sum(x, pt_mul(element, element), axes);
  default:
    return pt_reduce_axes((pt_opcode)variant, element, x->shape, axes);
  }
}

static void output_reduced(pt_onnx_node *node, pt_tensor *reduced, uint32_t axes) {
  if (!pt_onnx_int(node, "keepdims", 1))
    reduced = pt_view(reduced, pt_squeezed_shape(reduced->shape, axes));
  pt_onnx_output(node, 0, reduced);
}

static void import_reduce(pt_onnx_node *node) {
  pt_tensor *x = pt_onnx_input(node, 0);
  pt_onnx_list listed = pt_onnx_moved_ints(node, "axes", 1, node->variant == SUM ? 13 : 18);
  uint32_t axes = pt_onnx_axes_to_reduce(node, listed, x->shape.rank);
  pt_expr *rule = reduction_rule(node->variant, x, axes);
  output_reduced(node, pt_compute(x->type, pt_reduced_shape(x->shape, axes), rule), axes);
}

static void import_arg(pt_onnx_node *node) {
  pt_tensor *x = pt_onnx_input(node, 0);
  int axis = pt_resolve_axis(node->ctx, pt_onnx_int(node, "axis", 0), x->shape.rank);
  bool last = pt_onnx_int(node, "select_last_index", 0);
  output_reduced(node, pt_arg_extreme(x, (pt_opcode)node->variant, axis, last, PT_I64), 1U << axis);
}

/* log(exp(a) + exp(b)). Equal infinities have no difference. */
static pt_expr *log_add_exp(pt_expr *a, pt_expr *b) {
  pt_expr *gap = pt_select(pt_eq(a, b), pt_like(a, 0), pt_sub(pt_min(a, b), pt_max(a, b)));
  return pt_add(pt_max(a, b), pt_unary(PT_OP_LOG1P, pt_unary(PT_OP_EXP, gap)));
}

static void import_cumulative(pt_onnx_node *node) {
  pt_tensor *x = pt_onnx_input(node, 0);
  bool multiplies = node->variant == PT_OP_MUL;
  pt_scan scan = {.combine = multiplies ? pt_mul : pt_add,
                  .identity = multiplies ? 1 : 0,
                  .axis = pt_resolve_axis(node->ctx, pt_onnx_constant_int(node, 1), x->shape.rank),
                  .is_exclusive = pt_onnx_int(node, "exclusive", 0),
                  .is_reversed = pt_onnx_int(node, "reverse", 0)};
  pt_onnx_output(node, 0, pt_running_totals(x, scan));
}

static void import_log_cumulative(pt_onnx_node *node) {
  pt_tensor *x = pt_onnx_input(node, 0);
  int axis = pt_resolve_axis(node->ctx, pt_onnx_int(node, "axis", 0), x->shape.rank);
  pt_onnx_output(node, 0, pt_running_totals(x, (pt_scan){.combine = log_add_exp, .axis = axis}));
}

#define REDUCE "axes keepdims noop_with_empty_axes"

static const pt_onnx_operator operators[] = {
    {"ArgMax", import_arg, 1, "axis keepdims select_last_index", PT_OP_REDUCE_MAX},
    {"ArgMin", import_arg, 1, "axis keepdims select_last_index", PT_OP_REDUCE_MIN},
    {"CumProd", import_cumulative, 2, "exclusive reverse", PT_OP_MUL},
    {"CumSum", import_cumulative, 2, "exclusive reverse", PT_OP_ADD},
    {"LogCumSumExp", import_log_cumulative, 1, "axis", 0},
    {"ReduceL1", import_reduce, 2, REDUCE, L1},
    {"ReduceL2", import_reduce, 2, REDUCE, L2},
    {"ReduceLogSum", import_reduce, 2, REDUCE, LOG_SUM},
    {"ReduceLogSumExp", import_reduce, 2, REDUCE, LOG_SUM_EXP},
    {"ReduceMax", import_reduce, 2, REDUCE, PT_OP_REDUCE_MAX},
    {"ReduceMean", import_reduce, 2, REDUCE, MEAN},
    {"ReduceMin", import_reduce, 2, REDUCE, PT_OP_REDUCE_MIN},
    {"ReduceProd", import_reduce, 2, REDUCE, PT_OP_REDUCE_PRODUCT},
    {"ReduceSum", import_reduce, 2, REDUCE, SUM},
    {"ReduceSumSquare", import_reduce, 2, REDUCE, SUM_SQUARE},
};

PT_ONNX_FAMILY(pt_onnx_reductions, "Reductions and running totals", "ai.onnx", operators);
