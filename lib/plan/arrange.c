#include "plan/arrange.h"

#include "plan/draft.h"
#include "support/arithmetic.h"
#include "walker/walker.h"

const pt_groupings *pt_variant_groupings(pt_variant *variant, bool with_chains) {
  if (!variant->groupings[with_chains])
    variant->groupings[with_chains] = pt_find_groupings(variant->draft, with_chains);
  return variant->groupings[with_chains];
}

/* For a space whose storages are never reused. Returns where they end. */
static int64_t lay_in_a_row(pt_plan *plan, pt_space space, int64_t offset) {
  for (int i = 0; i < plan->storages.count; i++) {
    pt_storage *storage = plan->storages.items[i];
    if (storage->space == space) {
      storage->offset = offset;
      offset += storage->bytes;
    }
  }
  return offset;
}

static void count_strip(pt_layer *layer, int64_t rows) {
  pt_layer strip = *layer;
  strip.strip_rows = rows;
  int64_t tiles = pt_tiles_per_part(&strip, 0);
  layer->tile_count += tiles;
  for (int i = 0; i < layer->kernel->operands.count; i++) {
    const pt_route *route = &layer->routes[i];
    if (!pt_nearest_relay(route))
      continue;
    pt_footprint footprint = pt_layer_footprint(layer, i);
    int64_t bytes = tiles / pt_tiles_per_part(&strip, footprint.axes) * footprint.bytes;
    layer->dma_bytes += route->in_l1.slots[0] ? bytes : 0;
    layer->external_bytes += route->staged.slots[0] ? bytes : 0;
  }
}

static void add_up(pt_plan *plan) {
  for (int i = 0; i < plan->groups.count; i++) {
    const pt_group *group = &plan->groups.items[i];
    for (int index = group->first; index <= group->last && group->strips.count == 0; index++)
      count_strip(&plan->layers.items[index], 0);
    for (int k = 0; k < group->strips.count; k++) {
      const pt_strip *strip = &group->strips.items[k];
      count_strip(&plan->layers.items[strip->layer], strip->end - strip->begin);
    }
  }
  for (int i = 0; i < plan->layers.count; i++) {
    pt_layer *layer = &plan->layers.items[i];
    const pt_place *home = &layer->routes[0].home;
    layer->is_whole = home->storage->window_of < 0 && !pt_is_external(home->storage) &&
                      pt_place_is_dense(home, pt_layer_output(layer));
    plan->estimated_cycles =
        pt_min64(plan->estimated_cycles + layer->estimated_cycles, INT64_MAX / 2);
  }
}

pt_plan *pt_arrange(pt_variant *variant, pt_limits limits, int64_t *peak) {
  pt_plan *plan = pt_copy_draft(variant->draft);
  *peak = pt_group_layers(plan, pt_variant_groupings(variant, limits.with_chains),
                          limits.tensor_bytes, limits.may_spill);
  if (limits.constant_bytes < INT64_MAX)
    pt_stream_constants(plan, limits.constant_bytes);
  pt_tile_layers(plan, &variant->tilings, limits.staging_bytes);
  plan->arena_bytes = pt_allocate(plan, PT_SPACE_ARENA);
  plan->l3_ram_bytes = pt_allocate(plan, PT_SPACE_EXTERNAL_RAM);
  plan->state_bytes = lay_in_a_row(plan, PT_SPACE_STATE, 0);
  plan->const_bytes = lay_in_a_row(plan, PT_SPACE_CONSTANT, 0);
  plan->l3_flash_bytes =
      plan->stamp ? lay_in_a_row(plan, PT_SPACE_IMAGE, PT_WALKER_STAMP_BYTES) : 0;
  pt_direct_strips(plan);
  add_up(plan);
  return plan;
}
