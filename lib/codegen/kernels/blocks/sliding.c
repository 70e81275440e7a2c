/* The depthwise block. It holds the sums of a few neighbouring pixels and the weights of a few taps
 * of a row, and slides along the input, so that each element is loaded once for all of those.
 * With three pixels at stride 1 and the taps a, b and c:
 *
 *   load     x0   x1   x2   x3   x4
 *   sum 0    a    b    c
 *   sum 1         a    b    c
 *   sum 2              a    b    c */
#include "codegen/kernels/blocks/portable.h"

#include "codegen/kernels/blocks/arithmetic.h"
#include "codegen/kernels/blocks/steps.h"
#include "codegen/kernels/indexing.h"

#include "codegen/lanes.h"
#include "support/arithmetic.h"

enum {
  HELD_TAPS = 3,
  MAX_WIDTH = 128,    /* a row of taps is straight code */
  UNROLLED_TAPS = 12, /* and so is all of a filter this small */
  UNROLLED_DIRECT_TAPS = 24,
  MOST_DIRECT_PIXELS = 4,
};

/* Chosen by trial, and not measured further. */
enum {
  PANEL_BYTES = 16, /* of each staged pixel */
  TILE_BYTES = 1152,
  SMALL_TILE_BYTES = 512, /* under --optimize ram */
  STEP_CYCLES = 10,       /* beside its loads and arithmetic */
  REGISTER_CYCLES = 8,    /* to start on a register of channels */
};

/* A panel holds a record for each register of channels: lines of weights, then the terms. */
typedef struct {
  const pt_block_traits *traits;
  pt_register_block registers;
  const pt_epilogue *epilogue;
  int bits, fields;
  int64_t lines, line_taps; /* each line is one stretch of code */
  int64_t line_bytes, terms_offset, record_bytes;
} sliding_format;

static void pack(const pt_depthwise_layer *layer, int64_t first, int count, uint8_t *panel) {
  const sliding_format *format = layer->block.detail;
  int lanes = format->registers.lanes, cell_bits = format->bits * format->fields;
  for (int c = 0; c < count; c++) {
    uint8_t *record = panel + c / lanes * format->record_bytes;
    for (int64_t i = 0; i < format->lines * format->line_taps; i++) {
      pt_scalar weight = pt_filter_weight(&layer->filters, first + c, i);
      int64_t tap = i % format->line_taps;
      pt_pack_weight(record + i / format->line_taps * format->line_bytes,
                     (tap / format->fields * lanes + c % lanes) * cell_bits +
                         tap % format->fields * format->bits,
                     format->bits, weight);
    }
    if (c % lanes == 0)
      pt_epilogue_pack(format->epilogue, first + c, (int)pt_min64(lanes, count - c), lanes,
                       record + format->terms_offset);
  }
}

typedef struct {
  pt_builder *b;
  const pt_depthwise_call *call;
  const sliding_format *format;
  const pt_conv *conv;
  LLVMValueRef *sums;
} slider;

static LLVMValueRef load_widened(const slider *s, pt_type type, LLVMValueRef base, int64_t offset) {
  pt_builder *b = s->b;
  int lanes = s->format->registers.lanes;
  LLVMValueRef value = pt_build_load(b, pt_llvm_type(b, type, lanes),
                                     pt_build_past(b, base, offset), pt_type_bytes(type));
  return pt_build_widen(b, value, type, s->conv->sum->type, lanes);
}

static LLVMValueRef load_weight(const slider *s, LLVMValueRef line, int64_t tap) {
  const sliding_format *format = s->format;
  pt_type type = pt_weight_cell_type(format->bits);
  int lanes = format->registers.lanes, size = pt_type_bytes(type);
  LLVMValueRef address = pt_build_past(s->b, line, tap / format->fields * lanes * size);
  LLVMValueRef cells = pt_build_load(s->b, pt_llvm_type(s->b, type, lanes), address, size);
  return pt_build_weight(s->b, cells, format->bits, (int)(tap % format->fields), s->conv->sum->type,
                         lanes);
}

/* A product of halfwords is quicker than one of words. The weight's upper half is cleared, so
 * that each lane's second product adds nothing. */
static LLVMValueRef multiply_add(const slider *s, LLVMValueRef sum, LLVMValueRef x,
                                 LLVMValueRef weight) {
  pt_builder *b = s->b;
  const pt_block_traits *traits = s->format->traits;
  if (!pt_suits_halfword_dot(traits, &s->call->layer->filters))
    return pt_build_multiply_add(b, traits, s->conv->sum->type, sum, x, weight);
  LLVMTypeRef halves = pt_llvm_type(b, PT_I16, 2 * s->format->registers.lanes);
  weight = LLVMBuildAnd(b->ir, weight, pt_build_like(weight, UINT16_MAX), "");
  return traits->halfword_dot(b, sum ? sum : LLVMConstNull(LLVMTypeOf(x)),
                              LLVMBuildBitCast(b->ir, weight, halves, ""),
                              LLVMBuildBitCast(b->ir, x, halves, ""));
}

/* Taps `first` to `first + count` of the line, of which the first reads `input` for pixel 0. */
static void slide(slider *s, LLVMValueRef input, LLVMValueRef line, int64_t first, int count) {
  const sliding_format *format = s->format;
  int64_t stride = s->conv->stride[1], dilation = s->conv->dilation[1];
  LLVMValueRef weights[HELD_TAPS] = {0};
  int next_pixel[HELD_TAPS] = {0};
  for (;;) {
    int64_t column = INT64_MAX;
    for (int tap = 0; tap < count; tap++)
      if (next_pixel[tap] < s->call->pixels)
        column = pt_min64(column, next_pixel[tap] * stride + tap * dilation);
    if (column == INT64_MAX)
      return;
    LLVMValueRef x =
        load_widened(s, s->call->layer->block.element, input, column * s->call->tile_pixel_bytes);
    for (int tap = 0; tap < count; tap++) {
      if (next_pixel[tap] == s->call->pixels || next_pixel[tap] * stride + tap * dilation != column)
        continue;
      if (!weights[tap])
        weights[tap] = load_weight(s, line, first + tap);
      LLVMValueRef *sum = &s->sums[next_pixel[tap]++];
      *sum = multiply_add(s, *sum, x, weights[tap]);
      *sum = pt_build_pin(s->b, *sum, format->registers.constraint);
    }
  }
}

static void add_line(const pt_depthwise_call *call, LLVMValueRef input, LLVMValueRef line,
                     LLVMValueRef *sums) {
  slider s = {.b = call->frame->b,
              .call = call,
              .format = call->layer->block.detail,
              .conv = &call->layer->filters.node->conv,
              .sums = sums};
  int64_t width = call->layer->filters.width;
  for (int64_t row = 0; row < s.format->line_taps / width; row++)
    for (int64_t tap = 0; tap < width; tap += HELD_TAPS) {
      int64_t offset = row * s.conv->dilation[0] * call->tile_row_bytes +
                       tap * s.conv->dilation[1] * call->tile_pixel_bytes;
      slide(&s, pt_build_past(s.b, input, offset), line, row * width + tap,
            (int)pt_min64(HELD_TAPS, width - tap));
    }
}

static void emit(const pt_depthwise_call *call) {
  const sliding_format *format = call->layer->block.detail;
  int lanes = format->registers.lanes;
  pt_depthwise_steps steps = {.epilogue = format->epilogue,
                              .lanes = lanes,
                              .record_bytes = format->record_bytes,
                              .terms_offset = format->terms_offset,
                              .lines = format->lines,
                              .line_bytes = format->line_bytes,
                              .register_bytes = lanes * pt_type_bytes(call->layer->block.element),
                              .row_bytes = call->tile_row_bytes,
                              .pixel_bytes = call->tile_pixel_bytes,
                              .pins_pointers = format->registers.constraint,
                              .multiply = add_line};
  pt_emit_depthwise_steps(call, &steps);
}

/* As many steps as with the most pixels, or one more if they then come out even. */
static int choose_pixels(int64_t width, int most) {
  for (int pixels = most; 3 * pixels >= 2 * most && pixels > 2; pixels--)
    if (width % pixels == 0)
      return pixels;
  return (int)pt_even_part(width, most);
}

static bool is_direct(const pt_filters *filters) {
  const pt_node *node = filters->node;
  const int64_t *dims = node->output->shape.dims;
  return dims[1] * dims[2] <= MOST_DIRECT_PIXELS && !pt_conv_has_padding(node) &&
         node->input->type == filters->input_type && !node->input->packed_bits;
}

static sliding_format describe(const pt_machine *machine, const pt_filters *filters,
                               const pt_block_traits *traits) {
  sliding_format format = {.traits = traits,
                           .registers = pt_register_block_of(traits, filters->node),
                           .epilogue = pt_epilogue_create(filters, traits, 0),
                           .bits = filters->bits,
                           .fields = filters->bits < 8 ? 8 / filters->bits : 1};
  int64_t taps = filters->height * filters->width;
  int64_t most_taps = is_direct(filters) ? UNROLLED_DIRECT_TAPS : UNROLLED_TAPS;
  format.lines =
      taps <= most_taps && machine->optimization != PT_OPTIMIZE_SIZE ? 1 : filters->height;
  format.line_taps = taps / format.lines;
  format.line_bytes = pt_ceil_div64(format.line_taps, format.fields) * format.registers.lanes *
                      format.bits * format.fields / 8;
  format.terms_offset = pt_round_up64(format.lines * format.line_bytes, PT_ALIGNMENT);
  format.record_bytes =
      format.terms_offset + pt_epilogue_bytes(format.epilogue, format.registers.lanes);
  return format;
}

static int choose_channels(const pt_filters *filters, int lanes) {
  int64_t channels =
      pt_max64(PANEL_BYTES / pt_type_bytes(filters->input_type) / (lanes == 1 ? 2 : 1), lanes);
  int64_t unit = pt_max64(lanes, filters->node->input->packed_bits ? 8 : 1);
  return (int)pt_round_up64(pt_min64(channels, filters->count), unit);
}

pt_kernel *pt_portable_depthwise(const pt_machine *machine, const pt_filters *filters,
                                 const pt_block_traits *traits) {
  const pt_node *node = filters->node;
  if (!filters->is_depthwise || filters->width > MAX_WIDTH)
    return NULL;
  pt_context *ctx = node->output->graph->ctx;
  sliding_format *format = PT_NEW(ctx, sliding_format);
  *format = describe(machine, filters, traits);
  int lanes = format->registers.lanes, channels = choose_channels(filters, lanes);
  int pixels = choose_pixels(node->output->shape.dims[2],
                             (int)pt_min64(format->registers.depthwise_pixels, PT_MAX_STEP_PIXELS));
  int64_t taps = filters->height * filters->width;
  int64_t loads = taps + filters->height * ((pixels - 1) * node->conv.stride[1] + filters->width);
  int64_t cycles =
      loads +
      pixels * (taps * (lanes > 1 ? 2 : 1) + pt_epilogue_cycles(format->epilogue, machine, lanes)) +
      STEP_CYCLES;
  pt_depthwise_block block = {
      .name = pt_format(ctx, "depthwise %dx%d", pixels, lanes),
      .pixels = pixels,
      .channels = channels,
      .element = filters->input_type,
      .panel_bytes = channels / lanes * format->record_bytes,
      .tile_bytes = (machine->least_ram ? SMALL_TILE_BYTES : TILE_BYTES) *
                    pt_ceil_div64(channels * pt_type_bytes(filters->input_type), PANEL_BYTES),
      .call_cycles = channels / lanes * REGISTER_CYCLES,
      .step_cycles = channels / lanes * cycles,
      .rule = format->epilogue->rule,
      .is_direct = is_direct(filters),
      .pack = pack,
      .emit = emit,
      .detail = format};
  return pt_depthwise_kernel(machine, filters, &block);
}
