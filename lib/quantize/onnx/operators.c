/* What each operator does to its data. One that is not listed stays in float. */
#include "quantize/onnx/model.h"

#include "interpret/interpret.h"

#include <string.h>

/* Each is the kind with one run-time operand; classify_by_operands has the exceptions. */
static const struct {
  pt_operator_kind kind;
  const char *names;
} kinds[] = {
    {PT_KIND_CHOOSE, "ArgMax ArgMin Compress Hardmax NonMaxSuppression NonZero TopK Unique"},
    {PT_KIND_WEIGHTED, "Conv ConvTranspose Einsum Gemm GRU LSTM MatMul RNN"},
    {PT_KIND_PRODUCT, "Attention"},
    {PT_KIND_REDUCE, "GlobalAveragePool ReduceL1 ReduceL2 ReduceMean ReduceSum ReduceSumSquare"},
    {PT_KIND_MIX, "AveragePool GroupNormalization InstanceNormalization LayerNormalization "
                  "LogSoftmax LpNormalization LpPool LRN MeanVarianceNormalization Resize "
                  "RMSNormalization RotaryEmbedding SimplifiedLayerNormalization "
                  "SkipLayerNormalization SkipSimplifiedLayerNormalization Softmax Upsample"},
    {PT_KIND_AFFINE, "Add BatchNormalization Div Mean Mul Neg Scaler Sub Sum Where"},
    {PT_KIND_CLAMP, "Clip LeakyRelu Max Min PRelu Relu"},
    {PT_KIND_CURVE, "Abs Acos Acosh Asin Asinh Atan Atanh BiasGelu Celu Cos Cosh Elu Erf Exp Expm1 "
                    "FastGelu GeGLU Gelu HardSigmoid HardSwish Log Log1p Mish Pow QuickGelu "
                    "Reciprocal Selu Shrink Sigmoid Sin Sinh Softplus Softsign Sqrt SwiGLU Swish "
                    "Tan Tanh ThresholdedRelu"},
    {PT_KIND_REARRANGE, "Cast CastLike DepthToSpace Dropout Expand Flatten Identity Reshape "
                        "ReverseSequence SpaceToDepth Squeeze Tile Transpose Unsqueeze"},
    {PT_KIND_SELECT, "CenterCropPad Gather GatherElements GatherND Slice Split Trilu"},
    {PT_KIND_EXTREME, "GlobalMaxPool MaxPool ReduceMax ReduceMin"},
    {PT_KIND_JOIN, "Concat Pad Scatter ScatterElements ScatterND TensorScatter"},
};

enum { ATTENTION_MASK_SLOT = 3 };

int pt_weights_slot(const pt_file_node *node) {
  return pt_is_float_constant(node->inputs.items[0]) ? 0 : 1;
}

bool pt_is_recurrent(const pt_file_node *node) { return pt_is_operator(node, "GRU LSTM RNN"); }

bool pt_is_within_one(const pt_file_tensor *tensor) {
  return tensor->producer && pt_is_operator(tensor->producer, "HardSigmoid Sigmoid Softmax Tanh");
}

bool pt_squares(const pt_file_node *node) {
  const pt_file_tensor *second = pt_file_input(node, 1);
  if (pt_is_operator(node, "Pow"))
    return second && second->imported->is_constant && pt_tensor_count(second->imported) > 0 &&
           pt_data_real(second->imported, 0) >= 2;
  return pt_is_operator(node, "ReduceSumSquare") ||
         (pt_is_operator(node, "Mul") && second == node->inputs.items[0]);
}

static bool has_text(const pt_file_node *node, const char *name, const char *text) {
  const Onnx__Attribute *attribute = pt_file_attribute(node, name);
  return !attribute || !attribute->text || strcmp(attribute->text, text) == 0;
}

static pt_operator_kind classify_product(const pt_file_node *node) {
  const pt_file_tensor *first = pt_file_input(node, 0), *second = pt_file_input(node, 1);
  bool has_weights = pt_is_float_data(first) && pt_is_float_constant(second);
  if (pt_is_recurrent(node))
    return has_weights && pt_is_float_constant(pt_file_input(node, 2)) ? PT_KIND_WEIGHTED
                                                                       : PT_KIND_OTHER;
  if (pt_is_operator(node, "Einsum") && node->inputs.count != 2)
    return PT_KIND_MIX;
  if (pt_is_float_data(first) && pt_is_float_data(second))
    return PT_KIND_PRODUCT;
  has_weights |= pt_is_operator(node, "Einsum Gemm MatMul") && pt_is_float_constant(first) &&
                 pt_is_float_data(second);
  return has_weights ? PT_KIND_WEIGHTED : PT_KIND_OTHER;
}

static pt_operator_kind classify_by_operands(const pt_file_node *node, pt_operator_kind kind) {
  const pt_file_tensor *first = pt_file_input(node, 0);
  if (pt_is_operator(node, "Gather") && pt_is_float_constant(first))
    return first->imported->shape.rank > 1 ? PT_KIND_LOOKUP : PT_KIND_OTHER;
  if (node->data.count == 0)
    return PT_KIND_OTHER;
  if (kind == PT_KIND_WEIGHTED)
    return classify_product(node);
  if (kind >= PT_KIND_AFFINE && kind <= PT_KIND_CURVE && node->data.count > 1)
    return pt_is_operator(node, "Add Mean Sub Sum") ? PT_KIND_SUM : PT_KIND_COMBINE;
  if (pt_is_operator(node, "Div Mul") && pt_is_float_data(pt_file_input(node, 1)) &&
      (pt_is_float_data(first) || pt_is_operator(node, "Div")))
    return PT_KIND_CURVE;
  if (pt_is_operator(node, "Resize Upsample") && has_text(node, "mode", "nearest"))
    return PT_KIND_SELECT;
  if (kind == PT_KIND_JOIN && !has_text(node, "reduction", "none"))
    return PT_KIND_MIX;
  /* As where CastLike takes only its type from the data. */
  if (kind >= PT_KIND_REARRANGE && kind <= PT_KIND_EXTREME && !pt_is_float_data(first))
    return PT_KIND_OTHER;
  return kind;
}

static bool is_listed(pt_file_tensors tensors, const pt_file_tensor *tensor) {
  for (int i = 0; i < tensors.count; i++)
    if (tensors.items[i] == tensor)
      return true;
  return false;
}

static bool gives_float_data(const pt_file_node *node) {
  for (int i = 0; i < node->outputs.count; i++)
    if (pt_is_float_data(node->outputs.items[i]))
      return true;
  return false;
}

void pt_classify_node(pt_context *ctx, pt_file_node *node) {
  pt_operator_kind kind = PT_KIND_OTHER;
  for (int i = 0; i < PT_COUNT(kinds); i++)
    if (pt_is_operator(node, kinds[i].names))
      kind = kinds[i].kind;
  bool moves_one = kind >= PT_KIND_REARRANGE && kind <= PT_KIND_EXTREME;
  for (int i = 0; i < node->inputs.count && (i == 0 || !moves_one); i++) {
    pt_file_tensor *input = node->inputs.items[i];
    bool is_mask = kind == PT_KIND_PRODUCT && i == ATTENTION_MASK_SLOT;
    if (pt_is_float_data(input) && !is_mask && !is_listed(node->data, input))
      PT_PUSH(ctx, node->data, input);
  }
  if (kind == PT_KIND_CHOOSE || gives_float_data(node))
    node->kind = kind == PT_KIND_CHOOSE ? kind : classify_by_operands(node, kind);
}

static int64_t elements_of(const pt_file_tensor *tensor) {
  return tensor && tensor->imported ? pt_tensor_count(tensor->imported) : 0;
}

int64_t pt_file_node_macs(const pt_file_node *node) {
  if (node->kind != PT_KIND_WEIGHTED && node->kind != PT_KIND_PRODUCT)
    return 0;
  const pt_file_tensor *first = node->inputs.items[0], *second = node->inputs.items[1];
  pt_shape left = first->imported->shape, right = second->imported->shape;
  int64_t results = elements_of(node->outputs.items[0]);
  if (pt_is_recurrent(node))
    return left.dims[0] * left.dims[1] * (elements_of(second) + elements_of(node->inputs.items[2]));
  if (pt_is_operator(node, "Conv"))
    return results * (elements_of(second) / right.dims[0]);
  if (pt_is_operator(node, "ConvTranspose"))
    return elements_of(first) * (elements_of(second) / right.dims[0]);
  if (pt_is_operator(node, "Attention"))
    return 2 * results * right.dims[right.rank - 2];
  if (left.rank == 0)
    return results;
  return results * left.dims[pt_integer_attribute(node, "transA", 0) ? 0 : left.rank - 1];
}

double pt_file_model_macs(const pt_file_model *model) {
  double macs = 0;
  for (int i = 0; i < model->nodes.count; i++)
    macs += (double)pt_file_node_macs(model->nodes.items[i]);
  return macs;
}
