#include "passes/integer/score_masks.h"

#include "graph/match.h"
#include "graph/traverse.h"
#include "ops/reduction.h"
#include "passes/fusion/masks.h"
#include "passes/fusion/reindex.h"
#include "passes/integer/known.h"
#include "passes/integer/rows.h"

enum {
  DEEPEST_LEVEL = 1 << 20, /* integers are clamped to this, so that sums of them fit a word */
  INFINITE_LEVEL = -2 * DEEPEST_LEVEL, /* of -inf */
  MAX_DEPTH = 8,                       /* of the choices that are looked into */
};

static pt_expr *level_number(const pt_expr *like, int64_t level) {
  return pt_integer(like->graph, PT_I32, level);
}

/* A float that is an integer plus a constant, as that integer; or NULL. */
static pt_expr *as_integer(pt_expr *e, int depth) {
  e = pt_rule_behind(e);
  if (e->op == PT_OP_CONSTANT)
    return e->range.integral && fabs(e->constant.f) <= DEEPEST_LEVEL ? pt_cast(PT_I32, e) : NULL;
  if (e->op == PT_OP_CAST && !pt_type_is_float(e->operands[0]->type)) {
    pt_expr *x = pt_wide(e->operands[0]);
    return pt_cast(PT_I32, pt_clamp(x, pt_like(x, -DEEPEST_LEVEL), pt_like(x, DEEPEST_LEVEL)));
  }
  if ((e->op != PT_OP_ADD && e->op != PT_OP_SUB) || depth == 0)
    return NULL;
  pt_expr *a = as_integer(e->operands[0], 0), *b = as_integer(e->operands[1], 0);
  return a && b ? pt_binary(e->op, a, b) : NULL;
}

/* All finite masks must be made of one number. */
static bool takes_unit(pt_score_mask *mask, double unit) {
  if (isinf(mask->unit))
    mask->unit = unit;
  return unit > 0 && (isinf(unit) || unit == mask->unit);
}

static pt_expr *level_of_constant(pt_score_mask *mask, pt_expr *e) {
  const pt_domain *domain = pt_domain_of(e->graph, &e, 1);
  if (!domain)
    return NULL;
  double *values = pt_known_values(domain, e);
  bool is_mask = true;
  for (int64_t i = 0; i < domain->size && is_mask; i++)
    is_mask = values[i] == 0 || takes_unit(mask, -values[i]);
  pt_free(e->graph->ctx, values);
  if (!is_mask)
    return NULL;
  pt_expr *is_open = pt_with(PT_OP_EQ, e, 0), *is_infinite = pt_eq(e, pt_like(e, -INFINITY));
  return pt_select(is_open, level_number(e, 0),
                   pt_select(is_infinite, level_number(e, INFINITE_LEVEL), level_number(e, -1)));
}

/* Of a term that is added to the scores; NULL if it is no mask. */
static pt_expr *level_of(pt_score_mask *mask, pt_expr *e, int depth) {
  e = pt_rule_behind(e);
  if (pt_loads_only_constants(e))
    return level_of_constant(mask, e);
  if (pt_has_constant(e, PT_OP_MUL)) {
    double factor = e->operands[1]->constant.f;
    pt_expr *count = as_integer(e->operands[0], 1);
    if (!count || !isfinite(factor) || !takes_unit(mask, fabs(factor)))
      return NULL;
    return factor < 0 ? pt_neg(count) : count;
  }
  if (e->op != PT_OP_SELECT || depth == 0)
    return NULL;
  pt_expr *condition = e->operands[0], *otherwise = e->operands[2];
  /* masked_fill(m, bool(m), lowest) leaves m only where that is 0. */
  const pt_expr *test = pt_rule_behind(condition);
  if (test->op == PT_OP_CAST && pt_rule_behind(test->operands[0]) == pt_rule_behind(otherwise)) {
    pt_expr *count = as_integer(otherwise, 1);
    condition = count ? pt_cast(PT_BOOL, count) : condition;
    otherwise = pt_like(otherwise, 0);
  }
  pt_expr *a = level_of(mask, e->operands[1], depth - 1);
  pt_expr *b = a ? level_of(mask, otherwise, depth - 1) : NULL;
  return b ? pt_select(condition, a, b) : NULL;
}

static pt_score_mask mask_in(pt_expr *logits, int depth) {
  const pt_expr *e = pt_rule_behind(logits);
  for (int side = 0; side < 2 && e->op == PT_OP_ADD; side++) {
    pt_score_mask mask = {.scores = e->operands[side], .unit = INFINITY};
    mask.level = level_of(&mask, e->operands[1 - side], MAX_DEPTH);
    if (mask.level)
      return mask;
  }
  for (int side = 1; side < 3 && e->op == PT_OP_SELECT && depth > 0; side++) {
    const pt_expr *filler = pt_rule_behind(e->operands[3 - side]);
    if (filler->op != PT_OP_CONSTANT || !(filler->constant.f < 0))
      continue;
    /* Beside another mask, a finite filler would have to be ranked among that one's numbers. */
    pt_score_mask mask = isinf(filler->constant.f) ? mask_in(e->operands[side], depth - 1)
                                                   : (pt_score_mask){.scores = e->operands[side],
                                                                     .unit = -filler->constant.f,
                                                                     .replaces = true};
    pt_expr *levels[] = {mask.level ? mask.level : level_number(e, 0),
                         level_number(e, isinf(filler->constant.f) ? INFINITE_LEVEL : -1)};
    mask.level = pt_select(e->operands[0], levels[side - 1], levels[2 - side]);
    return mask;
  }
  return (pt_score_mask){.scores = logits, .unit = INFINITY};
}

pt_score_mask pt_find_score_mask(const pt_node *softmax) {
  pt_expr *logits = pt_element(softmax->role.input);
  if (softmax->role.input->type != PT_F32)
    return (pt_score_mask){.scores = logits};
  return mask_in(logits, MAX_DEPTH);
}

static pt_expr *store_small(pt_expr *rule, pt_shape shape, pt_map *stored) {
  if (rule->op == PT_OP_CONSTANT)
    return rule;
  pt_tensor *tensor = pt_shared_rows(rule, rule->type, shape, stored);
  return pt_load_broadcast(tensor, pt_axes(rule->graph, shape));
}

/* A row that was expanded to all queries then no longer varies with them. */
static pt_expr *before_moves(pt_expr *e, void *unused) {
  (void)unused;
  return e->op == PT_OP_LOAD ? pt_load_furthest(e) : e;
}

pt_visibility pt_store_visibility(const pt_node *softmax, pt_expr *level, pt_map *stored) {
  pt_shape shape = softmax->output->shape;
  level = pt_transform(level, before_moves, NULL);
  pt_expr *highest = store_small(pt_reduce_axes(PT_OP_REDUCE_MAX, level, shape, softmax->role.axes),
                                 shape, stored);
  return (pt_visibility){.is_visible = store_small(pt_le(highest, level), shape, stored),
                         .keeps_scores = pt_with(PT_OP_EQ, highest, 0)};
}
