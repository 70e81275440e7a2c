#include "pulp/depthwise/transpose.h"

#include "codegen/kernels/indexing.h"
#include "codegen/kernels/skeleton.h"
#include "pulp/asm/assembly.h"
#include "support/arithmetic.h"

/* Rows of pixels, on their way to the tile. */
typedef struct {
  pt_builder *b;
  const pt_depthwise_layer *layer;
  int lanes;
  pt_type type; /* of the source: bytes are widened for two lanes */
  LLVMValueRef source, target, rows;
  int64_t row_bytes, pixel_bytes; /* of the source */
} passage;

static int elements_in_word(const pt_depthwise_layer *layer) {
  return PT_WORD_BYTES / pt_type_bytes(layer->block.element);
}

int64_t pt_plane_row_bytes(const pt_depthwise_layer *layer) {
  return pt_round_up64(layer->input_columns, elements_in_word(layer)) * PT_WORD_BYTES;
}

int64_t pt_planes_bytes(const pt_depthwise_layer *layer) {
  return layer->input_rows * pt_plane_row_bytes(layer);
}

static bool reads_input(const pt_filters *filters) {
  const pt_tensor *input = filters->node->input;
  return !input->packed_bits && pt_type_bytes(input->type) == pt_type_bytes(filters->input_type);
}

int64_t pt_planes_cycles(const pt_depthwise_layer *layer, int64_t rows, int64_t columns) {
  /* A square of bytes takes 18 instructions; one of half words takes 6, and a stall. The other two
   * were chosen by trial. */
  enum { TILE_CYCLES = 110, COLUMN_CYCLES = 8, BYTES_CYCLES = 18, HALVES_CYCLES = 7 };
  int lanes = elements_in_word(layer);
  int64_t cycles =
      TILE_CYCLES + pt_ceil_div64(columns, lanes) *
                        (pt_min64(rows, COLUMN_CYCLES) +
                         rows * (lanes == PT_WORD_BYTES ? BYTES_CYCLES : HALVES_CYCLES));
  if (!reads_input(&layer->filters))
    cycles += pt_stage_cycles(layer->machine, layer->filters.node, layer->block.element, rows,
                              columns, lanes);
  return cycles;
}

/* A pixel that is to be widened has its second channel apart. The pointer moves by `step` or by the
 * register `by`. */
static void load_pixel(pt_asm *a, const passage *p, pt_reg pointer, int64_t step, pt_reg by,
                       pt_reg *word, pt_reg *second) {
  bool widens = p->lanes * pt_type_bytes(p->type) < PT_WORD_BYTES;
  pt_mnemonic op = widens ? pt_load_of(p->type) : PT_LW;
  *second = widens ? pt_asm_load(a, op, pointer, 1) : 0;
  *word = by ? pt_asm_op(a, op + PT_THEN_ADD_REGISTER, pointer, by)
             : pt_asm_load_next(a, op, pointer, step);
}

static void store_square(pt_asm *a, const passage *p, pt_reg *words, const pt_reg *seconds,
                         pt_reg target, int64_t step) {
  if (seconds[0]) {
    words[0] = pt_asm_op(a, PT_PACK_HALVES, words[1], words[0]);
    words[1] = pt_asm_op(a, PT_PACK_HALVES, seconds[1], seconds[0]);
  } else {
    pt_asm_transpose(a, words, p->lanes);
  }
  for (int i = 0; i < p->lanes; i++)
    pt_asm_store_next(a, PT_SW, words[i], target,
                      i + 1 < p->lanes ? PT_WORD_BYTES : step - i * PT_WORD_BYTES);
}

typedef struct {
  LLVMValueRef count;
  int64_t source_bytes, target_bytes; /* from one square to the next */
} square_loop;

/* The squares from `first` to `end` of every row, which hold no padding. */
static void move_inner_squares(const passage *p, LLVMValueRef first, LLVMValueRef end) {
  pt_builder *b = p->b;
  square_loop across = {.count = pt_build_sub(b, end, first),
                        .source_bytes = p->lanes * p->pixel_bytes,
                        .target_bytes = p->lanes * PT_WORD_BYTES};
  square_loop down = {
      .count = p->rows, .source_bytes = p->row_bytes, .target_bytes = pt_plane_row_bytes(p->layer)};
  /* The longer loop goes inside. */
  bool is_tall = p->layer->input_rows * p->lanes > p->layer->input_columns;
  square_loop outer = is_tall ? across : down, inner = is_tall ? down : across;
  pt_branch any = pt_if(b, pt_build_less(b, first, end));
  pt_asm a = {.ctx = b->ctx};
  pt_reg source = pt_asm_argument_of(&a, pt_build_step(b, p->source, first, across.source_bytes));
  pt_reg target = pt_asm_argument_of(&a, pt_build_step(b, p->target, first, across.target_bytes));
  pt_asm_loop(&a, pt_asm_argument_of(&a, outer.count));
  pt_reg from = pt_asm_copy(&a, 0, source), to = pt_asm_copy(&a, 0, target);
  pt_reg words[PT_WORD_BYTES] = {0}, seconds[PT_WORD_BYTES] = {0};
  pt_asm_loop(&a, pt_asm_argument_of(&a, inner.count));
  for (int i = 0; i < p->lanes; i++) {
    int64_t step = i + 1 < p->lanes ? p->pixel_bytes : inner.source_bytes - i * p->pixel_bytes;
    load_pixel(&a, p, from, step, 0, &words[i], &seconds[i]);
  }
  store_square(&a, p, words, seconds, to, inner.target_bytes);
  pt_asm_end_loop(&a);
  pt_asm_advance(&a, source, outer.source_bytes);
  pt_asm_advance(&a, target, outer.target_bytes);
  pt_asm_end_loop(&a);
  pt_asm_emit(&a, b);
  pt_end_if(b, &any);
}

/* One square of every row. A column outside `begin` to `end` keeps reading the word of padding. */
static void move_border_square(const passage *p, LLVMValueRef square, LLVMValueRef begin,
                               LLVMValueRef end, LLVMValueRef padding) {
  pt_builder *b = p->b;
  pt_asm a = {.ctx = b->ctx};
  LLVMValueRef column = pt_build_affine(b, square, p->lanes, 0);
  pt_reg place = pt_asm_argument_of(&a, pt_build_sub(b, column, begin));
  pt_reg count = pt_asm_argument_of(&a, pt_build_sub(b, end, begin));
  pt_reg pad = pt_asm_argument_of(&a, padding);
  pt_reg gap = pt_asm_op(
      &a, PT_SUB, pt_asm_argument_of(&a, pt_build_step(b, p->source, column, p->pixel_bytes)), pad);
  pt_reg target = pt_asm_argument_of(&a, pt_build_step(b, p->target, column, PT_WORD_BYTES));
  pt_reg pointers[PT_WORD_BYTES] = {0}, steps[PT_WORD_BYTES] = {0}, words[PT_WORD_BYTES] = {0},
         seconds[PT_WORD_BYTES] = {0};
  for (int i = 0; i < p->lanes; i++) {
    if (i > 0) {
      pt_asm_advance(&a, place, 1);
      pt_asm_advance(&a, gap, p->pixel_bytes);
    }
    pt_reg is_real = pt_asm_op(&a, PT_SLTU, place, count);
    pointers[i] = pt_asm_into(&a, pt_asm_copy(&a, 0, pad), PT_MAC, is_real, gap);
    steps[i] = pt_asm_op(&a, PT_MUL, is_real, pt_asm_shared_constant(&a, p->row_bytes));
  }
  pt_asm_loop(&a, pt_asm_argument_of(&a, p->rows));
  for (int i = 0; i < p->lanes; i++)
    load_pixel(&a, p, pointers[i], 0, steps[i], &words[i], &seconds[i]);
  store_square(&a, p, words, seconds, target, pt_plane_row_bytes(p->layer));
  pt_asm_end_loop(&a);
  pt_asm_emit(&a, b);
}

static int64_t padding_word(const passage *p, pt_type type) {
  int64_t value = p->layer->filters.node->conv.pad_value;
  return (int32_t)(pt_type_bytes(type) == 1 ? pt_in_each_byte(value)
                                            : (uint16_t)value * 0x00010001U);
}

static void pad_rows(const passage *p, LLVMValueRef first, LLVMValueRef end) {
  pt_builder *b = p->b;
  int64_t row_bytes = pt_plane_row_bytes(p->layer);
  pt_branch any = pt_if(b, pt_build_less(b, first, end));
  pt_asm a = {.ctx = b->ctx};
  pt_reg target = pt_asm_argument_of(&a, pt_build_step(b, p->target, first, row_bytes));
  pt_reg word = pt_asm_constant(&a, padding_word(p, p->layer->block.element));
  pt_asm_loop(&a, pt_asm_argument_of(&a, pt_build_affine(b, pt_build_sub(b, end, first),
                                                         row_bytes / PT_WORD_BYTES / p->lanes, 0)));
  for (int i = 0; i < p->lanes; i++)
    pt_asm_store_next(&a, PT_SW, word, target, PT_WORD_BYTES);
  pt_asm_end_loop(&a);
  pt_asm_emit(&a, b);
  pt_end_if(b, &any);
}

/* Which of the window's `count` rows (axis 0) or columns lie inside the input. */
static void find_real(const passage *p, const pt_window_copy *copy, int axis, LLVMValueRef count,
                      LLVMValueRef *begin, LLVMValueRef *end) {
  pt_builder *b = p->b;
  const pt_node *node = p->layer->filters.node;
  LLVMValueRef start = copy->position[axis + 1];
  *begin = pt_i32(b, 0);
  *end = count;
  if (pt_padding_before(node, axis))
    *begin = pt_build_min(b, pt_build_max(b, pt_build_affine(b, start, -1, 0), *begin), count);
  if (pt_padding_after(node, axis)) {
    LLVMValueRef limit = pt_build_affine(b, start, -1, node->input->shape.dims[axis + 1]);
    *end = pt_build_max(b, pt_build_min(b, limit, count), *begin);
  }
}

static void move_rows(const passage *p, const pt_window_copy *copy) {
  pt_builder *b = p->b;
  LLVMValueRef begin, end;
  find_real(p, copy, 1, copy->columns, &begin, &end);
  LLVMValueRef first_inner = pt_build_ceil_quotient(b, begin, p->lanes);
  LLVMValueRef end_inner = pt_build_max(b, pt_build_quotient(b, end, p->lanes), first_inner);
  move_inner_squares(p, first_inner, end_inner);

  /* The tile's slack has room for it. */
  LLVMValueRef padding = pt_build_offset(b, copy->target, pt_i32(b, pt_planes_bytes(p->layer)));
  pt_build_store(b, pt_i32(b, padding_word(p, p->type)), padding, PT_WORD_BYTES);
  LLVMValueRef inner = pt_build_sub(b, end_inner, first_inner);
  LLVMValueRef squares = pt_build_ceil_quotient(b, copy->columns, p->lanes);
  pt_loop border = pt_loop_begin(b, "border", pt_i32(b, 0), pt_build_sub(b, squares, inner), 1);
  LLVMValueRef skipped =
      LLVMBuildSelect(b->ir, pt_build_less(b, border.index, first_inner), pt_i32(b, 0), inner, "");
  move_border_square(p, pt_build_add(b, border.index, skipped), begin, end, padding);
  pt_loop_end(b, &border);
}

static void stage_from_input(const pt_frame *frame, passage p, const pt_window_copy *copy) {
  pt_builder *b = p.b;
  const pt_buffer *input = &frame->operands[PT_OPERAND_INPUT];
  LLVMValueRef top, bottom;
  find_real(&p, copy, 0, copy->rows, &top, &bottom);
  pad_rows(&p, pt_i32(b, 0), top);
  pad_rows(&p, bottom, copy->rows);
  p.type = p.layer->filters.input_type;
  p.row_bytes = input->layout.strides[1];
  p.pixel_bytes = input->layout.strides[2];
  p.source = pt_build_step(b, pt_buffer_address(b, input, copy->position), top, p.row_bytes);
  p.target = pt_build_step(b, p.target, top, pt_plane_row_bytes(p.layer));
  p.rows = pt_build_sub(b, bottom, top);
  pt_branch any = pt_if(b, pt_build_less(b, top, bottom));
  move_rows(&p, copy);
  pt_end_if(b, &any);
}

void pt_stage_planes(const pt_frame *frame, const pt_depthwise_layer *layer,
                     const pt_window_copy *copy) {
  passage in_place = {.b = frame->b,
                      .layer = layer,
                      .lanes = elements_in_word(layer),
                      .type = layer->block.element,
                      .source = copy->target,
                      .target = copy->target,
                      .rows = copy->rows,
                      .row_bytes = pt_plane_row_bytes(layer),
                      .pixel_bytes = PT_WORD_BYTES};
  if (reads_input(&layer->filters)) {
    stage_from_input(frame, in_place, copy);
    return;
  }
  pt_window_copy unpacked = *copy;
  unpacked.row_bytes = in_place.row_bytes;
  pt_stage_window(frame, &unpacked);
  move_inner_squares(&in_place, pt_i32(frame->b, 0),
                     pt_build_ceil_quotient(frame->b, copy->columns, in_place.lanes));
}
