/* What a layer or an output should be, and how near to that it has to come. */
#ifndef PT_WORKBENCH_VERIFY_EXPECTATION_H
#define PT_WORKBENCH_VERIFY_EXPECTATION_H

#include "workbench/verify/rounding.h"

typedef struct {
  const pt_node *node; /* NULL for an output that no node computes */
  const pt_source *source;
  pt_tensor tensor;     /* the result, with any quantization that only the model still knows */
  bool rounds;          /* the model leaves the order of its arithmetic open */
  double step, levels;  /* if it does: of the quantizer, in the unit of the comparison */
  pt_array wanted;      /* in the model's layout, and the unit of the comparison */
  bool by_noise;        /* quantized against real numbers, where only the noise can be judged */
  pt_bytes replacement; /* the nearest that the result can hold */
} pt_expectation;

/* Completes one that has its node, source and tensor. */
void pt_expect(const pt_reference *reference, const pt_reference_tensor *found,
               pt_expectation *expected);

/* `output` is as the device holds it. `*fault` says what is wrong, or is NULL. */
pt_difference pt_judge(pt_rounding *rounding, const pt_expectation *expected, pt_bytes output,
                       pt_error_kind kind, const char **fault);

static inline bool pt_is_quantized(const pt_tensor *tensor) {
  return !pt_type_is_float(tensor->type) && tensor->quantization.count > 0;
}

#endif
