/* The depthwise block. Lanes are channels. As the portable block does, it holds the sums of a few
 * neighbouring pixels and the weights of three taps, and slides along a row of the input. A panel
 * is one vector: its weights, tap by tap, and then the epilogue's terms. */
#include "rv32-vector/kernels.h"

#include "codegen/kernels/blocks/arithmetic.h"
#include "codegen/kernels/depthwise.h"
#include "codegen/kernels/indexing.h"
#include "rv32-vector/finish.h"
#include "support/arithmetic.h"

enum {
  HELD_TAPS = 3,
  MOST_WIDTH = 128,   /* a row of taps is straight code */
  UNROLLED_TAPS = 12, /* and so is all of a filter this small */
  FLOAT_PIXELS = 4,   /* their weights and input take four groups, not two */
  TILE_PIXELS = 128,
  SMALL_TILE_PIXELS = 32, /* under --optimize ram */
  MOST_TILE_BYTES = 4096,
  STEP_CYCLES = 8,
};

typedef struct {
  const pt_epilogue *epilogue;
  pt_type weight_type, factor_type, sum_type;
  int64_t terms_offset;
} depthwise_format;

static void pack(const pt_depthwise_layer *layer, int64_t first, int count, uint8_t *panel) {
  const depthwise_format *format = layer->block.detail;
  int channels = layer->block.channels;
  for (int c = 0; c < count; c++)
    for (int64_t tap = 0; tap < pt_filter_size(&layer->filters); tap++)
      pt_scalar_write(format->weight_type, panel, tap * channels + c,
                      pt_filter_weight(&layer->filters, first + c, tap));
  pt_epilogue_pack(format->epilogue, first, count, channels, panel + format->terms_offset);
}

typedef struct {
  pt_rvv_code code;
  const pt_depthwise_call *call;
  const depthwise_format *format;
  int input, weights, distance, sums[PT_RVV_MOST_SUMS];
  bool is_started[PT_RVV_MOST_SUMS];
  int64_t input_offset; /* where that pointer stands */
  int factor_registers; /* between the weights of two taps; the input lies behind the last */
} vector_slider;

static void move_input(vector_slider *s, int64_t offset) {
  int64_t distance = offset - s->input_offset;
  s->input_offset = offset;
  if (distance == 0)
    return;
  if (distance >= -PT_RVV_MOST_OFFSET && distance <= PT_RVV_MOST_OFFSET) {
    pt_rvv_line(&s->code, "addi $%d, $%d, %d", s->input, s->input, (int)distance);
    return;
  }
  pt_rvv_line(&s->code, "li $%d, %d", s->distance, (int)distance);
  pt_rvv_line(&s->code, "add $%d, $%d, $%d", s->input, s->input, s->distance);
}

/* What is widened may lie in the last register of its result. */
static void load_factor(vector_slider *s, int slot, int pointer, pt_type type) {
  int end = (HELD_TAPS + 1) * s->factor_registers;
  int registers = (int)pt_ceil_div64(s->code.shape.group * pt_type_bytes(type), 4);
  pt_rvv_load(&s->code, slot * s->factor_registers, end - registers, pointer, type,
              s->format->factor_type);
}

static void add_product(vector_slider *s, int pixel, int tap) {
  static const char *const operations[2][2] = {{"vwmul", "vwmacc"}, {"vfmul", "vfmacc"}};
  pt_rvv_line(&s->code, "%s.vv $%d, v%d, v%d",
              operations[s->format->sum_type == PT_F32][s->is_started[pixel]], s->sums[pixel],
              tap * s->factor_registers, HELD_TAPS * s->factor_registers);
  s->is_started[pixel] = true;
}

/* The next `taps`, of which the first reads the input at `offset` for pixel 0. */
static void slide(vector_slider *s, int64_t offset, int taps) {
  const pt_depthwise_call *call = s->call;
  const pt_depthwise_block *block = &call->layer->block;
  const pt_conv *conv = &call->layer->filters.node->conv;
  for (int tap = 0; tap < taps; tap++) {
    load_factor(s, tap, s->weights, s->format->weight_type);
    pt_rvv_line(&s->code, "addi $%d, $%d, %d", s->weights, s->weights,
                block->channels * pt_type_bytes(s->format->weight_type));
  }
  int next_pixel[HELD_TAPS] = {0};
  for (;;) {
    int64_t columns[HELD_TAPS], column = INT64_MAX;
    for (int tap = 0; tap < taps; tap++) {
      columns[tap] = next_pixel[tap] < call->pixels
                         ? next_pixel[tap] * conv->stride[1] + tap * conv->dilation[1]
                         : INT64_MAX;
      column = pt_min64(column, columns[tap]);
    }
    if (column == INT64_MAX)
      return;
    move_input(s, offset + column * call->tile_pixel_bytes);
    load_factor(s, HELD_TAPS, s->input, block->element);
    for (int tap = 0; tap < taps; tap++)
      if (columns[tap] == column)
        add_product(s, next_pixel[tap]++, tap);
  }
}

static void add_rows(const pt_depthwise_call *call, pt_rvv_outputs *outputs, LLVMValueRef input,
                     LLVMValueRef weights, int64_t rows) {
  const pt_filters *filters = &call->layer->filters;
  const int64_t *dilation = filters->node->conv.dilation;
  const depthwise_format *format = call->layer->block.detail;
  vector_slider s = {.code = {.b = call->frame->b, .shape = outputs->shape},
                     .call = call,
                     .format = format,
                     .factor_registers = pt_type_bytes(format->factor_type)};
  for (int pixel = 0; pixel < call->pixels; pixel++) {
    s.is_started[pixel] = outputs->sums[pixel] != NULL;
    s.sums[pixel] = pt_rvv_sum(&s.code, &outputs->sums[pixel], format->sum_type);
  }
  s.input = pt_rvv_pointer(&s.code, input, NULL);
  s.weights = pt_rvv_pointer(&s.code, weights, NULL);
  s.distance = pt_rvv_temporary(&s.code, PT_I32);
  pt_rvv_set_elements(&s.code, pt_type_bits(format->factor_type));
  for (int64_t row = 0; row < rows; row++)
    for (int64_t tap = 0; tap < filters->width; tap += HELD_TAPS)
      slide(&s,
            row * dilation[0] * call->tile_row_bytes + tap * dilation[1] * call->tile_pixel_bytes,
            (int)pt_min64(HELD_TAPS, filters->width - tap));
  pt_rvv_finish(&s.code, (HELD_TAPS + 1) * s.factor_registers);
}

static void add_filter(const pt_depthwise_call *call, pt_rvv_outputs *outputs, LLVMValueRef input) {
  pt_builder *b = call->frame->b;
  const pt_filters *filters = &call->layer->filters;
  const depthwise_format *format = call->layer->block.detail;
  if (filters->height == 1 ||
      (pt_filter_size(filters) <= UNROLLED_TAPS && b->machine->optimization != PT_OPTIMIZE_SIZE)) {
    add_rows(call, outputs, input, call->panel_data, filters->height);
    return;
  }
  pt_local sums[PT_RVV_MOST_SUMS] = {0};
  pt_rvv_clear(b, outputs->shape, format->sum_type, outputs->sums, call->pixels);
  for (int pixel = 0; pixel < call->pixels; pixel++)
    sums[pixel] = pt_local_create(b, outputs->sums[pixel]);
  pt_loop row = pt_loop_begin(b, "taps", pt_i32(b, 0), pt_i32(b, filters->height), 1);
  for (int pixel = 0; pixel < call->pixels; pixel++)
    outputs->sums[pixel] = pt_local_get(b, sums[pixel]);
  int64_t input_bytes = filters->node->conv.dilation[0] * call->tile_row_bytes;
  add_rows(call, outputs, pt_build_step(b, input, row.index, input_bytes),
           pt_build_step(b, call->panel_data, row.index,
                         filters->width * outputs->channels * pt_type_bytes(format->weight_type)),
           1);
  for (int pixel = 0; pixel < call->pixels; pixel++)
    pt_local_set(b, sums[pixel], outputs->sums[pixel]);
  pt_loop_end(b, &row);
  for (int pixel = 0; pixel < call->pixels; pixel++)
    outputs->sums[pixel] = pt_local_get(b, sums[pixel]);
}

static void emit(const pt_depthwise_call *call) {
  pt_builder *b = call->frame->b;
  const pt_depthwise_block *block = &call->layer->block;
  const depthwise_format *format = block->detail;
  const int64_t *stride = call->layer->filters.node->conv.stride;
  pt_loop row = pt_loop_begin(b, "row", pt_i32(b, 0), call->rows, 1);
  pt_loop step = pt_loop_begin(b, "step", pt_i32(b, 0), call->steps, 1);
  LLVMValueRef column = pt_build_affine(b, step.index, call->pixels, 0);
  LLVMValueRef input = pt_build_step(b, call->tile, row.index, stride[0] * call->tile_row_bytes);
  input = pt_build_step(b, input, pt_build_add(b, call->column, column),
                        stride[1] * call->tile_pixel_bytes);
  LLVMValueRef output = pt_build_step(b, call->output, row.index, call->output_row_bytes);
  pt_rvv_outputs outputs = {
      .frame = call->frame,
      .epilogue = format->epilogue,
      .stores_sums = block->stores_sums,
      .shape = pt_rvv_shape_of(&b->machine->target, call->channels),
      .pixels = call->pixels,
      .terms = pt_build_past(b, call->panel_data, format->terms_offset),
      .channels = block->channels,
      .position = {call->position[0], pt_build_add(b, call->position[1], row.index),
                   pt_build_add(b, call->position[2], column), call->position[3]},
      .output = pt_build_step(b, output, column, call->output_pixel_bytes),
      .output_pixel_bytes = call->output_pixel_bytes};
  add_filter(call, &outputs, input);
  pt_rvv_finish_outputs(&outputs);
  pt_loop_end(b, &step);
  pt_loop_end(b, &row);
}

static int64_t step_cycles(const pt_machine *machine, const pt_filters *filters,
                           const depthwise_format *format, int pixels) {
  const pt_conv *conv = &filters->node->conv;
  int64_t taps = pt_filter_size(filters);
  int64_t slides = filters->height * pt_ceil_div64(filters->width, HELD_TAPS);
  int64_t loads = pt_min64(taps + slides * (pixels - 1) * conv->stride[1], taps * pixels);
  int load_cycles = filters->input_type == format->factor_type ? 2 : 3;
  return STEP_CYCLES + 3 * taps + load_cycles * loads + taps * pixels +
         pt_rvv_finish_cycles(machine, format->epilogue, pixels);
}

/* Equal panels, each of which starts with a byte of the input. The skeleton's loop over stored sums
 * wants whole vectors. */
static int choose_channels(const pt_machine *machine, const pt_filters *filters, bool stores_sums) {
  if (stores_sums && filters->count > pt_rvv_most_lanes(&machine->target))
    return pt_rvv_most_lanes(&machine->target);
  int64_t panels = pt_ceil_div64(filters->count, pt_rvv_most_lanes(&machine->target));
  return (int)pt_round_up64(pt_ceil_div64(filters->count, panels),
                            filters->node->input->packed_bits ? 8 : 1);
}

pt_kernel *pt_rvv_depthwise(const pt_machine *machine, const pt_filters *filters,
                            const pt_block_traits *traits) {
  const pt_node *node = filters->node;
  if (!filters->is_depthwise || filters->width > MOST_WIDTH)
    return NULL;
  pt_context *ctx = node->output->graph->ctx;
  bool is_float = filters->input_type == PT_F32;
  const pt_epilogue *epilogue = pt_epilogue_create(filters, traits, 0);
  bool stores_sums = pt_rvv_stores_sums(machine, node, epilogue);
  int channels = choose_channels(machine, filters, stores_sums);
  int pixels =
      (int)pt_even_part(node->output->shape.dims[2], is_float ? FLOAT_PIXELS : PT_RVV_MOST_SUMS);
  depthwise_format *format = PT_NEW(ctx, depthwise_format);
  *format = (depthwise_format){.epilogue = epilogue,
                               .weight_type = pt_weight_cell_type(filters->bits),
                               .factor_type = is_float ? PT_F32 : PT_I16,
                               .sum_type = node->conv.sum->type};
  format->terms_offset = pt_round_up64(
      pt_filter_size(filters) * channels * pt_type_bytes(format->weight_type), PT_ALIGNMENT);
  int64_t tile_pixels = machine->least_ram ? SMALL_TILE_PIXELS : TILE_PIXELS;
  pt_depthwise_block block = {
      .name = pt_format(ctx, "depthwise vector %dx%d", pixels, channels),
      .pixels = pixels,
      .channels = channels,
      .element = filters->input_type,
      .panel_bytes = format->terms_offset + pt_epilogue_bytes(format->epilogue, channels),
      .tile_bytes =
          pt_min64(tile_pixels * channels * pt_type_bytes(filters->input_type), MOST_TILE_BYTES),
      .step_cycles = step_cycles(machine, filters, format, pixels),
      .rule = format->epilogue->rule,
      .stores_sums = stores_sums,
      .is_direct = !pt_conv_has_padding(node) && node->input->type == filters->input_type &&
                   !node->input->packed_bits,
      .pack = pack,
      .emit = emit,
      .detail = format};
  return pt_depthwise_kernel(machine, filters, &block);
}
