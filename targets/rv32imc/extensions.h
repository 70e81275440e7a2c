/* RISC-V's -march. */
#ifndef PT_TARGETS_RV32IMC_EXTENSIONS_H
#define PT_TARGETS_RV32IMC_EXTENSIONS_H

#include "support/list.h"

typedef PT_LIST(const char *) pt_extension_list;

/* The names in "rv32i2p1_mc_zicsr" or "rv32imcxgap8", without their versions, and with G and B
 * spelled out. Fails on another base than I. */
pt_extension_list pt_riscv_extensions(pt_context *ctx, const char *arch);

#endif
