/* x * Sigmoid(x), and a layer norm or a softmax that is spelled in steps, are each one function of
 * one tensor. All their steps become curves, between which nothing is rounded. */
#include "quantize/quantizer.h"

typedef struct {
  /* The tensor of which it is a function, element by element or with statistics along some axes. */
  const pt_file_tensor *root;
  bool has_statistics; /* those of its root have gone into it */
  bool rejoins;        /* it is a statistic, and only meets its root's elements again */
} curve_facts;

typedef struct {
  const pt_file_model *model;
  curve_facts *facts; /* by a tensor's id, as are the traits */
  pt_tensor_traits *traits;
} curve_search;

static bool takes_statistics(const pt_file_node *node) {
  return node->kind == PT_KIND_REDUCE ||
         (node->kind == PT_KIND_EXTREME && pt_is_operator(node, "ReduceMax ReduceMin"));
}

static const pt_file_tensor *common_root(const curve_search *s, const pt_file_node *node) {
  const pt_file_tensor *root = s->facts[node->data.items[0]->id].root;
  for (int i = 1; i < node->data.count; i++)
    if (s->facts[node->data.items[i]->id].root != root)
      return NULL;
  return root;
}

static void find_roots(curve_search *s, bool through_statistics) {
  const pt_file_model *model = s->model;
  for (int i = 0; i < model->tensors.count; i++)
    s->facts[i].root = model->tensors.items[i];
  for (int i = 0; i < model->nodes.count; i++) {
    const pt_file_node *node = model->nodes.items[i];
    bool keeps_root = pt_is_elementwise(node) || (through_statistics && takes_statistics(node));
    if (keeps_root && common_root(s, node))
      s->facts[pt_result_of(node)->id].root = common_root(s, node);
  }
}

static bool rejoins(const curve_search *s, const pt_file_tensor *statistic) {
  for (int i = 0; i < statistic->readers.count; i++) {
    const pt_file_node *reader = statistic->readers.items[i];
    if (!pt_is_elementwise(reader) || !common_root(s, reader))
      return false;
    const pt_file_tensor *result = pt_result_of(reader);
    if (pt_tensor_count(result->imported) == pt_tensor_count(statistic->imported) &&
        !s->facts[result->id].rejoins)
      return false;
  }
  return !statistic->is_output;
}

static void start_norm(curve_search *s, const pt_file_tensor *tensor) {
  while (tensor->producer && tensor->producer->kind == PT_KIND_CURVE &&
         (pt_squares(tensor->producer) || pt_is_operator(tensor->producer, "Abs Exp")))
    tensor = tensor->producer->data.items[0];
  s->traits[tensor->id].starts_norm = true;
}

/* A statistic that only meets its root's elements again is a step of a function of that root. */
static void find_inner_statistics(curve_search *s) {
  const pt_file_model *model = s->model;
  find_roots(s, true);
  for (int i = model->nodes.count - 1; i >= 0; i--) {
    const pt_file_node *node = model->nodes.items[i];
    if (pt_is_elementwise(node) || takes_statistics(node))
      s->facts[pt_result_of(node)->id].rejoins = rejoins(s, pt_result_of(node));
  }
  for (int i = 0; i < model->nodes.count; i++) {
    pt_file_node *node = model->nodes.items[i];
    if (takes_statistics(node) && s->facts[pt_result_of(node)->id].rejoins)
      node->kind = PT_KIND_CURVE;
  }
}

static void take_step(curve_search *s, pt_file_node *node) {
  if (node->data.count > 1)
    node->kind = PT_KIND_CURVE;
  const pt_file_tensor *first = node->data.items[0], *result = pt_result_of(node);
  curve_facts *facts = &s->facts[result->id];
  for (int k = 0; k < node->data.count; k++)
    facts->has_statistics |= s->facts[node->data.items[k]->id].has_statistics;
  if (!facts->has_statistics &&
      pt_tensor_count(result->imported) < pt_tensor_count(first->imported)) {
    start_norm(s, first);
    facts->has_statistics = true;
  }
}

void pt_find_curves(pt_file_model *model, pt_tensor_traits *traits) {
  curve_search s = {.model = model,
                    .facts = PT_NEW_ARRAY(model->ctx, curve_facts, model->tensors.count),
                    .traits = traits};
  find_inner_statistics(&s);
  find_roots(&s, false);
  for (int i = 0; i < model->nodes.count; i++) {
    pt_file_node *node = model->nodes.items[i];
    if (pt_is_elementwise(node) && common_root(&s, node))
      take_step(&s, node);
  }
  pt_free(model->ctx, s.facts);
}
