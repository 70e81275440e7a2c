/* What the targets with a cluster of XpulpV2 cores share: a description, and the kernels of conv/,
 * depthwise/, dense/, matmul/, loops/ and floats/. Those of integers end in requantize/, and write
 * their code with asm/. docs/internals/pulp.md tells how they work. */
#ifndef PT_TARGETS_PULP_PULP_H
#define PT_TARGETS_PULP_PULP_H

#include "codegen/builder.h"

pt_kernel *pt_pulp_choose_kernel(const pt_machine *machine, const pt_node *node);
extern const pt_codegen_hooks pt_pulp_hooks;

/* A misaligned word takes three cycles, which is less than its bytes would. The copies' rates are
 * those of docs/internals/simulator.md. Their fixed costs include the port's code, and are
 * estimates that were chosen by trial. The driver's delay is FreeRTOS's, measured on GVSoC. */
#define PT_PULP_CLUSTER                                                                            \
  .processor = {.triple = "riscv32-unknown-unknown-elf",                                           \
                .cpu = "generic-rv32",                                                             \
                .features = "+m,+c,+unaligned-scalar-mem",                                         \
                .abi = "ilp32"},                                                                   \
  .fpu = "none", .float_abi = "soft", .cores = 8, .max_cores = 8, .main_stack_bytes = 2048,        \
  .worker_stack_bytes = 880,                                                                       \
  .l1_copy = {.start_cycles = 60,                                                                  \
              .row_cycles = 1,                                                                     \
              .bytes_per_cycle = 8,                                                                \
              .blocking_bytes_per_cycle = 4},                                                      \
  .l3_copy = {.start_cycles = 300,                                                                 \
              .row_cycles = 100,                                                                   \
              .bytes_per_cycle = 1,                                                                \
              .driver_cycles = 4000},                                                              \
  .vector_bytes = 4, .finishes_in_memory = true, .peak_i8_macs = 4, .allows_unaligned = true,      \
  .choose_kernel = pt_pulp_choose_kernel, .codegen = &pt_pulp_hooks

#endif
