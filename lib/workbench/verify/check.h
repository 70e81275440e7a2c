/* Each layer and output of a compiled model against a reference.
 *
 * The code runs twice, with every layer's output captured. The first run is plain, and gives each
 * layer's accumulated error. In the second, each output is replaced by the reference's once it has
 * been captured, so a layer reads right inputs and shows only its own error:
 *
 *   accumulated   input -> layer 0 -> layer 1 -> layer 2
 *   own           input -> layer 0    reference 0 -> layer 1    reference 1 -> layer 2
 *
 * A reference comes from interpret.c, runtime.c or saved.c. expectation.h says how near a result
 * must come, rounding.h what float rounding excuses, and verdict.h what the user is told. */
#ifndef PT_WORKBENCH_VERIFY_CHECK_H
#define PT_WORKBENCH_VERIFY_CHECK_H

#include "workbench/data/compare.h"
#include "workbench/verify/rounding.h"

typedef struct {
  bool is_compared; /* the layer's output exists whole, and the reference has its like */
  bool in_steps;    /* errors count steps of a quantized tensor; otherwise real numbers */
  pt_difference accumulated;
  pt_difference own; /* with the reference's tensors as its inputs */
  double saturated;  /* the share of values at an end of their range; negative for floats */
  const char *fault; /* what is wrong; NULL if the layer passes */
} pt_layer_check;

typedef struct {
  pt_layer_check *items;                   /* one for each layer of the plan */
  const pt_bytes *outputs[PT_ERROR_KINDS]; /* of the plain run, and of the one with replacements */
  bool has_stepped;                        /* so that accumulated errors say nothing */
  pt_rounding *rounding;
} pt_layer_checks;

/* The plan's layers must be observed and whole. */
pt_layer_checks pt_check_layers(pt_workbench *w, pt_compilation *c, const pt_reference *reference,
                                pt_array_list inputs);

typedef struct {
  const char *name;
  const char *misfit; /* why it cannot be compared; or NULL */
  const char *fault;  /* what is wrong with its values; or NULL */
} pt_output_check;

typedef PT_LIST(pt_output_check) pt_output_checks;

pt_output_checks pt_check_outputs(pt_compilation *c, const pt_layer_checks *layers);

/* Fails unless the outputs of the real plan are those that the whole layers gave. */
void pt_check_strips(pt_compilation *c, const pt_layer_checks *layers, const pt_bytes *outputs);

#endif
