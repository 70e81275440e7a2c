#include "passes/integer/comparison.h"

#include "graph/match.h"
#include "passes/integer/known.h"

#include <math.h>

/* Only a difference in one integer is compared exactly. */
static pt_expr *at_most(const pt_form *x, const pt_form *y) {
  const pt_form *difference = pt_form_add(y, pt_form_negated(x));
  if (!difference || (difference->count > 1 && !difference->whole))
    return NULL;
  pt_expr *sign = pt_form_round(difference, PT_ROUND_DOWN, pt_whole_range(-1, 0));
  return sign ? pt_cast(PT_BOOL, pt_with(PT_OP_ADD, sign, 1)) : NULL;
}

/* Whether a known number is too far from a form's values for a float's rounding to cross it. */
static bool is_between_steps(const pt_form *known, const pt_form *form) {
  if (pt_is_number(known->offset, 0))
    return true;
  if (form->count != 1)
    return false;
  pt_expr *scale = form->terms[0].scale;
  pt_expr *steps = pt_div(pt_sub(known->offset, form->offset), scale);
  pt_expr *gap = pt_mul(pt_sub(steps, pt_unary(PT_OP_ROUND, steps)), scale);
  return pt_known_range(pt_unary(PT_OP_ABS, pt_div(gap, known->offset))).low >
         ldexp(form->roundings + 1, -24);
}

bool pt_forms_are_comparable(const pt_form *x, const pt_form *y, bool is_quantizer) {
  if (!x || !y || x->has_poles || y->has_poles)
    return false;
  if (x->lossy || y->lossy) {
    double error = pt_form_error(x, 0) + pt_form_error(y, 0);
    double most = fmax(pt_magnitude(pt_form_range(x)), pt_magnitude(pt_form_range(y)));
    return is_quantizer && error <= 0x1p-20 * most;
  }
  if (is_quantizer || x->roundings + y->roundings == 0)
    return true;
  if (x->count == 0 || y->count == 0)
    return (x->quantized || y->quantized) &&
           (x->count == 0 ? is_between_steps(x, y) : is_between_steps(y, x));
  /* On one grid, as in an ArgMax, equal steps round alike. */
  return x->quantized && y->quantized && x->count == 1 && y->count == 1 &&
         x->terms[0].scale == y->terms[0].scale;
}

pt_expr *pt_compare_forms(pt_opcode op, const pt_form *x, const pt_form *y) {
  pt_expr *below = at_most(x, y), *above = at_most(y, x);
  if (!below || !above)
    return NULL;
  if (op == PT_OP_LE)
    return below;
  return op == PT_OP_LT ? pt_not(above) : pt_and(below, above);
}
