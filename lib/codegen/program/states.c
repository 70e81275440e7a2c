/* Resetting the states, moving rings on, and the status that a run leaves among them.
 *
 * A word of the state counts the runs. A ring's window lies `advance_bytes` further on for each,
 * until after `period` of them its frames slide back to the start. The period is a power of two, so
 * one count serves all rings, and whatever it holds, no window leaves its storage. */
#include "codegen/program/emitter.h"
#include "support/arithmetic.h"

#include <pantile/model.h>

static LLVMValueRef own_count_address(pt_emitter *e) {
  return pt_walker_call(e, "earlier_runs", PT_VALUES(e->team));
}

/* Each core keeps the count on its stack, which is nearer than the state. */
void pt_emit_ring_start(pt_emitter *e) {
  pt_builder *b = e->b;
  if (!e->plan->run_count)
    return;
  LLVMValueRef count = pt_emit_storage(e, e->plan->run_count);
  pt_build_store(b, pt_build_load(b, b->i32, count, PT_ALIGNMENT), own_count_address(e),
                 PT_ALIGNMENT);
}

static LLVMValueRef earlier_runs(pt_emitter *e) {
  if (!e->plan->run_count)
    return pt_i32(e->b, 0);
  return pt_build_load(e->b, e->b->i32, own_count_address(e), PT_ALIGNMENT);
}

static LLVMValueRef runs_with_this(pt_emitter *e) {
  return LLVMBuildAdd(e->b->ir, earlier_runs(e), pt_i32(e->b, 1), "");
}

static LLVMValueRef within_period(pt_builder *b, const pt_storage *ring, LLVMValueRef runs) {
  return LLVMBuildAnd(b->ir, runs, pt_i32(b, ring->period - 1), "");
}

LLVMValueRef pt_emit_ring_offset(pt_emitter *e, const pt_storage *ring) {
  return pt_build_affine(e->b, within_period(e->b, ring, earlier_runs(e)), ring->advance_bytes, 0);
}

pt_branch pt_if_ring_slides(pt_emitter *e, const pt_storage *ring) {
  pt_builder *b = e->b;
  return pt_if(b, LLVMBuildIsNull(b->ir, within_period(b, ring, runs_with_this(e)), ""));
}

static void emit_rewind(pt_emitter *e, const pt_storage *ring) {
  pt_builder *b = e->b;

  int64_t kept_bytes = pt_tensor_bytes(ring->tensor) - ring->advance_bytes;
  pt_branch is_due = pt_if_ring_slides(e, ring);
  pt_walker_call(e, "rewind_ring",
                 PT_VALUES(e->team, pt_emit_storage(e, ring),
                           pt_i32(b, ring->period * ring->advance_bytes / PT_WORD_BYTES),
                           pt_i32(b, pt_ceil_div64(kept_bytes, PT_WORD_BYTES)),
                           pt_i32(b, b->machine->cores)));
  pt_end_if(b, &is_due);
}

void pt_emit_ring_advance(pt_emitter *e) {
  pt_builder *b = e->b;
  const pt_plan *plan = e->plan;
  /* Every core has read the count before the first layer's barrier. */
  if (plan->run_count) {
    pt_branch leads = pt_if_leading(e);
    pt_build_store(b, runs_with_this(e), pt_emit_storage(e, plan->run_count), PT_ALIGNMENT);
    pt_end_if(b, &leads);
  }
  bool are_layers_done = false;
  for (int i = 0; i < plan->graph->states.count; i++) {
    const pt_storage *ring = plan->states[i].storage;
    if (!ring->advance_bytes || pt_stream_that_slides(plan, ring))
      continue;
    if (!are_layers_done)
      pt_emit_barrier(e);
    are_layers_done = true;
    emit_rewind(e, ring);
  }
}

static LLVMValueRef address_in_state(pt_emitter *e, LLVMValueRef context, int64_t offset) {
  return pt_build_offset(e->b, pt_walker_call(e, "state", PT_VALUES(context)),
                         pt_i32(e->b, offset));
}

/* A loop, since on ARM the intrinsics become __aeabi_memclr and its kin, which libgcc lacks. */
static void emit_fill(pt_builder *b, LLVMValueRef to, int64_t bytes, LLVMValueRef source,
                      uint8_t uniform) {
  pt_loop byte = pt_loop_begin(b, "byte", pt_i32(b, 0), pt_i32(b, bytes), 1);
  LLVMValueRef value =
      source ? LLVMBuildLoad2(b->ir, b->i8, pt_build_offset(b, source, byte.index), "")
             : LLVMConstInt(b->i8, uniform, false);
  LLVMBuildStore(b->ir, value, pt_build_offset(b, to, byte.index));
  pt_loop_end(b, &byte);
}

void pt_emit_initial_states(pt_emitter *e, LLVMValueRef context) {
  const pt_plan *plan = e->plan;
  if (plan->state_bytes == 0)
    return;
  emit_fill(e->b, address_in_state(e, context, 0), plan->state_bytes, NULL, 0);
  for (int i = 0; i < plan->graph->states.count; i++) {
    const pt_tensor *initial = plan->graph->states.items[i].initial;
    const pt_storage *table = plan->initial_states[i].storage;
    int64_t bytes = pt_tensor_bytes(initial);
    uint8_t first = bytes > 0 ? *(const uint8_t *)initial->data : 0;
    if (table || first != 0)
      emit_fill(e->b, address_in_state(e, context, plan->states[i].storage->offset), bytes,
                table ? pt_constant_address(e, table) : NULL, first);
  }
}

LLVMValueRef pt_emit_run_status(pt_emitter *e, LLVMValueRef context) {
  pt_builder *b = e->b;
  const pt_plan *plan = e->plan;
  for (int i = 0; i < plan->graph->states.count; i++) {
    if (!plan->graph->states.items[i].is_status)
      continue;
    LLVMValueRef word = address_in_state(e, context, plan->states[i].storage->offset);
    LLVMValueRef is_ok = LLVMBuildIsNull(b->ir, pt_build_load(b, b->i32, word, PT_ALIGNMENT), "");
    return LLVMBuildSelect(b->ir, is_ok, pt_i32(b, PANTILE_OK), pt_i32(b, PANTILE_ERROR_POSITION),
                           "");
  }
  return pt_i32(b, PANTILE_OK);
}
