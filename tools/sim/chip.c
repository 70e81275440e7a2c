/* Builds the chip and starts its cores. */
#include "chip.h"

#include <string.h>

static pt_sim_memory create_memory(uint32_t base, uint32_t size_bytes) {
  return (pt_sim_memory){.base = base,
                         .size_bytes = size_bytes,
                         .bytes =
                             memset(pt_sim_allocate(size_bytes, 1), UNWRITTEN_BYTE, size_bytes),
                         .marks = pt_sim_allocate(size_bytes, 1)};
}

pt_sim_chip *pt_sim_create(const pt_sim_options *options) {
  pt_sim_chip *chip = pt_sim_allocate(1, sizeof *chip);
  chip->options = *options;
  chip->design = *pt_sim_find_design(options->chip);
  for (unsigned slot = 0; slot < WHEEL_CYCLES; slot++)
    chip->agenda.first[slot] = NO_ACTOR;
  pt_sim_boot_soc(&chip->soc);
  chip->l1 = create_memory(L1_BASE, L1_BYTES);
  chip->l2 = create_memory(L2_BASE, L2_BYTES);
  chip->controller_memory = create_memory(CONTROLLER_MEMORY_BASE, CONTROLLER_MEMORY_BYTES);
  chip->checked_starts = pt_sim_allocate(CODE_SLOTS, sizeof *chip->checked_starts);
  pt_sim_create_caches(chip);
  for (unsigned id = 0; id < CORE_COUNT; id++) {
    chip->cores[id].id = id;
    chip->cores[id].dma_counter = DMA_COUNTERS;
  }
  return chip;
}

void pt_sim_start_core(pt_sim_chip *chip, pt_sim_core *core, uint32_t address) {
  core->state = CORE_RUNNING;
  core->instruction = pt_sim_code_at(chip, core, address);
  core->fetch_stall = pt_sim_fetch(chip, core, core->instruction, core->instruction);
  schedule(chip, core->id, 1);
}
