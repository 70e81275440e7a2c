#ifndef PT_TARGETS_AARCH64_SMLAL_H
#define PT_TARGETS_AARCH64_SMLAL_H

#include "codegen/kernels/blocks/products.h"

/* An integer convolution without dot products, or NULL where it does not suit the filters. */
pt_kernel *pt_smlal_kernel(const pt_machine *machine, const pt_filters *filters,
                           const pt_block_traits *traits);

#endif
