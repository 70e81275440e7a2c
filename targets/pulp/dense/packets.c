/* Cuts each layer into packets, and lays those out as dense.h describes. */
#include "pulp/dense/dense.h"

#include "support/arithmetic.h"

#include <string.h>

enum {
  HALFWORD = 2,
  MOST_PACKET_BYTES = 30 << 10, /* a part's offsets have 16 bits, and so has a copy's length */
  MOST_CORE_CHANNELS = 64,      /* in one packet; each takes a word of the core's scratch */
  MOST_SHORT_WORDS = 64,        /* of a channel: three more of those take about 450 cycles */
  REHEARSALS = 2, /* the second refills lines that the first evicted; more gained nothing */
  REHEARSED_CHANNELS = 2 * PT_DENSE_INTERLEAVED - 1, /* at most */
};

typedef struct {
  pt_context *ctx;
  const pt_dense_format *format;
  int cores;
  int64_t packet_bytes;
  pt_packets *packets;
  PT_LIST(uint8_t) stream;
  int64_t dense_paths; /* a bit for each number of channels that some core multiplies together */

  int layer_index;
  const pt_dense_layer *layer;
} packet_writer;

static void put(packet_writer *w, const void *data, size_t size_bytes) {
  for (size_t i = 0; i < size_bytes; i++)
    PT_PUSH(w->ctx, w->stream, ((const uint8_t *)data)[i]);
}

static void put_byte(packet_writer *w, int64_t value) {
  PT_PUSH(w->ctx, w->stream, (uint8_t)value);
}

/* Past the end of the input, the weights are 0. */
static void put_weight_word(packet_writer *w, int64_t channel, int64_t word) {
  const pt_filters *filters = &w->layer->filters;
  for (int64_t index = word * PT_WORD_BYTES; index < (word + 1) * PT_WORD_BYTES; index++)
    put_byte(w, index < pt_filter_size(filters) ? pt_filter_weight(filters, channel, index).i : 0);
}

static void put_weights(packet_writer *w, int64_t first, int64_t end) {
  for (int together = PT_DENSE_INTERLEAVED; together > 0; together /= 2)
    for (; first + together <= end; first += together)
      for (int64_t word = 0; word < w->layer->head.input_words; word++)
        for (int64_t channel = first; channel < first + together; channel++)
          put_weight_word(w, channel, word);
}

static void put_taps(packet_writer *w, int64_t first, int64_t end) {
  for (; first < end; first += PT_DENSE_INTERLEAVED)
    for (int64_t tap = 0; tap < w->layer->head.input_words; tap++)
      for (int64_t channel = first; channel < first + PT_DENSE_INTERLEAVED; channel++)
        put_byte(w, pt_filter_weight(&w->layer->filters, channel, tap).i);
}

static void put_terms(packet_writer *w, int64_t first, int64_t end) {
  for (int64_t channel = first; channel < end; channel++) {
    const pt_high_product_terms *terms = &w->layer->terms[channel];
    if (!w->format->has_short_biases)
      put(w, &terms->bias, PT_WORD_BYTES);
    if (w->format->shares_scaling)
      continue;
    put(w, &terms->multiplier, PT_WORD_BYTES);
    if (!w->format->shares_last_step && !w->format->derives_offsets)
      put(w, &terms->offset, PT_WORD_BYTES);
  }
}

static bool is_depthwise(const packet_writer *w) { return w->layer->head.tap_bytes != 0; }

/* The fewest channels that a core can take. */
static int least_channels(const packet_writer *w) {
  return is_depthwise(w) ? PT_DENSE_INTERLEAVED : 1;
}

static int64_t channel_bytes(const packet_writer *w) {
  int64_t weight_bytes = w->layer->head.input_words * (is_depthwise(w) ? 1 : PT_WORD_BYTES);
  if (w->format->shares_scaling)
    return weight_bytes + PT_WORD_BYTES;
  if (w->format->shares_last_step)
    return weight_bytes + PT_WORD_BYTES + (w->format->has_short_biases ? HALFWORD : PT_WORD_BYTES);
  return weight_bytes + (w->format->derives_offsets ? 2 : 3) * PT_WORD_BYTES + 1;
}

/* Four channels take nine or ten instructions for a word of the input, and about a cycle of bank
 * conflicts. The fixed costs were chosen by trial, and not measured further. */
static int64_t core_cycles(const packet_writer *w, int64_t channels) {
  enum { PACKET_CYCLES = 60, CHANNEL_CYCLES = 19, OWN_TERMS_CYCLES = 4, WORD_CYCLES = 10 };
  int64_t channel =
      CHANNEL_CYCLES + w->layer->head.input_words * WORD_CYCLES / PT_DENSE_INTERLEAVED;
  if (!w->format->shares_scaling)
    channel += OWN_TERMS_CYCLES;
  return PACKET_CYCLES + channels * channel;
}

/* The code for two channels or one is seldom cached, and a miss waits behind the stream's copies.
 * So where channels are short, a few cores rather take four each. */
static int64_t share_unit(const packet_writer *w, int64_t count) {
  bool is_short = w->layer->head.input_words <= MOST_SHORT_WORDS;
  return is_short && count % PT_DENSE_INTERLEAVED == 0 ? PT_DENSE_INTERLEAVED : least_channels(w);
}

/* Of `count` channels from `first` on. Core 0 also starts the copies, so it never has more than
 * another. */
static void put_packet(packet_writer *w, int64_t first, int64_t count) {
  int64_t start = w->stream.count;
  pt_dense_part *parts = PT_NEW_ARRAY(w->ctx, pt_dense_part, w->cores);
  size_t parts_bytes = sizeof *parts * (size_t)w->cores;
  pt_dense_head head = w->layer->head;
  if (w->format->derives_offsets)
    head.offset = w->layer->offset_seed;
  put(w, &head, sizeof head);
  put(w, parts, parts_bytes);
  int64_t unit = share_unit(w, count), units = count / unit;
  for (int core = 0; core < w->cores; core++) {
    int64_t begin = first + units * core / w->cores * unit;
    int64_t end = first + units * (core + 1) / w->cores * unit;
    parts[core] = (pt_dense_part){.words_at = (uint16_t)(w->stream.count - start),
                                  .first_channel = (uint16_t)begin,
                                  .channels = (uint16_t)(end - begin)};
    if (is_depthwise(w))
      put_taps(w, begin, end);
    else
      put_weights(w, begin, end);
    put_terms(w, begin, end);
    if (!is_depthwise(w))
      w->dense_paths |= (end - begin) % PT_DENSE_INTERLEAVED |
                        (end - begin >= PT_DENSE_INTERLEAVED ? PT_DENSE_INTERLEAVED : 0);
  }
  if (!w->format->shares_last_step || w->format->has_short_biases) {
    int size = w->format->has_short_biases ? HALFWORD : 1;
    for (int core = 0; core < w->cores; core++)
      parts[core].shifts_at =
          (uint16_t)(w->stream.count - start + (parts[core].first_channel - first) * size);
    for (int64_t channel = first; channel < first + count; channel++) {
      const pt_high_product_terms *terms = &w->layer->terms[channel];
      put(w, size == 1 ? &terms->shift : &terms->bias, (size_t)size);
    }
  }
  while (w->stream.count % PT_ALIGNMENT != 0)
    put_byte(w, 0);
  memcpy(w->stream.items + start + sizeof(pt_dense_head), parts, parts_bytes);
  pt_free(w->ctx, parts);

  int64_t most_channels = pt_ceil_div64(units, w->cores) * unit;
  w->packets->scratch_bytes = pt_max64(w->packets->scratch_bytes, most_channels * PT_WORD_BYTES);
  pt_packet packet = {.layer = w->layer_index,
                      .offset = start,
                      .bytes = w->stream.count - start,
                      .cycles = core_cycles(w, most_channels)};
  PT_PUSH(w->ctx, w->packets->list, packet);
}

/* How many channels a packet can give each core that has work, in whole interleaved groups. */
static int64_t channels_per_core(const packet_writer *w) {
  int64_t room_bytes = w->packet_bytes - (int64_t)sizeof(pt_dense_head) -
                       w->cores * (int64_t)sizeof(pt_dense_part) - PT_ALIGNMENT;
  int64_t working_cores = pt_min64(w->cores, w->layer->filters.count / least_channels(w));
  int64_t channels = pt_min64(room_bytes / (working_cores * channel_bytes(w)), MOST_CORE_CHANNELS);
  for (int together = PT_DENSE_INTERLEAVED; together >= least_channels(w); together /= 2)
    if (channels >= together)
      return channels - channels % together;
  return 0;
}

static bool put_layer(packet_writer *w) {
  int64_t per_core = channels_per_core(w), total = w->layer->filters.count;
  if (per_core == 0)
    return false;
  int64_t first = 0;
  /* Nothing hides the copy of the very first packet, so a long layer starts with a small one. */
  if (w->layer_index == 0 && total > per_core * w->cores) {
    first = pt_min64(per_core, PT_DENSE_INTERLEAVED) * w->cores;
    put_packet(w, 0, first);
  }
  for (; first < total; first += per_core * w->cores)
    put_packet(w, first, pt_min64(per_core * w->cores, total - first));
  return true;
}

/* Any bytes do as a rehearsal's weights and terms, so its own head and parts serve. */
static void reserve_rehearsal(packet_writer *w) {
  enum { CHANNEL_BYTES = 4 * PT_WORD_BYTES, CYCLES = 150 };
  int64_t bytes = pt_max64((int64_t)(sizeof(pt_dense_head) + w->cores * sizeof(pt_dense_part)),
                           (int64_t)REHEARSED_CHANNELS * CHANNEL_BYTES);
  PT_PUSH(w->ctx, w->packets->list,
          (pt_packet){.offset = w->stream.count, .bytes = bytes, .cycles = CYCLES});
  for (int64_t byte = 0; byte < bytes; byte++)
    put_byte(w, 0);
  w->packets->scratch_bytes = (int64_t)REHEARSED_CHANNELS * PT_WORD_BYTES;
}

/* The cores share their cache, so the last one does it for all. It leaves out the paths for which
 * the first layer has too few channels. */
static void fill_rehearsal(packet_writer *w, int index, int64_t most_channels) {
  uint8_t *packet = w->stream.items + w->packets->list.items[index].offset;
  bool is_dense = index == 0 || !w->format->has_depthwise;
  pt_dense_head head = {.input_words = 1, .tap_bytes = is_dense ? 0 : PT_WORD_BYTES};
  int64_t channels = is_dense ? w->dense_paths : PT_DENSE_INTERLEAVED;
  while (channels > most_channels)
    channels &= channels - 1;
  pt_dense_part part = {.channels = (uint16_t)channels};
  memcpy(packet, &head, sizeof head);
  memcpy(packet + sizeof head + (w->cores - 1) * sizeof part, &part, sizeof part);
}

static pt_dense_format format_for(const void *const *layers, int count) {
  const pt_dense_layer *first = layers[0];
  pt_dense_format format = {.is_signed = pt_type_is_signed(first->filters.input_type),
                            .shares_scaling = true,
                            .shares_last_step = true,
                            .has_short_biases = true,
                            .derives_offsets = true,
                            .shares_clamp = true,
                            .low = first->head.low,
                            .high = first->head.high};
  for (int i = 0; i < count; i++) {
    const pt_dense_layer *layer = layers[i];
    format.shares_scaling &= layer->shares_scaling;
    format.shares_last_step &= layer->shares_last_step;
    format.has_short_biases &= layer->has_short_biases;
    format.derives_offsets &= layer->offset_seed != 0;
    format.has_below_zero |= layer->head.below_zero != 0;
    format.has_depthwise |= layer->head.tap_bytes != 0;
    format.shares_clamp &= layer->head.low == format.low && layer->head.high == format.high;
  }
  format.has_short_biases &= format.shares_last_step && !format.shares_scaling;
  format.derives_offsets &= !format.shares_last_step;
  return format;
}

const pt_packets *pt_dense_packetize(const pt_machine *machine, const void *const *layers,
                                     int count, int64_t packet_bytes) {
  const pt_dense_layer *first = layers[0];
  pt_context *ctx = first->filters.node->output->graph->ctx;
  pt_dense_format *format = PT_NEW(ctx, pt_dense_format);
  *format = format_for(layers, count);
  pt_packets *packets = PT_NEW(ctx, pt_packets);
  *packets = (pt_packets){.kernel_name = "dense stream", .emit = pt_dense_emit, .detail = format};
  packet_writer w = {.ctx = ctx,
                     .format = format,
                     .cores = machine->cores,
                     .packet_bytes = pt_min64(packet_bytes, MOST_PACKET_BYTES),
                     .packets = packets};
  for (int i = 0; i < REHEARSALS; i++)
    reserve_rehearsal(&w);
  for (; w.layer_index < count; w.layer_index++) {
    w.layer = layers[w.layer_index];
    if (!put_layer(&w))
      return NULL;
  }
  for (int i = 0; i < REHEARSALS; i++)
    fill_rehearsal(&w, i, first->filters.count);
  packets->stream = (pt_bytes){.data = w.stream.items, .size = (size_t)w.stream.count};
  return packets;
}
