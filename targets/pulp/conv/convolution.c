/* The convolution's packing, its costs, and the choice among its forms. */
#include "pulp/conv/convolution.h"

#include "codegen/kernels/indexing.h"
#include "codegen/kernels/skeleton.h"
#include "pulp/excess.h"
#include "support/arithmetic.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { PIXELS = PT_BLOCK_PIXELS, CHANNELS = PT_BLOCK_CHANNELS };

/* These limits and the estimates below were chosen by trial, and not measured further. */
enum {
  MOST_GATHERED = 64,         /* words of a window; gathering it is straight code */
  MOST_EXCESSES = 8,          /* of a panel */
  WIDENING_PIXELS = 48,       /* a layer with this many may store its weights as half words, */
  WIDENED_WEIGHTS = 20 << 10, /* if it has no more of them than this */
};

/* What the block's own count of cycles leaves out. */
enum {
  CALL_CYCLES = 20,         /* to set up its registers, unless it only moves on along the input */
  PANEL_CYCLES = 16,        /* the same for each panel, when fed with pointers */
  BANK_CONFLICT_SHARE = 50, /* one cycle in so many is lost to another core */
  NEVER = 1 << 30,          /* rules a feed out */
};

static bool reads_scratch(const pt_conv_format *format) {
  return format->gathers || format->splits;
}

int64_t pt_block_steps(const pt_conv_layer *layer) {
  const pt_conv_format *format = layer->block.detail;
  if (format->gathers)
    return pt_gathered_words(&layer->filters);
  return (format->splits ? layer->runs : 1) * layer->run_length * format->lane_bits / 32;
}

int64_t pt_block_runs(const pt_conv_layer *layer) {
  const pt_conv_format *format = layer->block.detail;
  return reads_scratch(format) ? 1 : layer->runs;
}

int pt_block_constant_words(const pt_conv_format *format) {
  return format->requantizer ? pt_requantizer_words(format->requantizer, 0, format->at_top, NULL)
                             : 0;
}

int pt_sliding_taps(const pt_conv_layer *layer) {
  const pt_conv_format *format = layer->block.detail;
  const pt_filters *filters = &layer->filters;
  bool slides = layer->feed == PT_FEED_WINDOW && !reads_scratch(format) && !format->is_wide &&
                format->round_steps == 1 && !format->safe_rounds && layer->block.pixels > 1 &&
                filters->depth * format->lane_bits % 32 == 0 &&
                filters->node->conv.stride[1] < filters->width &&
                filters->width <= PT_MOST_SLIDING_TAPS &&
                layer->machine->optimization == PT_OPTIMIZE_SPEED;
  return slides ? (int)filters->width : 1;
}

/* Taps that lie a stride apart share pixels, so they follow one another. */
int pt_sliding_tap(const pt_conv_layer *layer, int step) {
  int stride = (int)layer->filters.node->conv.stride[1], tap = 0;
  for (; step > 0; step--)
    tap = tap + stride < layer->filters.width ? tap + stride : tap % stride + 1;
  return tap;
}

static int constant_sets(const pt_conv_format *format) {
  return format->shares_constants ? 1 : CHANNELS;
}

static int64_t weight_words(const pt_conv_layer *layer) {
  const pt_conv_format *format = layer->block.detail;
  return pt_block_runs(layer) * pt_block_steps(layer) * CHANNELS / format->fields;
}

/* Which of the filter's elements the block reads at this place of its runs, or -1. */
static int64_t element_at(const pt_conv_layer *layer, int64_t place) {
  const pt_conv_format *format = layer->block.detail;
  const pt_filters *filters = &layer->filters;
  if (format->gathers)
    return pt_gathered_element(filters, place);
  int64_t length = pt_filter_size(filters) / layer->runs;
  int64_t run = place / layer->run_length, index = place % layer->run_length;
  int taps = pt_sliding_taps(layer), lanes = 32 / format->lane_bits;
  if (taps > 1) {
    int64_t step = index / lanes;
    index = pt_sliding_tap(layer, (int)(step % taps)) * filters->depth + step / taps * lanes +
            index % lanes;
  }
  return index < length ? run * length + index : -1;
}

/* Returns what the filter adds to the bias. */
static int32_t pack_filter(const pt_conv_layer *layer, int64_t filter, int c, uint8_t *weights) {
  const pt_conv_format *format = layer->block.detail;
  int lanes = 32 / format->lane_bits, ones = 0;
  for (int64_t step = 0; step < pt_block_runs(layer) * pt_block_steps(layer); step++) {
    int64_t slot = step * CHANNELS + c;
    int64_t first_bit = slot / format->fields * 32 + slot % format->fields * format->weight_bits;
    for (int lane = 0; lane < lanes; lane++) {
      int64_t element = element_at(layer, step * lanes + lane);
      if (element < 0)
        continue;
      int64_t weight = pt_filter_weight(&layer->filters, filter, element).i - format->weight_offset;
      if (format->excesses)
        weight = pt_weight_byte(&layer->filters, filter, element);
      pt_pack_weight(weights, first_bit + lane * format->lane_bits, format->weight_bits,
                     (pt_scalar){.i = weight});
      if (format->counts_bits)
        ones += __builtin_popcount((uint8_t)weight);
    }
  }
  return -ones;
}

/* Lists those of `count` filters, with their elements as offsets. Returns how many there are, or
 * one more than the list holds. */
static int list_excesses(const pt_filters *filters, int64_t first, int count,
                         pt_conv_excess excesses[MOST_EXCESSES]) {
  int found = 0;
  for (int64_t element = 0; element < pt_filter_size(filters); element++) {
    pt_conv_excess excess = {.offset = (uint16_t)element};
    bool any = false;
    for (int c = 0; c < count; c++) {
      excess.weights[c] = (int8_t)pt_weight_excess(filters, first + c, element);
      any |= excess.weights[c] != 0;
    }
    if (any && found == MOST_EXCESSES)
      return found + 1;
    if (any)
      excesses[found++] = excess;
  }
  return found;
}

static void pack_excesses(const pt_conv_layer *layer, int64_t first, int count, uint8_t *to) {
  const pt_conv_format *format = layer->block.detail;
  pt_conv_excess excesses[MOST_EXCESSES];
  int found = list_excesses(&layer->filters, first, count, excesses);
  int64_t length = pt_filter_size(&layer->filters) / layer->runs;
  for (pt_conv_excess *excess = excesses; excess < excesses + found; excess++) {
    int64_t element = excess->offset;
    if (format->gathers) {
      excess->offset = 0;
      while (pt_gathered_element(&layer->filters, excess->offset) != element)
        excess->offset++;
    } else {
      excess->run = (uint16_t)(element / length);
      excess->offset = (uint16_t)(element % length);
    }
  }
  memcpy(to, excesses, (size_t)found * sizeof *excesses);
}

static void pack(const pt_conv_layer *layer, int64_t first, int count, uint8_t *panel) {
  const pt_conv_format *format = layer->block.detail;
  uint8_t *weights = panel + (format->has_bias ? CHANNELS * PT_WORD_BYTES : 0);
  uint8_t *excesses = weights + weight_words(layer) * PT_WORD_BYTES;
  uint8_t *constants = excesses + format->excesses * sizeof(pt_conv_excess);
  if (format->excesses)
    pack_excesses(layer, first, count, excesses);
  for (int c = 0; c < count; c++) {
    int32_t bias = pack_filter(layer, first + c, c, weights);
    if (format->requantizer)
      bias += format->requantizer->channels[first + c].bias;
    if (c % 2 == 0)
      bias *= 1 << format->lower_shift;
    if (format->has_bias)
      memcpy(panel + c * PT_WORD_BYTES, &bias, PT_WORD_BYTES);
    if (!format->requantizer)
      continue;
    int32_t words[PT_MAX_REQUANTIZER_WORDS];
    size_t bytes =
        (size_t)pt_requantizer_words(format->requantizer, first + c, format->at_top, words) *
        PT_WORD_BYTES;
    memcpy(constants + c % constant_sets(format) * bytes, words, bytes);
    if (format->at_top)
      constants[constant_sets(format) * bytes + c] = pt_top_base(format->requantizer, first + c);
  }
}

/* Of one round of its outermost loop. */
static int64_t cycles_of(pt_asm a) { return pt_asm_try(&a, (int64_t[]){1}); }

static void prepare(const pt_conv_call *call) {
  const pt_conv_format *format = call->layer->block.detail;
  pt_asm a = format->splits ? pt_write_split(call) : pt_write_gather(call);
  pt_asm_emit(&a, call->frame->b);
}

void pt_emit_panels(const pt_conv_call *call) {
  pt_asm a = pt_write_panels(call);
  pt_asm_emit(&a, call->frame->b);
}

static void emit_pixels(const pt_conv_call *part) {
  pt_conv_call call = *part;
  const pt_conv_format *format = call.layer->block.detail;
  pt_builder *b = call.frame->b;
  if (format->weight_offset && !format->gathers) {
    pt_asm a = pt_write_window_sums(&call);
    pt_asm_emit(&a, b);
  }
  bool loops = call.layer->feed == PT_FEED_POINTERS;
  pt_loop panel = {0};
  if (loops) {
    panel = pt_loop_begin(b, "panel", pt_i32(b, 0), call.panels, 1);
    call.panel_data = pt_build_step(b, call.panel_data, panel.index, call.layer->needs.panel_bytes);
    call.output = pt_build_offset(
        b, call.output,
        pt_build_quotient(b, pt_build_affine(b, panel.index, CHANNELS * format->output_bits, 0),
                          8));
  }
  pt_emit_panels(&call);
  if (loops)
    pt_loop_end(b, &panel);
}

/* Long strides and long requantizers take registers; half the pixels at a time always fit. */
void pt_emit_in_halves(const pt_conv_call *call, void (*emit_part)(const pt_conv_call *part)) {
  pt_builder *b = call->frame->b;
  pt_conv_call part = *call;
  int most = cycles_of(pt_write_panels(&part)) ? call->pixels : PIXELS / 2;
  for (int done = 0; done < call->pixels; done += most) {
    part.pixels = (int)pt_min64(most, call->pixels - done);
    emit_part(&part);
    part.input = pt_build_past(b, part.input, most * part.pixel_bytes);
    part.scratch = pt_build_past(b, part.scratch, most * PT_WORD_BYTES);
    part.output = pt_build_past(b, part.output, most * part.output_pixel_bytes);
  }
}

static void emit(const pt_conv_call *call) {
  const pt_conv_format *format = call->layer->block.detail;
  pt_builder *b = call->frame->b;
  pt_conv_call part = *call;
  if (reads_scratch(format)) {
    part.input = call->scratch;
    part.pixel_bytes = pt_block_steps(call->layer) * PT_WORD_BYTES;
    part.run_bytes = 0;
    part.scratch = pt_build_past(b, call->scratch, call->pixels * part.pixel_bytes);
  }
  pt_emit_in_halves(&part, emit_pixels);
}

static int64_t panel_bytes(const pt_conv_layer *layer) {
  const pt_conv_format *format = layer->block.detail;
  int64_t words = weight_words(layer) + constant_sets(format) * pt_block_constant_words(format);
  if (format->has_bias)
    words += CHANNELS;
  if (format->at_top)
    words++;
  return words * PT_WORD_BYTES + format->excesses * (int64_t)sizeof(pt_conv_excess);
}

static pt_conv_needs needs(const pt_conv_layer *layer) {
  const pt_conv_format *format = layer->block.detail;
  int pixels = layer->block.pixels;
  pt_conv_call call = {
      .layer = layer, .pixels = pixels, .channels = CHANNELS, .run_bytes = pixels * PT_WORD_BYTES};
  if (!cycles_of(pt_write_panels(&call)))
    call.pixels = PIXELS / 2;
  int64_t cycles = cycles_of(pt_write_panels(&call)) * pixels / call.pixels;
  pt_conv_needs needs = {.panel_bytes = panel_bytes(layer),
                         .call_cycles = layer->feed == PT_FEED_DIRECT ? 0 : CALL_CYCLES,
                         .panel_cycles = cycles + cycles / BANK_CONFLICT_SHARE +
                                         (layer->feed == PT_FEED_POINTERS ? PANEL_CYCLES : 0)};
  /* A word that crosses into the next takes two cycles more; three in four do. */
  bool is_misaligned = layer->filters.depth * format->lane_bits % 32 != 0;
  int64_t loads = pixels * pt_block_runs(layer) * pt_block_steps(layer);
  if (is_misaligned && layer->feed == PT_FEED_PATCHES)
    needs.call_cycles += layer->filters.height > 1 ? loads * 3 : loads * 3 / 2;
  else if (is_misaligned && reads_scratch(format))
    needs.call_cycles += loads * 3 / 2;
  else if (is_misaligned)
    needs.panel_cycles += loads * 3 / 2;
  call.pixels = pixels;
  if (format->gathers) {
    needs.scratch_bytes = (loads + (format->weight_offset ? pixels : 0)) * PT_WORD_BYTES;
    needs.call_cycles += layer->feed == PT_FEED_WINDOW ? cycles_of(pt_write_gather(&call)) : NEVER;
  } else if (format->splits) {
    needs.scratch_bytes = 2 * loads * PT_WORD_BYTES;
    needs.call_cycles += CALL_CYCLES + cycles_of(pt_write_split(&call));
  } else if (format->weight_offset) {
    needs.scratch_bytes = pixels * PT_WORD_BYTES;
    needs.call_cycles += CALL_CYCLES + cycles_of(pt_write_window_sums(&call));
  }
  return needs;
}

static const char *name_of(const pt_conv_format *format) {
  if (format->counts_bits)
    return "binary conv 4x4";
  if (format->splits)
    return "conv 1x4 split";
  if (format->is_wide)
    return format->gathers ? "conv 5x4 gathered" : "conv 5x4";
  return format->gathers ? "conv 4x4 gathered" : "conv 4x4";
}

/* Where pixels must be staged, every core's copy of them has to leave room for tiles. */
static pt_kernel *kernel_for(const pt_machine *machine, const pt_filters *filters, pt_type element,
                             pt_conv_format format) {
  const pt_tensor *output = filters->node->output;
  int64_t pixels = format.is_wide ? PT_WIDE_BLOCK_PIXELS : PIXELS;
  pt_conv_block block = {
      .name = name_of(&format),
      .pixels = (int)pt_min64(pixels, pt_tensor_count(output) / filters->count),
      .channels = CHANNELS,
      .element = element,
      .run_step = 32 / format.lane_bits * format.round_steps,
      .alignment = 1,
      .may_repeat_pixels = format.output_bits == 8 || format.output_bits == 16,
      .takes_pointers = !reads_scratch(&format) && !format.is_wide,
      .rule = format.output_bits >= 32 ? pt_rule_left(filters->node, format.requantizer) : NULL,
      .stores_sums = format.output_bits >= 32,
      .needs = needs,
      .pack = pack,
      .prepare = reads_scratch(&format) ? prepare : NULL,
      .emit = emit,
      .detail = pt_copy(output->graph->ctx, &format, sizeof format)};
  for (; block.pixels > 0; block.pixels /= 2) {
    int64_t l1 = machine->budgets.l1;
    block.most_scratch_bytes = (block.pixels > 1 ? l1 / 2 : l1 * 3 / 4) / machine->cores;
    pt_kernel *kernel = pt_conv_kernel(machine, filters, &block);
    if (l1 == 0 || kernel->scratch_bytes <= block.most_scratch_bytes)
      return kernel;
  }
  return NULL;
}

/* Rows must leave no remainder, and windows that slide gain more from that. */
static bool may_be_wide(const pt_machine *machine, const pt_filters *filters,
                        const pt_conv_format *format) {
  const pt_node *node = filters->node;
  int64_t pixel_bytes = node->input->shape.dims[3] * node->conv.stride[1] * format->lane_bits / 8;
  return machine->optimization == PT_OPTIMIZE_SPEED &&
         node->output->shape.dims[2] % PT_WIDE_BLOCK_PIXELS == 0 &&
         (filters->width == 1 || filters->depth < PT_WORD_BYTES) && format->fields == 1 &&
         format->output_bits == 8 && !format->counts_bits && !format->weight_offset &&
         pt_fits_immediate(PT_WIDE_BLOCK_PIXELS / 2 * pixel_bytes);
}

static pt_kernel *faster_width(const pt_machine *machine, const pt_filters *filters,
                               pt_type element, pt_conv_format format) {
  pt_kernel *kernel = kernel_for(machine, filters, element, format);
  format.is_wide = may_be_wide(machine, filters, &format);
  if (!format.is_wide)
    return kernel;
  return pt_faster_kernel(machine, kernel, kernel_for(machine, filters, element, format));
}

static bool has_spare_bits(const pt_filters *filters, const pt_requantizer *requantizer, int bits) {
  const pt_expr *sum = filters->node->conv.sum;
  int64_t largest = pt_max64(-sum->first, sum->last), bias = 0;
  for (int64_t c = 0; requantizer && c < filters->count; c++)
    bias = pt_max64(bias, llabs(requantizer->channels[c].bias));
  return (largest + bias) << bits <= INT32_MAX;
}

/* How many a word can take on top of a lower half. 0 if the upper halves would not fit one. */
static int64_t safe_rounds(const pt_filters *filters, const pt_conv_format *format) {
  const pt_node *node = filters->node;
  double input = fmax(pt_magnitude(node->input->range), fabs((double)node->conv.pad_value));
  double round = input * pt_magnitude(node->conv.weights->range) * format->round_steps * 32 /
                 format->lane_bits;
  bool fits = pt_magnitude(node->conv.sum->range) < 0x1p46;
  return fits ? (int64_t)((INT32_MAX - UINT16_MAX) / round) : 0;
}

/* The most that a panel has, or 0 where an offset is the better. A panel that has any goes through
 * all of its room, and each takes about as long as the offset does for a panel. */
static int excesses_of(const pt_filters *filters) {
  if (!pt_can_split_weights(filters) || pt_filter_size(filters) > UINT16_MAX)
    return 0;
  int64_t group = pt_group_filters(filters), panels = 0, with_any = 0, most = 0;
  for (int64_t first = 0, count; first < filters->count; first += count, panels++) {
    count = pt_min64(CHANNELS, group - first % group);
    int found = list_excesses(filters, first, (int)count, (pt_conv_excess[MOST_EXCESSES]){0});
    most = pt_max64(most, found);
    with_any += found > 0;
  }
  return most <= MOST_EXCESSES && most * with_any <= panels ? (int)most : 0;
}

static bool can_gather(const pt_filters *filters, const pt_conv_format *format) {
  return format->lane_bits == 8 && format->round_steps == 1 && !format->counts_bits &&
         filters->depth % PT_WORD_BYTES != 0 && filters->height * filters->width > 1 &&
         (filters->width == 1 || filters->node->conv.dilation[1] == 1) &&
         pt_gathered_words(filters) <= MOST_GATHERED;
}

/* Of what the block stores: outputs, or sums for the rule to finish. */
static int stored_bits(const pt_filters *filters, const pt_requantizer *requantizer) {
  const pt_node *node = filters->node;
  if (node->conv.sum->type == PT_I64)
    return 64;
  /* The block writes whole bytes, so it leaves groups that share one to the rule. */
  int64_t group_channels = pt_group_filters(filters);
  if (pt_whole_byte_channels(node, group_channels) != group_channels ||
      pt_stored_bytes(requantizer) == PT_WORD_BYTES)
    return 32;
  return node->output->packed_bits ? node->output->packed_bits : 8 * pt_stored_bytes(requantizer);
}

/* Sets all that follows from the bits of a lane. */
static void fill_lanes(pt_conv_format *format, const pt_filters *filters, int lane_bits) {
  format->lane_bits = lane_bits;
  format->fields = lane_bits / format->weight_bits;
  bool shifts = format->fields == 2 && format->output_bits < 64 &&
                has_spare_bits(filters, format->requantizer, format->weight_bits);
  format->lower_shift = shifts ? format->weight_bits : 0;
  format->round_steps = (int)pt_ceil_div64(format->fields, CHANNELS);
}

static bool can_split(const pt_machine *machine, const pt_filters *filters,
                      const pt_conv_format *format) {
  return machine->optimization == PT_OPTIMIZE_SPEED && pt_type_bits(filters->input_type) == 16 &&
         pt_tensor_count(filters->node->output) == filters->count && format->weight_bits <= 8 &&
         format->weight_bits > 1 && format->output_bits < 64 && !format->weight_offset;
}

/* A bias takes an instruction for each output. Loading one set of constants for a panel repays
 * that, unless there is just one piece. */
static const pt_requantizer *sharing_requantizer(const pt_filters *filters,
                                                 const pt_requantizer *requantizer) {
  bool may_gain = requantizer && stored_bits(filters, requantizer) == 8 &&
                  (requantizer->clamps_first || requantizer->pieces > 1);
  return may_gain ? pt_with_shared_constants(requantizer) : NULL;
}

pt_kernel *pt_pulp_convolution(const pt_machine *machine, const pt_filters *filters,
                               const pt_requantizer *requantizer, bool counts_bits) {
  const pt_tensor *output = filters->node->output;
  bool is_long = filters->node->conv.sum->type == PT_I64;
  const pt_requantizer *sharing = sharing_requantizer(filters, requantizer);
  if (sharing)
    requantizer = sharing;
  pt_conv_format format = {.requantizer = requantizer,
                           .shares_constants = sharing != NULL,
                           .output_bits = stored_bits(filters, requantizer),
                           .excesses = is_long ? 0 : excesses_of(filters),
                           .has_bias = counts_bits || (requantizer && pt_has_bias(requantizer)),
                           .counts_bits = counts_bits};
  format.at_top = requantizer && format.output_bits == 8 && pt_can_leave_at_top(requantizer);
  format.weight_offset = is_long || format.excesses ? 0 : pt_weight_offset(filters);
  bool narrows_weights = format.excesses || format.weight_offset;
  pt_type element = narrows_weights ? filters->input_type : pt_dot_element(filters);
  format.weight_bits = narrows_weights ? 8 : filters->bits;
  /* A single bit has no zero with which to fill up a step. */
  if (format.weight_bits == 1 && filters->depth % (CHANNELS * 2) != 0)
    format.weight_bits = 2;
  /* Unpacking bytes into half words takes a seventh of the time, which is worth their size twice
   * over only where they are few and each is used many times. */
  if (format.weight_bits == 8 && pt_type_bits(element) == 16 &&
      machine->optimization == PT_OPTIMIZE_SPEED &&
      pt_tensor_count(output) / filters->count >= WIDENING_PIXELS &&
      pt_tensor_count(filters->node->conv.weights) <= WIDENED_WEIGHTS)
    format.weight_bits = 16;
  fill_lanes(&format, filters, pt_type_bits(element));
  format.safe_rounds = is_long ? safe_rounds(filters, &format) : 0;
  if (is_long && format.safe_rounds == 0)
    return NULL;
  pt_kernel *plain = faster_width(machine, filters, element, format);
  format.gathers = can_gather(filters, &format);
  format.splits = can_split(machine, filters, &format);
  if (!plain || !reads_scratch(&format))
    return plain;
  if (format.splits)
    fill_lanes(&format, filters, 8);
  return pt_faster_kernel(machine, plain, faster_width(machine, filters, element, format));
}
