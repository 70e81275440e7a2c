/* What can run a program for the GAP8 board. */
#include "gap8/simulators.h"

#include "support/context.h"

static const pt_simulator simulators[] = {
    {
        .name = "builtin",
        .program = "pantile-sim",
        .package = "pantile",
        .arguments = (const char *const[]){"--report", "report.txt", "program.elf", NULL},
        .image_arguments = (const char *const[]){"--flash", "image.bin", NULL},
        .blocking_dma_arguments = (const char *const[]){"--no-queued-2d", NULL},
        .writes_report = true,
    },
    {
        .name = "gvsoc",
        .program = "pantile-gvsoc",
        .package = "pantile",
        .arguments = (const char *const[]){"program.elf", NULL},
        .image_arguments = (const char *const[]){"--flash", "image.bin", NULL},
    },
};

const pt_board pt_board_gap8 = {
    .name = "gap8",
    .libgcc_package = "gcc-riscv64-unknown-elf",
    .has_external_devices = true,
    .image_address = 1 << 20,
    .timer_unit = PT_COUNTS_CYCLES,
    .simulators = simulators,
    .simulator_count = PT_COUNT(simulators),
};
