/* Moves at a model's inputs and outputs, and how to put nodes in front of an input. */
#ifndef PT_PASSES_INTERFACE_EDGES_H
#define PT_PASSES_INTERFACE_EDGES_H

#include "graph/graph.h"

/* The tensor whose elements this one holds, but for reshapes, transposes, slices and pads. */
const pt_tensor *pt_before_moves(const pt_tensor *tensor);

/* Axis i of a channels-last tensor is axis order[i] of the channels-first one. */
void pt_channels_last_order(int rank, int *order);

/* These transpose a channels-first input or output, and leave any other alone. */
void pt_take_channels_last(pt_terminal *input);
void pt_give_channels_last(pt_terminal *output);

/* `old`, an input so far, gets the elements of `made`. The nodes from `first` on, which lead to
 * `made`, move to the front. */
void pt_compute_input(pt_tensor *old, pt_tensor *made, int first);

#endif
