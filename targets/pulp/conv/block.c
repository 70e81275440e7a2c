/* The code of the convolution's block. */
#include "pulp/conv/convolution.h"

#include "support/arithmetic.h"

#include <stddef.h>

enum { PIXELS = PT_WIDE_BLOCK_PIXELS, CHANNELS = PT_BLOCK_CHANNELS, HALF_BITS = 16 };
enum { UNROLLED_RUNS = 3 /* the rows of a 3x3 filter */ };
enum { LOW_BYTES, HIGH_BYTES, SPLIT_PIXELS }; /* a split pixel is read as two */

typedef struct {
  pt_asm a;
  const pt_conv_call *call;
  const pt_conv_format *format;
  bool has_pointers;
  int taps; /* that a round slides over */
  pt_reg input, panel_data, output;
  pt_reg runs[PIXELS]; /* fed with pointers: those of the tap at hand */
  pt_reg is_odd;       /* the panel, where outputs are single bits */
  pt_reg ones;         /* the weights of a window's sum */
  pt_reg sums[CHANNELS][PIXELS];
} conv_writer;

static int loaded_pixels(const pt_conv_call *call) {
  const pt_conv_format *format = call->layer->block.detail;
  return format->splits ? SPLIT_PIXELS : call->pixels;
}

/* The pixel that the input pointer follows, from which offsets reach all others; or -1. */
static int anchor_of(const pt_conv_call *call) {
  if (pt_sliding_taps(call->layer) > 1)
    return -1;
  for (int anchor = 0; anchor < loaded_pixels(call); anchor++)
    if (pt_fits_immediate(-anchor * call->pixel_bytes) &&
        pt_fits_immediate((loaded_pixels(call) - 1 - anchor) * call->pixel_bytes))
      return anchor;
  return -1;
}

static void load_pixels(conv_writer *w, pt_reg *pixels) {
  if (w->has_pointers) {
    for (int p = 0; p < loaded_pixels(w->call); p++)
      pixels[p] = pt_asm_load_next(&w->a, PT_LW, w->runs[p], PT_WORD_BYTES);
    return;
  }
  int count = loaded_pixels(w->call), anchor = anchor_of(w->call);
  int64_t apart = w->call->pixel_bytes;
  if (anchor < 0) {
    for (int p = 0; p < count; p++)
      pixels[p] = pt_asm_load_next(&w->a, PT_LW, w->input,
                                   p + 1 < count ? apart : PT_WORD_BYTES - p * apart);
    return;
  }
  for (int p = 0; p < count; p++)
    if (p != anchor)
      pixels[p] = pt_asm_load(&w->a, PT_LW, w->input, (p - anchor) * apart);
  pixels[anchor] = pt_asm_load_next(&w->a, PT_LW, w->input, PT_WORD_BYTES);
}

/* The columns that a sliding round has loaded, and the one that the input pointer is at. */
typedef struct {
  pt_reg words[PIXELS * PT_MOST_SLIDING_TAPS];
  int64_t at;
} sliding_row;

static void move_to_column(conv_writer *w, sliding_row *row, int64_t column) {
  int64_t column_bytes = w->call->layer->filters.depth * w->format->lane_bits / 8;
  pt_asm_advance(&w->a, w->input, (column - row->at) * column_bytes);
  row->at = column;
}

static void slide_pixels(conv_writer *w, sliding_row *row, int step, pt_reg *pixels) {
  const pt_conv_layer *layer = w->call->layer;
  for (int p = 0; p < w->call->pixels; p++) {
    int64_t column = p * layer->filters.node->conv.stride[1] + pt_sliding_tap(layer, step);
    if (!row->words[column]) {
      move_to_column(w, row, column);
      row->words[column] = pt_asm_load_next(&w->a, PT_LW, w->input, 0);
    }
    pixels[p] = row->words[column];
  }
  if (step + 1 == w->taps) {
    move_to_column(w, row, 0);
    pt_asm_advance(&w->a, w->input, PT_WORD_BYTES);
  }
}

static pt_reg on_lanes(conv_writer *w, pt_mnemonic op, pt_reg x, int number) {
  return pt_asm_put(
      &w->a, (pt_instruction){
                 .op = op, .rs1 = x, .immediate = number, .on_halves = w->format->lane_bits == 16});
}

static pt_reg unpack(conv_writer *w, pt_reg word, int field) {
  const pt_conv_format *format = w->format;
  int above = format->lane_bits - (field + 1) * format->weight_bits;
  if (above > 0)
    word = on_lanes(w, PT_V_SLLI, word, above);
  if (format->fields > 1 && !(format->lower_shift && field == 0))
    word = on_lanes(w, PT_V_SRAI, word, format->lane_bits - format->weight_bits);
  return format->weight_bits == 1 ? on_lanes(w, PT_V_ORI, word, 1) : word;
}

static pt_type lane_type(const conv_writer *w, int pixel) {
  pt_type element = w->call->layer->block.element;
  if (!w->format->splits)
    return element;
  return pixel == HIGH_BYTES && pt_type_is_signed(element) ? PT_I8 : PT_U8;
}

static pt_reg accumulate(conv_writer *w, pt_reg sum, const pt_reg *pixels, int p, pt_reg weights) {
  if (!w->format->counts_bits)
    return pt_asm_dot(&w->a, sum, lane_type(w, p), pixels[p], weights);
  pt_reg ones = pt_asm_op(&w->a, PT_COUNT_ONES, pt_asm_op(&w->a, PT_XOR, pixels[p], weights), 0);
  return pt_asm_into(&w->a, sum, PT_ADD, sum, ones);
}

static bool is_wide(const conv_writer *w) { return w->call->pixels > PT_BLOCK_PIXELS; }

/* The anchor's load moves the pointer, and so comes last. */
static void multiply_wide_round(conv_writer *w) {
  pt_reg weights[CHANNELS] = {0}, pixels[PIXELS] = {0};
  for (int c = 0; c < w->call->channels; c++)
    weights[c] = pt_asm_load_next(&w->a, PT_LW, w->panel_data, PT_WORD_BYTES);
  pt_asm_advance(&w->a, w->panel_data, (CHANNELS - w->call->channels) * PT_WORD_BYTES);
  int anchor = (int)pt_max64(anchor_of(w->call), 0);
  for (int i = 1; i <= PIXELS; i++) {
    int p = (anchor + i) % PIXELS;
    pixels[p] = p == anchor
                    ? pt_asm_load_next(&w->a, PT_LW, w->input, PT_WORD_BYTES)
                    : pt_asm_load(&w->a, PT_LW, w->input, (p - anchor) * w->call->pixel_bytes);
    for (int c = 0; c < w->call->channels; c++)
      w->sums[c][p] = accumulate(w, w->sums[c][p], pixels, p, weights[c]);
  }
}

static void multiply_round(conv_writer *w) {
  if (is_wide(w)) {
    multiply_wide_round(w);
    return;
  }
  const pt_conv_format *format = w->format;
  pt_reg word = 0;
  sliding_row row = {0};
  for (int step = 0; step < format->round_steps * w->taps; step++) {
    pt_reg pixels[PIXELS] = {0};
    if (w->taps > 1)
      slide_pixels(w, &row, step, pixels);
    else
      load_pixels(w, pixels);
    for (int c = 0; c < CHANNELS; c++) {
      int field = (step * CHANNELS + c) % format->fields;
      if (c >= w->call->channels) {
        if (field == 0)
          pt_asm_advance(&w->a, w->panel_data, PT_WORD_BYTES);
        continue;
      }
      if (field == 0)
        word = pt_asm_load_next(&w->a, PT_LW, w->panel_data, PT_WORD_BYTES);
      pt_reg weights = unpack(w, word, field);
      for (int p = 0; p < loaded_pixels(w->call); p++)
        w->sums[c][p] = accumulate(w, w->sums[c][p], pixels, p, weights);
    }
  }
}

static void repeat_round(conv_writer *w, void (*round)(conv_writer *), int64_t count) {
  if (count > 1)
    pt_asm_repeat(&w->a, count);
  if (count > 0)
    round(w);
  if (count > 1)
    pt_asm_end_loop(&w->a);
}

/* Of a long sum's upper word, from the first pixel's. */
static int64_t upper_offset(const conv_writer *w, int channel, int pixel) {
  return pixel * w->call->output_pixel_bytes + (2 * channel + 1) * PT_WORD_BYTES;
}

static void carry_sums(conv_writer *w) {
  for (int c = 0; c < w->call->channels; c++)
    for (int p = 0; p < w->call->pixels; p++) {
      pt_reg sum = w->sums[c][p];
      pt_reg upper = pt_asm_load(&w->a, PT_LW, w->output, upper_offset(w, c, p));
      upper = pt_asm_op(&w->a, PT_ADD, upper, pt_asm_with(&w->a, PT_SRAI, sum, HALF_BITS));
      pt_asm_store(&w->a, PT_SW, upper, w->output, upper_offset(w, c, p));
      pt_asm_into(&w->a, sum, PT_PACK_HALVES, 0, sum);
    }
}

/* The loop, even of one round, keeps each load of an upper word behind the last store. */
static void multiply_and_carry(conv_writer *w, int64_t rounds) {
  pt_asm_repeat(&w->a, rounds);
  multiply_round(w);
  pt_asm_end_loop(&w->a);
  carry_sums(w);
}

static void multiply_long_run(conv_writer *w) {
  int64_t rounds = pt_block_steps(w->call->layer) / w->format->round_steps,
          safe = w->format->safe_rounds;
  if (rounds >= safe) {
    pt_asm_repeat(&w->a, rounds / safe);
    multiply_and_carry(w, safe);
    pt_asm_end_loop(&w->a);
  }
  if (rounds % safe != 0)
    multiply_and_carry(w, rounds % safe);
}

static void multiply_run(conv_writer *w) {
  int64_t rounds = pt_block_steps(w->call->layer) / (w->format->round_steps * w->taps);
  /* The first round may start the sums, which then need no clearing. */
  if (!w->sums[0][loaded_pixels(w->call) - 1]) {
    multiply_round(w);
    rounds--;
  }
  repeat_round(w, multiply_round, rounds);
}

/* Afterwards the input pointer is back at the first run, or behind the last pointers. */
static void walk_runs(conv_writer *w, void (*walk)(conv_writer *), bool loops) {
  const pt_conv_call *call = w->call;
  int64_t runs = pt_block_runs(call->layer), apart = call->run_bytes;
  int64_t read =
      (w->has_pointers ? call->pixels : pt_block_steps(call->layer) / w->taps) * PT_WORD_BYTES;
  if (loops)
    pt_asm_repeat(&w->a, runs);
  for (int64_t run = 0; run < (loops ? 1 : runs); run++) {
    if (w->has_pointers) {
      for (int p = 0; p < call->pixels; p++)
        w->runs[p] = pt_asm_load_next(&w->a, PT_LW, w->input, PT_WORD_BYTES);
      pt_asm_advance(&w->a, w->input, apart - read);
      walk(w);
    } else {
      walk(w);
      bool goes_back = !loops && run + 1 == runs;
      pt_asm_advance(&w->a, w->input, (goes_back ? -run * apart : apart) - read);
    }
  }
  if (loops)
    pt_asm_end_loop(&w->a);
  if (loops && !w->has_pointers)
    pt_asm_advance(&w->a, w->input, -runs * apart);
}

/* The element of each pixel that the next excess is for. */
static void load_excess_elements(conv_writer *w, pt_reg *elements) {
  const pt_conv_call *call = w->call;
  pt_asm *a = &w->a;
  pt_mnemonic load = pt_load_of(call->layer->block.element);
  int64_t runs = pt_block_runs(call->layer);
  pt_reg offset = pt_asm_load(a, PT_LHU, w->panel_data, offsetof(pt_conv_excess, offset));
  pt_reg run =
      w->has_pointers ? pt_asm_copy(a, 0, w->input) : pt_asm_op(a, PT_ADD, w->input, offset);
  if (runs > 1)
    pt_asm_into(a, run, PT_MAC,
                pt_asm_load(a, PT_LHU, w->panel_data, offsetof(pt_conv_excess, run)),
                pt_asm_constant(a, call->run_bytes));
  for (int p = 0; p < call->pixels; p++) {
    if (w->has_pointers) {
      pt_reg pointer = pt_asm_load(a, PT_LW, run, p * PT_WORD_BYTES - runs * call->run_bytes);
      elements[p] = pt_asm_op(a, load + PT_INDEXED, pointer, offset);
    } else {
      int64_t anchor = pt_max64(anchor_of(call), 0);
      elements[p] = pt_asm_load(a, load, run, (p - anchor) * call->pixel_bytes);
    }
  }
}

static void multiply_excess(conv_writer *w) {
  pt_reg elements[PIXELS] = {0};
  load_excess_elements(w, elements);
  for (int c = 0; c < w->call->channels; c++) {
    pt_reg weight = pt_asm_load_next(&w->a, PT_LB, w->panel_data, 1);
    for (int p = 0; p < w->call->pixels; p++)
      pt_asm_into(&w->a, w->sums[c][p], PT_MAC, elements[p], weight);
  }
  pt_asm_advance(&w->a, w->panel_data, (int64_t)sizeof(pt_conv_excess) - w->call->channels);
}

static void add_excesses(conv_writer *w) {
  int64_t bytes = w->format->excesses * (int64_t)sizeof(pt_conv_excess);
  pt_asm_if_rarely(&w->a, pt_asm_load_next(&w->a, PT_LW, w->panel_data, bytes));
  pt_asm_advance(&w->a, w->panel_data, -bytes);
  repeat_round(w, multiply_excess, w->format->excesses);
  pt_asm_end_if(&w->a);
}

/* `window_sums` points to them, if the weights have an offset. */
static void start_sums(conv_writer *w, pt_reg window_sums, bool must_exist) {
  if (!must_exist && !w->format->has_bias && !window_sums)
    return;
  pt_reg starts[PIXELS] = {0};
  if (window_sums)
    for (int p = 0; p < w->call->pixels; p++)
      starts[p] = pt_asm_load(&w->a, PT_LW, window_sums, p * PT_WORD_BYTES);
  for (int c = 0; c < w->call->channels; c++) {
    pt_reg bias =
        w->format->has_bias ? pt_asm_load_next(&w->a, PT_LW, w->panel_data, PT_WORD_BYTES) : 0;
    for (int p = 0; p < w->call->pixels; p++)
      w->sums[c][p] =
          p == 0 && bias && !starts[p] ? bias : pt_asm_op(&w->a, PT_ADD, bias, starts[p]);
  }
  if (w->format->has_bias)
    pt_asm_advance(&w->a, w->panel_data, (CHANNELS - w->call->channels) * PT_WORD_BYTES);
}

/* To the next pixel or, from the last, to the next panel's first. */
static void next_output(conv_writer *w, int pixel, int64_t written, int64_t panel_bytes) {
  int64_t apart = w->call->output_pixel_bytes;
  if (w->has_pointers && pixel + 1 == w->call->pixels)
    return;
  pt_asm_advance(&w->a, w->output,
                 (pixel + 1 < w->call->pixels ? apart : panel_bytes - pixel * apart) - written);
}

static void store_wide_pixel(conv_writer *w, int pixel, const pt_reg *values) {
  int bytes = w->format->output_bits / 8;
  for (int c = 0; c < w->call->channels; c++)
    pt_asm_store_next(&w->a, pt_store_of(bytes), values[c], w->output, bytes);
  next_output(w, pixel, w->call->channels * bytes, CHANNELS * bytes);
}

static pt_reg gather_top_bytes(conv_writer *w, const pt_reg *values, pt_reg selector) {
  for (int c = 0; c < w->call->channels; c += 2)
    pt_asm_into(&w->a, values[c], PT_V_SHUFFLE2, values[c + 1], selector);
  return pt_asm_op(&w->a, PT_PACK_HALVES, values[2], values[0]);
}

static void store_pixel(conv_writer *w, int pixel, pt_reg word) {
  int channels = w->call->channels;
  if (channels == CHANNELS) {
    pt_asm_store_next(&w->a, PT_SW, word, w->output, PT_WORD_BYTES);
  } else {
    for (int c = 0; c < channels; c++) {
      pt_reg byte = c > 0 ? pt_asm_with(&w->a, PT_SRLI, word, 8 * c) : word;
      pt_asm_store_next(&w->a, PT_SB, byte, w->output, 1);
    }
  }
  next_output(w, pixel, channels, CHANNELS);
}

/* Single bits enter their byte from the top, so that two panels complete it. */
static void store_sub_byte_pixel(conv_writer *w, int pixel, const pt_reg *values) {
  int bits = w->format->output_bits;
  pt_reg word = values[0];
  if (bits == 1) {
    word = pt_asm_with(&w->a, PT_SRLI, pt_asm_load(&w->a, PT_LBU, w->output, 0), CHANNELS);
    for (int c = 0; c < w->call->channels; c++)
      pt_asm_insert(&w->a, word, values[c], CHANNELS + c, 1);
  } else {
    for (int c = 1; c < w->call->channels; c++)
      pt_asm_insert(&w->a, word, values[c], c * bits, bits);
  }
  pt_asm_store_next(&w->a, w->call->channels * bits > 8 ? PT_SH : PT_SB, word, w->output, 0);
  next_output(w, pixel, 0, CHANNELS * bits / 8);
  if (w->is_odd && pixel + 1 == w->call->pixels) {
    pt_asm_into(&w->a, w->output, PT_ADD, w->output, w->is_odd);
    pt_asm_put(&w->a,
               (pt_instruction){.op = PT_XORI, .rd = w->is_odd, .rs1 = w->is_odd, .immediate = 1});
  }
}

/* Where no one instruction clamps to the layer's bounds, values are clamped to their type's, and
 * then four at a time. Returns the requantizer for the first of these. */
static pt_requantizer with_single_clamp(const conv_writer *w) {
  pt_requantizer single = *w->format->requantizer;
  if (w->format->output_bits != 8 || w->call->channels < CHANNELS ||
      !pt_clamps_in_two_steps(&single))
    return single;
  single.low = single.low < 0 ? INT8_MIN : 0;
  single.high = single.low + UINT8_MAX;
  return single;
}

static pt_reg finish_clamp(conv_writer *w, const pt_requantizer *single, pt_reg word) {
  const pt_requantizer *whole = w->format->requantizer;
  if (whole->low != single->low)
    word = pt_asm_op(&w->a, single->low < 0 ? PT_V_MAX : PT_V_MAXU, word,
                     pt_asm_shared_bytes(&w->a, whole->low));
  if (whole->high != single->high)
    word = pt_asm_op(&w->a, single->low < 0 ? PT_V_MIN : PT_V_MINU, word,
                     pt_asm_shared_bytes(&w->a, whole->high));
  return word;
}

static void requantize_and_store(conv_writer *w) {
  enum { TOP_BYTES = 0x0703 };
  const pt_conv_format *format = w->format;
  pt_requantizer single = format->requantizer ? with_single_clamp(w) : (pt_requantizer){0};
  pt_reg values[PIXELS][CHANNELS] = {0};
  pt_channel_registers constants = {0};
  for (int c = 0; c < w->call->channels; c++) {
    if (format->requantizer && (c == 0 || !format->shares_constants))
      constants = pt_load_channel(&w->a, format->requantizer, w->panel_data, format->at_top);
    for (int p = 0; p < w->call->pixels; p++)
      values[p][c] = format->requantizer ? pt_requantize(&w->a, &single, &constants, w->sums[c][p])
                                         : w->sums[c][p];
  }
  if (!format->shares_constants)
    pt_asm_advance(&w->a, w->panel_data,
                   (CHANNELS - w->call->channels) * pt_block_constant_words(format) *
                       PT_WORD_BYTES);
  if (is_wide(w)) {
    w->output = pt_asm_op(&w->a, PT_RELOAD, 0, 0);
    pt_asm_share_from_here(&w->a);
  }
  pt_reg bases = format->at_top ? pt_asm_load_next(&w->a, PT_LW, w->panel_data, PT_WORD_BYTES) : 0;
  pt_reg selector = format->at_top ? pt_asm_constant(&w->a, TOP_BYTES) : 0;
  for (int p = 0; p < w->call->pixels; p++) {
    if (format->output_bits < 8)
      store_sub_byte_pixel(w, p, values[p]);
    else if (format->output_bits > 8)
      store_wide_pixel(w, p, values[p]);
    else if (format->at_top)
      store_pixel(w, p,
                  pt_asm_op(&w->a, PT_V_ADD, gather_top_bytes(w, values[p], selector), bases));
    else
      store_pixel(w, p, finish_clamp(w, &single, pt_asm_pack_bytes(&w->a, 0, values[p])));
  }
}

static void write_long_sums(conv_writer *w) {
  start_sums(w, 0, true);
  for (int c = 0; c < w->call->channels; c++)
    for (int p = 0; p < w->call->pixels; p++)
      pt_asm_store(&w->a, PT_SW, 0, w->output, upper_offset(w, c, p));
  walk_runs(w, multiply_long_run, true);
  for (int c = 0; c < w->call->channels; c++)
    for (int p = 0; p < w->call->pixels; p++) {
      int64_t offset = upper_offset(w, c, p);
      pt_reg upper = pt_asm_load(&w->a, PT_LW, w->output, offset);
      pt_asm_store(&w->a, PT_SW, pt_asm_op(&w->a, PT_PACK_HALVES, upper, w->sums[c][p]), w->output,
                   offset - PT_WORD_BYTES);
      pt_asm_store(&w->a, PT_SW, pt_asm_with(&w->a, PT_SRAI, upper, HALF_BITS), w->output, offset);
    }
  pt_asm_advance(&w->a, w->output, CHANNELS * 2 * PT_WORD_BYTES);
}

static void write_outputs(conv_writer *w, pt_reg window_sums) {
  const pt_conv_call *call = w->call;
  bool is_small = call->layer->machine->optimization == PT_OPTIMIZE_SIZE;
  bool unrolls = !is_small && !w->has_pointers && w->taps == 1;
  bool loops = pt_block_runs(call->layer) > (unrolls ? UNROLLED_RUNS : 1);
  start_sums(w, window_sums, loops || is_small);
  walk_runs(w, multiply_run, loops);
  if (w->format->excesses)
    add_excesses(w);
  if (w->format->splits)
    for (int c = 0; c < call->channels; c++)
      w->sums[c][0] = pt_asm_op(&w->a, PT_ADD, w->sums[c][LOW_BYTES],
                                pt_asm_with(&w->a, PT_SLLI, w->sums[c][HIGH_BYTES], 8));
  if (w->format->lower_shift)
    for (int c = 0; c < call->channels; c += 2)
      for (int p = 0; p < call->pixels; p++)
        w->sums[c][p] = pt_asm_with(&w->a, PT_SRAI, w->sums[c][p], w->format->lower_shift);
  if (w->has_pointers) {
    w->output = pt_asm_load(&w->a, PT_LW, w->input, 0);
    pt_asm_share_from_here(&w->a);
  }
  if (is_wide(w))
    pt_asm_share_from_here(&w->a);
  requantize_and_store(w);
  if (is_wide(w))
    pt_asm_op(&w->a, PT_SPILL, 0, w->output);
}

static conv_writer begin_block(const pt_conv_call *call) {
  conv_writer w = {.a.ctx = call->layer->filters.node->output->graph->ctx,
                   .call = call,
                   .format = call->layer->block.detail,
                   .has_pointers = call->layer->feed == PT_FEED_POINTERS,
                   .taps = 1};
  w.input = pt_asm_argument_of(&w.a, call->input);
  if (!w.has_pointers)
    pt_asm_advance(&w.a, w.input, pt_max64(anchor_of(call), 0) * call->pixel_bytes);
  return w;
}

pt_asm pt_write_panels(const pt_conv_call *call) {
  conv_writer w = begin_block(call);
  w.taps = pt_sliding_taps(call->layer);
  w.panel_data = pt_asm_argument_of(&w.a, call->panel_data);
  w.output = pt_asm_argument_of(&w.a, call->output);
  pt_reg window_sums = w.format->weight_offset ? pt_asm_argument_of(&w.a, call->scratch) : 0;
  int64_t runs = pt_block_runs(call->layer);
  /* With four pointers to follow, no register is left for the output or for a loop of panels. */
  if (w.has_pointers) {
    pt_asm_store(&w.a, PT_SW, w.output, w.input, runs * call->run_bytes);
  } else {
    if (is_wide(&w))
      pt_asm_op(&w.a, PT_SPILL, 0, w.output);
    w.is_odd = w.format->output_bits == 1 ? pt_asm_constant(&w.a, 0) : 0;
    pt_asm_loop(&w.a, pt_asm_argument_of(&w.a, call->panels));
  }
  if (w.format->safe_rounds)
    write_long_sums(&w);
  else
    write_outputs(&w, window_sums);
  if (!w.has_pointers)
    pt_asm_end_loop(&w.a);
  return w.a;
}

static void sum_round(conv_writer *w) {
  pt_reg pixels[PIXELS] = {0};
  load_pixels(w, pixels);
  for (int p = 0; p < w->call->pixels; p++)
    accumulate(w, w->sums[0][p], pixels, p, w->ones);
}

static void sum_run(conv_writer *w) {
  const pt_filters *filters = &w->call->layer->filters;
  int64_t length = pt_filter_size(filters) / w->call->layer->runs;
  w->ones = pt_asm_shared_bytes(&w->a, 1);
  repeat_round(w, sum_round, length / PT_WORD_BYTES);
  if (length % PT_WORD_BYTES != 0) {
    w->ones = pt_asm_shared_constant(&w->a, pt_in_each_byte(1) >>
                                                8 * (PT_WORD_BYTES - length % PT_WORD_BYTES));
    sum_round(w);
  }
}

pt_asm pt_write_window_sums(const pt_conv_call *call) {
  conv_writer w = begin_block(call);
  for (int p = 0; p < call->pixels; p++)
    w.sums[0][p] = pt_asm_copy(&w.a, 0, 0);
  walk_runs(&w, sum_run, pt_block_runs(call->layer) > 1);
  pt_reg scratch = pt_asm_argument_of(&w.a, call->scratch);
  pt_reg offset = pt_asm_constant(&w.a, w.format->weight_offset);
  for (int p = 0; p < call->pixels; p++)
    pt_asm_store(&w.a, PT_SW, pt_asm_op(&w.a, PT_MUL, w.sums[0][p], offset), scratch,
                 p * PT_WORD_BYTES);
  return w.a;
}
