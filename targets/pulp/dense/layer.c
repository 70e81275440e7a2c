/* Which layers can join a dense pipeline, and their requantization there. */
#include "pulp/dense/dense.h"

#include "requantize/scaling.h"
#include "support/arithmetic.h"

#include <stdlib.h>

enum { LONGEST_INPUT = 8192, MOST_CHANNELS = UINT16_MAX, SHORT_BIAS = 1 << 23 };

/* The high word of a product drops 32 bits, where a scaling drops 31. To round, one more is kept
 * and goes with the last shift. */
static bool convert_terms(const pt_scaling *scaling, const pt_expr *sum, const pt_terms *from,
                          pt_dense_terms *to) {
  enum { ROUNDING_LIMIT = 1 << 29 };
  int64_t bias = from->at[PT_TERM_MULTIPLIER] || scaling->is_split ? from->at[PT_TERM_BIAS] : 0;
  int64_t offset = from->at[PT_TERM_OFFSET];
  if (scaling->rounds &&
      (llabs(sum->first + bias) >= ROUNDING_LIMIT || llabs(sum->last + bias) >= ROUNDING_LIMIT ||
       llabs(offset) >= ROUNDING_LIMIT / 2))
    return false;
  *to = (pt_dense_terms){(int32_t)bias, from->at[PT_TERM_MULTIPLIER],
                         (int32_t)(scaling->rounds ? 2 * offset + 1 : offset),
                         from->at[PT_TERM_SHIFT] + scaling->rounds};
  return true;
}

static bool shares_scaling(const pt_dense_terms *terms, int64_t count) {
  for (int64_t c = 0; c < count; c++)
    if (terms[c].multiplier != terms->multiplier || terms[c].offset != terms->offset ||
        terms[c].shift != terms->shift || abs(terms[c].bias) >= SHORT_BIAS)
      return false;
  return true;
}

static const void *study(const pt_node *node) {
  pt_context *ctx = node->output->graph->ctx;
  const pt_scaling *scaling = pt_scaling_of(node);
  if (!scaling || scaling->part != node->value)
    return NULL;
  pt_dense_layer *layer = PT_NEW(ctx, pt_dense_layer);
  pt_filters_of(node, &layer->filters);
  int64_t count = layer->filters.count;
  layer->words = pt_ceil_div64(pt_tensor_count(node->input), 4);
  pt_dense_terms *terms = layer->terms = PT_NEW_ARRAY(ctx, pt_dense_terms, count);
  for (int64_t c = 0; c < count; c++)
    if (!convert_terms(scaling, node->conv.sum, &scaling->channels[c], &terms[c]))
      return NULL;
  pt_dense_find_fits(layer);
  int64_t height = layer->grid_height;
  int up = 1 + scaling->rounds;
  layer->head = (pt_dense_head){.multiplier = terms->multiplier,
                                .offset = terms->offset,
                                .low = (int16_t)scaling->low,
                                .high = (int16_t)scaling->high,
                                .words = (uint16_t)layer->words,
                                .step = (uint16_t)(height > 1 ? count / height : 1),
                                .last = (uint16_t)(count - 1),
                                .turns_to_left = (uint16_t)(height > 1 ? height : count),
                                .shift = (uint8_t)terms->shift,
                                .up = (uint8_t)up,
                                .split = (int8_t)(scaling->is_split ? -up : 0)};
  layer->shares_scaling = shares_scaling(terms, count);
  return layer;
}

/* A convolution whose one window is all of its input is such a layer too. */
static bool is_matrix_by_vector(const pt_filters *filters) {
  const pt_node *node = filters->node;
  const int64_t *dims = node->input->shape.dims, taps[] = {filters->height, filters->width};
  for (int axis = 0; axis < 2; axis++)
    if (dims[axis + 1] != taps[axis] || node->conv.pad[axis] != 0 ||
        (taps[axis] > 1 && node->conv.dilation[axis] != 1))
      return false;
  return node->conv.groups == 1 && pt_tensor_count(node->output) == filters->count;
}

static bool is_of_bytes(const pt_tensor *tensor) {
  return pt_type_bytes(tensor->type) == 1 && !tensor->packed_bits;
}

const pt_packetizer *pt_dense_packer(const pt_filters *filters) {
  /* The code has one kind of dot product, so there is a packer for each. */
  static const pt_packetizer by_sign[] = {{study, 2, pt_dense_pack}, {study, 2, pt_dense_pack}};
  const pt_node *node = filters->node;
  bool suits = is_matrix_by_vector(filters) && filters->bits <= 8 && is_of_bytes(node->input) &&
               pt_type_bytes(filters->input_type) == 1 && is_of_bytes(node->output) &&
               pt_tensor_count(node->input) <= LONGEST_INPUT && filters->count <= MOST_CHANNELS;
  return suits ? &by_sign[pt_type_is_signed(filters->input_type)] : NULL;
}
