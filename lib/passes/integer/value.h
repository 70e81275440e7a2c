/* What is known of each float in a node's rule, and the rule with its integers freed of floats.
 *
 * The rule is visited from its loads up. A cast from an integer starts a form and a curve, and each
 * operation extends whichever of them it can. Where a float becomes an integer again, by a cast or
 * a comparison, the form or the curve is rounded instead; if neither can be, the floats stay. */
#ifndef PT_PASSES_INTEGER_VALUE_H
#define PT_PASSES_INTEGER_VALUE_H

#include "passes/integer/curve.h"

/* A float may have a form, be a curve, or both. A condition may be a curve too. */
typedef struct {
  bool is_known;
  pt_expr *expr; /* an equal expression; for an integer, one without floats if there is any */
  const pt_form *form;
  pt_curve curve; /* none if its argument is NULL */
} pt_value;

/* `tensors` maps float tensors to their values, over their own axes. */
pt_value pt_analyse_rule(const pt_node *node, const pt_map *tensors);

/* The value as a form, lossy if need be, or NULL. */
const pt_form *pt_value_form(const pt_value *value);

/* What becomes of the result of an operation in this float type, which may round it. */
const pt_form *pt_form_in_float(const pt_form *form, pt_type type);

/* A float of this type with a form, and the curve that starts there. */
pt_value pt_value_of_form(const pt_form *form, pt_type type);

#endif
