/* A depthwise tile as planes. The input has a word for each pixel, of 2 or 4 channels. Transposing
 * each square of it turns that into a word for each channel, of neighbouring columns. */
#ifndef PT_TARGETS_PULP_DEPTHWISE_TRANSPOSE_H
#define PT_TARGETS_PULP_DEPTHWISE_TRANSPOSE_H

#include "codegen/kernels/depthwise.h"

int64_t pt_plane_row_bytes(const pt_depthwise_layer *layer);

/* For a pt_depthwise_block. */
int64_t pt_planes_bytes(const pt_depthwise_layer *layer);
int64_t pt_planes_cycles(const pt_depthwise_layer *layer, int64_t rows, int64_t columns);
void pt_stage_planes(const pt_frame *frame, const pt_depthwise_layer *layer,
                     const pt_window_copy *copy);

#endif
