/* The depthwise block: a few neighbouring pixels of one channel, which with their rule fit a core's
 * own instruction cache. A round of its loop takes one row of the filter. It holds a few taps and
 * slides along the input, as the portable block does. A panel is its channels' filters alone. */
#include "codegen/kernels/depthwise.h"

#include "codegen/kernels/finish.h"
#include "codegen/kernels/indexing.h"
#include "pulp/asm/instruction.h"
#include "pulp/floats/floats.h"
#include "pulp/floats/loop.h"
#include "support/arithmetic.h"
#include "target/cost.h"

#include <math.h>

enum { FLOAT_BYTES = 4, PANEL_CHANNELS = 4, HELD_TAPS = 3, MOST_PIXELS = 8, FEW_PIXELS = 4 };
enum {
  ROUND_PRODUCTS = 48, /* at most */
  TILE_BYTES = 1152,   /* as for the portable block */
  STEP_CYCLES = 15,    /* beside the loop and the rule */
};

static void pack(const pt_depthwise_layer *layer, int64_t first, int count, uint8_t *panel) {
  int64_t taps = pt_filter_size(&layer->filters);
  for (int channel = 0; channel < count; channel++)
    for (int64_t tap = 0; tap < taps; tap++)
      pt_scalar_write(PT_F32, panel, channel * taps + tap,
                      pt_filter_weight(&layer->filters, first + channel, tap));
}

enum { WEIGHTS, INPUT };

/* The products with the taps from `first` to `end` of a row, column by column. */
static void slide(pt_float_loop *loop, const pt_depthwise_call *call, int64_t first, int64_t end) {
  const pt_conv *conv = &call->layer->filters.node->conv;
  int64_t last = (call->pixels - 1) * conv->stride[1] + (end - 1) * conv->dilation[1];
  for (int64_t column = 0; column <= last; column++)
    for (int64_t tap = first; tap < end; tap++) {
      int64_t start = column - tap * conv->dilation[1], pixel = start / conv->stride[1];
      if (start < 0 || start % conv->stride[1] != 0 || pixel >= call->pixels)
        continue;
      pt_float_place input = {.stream = INPUT, .offset = column * call->tile_pixel_bytes};
      pt_float_place weight = {.stream = WEIGHTS, .offset = tap * FLOAT_BYTES};
      PT_PUSH(call->frame->b->ctx, loop->products,
              (pt_float_product){.sum = (int)pixel, .factors = {input, weight}});
    }
}

static void multiply(const pt_depthwise_call *call, LLVMValueRef input, LLVMValueRef weights,
                     LLVMValueRef *sums) {
  const pt_filters *filters = &call->layer->filters;
  pt_float_loop loop = {
      .streams = {[WEIGHTS] = {.start = weights, .round_bytes = filters->width * FLOAT_BYTES},
                  [INPUT] = {.start = input,
                             .round_bytes =
                                 filters->node->conv.dilation[0] * call->tile_row_bytes}},
      .rounds = filters->height};
  for (int64_t tap = 0; tap < filters->width; tap += HELD_TAPS)
    slide(&loop, call, tap, pt_min64(tap + HELD_TAPS, filters->width));
  pt_emit_float_loop(call->frame->b, &loop, sums, call->pixels);
}

static void emit_step(const pt_depthwise_call *call, LLVMValueRef row, LLVMValueRef column,
                      LLVMValueRef channel) {
  pt_builder *b = call->frame->b;
  const pt_filters *filters = &call->layer->filters;
  const pt_node *node = filters->node;
  LLVMValueRef input =
      pt_build_step(b, call->tile, row, node->conv.stride[0] * call->tile_row_bytes);
  input = pt_build_step(b, input, pt_build_add(b, call->column, column),
                        node->conv.stride[1] * call->tile_pixel_bytes);
  LLVMValueRef sums[MOST_PIXELS] = {0};
  multiply(call, pt_build_step(b, input, channel, FLOAT_BYTES),
           pt_build_step(b, call->panel_data, channel, pt_filter_size(filters) * FLOAT_BYTES),
           sums);
  LLVMValueRef output = pt_build_step(b, call->output, row, call->output_row_bytes);
  output = pt_build_step(b, output, column, call->output_pixel_bytes);
  output = pt_build_step(b, output, channel, pt_type_bytes(node->output->type));
  for (int pixel = 0; pixel < call->pixels; pixel++) {
    LLVMValueRef position[] = {
        call->position[0], pt_build_add(b, call->position[1], row),
        pt_build_add(b, call->position[2], pt_build_affine(b, column, 1, pixel)),
        pt_build_add(b, call->position[3], channel)};
    pt_store_rule(call->frame, node->value, sums[pixel], 1, position,
                  pt_build_past(b, output, pixel * call->output_pixel_bytes));
  }
}

static void emit(const pt_depthwise_call *call) {
  pt_builder *b = call->frame->b;
  pt_loop row = pt_loop_begin(b, "row", pt_i32(b, 0), call->rows, 1);
  pt_loop step = pt_loop_begin(b, "step", pt_i32(b, 0), call->steps, 1);
  pt_loop channel = pt_loop_begin(b, "channels", pt_i32(b, 0), pt_i32(b, call->channels), 1);
  emit_step(call, row.index, pt_build_affine(b, step.index, call->pixels, 0), channel.index);
  pt_loop_end(b, &channel);
  pt_loop_end(b, &step);
  pt_loop_end(b, &row);
}

/* 0 if the filter is too wide for a round. The last step of a row is as full as can be. */
static int choose_pixels(const pt_filters *filters) {
  int64_t columns = filters->node->output->shape.dims[2];
  int64_t most = pt_min64(MOST_PIXELS, ROUND_PRODUCTS / filters->width);
  return most ? (int)pt_even_part(columns, most) : 0;
}

pt_kernel *pt_pulp_float_depthwise(const pt_machine *machine, const pt_filters *filters) {
  const pt_node *node = filters->node;
  /* The portable block reads a few pixels where they lie, which spares the copy. */
  bool is_tiny =
      pt_tensor_count(node->output) <= FEW_PIXELS * filters->count && !pt_conv_has_padding(node);
  if (!filters->is_depthwise || filters->bits != 32 || is_tiny)
    return NULL;
  int channels = (int)pt_min64(PANEL_CHANNELS, filters->count);
  int pixels = choose_pixels(filters);
  int64_t columns =
      (pixels - 1) * node->conv.stride[1] + (filters->width - 1) * node->conv.dilation[1] + 1;
  /* One pointer must reach a round's input. */
  if (pixels == 0 || !pt_fits_immediate(columns * channels * FLOAT_BYTES))
    return NULL;
  int64_t products = pixels * filters->width, loads = filters->width + pt_min64(columns, products);
  int64_t rule_cycles = llround(pt_rule_cycles(&machine->target, node->value));
  pt_depthwise_block block = {
      .name = pt_format(node->output->graph->ctx, "depthwise fmadd %dx1", pixels),
      .pixels = pixels,
      .channels = channels,
      .element = PT_F32,
      .panel_bytes = pt_filter_size(filters) * channels * FLOAT_BYTES,
      .tile_bytes = TILE_BYTES,
      .step_cycles =
          STEP_CYCLES + channels * (filters->height * pt_float_cycles(machine, products, loads) +
                                    pixels * rule_cycles),
      .rule = node->value,
      .pack = pack,
      .emit = emit};
  return pt_depthwise_kernel(machine, filters, &block);
}
