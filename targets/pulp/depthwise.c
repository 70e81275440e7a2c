/* Depthwise filters of any size, through dot products along the rows of one channel.
 *
 * A staged tile holds a word for each pixel. Transposing each square of it in place turns that into
 * a word for each channel, of neighbouring columns. Words stay aligned, and the weights move
 * instead: a window that starts in the middle of a word takes them shifted. */
#include "codegen/kernels/depthwise.h"

#include "codegen/kernels/skeleton.h"
#include "pulp/kernels.h"
#include "support/arithmetic.h"

#include <stdlib.h>
#include <string.h>

enum { PIXELS = 8, WORD = 4, WIDEST_SPAN = 128, LONGEST_STRIDE = 8, TILE_BYTES = 1280 };

typedef struct {
  pt_filters filters;
  const pt_requantizer *q;
  pt_type element;
  int lanes;
  int span;                    /* of a filter's row, in columns */
  bool is_stored[WIDEST_SPAN]; /* the word of weights that starts at this column */
  int64_t channel_bytes;
} format;

static bool has_tap(const format *f, int column) {
  return column >= 0 && column < f->span && column % f->filters.node->conv.dilation[1] == 0;
}

/* Whether a word that starts at this column of the window has a tap in it, and is aligned in the
 * input for one of the pixels. */
static bool is_used(const format *f, int start, int pixels) {
  bool any_tap = false, any_pixel = false;
  for (int lane = 0; lane < f->lanes; lane++)
    any_tap |= has_tap(f, start + lane);
  for (int p = 0; p < pixels; p++)
    any_pixel |= (p * f->filters.node->conv.stride[1] + start) % f->lanes == 0;
  return any_tap && any_pixel;
}

/* A word that sticks out of the window is a shifted copy of the nearest one that does not. */
static int stored_start(const format *f, int start) {
  return (int)pt_clamp64(start, 0, pt_max64(f->span - f->lanes, 0));
}

static void pack(const pt_depthwise_layer *layer, int64_t first, int count, uint8_t *panel) {
  const format *f = layer->block.detail;
  int lane_bits = 32 / f->lanes;
  for (int c = 0; c < count; c++) {
    uint8_t *at = panel + c * f->channel_bytes;
    if (f->q && f->q->clamps_first) {
      memcpy(at, &f->q->channels[first + c].bias, WORD);
      at += WORD;
    }
    for (int64_t row = 0; row < f->filters.height; row++)
      for (int start = 0; start < f->span; at += f->is_stored[start++] ? WORD : 0)
        for (int lane = 0; lane < f->lanes && f->is_stored[start]; lane++) {
          int64_t tap = row * f->filters.width + (start + lane) / f->filters.node->conv.dilation[1];
          if (has_tap(f, start + lane))
            pt_pack_bits(at, lane * lane_bits, lane_bits,
                         pt_filter_weight(&f->filters, first + c, tap).i);
        }
    int32_t words[PT_MAX_REQUANTIZER_WORDS];
    if (f->q)
      memcpy(at, words, (size_t)pt_requantizer_words(f->q, first + c, false, words) * WORD);
  }
}

static int64_t row_bytes(const pt_depthwise_layer *layer) {
  const format *f = layer->block.detail;
  return pt_round_up64(layer->input_columns, f->lanes) * WORD;
}

static int64_t staged_bytes(const pt_depthwise_layer *layer) {
  return layer->input_rows * row_bytes(layer);
}

static void stage(const pt_frame *frame, const pt_depthwise_layer *layer,
                  const pt_window_copy *copy) {
  const format *f = layer->block.detail;
  pt_window_copy padded = *copy;
  padded.row_bytes = row_bytes(layer);
  pt_stage_window(frame, &padded);

  pt_asm a = {.ctx = frame->b->ctx};
  pt_reg tile = pt_asm_argument_of(&a, copy->target), words[WORD];
  int64_t squares = padded.row_bytes / WORD / f->lanes;
  pt_asm_loop(&a, pt_asm_argument_of(&a, pt_build_affine(frame->b, copy->rows, squares, 0)));
  for (int i = 0; i < f->lanes; i++)
    words[i] = pt_asm_load(&a, PT_LW, tile, i * WORD);
  pt_asm_transpose(&a, words, f->lanes);
  for (int i = 0; i < f->lanes; i++)
    pt_asm_store_next(&a, PT_SW, words[i], tile, WORD);
  pt_asm_end_loop(&a);
  pt_asm_emit(&a, frame->b);
}

static void multiply_row(pt_asm *a, const format *f, int pixels, pt_reg input, pt_reg stream,
                         pt_reg *sums) {
  pt_reg words[(PIXELS * LONGEST_STRIDE + WIDEST_SPAN) / 2] = {0}, stored = 0;
  int loaded = -1, lane_bits = 32 / f->lanes;
  for (int start = 1 - f->lanes; start < f->span; start++) {
    int source = stored_start(f, start);
    if (source != loaded && f->is_stored[source])
      stored = pt_asm_load_next(a, PT_LW, stream, WORD);
    loaded = source;
    if (!is_used(f, start, pixels))
      continue;
    pt_reg weights = start == source ? stored
                                     : pt_asm_with(a, start < source ? PT_SLLI : PT_SRLI, stored,
                                                   abs(start - source) * lane_bits);
    for (int p = 0; p < pixels; p++) {
      int64_t column = p * f->filters.node->conv.stride[1] + start, word = column / f->lanes;
      if (column % f->lanes != 0)
        continue;
      if (!words[word])
        words[word] = pt_asm_load(a, PT_LW, input, column * WORD);
      sums[p] = pt_asm_dot(a, sums[p], f->element, words[word], weights);
    }
  }
}

/* Some pixels of one channel. The pointers move on to the next ones. */
static void write_step(pt_asm *a, const format *f, int pixels, int64_t tile_row_bytes,
                       int64_t output_pixel_bytes, const pt_reg pointers[3]) {
  const pt_conv *conv = &f->filters.node->conv;
  pt_reg input = pointers[0], stream = pt_asm_copy(a, 0, pointers[1]), sums[PIXELS] = {0};
  int64_t rows = f->filters.height, apart = tile_row_bytes * conv->dilation[0];
  pt_reg bias = f->q && f->q->clamps_first ? pt_asm_load_next(a, PT_LW, stream, WORD) : 0;
  for (int p = 0; p < pixels && (bias || rows > 1); p++)
    sums[p] = pt_asm_copy(a, 0, bias);
  if (rows > 1)
    pt_asm_repeat(a, rows);
  multiply_row(a, f, pixels, input, stream, sums);
  if (rows > 1) {
    pt_asm_advance(a, input, apart);
    pt_asm_end_loop(a);
  }
  pt_asm_advance(a, input, pixels * conv->stride[1] * WORD - (rows > 1 ? rows * apart : 0));
  pt_channel_registers constants = {0};
  if (f->q)
    constants = pt_load_channel(a, f->q, stream, false);
  for (int p = 0; p < pixels; p++)
    pt_asm_store_next(a, f->q ? PT_SB : PT_SW,
                      f->q ? pt_requantize(a, f->q, &constants, sums[p]) : sums[p], pointers[2],
                      output_pixel_bytes);
}

static void emit(const pt_depthwise_call *call) {
  const format *f = call->layer->block.detail;
  pt_builder *b = call->frame->b;
  int64_t tile_row_bytes = row_bytes(call->layer);
  pt_loop c = pt_loop_begin(b, "channel", pt_i32(b, 0), pt_i32(b, call->channels), 1);
  pt_loop y = pt_loop_begin(b, "row", pt_i32(b, 0), call->rows, 1);
  const int64_t *stride = f->filters.node->conv.stride;
  LLVMValueRef input = pt_build_step(b, call->tile, call->column, stride[1] * WORD);
  input =
      pt_build_step(b, pt_build_step(b, input, c.index, WORD), y.index, stride[0] * tile_row_bytes);
  LLVMValueRef output = pt_build_step(b, call->output, c.index, f->q ? 1 : WORD);
  pt_asm a = {.ctx = b->ctx};
  pt_reg pointers[3];
  pointers[0] = pt_asm_argument_of(&a, input);
  pointers[1] = pt_asm_argument_of(&a, pt_build_step(b, call->stream, c.index, f->channel_bytes));
  pointers[2] = pt_asm_argument_of(&a, pt_build_step(b, output, y.index, call->output_row_bytes));
  pt_asm_loop(&a, pt_asm_argument_of(&a, call->steps));
  write_step(&a, f, call->pixels, tile_row_bytes, call->output_pixel_bytes, pointers);
  pt_asm_end_loop(&a);
  pt_asm_emit(&a, b);
  pt_loop_end(b, &y);
  pt_loop_end(b, &c);
}

/* For all of a panel's channels, with the transposition. 0 if the registers do not suffice. */
static int64_t step_cycles(const format *f) {
  enum { ROW_CYCLES = 12, FAR = 4096, SQUARE_CYCLES_PER_LANE = 5 };
  const pt_node *node = f->filters.node;
  pt_asm a = {.ctx = node->output->graph->ctx};
  pt_reg pointers[3];
  for (int i = 0; i < 3; i++)
    pointers[i] = pt_asm_argument_of(&a, NULL);
  pt_asm_loop(&a, pt_asm_argument_of(&a, NULL));
  write_step(&a, f, (int)pt_min64(PIXELS, node->output->shape.dims[2]), 0, FAR, pointers);
  pt_asm_end_loop(&a);
  int64_t cycles = pt_asm_finish(&a) ? pt_asm_cycles(&a, (int64_t[]){1}) : 0;
  pt_asm_free(&a);
  int64_t columns = (PIXELS * node->conv.stride[1] + f->span / 2) * node->conv.stride[0];
  return cycles ? (cycles + ROW_CYCLES) * f->lanes + columns * SQUARE_CYCLES_PER_LANE : 0;
}

pt_kernel *pt_pulp_depthwise(const pt_machine *machine, const pt_filters *filters,
                             const pt_requantizer *q) {
  enum { CALL_CYCLES = 50 };
  const pt_conv *conv = &filters->node->conv;
  int64_t span = (filters->width - 1) * conv->dilation[1] + 1;
  if (span > WIDEST_SPAN || conv->stride[1] > LONGEST_STRIDE)
    return NULL;
  format *f = PT_NEW(filters->node->output->graph->ctx, format);
  *f = (format){.filters = *filters, .q = q, .element = pt_dot_element(filters), .span = (int)span};
  f->lanes = WORD / pt_type_bytes(f->element);
  for (int start = 1 - f->lanes; start < f->span; start++)
    f->is_stored[stored_start(f, start)] |= is_used(f, start, PIXELS);
  for (int start = 0; start < f->span; start++)
    f->channel_bytes += f->is_stored[start] * filters->height * WORD;
  if (q)
    f->channel_bytes += (q->clamps_first + pt_requantizer_words(q, 0, false, NULL)) * WORD;
  pt_depthwise_block block = {.name = "depthwise planes",
                              .pixels = PIXELS,
                              .channels = f->lanes,
                              .element = f->element,
                              .panel_bytes = f->lanes * f->channel_bytes,
                              .tile_bytes = TILE_BYTES,
                              .call_cycles = CALL_CYCLES,
                              .step_cycles = step_cycles(f),
                              .stores_sums = !q,
                              .pack = pack,
                              .staged_bytes = staged_bytes,
                              .stage = stage,
                              .emit = emit,
                              .detail = f};
  return block.step_cycles ? pt_depthwise_kernel(machine, filters, &block) : NULL;
}
