/* The DSP extension's depthwise block. Each word of its tile holds two neighbouring columns of one
 * channel, so that one SMLAD takes two taps. With the taps a, b and c:
 *
 *                 at stride 1                  at stride 2
 *   word       | x0 x1 | x2 x3 | x4 x5 |    | x0 x1 | x2 x3 | x4 x5 |
 *   sum 0        a  b    c                    a  b    c
 *   sum 1           a    b  c                         a  b    c
 *   sum 2                a  b    c                            a  b
 *
 * A tap that is alone in its word takes a half of a pair. A channel's record holds each row's pairs
 * as bytes, two pairs to a word, and then the epilogue's terms. */
#include "cortex-m/dsp_depthwise.h"

#include "codegen/kernels/blocks/steps.h"
#include "codegen/kernels/skeleton.h"
#include "cortex-m/paired_tile.h"
#include "cortex-m/thumb.h"
#include "cortex-m/word_products.h"
#include "support/arithmetic.h"

enum { MOST_WIDTH = 32, FEWEST_OUTPUTS = 9 };
/* At most so many multiplications are straight code; a 5x5 filter's then fit the M4's cache. */
enum { UNROLLED_PRODUCTS = 90 };
enum { TILE_BYTES = 896, STRIDED_TILE_BYTES = 1152 };
enum { STEP_CYCLES = 16, LINE_CYCLES = 7, CHANNEL_CYCLES = 25 };

typedef struct {
  const pt_epilogue *epilogue;
  int64_t height, width, stride; /* of the filter, which is turned if the block is vertical */
  int64_t pairs;                 /* in a row of the filter; pair n starts at tap n * stride */
  int64_t lines, row_bytes, terms_offset, record_bytes;
} paired_format;

static void pack(const pt_depthwise_layer *layer, int64_t first, int count, uint8_t *panel) {
  const paired_format *format = layer->block.detail;
  for (int c = 0; c < count; c++) {
    uint8_t *record = panel + c * format->record_bytes;
    for (int64_t row = 0; row < format->height; row++)
      for (int64_t pair = 0; pair < format->pairs; pair++) {
        uint8_t *cell = record + row * format->row_bytes + pair / 2 * PT_WORD_BYTES + pair % 2;
        int64_t tap = pair * format->stride;
        for (int half = 0; half < 2 && tap + half < format->width; half++)
          cell[2 * half] = (uint8_t)pt_filter_weight(&layer->filters, first + c,
                                                     row * format->width + tap + half)
                               .i;
      }
    pt_epilogue_pack(format->epilogue, first + c, 1, 1, record + format->terms_offset);
  }
}

/* One row of the filter, by the tap that falls on a word's lower half. That order needs each word
 * and pair for a short time only. */
static void list_row(const pt_depthwise_call *call, int64_t row, pt_word_products *products) {
  const pt_depthwise_layer *layer = call->layer;
  const paired_format *format = layer->block.detail;
  int64_t input = row * layer->filters.node->conv.dilation[0] * pt_paired_row_bytes(layer);
  for (int64_t tap = -1; tap < format->width; tap++)
    for (int pixel = 0; pixel < call->pixels; pixel++) {
      int64_t column = pixel * format->stride + tap;
      if (column % 2 != 0)
        continue;
      int64_t pair = pt_clamp64(tap / format->stride, 0, format->pairs - 1);
      pt_word_product next = {.input_offset = input + column / 2 * PT_PAIR_BYTES,
                              .weights_offset = row * format->row_bytes + pair / 2 * PT_WORD_BYTES,
                              .pair = (int)(pair % 2),
                              .halves = PT_BOTH_HALVES,
                              .sum = pixel};
      if (tap != pair * format->stride)
        next.halves = tap < 0 ? PT_UPPER_BY_LOWER : PT_LOWER_BY_UPPER;
      PT_PUSH(call->frame->b->ctx, *products, next);
    }
}

static void add_line(const pt_depthwise_call *call, LLVMValueRef input, LLVMValueRef weights,
                     LLVMValueRef *sums) {
  pt_builder *b = call->frame->b;
  const paired_format *format = call->layer->block.detail;
  pt_word_products products = {0};
  for (int64_t row = 0; row < format->height / format->lines; row++)
    list_row(call, row, &products);
  pt_add_word_products(b, products, input, weights, sums, call->pixels);
  pt_free(b->ctx, products.items);
}

static void emit(const pt_depthwise_call *call) {
  const paired_format *format = call->layer->block.detail;
  pt_depthwise_steps steps = {.epilogue = format->epilogue,
                              .lanes = 1,
                              .record_bytes = format->record_bytes,
                              .terms_offset = format->terms_offset,
                              .lines = format->lines,
                              .line_bytes = format->row_bytes,
                              .register_bytes = PT_WORD_BYTES,
                              .row_bytes = pt_paired_row_bytes(call->layer),
                              .pixel_bytes = PT_PAIR_BYTES / 2,
                              .walks_down = true,
                              .multiply = add_line};
  pt_emit_depthwise_steps(call, &steps);
}

/* Every step must start on a word. */
static int choose_pixels(const pt_machine *machine, int64_t width) {
  enum { FEWER = PT_WORD_SUMS - 2 };
  int most = pt_reserves_r9(machine) ? PT_WORD_SUMS - 1 : PT_WORD_SUMS;
  if (width <= most)
    return (int)width;
  return most < PT_WORD_SUMS || width == 2 * FEWER ? FEWER : PT_WORD_SUMS;
}

/* That is how Keras models often hold a sequence. */
static bool is_one_column(const pt_filters *filters) {
  const pt_node *node = filters->node;
  return filters->width == 1 && node->input->shape.dims[2] == 1 &&
         node->output->shape.dims[2] == 1 && node->conv.pad[1] == 0;
}

/* `along` is 0 for the filter's height, and 1 for its width. */
static bool suits(const pt_filters *filters, int along) {
  const pt_node *node = filters->node;
  const int64_t *dims = node->output->shape.dims;
  int64_t taps = along == 0 ? filters->height : filters->width;
  return filters->is_depthwise && filters->bits == 8 && node->conv.sum->type == PT_I32 &&
         pt_type_bytes(filters->input_type) == 1 && !node->input->packed_bits &&
         !node->output->packed_bits && node->conv.dilation[along] == 1 && taps > 1 &&
         taps <= MOST_WIDTH && node->conv.stride[along] <= 2 &&
         filters->count >= PT_PAIRED_CHANNELS && dims[1] * dims[2] >= FEWEST_OUTPUTS;
}

/* For one row of the filter. */
static int64_t row_products(const paired_format *format, int pixels) {
  return pixels * (format->stride == 1 ? format->width / 2 + 1 : format->pairs);
}

static paired_format describe(const pt_machine *machine, const pt_filters *filters,
                              const pt_block_traits *traits, int along, int pixels) {
  const pt_conv *conv = &filters->node->conv;
  paired_format format = {.epilogue = pt_epilogue_create(filters, traits, 0),
                          .height = along == 0 ? 1 : filters->height,
                          .width = along == 0 ? filters->height : filters->width,
                          .stride = conv->stride[along]};
  format.pairs = format.stride == 1 ? format.width - 1 : pt_ceil_div64(format.width, 2);
  /* Dilated rows might lie beyond the reach of an offset. */
  bool unrolls = format.height * row_products(&format, pixels) <= UNROLLED_PRODUCTS &&
                 conv->dilation[0] == 1 && machine->optimization != PT_OPTIMIZE_SIZE;
  format.lines = unrolls ? 1 : format.height;
  format.row_bytes = pt_ceil_div64(format.pairs, 2) * PT_WORD_BYTES;
  format.terms_offset = format.height * format.row_bytes;
  format.record_bytes = format.terms_offset + pt_epilogue_bytes(format.epilogue, 1);
  return format;
}

static int64_t row_cycles(const paired_format *format, int pixels) {
  int64_t words = pt_ceil_div64((pixels - 1) * format->stride + format->width, 2);
  int64_t loads = words + format->row_bytes / PT_WORD_BYTES;
  int64_t runs = pt_ceil_div64(words + format->pairs, PT_WORD_OPERANDS);
  return loads + runs + format->pairs + row_products(format, pixels) +
         (format->lines > 1 ? LINE_CYCLES : 0);
}

pt_kernel *pt_dsp_depthwise(const pt_machine *machine, const pt_filters *filters,
                            const pt_block_traits *traits) {
  int along = is_one_column(filters) ? 0 : 1;
  if (machine->least_ram || !machine->target.allows_unaligned || !suits(filters, along))
    return NULL;
  pt_context *ctx = filters->node->output->graph->ctx;
  int pixels = choose_pixels(machine, filters->node->output->shape.dims[along + 1]);
  paired_format *format = PT_NEW(ctx, paired_format);
  *format = describe(machine, filters, traits, along, pixels);
  int64_t cycles = STEP_CYCLES + format->height * row_cycles(format, pixels) +
                   pixels * pt_epilogue_cycles(format->epilogue, machine, 1);
  pt_depthwise_block block = {.name = pt_format(ctx, "depthwise smlad %dx1", pixels),
                              .pixels = pixels,
                              .channels = PT_PAIRED_CHANNELS,
                              .element = filters->input_type,
                              .panel_bytes = PT_PAIRED_CHANNELS * format->record_bytes,
                              .tile_bytes = format->stride == 1 ? TILE_BYTES : STRIDED_TILE_BYTES,
                              .call_cycles = PT_PAIRED_CHANNELS * CHANNEL_CYCLES,
                              .step_cycles = PT_PAIRED_CHANNELS * cycles,
                              .rule = format->epilogue->rule,
                              .keeps_tiles = true,
                              .is_vertical = along == 0,
                              .pack = pack,
                              .staged_bytes = pt_paired_tile_bytes,
                              .stage_cycles = pt_paired_tile_cycles,
                              .stage = pt_stage_paired_tile,
                              .emit = emit,
                              .detail = format};
  return pt_depthwise_kernel(machine, filters, &block);
}
