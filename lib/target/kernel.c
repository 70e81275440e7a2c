/* The generic kernel, as the planner sees it. */
#include "target/kernel.h"

#include "graph/segments.h"
#include "graph/traverse.h"
#include "ops/shape.h"
#include "support/arithmetic.h"
#include "support/file.h"
#include "target/attention_kernel.h"
#include "target/cost.h"
#include "target/packed_lanes.h"
#include "target/unroll.h"

#include <math.h>

/* Rough figures, not measured: for a call, a row, and the copy of an element before an update. */
enum { CALL_CYCLES = 60, ROW_CYCLES = 10, COPY_CYCLES = 4 };

static int64_t generic_cycles(const pt_kernel *kernel, const pt_machine *machine,
                              const int64_t *extents) {
  const double *element_cycles = kernel->detail;
  pt_shape shape = kernel->node->output->shape;
  int cores = kernel->node->kind == PT_NODE_UPDATE ? 1 : machine->cores;
  /* The cores share one axis: the one that divides best. */
  double elements = 1, share = 1;
  for (int axis = 0; axis < shape.rank; axis++) {
    elements *= (double)extents[axis];
    share = fmin(share, (double)pt_ceil_div64(extents[axis], cores) / (double)extents[axis]);
  }
  int inner = pt_innermost_axis(shape);
  double rows = inner < 0 ? 1 : elements / (double)extents[inner];
  return CALL_CYCLES + pt_whole_cycles(share * (elements * *element_cycles + rows * ROW_CYCLES));
}

static void add_loaded_operands(pt_kernel *kernel, pt_expr *rule) {
  pt_context *ctx = rule->graph->ctx;
  pt_expr_list parts = pt_expr_parts(rule);
  pt_operand *operands = PT_NEW_ARRAY(ctx, pt_operand, kernel->node->reads.count);
  pt_map by_tensor = {0};
  for (int i = 0; i < kernel->node->reads.count; i++)
    pt_map_put(ctx, &by_tensor, kernel->node->reads.items[i], &operands[i]);
  for (int i = 0; i < parts.count; i++)
    if (parts.items[i]->op == PT_OP_LOAD)
      pt_operand_add_load(pt_map_get(&by_tensor, parts.items[i]->tensor), parts.items[i]);
  for (int i = 0; i < kernel->node->reads.count; i++)
    if (operands[i].tensor)
      PT_PUSH(ctx, kernel->operands, operands[i]);
  pt_map_clear(ctx, &by_tensor);
  pt_free(ctx, operands);
  pt_free(ctx, parts.items);
}

static double update_steps_cycles(const pt_node *node, const pt_machine *machine) {
  double step_cycles = pt_rule_cycles(&machine->target, node->value) +
                       pt_rule_cycles(&machine->target, node->update.condition);
  return step_cycles * (double)pt_shape_count(node->update.domain);
}

/* An update may touch any element at any step, so it is one box. */
static double describe_update(pt_kernel *kernel, const pt_machine *machine) {
  const pt_node *node = kernel->node;
  kernel->name = "update";
  for (int i = 0; i < node->reads.count; i++)
    PT_PUSH(node->output->graph->ctx, kernel->operands, pt_whole_operand(node->reads.items[i]));
  for (int axis = 0; axis < node->output->shape.rank; axis++)
    kernel->step[axis] = node->output->shape.dims[axis];
  return COPY_CYCLES + update_steps_cycles(node, machine) / (double)pt_tensor_count(node->output);
}

static double describe_loops(pt_kernel *kernel, const pt_machine *machine) {
  const pt_tensor *output = kernel->node->output;
  pt_expr *rule = pt_node_rule(kernel->node);
  uint32_t unrolled = pt_unrolled_axes(machine, kernel->node);
  pt_shape body = pt_unrolled_shape(output->shape, unrolled);
  int inner = pt_innermost_axis(pt_reduced_shape(output->shape, unrolled));
  int lanes = inner < 0 || output->packed_bits ? 1 : pt_rule_lanes(machine, rule, inner);
  if (lanes == 1 && inner >= 0)
    lanes = pt_unrolled_lanes(machine, kernel->node);
  if (output->packed_bits)
    lanes = pt_packing_lanes(machine, kernel->node, rule, pt_tensor_channels(output));
  bool keeps_subnormals = kernel->node->rule_keeps_subnormals || kernel->node->sum_keeps_subnormals;
  /* A concatenation has vectors only once its loop is cut into its parts. */
  bool has_vectors =
      lanes > 1 || (inner >= 0 && !output->packed_bits && machine->target.vector_bytes > 0 &&
                    machine->optimization == PT_OPTIMIZE_SPEED && rule->op == PT_OP_SELECT &&
                    pt_rule_lanes(machine, pt_central_rule(rule, output->shape), inner) > 1);
  kernel->name = has_vectors && !keeps_subnormals ? "vector loops" : "loops";
  kernel->in_place = true;
  add_loaded_operands(kernel, rule);
  for (int axis = 0; axis < output->shape.rank; axis++)
    kernel->step[axis] = axis == inner ? lanes : body.dims[axis];
  if (output->packed_bits)
    kernel->step[output->shape.rank - 1] = pt_max64(lanes, 8 / output->packed_bits);
  return pt_rule_cycles(&machine->target, rule) / (double)(lanes * pt_shape_count(body));
}

pt_kernel *pt_generic_kernel(const pt_machine *machine, const pt_node *node) {
  pt_context *ctx = node->output->graph->ctx;
  double *element_cycles = PT_NEW(ctx, double);
  pt_kernel *kernel = PT_NEW(ctx, pt_kernel);
  *kernel = (pt_kernel){
      .node = node, .can_run_far = true, .cycles = generic_cycles, .detail = element_cycles};
  PT_PUSH(ctx, kernel->operands, pt_output_operand(node->output));
  *element_cycles = node->kind == PT_NODE_UPDATE ? describe_update(kernel, machine)
                                                 : describe_loops(kernel, machine);
  return kernel;
}

static int64_t in_place_cycles(const pt_kernel *kernel, const pt_machine *machine,
                               const int64_t *extents) {
  (void)extents;
  return CALL_CYCLES + pt_whole_cycles(update_steps_cycles(kernel->node, machine));
}

pt_kernel *pt_update_in_place_kernel(const pt_machine *machine, const pt_node *node) {
  pt_kernel *kernel = pt_generic_kernel(machine, node);
  kernel->name = "update in place";
  kernel->cycles = in_place_cycles;
  pt_operand *operands = kernel->operands.items;
  operands[0].effect = PT_EFFECT_IN_OUT;
  int kept = 1;
  for (int i = 1; i < kernel->operands.count; i++)
    if (operands[i].tensor != node->input)
      operands[kept++] = operands[i];
  kernel->operands.count = kept;
  return kernel;
}

pt_kernel *pt_tuned_loops(const pt_machine *machine, const pt_node *node, const char *name,
                          int64_t step, double element_cycles) {
  pt_kernel *kernel = pt_generic_kernel(machine, node);
  kernel->name = name;
  kernel->step[pt_innermost_axis(node->output->shape)] = step;
  kernel->detail = pt_copy(node->output->graph->ctx, &element_cycles, sizeof element_cycles);
  return kernel;
}

pt_kernel *pt_choose_kernel(const pt_machine *machine, const pt_node *node) {
  if (node->attention)
    return pt_attention_kernel(machine, node);
  pt_kernel *tuned = NULL;
  if (machine->optimization != PT_OPTIMIZE_NOTHING && machine->target.choose_kernel)
    tuned = machine->target.choose_kernel(machine, node);
  return tuned ? tuned : pt_generic_kernel(machine, node);
}

void pt_pack_weights(const pt_kernel *kernel) {
  pt_tensor *packed = kernel->packing.tensor;
  if (!packed || packed->data)
    return;
  uint8_t *bytes = pt_alloc_bulk(packed->graph->ctx, (size_t)pt_tensor_bytes(packed));
  kernel->packing.fill(kernel->packing.detail, bytes);
  packed->data = bytes;
}
