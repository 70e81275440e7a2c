/* The loop along the axis. Where only the reductions of a rule can be written here, they go to a
 * buffer some elements at a time, and LLVM's loops do the rest. */
#include "pulp/loops/loops.h"

#include "codegen/kernels/skeleton.h"
#include "codegen/memory.h"
#include "graph/segments.h"
#include "graph/traverse.h"
#include "support/arithmetic.h"
#include "target/cost.h"

enum { BUFFERED = 32, WORD = 4 };

typedef struct {
  pt_expr *rule;
  int axis, elements; /* in a round: 1, or whole groups of PT_RULE_LANES */
  pt_type type;       /* of the output */
  int packed_bits;    /* likewise */
  int64_t step_bytes;
  LLVMValueRef output, rounds;
} job;

static void store(pt_rule_writer *w, const job *j, pt_reg output, pt_lanes value) {
  if (w->packed != PT_I32)
    pt_asm_store_next(&w->a, PT_SW, value.lanes[0], output, WORD);
  else if (w->lanes == WORD && j->step_bytes == 1 && value.lanes[2])
    pt_asm_store_next(&w->a, PT_SW, pt_asm_pack_bytes(&w->a, 0, value.lanes), output, WORD);
  else
    for (int i = 0; i < w->lanes; i++)
      pt_asm_store_next(&w->a, pt_store_of(pt_type_bytes(j->type)), value.lanes[i], output,
                        j->step_bytes);
}

/* Returns the register in which the round's fields gather. */
static pt_reg store_fields(pt_rule_writer *w, const job *j, pt_reg output, pt_lanes value,
                           pt_reg cell) {
  int bits = j->packed_bits, first = w->first_lane * bits % 8;
  cell = first ? cell : pt_asm_copy(&w->a, 0, value.lanes[0]);
  for (int i = !first; i < w->lanes; i++)
    pt_asm_insert(&w->a, cell, value.lanes[i], first + i * bits, bits);
  int bytes = (first + w->lanes * bits) / 8;
  if (bytes > 0)
    pt_asm_store_next(&w->a, pt_store_of(bytes), cell, output, bytes);
  return cell;
}

static void write_round(pt_rule_writer *w, const job *j, pt_reg output) {
  pt_reg cell = 0;
  for (w->first_lane = 0; w->first_lane < j->elements; w->first_lane += PT_RULE_LANES) {
    pt_forget_values(w, j->axis);
    pt_lanes value = pt_write_value(w, j->rule);
    if (j->packed_bits)
      cell = store_fields(w, j, output, value, cell);
    else
      store(w, j, output, value);
  }
}

/* False, with nothing to free, if the rule cannot be written. */
static bool write_job(pt_translator *t, const job *j, pt_asm *a) {
  pt_rule_writer w = {.a.ctx = j->rule->graph->ctx,
                      .t = t,
                      .axis = j->axis,
                      .lanes = (int)pt_min64(j->elements, PT_RULE_LANES),
                      .elements = j->elements,
                      .packed = PT_I32,
                      .counted = UINT32_C(1) << j->axis,
                      .parts = pt_expr_parts(j->rule)};
  pt_type byte = j->rule->range.low < 0 ? PT_I8 : PT_U8;
  if (j->elements == WORD && j->step_bytes == 1 && pt_rule_is_packed(&w, j->rule, byte)) {
    w.packed = byte;
    w.lanes = 1;
  }
  pt_reg output = pt_asm_argument_of(&w.a, j->output);
  pt_asm_loop(&w.a, pt_asm_argument_of(&w.a, j->rounds));
  write_round(&w, j, output);
  for (int i = 0; i < w.cursors.count; i++) {
    pt_cursor_move(&w, w.cursors.items[i], j->elements * w.cursors.items[i]->element_bits / 8);
    pt_free(w.a.ctx, w.cursors.items[i]);
  }
  pt_asm_end_loop(&w.a);
  pt_free(w.a.ctx, w.parts.items);
  pt_free(w.a.ctx, w.cursors.items);
  pt_free(w.a.ctx, w.known.items);
  *a = w.a;
  if (w.failed)
    pt_asm_free(a);
  return !w.failed;
}

/* For each element; 0 if the rule cannot be written or needs too many registers. */
static double cycles_of(pt_translator *t, const job *j) {
  pt_asm a;
  if ((j->packed_bits && j->elements == 1) || !write_job(t, j, &a))
    return 0;
  int64_t cycles =
      pt_asm_finish(&a) ? pt_asm_cycles(&a, (int64_t[]){2}) - pt_asm_cycles(&a, (int64_t[]){1}) : 0;
  pt_asm_free(&a);
  return (double)cycles / j->elements;
}

static bool has_single_bits(const job *j, pt_expr_list parts) {
  bool has = j->packed_bits == 1;
  for (int i = 0; i < parts.count; i++)
    has |= parts.items[i]->op == PT_OP_LOAD && parts.items[i]->tensor->packed_bits == 1;
  return has;
}

/* Narrows the job to the largest part of its rule that can be written, and returns its cycles. */
static double choose_part(pt_translator *t, job *j) {
  const pt_expr *whole = j->rule;
  pt_expr_list parts = pt_expr_parts(j->rule);
  double cycles = 0;
  for (int i = parts.count - 1; i >= 0 && cycles == 0; i--) {
    j->rule = parts.items[i];
    if (j->rule != whole) {
      j->type = PT_I32;
      j->packed_bits = 0;
      j->step_bytes = WORD;
    }
    bool is_worth =
        j->rule == whole || (j->rule->reduces && !(j->rule->variables >> PT_SLOT_COUNTER));
    if (!is_worth || !(j->rule->variables >> j->axis & 1) || j->rule->type == PT_INDEX ||
        pt_type_bytes(j->type) > WORD)
      continue;
    j->elements = has_single_bits(j, parts) ? 8 : PT_RULE_LANES;
    cycles = cycles_of(t, j);
    j->elements = cycles > 0 ? j->elements : 1;
    cycles = cycles > 0 ? cycles : cycles_of(t, j);
  }
  pt_free(whole->graph->ctx, parts.items);
  return cycles;
}

/* Elements `begin` to `end`, to `j.output` on. `unit` divides their number. */
static void emit_job(pt_translator *t, job j, LLVMValueRef begin, LLVMValueRef end, int64_t unit) {
  pt_builder *b = t->b;
  j.rounds = pt_build_quotient(b, pt_build_sub(b, end, begin), j.elements);
  pt_branch any = pt_if(b, pt_build_less(b, pt_i32(b, 0), j.rounds));
  pt_scope scope;
  pt_enter(t, &scope, j.axis, begin, 1);
  pt_asm a;
  if (!write_job(t, &j, &a))
    pt_fail(b->ctx, "internal error: a rule that was tried cannot be written");
  pt_asm_emit(&a, b);
  pt_leave(t);
  pt_end_if(b, &any);
  if (unit % j.elements == 0)
    return;
  LLVMValueRef done = pt_build_affine(b, j.rounds, j.elements, 0);
  j.output = pt_build_step(b, j.output, done, j.step_bytes);
  j.elements = 1;
  emit_job(t, j, pt_build_add(b, begin, done), end, 1);
}

static void emit_in_two(pt_translator *t, const pt_innermost_loop *loop, job j) {
  pt_builder *b = t->b;
  j.output = pt_local_create(b, LLVMGetPoison(LLVMArrayType2(b->i32, BUFFERED))).address;
  pt_loop piece = pt_loop_begin(b, "piece", loop->begin, loop->end, BUFFERED);
  LLVMValueRef end = pt_build_min(b, pt_build_affine(b, piece.index, 1, BUFFERED), loop->end);
  emit_job(t, j, piece.index, end, loop->unit);
  pt_loop element = pt_loop_begin(b, "finish", piece.index, end, 1);
  LLVMValueRef at = pt_build_step(b, j.output, pt_build_sub(b, element.index, piece.index), WORD);
  pt_scope scopes[2];
  pt_enter(t, &scopes[0], j.axis, element.index, 1);
  pt_enter(t, &scopes[1], PT_SLOT_SUM, pt_build_load(b, b->i32, at, WORD), 1);
  pt_translate_store(t, loop->output, loop->position,
                     pt_translate(t, pt_rule_after(loop->rule, j.rule)));
  pt_leave(t);
  pt_leave(t);
  pt_loop_end(b, &element);
  pt_loop_end(b, &piece);
}

bool pt_pulp_innermost_loop(pt_translator *t, const pt_innermost_loop *loop) {
  const pt_buffer *output = pt_frame_buffer(t->frame, loop->output);
  job j = {.rule = loop->rule, .axis = loop->axis, .type = loop->output->type};
  j.packed_bits = loop->output->packed_bits;
  if (j.packed_bits ? !pt_takes_whole_bytes(loop->output, loop->position, j.axis, 8)
                    : !pt_byte_step(output, loop->position, j.axis, &j.step_bytes))
    return false;
  pt_scope scope;
  pt_enter(t, &scope, j.axis, loop->begin, 1);
  bool can = choose_part(t, &j) > 0;
  if (can && j.elements > 1 && (loop->unit % j.elements != 0 || loop->extent < j.elements)) {
    job single = j;
    single.elements = 1;
    can = cycles_of(t, &single) > 0;
    j.elements = loop->extent < j.elements ? 1 : j.elements;
  }
  LLVMValueRef at[PT_MAX_RANK];
  for (int dim = 0; dim < loop->position.rank; dim++)
    at[dim] = pt_translate(t, loop->position.at[dim]);
  j.output = pt_buffer_address(t->b, output, at);
  pt_leave(t);
  if (can && j.rule == loop->rule)
    emit_job(t, j, loop->begin, loop->end, loop->unit);
  else if (can)
    emit_in_two(t, loop, j);
  return can;
}

/* Away from the borders, where most of the time goes. */
static pt_expr *central_rule(pt_expr *rule, pt_shape shape) {
  for (int axis = 0; axis < shape.rank; axis++) {
    pt_cut_list cuts = pt_find_cuts(rule, axis, shape.dims[axis]);
    const int64_t *longest = cuts.items;
    for (int i = 1; i + 1 < cuts.count; i++)
      if (cuts.items[i + 1] - cuts.items[i] > longest[1] - longest[0])
        longest = &cuts.items[i];
    if (longest[1] - longest[0] > 1)
      rule = pt_rule_within(rule, axis, longest[0], longest[1]);
    pt_free(rule->graph->ctx, cuts.items);
  }
  return rule;
}

pt_kernel *pt_pulp_loops(const pt_machine *machine, const pt_node *node) {
  pt_shape shape = node->output->shape;
  int axis = pt_innermost_axis(shape);
  if (node->kind == PT_NODE_UPDATE || axis < 0)
    return NULL;
  pt_expr *rule = central_rule(pt_node_rule(node), shape);
  job j = {.rule = rule, .axis = axis, .type = node->output->type};
  j.packed_bits = node->output->packed_bits;
  j.step_bytes = j.packed_bits ? 0 : pt_type_bytes(j.type);
  double cycles = choose_part(NULL, &j);
  if (cycles == 0)
    return NULL;
  if (j.rule != rule)
    cycles += pt_rule_cycles(&machine->target, pt_rule_after(rule, j.rule));
  /* A few long reductions are better spread over all cores than done four at a time. */
  bool is_scarce = pt_tensor_count(node->output) < j.elements * machine->cores;
  int64_t step = is_scarce ? 1 : j.elements;
  if (node->output->packed_bits)
    step = pt_max64(step, 8 / node->output->packed_bits);
  return pt_tuned_loops(machine, node, "hardware loops", step, cycles);
}
