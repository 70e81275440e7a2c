#include "codegen/kernels/stage.h"

#include "codegen/kernels/skeleton.h"
#include "support/arithmetic.h"

/* Moves in one stretch of straight code. */
static int unrolled_moves(const pt_machine *machine) {
  return machine->optimization == PT_OPTIMIZE_SIZE ? 4 : 16;
}

typedef struct {
  pt_builder *b;
  const pt_window_copy *copy;
  const pt_node *node;
  const pt_buffer *input;
  bool converts;
  int element_bytes;                      /* in the target */
  int source_alignment, target_alignment; /* of each pixel */
  int64_t source_row_bytes, source_pixel_bytes;
} stager;

static bool converts(const pt_node *node, pt_type element) {
  return node->input->packed_bits || pt_type_bytes(node->input->type) != pt_type_bytes(element);
}

static int widest_move(const pt_target *target, int alignment) {
  if (!target->allows_unaligned)
    return alignment;
  return target->vector_bytes >= PT_STAGE_SLACK ? PT_STAGE_SLACK : 4;
}

static LLVMTypeRef move_type(pt_builder *b, int bytes) {
  return bytes == PT_STAGE_SLACK ? LLVMVectorType(b->i8, PT_STAGE_SLACK)
                                 : LLVMIntTypeInContext(b->llvm, 8 * (unsigned)bytes);
}

static LLVMValueRef at(pt_builder *b, LLVMValueRef pointer, int64_t bytes) {
  return pt_build_offset(b, pointer, pt_i32(b, bytes));
}

/* The pad value, repeated. */
static LLVMValueRef padding(const stager *s, int bytes) {
  pt_builder *b = s->b;
  int64_t value = s->node->conv.pad_value;
  LLVMTypeRef type = pt_llvm_type(b, s->copy->element, 1);
  LLVMValueRef one = s->copy->element == PT_F32 ? LLVMConstReal(type, (double)value)
                                                : LLVMConstInt(type, (uint64_t)value, value < 0);
  return LLVMBuildBitCast(b->ir, pt_splat(b, one, bytes / s->element_bytes), move_type(b, bytes),
                          "");
}

/* From `source`, or padding if that is NULL. */
static void move(const stager *s, LLVMValueRef source, LLVMValueRef target, int64_t offset,
                 int bytes) {
  pt_builder *b = s->b;
  int step = (int)pt_gcd64(offset, bytes);
  LLVMValueRef value = source ? pt_build_load(b, move_type(b, bytes), at(b, source, offset),
                                              (int)pt_gcd64(s->source_alignment, step))
                              : padding(s, bytes);
  pt_build_store(b, value, at(b, target, offset), (int)pt_gcd64(s->target_alignment, step));
}

static void move_bytes(const stager *s, LLVMValueRef source, LLVMValueRef target, int64_t bytes,
                       bool may_overrun) {
  pt_builder *b = s->b;
  int alignment = (int)pt_min64(s->target_alignment, source ? s->source_alignment : PT_ALIGNMENT);
  int unit = (int)pt_max64(widest_move(&b->machine->target, alignment), s->element_bytes);
  int64_t stretch = unit * unrolled_moves(b->machine), done = 0;
  if (bytes >= 2 * stretch) {
    done = bytes / stretch * stretch;
    pt_loop loop = pt_loop_begin(b, "move", pt_i32(b, 0), pt_i32(b, done), stretch);
    for (int64_t offset = 0; offset < stretch; offset += unit)
      move(s, source ? pt_build_offset(b, source, loop.index) : NULL,
           pt_build_offset(b, target, loop.index), offset, unit);
    pt_loop_end(b, &loop);
  }
  while (done < bytes) {
    int64_t rest = bytes - done;
    int size = unit;
    if (rest < unit && !(may_overrun && rest > (unit > 4 ? 4 : 2)))
      size = rest >= 4 ? 4 : rest >= 2 ? 2 : 1;
    move(s, source, target, done, size);
    done += size;
  }
}

static void unpack_byte(const stager *s, LLVMValueRef source, LLVMValueRef target, int count) {
  pt_builder *b = s->b;
  const pt_tensor *input = s->node->input;
  int bits = input->packed_bits;
  LLVMValueRef byte = LLVMBuildZExt(b->ir, pt_build_load(b, b->i8, source, 1), b->i32, "");
  for (int i = 0; i < count; i++) {
    LLVMValueRef on_top = LLVMBuildShl(b->ir, byte, pt_i32(b, 32 - bits * (i + 1)), "");
    LLVMValueRef value = LLVMBuildBinOp(b->ir, input->range.low < 0 ? LLVMAShr : LLVMLShr, on_top,
                                        pt_i32(b, 32 - bits), "");
    pt_build_store(b, LLVMBuildTrunc(b->ir, value, pt_llvm_type(b, s->copy->element, 1), ""),
                   at(b, target, i * s->element_bytes), s->element_bytes);
  }
}

static void convert_some(const stager *s, LLVMValueRef source, LLVMValueRef target, int count) {
  pt_builder *b = s->b;
  pt_type type = s->node->input->type;
  if (s->node->input->packed_bits) {
    unpack_byte(s, source, target, count);
    return;
  }
  int lanes = b->machine->target.vector_bytes ? count : 1, size = pt_type_bytes(type);
  for (int i = 0; i < count; i += lanes) {
    LLVMValueRef value = pt_build_load(b, pt_llvm_type(b, type, lanes), at(b, source, i * size),
                                       (int)pt_gcd64(s->source_alignment, size));
    value = LLVMBuildIntCast2(b->ir, value, pt_llvm_type(b, s->copy->element, lanes),
                              pt_type_is_signed(type), "");
    pt_build_store(b, value, at(b, target, i * s->element_bytes), s->element_bytes);
  }
}

static void copy_elements(const stager *s, LLVMValueRef source, LLVMValueRef target, int64_t count,
                          bool may_overrun) {
  pt_builder *b = s->b;
  if (!s->converts) {
    move_bytes(s, source, target, count * s->element_bytes, may_overrun);
    return;
  }
  int bits = s->node->input->packed_bits, group = bits ? 8 / bits : 8;
  int64_t source_bytes = bits ? 1 : group * pt_type_bytes(s->node->input->type);
  int64_t groups = count / group, target_bytes = group * s->element_bytes;
  pt_loop loop = pt_loop_begin(b, "convert", pt_i32(b, 0), pt_i32(b, groups), 1);
  convert_some(s, pt_build_step(b, source, loop.index, source_bytes),
               pt_build_step(b, target, loop.index, target_bytes), group);
  pt_loop_end(b, &loop);
  if (count % group != 0)
    convert_some(s, at(b, source, groups * source_bytes), at(b, target, groups * target_bytes),
                 (int)(count % group));
}

static int64_t pixel_moves(const stager *s) {
  int unit = widest_move(&s->b->machine->target, s->source_alignment);
  return s->converts ? s->copy->channels
                     : pt_ceil_div64(s->copy->channels * s->element_bytes, unit);
}

/* Word by word, the last one overlapping; or byte by byte if there is not one word. */
static void copy_odd_run(const stager *s, LLVMValueRef source, LLVMValueRef target,
                         LLVMValueRef bytes) {
  pt_builder *b = s->b;
  stager odd = *s;
  odd.source_alignment = odd.target_alignment = 1;
  LLVMValueRef last = pt_build_affine(b, bytes, 1, -4);
  pt_branch is_short = pt_if(b, pt_build_less(b, last, pt_i32(b, 0)));
  for (int size = 1; size <= 4; size += 3) {
    pt_loop x = pt_loop_begin(b, "copy", pt_i32(b, 0), size == 1 ? bytes : last, size);
    move(&odd, pt_build_offset(b, source, x.index), pt_build_offset(b, target, x.index), 0, size);
    pt_loop_end(b, &x);
    if (size == 1)
      pt_else(b, &is_short);
  }
  move(&odd, pt_build_offset(b, source, last), pt_build_offset(b, target, last), 0, 4);
  pt_end_if(b, &is_short);
}

/* By the target's own loop, if the pixels are single words or one run of words. */
static bool copy_by_hook(const stager *s, LLVMValueRef source, LLVMValueRef target,
                         LLVMValueRef count, bool is_dense) {
  pt_builder *b = s->b;
  const pt_codegen_hooks *hooks = b->machine->target.codegen;
  int64_t bytes = s->copy->channels * s->element_bytes;
  if (!hooks || !hooks->copy_words || s->converts || bytes % 4 != 0 || !(is_dense || bytes == 4))
    return false;
  pt_branch any = pt_if(b, pt_build_less(b, pt_i32(b, 0), count));
  hooks->copy_words(b, target, source, count, bytes / 4, s->source_pixel_bytes);
  pt_end_if(b, &any);
  return true;
}

/* `is_whole`: these are all of the row's pixels, so nothing behind them is written yet. */
static void copy_pixels(const stager *s, LLVMValueRef source, LLVMValueRef target,
                        LLVMValueRef count, bool is_whole) {
  pt_builder *b = s->b;
  const pt_window_copy *copy = s->copy;
  const pt_tensor *input = s->node->input;
  int64_t known = LLVMIsConstant(count) ? LLVMConstIntGetSExtValue(count) : -1;
  int64_t bits = input->packed_bits ? input->packed_bits : 8 * pt_type_bytes(input->type);
  bool is_dense = s->source_pixel_bytes * 8 == copy->channels * bits &&
                  copy->pixel_bytes == copy->channels * s->element_bytes;
  if (known >= 0 && is_dense) {
    stager run = *s;
    run.target_alignment = (int)pt_gcd64(copy->alignment, copy->row_bytes);
    copy_elements(&run, source, target, known * copy->channels, is_whole);
  } else if (known >= 0 && known * pixel_moves(s) <= 2 * unrolled_moves(b->machine)) {
    for (int64_t x = 0; x < known; x++)
      copy_elements(s, at(b, source, x * s->source_pixel_bytes),
                    at(b, target, x * copy->pixel_bytes), copy->channels, is_whole);
  } else if (is_dense && !s->converts && copy->pixel_bytes < 4 &&
             b->machine->target.allows_unaligned) {
    copy_odd_run(s, source, target, pt_build_affine(b, count, copy->pixel_bytes, 0));
  } else if (!copy_by_hook(s, source, target, count, is_dense)) {
    pt_loop x = pt_loop_begin(b, "copy", pt_i32(b, 0), count, 1);
    copy_elements(s, pt_build_step(b, source, x.index, s->source_pixel_bytes),
                  pt_build_step(b, target, x.index, copy->pixel_bytes), copy->channels, is_whole);
    pt_loop_end(b, &x);
  }
}

static void copy_inside(const stager *s, LLVMValueRef source) {
  pt_builder *b = s->b;
  const pt_window_copy *copy = s->copy;
  int64_t moves = pt_ceil_div64(copy->row_bytes, widest_move(&b->machine->target, 1));
  if (LLVMIsConstant(copy->rows) && LLVMIsConstant(copy->columns) &&
      LLVMConstIntGetSExtValue(copy->rows) * moves <= 2 * unrolled_moves(b->machine)) {
    for (int64_t y = 0; y < LLVMConstIntGetSExtValue(copy->rows); y++)
      copy_pixels(s, at(b, source, y * s->source_row_bytes),
                  at(b, copy->target, y * copy->row_bytes), copy->columns, true);
    return;
  }
  pt_loop y = pt_loop_begin(b, "copy_row", pt_i32(b, 0), copy->rows, 1);
  copy_pixels(s, pt_build_step(b, source, y.index, s->source_row_bytes),
              pt_build_step(b, copy->target, y.index, copy->row_bytes), copy->columns, true);
  pt_loop_end(b, &y);
}

/* How many of the window's columns lie before the input's column `limit`. */
static LLVMValueRef columns_before(const stager *s, int64_t limit) {
  pt_builder *b = s->b;
  LLVMValueRef distance = pt_build_sub(b, pt_i32(b, limit), s->copy->position[2]);
  distance = pt_build_max(b, distance, pt_i32(b, 0));
  return pt_build_min(b, pt_build_ceil_quotient(b, distance, s->copy->spacing[1]),
                      s->copy->columns);
}

/* Each row first gets as much padding on both sides as any window can need, and then its pixels:
 * that takes no loop of unknown length but the one. */
static void copy_at_border(const stager *s, LLVMValueRef source) {
  pt_builder *b = s->b;
  const pt_window_copy *copy = s->copy;
  const int64_t *dims = s->node->input->shape.dims;
  int64_t capacity = copy->row_bytes / copy->pixel_bytes, margins[2];
  margins[0] = pt_min64(pt_ceil_div64(pt_padding_before(s->node, 1), copy->spacing[1]), capacity);
  margins[1] = pt_min64(pt_ceil_div64(pt_padding_after(s->node, 1), copy->spacing[1]), capacity);
  LLVMValueRef first = margins[0] ? columns_before(s, 0) : pt_i32(b, 0);
  LLVMValueRef end = margins[1] ? columns_before(s, dims[2]) : copy->columns;
  LLVMValueRef right = pt_build_min(b, end, pt_i32(b, capacity - margins[1]));

  pt_loop y = pt_loop_begin(b, "pad_row", pt_i32(b, 0), copy->rows, 1);
  LLVMValueRef target = pt_build_step(b, copy->target, y.index, copy->row_bytes);
  LLVMValueRef row =
      pt_build_add(b, copy->position[1], pt_build_affine(b, y.index, copy->spacing[0], 0));
  pt_branch inside = pt_if(b, LLVMBuildICmp(b->ir, LLVMIntULT, row, pt_i32(b, dims[1]), ""));
  move_bytes(s, NULL, target, margins[0] * copy->pixel_bytes, false);
  move_bytes(s, NULL, pt_build_step(b, target, right, copy->pixel_bytes),
             margins[1] * copy->pixel_bytes, false);
  LLVMValueRef source_row = pt_build_step(b, source, y.index, s->source_row_bytes);
  copy_pixels(s, pt_build_step(b, source_row, first, s->source_pixel_bytes),
              pt_build_step(b, target, first, copy->pixel_bytes), pt_build_sub(b, end, first),
              false);
  pt_else(b, &inside);
  move_bytes(s, NULL, target, capacity * copy->pixel_bytes, true);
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

static stager prepare(const pt_frame *frame, const pt_window_copy *copy) {
  const pt_buffer *input = &frame->operands[PT_OPERAND_INPUT];
  const pt_node *node = frame->kernel->node;
  return (stager){.b = frame->b,
                  .copy = copy,
                  .node = node,
                  .input = input,
                  .converts = converts(node, copy->element),
                  .element_bytes = pt_type_bytes(copy->element),
                  .source_alignment = pt_pixel_alignment(input, copy->channel_step),
                  .target_alignment =
                      (int)pt_gcd64(copy->alignment, pt_gcd64(copy->row_bytes, copy->pixel_bytes)),
                  .source_row_bytes = input->layout.strides[1] * copy->spacing[0],
                  .source_pixel_bytes = input->layout.strides[2] * copy->spacing[1]};
}

void pt_stage_border(const pt_frame *frame, const pt_window_copy *copy) {
  stager s = prepare(frame, copy);
  copy_at_border(&s, pt_buffer_address(s.b, s.input, copy->position));
}

void pt_stage_window(const pt_frame *frame, const pt_window_copy *copy) {
  stager s = prepare(frame, copy);
  pt_builder *b = s.b;
  LLVMValueRef source = pt_buffer_address(b, s.input, copy->position);
  LLVMValueRef inside = pt_window_is_inside(frame, copy);
  if (LLVMIsConstant(inside)) {
    (LLVMIsNull(inside) ? copy_at_border : copy_inside)(&s, source);
    return;
  }
  pt_branch branch = pt_if(b, inside);
  copy_inside(&s, source);
  pt_else(b, &branch);
  copy_at_border(&s, source);
  pt_end_if(b, &branch);
}

static void point_at_row(const stager *s, LLVMValueRef source, LLVMValueRef row,
                         LLVMValueRef padding) {
  pt_builder *b = s->b;
  const pt_window_copy *copy = s->copy;
  int64_t columns = LLVMConstIntGetSExtValue(copy->columns);
  source = pt_build_step(b, source, row, s->source_row_bytes);
  LLVMValueRef target = pt_build_step(b, copy->target, row, columns * copy->row_bytes),
               width = NULL;
  if (padding) {
    const int64_t *dims = s->node->input->shape.dims;
    row = pt_build_add(b, copy->position[1], pt_build_affine(b, row, copy->spacing[0], 0));
    width = LLVMBuildSelect(b->ir, LLVMBuildICmp(b->ir, LLVMIntULT, row, pt_i32(b, dims[1]), ""),
                            pt_i32(b, dims[2]), pt_i32(b, 0), "");
  }
  for (int64_t x = 0; x < columns; x++) {
    LLVMValueRef address = at(b, source, x * s->source_pixel_bytes);
    LLVMValueRef column = pt_build_affine(b, copy->position[2], 1, x * copy->spacing[1]);
    if (padding)
      address = LLVMBuildSelect(b->ir, LLVMBuildICmp(b->ir, LLVMIntULT, column, width, ""), address,
                                padding, "");
    pt_build_store(b, address, at(b, target, x * copy->row_bytes), PT_ALIGNMENT);
  }
}

void pt_stage_pointers(const pt_frame *frame, const pt_window_copy *copy, LLVMValueRef padding) {
  stager s = prepare(frame, copy);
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
  stager s = prepare(frame, &(pt_window_copy){.element = element, .alignment = PT_ALIGNMENT});
  for (int axis = 0; axis < 2; axis++)
    if (pt_padding_before(s.node, axis) > 0 || pt_padding_after(s.node, axis) > 0) {
      move_bytes(&s, NULL, target, count * s.element_bytes, false);
      return;
    }
}

int64_t pt_stage_cycles(const pt_machine *machine, const pt_node *node, pt_type element,
                        int64_t rows, int64_t columns, int64_t channels) {
  enum { WINDOW_CYCLES = 16, ROW_CYCLES = 4, CONVERSION_CYCLES = 3 };
  int64_t bytes = channels * pt_type_bytes(element);
  int unit = widest_move(&machine->target, (int)pt_gcd64(bytes, PT_ALIGNMENT));
  bool is_dense = channels == node->input->shape.dims[3] && node->conv.dilation[1] == 1;
  int64_t row = converts(node, element) ? columns * channels * CONVERSION_CYCLES
                : is_dense              ? 2 * pt_ceil_div64(columns * bytes, unit)
                                        : columns * (2 * pt_ceil_div64(bytes, unit) + 1);
  return WINDOW_CYCLES + rows * (row + ROW_CYCLES);
}
