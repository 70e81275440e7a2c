/* Scales and zero points as ONNX operators take them: as inputs, which need not be constant. */
#ifndef PT_IMPORT_ONNX_OPERATORS_QUANTIZED_SCALING_H
#define PT_IMPORT_ONNX_OPERATORS_QUANTIZED_SCALING_H

#include "import/onnx/operator.h"

/* One pair for the tensor, one for each index of `axis`, or one for each `block` indices of it. */
typedef struct {
  pt_tensor *scale, *zero; /* no zero point means 0 */
  int64_t axis, block;
} pt_onnx_scaling;

/* Inputs `index` and `index + 1`, along the last axis. */
pt_onnx_scaling pt_onnx_scaling_at(const pt_onnx_node *node, int index);

/* The uint8 scaling that covers x's values and 0, found at run time. */
pt_onnx_scaling pt_onnx_dynamic_scaling(const pt_onnx_node *node, pt_tensor *x);

/* Of a floating-point tensor, to the zero point's type or else `type`. */
pt_tensor *pt_onnx_quantize(const pt_onnx_node *node, pt_tensor *x, pt_onnx_scaling scaling,
                            pt_type type);
pt_tensor *pt_onnx_dequantize(const pt_onnx_node *node, pt_tensor *x, pt_onnx_scaling scaling,
                              pt_type type);

/* The same as pt_onnx_quantize, where `steps`, a rule over x's axes, is divided by the scale
 * already. */
pt_tensor *pt_onnx_quantize_steps(const pt_onnx_node *node, pt_tensor *x, pt_expr *steps,
                                  pt_onnx_scaling scaling, pt_type type);

/* Input `index`, which must hold integers. */
pt_tensor *pt_onnx_integers(const pt_onnx_node *node, int index);

/* The entry of a scale, zero point or bias for the element at the shape's axes. */
pt_expr *pt_onnx_entry(const pt_onnx_node *node, pt_tensor *entries, pt_shape shape, int64_t axis);

/* Rounded to the precision of `type`, if that is a half float. */
pt_expr *pt_onnx_in_precision(pt_type type, pt_expr *real);

#endif
