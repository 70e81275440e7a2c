#include "graph/match.h"

bool pt_has_constant(const pt_expr *e, pt_opcode op) {
  return e->op == op && e->operands[1]->op == PT_OP_CONSTANT;
}

bool pt_is_clamp(const pt_expr *e) {
  return pt_has_constant(e, PT_OP_MIN) || pt_has_constant(e, PT_OP_MAX);
}

bool pt_is_lossless_cast(const pt_expr *e) {
  return e->op == PT_OP_CAST && !pt_type_is_float(e->type) &&
         !pt_type_is_float(e->operands[0]->type) && pt_range_fits(e->operands[0]->range, e->type);
}

pt_expr *pt_without_lossless_casts(pt_expr *e) {
  while (pt_is_lossless_cast(e))
    e = e->operands[0];
  return e;
}

bool pt_never_wraps(const pt_expr *e) {
  pt_range all = pt_type_range(e->type);
  return pt_range_least(e->range) > pt_range_least(all) ||
         pt_range_most(e->range) < pt_range_most(all);
}

static bool vanishes_with(const pt_expr *e, const pt_expr *x, int depth) {
  if (e == x || pt_is_number(e, 0))
    return true;
  if (depth == 0)
    return false;
  if (e->op == PT_OP_MUL)
    return vanishes_with(e->operands[0], x, depth - 1) ||
           vanishes_with(e->operands[1], x, depth - 1);
  return (e->op == PT_OP_NEG || e->op == PT_OP_EXPM1 || pt_has_constant(e, PT_OP_DIV)) &&
         vanishes_with(e->operands[0], x, depth - 1);
}

bool pt_is_rectifier(const pt_expr *e) {
  enum { DEPTH = 4 };
  const pt_expr *sign = e->operands[0];
  if (e->op != PT_OP_SELECT || (sign->op != PT_OP_LT && sign->op != PT_OP_LE))
    return false;
  int side = pt_is_number(sign->operands[0], 0) ? 1 : 0;
  const pt_expr *x = sign->operands[side];
  return pt_type_is_float(x->type) && pt_is_number(sign->operands[1 - side], 0) &&
         vanishes_with(e->operands[1], x, DEPTH) && vanishes_with(e->operands[2], x, DEPTH);
}

bool pt_is_lookup(pt_index index, uint32_t varying) {
  for (int dim = 0; dim < index.rank; dim++) {
    const pt_expr *at = index.at[dim];
    if (at->variables & varying && !at->loads && !(at->variables >> PT_SLOT_SUM))
      return false;
  }
  return true;
}
