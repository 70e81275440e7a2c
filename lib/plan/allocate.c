/* Offsets for storages whose lifetimes are known.
 *
 * Largest first into the lowest gap is quick and often perfect. Where it leaves holes, a search
 * goes through the storages in order of time and puts each against an end of a fixed capacity,
 * which suits chains of layers and outputs that overlap their inputs. */
#include "plan/stages.h"
#include "support/arithmetic.h"

#include <stdlib.h>

typedef PT_LIST(pt_interval) interval_list;

typedef struct {
  pt_context *ctx;
  pt_storage_list storages; /* in the order in which they are placed */
  interval_list forbidden;
  PT_LIST(int64_t) offsets;
} allocator;

static bool coexist(const pt_storage *a, const pt_storage *b) {
  return a->first <= b->last && b->first <= a->last;
}

/* The offsets, both ends excluded, at which `storage` would harm `placed` or be harmed. */
static pt_interval forbidden_by(const pt_storage *placed, const pt_storage *storage) {
  pt_interval shift = {-storage->bytes, placed->bytes};
  if (storage->overlaps == placed)
    shift =
        (pt_interval){pt_max64(shift.begin, -storage->below), pt_min64(shift.end, storage->above)};
  else if (placed->overlaps == storage)
    shift =
        (pt_interval){pt_max64(shift.begin, -placed->above), pt_min64(shift.end, placed->below)};
  return (pt_interval){placed->offset + shift.begin, placed->offset + shift.end};
}

static int compare_intervals(const void *left, const void *right) {
  const pt_interval *a = left, *b = right;
  return (a->begin > b->begin) - (a->begin < b->begin);
}

/* Both ends of each range of offsets that the storages before `index` leave it, in order. */
static void find_offsets(allocator *a, int index, int64_t capacity) {
  const pt_storage *storage = a->storages.items[index];
  int64_t top = capacity - storage->bytes, lowest = 0;
  a->forbidden.count = a->offsets.count = 0;
  for (int i = 0; i < index; i++)
    if (coexist(a->storages.items[i], storage))
      PT_PUSH(a->ctx, a->forbidden, forbidden_by(a->storages.items[i], storage));
  PT_PUSH(a->ctx, a->forbidden, (pt_interval){top, top});
  qsort(a->forbidden.items, (size_t)a->forbidden.count, sizeof(pt_interval), compare_intervals);
  for (int i = 0; i < a->forbidden.count && lowest <= top; i++) {
    int64_t highest = pt_min64(a->forbidden.items[i].begin, top);
    if (lowest <= highest)
      PT_PUSH(a->ctx, a->offsets, lowest);
    if (lowest < highest)
      PT_PUSH(a->ctx, a->offsets, highest);
    if (highest == top)
      break;
    lowest = pt_max64(lowest, a->forbidden.items[i].end);
  }
}

/* The offset that is the `rank`th nearest to an end of the capacity. */
static int64_t ranked_offset(const allocator *a, int rank, int64_t top) {
  const int64_t *low = a->offsets.items, *high = low + a->offsets.count - 1, *taken = low;
  for (int i = 0; i <= rank; i++)
    taken = *low <= top - *high ? low++ : high--;
  return *taken;
}

static int compare_sizes(const void *left, const void *right) {
  const pt_storage *a = *(pt_storage *const *)left, *b = *(pt_storage *const *)right;
  return a->bytes != b->bytes ? (a->bytes > b->bytes ? -1 : 1) : a->id - b->id;
}

/* Among those that start together the longest lived comes first, and so lies outermost. */
static int compare_times(const void *left, const void *right) {
  const pt_storage *a = *(pt_storage *const *)left, *b = *(pt_storage *const *)right;
  if (a->first != b->first)
    return a->first - b->first;
  if ((a->window_of >= 0) != (b->window_of >= 0))
    return a->window_of >= 0 ? 1 : -1;
  return a->last != b->last ? b->last - a->last : compare_sizes(left, right);
}

static void sort_storages(allocator *a, int (*compare)(const void *, const void *)) {
  if (a->storages.count)
    qsort(a->storages.items, (size_t)a->storages.count, sizeof(pt_storage *), compare);
}

static int64_t place_largest_first(allocator *a) {
  int64_t extent = 0;
  sort_storages(a, compare_sizes);
  for (int i = 0; i < a->storages.count; i++) {
    pt_storage *storage = a->storages.items[i];
    find_offsets(a, i, INT64_MAX / 2);
    storage->offset = a->offsets.items[0];
    extent = pt_max64(extent, storage->offset + storage->bytes);
  }
  return extent;
}

/* A dead end is blamed on the latest storage that was in the way, and the search goes back to it.
 */
static bool search(allocator *a, int64_t capacity) {
  enum { SPARE_STEPS = 4000 };
  int count = a->storages.count, index = 0;
  int *ranks = PT_NEW_ARRAY(a->ctx, int, count + 1);
  sort_storages(a, compare_times);
  for (int steps = 2 * count + SPARE_STEPS; index >= 0 && index < count && steps > 0; steps--) {
    pt_storage *storage = a->storages.items[index];
    find_offsets(a, index, capacity);
    if (ranks[index] < a->offsets.count) {
      storage->offset = ranked_offset(a, ranks[index]++, capacity - storage->bytes);
      ranks[++index] = 0;
      continue;
    }
    do
      index--;
    while (index >= 0 && !coexist(a->storages.items[index], storage));
  }
  pt_free(a->ctx, ranks);
  return index == count;
}

static allocator allocator_for(pt_plan *plan, pt_space space) {
  allocator a = {.ctx = plan->graph->ctx};
  for (int i = 0; i < plan->storages.count; i++) {
    pt_storage *storage = plan->storages.items[i];
    if (storage->space == space && storage->bytes > 0)
      PT_PUSH(a.ctx, a.storages, storage);
  }
  return a;
}

static void release(allocator *a) {
  pt_free(a->ctx, a->storages.items);
  pt_free(a->ctx, a->forbidden.items);
  pt_free(a->ctx, a->offsets.items);
}

/* No placement can be smaller. */
static int64_t peak_bytes(const pt_plan *plan, const allocator *a) {
  int64_t *change = PT_NEW_ARRAY(a->ctx, int64_t, plan->layers.count + 2), live = 0, peak = 0;
  for (int i = 0; i < a->storages.count; i++) {
    const pt_storage *storage = a->storages.items[i], *input = storage->overlaps;
    change[storage->first] += storage->bytes;
    change[storage->last + 1] -= storage->bytes;
    if (input && input->space == storage->space) {
      int64_t span = pt_min64(pt_max64(storage->bytes, storage->below + input->bytes),
                              pt_max64(input->bytes, storage->above + storage->bytes));
      int64_t saved = pt_max64(storage->bytes + input->bytes - span, 0);
      change[storage->first] -= saved;
      change[input->last + 1] += saved;
    }
  }
  for (int time = 0; time <= plan->layers.count; time++)
    peak = pt_max64(peak, live += change[time]);
  pt_free(a->ctx, change);
  return peak;
}

bool pt_allocate_within(pt_plan *plan, pt_space space, int64_t capacity) {
  allocator a = allocator_for(plan, space);
  bool fits = search(&a, capacity) || place_largest_first(&a) <= capacity;
  release(&a);
  return fits;
}

int64_t pt_allocate(pt_plan *plan, pt_space space) {
  enum { MOST_TO_SEARCH = 2000, FINEST_STEP = 512 };
  allocator a = allocator_for(plan, space);
  int64_t best = place_largest_first(&a), peak = peak_bytes(plan, &a), found = 0;
  int64_t step = pt_round_up64(peak / FINEST_STEP + 1, plan->alignment);
  if (best > peak && a.storages.count <= MOST_TO_SEARCH) {
    for (int64_t capacity = peak; capacity < best && !found;) {
      found = search(&a, capacity) ? capacity : 0;
      capacity += step;
      step = pt_round_up64(step + step / 2, plan->alignment);
    }
    best = found ? found : place_largest_first(&a);
  }
  release(&a);
  return best;
}
