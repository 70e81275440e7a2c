#include "codegen/kernels/finish.h"

#include "codegen/expression.h"
#include "codegen/kernels/indexing.h"
#include "codegen/kernels/skeleton.h"
#include "codegen/lanes.h"
#include "requantize/requantize.h"
#include "support/arithmetic.h"
#include "target/cost.h"

static pt_point point_of_sums(LLVMValueRef sums, int lanes, const LLVMValueRef *position) {
  pt_point point = {.lanes = lanes, .lane_slot = PT_SLOT_CHANNEL};
  for (int axis = 0; axis < 4; axis++)
    point.variables[axis] = position[axis];
  point.variables[PT_SLOT_SUM] = sums;
  return point;
}

void pt_store_rule(const pt_frame *frame, pt_expr *rule, LLVMValueRef sums, int lanes,
                   const LLVMValueRef *position, LLVMValueRef output) {
  const pt_buffer *buffer = &frame->operands[PT_OPERAND_OUTPUT];
  const pt_tensor *tensor = buffer->tensor;
  pt_point point = point_of_sums(sums, lanes, position);
  LLVMValueRef value = pt_emit_rule(frame, rule, &point);
  if (tensor->packed_bits || tensor->type == PT_BOOL)
    pt_emit_store(frame, tensor, pt_axes(tensor->graph, tensor->shape), &point, value);
  else
    pt_build_store(frame->b, value, output, pt_pixel_alignment(buffer, 1 << __builtin_ctz(lanes)));
}

/* For lanes that fill whole bytes of a packed output. Each round joins neighbours. */
static void store_whole_bytes(const pt_frame *frame, pt_expr *rule, LLVMValueRef sums, int lanes,
                              const LLVMValueRef *position) {
  pt_builder *b = frame->b;
  const pt_buffer *buffer = &frame->operands[PT_OPERAND_OUTPUT];
  int bits = buffer->tensor->packed_bits;
  pt_point point = point_of_sums(sums, lanes, position);
  LLVMValueRef fields =
      LLVMBuildIntCast2(b->ir, pt_splat(b, pt_emit_rule(frame, rule, &point), lanes),
                        pt_llvm_type(b, PT_I8, lanes), false, "");
  fields = LLVMBuildAnd(b->ir, fields, pt_build_like(fields, (1 << bits) - 1), "");
  for (; bits < 8; bits *= 2) {
    lanes /= 2;
    LLVMValueRef pairs = LLVMBuildBitCast(b->ir, fields, pt_llvm_type(b, PT_I16, lanes), "");
    LLVMValueRef upper = LLVMBuildLShr(b->ir, pairs, pt_build_like(pairs, 8 - bits), "");
    fields = LLVMBuildTrunc(b->ir, LLVMBuildOr(b->ir, pairs, upper, ""),
                            pt_llvm_type(b, PT_I8, lanes), "");
  }
  pt_build_store(b, fields, pt_buffer_address(b, buffer, position), 1);
}

/* The sums, too, have to fit a vector. */
static int rule_lanes(const pt_machine *machine, const pt_node *node, pt_expr *rule) {
  int lanes = node->output->shape.dims[3] == 1 ? 1 : pt_rule_lanes(machine, rule, PT_SLOT_CHANNEL);
  if (lanes == 1 || node->conv.sum->type == PT_I64)
    return 1;
  return (int)pt_min64(pt_min64(lanes, machine->target.vector_bytes / PT_WORD_BYTES),
                       node->output->shape.dims[3]);
}

typedef struct {
  const pt_frame *frame;
  pt_expr *rule;
  LLVMValueRef sums, count, output;
  const LLVMValueRef *position;
  LLVMValueRef done;
  bool starts_byte;
} stored_sums;

/* As many more channels as fill vectors of so many lanes. */
static void finish_vectors(stored_sums *s, int lanes) {
  pt_builder *b = s->frame->b;
  const pt_node *node = s->frame->kernel->node;
  LLVMValueRef vectors = pt_build_quotient(b, pt_build_sub(b, s->count, s->done), lanes);
  LLVMValueRef end = pt_build_add(b, s->done, pt_build_affine(b, vectors, lanes, 0));
  pt_loop channel = pt_loop_begin(b, "finish", s->done, end, lanes);
  LLVMValueRef at[] = {s->position[0], s->position[1], s->position[2],
                       pt_build_add(b, s->position[3], channel.index)};
  pt_type type = node->conv.sum->type;
  LLVMValueRef sum =
      pt_build_load(b, pt_llvm_type(b, type, lanes),
                    pt_build_step(b, s->sums, channel.index, pt_type_bytes(type)), PT_ALIGNMENT);
  s->starts_byte &= node->output->packed_bits && lanes * node->output->packed_bits % 8 == 0;
  if (s->starts_byte)
    store_whole_bytes(s->frame, s->rule, sum, lanes, at);
  else
    pt_store_rule(s->frame, s->rule, sum, lanes, at,
                  pt_build_step(b, s->output, channel.index, pt_type_bytes(node->output->type)));
  pt_loop_end(b, &channel);
  s->done = end;
}

void pt_finish_sums(const pt_frame *frame, pt_expr *rule, LLVMValueRef sums, LLVMValueRef count,
                    const LLVMValueRef *position, LLVMValueRef output, bool starts_byte) {
  const pt_node *node = frame->kernel->node;
  int lanes = rule_lanes(frame->b->machine, node, rule);
  int last_lanes = (int)(node->output->shape.dims[3] % lanes);
  stored_sums s = {.frame = frame,
                   .rule = rule,
                   .sums = sums,
                   .count = count,
                   .output = output,
                   .position = position,
                   .done = pt_i32(frame->b, 0),
                   .starts_byte = starts_byte};
  finish_vectors(&s, lanes);
  if (last_lanes > 1 && frame->b->machine->target.vector_register_bits > 0)
    finish_vectors(&s, last_lanes);
  if (lanes > 1)
    finish_vectors(&s, 1);
}

double pt_finish_cycles(const pt_machine *machine, const pt_node *node, pt_expr *rule) {
  enum { LOOP_CYCLES = 2 }; /* chosen by trial */
  return (pt_rule_cycles(&machine->target, rule) + LOOP_CYCLES) / rule_lanes(machine, node, rule);
}
