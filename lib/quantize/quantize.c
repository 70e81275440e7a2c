#include "quantize/quantizer.h"

#include <math.h>
#include <stdlib.h>

pt_quantizer *pt_quantizer_create(pt_graph *graph, pt_quantize_options options) {
  pt_quantizer *q = PT_NEW(graph->ctx, pt_quantizer);
  *q = (pt_quantizer){.graph = graph, .options = options};
  pt_prepare_layers(q);
  return q;
}

static void calibrate(pt_quantizer *q) {
  pt_map_clear(q->graph->ctx, &q->activations);
  q->runner.calibrate(q->runner.user, q);
}

static pt_quantized_model export_best(const pt_quantizer *q) {
  pt_range_method asked = q->options.ranges;
  pt_quantized_model best = {0};
  for (pt_range_method method = PT_RANGES_MINMAX; method <= PT_RANGES_MSE; method++) {
    if (asked != PT_RANGES_BEST && asked != method)
      continue;
    pt_bytes file = pt_export_quantized(q, method);
    double sqnr_db = q->runner.measure_sqnr(q->runner.user, file);
    if (!best.file.data || sqnr_db > best.sqnr_db)
      best = (pt_quantized_model){.file = file, .ranges = method, .sqnr_db = sqnr_db};
  }
  return best;
}

static int worst_first(const void *left, const void *right) {
  const pt_layer_loss *a = left, *b = right;
  double a_db = fmin(a->output_sqnr_db, a->weights_sqnr_db);
  double b_db = fmin(b->output_sqnr_db, b->weights_sqnr_db);
  if (a_db == b_db)
    return a->position - b->position;
  return a_db < b_db ? -1 : 1;
}

static pt_layer_loss_list find_losses(const pt_quantizer *q, pt_range_method method) {
  const bool *is_exported = pt_find_exported(q->graph);
  pt_layer_loss_list losses = {0};
  for (int i = 0; i < q->graph->nodes.count; i++) {
    const pt_node *node = q->graph->nodes.items[i];
    const pt_activation *seen = pt_map_get(&q->activations, node->output);
    const pt_weighted_layer *layer = pt_map_get(&q->layers, node);
    if (!seen || !is_exported[node->output->id])
      continue;
    pt_layer_loss loss = {
        .node = node, .position = i, .output_sqnr_db = INFINITY, .weights_sqnr_db = INFINITY};
    if (seen->bits < PT_UNQUANTIZED_BITS)
      loss.output_sqnr_db = pt_activation_sqnr(seen, pt_choose_encoding(seen, method));
    if (layer && layer->weight_bits < PT_UNQUANTIZED_BITS)
      loss.weights_sqnr_db = pt_round_weights(q, layer, 0).sqnr_db;
    PT_PUSH(q->graph->ctx, losses, loss);
  }
  if (losses.count > 0)
    qsort(losses.items, (size_t)losses.count, sizeof *losses.items, worst_first);
  return losses;
}

pt_quantized_model pt_quantize_model(pt_quantizer *q, pt_sample_runner runner) {
  q->runner = runner;
  calibrate(q);
  if (!q->options.no_equalization && pt_equalize_channels(q))
    calibrate(q);
  pt_choose_precisions(q);
  pt_quantized_model best = export_best(q);
  best.losses = find_losses(q, best.ranges);
  return best;
}
