/* Which layers run together, and in what strips. Each way to run a run of layers has a peak and a
 * time; the fastest sequence of ways under a limit is a shortest path. */
#include "plan/ways.h"
#include "support/arithmetic.h"

/* The ways' peaks for one choice of spilled tensors, and the best path through them. */
typedef struct {
  const pt_groupings *groupings;
  bool *is_spilled; /* by storage */
  int64_t *peaks;   /* by way */
  int64_t *best;    /* by the layers covered */
  int *arrival;     /* the last way on the best path there */
} chooser;

static int64_t arena_bytes(const chooser *c, const pt_storage *storage) {
  return storage->space == PT_SPACE_ARENA && !c->is_spilled[storage->id] ? storage->bytes : 0;
}

static void find_peaks(chooser *c) {
  const pt_plan *plan = c->groupings->draft;
  int times = plan->layers.count + 2;
  int64_t *started = PT_NEW_ARRAY(plan->graph->ctx, int64_t, 2 * times), *ended = started + times;
  for (int i = 0; i < plan->storages.count; i++) {
    const pt_storage *storage = plan->storages.items[i];
    started[storage->first] += arena_bytes(c, storage);
    ended[storage->last + 1] += arena_bytes(c, storage);
  }
  for (int time = 1; time < times; time++)
    started[time] += started[time - 1], ended[time] += ended[time - 1];
  for (int i = 0; i < c->groupings->ways.count; i++) {
    const pt_way *w = &c->groupings->ways.items[i];
    c->peaks[i] = started[w->last] - ended[w->first] + w->work_bytes;
    for (int layer = w->first; layer <= w->last; layer++)
      if (w->windows >> (layer - w->first) & 1)
        c->peaks[i] -= arena_bytes(c, pt_written_by(plan, layer));
    if (w->reused && arena_bytes(c, w->reused) && arena_bytes(c, pt_written_by(plan, w->last)))
      c->peaks[i] -= w->saved_bytes;
  }
  pt_free(plan->graph->ctx, started);
}

static chooser chooser_create(const pt_groupings *groupings) {
  const pt_plan *plan = groupings->draft;
  pt_context *ctx = plan->graph->ctx;
  chooser c = {groupings, PT_NEW_ARRAY(ctx, bool, plan->storages.count),
               PT_NEW_ARRAY(ctx, int64_t, groupings->ways.count),
               PT_NEW_ARRAY(ctx, int64_t, plan->layers.count + 1),
               PT_NEW_ARRAY(ctx, int, plan->layers.count + 1)};
  find_peaks(&c);
  return c;
}

enum { LOWEST_PEAK = -1 };

/* The least time within the limit, which some path must keep to; or the lowest peak. */
static int64_t find_path(chooser *c, int64_t limit) {
  int count = c->groupings->draft->layers.count;
  for (int i = 1; i <= count; i++)
    c->best[i] = INT64_MAX;
  for (int i = 0; i < c->groupings->ways.count; i++) {
    const pt_way *w = &c->groupings->ways.items[i];
    int64_t before = c->best[w->first];
    if (before == INT64_MAX || (limit != LOWEST_PEAK && c->peaks[i] > limit))
      continue;
    int64_t after = limit == LOWEST_PEAK ? pt_max64(before, c->peaks[i])
                                         : pt_min64(before + w->cycles, INT64_MAX / 2);
    if (after < c->best[w->last + 1])
      c->best[w->last + 1] = after, c->arrival[w->last + 1] = i;
  }
  return c->best[count];
}

/* The way with the highest peak on the path just found; -1 if there are no layers. */
static int highest_way(const chooser *c) {
  int highest = -1;
  for (int end = c->groupings->draft->layers.count; end > 0;) {
    int index = c->arrival[end];
    if (highest < 0 || c->peaks[index] >= c->peaks[highest])
      highest = index;
    end = c->groupings->ways.items[index].first;
  }
  return highest;
}

int64_t pt_least_peak(const pt_groupings *groupings) {
  chooser c = chooser_create(groupings);
  return find_path(&c, LOWEST_PEAK);
}

int64_t pt_least_peak_within(const pt_groupings *groupings, double slowdown) {
  chooser c = chooser_create(groupings);
  int64_t low = find_path(&c, LOWEST_PEAK);
  double allowed = slowdown * (double)find_path(&c, INT64_MAX);
  int64_t high = groupings->ways.count ? c.peaks[highest_way(&c)] : 0;
  while (low < high) {
    int64_t middle = low + (high - low) / 2;
    if ((double)find_path(&c, middle) <= allowed)
      high = middle;
    else
      low = middle + 1;
  }
  return high;
}

/* Moves out the largest tensor that is whole at the peak; false if there is none. */
static bool spill_one(chooser *c) {
  enum { SMALLEST_SPILL_BYTES = 256 };
  const pt_plan *plan = c->groupings->draft;
  const pt_way *w = &c->groupings->ways.items[highest_way(c)];
  const pt_storage *largest = NULL;
  for (int i = 0; i < plan->storages.count; i++) {
    const pt_storage *storage = plan->storages.items[i];
    if (storage->is_terminal || storage->first > w->last || storage->last < w->first ||
        (storage->first >= w->first && w->windows >> (storage->first - w->first) & 1))
      continue;
    if (arena_bytes(c, storage) > (largest ? largest->bytes : SMALLEST_SPILL_BYTES))
      largest = storage;
  }
  if (largest) {
    c->is_spilled[largest->id] = true;
    find_peaks(c);
  }
  return largest;
}

/* While a group runs, all of its layers are under way at once. */
static void widen_lifetimes(pt_plan *plan, const pt_way *w) {
  for (int index = w->first; index <= w->last; index++) {
    const pt_layer *layer = &plan->layers.items[index];
    for (int i = 0; i < layer->kernel->operands.count; i++) {
      pt_storage *storage = layer->routes[i].home.storage;
      storage->first = (int)pt_min64(storage->first, w->first);
      storage->last = (int)pt_max64(storage->last, w->last);
    }
  }
}

static void apply_strips(pt_plan *plan, const pt_plan *draft, const pt_way *w) {
  pt_schedule schedule = {0};
  pt_schedule_strips(draft, w->first, w->last, w->pace, &schedule);
  widen_lifetimes(plan, w);
  for (int index = w->first; index <= w->last; index++) {
    const pt_window_need *need = &schedule.windows[index - w->first];
    pt_storage *storage = plan->layers.items[index].routes[0].home.storage;
    if (!need->bytes)
      continue;
    storage->space = PT_SPACE_ARENA;
    storage->window_of = index;
    storage->bytes = need->bytes, storage->first = need->first, storage->last = need->last;
  }
  for (int i = 0; i < schedule.strips.count; i++) {
    const pt_strip *strip = &schedule.strips.items[i];
    pt_layer *layer = &plan->layers.items[strip->layer];
    layer->strip_rows = pt_max64(layer->strip_rows, strip->end - strip->begin);
    layer->tile[pt_row_axis(pt_layer_output(layer))] = layer->strip_rows;
  }
  if (schedule.overlapped) {
    pt_storage *output = plan->layers.items[w->last].routes[0].home.storage;
    output->overlaps = plan->storages.items[schedule.overlapped->id];
    output->below = schedule.below, output->above = schedule.above;
  }
  PT_PUSH(plan->graph->ctx, plan->groups, (pt_group){w->first, w->last, schedule.strips, NULL});
}

/* Lets outputs that replace their inputs have the same storage. `heir` is by storage. */
static void share_storages(pt_plan *plan, pt_storage **heir) {
  for (int index = 0; index < plan->layers.count; index++) {
    pt_layer *layer = &plan->layers.items[index];
    for (int i = 0; i < layer->kernel->operands.count; i++)
      layer->routes[i].home.storage = heir[layer->routes[i].home.storage->id];
  }
  for (int i = 0; i < plan->graph->outputs.count; i++)
    plan->outputs[i].storage = heir[plan->outputs[i].storage->id];
  for (int i = 0; i < plan->storages.count; i++) {
    pt_storage *storage = plan->storages.items[i], *shared = heir[i];
    if (storage->overlaps)
      storage->overlaps = heir[storage->overlaps->id];
    if (shared == storage)
      continue;
    shared->last = (int)pt_max64(shared->last, storage->last);
    shared->bytes = pt_max64(shared->bytes, storage->bytes);
    shared->is_terminal |= storage->is_terminal;
    storage->bytes = 0;
  }
}

static void apply_path(pt_plan *plan, const chooser *c) {
  pt_context *ctx = plan->graph->ctx;
  const pt_plan *draft = c->groupings->draft;
  pt_storage **heir = pt_copy(ctx, plan->storages.items, sizeof *heir * plan->storages.count);
  for (int i = 0; i < plan->storages.count; i++)
    if (c->is_spilled[i])
      heir[i]->space = PT_SPACE_EXTERNAL_RAM;
  PT_LIST(const pt_way *) path = {0};
  for (int end = plan->layers.count; end > 0; end = path.items[path.count - 1]->first)
    PT_PUSH(ctx, path, &c->groupings->ways.items[c->arrival[end]]);
  for (int i = path.count - 1; i >= 0; i--) {
    const pt_way *w = path.items[i];
    if (w->pace.rows) {
      apply_strips(plan, draft, w);
      continue;
    }
    PT_PUSH(ctx, plan->groups, (pt_group){.first = w->first, .last = w->last});
    int output = pt_written_by(draft, w->last)->id;
    if (w->reused && !c->is_spilled[w->reused->id] && !c->is_spilled[output])
      heir[output] = heir[w->reused->id];
  }
  share_storages(plan, heir);
}

int64_t pt_group_layers(pt_plan *plan, const pt_groupings *groupings, int64_t limit,
                        bool may_spill) {
  if (plan->layers.count == 0)
    return 0;
  chooser c = chooser_create(groupings);
  int64_t least = find_path(&c, LOWEST_PEAK);
  while (least > limit && may_spill && spill_one(&c))
    least = find_path(&c, LOWEST_PEAK);
  find_path(&c, pt_max64(limit, least));
  apply_path(plan, &c);
  return c.peaks[highest_way(&c)];
}

void pt_direct_strips(pt_plan *plan) {
  for (int i = 0; i < plan->groups.count; i++) {
    pt_group *group = &plan->groups.items[i];
    const pt_storage *output = pt_written_by(plan, group->last), *input = output->overlaps;
    if (group->first != group->last || !group->strips.count || !input ||
        input->space != output->space || output->offset <= input->offset - output->below)
      continue;
    pt_strip *low = group->strips.items, *high = low + group->strips.count - 1;
    for (; low < high; low++, high--) {
      pt_strip other = *low;
      *low = *high, *high = other;
    }
  }
}
