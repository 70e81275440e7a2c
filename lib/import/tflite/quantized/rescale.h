/* Stored values that pass from one tensor to another, whose scale or zero point may differ. The
 * converter gives both the same, and the interpreters copy the bytes without looking; in other
 * files it is the real numbers that must be kept. */
#ifndef PT_IMPORT_TFLITE_QUANTIZED_RESCALE_H
#define PT_IMPORT_TFLITE_QUANTIZED_RESCALE_H

#include "import/tflite/quantized/scaled.h"

/* Whether every stored value stands for the same number in both, to under half a step. */
bool pt_scales_agree(pt_scaled a, pt_scaled b);

/* x * ratio as an i64, rounded once with ties away from zero. The ratio keeps as many of
 * its first 31 bits as x's range leaves room for. */
pt_expr *pt_nearest_product(pt_expr *x, double ratio);

/* The numbers that x holds under `from`, stored under `to`. */
pt_tensor *pt_rescaled(pt_tensor *x, pt_scaled from, pt_scaled to);
/* The same between two tensors of the file; x itself unless both are quantized. */
pt_tensor *pt_tflite_carry(pt_tensor *x, const pt_tflite_tensor *from, const pt_tflite_tensor *to);

/* For operators that only pick and move elements. Before the translation, brings the operands that
 * are copied to the result's scale; after it, does so for each of several results. */
void pt_tflite_match_operands(pt_tflite_op *op);
void pt_tflite_match_results(const pt_tflite_op *op);

#endif
