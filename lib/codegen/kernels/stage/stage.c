#include "codegen/kernels/stage/row.h"

#include "codegen/kernels/indexing.h"
#include "codegen/kernels/skeleton.h"
#include "support/arithmetic.h"

static void copy_inside(const pt_stager *s, LLVMValueRef source) {
  pt_builder *b = s->b;
  const pt_window_copy *copy = s->copy;
  if (LLVMIsConstant(copy->rows) && LLVMIsConstant(copy->columns) &&
      pt_stage_unrolls(b->machine, LLVMConstIntGetSExtValue(copy->rows), copy->row_bytes)) {
    for (int64_t y = 0; y < LLVMConstIntGetSExtValue(copy->rows); y++)
      pt_stage_pixels(s, pt_build_past(b, source, y * s->source_row_bytes),
                      pt_build_past(b, copy->target, y * copy->row_bytes), copy->columns, true);
    return;
  }
  pt_loop y = pt_loop_begin(b, "copy_row", pt_i32(b, 0), copy->rows, 1);
  pt_stage_pixels(s, pt_build_step(b, source, y.index, s->source_row_bytes),
                  pt_build_step(b, copy->target, y.index, copy->row_bytes), copy->columns, true);
  pt_loop_end(b, &y);
}

pt_window_part pt_clip_window(const pt_frame *frame, const pt_window_copy *copy, int axis) {
  pt_builder *b = frame->b;
  const pt_node *node = frame->kernel->node;
  LLVMValueRef zero = pt_i32(b, 0), start = copy->position[axis + 1];
  LLVMValueRef count = axis == 0 ? copy->rows : copy->columns;
  int64_t before = pt_padding_before(node, axis), after = pt_padding_after(node, axis);
  /* Only padding beyond the filter's reach can hold a whole window. */
  int64_t reach = pt_filter_reach(&node->conv, axis);
  pt_window_part part = {.first = zero, .end = count};
  if (before > 0) {
    LLVMValueRef distance = pt_build_max(b, zero, pt_build_sub(b, zero, start));
    part.first = pt_build_ceil_quotient(b, distance, copy->spacing[axis]);
  }
  if (before > reach)
    part.first = pt_build_min(b, part.first, count);
  if (after > 0) {
    LLVMValueRef distance = pt_build_affine(b, start, -1, node->input->shape.dims[axis + 1]);
    if (after > reach)
      distance = pt_build_max(b, distance, zero);
    part.end = pt_build_min(b, count, pt_build_ceil_quotient(b, distance, copy->spacing[axis]));
  }
  return part;
}

/* Whether a row of the window is one word, as in a first layer of one channel. */
static bool has_rows_of_one_word(const pt_stager *s) {
  const pt_window_copy *copy = s->copy;
  return s->b->machine->target.allows_unaligned && !s->converts && s->element_bytes == 1 &&
         s->source_pixel_bytes == copy->pixel_bytes && copy->channels == copy->pixel_bytes &&
         copy->row_bytes > 2 && copy->row_bytes <= PT_WORD_BYTES;
}

/* Each row is loaded from its first pixel in the input on, shifted into place and masked. */
static void copy_words_at_border(const pt_frame *frame, const pt_stager *s, LLVMValueRef source) {
  pt_builder *b = s->b;
  const pt_window_copy *copy = s->copy;
  pt_window_part columns = pt_clip_window(frame, copy, 1);
  LLVMValueRef count = pt_build_sub(b, columns.end, columns.first);
  LLVMValueRef shift = pt_build_affine(b, columns.first, 8 * copy->pixel_bytes, 0);
  LLVMValueRef unused_bits = pt_build_affine(b, count, -8 * copy->pixel_bytes, 8 * PT_WORD_BYTES);
  LLVMValueRef mask = LLVMBuildShl(
      b->ir, LLVMBuildLShr(b->ir, LLVMConstAllOnes(b->i32), unused_bits, ""), shift, "");
  LLVMValueRef padding =
      LLVMConstInt(b->i32, (uint8_t)s->node->conv.pad_value * 0x01010101U, false);
  LLVMValueRef sides = LLVMBuildAnd(b->ir, padding, LLVMBuildNot(b->ir, mask, ""), "");
  LLVMValueRef height = LLVMBuildSelect(b->ir, pt_build_less(b, pt_i32(b, 0), count),
                                        pt_i32(b, s->node->input->shape.dims[1]), pt_i32(b, 0), "");
  source = pt_build_step(b, source, columns.first, s->source_pixel_bytes);
  int alignment = (int)pt_gcd64(copy->alignment, copy->row_bytes);

  pt_loop y = pt_loop_begin(b, "pad_row", pt_i32(b, 0), copy->rows, 1);
  LLVMValueRef target = pt_build_step(b, copy->target, y.index, copy->row_bytes);
  LLVMValueRef row =
      pt_build_add(b, copy->position[1], pt_build_affine(b, y.index, copy->spacing[0], 0));
  pt_branch inside = pt_if(b, LLVMBuildICmp(b->ir, LLVMIntULT, row, height, ""));
  LLVMValueRef word =
      pt_build_load(b, b->i32, pt_build_step(b, source, y.index, s->source_row_bytes), 1);
  word = LLVMBuildAnd(b->ir, LLVMBuildShl(b->ir, word, shift, ""), mask, "");
  pt_build_store(b, LLVMBuildOr(b->ir, word, sides, ""), target, alignment);
  pt_else(b, &inside);
  pt_build_store(b, padding, target, alignment);
  pt_end_if(b, &inside);
  pt_loop_end(b, &y);
}

/* Each row first gets as much padding on both sides as any window can need, and then its pixels:
 * that takes no loop of unknown length but the one. */
static void copy_at_border(const pt_frame *frame, const pt_stager *s, LLVMValueRef source) {
  pt_builder *b = s->b;
  const pt_window_copy *copy = s->copy;
  if (has_rows_of_one_word(s)) {
    copy_words_at_border(frame, s, source);
    return;
  }
  const int64_t *dims = s->node->input->shape.dims;
  int64_t capacity = copy->row_bytes / copy->pixel_bytes, margins[2];
  margins[0] = pt_min64(pt_ceil_div64(pt_padding_before(s->node, 1), copy->spacing[1]), capacity);
  margins[1] = pt_min64(pt_ceil_div64(pt_padding_after(s->node, 1), copy->spacing[1]), capacity);
  pt_window_part columns = pt_clip_window(frame, copy, 1);
  LLVMValueRef first = columns.first, end = columns.end;
  LLVMValueRef right = pt_build_min(b, end, pt_i32(b, capacity - margins[1]));

  pt_loop y = pt_loop_begin(b, "pad_row", pt_i32(b, 0), copy->rows, 1);
  LLVMValueRef target = pt_build_step(b, copy->target, y.index, copy->row_bytes);
  LLVMValueRef row =
      pt_build_add(b, copy->position[1], pt_build_affine(b, y.index, copy->spacing[0], 0));
  pt_branch inside = pt_if(b, LLVMBuildICmp(b->ir, LLVMIntULT, row, pt_i32(b, dims[1]), ""));
  pt_stage_fill(s, target, margins[0] * copy->pixel_bytes, false);
  pt_stage_fill(s, pt_build_step(b, target, right, copy->pixel_bytes),
                margins[1] * copy->pixel_bytes, false);
  LLVMValueRef source_row = pt_build_step(b, source, y.index, s->source_row_bytes);
  pt_stage_pixels(s, pt_build_step(b, source_row, first, s->source_pixel_bytes),
                  pt_build_step(b, target, first, copy->pixel_bytes), pt_build_sub(b, end, first),
                  false);
  pt_else(b, &inside);
  pt_stage_fill(s, target, capacity * copy->pixel_bytes, true);
  pt_end_if(b, &inside);
  pt_loop_end(b, &y);
}

LLVMValueRef pt_window_is_inside(const pt_frame *frame, const pt_window_copy *copy) {
  pt_builder *b = frame->b;
  const pt_node *node = frame->kernel->node;
  LLVMValueRef inside = LLVMConstAllOnes(b->i1), counts[] = {copy->rows, copy->columns};
  for (int axis = 0; axis < 2; axis++) {
    if (pt_padding_before(node, axis) == 0 && pt_padding_after(node, axis) == 0)
      continue;
    int64_t spacing = copy->spacing[axis];
    LLVMValueRef starts = pt_build_max(
        b, pt_build_affine(b, counts[axis], -spacing, node->input->shape.dims[axis + 1] + spacing),
        pt_i32(b, 0));
    if (LLVMIsNull(starts))
      return LLVMConstNull(b->i1);
    inside = LLVMBuildAnd(
        b->ir, inside, LLVMBuildICmp(b->ir, LLVMIntULT, copy->position[axis + 1], starts, ""), "");
  }
  return inside;
}

void pt_stage_border(const pt_frame *frame, const pt_window_copy *copy) {
  pt_stager s = pt_stager_of(frame, copy);
  copy_at_border(frame, &s, pt_buffer_address(s.b, s.input, copy->position));
}

void pt_stage_window(const pt_frame *frame, const pt_window_copy *copy) {
  pt_stager s = pt_stager_of(frame, copy);
  pt_builder *b = s.b;
  LLVMValueRef source = pt_buffer_address(b, s.input, copy->position);
  LLVMValueRef inside = pt_window_is_inside(frame, copy);
  if (LLVMIsConstant(inside)) {
    if (LLVMIsNull(inside))
      copy_at_border(frame, &s, source);
    else
      copy_inside(&s, source);
    return;
  }
  pt_branch branch = pt_if(b, inside);
  copy_inside(&s, source);
  pt_else(b, &branch);
  copy_at_border(frame, &s, source);
  pt_end_if(b, &branch);
}

static void point_at_row(const pt_stager *s, LLVMValueRef source, LLVMValueRef row,
                         LLVMValueRef padding) {
  pt_builder *b = s->b;
  const pt_window_copy *copy = s->copy;
  int64_t columns = LLVMConstIntGetSExtValue(copy->columns);
  source = pt_build_step(b, source, row, s->source_row_bytes);
  LLVMValueRef target = pt_build_step(b, copy->target, row, columns * copy->row_bytes);
  LLVMValueRef width = NULL;
  if (padding) {
    const int64_t *dims = s->node->input->shape.dims;
    row = pt_build_add(b, copy->position[1], pt_build_affine(b, row, copy->spacing[0], 0));
    width = LLVMBuildSelect(b->ir, LLVMBuildICmp(b->ir, LLVMIntULT, row, pt_i32(b, dims[1]), ""),
                            pt_i32(b, dims[2]), pt_i32(b, 0), "");
  }
  for (int64_t x = 0; x < columns; x++) {
    LLVMValueRef address = pt_build_past(b, source, x * s->source_pixel_bytes);
    LLVMValueRef column = pt_build_affine(b, copy->position[2], 1, x * copy->spacing[1]);
    if (padding)
      address = LLVMBuildSelect(b->ir, LLVMBuildICmp(b->ir, LLVMIntULT, column, width, ""), address,
                                padding, "");
    pt_build_store(b, address, pt_build_past(b, target, x * copy->row_bytes), PT_ALIGNMENT);
  }
}

void pt_stage_pointers(const pt_frame *frame, const pt_window_copy *copy, LLVMValueRef padding) {
  pt_stager s = pt_stager_of(frame, copy);
  pt_builder *b = s.b;
  LLVMValueRef source = pt_buffer_address(b, s.input, copy->position);
  pt_branch inside = pt_if(b, pt_window_is_inside(frame, copy));
  for (int64_t y = 0; y < LLVMConstIntGetSExtValue(copy->rows); y++)
    point_at_row(&s, source, pt_i32(b, y), NULL);
  pt_else(b, &inside);
  pt_loop y = pt_loop_begin(b, "tap_row", pt_i32(b, 0), copy->rows, 1);
  point_at_row(&s, source, y.index, padding);
  pt_loop_end(b, &y);
  pt_end_if(b, &inside);
}

void pt_stage_padding(const pt_frame *frame, LLVMValueRef target, pt_type element, int64_t count) {
  pt_stager s =
      pt_stager_of(frame, &(pt_window_copy){.element = element, .alignment = PT_ALIGNMENT});
  if (pt_conv_has_padding(s.node))
    pt_stage_fill(&s, target, count * s.element_bytes, false);
}
