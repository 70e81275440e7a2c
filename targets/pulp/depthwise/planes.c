/* Depthwise filters of any size, through dot products along the rows of one channel's plane. Words
 * stay aligned, and the weights move instead: a window that starts in the middle of a word takes
 * them shifted. For a row of five taps, a to e:
 *
 *   input      | x0 x1 x2 x3 | x4 x5 x6 x7 |
 *   output 0   | a  b  c  d  | e  0  0  0  |
 *   output 1   | 0  a  b  c  | d  e  0  0  |
 *   output 2   | 0  0  a  b  | c  d  e  0  |
 *
 * Only the words of weights that lie wholly inside the filter are stored: abcd and bcde.
 *
 * A row with an excess (excess.h) is multiplied a second time, after all rows. */
#include "pulp/depthwise/transpose.h"

#include "codegen/kernels/indexing.h"
#include "pulp/depthwise/depthwise.h"
#include "pulp/depthwise/taps.h"
#include "pulp/excess.h"
#include "support/arithmetic.h"

#include <stdlib.h>
#include <string.h>

enum { MOST_SUMS = 16 };
/* Beyond these, in columns, a row of taps would be too much straight code. */
enum { WIDEST_SPAN = 128, LONGEST_STRIDE = 8 };
/* A core's scratch, and the time to start on a channel. Both were chosen by trial. */
enum { TILE_BYTES = 1280, CHANNEL_CYCLES = 14 };

typedef struct {
  pt_filters filters;
  const pt_requantizer *requantizer;
  pt_type element;
  int lanes, channels; /* of a panel's input and output */
  int output_bytes;
  int rows, pixels;            /* of a step. Several rows only where each is all of the map's */
  int span;                    /* of a filter's row, in columns */
  bool is_stored[WIDEST_SPAN]; /* the word of weights that starts at this column */
  int excess_rows;             /* that each channel has room for */
  int64_t row_bytes, channel_bytes;
} plane_format;

static bool has_tap(const plane_format *format, int column) {
  return column >= 0 && column < format->span &&
         column % format->filters.node->conv.dilation[1] == 0;
}

/* Whether a word that starts at this column of the window has a tap in it, and is aligned in the
 * input for one of the pixels. */
static bool is_used(const plane_format *format, int start, int pixels) {
  bool any_tap = false, any_pixel = false;
  for (int lane = 0; lane < format->lanes; lane++)
    any_tap |= has_tap(format, start + lane);
  for (int p = 0; p < pixels; p++)
    any_pixel |= (p * format->filters.node->conv.stride[1] + start) % format->lanes == 0;
  return any_tap && any_pixel;
}

/* A word that sticks out of the window is a shifted copy of the nearest one that does not. */
static int stored_start(const plane_format *format, int start) {
  return (int)pt_clamp64(start, 0, pt_max64(format->span - format->lanes, 0));
}

static int64_t whole_weight(const pt_filters *filters, int64_t filter, int64_t index) {
  return pt_filter_weight(filters, filter, index).i;
}

/* Returns where the next row's go. */
static uint8_t *pack_row(const plane_format *format, int64_t channel, int64_t row,
                         int64_t (*weight)(const pt_filters *, int64_t, int64_t), uint8_t *taps) {
  const pt_filters *filters = &format->filters;
  for (int start = 0; start < format->span; start++) {
    if (!format->is_stored[start])
      continue;
    for (int lane = 0; lane < format->lanes; lane++) {
      int64_t tap = row * filters->width + (start + lane) / filters->node->conv.dilation[1];
      if (has_tap(format, start + lane))
        pt_pack_tap(filters, format->lanes, taps, lane, weight(filters, channel, tap));
    }
    taps += pt_taps_bytes(filters, format->lanes);
  }
  return taps;
}

/* Each row follows a word with its number, counted from 1. Unused room is all zeros. */
static void pack_excess_rows(const plane_format *format, int64_t channel, uint8_t *at) {
  const pt_filters *filters = &format->filters;
  for (int64_t row = pt_next_excess_row(filters, channel, 0); row < filters->height;
       row = pt_next_excess_row(filters, channel, row + 1)) {
    memcpy(at, &(int32_t){(int32_t)row + 1}, PT_WORD_BYTES);
    at = pack_row(format, channel, row, pt_weight_excess, at + PT_WORD_BYTES);
  }
}

/* A channel has its bias, if any, its requantization, its weights and then their excesses. */
static void pack(const pt_depthwise_layer *layer, int64_t first, int count, uint8_t *panel) {
  const plane_format *format = layer->block.detail;
  for (int c = 0; c < count; c++) {
    uint8_t *at = panel + c * format->channel_bytes;
    if (format->requantizer)
      at += pt_pack_channel(format->requantizer, first + c, at);
    for (int64_t row = 0; row < format->filters.height; row++)
      at =
          pack_row(format, first + c, row, format->excess_rows ? pt_weight_byte : whole_weight, at);
    if (format->excess_rows)
      pack_excess_rows(format, first + c, at);
  }
}

/* A loop of steps for one channel, along a row or down the tile. */
typedef struct {
  pt_asm a;
  const plane_format *format;
  int rows, pixels; /* of each step */
  bool goes_down;
  int64_t tile_row_bytes, output_row_bytes, output_pixel_bytes;
  pt_reg input, panel_data, output;
  pt_reg sums[MOST_SUMS];
} step_writer;

static void multiply_row(step_writer *w) {
  const plane_format *format = w->format;
  const int64_t *stride = format->filters.node->conv.stride;
  pt_reg words[MOST_SUMS][(MOST_SUMS * LONGEST_STRIDE + WIDEST_SPAN) / 2] = {0}, stored = 0;
  int loaded = -1, lane_bits = 32 / format->lanes;
  for (int start = 1 - format->lanes; start < format->span; start++) {
    int source = stored_start(format, start);
    if (source != loaded && format->is_stored[source])
      stored = pt_load_taps(&w->a, &format->filters, format->lanes, w->panel_data);
    loaded = source;
    if (!is_used(format, start, w->pixels))
      continue;
    pt_reg weights = stored;
    if (start != source)
      weights = pt_asm_with(&w->a, start < source ? PT_SLLI : PT_SRLI, stored,
                            abs(start - source) * lane_bits);
    for (int i = 0; i < w->rows * w->pixels; i++) {
      int64_t row = i / w->pixels, column = i % w->pixels * stride[1] + start;
      if (column % format->lanes != 0)
        continue;
      pt_reg *word = &words[row][column / format->lanes];
      if (!*word)
        *word = pt_asm_load(&w->a, PT_LW, w->input,
                            row * stride[0] * w->tile_row_bytes + column * PT_WORD_BYTES);
      w->sums[i] = pt_asm_dot(&w->a, w->sums[i], format->element, *word, weights);
    }
  }
}

/* The input pointer is past the last row of the filter, and rows are `apart`. */
static void add_excess_rows(step_writer *w, int64_t apart) {
  const plane_format *format = w->format;
  pt_asm *a = &w->a;
  int64_t bytes = format->excess_rows * (PT_WORD_BYTES + format->row_bytes);
  pt_asm_if_rarely(a, pt_asm_load_next(a, PT_LW, w->panel_data, bytes));
  pt_asm_advance(a, w->panel_data, -bytes);
  pt_reg input = w->input;
  if (format->excess_rows > 1)
    pt_asm_repeat(a, format->excess_rows);
  pt_reg row = pt_asm_load_next(a, PT_LW, w->panel_data, PT_WORD_BYTES);
  row = pt_asm_op(a, PT_MAX, pt_asm_with(a, PT_ADDI, row, -1), 0);
  pt_asm_advance(a, row, -format->filters.height);
  w->input = pt_asm_into(a, pt_asm_copy(a, 0, input), PT_MAC, row, pt_asm_constant(a, apart));
  multiply_row(w);
  w->input = input;
  if (format->excess_rows > 1)
    pt_asm_end_loop(a);
  pt_asm_end_if(a);
}

static void finish_step(step_writer *w) {
  const plane_format *format = w->format;
  pt_channel_registers constants = {0};
  if (format->requantizer)
    constants = pt_load_channel(&w->a, format->requantizer, w->panel_data, false);
  for (int i = 0; i < w->rows * w->pixels; i++) {
    pt_reg value = format->requantizer
                       ? pt_requantize(&w->a, format->requantizer, &constants, w->sums[i])
                       : w->sums[i];
    pt_asm_store_next(&w->a, pt_store_of(format->output_bytes), value, w->output,
                      w->output_pixel_bytes);
    if (w->goes_down && (i + 1) % w->pixels == 0)
      pt_asm_advance(&w->a, w->output, w->output_row_bytes - w->pixels * w->output_pixel_bytes);
  }
}

/* The pointer into the panel starts and ends at the weights. */
static void write_step(step_writer *w) {
  const plane_format *format = w->format;
  const pt_conv *conv = &format->filters.node->conv;
  pt_asm *a = &w->a;
  int64_t taps = format->filters.height,
          apart = taps > 1 ? w->tile_row_bytes * conv->dilation[0] : 0;
  int64_t constant_bytes = format->requantizer ? pt_pack_channel(format->requantizer, 0, NULL) : 0;
  pt_reg bias = format->requantizer && pt_has_bias(format->requantizer)
                    ? pt_asm_load(a, PT_LW, w->panel_data, -constant_bytes)
                    : 0;
  if (bias || taps > 1)
    for (int i = 0; i < w->rows * w->pixels; i++)
      w->sums[i] = i == 0 && bias ? bias : pt_asm_copy(a, 0, bias);
  if (taps > 1)
    pt_asm_repeat(a, taps);
  multiply_row(w);
  pt_asm_advance(a, w->input, apart);
  if (taps > 1)
    pt_asm_end_loop(a);
  if (format->excess_rows)
    add_excess_rows(w, apart);
  int64_t next = w->goes_down ? w->rows * conv->stride[0] * w->tile_row_bytes
                              : w->pixels * conv->stride[1] * PT_WORD_BYTES;
  pt_asm_advance(a, w->input, next - taps * apart);
  pt_asm_advance(a, w->panel_data, (bias ? PT_WORD_BYTES : 0) - format->channel_bytes);
  finish_step(w);
}

static pt_asm write_steps(step_writer w, LLVMValueRef input, LLVMValueRef weights,
                          LLVMValueRef output, LLVMValueRef count) {
  w.a.ctx = w.format->filters.node->output->graph->ctx;
  w.input = pt_asm_argument_of(&w.a, input);
  w.panel_data = pt_asm_argument_of(&w.a, weights);
  w.output = pt_asm_argument_of(&w.a, output);
  pt_asm_loop(&w.a, pt_asm_argument_of(&w.a, count));
  write_step(&w);
  pt_asm_end_loop(&w.a);
  return w.a;
}

/* `count` steps from the call's `row` on, for each of its channels. */
static void emit_steps(const pt_depthwise_call *call, step_writer w, LLVMValueRef row,
                       LLVMValueRef count) {
  const plane_format *format = w.format;
  pt_builder *b = call->frame->b;
  const int64_t *stride = format->filters.node->conv.stride;
  LLVMValueRef input =
      pt_build_step(b, pt_build_step(b, call->tile, call->column, stride[1] * PT_WORD_BYTES), row,
                    stride[0] * w.tile_row_bytes);
  LLVMValueRef output = pt_build_step(b, call->output, row, call->output_row_bytes);
  LLVMValueRef weights = pt_build_offset(
      b, call->panel_data,
      pt_i32(b, format->requantizer ? pt_pack_channel(format->requantizer, 0, NULL) : 0));
  pt_branch any = pt_if(b, pt_build_less(b, pt_i32(b, 0), count));
  pt_loop c = pt_loop_begin(b, "channel", pt_i32(b, 0), pt_i32(b, call->channels), 1);
  LLVMValueRef plane = pt_build_quotient(b, c.index, pt_group_filters(&format->filters));
  pt_asm a = write_steps(w, pt_build_step(b, input, plane, PT_WORD_BYTES),
                         pt_build_step(b, weights, c.index, format->channel_bytes),
                         pt_build_step(b, output, c.index, format->output_bytes), count);
  pt_asm_emit(&a, b);
  pt_loop_end(b, &c);
  pt_end_if(b, &any);
}

static void emit(const pt_depthwise_call *call) {
  const plane_format *format = call->layer->block.detail;
  pt_builder *b = call->frame->b;
  step_writer w = {.format = format,
                   .rows = format->rows,
                   .pixels = call->pixels,
                   .goes_down =
                       call->layer->columns < 2 * format->pixels || call->pixels < format->pixels,
                   .tile_row_bytes = pt_plane_row_bytes(call->layer),
                   .output_row_bytes = call->output_row_bytes,
                   .output_pixel_bytes = call->output_pixel_bytes};
  if (!w.goes_down) {
    pt_loop y = pt_loop_begin(b, "row", pt_i32(b, 0), call->rows, 1);
    emit_steps(call, w, y.index, call->steps);
    pt_loop_end(b, &y);
    return;
  }
  LLVMValueRef steps = call->rows, rest = pt_build_digit(b, &steps, format->rows);
  emit_steps(call, w, pt_i32(b, 0), steps);
  w.rows = 1;
  if (format->rows > 1)
    emit_steps(call, w, pt_build_sub(b, call->rows, rest), rest);
}

/* For one row of all of a panel's channels. 0 if the registers do not suffice. */
static int64_t step_cycles(const plane_format *format) {
  enum { FAR = 4096 /* no immediate holds it, so this stride takes a register, as any might */ };
  step_writer w = {.format = format,
                   .rows = format->rows,
                   .pixels = format->pixels,
                   .goes_down = true,
                   .output_pixel_bytes = FAR};
  pt_asm a = write_steps(w, NULL, NULL, NULL, NULL);
  return pt_asm_try(&a, (int64_t[]){1}) * format->channels / format->rows;
}

static void lay_out_channel(plane_format *format) {
  for (int start = 1 - format->lanes; start < format->span; start++)
    format->is_stored[stored_start(format, start)] |= is_used(format, start, format->pixels);
  for (int start = 0; start < format->span; start++)
    if (format->is_stored[start])
      format->row_bytes += pt_taps_bytes(&format->filters, format->lanes);
  format->channel_bytes =
      (format->requantizer ? pt_pack_channel(format->requantizer, 0, NULL) : 0) +
      format->filters.height * format->row_bytes +
      format->excess_rows * (PT_WORD_BYTES + format->row_bytes);
}

/* The most that a channel has, or 0 where half words are the better: those take about half as many
 * products again. */
static int excess_rows_of(const pt_filters *filters) {
  if (!pt_can_split_weights(filters))
    return 0;
  int64_t most = 0, with_any = 0;
  for (int64_t channel = 0; channel < filters->count; channel++) {
    int64_t rows = 0;
    for (int64_t row = pt_next_excess_row(filters, channel, 0); row < filters->height;
         row = pt_next_excess_row(filters, channel, row + 1))
      rows++;
    most = pt_max64(most, rows);
    with_any += rows > 0;
  }
  return 2 * most * with_any <= filters->count * filters->height ? (int)most : 0;
}

/* With steps of that many pixels, and of as many rows as fit. */
static pt_depthwise_block block_for(const pt_machine *machine, plane_format *format, int pixels) {
  const pt_node *node = format->filters.node;
  const int64_t *dims = node->output->shape.dims;
  format->pixels = pixels;
  lay_out_channel(format);
  bool joins_rows = pixels == dims[2] && machine->optimization == PT_OPTIMIZE_SPEED;
  format->rows = joins_rows ? (int)pt_min64(MOST_SUMS / pixels, dims[1]) : 1;
  int64_t cycles = step_cycles(format);
  while (!cycles && format->rows > 1) {
    format->rows--;
    cycles = step_cycles(format);
  }
  return (pt_depthwise_block){.name = "depthwise planes",
                              .pixels = pixels,
                              .channels = format->channels,
                              .element = format->element,
                              .panel_bytes = format->channels * format->channel_bytes,
                              .tile_bytes = TILE_BYTES,
                              .call_cycles = format->channels * CHANNEL_CYCLES,
                              .step_cycles = cycles,
                              .rule = format->output_bytes == PT_WORD_BYTES
                                          ? pt_rule_left(node, format->requantizer)
                                          : NULL,
                              .stores_sums = format->output_bytes == PT_WORD_BYTES,
                              .steps_once = pixels * node->conv.stride[1] % format->lanes != 0,
                              .pack = pack,
                              .staged_bytes = pt_planes_bytes,
                              .stage_cycles = pt_planes_cycles,
                              .stage = pt_stage_planes,
                              .emit = emit};
}

pt_kernel *pt_depthwise_planes(const pt_machine *machine, const pt_filters *filters,
                               const pt_requantizer *requantizer) {
  const pt_node *node = filters->node;
  int64_t span = (filters->width - 1) * node->conv.dilation[1] + 1;
  if (span > WIDEST_SPAN || node->conv.stride[1] > LONGEST_STRIDE)
    return NULL;
  /* Sums over several rows start as copies anyway, so a bias is free. */
  const pt_requantizer *clamping_first =
      requantizer && filters->height > 1 && pt_clamps_in_two_steps(requantizer)
          ? pt_with_shared_constants(requantizer)
          : NULL;
  if (clamping_first)
    requantizer = clamping_first;
  plane_format common = {.filters = *filters,
                         .requantizer = requantizer,
                         .excess_rows = excess_rows_of(filters),
                         .output_bytes = node->output->packed_bits ? PT_WORD_BYTES
                                                                   : pt_stored_bytes(requantizer),
                         .span = (int)span};
  common.element = common.excess_rows ? filters->input_type : pt_dot_element(filters);
  common.lanes = PT_WORD_BYTES / pt_type_bytes(common.element);
  common.channels = common.lanes * (int)pt_group_filters(filters);
  plane_format *chosen = PT_NEW(node->output->graph->ctx, plane_format);
  pt_depthwise_block best = {0};
  int64_t least = INT64_MAX, width = node->output->shape.dims[2];
  for (int pixels = (int)pt_min64(MOST_SUMS, width); pixels > 0; pixels--) {
    bool divides_evenly = pixels == pt_even_part(width, pixels);
    if (!divides_evenly && pixels % common.lanes != 0)
      continue;
    plane_format format = common;
    pt_depthwise_block block = block_for(machine, &format, pixels);
    int64_t cost = block.step_cycles ? pt_depthwise_cost(machine, filters, &block) : INT64_MAX;
    if (cost < least) {
      least = cost;
      best = block;
      *chosen = format;
    }
    if (pixels <= best.pixels / 2)
      break;
  }
  best.detail = chosen;
  return best.pixels ? pt_depthwise_kernel(machine, filters, &best) : NULL;
}
