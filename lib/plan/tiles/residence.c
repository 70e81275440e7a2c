/* Which tensors stay in L1.
 *
 * 1. Every tensor that could does, and so does each constant for as long as a loop reads it.
 *    While a layer has no tiling, evict the one most in its way.
 * 2. Try each tensor in and out, and keep the change if the layers of its lifetime gain.
 * 3. Give the residents offsets. While that fails, or leaves gaps too scattered for some layer's
 *    buffers, evict another. */
#include "plan/allocate.h"
#include "plan/tiles/tiles.h"
#include "support/arithmetic.h"

#include <string.h>

/* Set by hand; not measured against other values. */
enum {
  TRIAL_PASSES = 2,
  LONGEST_TRIAL = 32,      /* layers; a tensor that lives longer is not tried in and out */
  LONGEST_WEIGHED = 7,     /* layers; a longer life makes a resident no more in the way */
  LOOP_CONSTANT_WORTH = 4, /* each step reads all of it, but only a slice of a sequence */
};

/* The time of a layer if the residents left all of their room in one piece. */
static int64_t hoped_cycles(pt_tiler *tiler, int index) {
  pt_interval room = {tiler->resident_bytes[index], tiler->capacity};
  if (room.begin > room.end)
    return PT_NO_FIT;
  pt_gap_list gaps = {.items = &room, .count = 1, .capacity = 1};
  int64_t cycles = pt_fit_tiling(tiler, index, &gaps, 0).cycles;
  return pt_in_all_runs(&tiler->plan->layers.items[index], cycles);
}

static void set_residence(pt_tiler *tiler, pt_storage *storage, bool is_resident) {
  pt_space home = storage->copy_of ? PT_SPACE_CONSTANT : PT_SPACE_ARENA;
  storage->space = is_resident ? PT_SPACE_L1 : home;
  for (int index = storage->first; index <= storage->last; index++)
    tiler->resident_bytes[index] += is_resident ? storage->bytes : -storage->bytes;
}

/* Sends home the resident that is most in the layer's way. */
static void evict_from(pt_tiler *tiler, int index) {
  pt_storage *worst = NULL;
  int64_t worst_weight = 0;
  for (int i = 0; i < tiler->movable.count; i++) {
    pt_storage *storage = tiler->movable.items[i];
    int lifetime = storage->last - storage->first + 1;
    int64_t weight = storage->bytes * (1 + pt_min64(lifetime, LONGEST_WEIGHED));
    if (storage->copy_of)
      weight = pt_ceil_div64(weight, LOOP_CONSTANT_WORTH);
    if (storage->space == PT_SPACE_L1 && pt_is_live_during(storage, index, index) &&
        weight > worst_weight) {
      worst = storage;
      worst_weight = weight;
    }
  }
  if (!worst) {
    const pt_kernel *kernel = tiler->plan->layers.items[index].kernel;
    tiler->ctx->origin = kernel->node->origin;
    pt_fail(tiler->ctx,
            "the kernel's scratch needs %" PRId64 " bytes of L1; %" PRId64 " are available",
            pt_scratch_bytes(tiler->plan, kernel), tiler->capacity);
  }
  set_residence(tiler, worst, false);
}

/* Changes the storage's residence, and keeps the change if its layers gain. */
static void try_moving(pt_tiler *tiler, pt_storage *storage, int64_t *cycles) {
  int64_t changed[LONGEST_TRIAL], gain = 0;
  int count = storage->last - storage->first + 1;
  if (count > LONGEST_TRIAL)
    return;
  bool was_resident = storage->space == PT_SPACE_L1;
  set_residence(tiler, storage, !was_resident);
  for (int i = 0; i < count && gain > -PT_NO_FIT / 2; i++) {
    changed[i] = hoped_cycles(tiler, storage->first + i);
    gain += cycles[storage->first + i] - changed[i];
  }
  if (gain > 0)
    memcpy(&cycles[storage->first], changed, sizeof *changed * count);
  else
    set_residence(tiler, storage, was_resident);
}

static void admit_all_that_fit(pt_tiler *tiler) {
  pt_plan *plan = tiler->plan;
  for (int i = 0; i < plan->storages.count; i++) {
    pt_storage *storage = plan->storages.items[i];
    bool may_move = storage->space == PT_SPACE_ARENA || storage->copy_of;
    if (!may_move || storage->is_terminal || storage == plan->stamp || storage->bytes == 0 ||
        storage->bytes > tiler->capacity)
      continue;
    PT_PUSH(tiler->ctx, tiler->movable, storage);
    set_residence(tiler, storage, true);
  }
  for (int index = 0; index < plan->layers.count; index++)
    while (hoped_cycles(tiler, index) == PT_NO_FIT)
      evict_from(tiler, index);
}

static void try_each_in_and_out(pt_tiler *tiler) {
  const pt_plan *plan = tiler->plan;
  int64_t *cycles = PT_NEW_ARRAY(tiler->ctx, int64_t, plan->layers.count);
  for (int index = 0; index < plan->layers.count; index++)
    cycles[index] = hoped_cycles(tiler, index);
  for (int pass = 0; pass < TRIAL_PASSES; pass++)
    for (int i = 0; i < tiler->movable.count; i++)
      try_moving(tiler, tiler->movable.items[i], cycles);
  pt_free(tiler->ctx, cycles);
}

/* The first layer whose tiles the gaps are too scattered for; -1 if there is none. */
static int first_crowded_layer(pt_tiler *tiler) {
  for (int index = 0; index < tiler->plan->layers.count; index++)
    if (!pt_fit_between_residents(tiler, index).tiling)
      return index;
  return -1;
}

static int fullest_layer(const pt_tiler *tiler) {
  int fullest = 0;
  for (int index = 0; index < tiler->plan->layers.count; index++)
    if (tiler->resident_bytes[index] > tiler->resident_bytes[fullest])
      fullest = index;
  return fullest;
}

void pt_choose_residents(pt_tiler *tiler) {
  if (!tiler->capacity)
    return;
  pt_offer_loop_constants(tiler->plan);
  admit_all_that_fit(tiler);
  try_each_in_and_out(tiler);
  for (;;) {
    bool is_placed = pt_allocate_within(tiler->plan, PT_SPACE_L1, tiler->capacity);
    int crowded = is_placed ? first_crowded_layer(tiler) : fullest_layer(tiler);
    if (crowded < 0)
      break;
    evict_from(tiler, crowded);
  }
  pt_settle_loop_constants(tiler->plan);
}
