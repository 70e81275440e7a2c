/* Tensors whose size depends on the data, such as NonZero's. Each has room for the most entries
 * that it can hold, and a count of those that are valid. The count follows it through every later
 * node that keeps the entries apart; a node that would mix them is refused.
 *
 *   NonZero of [0 7 0 5]   ->   | 1 3 0 0 |, count 2
 *
 * No operator need know of this. After each one, the importer looks at the rules that it added. A
 * load whose index along the bounded axis is just one of the result's axes passes the count on to
 * that axis. */
#ifndef PT_IMPORT_ONNX_BOUNDED_H
#define PT_IMPORT_ONNX_BOUNDED_H

#include "import/onnx/model.h"

/* An axis of one entry has no variable by which it could be followed. */
enum { PT_ONNX_MIN_CAPACITY = 2 };

typedef struct {
  pt_tensor *count; /* an i32 scalar */
  int axis;
} pt_onnx_bound;

const pt_onnx_bound *pt_onnx_bound_of(const pt_onnx_model *model, const pt_tensor *tensor);
void pt_onnx_set_bound(pt_onnx_model *model, const pt_tensor *tensor, pt_onnx_bound bound);
/* How many entries along `axis` are valid, as a PT_INDEX. */
pt_expr *pt_onnx_extent(const pt_onnx_node *node, pt_tensor *tensor, int axis);

/* Sets an output of bounded size, or cuts it to size if the count is constant. `tensor` is new. */
void pt_onnx_output_bounded(pt_onnx_node *node, int index, pt_tensor *tensor, pt_onnx_bound bound);

/* Looks through the rules that `node` has added to the graph, from `first_new` on. */
void pt_onnx_follow_bounds(const pt_onnx_node *node, int first_new);

#endif
