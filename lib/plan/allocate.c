#include "plan/allocate.h"

#include "support/arithmetic.h"

#include <stdlib.h>

/* Bounds on the time of the search. Chosen by hand; their effect is not measured. */
enum {
  MOST_STORAGES_TO_SEARCH = 2000,
  SPARE_STEPS = 4000, /* for going back, beyond two for each storage */
  FINEST_STEP = 512,  /* the first two capacities differ by this part of the peak */
};

typedef struct {
  pt_context *ctx;
  pt_storage_list storages; /* in the order in which they are placed */
  PT_LIST(pt_interval) forbidden;
  PT_LIST(int64_t) offsets;
} allocator;

static bool coexist(const pt_storage *a, const pt_storage *b) {
  return pt_is_live_during(a, b->first, b->last);
}

/* The offsets, both ends excluded, at which `storage` would harm `placed` or be harmed. */
static pt_interval forbidden_by(const pt_storage *placed, const pt_storage *storage) {
  pt_interval shift = {-storage->bytes, placed->bytes};
  if (storage->overlaps == placed) {
    shift.begin = pt_max64(shift.begin, -storage->below);
    shift.end = pt_min64(shift.end, storage->above);
  } else if (placed->overlaps == storage) {
    shift.begin = pt_max64(shift.begin, -placed->above);
    shift.end = pt_min64(shift.end, placed->below);
  }
  return (pt_interval){placed->offset + shift.begin, placed->offset + shift.end};
}

static int compare_intervals(const void *left, const void *right) {
  const pt_interval *a = left, *b = right;
  if (a->begin == b->begin)
    return 0;
  return a->begin < b->begin ? -1 : 1;
}

/* Both ends of each range of offsets that the storages before `index` leave it, in order. */
static void find_offsets(allocator *a, int index, int64_t capacity) {
  const pt_storage *storage = a->storages.items[index];
  int64_t top = capacity - storage->bytes, lowest = 0;
  a->forbidden.count = 0;
  a->offsets.count = 0;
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
  const int64_t *offsets = a->offsets.items;
  int low = 0, high = a->offsets.count - 1;
  int64_t taken = 0;
  for (int i = 0; i <= rank; i++) {
    if (offsets[low] <= top - offsets[high])
      taken = offsets[low++];
    else
      taken = offsets[high--];
  }
  return taken;
}

static int compare_sizes(const void *left, const void *right) {
  const pt_storage *a = *(pt_storage *const *)left, *b = *(pt_storage *const *)right;
  if (a->bytes != b->bytes)
    return a->bytes > b->bytes ? -1 : 1;
  return a->id - b->id;
}

/* Among those that start together the longest lived comes first, and so lies outermost. */
static int compare_times(const void *left, const void *right) {
  const pt_storage *a = *(pt_storage *const *)left, *b = *(pt_storage *const *)right;
  if (a->first != b->first)
    return a->first - b->first;
  if (pt_is_line_buffer(a) != pt_is_line_buffer(b))
    return pt_is_line_buffer(a) ? 1 : -1;
  if (a->last != b->last)
    return b->last - a->last;
  return compare_sizes(left, right);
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

/* From a dead end, it goes back to the latest storage that was in the way. */
static bool place_against_ends(allocator *a, int64_t capacity) {
  int count = a->storages.count, index = 0;
  int *ranks = PT_NEW_ARRAY(a->ctx, int, count + 1);
  sort_storages(a, compare_times);
  for (int steps = 2 * count + SPARE_STEPS; index >= 0 && index < count && steps > 0; steps--) {
    pt_storage *storage = a->storages.items[index];
    find_offsets(a, index, capacity);
    if (ranks[index] < a->offsets.count) {
      storage->offset = ranked_offset(a, ranks[index], capacity - storage->bytes);
      ranks[index]++;
      index++;
      ranks[index] = 0;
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
  for (int time = 0; time <= plan->layers.count; time++) {
    live += change[time];
    peak = pt_max64(peak, live);
  }
  pt_free(a->ctx, change);
  return peak;
}

bool pt_allocate_within(pt_plan *plan, pt_space space, int64_t capacity) {
  allocator a = allocator_for(plan, space);
  bool fits = place_against_ends(&a, capacity) || place_largest_first(&a) <= capacity;
  release(&a);
  return fits;
}

/* Tries capacities from the peak up, in growing steps. Returns the first below `bound` that works,
 * or 0. */
static int64_t least_capacity(const pt_plan *plan, allocator *a, int64_t peak, int64_t bound) {
  int64_t step = pt_round_up64(peak / FINEST_STEP + 1, plan->alignment);
  int64_t capacity = peak;
  while (capacity < bound) {
    if (place_against_ends(a, capacity))
      return capacity;
    capacity += step;
    step = pt_round_up64(step + step / 2, plan->alignment);
  }
  return 0;
}

int64_t pt_allocate(pt_plan *plan, pt_space space) {
  allocator a = allocator_for(plan, space);
  int64_t extent = place_largest_first(&a), peak = peak_bytes(plan, &a);
  if (extent > peak && a.storages.count <= MOST_STORAGES_TO_SEARCH) {
    int64_t capacity = least_capacity(plan, &a, peak, extent);
    extent = capacity ? capacity : place_largest_first(&a);
  }
  release(&a);
  return extent;
}

int64_t pt_allocate_in_a_row(pt_plan *plan, pt_space space, int64_t offset) {
  for (int i = 0; i < plan->storages.count; i++) {
    pt_storage *storage = plan->storages.items[i];
    if (storage->space == space) {
      storage->offset = offset;
      offset += storage->bytes;
    }
  }
  return offset;
}
