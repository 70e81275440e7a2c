/* Each layer of a compiled model against a reference. */
#ifndef PT_WORKBENCH_VERIFY_CHECK_H
#define PT_WORKBENCH_VERIFY_CHECK_H

#include "workbench/compare.h"
#include "workbench/verify/reference.h"

typedef struct {
  bool is_compared; /* the layer's output exists whole, and the reference has its like */
  bool in_steps;    /* errors count steps of a quantized tensor; otherwise real numbers */
  pt_difference accumulated;
  pt_difference own; /* with the reference's tensors as its inputs */
  double saturated;  /* the share of values at an end of their range; negative for floats */
  const char *fault; /* what is wrong; NULL if the layer passes */
} pt_layer_check;

/* One for each layer of the plan, whose layers must be observed and whole. Also gives the outputs.
 */
pt_layer_check *pt_check_layers(pt_workbench *w, pt_compilation *c, const pt_reference *reference,
                                pt_array_list inputs, pt_bytes **outputs);

#endif
