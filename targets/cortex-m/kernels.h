/* For the `choose_kernel` of each family of cores. */
#ifndef PT_TARGETS_CORTEX_M_KERNELS_H
#define PT_TARGETS_CORTEX_M_KERNELS_H

#include "codegen/builder.h"
#include "target/kernel.h"

pt_kernel *pt_baseline_kernel(const pt_machine *machine, const pt_node *node);
pt_kernel *pt_dsp_kernel(const pt_machine *machine, const pt_node *node);
pt_kernel *pt_helium_kernel(const pt_machine *machine, const pt_node *node);

/* NULL unless the node is a pool that suits it. */
pt_kernel *pt_dsp_pool_kernel(const pt_machine *machine, const pt_node *node);

extern const pt_codegen_hooks pt_helium_hooks;

#endif
