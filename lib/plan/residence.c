/* What is in L1, and when.
 *
 * A tensor that stays there needs no copies, but leaves less room for the tiles of every layer in
 * its lifetime. Residents are chosen first and go against the ends of L1. Then, from the last layer
 * back, each layer's tile buffers go into the gaps, round what it fetches early for the next. */
#include "plan/draft.h"
#include "plan/stages.h"
#include "plan/tiling.h"
#include "support/arithmetic.h"

#include <stdlib.h>
#include <string.h>

#define NO_FIT (INT64_MAX / 4)

typedef PT_LIST(pt_interval) gap_list;

/* A buffer that a layer wants in L1. */
typedef struct {
  int64_t bytes, offset;
  int operand, slot; /* an operand of -1: the scratch */
  bool is_early;
} request;

typedef struct {
  const pt_tiling *tiling;
  pt_conditions conditions;
  int64_t cycles; /* of the whole layer */
} choice;

typedef struct {
  pt_context *ctx;
  pt_plan *plan;
  int64_t capacity, staging_bytes;
  const pt_tiling_list **tilings; /* by layer */
  int64_t *resident_bytes;        /* by layer */
  pt_storage_list candidates;     /* for residence */
  bool *in_l1;                    /* by operand, for the layer at hand */
  PT_LIST(request) requests;
  gap_list spare;
} tiler;

static int64_t scratch_bytes(const pt_plan *plan, const pt_layer *layer) {
  int cores = plan->machine->cores;
  return pt_round_up64(cores * pt_scratch_stride(layer->kernel, cores), plan->alignment);
}

static int64_t strip_count(const pt_layer *layer) {
  const pt_tensor *output = pt_layer_output(layer);
  return layer->strip_rows
             ? pt_ceil_div64(output->shape.dims[pt_row_axis(output)], layer->strip_rows)
             : 1;
}

static bool can_start_early(const pt_plan *plan, int index) {
  return index > 0 && !plan->layers.items[index].strip_rows &&
         !plan->layers.items[index - 1].strip_rows;
}

static int compare_requests(const void *left, const void *right) {
  const request *a = left, *b = right;
  if (a->bytes != b->bytes)
    return a->bytes > b->bytes ? -1 : 1;
  return a->operand != b->operand ? a->operand - b->operand : a->slot - b->slot;
}

static void list_requests(tiler *t, const pt_layer *layer, const pt_tiling *tiling) {
  t->requests.count = 0;
  if (t->capacity && layer->kernel->scratch_bytes)
    PT_PUSH(t->ctx, t->requests, (request){.bytes = scratch_bytes(t->plan, layer), .operand = -1});
  for (int i = 0; i < layer->kernel->operands.count; i++)
    for (int slot = 0; t->in_l1[i] && slot < pt_l1_slots(&tiling->operands[i]); slot++)
      PT_PUSH(t->ctx, t->requests,
              (request){.bytes = tiling->operands[i].bytes, .operand = i, .slot = slot});
  if (t->requests.count)
    qsort(t->requests.items, (size_t)t->requests.count, sizeof(request), compare_requests);
}

static pt_interval *smallest_gap(const gap_list *gaps, int64_t bytes) {
  pt_interval *best = NULL;
  for (pt_interval *gap = gaps->items; gap != gaps->items + gaps->count; gap++)
    if (gap->end - gap->begin >= bytes &&
        (!best || gap->end - gap->begin < best->end - best->begin))
      best = gap;
  return best;
}

static void remove_from_gaps(tiler *t, gap_list *gaps, int64_t offset, int64_t bytes) {
  for (int i = 0, count = gaps->count; i < count; i++) {
    pt_interval gap = gaps->items[i];
    if (offset >= gap.end || offset + bytes <= gap.begin)
      continue;
    gaps->items[i].end = pt_max64(offset, gap.begin);
    if (offset + bytes < gap.end)
      PT_PUSH(t->ctx, *gaps, (pt_interval){offset + bytes, gap.end});
  }
}

/* Gives an offset to each request that is not early, round those that are. */
static bool pack_requests(tiler *t, const gap_list *gaps) {
  t->spare.count = 0;
  for (int i = 0; i < gaps->count; i++)
    PT_PUSH(t->ctx, t->spare, gaps->items[i]);
  request *first = t->requests.items, *end = first + t->requests.count;
  for (const request *r = first; r != end; r++)
    if (r->is_early)
      remove_from_gaps(t, &t->spare, r->offset, r->bytes);
  for (request *r = first; r != end; r++) {
    if (r->is_early)
      continue;
    pt_interval *gap = smallest_gap(&t->spare, r->bytes);
    if (!gap)
      return false;
    r->offset = gap->begin;
    gap->begin += r->bytes;
  }
  return true;
}

static void route_operands(tiler *t, int index, const pt_conditions *conditions) {
  const pt_layer *layer = &t->plan->layers.items[index];
  for (int i = 0; i < layer->kernel->operands.count; i++)
    t->in_l1[i] = pt_passes_through_l1(t->plan, layer, t->tilings[index], i, conditions);
}

static choice best_tiling(tiler *t, int index, const gap_list *gaps, pt_conditions conditions) {
  const pt_layer *layer = &t->plan->layers.items[index];
  const pt_tiling_list *tilings = t->tilings[index];
  int64_t room = 0;
  for (int i = 0; i < gaps->count; i++)
    room += gaps->items[i].end - gaps->items[i].begin;
  route_operands(t, index, &conditions);
  choice best = {NULL, conditions, NO_FIT};
  for (const pt_tiling *tiling = tilings->items; tiling != tilings->items + tilings->count;
       tiling++) {
    int64_t bytes = 0;
    for (int i = 0; i < layer->kernel->operands.count; i++)
      bytes += t->in_l1[i] ? pt_relay_bytes(&tiling->operands[i]) : 0;
    if (bytes > room)
      continue;
    int64_t cycles =
        strip_count(layer) * pt_tiling_cycles(t->plan, layer, tiling, t->in_l1, &conditions);
    if (best.tiling && cycles >= best.cycles)
      continue;
    list_requests(t, layer, tiling);
    if (pack_requests(t, gaps))
      best = (choice){tiling, conditions, cycles};
  }
  return best;
}

/* Where no tile fits, a kernel that can do so leaves its largest operands where they are. */
static choice choose(tiler *t, int index, const gap_list *gaps, int64_t next_early_bytes) {
  const pt_kernel *kernel = t->plan->layers.items[index].kernel;
  const pt_tiling *smallest = &t->tilings[index]->items[t->tilings[index]->count - 1];
  pt_conditions conditions = {INT64_MAX, t->staging_bytes, next_early_bytes,
                              can_start_early(t->plan, index)};
  for (;;) {
    choice best = best_tiling(t, index, gaps, conditions);
    int64_t largest = 0;
    for (int i = 0; i < kernel->operands.count; i++)
      if (t->in_l1[i])
        largest = pt_max64(largest, pt_relay_bytes(&smallest->operands[i]));
    /* Strips may need a little more than the least that the whole layer was promised. */
    bool may_run_far = kernel->can_run_far || t->resident_bytes[index] == 0;
    if (best.tiling || largest == 0 || !may_run_far || next_early_bytes)
      return best;
    conditions.far_above = largest - 1;
  }
}

/* The time of a layer if the residents left all of their room in one piece. */
static int64_t hoped_cycles(tiler *t, int index) {
  pt_interval room = {t->resident_bytes[index], t->capacity};
  return room.begin > room.end ? NO_FIT : choose(t, index, &(gap_list){&room, 1, 1}, 0).cycles;
}

static void set_residence(tiler *t, pt_storage *storage, bool is_resident) {
  storage->space = is_resident ? PT_SPACE_L1 : PT_SPACE_ARENA;
  for (int index = storage->first; index <= storage->last; index++)
    t->resident_bytes[index] += is_resident ? storage->bytes : -storage->bytes;
}

/* Sends home the resident that is most in the layer's way. */
static void evict_from(tiler *t, int index) {
  pt_storage *worst = NULL;
  int64_t worst_weight = 0;
  for (int i = 0; i < t->candidates.count; i++) {
    pt_storage *storage = t->candidates.items[i];
    int64_t weight = storage->bytes * pt_min64(storage->last - storage->first + 2, 8);
    if (storage->space == PT_SPACE_L1 && storage->first <= index && index <= storage->last &&
        weight > worst_weight)
      worst = storage, worst_weight = weight;
  }
  assert(worst && "with L1 to itself, every layer fits");
  set_residence(t, worst, false);
}

/* Changes the storage's residence, and keeps the change if its layers gain. */
static void try_moving(tiler *t, pt_storage *storage, int64_t *cycles) {
  enum { LONGEST_TRIAL = 32 };
  int64_t changed[LONGEST_TRIAL], gain = 0;
  int count = storage->last - storage->first + 1;
  if (count > LONGEST_TRIAL)
    return;
  set_residence(t, storage, storage->space != PT_SPACE_L1);
  for (int i = 0; i < count && gain > -NO_FIT / 2; i++) {
    changed[i] = hoped_cycles(t, storage->first + i);
    gain += cycles[storage->first + i] - changed[i];
  }
  if (gain > 0)
    memcpy(&cycles[storage->first], changed, sizeof *changed * count);
  else
    set_residence(t, storage, storage->space != PT_SPACE_L1);
}

static void choose_residents(tiler *t) {
  pt_plan *plan = t->plan;
  for (int i = 0; i < plan->storages.count; i++) {
    pt_storage *storage = plan->storages.items[i];
    if (storage->space != PT_SPACE_ARENA || storage->is_terminal || storage == plan->stamp ||
        storage->bytes == 0 || storage->bytes > t->capacity)
      continue;
    PT_PUSH(t->ctx, t->candidates, storage);
    set_residence(t, storage, true);
  }
  for (int index = 0; index < plan->layers.count; index++)
    while (hoped_cycles(t, index) == NO_FIT)
      evict_from(t, index);
  int64_t *cycles = PT_NEW_ARRAY(t->ctx, int64_t, plan->layers.count);
  for (int index = 0; index < plan->layers.count; index++)
    cycles[index] = hoped_cycles(t, index);
  for (int pass = 0; pass < 2; pass++)
    for (int i = 0; i < t->candidates.count; i++)
      try_moving(t, t->candidates.items[i], cycles);
  pt_free(t->ctx, cycles);
}

/* What the residents leave free from layer `first` to `last`. */
static gap_list gaps_during(tiler *t, int first, int last) {
  gap_list gaps = {0};
  PT_PUSH(t->ctx, gaps, (pt_interval){0, t->capacity});
  for (int i = 0; i < t->candidates.count; i++) {
    const pt_storage *storage = t->candidates.items[i];
    if (storage->space == PT_SPACE_L1 && storage->first <= last && first <= storage->last)
      remove_from_gaps(t, &gaps, storage->offset, storage->bytes);
  }
  return gaps;
}

/* The first layer whose tiles the gaps are too scattered for; -1 if there is none. */
static int first_crowded_layer(tiler *t) {
  for (int index = 0; index < t->plan->layers.count; index++) {
    gap_list gaps = gaps_during(t, index, index);
    bool fits = choose(t, index, &gaps, 0).tiling;
    pt_free(t->ctx, gaps.items);
    if (!fits)
      return index;
  }
  return -1;
}

static int fullest_layer(const tiler *t) {
  int fullest = 0;
  for (int index = 0; index < t->plan->layers.count; index++)
    if (t->resident_bytes[index] > t->resident_bytes[fullest])
      fullest = index;
  return fullest;
}

static void place_residents(tiler *t) {
  for (;;) {
    bool is_placed = pt_allocate_within(t->plan, PT_SPACE_L1, t->capacity);
    int crowded = is_placed ? first_crowded_layer(t) : fullest_layer(t);
    if (crowded < 0)
      return;
    evict_from(t, crowded);
  }
}

/* Returns the bytes that the layer wants fetched early into L1, and takes them out of the gaps. */
static int64_t reserve_early(tiler *t, int index, gap_list *gaps) {
  int64_t bytes = 0;
  if (index == t->plan->layers.count)
    return 0;
  const pt_layer *layer = &t->plan->layers.items[index];
  for (int i = 1; i < layer->kernel->operands.count; i++) {
    const pt_relay *relay = &layer->routes[i].in_l1;
    if (relay->early) {
      remove_from_gaps(t, gaps, relay->slots[0]->offset, relay->slots[0]->bytes);
      bytes += relay->slots[0]->bytes;
    }
  }
  return bytes;
}

static void cancel_early(pt_layer *layer, int index) {
  for (int i = 1; i < layer->kernel->operands.count; i++) {
    pt_relay *relay = &layer->routes[i].in_l1;
    if (relay->early)
      relay->early = false, relay->slots[0]->first = index;
  }
}

static bool ends_a_gap(const gap_list *gaps, int64_t offset) {
  for (int i = 0; i < gaps->count; i++)
    if (gaps->items[i].end == offset && gaps->items[i].begin < offset)
      return true;
  return false;
}

/* Puts the first part of each constant where the layer before has room too, at the edge of it. */
static void place_early_requests(tiler *t, int index) {
  const pt_layer *layer = &t->plan->layers.items[index];
  gap_list both = gaps_during(t, index - 1, index), before = gaps_during(t, index - 1, index - 1);
  reserve_early(t, index + 1, &both);
  for (request *r = t->requests.items; r != t->requests.items + t->requests.count; r++) {
    pt_interval *gap = smallest_gap(&both, r->bytes);
    if (!gap || r->operand < 1 || r->slot > 0 ||
        layer->routes[r->operand].home.storage->space != PT_SPACE_CONSTANT)
      continue;
    r->is_early = true;
    r->offset = ends_a_gap(&before, gap->end) ? gap->end - r->bytes : gap->begin;
    remove_from_gaps(t, &both, r->offset, r->bytes);
    remove_from_gaps(t, &before, r->offset, r->bytes);
  }
  pt_free(t->ctx, both.items);
  pt_free(t->ctx, before.items);
}

static void give_l1_buffers(tiler *t, int index, const choice *chosen, const gap_list *gaps) {
  pt_layer *layer = &t->plan->layers.items[index];
  list_requests(t, layer, chosen->tiling);
  if (chosen->conditions.starts_early)
    place_early_requests(t, index);
  if (!pack_requests(t, gaps)) {
    list_requests(t, layer, chosen->tiling);
    pack_requests(t, gaps);
  }
  for (const request *r = t->requests.items; r != t->requests.items + t->requests.count; r++) {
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

static void give_staging(tiler *t, int index, const choice *chosen) {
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

static void tile_layer(tiler *t, int index) {
  pt_layer *layer = &t->plan->layers.items[index];
  gap_list gaps = gaps_during(t, index, index), narrowed = gaps_during(t, index, index);
  choice chosen = choose(t, index, &gaps, 0);
  int64_t early_bytes = reserve_early(t, index + 1, &narrowed);
  bool fetches = false;
  if (early_bytes) {
    choice fetching = choose(t, index, &narrowed, early_bytes);
    int64_t saved = pt_exposed_cycles(&t->plan->machine->target.l1_copy, early_bytes);
    fetches = fetching.tiling && fetching.cycles <= chosen.cycles + saved;
    if (fetches)
      chosen = fetching;
    else
      cancel_early(layer + 1, index + 1);
  }
  memcpy(layer->tile, chosen.tiling->tile, sizeof layer->tile);
  layer->last_axis_outermost = chosen.tiling->last_axis_outermost;
  route_operands(t, index, &chosen.conditions);
  chosen.conditions.staging_bytes = INT64_MAX;
  layer->estimated_cycles = strip_count(layer) * pt_tiling_cycles(t->plan, layer, chosen.tiling,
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
    if (storage->space == PT_SPACE_L1)
      extent = pt_max64(extent, storage->offset + storage->bytes);
  }
  int64_t compacted = pt_allocate(plan, PT_SPACE_L1);
  for (int i = 0; i < plan->storages.count && compacted > extent; i++)
    plan->storages.items[i]->offset = offsets[i];
  pt_free(plan->graph->ctx, offsets);
  return pt_min64(compacted, extent);
}

void pt_tile_layers(pt_plan *plan, pt_map *tilings, int64_t staging_bytes) {
  pt_context *ctx = plan->graph->ctx;
  int count = plan->layers.count, most_operands = 0;
  tiler t = {.ctx = ctx, .plan = plan, .staging_bytes = staging_bytes};
  t.capacity = plan->machine->budgets.l1 / plan->alignment * plan->alignment;
  t.tilings = PT_NEW_ARRAY(ctx, const pt_tiling_list *, count);
  t.resident_bytes = PT_NEW_ARRAY(ctx, int64_t, count + 1);
  for (int index = 0; index < count; index++) {
    const pt_layer *layer = &plan->layers.items[index];
    most_operands = (int)pt_max64(most_operands, layer->kernel->operands.count);
    if (needs_tiles(plan, layer))
      t.tilings[index] = tilings_of(plan, tilings, index);
  }
  t.in_l1 = PT_NEW_ARRAY(ctx, bool, most_operands);
  if (t.capacity) {
    choose_residents(&t);
    place_residents(&t);
  }
  for (int index = count - 1; index >= 0; index--) {
    pt_layer *layer = &plan->layers.items[index];
    if (t.tilings[index])
      tile_layer(&t, index);
    else
      layer->estimated_cycles =
          strip_count(layer) *
          (PT_LAYER_CYCLES + layer->kernel->cycles(layer->kernel, plan->machine, layer->tile));
    if (!t.capacity && layer->kernel->scratch_bytes)
      layer->scratch =
          pt_add_storage(plan, PT_SPACE_ARENA, scratch_bytes(plan, layer), index, index);
  }
  plan->l1_bytes = compact_l1(plan);
}
