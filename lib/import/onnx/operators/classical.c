/* What scikit-learn's pipelines put around a neural network. */
#include "import/onnx/model.h"

#include "ops/movement.h"
#include "ops/reduction.h"

static void import_feature_extractor(pt_onnx_node *node) {
  pt_tensor *x = pt_onnx_input_of_rank(node, 0, 1, PT_MAX_RANK), *indices = pt_onnx_input(node, 1);
  if (x->shape.rank == 1)
    x = pt_view(x, PT_SHAPE(1, x->shape.dims[0]));
  indices = pt_view(indices, PT_SHAPE(pt_tensor_count(indices)));
  pt_onnx_output(node, 0, pt_gather(x, indices, x->shape.rank - 1, 0));
}

static pt_expr *per_feature(const pt_onnx_node *node, const char *name, pt_shape shape,
                            double absent) {
  pt_tensor *values = pt_onnx_tensor(node, name);
  if (!values)
    return pt_real(node->graph, PT_F32, absent);
  pt_onnx_expect_broadcast(values, shape, name);
  return pt_load_broadcast(values, pt_axes(node->graph, shape));
}

static void import_scaler(pt_onnx_node *node) {
  pt_tensor *x = pt_convert(pt_onnx_input(node, 0), PT_F32);
  pt_expr *centred = pt_sub(pt_element(x), per_feature(node, "offset", x->shape, 0));
  pt_onnx_output(
      node, 0,
      pt_compute(PT_F32, x->shape, pt_mul(centred, per_feature(node, "scale", x->shape, 1))));
}

static void import_binarizer(pt_onnx_node *node) {
  pt_tensor *x = pt_onnx_input(node, 0);
  pt_expr *element = pt_element(x);
  if (!pt_type_is_float(x->type))
    element = pt_cast(PT_F64, element);
  pt_expr *threshold = pt_like(element, pt_onnx_float(node, "threshold", 0));
  pt_onnx_output(node, 0, pt_compute(x->type, x->shape, pt_lt(threshold, element)));
}

static void import_normalizer(pt_onnx_node *node) {
  enum { MAX, L1, L2 };
  pt_tensor *x = pt_convert(pt_onnx_input_of_rank(node, 0, 1, 2), PT_F32);
  int kind = pt_onnx_choice(node, "norm", "MAX L1 L2");
  pt_expr *element = pt_element(x);
  pt_expr *term = element;
  if (kind == L1)
    term = pt_unary(PT_OP_ABS, element);
  else if (kind == L2)
    term = pt_mul(element, element);
  pt_tensor *totals = pt_reduced(kind == MAX ? PT_OP_REDUCE_MAX : PT_OP_REDUCE_SUM, term, x->shape,
                                 1U << (x->shape.rank - 1));
  pt_expr *norm = pt_load_broadcast(totals, pt_axes(node->graph, x->shape));
  pt_expr *value = pt_div(element, kind == L2 ? pt_unary(PT_OP_SQRT, norm) : norm);
  pt_onnx_output(
      node, 0, pt_compute(PT_F32, x->shape, pt_select(pt_with(PT_OP_EQ, norm, 0), element, value)));
}

static void import_zip_map(pt_onnx_node *node) {
  pt_onnx_warn_once(
      node,
      "firmware has no maps: the output is the tensor of values, in the order of the class labels");
  pt_onnx_output(node, 0, pt_onnx_input(node, 0));
}

static const pt_onnx_operator operators[] = {
    {"ArrayFeatureExtractor", import_feature_extractor, 2, "", 0},
    {"Binarizer", import_binarizer, 1, "threshold", 0},
    {"Normalizer", import_normalizer, 1, "norm", 0},
    {"Scaler", import_scaler, 1, "offset scale", 0},
    {"ZipMap", import_zip_map, 1, "classlabels_int64s classlabels_strings", 0},
};

PT_ONNX_FAMILY(pt_onnx_classical, "scikit-learn's pipelines", "ai.onnx.ml", operators);
