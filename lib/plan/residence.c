/* Which tensors stay in L1. */
#include "plan/stages.h"
#include "plan/tiler.h"
#include "support/arithmetic.h"

#include <string.h>

/* The time of a layer if the residents left all of their room in one piece. */
static int64_t hoped_cycles(pt_tiler *t, int index) {
  pt_interval room = {t->resident_bytes[index], t->capacity};
  return room.begin > room.end ? PT_NO_FIT
                               : pt_choose_tiling(t, index, &(pt_gap_list){&room, 1, 1}, 0).cycles;
}

static void set_residence(pt_tiler *t, pt_storage *storage, bool is_resident) {
  storage->space = is_resident ? PT_SPACE_L1 : PT_SPACE_ARENA;
  for (int index = storage->first; index <= storage->last; index++)
    t->resident_bytes[index] += is_resident ? storage->bytes : -storage->bytes;
}

/* Sends home the resident that is most in the layer's way. */
static void evict_from(pt_tiler *t, int index) {
  pt_storage *worst = NULL;
  int64_t worst_weight = 0;
  for (int i = 0; i < t->candidates.count; i++) {
    pt_storage *storage = t->candidates.items[i];
    int64_t weight = storage->bytes * pt_min64(storage->last - storage->first + 2, 8);
    if (storage->space == PT_SPACE_L1 && storage->first <= index && index <= storage->last &&
        weight > worst_weight)
      worst = storage, worst_weight = weight;
  }
  if (!worst) {
    const pt_kernel *kernel = t->plan->layers.items[index].kernel;
    t->ctx->origin = kernel->node->origin;
    pt_fail(t->ctx, "the kernel's scratch needs %" PRId64 " bytes of L1; %" PRId64 " are available",
            pt_scratch_bytes(t->plan, kernel), t->capacity);
  }
  set_residence(t, worst, false);
}

/* Changes the storage's residence, and keeps the change if its layers gain. */
static void try_moving(pt_tiler *t, pt_storage *storage, int64_t *cycles) {
  enum { LONGEST_TRIAL = 32 };
  int64_t changed[LONGEST_TRIAL], gain = 0;
  int count = storage->last - storage->first + 1;
  if (count > LONGEST_TRIAL)
    return;
  set_residence(t, storage, storage->space != PT_SPACE_L1);
  for (int i = 0; i < count && gain > -PT_NO_FIT / 2; i++) {
    changed[i] = hoped_cycles(t, storage->first + i);
    gain += cycles[storage->first + i] - changed[i];
  }
  if (gain > 0)
    memcpy(&cycles[storage->first], changed, sizeof *changed * count);
  else
    set_residence(t, storage, storage->space != PT_SPACE_L1);
}

static void choose_residents(pt_tiler *t) {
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
    while (hoped_cycles(t, index) == PT_NO_FIT)
      evict_from(t, index);
  int64_t *cycles = PT_NEW_ARRAY(t->ctx, int64_t, plan->layers.count);
  for (int index = 0; index < plan->layers.count; index++)
    cycles[index] = hoped_cycles(t, index);
  for (int pass = 0; pass < 2; pass++)
    for (int i = 0; i < t->candidates.count; i++)
      try_moving(t, t->candidates.items[i], cycles);
  pt_free(t->ctx, cycles);
}

/* The first layer whose tiles the gaps are too scattered for; -1 if there is none. */
static int first_crowded_layer(pt_tiler *t) {
  for (int index = 0; index < t->plan->layers.count; index++) {
    pt_gap_list gaps = pt_gaps_during(t, index, index);
    bool fits = pt_choose_tiling(t, index, &gaps, 0).tiling;
    pt_free(t->ctx, gaps.items);
    if (!fits)
      return index;
  }
  return -1;
}

static int fullest_layer(const pt_tiler *t) {
  int fullest = 0;
  for (int index = 0; index < t->plan->layers.count; index++)
    if (t->resident_bytes[index] > t->resident_bytes[fullest])
      fullest = index;
  return fullest;
}

void pt_settle_residents(pt_tiler *t) {
  choose_residents(t);
  for (;;) {
    bool is_placed = pt_allocate_within(t->plan, PT_SPACE_L1, t->capacity);
    int crowded = is_placed ? first_crowded_layer(t) : fullest_layer(t);
    if (crowded < 0)
      return;
    evict_from(t, crowded);
  }
}
