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
  return e->range.low > all.low || e->range.high < all.high;
}

bool pt_is_lookup(pt_index index, uint32_t varying) {
  for (int dim = 0; dim < index.rank; dim++) {
    const pt_expr *at = index.at[dim];
    if (at->variables & varying && !at->loads && !(at->variables >> PT_SLOT_SUM))
      return false;
  }
  return true;
}
