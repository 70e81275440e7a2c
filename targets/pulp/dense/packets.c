/* Cuts the cores' shares of each layer into packets, and lays those out as dense.h describes. */
#include "pulp/dense/dense.h"

#include "support/arithmetic.h"

#include <string.h>

enum { WORD = 4, MOST_CORES = 16, MOST_PACKET_BYTES = 30 << 10, CALL_CYCLES = 60 };

/* What a core does with one packet. */
typedef struct {
  pt_interval rows, channels;
} slice;

typedef struct {
  pt_context *ctx;
  const pt_dense_format *f;
  int cores;
  int64_t packet_bytes;
  pt_packets *packets;
  pt_byte_list stream;

  int index; /* of the layer at hand */
  const pt_dense_layer *layer;
  const pt_dense_share *shares;
  slice slices[MOST_CORES];
} writer;

static int64_t length_of(pt_interval interval) { return interval.end - interval.begin; }

static void put(writer *w, const void *data, size_t size_bytes) {
  for (size_t i = 0; i < size_bytes; i++)
    PT_PUSH(w->ctx, w->stream, ((const uint8_t *)data)[i]);
}

static void put_word(writer *w, uint32_t word) { put(w, &word, sizeof word); }

static int64_t channel_of(const writer *w, const pt_dense_share *share, int64_t rank) {
  return w->f->has_grid ? pt_dense_channel_at(w->layer, share->first + rank) : share->first + rank;
}

static void put_words(writer *w, const pt_dense_share *share, slice s) {
  int64_t words = w->layer->words, row = s.rows.begin;
  for (int height = pt_dense_height(w->f); height > 0; height /= 2)
    for (; row + height <= s.rows.end; row += height)
      for (int64_t i = 0; i < words * height; i++)
        put(w, share->rows + ((row + i % height) * words + i / height) * WORD, WORD);
  for (int64_t c = s.channels.begin; c < s.channels.end; c++) {
    const pt_dense_terms *terms = &w->layer->terms[channel_of(w, share, c)];
    if (w->f->shares_scaling)
      put_word(w, (uint32_t)terms->bias << 8 | (uint8_t)share->channels[c].base);
    else
      put(w, (int32_t[]){terms->bias, terms->multiplier, terms->offset}, 3 * WORD);
  }
}

static void put_bytes(writer *w, const pt_dense_share *share, slice s) {
  if (w->f->is_narrow)
    put(w, share->masks + s.rows.begin, (size_t)length_of(s.rows));
  for (int64_t c = s.channels.begin; c < s.channels.end; c++) {
    const pt_dense_channel *channel = &share->channels[c];
    if (!w->f->shares_scaling)
      put(w, (uint8_t[]){w->layer->terms[channel_of(w, share, c)].shift, channel->base},
          1 + w->f->is_narrow);
    put(w, channel->bytes.items, (size_t)channel->bytes.count);
  }
}

static int64_t slice_cycles(const writer *w, int core, bool starts_layer) {
  slice s = w->slices[core];
  int64_t cycles = CALL_CYCLES + length_of(s.rows) * pt_dense_row_cycles(w->layer, w->f);
  for (int64_t c = s.channels.begin; c < s.channels.end; c++)
    cycles += w->shares[core].channels[c].cycles;
  return cycles + (starts_layer && w->f->is_narrow ? 2 * w->layer->words : 0);
}

static void put_packet(writer *w, bool starts_layer) {
  pt_packet packet = {.layer = w->index, .offset = w->stream.count};
  pt_dense_head head = w->layer->head;
  pt_dense_part parts[MOST_CORES] = {0};
  head.starts_layer = starts_layer;
  put(w, &head, sizeof head);
  put(w, parts, (size_t)pt_round_up64((int64_t)sizeof *parts * w->cores, WORD));
  for (int core = 0; core < w->cores; core++) {
    slice s = w->slices[core];
    parts[core] = (pt_dense_part){.words_at = w->stream.count - packet.offset,
                                  .rows = length_of(s.rows),
                                  .channels = length_of(s.channels)};
    if (starts_layer)
      put_word(w, channel_of(w, &w->shares[core], 0));
    put_words(w, &w->shares[core], s);
    packet.cycles = pt_max64(packet.cycles, slice_cycles(w, core, starts_layer));
  }
  for (int core = 0; core < w->cores; core++) {
    parts[core].bytes_at = w->stream.count - packet.offset;
    put_bytes(w, &w->shares[core], w->slices[core]);
  }
  /* At least one byte, since the code reads one ahead. */
  put(w, &(uint32_t){0}, WORD - w->stream.count % WORD);
  memcpy(w->stream.items + packet.offset + sizeof head, parts, sizeof *parts * w->cores);
  packet.bytes = w->stream.count - packet.offset;
  PT_PUSH(w->ctx, w->packets->list, packet);
}

/* Code that is not cached waits behind all copies so far, and a cache that picks its victims at
 * random takes a few rounds to settle. So the pipeline starts with some tiny packets that take
 * every branch. They write one output, which the layer writes again. */
static void put_rehearsals(writer *w, const pt_dense_layer *first) {
  enum { ROUNDS = 3, MOST_ROWS = 8, MOST_WORDS = 2 };
  uint8_t zeros[MOST_ROWS * MOST_WORDS * WORD] = {0}, lists[] = {1 << 1, 0, 1 << 3, 0};
  pt_dense_channel channel = {.bytes = {lists, w->f->is_narrow ? PT_COUNT(lists) : 0, 0}};
  pt_dense_share shares[MOST_CORES];
  for (int core = 0; core < w->cores; core++)
    shares[core] = (pt_dense_share){.channels = &channel, .rows = zeros, .masks = zeros};
  pt_dense_layer layer = *first;
  layer.head.words = layer.words = pt_min64(layer.words, MOST_WORDS);
  writer tiny = *w;
  tiny.layer = &layer, tiny.shares = shares;
  tiny.slices[0] = (slice){{0, 2 * pt_dense_height(w->f) - 1}, {0, 1}};
  for (int round = 0; round < ROUNDS; round++)
    put_packet(&tiny, true);
  w->stream = tiny.stream;
  w->packets->scratch_bytes = (int64_t)sizeof(pt_dense_state) + MOST_ROWS * WORD;
}

static int64_t channel_bytes(const writer *w, const pt_dense_channel *channel) {
  return (w->f->shares_scaling ? WORD : 3 * WORD + 2) + channel->bytes.count;
}

/* Moves each slice on: by `rows` and then, once no core has rows left, by the channels that fit. So
 * the cores have equal work in all but a layer's last packet. Returns whether there is any. */
static bool next_slices(writer *w, int64_t rows, int64_t room_bytes) {
  bool has_rows_left = false, has_work = false;
  for (int core = 0; core < w->cores; core++) {
    pt_interval *own = &w->slices[core].rows;
    *own = (pt_interval){own->end, pt_min64(own->end + rows, w->shares[core].row_count)};
    has_rows_left |= own->end < w->shares[core].row_count;
    has_work |= length_of(*own) > 0;
    room_bytes -= length_of(*own) * (w->layer->words * WORD + 1);
    w->slices[core].channels.begin = w->slices[core].channels.end;
  }
  for (int taken = 0; taken < UINT8_MAX && !has_rows_left; taken++)
    for (int core = 0; core < w->cores; core++) {
      pt_interval *own = &w->slices[core].channels;
      if (own->end == w->shares[core].channel_count)
        continue;
      room_bytes -= channel_bytes(w, &w->shares[core].channels[own->end]);
      if (room_bytes < 0)
        return has_work;
      own->end++;
      has_work = true;
    }
  return has_work;
}

static bool put_layer(writer *w) {
  int64_t room_bytes = w->packet_bytes - (int64_t)sizeof(pt_dense_head) - 2 * WORD -
                       w->cores * (int64_t)(sizeof(pt_dense_part) + WORD);
  int64_t working = pt_min64(w->cores, w->layer->filters.count);
  int64_t rows = pt_min64(room_bytes / (working * (w->layer->words * WORD + 1)), UINT8_MAX);
  if (rows < 1)
    return false;
  int height = pt_dense_height(w->f);
  while (height > rows)
    height /= 2;
  rows -= rows % height;
  memset(w->slices, 0, sizeof w->slices);
  /* Nothing hides the copy of the very first rows, so a long layer starts with few. */
  int64_t next_rows = w->index == 0 && w->shares->row_count > rows ? height : rows;
  for (bool starts_layer = true; next_slices(w, next_rows, room_bytes); starts_layer = false) {
    put_packet(w, starts_layer);
    next_rows = rows;
  }
  bool is_done = true;
  for (int core = 0; core < w->cores; core++) {
    int64_t channels = w->shares[core].channel_count;
    is_done &= w->slices[core].channels.end == channels;
    w->packets->scratch_bytes =
        pt_max64(w->packets->scratch_bytes, (int64_t)sizeof(pt_dense_state) + channels * WORD);
  }
  return is_done;
}

static pt_dense_format format_for(const void *const *layers, int count, bool is_narrow) {
  const pt_dense_layer *first = layers[0];
  pt_dense_format f = {.is_signed = pt_type_is_signed(first->filters.input_type),
                       .is_narrow = is_narrow,
                       .shares_scaling = true,
                       .shares_clamp = true,
                       .low = first->head.low,
                       .high = first->head.high};
  for (int i = 0; i < count; i++) {
    const pt_dense_layer *layer = layers[i];
    f.shares_scaling &= layer->shares_scaling;
    f.has_grid |= is_narrow && layer->grid_height > 1;
    f.has_split |= layer->head.split != 0;
    f.shares_clamp &= layer->head.low == f.low && layer->head.high == f.high;
  }
  return f;
}

const pt_packets *pt_dense_pack(const pt_machine *machine, const void *const *layers, int count,
                                int format, int64_t packet_bytes) {
  const pt_dense_layer *first = layers[0];
  pt_context *ctx = first->filters.node->output->graph->ctx;
  pt_dense_format f = format_for(layers, count, format == 1);
  pt_packets *packets = PT_NEW(ctx, pt_packets);
  *packets = (pt_packets){.kernel_name = f.is_narrow ? "narrow dense pipeline" : "dense pipeline",
                          .emit = pt_dense_emit,
                          .detail = pt_copy(ctx, &f, sizeof f)};
  assert(machine->cores <= MOST_CORES);
  writer w = {.ctx = ctx,
              .f = &f,
              .cores = machine->cores,
              .packet_bytes = pt_min64(packet_bytes, MOST_PACKET_BYTES),
              .packets = packets};
  put_rehearsals(&w, first);
  for (; w.index < count; w.index++) {
    w.layer = layers[w.index];
    w.shares = pt_dense_deal(w.layer, &f, w.cores);
    if (!put_layer(&w))
      return NULL;
  }
  packets->stream = (pt_bytes){w.stream.items, (size_t)w.stream.count};
  return packets;
}
