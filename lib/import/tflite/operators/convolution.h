/* The parts of a convolution that pools and BATCH_TO_SPACE_ND need too. */
#ifndef PT_IMPORT_TFLITE_OPERATORS_CONVOLUTION_H
#define PT_IMPORT_TFLITE_OPERATORS_CONVOLUTION_H

#include "import/tflite/operators/product.h"

/* One axis of a window, by the operator's padding option. */
pt_window_axis pt_tflite_window_axis(const pt_tflite_op *op, int64_t extent, int64_t taps,
                                     int64_t stride, int64_t dilation);

/* The window of a convolution's filter. `shape` is that of the side that it slides over. */
pt_window pt_tflite_filter_window(const pt_tflite_op *op, pt_shape shape);

/* What the convolution `op` makes of this input and window, with its bias and activation. */
pt_tensor *pt_tflite_convolve(const pt_tflite_op *op, pt_tensor *x, const pt_window *window);

#endif
