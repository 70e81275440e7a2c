/* Sums of products of an activation and weights, in each of TFLite's number formats. */
#ifndef PT_IMPORT_TFLITE_OPERATORS_PRODUCT_H
#define PT_IMPORT_TFLITE_OPERATORS_PRODUCT_H

#include "import/tflite/quantized/scaled.h"
#include "ops/window.h"

typedef struct {
  pt_tensor *x, *weights;       /* weights are [outputs, taps..., depth] */
  pt_quantization quantization; /* of the weights: one scale, or one for each output */
  const pt_window *window;      /* NULL: fully connected */
  int64_t groups;
  bool transposed;
  /* With integer weights, a float x is quantized as it comes: each row or image by its own range,
   * and around 0 unless this is set. */
  bool asymmetric;
} pt_tflite_product;

/* The weights of an input, whose scales must lie along `axis` if there are several. */
pt_tflite_product pt_tflite_weights(const pt_tflite_op *op, int index, int rank, int axis);

/* For a float x. */
pt_tensor *pt_tflite_real_sums(pt_tflite_product product);
/* For a quantized x, less the zero points. */
pt_tensor *pt_tflite_integer_sums(pt_tflite_product product, int32_t input_zero);

/* The rule for sums[..., c] + bias[c], where the bias is an input that may be left out. */
pt_expr *pt_tflite_add_bias(const pt_tflite_op *op, pt_tensor *sums, int index);

/* One axis of a window, by the operator's padding option. */
pt_window_axis pt_tflite_window_axis(const pt_tflite_op *op, int64_t extent, int64_t taps,
                                     int64_t stride, int64_t dilation);

/* The output of BATCH_TO_SPACE_ND as a dilated convolution, or NULL if that is not what it ends. */
pt_tensor *pt_tflite_undo_space_to_batch(const pt_tflite_op *op, pt_shape shape);

#endif
