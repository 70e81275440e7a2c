/* Tensors with one scale and zero point, where real = (stored - zero) * scale. A translation reads
 * one as steps (stored - zero), computes in steps, and stores steps of the output's scale. Scales
 * are floats, and are combined in float or in double just where the reference does so. */
#ifndef PT_IMPORT_TFLITE_QUANTIZED_SCALED_H
#define PT_IMPORT_TFLITE_QUANTIZED_SCALED_H

#include "import/tflite/operator.h"
#include "import/tflite/quantized/fixed_point.h"

typedef struct {
  pt_type type;
  float scale;
  int32_t zero;
} pt_scaled;

/* The activation that an operator applies to its result, by its code in the schema. */
typedef enum {
  PT_FUSED_NONE,
  PT_FUSED_RELU,
  PT_FUSED_RELU_N1_TO_1,
  PT_FUSED_RELU6,
  PT_FUSED_TANH
} pt_fused;

/* An activation of 16 bits or fewer that has a scale. */
bool pt_is_scaled(const pt_tflite_tensor *tensor);
pt_scaled pt_scaled_of(const pt_tflite_op *op, const pt_tflite_tensor *tensor);
pt_scaled pt_scaled_input(const pt_tflite_op *op, int index);
pt_scaled pt_scaled_output(const pt_tflite_op *op);

/* stored - zero, as an i32. */
pt_expr *pt_centred(pt_expr *stored, pt_scaled scaled);
/* steps + zero, clamped to the type and to real bounds or a fused activation. */
pt_expr *pt_stored_between(pt_expr *steps, pt_scaled scaled, float low, float high);
pt_expr *pt_stored(pt_expr *steps, pt_scaled scaled, int fused);
/* A fused activation on floats or plain integers. */
pt_expr *pt_activate(pt_expr *x, int fused);
pt_expr *pt_clamp_real(pt_expr *x, float low, float high); /* skips infinite bounds */

/* A float rounded with ties away from zero, as a saturated i32. */
pt_expr *pt_nearest_integer(pt_expr *x);

#endif
