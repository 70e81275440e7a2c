/* A convolution takes bytes of either sign, so a tensor need not be made just to move a zero point,
 * as between a camera's uint8 pixels and an int8 model: the sum of w * (x + k) is the sum of w * x,
 * plus k times the filter's total, which is a bias. */
#include "passes/passes.h"

#include "graph/match.h"
#include "graph/rewrite.h"
#include "graph/traverse.h"
#include "ops/quantized.h"
#include "passes/fusion/reindex.h"

/* The load that `e` is, once `offset` is added to it; NULL if it is none. */
static pt_expr *offset_load(pt_expr *e, int64_t *offset) {
  for (; e->op != PT_OP_LOAD; e = e->operands[0]) {
    bool adds = pt_has_constant(e, PT_OP_ADD);
    if ((!adds && e->op != PT_OP_CAST) || pt_type_is_float(e->operands[0]->type))
      return NULL;
    pt_range exact =
        adds ? pt_exact(PT_OP_ADD, e->operands[0], e->operands[1])->range : e->operands[0]->range;
    if (!pt_range_fits(exact, e->type) || !pt_range_fits(exact, PT_I16))
      return NULL;
    *offset += adds ? e->operands[1]->constant.i : 0;
  }
  return e;
}

static pt_tensor *absorb_offset(pt_node *node, void *user) {
  (void)user;
  if (node->kind != PT_NODE_CONV || node->conv.sum->type != PT_I32 ||
      !node->conv.weights->is_constant)
    return NULL;
  const pt_node *producer = pt_behind_views(node->input)->producer;
  int64_t offset = 0;
  pt_expr *load =
      producer && producer->kind == PT_NODE_COMPUTE ? offset_load(producer->value, &offset) : NULL;
  pt_node moved = *node;
  moved.conv.pad_value -= offset;
  int64_t pad = moved.conv.pad_value;
  if (!load || pt_type_bits(load->type) != 8 || !pt_loads_in_order(load, producer->output->shape) ||
      !pt_range_fits(pt_integer_range(pad, pad), load->type))
    return NULL;

  pt_shape shape = node->output->shape;
  pt_tensor *bare = pt_conv_sum(pt_view(load->tensor, node->input->shape), moved.conv, shape);
  pt_graph *graph = bare->graph;
  pt_tensor *totals = pt_in_smallest_type(pt_sum_filters(node->conv.weights, NULL));
  pt_expr *bias = pt_exact(PT_OP_MUL, pt_load(totals, PT_AT(pt_axis(graph, 3, shape.dims[3]))),
                           pt_integer(graph, PT_I32, offset));
  pt_expr *sum = pt_exact(PT_OP_ADD, bare->producer->conv.sum, bias);
  if (sum->type != PT_I32)
    return NULL;
  return pt_conv_with_epilogue(bare->producer, node->output->type,
                               pt_replace(node->value, node->conv.sum, sum));
}

void pt_absorb_input_offsets(pt_graph *graph) { pt_rewrite(graph, absorb_offset, NULL); }
