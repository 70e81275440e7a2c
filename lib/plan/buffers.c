/* Gives each layer its tiles, and storage for their buffers and its scratch. */
#include "plan/draft.h"
#include "plan/stages.h"
#include "plan/tiler.h"
#include "support/arithmetic.h"

#include <string.h>

/* Returns the bytes that the layer wants fetched early into L1, and takes them out of the gaps. */
static int64_t reserve_early(pt_tiler *t, int index, pt_gap_list *gaps) {
  int64_t bytes = 0;
  if (index == t->plan->layers.count)
    return 0;
  const pt_layer *layer = &t->plan->layers.items[index];
  for (int i = 1; i < layer->kernel->operands.count; i++) {
    const pt_relay *relay = &layer->routes[i].in_l1;
    if (relay->early) {
      pt_remove_from_gaps(t, gaps, relay->slots[0]->offset, relay->slots[0]->bytes);
      bytes += relay->slots[0]->bytes;
    }
  }
  return bytes;
}

void pt_cancel_early(pt_layer *layer, int index) {
  for (int i = 1; i < layer->kernel->operands.count; i++) {
    pt_relay *relay = &layer->routes[i].in_l1;
    if (relay->early)
      relay->early = false, relay->slots[0]->first = index;
  }
}

static bool ends_a_gap(const pt_gap_list *gaps, int64_t offset) {
  for (int i = 0; i < gaps->count; i++)
    if (gaps->items[i].end == offset && gaps->items[i].begin < offset)
      return true;
  return false;
}

/* Puts the first part of each constant where the layer before has room too, at the edge of it. */
static void place_early_requests(pt_tiler *t, int index) {
  const pt_layer *layer = &t->plan->layers.items[index];
  pt_gap_list both = pt_gaps_during(t, index - 1, index),
              before = pt_gaps_during(t, index - 1, index - 1);
  reserve_early(t, index + 1, &both);
  for (int i = 0; i < t->requests.count; i++) {
    pt_request *r = &t->requests.items[i];
    pt_interval *gap = pt_smallest_gap(&both, r->bytes);
    if (!gap || r->operand < 1 || r->slot > 0 ||
        layer->routes[r->operand].home.storage->space != PT_SPACE_CONSTANT)
      continue;
    r->is_early = true;
    r->offset = ends_a_gap(&before, gap->end) ? gap->end - r->bytes : gap->begin;
    pt_remove_from_gaps(t, &both, r->offset, r->bytes);
    pt_remove_from_gaps(t, &before, r->offset, r->bytes);
  }
  pt_free(t->ctx, both.items);
  pt_free(t->ctx, before.items);
}

static void give_l1_buffers(pt_tiler *t, int index, const pt_choice *chosen,
                            const pt_gap_list *gaps) {
  pt_layer *layer = &t->plan->layers.items[index];
  pt_list_requests(t, layer, chosen->tiling);
  if (chosen->conditions.starts_early)
    place_early_requests(t, index);
  if (!pt_pack_requests(t, gaps)) {
    pt_list_requests(t, layer, chosen->tiling);
    pt_pack_requests(t, gaps);
  }
  for (int i = 0; i < t->requests.count; i++) {
    const pt_request *r = &t->requests.items[i];
    pt_storage *storage =
        pt_add_storage(t->plan, PT_SPACE_L1, r->bytes, index - r->is_early, index);
    storage->offset = r->offset;
    if (r->operand < 0) {
      layer->scratch = storage;
    } else {
      layer->routes[r->operand].in_l1.slots[r->slot] = storage;
      layer->routes[r->operand].in_l1.early |= r->is_early;
      layer->routes[r->operand].in_l1.refills = chosen->tiling->operands[r->operand].refills;
    }
  }
}

static void give_staging(pt_tiler *t, int index, const pt_choice *chosen) {
  pt_layer *layer = &t->plan->layers.items[index];
  for (int i = 0; i < layer->kernel->operands.count; i++) {
    const pt_traffic *traffic = &chosen->tiling->operands[i];
    pt_route *route = &layer->routes[i];
    if (!pt_is_external(route->home.storage))
      continue;
    route->staged.early =
        chosen->conditions.starts_early && route->home.storage->space == PT_SPACE_IMAGE;
    for (int slot = 0; slot < pt_min64(traffic->parts, 2); slot++) {
      bool is_early =
          route->staged.early && (slot == 0 || (route->in_l1.slots[1] && traffic->changes_at_once));
      route->staged.slots[slot] =
          pt_add_storage(t->plan, PT_SPACE_ARENA, traffic->bytes, index - is_early, index);
    }
  }
}

static void tile_layer(pt_tiler *t, int index) {
  pt_layer *layer = &t->plan->layers.items[index];
  pt_gap_list gaps = pt_gaps_during(t, index, index), narrowed = pt_gaps_during(t, index, index);
  pt_choice chosen = pt_choose_tiling(t, index, &gaps, 0);
  int64_t early_bytes = reserve_early(t, index + 1, &narrowed);
  bool fetches = false;
  if (early_bytes) {
    pt_choice fetching = pt_choose_tiling(t, index, &narrowed, early_bytes);
    int64_t saved = pt_exposed_cycles(&t->plan->machine->target.l1_copy, early_bytes);
    fetches = fetching.tiling && fetching.cycles <= chosen.cycles + saved;
    if (fetches)
      chosen = fetching;
    else
      pt_cancel_early(layer + 1, index + 1);
  }
  memcpy(layer->tile, chosen.tiling->tile, sizeof layer->tile);
  layer->last_axis_outermost = chosen.tiling->last_axis_outermost;
  pt_route_operands(t, index, &chosen.conditions);
  chosen.conditions.staging_bytes = INT64_MAX;
  layer->estimated_cycles = pt_strip_count(layer) * pt_tiling_cycles(t->plan, layer, chosen.tiling,
                                                                     t->in_l1, &chosen.conditions);
  give_l1_buffers(t, index, &chosen, fetches ? &narrowed : &gaps);
  give_staging(t, index, &chosen);
  pt_free(t->ctx, gaps.items);
  pt_free(t->ctx, narrowed.items);
}

static const pt_tiling_list *tilings_of(const pt_plan *plan, pt_map *cache, int index) {
  const pt_layer *layer = &plan->layers.items[index];
  int64_t key[] = {index, layer->strip_rows, -1};
  for (int i = 1; i < layer->kernel->operands.count; i++)
    if (layer->routes[i].home.storage == layer->routes[0].home.storage)
      key[2] = i;
  pt_tiling_list *tilings = pt_map_get_bytes(cache, key, sizeof key);
  if (!tilings) {
    tilings = pt_list_tilings(plan, layer);
    pt_map_put_bytes(plan->graph->ctx, cache, pt_copy(plan->graph->ctx, key, sizeof key),
                     sizeof key, tilings);
  }
  return tilings;
}

static bool needs_tiles(const pt_plan *plan, const pt_layer *layer) {
  for (int i = 0; i < layer->kernel->operands.count; i++)
    if (pt_is_external(layer->routes[i].home.storage))
      return true;
  return plan->machine->budgets.l1;
}

/* The plan's offsets leave gaps that only served to choose it. */
static int64_t compact_l1(pt_plan *plan) {
  int64_t *offsets = PT_NEW_ARRAY(plan->graph->ctx, int64_t, plan->storages.count), extent = 0;
  for (int i = 0; i < plan->storages.count; i++) {
    const pt_storage *storage = plan->storages.items[i];
    offsets[i] = storage->offset;
    if (storage->space == PT_SPACE_L1 && storage->bytes > 0)
      extent = pt_max64(extent, storage->offset + storage->bytes);
  }
  int64_t compacted = pt_allocate(plan, PT_SPACE_L1);
  for (int i = 0; i < plan->storages.count && compacted > extent; i++)
    plan->storages.items[i]->offset = offsets[i];
  pt_free(plan->graph->ctx, offsets);
  return pt_min64(compacted, extent);
}

void pt_tile_layers(pt_plan *plan, pt_map *cache, int64_t staging_bytes) {
  pt_context *ctx = plan->graph->ctx;
  int count = plan->layers.count, most_operands = 0;
  pt_tiler t = {.ctx = ctx, .plan = plan, .staging_bytes = staging_bytes};
  t.capacity = plan->machine->budgets.l1 / plan->alignment * plan->alignment;
  t.tilings = PT_NEW_ARRAY(ctx, const pt_tiling_list *, count);
  t.resident_bytes = PT_NEW_ARRAY(ctx, int64_t, count + 1);
  for (int index = 0; index < count; index++) {
    const pt_layer *layer = &plan->layers.items[index];
    most_operands = (int)pt_max64(most_operands, layer->kernel->operands.count);
    if (needs_tiles(plan, layer))
      t.tilings[index] = tilings_of(plan, cache, index);
  }
  t.in_l1 = PT_NEW_ARRAY(ctx, bool, most_operands);
  if (t.capacity)
    pt_settle_residents(&t);
  for (int index = count - 1; index >= 0; index--) {
    pt_layer *layer = &plan->layers.items[index];
    if (t.tilings[index])
      tile_layer(&t, index);
    else
      layer->estimated_cycles =
          pt_strip_count(layer) *
          (PT_LAYER_CYCLES + layer->kernel->cycles(layer->kernel, plan->machine, layer->tile));
    if (!t.capacity && layer->kernel->scratch_bytes)
      layer->scratch =
          pt_add_storage(plan, PT_SPACE_ARENA, pt_scratch_bytes(plan, layer->kernel), index, index);
  }
  if (t.capacity)
    pt_form_pipelines(&t, cache);
  plan->l1_bytes = compact_l1(plan);
}
