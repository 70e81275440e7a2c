/* A convolution's constant weights, as the packers of all targets read them. */
#ifndef PT_CODEGEN_KERNELS_FILTERS_H
#define PT_CODEGEN_KERNELS_FILTERS_H

#include "target/kernel.h"

typedef struct {
  const pt_node *node;
  int64_t count;         /* output channels */
  int64_t height, width; /* taps */
  int64_t depth;         /* input channels that one filter reads */
  /* 32 for f32. Otherwise the least of 2, 4, 8 and 16 signed bits that hold every weight, or 1 if
   * all of them are -1 or +1. */
  int bits;
  pt_type input_type; /* i8, u8, i16 or f32: a sub-byte input is widened to one of these */
  bool is_depthwise;  /* each input channel has one filter, which reads no other */
  const void *data;
} pt_filters;

/* False unless the node is a convolution with constant weights, of types that the skeletons take.
 */
bool pt_filters_of(const pt_node *node, pt_filters *filters);

static inline int64_t pt_group_filters(const pt_filters *filters) {
  return filters->count / filters->node->conv.groups;
}

static inline int64_t pt_filter_size(const pt_filters *filters) {
  return filters->height * filters->width * filters->depth;
}

/* Element `index` of a filter, in the order row, column, input channel. */
pt_scalar pt_filter_weight(const pt_filters *filters, int64_t filter, int64_t index);

/* Sets `bits` bits of a zeroed array, from bit `position` on, to the low ones of `value`. */
void pt_pack_bits(uint8_t *bytes, int64_t position, int bits, int64_t value);
/* The same for a weight of as many bits as pt_filters counts: one bit is a sign, and 32 a float. */
void pt_pack_weight(uint8_t *bytes, int64_t position, int bits, pt_scalar weight);

#endif
