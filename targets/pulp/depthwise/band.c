#include "pulp/depthwise/band.h"

#include "pulp/depthwise/taps.h"

enum { BYTE_BITS = 8 };

typedef struct {
  pt_asm a;
  const pt_band *band;
  const pt_band_format *format;
  int first_real, last_real; /* of the band's input columns */
  pt_reg input, output;
  pt_reg weights[PT_BAND_WORDS], bias;
  pt_channel_registers constants;

  /* Stride 1. */
  pt_reg columns[PT_WIDEST_BAND + 2], selector;
  pt_reg padded_column; /* if it differs between channels */

  /* Stride 2. */
  pt_reg lower_input, sums[PT_WIDEST_BAND]; /* over the top row */
  pt_reg with_spare_lanes;                  /* if they matter */
} band_writer;

static bool is_real(const band_writer *w, int column) {
  return column >= w->first_real && column <= w->last_real;
}

static bool adds_bias_in_spare_lanes(const band_writer *w) {
  return w->format->requantizer->has_short_product;
}

static uint32_t padding_word(const band_writer *w) {
  uint32_t word = pt_in_each_byte(w->format->filters.node->conv.pad_value);
  if (w->format->stride == 1 && adds_bias_in_spare_lanes(w))
    word = word >> BYTE_BITS | (uint32_t)PT_SPARE_LANE_VALUE << (PT_WORD_BYTES - 1) * BYTE_BITS;
  return word;
}

static pt_reg padding(band_writer *w) {
  return w->padded_column ? w->padded_column : pt_asm_shared_constant(&w->a, padding_word(w));
}

/* Columns are read in order, and the last one moves the pointer down by `rows`, if any. A pointer
 * of 0 stands for a row of padding. */
static pt_reg next_byte(band_writer *w, pt_reg pointer, int column, int rows) {
  const pt_band *band = w->band;
  if (!pointer || !is_real(w, column))
    return padding(w);
  int64_t down = rows * band->input_row_bytes - (column - w->first_real) * band->input_pixel_bytes;
  bool goes_down = column == w->last_real && rows > 0;
  return pt_asm_load_next(&w->a, PT_LBU, pointer, goes_down ? down : band->input_pixel_bytes);
}

/* What was taken off the weights costs a second dot product. */
static pt_reg add_offset(band_writer *w, pt_reg sum, pt_reg values, int word) {
  uint32_t offsets = 0, offset = (uint8_t)w->format->weight_offset;
  for (int lane = 0; lane < PT_WORD_BYTES; lane++)
    if (pt_band_tap(w->format, word, lane) >= 0)
      offsets |= offset << BYTE_BITS * lane;
  if (!offsets)
    return sum;
  return pt_asm_dot(&w->a, sum, w->format->filters.input_type, values,
                    pt_asm_shared_constant(&w->a, offsets));
}

/* With that word of the weights. */
static pt_reg dot(band_writer *w, pt_reg sum, pt_reg values, int word) {
  pt_asm_dot(&w->a, sum, w->format->filters.input_type, values, w->weights[word]);
  return add_offset(w, sum, values, word);
}

/* With the first word, into `sum` or, if that is 0, a new register. */
static pt_reg start_sum(band_writer *w, pt_reg sum, pt_reg values) {
  if (w->bias)
    return dot(w, pt_asm_copy(&w->a, sum, w->bias), values, 0);
  pt_mnemonic op = pt_type_is_signed(w->format->filters.input_type) ? PT_DOT : PT_DOT_MIXED;
  return add_offset(w, pt_asm_into(&w->a, sum, op, values, w->weights[0]), values, 0);
}

static void store(band_writer *w, int pixel, pt_reg sum) {
  const pt_band *band = w->band;
  int64_t down = band->output_row_bytes - pixel * band->output_pixel_bytes;
  pt_asm_store_next(&w->a, PT_SB, pt_requantize(&w->a, w->format->requantizer, &w->constants, sum),
                    w->output, pixel + 1 < band->width ? band->output_pixel_bytes : down);
}

static pt_reg column_word(band_writer *w, int column) {
  return is_real(w, column) ? w->columns[column] : padding(w);
}

static void row_at_stride_1(band_writer *w, bool is_last) {
  for (int column = 0; column < w->band->width + 2; column++) {
    if (is_real(w, column))
      pt_asm_into(&w->a, w->columns[column], PT_V_SHUFFLE2,
                  next_byte(w, is_last ? 0 : w->input, column, 1), w->selector);
    if (column < 2)
      continue;
    pt_reg sum = start_sum(w, 0, column_word(w, column - 2));
    dot(w, sum, column_word(w, column - 1), 1);
    store(w, column - 2, dot(w, sum, column_word(w, column), 2));
  }
}

/* Unlike pt_asm_pack_pair, this keeps the upper half. */
static void set_low_half(band_writer *w, pt_reg word, pt_reg first, pt_reg second) {
  pt_asm_into(&w->a, word, PT_PACK_LOW, second, first);
}

static void row_at_stride_2(band_writer *w, bool is_last) {
  pt_reg below = is_last ? 0 : w->lower_input;
  pt_reg middle = next_byte(w, w->input, 0, 2), bottom = next_byte(w, below, 0, 2);
  for (int p = 0; p < w->band->width; p++) {
    pt_reg most =
        pt_asm_pack_pair(&w->a, 0, PT_PACK_LOW, bottom, next_byte(w, below, 2 * p + 1, 2));
    bottom = next_byte(w, below, 2 * p + 2, 2);
    pt_asm_pack_pair(&w->a, most, PT_PACK_HIGH, bottom, middle);
    pt_reg centre = next_byte(w, w->input, 2 * p + 1, 2), rest = w->with_spare_lanes;
    middle = next_byte(w, w->input, 2 * p + 2, 2);
    if (rest)
      set_low_half(w, rest, centre, middle);
    else
      rest = pt_asm_pack_pair(&w->a, 0, PT_PACK_LOW, centre, middle);
    store(w, p, dot(w, dot(w, w->sums[p], most, 1), rest, 2));
    if (!is_last)
      start_sum(w, w->sums[p], most);
  }
}

/* Loads the two rows above the first bottom row. Where only `reads_top` tells whether the upper is
 * padding, the lower is then read twice, and the padding put in afterwards. */
static void begin_at_stride_1(band_writer *w, pt_reg reads_top) {
  const pt_band *band = w->band;
  pt_reg top = reads_top || band->reads_top.known ? pt_asm_copy(&w->a, 0, w->input) : 0;
  if (reads_top)
    pt_asm_into(&w->a, w->input, PT_MAC, reads_top, pt_asm_constant(&w->a, band->input_row_bytes));
  else if (top)
    pt_asm_advance(&w->a, w->input, band->input_row_bytes);
  for (int column = w->first_real; column <= w->last_real; column++) {
    pt_reg upper = next_byte(w, top, column, 0), lower = next_byte(w, w->input, column, 1);
    if (adds_bias_in_spare_lanes(w))
      set_low_half(w, w->columns[column], upper, lower);
    else
      pt_asm_pack_pair(&w->a, w->columns[column], PT_PACK_LOW, upper, lower);
  }
  if (!reads_top)
    return;
  pt_asm_if_nonzero(&w->a, pt_asm_with(&w->a, PT_XORI, reads_top, 1));
  pt_reg pad = pt_asm_constant(&w->a, w->format->filters.node->conv.pad_value);
  for (int column = w->first_real; column <= w->last_real; column++)
    pt_asm_insert(&w->a, w->columns[column], pad, 0, BYTE_BITS);
  pt_asm_end_if(&w->a);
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

static void begin_at_stride_2(band_writer *w, pt_reg reads_top) {
  if (reads_top || !w->band->reads_top.known)
    for (int p = 0; p < w->band->width; p++)
      start_sum(w, w->sums[p], padding(w));
  if (!begin_if(w, w->band->reads_top, reads_top))
    return;
  pt_reg left = next_byte(w, w->input, 0, 1);
  for (int p = 0; p < w->band->width; p++) {
    pt_reg word =
        pt_asm_pack_pair(&w->a, 0, PT_PACK_LOW, left, next_byte(w, w->input, 2 * p + 1, 1));
    left = next_byte(w, w->input, 2 * p + 2, 1);
    pt_asm_pack_pair(&w->a, word, PT_PACK_HIGH, left, 0);
    start_sum(w, w->sums[p], word);
  }
  end_if(w, reads_top);
}

static void fill_spare_lanes(band_writer *w) {
  if (!adds_bias_in_spare_lanes(w))
    return;
  if (w->format->stride == 2) {
    w->with_spare_lanes = pt_asm_constant(&w->a, pt_in_each_byte(PT_SPARE_LANE_VALUE));
    return;
  }
  pt_reg word = pt_asm_constant(&w->a, padding_word(w));
  for (int column = w->first_real; column <= w->last_real; column++)
    pt_asm_copy(&w->a, w->columns[column], word);
  if (w->format->repeats_row)
    w->padded_column = pt_asm_into(&w->a, word, PT_V_SHUFFLE2, word, w->selector);
}

static void load_channel(band_writer *w, pt_reg panel_data) {
  const pt_band_format *format = w->format;
  for (int i = 0; i < PT_BAND_WORDS; i++)
    w->weights[i] = pt_load_taps(&w->a, &format->filters, PT_WORD_BYTES, panel_data);
  if (format->repeats_row)
    w->selector = pt_asm_load_next(&w->a, PT_LW, panel_data, PT_WORD_BYTES);
  else if (format->stride == 1)
    w->selector = pt_asm_shared_constant(&w->a, PT_NEXT_ROW_SELECTOR);
  w->bias = pt_has_bias(format->requantizer)
                ? pt_asm_load_next(&w->a, PT_LW, panel_data, PT_WORD_BYTES)
                : 0;
  w->constants = pt_load_channel(&w->a, format->requantizer, panel_data, false);
}

static pt_reg run_time(band_writer *w, pt_band_number number) {
  return number.value ? pt_asm_argument_of(&w->a, number.value) : 0;
}

static void walk_down(band_writer *w) {
  const pt_band *band = w->band;
  bool is_strided = w->format->stride == 2;
  void (*row)(band_writer *, bool) = is_strided ? row_at_stride_2 : row_at_stride_1;
  pt_reg reads_top = run_time(w, band->reads_top), rows = run_time(w, band->rows);
  pt_reg has_last = run_time(w, band->has_last);
  if (is_strided)
    begin_at_stride_2(w, reads_top);
  else
    begin_at_stride_1(w, reads_top);
  if (begin_if(w, band->rows, rows)) {
    if (is_strided) {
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
  int64_t inputs =
      band->reads_top.known + (w->format->stride == 1 ? 1 + band->rows.known : 2 * outputs);
  pt_asm_advance(&w->a, w->input, 1 - inputs * band->input_row_bytes);
  pt_asm_advance(&w->a, w->output, 1 - outputs * band->output_row_bytes);
}

pt_asm pt_write_band(const pt_band *band) {
  const pt_band_format *format = band->format;
  const pt_node *node = format->filters.node;
  band_writer w = {.a.ctx = node->output->graph->ctx, .band = band, .format = format};
  int64_t left = band->column * format->stride - node->conv.pad[1];
  int64_t last = (band->width - 1) * format->stride + 2, beyond = node->input->shape.dims[2] - left;
  w.first_real = left < 0 ? (int)-left : 0;
  w.last_real = (int)(last < beyond ? last : beyond - 1);
  w.input = pt_asm_argument_of(&w.a, band->input);
  w.output = pt_asm_argument_of(&w.a, band->output);
  pt_reg panel_data = pt_asm_argument_of(&w.a, band->panel_data);
  for (int i = 0; i < PT_COUNT(w.columns); i++)
    w.columns[i] = pt_asm_register(&w.a);
  for (int i = 0; i < PT_COUNT(w.sums); i++)
    w.sums[i] = pt_asm_register(&w.a);
  /* A channel that repeats a row writes over the spare lanes. */
  if (!format->repeats_row)
    fill_spare_lanes(&w);
  if (band->walks_channels)
    pt_asm_loop(&w.a, pt_asm_argument_of(&w.a, band->channels));
  load_channel(&w, panel_data);
  if (format->repeats_row)
    fill_spare_lanes(&w);
  walk_down(&w);
  if (band->walks_channels) {
    next_channel(&w);
    pt_asm_end_loop(&w.a);
  }
  return w.a;
}
