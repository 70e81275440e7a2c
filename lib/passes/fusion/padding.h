/* The part of fusion that takes a Pad into the convolution after it. */
#ifndef PT_PASSES_FUSION_PADDING_H
#define PT_PASSES_FUSION_PADDING_H

#include "graph/graph.h"

/* Where a convolution's input has a constant border, lets its own padding supply that. */
void pt_absorb_padding(pt_node *conv);

#endif
