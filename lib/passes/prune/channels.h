/* Which channels of a graph's integer tensors have to be computed.
 *
 * Tensors that are tied channel by channel (through a depthwise convolution, a pool, an Add) form a
 * family, which keeps or drops a channel as one. Families begin and end at dense convolutions.
 *
 * Forwards, a channel is found to be constant if its filter is zero on every input channel that is
 * not. Backwards, a channel is kept if it varies and a kept filter has a weight on it, until
 * nothing changes. Then channels are put back until each family's fill whole words. */
#ifndef PT_PASSES_PRUNE_CHANNELS_H
#define PT_PASSES_PRUNE_CHANNELS_H

#include "graph/graph.h"

typedef struct pt_family {
  struct pt_family *parent; /* while families are being joined */
  bool is_fixed;            /* something needs all of its channels, in their places */
  int64_t count;
  bool *kept;
} pt_family;

typedef struct {
  pt_family *family;
  pt_expr **constants; /* for each channel, the value that it has everywhere, or NULL */
} pt_channels;

/* From each tensor that a node computes or reads at run time, to its pt_channels. */
pt_map pt_analyze_channels(pt_graph *graph);

/* Every filter reads every input channel. */
bool pt_is_dense_conv(const pt_node *node);

/* The constant that the convolution sees at all of its taps in this input channel, or NULL. */
pt_expr *pt_uniform_input(const pt_node *conv, const pt_channels *input, int64_t channel);

/* What one filter's weights on one of its channels add up to, and whether any is not 0. */
int64_t pt_tap_total(const pt_node *conv, int64_t filter, int64_t channel, bool *any);

#endif
