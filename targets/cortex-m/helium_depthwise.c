/* Depthwise convolutions on Helium, with a filter's taps in the lanes of one VMLADAV.
 *
 * The tile is staged in planes of four channels, and is so narrow that all rows of a window lie
 * within a vector or a few. One VLD4 parts 16 pixels of a plane into their four channels. The
 * filters are spread out in scratch with zeros between their rows, so a load from an earlier
 * address moves one to the next pixel. For a 3x3 filter and three pixels:
 *
 *             row 0       row 1       row 2
 *   input     x x x x x   x x x x x   x x x x x   x
 *   pixel 0   a b c 0 0   d e f 0 0   g h i 0 0   0
 *   pixel 1   0 a b c 0   0 d e f 0   0 g h i 0   0
 *   pixel 2   0 0 a b c   0 0 d e f   0 0 g h i   0 */
#include "cortex-m/helium_depthwise.h"

#include "codegen/kernels/blocks/arithmetic.h"
#include "codegen/kernels/blocks/portable.h"
#include "codegen/kernels/blocks/steps.h"
#include "codegen/kernels/indexing.h"
#include "codegen/kernels/skeleton.h"
#include "codegen/lanes.h"
#include "support/arithmetic.h"

enum {
  VECTOR_BYTES = 16,
  LANES = 4, /* a plane's channels, and so the bytes of its pixel */
  MAX_PIXELS = 4,
  MAX_HELD_PIXELS = 2, /* whose sums fit the even registers from one VLD4 to the next */
  MAX_VECTORS = 4,
  /* With fewer taps, llvm-mca finds the portable block as fast on a Cortex-M85. */
  LEAST_TAPS = 7,
  LEAST_TAPS_FOR_ONE_PIXEL = 12,
  WINDOW_BYTES = VECTOR_BYTES * LANES, /* that one VLD4 reads */
  TILE_BYTES = 960,
  SMALL_TILE_BYTES = 512, /* under --optimize ram */
};

/* Counts of instructions. */
enum { STEP_CYCLES = 8, PLANE_CYCLES = 12, STAGE_CYCLES = 50, COLUMN_CYCLES = 8 };

/* A panel holds a record for each plane: the four channels' weights tap by tap, then the terms.
 * Scratch holds the planes, a plane's taps at their places in the window, and its four filters. */
typedef struct {
  const pt_epilogue *epilogue;
  int64_t flip;           /* makes the input signed */
  int64_t pitch;          /* pixels from one row of a window to the next */
  int64_t vectors;        /* of each filter */
  int64_t filters_offset; /* from the taps in scratch; zeros lie between */
  int64_t terms_offset, record_bytes;
} tap_lanes_format;

static void pack(const pt_depthwise_layer *layer, int64_t first, int count, uint8_t *panel) {
  const tap_lanes_format *format = layer->block.detail;
  for (int c = 0; c < count; c++) {
    uint8_t *record = panel + c / LANES * format->record_bytes;
    for (int64_t tap = 0; tap < pt_filter_size(&layer->filters); tap++)
      record[tap * LANES + c % LANES] =
          (uint8_t)pt_filter_weight(&layer->filters, first + c, tap).i;
    if (c % LANES == 0)
      pt_epilogue_pack(format->epilogue, first + c, (int)pt_min64(LANES, count - c), LANES,
                       record + format->terms_offset);
  }
}

static int64_t plane_bytes(const pt_depthwise_layer *layer) {
  return layer->input_rows * layer->input_columns * LANES;
}

static int64_t taps_offset(const pt_depthwise_layer *layer) {
  return layer->block.channels / LANES * plane_bytes(layer);
}

/* The last VLD4 reads past the last plane, where the weights are zero. */
static int64_t staged_bytes(const pt_depthwise_layer *layer) {
  const tap_lanes_format *format = layer->block.detail;
  return taps_offset(layer) + format->filters_offset + format->vectors * WINDOW_BYTES;
}

static int64_t stage_cycles(const pt_depthwise_layer *layer, int64_t rows, int64_t columns) {
  int channels = layer->block.channels;
  int pixel = channels == VECTOR_BYTES ? 4 : 2 + 2 * channels / LANES;
  return STAGE_CYCLES + pt_min64(rows, columns) * COLUMN_CYCLES + rows * columns * pixel;
}

static LLVMValueRef flipped(pt_builder *b, const tap_lanes_format *format, LLVMValueRef words) {
  return LLVMBuildXor(b->ir, words, pt_build_like(words, (int32_t)(format->flip * 0x01010101)), "");
}

static void fill_with_padding(pt_builder *b, const pt_depthwise_layer *layer, LLVMValueRef tile) {
  enum { STRETCH_BYTES = 4 * VECTOR_BYTES }; /* no more than lies behind the planes */
  const tap_lanes_format *format = layer->block.detail;
  uint8_t value = (uint8_t)(layer->filters.node->conv.pad_value ^ format->flip);
  LLVMValueRef padding =
      pt_build_pin(b, pt_splat(b, LLVMConstInt(b->i8, value, false), VECTOR_BYTES), "w");
  pt_loop loop =
      pt_loop_begin(b, "pad", pt_i32(b, 0), pt_i32(b, taps_offset(layer)), STRETCH_BYTES);
  for (int offset = 0; offset < STRETCH_BYTES; offset += VECTOR_BYTES)
    pt_build_store(b, padding, pt_build_past(b, pt_build_offset(b, tile, loop.index), offset),
                   LANES);
  pt_loop_end(b, &loop);
}

/* The part of the tile, along its rows or its columns, that lies in the input. */
typedef struct {
  LLVMValueRef first, count;
  int64_t source_bytes, target_bytes; /* from one pixel to the next */
} tile_axis;

static tile_axis axis_of(const pt_frame *frame, const pt_depthwise_layer *layer,
                         const pt_window_copy *copy, int axis) {
  pt_window_part inside = pt_clip_window(frame, copy, axis);
  return (tile_axis){.first = inside.first,
                     .count = pt_build_sub(frame->b, inside.end, inside.first),
                     .source_bytes = frame->operands[PT_OPERAND_INPUT].layout.strides[axis + 1],
                     .target_bytes = axis == 0 ? layer->input_columns * LANES : LANES};
}

/* A pixel's four words go to their planes by one scatter. */
static void scatter_line(pt_builder *b, const pt_depthwise_layer *layer, const tile_axis *line,
                         LLVMValueRef source, LLVMValueRef target) {
  LLVMValueRef planes[LANES];
  for (int lane = 0; lane < LANES; lane++)
    planes[lane] = pt_i32(b, lane * plane_bytes(layer) - line->target_bytes);
  LLVMValueRef start = pt_splat(b, LLVMBuildPtrToInt(b->ir, target, b->i32, ""), LANES);
  pt_local addresses =
      pt_local_create(b, LLVMBuildAdd(b->ir, start, LLVMConstVector(planes, LANES), ""));
  LLVMTypeRef types[] = {addresses.type, addresses.type};
  pt_loop pixel = pt_loop_begin(b, "scatter", pt_i32(b, 0), line->count, 1);
  LLVMValueRef words =
      pt_build_load(b, types[0], pt_build_step(b, source, pixel.index, line->source_bytes), 1);
  LLVMValueRef arguments[] = {pt_local_get(b, addresses), pt_i32(b, line->target_bytes),
                              flipped(b, layer->block.detail, words)};
  pt_local_set(b, addresses,
               pt_build_intrinsic(b, "llvm.arm.mve.vstr.scatter.base.wb", types, PT_COUNT(types),
                                  arguments, PT_COUNT(arguments)));
  pt_loop_end(b, &pixel);
}

static void copy_line(pt_builder *b, const pt_depthwise_layer *layer, const tile_axis *line,
                      LLVMValueRef source, LLVMValueRef target, int alignment) {
  pt_loop pixel = pt_loop_begin(b, "copy", pt_i32(b, 0), line->count, 1);
  source = pt_build_step(b, source, pixel.index, line->source_bytes);
  target = pt_build_step(b, target, pixel.index, line->target_bytes);
  LLVMValueRef words[LANES];
  int planes = layer->block.channels / LANES;
  for (int plane = 0; plane < planes; plane++)
    words[plane] = pt_build_load(b, b->i32, pt_build_past(b, source, plane * LANES), alignment);
  for (int plane = 0; plane < planes; plane++)
    pt_build_store(b, flipped(b, layer->block.detail, words[plane]),
                   pt_build_past(b, target, plane * plane_bytes(layer)), LANES);
  pt_loop_end(b, &pixel);
}

/* The inner loop runs along the tile's longer side. */
static void stage(const pt_frame *frame, const pt_depthwise_layer *layer,
                  const pt_window_copy *copy) {
  pt_builder *b = frame->b;
  const pt_buffer *input = &frame->operands[PT_OPERAND_INPUT];
  pt_branch border = pt_if(b, LLVMBuildNot(b->ir, pt_window_is_inside(frame, copy), ""));
  fill_with_padding(b, layer, copy->target);
  pt_end_if(b, &border);

  int long_axis = layer->input_rows > layer->input_columns ? 0 : 1;
  tile_axis along = axis_of(frame, layer, copy, long_axis);
  tile_axis across = axis_of(frame, layer, copy, 1 - long_axis);
  LLVMValueRef source = pt_buffer_address(b, input, copy->position);
  source = pt_build_step(b, source, along.first, along.source_bytes);
  source = pt_build_step(b, source, across.first, across.source_bytes);
  LLVMValueRef target = pt_build_step(b, copy->target, along.first, along.target_bytes);
  target = pt_build_step(b, target, across.first, across.target_bytes);
  pt_loop line = pt_loop_begin(b, "line", pt_i32(b, 0), across.count, 1);
  source = pt_build_step(b, source, line.index, across.source_bytes);
  target = pt_build_step(b, target, line.index, across.target_bytes);
  if (layer->block.channels == VECTOR_BYTES)
    scatter_line(b, layer, &along, source, target);
  else
    copy_line(b, layer, &along, source, target, pt_pixel_alignment(input, LANES));
  pt_loop_end(b, &line);
}

static LLVMValueRef load_channels(pt_builder *b, LLVMValueRef window, int64_t vector) {
  LLVMTypeRef types[] = {pt_llvm_type(b, PT_I8, VECTOR_BYTES), b->ptr};
  LLVMValueRef address = pt_build_past(b, window, vector * WINDOW_BYTES);
  return pt_build_intrinsic(b, "llvm.arm.mve.vld4q", types, PT_COUNT(types), &address, 1);
}

/* In bytes from the window's start. The tap after the last stands for the end of the zeros. */
static int64_t place_of(const pt_filters *filters, const tap_lanes_format *format, int64_t tap) {
  const int64_t *dilation = filters->node->conv.dilation;
  if (tap == pt_filter_size(filters))
    return format->filters_offset;
  return (tap / filters->width * dilation[0] * format->pitch + tap % filters->width * dilation[1]) *
         LANES;
}

/* Returns the address of the first filter. Each store may run on into what a later one writes. */
static LLVMValueRef spread_filters(const pt_depthwise_call *call, LLVMValueRef record) {
  pt_builder *b = call->frame->b;
  const pt_filters *filters = &call->layer->filters;
  const tap_lanes_format *format = call->layer->block.detail;
  LLVMTypeRef words = pt_llvm_type(b, PT_I32, LANES);
  LLVMValueRef window =
      pt_build_pin(b, pt_build_past(b, call->tile, taps_offset(call->layer)), "r");
  int64_t taps = pt_filter_size(filters);
  for (int64_t first = 0, end = 1; first < taps; first = end++) {
    int64_t place = place_of(filters, format, first);
    while (end < taps && place_of(filters, format, end) == place + (end - first) * LANES)
      end++;
    int64_t bytes = (end - first) * LANES;
    for (int64_t at = 0; at < bytes; at += VECTOR_BYTES)
      pt_build_store(b,
                     pt_build_load(b, words, pt_build_past(b, record, first * LANES + at), LANES),
                     pt_build_past(b, window, place + at), LANES);
    for (int64_t at = place + bytes; at < place_of(filters, format, end); at += VECTOR_BYTES)
      pt_build_store(b, LLVMConstNull(words), pt_build_past(b, window, at), LANES);
  }
  LLVMValueRef spread = pt_build_past(b, window, format->filters_offset);
  for (int64_t v = 0; v < format->vectors; v++) {
    LLVMValueRef channels = load_channels(b, window, v);
    for (int c = 0; c < LANES; c++)
      pt_build_store(b, LLVMBuildExtractValue(b->ir, channels, (unsigned)c, ""),
                     pt_build_past(b, spread, (c * format->vectors + v) * VECTOR_BYTES), LANES);
  }
  return spread;
}

static LLVMValueRef add_products(pt_builder *b, LLVMValueRef sum, LLVMValueRef x,
                                 LLVMValueRef weights) {
  LLVMTypeRef type = LLVMTypeOf(x);
  LLVMValueRef no = pt_i32(b, 0); /* not unsigned, subtracting or exchanged */
  LLVMValueRef arguments[] = {no, no, no, sum ? sum : pt_i32(b, 0), x, weights};
  return pt_build_intrinsic(b, "llvm.arm.mve.vmldava", &type, 1, arguments, PT_COUNT(arguments));
}

/* Gives a vector of sums for each pixel. */
static void multiply(const pt_depthwise_call *call, LLVMValueRef input, LLVMValueRef filters,
                     LLVMValueRef *vectors) {
  pt_builder *b = call->frame->b;
  const tap_lanes_format *format = call->layer->block.detail;
  int64_t stride = call->layer->filters.node->conv.stride[1];
  LLVMTypeRef bytes = pt_llvm_type(b, PT_I8, VECTOR_BYTES);
  LLVMValueRef sums[MAX_PIXELS][LANES] = {0};
  for (int64_t v = 0; v < format->vectors; v++) {
    LLVMValueRef channels = load_channels(b, input, v);
    for (int p = 0; p < call->pixels; p++) {
      for (int c = 0; c < LANES; c++) {
        int64_t offset = (c * format->vectors + v) * VECTOR_BYTES - p * stride;
        LLVMValueRef weights = pt_build_load(b, bytes, pt_build_past(b, filters, offset), 1);
        sums[p][c] = add_products(b, sums[p][c],
                                  LLVMBuildExtractValue(b->ir, channels, (unsigned)c, ""), weights);
        sums[p][c] = pt_build_pin(b, sums[p][c], "^Te");
      }
      if (v + 1 < format->vectors)
        continue;
      vectors[p] = LLVMGetPoison(pt_llvm_type(b, PT_I32, LANES));
      for (int c = 0; c < LANES; c++)
        vectors[p] = LLVMBuildInsertElement(b->ir, vectors[p], sums[p][c], pt_i32(b, c), "");
      vectors[p] = pt_build_pin(b, vectors[p], "w");
    }
  }
}

static void emit(const pt_depthwise_call *call) {
  const tap_lanes_format *format = call->layer->block.detail;
  pt_depthwise_steps steps = {.epilogue = format->epilogue,
                              .lanes = LANES,
                              .record_bytes = format->record_bytes,
                              .terms_offset = format->terms_offset,
                              .lines = 1,
                              .register_bytes = plane_bytes(call->layer),
                              .row_bytes = call->layer->input_columns * LANES,
                              .pixel_bytes = LANES,
                              .start = spread_filters,
                              .multiply = multiply};
  pt_emit_depthwise_steps(call, &steps);
}

/* False if the window of so many pixels takes too many registers. */
static bool describe(const pt_machine *machine, const pt_filters *filters, tap_lanes_format format,
                     int pixels, pt_depthwise_block *block) {
  pt_context *ctx = filters->node->output->graph->ctx;
  const pt_conv *conv = &filters->node->conv;
  int64_t shift = (pixels - 1) * conv->stride[1], taps = filters->height * filters->width;
  format.pitch = shift + (filters->width - 1) * conv->dilation[1] + 1;
  format.vectors =
      pt_ceil_div64(((filters->height - 1) * conv->dilation[0] + 1) * format.pitch, VECTOR_BYTES);
  if (format.vectors > (pixels > MAX_HELD_PIXELS ? 1 : MAX_VECTORS))
    return false;
  format.filters_offset = format.vectors * WINDOW_BYTES + pt_round_up64(shift, PT_ALIGNMENT);
  format.terms_offset = taps * LANES;
  /* The load of the last tap reads on behind it. */
  format.record_bytes = format.terms_offset +
                        pt_max64(pt_epilogue_bytes(format.epilogue, LANES), VECTOR_BYTES - LANES);
  tap_lanes_format *detail = PT_NEW(ctx, tap_lanes_format);
  *detail = format;
  int planes = (int)pt_min64(pt_ceil_div64(filters->count, LANES), VECTOR_BYTES / LANES);
  int64_t cycles = STEP_CYCLES + format.vectors * LANES * (1 + 2 * pixels) +
                   pixels * (2 + pt_epilogue_cycles(format.epilogue, machine, LANES));
  int64_t spread_cycles =
      3 * filters->height * pt_ceil_div64(filters->width * conv->dilation[1], LANES) +
      2 * LANES * format.vectors;
  *block = (pt_depthwise_block){.name = pt_format(ctx, "depthwise helium %dx%d", pixels, LANES),
                                .pixels = pixels,
                                .channels = planes * LANES,
                                .element = filters->input_type,
                                .panel_bytes = planes * format.record_bytes,
                                .tile_bytes = machine->least_ram ? SMALL_TILE_BYTES : TILE_BYTES,
                                .call_cycles = planes * (PLANE_CYCLES + spread_cycles),
                                .step_cycles = planes * cycles,
                                .rule = format.epilogue->rule,
                                .steps_once = filters->height > 1,
                                .pack = pack,
                                .staged_bytes = staged_bytes,
                                .stage_cycles = stage_cycles,
                                .stage = stage,
                                .emit = emit,
                                .detail = detail};
  return true;
}

static bool suits(const pt_machine *machine, const pt_filters *filters) {
  const pt_node *node = filters->node;
  return filters->is_depthwise && filters->bits == 8 && pt_filter_size(filters) >= LEAST_TAPS &&
         node->conv.sum->type == PT_I32 && pt_type_bits(filters->input_type) == 8 &&
         node->input->type == filters->input_type && !node->input->packed_bits &&
         machine->optimization != PT_OPTIMIZE_SIZE;
}

pt_kernel *pt_helium_depthwise(const pt_machine *machine, const pt_filters *filters,
                               const pt_block_traits *traits) {
  if (!suits(machine, filters))
    return NULL;
  tap_lanes_format format = {.flip = filters->input_type == PT_U8 ? 0x80 : 0};
  format.epilogue = pt_epilogue_create(filters, traits, format.flip);
  const int64_t *dims = filters->node->output->shape.dims;
  pt_kernel *portable = pt_portable_depthwise(machine, filters, traits);
  if (!portable)
    return NULL;
  /* Its instructions take longer than the portable block's on a Cortex-M85. */
  int64_t least = portable->cycles(portable, machine, dims) * 7 / 8;
  pt_depthwise_block best = {0};
  int fewest = dims[2] > 1 && pt_filter_size(filters) < LEAST_TAPS_FOR_ONE_PIXEL ? 2 : 1;
  for (int pixels = fewest; pixels <= pt_min64(MAX_PIXELS, dims[2]); pixels++) {
    pt_depthwise_block block;
    if (!describe(machine, filters, format, pixels, &block))
      continue;
    int64_t cost = pt_depthwise_cost(machine, filters, &block);
    if (cost < least) {
      least = cost;
      best = block;
    }
  }
  return best.emit ? pt_depthwise_kernel(machine, filters, &best) : portable;
}
