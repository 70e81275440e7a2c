#include "plan/tiles/fitting.h"

#include "support/arithmetic.h"

#include <stdlib.h>

static bool can_start_early(const pt_plan *plan, int index) {
  if (index == 0)
    return false;
  const pt_layer *layer = &plan->layers.items[index], *before = layer - 1;
  return !layer->follows_border && !layer->strip_rows && !before->strip_rows &&
         !before->in_weight_stream;
}

static int compare_requests(const void *left, const void *right) {
  const pt_buffer_request *a = left, *b = right;
  if (a->bytes != b->bytes)
    return a->bytes > b->bytes ? -1 : 1;
  return a->operand != b->operand ? a->operand - b->operand : a->slot - b->slot;
}

void pt_list_requests(pt_tiler *tiler, const pt_layer *layer, const pt_tiling *tiling) {
  tiler->requests.count = 0;
  if (tiler->capacity && layer->kernel->scratch_bytes)
    PT_PUSH(tiler->ctx, tiler->requests,
            (pt_buffer_request){.bytes = pt_scratch_bytes(tiler->plan, layer->kernel),
                                .operand = PT_SCRATCH_OPERAND});
  for (int i = 0; i < layer->kernel->operands.count; i++)
    for (int slot = 0; tiler->in_l1[i] && slot < pt_l1_slots(&tiling->operands[i]); slot++)
      PT_PUSH(tiler->ctx, tiler->requests,
              (pt_buffer_request){.bytes = tiling->operands[i].bytes, .operand = i, .slot = slot});
  if (tiler->requests.count)
    qsort(tiler->requests.items, (size_t)tiler->requests.count, sizeof(pt_buffer_request),
          compare_requests);
}

bool pt_place_requests(pt_tiler *tiler, const pt_gap_list *gaps) {
  tiler->unused_gaps.count = 0;
  for (int i = 0; i < gaps->count; i++)
    PT_PUSH(tiler->ctx, tiler->unused_gaps, gaps->items[i]);
  pt_buffer_request *requests = tiler->requests.items;
  for (int i = 0; i < tiler->requests.count; i++)
    if (requests[i].is_early)
      pt_remove_from_gaps(tiler->ctx, &tiler->unused_gaps, requests[i].offset, requests[i].bytes);
  for (int i = 0; i < tiler->requests.count; i++) {
    pt_buffer_request *request = &requests[i];
    if (request->is_early)
      continue;
    pt_interval *gap = pt_smallest_gap(&tiler->unused_gaps, request->bytes);
    if (!gap)
      return false;
    request->offset = gap->begin;
    gap->begin += request->bytes;
  }
  return true;
}

void pt_mark_l1_operands(pt_tiler *tiler, int index, const pt_tiling_conditions *conditions) {
  const pt_layer *layer = &tiler->plan->layers.items[index];
  for (int i = 0; i < layer->kernel->operands.count; i++)
    tiler->in_l1[i] =
        pt_passes_through_l1(tiler->plan, layer, tiler->tilings[index], i, conditions);
}

static pt_fitted_tiling best_tiling(pt_tiler *tiler, int index, const pt_gap_list *gaps,
                                    pt_tiling_conditions conditions) {
  const pt_layer *layer = &tiler->plan->layers.items[index];
  const pt_tiling_list *tilings = tiler->tilings[index];
  int64_t room = 0;
  for (int i = 0; i < gaps->count; i++)
    room += gaps->items[i].end - gaps->items[i].begin;
  pt_mark_l1_operands(tiler, index, &conditions);
  pt_fitted_tiling best = {.conditions = conditions, .cycles = PT_NO_FIT};
  for (int k = 0; k < tilings->count; k++) {
    const pt_tiling *tiling = &tilings->items[k];
    int64_t bytes = 0;
    for (int i = 0; i < layer->kernel->operands.count; i++)
      if (tiler->in_l1[i])
        bytes += pt_l1_buffer_bytes(&tiling->operands[i]);
    if (bytes > room)
      continue;
    int64_t cycles = pt_strip_count(layer) *
                     pt_tiling_cycles(tiler->plan, layer, tiling, tiler->in_l1, &conditions);
    if (best.tiling && cycles >= best.cycles)
      continue;
    pt_list_requests(tiler, layer, tiling);
    if (pt_place_requests(tiler, gaps))
      best = (pt_fitted_tiling){.tiling = tiling, .conditions = conditions, .cycles = cycles};
  }
  return best;
}

/* Where no tile fits, a kernel that can do so leaves its largest operands where they are. */
pt_fitted_tiling pt_fit_tiling(pt_tiler *tiler, int index, const pt_gap_list *gaps,
                               int64_t next_early_bytes) {
  const pt_kernel *kernel = tiler->plan->layers.items[index].kernel;
  const pt_tiling *smallest = &tiler->tilings[index]->items[tiler->tilings[index]->count - 1];
  pt_tiling_conditions conditions = {.far_above = INT64_MAX,
                                     .staging_bytes = tiler->staging_bytes,
                                     .next_early_bytes = next_early_bytes,
                                     .starts_early = can_start_early(tiler->plan, index)};
  for (;;) {
    pt_fitted_tiling best = best_tiling(tiler, index, gaps, conditions);
    int64_t largest = 0;
    for (int i = 0; i < kernel->operands.count; i++)
      if (tiler->in_l1[i])
        largest = pt_max64(largest, pt_l1_buffer_bytes(&smallest->operands[i]));
    /* Strips may need a little more than the least that the whole layer was promised. */
    bool may_run_far = kernel->can_run_far || tiler->resident_bytes[index] == 0;
    if (best.tiling || largest == 0 || !may_run_far || next_early_bytes)
      return best;
    conditions.far_above = largest - 1;
  }
}

pt_gap_list pt_gaps_during(const pt_tiler *tiler, int first, int last) {
  pt_gap_list gaps = {0};
  PT_PUSH(tiler->ctx, gaps, (pt_interval){0, tiler->capacity});
  for (int i = 0; i < tiler->movable.count; i++) {
    const pt_storage *storage = tiler->movable.items[i];
    if (storage->space == PT_SPACE_L1 && pt_is_live_during(storage, first, last))
      pt_remove_from_gaps(tiler->ctx, &gaps, storage->offset, storage->bytes);
  }
  return gaps;
}

pt_fitted_tiling pt_fit_between_residents(pt_tiler *tiler, int index) {
  pt_gap_list gaps = pt_gaps_during(tiler, index, index);
  pt_fitted_tiling fitted = pt_fit_tiling(tiler, index, &gaps, 0);
  pt_free(tiler->ctx, gaps.items);
  return fitted;
}
