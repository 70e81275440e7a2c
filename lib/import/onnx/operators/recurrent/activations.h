/* The activations that a recurrent layer may list in its attributes. */
#ifndef PT_IMPORT_ONNX_OPERATORS_RECURRENT_ACTIVATIONS_H
#define PT_IMPORT_ONNX_OPERATORS_RECURRENT_ACTIVATIONS_H

#include "import/onnx/operator.h"

typedef enum {
  PT_GATE_SIGMOID,
  PT_GATE_TANH,
  PT_GATE_RELU,
  PT_GATE_SOFTSIGN,
  PT_GATE_SOFTPLUS,
  PT_GATE_AFFINE,
  PT_GATE_LEAKY_RELU,
  PT_GATE_THRESHOLDED_RELU,
  PT_GATE_SCALED_TANH,
  PT_GATE_HARD_SIGMOID,
  PT_GATE_ELU,
} pt_gate_function;

typedef struct {
  pt_gate_function function;
  double alpha, beta;
} pt_gate_activation;

/* What an activation is for. An RNN has only the first, and a GRU the first two. */
enum { PT_FOR_GATES, PT_FOR_CANDIDATE, PT_FOR_MEMORY };

/* `each` for every direction. */
const pt_gate_activation *pt_read_gate_activations(const pt_onnx_node *node, int each,
                                                   int directions);

/* Of a float. */
pt_expr *pt_activate_gate(pt_gate_activation activation, pt_expr *x);

#endif
