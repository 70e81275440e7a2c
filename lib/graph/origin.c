#include "graph/origin.h"

#include "graph/traverse.h"

static int count_run_time_reads(const pt_node *node) {
  int count = 0;
  for (int i = 0; i < node->reads.count; i++)
    if (!node->reads.items[i]->is_constant)
      count++;
  return count;
}

static pt_origin_rank rank_load(const pt_expr *load) {
  for (int i = 0; i < load->operand_count; i++)
    if (!pt_loads_only_constants(load->operands[i]))
      return PT_RANK_CURVES;
  return PT_RANK_NONE;
}

static pt_origin_rank rank_part(pt_expr *part) {
  if (!part->loads || part->type == PT_INDEX)
    return PT_RANK_NONE;
  switch (part->op) {
  case PT_OP_LOAD:
    return rank_load(part);
  case PT_OP_CAST:
  case PT_OP_BITCAST:
    return PT_RANK_CONVERTS;
  case PT_OP_SELECT:
    return PT_RANK_MOVES; /* a condition on values has a rank of its own */
  case PT_OP_MIN:
  case PT_OP_MAX:
    return PT_RANK_CLAMPS;
  default:
    return part->op >= PT_OP_SQRT && part->op <= PT_OP_ERF ? PT_RANK_CURVES : PT_RANK_SCALES;
  }
}

static pt_origin_rank rank_node(const pt_node *node) {
  if (node->kind == PT_NODE_VIEW || node->output->is_constant)
    return PT_RANK_NONE;
  if (pt_is_conversion(node->role.kind))
    return PT_RANK_CONVERTS;
  if (node->kind != PT_NODE_COMPUTE || node->value->reduces)
    return PT_RANK_REDUCES;
  pt_origin_rank highest = PT_RANK_NONE;
  pt_expr_list parts = pt_expr_parts(node->value);
  for (int i = 0; i < parts.count; i++) {
    pt_origin_rank rank = rank_part(parts.items[i]);
    if (rank > highest)
      highest = rank;
  }
  pt_free(node->output->graph->ctx, parts.items);
  if (highest == PT_RANK_NONE)
    return PT_RANK_MOVES;
  if (highest >= PT_RANK_CLAMPS && count_run_time_reads(node) > 1)
    return PT_RANK_COMBINES;
  return highest;
}

void pt_rank_origins(pt_graph *graph) {
  for (int i = 0; i < graph->nodes.count; i++)
    graph->nodes.items[i]->origin.rank = (int)rank_node(graph->nodes.items[i]);
}

/* Among equals, steps on one tensor go by the first, which the others only adjust. Any other work
 * goes by the last, whose result it gives: a chain of residual sums is not all the first Add. */
pt_origin pt_main_origin(pt_origin earlier, pt_origin later) {
  if (earlier.rank != later.rank)
    return earlier.rank > later.rank ? earlier : later;
  bool is_on_one_tensor = later.rank >= PT_RANK_CLAMPS && later.rank <= PT_RANK_CURVES;
  return is_on_one_tensor ? earlier : later;
}
