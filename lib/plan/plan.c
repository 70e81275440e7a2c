/* The search for a plan within the budgets.
 *
 * It gives up speed in steps: layers one by one; then depth-first chains; then weights in external
 * flash; then tensors in external RAM. The last resort is the smallest plan of all, which does not
 * depend on the budgets, so the size that a refusal names is a budget that works. Where even that
 * is more than the chip can give, inputs and outputs go to external RAM too, and the search
 * restarts. */
#include "plan/arrange.h"
#include "plan/draft.h"
#include "plan/refusal.h"
#include "support/arithmetic.h"

/* With no budget, an output overlaps its input where that costs next to nothing. */
#define FREE_SLOWDOWN 1.005

enum { STAGING_BYTES = 32 << 10, LEAST_STAGING_BYTES = 1 << 10, TRIES = 6 };

typedef struct {
  pt_graph *graph;
  const pt_machine *machine;
  pt_plan_options options;
  pt_map kernels;
  int64_t spilled_terminal_bytes;
  pt_variant variants[2]; /* as the graph is; with streamed reductions */
  pt_plan *smallest[2];   /* in internal memory; with all that is allowed */
} search;

/* NULL if the second is no different from the first. */
static pt_variant *variant(search *s, int which) {
  pt_variant *v = &s->variants[which];
  if (!v->draft) {
    pt_plan *draft = pt_draft_plan(s->graph, s->machine, s->options, &s->kernels, which);
    pt_spill_terminals(draft, s->spilled_terminal_bytes);
    v->draft = draft;
  }
  return which && v->draft->layers.count == s->variants[0].draft->layers.count ? NULL : v;
}

static int64_t or_unlimited(int64_t budget) { return budget ? budget : INT64_MAX / 2; }

/* What L2 holds besides the code. */
static int64_t data_bytes(const pt_plan *plan) {
  return plan->arena_bytes + plan->state_bytes + plan->const_bytes;
}

static bool fits(const pt_plan *plan, int64_t code_bytes) {
  const pt_budgets *budgets = &plan->machine->budgets;
  return plan->arena_bytes <= or_unlimited(budgets->ram) &&
         data_bytes(plan) + code_bytes <= or_unlimited(budgets->l2) &&
         plan->l3_ram_bytes <= budgets->l3_ram && plan->l3_flash_bytes <= budgets->l3_flash;
}

static pt_plan *faster(pt_plan *a, pt_plan *b) {
  return !a || (b && b->estimated_cycles < a->estimated_cycles) ? b : a;
}

static pt_plan *fastest_plan(search *s) {
  pt_variant *v = variant(s, 0);
  int64_t peak, limit = INT64_MAX;
  if (!s->machine->budgets.l1)
    limit = pt_least_peak_within(pt_variant_groupings(v, false), FREE_SLOWDOWN);
  return pt_arrange(v, (pt_limits){limit, INT64_MAX, .staging_bytes = STAGING_BYTES}, &peak);
}

/* The lowest peak may not pack without gaps, where a slightly higher one does. */
static pt_plan *smallest_internal_plan(search *s) {
  static const int percentages[] = {100, 102, 105, 110, 120};
  pt_plan **best = &s->smallest[0];
  if (*best)
    return *best;
  *best = fastest_plan(s);
  for (int which = 0; which < 2 && variant(s, which); which++) {
    pt_variant *v = variant(s, which);
    int64_t least = pt_least_peak(pt_variant_groupings(v, true)), peak;
    for (int i = 0; i < PT_COUNT(percentages); i++) {
      pt_limits limits = {least * percentages[i] / 100, INT64_MAX, LEAST_STAGING_BYTES,
                          .with_chains = true};
      if (limits.tensor_bytes >= (*best)->arena_bytes && (i > 0 || !s->machine->budgets.l1))
        break;
      pt_plan *plan = pt_arrange(v, limits, &peak);
      if (plan->arena_bytes < (*best)->arena_bytes)
        *best = plan;
    }
  }
  return *best;
}

static pt_plan *smallest_plan(search *s) {
  const pt_budgets *budgets = &s->machine->budgets;
  pt_plan **best = &s->smallest[1];
  if (*best)
    return *best;
  *best = smallest_internal_plan(s);
  bool may_stream = budgets->l3_flash && budgets->l2;
  for (int way = 1; way < 4; way++) {
    bool streams = way & 1, spills = way & 2;
    if ((streams && !may_stream) || (spills && !budgets->l3_ram))
      continue;
    int64_t peak;
    pt_limits limits = {0, streams ? 0 : INT64_MAX, LEAST_STAGING_BYTES, true, spills};
    pt_plan *plan = pt_arrange(variant(s, variant(s, 1) != NULL), limits, &peak);
    bool has_room =
        plan->l3_ram_bytes <= budgets->l3_ram && plan->l3_flash_bytes <= budgets->l3_flash;
    bool ram_binds = (*best)->arena_bytes > or_unlimited(budgets->ram) ||
                     plan->arena_bytes > or_unlimited(budgets->ram);
    if (has_room && (ram_binds ? plan->arena_bytes < (*best)->arena_bytes
                               : data_bytes(plan) < data_bytes(*best)))
      *best = plan;
  }
  return *best;
}

/* Gaps, staging and tensors that stay in L1 all come between the peak and the arena, so the limit
 * on the one is lowered until the other fits. Updates `limits` to those of the result. */
static pt_plan *arrange_within(pt_variant *v, pt_limits *limits, int64_t arena_bytes) {
  limits->tensor_bytes = INT64_MAX;
  limits->with_chains = false;
  for (int i = 0; i < TRIES; i++) {
    int64_t peak;
    pt_plan *plan = pt_arrange(v, *limits, &peak);
    if (plan->arena_bytes <= arena_bytes)
      return plan;
    if (peak > limits->tensor_bytes)
      break;
    int64_t excess = plan->arena_bytes - arena_bytes;
    limits->tensor_bytes =
        pt_max64(i == 0 ? pt_min64(arena_bytes, peak - 1) : peak - excess * i, 0);
    limits->with_chains = true;
  }
  return NULL;
}

/* `room` is for the arena and the constants; those that the arena leaves no room for are streamed.
 */
static pt_plan *plan_with_arena(search *s, int64_t arena_bytes, int64_t room, bool may_spill) {
  const pt_budgets *budgets = &s->machine->budgets;
  pt_plan *best = NULL;
  for (int which = 0; which < 2 && variant(s, which); which++) {
    pt_variant *v = variant(s, which);
    pt_limits limits = {.constant_bytes = budgets->l3_flash ? room - arena_bytes : INT64_MAX,
                        .staging_bytes = pt_min64(STAGING_BYTES, arena_bytes / 8),
                        .may_spill = may_spill};
    pt_plan *plan = arrange_within(v, &limits, arena_bytes);
    if (plan && plan->stamp) {
      int64_t peak;
      limits.constant_bytes = room - plan->arena_bytes;
      pt_plan *fuller = pt_arrange(v, limits, &peak);
      if (fuller->arena_bytes <= arena_bytes && fuller->arena_bytes + fuller->const_bytes <= room)
        plan = faster(plan, fuller);
    }
    if (plan && fits(plan, 0) && plan->arena_bytes + plan->const_bytes <= room)
      best = faster(best, plan);
    if (best && !limits.with_chains)
      break;
  }
  return best;
}

static pt_plan *plan_within(search *s, const pt_plan *preferred, int64_t code_bytes) {
  const pt_budgets *budgets = &s->machine->budgets;
  int64_t room = or_unlimited(budgets->l2) - code_bytes - preferred->state_bytes;
  int64_t ram = s->machine->least_ram ? preferred->arena_bytes + STAGING_BYTES : INT64_MAX;
  ram = pt_min64(ram, or_unlimited(budgets->ram));
  for (int may_spill = 0; may_spill <= (budgets->l3_ram > 0); may_spill++) {
    if (may_spill && fits(smallest_internal_plan(s), code_bytes))
      return smallest_internal_plan(s);
    int64_t arena_bytes = pt_min64(ram, room - preferred->const_bytes);
    bool may_stream = budgets->l3_flash && budgets->l2;
    pt_plan *best = arena_bytes > 0 && (!may_spill || !may_stream || arena_bytes == ram)
                        ? plan_with_arena(s, arena_bytes, room, may_spill)
                        : NULL;
    if (best)
      return best;
    for (int sixteenths = 15; may_stream && sixteenths > 8; sixteenths -= 3) {
      arena_bytes = pt_min64(ram, room / 16 * sixteenths);
      if (arena_bytes <= 0 || (best && best->arena_bytes <= arena_bytes))
        continue;
      pt_plan *plan = plan_with_arena(s, arena_bytes, room, may_spill);
      if (!plan && best)
        break;
      best = faster(best, plan);
    }
    if (best)
      return best;
  }
  return NULL;
}

/* Generous, since guessing low costs a second compilation. */
static int64_t guess_code_bytes(const pt_plan *plan) {
  return 2048 + 1280 * pt_min64(plan->layers.count, 32) + 640 * plan->layers.count;
}

typedef struct {
  pt_plan_measure *measure;
  void *user;
  const pt_plan *last;
  int64_t code_bytes; /* of the last plan measured */
} scale;

static int64_t code_bytes_of(scale *scale, const pt_plan *plan) {
  if (scale->last != plan) {
    scale->last = plan;
    scale->code_bytes = scale->measure ? scale->measure(plan, scale->user) - plan->const_bytes
                                       : guess_code_bytes(plan) / 2;
  }
  return scale->code_bytes;
}

static bool fits_when_built(scale *scale, const pt_plan *plan) {
  if (!fits(plan, 0))
    return false;
  pt_check_plan(plan);
  return fits(plan, plan->machine->budgets.l2 ? code_bytes_of(scale, plan) : 0);
}

/* The guess at the code may have left room that the plan could have used. */
static pt_plan *reclaim_room(search *s, scale *scale, const pt_plan *preferred, pt_plan *plan) {
  enum { LEAST_GAIN = 200 }; /* one part in this many, to be worth building again */
  if (!scale->measure || !s->machine->budgets.l2)
    return plan;
  pt_plan *roomier = plan_within(s, preferred, scale->code_bytes * 17 / 16);
  bool gains =
      roomier &&
      (roomier->estimated_cycles < plan->estimated_cycles - plan->estimated_cycles / LEAST_GAIN ||
       (plan->stamp && !roomier->stamp) || (plan->l3_ram_bytes && !roomier->l3_ram_bytes));
  if (gains && fits_when_built(scale, roomier))
    return roomier;
  fits_when_built(scale, plan);
  return plan;
}

/* Where the caller finds inputs and outputs is part of the interface, so they move only if the
 * target's whole default L2 would not do either. Prepares the search to start again. */
static bool spill_terminals(search *s, int64_t least_l2_bytes) {
  const pt_budgets *budgets = &s->machine->budgets;
  int64_t usual_l2 = s->machine->target.budgets.l2;
  int64_t excess = least_l2_bytes - pt_max64(budgets->l2, usual_l2);
  if (!usual_l2 || !budgets->l3_ram || excess <= 0)
    return false;
  int64_t moved_bytes = pt_spill_terminals(pt_copy_draft(variant(s, 0)->draft), excess);
  if (moved_bytes < excess || s->spilled_terminal_bytes + moved_bytes > budgets->l3_ram)
    return false;
  *s = (search){.graph = s->graph,
                .machine = s->machine,
                .options = s->options,
                .kernels = s->kernels,
                .spilled_terminal_bytes = s->spilled_terminal_bytes + moved_bytes};
  return true;
}

static pt_plan *search_plan(search *s, scale *scale) {
  const pt_budgets *budgets = &s->machine->budgets;
  pt_require_l1(variant(s, 0)->draft);
  pt_plan *preferred = s->machine->least_ram ? smallest_internal_plan(s) : fastest_plan(s);
  pt_require_addressable(preferred);
  if (fits_when_built(scale, preferred))
    return preferred;
  int64_t preferred_total = scale->last ? data_bytes(preferred) + scale->code_bytes : INT64_MAX;

  int64_t code_bytes = scale->last ? scale->code_bytes : guess_code_bytes(preferred);
  code_bytes = budgets->l2 ? pt_min64(code_bytes, budgets->l2 / 4) : 0;
  for (int round = 0; round < 3; round++) {
    pt_plan *plan = plan_within(s, preferred, code_bytes);
    if (!plan)
      break;
    if (fits_when_built(scale, plan))
      return scale->code_bytes < code_bytes * 7 / 8 ? reclaim_room(s, scale, preferred, plan)
                                                    : plan;
    code_bytes = pt_max64(code_bytes, scale->code_bytes) * 17 / 16;
  }
  for (int external = 0; external < 2; external++) {
    pt_plan *plan = external ? smallest_plan(s) : smallest_internal_plan(s);
    if (fits_when_built(scale, plan))
      return plan;
  }

  const pt_plan *smallest = smallest_plan(s);
  if (!budgets->l2)
    pt_refuse_arena(smallest);
  code_bytes = code_bytes_of(scale, smallest);
  if (spill_terminals(s, data_bytes(smallest) + code_bytes))
    return search_plan(s, scale);
  if (smallest->arena_bytes > or_unlimited(budgets->ram))
    pt_refuse_arena(smallest);
  if (preferred_total < data_bytes(smallest) + code_bytes)
    pt_refuse_l2(preferred, preferred_total - data_bytes(preferred));
  pt_refuse_l2(smallest, code_bytes);
}

pt_plan *pt_plan_graph(pt_graph *graph, const pt_machine *machine, pt_plan_options options,
                       pt_plan_measure *measure, void *user) {
  search s = {.graph = graph, .machine = machine, .options = options};
  pt_plan *plan = search_plan(&s, &(scale){.measure = measure, .user = user});
  pt_note_external_terminals(plan);
  return plan;
}
