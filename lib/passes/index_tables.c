#include "passes/index_tables.h"

#include "graph/rewrite.h"
#include "graph/traverse.h"
#include "interpret/interpret.h"

enum { MOST_POINTS = 1 << 20 }; /* of a rule that is evaluated everywhere */

pt_expr *pt_as_linear(pt_expr *rule, pt_shape shape) {
  if (!pt_loads_only_constants(rule) || !rule->range.integral ||
      !pt_range_fits(rule->range, PT_I32) || pt_shape_count(shape) > MOST_POINTS)
    return NULL;
  pt_tensor *table = pt_compute(PT_I32, shape, rule);
  int64_t first = pt_data_integer(table, 0), strides[PT_MAX_RANK], steps[PT_MAX_RANK];
  pt_shape_strides(shape, strides);
  for (int axis = 0; axis < shape.rank; axis++)
    steps[axis] = shape.dims[axis] > 1 ? pt_data_integer(table, strides[axis]) - first : 0;
  for (int64_t i = 0; i < pt_shape_count(shape); i++) {
    int64_t expected = first;
    for (int axis = 0; axis < shape.rank; axis++)
      expected += i / strides[axis] % shape.dims[axis] * steps[axis];
    if (pt_data_integer(table, i) != expected)
      return NULL;
  }
  /* Each term is a difference of two entries, and must fit a position too. */
  if (pt_magnitude(table->range) > INT32_MAX / 2)
    return NULL;
  pt_expr *sum = pt_position(rule->graph, first);
  for (int axis = 0; axis < shape.rank; axis++)
    sum = pt_add(sum, pt_affine(pt_axis(rule->graph, axis, shape.dims[axis]), steps[axis], 0));
  return sum;
}

/* It has an axis for the frames, and one within them. */
static bool is_frame_table(const pt_tensor *tensor) {
  int long_axes = 0;
  for (int axis = 0; axis < tensor->shape.rank; axis++)
    long_axes += tensor->shape.dims[axis] > 1 ? 1 : 0;
  return tensor->is_constant && long_axes > 1 && pt_tensor_count(tensor) > 0;
}

static pt_expr *position_as_sum(pt_expr *e, void *unused) {
  (void)unused;
  const pt_expr *load = e->op == PT_OP_CAST && e->type == PT_INDEX ? e->operands[0] : e;
  if (load == e || load->op != PT_OP_LOAD || !is_frame_table(load->tensor))
    return e;
  pt_shape shape = load->tensor->shape;
  pt_expr *sum = pt_as_linear(pt_load_stored(load->tensor, pt_axes(e->graph, shape)), shape);
  return sum ? pt_at(sum, pt_load_index(load)) : e;
}

static pt_tensor *drop_frame_table(pt_node *node, void *unused) {
  if (node->kind != PT_NODE_COMPUTE || node->output->is_constant)
    return NULL;
  pt_expr *rule = pt_transform(node->value, position_as_sum, unused);
  return rule == node->value ? NULL : pt_compute(node->output->type, node->output->shape, rule);
}

void pt_drop_frame_tables(pt_graph *graph) { pt_rewrite(graph, drop_frame_table, NULL); }
