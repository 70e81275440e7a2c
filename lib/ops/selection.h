/* Picking elements by their values. Each works in memory of a size known at compile time. */
#ifndef PT_OPS_SELECTION_H
#define PT_OPS_SELECTION_H

#include "graph/graph.h"

/* a < b, where NaN counts as the largest. */
pt_expr *pt_sorts_before(pt_expr *a, pt_expr *b);

/* What to choose the best `count` from: the job of top-k and of non-maximum suppression. */
typedef struct {
  pt_tensor *scores; /* [rows, length] */
  pt_expr *eligible; /* over the axes of the scores; NULL for all */
  int64_t count;
  bool smallest;
  /* For non-maximum suppression, [groups of rows, length, 4]: two lower, then two upper
   * coordinates. A box is passed over if, with an earlier choice, its intersection over their union
   * is above `max_overlap`. */
  pt_tensor *boxes;
  /* Over the axes of the boxes, if those hold their coordinates in another form. */
  pt_expr *corners;
  pt_expr *max_overlap;
} pt_ranking;

/* The intersection over the union of two boxes of a row. It is NaN if both are empty. */
pt_expr *pt_box_overlap(const pt_ranking *ranking, pt_expr *row, pt_expr *a, pt_expr *b);

/* [rows, count] of integers: the best positions of each row, the earliest of equals first, and
 * then -1. A row takes `length` steps, and log(length) more for each position that is considered.
 * A box that is considered is also compared with the choices so far. */
pt_tensor *pt_best_positions(pt_ranking ranking);
/* The same along any axis, among all elements. */
pt_tensor *pt_top_positions(pt_tensor *x, int axis, int64_t count, bool largest);

/* Where a vector of bool is true: i32 positions, with zeros after the first `count`. */
typedef struct {
  pt_tensor *positions, *count;
} pt_selection;

pt_selection pt_positions_of_true(pt_tensor *mask);

#endif
