#include "codegen/kernels/finish.h"

#include "codegen/expression.h"
#include "codegen/kernels/indexing.h"
#include "codegen/kernels/skeleton.h"
#include "target/cost.h"

void pt_store_rule(const pt_frame *frame, pt_expr *rule, LLVMValueRef sums, int lanes,
                   const LLVMValueRef *position, LLVMValueRef output) {
  const pt_buffer *buffer = &frame->operands[PT_OPERAND_OUTPUT];
  const pt_tensor *tensor = buffer->tensor;
  pt_point point = {.lanes = lanes, .lane_slot = 3};
  for (int axis = 0; axis < 4; axis++)
    point.variables[axis] = position[axis];
  point.variables[PT_SLOT_SUM] = sums;
  LLVMValueRef value = pt_emit_rule(frame, rule, &point);
  if (tensor->packed_bits || tensor->type == PT_BOOL)
    pt_emit_store(frame, tensor, pt_axes(tensor->graph, tensor->shape), &point, value);
  else
    pt_build_store(frame->b, value, output, pt_pixel_alignment(buffer, 1 << __builtin_ctz(lanes)));
}

static int rule_lanes(const pt_machine *machine, const pt_node *node, pt_expr *rule) {
  return node->output->shape.dims[3] == 1 ? 1 : pt_rule_lanes(machine, rule, 3);
}

static void finish_range(const pt_frame *frame, pt_expr *rule, LLVMValueRef sums,
                         LLVMValueRef begin, LLVMValueRef end, int lanes,
                         const LLVMValueRef *position, LLVMValueRef output) {
  pt_builder *b = frame->b;
  const pt_node *node = frame->kernel->node;
  pt_loop channel = pt_loop_begin(b, "finish", begin, end, lanes);
  LLVMValueRef at[] = {position[0], position[1], position[2],
                       pt_build_add(b, position[3], channel.index)};
  pt_type type = node->conv.sum->type;
  LLVMValueRef sum = pt_build_load(b, pt_llvm_type(b, type, lanes),
                                   pt_build_step(b, sums, channel.index, pt_type_bytes(type)), 4);
  pt_store_rule(frame, rule, sum, lanes, at,
                pt_build_step(b, output, channel.index, pt_type_bytes(node->output->type)));
  pt_loop_end(b, &channel);
}

void pt_finish_sums(const pt_frame *frame, pt_expr *rule, LLVMValueRef sums, LLVMValueRef count,
                    const LLVMValueRef *position, LLVMValueRef output) {
  pt_builder *b = frame->b;
  int lanes = rule_lanes(b->machine, frame->kernel->node, rule);
  LLVMValueRef whole = pt_build_affine(b, pt_build_quotient(b, count, lanes), lanes, 0);
  finish_range(frame, rule, sums, pt_i32(b, 0), whole, lanes, position, output);
  if (lanes > 1)
    finish_range(frame, rule, sums, whole, count, 1, position, output);
}

double pt_finish_cycles(const pt_machine *machine, const pt_node *node, pt_expr *rule) {
  enum { LOOP_CYCLES = 2 }; /* chosen by trial */
  return (pt_rule_cycles(&machine->target, rule) + LOOP_CYCLES) / rule_lanes(machine, node, rule);
}
