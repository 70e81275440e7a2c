/* What the lanes of a band's weights hold. */
#include "pulp/depthwise/band.h"

#include "pulp/depthwise/taps.h"
#include "pulp/excess.h"

#include <string.h>

enum { SIDE = 3, UNUSED = -1, SPARE = -2 };

/* At stride 2 each output has two words, from the two rows that are new to it: the bottom row's
 * three taps with the middle row's first, and the middle row's other two. The first of these is the
 * top row of the next output down. */
static const int taps[2][PT_BAND_WORDS][PT_WORD_BYTES] = {
    {{3, 6, 0, SPARE}, {4, 7, 1, SPARE}, {5, 8, 2, SPARE}},
    {{0, 1, 2, UNUSED}, {6, 7, 8, 3}, {4, 5, SPARE, SPARE}}};
enum { FEWEST_SPARE_LANES = 2 };

int pt_band_tap(const pt_band_format *format, int word, int lane) {
  return taps[format->stride - 1][word][lane];
}

/* SIDE if there is none. */
static int64_t repeated_row(const pt_band_format *format, int64_t channel) {
  return format->repeats_row ? pt_next_excess_row(&format->filters, channel, 0) : SIDE;
}

static bool can_repeat_row(const pt_band_format *format) {
  const pt_filters *filters = &format->filters;
  bool can = format->stride == 1 && pt_can_split_weights(filters);
  for (int64_t channel = 0; can && channel < filters->count; channel++) {
    int64_t row = pt_next_excess_row(filters, channel, 0);
    can = row == SIDE || pt_next_excess_row(filters, channel, row + 1) == SIDE;
  }
  return can;
}

/* The format's requantizer with a short product, if the spare lanes can add each channel's bias. */
static const pt_requantizer *shortest_requantizer(const pt_band_format *format) {
  if (pt_taps_bytes(&format->filters, PT_WORD_BYTES) < PT_WORD_BYTES)
    return format->requantizer;
  const pt_requantizer *shorter =
      pt_with_short_product(format->requantizer, PT_SPARE_LANE_VALUE,
                            FEWEST_SPARE_LANES * INT8_MAX * PT_SPARE_LANE_VALUE);
  for (int64_t channel = 0; shorter && channel < format->filters.count; channel++)
    if (shorter->channels[channel].bias != 0 && repeated_row(format, channel) < SIDE)
      return format->requantizer;
  return shorter ? shorter : format->requantizer;
}

bool pt_choose_band_format(const pt_filters *filters, const pt_requantizer *requantizer,
                           pt_band_format *format) {
  *format = (pt_band_format){.filters = *filters,
                             .requantizer = requantizer,
                             .stride = (int)filters->node->conv.stride[0]};
  format->repeats_row = can_repeat_row(format);
  if (filters->bits > 8 && !format->repeats_row) {
    format->weight_offset = pt_weight_offset(filters);
    if (format->weight_offset == 0 || format->weight_offset != (int8_t)format->weight_offset)
      return false;
  }
  format->requantizer = shortest_requantizer(format);
  return true;
}

int64_t pt_band_channel_bytes(const pt_band_format *format) {
  return PT_BAND_WORDS * pt_taps_bytes(&format->filters, PT_WORD_BYTES) +
         (format->repeats_row ? PT_WORD_BYTES : 0) + pt_pack_channel(format->requantizer, 0, NULL);
}

static void pack_selector(int64_t repeated, uint8_t *selector) {
  static const int lanes[SIDE + 1] = {2, 0, 1, 3}; /* of each row, and the spare one */
  uint32_t next_row = PT_NEXT_ROW_SELECTOR;
  memcpy(selector, &next_row, PT_WORD_BYTES);
  selector[PT_WORD_BYTES - 1] = selector[lanes[repeated]];
}

void pt_band_pack(const pt_band_format *format, int64_t channel, uint8_t *panel_data) {
  const pt_filters *filters = &format->filters;
  const pt_requantizer *requantizer = format->requantizer;
  int64_t repeated = repeated_row(format, channel);
  int64_t bias_left = requantizer->has_short_product
                          ? requantizer->channels[channel].bias / PT_SPARE_LANE_VALUE
                          : 0;
  for (int word = 0; word < PT_BAND_WORDS; word++) {
    for (int lane = 0; lane < PT_WORD_BYTES; lane++) {
      int tap = pt_band_tap(format, word, lane);
      int64_t weight = 0;
      if (tap >= 0 && format->repeats_row) {
        weight = pt_weight_byte(filters, channel, tap);
      } else if (tap >= 0) {
        weight = pt_filter_weight(filters, channel, tap).i - format->weight_offset;
      } else if (tap == SPARE && repeated < SIDE) {
        weight = pt_weight_excess(filters, channel, repeated * SIDE + word);
      } else if (tap == SPARE) {
        weight = pt_clamp64(bias_left, -INT8_MAX, INT8_MAX);
        bias_left -= weight;
      }
      pt_pack_tap(filters, PT_WORD_BYTES, panel_data, lane, weight);
    }
    panel_data += pt_taps_bytes(filters, PT_WORD_BYTES);
  }
  if (format->repeats_row) {
    pack_selector(repeated, panel_data);
    panel_data += PT_WORD_BYTES;
  }
  pt_pack_channel(requantizer, channel, panel_data);
}
