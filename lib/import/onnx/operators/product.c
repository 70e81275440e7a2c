/* Matrix products. */
#include "import/onnx/operator.h"

#include "import/onnx/operators/fused_activation.h"
#include "ops/activation.h"
#include "ops/movement.h"

static void import_matmul(pt_onnx_node *node) {
  pt_tensor *a = pt_onnx_input(node, 0);
  pt_onnx_output(node, 0, pt_convert(pt_matmul(a, pt_onnx_input(node, 1)), a->type));
}

static pt_tensor *gemm_product(const pt_onnx_node *node) {
  pt_tensor *a = pt_onnx_input_of_rank(node, 0, 1, PT_MAX_RANK);
  pt_tensor *b = pt_onnx_input_of_rank(node, 1, 2, PT_MAX_RANK);
  bool by_rows = pt_onnx_int(node, "transB", 0);
  int64_t depth = b->shape.dims[b->shape.rank - (by_rows ? 1 : 2)];
  a = pt_transposed_if(a, pt_onnx_int(node, "transA", 0));
  /* Early exporters count on Caffe2, which flattens a feature map by itself. */
  if (a->shape.rank > 2 && a->shape.dims[a->shape.rank - 1] != depth &&
      pt_tensor_count(a) == a->shape.dims[0] * depth)
    a = pt_view(a, PT_SHAPE(a->shape.dims[0], depth));
  if (by_rows && b->is_constant && b->shape.rank == 2)
    return pt_fully_connected(a, b);
  return pt_matmul(a, pt_transposed_if(b, by_rows));
}

static void import_gemm(pt_onnx_node *node) {
  pt_tensor *sums = gemm_product(node), *bias = pt_onnx_optional(node, 2);
  double alpha = pt_onnx_float(node, "alpha", 1), beta = pt_onnx_float(node, "beta", 1);
  pt_index at = pt_axes(node->graph, sums->shape);
  pt_expr *value = pt_load(sums, at);
  if (!pt_type_is_float(value->type) && (alpha != 1 || beta != 1))
    value = pt_cast(PT_F64, value);
  value = pt_scale(value, alpha);
  if (bias && beta != 0 && pt_tensor_count(bias) > 0) {
    pt_onnx_expect_broadcast(bias, sums->shape, "input C");
    value = pt_add(value, pt_scale(pt_cast(value->type, pt_load_broadcast(bias, at)), beta));
  }
  pt_tensor *y = pt_compute(pt_onnx_input(node, 0)->type, sums->shape, value);
  pt_onnx_output(node, 0, pt_onnx_fused_activation(node, y));
}

static void import_grouped_matmul(pt_onnx_node *node) {
  pt_tensor *x = pt_onnx_input_of_rank(node, 0, 2, 2),
            *groups = pt_onnx_input_of_rank(node, 2, 2, 2);
  pt_tensor *weights =
      pt_transposed_if(pt_onnx_input_of_rank(node, 1, 3, 3), !pt_onnx_int(node, "transB", 0));
  const int64_t *dims = weights->shape.dims;
  pt_shape shape = PT_SHAPE(groups->shape.dims[0], groups->shape.dims[1], dims[1]);
  pt_onnx_expect_shape(x, PT_SHAPE(shape.dims[0], dims[2]), "the input");
  pt_index at = pt_axes(node->graph, shape);
  pt_expr *group = pt_load(groups, PT_AT(at.at[0], at.at[1])),
          *k = pt_counter(node->graph, 0, dims[2]);
  pt_expr *sum = pt_reduce(
      PT_OP_REDUCE_SUM, k,
      pt_mul(pt_load(x, PT_AT(at.at[0], k)), pt_load(weights, PT_AT(group, at.at[2], k))));
  pt_tensor *bias = pt_onnx_optional(node, 3);
  if (bias) {
    pt_onnx_expect_shape(bias, PT_SHAPE(dims[0], dims[1]), "the bias");
    sum = pt_add(sum, pt_load(bias, PT_AT(group, at.at[2])));
  }
  pt_onnx_output(node, 0, pt_compute(x->type, shape, sum));
}

/* A batch that is transposed has the matrix's first axis in front of it. */
static pt_tensor *fused_factor(const pt_onnx_node *node, int input) {
  pt_tensor *x = pt_onnx_input(node, input);
  if (pt_onnx_int(node, input ? "transBatchB" : "transBatchA", 0))
    x = pt_move_axis(pt_onnx_input_of_rank(node, input, 3, PT_MAX_RANK), 0, x->shape.rank - 2);
  return pt_transposed_if(x, pt_onnx_int(node, input ? "transB" : "transA", 0));
}

static void import_fused_matmul(pt_onnx_node *node) {
  pt_tensor *a = fused_factor(node, 0);
  pt_onnx_expect_floats(a);
  pt_tensor *sums = pt_matmul(a, fused_factor(node, 1));
  pt_expr *value = pt_scale(pt_element(sums), pt_onnx_float(node, "alpha", 1));
  pt_onnx_output(node, 0, pt_compute(a->type, sums->shape, value));
}

static const pt_onnx_operator runtime_operators[] = {
    {"FusedGemm", import_gemm, 3,
     "activation activation_alpha activation_beta alpha beta transA transB", 0},
    {"FusedMatMul", import_fused_matmul, 2, "alpha transA transB transBatchA transBatchB", 0},
    {"TransposeMatMul", import_fused_matmul, 2, "alpha transA transB", 0},
};

static const pt_onnx_operator operators[] = {
    {"GroupedMatMul", import_grouped_matmul, 4, "transB", 0},
    {"Gemm", import_gemm, 3, "alpha beta broadcast transA transB", 0},
    {"MatMul", import_matmul, 2, "", 0},
};

PT_ONNX_FAMILY(pt_onnx_products, "Matrix products", "ai.onnx", operators);
PT_ONNX_FAMILY(pt_onnx_runtime_products, "Matrix products", "com.microsoft", runtime_operators);
