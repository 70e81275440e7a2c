/* Tensors that are made from a few numbers. */
#ifndef PT_OPS_PATTERN_H
#define PT_OPS_PATTERN_H

#include "graph/graph.h"

/* start, start + step, ... up to but without `limit`: NumPy's arange. The three are constants of
 * one type. For floats the formats differ in the precision that they count the steps in, and
 * `count_type` is that. */
pt_tensor *pt_arange(pt_type type, pt_expr *start, pt_expr *limit, pt_expr *step,
                     pt_type count_type);

/* One-hot encoding: a rule over `shape`, which is that of the indices with one more axis at `axis`.
 * It is true at the position along that axis which the index names, if it names any. */
pt_expr *pt_is_hot(pt_tensor *indices, pt_shape shape, int axis, bool negatives_count_from_end);

#endif
