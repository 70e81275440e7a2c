/* Builds each layer again with only the channels that are kept. A constant input channel that goes
 * leaves its share of every sum behind, as a bias. */
#include "passes/passes.h"

#include "graph/rewrite.h"
#include "graph/traverse.h"
#include "interpret/interpret.h"
#include "ops/movement.h"
#include "passes/prune/channels.h"

typedef struct {
  pt_graph *graph;
  pt_map channels;
  pt_map pruned; /* from a tensor to the one with fewer channels */

  /* Of the node at hand. */
  pt_tensor *kept_outputs;
  pt_expr *channel;
  int first_new_id; /* constants from this one on have been cut already */
} pruner;

/* The channels that remain of a tensor, or NULL if all do. */
static pt_tensor *kept_channels(const pruner *p, const pt_tensor *tensor) {
  const pt_channels *channels = pt_map_get(&p->channels, tensor);
  if (!channels || channels->family->is_fixed)
    return NULL;
  const pt_family *family = channels->family;
  int32_t *kept = PT_NEW_ARRAY(p->graph->ctx, int32_t, family->count);
  int32_t count = 0;
  for (int32_t channel = 0; channel < family->count; channel++)
    if (family->kept[channel])
      kept[count++] = channel;
  return count < family->count ? pt_constant(p->graph, PT_I32, PT_SHAPE(count), kept) : NULL;
}

static pt_tensor *select_channels(pt_tensor *constant, pt_tensor *kept, int axis) {
  pt_tensor *selected = kept ? pt_gather(constant, kept, axis, 0) : constant;
  pt_data(selected);
  return selected;
}

static pt_tensor *current(const pruner *p, pt_tensor *tensor) {
  pt_tensor *pruned = pt_map_get(&p->pruned, tensor);
  return pruned ? pruned : tensor;
}

static pt_expr *load_kept(pt_expr *e, void *user) {
  const pruner *p = user;
  if (e->op != PT_OP_LOAD)
    return e;
  pt_tensor *tensor = current(p, e->tensor);
  bool has_all_channels = tensor->is_constant && tensor->id < p->first_new_id;
  for (int dim = 0; has_all_channels && dim < e->operand_count; dim++)
    if (e->operands[dim] == p->channel)
      tensor = select_channels(tensor, p->kept_outputs, dim);
  return pt_load_stored(tensor, pt_load_index(e));
}

static pt_expr *rule_for_kept(pruner *p, pt_expr *rule, pt_shape shape) {
  if (!p->kept_outputs)
    return rule;
  pt_index axes = pt_axes(p->graph, shape);
  p->first_new_id = p->graph->tensor_count;
  p->channel = axes.at[shape.rank - 1];
  return pt_transform(pt_at(rule, axes), load_kept, p);
}

/* What the input channels that go would have added to each filter's sum. */
static pt_tensor *dropped_sums(const pruner *p, const pt_node *node) {
  const pt_channels *input = pt_map_get(&p->channels, node->input);
  int64_t filters = node->output->shape.dims[3];
  /* Only the whole sum is known to fit, so its parts may wrap. */
  uint32_t *sums = PT_NEW_ARRAY(p->graph->ctx, uint32_t, filters);
  for (int64_t channel = 0; channel < input->family->count; channel++) {
    pt_expr *value = input->family->kept[channel] ? NULL : pt_uniform_input(node, input, channel);
    bool any;
    for (int64_t filter = 0; value && filter < filters; filter++)
      sums[filter] += (uint32_t)(pt_tap_total(node, filter, channel, &any) * value->constant.i);
  }
  return pt_constant(p->graph, PT_I32, PT_SHAPE(filters), sums);
}

static pt_tensor *prune_conv(pruner *p, const pt_node *node, pt_shape shape) {
  pt_tensor *kept_inputs = pt_is_dense_conv(node) ? kept_channels(p, node->input) : NULL;
  pt_conv conv = node->conv;
  conv.weights = select_channels(select_channels(conv.weights, p->kept_outputs, 0), kept_inputs, 3);
  conv.groups = conv.groups == 1 ? 1 : shape.dims[3];
  const pt_node *sum = pt_conv_sum(current(p, node->input), conv, shape)->producer;

  pt_expr *values[PT_SLOT_COUNT] = {[PT_SLOT_SUM] = pt_cast(PT_I32, sum->conv.sum)};
  if (kept_inputs) {
    pt_tensor *bias = select_channels(dropped_sums(p, node), p->kept_outputs, 0);
    values[PT_SLOT_SUM] =
        pt_add(values[PT_SLOT_SUM], pt_load(bias, PT_AT(pt_axis(p->graph, 3, shape.dims[3]))));
  }
  pt_expr *rule = pt_substitute(rule_for_kept(p, node->value, shape), values);
  return pt_conv_with_epilogue(sum, node->output->type, rule);
}

static pt_tensor *prune(pt_node *node, void *user) {
  pruner *p = user;
  p->kept_outputs = kept_channels(p, node->output);
  if (!p->kept_outputs) {
    bool reads_pruned = pt_is_dense_conv(node) && current(p, node->input) != node->input;
    return reads_pruned ? prune_conv(p, node, node->output->shape) : NULL;
  }
  pt_shape shape = node->output->shape;
  shape.dims[shape.rank - 1] = pt_tensor_count(p->kept_outputs);
  pt_tensor *pruned;
  if (node->kind == PT_NODE_VIEW)
    pruned = pt_view(current(p, node->input), shape);
  else if (node->kind == PT_NODE_CONV)
    pruned = prune_conv(p, node, shape);
  else
    pruned = pt_compute(node->output->type, shape, rule_for_kept(p, node->value, shape));
  if (node->output->quantization.count <= 1) {
    pruned->quantization = node->output->quantization;
    pruned->source = node->output->source;
    pruned->source.kept_channels = p->kept_outputs;
    pruned->source.channel_count = node->output->shape.dims[shape.rank - 1];
  }
  pt_map_put(p->graph->ctx, &p->pruned, node->output, pruned);
  return NULL;
}

void pt_prune_channels(pt_graph *graph) {
  pt_sweep(graph);
  pruner p = {.graph = graph, .channels = pt_analyze_channels(graph)};
  pt_rewrite(graph, prune, &p);
}
