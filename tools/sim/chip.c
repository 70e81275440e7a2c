/* Builds the chip and gives its actors their turns, in the order of their clocks. */
#include "chip.h"

#include <string.h>

enum { CLUSTER_CACHE_SETS = 64, CONTROLLER_CACHE_SETS = 16 };

static pt_sim_memory create_memory(uint32_t base, uint32_t size_bytes) {
  return (pt_sim_memory){base, size_bytes,
                         memset(pt_sim_allocate(size_bytes, 1), UNWRITTEN_BYTE, size_bytes),
                         pt_sim_allocate(size_bytes, 1)};
}

pt_sim_chip *pt_sim_create(const pt_sim_options *options) {
  pt_sim_chip *chip = pt_sim_allocate(1, sizeof *chip);
  chip->options = *options;
  chip->now = 1;
  chip->l1 = create_memory(L1_BASE, L1_BYTES);
  chip->l2 = create_memory(L2_BASE, L2_BYTES);
  chip->controller_memory = create_memory(CONTROLLER_MEMORY_BASE, CONTROLLER_MEMORY_BYTES);
  chip->code = pt_sim_allocate(CODE_SLOTS, sizeof *chip->code);
  chip->checked_starts = pt_sim_allocate(CODE_SLOTS, sizeof *chip->checked_starts);
  chip->counts = pt_sim_allocate(CODE_SLOTS, sizeof *chip->counts);
  chip->cluster_cache.set_count = CLUSTER_CACHE_SETS;
  chip->controller_cache.set_count = CONTROLLER_CACHE_SETS;
  pt_sim_flush_cache(&chip->cluster_cache);
  pt_sim_flush_cache(&chip->controller_cache);
  for (unsigned id = 0; id < CORE_COUNT; id++) {
    chip->cores[id].id = id;
    chip->cores[id].cache = id == CONTROLLER ? &chip->controller_cache : &chip->cluster_cache;
    chip->cores[id].dma_counter = DMA_COUNTERS;
  }
  return chip;
}

void pt_sim_start_core(pt_sim_chip *chip, pt_sim_core *core, uint32_t address) {
  core->state = CORE_RUNNING;
  core->instruction = pt_sim_code_at(chip, core, address);
  core->time = chip->now + 1;
  schedule(chip, core->id, core->time);
}

/* Of the actors due in one cycle, the first goes first in even cycles and the last in odd ones, so
 * that no core always wins a bank. */
static unsigned take_actor(pt_sim_chip *chip) {
  unsigned slot = chip->now % WHEEL_CYCLES, due = chip->due_actors[slot];
  unsigned actor = slot % 2 ? 31 - __builtin_clz(due) : __builtin_ctz(due);
  due &= ~(1U << actor);
  chip->due_actors[slot] = due;
  chip->due_cycles &= ~((uint64_t)!due << slot);
  return actor;
}

void pt_sim_run(pt_sim_chip *chip) {
  while (chip->due_cycles) {
    chip->now = next_turn(chip);
    if (chip->now > chip->options.max_cycles)
      pt_sim_stuck(chip, "the cycle limit is reached");
    unsigned actor = take_actor(chip);
    if (actor < CORE_COUNT)
      pt_sim_execute(chip, &chip->cores[actor]);
    else if (actor == ACTOR_DMA)
      pt_sim_step_dma(chip);
    else
      pt_sim_step_udma(chip);
  }
  pt_sim_stuck(chip, "deadlock");
}
