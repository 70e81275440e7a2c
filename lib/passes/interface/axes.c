#include "passes/interface/axes.h"

#include "graph/traverse.h"
#include "support/os.h"
#include "target/processor.h"

#include <string.h>

/* Two entries of `meanings` that are one axis, before a node and after it. */
typedef struct {
  int read, written;
} axis_link;

struct pt_axis_meanings {
  const pt_graph *graph;
  uint8_t *meanings;        /* PT_MAX_RANK for each tensor */
  PT_LIST(axis_link) links; /* in the order of the nodes */
};

static int entry_of(const pt_tensor *tensor, int axis) { return tensor->id * PT_MAX_RANK + axis; }

pt_axis_meaning pt_meaning_of(const pt_axis_meanings *m, const pt_tensor *tensor, int axis) {
  return m->meanings[entry_of(tensor, axis)];
}

static void add_link(pt_axis_meanings *m, const pt_tensor *read, int read_axis,
                     const pt_tensor *written, int written_axis) {
  if (!read->is_constant && read->shape.dims[read_axis] > 1)
    PT_PUSH(
        m->graph->ctx, m->links,
        (axis_link){.read = entry_of(read, read_axis), .written = entry_of(written, written_axis)});
}

static void link_view(pt_axis_meanings *m, const pt_tensor *input, const pt_tensor *output) {
  int64_t input_strides[PT_MAX_RANK], strides[PT_MAX_RANK];
  pt_shape_strides(input->shape, input_strides);
  pt_shape_strides(output->shape, strides);
  for (int i = 0; i < input->shape.rank; i++)
    for (int k = 0; k < output->shape.rank; k++)
      if (input_strides[i] == strides[k] && input->shape.dims[i] == output->shape.dims[k])
        add_link(m, input, i, output, k);
}

/* An axis that is made of several, or is taken apart, is another axis. */
static void link_load(pt_axis_meanings *m, const pt_expr *load, const pt_tensor *output) {
  const uint32_t all_axes = (UINT32_C(1) << PT_MAX_RANK) - 1;
  for (int axis = 0; axis < output->shape.rank; axis++) {
    int count = 0, dim = 0;
    for (int k = 0; k < load->operand_count; k++)
      if ((load->operands[k]->variables & all_axes) == UINT32_C(1) << axis) {
        count++;
        dim = k;
      }
    if (count == 1)
      add_link(m, load->tensor, dim, output, axis);
  }
}

static void link_node(pt_axis_meanings *m, const pt_node *node) {
  if (node->kind == PT_NODE_VIEW || node->kind == PT_NODE_UPDATE)
    link_view(m, node->input, node->output);
  if (node->kind != PT_NODE_COMPUTE)
    return;
  pt_expr_list parts = pt_expr_parts(node->value);
  for (int i = 0; i < parts.count; i++)
    if (parts.items[i]->op == PT_OP_LOAD)
      link_load(m, parts.items[i], node->output);
  pt_free(m->graph->ctx, parts.items);
}

static bool pass_on(pt_axis_meanings *m, int from, int to) {
  if (m->meanings[from] == PT_AXIS_UNKNOWN || m->meanings[to] != PT_AXIS_UNKNOWN)
    return false;
  m->meanings[to] = m->meanings[from];
  return true;
}

/* Each round follows paths that turn once more. Real models need two. */
static void spread(pt_axis_meanings *m) {
  enum { MAX_ROUNDS = 8 };
  bool has_spread = true;
  for (int round = 0; has_spread && round < MAX_ROUNDS; round++) {
    has_spread = false;
    for (int i = 0; i < m->links.count; i++)
      has_spread |= pass_on(m, m->links.items[i].read, m->links.items[i].written);
    for (int i = m->links.count - 1; i >= 0; i--)
      has_spread |= pass_on(m, m->links.items[i].written, m->links.items[i].read);
  }
}

static void mark_axis(pt_axis_meanings *m, const pt_tensor *tensor, int axis,
                      pt_axis_meaning meaning) {
  if (tensor->shape.dims[axis] > 1 && pt_meaning_of(m, tensor, axis) == PT_AXIS_UNKNOWN)
    m->meanings[entry_of(tensor, axis)] = (uint8_t)meaning;
}

static void mark_layout(pt_axis_meanings *m, const pt_tensor *tensor, pt_layout layout) {
  int rank = tensor->shape.rank, channels = layout == PT_LAYOUT_CHANNELS_FIRST ? 1 : rank - 1;
  for (int axis = 1; axis < rank && rank >= 3; axis++)
    mark_axis(m, tensor, axis, axis == channels ? PT_AXIS_CHANNELS : PT_AXIS_SPACE);
}

static pt_layout layout_by_format(const char *op, const char *of_onnx, const char *of_tflite) {
  if (pt_is_among(op, of_onnx))
    return PT_LAYOUT_CHANNELS_FIRST;
  return pt_is_among(op, of_tflite) ? PT_LAYOUT_CHANNELS_LAST : PT_LAYOUT_UNKNOWN;
}

/* The layout in which an operator gives its result, where its nodes do not show it. */
static pt_layout defined_layout(const char *op) {
  static const char *const of_onnx =
      "BatchNormalization Col2Im ConvTranspose DeformConv DepthToSpace GridSample "
      "GroupNormalization InstanceNormalization LRN MaxRoiPool MaxUnpool RoiAlign SpaceToDepth";
  static const char *const of_tflite =
      "BATCH_TO_SPACE_ND DEPTH_TO_SPACE LOCAL_RESPONSE_NORMALIZATION RESIZE_BILINEAR "
      "RESIZE_NEAREST_NEIGHBOR SPACE_TO_BATCH_ND SPACE_TO_DEPTH TRANSPOSE_CONV";
  return layout_by_format(op, of_onnx, of_tflite);
}

/* The layout in which an operator takes its only image, where its nodes may not show it: they
 * regroup the axes, or the window is one pixel. */
static pt_layout operand_layout(const char *op) {
  static const char *const of_onnx =
      "AveragePool DepthToSpace GroupNormalization LpPool MaxPool SpaceToDepth";
  static const char *const of_tflite = "AVERAGE_POOL_2D BATCH_TO_SPACE_ND DEPTH_TO_SPACE "
                                       "MAX_POOL_2D SPACE_TO_BATCH_ND SPACE_TO_DEPTH";
  return layout_by_format(op, of_onnx, of_tflite);
}

static bool is_same_operator(const pt_node *a, const pt_node *b) {
  return a->origin.op == b->origin.op && a->origin.name == b->origin.name;
}

/* Marks what the node reads from outside its own operator. */
static void mark_operands(pt_axis_meanings *m, const pt_node *node, pt_layout layout) {
  for (int i = 0; i < node->reads.count; i++) {
    const pt_tensor *read = node->reads.items[i];
    if (!read->is_constant && !(read->producer && is_same_operator(read->producer, node)))
      mark_layout(m, read, layout);
  }
}

static bool slides_window(const char *op) {
  return (pt_contains_in_any_case(op, "conv") || pt_contains_in_any_case(op, "pool")) &&
         !pt_is_among(op, "DeformConv MaxRoiPool MaxUnpool");
}

/* Both importers build convolutions and pools channels-last. */
static void mark_window(pt_axis_meanings *m, const pt_node *node) {
  if (node->kind != PT_NODE_CONV && !(node->kind == PT_NODE_COMPUTE && node->value->reduces))
    return;
  mark_layout(m, node->output, PT_LAYOUT_CHANNELS_LAST);
  for (int i = 0; i < node->reads.count; i++) {
    const pt_tensor *read = node->reads.items[i];
    if (read != node->conv.weights && read->shape.rank == node->output->shape.rank)
      mark_layout(m, read, PT_LAYOUT_CHANNELS_LAST);
  }
}

static void mark_resized_axes(pt_axis_meanings *m, const pt_node *node) {
  pt_shape shape = node->output->shape;
  for (int i = 0; i < node->reads.count; i++) {
    const pt_tensor *read = node->reads.items[i];
    if (read->is_constant || read->shape.rank != shape.rank)
      continue;
    for (int axis = 1; axis < shape.rank; axis++)
      if (read->shape.dims[axis] != shape.dims[axis])
        mark_axis(m, node->output, axis, PT_AXIS_SPACE);
  }
}

static bool ends_operator(pt_node_list nodes, int index) {
  return index + 1 == nodes.count || !is_same_operator(nodes.items[index], nodes.items[index + 1]);
}

static void mark_node(pt_axis_meanings *m, int index) {
  const pt_node *node = m->graph->nodes.items[index];
  const char *op = node->origin.op ? node->origin.op : "";
  pt_layout layout = defined_layout(op);
  if (layout != PT_LAYOUT_UNKNOWN && ends_operator(m->graph->nodes, index))
    mark_layout(m, node->output, layout);
  if (operand_layout(op) != PT_LAYOUT_UNKNOWN)
    mark_operands(m, node, operand_layout(op));
  if (slides_window(op))
    mark_window(m, node);
  if (pt_is_among(op, "Resize Upsample"))
    mark_resized_axes(m, node);
}

pt_axis_meanings *pt_find_axis_meanings(const pt_graph *graph) {
  pt_axis_meanings *m = PT_NEW(graph->ctx, pt_axis_meanings);
  m->graph = graph;
  m->meanings = pt_alloc(graph->ctx, (size_t)graph->tensor_count, PT_MAX_RANK);
  for (int i = 0; i < graph->nodes.count; i++) {
    if (graph->nodes.items[i]->output->is_constant)
      continue;
    link_node(m, graph->nodes.items[i]);
    mark_node(m, i);
  }
  spread(m);
  for (int i = 0; i < graph->nodes.count; i++) {
    const pt_node *node = graph->nodes.items[i];
    if (node->kind != PT_NODE_CONV)
      continue;
    mark_axis(m, node->input, 3, PT_AXIS_FEATURES);
    mark_axis(m, node->output, 3, PT_AXIS_FEATURES);
  }
  spread(m);
  return m;
}

void pt_assume_layout(pt_axis_meanings *m, const pt_tensor *tensor, pt_layout layout) {
  mark_layout(m, tensor, layout);
  spread(m);
}
