/* Cuts a 3x3 depthwise layer into bands, and shares its channels and rows among the cores. */
#include "codegen/kernels/skeleton.h"
#include "pulp/depthwise/band.h"
#include "pulp/depthwise/depthwise.h"
#include "support/arithmetic.h"

enum {
  WIDEST_ROW = 512, /* boxes span whole rows, three of which must fit L1 */
  KERNEL_CYCLES = 60,
  BAND_CYCLES = 25,
  CHANNEL_CYCLES = 20, /* where the band does not walk the channels itself */
  COLD_CYCLES = 6,     /* to fetch an instruction: 3, and as much again in waits behind copies */
  BANK_SPAN = 64,
};

typedef struct {
  const pt_machine *machine;
  pt_filters filters;
  const pt_requantizer *q;
  int width; /* of the bands */
  /* Over all bands. */
  int64_t bands, channel_cycles, row_cycles, code_cycles;
} layer;

/* Where the bands that share the code of the one at `column` end. */
static int64_t end_of_run(const pt_node *node, int64_t column, int width) {
  int64_t columns = node->output->shape.dims[2];
  int64_t plain = (columns - pt_padding_after(node, 1)) / width * width;
  bool is_plain = column >= pt_padding_before(node, 1) && column < plain;
  return is_plain ? plain : pt_min64(column + width, columns);
}

static pt_band dense_band(const layer *l) {
  const int64_t *in = l->filters.node->input->shape.dims,
                *out = l->filters.node->output->shape.dims;
  return (pt_band){.filters = &l->filters,
                   .q = l->q,
                   .input_row_bytes = in[2] * in[3],
                   .input_pixel_bytes = in[3],
                   .output_row_bytes = out[2] * out[3],
                   .output_pixel_bytes = out[3],
                   .reads_top.known = pt_padding_before(l->filters.node, 0) == 0,
                   .has_last.known = pt_padding_after(l->filters.node, 0),
                   .walks_channels = true};
}

/* Fills in the costs for the layer's width; false if a band needs too many registers. */
static bool measure(layer *l, pt_band band) {
  const pt_node *node = l->filters.node;
  int64_t columns = node->output->shape.dims[2];
  l->bands = l->channel_cycles = l->row_cycles = l->code_cycles = 0;
  bool fits = true;
  for (int64_t column = 0, end; column < columns && fits; column = end) {
    end = end_of_run(node, column, l->width);
    band.column = column;
    band.width = (int)pt_min64(l->width, end - column);
    int64_t count = (end - column) / band.width, cycles[2] = {0};
    for (int i = 0; i < 2 && fits; i++) {
      band.rows.known = i + 1;
      pt_asm a = pt_write_band(&band);
      l->code_cycles += i * a.code.count * COLD_CYCLES;
      cycles[i] = pt_asm_try(&a, (int64_t[]){1, i + 1});
      fits = cycles[i] > 0;
    }
    int64_t row = cycles[1] - cycles[0];
    l->bands += count;
    l->row_cycles += count * row;
    l->channel_cycles += count * (cycles[0] - row * (1 + band.has_last.known));
  }
  return fits;
}

static int64_t cycles_with(const layer *l, const int64_t *extents, int channel_cores) {
  enum { BANK_CONFLICT_SHARE = 30 };
  int row_cores = l->machine->cores / channel_cores;
  bool is_whole = row_cores == 1 && extents[1] >= l->filters.node->output->shape.dims[1];
  int64_t channel = l->channel_cycles + pt_ceil_div64(extents[1], row_cores) * l->row_cycles +
                    (is_whole ? 0 : l->bands * CHANNEL_CYCLES + l->row_cycles / 4);
  int64_t image = l->bands * BAND_CYCLES + pt_ceil_div64(extents[3], channel_cores) * channel;
  return KERNEL_CYCLES + extents[0] * (image + image / BANK_CONFLICT_SHARE);
}

static int choose_channel_cores(const layer *l, const int64_t *extents) {
  int cores = l->machine->cores, best = 1;
  for (int count = 2; count <= cores; count++)
    if (cores % count == 0 && cycles_with(l, extents, count) <= cycles_with(l, extents, best))
      best = count;
  return best;
}

static int64_t box_cycles(const layer *l, const int64_t *extents) {
  return cycles_with(l, extents, choose_channel_cores(l, extents));
}

static int64_t kernel_cycles(const pt_kernel *kernel, const pt_machine *machine,
                             const int64_t *extents) {
  (void)machine;
  return box_cycles(kernel->detail, extents);
}

/* Wide bands load less and take more code. False if none fits the registers. */
static bool choose_width(layer *best, const pt_band *band) {
  const int64_t *dims = best->filters.node->output->shape.dims;
  int64_t least = INT64_MAX, code_weight = best->machine->optimization == PT_OPTIMIZE_SIZE ? 10 : 1;
  layer l = *best;
  for (l.width = 1; l.width <= pt_min64(PT_WIDEST_BAND, dims[2]) && measure(&l, *band); l.width++)
    if (box_cycles(&l, dims) + l.code_cycles * code_weight < least) {
      least = box_cycles(&l, dims) + l.code_cycles * code_weight;
      *best = l;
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
static void emit_bands(const pt_frame *frame, const layer *l, pt_band band, LLVMValueRef *from,
                       LLVMValueRef *to, LLVMValueRef first, LLVMValueRef end) {
  pt_builder *b = frame->b;
  const pt_node *node = l->filters.node;
  band.channels = pt_build_sub(b, end, first);
  for (int64_t column = 0, after; column < node->output->shape.dims[2]; column = after) {
    after = end_of_run(node, column, l->width);
    band.column = column;
    band.width = (int)pt_min64(l->width, after - column);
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
    band.stream = pt_buffer_address(b, &frame->operands[PT_OPERAND_STREAM],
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
  layer l = *(const layer *)frame->kernel->detail;
  const int64_t *in = frame->operands[PT_OPERAND_INPUT].layout.strides;
  const int64_t *out = frame->operands[PT_OPERAND_OUTPUT].layout.strides;
  int channel_cores = choose_channel_cores(&l, frame->extents);
  LLVMValueRef row_core = frame->core, channel_core = pt_build_digit(b, &row_core, channel_cores);
  LLVMValueRef first_row = frame->begin[1], end_row = frame->end[1];
  pt_build_share(b, &first_row, &end_row, row_core, b->machine->cores / channel_cores);
  pt_band band = {&l.filters, l.q, 0, 0, in[1], in[2], out[1], out[2], .input = NULL};
  LLVMValueRef input_row = describe_rows(b, &band, first_row, end_row);
  if (!choose_width(&l, &band))
    pt_fail(b->ctx, "internal error: no depthwise band fits the registers");

  /* A core that keeps to one channel keeps to one bank. Shares that lie a multiple of 16 bytes
   * apart would meet there, so then the cores go through the banks together. */
  int64_t piece = frame->extents[3] % (2 * BANK_SPAN) == 0 ? BANK_SPAN : frame->extents[3];
  pt_branch has_rows = pt_if(b, pt_build_less(b, first_row, end_row));
  pt_loop image = pt_loop_begin(b, "image", frame->begin[0], frame->end[0], 1);
  pt_loop channels = pt_loop_begin(b, "channels", frame->begin[3], frame->end[3], piece);
  LLVMValueRef first = channels.index;
  LLVMValueRef end = pt_build_min(b, pt_build_affine(b, first, 1, piece), frame->end[3]);
  pt_build_share(b, &first, &end, channel_core, channel_cores);
  pt_branch has_channels = pt_if(b, pt_build_less(b, first, end));
  emit_bands(frame, &l, band, (LLVMValueRef[4]){image.index, input_row},
             (LLVMValueRef[4]){image.index, first_row}, first, end);
  pt_end_if(b, &has_channels);
  pt_loop_end(b, &channels);
  pt_loop_end(b, &image);
  pt_end_if(b, &has_rows);
}

static bool suits(const pt_filters *filters, const pt_requantizer *q) {
  const pt_node *node = filters->node;
  int64_t offset = pt_weight_offset(filters);
  bool suits = filters->height == 3 && filters->width == 3 &&
               (filters->bits <= 8 || (offset != 0 && offset == (int8_t)offset)) &&
               pt_type_bytes(node->input->type) == 1 && !node->input->packed_bits &&
               pt_type_bytes(filters->input_type) == 1 && q->pieces <= 2 &&
               pt_stored_bytes(q) == 1 && !node->output->packed_bits &&
               node->conv.stride[0] == node->conv.stride[1] && node->conv.stride[0] <= 2 &&
               node->output->shape.dims[2] <= WIDEST_ROW;
  for (int axis = 0; axis < 2; axis++)
    suits &= node->conv.dilation[axis] == 1 && pt_padding_before(node, axis) <= 1 &&
             pt_padding_after(node, axis) <= 1;
  return suits;
}

pt_kernel *pt_depthwise_3x3(const pt_machine *machine, const pt_filters *filters,
                            const pt_requantizer *q) {
  const pt_node *node = filters->node;
  layer l = {.machine = machine, .filters = *filters, .q = q};
  pt_band band = dense_band(&l);
  if (!suits(filters, q) || !choose_width(&l, &band))
    return NULL;
  uint8_t *stream;
  int64_t channel_bytes = pt_band_channel_bytes(filters, q);
  pt_kernel *kernel = pt_skeleton_kernel(node, filters->count, channel_bytes, &stream);
  for (int64_t channel = 0; channel < filters->count; channel++)
    pt_band_pack(filters, q, channel, stream + channel * channel_bytes);
  kernel->name = "depthwise 3x3";
  kernel->cycles = kernel_cycles;
  kernel->emit = emit;
  kernel->detail = pt_copy(node->output->graph->ctx, &l, sizeof l);
  kernel->step[2] = node->output->shape.dims[2];
  kernel->step[3] = PT_ALIGNMENT;
  pt_access by_channel = {3, 1, 1, 0, 0};
  kernel->operands.items[PT_OPERAND_INPUT].access[3] = by_channel;
  kernel->operands.items[PT_OPERAND_INPUT].slack_bytes = 0;
  kernel->operands.items[PT_OPERAND_STREAM].access[0] = by_channel;
  return kernel;
}
