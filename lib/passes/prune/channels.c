#include "passes/prune/channels.h"

#include "graph/traverse.h"
#include "interpret/interpret.h"

/* Kernels take channels a word at a time. */
enum { CHANNEL_MULTIPLE = 4 };

/* Each channel is looked at by itself, and a small file can ask for millions. */
enum { MAX_CHANNELS = 1 << 14 };

typedef struct {
  pt_context *ctx;
  pt_map by_tensor;
} channel_analysis;

static pt_channels *channels_of(channel_analysis *a, const pt_tensor *tensor) {
  pt_channels *channels = pt_map_get(&a->by_tensor, tensor);
  if (!channels) {
    channels = PT_NEW(a->ctx, pt_channels);
    channels->family = PT_NEW(a->ctx, pt_family);
    int64_t count = pt_tensor_channels(tensor);
    channels->family->count = count;
    /* With floats, zero times infinity is not zero. */
    channels->family->is_fixed = !tensor->producer || tensor->is_constant ||
                                 pt_type_is_float(tensor->type) || count <= CHANNEL_MULTIPLE ||
                                 count > MAX_CHANNELS;
    pt_map_put(a->ctx, &a->by_tensor, tensor, channels);
  }
  while (channels->family->parent)
    channels->family = channels->family->parent;
  return channels;
}

static void join(channel_analysis *a, const pt_tensor *output, const pt_tensor *read) {
  pt_family *own = channels_of(a, output)->family, *other = channels_of(a, read)->family;
  if (own == other)
    return;
  own->parent = other;
  other->is_fixed |= own->is_fixed;
}

static void fix(channel_analysis *a, const pt_tensor *tensor) {
  channels_of(a, tensor)->family->is_fixed = true;
}

static bool has_integer_weights(const pt_node *node) {
  return node->kind == PT_NODE_CONV && node->conv.weights->is_constant &&
         node->conv.sum->type == PT_I32;
}

bool pt_is_dense_conv(const pt_node *node) {
  return has_integer_weights(node) && node->conv.groups == 1;
}

static bool is_depthwise(const pt_node *node) {
  return has_integer_weights(node) && node->conv.groups == pt_tensor_channels(node->output) &&
         node->conv.groups == pt_tensor_channels(node->input);
}

/* Whether the rule uses its channel only to choose the same channel of what it loads. */
static bool is_channelwise(const pt_node *node) {
  int axis = node->output->shape.rank - 1;
  if (axis < 0)
    return false;
  pt_expr *channel = pt_axis(node->output->graph, axis, pt_tensor_channels(node->output));
  pt_expr_list parts = pt_expr_parts(node->value);
  bool holds = node->value != channel;
  for (int i = 0; i < parts.count; i++) {
    const pt_expr *e = parts.items[i];
    bool at_run_time = e->op == PT_OP_LOAD && !e->tensor->is_constant;
    if (at_run_time)
      holds &= e->operand_count > 0 && e->operands[e->operand_count - 1] == channel &&
               pt_tensor_channels(e->tensor) == pt_tensor_channels(node->output);
    int others = at_run_time ? e->operand_count - 1 : e->operand_count;
    for (int k = 0; k < others; k++)
      holds &= e->operands[k] != channel || (e->op == PT_OP_LOAD && !at_run_time);
  }
  pt_free(channel->graph->ctx, parts.items);
  return holds;
}

static bool can_drop_channels(const pt_node *node) {
  if (node->kind == PT_NODE_VIEW)
    return pt_tensor_channels(node->input) == pt_tensor_channels(node->output);
  return (node->kind == PT_NODE_COMPUTE || pt_is_dense_conv(node) || is_depthwise(node)) &&
         is_channelwise(node);
}

static void tie(channel_analysis *a, const pt_node *node) {
  bool can_drop = can_drop_channels(node);
  if (!can_drop)
    fix(a, node->output);
  pt_expr_list parts = node->value ? pt_expr_parts(node->value) : (pt_expr_list){0};
  for (int i = 0; i < node->reads.count; i++) {
    pt_tensor *read = node->reads.items[i];
    bool only_convolved = read == node->input && pt_is_dense_conv(node);
    for (int k = 0; only_convolved && k < parts.count; k++)
      only_convolved = parts.items[k]->tensor != read;
    if (!can_drop && !only_convolved)
      fix(a, read);
    else if (!read->is_constant && !only_convolved)
      join(a, node->output, read);
  }
  pt_free(a->ctx, parts.items);
}

pt_expr *pt_uniform_input(const pt_node *conv, const pt_channels *input, int64_t channel) {
  pt_expr *value = input->constants ? input->constants[channel] : NULL;
  bool meets_other =
      value && value->constant.i != conv->conv.pad_value && pt_conv_has_padding(conv);
  return meets_other ? NULL : value;
}

int64_t pt_tap_total(const pt_node *conv, int64_t filter, int64_t channel, bool *any) {
  pt_tensor *weights = conv->conv.weights;
  const void *data = pt_data(weights);
  int64_t taps = weights->shape.dims[1] * weights->shape.dims[2], total = 0;
  *any = false;
  for (int64_t tap = filter * taps; tap < (filter + 1) * taps; tap++) {
    int64_t weight = pt_scalar_read(weights->type, data, tap * weights->shape.dims[3] + channel).i;
    total += weight;
    *any |= weight != 0;
  }
  return total;
}

/* The filter's sum, if no input changes it. */
static pt_expr *constant_sum(channel_analysis *a, const pt_node *node, int64_t filter) {
  const pt_channels *input = channels_of(a, node->input);
  int64_t sum = 0;
  for (int64_t i = 0; i < node->conv.weights->shape.dims[3]; i++) {
    bool any;
    int64_t total = pt_tap_total(node, filter, i, &any);
    pt_expr *value = pt_uniform_input(node, input, node->conv.groups == 1 ? i : filter);
    if (any && !value)
      return NULL;
    sum += any ? total * value->constant.i : 0;
  }
  return pt_integer(node->output->graph, PT_I32, sum);
}

static pt_expr *load_constant_channel(pt_expr *e, void *user) {
  if (e->op != PT_OP_LOAD || e->tensor->is_constant)
    return e;
  const pt_channels *channels = channels_of(user, e->tensor);
  pt_expr *value = channels->constants
                       ? channels->constants[e->operands[e->operand_count - 1]->constant.i]
                       : NULL;
  return value ? value : e;
}

static pt_expr *constant_channel(channel_analysis *a, const pt_node *node, int64_t channel) {
  pt_expr *values[PT_SLOT_COUNT] = {0};
  values[node->output->shape.rank - 1] = pt_position(node->output->graph, channel);
  if (node->kind == PT_NODE_CONV)
    values[PT_SLOT_SUM] = constant_sum(a, node, channel);
  if (node->kind == PT_NODE_CONV && !values[PT_SLOT_SUM])
    return NULL;
  for (int i = 0; i < node->reads.count; i++)
    if (node->reads.items[i]->is_constant)
      pt_data(node->reads.items[i]);
  pt_expr *value = pt_transform(pt_substitute(node->value, values), load_constant_channel, a);
  return value->op == PT_OP_CONSTANT ? value : NULL;
}

static void find_constants(channel_analysis *a, const pt_node *node) {
  pt_channels *channels = channels_of(a, node->output);
  if (channels->family->is_fixed)
    return;
  if (node->kind == PT_NODE_VIEW) {
    channels->constants = channels_of(a, node->input)->constants;
    return;
  }
  bool possible = node->kind == PT_NODE_CONV;
  for (int i = 0; i < node->reads.count; i++)
    possible |= channels_of(a, node->reads.items[i])->constants != NULL;
  for (int64_t channel = 0; possible && channel < channels->family->count; channel++) {
    pt_expr *value = constant_channel(a, node, channel);
    if (value && !channels->constants)
      channels->constants = PT_NEW_ARRAY(a->ctx, pt_expr *, channels->family->count);
    if (value)
      channels->constants[channel] = value;
  }
}

/* Keeps what the convolution's kept filters read. True if that is anything new. */
static bool keep_inputs(channel_analysis *a, const pt_node *conv) {
  const pt_channels *input = channels_of(a, conv->input);
  const pt_family *output = channels_of(a, conv->output)->family;
  bool changed = false;
  for (int64_t channel = 0; !input->family->is_fixed && channel < input->family->count; channel++) {
    bool *kept = &input->family->kept[channel];
    if (*kept || pt_uniform_input(conv, input, channel))
      continue;
    for (int64_t filter = 0; !*kept && filter < output->count; filter++)
      if (output->is_fixed || output->kept[filter])
        pt_tap_total(conv, filter, channel, kept);
    changed |= *kept;
  }
  return changed;
}

static void round_up(pt_family *family) {
  int64_t kept = 0;
  for (int64_t channel = 0; channel < family->count; channel++)
    if (family->kept[channel])
      kept++;
  for (int64_t channel = 0; channel < family->count && (kept == 0 || kept % CHANNEL_MULTIPLE);
       channel++) {
    if (!family->kept[channel])
      kept++;
    family->kept[channel] = true;
  }
}

static void keep_channels(channel_analysis *a, pt_node_list nodes, bool fills_words) {
  for (bool changed = true; changed;) {
    changed = false;
    for (int i = nodes.count - 1; i >= 0; i--) {
      pt_family *family = channels_of(a, nodes.items[i]->output)->family;
      if (fills_words && !family->is_fixed)
        round_up(family);
      if (pt_is_dense_conv(nodes.items[i]))
        changed |= keep_inputs(a, nodes.items[i]);
    }
  }
}

pt_map pt_analyze_channels(pt_graph *graph) {
  channel_analysis a = {.ctx = graph->ctx};
  pt_node_list nodes = graph->nodes;
  for (int i = 0; i < graph->outputs.count; i++)
    fix(&a, graph->outputs.items[i].tensor);
  for (int i = 0; i < graph->states.count; i++)
    fix(&a, graph->states.items[i].next);
  for (int i = 0; i < nodes.count; i++)
    tie(&a, nodes.items[i]);
  for (int i = 0; i < nodes.count; i++) {
    pt_family *family = channels_of(&a, nodes.items[i]->output)->family;
    if (!family->is_fixed && !family->kept)
      family->kept = PT_NEW_ARRAY(a.ctx, bool, family->count);
    if (nodes.items[i]->output->producer)
      find_constants(&a, nodes.items[i]);
  }
  /* First what is needed, then what fills a word; a filter kept for that needs its inputs too. */
  keep_channels(&a, nodes, false);
  keep_channels(&a, nodes, true);
  for (int i = 0; i < nodes.count; i++)
    for (int k = 0; k < nodes.items[i]->reads.count; k++)
      channels_of(&a, nodes.items[i]->reads.items[k]);
  return a.by_tensor;
}
