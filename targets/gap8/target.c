/* GreenWaves' GAP8. The default budgets are what a small application of the GAP SDK leaves, which
 * docs/guide/gap8.md adds up. On the HyperBus, the flash starts at 16 MiB, where the RAM must end.
 */
#include "gap8/simulators.h"
#include "pulp/pulp.h"

const pt_target pt_target_gap8 = {
    .name = "gap8",
    .summary = "GreenWaves GAP8: 8 RISC-V cores with packed SIMD, L1 by DMA",
    PT_PULP_CLUSTER,
    .budgets = {.l1 = 56192, .l2 = 476 << 10, .l3_ram = 8 << 20, .l3_flash = 63 << 20},
    .sizes = {.l1 = 64 << 10, .l2 = 512 << 10, .l3_ram = 16 << 20},
    .l2_beside_drivers = 462 << 10,
    .board = &pt_board_gap8,
};
