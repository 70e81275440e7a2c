/* The pass `taps`. On a very small map, such as a few frames of a stream, a filter and its input
 * overlap only in part. What lies outside that part is neither stored nor computed:
 *
 *   filter     a b c            a . . b . . c
 *   input      0 x 0            x y y x y y x
 *              a and c go       the rows y go */
#include "passes/passes.h"

#include "graph/rewrite.h"
#include "graph/traverse.h"
#include "ops/integer.h"
#include "ops/movement.h"
#include "ops/quantized.h"
#include "passes/fusion/reindex.h"
#include "support/arithmetic.h"

/* The weights without the outer taps that meet only padding. Moves the padding to suit them. */
static pt_tensor *live_taps(const pt_node *node, pt_conv *conv) {
  pt_shape shape = conv->weights->shape;
  int64_t start[PT_MAX_RANK] = {0};
  for (int i = 0; i < 2; i++) {
    int64_t pad = conv->pad[i], dilation = conv->dilation[i], taps = shape.dims[1 + i];
    int64_t travel = (node->output->shape.dims[1 + i] - 1) * conv->stride[i];
    /* Padding cannot be negative, so one idle tap may stay. */
    int64_t first = pt_min64(pt_ceil_div64(pt_max64(pad - travel, 0), dilation), pad / dilation);
    int64_t last = pt_min64((node->input->shape.dims[1 + i] - 1 + pad) / dilation, taps - 1);
    if (pad < 0 || first > last)
      continue;
    start[1 + i] = first;
    shape.dims[1 + i] = last - first + 1;
    conv->pad[i] -= first * dilation;
  }
  bool keeps_all = pt_shape_equal(shape, conv->weights->shape);
  return keeps_all ? conv->weights : pt_slice(conv->weights, start, NULL, shape);
}

/* What the padding gave to each sum through the taps that are gone. */
static pt_expr *share_of_padding(const pt_node *node, pt_tensor *kept) {
  pt_tensor *all = pt_sum_filters(node->conv.weights, NULL);
  pt_expr *gone = pt_exact(PT_OP_SUB, pt_element(all), pt_element(pt_sum_filters(kept, NULL)));
  pt_expr *share = pt_exact(PT_OP_MUL, gone, pt_integer(kept->graph, PT_I64, node->conv.pad_value));
  pt_tensor *shares = pt_in_smallest_type(pt_compute(PT_I64, all->shape, share));
  return pt_load(shares, PT_AT(pt_axis(kept->graph, 3, all->shape.dims[0])));
}

static pt_tensor *drop_idle_taps(pt_node *node, void *user) {
  (void)user;
  /* In floats, an infinite weight would make a NaN of the padding's 0. */
  if (node->kind != PT_NODE_CONV || node->output->is_constant || !node->conv.weights->is_constant ||
      pt_type_is_float(node->conv.sum->type))
    return NULL;
  pt_conv conv = node->conv;
  conv.weights = live_taps(node, &conv);
  if (conv.weights == node->conv.weights)
    return NULL;
  pt_node *shorter = pt_conv_sum(node->input, conv, node->output->shape)->producer;
  pt_expr *sum = pt_exact(PT_OP_ADD, shorter->conv.sum, share_of_padding(node, conv.weights));
  return pt_conv_with_epilogue(
      shorter, node->output->type,
      pt_replace(node->value, node->conv.sum, pt_cast(node->conv.sum->type, sum)));
}

/* Where a dilated filter has one position along an axis, only its taps' input is computed. */
static pt_tensor *drop_unread_rows(pt_node *node, void *user) {
  (void)user;
  pt_tensor *stored = node->kind == PT_NODE_CONV ? pt_behind_views(node->input) : NULL;
  if (!stored || !pt_can_take_apart(stored, PT_NODE_COMPUTE) || stored->use_count != 1 ||
      node->input->use_count != 1)
    return NULL;
  pt_conv conv = node->conv;
  pt_shape shape = node->input->shape;
  pt_index read = pt_axes(stored->graph, shape);
  for (int i = 0; i < 2; i++) {
    int64_t taps = conv.weights->shape.dims[1 + i], dilation = conv.dilation[i];
    if (node->output->shape.dims[1 + i] != 1 || dilation == 1 || conv.pad[i] != 0 ||
        (taps - 1) * dilation >= shape.dims[1 + i])
      continue;
    shape.dims[1 + i] = taps;
    read.at[1 + i] = pt_affine(pt_axis(stored->graph, 1 + i, taps), dilation, 0);
    conv.dilation[i] = 1;
  }
  if (pt_shape_equal(shape, node->input->shape))
    return NULL;
  pt_expr *rule = pt_rule_in_shape(stored->producer->value, stored->shape, node->input->shape);
  if (!rule)
    return NULL;
  stored->graph->ctx->origin = stored->producer->origin;
  node->input = pt_compute(stored->type, shape, pt_at(rule, read));
  node->conv = conv;
  pt_node_refresh(node);
  return NULL;
}

void pt_prune_taps(pt_graph *graph) {
  pt_rewrite(graph, drop_idle_taps, NULL);
  pt_rewrite(graph, drop_unread_rows, NULL);
}
