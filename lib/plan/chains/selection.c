/* The best path through the candidates. */
#include "plan/chains/candidates.h"
#include "support/arithmetic.h"

/* A smaller tensor would save less than its staging buffers and code cost. Set by hand. */
enum { SMALLEST_SPILL_BYTES = 256 };

/* The candidates' peaks for one choice of spilled tensors, and the last path found. */
typedef struct {
  const pt_candidate_set *set;
  bool *is_spilled; /* by storage */
  int64_t *peaks;   /* by candidate */
  int64_t *best;    /* by the number of layers covered */
  int *arrival;     /* likewise: the last candidate on the best path there */
} path_finder;

static int64_t arena_bytes(const path_finder *finder, const pt_storage *storage) {
  return storage->space == PT_SPACE_ARENA && !finder->is_spilled[storage->id] ? storage->bytes : 0;
}

/* `live_bytes` is of all tensors that are in use at some time during the group. */
static int64_t peak_of(const path_finder *finder, const pt_group_candidate *group,
                       int64_t live_bytes) {
  const pt_plan *draft = finder->set->draft;
  int64_t peak = live_bytes + group->work_bytes;
  for (int layer = group->first; layer <= group->last; layer++)
    if (pt_writes_line_buffer(group, layer))
      peak -= arena_bytes(finder, pt_written_by(draft, layer));
  if (group->reused && arena_bytes(finder, group->reused) &&
      arena_bytes(finder, pt_written_by(draft, group->last)))
    peak -= group->saved_bytes;
  return peak;
}

static void find_peaks(path_finder *finder) {
  const pt_plan *draft = finder->set->draft;
  pt_context *ctx = draft->graph->ctx;
  int times = draft->layers.count + 2;
  /* By layer: the bytes of all tensors that have started by then, and that have ended before. */
  int64_t *started = PT_NEW_ARRAY(ctx, int64_t, times);
  int64_t *ended = PT_NEW_ARRAY(ctx, int64_t, times);
  for (int i = 0; i < draft->storages.count; i++) {
    const pt_storage *storage = draft->storages.items[i];
    started[storage->first] += arena_bytes(finder, storage);
    ended[storage->last + 1] += arena_bytes(finder, storage);
  }
  for (int time = 1; time < times; time++) {
    started[time] += started[time - 1];
    ended[time] += ended[time - 1];
  }
  for (int i = 0; i < finder->set->list.count; i++) {
    const pt_group_candidate *group = &finder->set->list.items[i];
    finder->peaks[i] = peak_of(finder, group, started[group->last] - ended[group->first]);
  }
  pt_free(ctx, started);
  pt_free(ctx, ended);
}

static path_finder create_finder(const pt_candidate_set *set) {
  const pt_plan *draft = set->draft;
  pt_context *ctx = draft->graph->ctx;
  path_finder finder = {.set = set,
                        .is_spilled = PT_NEW_ARRAY(ctx, bool, draft->storages.count),
                        .peaks = PT_NEW_ARRAY(ctx, int64_t, set->list.count),
                        .best = PT_NEW_ARRAY(ctx, int64_t, draft->layers.count + 1),
                        .arrival = PT_NEW_ARRAY(ctx, int, draft->layers.count + 1)};
  find_peaks(&finder);
  return finder;
}

typedef enum { LOWEST_PEAK, LEAST_TIME } path_goal;

/* Returns the path's peak or its time. Some path must keep to the limit on the peak. */
static int64_t find_path(path_finder *finder, path_goal goal, int64_t limit) {
  int count = finder->set->draft->layers.count;
  for (int i = 1; i <= count; i++)
    finder->best[i] = INT64_MAX;
  for (int i = 0; i < finder->set->list.count; i++) {
    const pt_group_candidate *group = &finder->set->list.items[i];
    int64_t before = finder->best[group->first];
    if (before == INT64_MAX || finder->peaks[i] > limit)
      continue;
    int64_t after = goal == LOWEST_PEAK ? pt_max64(before, finder->peaks[i])
                                        : pt_min64(before + group->cycles, INT64_MAX / 2);
    if (after < finder->best[group->last + 1]) {
      finder->best[group->last + 1] = after;
      finder->arrival[group->last + 1] = i;
    }
  }
  return finder->best[count];
}

static int64_t find_lowest_path(path_finder *finder) {
  return find_path(finder, LOWEST_PEAK, INT64_MAX);
}

/* The candidate with the highest peak on the path just found. There must be layers. */
static int highest_on_path(const path_finder *finder) {
  int end = finder->set->draft->layers.count;
  int highest = finder->arrival[end];
  while (end > 0) {
    int index = finder->arrival[end];
    if (finder->peaks[index] >= finder->peaks[highest])
      highest = index;
    end = finder->set->list.items[index].first;
  }
  return highest;
}

int64_t pt_least_peak(const pt_candidate_set *set) {
  path_finder finder = create_finder(set);
  return find_lowest_path(&finder);
}

int64_t pt_least_peak_within(const pt_candidate_set *set, double slowdown) {
  if (set->list.count == 0)
    return 0;
  path_finder finder = create_finder(set);
  int64_t low = find_lowest_path(&finder);
  double allowed = slowdown * (double)find_path(&finder, LEAST_TIME, INT64_MAX);
  int64_t high = finder.peaks[highest_on_path(&finder)];
  while (low < high) {
    int64_t middle = low + (high - low) / 2;
    if ((double)find_path(&finder, LEAST_TIME, middle) <= allowed)
      high = middle;
    else
      low = middle + 1;
  }
  return high;
}

/* Moves out the largest tensor that is whole at the peak; false if there is none. */
static bool spill_one(path_finder *finder) {
  const pt_plan *draft = finder->set->draft;
  const pt_group_candidate *group = &finder->set->list.items[highest_on_path(finder)];
  const pt_storage *largest = NULL;
  int64_t most_bytes = SMALLEST_SPILL_BYTES;
  for (int i = 0; i < draft->storages.count; i++) {
    const pt_storage *storage = draft->storages.items[i];
    if (!pt_is_live_during(storage, group->first, group->last) || storage->is_terminal ||
        storage->is_rewritten || pt_writes_line_buffer(group, storage->first))
      continue;
    if (arena_bytes(finder, storage) > most_bytes) {
      largest = storage;
      most_bytes = storage->bytes;
    }
  }
  if (!largest)
    return false;
  finder->is_spilled[largest->id] = true;
  find_peaks(finder);
  return true;
}

static void take_path(pt_plan *plan, const path_finder *finder) {
  for (int i = 0; i < plan->storages.count; i++)
    if (finder->is_spilled[i])
      plan->storages.items[i]->space = PT_SPACE_EXTERNAL_RAM;
  /* The path is known from its end, so the array fills from its end too. */
  int count = plan->layers.count, start = count;
  const pt_group_candidate **path =
      PT_NEW_ARRAY(plan->graph->ctx, const pt_group_candidate *, count);
  for (int end = count; end > 0; end = path[start]->first) {
    start--;
    path[start] = &finder->set->list.items[finder->arrival[end]];
  }
  pt_form_groups(plan, finder->set->draft, path + start, count - start);
  pt_free(plan->graph->ctx, path);
}

int64_t pt_group_layers(pt_plan *plan, const pt_candidate_set *set, int64_t limit, bool may_spill) {
  if (plan->layers.count == 0)
    return 0;
  path_finder finder = create_finder(set);
  int64_t least = find_lowest_path(&finder);
  while (least > limit && may_spill && spill_one(&finder))
    least = find_lowest_path(&finder);
  find_path(&finder, LEAST_TIME, pt_max64(limit, least));
  take_path(plan, &finder);
  return finder.peaks[highest_on_path(&finder)];
}
