/* The fastest plan and the smallest. */
#include "plan/search/search.h"

/* With no budget, an output overlaps its input where that costs next to nothing. The manual states
 * this figure. */
#define FREE_SLOWDOWN 1.005

pt_plan *pt_fastest_plan(pt_search *search) {
  pt_arranger *plain = pt_plain_draft(search);
  pt_limits limits = {.tensor_bytes = INT64_MAX,
                      .constant_bytes = INT64_MAX,
                      .staging_bytes = PT_MOST_STAGING_BYTES};
  if (!search->machine->budgets.l1)
    limits.tensor_bytes = pt_least_peak_within(pt_arranger_candidates(plain, false), FREE_SLOWDOWN);
  return pt_arrange(plain, limits).plan;
}

/* The lowest peak may not pack without gaps, where a slightly higher one does. */
static pt_plan *try_for_smaller_arena(pt_arranger *arranger, pt_plan *best) {
  static const int percentages[] = {100, 102, 105, 110, 120};
  int64_t least_peak = pt_least_peak(pt_arranger_candidates(arranger, true));
  for (int i = 0; i < PT_COUNT(percentages); i++) {
    pt_limits limits = {.tensor_bytes = least_peak * percentages[i] / 100,
                        .constant_bytes = INT64_MAX,
                        .staging_bytes = PT_LEAST_STAGING_BYTES,
                        .with_chains = true};
    /* Tensors that stay in L1 can make the arena smaller than the peak. */
    bool may_beat_peak = i == 0 && best->machine->budgets.l1;
    if (limits.tensor_bytes >= best->arena_bytes && !may_beat_peak)
      break;
    pt_plan *plan = pt_arrange(arranger, limits).plan;
    if (plan->arena_bytes < best->arena_bytes)
      best = plan;
  }
  return best;
}

pt_plan *pt_smallest_internal_plan(pt_search *search) {
  if (search->smallest_internal)
    return search->smallest_internal;
  pt_plan *best = try_for_smaller_arena(pt_plain_draft(search), pt_fastest_plan(search));
  pt_arranger *by_rows = pt_draft_by_rows(search);
  if (by_rows)
    best = try_for_smaller_arena(by_rows, best);
  search->smallest_internal = best;
  return best;
}

/* By the arena while either is over --ram; otherwise by all that they put in L2. */
static bool is_smaller(const pt_plan *plan, const pt_plan *other) {
  int64_t ram = pt_or_unlimited(plan->machine->budgets.ram);
  if (plan->arena_bytes > ram || other->arena_bytes > ram)
    return plan->arena_bytes < other->arena_bytes;
  return pt_plan_data_bytes(plan) < pt_plan_data_bytes(other);
}

typedef struct {
  bool weights, tensors;
} external_use;

static pt_plan *try_external_memory(pt_search *search, external_use use, pt_plan *best) {
  pt_arranger *by_rows = pt_draft_by_rows(search);
  pt_limits limits = {.tensor_bytes = 0,
                      .constant_bytes = use.weights ? 0 : INT64_MAX,
                      .staging_bytes = PT_LEAST_STAGING_BYTES,
                      .with_chains = true,
                      .may_spill = use.tensors};
  pt_plan *plan = pt_arrange(by_rows ? by_rows : pt_plain_draft(search), limits).plan;
  return pt_fits_external_memory(plan) && is_smaller(plan, best) ? plan : best;
}

pt_plan *pt_smallest_plan(pt_search *search) {
  if (search->smallest)
    return search->smallest;
  const pt_budgets *budgets = &search->machine->budgets;
  pt_plan *best = pt_smallest_internal_plan(search);
  if (pt_may_use_image(budgets))
    best = try_external_memory(search, (external_use){.weights = true}, best);
  if (budgets->l3_ram)
    best = try_external_memory(search, (external_use){.tensors = true}, best);
  if (pt_may_use_image(budgets) && budgets->l3_ram)
    best = try_external_memory(search, (external_use){.weights = true, .tensors = true}, best);
  search->smallest = best;
  return best;
}
