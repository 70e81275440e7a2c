/* A convolution whose smallest tile does not fit L1 becomes one for each part of its input
 * channels, which carry the sums from one to the next. That changes the order of a float sum, so a
 * float convolution is split only where it could not run at all. */
#include "graph/traverse.h"
#include "interpret/interpret.h"
#include "plan/draft/split.h"
#include "plan/tiles/candidates.h"
#include "support/arithmetic.h"

#include <string.h>

/* Set by hand; not measured against other values. */
enum {
  MOST_PARTS = 64,
  SHORTEST_PART = 256, /* products for one output */
  CHANNEL_STEP = 32,   /* so that a part of 1-bit channels is whole words */
};

/* Channels `first` to `first + count`; a node that makes them is appended. */
static pt_tensor *channels_of(pt_tensor *whole, int64_t first, int64_t count, pt_node_list *nodes) {
  pt_graph *graph = whole->graph;
  pt_shape shape = whole->shape;
  shape.dims[3] = count;
  pt_tensor *part;
  if (whole->is_constant) {
    int64_t size = pt_type_bytes(whole->type), rows = pt_shape_count(shape) / count;
    const char *from = pt_data(whole);
    char *to = pt_alloc_bulk(graph->ctx, (size_t)(rows * count * size));
    for (int64_t row = 0; row < rows; row++)
      memcpy(to + row * count * size, from + (row * whole->shape.dims[3] + first) * size,
             (size_t)(count * size));
    part = pt_constant(graph, whole->type, shape, to);
  } else {
    pt_index index = pt_axes(graph, shape);
    index.at[3] = pt_affine(index.at[3], 1, first);
    part = pt_compute(whole->type, shape, pt_load_stored(whole, index));
    PT_PUSH(graph->ctx, *nodes, part->producer);
  }
  part->packed_bits = whole->packed_bits;
  return part;
}

/* Each part adds the sums over its own input channels to those before it. */
static void append_conv_parts(const pt_node *node, int64_t part_channels, pt_node_list *nodes) {
  pt_graph *graph = node->output->graph;
  pt_shape shape = node->output->shape;
  pt_index axes = pt_axes(graph, shape);
  pt_type type = node->conv.sum->type;
  pt_expr *total = pt_integer(graph, type, 0);
  int64_t channels = node->input->shape.dims[3];
  for (int64_t first = 0; first < channels; first += part_channels) {
    int64_t count = pt_min64(part_channels, channels - first);
    pt_conv conv = node->conv;
    conv.weights = channels_of(conv.weights, first, count, nodes);
    const pt_node *bare =
        pt_conv_sum(channels_of(node->input, first, count, nodes), conv, shape)->producer;
    pt_expr *sum = pt_cast(type, bare->conv.sum);
    pt_tensor *partial = pt_conv_with_epilogue(bare, type, first ? pt_add(sum, total) : sum);
    PT_PUSH(graph->ctx, *nodes, partial->producer);
    total = pt_load(partial, axes);
  }
  pt_expr *epilogue = pt_replace(node->value, node->conv.sum, total);
  PT_PUSH(graph->ctx, *nodes,
          pt_standing_for(node, pt_compute(node->output->type, shape, epilogue)));
}

/* A power of two. */
static int64_t most_parts(const pt_node *node) {
  int64_t depth = pt_tensor_count(node->conv.weights) / node->conv.weights->shape.dims[0];
  int64_t channels = node->input->shape.dims[3], parts = 1;
  while (parts < MOST_PARTS && depth / (2 * parts) >= SHORTEST_PART &&
         channels / parts > CHANNEL_STEP)
    parts *= 2;
  return parts;
}

bool pt_split_convolution(pt_drafter *d, const pt_node *node, pt_node_list *nodes) {
  int64_t room = d->plan->machine->budgets.l1;
  if (node->kind != PT_NODE_CONV || node->conv.groups != 1 || room == 0)
    return false;
  bool may_run_far = pt_type_is_float(node->conv.sum->type);
  int64_t need = pt_least_l1_bytes(d->plan, pt_preferred_kernel(d, node), may_run_far);
  int64_t most = most_parts(node);
  if (need <= room || most == 1)
    return false;
  /* Half of L1 leaves the tiles some choice. The last try is the same for every budget, so the
   * need that a refusal names is enough. */
  int64_t parts = 2;
  while (parts < most && need / parts > room / 2)
    parts *= 2;
  for (;; parts *= 2) {
    int64_t part_channels = pt_ceil_div64(node->input->shape.dims[3], parts);
    nodes->count = 0;
    append_conv_parts(node, pt_round_up64(part_channels, CHANNEL_STEP), nodes);
    need = 0;
    for (int i = 0; i < nodes->count; i++) {
      const pt_kernel *kernel = pt_preferred_kernel(d, nodes->items[i]);
      need = pt_max64(need, pt_least_l1_bytes(d->plan, kernel, may_run_far));
    }
    if (need <= room || parts == most)
      return true;
  }
}
