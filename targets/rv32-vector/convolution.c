/* The convolution's block. A vector has any number of lanes, so a layer's channels are cut into
 * equal vectors, and hardly any weights are padding. A panel holds each step's cells, and then the
 * epilogue's terms. */
#include "rv32-vector/kernels.h"

#include "codegen/kernels/indexing.h"
#include "rv32-vector/finish.h"
#include "rv32-vector/product.h"
#include "support/arithmetic.h"

#include <math.h>

enum { LOOP_CYCLES = 4, PANEL_CYCLES = 8, CALL_CYCLES = 12 };

typedef struct {
  pt_rvv_block block;
  pt_inner_product product;
  const pt_epilogue *epilogue;
  bool stores_sums;
} vector_format;

static int64_t step_bytes(const pt_rvv_block *block) {
  return block->vectors * block->shape.lanes * pt_ceil_div64(block->bits, 8);
}

static int64_t run_steps(const pt_conv_layer *layer) {
  return layer->run_length / layer->block.run_step;
}

static int64_t weight_bytes(const pt_conv_layer *layer) {
  const vector_format *format = layer->block.detail;
  return layer->runs * run_steps(layer) * step_bytes(&format->block);
}

static pt_conv_needs needs(const pt_conv_layer *layer) {
  const vector_format *format = layer->block.detail;
  const pt_inner_product *product = &format->product;
  int64_t run_cycles = run_steps(layer) * product->step_cycles +
                       pt_ceil_div64(run_steps(layer), product->unroll) * LOOP_CYCLES;
  int64_t finishing = pt_rvv_finish_cycles(layer->machine, format->epilogue, product->pixels);
  return (pt_conv_needs){.panel_bytes = pt_round_up64(weight_bytes(layer), PT_ALIGNMENT) +
                                        pt_epilogue_bytes(format->epilogue, layer->block.channels),
                         .panel_cycles = PANEL_CYCLES + layer->runs * run_cycles +
                                         format->block.vectors * finishing};
}

/* A negative lower weight borrows from the upper one, which the block's rounding gives back. */
static void pack_pairs(const pt_conv_layer *layer, int64_t first, int count, int64_t run,
                       int64_t index, uint8_t *step) {
  int lanes = ((const vector_format *)layer->block.detail)->block.shape.lanes;
  for (int lower = 0; lower < count; lower++) {
    if (lower / lanes % 2 != 0)
      continue;
    int64_t pair = pt_conv_weight(layer, first + lower, run, index).i;
    if (lower + lanes < count)
      pair += 256 * pt_conv_weight(layer, first + lower + lanes, run, index).i;
    pt_pack_bits(step, 16 * (lower / lanes / 2 * lanes + lower % lanes), 16, pair);
  }
}

static void pack_step(const pt_conv_layer *layer, int64_t first, int count, int64_t run,
                      int64_t index, uint8_t *step) {
  int bits = ((const vector_format *)layer->block.detail)->block.bits;
  for (int channel = 0; channel < count; channel++)
    for (int field = 0; field < layer->block.run_step; field++)
      pt_pack_weight(step, channel * pt_max64(bits, 8) + field * bits, bits,
                     pt_conv_weight(layer, first + channel, run, index + field));
}

static void pack(const pt_conv_layer *layer, int64_t first, int count, uint8_t *panel) {
  const vector_format *format = layer->block.detail;
  uint8_t *step = panel;
  for (int64_t run = 0; run < layer->runs; run++)
    for (int64_t index = 0; index < layer->run_length; index += layer->block.run_step) {
      if (format->block.pairs)
        pack_pairs(layer, first, count, run, index, step);
      else
        pack_step(layer, first, count, run, index, step);
      step += step_bytes(&format->block);
    }
  pt_epilogue_pack(format->epilogue, first, count, layer->block.channels,
                   panel + pt_round_up64(weight_bytes(layer), PT_ALIGNMENT));
}

/* `channel` is the panel's first, counted from the call's. */
static void finish_panel(const pt_conv_call *call, const pt_reduction_state *state,
                         LLVMValueRef terms, LLVMValueRef channel) {
  pt_builder *b = state->b;
  const pt_conv_block *block = &call->layer->block;
  const vector_format *format = block->detail;
  int lanes = format->block.shape.lanes;
  int size = block->stores_sums ? 4 : pt_type_bytes(state->filters->node->output->type);
  for (int first = 0; first < call->channels; first += lanes) {
    LLVMValueRef own = pt_build_affine(b, channel, 1, first);
    pt_rvv_outputs outputs = {.frame = call->frame,
                              .epilogue = format->epilogue,
                              .stores_sums = block->stores_sums,
                              .shape = format->block.shape,
                              .pixels = call->pixels,
                              .terms = terms,
                              .channels = block->channels,
                              .first = first,
                              .position = {call->position[0], call->position[1], call->position[2],
                                           pt_build_add(b, call->position[3], own)},
                              .output = pt_build_step(b, call->output, own, size),
                              .output_pixel_bytes = call->output_pixel_bytes};
    outputs.shape.lanes = (int)pt_min64(lanes, call->channels - first);
    for (int pixel = 0; pixel < call->pixels; pixel++)
      outputs.sums[pixel] = state->sums[pixel * format->block.vectors + first / lanes];
    pt_rvv_finish_outputs(&outputs);
  }
}

static void emit(const pt_conv_call *call) {
  pt_builder *b = call->frame->b;
  const pt_conv_layer *layer = call->layer;
  const vector_format *format = layer->block.detail;
  pt_local weights = pt_local_create(b, call->panel_data);
  pt_loop panel = pt_loop_begin(b, "panel", pt_i32(b, 0), call->panels, 1);
  pt_reduction_state state = {.b = b,
                              .product = &format->product,
                              .filters = &layer->filters,
                              .pixels = call->pixels,
                              .pixel_bytes = call->pixel_bytes,
                              .input = call->input,
                              .weights = pt_local_get(b, weights)};
  int64_t bytes = weight_bytes(layer);
  LLVMValueRef channel = pt_build_affine(b, panel.index, layer->block.channels, 0);
  if (layer->filters.node->conv.sum->type == PT_I64) {
    pt_rvv_store_long_sums(call, &state, pt_build_step(b, call->output, channel, sizeof(int64_t)));
  } else {
    pt_multiply_runs(&state, layer->runs, run_steps(layer), call->run_bytes);
    finish_panel(call, &state,
                 pt_build_past(b, state.weights, pt_round_up64(bytes, PT_ALIGNMENT) - bytes),
                 channel);
  }
  pt_local_set(b, weights, pt_build_past(b, state.weights, layer->needs.panel_bytes - bytes));
  pt_loop_end(b, &panel);
}

static double call_cycles(const pt_machine *machine, const pt_filters *filters,
                          const vector_format *format, int pixels) {
  const pt_rvv_block *block = &format->block;
  int64_t panels = pt_ceil_div64(pt_group_filters(filters), block->vectors * block->shape.lanes);
  int64_t steps = pt_ceil_div64(pt_filter_size(filters) * pt_min64(block->bits, 8), 8);
  int64_t panel = PANEL_CYCLES + steps * pt_rvv_step_cycles(block, filters->input_type, pixels) +
                  block->vectors * pt_rvv_finish_cycles(machine, format->epilogue, pixels);
  return pixels == 0 ? 0 : CALL_CYCLES + (double)panels * (double)panel;
}

/* Of a line of pixels, as the skeleton mostly walks it. */
static double line_cycles(const pt_machine *machine, const pt_filters *filters,
                          const vector_format *format) {
  const int64_t *dims = filters->node->output->shape.dims;
  bool wraps = filters->height * filters->width == 1 || dims[2] == 1;
  int64_t length = wraps ? dims[1] * dims[2] : dims[2];
  int pixels = format->block.pixels;
  if (pixels > length)
    return INFINITY;
  int64_t whole = length / pixels;
  return (double)whole * call_cycles(machine, filters, format, pixels) +
         call_cycles(machine, filters, format, (int)(length % pixels));
}

/* The skeleton's loop over stored sums wants panels of whole vectors. */
static int choose_lanes(const pt_machine *machine, const pt_filters *filters, int vectors,
                        bool stores_sums) {
  int most = pt_rvv_most_lanes(&machine->target);
  int64_t channels = pt_group_filters(filters), panels = pt_ceil_div64(channels, vectors * most);
  return stores_sums && panels > 1 ? most : (int)pt_ceil_div64(channels, panels * vectors);
}

static pt_rvv_block block_of(const pt_machine *machine, const pt_filters *filters, int lanes,
                             int pixels, int vectors) {
  int bits = pt_product_bits(filters, 1);
  /* A pair whose upper weight is -128 has nothing to borrow. */
  bool may_pair = filters->input_type != PT_F32 && bits == 8 &&
                  filters->node->conv.weights->range.low > INT8_MIN;
  return (pt_rvv_block){.shape = pt_rvv_shape_of(&machine->target, lanes),
                        .pixels = pixels,
                        .vectors = vectors,
                        .bits = bits,
                        .pairs = may_pair && vectors % 2 == 0};
}

static void choose_block(const pt_machine *machine, const pt_filters *filters,
                         vector_format *format) {
  vector_format trial = *format;
  double least = INFINITY;
  for (int vectors = 1; vectors <= PT_RVV_MOST_SUMS; vectors++)
    for (int pixels = 1; pixels * vectors <= PT_RVV_MOST_SUMS; pixels++) {
      trial.block =
          block_of(machine, filters, choose_lanes(machine, filters, vectors, format->stores_sums),
                   pixels, vectors);
      double cycles = line_cycles(machine, filters, &trial);
      if (cycles < least) {
        least = cycles;
        format->block = trial.block;
      }
    }
}

pt_kernel *pt_rvv_convolution(const pt_machine *machine, const pt_filters *filters,
                              const pt_block_traits *traits) {
  pt_context *ctx = filters->node->output->graph->ctx;
  vector_format *format = PT_NEW(ctx, vector_format);
  format->epilogue = pt_epilogue_create(filters, traits, 0);
  format->stores_sums = pt_rvv_stores_sums(machine, filters->node, format->epilogue);
  choose_block(machine, filters, format);
  format->product = pt_rvv_product(machine, filters->input_type, &format->block);
  int channels = format->block.vectors * format->block.shape.lanes;
  pt_conv_block block = {
      .name = pt_format(ctx, "%s %dx%d", format->product.name, format->block.pixels, channels),
      .pixels = format->block.pixels,
      .channels = channels,
      .element = filters->input_type,
      .run_step = pt_product_step(&format->product),
      .alignment = pt_type_bytes(filters->input_type),
      .rule = format->epilogue->rule,
      .stores_sums = format->stores_sums,
      .needs = needs,
      .pack = pack,
      .emit = emit,
      .detail = format};
  return pt_conv_kernel(machine, filters, &block);
}
