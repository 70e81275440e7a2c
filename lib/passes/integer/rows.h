/* Softmax and normalization, from their input's form to their output's, with a bound on the error
 * that holds for every input. Each has a cheap form and a precise one, and gives NULL where it has
 * none. Forms are over the tensor's own axes. */
#ifndef PT_PASSES_INTEGER_ROWS_H
#define PT_PASSES_INTEGER_ROWS_H

#include "passes/integer/form.h"

typedef enum { PT_CHEAP, PT_PRECISE, PT_PRECISION_COUNT } pt_precision;

const pt_form *pt_softmax_form(const pt_node *node, const pt_form *input, pt_precision precision);
const pt_form *pt_normalized_form(const pt_node *node, const pt_form *input,
                                  pt_precision precision);

#endif
