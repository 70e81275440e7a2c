/* Which commands the cluster's DMA can carry out. The rules for silicon are those of its public RTL
 * (pulp-platform/mchan at cc86ae2), and GVSoC forgives them all.
 *
 * Whether the RTL trips over a second command depends on how far it has got with the first. Our
 * timing says nothing about that, so a command counts as unfinished until the program has read the
 * status that shows its end. */
#include "dma_command.h"

/* Sizes, rows and strides have 15 bits. The queue serves both directions. */
enum { FIELD_LIMIT = 1 << 15, QUEUE_DEPTH = 8, QUEUED_2D_COMMANDS = 4 };

static void check_fields(const pt_sim_chip *chip, const pt_sim_core *core,
                         const pt_sim_dma_command *command) {
  uint32_t size_bytes = command->size_bytes, row_bytes = command->row_bytes;
  bool is_2d = command->flags & DMA_2D;
  if (!bits(chip->dma.allocated, command->counter, 1))
    pt_sim_fault(chip, core, "a DMA command has no counter allocated");
  if (!size_bytes || (is_2d && !(row_bytes % FIELD_LIMIT)))
    pt_sim_fault(chip, core, "a DMA command or its rows have 0 bytes");
  if (command->l1_address - L1_BASE + (uint64_t)size_bytes > L1_BYTES)
    pt_sim_fault(chip, core, "stray DMA transfer: %u bytes at 0x%08x are not in L1", size_bytes,
                 command->l1_address);
  PT_SIM_REQUIRE(chip, core, command->flags & DMA_INCREMENT,
                 "a DMA command does not set the increment bit");
  if (!is_2d) {
    /* The RTL takes one byte more, but the vendor's drivers never ask for it. */
    PT_SIM_REQUIRE(chip, core, size_bytes < FIELD_LIMIT,
                   "a 1-D DMA command copies %u bytes; split it below %d", size_bytes, FIELD_LIMIT);
    return;
  }
  PT_SIM_REQUIRE(chip, core, row_bytes < FIELD_LIMIT && command->stride < FIELD_LIMIT,
                 "a 2-D DMA command has rows of %u bytes and a stride of %u; each has 15 bits",
                 row_bytes, command->stride);
  PT_SIM_REQUIRE(chip, core, size_bytes <= FIELD_LIMIT,
                 "a 2-D DMA command copies %u bytes, and the DMA cuts it short above %d; split it "
                 "between rows",
                 size_bytes, FIELD_LIMIT);
  /* The last row is counted as a whole one, which may be a burst more than is made. */
  PT_SIM_REQUIRE(chip, core, size_bytes < row_bytes || !(size_bytes % row_bytes),
                 "a 2-D DMA command of %u bytes ends inside a row of %u, which can hang the DMA; "
                 "copy that part of a row by itself",
                 size_bytes, row_bytes);
}

static void check_queue(const pt_sim_chip *chip, const pt_sim_core *core, bool is_2d) {
  unsigned all = 0, only_1d = 0;
  for (unsigned counter = 0; counter < DMA_COUNTERS; counter++) {
    only_1d += chip->dma.unseen[counter].commands_1d;
    all += chip->dma.unseen[counter].commands_1d + chip->dma.unseen[counter].commands_2d;
  }
  /* The oldest has left the queue. With too many 2-D commands in it, the first word stalls. */
  bool may_be_full = all > QUEUE_DEPTH && only_1d + QUEUED_2D_COMMANDS > QUEUE_DEPTH;
  /* A 2-D command's rows reach its counter only if it enters the queue with its last word. */
  PT_SIM_REQUIRE(chip, core, !is_2d || !may_be_full,
                 "a 2-D DMA command follows %u unfinished commands, and hangs the DMA if they fill "
                 "its queue of %d; wait for them first",
                 all, QUEUE_DEPTH);
  if (chip->options.forbids_queued_2d && (all > only_1d || (is_2d && all)))
    pt_sim_fault(chip, core, "a 2-D DMA command shares the queue with another command");
}

void pt_sim_admit_dma_command(pt_sim_chip *chip, const pt_sim_core *core,
                              const pt_sim_dma_command *command) {
  check_fields(chip, core, command);
  pt_sim_dma_unseen *unseen = &chip->dma.unseen[command->counter];
  bool is_2d = command->flags & DMA_2D;
  /* A counter adds up one row a cycle, and starts afresh with the next command. */
  PT_SIM_REQUIRE(chip, core, unseen->last_rows <= 1,
                 "a DMA command follows a 2-D one of %u rows on the same counter, %u, which can "
                 "hang the DMA; allocate another counter, or wait first",
                 unseen->last_rows, command->counter);
  check_queue(chip, core, is_2d);
  unseen->last_rows = rows_of(command);
  if (is_2d)
    unseen->commands_2d++;
  else
    unseen->commands_1d++;
}

void pt_sim_forget_dma_commands(pt_sim_dma *dma, uint32_t counters) {
  for (; counters; counters &= counters - 1)
    dma->unseen[__builtin_ctz(counters)] = (pt_sim_dma_unseen){0};
}
