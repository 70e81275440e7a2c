#include "pulp/depthwise/band.h"

#include "pulp/depthwise/taps.h"

enum { WORD = 4, WEIGHT_WORDS = 3, NO_TAP = -1 };

/* At stride 1 a word holds four columns of one row and serves two outputs, the second through
 * shifted weights. At stride 2 each output has two words, from the two rows that are new to it:
 * the bottom row's three taps with the middle row's first, and the middle row's other two. The
 * first of these is the top row of the next output down. */
static const int taps[2][WEIGHT_WORDS][WORD] = {
    {{0, 1, 2, NO_TAP}, {3, 4, 5, NO_TAP}, {6, 7, 8, NO_TAP}},
    {{0, 1, 2, NO_TAP}, {6, 7, 8, 3}, {4, 5, NO_TAP, NO_TAP}}};

int64_t pt_band_channel_bytes(const pt_filters *filters, const pt_requantizer *requantizer) {
  return WEIGHT_WORDS * pt_taps_bytes(filters, WORD) + pt_pack_channel(requantizer, 0, NULL);
}

void pt_band_pack(const pt_filters *filters, const pt_requantizer *requantizer, int64_t channel,
                  uint8_t *panel_data) {
  for (int word = 0; word < WEIGHT_WORDS; word++) {
    for (int lane = 0; lane < WORD; lane++) {
      int tap = taps[filters->node->conv.stride[0] - 1][word][lane];
      if (tap != NO_TAP)
        pt_pack_tap(filters, WORD, panel_data, lane,
                    pt_filter_weight(filters, channel, tap).i - pt_weight_offset(filters));
    }
    panel_data += pt_taps_bytes(filters, WORD);
  }
  pt_pack_channel(requantizer, channel, panel_data);
}

typedef struct {
  pt_asm a;
  const pt_band *band;
  int stride;
  int first_real, last_real; /* of the band's input columns */
  pt_reg input, lower_input, output;
  pt_reg weights[WEIGHT_WORDS][2], bias;
  pt_channel_registers constants;
  pt_reg upper[PT_WIDEST_BAND / 2], lower[PT_WIDEST_BAND / 2]; /* stride 1: the last two rows */
  pt_reg sums[PT_WIDEST_BAND];                                 /* stride 2: over the top row */
} band_writer;

static pt_reg padding(band_writer *w) {
  return pt_asm_shared_constant(&w->a,
                                (uint8_t)w->band->filters->node->conv.pad_value * 0x01010101U);
}

/* Columns are read in order, and the last one moves the pointer down by `rows`. A pointer of 0
 * stands for a row of padding. */
static pt_reg next_byte(band_writer *w, pt_reg pointer, int column, int rows) {
  const pt_band *band = w->band;
  if (!pointer || column < w->first_real || column > w->last_real)
    return padding(w);
  int64_t down = rows * band->input_row_bytes - (column - w->first_real) * band->input_pixel_bytes;
  return pt_asm_load_next(&w->a, PT_LBU, pointer,
                          column < w->last_real ? band->input_pixel_bytes : down);
}

/* What was taken off the weights costs a second dot product. */
static pt_reg add_offset(band_writer *w, pt_reg sum, pt_reg values, int word, int pixel) {
  uint32_t offsets = 0, offset = (uint8_t)pt_weight_offset(w->band->filters);
  for (int lane = 0; lane < WORD; lane++)
    if (taps[w->stride - 1][word][lane] != NO_TAP)
      offsets |= offset << 8 * (lane + pixel);
  if (!offsets)
    return sum;
  return pt_asm_dot(&w->a, sum, w->band->filters->input_type, values,
                    pt_asm_shared_constant(&w->a, offsets));
}

/* With that word of the weights, for the first or the second pixel that `values` serves. */
static pt_reg dot(band_writer *w, pt_reg sum, pt_reg values, int word, int pixel) {
  pt_asm_dot(&w->a, sum, w->band->filters->input_type, values, w->weights[word][pixel]);
  return add_offset(w, sum, values, word, pixel);
}

/* With the top row, into `sum` or, if that is 0, a new register. */
static pt_reg start_sum(band_writer *w, pt_reg sum, pt_reg values, int pixel) {
  if (w->bias)
    return dot(w, pt_asm_copy(&w->a, sum, w->bias), values, 0, pixel);
  pt_mnemonic op = pt_type_is_signed(w->band->filters->input_type) ? PT_DOT : PT_DOT_MIXED;
  return add_offset(w, pt_asm_into(&w->a, sum, op, values, w->weights[0][pixel]), values, 0, pixel);
}

static void store(band_writer *w, int pixel, pt_reg sum) {
  const pt_band *band = w->band;
  int64_t down = band->output_row_bytes - pixel * band->output_pixel_bytes;
  pt_asm_store_next(&w->a, PT_SB, pt_requantize(&w->a, band->requantizer, &w->constants, sum),
                    w->output, pixel + 1 < band->width ? band->output_pixel_bytes : down);
}

/* Word `pair` of a row at stride 1 takes its first half from the word before. */
static void load_word(band_writer *w, pt_reg *row, int pair) {
  if (pair == 0) {
    pt_reg first = next_byte(w, w->input, 0, 1);
    pt_asm_pack_pair(&w->a, row[0], PT_PACK_LOW, first, next_byte(w, w->input, 1, 1));
  } else {
    pt_asm_put(&w->a, (pt_instruction){
                          .op = PT_SRLI, .rd = row[pair], .rs1 = row[pair - 1], .immediate = 16});
  }
  pt_reg third = next_byte(w, w->input, 2 * pair + 2, 1);
  bool has_fourth = 2 * pair + 1 < w->band->width;
  pt_asm_pack_pair(&w->a, row[pair], PT_PACK_HIGH, third,
                   has_fourth ? next_byte(w, w->input, 2 * pair + 3, 1) : 0);
}

static void row_at_stride_1(band_writer *w, bool is_last) {
  for (int pair = 0; 2 * pair < w->band->width; pair++) {
    int pixels = 2 * pair + 1 < w->band->width ? 2 : 1;
    pt_reg sums[2];
    for (int p = 0; p < pixels; p++)
      sums[p] = dot(w, start_sum(w, 0, w->upper[pair], p), w->lower[pair], 1, p);
    if (!is_last) {
      pt_asm_copy(&w->a, w->upper[pair], w->lower[pair]);
      load_word(w, w->lower, pair);
    }
    for (int p = 0; p < pixels; p++)
      store(w, 2 * pair + p, dot(w, sums[p], is_last ? padding(w) : w->lower[pair], 2, p));
  }
}

static void row_at_stride_2(band_writer *w, bool is_last) {
  pt_reg below = is_last ? 0 : w->lower_input;
  pt_reg middle = next_byte(w, w->input, 0, 2), bottom = next_byte(w, below, 0, 2);
  for (int p = 0; p < w->band->width; p++) {
    pt_reg most = pt_asm_register(&w->a), rest = pt_asm_register(&w->a);
    pt_asm_pack_pair(&w->a, most, PT_PACK_LOW, bottom, next_byte(w, below, 2 * p + 1, 2));
    bottom = next_byte(w, below, 2 * p + 2, 2);
    pt_asm_pack_pair(&w->a, most, PT_PACK_HIGH, bottom, middle);
    pt_reg centre = next_byte(w, w->input, 2 * p + 1, 2);
    middle = next_byte(w, w->input, 2 * p + 2, 2);
    pt_asm_pack_pair(&w->a, rest, PT_PACK_LOW, centre, middle);
    store(w, p, dot(w, dot(w, w->sums[p], most, 1, 0), rest, 2, 0));
    if (!is_last)
      start_sum(w, w->sums[p], most, 0);
  }
}

static void top_row_at_stride_1(band_writer *w, bool is_padding) {
  for (int pair = 0; 2 * pair < w->band->width; pair++)
    if (is_padding)
      pt_asm_copy(&w->a, w->upper[pair], padding(w));
    else
      load_word(w, w->upper, pair);
}

static void top_row_at_stride_2(band_writer *w, bool is_padding) {
  if (is_padding) {
    for (int p = 0; p < w->band->width; p++)
      start_sum(w, w->sums[p], padding(w), 0);
    return;
  }
  pt_reg left = next_byte(w, w->input, 0, 1);
  for (int p = 0; p < w->band->width; p++) {
    pt_reg word = pt_asm_register(&w->a);
    pt_asm_pack_pair(&w->a, word, PT_PACK_LOW, left, next_byte(w, w->input, 2 * p + 1, 1));
    left = next_byte(w, w->input, 2 * p + 2, 1);
    pt_asm_pack_pair(&w->a, word, PT_PACK_HIGH, left, 0);
    start_sum(w, w->sums[p], word, 0);
  }
}

static void load_channel(band_writer *w, pt_reg panel_data) {
  for (int i = 0; i < WEIGHT_WORDS; i++) {
    w->weights[i][0] = pt_load_taps(&w->a, w->band->filters, WORD, panel_data);
    if (w->stride == 1 && w->band->width > 1)
      w->weights[i][1] = pt_asm_with(&w->a, PT_SLLI, w->weights[i][0], 8);
  }
  w->bias =
      pt_has_bias(w->band->requantizer) ? pt_asm_load_next(&w->a, PT_LW, panel_data, WORD) : 0;
  w->constants = pt_load_channel(&w->a, w->band->requantizer, panel_data, false);
  for (int p = 0; p < PT_WIDEST_BAND; p++)
    w->sums[p] = pt_asm_register(&w->a);
  for (int pair = 0; pair < PT_WIDEST_BAND / 2; pair++) {
    w->upper[pair] = pt_asm_register(&w->a);
    w->lower[pair] = pt_asm_register(&w->a);
  }
}

/* Says whether there is anything to write, and opens a branch if that is decided at run time. */
static bool begin_if(band_writer *w, pt_band_number condition, pt_reg reg) {
  if (reg)
    pt_asm_if_nonzero(&w->a, reg);
  return reg || condition.known;
}

static void end_if(band_writer *w, pt_reg reg) {
  if (reg)
    pt_asm_end_if(&w->a);
}

static pt_reg run_time(band_writer *w, pt_band_number number) {
  return number.value ? pt_asm_argument_of(&w->a, number.value) : 0;
}

static void walk_down(band_writer *w) {
  const pt_band *band = w->band;
  void (*row)(band_writer *, bool) = w->stride == 1 ? row_at_stride_1 : row_at_stride_2;
  void (*top_row)(band_writer *, bool) = w->stride == 1 ? top_row_at_stride_1 : top_row_at_stride_2;
  pt_reg reads_top = run_time(w, band->reads_top), rows = run_time(w, band->rows);
  pt_reg has_last = run_time(w, band->has_last);
  if (reads_top || !band->reads_top.known)
    top_row(w, true);
  if (begin_if(w, band->reads_top, reads_top))
    top_row(w, false);
  end_if(w, reads_top);
  if (w->stride == 1)
    for (int pair = 0; 2 * pair < band->width; pair++)
      load_word(w, w->lower, pair);
  if (begin_if(w, band->rows, rows)) {
    if (w->stride == 2) {
      w->lower_input = pt_asm_copy(&w->a, 0, w->input);
      pt_asm_advance(&w->a, w->lower_input, band->input_row_bytes);
    }
    if (rows)
      pt_asm_loop(&w->a, rows);
    else
      pt_asm_repeat(&w->a, band->rows.known);
    row(w, false);
    pt_asm_end_loop(&w->a);
  }
  end_if(w, rows);
  if (begin_if(w, band->has_last, has_last))
    row(w, true);
  end_if(w, has_last);
}

static void next_channel(band_writer *w) {
  const pt_band *band = w->band;
  int64_t outputs = band->rows.known + band->has_last.known;
  int64_t inputs = band->reads_top.known + (w->stride == 1 ? 1 + band->rows.known : 2 * outputs);
  pt_asm_advance(&w->a, w->input, 1 - inputs * band->input_row_bytes);
  pt_asm_advance(&w->a, w->output, 1 - outputs * band->output_row_bytes);
}

pt_asm pt_write_band(const pt_band *band) {
  const pt_node *node = band->filters->node;
  band_writer w = {
      .a.ctx = node->output->graph->ctx, .band = band, .stride = (int)node->conv.stride[0]};
  int64_t left = band->column * w.stride - node->conv.pad[1];
  int64_t last = (band->width - 1) * w.stride + 2, beyond = node->input->shape.dims[2] - left;
  w.first_real = left < 0 ? (int)-left : 0;
  w.last_real = (int)(last < beyond ? last : beyond - 1);
  w.input = pt_asm_argument_of(&w.a, band->input);
  w.output = pt_asm_argument_of(&w.a, band->output);
  pt_reg panel_data = pt_asm_argument_of(&w.a, band->panel_data);
  if (band->walks_channels)
    pt_asm_loop(&w.a, pt_asm_argument_of(&w.a, band->channels));
  load_channel(&w, panel_data);
  walk_down(&w);
  if (band->walks_channels) {
    next_channel(&w);
    pt_asm_end_loop(&w.a);
  }
  return w.a;
}
