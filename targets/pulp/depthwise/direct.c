/* Depthwise layers without padding, one output at a time. Each tap is loaded from where it lies and
 * packed into a word, and nothing is kept for the next pixel. That suits a layer with few pixels,
 * such as one that streams, whose input is not worth staging. */
#include "codegen/kernels/indexing.h"
#include "codegen/kernels/skeleton.h"
#include "pulp/depthwise/depthwise.h"
#include "pulp/depthwise/taps.h"
#include "support/arithmetic.h"

enum { KERNEL_CYCLES = 60, PIXEL_CYCLES = 15 }; /* beside the block's own; set by hand */

/* A filter is some lines of taps: its rows, or all of it if it is one column. */
typedef struct {
  pt_filters filters;
  const pt_requantizer *requantizer;
  int lanes;
  int tap_axis; /* of the input, along which a line runs */
  int64_t lines, line_taps;
  int64_t channel_cycles;
} direct_layer;

static int64_t weight_bytes(const direct_layer *layer) {
  return layer->lines * pt_ceil_div64(layer->line_taps, layer->lanes) *
         pt_taps_bytes(&layer->filters, layer->lanes);
}

/* Of a channel: its weights, up to a whole word, and then its requantization. */
static int64_t terms_offset(const direct_layer *layer) {
  return pt_round_up64(weight_bytes(layer), PT_WORD_BYTES);
}

static void pack(const direct_layer *layer, int64_t channel, uint8_t *panel_data) {
  const pt_filters *filters = &layer->filters;
  int64_t line_words = pt_ceil_div64(layer->line_taps, layer->lanes);
  for (int64_t i = 0; i < pt_filter_size(filters); i++) {
    int64_t tap = i % layer->line_taps;
    int64_t word = i / layer->line_taps * line_words + tap / layer->lanes;
    pt_pack_tap(filters, layer->lanes, panel_data + word * pt_taps_bytes(filters, layer->lanes),
                (int)(tap % layer->lanes), pt_filter_weight(filters, channel, i).i);
  }
  pt_pack_channel(layer->requantizer, channel, panel_data + terms_offset(layer));
}

typedef struct {
  pt_asm a;
  const direct_layer *layer;
  int64_t tap_bytes;
  pt_reg input, panel_data, sum;
} direct_writer;

static void add_taps(direct_writer *w, int count) {
  const pt_filters *filters = &w->layer->filters;
  pt_reg taps[PT_WORD_BYTES] = {0};
  for (int i = 0; i < count; i++)
    taps[i] = pt_asm_load_next(&w->a, pt_load_of(filters->input_type), w->input, w->tap_bytes);
  pt_reg values = w->layer->lanes == PT_WORD_BYTES
                      ? pt_asm_pack_bytes(&w->a, 0, taps)
                      : pt_asm_op(&w->a, PT_PACK_HALVES, taps[1], taps[0]);
  pt_asm_dot(&w->a, w->sum, pt_dot_element(filters), values,
             pt_load_taps(&w->a, filters, w->layer->lanes, w->panel_data));
}

static void add_line(direct_writer *w) {
  int lanes = w->layer->lanes;
  int64_t words = w->layer->line_taps / lanes;
  if (words > 1)
    pt_asm_repeat(&w->a, words);
  if (words > 0)
    add_taps(w, lanes);
  if (words > 1)
    pt_asm_end_loop(&w->a);
  if (w->layer->line_taps % lanes != 0)
    add_taps(w, (int)(w->layer->line_taps % lanes));
}

/* Some channels of one pixel. The values are NULL for counting cycles. */
typedef struct {
  const int64_t *input_strides;
  LLVMValueRef input, output, panel_data, channels;
} direct_call;

static pt_asm write_pixel(const direct_layer *layer, direct_call call) {
  const pt_node *node = layer->filters.node;
  direct_writer w = {.a.ctx = node->output->graph->ctx,
                     .layer = layer,
                     .tap_bytes = call.input_strides[layer->tap_axis] *
                                  node->conv.dilation[layer->tap_axis - 1]};
  pt_asm *a = &w.a;
  w.input = pt_asm_argument_of(a, call.input);
  w.panel_data = pt_asm_argument_of(a, call.panel_data);
  pt_reg output = pt_asm_argument_of(a, call.output);
  int64_t line_bytes = layer->line_taps * w.tap_bytes, filter_bytes = line_bytes;

  pt_asm_loop(a, pt_asm_argument_of(a, call.channels));
  w.sum = pt_asm_constant(a, 0);
  if (layer->lines > 1) {
    int64_t row_bytes = call.input_strides[1] * node->conv.dilation[0];
    pt_asm_repeat(a, layer->lines);
    add_line(&w);
    pt_asm_advance(a, w.input, row_bytes - line_bytes);
    pt_asm_end_loop(a);
    filter_bytes = layer->lines * row_bytes;
  } else {
    add_line(&w);
  }
  pt_asm_advance(a, w.input, pt_type_bytes(node->input->type) - filter_bytes);
  pt_asm_advance(a, w.panel_data, terms_offset(layer) - weight_bytes(layer));
  if (pt_has_bias(layer->requantizer))
    w.sum = pt_asm_op(a, PT_ADD, w.sum, pt_asm_load_next(a, PT_LW, w.panel_data, PT_WORD_BYTES));
  pt_channel_registers constants = pt_load_channel(a, layer->requantizer, w.panel_data, false);
  int stored_bytes = pt_stored_bytes(layer->requantizer);
  pt_asm_store_next(a, pt_store_of(stored_bytes),
                    pt_requantize(a, layer->requantizer, &constants, w.sum), output, stored_bytes);
  pt_asm_end_loop(a);
  return w.a;
}

static void emit(pt_frame *frame) {
  pt_builder *b = frame->b;
  const direct_layer *layer = frame->kernel->detail;
  const pt_conv *conv = &layer->filters.node->conv;
  const pt_buffer *input = &frame->operands[PT_OPERAND_INPUT];
  LLVMValueRef first = frame->begin[3], end = frame->end[3];
  pt_build_share(b, &first, &end, frame->core, b->machine->cores);
  pt_branch has_channels = pt_if(b, pt_build_less(b, first, end));
  pt_loop image = pt_loop_begin(b, "image", frame->begin[0], frame->end[0], 1);
  pt_loop y = pt_loop_begin(b, "row", frame->begin[1], frame->end[1], 1);
  pt_loop x = pt_loop_begin(b, "column", frame->begin[2], frame->end[2], 1);
  LLVMValueRef to[] = {image.index, y.index, x.index, first};
  LLVMValueRef from[] = {image.index, pt_build_affine(b, y.index, conv->stride[0], -conv->pad[0]),
                         pt_build_affine(b, x.index, conv->stride[1], -conv->pad[1]), first};
  direct_call call = {.input_strides = input->layout.strides,
                      .input = pt_buffer_address(b, input, from),
                      .output = pt_buffer_address(b, &frame->operands[PT_OPERAND_OUTPUT], to),
                      .panel_data = pt_buffer_address(b, &frame->operands[PT_OPERAND_PANELS],
                                                      (LLVMValueRef[]){first, NULL}),
                      .channels = pt_build_sub(b, end, first)};
  pt_asm a = write_pixel(layer, call);
  pt_asm_emit(&a, b);
  pt_loop_end(b, &x);
  pt_loop_end(b, &y);
  pt_loop_end(b, &image);
  pt_end_if(b, &has_channels);
}

static int64_t cycles(const pt_kernel *kernel, const pt_machine *machine, const int64_t *extents) {
  const direct_layer *layer = kernel->detail;
  int64_t pixel = PIXEL_CYCLES + pt_ceil_div64(extents[3], machine->cores) * layer->channel_cycles;
  return KERNEL_CYCLES + extents[0] * extents[1] * extents[2] * pixel;
}

static bool suits(const pt_filters *filters, const pt_requantizer *requantizer) {
  const pt_node *node = filters->node;
  return filters->is_depthwise && !pt_conv_has_padding(node) && !node->input->packed_bits &&
         pt_type_bytes(node->input->type) == pt_type_bytes(filters->input_type) &&
         pt_stored_bytes(requantizer) < PT_WORD_BYTES && !node->output->packed_bits;
}

pt_kernel *pt_depthwise_direct(const pt_filters *filters, const pt_requantizer *requantizer) {
  const pt_node *node = filters->node;
  if (!suits(filters, requantizer))
    return NULL;
  bool is_column = filters->width == 1;
  direct_layer layer = {.filters = *filters,
                        .requantizer = requantizer,
                        .lanes = PT_WORD_BYTES / pt_type_bytes(pt_dot_element(filters)),
                        .tap_axis = is_column ? 1 : 2,
                        .lines = is_column ? 1 : filters->height,
                        .line_taps = is_column ? filters->height : filters->width};
  int64_t strides[PT_MAX_RANK];
  pt_shape_strides(node->input->shape, strides);
  pt_asm trial = write_pixel(&layer, (direct_call){.input_strides = strides});
  layer.channel_cycles = pt_asm_try(&trial, (int64_t[]){1});
  if (layer.channel_cycles == 0)
    return NULL;

  uint8_t *panel_data;
  int64_t channel_bytes = terms_offset(&layer) + pt_pack_channel(requantizer, 0, NULL);
  pt_kernel *kernel = pt_skeleton_kernel(node, filters->count, channel_bytes, &panel_data);
  for (int64_t channel = 0; channel < filters->count; channel++)
    pack(&layer, channel, panel_data + channel * channel_bytes);
  kernel->name = "depthwise direct";
  kernel->cycles = cycles;
  kernel->emit = emit;
  kernel->detail = pt_copy(node->output->graph->ctx, &layer, sizeof layer);
  kernel->step[3] = PT_ALIGNMENT;
  pt_access by_channel = {.axis = 3, .divisor = 1, .scale = 1};
  kernel->operands.items[PT_OPERAND_INPUT].access[3] = by_channel;
  kernel->operands.items[PT_OPERAND_INPUT].slack_bytes = 0;
  kernel->operands.items[PT_OPERAND_INPUT].may_have_gaps = true;
  kernel->operands.items[PT_OPERAND_PANELS].access[0] = by_channel;
  return kernel;
}
