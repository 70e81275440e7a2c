#include "codegen/kernels/blocks/products.h"

#include "codegen/kernels/blocks/arithmetic.h"
#include "codegen/kernels/blocks/epilogue.h"
#include "codegen/kernels/indexing.h"

#include "support/arithmetic.h"

/* For each stretch and each panel. Chosen by trial, and not measured further. */
enum { LOOP_CYCLES = 4, PANEL_CYCLES = 10 };

typedef struct {
  pt_inner_product product;
  const pt_epilogue *epilogue;
} product_block;

static int fields_of(int bits) { return bits < 8 ? 8 / bits : 1; }

bool pt_has_short_products(const pt_filters *filters) {
  pt_type sum_type = filters->node->conv.sum->type;
  return !filters->is_depthwise &&
         (sum_type == PT_I32 ||
          (sum_type == PT_I64 && filters->bits <= 8 && filters->input_type == PT_I16));
}

bool pt_repays_halfwords(const pt_machine *machine, const pt_filters *filters, int64_t halfwords) {
  enum { SCRATCH_BYTES = 5120, SMALL_SCRATCH_BYTES = 2048, FEWEST_CHANNELS = 5 };
  const pt_node *node = filters->node;
  int64_t bytes = 2 * halfwords;
  int64_t limit =
      machine->least_ram
          ? SMALL_SCRATCH_BYTES
          : pt_max64(SCRATCH_BYTES,
                     (pt_tensor_bytes(node->input) + pt_tensor_bytes(node->output)) / 4);
  if (machine->budgets.l1)
    limit = pt_min64(limit, machine->budgets.l1 / 2);
  return bytes <= limit && pt_group_filters(filters) >= FEWEST_CHANNELS;
}

int pt_product_step(const pt_inner_product *product) {
  return product->depth * fields_of(product->bits);
}

int pt_product_bits(const pt_filters *filters, int depth) {
  int64_t size = pt_filter_size(filters);
  int bits = filters->bits;
  /* A sign has no zero with which to fill a step up. */
  if (bits == 1 && filters->width * filters->depth % (8 * depth) != 0)
    bits = 2;
  /* What a step reads past its run may be a NaN or an infinity, which no weight cancels. */
  while (filters->input_type == PT_F32 && bits < 8 &&
         filters->width * filters->depth % (depth * fields_of(bits)) != 0)
    bits *= 2;
  while (bits < 8 && pt_ceil_div64(size, depth * fields_of(bits)) ==
                         pt_ceil_div64(size, depth * fields_of(2 * bits)))
    bits *= 2;
  return bits;
}

int64_t pt_product_step_bytes(const pt_inner_product *product) {
  return product->channels * product->depth * pt_ceil_div64(product->bits, 8);
}

static int64_t run_steps(const pt_conv_layer *layer) {
  return layer->run_length / layer->block.run_step;
}

static int64_t weight_bytes(const pt_conv_layer *layer) {
  const product_block *detail = layer->block.detail;
  return layer->runs * run_steps(layer) * pt_product_step_bytes(&detail->product);
}

/* Of all the block's sums. */
static int64_t finishing_cycles(const pt_conv_layer *layer) {
  const product_block *detail = layer->block.detail;
  const pt_inner_product *product = &detail->product;
  return product->pixels * product->channels / product->lanes *
         pt_epilogue_cycles(detail->epilogue, layer->machine, product->lanes);
}

/* The loop over the panels must fit the cache. If they are few, the feed runs so often that it must
 * fit too. The sizes were read from listings of Thumb code. */
static int64_t cached_steps(const pt_conv_layer *layer) {
  enum { INSTRUCTION_BYTES = 4, CHANNEL_BYTES = 12, LOOPS_BYTES = 80, FEW_PANELS = 8 };
  enum { FEED_BYTES = 200, GATHERING_BYTES = 400, FEWEST_STEPS = 2 };
  const pt_inner_product *product = &((const product_block *)layer->block.detail)->product;
  if (!product->code_cache_bytes)
    return 0;
  int64_t room = product->code_cache_bytes - LOOPS_BYTES - product->channels * CHANNEL_BYTES -
                 finishing_cycles(layer) * INSTRUCTION_BYTES;
  if (product->pixels > 1 && pt_group_filters(&layer->filters) <= FEW_PANELS * product->channels)
    room -= layer->feed == PT_FEED_PATCHES ? GATHERING_BYTES : FEED_BYTES;
  return pt_max64(room / product->step_code_bytes, FEWEST_STEPS);
}

static pt_conv_needs needs(const pt_conv_layer *layer) {
  const product_block *detail = layer->block.detail;
  const pt_inner_product *product = &detail->product;
  int64_t steps = layer->runs * run_steps(layer);
  int64_t unroll = product->code_cache_bytes ? cached_steps(layer) : product->unroll;
  int64_t stretches = product->prepare ? pt_ceil_div64(steps, unroll)
                                       : layer->runs * pt_ceil_div64(run_steps(layer), unroll);
  return (pt_conv_needs){.panel_bytes = pt_round_up64(weight_bytes(layer), PT_ALIGNMENT) +
                                        pt_epilogue_bytes(detail->epilogue, product->channels),
                         .scratch_bytes = steps * product->prepared_bytes,
                         .call_cycles = steps * product->pixels * product->prepare_cycles,
                         .panel_cycles = PANEL_CYCLES + steps * product->step_cycles +
                                         stretches * LOOP_CYCLES + finishing_cycles(layer)};
}

static void pack_step(const pt_conv_layer *layer, int64_t filter, int channel, int64_t run,
                      int64_t start, uint8_t *step) {
  const pt_inner_product *product = &((const product_block *)layer->block.detail)->product;
  int bits = product->bits, cell_bits = (int)pt_max64(bits, 8);
  for (int field = 0; field < fields_of(bits); field++)
    for (int index = 0; index < product->depth; index++) {
      int64_t element = start + field * product->depth + index;
      if (product->window_order)
        element = product->window_order(&layer->filters, element);
      pt_scalar weight = pt_conv_weight(layer, filter, run, element);
      int cell =
          product->cell ? product->cell(product, channel, index) : channel * product->depth + index;
      pt_pack_weight(step, cell * cell_bits + field * bits, bits, weight);
    }
}

static void pack(const pt_conv_layer *layer, int64_t first, int count, uint8_t *panel) {
  const product_block *detail = layer->block.detail;
  uint8_t *step = panel;
  for (int64_t run = 0; run < layer->runs; run++)
    for (int64_t start = 0; start < layer->run_length; start += layer->block.run_step) {
      for (int channel = 0; channel < count; channel++)
        pack_step(layer, first + channel, channel, run, start, step);
      step += pt_product_step_bytes(&detail->product);
    }
  if (detail->product.adjust)
    detail->product.adjust(panel, weight_bytes(layer));
  pt_epilogue_pack(detail->epilogue, first, count, detail->product.channels,
                   panel + pt_round_up64(weight_bytes(layer), PT_ALIGNMENT));
}

/* `channel` counts from the call's first. */
static void finish_panel(const pt_conv_call *call, const pt_reduction_state *s,
                         LLVMValueRef channel, LLVMValueRef output) {
  pt_builder *b = s->b;
  int64_t bytes = weight_bytes(call->layer);
  LLVMValueRef terms = pt_build_past(b, s->weights, pt_round_up64(bytes, PT_ALIGNMENT) - bytes);
  channel = pt_build_add(b, call->position[3], channel);
  const product_block *detail = call->layer->block.detail;
  int lanes = detail->product.lanes, size = pt_type_bytes(s->filters->node->output->type);
  for (int first = 0; first < call->channels; first += lanes) {
    pt_finisher finisher =
        pt_finisher_load(call->frame, detail->epilogue, terms, detail->product.channels, first,
                         lanes, (int)pt_min64(lanes, call->channels - first));
    for (int pixel = 0; pixel < call->pixels; pixel++) {
      LLVMValueRef position[] = {call->position[0], call->position[1],
                                 pt_build_affine(b, call->position[2], 1, pixel),
                                 pt_build_affine(b, channel, 1, first)};
      pt_finish(&finisher, pt_sums_of_channels(s, pixel, first), position,
                pt_build_past(b, output, pixel * call->output_pixel_bytes + first * size));
    }
  }
}

static pt_reduction_state multiply_panel(const pt_conv_call *call, LLVMValueRef weights) {
  const pt_conv_layer *layer = call->layer;
  const pt_inner_product *product = &((const product_block *)layer->block.detail)->product;
  pt_reduction_state state = {.b = call->frame->b,
                              .product = product,
                              .filters = &layer->filters,
                              .pixels = call->pixels,
                              .pixel_bytes = call->pixel_bytes,
                              .input = product->prepare ? call->scratch : call->input,
                              .has_pointers = layer->feed == PT_FEED_POINTERS,
                              .weights = weights,
                              .most_steps = cached_steps(layer)};
  if (product->prepare && call->pixels == product->pixels)
    state.input_end = pt_build_past(state.b, call->scratch, layer->needs.scratch_bytes);
  pt_multiply_runs(&state, layer->runs, run_steps(layer), call->run_bytes);
  return state;
}

static LLVMValueRef next_panel(const pt_conv_call *call, const pt_reduction_state *state) {
  return pt_build_past(state->b, state->weights,
                       call->layer->needs.panel_bytes - weight_bytes(call->layer));
}

/* The block leaves no register for a counter, so the output's pointer serves as one. */
static void emit_uncounted_panels(const pt_conv_call *call) {
  pt_builder *b = call->frame->b;
  int channels = call->layer->block.channels;
  int64_t output_bytes = channels * pt_type_bytes(call->layer->filters.node->output->type);
  LLVMValueRef end = pt_build_step(b, call->output, call->panels, output_bytes);
  pt_local weights = pt_local_create(b, call->panel_data);
  pt_local outputs = pt_local_create(b, call->output), channel = pt_local_create(b, pt_i32(b, 0));
  LLVMBasicBlockRef panel = pt_repeat_begin(b);
  pt_reduction_state state = multiply_panel(call, pt_local_get(b, weights));
  LLVMValueRef output = pt_build_pin(b, pt_local_get(b, outputs), "r");
  finish_panel(call, &state, pt_local_get(b, channel), output);
  pt_local_set(b, weights, next_panel(call, &state));
  pt_local_set(b, channel, pt_build_affine(b, pt_local_get(b, channel), 1, channels));
  pt_local_set(b, outputs, pt_build_past(b, output, output_bytes));
  pt_repeat_until(b, panel, outputs, end);
}

static void emit(const pt_conv_call *call) {
  pt_builder *b = call->frame->b;
  const pt_conv_layer *layer = call->layer;
  if (cached_steps(layer)) {
    emit_uncounted_panels(call);
    return;
  }
  pt_local weights = pt_local_create(b, call->panel_data);
  pt_loop panel = pt_loop_begin(b, "panel", pt_i32(b, 0), call->panels, 1);
  pt_reduction_state state = multiply_panel(call, pt_local_get(b, weights));
  LLVMValueRef channel = pt_build_affine(b, panel.index, layer->block.channels, 0);
  finish_panel(
      call, &state, channel,
      pt_build_step(b, call->output, channel, pt_type_bytes(layer->filters.node->output->type)));
  pt_local_set(b, weights, next_panel(call, &state));
  pt_loop_end(b, &panel);
}

static void prepare(const pt_conv_call *call) {
  const product_block *detail = call->layer->block.detail;
  detail->product.prepare(call, &detail->product);
}

pt_kernel *pt_product_kernel(const pt_machine *machine, const pt_filters *filters,
                             const pt_block_traits *traits, const pt_inner_product *product) {
  pt_context *ctx = filters->node->output->graph->ctx;
  assert(product->pixels * product->channels <= PT_MAX_SUM_REGISTERS * product->sum_lanes);
  product_block *detail = PT_NEW(ctx, product_block);
  *detail = (product_block){.product = *product,
                            .epilogue = pt_epilogue_create(filters, traits, product->input_offset)};
  pt_conv_block block = {
      .name = pt_format(ctx, "%s %dx%d", product->name, product->pixels, product->channels),
      .pixels = product->pixels,
      .channels = product->channels,
      .element = product->element,
      .run_step = pt_product_step(product),
      .alignment = (int)pt_max64(product->input_alignment, pt_type_bytes(product->element)),
      .takes_pointers = product->takes_pointers,
      .most_scratch_bytes = product->most_scratch_bytes,
      .needs_window = product->window_order,
      .rule = detail->epilogue->rule,
      .needs = needs,
      .pack = pack,
      .prepare = product->prepare ? prepare : NULL,
      .emit = emit,
      .detail = detail};
  return pt_conv_kernel(machine, filters, &block);
}
