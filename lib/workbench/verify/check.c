#include "workbench/verify/check.h"

#include "graph/timeline.h"
#include "workbench/print/text.h"
#include "workbench/run/execute.h"
#include "workbench/verify/device_form.h"
#include "workbench/verify/expectation.h"
#include "workbench/verify/windows.h"

#include <string.h>

/* Such a layer has room for the most entries there can be; other programs keep the valid ones. */
static bool is_bounded_output(const pt_graph *graph, const char *name) {
  for (int i = 0; i < graph->outputs.count; i++)
    if (graph->outputs.items[i].count_output && strcmp(graph->outputs.items[i].name, name) == 0)
      return true;
  return false;
}

/* A layer's output may have its name only in a view of it. */
static const pt_reference_tensor *match(const pt_reference *reference, const pt_map *views,
                                        const pt_tensor *tensor, const pt_source **source) {
  for (; tensor; tensor = pt_map_get(views, tensor)) {
    const pt_reference_tensor *found =
        tensor->source.name ? pt_reference_find(reference, tensor->source.name) : NULL;
    *source = &tensor->source;
    if (!found)
      continue;
    if (pt_shapes_agree(found->array.shape, tensor->source.shape))
      return found;
    if (found->path && !is_bounded_output(reference->graph, tensor->source.name))
      pt_fail(reference->ctx, "tensor '%s' has the shape %s, but '%s' holds %s",
              tensor->source.name, pt_shape_text(reference->ctx, tensor->source.shape), found->path,
              pt_signature(reference->ctx, found->array.type, found->array.shape));
  }
  return NULL;
}

/* A ReLU's zeros are not saturated. */
static double saturated_share(const pt_tensor *tensor, pt_array array) {
  if (pt_type_is_float(tensor->type) || tensor->type == PT_BOOL)
    return -1;
  pt_range range = tensor->range;
  int64_t zero = pt_is_quantized(tensor) ? tensor->quantization.zeros[0] : 0;
  int64_t count = pt_tensor_count(tensor), saturated = 0;
  for (int64_t i = 0; i < count; i++) {
    double value = pt_array_number(array, i);
    if (value != zero && (value == range.low || value == range.high))
      saturated++;
  }
  return count ? (double)saturated / (double)count : 0;
}

/* An output that turned out constant is all that its layer, a copy of plain words, stands for. */
static const pt_tensor *result_of(const pt_layer *layer) {
  const pt_tensor *stored = layer->places[0].home.storage->tensor;
  return stored && stored->is_constant ? stored : layer->kernel->node->output;
}

static pt_expectation *expect_all(const pt_plan *plan, const pt_reference *reference) {
  pt_context *ctx = reference->ctx;
  pt_map views = {0};
  for (int i = 0; i < plan->graph->nodes.count; i++) {
    const pt_node *node = plan->graph->nodes.items[i];
    if (node->kind == PT_NODE_VIEW)
      pt_map_put(ctx, &views, node->input, node->output);
  }
  pt_expectation *all = PT_NEW_ARRAY(ctx, pt_expectation, plan->layers.count);
  for (int i = 0; i < plan->layers.count; i++) {
    pt_expectation *expected = &all[i];
    expected->node = plan->layers.items[i].kernel->node;
    const pt_tensor *result = result_of(&plan->layers.items[i]);
    const pt_reference_tensor *found =
        plan->layers.items[i].is_whole ? match(reference, &views, result, &expected->source) : NULL;
    if (found) {
      expected->tensor = *result;
      if (expected->source->timeline) {
        expected->tensor.shape = expected->source->timeline->whole->shape;
        expected->tensor.packed_bits = 0;
      }
      pt_expect(reference, found, expected);
    }
  }
  return all;
}

static bool is_a_step_off(const pt_expectation *expected, double error) {
  if (!pt_type_is_float(expected->tensor.type) || expected->by_noise)
    return error > 0;
  return expected->rounds && error > expected->step / 2;
}

pt_layer_checks pt_check_layers(pt_workbench *w, pt_compilation *c, const pt_reference *reference,
                                pt_array_list inputs) {
  const pt_plan *plan = pt_workbench_plan(w, c);
  const pt_expectation *all = expect_all(plan, reference);
  pt_bytes *replacements = PT_NEW_ARRAY(w->ctx, pt_bytes, plan->layers.count);
  for (int i = 0; i < plan->layers.count; i++)
    replacements[i] = all[i].replacement;
  pt_run runs[] = {{.inputs = inputs}, {.inputs = inputs, .replacements = replacements}};
  pt_batch batch = {.compilation = c,
                    .flags = PT_JOB_CAPTURE | PT_JOB_REPLACE,
                    .runs = runs,
                    .run_count = PT_COUNT(runs)};
  pt_execute_over_window(w, batch, all);

  pt_progress(w->outcome, "comparing");
  pt_rounding *rounding = pt_rounding_create(w, reference);
  for (int i = 0; i < plan->layers.count; i++)
    if (replacements[i].data && runs[0].layer_outputs[i].data)
      pt_map_put_text(w->ctx, &rounding->replaced, all[i].source->name, (void *)&all[i]);

  pt_layer_check *checks = PT_NEW_ARRAY(w->ctx, pt_layer_check, plan->layers.count);
  bool has_stepped = rounding->has_hidden_steps;
  for (int i = 0; i < plan->layers.count; i++) {
    const pt_tensor *tensor = &all[i].tensor;
    pt_layer_check *check = &checks[i];
    check->is_compared = all[i].replacement.data && runs[0].layer_outputs[i].data;
    if (!check->is_compared)
      continue;
    const char *drift;
    check->in_steps = !pt_type_is_float(tensor->type) && !all[i].by_noise;
    check->saturated = saturated_share(tensor, pt_unpack(w->ctx, tensor, runs[0].layer_outputs[i]));
    check->accumulated =
        pt_judge(rounding, &all[i], runs[0].layer_outputs[i], PT_ACCUMULATED, &drift);
    check->own = pt_judge(rounding, &all[i], runs[1].layer_outputs[i], PT_OWN, &check->fault);
    /* A lawful step grows in later layers beyond any tolerance, so they answer for themselves. */
    has_stepped |= is_a_step_off(&all[i], check->accumulated.max_abs_error);
    if (!check->fault && drift && !has_stepped)
      check->fault = pt_format(w->ctx, "with the errors of the layers before it, %s", drift);
  }
  return (pt_layer_checks){
      .items = checks,
      .outputs = {[PT_ACCUMULATED] = runs[0].outputs, [PT_OWN] = runs[1].outputs},
      .has_stepped = has_stepped,
      .rounding = rounding};
}
