/* Models that hold integers in float tensors, as NEMO, QuantLab and Deeploy export them. */
#ifndef PT_PASSES_INTERFACE_WHOLE_INPUTS_H
#define PT_PASSES_INTERFACE_WHOLE_INPUTS_H

#include "graph/graph.h"

/* Whether `e` is a floor, or a cast from a float to an integer. */
bool pt_rounds_down(const pt_expr *e);

/* Whether the model has only whole weights and no quantizer, and rounds down somewhere. */
bool pt_rounds_whole_sums(const pt_graph *graph);

/* For each input, whether it is a float that such a model treats as an integer. That is so if it
 * reaches one of Deeploy's operators, or a weighted sum and then a requantization: a division, a
 * rounding and a clip. A filter that merely rounds its result is an ordinary float model. */
const bool *pt_find_whole_inputs(const pt_graph *graph);

#endif
