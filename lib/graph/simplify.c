/* Identities that change no value, nor the sign of a zero. A constant operand is on the right
 * wherever the operation commutes. */
#include "graph/construct.h"
#include "graph/linear.h"
#include "graph/match.h"
#include "graph/operation.h"

#include <math.h>

static bool may_be_negative_zero(const pt_expr *e) {
  if (!pt_type_is_float(e->type) || e->range.low > 0 || e->range.high < 0 || e->op == PT_OP_ABS)
    return false;
  if (e->op == PT_OP_CAST)
    return pt_type_is_float(e->operands[0]->type);
  if (pt_has_constant(e, PT_OP_SUB) && !pt_is_number(e->operands[1], 0))
    return false;
  const pt_expr *term = pt_has_constant(e, PT_OP_ADD) ? e->operands[1] : e;
  return term->op != PT_OP_CONSTANT || (term->constant.f == 0 && signbit(term->constant.f));
}

/* For a reader that cannot tell -0 from 0. */
static pt_expr *without_added_zero(pt_expr *e) {
  if (!pt_type_is_float(e->type))
    return e;
  if (pt_has_constant(e, PT_OP_ADD) && pt_is_number(e->operands[1], 0))
    return e->operands[0];
  if (e->op != PT_OP_ROUND && e->op != PT_OP_FLOOR && !pt_is_clamp(e))
    return e;
  pt_expr *operands[] = {without_added_zero(e->operands[0]), e->operands[1]};
  return operands[0] == e->operands[0] ? e : pt_rebuild(e, operands);
}

pt_expr *pt_simplify_unary(pt_opcode op, pt_expr *x) {
  if (op == PT_OP_NEG && x->type == PT_INDEX)
    return pt_with(PT_OP_MUL, x, -1);
  if ((op == PT_OP_NEG || op == PT_OP_NOT) && x->op == op)
    return x->operands[0];
  if ((op == PT_OP_FLOOR || op == PT_OP_ROUND) && x->range.integral)
    return x;
  return op == PT_OP_ABS && x->range.low >= 0 && !may_be_negative_zero(x) ? x : NULL;
}

/* Whether `e` is the constant that leaves every operand of this MIN or MAX as it is. */
static bool is_outermost(pt_opcode op, const pt_expr *e) {
  if (e->op != PT_OP_CONSTANT)
    return false;
  if (pt_type_is_float(e->type))
    return e->constant.f == (op == PT_OP_MIN ? INFINITY : -INFINITY);
  pt_range all = pt_type_range(e->type);
  return op == PT_OP_MIN ? pt_range_is_at_most(all, e->range) : pt_range_is_at_most(e->range, all);
}

static bool is_right_identity(pt_opcode op, const pt_expr *a, const pt_expr *b) {
  switch (op) {
  case PT_OP_ADD:
  case PT_OP_SUB:
    /* -0 + 0 is 0. */
    return pt_is_number(b, 0) &&
           (!may_be_negative_zero(a) || may_be_negative_zero(b) == (op == PT_OP_ADD));
  case PT_OP_OR:
  case PT_OP_XOR:
  case PT_OP_SHL:
  case PT_OP_SHR:
    return pt_is_number(b, 0);
  case PT_OP_MUL:
  case PT_OP_DIV:
  case PT_OP_POW:
    return pt_is_number(b, 1);
  case PT_OP_AND:
    return pt_type_is_signed(b->type) ? pt_is_number(b, -1) : is_outermost(PT_OP_MIN, b);
  case PT_OP_MIN:
  case PT_OP_MAX:
    return is_outermost(op, b);
  default:
    return false;
  }
}

static pt_expr *simplify_extreme(pt_opcode op, pt_expr *a, pt_expr *b) {
  if (a == b)
    return a;
  if (pt_range_is_finite(a->range) && pt_range_is_finite(b->range)) {
    if (pt_range_is_at_most(a->range, b->range))
      return op == PT_OP_MIN ? a : b;
    if (pt_range_is_at_most(b->range, a->range))
      return op == PT_OP_MIN ? b : a;
  }
  return NULL;
}

/* (x op c) op d is x op (c op d). */
static pt_expr *merge_constants(pt_opcode op, pt_expr *a, pt_expr *b) {
  if (!pt_has_constant(a, op) || b->op != PT_OP_CONSTANT)
    return NULL;
  bool exact = op == PT_OP_MIN || op == PT_OP_MAX ||
               (!pt_type_is_float(a->type) && (op == PT_OP_ADD || op == PT_OP_MUL));
  return exact ? pt_binary(op, a->operands[0], pt_binary(op, a->operands[1], b)) : NULL;
}

pt_expr *pt_simplify_binary(pt_opcode op, pt_expr *a, pt_expr *b) {
  if (is_right_identity(op, a, b))
    return a;
  if (pt_is_comparison(op) && (without_added_zero(a) != a || without_added_zero(b) != b))
    return pt_binary(op, without_added_zero(a), without_added_zero(b));
  pt_expr *simpler = NULL;
  if (op == PT_OP_MIN || op == PT_OP_MAX)
    simpler = simplify_extreme(op, a, b);
  if (!simpler && a->type == PT_INDEX)
    simpler = pt_linear_simplify(op, a, b);
  if (simpler)
    return simpler;

  if ((op == PT_OP_AND || op == PT_OP_OR) && a == b)
    return a;
  if (op == PT_OP_POW && pt_is_number(b, 2))
    return pt_mul(a, a);
  if (op == PT_OP_SUB && b->op == PT_OP_CONSTANT && !pt_type_is_float(a->type) &&
      pt_type_is_signed(a->type) && !is_outermost(PT_OP_MAX, b))
    return pt_add(a, pt_neg(b));
  return merge_constants(op, a, b);
}

/* Whether this cast leaves every value as it was. */
static bool is_exact_cast(const pt_expr *cast) {
  const pt_expr *x = cast->operands[0];
  if (!pt_type_is_float(cast->type))
    return x->range.integral && pt_range_fits(x->range, cast->type);
  if (pt_type_is_float(x->type))
    return pt_type_bits(cast->type) > pt_type_bits(x->type);
  double exact_up_to = 0x1p8; /* in bf16, and so in f16 */
  if (cast->type == PT_F32)
    exact_up_to = 0x1p24;
  if (cast->type == PT_F64)
    exact_up_to = 0x1p53;
  return pt_magnitude(x->range) <= exact_up_to;
}

pt_expr *pt_simplify_cast(pt_type type, pt_expr *x) {
  if (!pt_type_is_float(type) && without_added_zero(x) != x)
    return pt_cast(type, without_added_zero(x));
  if (x->op != PT_OP_CAST || !is_exact_cast(x))
    return NULL;
  pt_expr *inner = x->operands[0];
  bool inner_is_float = pt_type_is_float(inner->type);
  /* A half float is always read through f32. */
  if (pt_type_is_half(inner->type) && type != inner->type)
    return NULL;
  /* An integer has one zero. */
  if (pt_type_is_float(type) && !pt_type_is_float(x->type) && may_be_negative_zero(inner))
    return NULL;
  /* From a float an integer saturates, and from an integer it wraps. */
  if (!pt_type_is_float(type) && inner_is_float != pt_type_is_float(x->type) &&
      !pt_range_fits(inner->range, type))
    return NULL;
  return pt_cast(type, inner);
}
