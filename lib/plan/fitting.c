/* Whether a layer's buffers fit the gaps in L1, and the best tiling for which they do. */
#include "plan/tiler.h"
#include "support/arithmetic.h"

#include <stdlib.h>

static bool can_start_early(const pt_plan *plan, int index) {
  return index > 0 && !plan->layers.items[index].strip_rows &&
         !plan->layers.items[index - 1].strip_rows;
}

static int compare_requests(const void *left, const void *right) {
  const pt_request *a = left, *b = right;
  if (a->bytes != b->bytes)
    return a->bytes > b->bytes ? -1 : 1;
  return a->operand != b->operand ? a->operand - b->operand : a->slot - b->slot;
}

void pt_list_requests(pt_tiler *t, const pt_layer *layer, const pt_tiling *tiling) {
  t->requests.count = 0;
  if (t->capacity && layer->kernel->scratch_bytes)
    PT_PUSH(t->ctx, t->requests,
            (pt_request){.bytes = pt_scratch_bytes(t->plan, layer->kernel), .operand = -1});
  for (int i = 0; i < layer->kernel->operands.count; i++)
    for (int slot = 0; t->in_l1[i] && slot < pt_l1_slots(&tiling->operands[i]); slot++)
      PT_PUSH(t->ctx, t->requests,
              (pt_request){.bytes = tiling->operands[i].bytes, .operand = i, .slot = slot});
  if (t->requests.count)
    qsort(t->requests.items, (size_t)t->requests.count, sizeof(pt_request), compare_requests);
}

pt_interval *pt_smallest_gap(const pt_gap_list *gaps, int64_t bytes) {
  pt_interval *best = NULL;
  for (int i = 0; i < gaps->count; i++) {
    pt_interval *gap = &gaps->items[i];
    if (gap->end - gap->begin >= bytes &&
        (!best || gap->end - gap->begin < best->end - best->begin))
      best = gap;
  }
  return best;
}

void pt_remove_from_gaps(pt_tiler *t, pt_gap_list *gaps, int64_t offset, int64_t bytes) {
  for (int i = 0, count = gaps->count; i < count; i++) {
    pt_interval gap = gaps->items[i];
    if (offset >= gap.end || offset + bytes <= gap.begin)
      continue;
    gaps->items[i].end = pt_max64(offset, gap.begin);
    if (offset + bytes < gap.end)
      PT_PUSH(t->ctx, *gaps, (pt_interval){offset + bytes, gap.end});
  }
}

bool pt_pack_requests(pt_tiler *t, const pt_gap_list *gaps) {
  t->spare.count = 0;
  for (int i = 0; i < gaps->count; i++)
    PT_PUSH(t->ctx, t->spare, gaps->items[i]);
  pt_request *requests = t->requests.items;
  for (int i = 0; i < t->requests.count; i++)
    if (requests[i].is_early)
      pt_remove_from_gaps(t, &t->spare, requests[i].offset, requests[i].bytes);
  for (int i = 0; i < t->requests.count; i++) {
    pt_request *r = &requests[i];
    if (r->is_early)
      continue;
    pt_interval *gap = pt_smallest_gap(&t->spare, r->bytes);
    if (!gap)
      return false;
    r->offset = gap->begin;
    gap->begin += r->bytes;
  }
  return true;
}

void pt_route_operands(pt_tiler *t, int index, const pt_conditions *conditions) {
  const pt_layer *layer = &t->plan->layers.items[index];
  for (int i = 0; i < layer->kernel->operands.count; i++)
    t->in_l1[i] = pt_passes_through_l1(t->plan, layer, t->tilings[index], i, conditions);
}

static pt_choice best_tiling(pt_tiler *t, int index, const pt_gap_list *gaps,
                             pt_conditions conditions) {
  const pt_layer *layer = &t->plan->layers.items[index];
  const pt_tiling_list *tilings = t->tilings[index];
  int64_t room = 0;
  for (int i = 0; i < gaps->count; i++)
    room += gaps->items[i].end - gaps->items[i].begin;
  pt_route_operands(t, index, &conditions);
  pt_choice best = {NULL, conditions, PT_NO_FIT};
  for (const pt_tiling *tiling = tilings->items; tiling != tilings->items + tilings->count;
       tiling++) {
    int64_t bytes = 0;
    for (int i = 0; i < layer->kernel->operands.count; i++)
      bytes += t->in_l1[i] ? pt_relay_bytes(&tiling->operands[i]) : 0;
    if (bytes > room)
      continue;
    int64_t cycles =
        pt_strip_count(layer) * pt_tiling_cycles(t->plan, layer, tiling, t->in_l1, &conditions);
    if (best.tiling && cycles >= best.cycles)
      continue;
    pt_list_requests(t, layer, tiling);
    if (pt_pack_requests(t, gaps))
      best = (pt_choice){tiling, conditions, cycles};
  }
  return best;
}

/* Where no tile fits, a kernel that can do so leaves its largest operands where they are. */
pt_choice pt_choose_tiling(pt_tiler *t, int index, const pt_gap_list *gaps,
                           int64_t next_early_bytes) {
  const pt_kernel *kernel = t->plan->layers.items[index].kernel;
  const pt_tiling *smallest = &t->tilings[index]->items[t->tilings[index]->count - 1];
  pt_conditions conditions = {INT64_MAX, t->staging_bytes, next_early_bytes,
                              can_start_early(t->plan, index)};
  for (;;) {
    pt_choice best = best_tiling(t, index, gaps, conditions);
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

pt_gap_list pt_gaps_during(pt_tiler *t, int first, int last) {
  pt_gap_list gaps = {0};
  PT_PUSH(t->ctx, gaps, (pt_interval){0, t->capacity});
  for (int i = 0; i < t->candidates.count; i++) {
    const pt_storage *storage = t->candidates.items[i];
    if (storage->space == PT_SPACE_L1 && storage->first <= last && first <= storage->last)
      pt_remove_from_gaps(t, &gaps, storage->offset, storage->bytes);
  }
  return gaps;
}
