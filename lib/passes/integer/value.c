#include "passes/integer/value.h"

#include "elementary/parts.h"
#include "graph/match.h"
#include "graph/operation.h"
#include "ops/quantized.h"
#include "passes/integer/comparison.h"
#include "passes/integer/known.h"

enum { MAX_FUNCTION_DEPTH = 128 }; /* of a curve; it bounds the time to sample and to prove one */

/* In steps of a quantizer. The other half is left for its multipliers, and for the rounding of the
 * reference's floats. */
static const double largest_error = 0.5;

typedef struct {
  const pt_node *node;
  const pt_map *tensors;
  pt_map values;
} rule_analysis;

static const pt_value *visit(rule_analysis *a, pt_expr *e);

pt_value pt_value_of_form(const pt_form *form, pt_type type) {
  if (!form)
    return (pt_value){0};
  return (pt_value){.form = form, .curve = {form, pt_curve_variable(form->offset->graph, type)}};
}

const pt_form *pt_form_in_float(const pt_form *form, pt_type type) {
  if (!form || form->offset->graph->has_exact_floats ||
      (form->roundings == 0 && pt_form_fits(form, type)))
    return form;
  pt_form rounded = *form;
  rounded.roundings++;
  if (!form->quantized) {
    int bits = pt_format_of(type).fraction + 1;
    rounded.relative_error += ldexp(1, -bits);
    rounded.lossy |= form->whole && pt_magnitude(pt_form_range(form)) > ldexp(1, bits);
  }
  return pt_form_copy(rounded);
}

const pt_form *pt_value_form(const pt_value *value) {
  if (value->is_known)
    return pt_form_known(value->expr);
  return value->form ? value->form : pt_curve_form(value->curve);
}

static bool is_float(const pt_expr *e) { return pt_type_is_float(e->type); }

/* For one entry a channel, a table of scaled numbers is best. More stay the integers they are. */
static bool is_read_as_integers(const rule_analysis *a, const pt_expr *load) {
  const pt_role *role = &a->node->role;
  if (role->kind == PT_ROLE_DEQUANTIZE && role->input == load->tensor)
    return true;
  if (!pt_map_get(a->tensors, load->tensor))
    return false;
  return a->node->output->is_constant || load->variables >> PT_SLOT_COUNTER ||
         __builtin_popcount(load->variables) > 1;
}

static bool is_known(rule_analysis *a, pt_expr *e) {
  bool known = e->op != PT_OP_LOAD || (e->tensor->is_constant && !is_read_as_integers(a, e));
  for (int i = 0; e->loads && i < e->operand_count; i++)
    known &= visit(a, e->operands[i])->is_known;
  return known;
}

static const pt_form *in_this_node(const rule_analysis *a, const pt_form *form) {
  pt_role_kind role = a->node->role.kind;
  if (!form || !pt_is_conversion(role))
    return form;
  pt_form quantized = *form;
  quantized.quantized = true;
  return pt_form_copy(quantized);
}

/* A scale that varies along an axis cannot follow an index that is computed at run time. */
static bool can_follow(const pt_form *stored, uint32_t unknown_axes) {
  return stored && !(pt_form_known_variables(stored) & unknown_axes);
}

static const pt_form *load_form(const rule_analysis *a, const pt_form *stored, pt_index index,
                                uint32_t unknown_axes) {
  return can_follow(stored, unknown_axes) ? in_this_node(a, pt_form_at(stored, index)) : NULL;
}

static pt_value load_value(rule_analysis *a, pt_expr *load) {
  const pt_value *stored = pt_map_get(a->tensors, load->tensor);
  if (!stored)
    return (pt_value){0};
  pt_index index = {.rank = load->operand_count};
  uint32_t unknown_axes = 0;
  for (int i = 0; i < index.rank; i++) {
    const pt_value *position = visit(a, load->operands[i]);
    index.at[i] = position->expr;
    if (!position->is_known)
      unknown_axes |= UINT32_C(1) << i;
  }
  if (stored->form && !can_follow(stored->form, unknown_axes))
    return pt_value_of_form(load_form(a, pt_form_with_one_scale(stored->form), index, unknown_axes),
                            load->type);
  pt_value value = {.curve.function = stored->curve.function};
  value.form = load_form(a, stored->form, index, unknown_axes);
  value.curve.argument = load_form(a, stored->curve.argument, index, unknown_axes);
  return value;
}

/* Takes a zero point out of the integer, so that the term is the stored element itself. */
static const pt_form *integer_form(rule_analysis *a, pt_expr *e) {
  pt_expr *x = e->operands[0], *y = e->operands[1];
  if (pt_is_lossless_cast(e))
    return integer_form(a, x);
  if ((e->op == PT_OP_ADD || e->op == PT_OP_SUB) && visit(a, y)->is_known) {
    pt_expr *exact = pt_exact(e->op, x, y), *offset = pt_cast(PT_F64, y);
    if (pt_magnitude(exact->range) < 0x1p53 && pt_range_fits(exact->range, e->type))
      return pt_form_shifted(integer_form(a, x), e->op == PT_OP_ADD ? offset : pt_neg(offset));
  }
  return pt_form_of(visit(a, e)->expr, NULL, NULL);
}

/* `e` as a function of the one number that all its operands are functions of. */
static pt_curve extend_curve(rule_analysis *a, pt_expr *e) {
  pt_curve curve = {0};
  pt_expr *operands[PT_MAX_RANK];
  for (int i = 0; i < e->operand_count; i++) {
    const pt_value *operand = visit(a, e->operands[i]);
    if (operand->is_known)
      continue;
    const pt_form *argument = operand->curve.argument;
    if (!argument || (curve.argument && !pt_form_equal(curve.argument, argument)))
      return (pt_curve){0};
    curve.argument = argument;
    operands[i] = operand->curve.function;
  }
  for (int i = 0; i < e->operand_count; i++) {
    if (!visit(a, e->operands[i])->is_known)
      continue;
    operands[i] = pt_known_simplified(e->operands[i]);
    if (operands[i]->op != PT_OP_CONSTANT)
      return (pt_curve){0};
  }
  curve.function = pt_rebuild(e, operands);
  return curve.function->depth <= MAX_FUNCTION_DEPTH ? curve : (pt_curve){0};
}

/* Only a quantizer may be a step off. Elsewhere a whole number must not come out just below itself,
 * and be rounded down. */
static pt_expr *round_exactly(const pt_value *value, pt_rounding_mode rounding, pt_range clip) {
  bool is_small = pt_curve_is_small(value->curve);
  pt_expr *result = NULL;
  if (value->form && (value->form->whole || (value->form->quantized && !is_small)) &&
      !value->form->lossy && value->form->roundings == 0) {
    pt_form exact = *value->form;
    exact.whole = true;
    exact.quantized = false;
    result = pt_form_round(&exact, rounding, clip);
  }
  return result || !is_small ? result : pt_curve_round(value->curve, rounding, clip, 0);
}

static pt_expr *round_value(const rule_analysis *a, const pt_value *value,
                            pt_rounding_mode rounding, pt_range clip) {
  if (a->node->role.kind != PT_ROLE_QUANTIZE)
    return round_exactly(value, rounding, clip);
  const pt_form *form = value->form;
  pt_expr *result = NULL;
  if (form && pt_form_error(form, pt_magnitude(clip) + 1) <= largest_error &&
      (form->whole || !pt_curve_is_small(value->curve)))
    result = pt_form_round(form, rounding, clip);
  return result ? result : pt_curve_round(value->curve, rounding, clip, largest_error);
}

static pt_value negated(const pt_value *value) {
  pt_value result = {.form = pt_form_negated(value->form), .curve = value->curve};
  if (result.curve.argument)
    result.curve.function = pt_neg(result.curve.function);
  return result;
}

static pt_expr *truncate_value(const rule_analysis *a, const pt_value *value, pt_range clip) {
  pt_expr *down = round_value(a, value, PT_ROUND_DOWN, clip);
  if (!down || down->range.low >= 0 || (value->form && pt_form_exact(value->form)))
    return down;
  pt_value opposite = negated(value);
  pt_expr *up = round_value(a, &opposite, PT_ROUND_DOWN, pt_whole_range(0, -clip.low));
  return up ? pt_exact(PT_OP_SUB, pt_exact(PT_OP_MAX, down, pt_like(down, 0)), up) : NULL;
}

static pt_rounding_mode rounding_of(const pt_expr *e) {
  return e->op == PT_OP_FLOOR ? PT_ROUND_DOWN : PT_ROUND_TO_EVEN;
}

/* Clamps that the float's range made idle are gone, so an approximation must keep to that range. */
static pt_range tightened(pt_range clip, const pt_expr *rounded, const pt_value *real) {
  if (real->form && real->form->whole && !real->form->lossy)
    return clip;
  return (pt_range){.low = fmin(fmax(rounded->range.low, clip.low), clip.high),
                    .high = fmax(fmin(rounded->range.high, clip.high), clip.low),
                    .integral = clip.integral};
}

/* A cast from a float, of which only the values in the clip range need be told apart. */
static pt_expr *cast_to_integer(rule_analysis *a, pt_expr *cast, pt_range clip) {
  pt_expr *x = cast->operands[0];
  pt_range limits = pt_type_range(cast->type);
  clip = pt_whole_range(fmax(clip.low, limits.low), fmin(clip.high, limits.high));
  bool is_rounded = x->op == PT_OP_ROUND || x->op == PT_OP_FLOOR;
  const pt_value *real = visit(a, is_rounded ? x->operands[0] : x);
  clip = tightened(clip, cast, real);
  pt_expr *result;
  if (is_rounded)
    result = round_value(a, real, rounding_of(x), clip);
  else if (x->range.integral)
    result = round_value(a, real, PT_ROUND_TO_EVEN, clip);
  else
    result = truncate_value(a, real, clip);
  return result ? pt_cast(cast->type, result) : cast;
}

/* `e`, wherever its value lies in the clip range; elsewhere a value on the same side. */
static pt_expr *within(rule_analysis *a, pt_expr *e, pt_range clip) {
  pt_expr *x = e->operands[0], *y = e->operands[1];
  if (e->op == PT_OP_CAST && is_float(x) && e->type != PT_BOOL && x->loads)
    return cast_to_integer(a, e, clip);
  if ((e->op != PT_OP_MIN && e->op != PT_OP_MAX) || !visit(a, y)->is_known)
    return visit(a, e)->expr;
  if (e->op == PT_OP_MIN)
    clip.high = fmax(clip.low, fmin(clip.high, y->range.high));
  else
    clip.low = fmin(clip.high, fmax(clip.low, y->range.low));
  return pt_binary(e->op, within(a, x, clip), y);
}

static pt_expr *compare(rule_analysis *a, pt_expr *e, pt_curve curve) {
  const pt_value *left = visit(a, e->operands[0]), *right = visit(a, e->operands[1]);
  bool has_forms = (left->is_known || left->form) && (right->is_known || right->form);
  pt_expr *result = NULL;
  if (pt_curve_is_small(curve)) {
    result = pt_cast(PT_BOOL, pt_curve_round(curve, PT_ROUND_DOWN, PT_ANY_VALUE, 0));
  } else if (has_forms) {
    const pt_form *x = pt_value_form(left), *y = pt_value_form(right);
    if (pt_forms_are_comparable(x, y, a->node->role.kind == PT_ROLE_QUANTIZE))
      result = pt_compare_forms(e->op, x, y);
  }
  return result ? result : e;
}

static pt_value integer_value(rule_analysis *a, pt_expr *e) {
  pt_value value = {.expr = e};
  if (e->type == PT_BOOL && e->op != PT_OP_LOAD && !pt_is_reduction(e))
    value.curve = extend_curve(a, e);
  pt_expr *x = e->operands[0];
  if (e->operand_count > 0 && is_float(x)) {
    if (e->op == PT_OP_CAST && e->type != PT_BOOL)
      value.expr = cast_to_integer(a, e, PT_ANY_VALUE);
    else if (pt_is_comparison(e->op))
      value.expr = compare(a, e, value.curve);
    return value;
  }
  if ((e->op == PT_OP_MIN || e->op == PT_OP_MAX) && visit(a, e->operands[1])->is_known) {
    value.expr = within(a, e, PT_ANY_VALUE);
    return value;
  }
  pt_expr *operands[PT_MAX_RANK];
  for (int i = 0; i < e->operand_count; i++)
    operands[i] = visit(a, e->operands[i])->expr;
  value.expr = pt_rebuild(e, operands);
  return value;
}

static const pt_form *without_poles(const pt_form *form) {
  return form && form->has_poles ? NULL : form;
}

/* A pool's body chooses the identity wherever a tap lies outside. */
static const pt_form *reduce_extreme(rule_analysis *a, pt_expr *e) {
  pt_expr *body = e->operands[1], *condition = pt_integer(e->graph, PT_BOOL, true);
  pt_expr *identity = pt_reduction_identity(e->graph, e->op, e->type);
  while (body->op == PT_OP_SELECT && body->operands[2] == identity) {
    condition = pt_and(condition, visit(a, body->operands[0])->expr);
    body = body->operands[1];
  }
  return pt_form_reduce(e->op, e->operands[0], condition,
                        without_poles(pt_value_form(visit(a, body))));
}

static const pt_form *cast_form(const pt_expr *cast, const pt_form *form) {
  bool widens = pt_type_bits(cast->type) > pt_type_bits(cast->operands[0]->type);
  return form && (widens || form->quantized) ? form : NULL;
}

/* A rectifier makes no jump at zero, so an approximate sign will do: next to zero, each side is
 * within the errors of both from the other. */
static const pt_form *select_form(rule_analysis *a, pt_expr *e, const pt_form *x,
                                  const pt_form *y) {
  pt_expr *sign = e->operands[0];
  const pt_value *condition = visit(a, sign);
  if (condition->is_known || condition->expr != sign || !pt_is_rectifier(e) || !x || !y)
    return pt_form_select(condition->expr, condition->is_known, x, y);
  const pt_form *left = pt_value_form(visit(a, sign->operands[0]));
  const pt_form *right = pt_value_form(visit(a, sign->operands[1]));
  pt_expr *nearly = left && right ? pt_compare_forms(sign->op, left, right) : NULL;
  const pt_form *chosen = pt_form_select(nearly ? nearly : sign, false, x, y);
  if (!chosen || !nearly)
    return chosen;
  pt_form result = *chosen;
  result.error += pt_form_error(x, 0) + pt_form_error(y, 0);
  return pt_form_copy(result);
}

/* Where the choice cannot be exact, that of a rectifier has a cheaper form. */
static const pt_form *choice_form(rule_analysis *a, pt_expr *e, const pt_form *then,
                                  const pt_form *otherwise) {
  const pt_form *chosen = select_form(a, e, then, otherwise);
  if (!chosen || !chosen->lossy || !pt_is_rectifier(e))
    return chosen;
  pt_expr *const *compared = e->operands[0]->operands;
  bool tests_positive = pt_is_number(compared[0], 0);
  const pt_form *x = visit(a, compared[tests_positive ? 1 : 0])->form, *cheaper = NULL;
  if (x)
    cheaper = tests_positive ? pt_form_rectified(x, otherwise, then)
                             : pt_form_rectified(x, then, otherwise);
  return cheaper ? cheaper : chosen;
}

/* Whether an operation on these forms is more than scaling, shifting or bounding one of them. */
static bool loses_poles(const pt_expr *e, const pt_form *x, const pt_form *y) {
  if ((!x->has_poles && !y->has_poles) || e->op == PT_OP_NEG || e->op == PT_OP_CAST)
    return false;
  const pt_form *other = x->has_poles ? y : x;
  return other->count > 0 || e->op == PT_OP_SELECT || (e->op == PT_OP_DIV && y->has_poles);
}

static const pt_form *combine_forms(rule_analysis *a, pt_expr *e, const pt_form *x,
                                    const pt_form *y) {
  switch (e->op) {
  case PT_OP_CAST:
    return cast_form(e, x);
  case PT_OP_NEG:
    return pt_form_negated(x);
  case PT_OP_ABS:
    return pt_form_extreme(PT_OP_MAX, x, pt_form_negated(x));
  case PT_OP_ADD:
    return pt_form_add(x, y);
  case PT_OP_SUB:
    return pt_form_add(x, pt_form_negated(y));
  case PT_OP_MUL:
    return pt_form_multiply(x, y);
  case PT_OP_DIV:
    return pt_form_divide(x, y);
  case PT_OP_MIN:
  case PT_OP_MAX:
    return pt_form_extreme(e->op, x, y);
  case PT_OP_SELECT:
    return choice_form(a, e, x, y);
  case PT_OP_SQRT:
    return pt_curve_is_small(visit(a, e->operands[0])->curve) ? NULL : pt_form_square_root(x);
  default:
    return NULL;
  }
}

static bool is_positive_number(const pt_form *form) {
  return form->count == 0 && pt_known_range(form->offset).low > 0;
}

static bool may_give_negative_zero(const pt_expr *e, const pt_form *x, const pt_form *y) {
  switch (e->op) {
  case PT_OP_ABS:
    return false;
  case PT_OP_NEG:
    return true;
  case PT_OP_ADD:
    return x->has_signed_zero && y->has_signed_zero;
  case PT_OP_SUB:
    return x->has_signed_zero;
  case PT_OP_MUL:
  case PT_OP_DIV:
    return x->has_signed_zero || y->has_signed_zero ||
           !(is_positive_number(x) || is_positive_number(y));
  default:
    return x->has_signed_zero || y->has_signed_zero;
  }
}

/* While a curve lasts, no operand is turned into a table: one table will do for the whole. */
static const pt_form *arithmetic_form(rule_analysis *a, pt_expr *e, bool has_curve) {
  int first = e->op == PT_OP_SELECT ? 1 : 0;
  for (int i = first; i < e->operand_count; i++) {
    const pt_value *operand = visit(a, e->operands[i]);
    if (!operand->is_known && !operand->form && (has_curve || !operand->curve.argument))
      return NULL;
  }
  const pt_form *x = pt_value_form(visit(a, e->operands[first]));
  const pt_form *y = x ? pt_value_form(visit(a, e->operands[e->operand_count - 1])) : NULL;
  const pt_form *form = !x || !y || loses_poles(e, x, y) ? NULL : combine_forms(a, e, x, y);
  if (!form)
    return NULL;
  pt_form result = *form;
  result.roundings = (int)fmax(x->roundings, y->roundings);
  result.has_signed_zero = may_give_negative_zero(e, x, y);
  form = pt_form_copy(result);
  bool rounds = e->op == PT_OP_CAST || (e->op >= PT_OP_ADD && e->op <= PT_OP_DIV);
  return rounds ? pt_form_in_float(form, e->type) : form;
}

static const pt_form *rounded_form(rule_analysis *a, pt_expr *e) {
  const pt_value *operand = visit(a, e->operands[0]);
  const pt_form *model = operand->form ? operand->form : operand->curve.argument;
  if (!model)
    return NULL;
  pt_form kind = {.whole = true, .quantized = model->quantized};
  pt_range clip = model->quantized ? tightened(PT_ANY_VALUE, e, operand) : PT_ANY_VALUE;
  /* What is rounded to zero from below keeps its sign. */
  kind.has_signed_zero = e->op == PT_OP_ROUND || model->has_signed_zero;
  return pt_form_of(round_value(a, operand, rounding_of(e), clip), NULL, &kind);
}

static const pt_form *reduction_form(rule_analysis *a, pt_expr *e) {
  if (e->op != PT_OP_REDUCE_SUM)
    return reduce_extreme(a, e);
  const pt_form *body = without_poles(pt_value_form(visit(a, e->operands[1])));
  return pt_form_in_float(pt_form_sum(e->operands[0], body), e->type);
}

static pt_value float_value(rule_analysis *a, pt_expr *e) {
  if (e->op == PT_OP_LOAD)
    return load_value(a, e);
  if (e->op == PT_OP_CAST && !is_float(e->operands[0])) {
    pt_value value = pt_value_of_form(in_this_node(a, integer_form(a, e->operands[0])), e->type);
    value.form = pt_type_bits(e->type) >= 32 ? value.form : cast_form(e, value.form);
    value.form = pt_form_in_float(value.form, e->type);
    return value;
  }
  pt_value value = {0};
  if (pt_is_reduction(e) && e->op != PT_OP_REDUCE_PRODUCT) {
    value.form = reduction_form(a, e);
  } else if (e->op != PT_OP_REDUCE_PRODUCT && e->op != PT_OP_BITCAST) {
    value.curve = extend_curve(a, e);
    value.form = e->op == PT_OP_FLOOR || e->op == PT_OP_ROUND
                     ? rounded_form(a, e)
                     : arithmetic_form(a, e, value.curve.argument != NULL);
  }
  return value.curve.argument ? value : pt_value_of_form(value.form, e->type);
}

static const pt_value *visit(rule_analysis *a, pt_expr *e) {
  pt_value *value = pt_map_get(&a->values, e);
  if (value)
    return value;
  value = PT_NEW(e->graph->ctx, pt_value);
  if (is_known(a, e))
    value->is_known = true;
  else
    *value = is_float(e) ? float_value(a, e) : integer_value(a, e);
  if (!value->expr)
    value->expr = e;
  pt_map_put(e->graph->ctx, &a->values, e, value);
  return value;
}

pt_value pt_analyse_rule(const pt_node *node, const pt_map *tensors) {
  rule_analysis a = {.node = node, .tensors = tensors};
  pt_value value = *visit(&a, node->value);
  pt_map_clear(node->output->graph->ctx, &a.values);
  return value;
}
