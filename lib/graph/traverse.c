#include "graph/traverse.h"

#include "graph/graph.h"

#include <math.h>

static void collect(pt_expr *e, pt_map *seen, pt_expr_list *parts) {
  if (pt_map_get(seen, e))
    return;
  pt_map_put(e->graph->ctx, seen, e, e);
  for (int i = 0; i < e->operand_count; i++)
    collect(e->operands[i], seen, parts);
  PT_PUSH(e->graph->ctx, *parts, e);
}

pt_expr_list pt_expr_parts(pt_expr *root) {
  pt_expr_list parts = {0};
  pt_map seen = {0};
  collect(root, &seen, &parts);
  pt_map_clear(root->graph->ctx, &seen);
  return parts;
}

pt_expr *pt_sole_user(pt_expr_list parts, const pt_expr *part) {
  pt_expr *user = NULL;
  for (int i = 0; i < parts.count; i++)
    for (int k = 0; k < parts.items[i]->operand_count; k++) {
      if (parts.items[i]->operands[k] != part)
        continue;
      if (user)
        return NULL;
      user = parts.items[i];
    }
  return user;
}

bool pt_loads_only_constants(pt_expr *root) {
  pt_expr_list parts = pt_expr_parts(root);
  bool only = true;
  for (int i = 0; i < parts.count; i++)
    only &= !parts.items[i]->tensor || parts.items[i]->tensor->is_constant;
  pt_free(root->graph->ctx, parts.items);
  return only;
}

pt_loop_trips pt_loop_trips_of(pt_expr_list parts) {
  pt_loop_trips loops = {0};
  for (int i = 0; i < parts.count; i++) {
    const pt_expr *counter = parts.items[i]->operands[0];
    if (!pt_is_reduction(parts.items[i]))
      continue;
    loops.trips[counter->slot] = fmax(loops.trips[counter->slot], (double)pt_trips(counter));
    loops.rerun_for[counter->slot] |= parts.items[i]->variables;
  }
  return loops;
}

double pt_repetitions(const pt_loop_trips *loops, const pt_expr *part) {
  uint32_t variables = part->variables | (pt_is_reduction(part) ? part->operands[0]->variables : 0);
  double count = 1;
  /* Inner loops mostly have the later slots. */
  for (int slot = PT_SLOT_SUM - 1; slot >= PT_SLOT_COUNTER; slot--) {
    if (!(variables >> slot & 1) || loops->trips[slot] == 0)
      continue;
    count *= loops->trips[slot];
    variables |= loops->rerun_for[slot];
  }
  return count;
}

pt_expr *pt_transform(pt_expr *root, pt_expr_rule *rule, void *user) {
  pt_context *ctx = root->graph->ctx;
  pt_expr_list parts = pt_expr_parts(root);
  pt_map results = {0};
  pt_expr *result = root;
  for (int i = 0; i < parts.count; i++) {
    pt_expr *e = parts.items[i], *operands[PT_MAX_RANK];
    bool changed = false;
    for (int k = 0; k < e->operand_count; k++) {
      operands[k] = pt_map_get(&results, e->operands[k]);
      changed |= operands[k] != e->operands[k];
    }
    result = changed ? pt_rebuild(e, operands) : e;
    /* A part that simplified to one of its operands has been through the rule already. */
    bool seen = false;
    for (int k = 0; k < e->operand_count; k++)
      seen |= result == operands[k];
    if (!seen)
      result = rule(result, user);
    pt_map_put(ctx, &results, e, result);
  }
  pt_map_clear(ctx, &results);
  pt_free(ctx, parts.items);
  return result;
}

/* One substitution, top down, so that nothing that it inserts is substituted again. */
typedef struct {
  pt_expr *values[PT_SLOT_COUNT];
  uint32_t replaced; /* the slots that have a value */
  pt_expr *part, *replacement;
  pt_map results;
} substitution;

static pt_expr *substitute(substitution *s, pt_expr *e);

static pt_expr *substitute_once(substitution s, pt_expr *e) {
  s.results = (pt_map){0};
  pt_expr *result = substitute(&s, e);
  pt_map_clear(e->graph->ctx, &s.results);
  return result;
}

static pt_expr *substitute_reduction(const substitution *outer, pt_expr *e) {
  pt_expr *counter = e->operands[0];
  uint32_t taken = e->variables & ~outer->replaced;
  for (int slot = 0; slot < PT_SLOT_COUNT; slot++)
    if ((e->variables & outer->replaced) >> slot & 1)
      taken |= outer->values[slot]->variables;

  substitution inner = *outer;
  inner.replaced &= ~counter->variables;
  if (taken & counter->variables) {
    int slot = PT_SLOT_COUNTER;
    while (slot < PT_SLOT_SUM && taken >> slot & 1)
      slot++;
    if (slot == PT_SLOT_SUM)
      pt_fail(e->graph->ctx, "reductions nest too deeply");
    inner.replaced |= counter->variables;
    pt_expr *renamed = pt_variable(e->graph, slot, PT_INDEX, counter->first, counter->last);
    inner.values[counter->slot] = renamed;
    counter = renamed;
  }
  return pt_reduce(e->op, counter, substitute_once(inner, e->operands[1]));
}

static pt_expr *substitute(substitution *s, pt_expr *e) {
  if (e == s->part)
    return s->replacement;
  if (!(e->variables & s->replaced) && !(s->part && e->depth > s->part->depth))
    return e;
  if (e->op == PT_OP_VARIABLE)
    return s->values[e->slot];
  pt_expr *result = pt_map_get(&s->results, e);
  if (result)
    return result;
  if (pt_is_reduction(e) && !s->part) {
    result = substitute_reduction(s, e);
  } else {
    pt_expr *operands[PT_MAX_RANK];
    for (int i = 0; i < e->operand_count; i++)
      operands[i] = substitute(s, e->operands[i]);
    result = pt_rebuild(e, operands);
  }
  pt_map_put(e->graph->ctx, &s->results, e, result);
  return result;
}

pt_expr *pt_replace(pt_expr *root, pt_expr *part, pt_expr *replacement) {
  return substitute_once((substitution){.part = part, .replacement = replacement}, root);
}

pt_expr *pt_substitute(pt_expr *root, pt_expr *const values[PT_SLOT_COUNT]) {
  substitution s = {0};
  for (int slot = 0; slot < PT_SLOT_COUNT; slot++) {
    s.values[slot] = values[slot];
    if (values[slot])
      s.replaced |= UINT32_C(1) << slot;
  }
  return substitute_once(s, root);
}

pt_expr *pt_at(pt_expr *rule, pt_index index) {
  pt_expr *values[PT_SLOT_COUNT] = {0};
  for (int i = 0; i < index.rank; i++)
    values[i] = pt_cast(PT_INDEX, index.at[i]);
  return pt_substitute(rule, values);
}
