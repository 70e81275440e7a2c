/* A word of one depthwise channel's weights, in 2 or 4 lanes, as it lies in a panel. Four weights
 * of up to 4 bits take half a word. */
#ifndef PT_TARGETS_PULP_DEPTHWISE_TAPS_H
#define PT_TARGETS_PULP_DEPTHWISE_TAPS_H

#include "codegen/kernels/filters.h"
#include "pulp/asm/assembly.h"

int pt_taps_bytes(const pt_filters *filters, int lanes);
/* Into zeroed bytes. */
void pt_pack_tap(const pt_filters *filters, int lanes, uint8_t *taps, int lane, int64_t weight);
/* Moves the pointer on. */
pt_reg pt_load_taps(pt_asm *a, const pt_filters *filters, int lanes, pt_reg panel_data);

#endif
