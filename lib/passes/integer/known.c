#include "passes/integer/known.h"

#include "graph/traverse.h"
#include "interpret/interpret.h"
#include "ops/integer.h"

#include <math.h>

/* 32 MiB for an array of doubles. */
enum { MAX_DOMAIN_SIZE = 1 << 22 };

static bool is_key(const pt_expr *e) { return e->type == PT_INDEX || e->type == PT_BOOL; }

static int64_t first_value(const pt_expr *key) { return (int64_t)key->range.low; }

static void add_key(pt_domain *domain, pt_expr *key) {
  for (int i = 0; i < domain->keys.rank; i++)
    if (domain->keys.at[i] == key)
      return;
  int64_t extent = (int64_t)key->range.high - first_value(key) + 1;
  if (domain->keys.rank == PT_MAX_RANK || domain->size > MAX_DOMAIN_SIZE / extent) {
    domain->size = INT64_MAX;
    return;
  }
  domain->keys.at[domain->keys.rank++] = key;
  domain->shape.dims[domain->shape.rank++] = extent;
  domain->size *= extent;
}

static void add_variables(pt_domain *domain, pt_expr *e, uint32_t free, pt_map *seen) {
  free &= e->variables;
  if (!free || pt_map_get(seen, e))
    return;
  if (!e->reduces)
    pt_map_put(e->graph->ctx, seen, e, e);
  if (e->op == PT_OP_VARIABLE)
    add_key(domain, e);
  for (int i = 0; i < e->operand_count; i++)
    add_variables(domain, e->operands[i], free, seen);
}

static void add_outermost_keys(pt_domain *domain, pt_expr *e, pt_map *seen) {
  if (!e->variables || pt_map_get(seen, e))
    return;
  pt_map_put(e->graph->ctx, seen, e, e);
  if (is_key(e))
    add_key(domain, e);
  else if (pt_is_reduction(e))
    domain->size = INT64_MAX;
  else
    for (int i = 0; i < e->operand_count; i++)
      add_outermost_keys(domain, e->operands[i], seen);
}

/* After a reshape, one channel index depends on several axes: it is then the smaller key. */
const pt_domain *pt_domain_of(pt_graph *graph, pt_expr *const *known, int count) {
  pt_domain tight = {.graph = graph, .size = 1}, loose = tight;
  loose.is_loose = true;
  pt_map seen[2] = {0};
  for (int i = 0; i < count; i++) {
    if (!known[i])
      continue;
    add_variables(&tight, known[i], known[i]->variables, &seen[0]);
    add_outermost_keys(&loose, known[i], &seen[1]);
  }
  pt_map_clear(graph->ctx, &seen[0]);
  pt_map_clear(graph->ctx, &seen[1]);
  const pt_domain *domain = loose.size < tight.size ? &loose : &tight;
  return domain->size <= MAX_DOMAIN_SIZE ? pt_copy(graph->ctx, domain, sizeof *domain) : NULL;
}

/* Key i becomes the variable in slot i. */
static pt_expr *replace_keys(const pt_domain *domain, pt_expr *e, pt_map *done) {
  if (!e->variables)
    return e;
  for (int i = 0; i < domain->keys.rank; i++)
    if (domain->keys.at[i] == e)
      return pt_cast(e->type, pt_variable(e->graph, i, PT_INDEX, first_value(e),
                                          first_value(e) + domain->shape.dims[i] - 1));
  pt_expr *result = pt_map_get(done, e), *operands[PT_MAX_RANK];
  if (result)
    return result;
  for (int i = 0; i < e->operand_count; i++)
    operands[i] = replace_keys(domain, e->operands[i], done);
  result = pt_rebuild(e, operands);
  pt_map_put(e->graph->ctx, done, e, result);
  return result;
}

double *pt_known_values(const pt_domain *domain, pt_expr *known) {
  pt_context *ctx = domain->graph->ctx;
  if (domain->is_loose) {
    pt_map done = {0};
    known = replace_keys(domain, known, &done);
    pt_map_clear(ctx, &done);
  }
  pt_scalar *results = PT_NEW_ARRAY(ctx, pt_scalar, domain->size * (domain->keys.rank + 1));
  const pt_scalar *variables[PT_SLOT_COUNT] = {0};
  int64_t strides[PT_MAX_RANK];
  pt_shape_strides(domain->shape, strides);
  for (int k = 0; k < domain->keys.rank; k++) {
    pt_scalar *column = results + (k + 1) * domain->size;
    for (int64_t i = 0; i < domain->size; i++)
      column[i].i = first_value(domain->keys.at[k]) + i / strides[k] % domain->shape.dims[k];
    variables[domain->is_loose ? k : domain->keys.at[k]->slot] = column;
  }
  pt_evaluator *evaluator = pt_evaluator_create(pt_cast(PT_F64, known));
  pt_evaluate(evaluator, variables, domain->size, results);
  pt_evaluator_destroy(evaluator);
  double *values = PT_NEW_ARRAY(ctx, double, domain->size);
  for (int64_t i = 0; i < domain->size; i++)
    values[i] = results[i].f;
  pt_free(ctx, results);
  return values;
}

static bool varies_along(const pt_domain *domain, const double *values, int64_t stride, int key) {
  for (int64_t i = 0; i < domain->size; i++)
    if (i / stride % domain->shape.dims[key] != 0 && values[i] != values[i - stride])
      return true;
  return false;
}

/* The table leaves out the keys that make no difference to it. */
static pt_expr *load_entry(const pt_domain *domain, const double *values, pt_type type) {
  pt_graph *graph = domain->graph;
  int64_t strides[PT_MAX_RANK];
  pt_shape_strides(domain->shape, strides);
  pt_shape shape = {0};
  pt_index at = {0}, from = {.rank = domain->keys.rank};
  for (int k = 0; k < domain->keys.rank; k++) {
    from.at[k] = pt_position(graph, 0);
    if (!varies_along(domain, values, strides[k], k))
      continue;
    pt_expr *key = domain->keys.at[k];
    from.at[k] = pt_axis(graph, shape.rank, domain->shape.dims[k]);
    at.at[at.rank++] = pt_affine(pt_cast(PT_INDEX, key), 1, -first_value(key));
    shape.dims[shape.rank++] = domain->shape.dims[k];
  }
  if (shape.rank == 0)
    return pt_real(graph, type, values[0]);
  pt_tensor *all = pt_constant(graph, PT_F64, domain->shape, values);
  pt_tensor *table = pt_compute(type, shape, pt_load(all, from));
  pt_data(table);
  return pt_load(type == PT_F32 ? table : pt_in_smallest_type(table), at);
}

pt_expr *pt_known_integers(const pt_domain *domain, const double *values) {
  return load_entry(domain, values, PT_I64);
}

pt_expr *pt_known_reals(const pt_domain *domain, const double *values) {
  return load_entry(domain, values, PT_F32);
}

pt_range pt_known_range(pt_expr *known) {
  const pt_range unbounded = pt_real_range(-INFINITY, INFINITY);
  if (known->op == PT_OP_CONSTANT)
    return known->range;
  const pt_domain *domain = pt_domain_of(known->graph, &known, 1);
  if (!domain)
    return unbounded;
  double *values = pt_known_values(domain, known);
  pt_range range = pt_whole_range(INFINITY, -INFINITY);
  for (int64_t i = 0; i < domain->size; i++) {
    if (domain->is_loose && !isfinite(values[i]))
      continue;
    if (isnan(values[i]))
      range = unbounded;
    else
      range = pt_range_hull(range, pt_scalar_range(PT_F64, (pt_scalar){.f = values[i]}));
  }
  pt_free(known->graph->ctx, values);
  return range.low <= range.high ? range : unbounded;
}

pt_expr *pt_known_simplified(pt_expr *known) {
  pt_range range = pt_known_range(known);
  return range.low == range.high && isfinite(range.low) ? pt_like(known, range.low) : known;
}
