#include "codegen/kernels/stage/row.h"

#include "codegen/kernels/blocks/arithmetic.h"
#include "codegen/kernels/indexing.h"
#include "codegen/kernels/skeleton.h"
#include "codegen/lanes.h"
#include "support/arithmetic.h"

/* Moves in one stretch of straight code. Both numbers were chosen by trial. */
static int unrolled_moves(const pt_machine *machine) {
  return machine->optimization == PT_OPTIMIZE_SIZE ? 4 : 16;
}

static bool converts(const pt_node *node, pt_type element) {
  return node->input->packed_bits || pt_type_bytes(node->input->type) != pt_type_bytes(element);
}

static int widest_move(const pt_target *target, int alignment) {
  if (target->vector_register_bits > 0)
    return target->vector_bytes;
  if (!target->allows_unaligned)
    return alignment;
  return target->vector_bytes >= PT_STAGE_SLACK ? PT_STAGE_SLACK : PT_WORD_BYTES;
}

static LLVMTypeRef move_type(pt_builder *b, int bytes) {
  bool is_vector = bytes == PT_STAGE_SLACK || b->machine->target.vector_register_bits > 0;
  return is_vector ? pt_llvm_type(b, PT_I8, bytes)
                   : LLVMIntTypeInContext(b->llvm, 8 * (unsigned)bytes);
}

static LLVMValueRef pad_value(pt_builder *b, const pt_node *node, const pt_window_copy *copy) {
  int64_t value = node->conv.pad_value;
  LLVMTypeRef type = pt_llvm_type(b, copy->element, 1);
  LLVMValueRef one = copy->element == PT_F32 ? LLVMConstReal(type, (double)value)
                                             : LLVMConstInt(type, (uint64_t)value, value < 0);
  /* Or LLVM would fill vector registers ahead of all loops, and spill round the block. */
  bool pins = b->machine->target.vector_register_bits > 0 || copy->remakes_padding;
  return pins ? pt_build_pin(b, one, "r") : one;
}

/* The pad value, repeated. */
static LLVMValueRef padding(const pt_stager *s, int bytes) {
  pt_builder *b = s->b;
  /* A machine may have vectors of integers only. */
  LLVMTypeRef bits = LLVMIntTypeInContext(b->llvm, 8 * (unsigned)s->element_bytes);
  LLVMValueRef one = LLVMBuildBitCast(b->ir, s->pad_value, bits, "");
  return LLVMBuildBitCast(b->ir, pt_splat(b, one, bytes / s->element_bytes), move_type(b, bytes),
                          "");
}

/* From `source`, or padding if that is NULL. */
static void move(const pt_stager *s, LLVMValueRef source, LLVMValueRef target, int64_t offset,
                 int bytes) {
  pt_builder *b = s->b;
  int step = (int)pt_gcd64(offset, bytes & -bytes);
  LLVMValueRef value = source
                           ? pt_build_load(b, move_type(b, bytes), pt_build_past(b, source, offset),
                                           (int)pt_gcd64(s->source_alignment, step))
                           : padding(s, bytes);
  pt_build_store(b, value, pt_build_past(b, target, offset),
                 (int)pt_gcd64(s->target_alignment, step));
}

/* The next move for the `rest` of a run. A whole unit, where it may overrun, takes the place of two
 * or more smaller moves. */
static int move_size(const pt_target *target, int64_t rest, int unit, bool may_overrun) {
  if (target->vector_register_bits > 0)
    return (int)pt_min64(rest, unit);
  int next_smaller = unit > PT_WORD_BYTES ? PT_WORD_BYTES : 2;
  if (rest >= unit || (may_overrun && rest > next_smaller))
    return unit;
  if (rest >= PT_WORD_BYTES)
    return PT_WORD_BYTES;
  return rest >= 2 ? 2 : 1;
}

static void move_bytes(const pt_stager *s, LLVMValueRef source, LLVMValueRef target, int64_t bytes,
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
    int size = move_size(&b->machine->target, bytes - done, unit, may_overrun);
    move(s, source, target, done, size);
    done += size;
  }
}

static void unpack_byte(const pt_stager *s, LLVMValueRef source, LLVMValueRef target, int count) {
  pt_builder *b = s->b;
  const pt_tensor *input = s->node->input;
  int bits = input->packed_bits;
  LLVMValueRef byte = LLVMBuildZExt(b->ir, pt_build_load(b, b->i8, source, 1), b->i32, "");
  for (int i = 0; i < count; i++) {
    LLVMValueRef on_top = LLVMBuildShl(b->ir, byte, pt_i32(b, 32 - bits * (i + 1)), "");
    LLVMValueRef value = LLVMBuildBinOp(b->ir, input->range.low < 0 ? LLVMAShr : LLVMLShr, on_top,
                                        pt_i32(b, 32 - bits), "");
    pt_build_store(b, LLVMBuildTrunc(b->ir, value, pt_llvm_type(b, s->copy->element, 1), ""),
                   pt_build_past(b, target, i * s->element_bytes), s->element_bytes);
  }
}

/* Each round parts the halves of every field. */
static void unpack_vector(const pt_stager *s, LLVMValueRef source, LLVMValueRef target, int count) {
  pt_builder *b = s->b;
  const pt_tensor *input = s->node->input;
  int bits = input->packed_bits, lanes = (int)pt_ceil_div64(count * bits, 8);
  LLVMValueRef fields = pt_build_load(b, pt_llvm_type(b, PT_I8, lanes), source, 1);
  for (int half = 4; half >= bits; half /= 2) {
    LLVMValueRef wide = LLVMBuildZExt(b->ir, fields, pt_llvm_type(b, PT_I16, lanes), "");
    wide =
        LLVMBuildOr(b->ir, wide, LLVMBuildShl(b->ir, wide, pt_build_like(wide, 8 - half), ""), "");
    lanes *= 2;
    fields = LLVMBuildBitCast(b->ir, wide, pt_llvm_type(b, PT_I8, lanes), "");
    fields = LLVMBuildAnd(b->ir, fields, pt_build_like(fields, (1 << half) - 1), "");
  }
  if (input->range.low < 0) {
    LLVMValueRef spare = pt_build_like(fields, 8 - bits);
    fields = LLVMBuildAShr(b->ir, LLVMBuildShl(b->ir, fields, spare, ""), spare, "");
  }
  fields = LLVMBuildSExtOrBitCast(b->ir, pt_build_lanes(b, fields, count),
                                  pt_llvm_type(b, s->copy->element, count), "");
  pt_build_store(b, fields, target, s->element_bytes);
}

static bool unpacks_vectors(const pt_machine *machine, const pt_node *node) {
  return node->input->packed_bits && machine->target.vector_register_bits > 0;
}

static void convert_some(const pt_stager *s, LLVMValueRef source, LLVMValueRef target, int count) {
  pt_builder *b = s->b;
  pt_type type = s->node->input->type;
  if (unpacks_vectors(b->machine, s->node)) {
    unpack_vector(s, source, target, count);
    return;
  }
  if (s->node->input->packed_bits) {
    unpack_byte(s, source, target, count);
    return;
  }
  int lanes = b->machine->target.vector_bytes ? count : 1, size = pt_type_bytes(type);
  for (int i = 0; i < count; i += lanes) {
    LLVMValueRef value =
        pt_build_load(b, pt_llvm_type(b, type, lanes), pt_build_past(b, source, i * size),
                      (int)pt_gcd64(s->source_alignment, size));
    value = LLVMBuildIntCast2(b->ir, value, pt_llvm_type(b, s->copy->element, lanes),
                              pt_type_is_signed(type), "");
    pt_build_store(b, value, pt_build_past(b, target, i * s->element_bytes), s->element_bytes);
  }
}

static bool spreads(const pt_machine *machine, const pt_node *node, pt_type element) {
  const pt_codegen_hooks *hooks = machine->target.codegen;
  return hooks && hooks->spread && node->input->packed_bits && pt_type_bytes(element) == 1;
}

/* Up to a word of packed elements, four at a time. */
static void spread_some(const pt_stager *s, LLVMValueRef source, LLVMValueRef target, int count) {
  pt_builder *b = s->b;
  const pt_tensor *input = s->node->input;
  LLVMTypeRef loaded = count * input->packed_bits <= 16 ? b->i16 : b->i32;
  LLVMValueRef word = LLVMBuildZExt(b->ir, pt_build_load(b, loaded, source, 1), b->i32, "");
  for (int i = 0; i < count / 4; i++)
    pt_build_store(b, b->machine->target.codegen->spread(b, input, word, i),
                   pt_build_past(b, target, 4 * i), 1);
  if (count % 4 != 0)
    unpack_byte(s, pt_build_past(b, source, count / 4 * input->packed_bits / 2),
                pt_build_past(b, target, count / 4 * 4), count % 4);
}

static void copy_elements(const pt_stager *s, LLVMValueRef source, LLVMValueRef target,
                          int64_t count, bool may_overrun) {
  pt_builder *b = s->b;
  if (!s->converts) {
    move_bytes(s, source, target, count * s->element_bytes, may_overrun);
    return;
  }
  bool by_words = spreads(b->machine, s->node, s->copy->element);
  void (*convert)(const pt_stager *, LLVMValueRef, LLVMValueRef, int) =
      by_words ? spread_some : convert_some;
  int bits = s->node->input->packed_bits;
  /* A round of the loop takes eight elements, or a byte, a word or a vector of packed ones. */
  int group = 8, source_bytes = group * pt_type_bytes(s->node->input->type);
  if (bits) {
    source_bytes = by_words ? PT_WORD_BYTES : 1;
    if (unpacks_vectors(b->machine, s->node))
      source_bytes = b->machine->target.vector_bytes / s->element_bytes * bits / 8;
    group = 8 * source_bytes / bits;
  }
  int64_t groups = count / group, target_bytes = group * s->element_bytes;
  pt_loop loop = pt_loop_begin(b, "convert", pt_i32(b, 0), pt_i32(b, groups), 1);
  convert(s, pt_build_step(b, source, loop.index, source_bytes),
          pt_build_step(b, target, loop.index, target_bytes), group);
  pt_loop_end(b, &loop);
  if (count % group != 0)
    convert(s, pt_build_past(b, source, groups * source_bytes),
            pt_build_past(b, target, groups * target_bytes), (int)(count % group));
}

static int64_t pixel_moves(const pt_stager *s) {
  int unit = widest_move(&s->b->machine->target, s->source_alignment);
  return s->converts ? s->copy->channels
                     : pt_ceil_div64(s->copy->channels * s->element_bytes, unit);
}

static void copy_units(const pt_stager *s, LLVMValueRef source, LLVMValueRef target,
                       LLVMValueRef end, int size) {
  pt_builder *b = s->b;
  pt_loop x = pt_loop_begin(b, "copy", pt_i32(b, 0), end, size);
  move(s, pt_build_offset(b, source, x.index), pt_build_offset(b, target, x.index), 0, size);
  pt_loop_end(b, &x);
}

/* Word by word, the last one overlapping; or byte by byte if there is not one word. */
static void copy_odd_run(const pt_stager *s, LLVMValueRef source, LLVMValueRef target,
                         LLVMValueRef bytes) {
  pt_builder *b = s->b;
  const pt_codegen_hooks *hooks = b->machine->target.codegen;
  pt_stager odd = *s;
  odd.source_alignment = 1;
  odd.target_alignment = 1;
  LLVMValueRef last = pt_build_affine(b, bytes, 1, -PT_WORD_BYTES);
  pt_branch is_short = pt_if(b, pt_build_less(b, last, pt_i32(b, 0)));
  copy_units(&odd, source, target, bytes, 1);
  pt_else(b, &is_short);
  if (hooks && hooks->copy_words)
    hooks->copy_words(b, target, source, pt_build_quotient(b, bytes, PT_WORD_BYTES), 1,
                      PT_WORD_BYTES);
  else
    copy_units(&odd, source, target, last, PT_WORD_BYTES);
  move(&odd, pt_build_offset(b, source, last), pt_build_offset(b, target, last), 0, PT_WORD_BYTES);
  pt_end_if(b, &is_short);
}

/* By the target's own loop, if the pixels are single words or one run of words. */
static bool copy_by_hook(const pt_stager *s, LLVMValueRef source, LLVMValueRef target,
                         LLVMValueRef count, bool is_dense) {
  pt_builder *b = s->b;
  const pt_codegen_hooks *hooks = b->machine->target.codegen;
  int64_t bytes = s->copy->channels * s->element_bytes;
  if (!hooks || !hooks->copy_words || s->converts || bytes % PT_WORD_BYTES != 0 ||
      !(is_dense || bytes == PT_WORD_BYTES))
    return false;
  pt_branch any = pt_if(b, pt_build_less(b, pt_i32(b, 0), count));
  hooks->copy_words(b, target, source, count, bytes / PT_WORD_BYTES, s->source_pixel_bytes);
  pt_end_if(b, &any);
  return true;
}

void pt_stage_pixels(const pt_stager *s, LLVMValueRef source, LLVMValueRef target,
                     LLVMValueRef count, bool is_whole) {
  pt_builder *b = s->b;
  const pt_window_copy *copy = s->copy;
  const pt_tensor *input = s->node->input;
  int64_t known = LLVMIsConstant(count) ? LLVMConstIntGetSExtValue(count) : -1;
  int64_t bits = input->packed_bits ? input->packed_bits : 8 * pt_type_bytes(input->type);
  bool is_dense = s->source_pixel_bytes * 8 == copy->channels * bits &&
                  copy->pixel_bytes == copy->channels * s->element_bytes;
  const pt_codegen_hooks *hooks = b->machine->target.codegen;
  bool has_loop = hooks && hooks->copy_words;
  bool is_odd =
      b->machine->target.allows_unaligned &&
      (has_loop ? copy->pixel_bytes % PT_WORD_BYTES != 0 : copy->pixel_bytes < PT_WORD_BYTES);
  if (known >= 0 && is_dense) {
    pt_stager run = *s;
    run.target_alignment = (int)pt_gcd64(copy->alignment, copy->row_bytes);
    copy_elements(&run, source, target, known * copy->channels, is_whole);
  } else if (known >= 0 && known * pixel_moves(s) <= 2 * unrolled_moves(b->machine)) {
    for (int64_t x = 0; x < known; x++)
      copy_elements(s, pt_build_past(b, source, x * s->source_pixel_bytes),
                    pt_build_past(b, target, x * copy->pixel_bytes), copy->channels, is_whole);
  } else if (is_dense && !s->converts && is_odd) {
    copy_odd_run(s, source, target, pt_build_affine(b, count, copy->pixel_bytes, 0));
  } else if (!copy_by_hook(s, source, target, count, is_dense)) {
    pt_loop x = pt_loop_begin(b, "copy", pt_i32(b, 0), count, 1);
    copy_elements(s, pt_build_step(b, source, x.index, s->source_pixel_bytes),
                  pt_build_step(b, target, x.index, copy->pixel_bytes), copy->channels, is_whole);
    pt_loop_end(b, &x);
  }
}

void pt_stage_fill(const pt_stager *s, LLVMValueRef target, int64_t bytes, bool may_overrun) {
  move_bytes(s, NULL, target, bytes, may_overrun);
}

bool pt_stage_unrolls(const pt_machine *machine, int64_t rows, int64_t row_bytes) {
  return rows * pt_ceil_div64(row_bytes, widest_move(&machine->target, 1)) <=
         2 * unrolled_moves(machine);
}

pt_stager pt_stager_of(const pt_frame *frame, const pt_window_copy *copy) {
  const pt_buffer *input = &frame->operands[PT_OPERAND_INPUT];
  const pt_node *node = frame->kernel->node;
  return (pt_stager){.b = frame->b,
                     .copy = copy,
                     .node = node,
                     .input = input,
                     .pad_value = pad_value(frame->b, node, copy),
                     .converts = converts(node, copy->element),
                     .element_bytes = pt_type_bytes(copy->element),
                     .source_alignment = pt_pixel_alignment(input, copy->channel_step),
                     .target_alignment = (int)pt_gcd64(
                         copy->alignment, pt_gcd64(copy->row_bytes, copy->pixel_bytes)),
                     .source_row_bytes = input->layout.strides[1] * copy->spacing[0],
                     .source_pixel_bytes = input->layout.strides[2] * copy->spacing[1]};
}

int64_t pt_stage_cycles(const pt_machine *machine, const pt_node *node, pt_type element,
                        int64_t rows, int64_t columns, int64_t channels) {
  /* Chosen by trial, and not measured further. A move counts a load and a store. */
  enum { WINDOW_CYCLES = 16, ROW_CYCLES = 4, CONVERSION_CYCLES = 3, SPREAD_CYCLES = 6 };
  int64_t bytes = channels * pt_type_bytes(element);
  int unit = widest_move(&machine->target, (int)pt_gcd64(bytes, PT_ALIGNMENT));
  bool is_dense = channels == node->input->shape.dims[3] && node->conv.dilation[1] == 1;
  int64_t row;
  if (spreads(machine, node, element))
    row = columns * pt_ceil_div64(channels, 4) * SPREAD_CYCLES;
  else if (unpacks_vectors(machine, node))
    row = columns * pt_ceil_div64(bytes, unit) * 2 * SPREAD_CYCLES;
  else if (converts(node, element))
    row = columns * channels * CONVERSION_CYCLES;
  else if (is_dense)
    row = 2 * pt_ceil_div64(columns * bytes, unit);
  else
    row = columns * (2 * pt_ceil_div64(bytes, unit) + 1);
  return WINDOW_CYCLES + rows * (row + ROW_CYCLES);
}
