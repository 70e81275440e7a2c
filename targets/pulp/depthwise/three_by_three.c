/* Cuts a 3x3 depthwise layer into bands, and shares its channels and rows among the cores. */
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
  BAND_CYCLES = 25,
  CHANNEL_CYCLES = 20, /* where the band does not walk the channels itself */
  COLD_CYCLES = 6,     /* to fetch an instruction: 3, and as much again in waits behind copies */
  BANK_CONFLICT_SHARE = 30, /* one cycle in so many is lost to another core */
  SIZE_WEIGHT = 10,         /* how many times more code counts under -Os */
};

typedef struct {
  const pt_machine *machine;
  pt_filters filters;
  const pt_requantizer *requantizer;
  int width; /* of the bands */
  /* Over all bands. */
  int64_t bands, channel_cycles, row_cycles, code_cycles;
} banded_layer;

/* Where the bands that share the code of the one at `column` end. */
static int64_t end_of_run(const pt_node *node, int64_t column, int width) {
  int64_t columns = node->output->shape.dims[2];
  int64_t plain = (columns - pt_padding_after(node, 1)) / width * width;
  bool is_plain = column >= pt_padding_before(node, 1) && column < plain;
  return is_plain ? plain : pt_min64(column + width, columns);
}

static pt_band dense_band(const banded_layer *layer) {
  const int64_t *in = layer->filters.node->input->shape.dims;
  const int64_t *out = layer->filters.node->output->shape.dims;
  return (pt_band){.filters = &layer->filters,
                   .requantizer = layer->requantizer,
                   .input_row_bytes = in[2] * in[3],
                   .input_pixel_bytes = in[3],
                   .output_row_bytes = out[2] * out[3],
                   .output_pixel_bytes = out[3],
                   .reads_top.known = pt_padding_before(layer->filters.node, 0) ? 0 : 1,
                   .has_last.known = pt_padding_after(layer->filters.node, 0),
                   .walks_channels = true};
}

/* For one channel and that many rows; 0 if the band needs too many registers. */
static int64_t band_cycles(pt_band band, int64_t rows, int *instructions) {
  band.rows.known = rows;
  pt_asm a = pt_write_band(&band);
  *instructions = a.code.count;
  return pt_asm_try(&a, (int64_t[]){1, rows});
}

/* Fills in the costs for the layer's width; false if a band needs too many registers. */
static bool measure(banded_layer *layer, pt_band band) {
  const pt_node *node = layer->filters.node;
  layer->bands = layer->channel_cycles = layer->row_cycles = layer->code_cycles = 0;
  for (int64_t column = 0, end; column < node->output->shape.dims[2]; column = end) {
    end = end_of_run(node, column, layer->width);
    band.column = column;
    band.width = (int)pt_min64(layer->width, end - column);
    int instructions;
    int64_t one_row = band_cycles(band, 1, &instructions);
    int64_t two_rows = band_cycles(band, 2, &instructions);
    if (one_row == 0 || two_rows == 0)
      return false;
    int64_t count = (end - column) / band.width, row = two_rows - one_row;
    layer->bands += count;
    layer->code_cycles += instructions * COLD_CYCLES;
    layer->row_cycles += count * row;
    layer->channel_cycles += count * (one_row - row * (1 + band.has_last.known));
  }
  return true;
}

static int64_t cycles_with(const banded_layer *layer, const int64_t *extents, int channel_cores) {

  int row_cores = layer->machine->cores / channel_cores;
  bool is_whole = row_cores == 1 && extents[1] >= layer->filters.node->output->shape.dims[1];
  int64_t channel = layer->channel_cycles +
                    pt_ceil_div64(extents[1], row_cores) * layer->row_cycles +
                    (is_whole ? 0 : layer->bands * CHANNEL_CYCLES + layer->row_cycles / 4);
  int64_t image = layer->bands * BAND_CYCLES + pt_ceil_div64(extents[3], channel_cores) * channel;
  return KERNEL_CYCLES + extents[0] * (image + image / BANK_CONFLICT_SHARE);
}

static int choose_channel_cores(const banded_layer *layer, const int64_t *extents) {
  int cores = layer->machine->cores, best = 1;
  for (int count = 2; count <= cores; count++)
    if (cores % count == 0 &&
        cycles_with(layer, extents, count) <= cycles_with(layer, extents, best))
      best = count;
  return best;
}

static int64_t box_cycles(const banded_layer *layer, const int64_t *extents) {
  return cycles_with(layer, extents, choose_channel_cores(layer, extents));
}

static int64_t kernel_cycles(const pt_kernel *kernel, const pt_machine *machine,
                             const int64_t *extents) {
  (void)machine;
  return box_cycles(kernel->detail, extents);
}

/* Wide bands load less and take more code. False if none fits the registers. */
static bool choose_width(banded_layer *best, const pt_band *band) {
  const int64_t *dims = best->filters.node->output->shape.dims;
  int64_t code_weight = best->machine->optimization == PT_OPTIMIZE_SIZE ? SIZE_WEIGHT : 1;
  int64_t least = INT64_MAX;
  banded_layer trial = *best;
  for (trial.width = 1; trial.width <= pt_min64(PT_WIDEST_BAND, dims[2]); trial.width++) {
    if (!measure(&trial, *band))
      break;
    int64_t cost = box_cycles(&trial, dims) + trial.code_cycles * code_weight;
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
  const pt_node *node = band->filters->node;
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

/* `from` and `to` are positions in the input and the output, short of the column. */
static void emit_bands(const pt_frame *frame, const banded_layer *layer, pt_band band,
                       LLVMValueRef *from, LLVMValueRef *to, LLVMValueRef first, LLVMValueRef end) {
  pt_builder *b = frame->b;
  const pt_node *node = layer->filters.node;
  band.channels = pt_build_sub(b, end, first);
  for (int64_t column = 0, after; column < node->output->shape.dims[2]; column = after) {
    after = end_of_run(node, column, layer->width);
    band.column = column;
    band.width = (int)pt_min64(layer->width, after - column);
    pt_loop x = pt_loop_begin(b, "band", pt_i32(b, column), pt_i32(b, after), band.width);
    pt_loop channel = {.index = first};
    if (!band.walks_channels)
      channel = pt_loop_begin(b, "channel", first, end, 1);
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
  int channel_cores = choose_channel_cores(&layer, frame->extents);
  LLVMValueRef row_core = frame->core, channel_core = pt_build_digit(b, &row_core, channel_cores);
  LLVMValueRef first_row = frame->begin[1], end_row = frame->end[1];
  pt_build_share(b, &first_row, &end_row, row_core, b->machine->cores / channel_cores);
  pt_band band = {.filters = &layer.filters,
                  .requantizer = layer.requantizer,
                  .input_row_bytes = in[1],
                  .input_pixel_bytes = in[2],
                  .output_row_bytes = out[1],
                  .output_pixel_bytes = out[2]};
  LLVMValueRef input_row = describe_rows(b, &band, first_row, end_row);
  if (!choose_width(&layer, &band))
    pt_fail(b->ctx, "internal error: no depthwise band fits the registers");

  /* A core that keeps to one channel keeps to one bank. Shares that lie a multiple of 16 bytes
   * apart would collide there, so then the cores go through the banks together. */
  int64_t piece = frame->extents[3] % (2 * BANK_SPAN) == 0 ? BANK_SPAN : frame->extents[3];
  pt_branch has_rows = pt_if(b, pt_build_less(b, first_row, end_row));
  pt_loop image = pt_loop_begin(b, "image", frame->begin[0], frame->end[0], 1);
  pt_loop channels = pt_loop_begin(b, "channels", frame->begin[3], frame->end[3], piece);
  LLVMValueRef first = channels.index;
  LLVMValueRef end = pt_build_min(b, pt_build_affine(b, first, 1, piece), frame->end[3]);
  pt_build_share(b, &first, &end, channel_core, channel_cores);
  pt_branch has_channels = pt_if(b, pt_build_less(b, first, end));
  emit_bands(frame, &layer, band, (LLVMValueRef[4]){image.index, input_row},
             (LLVMValueRef[4]){image.index, first_row}, first, end);
  pt_end_if(b, &has_channels);
  pt_loop_end(b, &channels);
  pt_loop_end(b, &image);
  pt_end_if(b, &has_rows);
}

static bool suits(const pt_filters *filters, const pt_requantizer *requantizer) {
  const pt_node *node = filters->node;
  int64_t offset = pt_weight_offset(filters);
  bool suits = filters->height == 3 && filters->width == 3 &&
               (filters->bits <= 8 || (offset != 0 && offset == (int8_t)offset)) &&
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
  banded_layer layer = {.machine = machine, .filters = *filters, .requantizer = requantizer};
  pt_band band = dense_band(&layer);
  if (!suits(filters, requantizer) || !choose_width(&layer, &band))
    return NULL;
  uint8_t *panel_data;
  int64_t channel_bytes = pt_band_channel_bytes(filters, requantizer);
  pt_kernel *kernel = pt_skeleton_kernel(node, filters->count, channel_bytes, &panel_data);
  for (int64_t channel = 0; channel < filters->count; channel++)
    pt_band_pack(filters, requantizer, channel, panel_data + channel * channel_bytes);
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
