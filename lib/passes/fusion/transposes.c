/* The layout pass. Importers build convolutions channels-last, with a transpose on either side. A
 * node that reads a transposed tensor reads the original instead, stores its own result in that
 * order, and leaves the transpose to its readers:
 *
 *   conv -> to NCHW -> relu -> to NHWC -> conv
 *   conv -> relu -> to NCHW -> to NHWC -> conv
 *   conv -> relu -> conv
 *
 * So transposes sink through the graph until they meet their inverse, the weights of a dense layer,
 * or an output. */
#include "passes/passes.h"

#include "graph/linear.h"
#include "graph/rewrite.h"
#include "graph/traverse.h"
#include "ops/movement.h"
#include "passes/fusion/reindex.h"

#include <stdlib.h>

/* Axis i of the stored tensor is axis `axes[i]` of the one that the graph speaks of. */
typedef struct {
  int axes[PT_MAX_RANK];
  bool moves; /* any axis longer than 1 */
} axis_order;

static pt_shape stored_shape(pt_shape shape, axis_order o) {
  pt_shape stored = shape;
  for (int i = 0; i < shape.rank; i++)
    stored.dims[i] = shape.dims[o.axes[i]];
  return stored;
}

static pt_expr *stored_rule(pt_expr *rule, pt_shape stored, axis_order o) {
  pt_index index = {.rank = stored.rank};
  for (int i = 0; i < stored.rank; i++)
    index.at[o.axes[i]] = pt_axis(rule->graph, i, stored.dims[i]);
  return pt_at(rule, index);
}

/* How far a load moves with each axis; 0 where it does not. Clamps and quotients count as 1. */
static void find_strides(const pt_expr *load, int64_t strides[PT_MAX_RANK]) {
  int64_t dim_strides[PT_MAX_RANK];
  pt_shape_strides(load->tensor->shape, dim_strides);
  for (int axis = 0; axis < PT_MAX_RANK; axis++) {
    strides[axis] = 0;
    for (int dim = 0; dim < load->operand_count; dim++) {
      int64_t step;
      if (!pt_linear_step(load->operands[dim], axis, &step))
        step = 1;
      strides[axis] += dim_strides[dim] * llabs(step);
    }
  }
}

/* The axes by falling stride. Those that the load does not use keep their places. */
static axis_order order_of(const pt_expr *load, int rank) {
  int64_t strides[PT_MAX_RANK];
  find_strides(load, strides);
  axis_order result = {0};
  for (int i = 0; i < PT_MAX_RANK; i++)
    result.axes[i] = i;
  for (int i = 0; i < rank; i++)
    for (int k = i + 1; k < rank && strides[result.axes[i]] != 0; k++)
      if (strides[result.axes[k]] > strides[result.axes[i]]) {
        int outer = result.axes[k];
        result.axes[k] = result.axes[i];
        result.axes[i] = outer;
        result.moves = true;
      }
  return result;
}

/* The order in which a tensor's elements really lie, if it is a transpose and nothing else. */
static bool is_transposed(const pt_tensor *tensor, axis_order *found) {
  if (tensor->is_constant || !pt_is_reindexed(tensor) || tensor->producer->kind == PT_NODE_VIEW)
    return false;
  pt_expr *load = tensor->producer->value;
  *found = order_of(load, tensor->shape.rank);
  pt_shape stored = stored_shape(tensor->shape, *found);
  return found->moves && pt_loads_in_order(stored_rule(load, stored, *found), stored);
}

/* A tensor with this rule: computed in the given order, and transposed back. */
static pt_tensor *compute_in_order(const pt_tensor *output, pt_shape shape, pt_expr *rule,
                                   axis_order o) {
  pt_shape stored = stored_shape(shape, o);
  int back[PT_MAX_RANK];
  for (int i = 0; i < shape.rank; i++)
    back[o.axes[i]] = i;
  pt_tensor *inner = pt_compute_or_view(output->type, stored, stored_rule(rule, stored, o));
  if (pt_shape_equal(shape, output->shape))
    pt_share_source(inner, output, o.axes);
  return pt_transpose(inner, back);
}

/* Also finds the leader: the largest load that came through a transpose. */
static pt_expr *read_original(pt_expr *e, void *user) {
  pt_expr **leader = user;
  if (e->op != PT_OP_LOAD || e->tensor->is_constant)
    return e;
  axis_order unused;
  bool transposed = is_transposed(pt_behind_views(e->tensor), &unused);
  pt_expr *original = transposed ? pt_load_through(e, false) : e;
  if (original != e && original->op == PT_OP_LOAD &&
      (!*leader || pt_tensor_count(original->tensor) > pt_tensor_count((*leader)->tensor)))
    *leader = original;
  return original;
}

static pt_tensor *follow_inputs(const pt_tensor *output, pt_shape shape, pt_expr *rule) {
  pt_expr *leader = NULL;
  rule = pt_transform(rule, read_original, &leader);
  if (!leader)
    return NULL;
  axis_order o = order_of(leader, shape.rank);
  return o.moves ? compute_in_order(output, shape, rule, o)
                 : pt_compute_or_view(output->type, shape, rule);
}

/* An element-wise node after a flatten is done before it, where the transpose can pass. */
static pt_tensor *follow_flattened_input(const pt_node *node) {
  const pt_tensor *output = node->output;
  for (int i = 0; i < node->reads.count && !node->value->reduces; i++) {
    pt_tensor *unflattened = pt_behind_views(node->reads.items[i]);
    axis_order unused;
    if (pt_tensor_count(unflattened) != pt_tensor_count(output) ||
        !is_transposed(unflattened, &unused))
      continue;
    pt_expr *rule = pt_rule_in_shape(node->value, output->shape, unflattened->shape);
    pt_tensor *result = rule ? follow_inputs(output, unflattened->shape, rule) : NULL;
    return result ? pt_view(result, output->shape) : NULL;
  }
  return NULL;
}

/* Chains of views and transposes become one node, or none. */
static pt_tensor *shorten(const pt_node *node) {
  pt_tensor *output = node->output;
  pt_expr *own = pt_load_stored(output, pt_axes(output->graph, output->shape));
  /* Divisions may cancel only in the flat position, which a view is all about. */
  pt_expr *load = pt_load_furthest(own);
  if (!pt_loads_in_order(load, output->shape))
    load = pt_load_through(own, true);
  if (load->op != PT_OP_LOAD || load == own)
    return NULL;
  if (pt_loads_in_order(load, output->shape)) {
    pt_share_source(pt_behind_views(load->tensor), output, NULL);
    return pt_compute_or_view(output->type, output->shape, load);
  }
  pt_tensor *shortened =
      load == node->value ? output : pt_compute(output->type, output->shape, load);
  axis_order o;
  if (is_transposed(shortened, &o)) {
    pt_share_source(pt_behind_views(load->tensor), output, o.axes);
    return shortened;
  }
  /* A slice or a repetition passes the transpose on, like any other node. */
  pt_tensor *followed = node->value ? follow_inputs(output, output->shape, node->value) : NULL;
  return followed ? followed : shortened;
}

/* A dense layer takes its inputs in any order, if its weights are in that order too. */
static void reorder_weights(pt_node *node) {
  pt_tensor *weights = node->conv.weights, *input = pt_behind_views(node->input);
  int64_t depth = weights->shape.dims[3], trailing = 1;
  axis_order o;
  if (!weights->is_constant || weights->shape.dims[1] * weights->shape.dims[2] != 1 ||
      node->conv.groups != 1 || input->shape.rank == PT_MAX_RANK || !is_transposed(input, &o))
    return;
  int first = input->shape.rank;
  while (first > 0 && trailing < depth)
    trailing *= input->shape.dims[--first];
  for (int i = 0; i < first; i++)
    if (o.axes[i] != i)
      return;
  if (trailing != depth)
    return;
  pt_shape unflattened = PT_SHAPE(weights->shape.dims[0]);
  int weight_order[PT_MAX_RANK] = {0};
  for (int i = first; i < input->shape.rank; i++) {
    weight_order[unflattened.rank] = o.axes[i] - first + 1;
    unflattened.dims[unflattened.rank++] = input->shape.dims[i];
  }
  node->conv.weights =
      pt_view(pt_transpose(pt_view(weights, unflattened), weight_order), weights->shape);
  node->input = pt_view(pt_behind_views(input->producer->value->tensor), node->input->shape);
  pt_node_refresh(node);
}

static pt_tensor *sink_transposes(pt_node *node, void *user) {
  (void)user;
  if (node->output->is_constant || node->kind == PT_NODE_UPDATE || node->stays_whole)
    return NULL;
  if (node->kind == PT_NODE_CONV) {
    reorder_weights(node);
    return NULL;
  }
  if (pt_is_reindexed(node->output))
    return shorten(node);
  pt_tensor *followed = follow_inputs(node->output, node->output->shape, node->value);
  return followed ? followed : follow_flattened_input(node);
}

/* A convolution cannot read through a transpose, so it needs the copy. One will do for all. */
static pt_tensor *share_transpose(pt_node *node, void *copies) {
  axis_order unused;
  if (!is_transposed(node->output, &unused))
    return NULL;
  pt_tensor *earlier = pt_map_get(copies, node->value);
  if (earlier && pt_shape_equal(earlier->shape, node->output->shape))
    return earlier;
  pt_map_put(node->output->graph->ctx, copies, node->value, node->output);
  return NULL;
}

void pt_share_transposes(pt_graph *graph) {
  pt_map copies = {0};
  pt_rewrite(graph, share_transpose, &copies);
  pt_map_clear(graph->ctx, &copies);
}

void pt_choose_layouts(pt_graph *graph) {
  pt_rewrite(graph, sink_transposes, NULL);
  pt_share_transposes(graph);
}
