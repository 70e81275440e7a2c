#include "import/onnx/operators/recurrent/activations.h"

#include "import/onnx/model.h"
#include "interpret/interpret.h"
#include "ops/activation.h"

#include <math.h>
#include <strings.h>

/* NAN: it takes no such parameter. */
static const struct {
  const char *name;
  double alpha, beta;
} functions[] = {
    [PT_GATE_SIGMOID] = {"Sigmoid", NAN, NAN},
    [PT_GATE_TANH] = {"Tanh", NAN, NAN},
    [PT_GATE_RELU] = {"Relu", NAN, NAN},
    [PT_GATE_SOFTSIGN] = {"Softsign", NAN, NAN},
    [PT_GATE_SOFTPLUS] = {"Softplus", NAN, NAN},
    [PT_GATE_AFFINE] = {"Affine", 1, 0},
    [PT_GATE_LEAKY_RELU] = {"LeakyRelu", 0.01, NAN},
    [PT_GATE_THRESHOLDED_RELU] = {"ThresholdedRelu", 1, NAN},
    [PT_GATE_SCALED_TANH] = {"ScaledTanh", 1, 1},
    [PT_GATE_HARD_SIGMOID] = {"HardSigmoid", 0.2, 0.5},
    [PT_GATE_ELU] = {"Elu", 1, NAN},
};

static double next_parameter(const pt_onnx_node *node, const char *name, int *used, double usual) {
  pt_tensor *list = pt_onnx_tensor(node, name);
  if (!list || isnan(usual) || *used >= pt_tensor_count(list))
    return usual;
  return pt_data_real(list, (*used)++);
}

static pt_gate_function function_named(const pt_onnx_node *node, const char *name) {
  for (int kind = 0; kind < PT_COUNT(functions); kind++)
    if (strcasecmp(name, functions[kind].name) == 0)
      return (pt_gate_function)kind;
  pt_fail(node->ctx, "the activation '%s' is not supported", name);
}

static pt_gate_function usual_function(int which, int each) {
  return which == PT_FOR_GATES && each > 1 ? PT_GATE_SIGMOID : PT_GATE_TANH;
}

const pt_gate_activation *pt_read_gate_activations(const pt_onnx_node *node, int each,
                                                   int directions) {
  const Onnx__Attribute *names = pt_onnx_attribute(node, "activations");
  size_t listed = names ? names->n_texts : 0;
  int count = each * directions;
  if (listed != 0 && listed < (size_t)count)
    pt_fail(node->ctx, "%zu activations are listed, where %d are needed", listed, count);
  pt_gate_activation *result = PT_NEW_ARRAY(node->ctx, pt_gate_activation, count);
  for (int i = 0, alphas = 0, betas = 0; i < count; i++) {
    pt_gate_function function =
        listed ? function_named(node, names->texts[i]) : usual_function(i % each, each);
    result[i] = (pt_gate_activation){
        .function = function,
        .alpha = next_parameter(node, "activation_alpha", &alphas, functions[function].alpha),
        .beta = next_parameter(node, "activation_beta", &betas, functions[function].beta)};
  }
  return result;
}

pt_expr *pt_activate_gate(pt_gate_activation activation, pt_expr *x) {
  double alpha = activation.alpha, beta = activation.beta;
  switch (activation.function) {
  case PT_GATE_SIGMOID:
    return pt_sigmoid(x);
  case PT_GATE_TANH:
    return pt_unary(PT_OP_TANH, x);
  case PT_GATE_RELU:
    return pt_with(PT_OP_MAX, x, 0);
  case PT_GATE_SOFTSIGN:
    return pt_softsign(x);
  case PT_GATE_SOFTPLUS:
    return pt_softplus(x);
  case PT_GATE_AFFINE:
    return pt_offset(pt_scale(x, alpha), beta);
  case PT_GATE_LEAKY_RELU:
    return pt_leaky_relu(x, alpha);
  case PT_GATE_THRESHOLDED_RELU:
    return pt_thresholded_relu(x, alpha);
  case PT_GATE_SCALED_TANH:
    return pt_scale(pt_unary(PT_OP_TANH, pt_scale(x, beta)), alpha);
  case PT_GATE_HARD_SIGMOID:
    return pt_hard_sigmoid(x, alpha, beta);
  default:
    return pt_elu(x, alpha);
  }
}
