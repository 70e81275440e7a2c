/* A mask is a condition on the key that does not depend on the scores, or a float that is added to
 * them. It is tried by following a masked key through the stages, with constants folded:
 *
 *   s = q.k + mask        -inf
 *   m = maximum(k, s)     -inf changes no maximum
 *   z = sum(k, exp(s-m))  0 changes no sum
 *   p = exp(s - m) / z    0
 *   y = sum(k, p * v)     0 changes no sum
 *
 * If no reduction over the keys changes, the key may be left out. For floats that takes finite
 * factors, and one key that is not masked: a row without any keeps all of them. */
#include "passes/fusion/masks.h"

#include "graph/traverse.h"
#include "interpret/interpret.h"
#include "ops/shape.h"

#include <math.h>

/* Models spell -inf as the lowest f32, or half of it. A score would have to be of this size before
 * that made a difference. */
static const double lowest_score = -0x1p100;

enum { KEY_SLOT = PT_SLOT_SUM - 1 };
enum { ONE_IN_A_ROW = -1, NO_KEY_DIM = -2 };

/* A key is masked where `holds` does. Then `part` has the value `becomes`. */
typedef struct {
  pt_expr *holds, *part, *becomes;
} key_mask;

/* A rule for one key, over the result's axes: of a stage, or the body of one of its reductions. */
typedef struct {
  int stage;
  pt_expr *rule;
  const pt_expr *reduction; /* NULL for the stage's own */
} key_term;

typedef struct {
  pt_attention *attention;
  pt_graph *graph;
  pt_expr *key;
  PT_LIST(key_term) terms;
  PT_LIST(key_mask) masks;
  pt_expr *masked[PT_MOST_STAGES]; /* each stage's constant for a masked key, or NULL */
} mask_search;

/* The dimension of the keys; ONE_IN_A_ROW for a stage with one value in each row; or NO_KEY_DIM. */
static int find_key_dim(const pt_attention *attention, const pt_attention_stage *stage) {
  int found = ONE_IN_A_ROW;
  for (int dim = 0; dim < stage->part.rank; dim++) {
    if (stage->part.at[dim])
      continue;
    if (found >= 0 || stage->node->output->shape.dims[dim] != attention->keys)
      return NO_KEY_DIM;
    found = dim;
  }
  return found;
}

/* The key that a load takes from a stage, or NULL. */
static const pt_expr *key_loaded(const pt_attention *attention, const pt_expr *e) {
  int stage = e->op == PT_OP_LOAD ? pt_stage_of(attention, e->tensor) : -1;
  int dim = stage < 0 ? -1 : attention->stages[stage].key_dim;
  return dim < 0 ? NULL : e->operands[dim];
}

/* Whether the stage reads the others only at its own key, or at that of one counter. */
static bool find_key_counter(const pt_attention *attention, pt_attention_stage *stage) {
  pt_expr_list parts = pt_expr_parts(stage->node->value);
  bool is_plain = true;
  for (int i = 0; i < parts.count; i++) {
    const pt_expr *key = key_loaded(attention, parts.items[i]);
    if (!key)
      continue;
    is_plain &= key->op == PT_OP_VARIABLE && key->first == 0 && pt_trips(key) == attention->keys;
    if (key->slot == stage->key_dim)
      continue;
    is_plain &= key->slot >= PT_SLOT_COUNTER && (!stage->key_counter || stage->key_counter == key);
    stage->key_counter = key;
  }
  pt_free(stage->node->output->graph->ctx, parts.items);
  return is_plain;
}

static void add_term(mask_search *s, int index, pt_expr *rule, const pt_expr *reduction) {
  const pt_attention_stage *stage = &s->attention->stages[index];
  pt_expr *values[PT_SLOT_COUNT] = {0};
  for (int dim = 0; dim < stage->part.rank; dim++)
    values[dim] = stage->part.at[dim];
  values[reduction ? reduction->operands[0]->slot : stage->key_dim] = s->key;
  key_term term = {.stage = index, .rule = pt_substitute(rule, values), .reduction = reduction};
  PT_PUSH(s->graph->ctx, s->terms, term);
}

static bool add_terms(mask_search *s, int index) {
  pt_attention_stage *stage = &s->attention->stages[index];
  stage->key_dim = index + 1 < s->attention->count ? find_key_dim(s->attention, stage) : -1;
  if (stage->key_dim == NO_KEY_DIM || !find_key_counter(s->attention, stage))
    return false;
  pt_expr_list parts = pt_expr_parts(stage->node->value);
  bool is_plain = true;
  for (int i = 0; i < parts.count; i++) {
    const pt_expr *e = parts.items[i];
    if (!pt_is_reduction(e) || e->operands[0] != stage->key_counter)
      continue;
    is_plain &= !(e->variables >> PT_SLOT_COUNTER) &&
                (stage->key_dim < 0 || !(e->variables >> stage->key_dim & 1));
    add_term(s, index, e->operands[1], e);
  }
  pt_free(s->graph->ctx, parts.items);
  if (stage->key_dim >= 0)
    add_term(s, index, stage->node->value, NULL);
  return is_plain;
}

/* Whether it varies with the key, and otherwise only with what is the same all through a row. */
static bool may_be_mask(const mask_search *s, pt_expr *e) {
  const pt_index *row = &s->attention->stages[s->attention->count - 1].part;
  uint32_t allowed = s->key->variables;
  for (int axis = 0; axis < row->rank; axis++)
    allowed |= row->at[axis] ? row->at[axis]->variables : 0;
  if (!(e->variables & s->key->variables) || e->variables & ~allowed || e->reduces)
    return false;
  pt_expr_list parts = pt_expr_parts(e);
  bool reads_stage = false;
  for (int i = 0; i < parts.count; i++)
    reads_stage |= pt_stage_of(s->attention, parts.items[i]->tensor) >= 0;
  pt_free(s->graph->ctx, parts.items);
  return !reads_stage;
}

static void add_mask(mask_search *s, key_mask mask) {
  for (int i = 0; i < s->masks.count; i++)
    if (s->masks.items[i].holds == mask.holds)
      return;
  PT_PUSH(s->graph->ctx, s->masks, mask);
}

static void add_masks_of(mask_search *s, const pt_expr *e) {
  if (e->op == PT_OP_SELECT && may_be_mask(s, e->operands[0])) {
    pt_expr *condition = e->operands[0];
    add_mask(
        s, (key_mask){.holds = condition, .part = condition, .becomes = pt_like(condition, true)});
    add_mask(s, (key_mask){.holds = pt_not(condition),
                           .part = condition,
                           .becomes = pt_like(condition, false)});
  }
  for (int i = 0; i < 2 && e->op == PT_OP_ADD && e->type == PT_F32; i++) {
    pt_expr *term = e->operands[i];
    if (may_be_mask(s, term))
      add_mask(s, (key_mask){.holds = pt_le(term, pt_like(term, lowest_score)),
                             .part = term,
                             .becomes = pt_like(term, -INFINITY)});
  }
}

/* The identities that the constructors leave alone, since they fail for values that are not
 * finite. */
static pt_expr *fold_masked(pt_expr *e, void *search) {
  const mask_search *s = search;
  if (key_loaded(s->attention, e) == s->key && s->masked[pt_stage_of(s->attention, e->tensor)])
    return s->masked[pt_stage_of(s->attention, e->tensor)];
  if (e->op == PT_OP_CONSTANT && e->type == PT_F32 && e->constant.f <= lowest_score)
    return pt_like(e, -INFINITY);
  bool commutes = e->op == PT_OP_ADD || e->op == PT_OP_MUL;
  for (int i = 0; e->operand_count == 2 && i < (commutes ? 2 : 1); i++) {
    pt_expr *x = e->operands[i];
    if (pt_is_number(x, -INFINITY) && (e->op == PT_OP_ADD || e->op == PT_OP_SUB))
      return x;
    if (pt_is_number(x, 0) && (e->op == PT_OP_MUL || e->op == PT_OP_DIV || e->op == PT_OP_SHR))
      return x;
  }
  return e;
}

static bool changes_nothing(const key_term *term, const pt_expr *value) {
  if (term->reduction->op == PT_OP_REDUCE_SUM)
    return pt_is_number(value, 0);
  if (term->reduction->op != PT_OP_REDUCE_MAX)
    return false;
  return pt_is_number(value, pt_type_is_float(value->type) ? -INFINITY : term->rule->range.low);
}

static bool hides_keys(mask_search *s, key_mask mask) {
  for (int i = 0; i < s->terms.count; i++) {
    const key_term *term = &s->terms.items[i];
    pt_expr *value = pt_transform(pt_replace(term->rule, mask.part, mask.becomes), fold_masked, s);
    if (!term->reduction)
      s->masked[term->stage] = value->op == PT_OP_CONSTANT ? value : NULL;
    else if (!changes_nothing(term, value))
      return false;
  }
  return true;
}

/* Right after hides_keys: that mask's constants, if they alone keep a key out of the result. */
static void note_idle_values(mask_search *s) {
  int last = s->attention->count - 1;
  const key_term *product = &s->terms.items[s->terms.count - 1];
  if (product->stage != last || !product->reduction ||
      !changes_nothing(product, pt_transform(product->rule, fold_masked, s)))
    return;
  pt_expr_list parts = pt_expr_parts(product->rule);
  for (int i = 0; i < parts.count; i++)
    if (key_loaded(s->attention, parts.items[i])) {
      int stage = pt_stage_of(s->attention, parts.items[i]->tensor);
      s->attention->stages[stage].idle_value = s->masked[stage];
    }
  pt_free(s->graph->ctx, parts.items);
}

pt_tensor *pt_shared_rows(pt_expr *rule, pt_type type, pt_shape shape, pt_map *made) {
  shape = pt_reduced_shape(shape, ~rule->variables);
  pt_tensor *rows = pt_map_get(made, rule);
  if (!rows || rows->type != type || !pt_shape_equal(rows->shape, shape)) {
    rows = pt_compute(type, shape, rule);
    pt_map_put(rule->graph->ctx, made, rule, rows);
  }
  return rows;
}

/* NULL if no row has a key to skip. */
static pt_expr *count_visible(const mask_search *s, pt_expr *is_masked, pt_map *counts) {
  pt_shape shape = s->attention->stages[s->attention->count - 1].node->output->shape;
  pt_expr *all = pt_integer(s->graph, PT_I32, s->attention->keys), *none = pt_like(all, 0);
  pt_expr *through = pt_cast(PT_I32, pt_with(PT_OP_ADD, s->key, 1));
  pt_expr *last = pt_reduce(PT_OP_REDUCE_MAX, s->key, pt_select(is_masked, none, through));
  pt_expr *rule = pt_select(pt_eq(last, none), all, last);
  pt_tensor *count = pt_shared_rows(rule, pt_type_holding(rule->range), shape, counts);
  if (count->is_constant)
    pt_data(count);
  return count->range.low == all->range.low ? NULL : pt_cast(PT_I32, pt_element(count));
}

static pt_expr *find_masked_keys(mask_search *s) {
  for (int i = 0; i < s->attention->count; i++)
    if (!add_terms(s, i))
      return NULL;
  for (int i = 0; i < s->terms.count; i++) {
    pt_expr_list parts = pt_expr_parts(s->terms.items[i].rule);
    for (int k = 0; k < parts.count; k++)
      add_masks_of(s, parts.items[k]);
    pt_free(s->graph->ctx, parts.items);
  }
  pt_expr *is_masked = NULL;
  for (int i = 0; i < s->masks.count; i++) {
    key_mask mask = s->masks.items[i];
    if (!hides_keys(s, mask))
      continue;
    note_idle_values(s);
    is_masked = is_masked ? pt_or(is_masked, mask.holds) : mask.holds;
  }
  return is_masked;
}

void pt_find_visible_keys(pt_attention *attention, pt_map *counts) {
  pt_graph *graph = attention->stages[0].node->output->graph;
  mask_search s = {.attention = attention,
                   .graph = graph,
                   .key = pt_counter(graph, KEY_SLOT - PT_SLOT_COUNTER, attention->keys)};
  pt_expr *is_masked = find_masked_keys(&s);
  if (is_masked)
    attention->visible_keys = count_visible(&s, is_masked, counts);
  pt_free(graph->ctx, s.terms.items);
  pt_free(graph->ctx, s.masks.items);
}
