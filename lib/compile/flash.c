#include "compile/flash.h"

#include "plan/search/upgrades.h"
#include "support/arithmetic.h"
#include "support/held.h"

/* Of plans with upgrades. Each may be built, which takes most of the compiler's time. */
enum { MOST_TRIES = 8 };

static const char *flag_of(pt_optimization optimization) {
  if (optimization == PT_OPTIMIZE_SPEED)
    return "-O2";
  return optimization == PT_OPTIMIZE_SIZE ? "-Os" : "-O0";
}

int64_t pt_compile_flash_bytes(pt_compilation *c) {
  const pt_object *object = pt_compile_object(c);
  return object->code_bytes + object->const_bytes + c->plan->l3_flash_bytes;
}

static void build(void *compilation) { pt_compile_object(compilation); }
static void plan(void *compilation) { pt_compile_plan(compilation); }

/* From the file on, since the passes differ too. Negative if it cannot be compiled so. */
static int64_t usual_flash_bytes(const pt_compilation *c, pt_optimization optimization) {
  pt_machine *machine = pt_copy(c->ctx, c->machine, sizeof *machine);
  machine->optimization = optimization;
  machine->spends_flash = false;
  machine->budgets.flash = 0;
  pt_compilation *trial = pt_compilation_create(c->ctx, machine, &c->options, c->file);
  trial->program = c->program;
  trial->options.passes.print_after = 0;
  if (!pt_attempt_quietly(c->ctx, build, trial).succeeded)
    return -1;
  return pt_compile_flash_bytes(trial);
}

static _Noreturn void refuse(const pt_compilation *c, int64_t least_bytes) {
  pt_error(c->ctx,
           "the smallest code and constants take %" PRId64 " bytes of flash; %" PRId64
           " are available",
           least_bytes, c->machine->budgets.flash);
  pt_note(c->ctx, "the smallest budget that works is --flash %" PRId64, least_bytes);
  pt_abandon(c->ctx);
}

void pt_fit_optimization(pt_compilation *c) {
  pt_optimization asked = c->machine->optimization;
  int64_t asked_bytes = usual_flash_bytes(c, asked), least_bytes = asked_bytes;
  /* A model that fails for another reason goes on, and says so itself. */
  if (asked_bytes <= c->machine->budgets.flash)
    return;
  for (pt_optimization next = asked + 1; next <= PT_OPTIMIZE_NOTHING; next++) {
    int64_t bytes = usual_flash_bytes(c, next);
    if (bytes < 0)
      continue;
    least_bytes = pt_min64(least_bytes, bytes);
    if (bytes > c->machine->budgets.flash)
      continue;
    pt_note(c->ctx, "compiling with %s to fit --flash, since %s takes %" PRId64 " bytes",
            flag_of(next), flag_of(asked), asked_bytes);
    pt_machine *machine = pt_copy(c->ctx, c->machine, sizeof *machine);
    machine->optimization = next;
    machine->spends_flash &= next != PT_OPTIMIZE_NOTHING;
    c->machine = machine;
    return;
  }
  refuse(c, least_bytes);
}

typedef struct {
  pt_compilation *compilation;
  pt_held_attempt attempt;
} trial_plan;

static trial_plan plan_with(const pt_compilation *c, const pt_map *upgrades) {
  pt_compilation *trial = pt_copy(c->ctx, c, sizeof *c);
  trial->is_variant = true;
  trial->options.plan.upgrades = upgrades;
  return (trial_plan){.compilation = trial, .attempt = pt_attempt_quietly(c->ctx, plan, trial)};
}

/* More scratch may cost more than a kernel saves: in thinner strips, or in smaller tiles. */
static bool suits_ram(const pt_compilation *c, trial_plan trial, trial_plan usual) {
  if (!trial.attempt.succeeded)
    return false;
  const pt_plan *upgraded = trial.compilation->plan, *plain = usual.compilation->plan;
  if (c->machine->least_ram && upgraded->arena_bytes > plain->arena_bytes)
    return false;
  bool is_bounded = pt_has_memory_budget(c->machine) || c->machine->least_ram;
  return !is_bounded || upgraded->estimated_cycles < plain->estimated_cycles;
}

/* Constants that are too many by themselves save building it. */
static int64_t excess_bytes(pt_compilation *c) {
  int64_t budget = c->machine->budgets.flash;
  int64_t constant_bytes = c->plan->const_bytes + c->plan->l3_flash_bytes;
  if (!budget)
    return 0;
  return (constant_bytes > budget ? constant_bytes : pt_compile_flash_bytes(c)) - budget;
}

static trial_plan best_plan(const pt_compilation *c) {
  trial_plan usual = plan_with(c, NULL);
  if (!usual.attempt.succeeded || !c->machine->spends_flash)
    return usual;
  pt_upgrade_list upgrades = pt_find_upgrades(c->graph, c->machine);
  pt_upgrade_cost most = {.flash_bytes = INT64_MAX, .scratch_bytes = INT64_MAX};
  for (int i = 0; i < MOST_TRIES; i++) {
    pt_granted_upgrades granted = pt_grant_upgrades(c->ctx, upgrades, most);
    if (!granted.by_node)
      break;
    trial_plan trial = plan_with(c, granted.by_node);
    if (!suits_ram(c, trial, usual)) {
      most.scratch_bytes = granted.cost.scratch_bytes * 3 / 4;
      continue;
    }
    int64_t excess = excess_bytes(trial.compilation);
    if (excess <= 0)
      return trial;
    most.flash_bytes = granted.cost.flash_bytes - excess;
  }
  return usual;
}

void pt_plan_with_upgrades(pt_compilation *c) {
  trial_plan best = best_plan(c);
  pt_accept_attempt(best.attempt);
  if (excess_bytes(best.compilation) > 0)
    refuse(c, pt_compile_flash_bytes(best.compilation));
  *c = *best.compilation;
  c->is_variant = false;
}
