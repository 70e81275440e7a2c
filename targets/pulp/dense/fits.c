/* How each channel's weights can go into narrow fields: what to take off them first, and how many
 * are then left outside. */
#include "pulp/dense/dense.h"

#include "support/arithmetic.h"

#include <stdlib.h>

enum { BYTE_BITS = 8, NARROWEST = 2 };
/* A value is made of up to four weights, and so lies within this of 0. */
enum { REACH = 512, VALUES = 2 * REACH };

int pt_dense_weight(const pt_dense_layer *layer, int64_t channel, int64_t index) {
  const pt_filters *filters = &layer->filters;
  bool exists = index < pt_filter_size(filters);
  return exists ? (int)pt_filter_weight(filters, channel, index).i : 0;
}

int64_t pt_dense_channel_at(const pt_dense_layer *layer, int64_t turn) {
  int64_t height = layer->grid_height;
  return turn % height * (layer->filters.count / height) + turn / height;
}

int pt_dense_value(const pt_dense_layer *layer, int64_t turn, pt_dense_fit fit, int64_t index) {
  int value = 0;
  for (int up = 0; up <= fit.follows; up++)
    for (int left = 0; left <= fit.is_relative; left++) {
      int64_t channel = pt_dense_channel_at(layer, turn - up - left * layer->grid_height);
      value += (up == left ? 1 : -1) * pt_dense_weight(layer, channel, index);
    }
  return value;
}

static bool is_better(pt_dense_fit fit, pt_dense_fit than) {
  return fit.is_possible && (!than.is_possible || pt_dense_outliers(fit) < pt_dense_outliers(than));
}

/* With the base that leaves the fewest outliers. `less[v]` values are below v - REACH. */
static pt_dense_fit best_fit(const int *less, int bits, pt_dense_fit fit) {
  int total = less[VALUES], span = 1 << bits, minus[VALUES], plus[VALUES];
  for (int v = 0; v < VALUES; v++)
    minus[v] = less[v] + (v >= span ? minus[v - span] : 0);
  for (int v = VALUES - 1; v >= 0; v--)
    plus[v] = v + span < VALUES ? total - less[v + span] + plus[v + span] : 0;
  /* Both lists keep room for what bridges their long gaps. */
  int bridges = (total - 1) / PT_DENSE_LONGEST_GAP;
  pt_dense_fit best = {0};
  for (int base = INT8_MIN; base <= INT8_MAX; base++) {
    int above = plus[base + REACH], below = minus[base + REACH];
    fit.is_possible =
        above + below == 0 || (bits < BYTE_BITS && above + bridges <= PT_DENSE_MOST_PLUS &&
                               below + bridges <= PT_DENSE_MOST_MINUS);
    fit.base = (int8_t)base, fit.plus = (uint8_t)above, fit.minus = (uint8_t)below;
    best = is_better(fit, best) ? fit : best;
  }
  return best;
}

/* Improves on `by_bits` where it can. */
static void fit_channel(const pt_dense_layer *layer, int64_t turn, pt_dense_fit kind,
                        pt_dense_fit *by_bits) {
  int less[VALUES + 1] = {0};
  for (int64_t index = 0; index < 4 * layer->words; index++)
    less[pt_dense_value(layer, turn, kind, index) + REACH + 1]++;
  for (int v = 0; v < VALUES; v++)
    less[v + 1] += less[v];
  for (int bits = NARROWEST; bits <= BYTE_BITS; bits++) {
    pt_dense_fit fit = best_fit(less, bits, kind);
    by_bits[bits] = is_better(fit, by_bits[bits]) ? fit : by_bits[bits];
  }
}

/* False if some channel would not even fit whole bytes. Without a grid, all do. */
static bool fit_channels(const pt_dense_layer *layer) {
  int64_t height = layer->grid_height;
  for (int64_t turn = 0; turn < layer->filters.count; turn++) {
    layer->fits[turn] = (pt_dense_fits){0};
    for (int is_relative = 0; is_relative <= (height > 1 && turn >= height); is_relative++) {
      pt_dense_fit *alone = layer->fits[turn].by_bits[is_relative][0];
      pt_dense_fit *following = layer->fits[turn].by_bits[is_relative][1];
      fit_channel(layer, turn, (pt_dense_fit){.is_relative = is_relative}, alone);
      if (!alone[BYTE_BITS].is_possible)
        return false;
      for (int bits = NARROWEST; bits <= BYTE_BITS; bits++)
        following[bits] = alone[bits];
      if (turn > is_relative * height)
        fit_channel(layer, turn, (pt_dense_fit){.is_relative = is_relative, .follows = true},
                    following);
    }
  }
  return true;
}

/* The size of the values that are left, for a sample of the inputs. */
static int64_t roughness(const pt_dense_layer *layer) {
  enum { SAMPLE = 32 };
  int64_t total = 0, length = 4 * layer->words, height = layer->grid_height;
  for (int64_t turn = 0; turn < layer->filters.count; turn++) {
    int64_t sums[2] = {0};
    pt_dense_fit kind = {.is_relative = height > 1 && turn > height};
    for (int follows = 0; follows < 2; follows++) {
      kind.follows = follows && turn > 0;
      for (int64_t index = 0; index < length; index += pt_ceil_div64(length, SAMPLE))
        sums[follows] += abs(pt_dense_value(layer, turn, kind, index));
    }
    total += pt_min64(sums[0], sums[1]);
  }
  return total;
}

/* A grid costs some arithmetic, so it has to save a good part of a bit. */
static int64_t best_grid_height(pt_dense_layer layer) {
  enum { NARROWEST_GRID = 16, TALLEST_GRID = 64 };
  layer.grid_height = 1;
  int64_t best = 1, least = roughness(&layer) * 3 / 4;
  int64_t tallest = pt_min64(layer.filters.count / NARROWEST_GRID, TALLEST_GRID);
  while (++layer.grid_height <= tallest) {
    int64_t own = layer.filters.count % layer.grid_height ? least : roughness(&layer);
    if (own < least)
      best = layer.grid_height, least = own;
  }
  return best;
}

void pt_dense_find_fits(pt_dense_layer *layer) {
  layer->fits =
      PT_NEW_ARRAY(layer->filters.node->output->graph->ctx, pt_dense_fits, layer->filters.count);
  layer->grid_height = best_grid_height(*layer);
  if (fit_channels(layer))
    return;
  layer->grid_height = 1;
  fit_channels(layer);
}
