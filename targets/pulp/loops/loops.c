/* The loop along the axis. Where only the reductions of a rule can be written here, they go to a
 * buffer some elements at a time, and LLVM's loops do the rest. */
#include "pulp/loops/loops.h"

#include "codegen/kernels/indexing.h"
#include "codegen/memory.h"
#include "graph/loop.h"
#include "graph/segments.h"
#include "graph/traverse.h"
#include "requantize/requantize.h"
#include "support/arithmetic.h"
#include "target/cost.h"

enum { BRIEF = 24 /* elements for each core in a run */ };
enum { BUFFERED = 32 /* words on the stack, which is small on a worker */ };

typedef struct {
  pt_expr *rule;
  int axis, elements; /* in a round: 1, or whole groups of PT_RULE_LANES */
  pt_type type;       /* of the output */
  int packed_bits;    /* likewise */
  int64_t step_bytes;
  bool is_brief; /* see is_brief */
  bool saves_registers;
  LLVMValueRef output, rounds;
} loop_job;

static void store(pt_rule_writer *w, const loop_job *job, pt_reg output, pt_lanes value) {
  if (w->packed != PT_I32)
    pt_asm_store_next(&w->a, PT_SW, value.lanes[0], output, PT_WORD_BYTES);
  else if (w->lanes == PT_WORD_BYTES && job->step_bytes == 1 && value.lanes[2])
    pt_asm_store_next(&w->a, PT_SW, pt_asm_pack_bytes(&w->a, 0, value.lanes), output,
                      PT_WORD_BYTES);
  else
    for (int i = 0; i < w->lanes; i++)
      pt_asm_store_next(&w->a, pt_store_of(pt_type_bytes(job->type)), value.lanes[i], output,
                        job->step_bytes);
}

/* Returns the register in which the round's fields gather. */
static pt_reg store_fields(pt_rule_writer *w, const loop_job *job, pt_reg output, pt_lanes value,
                           pt_reg cell) {
  int bits = job->packed_bits, first = w->first_lane * bits % 8;
  bool starts_cell = first == 0;
  if (starts_cell)
    cell = pt_asm_copy(&w->a, 0, value.lanes[0]);
  for (int i = starts_cell ? 1 : 0; i < w->lanes; i++)
    pt_asm_insert(&w->a, cell, value.lanes[i], first + i * bits, bits);
  int bytes = (first + w->lanes * bits) / 8;
  if (bytes > 0)
    pt_asm_store_next(&w->a, pt_store_of(bytes), cell, output, bytes);
  return cell;
}

static void write_round(pt_rule_writer *w, const loop_job *job, pt_reg output) {
  pt_reg cell = 0;
  for (w->first_lane = 0; w->first_lane < job->elements; w->first_lane += PT_RULE_LANES) {
    pt_forget_values(w, job->axis);
    pt_lanes value = pt_write_value(w, job->rule);
    if (job->packed_bits)
      cell = store_fields(w, job, output, value, cell);
    else
      store(w, job, output, value);
  }
}

/* False, with nothing to free, if the rule cannot be written. */
static bool write_job(pt_translator *t, const loop_job *job, pt_asm *a) {
  pt_rule_writer w = {.a.ctx = job->rule->graph->ctx,
                      .t = t,
                      .axis = job->axis,
                      .lanes = (int)pt_min64(job->elements, PT_RULE_LANES),
                      .elements = job->elements,
                      .packed = PT_I32,
                      .saves_registers = job->saves_registers,
                      .counted = UINT32_C(1) << job->axis,
                      .parts = pt_expr_parts(job->rule)};
  pt_type byte = job->rule->range.low < 0 ? PT_I8 : PT_U8;
  if (job->elements == PT_WORD_BYTES && job->step_bytes == 1 &&
      pt_rule_is_packed(&w, job->rule, byte)) {
    w.packed = byte;
    w.lanes = 1;
  }
  pt_reg output = pt_asm_argument_of(&w.a, job->output);
  pt_asm_loop(&w.a, pt_asm_argument_of(&w.a, job->rounds));
  write_round(&w, job, output);
  for (int i = 0; i < w.cursors.count; i++) {
    pt_cursor_move(&w, w.cursors.items[i], job->elements * w.cursors.items[i]->element_bits / 8);
    pt_free(w.a.ctx, w.cursors.items[i]);
  }
  pt_asm_end_loop(&w.a);
  pt_free(w.a.ctx, w.parts.items);
  pt_free(w.a.ctx, w.cursors.items);
  pt_free(w.a.ctx, w.known.items);
  pt_free(w.a.ctx, w.tables.items);
  *a = w.a;
  if (w.failed)
    pt_asm_free(a);
  return !w.failed;
}

/* For each element; 0 if the rule cannot be written or needs too many registers. */
static double cycles_of(pt_translator *t, const loop_job *job) {
  pt_asm a;
  if ((job->packed_bits && job->elements == 1) || !write_job(t, job, &a))
    return 0;
  int64_t cycles =
      pt_asm_finish(&a) ? pt_asm_cycles(&a, (int64_t[]){2}) - pt_asm_cycles(&a, (int64_t[]){1}) : 0;
  pt_asm_free(&a);
  return (double)cycles / job->elements;
}

static bool has_single_bits(const loop_job *job, pt_expr_list parts) {
  bool has = job->packed_bits == 1;
  for (int i = 0; i < parts.count; i++)
    has |= parts.items[i]->op == PT_OP_LOAD && parts.items[i]->tensor->packed_bits == 1;
  return has;
}

/* Fetching four copies of a rule's code takes longer than they save on so few elements.
 * With fewer still, no core enters those copies. Packed fields need their lanes. */
static bool is_brief(const pt_machine *machine, const pt_node *node) {
  bool has_fields = node->output->packed_bits;
  for (int i = 0; i < node->reads.count; i++)
    has_fields |= node->reads.items[i]->packed_bits != 0;
  int64_t count = pt_tensor_count(node->output);
  return node->kind == PT_NODE_COMPUTE && !node->value->reduces && !has_fields &&
         count >= PT_RULE_LANES * machine->cores &&
         count * pt_loop_runs(node->within) <= BRIEF * machine->cores;
}

/* The first way to write the job that fits the registers. Returns its cycles, or 0. */
static double choose_round(pt_translator *t, loop_job *job, int elements) {
  job->elements = elements;
  job->saves_registers = false;
  double cycles = job->is_brief ? 0 : cycles_of(t, job);
  if (cycles == 0) {
    job->elements = 1;
    cycles = cycles_of(t, job);
  }
  if (cycles == 0 && !job->rule->reduces) {
    job->saves_registers = true;
    cycles = cycles_of(t, job);
  }
  return cycles;
}

/* Whether the rest of the rule would have to do one of the part's reductions again. */
static bool shares_reduction(pt_expr *whole, pt_expr *part) {
  pt_expr_list rest = pt_expr_parts(pt_rule_after(whole, part)), own = pt_expr_parts(part);
  bool shares = false;
  for (int i = 0; i < own.count; i++)
    for (int k = 0; k < rest.count && pt_is_reduction(own.items[i]); k++)
      shares |= rest.items[k] == own.items[i];
  pt_free(whole->graph->ctx, rest.items);
  pt_free(whole->graph->ctx, own.items);
  return shares;
}

/* Limits the job to the largest part of its rule that can be written, and returns its cycles. */
static double choose_part(pt_translator *t, loop_job *job) {
  pt_expr *whole = job->rule;
  pt_expr_list parts = pt_expr_parts(job->rule);
  double cycles = 0;
  for (int i = parts.count - 1; i >= 0 && cycles == 0; i--) {
    job->rule = parts.items[i];
    if (job->rule != whole) {
      job->type = PT_I32;
      job->packed_bits = 0;
      job->step_bytes = PT_WORD_BYTES;
    }
    bool is_worth =
        job->rule == whole || (job->rule->reduces && !(job->rule->variables >> PT_SLOT_COUNTER));
    if (!is_worth || !(job->rule->variables >> job->axis & 1) || job->rule->type == PT_INDEX ||
        pt_type_bytes(job->type) > PT_WORD_BYTES)
      continue;
    if (job->rule != whole && (!pt_is_word(job->rule) || shares_reduction(whole, job->rule)))
      continue;
    cycles = choose_round(t, job, has_single_bits(job, parts) ? 8 : PT_RULE_LANES);
  }
  pt_free(whole->graph->ctx, parts.items);
  return cycles;
}

/* Elements `begin` to `end`, to `job.output` on. `unit` divides their number. */
static void emit_job(pt_translator *t, loop_job job, LLVMValueRef begin, LLVMValueRef end,
                     int64_t unit) {
  pt_builder *b = t->b;
  assert(job.elements > 0);
  job.rounds = pt_build_quotient(b, pt_build_sub(b, end, begin), job.elements);
  pt_branch any = pt_if(b, pt_build_less(b, pt_i32(b, 0), job.rounds));
  pt_scope scope;
  pt_enter(t, &scope, job.axis, begin, 1);
  pt_asm a;
  if (!write_job(t, &job, &a))
    pt_fail(b->ctx, "internal error: a rule that was tried cannot be written");
  pt_asm_emit(&a, b);
  pt_leave(t);
  pt_end_if(b, &any);
  if (unit % job.elements == 0)
    return;
  LLVMValueRef done = pt_build_affine(b, job.rounds, job.elements, 0);
  job.output = pt_build_step(b, job.output, done, job.step_bytes);
  job.elements = 1;
  emit_job(t, job, pt_build_add(b, begin, done), end, 1);
}

static void emit_in_two(pt_translator *t, const pt_innermost_loop *loop, loop_job job) {
  pt_builder *b = t->b;
  job.output = pt_local_create(b, LLVMGetPoison(LLVMArrayType2(b->i32, BUFFERED))).address;
  pt_loop piece = pt_loop_begin(b, "piece", loop->begin, loop->end, BUFFERED);
  LLVMValueRef end = pt_build_min(b, pt_build_affine(b, piece.index, 1, BUFFERED), loop->end);
  emit_job(t, job, piece.index, end, loop->unit);
  pt_loop element = pt_loop_begin(b, "finish", piece.index, end, 1);
  LLVMValueRef at =
      pt_build_step(b, job.output, pt_build_sub(b, element.index, piece.index), PT_WORD_BYTES);
  pt_scope scopes[2];
  pt_enter(t, &scopes[0], job.axis, element.index, 1);
  pt_enter(t, &scopes[1], PT_SLOT_SUM, pt_build_load(b, b->i32, at, PT_WORD_BYTES), 1);
  pt_translate_store(t, loop->output, loop->position,
                     pt_translate(t, pt_rule_after(loop->rule, job.rule)));
  pt_leave(t);
  pt_leave(t);
  pt_loop_end(b, &element);
  pt_loop_end(b, &piece);
}

bool pt_pulp_innermost_loop(pt_translator *t, const pt_innermost_loop *loop) {
  const pt_buffer *output = pt_frame_buffer(t->frame, loop->output);
  loop_job job = {.rule = loop->rule, .axis = loop->axis, .type = loop->output->type};
  job.packed_bits = loop->output->packed_bits;
  job.is_brief = is_brief(t->b->machine, t->frame->kernel->node);
  bool can_store = job.packed_bits
                       ? pt_takes_whole_bytes(loop->output, loop->position, job.axis, 8)
                       : pt_byte_step(output, loop->position, job.axis, &job.step_bytes);
  if (!can_store)
    return false;
  pt_scope scope;
  pt_enter(t, &scope, job.axis, loop->begin, 1);
  bool can = choose_part(t, &job) > 0;
  if (can && job.elements > 1 && (loop->unit % job.elements != 0 || loop->extent < job.elements)) {
    loop_job single = job;
    single.elements = 1;
    can = cycles_of(t, &single) > 0;
    if (loop->extent < job.elements)
      job.elements = 1;
  }
  LLVMValueRef at[PT_MAX_RANK];
  for (int dim = 0; dim < loop->position.rank; dim++)
    at[dim] = pt_translate(t, loop->position.at[dim]);
  job.output = pt_buffer_address(t->b, output, at);
  pt_leave(t);
  if (can && job.rule == loop->rule)
    emit_job(t, job, loop->begin, loop->end, loop->unit);
  else if (can)
    emit_in_two(t, loop, job);
  return can;
}

pt_kernel *pt_pulp_loops(const pt_machine *machine, const pt_node *node) {
  pt_shape shape = node->output->shape;
  int axis = pt_innermost_axis(shape);
  if (node->kind == PT_NODE_UPDATE || axis < 0)
    return NULL;
  pt_expr *rule = pt_central_rule(pt_node_rule(node), shape);
  loop_job job = {.rule = rule, .axis = axis, .type = node->output->type};
  job.packed_bits = node->output->packed_bits;
  job.is_brief = is_brief(machine, node);
  job.step_bytes = job.packed_bits ? 0 : pt_type_bytes(job.type);
  double cycles = choose_part(NULL, &job);
  if (cycles == 0)
    return NULL;
  if (job.rule != rule)
    cycles += pt_rule_cycles(&machine->target, pt_rule_after(rule, job.rule));
  /* A few long reductions are better spread over all cores than done four at a time. */
  bool is_scarce = pt_tensor_count(node->output) < job.elements * machine->cores;
  int64_t step = is_scarce ? 1 : job.elements;
  if (node->output->packed_bits)
    step = pt_max64(step, 8 / node->output->packed_bits);
  return pt_tuned_loops(machine, node, "hardware loops", step, cycles);
}
