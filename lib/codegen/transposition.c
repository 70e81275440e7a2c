#include "codegen/transposition.h"

#include "codegen/lanes.h"
#include "codegen/memory.h"
#include "support/arithmetic.h"

enum { MOST_SIDE = 8, MOST_ROW_BYTES = 16 };

static bool is_dense(const pt_translator *t, const pt_tensor *tensor, pt_index index, int slot) {
  return !tensor->packed_bits && pt_has_unit_stride(pt_frame_buffer(t->frame, tensor), index, slot);
}

int pt_transposition_side(const pt_translator *t, const pt_transposition *transposition) {
  const pt_machine *machine = t->b->machine;
  const pt_target *target = &machine->target;
  pt_expr *load = transposition->load;
  int64_t size = pt_type_bytes(load->type);
  if (machine->optimization != PT_OPTIMIZE_SPEED || target->has_vector_lookup ||
      !target->allows_unaligned || load->op != PT_OP_LOAD || load->type == PT_BOOL ||
      is_dense(t, load->tensor, pt_load_index(load), transposition->output_slot) ||
      !is_dense(t, load->tensor, pt_load_index(load), transposition->input_slot) ||
      !is_dense(t, transposition->output, transposition->position, transposition->output_slot))
    return 1;
  if (target->vector_bytes <= PT_WORD_BYTES)
    return size == 1 && target->codegen && target->codegen->transpose_bytes ? PT_WORD_BYTES : 1;
  return (int)pt_clamp64(pt_min64(target->vector_bytes, MOST_ROW_BYTES) / size, 1, MOST_SIDE);
}

/* The lanes of the lower or the upper halves of two vectors, in turn. */
static LLVMValueRef zip(pt_builder *b, LLVMValueRef x, LLVMValueRef y, int side, int half) {
  int chosen[MOST_SIDE];
  for (int lane = 0; lane < side; lane++)
    chosen[lane] = half * side / 2 + lane / 2 + lane % 2 * side;
  return pt_build_shuffle(b, x, y, chosen, side);
}

static void transpose_vectors(pt_builder *b, LLVMValueRef *rows, int side) {
  for (int round = 1; round < side; round *= 2) {
    LLVMValueRef zipped[MOST_SIDE];
    for (int i = 0; i < side; i++)
      zipped[i] = zip(b, rows[i / 2], rows[i / 2 + side / 2], side, i % 2);
    for (int i = 0; i < side; i++)
      rows[i] = zipped[i];
  }
}

void pt_transpose_square(pt_translator *t, const pt_transposition *transposition,
                         LLVMValueRef output_first, LLVMValueRef input_first) {
  pt_builder *b = t->b;
  int side = pt_transposition_side(t, transposition);
  LLVMValueRef rows[MOST_SIDE] = {0};
  pt_scope across, along;
  for (int i = 0; i < side; i++) {
    pt_enter(t, &across, transposition->output_slot, pt_build_affine(b, output_first, 1, i), 1);
    pt_enter(t, &along, transposition->input_slot, input_first, side);
    rows[i] = pt_translate(t, transposition->load);
    pt_leave(t);
    pt_leave(t);
  }
  if (b->machine->target.vector_bytes <= PT_WORD_BYTES)
    b->machine->target.codegen->transpose_bytes(b, rows);
  else
    transpose_vectors(b, rows, side);
  for (int i = 0; i < side; i++) {
    pt_enter(t, &across, transposition->input_slot, pt_build_affine(b, input_first, 1, i), 1);
    pt_enter(t, &along, transposition->output_slot, output_first, side);
    pt_translate_store(t, transposition->output, transposition->position, rows[i]);
    pt_leave(t);
    pt_leave(t);
  }
}
