/* Four pixels by four output channels: eight loads feed sixteen dot products.
 *
 * A panel holds the biases, if the requantizer wants them; for each step along the filter, a word
 * of weights for each channel; each channel's requantization; and, where the results are left in
 * top bytes, the word that is added to them. Weights narrower than a lane share it: the lanes of
 * one word then hold several channels' weights, and a shift or two bring out each. */
#include "codegen/kernels/convolution.h"

#include "pulp/kernels.h"
#include "support/arithmetic.h"

#include <string.h>

enum { PIXELS = 4, CHANNELS = 4, WORD = 4, UNROLLED_RUNS = 3 };

typedef struct {
  const pt_requantizer *q;
  int lane_bits, weight_bits;
  int fields;      /* weights in one lane */
  int round_steps; /* steps that use up whole words of weights */
  int output_bits; /* 0 unless outputs share their bytes */
  bool has_bias, at_top;
  bool counts_bits; /* inputs and weights are single bits, eight to an element */
} format;

typedef struct {
  pt_asm a;
  const pt_conv_call *call;
  const format *f;
  pt_reg input, stream, output;
  pt_reg is_odd; /* the panel, where outputs are single bits */
  pt_reg sums[CHANNELS][PIXELS];
} block;

static int64_t steps_of(const pt_conv_layer *layer) {
  const format *f = layer->block.detail;
  return layer->run_length * f->lane_bits / 32;
}

static int constant_words(const format *f) {
  return f->q ? pt_requantizer_words(f->q, 0, f->at_top, NULL) : 0;
}

static void pack(const pt_conv_layer *layer, int64_t first, int count, uint8_t *panel) {
  const format *f = layer->block.detail;
  int lanes = 32 / f->lane_bits;
  int64_t steps = steps_of(layer);
  uint8_t *weights = panel + (f->has_bias ? CHANNELS * WORD : 0);
  uint8_t *constants = weights + layer->runs * steps * CHANNELS / f->fields * WORD;
  for (int c = 0; c < count; c++) {
    for (int64_t run = 0; run < layer->runs; run++)
      for (int64_t k = 0; k < layer->run_length; k++) {
        int64_t weight = pt_conv_weight(layer, first + c, run, k).i;
        int64_t slot = (run * steps + k / lanes) * CHANNELS + c;
        int64_t bit =
            slot / f->fields * 32 + k % lanes * f->lane_bits + slot % f->fields * f->weight_bits;
        pt_pack_bits(weights, bit, f->weight_bits, f->weight_bits == 1 ? weight < 0 : weight);
      }
    int32_t bias = f->q ? f->q->channels[first + c].bias : 0;
    for (int64_t k = 0; f->counts_bits && k < layer->runs * layer->run_length; k++)
      bias -= __builtin_popcount((uint8_t)pt_filter_weight(&layer->filters, first + c, k).i);
    if (f->has_bias)
      memcpy(panel + c * WORD, &bias, WORD);
    if (!f->q)
      continue;
    int32_t words[PT_MAX_REQUANTIZER_WORDS];
    size_t bytes = (size_t)pt_requantizer_words(f->q, first + c, f->at_top, words) * WORD;
    memcpy(constants + c * bytes, words, bytes);
    if (f->at_top)
      constants[CHANNELS * bytes + c] = pt_top_base(f->q, first + c);
  }
}

/* The pixel that the input pointer follows, from which offsets reach all others; or -1. */
static int anchor_of(const pt_conv_call *call) {
  for (int anchor = 0; anchor < call->pixels; anchor++)
    if (pt_fits_immediate(-anchor * call->pixel_bytes) &&
        pt_fits_immediate((call->pixels - 1 - anchor) * call->pixel_bytes))
      return anchor;
  return -1;
}

static void load_pixels(block *k, pt_reg *pixels) {
  int count = k->call->pixels, anchor = anchor_of(k->call);
  int64_t apart = k->call->pixel_bytes;
  for (int p = 0; p < count; p++)
    if (anchor < 0)
      pixels[p] =
          pt_asm_load_next(&k->a, PT_LW, k->input, p + 1 < count ? apart : WORD - p * apart);
    else if (p != anchor)
      pixels[p] = pt_asm_load(&k->a, PT_LW, k->input, (p - anchor) * apart);
  if (anchor >= 0)
    pixels[anchor] = pt_asm_load_next(&k->a, PT_LW, k->input, WORD);
}

static pt_reg on_lanes(block *k, pt_mnemonic op, pt_reg x, int number) {
  return pt_asm_put(
      &k->a, (pt_instruction){
                 .op = op, .rs1 = x, .immediate = number, .on_halves = k->f->lane_bits == 16});
}

static pt_reg unpack(block *k, pt_reg word, int field) {
  const format *f = k->f;
  int above = f->lane_bits - (field + 1) * f->weight_bits;
  if (above > 0)
    word = on_lanes(k, PT_V_SLLI, word, above);
  if (f->fields > 1)
    word = on_lanes(k, PT_V_SRAI, word, f->lane_bits - f->weight_bits);
  return f->weight_bits == 1 ? on_lanes(k, PT_V_ORI, word, 1) : word;
}

static pt_reg accumulate(block *k, pt_reg sum, pt_reg pixel, pt_reg weights) {
  if (!k->f->counts_bits)
    return pt_asm_dot(&k->a, sum, k->call->layer->block.element, pixel, weights);
  pt_reg ones = pt_asm_op(&k->a, PT_COUNT_ONES, pt_asm_op(&k->a, PT_XOR, pixel, weights), 0);
  return pt_asm_into(&k->a, sum, PT_ADD, sum, ones);
}

static void multiply_round(block *k) {
  const format *f = k->f;
  pt_reg word = 0;
  for (int step = 0; step < f->round_steps; step++) {
    pt_reg pixels[PIXELS];
    load_pixels(k, pixels);
    for (int c = 0; c < CHANNELS; c++) {
      int field = (step * CHANNELS + c) % f->fields;
      bool is_needed = c < k->call->channels;
      if (field == 0 && is_needed)
        word = pt_asm_load_next(&k->a, PT_LW, k->stream, WORD);
      else if (field == 0)
        pt_asm_advance(&k->a, k->stream, WORD);
      pt_reg weights = is_needed ? unpack(k, word, field) : 0;
      for (int p = 0; p < k->call->pixels && is_needed; p++)
        k->sums[c][p] = accumulate(k, k->sums[c][p], pixels[p], weights);
    }
  }
}

static void multiply_run(block *k) {
  int64_t rounds = steps_of(k->call->layer) / k->f->round_steps;
  /* The first round may start the sums, which then need no clearing. */
  while (rounds > 0 && (!k->sums[0][0] || rounds == 1)) {
    multiply_round(k);
    rounds--;
  }
  if (rounds == 0)
    return;
  pt_asm_repeat(&k->a, rounds);
  multiply_round(k);
  pt_asm_end_loop(&k->a);
}

static void start_sums(block *k, bool must_exist) {
  for (int c = 0; c < k->call->channels && (must_exist || k->f->has_bias); c++) {
    pt_reg bias = k->f->has_bias ? pt_asm_load_next(&k->a, PT_LW, k->stream, WORD) : 0;
    for (int p = 0; p < k->call->pixels; p++)
      k->sums[c][p] = p == 0 && bias ? bias : pt_asm_copy(&k->a, 0, bias);
  }
  if (k->f->has_bias)
    pt_asm_advance(&k->a, k->stream, (CHANNELS - k->call->channels) * WORD);
}

static void multiply(block *k) {
  const pt_conv_layer *layer = k->call->layer;
  int64_t read = steps_of(layer) * WORD, apart = k->call->run_bytes;
  bool is_small = layer->machine->optimization == PT_OPTIMIZE_SIZE;
  bool loops = layer->runs > (is_small ? 1 : UNROLLED_RUNS);
  start_sums(k, loops || is_small);
  if (loops)
    pt_asm_repeat(&k->a, layer->runs);
  for (int64_t run = 0; run < (loops ? 1 : layer->runs); run++) {
    multiply_run(k);
    pt_asm_advance(&k->a, k->input, (loops || run + 1 < layer->runs ? apart : -run * apart) - read);
  }
  if (loops) {
    pt_asm_end_loop(&k->a);
    pt_asm_advance(&k->a, k->input, -layer->runs * apart);
  }
}

/* To the next pixel or, from the last, to the next panel's first. */
static void next_output(block *k, int pixel, int64_t written, int64_t panel_bytes) {
  int64_t apart = k->call->output_pixel_bytes;
  pt_asm_advance(&k->a, k->output,
                 (pixel + 1 < k->call->pixels ? apart : panel_bytes - pixel * apart) - written);
}

static void store_sums(block *k) {
  for (int p = 0; p < k->call->pixels; p++) {
    for (int c = 0; c < k->call->channels; c++)
      pt_asm_store_next(&k->a, PT_SW, k->sums[c][p], k->output, WORD);
    next_output(k, p, k->call->channels * WORD, CHANNELS * WORD);
  }
}

static pt_reg gather_top_bytes(block *k, const pt_reg *values, pt_reg selector) {
  for (int c = 0; c < k->call->channels; c += 2)
    pt_asm_into(&k->a, values[c], PT_V_SHUFFLE2, values[c + 1], selector);
  return pt_asm_op(&k->a, PT_PACK_HALVES, values[2], values[0]);
}

static void store_pixel(block *k, int pixel, pt_reg word) {
  int channels = k->call->channels;
  for (int c = 0; c < channels && channels < CHANNELS; c++)
    pt_asm_store_next(&k->a, PT_SB, c ? pt_asm_with(&k->a, PT_SRLI, word, 8 * c) : word, k->output,
                      1);
  if (channels == CHANNELS)
    pt_asm_store_next(&k->a, PT_SW, word, k->output, WORD);
  next_output(k, pixel, channels, CHANNELS);
}

/* Single bits enter their byte from the top, so that two panels complete it. */
static void store_narrow_pixel(block *k, int pixel, const pt_reg *values) {
  int bits = k->f->output_bits, first = bits == 1 ? CHANNELS : 0;
  pt_reg word = first ? pt_asm_with(&k->a, PT_SRLI, pt_asm_load(&k->a, PT_LBU, k->output, 0), first)
                      : values[0];
  for (int c = !first; c < k->call->channels; c++)
    pt_asm_put(&k->a, (pt_instruction){.op = PT_INSERT_BITS,
                                       .rd = word,
                                       .rs1 = values[c],
                                       .immediate = PT_BIT_FIELD(first + c * bits, bits)});
  pt_asm_store_next(&k->a, k->call->channels * bits > 8 ? PT_SH : PT_SB, word, k->output, 0);
  next_output(k, pixel, 0, CHANNELS * bits / 8);
  if (bits == 1 && pixel + 1 == k->call->pixels) {
    pt_asm_into(&k->a, k->output, PT_ADD, k->output, k->is_odd);
    pt_asm_put(&k->a,
               (pt_instruction){.op = PT_XORI, .rd = k->is_odd, .rs1 = k->is_odd, .immediate = 1});
  }
}

static void requantize_and_store(block *k) {
  enum { TOP_BYTES = 0x0703 };
  const format *f = k->f;
  pt_reg values[PIXELS][CHANNELS] = {0};
  for (int c = 0; c < k->call->channels; c++) {
    pt_channel_registers constants = pt_load_channel(&k->a, f->q, k->stream, f->at_top);
    for (int p = 0; p < k->call->pixels; p++)
      values[p][c] = pt_requantize(&k->a, f->q, &constants, k->sums[c][p]);
  }
  pt_asm_advance(&k->a, k->stream, (CHANNELS - k->call->channels) * constant_words(f) * WORD);
  pt_reg bases = f->at_top ? pt_asm_load_next(&k->a, PT_LW, k->stream, WORD) : 0;
  pt_reg selector = f->at_top ? pt_asm_constant(&k->a, TOP_BYTES) : 0;
  for (int p = 0; p < k->call->pixels; p++) {
    if (f->output_bits)
      store_narrow_pixel(k, p, values[p]);
    else if (f->at_top)
      store_pixel(k, p,
                  pt_asm_op(&k->a, PT_V_ADD, gather_top_bytes(k, values[p], selector), bases));
    else
      store_pixel(k, p, pt_asm_pack_bytes(&k->a, 0, values[p]));
  }
}

static pt_asm write_block(const pt_conv_call *call) {
  block k = {.a.ctx = call->layer->filters.node->output->graph->ctx,
             .call = call,
             .f = call->layer->block.detail};
  k.input = pt_asm_argument_of(&k.a, call->input);
  k.stream = pt_asm_argument_of(&k.a, call->stream);
  k.output = pt_asm_argument_of(&k.a, call->output);
  pt_reg panels = pt_asm_argument_of(&k.a, call->panels);
  pt_asm_advance(&k.a, k.input, pt_max64(anchor_of(call), 0) * call->pixel_bytes);
  if (k.f->output_bits == 1)
    k.is_odd = pt_asm_constant(&k.a, 0);
  pt_asm_loop(&k.a, panels);
  multiply(&k);
  (k.f->q ? requantize_and_store : store_sums)(&k);
  pt_asm_end_loop(&k.a);
  return k.a;
}

static bool fits_registers(const pt_conv_call *call) {
  pt_asm a = write_block(call);
  bool fits = pt_asm_finish(&a);
  pt_asm_free(&a);
  return fits;
}

/* Long strides and long requantizers take registers; half the pixels at a time always fit. */
static void emit(const pt_conv_call *call) {
  pt_builder *b = call->frame->b;
  pt_conv_call part = *call;
  part.pixels = fits_registers(call) ? call->pixels : PIXELS / 2;
  for (int done = 0; done < call->pixels; done += part.pixels) {
    part.pixels = (int)pt_min64(part.pixels, call->pixels - done);
    part.input = pt_build_offset(b, call->input, pt_i32(b, done * call->pixel_bytes));
    part.output = pt_build_offset(b, call->output, pt_i32(b, done * call->output_pixel_bytes));
    pt_asm a = write_block(&part);
    pt_asm_emit(&a, b);
  }
}

static pt_conv_needs needs(const pt_conv_layer *layer) {
  enum { CALL_CYCLES = 20, BANK_CONFLICT_SHARE = 40 };
  const format *f = layer->block.detail;
  int64_t words = layer->runs * steps_of(layer) * CHANNELS / f->fields +
                  CHANNELS * (f->has_bias + constant_words(f)) + f->at_top;
  pt_conv_call call = {.layer = layer, .pixels = layer->block.pixels, .channels = CHANNELS};
  call.pixels = fits_registers(&call) ? call.pixels : PIXELS / 2;
  pt_asm a = write_block(&call);
  pt_asm_finish(&a);
  int64_t cycles = pt_asm_cycles(&a, (int64_t[]){1}) * layer->block.pixels / call.pixels;
  pt_asm_free(&a);
  return (pt_conv_needs){.panel_bytes = words * WORD,
                         .call_cycles = CALL_CYCLES,
                         .panel_cycles = cycles + cycles / BANK_CONFLICT_SHARE};
}

pt_kernel *pt_pulp_convolution(const pt_machine *machine, const pt_filters *filters,
                               const pt_requantizer *q, bool counts_bits) {
  pt_context *ctx = filters->node->output->graph->ctx;
  pt_type element = pt_dot_element(filters);
  format f = {.q = q,
              .lane_bits = pt_type_bits(element),
              .weight_bits = filters->bits,
              .output_bits = q ? filters->node->output->packed_bits : 0,
              .has_bias = counts_bits || (q && q->clamps_first),
              .counts_bits = counts_bits};
  f.at_top = q && pt_can_leave_at_top(q) && !f.output_bits;
  /* A single bit has no zero with which to fill up a step. */
  if (f.weight_bits == 1 && filters->depth % (CHANNELS * 2) != 0)
    f.weight_bits = 2;
  f.fields = f.lane_bits / f.weight_bits;
  f.round_steps = (int)pt_ceil_div64(f.fields, CHANNELS);
  pt_conv_block block = {.name = counts_bits ? "binary conv 4x4" : "conv 4x4",
                         .channels = CHANNELS,
                         .element = element,
                         .run_step = 32 / f.lane_bits * f.round_steps,
                         .alignment = filters->depth * f.lane_bits % 32 == 0 ? 1 : WORD,
                         .stores_sums = !q,
                         .needs = needs,
                         .pack = pack,
                         .emit = emit,
                         .detail = pt_copy(ctx, &f, sizeof f)};
  /* Where pixels must be staged, every core's copy of them has to leave room for tiles. */
  block.pixels = (int)pt_min64(PIXELS, pt_tensor_count(filters->node->output) / filters->count);
  for (;; block.pixels /= 2) {
    pt_kernel *kernel = pt_conv_kernel(machine, filters, &block);
    int64_t scratch_bytes = kernel->scratch_bytes * machine->cores, l1 = machine->budgets.l1;
    if (l1 == 0 || scratch_bytes <= (block.pixels > 1 ? l1 / 2 : l1 * 3 / 4))
      return kernel;
    if (block.pixels == 1)
      return NULL;
  }
}
