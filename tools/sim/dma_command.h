/* The words of a command to the cluster's DMA, decoded. */
#ifndef PT_SIM_DMA_COMMAND_H
#define PT_SIM_DMA_COMMAND_H

#include "chip.h"

enum {
  DMA_TO_L1 = 1 << 16,
  DMA_INCREMENT = 1 << 17,
  DMA_2D = 1 << 18,
  DMA_RAISES_EVENT = 1 << 19,
  DMA_SIGNALS_ALL = 1 << 21,
};

/* A 1-D command is one row. The fields have all 16 bits that a program can write. */
typedef struct {
  uint32_t flags, l1_address, far_address;
  uint32_t size_bytes, row_bytes, stride;
  unsigned counter;
} pt_sim_dma_command;

static inline uint32_t rows_of(const pt_sim_dma_command *command) {
  if (!command->row_bytes)
    return 1;
  return (command->size_bytes + command->row_bytes - 1) / command->row_bytes;
}

/* dma_rules.c. Stops the program if the command breaks a rule, and otherwise remembers it. */
void pt_sim_admit_dma_command(pt_sim_chip *chip, const pt_sim_core *core,
                              const pt_sim_dma_command *command);
/* The program has read a status in which these counters are idle. */
void pt_sim_forget_dma_commands(pt_sim_dma *dma, uint32_t counters);

#endif
