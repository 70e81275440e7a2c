/* Tiles start at known columns, so each has its padding in known places. Neighbours that have it in
 * the same places share a loop over their rows: most layers have a left, a middle and a right one.
 */
#include "cortex-m/paired_tile.h"

#include "codegen/kernels/blocks/arithmetic.h"
#include "codegen/kernels/indexing.h"
#include "codegen/kernels/skeleton.h"
#include "cortex-m/smlad.h"
#include "cortex-m/thumb.h"
#include "support/arithmetic.h"

enum { HELD_PAIRS = 3, STRAIGHT_PAIRS = 8 };
enum { TILE_CYCLES = 30, ROW_CYCLES = 7, PAIR_CYCLES = 13 };

int64_t pt_paired_row_bytes(const pt_depthwise_layer *layer) {
  return pt_ceil_div64(layer->input_columns, 2) * PT_PAIR_BYTES;
}

int64_t pt_paired_tile_bytes(const pt_depthwise_layer *layer) {
  if (layer->block.is_vertical)
    return pt_ceil_div64(layer->input_rows, 2) * PT_PAIR_BYTES;
  return layer->input_rows * pt_paired_row_bytes(layer);
}

int64_t pt_paired_tile_cycles(const pt_depthwise_layer *layer, int64_t rows, int64_t columns) {
  if (layer->block.is_vertical)
    return 2 * TILE_CYCLES + pt_ceil_div64(rows, 2) * (ROW_CYCLES + PAIR_CYCLES);
  return TILE_CYCLES + rows * (ROW_CYCLES + pt_ceil_div64(columns, 2) * PAIR_CYCLES);
}

/* Of a tile's columns, those from `first` to `end` lie in the input. */
typedef struct {
  int64_t first, end, count;
} tile_columns;

typedef struct {
  pt_builder *b;
  const pt_depthwise_layer *layer;
  const pt_window_copy *copy;
  const pt_buffer *input;
  pt_window_part rows;
} tile_staging;

/* The pad value in each lane of `bits`. */
static LLVMValueRef padding(const tile_staging *s, int bits) {
  uint32_t mask = (UINT32_C(1) << bits) - 1;
  uint32_t lane = (uint32_t)s->layer->filters.node->conv.pad_value & mask;
  return pt_i32(s->b, (int32_t)(lane * (UINT32_MAX / mask)));
}

static void store_padding(const tile_staging *s, LLVMValueRef target) {
  for (int c = 0; c < PT_PAIRED_CHANNELS; c++)
    pt_store_word(s->b, padding(s, 16), pt_build_past(s->b, target, c * PT_WORD_BYTES));
}

static void store_pair(const tile_staging *s, LLVMValueRef *pixels, LLVMValueRef target) {
  pt_builder *b = s->b;
  if (LLVMIsConstant(pixels[0]) && LLVMIsConstant(pixels[1])) {
    store_padding(s, target);
    return;
  }
  LLVMValueRef halves[] = {pt_thumb_on_words(b, "pkhbt\t$0, $1, $2, lsl #16", "=r,r,r", pixels, 2),
                           pt_thumb_on_words(b, "pkhtb\t$0, $2, $1, asr #16", "=r,r,r", pixels, 2)};
  for (int c = 0; c < PT_PAIRED_CHANNELS; c++)
    pt_store_word(b, pt_widen_pair(b, s->copy->element, halves[c / 2], c % 2),
                  pt_build_past(b, target, c * PT_WORD_BYTES));
}

/* Pairs `first` to `end` of a row, in straight code. */
static void copy_pairs(const tile_staging *s, tile_columns columns, LLVMValueRef source,
                       LLVMValueRef target, int64_t first, int64_t end) {
  pt_builder *b = s->b;
  for (; first < end; first += HELD_PAIRS) {
    int count = (int)pt_min64(HELD_PAIRS, end - first);
    LLVMValueRef pixels[2 * HELD_PAIRS];
    for (int i = 0; i < 2 * count; i++) {
      int64_t column = 2 * first + i;
      pixels[i] = padding(s, 8);
      if (column >= columns.first && column < columns.end)
        pixels[i] = pt_build_load(
            b, b->i32, pt_build_past(b, source, column * s->input->layout.strides[2]), 1);
    }
    pt_gather_words(b, pixels, 2 * count);
    for (int i = 0; i < count; i++)
      store_pair(s, &pixels[2 * i], pt_build_past(b, target, (first + i) * PT_PAIR_BYTES));
  }
}

/* Without the pins, LLVM would keep a pointer for each load and store. */
static void copy_row(const tile_staging *s, tile_columns columns, LLVMValueRef source,
                     LLVMValueRef target) {
  pt_builder *b = s->b;
  int64_t pairs = pt_ceil_div64(columns.count, 2), first = pt_ceil_div64(columns.first, 2);
  bool is_small = b->machine->optimization == PT_OPTIMIZE_SIZE;
  int64_t step = is_small ? 1 : HELD_PAIRS, looped = (columns.end / 2 - first) / step * step;
  if (looped < 2 * step || (pairs <= STRAIGHT_PAIRS && !is_small)) {
    copy_pairs(s, columns, source, target, 0, pairs);
    return;
  }
  copy_pairs(s, columns, source, target, 0, first);
  pt_loop pair = pt_loop_begin(b, "pair", pt_i32(b, first), pt_i32(b, first + looped), step);
  LLVMValueRef from = pt_build_step(b, source, pair.index, 2 * s->input->layout.strides[2]);
  LLVMValueRef to = pt_build_step(b, target, pair.index, PT_PAIR_BYTES);
  copy_pairs(s, (tile_columns){.end = 2 * step}, pt_build_pin(b, from, "r"),
             pt_build_pin(b, to, "r"), 0, step);
  pt_loop_end(b, &pair);
  copy_pairs(s, columns, source, target, first + looped, pairs);
}

static void copy_rows(const tile_staging *s, tile_columns columns) {
  pt_builder *b = s->b;
  int64_t source_bytes = s->input->layout.strides[1], target_bytes = pt_paired_row_bytes(s->layer);
  LLVMValueRef corner = pt_buffer_address(b, s->input, s->copy->position);
  pt_local sources = pt_local_create(b, pt_build_step(b, corner, s->rows.first, source_bytes));
  pt_local targets =
      pt_local_create(b, pt_build_step(b, s->copy->target, s->rows.first, target_bytes));
  pt_loop row = pt_loop_begin(b, "pair_row", s->rows.first, s->rows.end, 1);
  LLVMValueRef source = pt_build_pin(b, pt_local_get(b, sources), "r");
  LLVMValueRef target = pt_build_pin(b, pt_local_get(b, targets), "r");
  copy_row(s, columns, source, target);
  pt_local_set(b, sources, pt_build_past(b, source, source_bytes));
  pt_local_set(b, targets, pt_build_past(b, target, target_bytes));
  pt_loop_end(b, &row);
}

static void pad_rows(const tile_staging *s, LLVMValueRef first, LLVMValueRef end) {
  pt_builder *b = s->b;
  int64_t row_bytes = pt_paired_row_bytes(s->layer);
  pt_loop at = pt_loop_begin(b, "pad", pt_build_affine(b, first, row_bytes, 0),
                             pt_build_affine(b, end, row_bytes, 0), PT_PAIR_BYTES);
  store_padding(s, pt_build_pin(b, pt_build_offset(b, s->copy->target, at.index), "r"));
  pt_loop_end(b, &at);
}

/* The first input column of the tile that starts at output `column`. */
static int64_t start_of(const pt_depthwise_layer *layer, int64_t column) {
  const pt_conv *conv = &layer->filters.node->conv;
  return column * conv->stride[1] - conv->pad[1];
}

static tile_columns columns_of(const pt_depthwise_layer *layer, int64_t column) {
  const pt_node *node = layer->filters.node;
  int64_t missing = pt_max64(column + layer->columns - node->output->shape.dims[2], 0);
  int64_t count = layer->input_columns - missing * node->conv.stride[1];
  int64_t start = start_of(layer, column);
  return (tile_columns){.first = pt_clamp64(-start, 0, count),
                        .end = pt_clamp64(node->input->shape.dims[2] - start, 0, count),
                        .count = count};
}

static bool are_alike(tile_columns x, tile_columns y) {
  return x.first == y.first && x.end == y.end && x.count == y.count;
}

/* For any tile from output `column` on. */
static void copy_tile(const tile_staging *s, int64_t column) {
  const pt_depthwise_layer *layer = s->layer;
  int64_t width = layer->filters.node->output->shape.dims[2];
  tile_columns columns = columns_of(layer, column);
  while (column < width && are_alike(columns, columns_of(layer, column)))
    column += layer->columns;
  if (column >= width) {
    copy_rows(s, columns);
    return;
  }
  pt_builder *b = s->b;
  pt_branch is_alike =
      pt_if(b, pt_build_less(b, s->copy->position[2], pt_i32(b, start_of(layer, column))));
  copy_rows(s, columns);
  pt_else(b, &is_alike);
  copy_tile(s, column);
  pt_end_if(b, &is_alike);
}

/* Of a single column. `padding_pixel` is NULL if all rows of those pairs lie in the input. */
static void pair_rows(const tile_staging *s, LLVMValueRef first, LLVMValueRef end,
                      LLVMValueRef padding_pixel) {
  pt_builder *b = s->b;
  int64_t row_bytes = s->input->layout.strides[1];
  LLVMValueRef top = pt_buffer_address(b, s->input, s->copy->position);
  pt_loop pair = pt_loop_begin(b, "pair", first, end, 1);
  LLVMValueRef source = pt_build_pin(b, pt_build_step(b, top, pair.index, 2 * row_bytes), "r");
  LLVMValueRef pixels[2];
  for (int i = 0; i < 2; i++) {
    LLVMValueRef address = pt_build_past(b, source, i * row_bytes);
    if (padding_pixel) {
      LLVMValueRef row = pt_build_sub(b, pt_build_affine(b, pair.index, 2, i), s->rows.first);
      LLVMValueRef is_inside =
          LLVMBuildICmp(b->ir, LLVMIntULT, row, pt_build_sub(b, s->rows.end, s->rows.first), "");
      address = LLVMBuildSelect(b->ir, is_inside, address, padding_pixel, "");
    }
    pixels[i] = pt_build_load(b, b->i32, address, 1);
  }
  store_pair(s, pixels,
             pt_build_pin(b, pt_build_step(b, s->copy->target, pair.index, PT_PAIR_BYTES), "r"));
  pt_loop_end(b, &pair);
}

/* The pixel of padding lies in the slack behind the tile. */
static void copy_column(const tile_staging *s) {
  pt_builder *b = s->b;
  LLVMValueRef padding_pixel = pt_build_past(b, s->copy->target, pt_paired_tile_bytes(s->layer));
  pt_store_word(b, padding(s, 8), padding_pixel);
  LLVMValueRef first = pt_build_ceil_quotient(b, s->rows.first, 2);
  LLVMValueRef end = pt_build_max(b, first, pt_build_quotient(b, s->rows.end, 2));
  pair_rows(s, pt_i32(b, 0), first, padding_pixel);
  pair_rows(s, first, end, NULL);
  pair_rows(s, end, pt_build_ceil_quotient(b, s->copy->rows, 2), padding_pixel);
}

void pt_stage_paired_tile(const pt_frame *frame, const pt_depthwise_layer *layer,
                          const pt_window_copy *copy) {
  tile_staging s = {.b = frame->b,
                    .layer = layer,
                    .copy = copy,
                    .input = &frame->operands[PT_OPERAND_INPUT],
                    .rows = pt_clip_window(frame, copy, 0)};
  if (layer->block.is_vertical) {
    copy_column(&s);
    return;
  }
  if (pt_padding_before(layer->filters.node, 0) > 0)
    pad_rows(&s, pt_i32(s.b, 0), s.rows.first);
  if (pt_padding_after(layer->filters.node, 0) > 0)
    pad_rows(&s, s.rows.end, copy->rows);
  copy_tile(&s, 0);
}
