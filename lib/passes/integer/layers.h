/* A convolution, from its input's form to its output's. Forms are over the tensor's own axes. */
#ifndef PT_PASSES_INTEGER_LAYERS_H
#define PT_PASSES_INTEGER_LAYERS_H

#include "passes/integer/form.h"

/* `weights` is NULL if they have no form, as whole numbers held in floats do not. Gives NULL
 * where the layer must stay in floats. */
const pt_form *pt_convolution_form(const pt_node *node, const pt_form *input,
                                   const pt_form *weights);

/* The tensor that holds an integer rule over the shape's axes, in a small type. */
pt_tensor *pt_store_integers(pt_expr *rule, pt_shape shape);

#endif
