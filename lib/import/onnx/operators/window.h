/* The attributes that describe a window, for operators that pt_onnx_window does not suit. */
#ifndef PT_IMPORT_ONNX_OPERATORS_WINDOW_H
#define PT_IMPORT_ONNX_OPERATORS_WINDOW_H

#include "import/onnx/operator.h"

#define PT_ONNX_WINDOW_ATTRIBUTES "auto_pad dilations kernel_shape pads strides"

/* From strides, dilations and pads, as they stand. `outputs` is left at 0. */
pt_window pt_onnx_declared_window(const pt_onnx_node *node, pt_onnx_list taps);
/* From the first tap to the last, inclusive. */
static inline int64_t pt_onnx_span(pt_window_axis axis) {
  return (axis.taps - 1) * axis.dilation + 1;
}
/* How many times the window fits in `extent` and its padding. */
int64_t pt_onnx_positions(const pt_onnx_node *node, pt_window_axis axis, int64_t extent);

/* As pt_onnx_window, for a transposed convolution. */
pt_window pt_onnx_transposed_window(const pt_onnx_node *node, const pt_tensor *x,
                                    const pt_tensor *weights);

/* For ONNX Runtime's operators, whose attribute channels_last says how their tensors lie. */
pt_tensor *pt_onnx_as_channels_last(const pt_onnx_node *node, pt_tensor *x);
void pt_onnx_output_channels_last(pt_onnx_node *node, pt_tensor *y);

/* Adds the bias, if any, to channels-last sums, and outputs them in input 0's type and layout. */
void pt_onnx_output_sums(pt_onnx_node *node, pt_tensor *sums, pt_tensor *bias);

#endif
