/* Fully connected layers on one vector, as a pipeline; see plan/weight_stream/packets.h.
 *
 * Each core has a share of a layer's channels. It first multiplies the input by its *rows*, of a
 * byte for each input, and then finishes its channels from the sums. Either may span packets.
 *
 * In the plain format a row is a channel's weights. But such a layer takes as long as its copies
 * do, so the narrow format spends idle arithmetic on fewer bytes, with the same sums:
 *
 *   value = base + field + ((plus - minus) << bits) + the value of the channel before, if it
 * follows
 *
 * A channel's fields have `bits` bits. They are laid end to end with those of its neighbours, so
 * that the upper bits of a row complete one channel and the lower ones start the next. A second dot
 * product, of the lower bits alone, takes the two apart. The rare weights that a field cannot hold
 * are listed by position, in `plus` and `minus`, once for each 1 << bits that they lie outside.
 *
 * The values are the weights, unless the channels form a *grid*, as the pixels that a decoder makes
 * do, in which neighbours have similar weights. Then they take their turns column by column, and a
 * value is relative to the weight one column to the left, where the share has that.
 *
 * A packet is a pt_dense_head, a pt_dense_part for each core, and then their words and bytes:
 *
 *   words   the share's first channel, if the packet starts the layer;
 *           the rows, a few at a time, interleaved word by word;
 *           for each channel, bias << 8 | base; or, if scalings differ, bias, multiplier and offset
 *   bytes   for each narrow row, the mask of its lower bits, with PT_DENSE_CLOSES;
 *           for each channel, its shift and base if scalings differ; and, if it is narrow,
 *           count << 1 | follows, the gaps of `plus`, count << 3 | bits % 8, the gaps of `minus` */
#ifndef PT_TARGETS_PULP_DENSE_DENSE_H
#define PT_TARGETS_PULP_DENSE_DENSE_H

#include "codegen/kernels/filters.h"
#include "codegen/program/packet_call.h"

enum {
  PT_DENSE_CLOSES = 0x80, /* the row's lower bits are a whole channel */
  PT_DENSE_MOST_PLUS = 127,
  PT_DENSE_MOST_MINUS = 31,
  PT_DENSE_LONGEST_GAP = 255,
};

/* With a = (sum + bias) << up:
 *   value = clamp((high word of a * multiplier + (a < 0) * split + offset) >> shift, low, high) */
typedef struct {
  int32_t bias, multiplier, offset, shift;
} pt_dense_terms;

typedef struct {
  int32_t multiplier, offset; /* with `shift`, where all channels share them */
  int16_t low, high;
  uint16_t words; /* of the input */
  /* From turn to turn the channel grows by `step`. Once past `last`, it falls back by that much. */
  uint16_t step, last;
  uint16_t turns_to_left; /* without a grid, more than there are */
  uint8_t starts_layer, shift, up;
  int8_t split;
} pt_dense_head;

typedef struct {
  uint16_t words_at, bytes_at; /* from the start of the packet */
  uint8_t rows, channels;
} pt_dense_part;

/* What is fixed in the code, and so the same for all layers of a pipeline. */
typedef struct {
  bool is_signed, is_narrow;
  bool shares_scaling; /* within each layer, and the biases have 24 bits */
  bool has_grid, has_split, shares_clamp;
  int32_t low, high;
} pt_dense_format;

/* The most rows that are multiplied at once. What is left goes in halves of that. */
static inline int pt_dense_height(const pt_dense_format *f) { return f->is_narrow ? 2 : 4; }

/* A core's scratch: what it carries from packet to packet, then a sum for each channel. */
typedef struct {
  int32_t input_sum, carry, carry_bits, next_sum, next_channel, previous, output;
  int32_t zero; /* stands for the sums to the left of the share */
} pt_dense_state;

/* How a channel's weights go into fields of some width. */
typedef struct {
  bool is_possible, is_relative, follows;
  int8_t base;
  uint8_t plus, minus;
} pt_dense_fit;

typedef struct {
  pt_dense_fit by_bits[2][2][9]; /* by whether it is relative, and whether it may follow */
} pt_dense_fits;

static inline int pt_dense_outliers(pt_dense_fit fit) { return fit.plus + fit.minus; }

typedef struct {
  pt_filters filters;
  int64_t words; /* of a filter, rounded up */
  pt_dense_head head;
  bool shares_scaling;
  pt_dense_terms *terms; /* by channel */
  int64_t grid_height;   /* 1 for none */
  pt_dense_fits *fits;   /* by turn */
} pt_dense_layer;

typedef PT_LIST(uint8_t) pt_byte_list;

/* A channel of a share. Its list of bytes is empty in the plain format. */
typedef struct {
  int8_t base;
  pt_byte_list bytes;
  int64_t cycles;
} pt_dense_channel;

typedef struct {
  int64_t first; /* a turn */
  int64_t channel_count, row_count;
  pt_dense_channel *channels;
  uint8_t *rows, *masks;
} pt_dense_share;

/* dense.c: NULL unless the layer multiplies one vector of bytes by a matrix of bytes. */
const pt_packetizer *pt_dense_packer(const pt_filters *filters);

/* dense_fits.c: chooses the grid too. */
void pt_dense_find_fits(pt_dense_layer *layer);
int64_t pt_dense_channel_at(const pt_dense_layer *layer, int64_t turn);
/* Past the end of the input, both are 0. */
int pt_dense_weight(const pt_dense_layer *layer, int64_t channel, int64_t index);
/* What the fit's base, fields and outliers must add up to. */
int pt_dense_value(const pt_dense_layer *layer, int64_t turn, pt_dense_fit fit, int64_t index);

/* dense_shares.c */
/* A share for each core, such that they take about the same time. */
pt_dense_share *pt_dense_deal(const pt_dense_layer *layer, const pt_dense_format *f, int cores);
int64_t pt_dense_row_cycles(const pt_dense_layer *layer, const pt_dense_format *f);

/* dense_packets.c: a pt_packetizer's `pack`, of pt_dense_layer. */
const pt_packets *pt_dense_pack(const pt_machine *machine, const void *const *layers, int count,
                                int format, int64_t packet_bytes);

/* dense_block.c */
void pt_dense_emit(pt_builder *b, const pt_packets *packets, const pt_packet_call *call);

#endif
