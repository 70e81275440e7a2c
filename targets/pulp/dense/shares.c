/* Deals a layer's channels to the cores, and chooses the width of each one's fields. */
#include "pulp/dense/dense.h"

#include "support/arithmetic.h"

#include <stdlib.h>

enum { BYTE_BITS = 8, LONGEST_GAP = PT_DENSE_LONGEST_GAP };
enum { OUTLIER_CYCLES = 3, LEADER_CYCLES = 40 /* core 0 starts the copies */ };

static pt_context *context_of(const pt_dense_layer *layer) {
  return layer->filters.node->output->graph->ctx;
}

int64_t pt_dense_row_cycles(const pt_dense_layer *layer, const pt_dense_format *f) {
  return f->is_narrow ? layer->words * 19 / 4 + 14 : layer->words * 5 / 2 + 3;
}

static int64_t channel_cycles(const pt_dense_format *f, pt_dense_fit fit) {
  enum { LIST_CYCLES = 4 };
  return (f->is_narrow ? 30 : 16) + (f->shares_scaling ? 0 : 4) + (f->has_grid ? 7 : 0) +
         OUTLIER_CYCLES * pt_dense_outliers(fit) + LIST_CYCLES * ((fit.plus > 0) + (fit.minus > 0));
}

/* The fewest bytes for the channels up to one, given how many bits its last row has to spare. */
typedef struct {
  int64_t bytes, cycles;
  uint8_t bits, spare_before; /* 0 bits: there is no such way */
} way;

typedef struct {
  const pt_dense_layer *layer;
  const pt_dense_format *f;
  way (*ways)[BYTE_BITS]; /* by channel and spare bits */
} dealer;

static pt_dense_fit fit_of(const dealer *d, int64_t channel, int64_t first, int bits) {
  if (!d->f->is_narrow)
    return (pt_dense_fit){.is_possible = bits == BYTE_BITS};
  int64_t rank = channel - first, height = d->layer->grid_height;
  bool is_relative = height > 1 && rank >= height;
  return d->layer->fits[channel].by_bits[is_relative][rank != (is_relative ? height : 0)][bits];
}

/* A channel takes all spare bits. Unless those are enough, it goes on into a new row. */
static void extend_ways(const dealer *d, int64_t first, int64_t channel) {
  static const way start[BYTE_BITS] = {{.bits = BYTE_BITS}};
  const way *before = channel == first ? start : d->ways[channel - 1];
  way *after = d->ways[channel];
  for (int spare = 0; spare < BYTE_BITS; spare++)
    after[spare] = (way){0};
  for (int spare = 0; spare < BYTE_BITS; spare++)
    for (int bits = spare; before[spare].bits && bits <= BYTE_BITS; bits++) {
      pt_dense_fit fit = fit_of(d, channel, first, bits);
      bool opens = bits > spare;
      way next = {before[spare].bytes + opens * (4 * d->layer->words + 1) + pt_dense_outliers(fit),
                  before[spare].cycles + opens * pt_dense_row_cycles(d->layer, d->f) +
                      channel_cycles(d->f, fit),
                  (uint8_t)bits, (uint8_t)spare};
      way *known = &after[(BYTE_BITS + spare - bits) % BYTE_BITS];
      if (fit.is_possible && (!known->bits || next.bytes < known->bytes))
        *known = next;
    }
}

static int best_spare(const way *ways) {
  int best = -1;
  for (int spare = 0; spare < BYTE_BITS; spare++)
    if (ways[spare].bits && (best < 0 || ways[spare].bytes < ways[best].bytes))
      best = spare;
  return best;
}

static way best_way(const dealer *d, int64_t channel) {
  return d->ways[channel][best_spare(d->ways[channel])];
}

/* Each core takes channels for as long as they fit the time. Returns whether none is left. */
static bool deal_within(const dealer *d, int64_t cycles, pt_dense_share *shares, int cores) {
  int64_t channel = 0;
  for (int core = 0; core < cores; core++) {
    int64_t first = channel;
    for (; channel < d->layer->filters.count; channel++) {
      extend_ways(d, first, channel);
      if (best_way(d, channel).cycles + (core == 0 ? LEADER_CYCLES : 0) > cycles)
        break;
    }
    shares[core] = (pt_dense_share){.first = first, .channel_count = channel - first};
  }
  return channel == d->layer->filters.count;
}

/* `counts[side]` says how often each position is listed. Where a gap is too long for a byte, a
 * position goes on both lists. Returns whether one did. */
static bool bridge_gap(int *const counts[2], int64_t length) {
  for (int side = 0; side < 2; side++)
    for (int64_t index = 0, last = 0; index < length; index++) {
      if (counts[side][index] && index - last > LONGEST_GAP) {
        int64_t bridge = (last / LONGEST_GAP + 1) * LONGEST_GAP;
        counts[0][bridge]++, counts[1][bridge]++;
        return true;
      }
      last = counts[side][index] ? index : last;
    }
  return false;
}

static void put_list(pt_context *ctx, pt_byte_list *bytes, const int *counts, int64_t length,
                     int count_shift, int low_bits) {
  int head = bytes->count;
  PT_PUSH(ctx, *bytes, 0);
  for (int64_t index = 0, last = 0; index < length; index++)
    for (int i = 0; i < counts[index]; i++, last = index)
      PT_PUSH(ctx, *bytes, (uint8_t)(index - last));
  bytes->items[head] = (uint8_t)((bytes->count - head - 1) << count_shift | low_bits);
}

/* Returns the lists, and leaves the fields in `fields`. */
static pt_byte_list split_values(const pt_dense_layer *layer, int64_t channel, pt_dense_fit fit,
                                 int bits, uint8_t *fields) {
  pt_context *ctx = context_of(layer);
  int64_t length = 4 * layer->words;
  int *plus = PT_NEW_ARRAY(ctx, int, 2 * length), *minus = plus + length;
  for (int64_t index = 0; index < length; index++) {
    int value = pt_dense_value(layer, channel, fit, index) - fit.base;
    int outside = (int)pt_floor_div64(value, 1 << bits);
    fields[index] = (uint8_t)(value - outside * (1 << bits));
    (outside > 0 ? plus : minus)[index] = abs(outside);
  }
  while (bridge_gap((int *[]){plus, minus}, length)) {
  }
  pt_byte_list bytes = {0};
  put_list(ctx, &bytes, plus, length, 1, fit.follows);
  put_list(ctx, &bytes, minus, length, 3, bits % BYTE_BITS);
  pt_free(ctx, plus);
  return bytes;
}

/* The fields' lowest bits take those that the last row has to spare, and the others open a row. */
static void put_fields(pt_dense_share *share, int64_t length, const uint8_t *fields, way w) {
  if (w.spare_before) {
    uint8_t *row = share->rows + (share->row_count - 1) * length;
    for (int64_t index = 0; index < length; index++)
      row[index] |= fields[index] & share->masks[share->row_count - 1];
  }
  if (w.bits == w.spare_before) {
    share->masks[share->row_count - 1] |= PT_DENSE_CLOSES;
    return;
  }
  int spare = BYTE_BITS + w.spare_before - w.bits;
  uint8_t *row = share->rows + share->row_count * length;
  share->masks[share->row_count++] = (uint8_t)((1 << spare) - 1);
  for (int64_t index = 0; index < length; index++)
    row[index] = (uint8_t)(fields[index] >> w.spare_before << spare);
}

static void fill_share(const dealer *d, pt_dense_share *share) {
  pt_context *ctx = context_of(d->layer);
  int64_t count = share->channel_count, length = 4 * d->layer->words;
  way *path = PT_NEW_ARRAY(ctx, way, count);
  int spare = count ? best_spare(d->ways[share->first + count - 1]) : 0;
  for (int64_t i = count - 1; i >= 0; spare = path[i--].spare_before)
    path[i] = d->ways[share->first + i][spare];
  share->channels = PT_NEW_ARRAY(ctx, pt_dense_channel, count);
  share->rows = PT_NEW_ARRAY(ctx, uint8_t, count *length);
  share->masks = PT_NEW_ARRAY(ctx, uint8_t, count);
  uint8_t *fields = PT_NEW_ARRAY(ctx, uint8_t, length);
  for (int64_t i = 0; i < count; i++) {
    int64_t channel = share->first + i;
    pt_dense_fit fit = fit_of(d, channel, share->first, path[i].bits);
    share->channels[i] = (pt_dense_channel){.base = fit.base, .cycles = channel_cycles(d->f, fit)};
    if (d->f->is_narrow)
      share->channels[i].bytes = split_values(d->layer, channel, fit, path[i].bits, fields);
    else
      for (int64_t index = 0; index < length; index++)
        fields[index] = (uint8_t)pt_dense_weight(d->layer, channel, index);
    put_fields(share, length, fields, path[i]);
  }
  pt_free(ctx, fields);
  pt_free(ctx, path);
}

pt_dense_share *pt_dense_deal(const pt_dense_layer *layer, const pt_dense_format *f, int cores) {
  pt_context *ctx = context_of(layer);
  dealer d = {layer, f, pt_alloc(ctx, (size_t)layer->filters.count, sizeof *d.ways)};
  pt_dense_share *shares = PT_NEW_ARRAY(ctx, pt_dense_share, cores);
  int64_t too_few = 0, enough = pt_dense_row_cycles(layer, f);
  for (; !deal_within(&d, enough, shares, cores); enough *= 2)
    too_few = enough;
  while (enough - too_few > 1 + enough / 512) {
    int64_t middle = (too_few + enough) / 2;
    *(deal_within(&d, middle, shares, cores) ? &enough : &too_few) = middle;
  }
  deal_within(&d, enough, shares, cores);
  for (int core = 0; core < cores; core++)
    fill_share(&d, &shares[core]);
  pt_free(ctx, d.ways);
  return shares;
}
