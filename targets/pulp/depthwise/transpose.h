/* A depthwise tile as planes. The input has a word for each pixel, of 2 or 4 channels. Transposing
 * each square of it turns that into a word for each channel, of neighbouring columns. With channels
 * a to d:
 *
 *   | a0 b0 c0 d0 | a1 b1 c1 d1 | a2 b2 c2 d2 | a3 b3 c3 d3 |  the input, a pixel's stride apart
 *   | a0 a1 a2 a3 | b0 b1 b2 b3 | c0 c1 c2 c3 | d0 d1 d2 d3 |  the tile */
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
