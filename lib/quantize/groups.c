/* Tensors that share a scale: the two ends of a state, the two sides of a move, and a Concat with
 * those of its parts that are about as wide as it is. */
#include "quantize/quantizer.h"

#include <math.h>

/* Past these, each function is within a quarter of an 8-bit step of its limit. */
static const struct {
  const char *operators;
  double low, high;
} saturations[] = {
    {"Relu", 0, INFINITY},
    {"Sigmoid", -7, 7},
    {"Tanh", -3.5, 3.5},
    {"HardSwish", -3, INFINITY},
    {"FastGelu Gelu", -4, INFINITY},
};

#define SILU_LOW (-8.0)

static double span_of(const pt_scale_group *group) { return group->high - group->low; }

static void merge(pt_context *ctx, pt_scale_group *a, pt_scale_group *b) {
  if (a == b)
    return;
  pt_scale_group *larger = a->members.count >= b->members.count ? a : b;
  pt_scale_group *smaller = larger == a ? b : a;
  for (int i = 0; i < smaller->members.count; i++) {
    smaller->members.items[i]->group = larger;
    PT_PUSH(ctx, larger->members, smaller->members.items[i]);
  }
  larger->low = fmin(larger->low, smaller->low);
  larger->high = fmax(larger->high, smaller->high);
}

static pt_scale_group *group_of(const pt_quantizer *q, const pt_file_tensor *tensor) {
  const pt_activation *activation = pt_activation_of(q, tensor);
  return activation ? activation->group : NULL;
}

static void merge_tensors(pt_quantizer *q, const pt_file_tensor *a, const pt_file_tensor *b) {
  if (group_of(q, a) && group_of(q, b))
    merge(q->ctx, group_of(q, a), group_of(q, b));
}

/* An update in place keeps most of its first operand. */
static bool keeps_first_operand(const pt_file_node *node) {
  return pt_moves_elements(node) && !pt_is_operator(node, "Concat");
}

static void merge_parts(pt_quantizer *q, const pt_file_node *join) {
  for (int i = 0; i < join->data.count; i++) {
    pt_scale_group *whole = group_of(q, join->outputs.items[0]);
    pt_scale_group *part = group_of(q, join->data.items[i]);
    if (whole && part && !pt_is_much_narrower(span_of(part), span_of(whole)) &&
        !pt_is_much_narrower(span_of(whole), span_of(part)))
      merge(q->ctx, whole, part);
  }
}

static bool only_moves_within(const pt_quantizer *q, const pt_file_node *node,
                              const pt_scale_group *group) {
  if (!node || !pt_moves_elements(node))
    return false;
  for (int i = 0; i < node->data.count; i++)
    if (group_of(q, node->data.items[i]) != group)
      return false;
  for (int i = 0; node->kind == PT_KIND_JOIN && i < node->inputs.count; i++) {
    const pt_file_tensor *input = node->inputs.items[i];
    if (pt_is_float_constant(input) && pt_magnitude(input->imported->range) != 0)
      return false;
  }
  return group_of(q, node->outputs.items[0]) == group;
}

static bool is_silu(const pt_file_node *node, const pt_file_tensor *x) {
  if (!pt_is_operator(node, "Mul") || node->data.count != 2)
    return false;
  const pt_file_tensor *other =
      node->data.items[0] == x ? node->data.items[1] : node->data.items[0];
  const pt_file_node *gate = other->producer;
  return gate && pt_is_operator(gate, "Sigmoid") && gate->inputs.items[0] == x;
}

static void widen_use(pt_scale_group *group, double low, double high) {
  group->useful_low = fmin(group->useful_low, low);
  group->useful_high = fmax(group->useful_high, high);
}

static void add_use(pt_scale_group *group, const pt_file_node *reader, const pt_file_tensor *x) {
  for (int i = 0; i < PT_COUNT(saturations); i++)
    if (pt_is_operator(reader, saturations[i].operators)) {
      widen_use(group, saturations[i].low, saturations[i].high);
      return;
    }
  widen_use(group, is_silu(reader, x) ? SILU_LOW : -INFINITY, INFINITY);
}

static void describe_group(const pt_quantizer *q, pt_scale_group *group) {
  for (int i = 0; i < group->members.count; i++) {
    pt_activation *member = group->members.items[i];
    const pt_file_tensor *tensor = member->tensor;
    member->is_rounded = !only_moves_within(q, tensor->producer, group);
    if (tensor->is_output || member->is_multiplied)
      widen_use(group, -INFINITY, INFINITY);
    for (int k = 0; k < tensor->readers.count; k++)
      if (!only_moves_within(q, tensor->readers.items[k], group))
        add_use(group, tensor->readers.items[k], tensor);
  }
  /* If all values are far below 0, their sigmoids are small, but are all that the model gives. */
  if (group->useful_low < 0 && group->high == 0)
    group->useful_low = -INFINITY;
}

/* Any scale would be a guess. */
static void leave_silent_inputs(const pt_quantizer *q) {
  for (int i = 0; i < q->model->inputs.count; i++) {
    pt_scale_group *group = group_of(q, q->model->inputs.items[i]);
    if (!group || span_of(group) > 0)
      continue;
    pt_warning(q->ctx, "input '%s' is 0 in every sample, so it has no range and stays in float",
               q->model->inputs.items[i]->name);
    group->bits = PT_UNQUANTIZED_BITS;
    for (int k = 0; k < group->members.count; k++)
      group->members.items[k]->operand_bits = PT_UNQUANTIZED_BITS;
  }
}

void pt_find_scale_groups(pt_quantizer *q) {
  const pt_file_model *model = q->model;
  for (int i = 0; i < q->activations.count; i++) {
    pt_activation *activation = q->activations.items[i];
    const pt_histogram *seen = activation->is_quantized ? pt_seen(q, activation) : NULL;
    if (!seen)
      continue;
    activation->group = PT_NEW(q->ctx, pt_scale_group);
    *activation->group = (pt_scale_group){.bits = 8, .low = seen->low, .high = seen->high};
    PT_PUSH(q->ctx, activation->group->members, activation);
    activation->operand_bits = 8;
  }
  for (int i = 0; i < model->states.count; i++)
    merge_tensors(q, model->states.items[i].input, model->states.items[i].output);
  for (int i = 0; i < model->nodes.count; i++) {
    const pt_file_node *node = model->nodes.items[i];
    for (int k = 0; keeps_first_operand(node) && k < node->outputs.count; k++)
      merge_tensors(q, node->inputs.items[0], node->outputs.items[k]);
  }
  for (int i = 0; i < model->nodes.count; i++)
    if (model->nodes.items[i]->kind == PT_KIND_JOIN)
      merge_parts(q, model->nodes.items[i]);
  for (int i = 0; i < q->activations.count; i++) {
    pt_scale_group *group = q->activations.items[i]->group;
    if (group && group->members.items[0] == q->activations.items[i]) {
      describe_group(q, group);
      PT_PUSH(q->ctx, q->groups, group);
    }
  }
  leave_silent_inputs(q);
}

/* How far values that calibration has not seen may lie, and still matter. A softmax is hardly
 * changed by cutting off its highest or its lowest score. */
static pt_range reach_of(const pt_quantizer *q, const pt_scale_group *group) {
  if (q->options.ranges != PT_RANGES_BEST)
    return (pt_range){0};
  double most = 1;
  bool matters = false;
  for (int i = 0; i < group->members.count; i++) {
    const pt_activation *member = group->members.items[i];
    const pt_file_tensor *tensor = member->tensor;
    if (member->is_rounded && !pt_is_within_one(tensor))
      most = INFINITY;
    matters |= tensor->is_output;
    for (int k = 0; k < tensor->readers.count; k++)
      matters |= !only_moves_within(q, tensor->readers.items[k], group) &&
                 !pt_is_operator(tensor->readers.items[k], "Softmax");
  }
  return matters ? pt_real_range(fmax(group->useful_low, -most), fmin(group->useful_high, most))
                 : (pt_range){0};
}

static void choose_encodings(const pt_quantizer *q, pt_scale_group *group, pt_range_method method) {
  pt_histogram all = {0};
  pt_range reach = reach_of(q, group);
  for (int i = 0; i < group->members.count; i++) {
    pt_activation *member = group->members.items[i];
    const pt_histogram *seen = pt_seen(q, member);
    if (member->is_rounded)
      pt_histogram_merge(q->ctx, &all, seen, group->useful_low, group->useful_high);
    if (!member->is_multiplied)
      continue;
    const pt_histogram *operand = member->smoothing ? &member->smoothed : seen;
    member->operand_encodings =
        (pt_encodings){.narrow = pt_choose_narrow_encoding(operand, method, reach),
                       .wide = pt_choose_wide_encoding(operand->low, operand->high)};
  }
  group->encodings = (pt_encodings){.narrow = pt_choose_narrow_encoding(&all, method, reach),
                                    .wide = pt_choose_wide_encoding(group->low, group->high)};
  pt_free(q->ctx, all.bins.items);
}

void pt_choose_all_encodings(pt_quantizer *q, pt_range_method method) {
  for (int i = 0; i < q->groups.count; i++)
    choose_encodings(q, q->groups.items[i], method);
}
