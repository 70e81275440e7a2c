/* The steps of the search, and the size of the code, which only building a plan can tell. */
#include "plan/search/search.h"

#include "plan/check.h"
#include "plan/draft/draft.h"
#include "plan/external/external.h"
#include "plan/refusal.h"
#include "support/arithmetic.h"

enum {
  SPARE_SHARE = 8,  /* with one part in this many of the room for code unused, it plans again */
  MOST_BUILDS = 3,  /* of plans within the budgets, with ever more room for the code */
  LEAST_GAIN = 200, /* one part in this many of the time is worth one more build */
};

/* Builds plans to learn the size of their code, and remembers the last. */
typedef struct {
  pt_plan_measure *measure;
  void *user;
  const pt_plan *last;
  int64_t code_bytes; /* of the last */
} code_meter;

/* Generous, since guessing low costs a second build. Later layers tend to share kernels. */
static int64_t guess_code_bytes(const pt_plan *plan) {
  enum { FIXED_BYTES = 2048, LAYER_BYTES = 640, KERNEL_BYTES = 1280, MOST_KERNELS = 32 };
  int layers = plan->layers.count;
  return FIXED_BYTES + KERNEL_BYTES * pt_min64(layers, MOST_KERNELS) + LAYER_BYTES * layers;
}

/* A generous guess must not use up a small budget, though a deep model needs room for its calls.
 * With no budget, the code needs no room. */
static int64_t first_code_room(const code_meter *meter, const pt_plan *preferred) {
  enum { CALL_BYTES = 160 }; /* of a layer with one tile and a shared kernel, on GAP8 */
  int64_t l2 = preferred->machine->budgets.l2;
  int64_t most = pt_clamp64(CALL_BYTES * preferred->groups.count, l2 / 4, l2 - l2 / 4);
  return pt_min64(meter->last ? meter->code_bytes : guess_code_bytes(preferred), most);
}

/* The next plan's code will differ a little from the last one's. */
static int64_t with_margin(int64_t code_bytes) { return code_bytes + code_bytes / 16; }

static int64_t code_bytes_of(code_meter *meter, const pt_plan *plan) {
  if (meter->last == plan)
    return meter->code_bytes;
  meter->last = plan;
  if (meter->measure)
    meter->code_bytes = meter->measure(plan, meter->user) - plan->const_bytes;
  else
    meter->code_bytes = guess_code_bytes(plan) / 2;
  return meter->code_bytes;
}

/* Every plan that the search returns has passed this, and so the checker. */
static bool fits_when_built(code_meter *meter, const pt_plan *plan) {
  if (!pt_fits_budgets(plan, 0))
    return false;
  pt_check_plan(plan);
  return !plan->machine->budgets.l2 || pt_fits_budgets(plan, code_bytes_of(meter, plan));
}

/* It is clearly faster, or does without one kind of external memory. */
static bool is_worth_building(const pt_plan *plan, const pt_plan *built) {
  int64_t saved_cycles = built->estimated_cycles - plan->estimated_cycles;
  return saved_cycles > built->estimated_cycles / LEAST_GAIN || (built->stamp && !plan->stamp) ||
         (built->l3_ram_bytes && !plan->l3_ram_bytes);
}

/* The guess at the code has left room that a better plan than `built` might use. */
static pt_plan *reclaim_room(pt_search *search, code_meter *meter, const pt_plan *preferred,
                             pt_plan *built) {
  if (!meter->measure || !search->machine->budgets.l2)
    return built;
  pt_plan *roomier = pt_plan_within_budgets(search, preferred, with_margin(meter->code_bytes));
  if (roomier && is_worth_building(roomier, built) && fits_when_built(meter, roomier))
    return roomier;
  code_bytes_of(meter, built); /* the plan that is returned must be the last one built */
  return built;
}

/* Lowers the L2 budget by what the drivers of external memory take, if the plan needs them. Returns
 * whether it did. */
static bool make_room_for_drivers(pt_search *search, const pt_plan *plan) {
  int64_t l2 = search->machine->target.l2_beside_drivers;
  if (!search->options.spares_drivers || !l2 || search->machine->budgets.l2 <= l2 ||
      (!plan->l3_ram_bytes && !plan->l3_flash_bytes))
    return false;
  search->machine->budgets.l2 = l2;
  return true;
}

/* Step 2, which first tries `code_room`; NULL if it finds nothing. */
static pt_plan *plan_beside_code(pt_search *search, code_meter *meter, int64_t code_room) {
  const pt_plan *preferred = search->preferred;
  for (int build = 0; build < MOST_BUILDS; build++) {
    pt_plan *plan = pt_plan_within_budgets(search, preferred, code_room);
    /* No plan can do without external memory, so none is built for the larger budget. */
    if (plan && preferred->const_bytes > search->machine->budgets.l2 &&
        make_room_for_drivers(search, plan))
      plan = pt_plan_within_budgets(search, preferred, code_room);
    if (!plan)
      return NULL;
    if (fits_when_built(meter, plan)) {
      bool has_room_to_spare = meter->code_bytes < code_room * (SPARE_SHARE - 1) / SPARE_SHARE;
      return has_room_to_spare ? reclaim_room(search, meter, preferred, plan) : plan;
    }
    code_room = with_margin(pt_max64(code_room, meter->code_bytes));
  }
  return NULL;
}

/* Forgets the drafts and the plans. */
static void start_again(pt_search *search) {
  *search = (pt_search){.graph = search->graph,
                        .machine = search->machine,
                        .options = search->options,
                        .kernels = search->kernels,
                        .spilled_terminal_bytes = search->spilled_terminal_bytes,
                        .has_tight_rings = search->has_tight_rings};
}

/* Step 4. Where the caller finds inputs and outputs is part of the interface, so they move only if
 * the target's whole default L2 would not do either. Prepares the search to start again. */
static bool spill_terminals(pt_search *search, int64_t least_l2_bytes) {
  const pt_budgets *budgets = &search->machine->budgets;
  int64_t default_l2 = search->machine->target.budgets.l2;
  int64_t excess = least_l2_bytes - pt_max64(budgets->l2, default_l2);
  if (!default_l2 || !budgets->l3_ram || excess <= 0)
    return false;
  int64_t moved_bytes = pt_spill_terminals(pt_copy_draft(pt_plain_draft(search)->draft), excess);
  int64_t spilled_bytes = search->spilled_terminal_bytes + moved_bytes;
  if (moved_bytes < excess || spilled_bytes > budgets->l3_ram)
    return false;
  search->spilled_terminal_bytes = spilled_bytes;
  start_again(search);
  return true;
}

static pt_plan *search_plan(pt_search *search, code_meter *meter) {
  const pt_machine *machine = search->machine;
  pt_require_l1(pt_plain_draft(search)->draft);
  pt_plan *preferred =
      machine->least_ram ? pt_smallest_internal_plan(search) : pt_fastest_plan(search);
  assert(preferred);
  pt_require_addressable(preferred);
  search->preferred = preferred;
  if (fits_when_built(meter, preferred))
    return preferred;
  bool preferred_was_built = meter->last == preferred;
  int64_t preferred_code_bytes = meter->code_bytes;

  pt_plan *plan = plan_beside_code(search, meter, first_code_room(meter, preferred));
  if (plan)
    return plan;

  if (fits_when_built(meter, pt_smallest_internal_plan(search)))
    return pt_smallest_internal_plan(search);
  pt_plan *smallest = pt_smallest_plan(search);
  if (fits_when_built(meter, smallest))
    return smallest;

  if (!machine->budgets.l2)
    pt_refuse_arena(smallest);
  if (smallest->run_count) {
    search->has_tight_rings = true;
    start_again(search);
    return search_plan(search, meter);
  }
  int64_t code_bytes = code_bytes_of(meter, smallest);
  int64_t least_l2_bytes = pt_plan_data_bytes(smallest) + code_bytes;
  if (spill_terminals(search, least_l2_bytes))
    return search_plan(search, meter);

  if (smallest->arena_bytes > pt_or_unlimited(machine->budgets.ram))
    pt_refuse_arena(smallest);
  /* Chains can add more code than they save of the arena. */
  if (preferred_was_built && pt_plan_data_bytes(preferred) + preferred_code_bytes < least_l2_bytes)
    pt_refuse_l2(preferred, preferred_code_bytes);
  pt_refuse_l2(smallest, code_bytes);
}

/* After the budget has shrunk below the last plan. Building takes most of the compiler's time, so
 * the size of that plan's code is put to use before all is tried anew. */
static pt_plan *search_again(pt_search *search, code_meter *meter) {
  pt_plan *plan = plan_beside_code(search, meter, with_margin(meter->code_bytes));
  if (plan)
    return plan;
  search->spilled_terminal_bytes = 0;
  search->has_tight_rings = search->machine->least_ram;
  start_again(search);
  meter->last = NULL;
  return search_plan(search, meter);
}

pt_plan *pt_plan_graph(pt_graph *graph, const pt_machine *machine, pt_plan_options options,
                       pt_plan_measure *measure, void *user) {
  pt_search search = {.graph = graph,
                      .machine = pt_copy(graph->ctx, machine, sizeof *machine),
                      .options = options,
                      .has_tight_rings = machine->least_ram};
  code_meter meter = {.measure = measure, .user = user};
  pt_plan *plan = search_plan(&search, &meter);
  if (make_room_for_drivers(&search, plan) && !fits_when_built(&meter, plan))
    plan = search_again(&search, &meter);
  pt_note_external_terminals(plan);
  return plan;
}
