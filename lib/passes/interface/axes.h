/* Which axes of a graph's tensors are channels, and which are rows and columns.
 *
 * Some operators say so of their own tensors: convolutions, pools, normalizations, resizing. From
 * those, a meaning spreads forwards and backwards, from an axis of a node's output to the axis that
 * it indexes in a tensor that the node reads. An axis of extent 1 indexes nothing, and gets
 * none. */
#ifndef PT_PASSES_INTERFACE_AXES_H
#define PT_PASSES_INTERFACE_AXES_H

#include "graph/graph.h"

typedef enum {
  PT_AXIS_UNKNOWN,
  PT_AXIS_SPACE,
  PT_AXIS_CHANNELS,
  /* A dense layer's inputs or outputs: a sequence's channels, but maybe a picture's columns. */
  PT_AXIS_FEATURES,
} pt_axis_meaning;

typedef struct pt_axis_meanings pt_axis_meanings;

pt_axis_meanings *pt_find_axis_meanings(const pt_graph *graph);
pt_axis_meaning pt_meaning_of(const pt_axis_meanings *m, const pt_tensor *tensor, int axis);

/* Gives a tensor this layout where its axes have no meaning yet, and spreads that. */
void pt_assume_layout(pt_axis_meanings *m, const pt_tensor *tensor, pt_layout layout);

#endif
