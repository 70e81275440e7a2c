/* Picking elements by their values. Each works in memory of a size known at compile time. */
#ifndef PT_OPS_SELECTION_H
#define PT_OPS_SELECTION_H

#include "graph/graph.h"

/* The positions along `axis`, as i32, of the `count` largest or smallest elements, best first.
 * Equal ones keep their order, and NaN counts as the largest. Takes count x extent steps. */
pt_tensor *pt_top_positions(pt_tensor *x, int axis, int64_t count, bool largest);

/* Where a vector of bool is true: i32 positions, with zeros after the first `count`. */
typedef struct {
  pt_tensor *positions, *count;
} pt_selection;

pt_selection pt_positions_of_true(pt_tensor *mask);

/* The greedy choice of non-maximum suppression. */
typedef struct {
  pt_tensor *corners;   /* [batch, boxes, 4]: the lower two coordinates, then the upper two */
  pt_tensor *scores;    /* [batch, classes, boxes]: only those above -infinity take part */
  int64_t limit;        /* of boxes for each class */
  pt_expr *max_overlap; /* intersection over union */
} pt_suppression;

/* [batch, classes, limit] of i32: the boxes that are kept, best first, and then -1. */
pt_tensor *pt_suppress(pt_suppression problem);

#endif
