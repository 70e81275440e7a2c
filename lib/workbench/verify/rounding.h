/* The error that float rounding explains in each element of a model's tensors. It is estimated on
 * the graph as imported, so that code which a pass has made unstable cannot excuse itself. */
#ifndef PT_WORKBENCH_VERIFY_ROUNDING_H
#define PT_WORKBENCH_VERIFY_ROUNDING_H

#include "workbench/verify/estimate.h"
#include "workbench/verify/reference.h"

typedef struct {
  pt_workbench *w;
  const pt_reference *reference;
  pt_map replaced; /* the names of the tensors at which a layer's own error starts anew */
  pt_map allowances;
  bool is_estimated;
  bool has_hidden_steps; /* the model has a quantizer for which pt_is_hidden_quantizer holds */
} pt_rounding;

pt_rounding *pt_rounding_create(pt_workbench *w, const pt_reference *reference);

/* pt_compare, where a value may also be off by what rounding explains. The arrays are one of those
 * tensors or an output, in the model's layout. The estimate goes through the whole model, so it is
 * made only once something misses without it. */
pt_difference pt_compare_rounded(pt_rounding *rounding, const char *name, pt_error_kind kind,
                                 pt_array got, pt_array wanted, pt_tolerance tolerance);

#endif
