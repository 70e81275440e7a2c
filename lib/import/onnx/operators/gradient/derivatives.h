/* The chain rule, for one node at a time. */
#ifndef PT_IMPORT_ONNX_OPERATORS_GRADIENT_DERIVATIVES_H
#define PT_IMPORT_ONNX_OPERATORS_GRADIENT_DERIVATIVES_H

#include "import/onnx/model.h"

/* A node that has been imported, and the gradient with respect to its one output. */
typedef struct {
  pt_onnx_node *node;
  pt_tensor *output, *gradient;
} pt_onnx_chain_link;

/* Fails, naming the step, unless the next function knows its operator and attributes. */
void pt_onnx_expect_derivative(pt_context *ctx, const pt_onnx_step *step);

/* The gradient with respect to one input, of that input's type and shape. NULL for an input that
 * only gives a shape or axes. */
pt_tensor *pt_onnx_input_gradient(const pt_onnx_chain_link *link, int input);

#endif
