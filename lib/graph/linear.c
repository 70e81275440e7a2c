#include "graph/linear.h"

#include "graph/construct.h"
#include "graph/match.h"
#include "support/arithmetic.h"

static bool fits_index(int64_t value) { return value >= INT32_MIN && value <= INT32_MAX; }

/* Variables first, by slot, so that the order does not depend on which was made first. */
static bool comes_before(const pt_expr *a, const pt_expr *b) {
  int a_slot = a->op == PT_OP_VARIABLE ? a->slot : PT_SLOT_COUNT;
  int b_slot = b->op == PT_OP_VARIABLE ? b->slot : PT_SLOT_COUNT;
  return a_slot != b_slot ? a_slot < b_slot : a->id < b->id;
}

static bool add_term(pt_linear *form, pt_expr *atom, int64_t scale) {
  int at = 0;
  while (at < form->count && comes_before(form->terms[at].atom, atom))
    at++;
  if (at == form->count || form->terms[at].atom != atom) {
    if (form->count == PT_MAX_TERMS)
      return false;
    for (int i = form->count; i > at; i--)
      form->terms[i] = form->terms[i - 1];
    form->count++;
    form->terms[at] = (pt_term){.atom = atom, .scale = 0};
  }
  form->terms[at].scale += scale;
  int64_t total = form->terms[at].scale;
  if (total == 0) {
    form->count--;
    for (int i = at; i < form->count; i++)
      form->terms[i] = form->terms[i + 1];
  }
  return fits_index(total);
}

/* Adds e * scale. False, with the form spoiled, if it has no room or a number grows too large. */
static bool add_scaled(pt_linear *form, pt_expr *e, int64_t scale) {
  if (!fits_index(scale))
    return false;
  if (e->op == PT_OP_CONSTANT) {
    form->offset += e->constant.i * scale;
    return fits_index(form->offset);
  }
  if (e->op == PT_OP_ADD)
    return add_scaled(form, e->operands[0], scale) && add_scaled(form, e->operands[1], scale);
  if (pt_has_constant(e, PT_OP_MUL))
    return add_scaled(form, e->operands[0], scale * e->operands[1]->constant.i);
  return add_term(form, e, scale);
}

pt_linear pt_linear_form(pt_expr *index) {
  assert(index->type == PT_INDEX);
  pt_linear form = {0};
  if (add_scaled(&form, index, 1))
    return form;
  return (pt_linear){.count = 1, .terms = {{.atom = index, .scale = 1}}};
}

bool pt_linear_step(pt_expr *index, int slot, int64_t *step) {
  pt_linear form = pt_linear_form(index);
  *step = 0;
  for (int i = 0; i < form.count; i++) {
    if (!(form.terms[i].atom->variables >> slot & 1))
      continue;
    if (form.terms[i].atom->op != PT_OP_VARIABLE)
      return false;
    *step += form.terms[i].scale;
  }
  return true;
}

static pt_range form_range(const pt_linear *form) {
  pt_int128 least = form->offset, most = form->offset;
  for (int i = 0; i < form->count; i++) {
    pt_range atom = form->terms[i].atom->range;
    int64_t scale = form->terms[i].scale;
    least += scale * (scale > 0 ? pt_range_least(atom) : pt_range_most(atom));
    most += scale * (scale > 0 ? pt_range_most(atom) : pt_range_least(atom));
  }
  return pt_integer_range(least, most);
}

static pt_expr *build(pt_graph *graph, const pt_linear *form) {
  pt_expr *sum = NULL;
  for (int i = 0; i < form->count; i++) {
    pt_expr *term = form->terms[i].atom;
    if (form->terms[i].scale != 1)
      term = pt_intern_binary(PT_OP_MUL, term, pt_position(graph, form->terms[i].scale));
    sum = sum ? pt_intern_binary(PT_OP_ADD, sum, term) : term;
  }
  if (sum && form->offset == 0)
    return sum;
  pt_expr *offset = pt_position(graph, form->offset);
  return sum ? pt_intern_binary(PT_OP_ADD, sum, offset) : offset;
}

/* The positive constant that `e` divides by with this operation, or 0. */
static int64_t divisor_of(const pt_expr *e, pt_opcode op) {
  return pt_has_constant(e, op) ? pt_max64(e->operands[1]->constant.i, 0) : 0;
}

static int64_t scale_of(const pt_linear *form, const pt_expr *atom) {
  for (int i = 0; i < form->count; i++)
    if (form->terms[i].atom == atom)
      return form->terms[i].scale;
  return 0;
}

/* Turns one (x / d) * d + x % d into x. */
static bool rejoin_quotient(pt_linear *form) {
  for (int i = 0; i < form->count; i++) {
    pt_term term = form->terms[i];
    int64_t divisor = divisor_of(term.atom, PT_OP_REM);
    if (divisor == 0)
      continue;
    pt_expr *whole = term.atom->operands[0], *quotient = pt_with(PT_OP_DIV, whole, divisor);
    pt_linear joined = *form;
    if (scale_of(form, quotient) == term.scale * divisor &&
        add_term(&joined, term.atom, -term.scale) &&
        add_term(&joined, quotient, -term.scale * divisor) &&
        add_scaled(&joined, whole, term.scale)) {
      *form = joined;
      return true;
    }
  }
  return false;
}

static pt_expr *combine(pt_expr *a, int64_t a_scale, pt_expr *b, int64_t b_scale) {
  pt_linear form = {0};
  if (!add_scaled(&form, a, a_scale) || !add_scaled(&form, b, b_scale))
    return NULL;
  while (rejoin_quotient(&form))
    ;
  return build(a->graph, &form);
}

/* form = unit * quotient + rest, where the least rest is in [0, unit). */
static bool split(const pt_linear *form, int64_t unit, pt_linear *quotient, pt_linear *rest) {
  *quotient = *rest = (pt_linear){0};
  for (int i = 0; i < form->count; i++) {
    pt_term term = form->terms[i];
    if (term.scale % unit == 0)
      quotient->terms[quotient->count++] = (pt_term){.atom = term.atom, .scale = term.scale / unit};
    else
      rest->terms[rest->count++] = term;
  }
  rest->offset = form->offset;
  pt_range range = form_range(rest);
  if (!pt_range_fits(range, PT_INDEX))
    return false;
  quotient->offset = pt_floor_div64((int64_t)range.low, unit);
  rest->offset -= quotient->offset * unit;
  return fits_index(rest->offset);
}

/* x / d or x % d for x >= 0 and d > 0. */
static pt_expr *divide(pt_opcode op, pt_expr *x, int64_t divisor) {
  pt_graph *graph = x->graph;
  if (x->range.high < (double)divisor)
    return op == PT_OP_DIV ? pt_position(graph, 0) : x;
  int64_t inner = divisor_of(x, op);
  if (inner != 0 && op == PT_OP_DIV && fits_index(inner * divisor))
    return pt_with(op, x->operands[0], inner * divisor);
  if (inner != 0 && op == PT_OP_REM && inner % divisor == 0 && x->operands[0]->range.low >= 0)
    return pt_with(op, x->operands[0], divisor);

  pt_linear form = pt_linear_form(x), quotient, rest;
  if (split(&form, divisor, &quotient, &rest) && (quotient.count > 0 || quotient.offset != 0)) {
    pt_expr *part = pt_with(op, build(graph, &rest), divisor);
    return op == PT_OP_DIV ? pt_add(build(graph, &quotient), part) : part;
  }
  /* (8 i + j) / 32 is i / 4 when j < 8. */
  for (int i = 0; i < form.count; i++) {
    int64_t unit = pt_gcd64(form.terms[i].scale, divisor);
    if (unit == 1 || unit == divisor || !split(&form, unit, &quotient, &rest) ||
        form_range(&rest).high >= (double)unit)
      continue;
    pt_expr *part = pt_with(op, build(graph, &quotient), divisor / unit);
    return op == PT_OP_DIV ? part : pt_add(pt_with(PT_OP_MUL, part, unit), build(graph, &rest));
  }
  return NULL;
}

/* Comparisons and extremes that the difference of the operands settles. */
static pt_expr *decide(pt_opcode op, pt_expr *a, pt_expr *b) {
  pt_linear difference = {0};
  if (!add_scaled(&difference, a, 1) || !add_scaled(&difference, b, -1))
    return NULL;
  pt_range range = form_range(&difference);
  if (op == PT_OP_MIN || op == PT_OP_MAX) {
    if (range.high > 0 && range.low < 0)
      return NULL;
    return (range.high <= 0) == (op == PT_OP_MIN) ? a : b;
  }
  bool always = range.low == 0 && range.high == 0;
  bool never = range.low > 0 || range.high < 0;
  if (op == PT_OP_LT) {
    always = range.high < 0;
    never = range.low >= 0;
  } else if (op == PT_OP_LE) {
    always = range.high <= 0;
    never = range.low > 0;
  }
  return always || never ? pt_integer(a->graph, PT_BOOL, always) : NULL;
}

pt_expr *pt_linear_simplify(pt_opcode op, pt_expr *a, pt_expr *b) {
  bool by_constant = b->op == PT_OP_CONSTANT;
  switch (op) {
  case PT_OP_ADD:
    return combine(a, 1, b, 1);
  case PT_OP_SUB:
    return combine(a, 1, b, -1);
  case PT_OP_MUL:
    return by_constant ? combine(a, b->constant.i, b, 0) : NULL;
  case PT_OP_DIV:
  case PT_OP_REM:
    return by_constant && b->constant.i > 0 && a->range.low >= 0 ? divide(op, a, b->constant.i)
                                                                 : NULL;
  case PT_OP_MIN:
  case PT_OP_MAX:
  case PT_OP_EQ:
  case PT_OP_LT:
  case PT_OP_LE:
    return pt_never_wraps(a) && pt_never_wraps(b) ? decide(op, a, b) : NULL;
  default:
    return NULL;
  }
}

bool pt_runs_along_last(pt_index index, int slot) {
  for (int dim = 0; dim < index.rank; dim++) {
    int64_t step;
    if (!pt_linear_step(index.at[dim], slot, &step) || step != (dim == index.rank - 1 ? 1 : 0))
      return false;
  }
  return index.rank > 0;
}
