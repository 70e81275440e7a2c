#include "passes/integer/form.h"
#include "elementary/parts.h"

#include "graph/traverse.h"
#include "passes/integer/known.h"

/* Leaves room in 64 bits to add a few terms. */
static const double largest_integer = 0x1p60;

const pt_form *pt_form_copy(pt_form form) {
  for (int i = 0; i < form.count; i++)
    if (pt_magnitude(form.terms[i].integer->range) > largest_integer)
      return NULL;
  return pt_copy(form.offset->graph->ctx, &form, sizeof form);
}

/* A half, or 2^-19, is as exact as a whole number is. */
static bool is_whole(pt_range range) {
  int exponent;
  double leading_bits = ldexp(frexp(range.low, &exponent), 8);
  return range.integral || (range.low == range.high && leading_bits == floor(leading_bits));
}

const pt_form *pt_form_known(pt_expr *known) {
  known = pt_cast(PT_F64, known);
  pt_range range = pt_known_range(known);
  if (!pt_range_is_finite(range))
    return NULL;
  if (range.low == range.high)
    known = pt_like(known, range.low);
  return pt_form_copy((pt_form){.offset = known, .whole = is_whole(range)});
}

const pt_form *pt_form_of(pt_expr *integer, pt_expr *scale, const pt_form *model) {
  if (!integer)
    return NULL;
  pt_expr *zero = pt_real(integer->graph, PT_F64, 0);
  if (pt_type_bits(integer->type) < 8 || integer->type == PT_INDEX)
    integer = pt_cast(pt_type_holding(integer->range), integer);
  return pt_form_copy(
      (pt_form){.count = 1,
                .terms = {{.integer = integer, .scale = scale ? scale : pt_like(zero, 1)}},
                .offset = zero,
                .whole = !model || model->whole,
                .quantized = model && model->quantized,
                .lossy = model && model->lossy,
                .error = model ? model->error : 0,
                .relative_error = model ? model->relative_error : 0,
                .roundings = model ? model->roundings : 0,
                .has_signed_zero = model && model->has_signed_zero});
}

const pt_form *pt_form_at(const pt_form *form, pt_index index) {
  if (!form)
    return NULL;
  pt_form moved = *form;
  for (int i = 0; i < form->count; i++)
    moved.terms[i] = (pt_form_term){.integer = pt_at(form->terms[i].integer, index),
                                    .scale = pt_at(form->terms[i].scale, index)};
  moved.offset = pt_at(form->offset, index);
  moved.low = form->low ? pt_at(form->low, index) : NULL;
  moved.high = form->high ? pt_at(form->high, index) : NULL;
  return pt_form_copy(moved);
}

bool pt_form_equal(const pt_form *a, const pt_form *b) {
  if (a->count != b->count || a->offset != b->offset || a->low != b->low || a->high != b->high)
    return false;
  for (int i = 0; i < a->count; i++)
    if (a->terms[i].integer != b->terms[i].integer || a->terms[i].scale != b->terms[i].scale)
      return false;
  return true;
}

uint32_t pt_form_known_variables(const pt_form *form) {
  uint32_t variables = form->offset->variables;
  for (int i = 0; i < form->count; i++)
    variables |= form->terms[i].scale->variables;
  return variables | (form->low ? form->low->variables : 0) |
         (form->high ? form->high->variables : 0);
}

static pt_expr *bounded(const pt_form *form, pt_expr *value) {
  value = form->low ? pt_max(value, form->low) : value;
  return form->high ? pt_min(value, form->high) : value;
}

pt_range pt_form_range(const pt_form *form) {
  pt_expr *low = form->offset, *high = form->offset;
  for (int i = 0; i < form->count; i++) {
    pt_form_term term = form->terms[i];
    pt_expr *first = pt_mul(term.scale, pt_like(low, term.integer->range.low));
    pt_expr *last = pt_mul(term.scale, pt_like(low, term.integer->range.high));
    low = pt_add(low, pt_min(first, last));
    high = pt_add(high, pt_max(first, last));
  }
  return pt_real_range(pt_known_range(bounded(form, low)).low,
                       pt_known_range(bounded(form, high)).high);
}

double pt_form_error(const pt_form *form, double size) {
  if (form->relative_error == 0)
    return form->error;
  return form->error + form->relative_error * fmin(size, pt_magnitude(pt_form_range(form)));
}

static bool is_multiple(pt_expr *known, double unit) {
  return !known || pt_known_range(pt_div(known, pt_like(known, unit))).integral;
}

bool pt_form_fits(const pt_form *form, pt_type type) {
  pt_float_format format = pt_format_of(type);
  /* The known parts have been through a few roundings in double precision themselves. */
  double bits = fmin(format.fraction + 1, 46), most = pt_magnitude(pt_form_range(form));
  if (!(most < ldexp(1, format.bias)))
    return false;
  double unit = exp2(fmax(ceil(log2(most)) - bits, 1 - format.bias - format.fraction));
  for (int i = 0; i < form->count; i++)
    if (!is_multiple(form->terms[i].scale, unit))
      return false;
  return is_multiple(form->offset, unit) && is_multiple(form->low, unit) &&
         is_multiple(form->high, unit);
}

/* The bound that `kept` gives under a positive factor, and `swapped` under a negative one. */
static pt_expr *scale_bound(pt_opcode op, pt_expr *factor, pt_expr *kept, pt_expr *swapped,
                            double none) {
  pt_range range = pt_known_range(factor);
  if (range.low > 0 || range.high < 0) {
    pt_expr *bound = range.low > 0 ? kept : swapped;
    return bound ? pt_binary(op, bound, factor) : NULL;
  }
  pt_expr *zero = pt_like(factor, 0), *open = pt_like(factor, none);
  return pt_select(
      pt_lt(zero, factor), kept ? pt_binary(op, kept, factor) : open,
      pt_select(pt_lt(factor, zero), swapped ? pt_binary(op, swapped, factor) : open, zero));
}

static const pt_form *rescale(pt_opcode op, const pt_form *form, pt_expr *known) {
  const pt_form *constant = form ? pt_form_known(known) : NULL;
  if (!constant)
    return NULL;
  pt_expr *factor = constant->offset;
  pt_form result = *form;
  for (int i = 0; i < form->count; i++)
    result.terms[i].scale = pt_known_simplified(pt_binary(op, form->terms[i].scale, factor));
  result.offset = pt_known_simplified(pt_binary(op, form->offset, factor));
  if (form->low || form->high) {
    result.low = scale_bound(op, factor, form->low, form->high, -INFINITY);
    result.high = scale_bound(op, factor, form->high, form->low, INFINITY);
  }
  result.whole &= constant->whole;
  if (form->error > 0)
    result.error =
        pt_magnitude(pt_known_range(pt_binary(op, pt_like(factor, form->error), factor)));
  return pt_form_copy(result);
}

const pt_form *pt_form_scaled(const pt_form *form, pt_expr *known) {
  return rescale(PT_OP_MUL, form, known);
}

const pt_form *pt_form_divided(const pt_form *form, pt_expr *known) {
  return rescale(PT_OP_DIV, form, known);
}

const pt_form *pt_form_negated(const pt_form *form) {
  return form ? pt_form_scaled(form, pt_like(form->offset, -1)) : NULL;
}

const pt_form *pt_form_shifted(const pt_form *form, pt_expr *known) {
  const pt_form *constant = form ? pt_form_known(known) : NULL;
  if (!constant)
    return NULL;
  pt_form result = *form;
  result.offset = pt_known_simplified(pt_add(form->offset, constant->offset));
  result.low = form->low ? pt_add(form->low, constant->offset) : NULL;
  result.high = form->high ? pt_add(form->high, constant->offset) : NULL;
  result.whole &= constant->whole;
  if (form->relative_error > 0)
    result.error += form->relative_error * pt_magnitude(pt_known_range(constant->offset));
  return pt_form_copy(result);
}

pt_expr *pt_form_steps(const pt_form *form, const pt_form *grid) {
  if (!form || !grid || form->has_poles ||
      pt_known_range(pt_unary(PT_OP_ABS, grid->terms[0].scale)).low <= 0)
    return NULL;
  return pt_form_exact(
      pt_form_divided(pt_form_shifted(form, pt_neg(grid->offset)), grid->terms[0].scale));
}

/* The form on the grid of these steps from this offset. */
static const pt_form *on_grid(const pt_form *form, pt_expr *scale, pt_expr *offset) {
  pt_form result = *form;
  result.count = 1;
  result.terms[0].scale = scale;
  result.offset = offset;
  result.low = result.high = NULL;
  result.terms[0].integer = pt_form_steps(form, &result);
  return result.terms[0].integer ? pt_form_copy(result) : NULL;
}

const pt_form *pt_form_single(const pt_form *form) {
  if (!form || form->count == 0)
    return NULL;
  if (form->count == 1 && !form->low && !form->high)
    return form;
  if (form->has_poles)
    return NULL;
  const pt_form *single = NULL;
  for (int i = 0; i < form->count && !single; i++)
    single = on_grid(form, form->terms[i].scale, form->offset);
  return single ? single : on_grid(form, pt_like(form->offset, 1), pt_like(form->offset, 0));
}

const pt_form *pt_form_centred(const pt_form *form) {
  form = pt_form_single(form);
  if (!form || pt_is_number(form->offset, 0))
    return form;
  pt_expr *scale = form->terms[0].scale, *zero = pt_like(scale, 0);
  const pt_form *centred = on_grid(form, scale, zero);
  return centred ? centred : on_grid(form, pt_mul(scale, pt_like(scale, 0.5)), zero);
}
