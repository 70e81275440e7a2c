#include "workbench/verify/check.h"

#include "workbench/execute.h"
#include "workbench/text.h"
#include "workbench/verify/storage.h"

#include <math.h>
#include <string.h>

/* Between lawful evaluations, few values lie so near a threshold that they change sides. */
#define FLIPPED_SHARE 0.02
enum { FEW_LEVELS = 4, DEFAULT_MIN_SQNR_DB = 15 };

/* A layer, and what it should have given. */
typedef struct {
  const pt_node *node;
  const pt_source *source;
  pt_tensor tensor;     /* its output, with any quantization that only the model still knows */
  bool rounds;          /* the model leaves the order of its arithmetic open */
  double step, levels;  /* if it does: of the quantizer, in the unit of the comparison */
  pt_array wanted;      /* in the model's layout, and the unit of the comparison */
  bool by_noise;        /* quantized against real numbers, where only the noise can be judged */
  pt_bytes replacement; /* the nearest that the layer's output can hold */
} expectation;

static bool is_quantized(const pt_tensor *tensor) {
  return !pt_type_is_float(tensor->type) && tensor->quantization.count > 0;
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
    if (found->path)
      pt_fail(reference->ctx, "tensor '%s' has the shape %s, but '%s' holds %s",
              tensor->source.name, pt_shape_text(reference->ctx, tensor->source.shape), found->path,
              pt_signature(reference->ctx, found->array.type, found->array.shape));
  }
  return NULL;
}

/* A quantized tensor that cannot be negative has taken in the ReLU that follows it. */
static pt_array rectified(pt_context *ctx, pt_array array) {
  double *reals = PT_NEW_ARRAY(ctx, double, pt_shape_count(array.shape));
  for (int64_t i = 0, count = pt_shape_count(array.shape); i < count; i++)
    reals[i] = fmax((double)pt_array_number(array, i), 0);
  return (pt_array){array.name, PT_F64, array.shape, reals};
}

static void expect(const pt_reference *reference, const pt_reference_tensor *found,
                   expectation *e) {
  pt_context *ctx = reference->ctx;
  const pt_tensor *tensor = &e->tensor;
  pt_array wanted = pt_from_model_layout(ctx, found->array, e->source, tensor->shape);
  e->by_noise = reference->is_float_original && pt_type_is_float(wanted.type);
  if (found->quantization.count > 0 && (is_quantized(tensor) || pt_type_is_float(tensor->type)))
    wanted = pt_array_dequantize(ctx, wanted, found->quantization);
  if (e->by_noise && is_quantized(tensor) && tensor->range.low >= tensor->quantization.zeros[0])
    wanted = rectified(ctx, wanted);
  pt_array stored = wanted;
  if (is_quantized(tensor) && pt_type_is_float(wanted.type))
    stored = pt_array_quantize(ctx, wanted, tensor->quantization, tensor->type);
  e->replacement = pt_pack(ctx, tensor, stored);
  e->wanted = pt_to_model_layout(ctx, e->by_noise ? wanted : stored, e->source);
}

static bool reads_floats(const pt_node *node) {
  for (int i = 0; i < node->reads.count; i++)
    if (pt_type_is_float(node->reads.items[i]->type) && !node->reads.items[i]->is_constant)
      return true;
  return false;
}

static bool reads_by_name(const pt_node *node, const char *name) {
  for (int i = 0; name && i < node->reads.count; i++) {
    const char *read = node->reads.items[i]->source.name;
    if (read && strcmp(read, name) == 0)
      return true;
  }
  return false;
}

/* Whether the model has a quantizer between what the layer reads and these integers. */
static bool quantizes(const pt_node *layer, pt_tensor *integers) {
  pt_context *ctx = integers->graph->ctx;
  pt_tensor_list found = {0};
  pt_map seen = {0};
  PT_PUSH(ctx, found, integers);
  for (int i = 0; i < found.count; i++) {
    pt_tensor *tensor = found.items[i];
    if (!tensor->producer || tensor->is_constant || pt_map_get(&seen, tensor) ||
        reads_by_name(layer, tensor->source.name))
      continue;
    if (tensor->producer->role.kind == PT_ROLE_QUANTIZE)
      return true;
    pt_map_put(ctx, &seen, tensor, tensor);
    for (int k = 0; k < tensor->producer->reads.count; k++)
      PT_PUSH(ctx, found, tensor->producer->reads.items[k]);
  }
  return false;
}

/* The dequantizer of a layer that gives reals, but has rounded to the integers behind them. */
static const pt_role *fused_dequantizer(const pt_node *layer, pt_tensor *own) {
  const pt_node *maker = own ? pt_behind_views(own)->producer : NULL;
  bool is_fused = maker && maker->role.kind == PT_ROLE_DEQUANTIZE &&
                  maker->role.quantization.count == 1 && !own->graph->has_fixed_arithmetic &&
                  quantizes(layer, maker->role.input);
  return is_fused ? &maker->role : NULL;
}

static void recall_quantization(const pt_reference *reference, expectation *e) {
  pt_tensor *own = pt_map_get_text(&reference->own_tensors, e->source->name);
  pt_tensor *tensor = &e->tensor;
  if (own && own->type == tensor->type && own->quantization.count == 1 && !is_quantized(tensor))
    tensor->quantization = own->quantization;
  bool is_quantizer = own && own->producer && own->producer->role.kind == PT_ROLE_QUANTIZE;
  e->rounds = !pt_type_is_float(tensor->type) && !tensor->graph->has_fixed_arithmetic &&
              (is_quantized(tensor) || is_quantizer || reads_floats(e->node));
  const pt_role *fused = pt_type_is_float(tensor->type) ? fused_dequantizer(e->node, own) : NULL;
  pt_range range = fused ? fused->input->range : tensor->range;
  e->rounds |= fused != NULL;
  e->levels = (double)(range.high - range.low) + 1;
  e->step = fused ? fabs(fused->quantization.scales[0]) : 1;
}

/* A format that fixes no order of arithmetic leaves a quantized result open by one step. */
static pt_tolerance tolerance_for(const pt_settings *flags, const expectation *e) {
  const pt_tensor *tensor = &e->tensor;
  pt_tolerance given = flags->tolerance;
  if (e->rounds && given.atol < 0 && e->levels > FEW_LEVELS)
    given.atol = pt_complete_tolerance(given, tensor->type).atol + e->step;
  else if (e->rounds && given.atol < 0 && given.outliers < 0)
    given.outliers = FLIPPED_SHARE;
  return pt_complete_tolerance(given, tensor->type);
}

static pt_difference judge(const pt_workbench *w, const expectation *e, pt_bytes output,
                           const char **fault) {
  pt_context *ctx = w->ctx;
  const pt_settings *flags = &w->settings;
  const pt_tensor *tensor = &e->tensor;
  pt_array got = pt_unpack(ctx, tensor, output);
  if (e->by_noise && is_quantized(tensor))
    got = pt_array_dequantize(ctx, got, tensor->quantization);
  got = pt_to_model_layout(ctx, got, e->source);

  pt_tolerance tolerance = tolerance_for(flags, e);
  if (e->by_noise)
    tolerance = pt_complete_tolerance(flags->tolerance, PT_F32);
  pt_difference difference = pt_compare(got, e->wanted, tolerance);
  *fault = NULL;
  if (e->by_noise && flags->tolerance.rtol < 0 && flags->tolerance.atol < 0) {
    double least_db = flags->min_sqnr_db >= 0 ? flags->min_sqnr_db : DEFAULT_MIN_SQNR_DB;
    difference.ratio = pow(10, (least_db - difference.sqnr_db) / 20);
    difference.passes = difference.sqnr_db >= least_db;
    if (!difference.passes)
      *fault = pt_format(ctx, "its SQNR is %.1f dB, below the %g of --min-sqnr", difference.sqnr_db,
                         least_db);
  } else if (!difference.passes) {
    *fault = pt_format(ctx, "%s (rtol %g, atol %g)",
                       pt_describe_difference(ctx, got, e->wanted, &difference), tolerance.rtol,
                       tolerance.atol);
  }
  return difference;
}

/* A ReLU's zeros are not saturated. */
static double saturated_share(const pt_tensor *tensor, pt_array array) {
  if (pt_type_is_float(tensor->type) || tensor->type == PT_BOOL)
    return -1;
  pt_range range = tensor->range;
  int64_t zero = is_quantized(tensor) ? tensor->quantization.zeros[0] : 0;
  int64_t count = pt_tensor_count(tensor), saturated = 0;
  for (int64_t i = 0; i < count; i++) {
    long double value = pt_array_number(array, i);
    saturated += value != zero && (value == range.low || value == range.high);
  }
  return count ? (double)saturated / (double)count : 0;
}

/* An output that turned out constant is all that its layer, a copy of plain words, stands for. */
static const pt_tensor *result_of(const pt_layer *layer) {
  const pt_tensor *stored = layer->routes[0].home.storage->tensor;
  return stored && stored->is_constant ? stored : layer->kernel->node->output;
}

static expectation *expect_all(const pt_plan *plan, const pt_reference *reference) {
  pt_context *ctx = reference->ctx;
  pt_map views = {0};
  for (int i = 0; i < plan->graph->nodes.count; i++) {
    const pt_node *node = plan->graph->nodes.items[i];
    if (node->kind == PT_NODE_VIEW)
      pt_map_put(ctx, &views, node->input, node->output);
  }
  expectation *all = PT_NEW_ARRAY(ctx, expectation, plan->layers.count);
  for (int i = 0; i < plan->layers.count; i++) {
    expectation *e = &all[i];
    e->node = plan->layers.items[i].kernel->node;
    const pt_tensor *result = result_of(&plan->layers.items[i]);
    const pt_reference_tensor *found =
        plan->layers.items[i].is_whole ? match(reference, &views, result, &e->source) : NULL;
    if (found) {
      e->tensor = *result;
      recall_quantization(reference, e);
      expect(reference, found, e);
    }
  }
  return all;
}

pt_layer_check *pt_check_layers(pt_workbench *w, pt_compilation *c, const pt_reference *reference,
                                pt_array_list inputs, pt_bytes **outputs) {
  const pt_plan *plan = pt_compile_plan(c);
  const expectation *all = expect_all(plan, reference);
  pt_bytes *replacements = PT_NEW_ARRAY(w->ctx, pt_bytes, plan->layers.count);
  for (int i = 0; i < plan->layers.count; i++)
    replacements[i] = all[i].replacement;
  pt_run runs[] = {{.inputs = inputs}, {.inputs = inputs, .replacements = replacements}};
  pt_execute(w, (pt_batch){c, PT_JOB_CAPTURE | PT_JOB_REPLACE, runs, PT_COUNT(runs)});
  *outputs = runs[0].outputs;

  pt_layer_check *checks = PT_NEW_ARRAY(w->ctx, pt_layer_check, plan->layers.count);
  bool has_stepped = false;
  for (int i = 0; i < plan->layers.count; i++) {
    const pt_tensor *tensor = &all[i].tensor;
    pt_layer_check *check = &checks[i];
    check->is_compared = all[i].replacement.data && runs[0].layer_outputs[i].data;
    if (!check->is_compared)
      continue;
    const char *drift;
    check->in_steps = !pt_type_is_float(tensor->type) && !all[i].by_noise;
    check->saturated = saturated_share(tensor, pt_unpack(w->ctx, tensor, runs[0].layer_outputs[i]));
    check->accumulated = judge(w, &all[i], runs[0].layer_outputs[i], &drift);
    check->own = judge(w, &all[i], runs[1].layer_outputs[i], &check->fault);
    /* A lawful step grows in later layers beyond any tolerance, so they answer for themselves. */
    double error = check->accumulated.max_abs_error;
    has_stepped |= !pt_type_is_float(tensor->type) || all[i].by_noise
                       ? error > 0
                       : all[i].rounds && error > all[i].step / 2;
    if (!check->fault && drift && !has_stepped)
      check->fault = pt_format(w->ctx, "with the errors of the layers before it, %s", drift);
  }
  return checks;
}
