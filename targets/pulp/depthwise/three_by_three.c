/* Cuts a 3x3 depthwise layer into bands, and shares its channels and rows among the cores. */
#include "codegen/kernels/boxes.h"
#include "codegen/kernels/indexing.h"
#include "codegen/kernels/skeleton.h"
#include "pulp/depthwise/band.h"
#include "pulp/depthwise/depthwise.h"
#include "support/arithmetic.h"

enum {
  WIDEST_ROW = 512, /* boxes span whole rows, three of which must fit L1 */
  BANK_SPAN = 64,   /* bytes, after which L1's 16 banks come round again */
};

/* What a band's own count of cycles leaves out. Chosen by trial, and not measured further. */
enum {
  KERNEL_CYCLES = 60,
  SHARING_CYCLES = 100, /* where cores share more than the channels */
  BAND_CYCLES = 25,
  CHANNEL_CYCLES = 20,   /* where the band does not walk the channels itself */
  COLD_CYCLES = 6,       /* to fetch an instruction: 3, and as much again in waits behind copies */
  STRIP_COLD_CYCLES = 2, /* the same for each further strip, which runs only a part of the code */
  /* Longer code competes with the walker's for the cache, and each strip then waits for a copy. */
  CACHED_INSTRUCTIONS = 480,
  CONFLICT_CYCLES = 2000,
  BANK_CONFLICT_SHARE = 30, /* one cycle in so many is lost to another core */
  SIZE_WEIGHT = 10,         /* how many times more code counts under -Os */
};

/* Cycles to start on a channel, and for each of its rows. */
typedef struct {
  int64_t channel, row;
} band_cost;

typedef struct {
  const pt_machine *machine;
  pt_band_format format;
  int width; /* of the bands */
  int64_t bands, instructions;
  band_cost all, widest;
} banded_layer;

/* Where the bands that share the code of the one at `column` end. */
static int64_t end_of_run(const pt_node *node, int64_t column, int width) {
  int64_t columns = node->output->shape.dims[2];
  int64_t plain = (columns - pt_padding_after(node, 1)) / width * width;
  bool is_plain = column >= pt_padding_before(node, 1) && column < plain;
  return is_plain ? plain : pt_min64(column + width, columns);
}

static pt_band dense_band(const banded_layer *layer) {
  const int64_t *in = layer->format.filters.node->input->shape.dims;
  const int64_t *out = layer->format.filters.node->output->shape.dims;
  return (pt_band){.format = &layer->format,
                   .input_row_bytes = in[2] * in[3],
                   .input_pixel_bytes = in[3],
                   .output_row_bytes = out[2] * out[3],
                   .output_pixel_bytes = out[3],
                   .reads_top.known = pt_padding_before(layer->format.filters.node, 0) ? 0 : 1,
                   .has_last.known = pt_padding_after(layer->format.filters.node, 0),
                   .walks_channels = true};
}

/* 0 if the band needs too many registers. */
static band_cost cost_of(pt_band band, int *instructions) {
  int64_t cycles[2];
  for (int i = 0; i < 2; i++) {
    band.rows.known = i + 1;
    pt_asm a = pt_write_band(&band);
    *instructions = a.code.count;
    cycles[i] = pt_asm_try(&a, (int64_t[]){band.walks_channels ? 1 : i + 1});
    if (cycles[i] == 0)
      return (band_cost){0};
  }
  int64_t row = cycles[1] - cycles[0];
  return (band_cost){.channel = cycles[0] - row * (1 + band.has_last.known), .row = row};
}

/* Fills in the costs for the layer's width; false if a band needs too many registers. */
static bool measure(banded_layer *layer, pt_band band) {
  const pt_node *node = layer->format.filters.node;
  layer->bands = layer->instructions = 0;
  layer->all = layer->widest = (band_cost){0};
  for (int64_t column = 0, end; column < node->output->shape.dims[2]; column = end) {
    end = end_of_run(node, column, layer->width);
    band.column = column;
    band.width = (int)pt_min64(layer->width, end - column);
    int instructions;
    band_cost cost = cost_of(band, &instructions);
    if (cost.row == 0)
      return false;
    int64_t count = (end - column) / band.width;
    layer->bands += count;
    layer->instructions += instructions;
    layer->all.row += count * cost.row;
    layer->all.channel += count * cost.channel;
    if (cost.row > layer->widest.row)
      layer->widest = cost;
  }
  return true;
}

/* Among how many cores each is shared. */
typedef struct {
  int channels, bands, rows;
} band_sharing;

static int64_t cycles_with(const banded_layer *layer, const int64_t *extents, band_sharing cores) {
  int64_t bands = pt_ceil_div64(layer->bands, cores.bands);
  band_cost cost = layer->all;
  if (cores.bands > 1)
    cost = (band_cost){.channel = bands * layer->widest.channel, .row = bands * layer->widest.row};
  bool is_whole =
      cores.rows == 1 && extents[1] >= layer->format.filters.node->output->shape.dims[1];
  int64_t channel = cost.channel + pt_ceil_div64(extents[1], cores.rows) * cost.row +
                    (is_whole ? 0 : bands * CHANNEL_CYCLES + cost.row / 8);
  int64_t image = bands * BAND_CYCLES + pt_ceil_div64(extents[3], cores.channels) * channel;
  int64_t start = KERNEL_CYCLES + (cores.bands * cores.rows > 1 ? SHARING_CYCLES : 0);
  return start + extents[0] * (image + image / BANK_CONFLICT_SHARE);
}

static int64_t all_cycles(const banded_layer *layer, const pt_boxes *boxes, band_sharing cores) {
  int64_t cycles = 0;
  for (int k = 0; k < boxes->kind_count; k++)
    cycles += boxes->kinds[k].count * cycles_with(layer, boxes->kinds[k].extents, cores);
  return cycles;
}

static band_sharing share_boxes(const banded_layer *layer, const pt_boxes *boxes) {
  int cores = layer->machine->cores;
  band_sharing best = {.channels = cores, .bands = 1, .rows = 1};
  int64_t least = all_cycles(layer, boxes, best);
  for (int channels = cores / 2; channels > 0; channels--)
    for (int bands = 1; bands <= cores / channels; bands++) {
      if (cores % (channels * bands) != 0)
        continue;
      band_sharing candidate = {
          .channels = channels, .bands = bands, .rows = cores / channels / bands};
      int64_t cycles = all_cycles(layer, boxes, candidate);
      if (cycles < least) {
        best = candidate;
        least = cycles;
      }
    }
  return best;
}

static int64_t kernel_cycles(const pt_kernel *kernel, const pt_machine *machine,
                             const int64_t *extents) {
  (void)machine;
  pt_boxes box = pt_one_box(extents);
  return cycles_with(kernel->detail, extents, share_boxes(kernel->detail, &box));
}

/* Wide bands load less and take more code, which strips fetch again and again. `cores` may be NULL,
 * for the best sharing. False if no width fits the registers. */
static bool choose_width(banded_layer *best, const pt_band *band, const int64_t *extents,
                         const band_sharing *cores) {
  const int64_t *dims = best->format.filters.node->output->shape.dims;
  int64_t strips = pt_ceil_div64(dims[1], extents[1]);
  pt_boxes boxes = pt_all_boxes(best->format.filters.node, extents);
  int64_t least = INT64_MAX;
  int64_t instruction_cycles = COLD_CYCLES + (strips - 1) * STRIP_COLD_CYCLES;
  if (best->machine->optimization == PT_OPTIMIZE_SIZE)
    instruction_cycles *= SIZE_WEIGHT;
  banded_layer trial = *best;
  for (trial.width = 1; trial.width <= pt_min64(PT_WIDEST_BAND, dims[2]); trial.width++) {
    bool is_even = trial.width == pt_even_part(dims[2], trial.width);
    if (!is_even)
      continue;
    if (!measure(&trial, *band))
      break;
    int64_t cost = all_cycles(&trial, &boxes, cores ? *cores : share_boxes(&trial, &boxes)) +
                   trial.instructions * instruction_cycles;
    if (trial.instructions > CACHED_INSTRUCTIONS)
      cost += (strips - 1) * CONFLICT_CYCLES;
    if (cost < least) {
      least = cost;
      *best = trial;
    }
  }
  return least < INT64_MAX;
}

static pt_band_number number_of(LLVMValueRef value) {
  return LLVMIsConstant(value) ? (pt_band_number){.known = LLVMConstIntGetSExtValue(value)}
                               : (pt_band_number){.value = value};
}

/* Returns the first row of the input that is read. */
static LLVMValueRef describe_rows(pt_builder *b, pt_band *band, LLVMValueRef first,
                                  LLVMValueRef end) {
  const pt_node *node = band->format->filters.node;
  LLVMValueRef reads_top = pt_i32(b, 1), has_last = pt_i32(b, 0);
  if (pt_padding_before(node, 0))
    reads_top = pt_build_min(b, first, reads_top);
  if (pt_padding_after(node, 0))
    has_last =
        pt_build_max(b, pt_build_affine(b, end, 1, 1 - node->output->shape.dims[1]), has_last);
  band->reads_top = number_of(reads_top);
  band->has_last = number_of(has_last);
  band->rows = number_of(pt_build_sub(b, pt_build_sub(b, end, first), has_last));
  band->walks_channels = !band->reads_top.value && !band->has_last.value && !band->rows.value;
  return pt_build_sub(b, pt_build_affine(b, first, node->conv.stride[0], 1 - node->conv.pad[0]),
                      reads_top);
}

/* One core's part of an image. */
typedef struct {
  LLVMValueRef image, input_row, output_row;
  LLVMValueRef first_column, end_column, first_channel, end_channel;
} band_share;

static void emit_bands(const pt_frame *frame, const banded_layer *layer, pt_band band,
                       const band_share *share) {
  pt_builder *b = frame->b;
  const pt_node *node = layer->format.filters.node;
  LLVMValueRef from[4] = {share->image, share->input_row},
               to[4] = {share->image, share->output_row};
  band.channels = pt_build_sub(b, share->end_channel, share->first_channel);
  for (int64_t column = 0, after; column < node->output->shape.dims[2]; column = after) {
    after = end_of_run(node, column, layer->width);
    band.column = column;
    band.width = (int)pt_min64(layer->width, after - column);
    pt_loop x = pt_loop_begin(b, "band", pt_build_max(b, share->first_column, pt_i32(b, column)),
                              pt_build_min(b, share->end_column, pt_i32(b, after)), band.width);
    pt_loop channel = {.index = share->first_channel};
    if (!band.walks_channels)
      channel = pt_loop_begin(b, "channel", share->first_channel, share->end_channel, 1);
    int64_t skipped = column == 0 ? pt_padding_before(node, 1) : 0;
    from[2] = pt_build_affine(b, x.index, node->conv.stride[1], skipped - node->conv.pad[1]);
    to[2] = x.index;
    from[3] = to[3] = channel.index;
    band.input = pt_buffer_address(b, &frame->operands[PT_OPERAND_INPUT], from);
    band.output = pt_buffer_address(b, &frame->operands[PT_OPERAND_OUTPUT], to);
    band.panel_data = pt_buffer_address(b, &frame->operands[PT_OPERAND_PANELS],
                                        (LLVMValueRef[]){channel.index, NULL});
    pt_asm a = pt_write_band(&band);
    pt_asm_emit(&a, b);
    if (!band.walks_channels)
      pt_loop_end(b, &channel);
    pt_loop_end(b, &x);
  }
}

static void emit(pt_frame *frame) {
  pt_builder *b = frame->b;
  banded_layer layer = *(const banded_layer *)frame->kernel->detail;
  const int64_t *in = frame->operands[PT_OPERAND_INPUT].layout.strides;
  const int64_t *out = frame->operands[PT_OPERAND_OUTPUT].layout.strides;
  pt_band band = {.format = &layer.format,
                  .input_row_bytes = in[1],
                  .input_pixel_bytes = in[2],
                  .output_row_bytes = out[1],
                  .output_pixel_bytes = out[2]};
  pt_boxes boxes = pt_all_boxes(frame->kernel->node, frame->extents);
  band_sharing cores = share_boxes(&layer, &boxes);
  LLVMValueRef core = frame->core, channel_core = pt_build_digit(b, &core, cores.channels);
  LLVMValueRef band_core = pt_build_digit(b, &core, cores.bands);
  LLVMValueRef first_row = frame->begin[1], end_row = frame->end[1];
  pt_build_share(b, &first_row, &end_row, core, cores.rows);
  band_share share = {.input_row = describe_rows(b, &band, first_row, end_row),
                      .output_row = first_row};
  if (!choose_width(&layer, &band, frame->extents, &cores))
    pt_fail(b->ctx, "internal error: no depthwise band fits the registers");
  LLVMValueRef first_band = pt_i32(b, 0), end_band = pt_i32(b, layer.bands);
  pt_build_share(b, &first_band, &end_band, band_core, cores.bands);
  share.first_column = pt_build_affine(b, first_band, layer.width, 0);
  share.end_column = pt_build_affine(b, end_band, layer.width, 0);

  /* A core that keeps to one channel keeps to one bank. Shares that lie a multiple of 16 bytes
   * apart would collide there, so then the cores go through the banks together. */
  int64_t piece = frame->extents[3] % (2 * BANK_SPAN) == 0 ? BANK_SPAN : frame->extents[3];
  pt_branch has_rows = pt_if(b, pt_build_less(b, first_row, end_row));
  pt_loop image = pt_loop_begin(b, "image", frame->begin[0], frame->end[0], 1);
  pt_loop channels = pt_loop_begin(b, "channels", frame->begin[3], frame->end[3], piece);
  share.image = image.index;
  share.first_channel = channels.index;
  share.end_channel = pt_build_min(b, pt_build_affine(b, channels.index, 1, piece), frame->end[3]);
  pt_build_share(b, &share.first_channel, &share.end_channel, channel_core, cores.channels);
  pt_branch has_channels = pt_if(b, pt_build_less(b, share.first_channel, share.end_channel));
  emit_bands(frame, &layer, band, &share);
  pt_end_if(b, &has_channels);
  pt_loop_end(b, &channels);
  pt_loop_end(b, &image);
  pt_end_if(b, &has_rows);
}

static bool suits(const pt_filters *filters, const pt_requantizer *requantizer) {
  const pt_node *node = filters->node;
  bool suits = filters->height == 3 && filters->width == 3 &&
               pt_type_bytes(node->input->type) == 1 && !node->input->packed_bits &&
               pt_type_bytes(filters->input_type) == 1 && requantizer->pieces <= 2 &&
               pt_stored_bytes(requantizer) == 1 && !node->output->packed_bits &&
               node->conv.stride[0] == node->conv.stride[1] && node->conv.stride[0] <= 2 &&
               node->output->shape.dims[2] <= WIDEST_ROW;
  for (int axis = 0; axis < 2; axis++)
    suits &= node->conv.dilation[axis] == 1 && pt_padding_before(node, axis) <= 1 &&
             pt_padding_after(node, axis) <= 1;
  return suits;
}

pt_kernel *pt_depthwise_3x3(const pt_machine *machine, const pt_filters *filters,
                            const pt_requantizer *requantizer) {
  const pt_node *node = filters->node;
  banded_layer layer = {.machine = machine};
  if (!suits(filters, requantizer) || !pt_choose_band_format(filters, requantizer, &layer.format))
    return NULL;
  pt_band band = dense_band(&layer);
  if (!choose_width(&layer, &band, node->output->shape.dims, NULL))
    return NULL;
  uint8_t *panel_data;
  int64_t channel_bytes = pt_band_channel_bytes(&layer.format);
  pt_kernel *kernel = pt_skeleton_kernel(node, filters->count, channel_bytes, &panel_data);
  for (int64_t channel = 0; channel < filters->count; channel++)
    pt_band_pack(&layer.format, channel, panel_data + channel * channel_bytes);
  kernel->name = "depthwise 3x3";
  kernel->cycles = kernel_cycles;
  kernel->emit = emit;
  kernel->detail = pt_copy(node->output->graph->ctx, &layer, sizeof layer);
  kernel->step[2] = node->output->shape.dims[2];
  kernel->step[3] = PT_ALIGNMENT;
  pt_access by_channel = {.axis = 3, .divisor = 1, .scale = 1};
  kernel->operands.items[PT_OPERAND_INPUT].access[3] = by_channel;
  kernel->operands.items[PT_OPERAND_INPUT].slack_bytes = 0;
  kernel->operands.items[PT_OPERAND_PANELS].access[0] = by_channel;
  return kernel;
}
