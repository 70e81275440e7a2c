/* The layers that are more than a rule for one element, from their input's form to their output's.
 * Forms are over the tensor's own axes. Each gives NULL where the layer must stay in floats. */
#ifndef PT_PASSES_INTEGER_LAYERS_H
#define PT_PASSES_INTEGER_LAYERS_H

#include "passes/integer/form.h"

/* `weights` is NULL if they have no form, as whole numbers held in floats do not. */
const pt_form *pt_convolution_form(const pt_node *node, const pt_form *input,
                                   const pt_form *weights);
const pt_form *pt_softmax_form(const pt_node *node, const pt_form *input);
const pt_form *pt_normalized_form(const pt_node *node, const pt_form *input);

/* The tensor that holds an integer rule over the shape's axes, in a narrow type. */
pt_tensor *pt_store_integers(pt_expr *rule, pt_shape shape);

#endif
