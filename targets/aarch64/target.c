/* 64-bit Arm. The object needs no operating system, so it links under Linux and on bare metal. */
#include "target/target.h"
#include "qemu.h"

const pt_target pt_target_aarch64 = {
    .name = "aarch64",
    .summary = "Armv8-A with NEON",
    .processor = {"aarch64-unknown-linux-gnu", "generic", "+neon", NULL},
    .fpu = "neon",
    .float_abi = "hard",
    .cores = 1,
    .max_cores = 1,
    .l1_copy = {.start_cycles = 50, .row_cycles = 5, .bytes_per_cycle = 8},
    .l3_copy = {.start_cycles = 300, .row_cycles = 100, .bytes_per_cycle = 1},
    .vector_bytes = 16,
    .peak_i8_macs = 16,
    .peak_f32_macs = 4,
    .has_f32 = true,
    .has_f64 = true,
    .has_vector_f32 = true,
    .allows_unaligned = true,
    .position_independent = true,
    .board = PT_QEMU_BOARD("aarch64", NULL, "qemu-system-aarch64", "qemu-system-arm", "-machine",
                           "virt", "-cpu", "max", "-m", "1024", "-icount", "shift=0,sleep=off"),
};
