/* The code of the convolution's block. */
#include "pulp/conv/convolution.h"

#include "support/arithmetic.h"

enum { PIXELS = PT_BLOCK_PIXELS, CHANNELS = PT_BLOCK_CHANNELS, WORD = 4, UNROLLED_RUNS = 3 };
enum { HALF_BITS = 16 };

typedef struct {
  pt_asm a;
  const pt_conv_call *call;
  const pt_conv_format *f;
  bool has_pointers;
  pt_reg input, stream, output;
  pt_reg runs[PIXELS]; /* fed with pointers: those of the tap at hand */
  pt_reg is_odd;       /* the panel, where outputs are single bits */
  pt_reg ones;         /* the weights of a window's sum */
  pt_reg sums[CHANNELS][PIXELS];
} block;

/* The pixel that the input pointer follows, from which offsets reach all others; or -1. */
static int anchor_of(const pt_conv_call *call) {
  for (int anchor = 0; anchor < call->pixels; anchor++)
    if (pt_fits_immediate(-anchor * call->pixel_bytes) &&
        pt_fits_immediate((call->pixels - 1 - anchor) * call->pixel_bytes))
      return anchor;
  return -1;
}

static void load_pixels(block *k, pt_reg *pixels) {
  if (k->has_pointers) {
    for (int p = 0; p < k->call->pixels; p++)
      pixels[p] = pt_asm_load_next(&k->a, PT_LW, k->runs[p], WORD);
    return;
  }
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
  const pt_conv_format *f = k->f;
  int above = f->lane_bits - (field + 1) * f->weight_bits;
  if (above > 0)
    word = on_lanes(k, PT_V_SLLI, word, above);
  if (f->fields > 1 && !(f->lower_shift && field == 0))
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
  const pt_conv_format *f = k->f;
  pt_reg word = 0;
  for (int step = 0; step < f->round_steps; step++) {
    pt_reg pixels[PIXELS] = {0};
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

static void repeat_round(block *k, void (*round)(block *), int64_t count) {
  if (count > 1)
    pt_asm_repeat(&k->a, count);
  if (count > 0)
    round(k);
  if (count > 1)
    pt_asm_end_loop(&k->a);
}

/* Of a long sum's upper word, from the first pixel's. */
static int64_t upper_offset(const block *k, int channel, int pixel) {
  return pixel * k->call->output_pixel_bytes + (2 * channel + 1) * WORD;
}

static void carry_sums(block *k) {
  for (int c = 0; c < k->call->channels; c++)
    for (int p = 0; p < k->call->pixels; p++) {
      pt_reg sum = k->sums[c][p],
             upper = pt_asm_load(&k->a, PT_LW, k->output, upper_offset(k, c, p));
      upper = pt_asm_op(&k->a, PT_ADD, upper, pt_asm_with(&k->a, PT_SRAI, sum, HALF_BITS));
      pt_asm_store(&k->a, PT_SW, upper, k->output, upper_offset(k, c, p));
      pt_asm_into(&k->a, sum, PT_PACK_HALVES, 0, sum);
    }
}

/* The loop, even of one round, keeps each load of an upper word behind the last store. */
static void multiply_and_carry(block *k, int64_t rounds) {
  pt_asm_repeat(&k->a, rounds);
  multiply_round(k);
  pt_asm_end_loop(&k->a);
  carry_sums(k);
}

static void multiply_long_run(block *k) {
  int64_t rounds = pt_block_steps(k->call->layer) / k->f->round_steps, safe = k->f->safe_rounds;
  if (rounds >= safe) {
    pt_asm_repeat(&k->a, rounds / safe);
    multiply_and_carry(k, safe);
    pt_asm_end_loop(&k->a);
  }
  if (rounds % safe != 0)
    multiply_and_carry(k, rounds % safe);
}

static void multiply_run(block *k) {
  int64_t rounds = pt_block_steps(k->call->layer) / k->f->round_steps;
  /* The first round may start the sums, which then need no clearing. */
  bool starts_sums = !k->sums[0][0];
  repeat_round(k, multiply_round, starts_sums);
  repeat_round(k, multiply_round, rounds - starts_sums);
}

/* Afterwards the input pointer is back at the first run, or behind the last pointers. */
static void walk_runs(block *k, void (*walk)(block *), bool loops) {
  const pt_conv_call *call = k->call;
  int64_t runs = pt_block_runs(call->layer), apart = call->run_bytes;
  int64_t read = (k->has_pointers ? call->pixels : pt_block_steps(call->layer)) * WORD;
  if (loops)
    pt_asm_repeat(&k->a, runs);
  for (int64_t run = 0; run < (loops ? 1 : runs); run++) {
    for (int p = 0; p < call->pixels && k->has_pointers; p++)
      k->runs[p] = pt_asm_load_next(&k->a, PT_LW, k->input, WORD);
    if (k->has_pointers)
      pt_asm_advance(&k->a, k->input, apart - read);
    walk(k);
    if (!k->has_pointers)
      pt_asm_advance(&k->a, k->input, (loops || run + 1 < runs ? apart : -run * apart) - read);
  }
  if (loops)
    pt_asm_end_loop(&k->a);
  if (loops && !k->has_pointers)
    pt_asm_advance(&k->a, k->input, -runs * apart);
}

/* `window_sums` points to them, if the weights have an offset. */
static void start_sums(block *k, pt_reg window_sums, bool must_exist) {
  pt_reg starts[PIXELS] = {0};
  for (int p = 0; p < k->call->pixels && window_sums; p++)
    starts[p] = pt_asm_load(&k->a, PT_LW, window_sums, p * WORD);
  for (int c = 0; c < k->call->channels && (must_exist || k->f->has_bias || window_sums); c++) {
    pt_reg bias = k->f->has_bias ? pt_asm_load_next(&k->a, PT_LW, k->stream, WORD) : 0;
    for (int p = 0; p < k->call->pixels; p++)
      k->sums[c][p] =
          p == 0 && bias && !starts[p] ? bias : pt_asm_op(&k->a, PT_ADD, bias, starts[p]);
  }
  if (k->f->has_bias)
    pt_asm_advance(&k->a, k->stream, (CHANNELS - k->call->channels) * WORD);
}

/* To the next pixel or, from the last, to the next panel's first. */
static void next_output(block *k, int pixel, int64_t written, int64_t panel_bytes) {
  int64_t apart = k->call->output_pixel_bytes;
  if (k->has_pointers && pixel + 1 == k->call->pixels)
    return;
  pt_asm_advance(&k->a, k->output,
                 (pixel + 1 < k->call->pixels ? apart : panel_bytes - pixel * apart) - written);
}

static void store_wide_pixel(block *k, int pixel, const pt_reg *values) {
  int bytes = k->f->output_bits / 8;
  for (int c = 0; c < k->call->channels; c++)
    pt_asm_store_next(&k->a, pt_store_of(bytes), values[c], k->output, bytes);
  next_output(k, pixel, k->call->channels * bytes, CHANNELS * bytes);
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
    pt_asm_insert(&k->a, word, values[c], first + c * bits, bits);
  pt_asm_store_next(&k->a, k->call->channels * bits > 8 ? PT_SH : PT_SB, word, k->output, 0);
  next_output(k, pixel, 0, CHANNELS * bits / 8);
  if (k->is_odd && pixel + 1 == k->call->pixels) {
    pt_asm_into(&k->a, k->output, PT_ADD, k->output, k->is_odd);
    pt_asm_put(&k->a,
               (pt_instruction){.op = PT_XORI, .rd = k->is_odd, .rs1 = k->is_odd, .immediate = 1});
  }
}

static void requantize_and_store(block *k) {
  enum { TOP_BYTES = 0x0703 };
  const pt_conv_format *f = k->f;
  pt_reg values[PIXELS][CHANNELS] = {0};
  for (int c = 0; c < k->call->channels; c++) {
    pt_channel_registers constants = {0};
    if (f->q)
      constants = pt_load_channel(&k->a, f->q, k->stream, f->at_top);
    for (int p = 0; p < k->call->pixels; p++)
      values[p][c] = f->q ? pt_requantize(&k->a, f->q, &constants, k->sums[c][p]) : k->sums[c][p];
  }
  pt_asm_advance(&k->a, k->stream,
                 (CHANNELS - k->call->channels) * pt_block_constant_words(f) * WORD);
  pt_reg bases = f->at_top ? pt_asm_load_next(&k->a, PT_LW, k->stream, WORD) : 0;
  pt_reg selector = f->at_top ? pt_asm_constant(&k->a, TOP_BYTES) : 0;
  for (int p = 0; p < k->call->pixels; p++) {
    if (f->output_bits < 8)
      store_narrow_pixel(k, p, values[p]);
    else if (f->output_bits > 8)
      store_wide_pixel(k, p, values[p]);
    else if (f->at_top)
      store_pixel(k, p,
                  pt_asm_op(&k->a, PT_V_ADD, gather_top_bytes(k, values[p], selector), bases));
    else
      store_pixel(k, p, pt_asm_pack_bytes(&k->a, 0, values[p]));
  }
}

static void write_long_sums(block *k) {
  start_sums(k, 0, true);
  for (int c = 0; c < k->call->channels; c++)
    for (int p = 0; p < k->call->pixels; p++)
      pt_asm_store(&k->a, PT_SW, 0, k->output, upper_offset(k, c, p));
  walk_runs(k, multiply_long_run, true);
  for (int c = 0; c < k->call->channels; c++)
    for (int p = 0; p < k->call->pixels; p++) {
      int64_t offset = upper_offset(k, c, p);
      pt_reg upper = pt_asm_load(&k->a, PT_LW, k->output, offset);
      pt_asm_store(&k->a, PT_SW, pt_asm_op(&k->a, PT_PACK_HALVES, upper, k->sums[c][p]), k->output,
                   offset - WORD);
      pt_asm_store(&k->a, PT_SW, pt_asm_with(&k->a, PT_SRAI, upper, HALF_BITS), k->output, offset);
    }
  pt_asm_advance(&k->a, k->output, CHANNELS * 2 * WORD);
}

static void write_outputs(block *k, pt_reg window_sums) {
  const pt_conv_call *call = k->call;
  bool is_small = call->layer->machine->optimization == PT_OPTIMIZE_SIZE;
  bool loops = pt_block_runs(call->layer) > (is_small || k->has_pointers ? 1 : UNROLLED_RUNS);
  start_sums(k, window_sums, loops || is_small);
  walk_runs(k, multiply_run, loops);
  for (int c = 0; c < call->channels && k->f->lower_shift; c += 2)
    for (int p = 0; p < call->pixels; p++)
      k->sums[c][p] = pt_asm_with(&k->a, PT_SRAI, k->sums[c][p], k->f->lower_shift);
  if (k->has_pointers) {
    k->output = pt_asm_load(&k->a, PT_LW, k->input, 0);
    pt_asm_share_from_here(&k->a);
  }
  requantize_and_store(k);
}

static block begin_block(const pt_conv_call *call) {
  block k = {.a.ctx = call->layer->filters.node->output->graph->ctx,
             .call = call,
             .f = call->layer->block.detail,
             .has_pointers = call->layer->feed == PT_FEED_POINTERS};
  k.input = pt_asm_argument_of(&k.a, call->input);
  if (!k.has_pointers)
    pt_asm_advance(&k.a, k.input, pt_max64(anchor_of(call), 0) * call->pixel_bytes);
  return k;
}

pt_asm pt_write_panels(const pt_conv_call *call) {
  block k = begin_block(call);
  k.stream = pt_asm_argument_of(&k.a, call->stream);
  k.output = pt_asm_argument_of(&k.a, call->output);
  pt_reg window_sums = k.f->weight_offset ? pt_asm_argument_of(&k.a, call->scratch) : 0;
  int64_t runs = pt_block_runs(call->layer);
  /* With four pointers to follow, no register is left for the output or for a loop of panels. */
  if (k.has_pointers) {
    pt_asm_store(&k.a, PT_SW, k.output, k.input, runs * call->run_bytes);
  } else {
    k.is_odd = k.f->output_bits == 1 ? pt_asm_constant(&k.a, 0) : 0;
    pt_asm_loop(&k.a, pt_asm_argument_of(&k.a, call->panels));
  }
  if (k.f->safe_rounds)
    write_long_sums(&k);
  else
    write_outputs(&k, window_sums);
  if (!k.has_pointers)
    pt_asm_end_loop(&k.a);
  return k.a;
}

static void sum_round(block *k) {
  pt_reg pixels[PIXELS] = {0};
  load_pixels(k, pixels);
  for (int p = 0; p < k->call->pixels; p++)
    accumulate(k, k->sums[0][p], pixels[p], k->ones);
}

static void sum_run(block *k) {
  enum { ONES = 0x01010101 };
  const pt_filters *filters = &k->call->layer->filters;
  int64_t length = pt_filter_size(filters) / k->call->layer->runs;
  k->ones = pt_asm_shared_constant(&k->a, ONES);
  repeat_round(k, sum_round, length / WORD);
  k->ones = length % WORD ? pt_asm_shared_constant(&k->a, ONES >> 8 * (WORD - length % WORD)) : 0;
  repeat_round(k, sum_round, length % WORD != 0);
}

pt_asm pt_write_window_sums(const pt_conv_call *call) {
  block k = begin_block(call);
  for (int p = 0; p < call->pixels; p++)
    k.sums[0][p] = pt_asm_copy(&k.a, 0, 0);
  walk_runs(&k, sum_run, pt_block_runs(call->layer) > 1);
  pt_reg scratch = pt_asm_argument_of(&k.a, call->scratch);
  pt_reg offset = pt_asm_constant(&k.a, k.f->weight_offset);
  for (int p = 0; p < call->pixels; p++)
    pt_asm_store(&k.a, PT_SW, pt_asm_op(&k.a, PT_MUL, k.sums[0][p], offset), scratch, p * WORD);
  return k.a;
}
