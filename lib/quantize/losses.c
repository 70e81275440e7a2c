/* What rounding costs each layer, taken alone, for the user to see where to spend bits. */
#include "quantize/quantizer.h"

#include <math.h>
#include <stdlib.h>

static int worst_first(const void *left, const void *right) {
  const pt_layer_loss *a = left, *b = right;
  double a_db = fmin(a->output_sqnr_db, a->weights_sqnr_db);
  double b_db = fmin(b->output_sqnr_db, b->weights_sqnr_db);
  if (a_db == b_db)
    return a->position - b->position;
  return a_db < b_db ? -1 : 1;
}

static void add_output_loss(const pt_quantizer *q, const pt_activation *activation,
                            pt_layer_loss *loss) {
  const pt_scale_group *group = activation->group;
  double sqnr_db = INFINITY;
  if (group->bits < PT_UNQUANTIZED_BITS) {
    pt_histogram useful = {0};
    pt_histogram_merge(q->ctx, &useful, pt_seen(q, activation), group->useful_low,
                       group->useful_high);
    sqnr_db = pt_encoding_sqnr(&useful, pt_encoding_with(group->encodings, group->bits));
    pt_free(q->ctx, useful.bins.items);
  }
  if (loss->output && sqnr_db >= loss->output_sqnr_db)
    return;
  loss->output = activation->tensor->imported;
  loss->output_bits = group->bits;
  loss->output_sqnr_db = sqnr_db;
}

pt_layer_loss_list pt_find_losses(const pt_quantizer *q) {
  pt_file_nodes nodes = q->model->nodes;
  pt_layer_loss *by_node = PT_NEW_ARRAY(q->ctx, pt_layer_loss, nodes.count);
  for (int i = 0; i < nodes.count; i++)
    by_node[i] = (pt_layer_loss){.origin = nodes.items[i]->origin,
                                 .macs = pt_file_node_macs(nodes.items[i]),
                                 .position = i,
                                 .weights_sqnr_db = INFINITY};
  for (int i = 0; i < q->activations.count; i++) {
    const pt_activation *activation = q->activations.items[i];
    const pt_file_node *node =
        activation->source ? activation->source : activation->tensor->producer;
    if (node && activation->is_rounded)
      add_output_loss(q, activation, &by_node[node->id]);
  }
  for (int i = 0; i < q->layers.count; i++) {
    const pt_weighted_layer *layer = q->layers.items[i];
    pt_layer_loss *loss = &by_node[layer->node->id];
    loss->weights_bits = layer->weights->bits;
    loss->weights_sqnr_db = fmin(loss->weights_sqnr_db, layer->weights->sqnr_db);
  }
  pt_layer_loss_list losses = {0};
  for (int i = 0; i < nodes.count; i++)
    if (by_node[i].output)
      PT_PUSH(q->ctx, losses, by_node[i]);
  if (losses.count > 0)
    qsort(losses.items, (size_t)losses.count, sizeof *losses.items, worst_first);
  return losses;
}
