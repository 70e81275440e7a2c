/* Sums, products, choices and reductions of forms. */
#include "passes/integer/form.h"

#include "ops/quantized.h"
#include "passes/integer/known.h"

/* With its sign, such a number fits a word, and a product of two fits the 2^60 of form.c. */
enum { FIXED_POINT_BITS = 30 };

static bool is_bounded(const pt_form *form) { return form->low || form->high; }

static void merge_kinds(pt_form *result, const pt_form *other) {
  result->error = pt_form_error(result, INFINITY) + pt_form_error(other, INFINITY);
  result->relative_error = 0;
  result->whole &= other->whole;
  result->quantized |= other->quantized;
  result->lossy |= other->lossy;
  result->roundings = (int)fmax(result->roundings, other->roundings);
}

static const pt_form *in_units(const pt_form *form, double unit) {
  pt_form kind = *form;
  kind.whole = false;
  kind.lossy = true;
  pt_expr *scale = pt_like(form->offset, unit);
  double error = 0;
  pt_expr *steps =
      pt_form_round_nearly(pt_form_divided(form, scale), PT_ROUND_TO_EVEN, PT_ANY_VALUE, &error);
  kind.error += unit * (0.5 + error);
  return pt_form_of(steps, scale, &kind);
}

static const pt_form *fixed_point(const pt_form *form, int bits) {
  if (!form || !form->quantized)
    return NULL;
  double magnitude = pt_magnitude(pt_form_range(form));
  return in_units(form, ldexp(magnitude > 0 ? magnitude : 1, -bits));
}

static const pt_form *unbounded(const pt_form *form) {
  if (!form || !is_bounded(form))
    return form;
  const pt_form *single = pt_form_single(form);
  return single ? single : fixed_point(form, FIXED_POINT_BITS);
}

/* A product of fixed-point numbers has too many bits to be summed, or to share a term. */
static const pt_form *shortened(const pt_form *form) {
  for (int i = 0; form && form->lossy && i < form->count; i++)
    if (pt_magnitude(form->terms[i].integer->range) > 0x1p32)
      return fixed_point(form, FIXED_POINT_BITS);
  return form;
}

/* A single form whose integer is ordered as the number is. */
static const pt_form *ascending(const pt_form *form) {
  const pt_form *single = pt_form_single(form);
  if (!single)
    return fixed_point(form, FIXED_POINT_BITS);
  pt_form result = *single;
  pt_form_term *term = &result.terms[0];
  if (pt_known_range(term->scale).low >= 0)
    return single;
  pt_expr *one = pt_like(term->scale, 1);
  pt_expr *sign = pt_select(pt_lt(term->scale, pt_like(one, 0)), pt_neg(one), one);
  term->integer = pt_form_exact(pt_form_of(term->integer, sign, NULL));
  term->scale = pt_known_simplified(pt_unary(PT_OP_ABS, term->scale));
  return term->integer ? pt_form_copy(result) : NULL;
}

const pt_form *pt_form_uniform(const pt_form *form, int bits) {
  const pt_form *exact = ascending(form);
  bool suits = exact && !pt_form_known_variables(exact) &&
               pt_magnitude(exact->terms[0].integer->range) <= ldexp(1, bits);
  return suits ? exact : fixed_point(form, bits);
}

const pt_form *pt_form_with_one_scale(const pt_form *form) {
  form = form->quantized && !form->has_poles ? pt_form_centred(form) : NULL;
  if (!form)
    return NULL;
  pt_form_term term = form->terms[0];
  double steps = pt_magnitude(term.integer->range);
  double unit = ldexp(steps * pt_magnitude(pt_known_range(term.scale)), -FIXED_POINT_BITS);
  if (!(unit > 0 && isfinite(unit)))
    return NULL;
  pt_expr *scale = pt_like(term.scale, unit);
  pt_expr *multiplier = pt_unary(PT_OP_ROUND, pt_div(term.scale, scale));
  pt_form kind = *form;
  kind.whole = false;
  kind.lossy = true;
  kind.error += unit * steps / 2;
  return pt_form_of(pt_form_exact(pt_form_of(term.integer, multiplier, NULL)), scale, &kind);
}

static bool add_term(pt_form *sum, pt_form_term term) {
  for (int i = 0; i < sum->count; i++) {
    pt_form_term *known = &sum->terms[i];
    if (known->integer == term.integer) {
      known->scale = pt_add(known->scale, term.scale);
      return true;
    }
    bool same = known->scale == term.scale;
    if (same || pt_is_number(pt_known_simplified(pt_add(known->scale, term.scale)), 0)) {
      known->integer = pt_exact(same ? PT_OP_ADD : PT_OP_SUB, known->integer, term.integer);
      return true;
    }
  }
  if (sum->count == PT_MAX_FORM_TERMS)
    return false;
  sum->terms[sum->count++] = term;
  return true;
}

const pt_form *pt_form_add(const pt_form *a, const pt_form *b) {
  if (!a || !b)
    return NULL;
  if (a->count == 0 || b->count == 0)
    return b->count == 0 ? pt_form_shifted(a, b->offset) : pt_form_shifted(b, a->offset);
  a = unbounded(a);
  b = unbounded(b);
  if (!a || !b)
    return NULL;
  pt_form sum = *a;
  merge_kinds(&sum, b);
  sum.offset = pt_known_simplified(pt_add(a->offset, b->offset));
  for (int i = 0; i < b->count; i++) {
    if (add_term(&sum, b->terms[i]))
      continue;
    const pt_form *longer = a->count > b->count ? a : b, *single = pt_form_single(longer);
    return pt_form_add(single ? single : fixed_point(longer, FIXED_POINT_BITS - 2),
                       longer == a ? b : a);
  }
  return pt_form_copy(sum);
}

/* A centred form of few enough bits to be multiplied by another. */
static const pt_form *factor(const pt_form *form) {
  const pt_form *centred = pt_form_centred(form);
  if (centred && pt_magnitude(centred->terms[0].integer->range) < ldexp(1, FIXED_POINT_BITS))
    return centred;
  return fixed_point(form, FIXED_POINT_BITS - 1);
}

const pt_form *pt_form_multiply(const pt_form *a, const pt_form *b) {
  if (!a || !b)
    return NULL;
  if (a->count == 0 || b->count == 0)
    return b->count == 0 ? pt_form_scaled(a, b->offset) : pt_form_scaled(b, a->offset);
  a = factor(a);
  b = factor(b);
  if (!a || !b)
    return NULL;
  pt_form kind = *a;
  merge_kinds(&kind, b);
  kind.relative_error = a->relative_error + b->relative_error;
  if (kind.error > 0) {
    double most_a = pt_magnitude(pt_form_range(a)), most_b = pt_magnitude(pt_form_range(b));
    kind.error = a->error * most_b + b->error * most_a +
                 pt_form_error(a, INFINITY) * pt_form_error(b, INFINITY);
  }
  return pt_form_of(pt_exact(PT_OP_MUL, a->terms[0].integer, b->terms[0].integer),
                    pt_mul(a->terms[0].scale, b->terms[0].scale), &kind);
}

/* Its least absolute value, zero apart. */
static double least_divisor(const pt_form *centred) {
  pt_range steps = centred->terms[0].integer->range;
  pt_range scales = pt_known_range(pt_unary(PT_OP_ABS, centred->terms[0].scale));
  return scales.low * fmax(fmax(steps.low, -steps.high), 1);
}

const pt_form *pt_form_divide(const pt_form *a, const pt_form *b) {
  if (!a || !b)
    return NULL;
  if (b->count == 0)
    return pt_form_divided(a, b->offset);
  bool has_signed_zero = b->has_signed_zero;
  a = factor(a);
  b = factor(b);
  if (!a || !b || !a->quantized)
    return NULL;
  pt_expr *dividend = a->terms[0].integer, *divisor = b->terms[0].integer;
  /* The sign of an infinity needs both operands exactly, and a zero that is not -0. */
  bool has_poles = divisor->range.low <= 0 && divisor->range.high >= 0;
  if (has_poles &&
      (a->lossy || b->lossy || has_signed_zero || pt_known_range(b->terms[0].scale).low <= 0))
    return NULL;
  double least = least_divisor(b), of_divisor = b->error / least + b->relative_error;
  if (!(of_divisor < 0.125))
    return NULL;
  /* Even the largest divisor must leave a quotient with bits to spare. */
  int fraction = ilogb(pt_magnitude(divisor->range) + 1) + 10;
  if (ilogb(pt_magnitude(dividend->range) + 1) + fraction > 56)
    return NULL;
  dividend = pt_exact(PT_OP_MUL, dividend, pt_integer(divisor->graph, PT_I64, 1LL << fraction));
  pt_expr *limit = pt_like(dividend, pt_magnitude(dividend->range));
  pt_expr *saturated = pt_select(pt_with(PT_OP_LT, dividend, 0), pt_neg(limit),
                                 pt_select(pt_with(PT_OP_EQ, dividend, 0), dividend, limit));
  pt_expr *quotient = pt_select(pt_with(PT_OP_EQ, divisor, 0), saturated,
                                pt_div(dividend, pt_cast(dividend->type, divisor)));
  pt_expr *scale = pt_div(a->terms[0].scale, b->terms[0].scale);
  scale = pt_mul(scale, pt_like(scale, ldexp(1, -fraction)));
  pt_form kind = {.quantized = true,
                  .lossy = true,
                  .error = pt_magnitude(pt_known_range(scale)) + a->error / least,
                  .relative_error = (a->relative_error + of_divisor) / (1 - of_divisor)};
  const pt_form *finite = pt_form_of(quotient, scale, &kind);
  if (!finite)
    return NULL;
  pt_form result = *finite;
  result.has_poles = has_poles;
  return pt_form_copy(result);
}

/* Keeps a small type where it can, so that a pad or a pool stays on bytes. */
static void give_one_type(pt_expr **a, pt_expr **b) {
  pt_range both = pt_range_hull((*a)->range, (*b)->range);
  pt_expr *model = (*a)->op == PT_OP_CONSTANT ? *b : *a;
  pt_type type = pt_range_fits(both, model->type) ? model->type : pt_type_holding(both);
  *a = pt_cast(type, *a);
  *b = pt_cast(type, *b);
}

/* Puts both numbers on one ascending grid, which it returns, as integers of one type. */
static const pt_form *align(const pt_form *a, const pt_form *b, pt_expr *integers[2]) {
  const pt_form *forms[2] = {a, b};
  for (int i = 0; i < 2; i++) {
    const pt_form *grid = pt_form_single(forms[i]) ? ascending(forms[i]) : NULL;
    integers[1 - i] = pt_form_steps(forms[1 - i], grid);
    if (!grid || !integers[1 - i])
      continue;
    integers[i] = grid->terms[0].integer;
    give_one_type(&integers[i], &integers[1 - i]);
    pt_form result = *grid;
    merge_kinds(&result, forms[1 - i]);
    return pt_form_copy(result);
  }
  if (!a->quantized && !b->quantized)
    return NULL;
  double magnitude = fmax(pt_magnitude(pt_form_range(a)), pt_magnitude(pt_form_range(b)));
  pt_form result = {0};
  double error = 0;
  for (int i = 0; i < 2; i++) {
    pt_form form = *forms[i];
    form.quantized = true;
    const pt_form *grid = in_units(&form, ldexp(magnitude, -FIXED_POINT_BITS));
    if (!grid)
      return NULL;
    result = *grid;
    integers[i] = grid->terms[0].integer;
    error = fmax(error, pt_form_error(grid, INFINITY));
  }
  give_one_type(&integers[0], &integers[1]);
  result.error = error;
  result.relative_error = 0;
  return pt_form_copy(result);
}

static const pt_form *with_integer(const pt_form *single, pt_expr *integer) {
  pt_form result = *single;
  result.terms[0].integer = integer;
  return pt_form_copy(result);
}

static const pt_form *bound(pt_opcode op, const pt_form *form, pt_expr *limit) {
  pt_form result = *form;
  pt_expr **own = op == PT_OP_MAX ? &result.low : &result.high;
  pt_expr **other = op == PT_OP_MAX ? &result.high : &result.low;
  *own = *own ? pt_binary(op, *own, limit) : limit;
  *other = *other ? pt_binary(op, *other, limit) : NULL;
  const pt_form *bounded = pt_form_copy(result);
  const pt_form *single = pt_form_known_variables(bounded) ? NULL : pt_form_single(bounded);
  return single ? single : bounded;
}

const pt_form *pt_form_extreme(pt_opcode op, const pt_form *a, const pt_form *b) {
  if (!a || !b)
    return NULL;
  if (a->count == 0 || b->count == 0)
    return b->count == 0 ? bound(op, a, b->offset) : bound(op, b, a->offset);
  pt_expr *integers[2];
  const pt_form *grid = align(a, b, integers);
  return grid ? with_integer(grid, pt_binary(op, integers[0], integers[1])) : NULL;
}

static pt_expr *select_bound(pt_expr *condition, pt_expr *then, pt_expr *otherwise, double none) {
  pt_expr *open = pt_real(condition->graph, PT_F64, none);
  return then || otherwise ? pt_select(condition, then ? then : open, otherwise ? otherwise : open)
                           : NULL;
}

/* Under a known condition each side keeps its own scales, as the parts of a Concat do. */
static const pt_form *select_parts(pt_expr *condition, const pt_form *a, const pt_form *b) {
  pt_form result = a->count > b->count ? *a : *b;
  merge_kinds(&result, a->count > b->count ? b : a);
  for (int i = 0; i < result.count; i++) {
    pt_form_term nothing = {.integer = pt_like(result.terms[i].integer, 0),
                            .scale = result.terms[i].scale};
    pt_form_term then = i < a->count ? a->terms[i] : nothing;
    pt_form_term otherwise = i < b->count ? b->terms[i] : nothing;
    give_one_type(&then.integer, &otherwise.integer);
    result.terms[i] =
        (pt_form_term){.integer = pt_select(condition, then.integer, otherwise.integer),
                       .scale = pt_select(condition, then.scale, otherwise.scale)};
  }
  result.offset = pt_select(condition, a->offset, b->offset);
  result.low = select_bound(condition, a->low, b->low, -INFINITY);
  result.high = select_bound(condition, a->high, b->high, INFINITY);
  return pt_form_copy(result);
}

/* The phases of a transposed convolution: each is better off carrying its own offset. */
static bool are_sums_of_one_scale(const pt_form *a, const pt_form *b) {
  if (a->count != 1 || b->count != 1 || pt_type_bits(a->terms[0].integer->type) < 32)
    return false;
  pt_expr *ratio = pt_div(a->terms[0].scale, b->terms[0].scale);
  return pt_is_number(pt_known_simplified(ratio), 1) && pt_form_steps(b, pt_form_single(a));
}

const pt_form *pt_form_select(pt_expr *condition, bool is_known, const pt_form *then,
                              const pt_form *otherwise) {
  then = shortened(then);
  otherwise = shortened(otherwise);
  if (!then || !otherwise)
    return NULL;
  if (then->count == 0 && otherwise->count == 0) {
    const pt_form *step =
        pt_form_scaled(pt_form_of(condition, NULL, NULL), pt_sub(then->offset, otherwise->offset));
    return pt_form_shifted(step, otherwise->offset);
  }
  const pt_form *constant = then->count == 0 ? then : otherwise;
  bool on_grid = constant->count == 0 && !constant->offset->variables &&
                 pt_form_steps(constant, pt_form_single(constant == then ? otherwise : then));
  if (is_known && !on_grid && !are_sums_of_one_scale(then, otherwise))
    return select_parts(condition, then, otherwise);
  pt_expr *integers[2];
  const pt_form *grid = align(then, otherwise, integers);
  return grid ? with_integer(grid, pt_select(condition, integers[0], integers[1])) : NULL;
}

/* Moves a scale that varies along a sum into the integer: the weights of an interpolation. */
static bool absorb_scale(pt_form *form, pt_form_term *term) {
  pt_range range = pt_known_range(term->scale);
  double unit = 1;
  if (!range.integral) {
    unit = ldexp(pt_magnitude(range), pt_magnitude(term->integer->range) <= 512 ? -18 : -26);
    form->lossy = true;
    form->whole = false;
    form->error += unit / 2 * pt_magnitude(term->integer->range);
  }
  if (!isfinite(unit) || (form->lossy && !form->quantized))
    return false;
  pt_expr *weight = pt_unary(PT_OP_ROUND, pt_div(term->scale, pt_like(term->scale, unit)));
  *term = (pt_form_term){.integer = pt_form_exact(pt_form_of(term->integer, weight, NULL)),
                         .scale = pt_like(weight, unit)};
  return term->integer != NULL;
}

const pt_form *pt_form_sum(pt_expr *counter, const pt_form *body) {
  body = shortened(unbounded(body));
  if (!body)
    return NULL;
  /* An offset that varies along the sum would have to be summed for every element. */
  const pt_form *centred =
      pt_form_known_variables(body) & counter->variables ? pt_form_centred(body) : NULL;
  pt_form sum = centred ? *centred : *body;
  sum.error = pt_form_error(body, INFINITY);
  sum.relative_error = 0;
  sum.has_signed_zero = false;
  for (int i = 0; i < sum.count; i++) {
    pt_form_term *term = &sum.terms[i];
    if ((term->scale->variables & counter->variables) && !absorb_scale(&sum, term))
      return NULL;
    double most = pt_magnitude(term->integer->range) * (double)(counter->last + 1);
    if (most > 0x1p60)
      return NULL;
    term->integer = pt_reduce(PT_OP_REDUCE_SUM, counter,
                              pt_cast(most <= INT32_MAX ? PT_I32 : PT_I64, term->integer));
  }
  sum.error *= (double)pt_trips(counter);
  sum.offset = pt_known_simplified(pt_reduce(PT_OP_REDUCE_SUM, counter, sum.offset));
  return pt_form_copy(sum);
}

const pt_form *pt_form_reduce(pt_opcode op, pt_expr *counter, pt_expr *condition,
                              const pt_form *body) {
  if (!body)
    return NULL;
  /* Clamping commutes with taking the extreme. */
  pt_form bare = *body;
  bare.low = bare.high = NULL;
  const pt_form *single = ascending(&bare);
  if (!single)
    return NULL;
  pt_form result = *single;
  result.low = body->low;
  result.high = body->high;
  if (pt_form_known_variables(&result) & counter->variables) {
    single = fixed_point(body, FIXED_POINT_BITS);
    if (!single)
      return NULL;
    result = *single;
  }
  pt_expr *integer = result.terms[0].integer;
  int64_t neutral = (int64_t)(op == PT_OP_REDUCE_MAX ? pt_range_least(integer->range)
                                                     : pt_range_most(integer->range));
  integer = pt_select(condition, integer, pt_integer(integer->graph, integer->type, neutral));
  return with_integer(&result, pt_reduce(op, counter, integer));
}
