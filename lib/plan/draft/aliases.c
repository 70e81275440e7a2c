/* Nodes that need no code: a slice is a part of its input, and the parts of a Concat can be written
 * where they belong. Both are known by their rules, whichever operator they came from. */
#include "graph/traverse.h"
#include "plan/draft/drafter.h"

static bool is_plain_copy(const pt_node *node, const pt_tensor *source) {
  return source->type == node->output->type && !source->packed_bits && !node->output->packed_bits &&
         !source->is_constant;
}

bool pt_alias_slice(pt_drafter *d, const pt_node *node) {
  pt_expr *load = node->value;
  pt_tensor *output = node->output;
  if (node->kind != PT_NODE_COMPUTE || load->op != PT_OP_LOAD ||
      !is_plain_copy(node, load->tensor) || pt_map_get(&d->places, output))
    return false;
  pt_expr *from = pt_flatten_index(d->graph, load->tensor->shape, pt_load_index(load));
  pt_expr *to = pt_flatten_index(d->graph, output->shape, pt_axes(d->graph, output->shape));
  pt_expr *shift = pt_sub(from, to);
  if (shift->op != PT_OP_CONSTANT)
    return false;
  int64_t offset = shift->constant.i * pt_type_bytes(output->type);
  const pt_place *whole = pt_drafter_place(d, load->tensor);
  if (offset % PT_ALIGNMENT != 0 || !pt_place_is_dense(whole, load->tensor))
    return false;
  pt_drafter_set_place(d, output, pt_place_within(output, whole, offset));
  return true;
}

/* Only layers of one group are split, and their parts take other kernels. */
static bool is_read_across_gaps(pt_drafter *d, const pt_tensor *tensor, pt_node_list later) {
  enum { FURTHEST_READER = 16 }; /* a view keeps all of its tensor alive until then */
  for (int i = 0; i < later.count && i < FURTHEST_READER; i++) {
    const pt_node *reader = later.items[i];
    if (reader->kind != PT_NODE_CONV || reader->input != tensor || reader->conv.groups == 1)
      continue;
    const pt_kernel *kernel = pt_fitting_kernel(d, reader);
    return kernel->operands.items[1].tensor == tensor && kernel->operands.items[1].may_have_gaps;
  }
  return false;
}

bool pt_alias_box(pt_drafter *d, const pt_node *node, pt_node_list later) {
  pt_expr *load = node->value;
  pt_tensor *output = node->output;
  if (node->kind != PT_NODE_COMPUTE || load->op != PT_OP_LOAD || d->plan->options.whole_layers ||
      !is_plain_copy(node, load->tensor) || pt_map_get(&d->places, output) ||
      output->use_count != 1 || load->operand_count != output->shape.rank ||
      !is_read_across_gaps(d, output, later))
    return false;
  pt_place place = *pt_drafter_place(d, load->tensor);
  pt_index own = pt_axes(d->graph, output->shape);
  for (int dim = 0; dim < own.rank; dim++) {
    pt_expr *corner = pt_sub(load->operands[dim], own.at[dim]);
    if (corner->op != PT_OP_CONSTANT)
      return false;
    place.offset += corner->constant.i * place.strides[dim];
  }
  if (place.offset % PT_ALIGNMENT != 0 || !pt_has_aligned_strides(&place, own.rank))
    return false;
  pt_drafter_set_place(d, output, place);
  return true;
}

/* Whether the node's output, from `start` on along `axis`, is `part`. */
static bool holds_part(const pt_node *node, pt_tensor *part, int axis, int64_t start) {
  pt_shape shape = node->output->shape;
  if (part->shape.rank != shape.rank || part->shape.dims[axis] > shape.dims[axis] - start)
    return false;
  shape.dims[axis] = part->shape.dims[axis];
  if (!pt_shape_equal(shape, part->shape))
    return false;
  pt_index own = pt_axes(part->graph, shape), shifted = own;
  shifted.at[axis] = pt_affine(own.at[axis], 1, start);
  return pt_at(node->value, shifted) == pt_load_stored(part, own);
}

/* Kernels read only dense tensors, so a part with gaps must have no other reader. */
static bool can_lie_at(pt_drafter *d, pt_tensor *part, const pt_place *place) {
  pt_tensor *root = pt_behind_views(part);
  if (!root->producer || pt_map_get(&d->places, root) || place->offset % PT_ALIGNMENT != 0)
    return false;
  if (pt_place_is_dense(place, part))
    return true;
  return pt_has_aligned_strides(place, part->shape.rank) && root == part && part->use_count == 1 &&
         part->producer->kind != PT_NODE_UPDATE;
}

/* In the same step of the same loop. */
static bool is_made_beside(const pt_node *node, pt_tensor *part) {
  const pt_node *producer = pt_behind_views(part)->producer;
  return producer && !producer->loop && producer->within == node->within;
}

/* Fills `places` for node->reads, as parts of `whole`. */
static bool find_parts(pt_drafter *d, const pt_node *node, int axis, const pt_place *whole,
                       pt_place *places) {
  int count = node->reads.count;
  int64_t start = 0;
  for (int i = 0; i < count; i++)
    places[i].offset = -1;
  for (int found = 0; found < count; found++) {
    int i = 0;
    while (i < count &&
           (places[i].offset >= 0 || !holds_part(node, node->reads.items[i], axis, start)))
      i++;
    if (i == count)
      return false;
    pt_tensor *part = node->reads.items[i];
    places[i] = *whole;
    places[i].offset += start * whole->strides[axis];
    if (!is_plain_copy(node, part) || !is_made_beside(node, part) ||
        !can_lie_at(d, part, &places[i]))
      return false;
    for (int other = 0; other < i; other++)
      if (pt_behind_views(node->reads.items[other]) == pt_behind_views(part))
        return false;
    start += part->shape.dims[axis];
  }
  return start == node->output->shape.dims[axis];
}

/* The axis along which the first part is shorter than the output; -1 if there is none. */
static int concat_axis(const pt_node *node) {
  if (node->kind != PT_NODE_COMPUTE || node->value->op != PT_OP_SELECT || node->reads.count < 2)
    return -1;
  const pt_shape *part = &node->reads.items[0]->shape, *whole = &node->output->shape;
  for (int axis = 0; axis < whole->rank && part->rank == whole->rank; axis++)
    if (part->dims[axis] < whole->dims[axis])
      return axis;
  return -1;
}

bool pt_alias_concat(pt_drafter *d, const pt_node *node) {
  enum { MOST_PARTS = 64 }; /* bounds the quadratic search for their order */
  int axis = concat_axis(node);
  if (axis < 0 || node->reads.count > MOST_PARTS)
    return false;
  const pt_place *given = pt_map_get(&d->places, node->output);
  pt_place whole = given ? *given : pt_dense_place(node->output, NULL, 0);
  pt_place places[MOST_PARTS];
  if (!find_parts(d, node, axis, &whole, places))
    return false;
  whole = *pt_drafter_place(d, node->output);
  for (int i = 0; i < node->reads.count; i++) {
    pt_tensor *part = node->reads.items[i], *root = pt_behind_views(part);
    places[i].storage = whole.storage;
    places[i].content = whole.content;
    bool is_dense = pt_place_is_dense(&places[i], part);
    pt_drafter_set_place(
        d, root, is_dense ? pt_dense_place(root, whole.storage, places[i].offset) : places[i]);
  }
  return true;
}
