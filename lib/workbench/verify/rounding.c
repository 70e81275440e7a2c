#include "workbench/verify/rounding.h"

#include "interpret/interpret.h"
#include "interpret/walk.h"
#include "workbench/verify/device_form.h"

#include <float.h>
#include <math.h>

pt_rounding *pt_rounding_create(pt_workbench *w, const pt_reference *reference) {
  pt_rounding *rounding = PT_NEW(w->ctx, pt_rounding);
  *rounding = (pt_rounding){.w = w, .reference = reference};
  const pt_graph *graph = reference->graph;
  for (int i = 0; i < graph->nodes.count; i++)
    rounding->has_hidden_steps |= pt_is_hidden_quantizer(graph->nodes.items[i]);
  return rounding;
}

static bool has_allowance(const pt_rounding *rounding, pt_type type) {
  return pt_type_is_float(type) || rounding->has_hidden_steps;
}

static void give(pt_map *tensors, const pt_tensor *tensor, const void *data) {
  pt_context *ctx = tensor->graph->ctx;
  pt_estimate *elements = PT_NEW_ARRAY(ctx, pt_estimate, pt_tensor_count(tensor));
  for (int64_t i = 0, count = pt_tensor_count(tensor); i < count; i++) {
    elements[i].value = pt_scalar_read(tensor->type, data, i);
    for (int kind = 0; kind < PT_ERROR_KINDS && pt_type_is_float(tensor->type); kind++)
      elements[i].noise[kind] = pt_rounding_noise(tensor->type, elements[i].value.f);
  }
  pt_map_put(ctx, tensors, tensor, elements);
}

static double root_mean_square(const pt_estimate *elements, int64_t count) {
  double squares = 0;
  for (int64_t i = 0; i < count; i++)
    if (isfinite(elements[i].value.f))
      squares += elements[i].value.f * elements[i].value.f;
  return count ? sqrt(squares / (double)count) : 0;
}

/* The estimate misses that a normalization cancels errors, so over many layers it can grow without
 * bound. What a layer inherits is therefore excused only up to the usual rtol of a typical element.
 */
static pt_array *allowances_of(const pt_tensor *tensor, const pt_estimate *elements) {
  pt_context *ctx = tensor->graph->ctx;
  int64_t count = pt_tensor_count(tensor);
  double rtol = pt_complete_tolerance(PT_NO_TOLERANCE, tensor->type).rtol;
  double most_inherited =
      pt_type_is_float(tensor->type) ? rtol * root_mean_square(elements, count) : 0;
  float *own = PT_NEW_ARRAY(ctx, float, count), *accumulated = PT_NEW_ARRAY(ctx, float, count);
  for (int64_t i = 0; i < count; i++) {
    own[i] = (float)fmin(sqrt(elements[i].noise[PT_OWN]), FLT_MAX);
    accumulated[i] = (float)fmin(sqrt(elements[i].noise[PT_ACCUMULATED]),
                                 fmin(own[i] + most_inherited, FLT_MAX));
  }
  pt_array *arrays = PT_NEW_ARRAY(ctx, pt_array, PT_ERROR_KINDS);
  arrays[PT_OWN] = (pt_array){.type = PT_F32, .shape = tensor->shape, .data = own};
  arrays[PT_ACCUMULATED] = (pt_array){.type = PT_F32, .shape = tensor->shape, .data = accumulated};
  return arrays;
}

static void finish_layer(pt_rounding *rounding, const pt_tensor *tensor, pt_estimate *elements) {
  pt_context *ctx = rounding->w->ctx;
  pt_array *arrays = allowances_of(tensor, elements);
  for (int kind = 0; kind < PT_ERROR_KINDS; kind++)
    arrays[kind] = pt_to_model_layout(ctx, arrays[kind], &tensor->source);
  pt_map_put_text(ctx, &rounding->allowances, tensor->source.name, arrays);
  bool is_float = pt_type_is_float(tensor->type);
  for (int64_t i = 0, count = pt_tensor_count(tensor); i < count; i++)
    elements[i].noise[PT_OWN] = is_float ? pt_rounding_noise(tensor->type, elements[i].value.f) : 0;
}

/* For each tensor, the last node that reads it; none for an output. */
static pt_map last_readers(const pt_graph *graph) {
  pt_map readers = {0};
  for (int i = 0; i < graph->nodes.count; i++)
    for (int k = 0; k < graph->nodes.items[i]->reads.count; k++)
      pt_map_put(graph->ctx, &readers, graph->nodes.items[i]->reads.items[k],
                 graph->nodes.items[i]);
  for (int i = 0; i < graph->outputs.count; i++)
    pt_map_put(graph->ctx, &readers, graph->outputs.items[i].tensor, NULL);
  return readers;
}

typedef struct {
  pt_rounding *rounding;
  pt_map tensors, readers;
} graph_estimator;

static void estimate(void *user, const pt_node *node) {
  graph_estimator *e = user;
  pt_free(e->rounding->w->ctx, pt_map_get(&e->tensors, node->output));
  pt_estimate_node(node, &e->tensors);
  if (e->rounding->has_hidden_steps)
    pt_estimate_steps(node, &e->tensors);
}

static bool is_true(void *user, const pt_tensor *scalar) {
  const pt_estimate *element = pt_map_get(&((graph_estimator *)user)->tensors, scalar);
  return element->value.i;
}

static void insert(void *user, pt_tensor *whole, int64_t position, pt_tensor *slice) {
  const graph_estimator *e = user;
  pt_estimate *elements = pt_map_get(&e->tensors, whole);
  int64_t count = pt_tensor_count(slice);
  pt_read_estimates(slice, &e->tensors, 0, count, elements + position * count);
}

static void finish(void *user, const pt_node *node, int position) {
  graph_estimator *e = user;
  pt_rounding *rounding = e->rounding;
  pt_context *ctx = rounding->w->ctx;
  const pt_tensor *output = node->output;
  if (output->source.name && has_allowance(rounding, output->type) &&
      pt_map_get_text(&rounding->replaced, output->source.name))
    finish_layer(rounding, output, pt_map_get(&e->tensors, output));
  for (int k = 0; k < node->reads.count; k++)
    if (pt_map_get(&e->readers, node->reads.items[k]) == node)
      pt_free(ctx, pt_map_get(&e->tensors, node->reads.items[k]));
  const char *step = pt_format(ctx, "estimating what rounding explains, %d%%",
                               100 * position / output->graph->nodes.count);
  pt_progress(rounding->w->outcome, step);
  pt_free(ctx, step);
}

static void estimate_graph(pt_rounding *rounding) {
  pt_context *ctx = rounding->w->ctx;
  pt_graph *graph = rounding->reference->graph;
  graph_estimator e = {.rounding = rounding, .readers = last_readers(graph)};
  for (int i = 0; i < graph->inputs.count; i++)
    give(&e.tensors, graph->inputs.items[i].tensor, rounding->reference->inputs.items[i].data);
  for (int i = 0; i < graph->states.count; i++)
    give(&e.tensors, graph->states.items[i].current, pt_data(graph->states.items[i].initial));
  pt_walk_graph(graph, &(pt_graph_walk){.evaluate = estimate,
                                        .is_true = is_true,
                                        .insert = insert,
                                        .finish = finish,
                                        .user = &e});

  for (int i = 0; i < graph->outputs.count; i++) {
    const pt_terminal *output = &graph->outputs.items[i];
    const pt_estimate *elements = pt_map_get(&e.tensors, output->tensor);
    if (elements && has_allowance(rounding, output->tensor->type) &&
        !pt_map_get_text(&rounding->allowances, output->name))
      pt_map_put_text(ctx, &rounding->allowances, output->name,
                      allowances_of(output->tensor, elements));
  }
}

pt_difference pt_compare_rounded(pt_rounding *rounding, const char *name, pt_error_kind kind,
                                 pt_array got, pt_array wanted, pt_tolerance tolerance) {
  pt_difference plain = pt_compare(got, wanted, tolerance);
  if (plain.passes || !has_allowance(rounding, got.type))
    return plain;
  if (!rounding->is_estimated) {
    estimate_graph(rounding);
    pt_progress(rounding->w->outcome, NULL);
    rounding->is_estimated = true;
  }
  const pt_array *arrays = pt_map_get_text(&rounding->allowances, name);
  if (!arrays || pt_shape_count(arrays[kind].shape) != plain.count)
    return plain;
  return pt_compare_allowing(got, wanted, tolerance, arrays[kind].data);
}
