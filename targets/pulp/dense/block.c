/* One core's work on a packet. It leaves its channels' sums in its scratch, and a second loop
 * requantizes them, so that the code holds the requantization only once. */
#include "pulp/dense/dense.h"

#include <stddef.h>

#define LOAD_HEAD(w, op, field)                                                                    \
  pt_asm_load(&(w)->a, op, (w)->packet, offsetof(pt_dense_head, field))
#define LOAD_PART(w, field) pt_asm_load(&(w)->a, PT_LHU, (w)->part, offsetof(pt_dense_part, field))

typedef struct {
  pt_asm a;
  const pt_dense_format *format;
  pt_reg packet, part, input, output, scratch;
  pt_reg input_words, channels;
  pt_reg words; /* runs through the core's weights, and then its terms */
} dense_writer;

static void multiply_together(dense_writer *w, int channels, pt_reg next_sum) {
  pt_asm *a = &w->a;
  pt_reg sums[PT_DENSE_INTERLEAVED], weights[PT_DENSE_INTERLEAVED];
  for (int c = 0; c < channels; c++)
    sums[c] = pt_asm_constant(a, 0);
  pt_reg input = pt_asm_copy(a, 0, w->input);
  pt_asm_loop(a, w->input_words);
  pt_reg values = pt_asm_load_next(a, PT_LW, input, PT_WORD_BYTES);
  for (int c = 0; c < channels; c++)
    weights[c] = pt_asm_load_next(a, PT_LW, w->words, PT_WORD_BYTES);
  for (int c = 0; c < channels; c++)
    pt_asm_dot(a, sums[c], w->format->is_signed ? PT_I8 : PT_U8, values, weights[c]);
  pt_asm_end_loop(a);
  for (int c = 0; c < channels; c++)
    pt_asm_store_next(a, PT_SW, sums[c], next_sum, PT_WORD_BYTES);
}

static void multiply_channels(dense_writer *w) {
  pt_asm *a = &w->a;
  pt_reg next_sum = pt_asm_copy(a, 0, w->scratch);
  pt_reg groups = pt_asm_with(a, PT_SRLI, w->channels, __builtin_ctz(PT_DENSE_INTERLEAVED));
  pt_asm_if_nonzero(a, groups);
  pt_asm_loop(a, groups);
  multiply_together(w, PT_DENSE_INTERLEAVED, next_sum);
  pt_asm_end_loop(a);
  pt_asm_end_if(a);
  for (int together = PT_DENSE_INTERLEAVED / 2; together > 0; together /= 2) {
    pt_asm_if_nonzero(a, pt_asm_with(a, PT_ANDI, w->channels, together));
    multiply_together(w, together, next_sum);
    pt_asm_end_if(a);
  }
}

/* A dot product would add the four channels of a word, so each in turn keeps only its own weight.
 */
static void filter_channels(dense_writer *w, pt_reg tap_bytes) {
  pt_asm *a = &w->a;
  pt_reg next_sum = pt_asm_copy(a, 0, w->scratch);
  pt_reg first_tap = pt_asm_op(a, PT_ADD, w->input, LOAD_PART(w, first_channel));
  pt_reg masks[PT_WORD_BYTES], sums[PT_WORD_BYTES];
  for (int c = 0; c < PT_WORD_BYTES; c++)
    masks[c] = c == 0 ? pt_asm_constant(a, UINT8_MAX) : pt_asm_with(a, PT_SLLI, masks[0], 8 * c);
  pt_asm_loop(a, pt_asm_with(a, PT_SRLI, w->channels, __builtin_ctz(PT_WORD_BYTES)));
  for (int c = 0; c < PT_WORD_BYTES; c++)
    sums[c] = pt_asm_constant(a, 0);
  pt_reg tap = pt_asm_copy(a, 0, first_tap);
  pt_asm_advance(a, first_tap, PT_WORD_BYTES);
  pt_asm_loop(a, w->input_words);
  pt_reg weights = pt_asm_load_next(a, PT_LW, w->words, PT_WORD_BYTES);
  pt_reg values = pt_asm_op(a, PT_LW + PT_THEN_ADD_REGISTER, tap, tap_bytes);
  for (int c = 0; c < PT_WORD_BYTES; c++)
    pt_asm_dot(a, sums[c], w->format->is_signed ? PT_I8 : PT_U8, values,
               pt_asm_op(a, PT_AND, weights, masks[c]));
  pt_asm_end_loop(a);
  for (int c = 0; c < PT_WORD_BYTES; c++)
    pt_asm_store_next(a, PT_SW, sums[c], next_sum, PT_WORD_BYTES);
  pt_asm_end_loop(a);
}

static void sum_channels(dense_writer *w) {
  pt_asm *a = &w->a;
  if (!w->format->has_depthwise) {
    multiply_channels(w);
    return;
  }
  pt_reg tap_bytes = LOAD_HEAD(w, PT_LW, tap_bytes);
  pt_asm_if_nonzero(a, tap_bytes);
  filter_channels(w, tap_bytes);
  pt_asm_end_if(a);
  pt_asm_if_nonzero(a, pt_asm_with(a, PT_SLTIU, tap_bytes, 1));
  multiply_channels(w);
  pt_asm_end_if(a);
}

/* Those that the layer's channels share. */
static pt_high_product_registers load_layer_terms(dense_writer *w) {
  pt_high_product_registers terms = {.up.reg = LOAD_HEAD(w, PT_LBU, up)};
  if (w->format->shares_scaling)
    terms.multiplier = LOAD_HEAD(w, PT_LW, multiplier);
  if (w->format->shares_last_step) {
    terms.offset = LOAD_HEAD(w, PT_LW, offset);
    terms.shift.reg = LOAD_HEAD(w, PT_LBU, shift);
  }
  if (w->format->has_below_zero)
    terms.below_zero = LOAD_HEAD(w, PT_LW, below_zero);
  return terms;
}

static pt_reg derive_offset(pt_asm *a, pt_reg seed, pt_reg shift) {
  pt_reg halved = pt_asm_with(a, PT_SRAI, pt_asm_op(a, PT_SLL, seed, shift), 1);
  return pt_asm_op(a, PT_OR, halved, pt_asm_shared_constant(a, 1));
}

static void requantize_channels(dense_writer *w) {
  pt_asm *a = &w->a;
  const pt_dense_format *format = w->format;
  pt_high_product_registers terms = load_layer_terms(w);
  pt_reg low = format->shares_clamp ? 0 : LOAD_HEAD(w, PT_LH, low);
  pt_reg high = format->shares_clamp ? 0 : LOAD_HEAD(w, PT_LH, high);
  pt_reg shifts = format->shares_last_step && !format->has_short_biases
                      ? 0
                      : pt_asm_op(a, PT_ADD, w->packet, LOAD_PART(w, shifts_at));
  pt_reg seed = format->derives_offsets ? LOAD_HEAD(w, PT_LW, offset) : 0;
  pt_reg output = pt_asm_op(a, PT_ADD, w->output, LOAD_PART(w, first_channel));

  pt_asm_loop(a, w->channels);
  pt_reg sum = pt_asm_load_next(a, PT_LW, w->scratch, PT_WORD_BYTES);
  pt_reg bias = format->has_short_biases ? pt_asm_load_next(a, PT_LH, shifts, 2)
                                         : pt_asm_load_next(a, PT_LW, w->words, PT_WORD_BYTES);
  if (!format->shares_scaling)
    terms.multiplier = pt_asm_load_next(a, PT_LW, w->words, PT_WORD_BYTES);
  if (!format->shares_last_step) {
    terms.shift.reg = pt_asm_load_next(a, PT_LBU, shifts, 1);
    terms.offset = seed ? derive_offset(a, seed, terms.shift.reg)
                        : pt_asm_load_next(a, PT_LW, w->words, PT_WORD_BYTES);
  }
  pt_reg value = pt_write_high_product(a, &terms, pt_asm_op(a, PT_ADD, sum, bias));
  if (format->shares_clamp)
    value = pt_asm_clamp(a, value, format->low, format->high);
  else
    value = pt_asm_op(a, PT_MIN, pt_asm_op(a, PT_MAX, value, low), high);
  pt_asm_store_next(a, PT_SB, value, output, 1);
  pt_asm_end_loop(a);
}

void pt_dense_emit(pt_builder *b, const pt_packets *packets, const pt_packet_call *call) {
  dense_writer w = {.a.ctx = b->ctx, .format = packets->detail};
  pt_asm *a = &w.a;
  LLVMValueRef part_at =
      pt_build_affine(b, call->core, sizeof(pt_dense_part), sizeof(pt_dense_head));
  w.packet = pt_asm_argument_of(a, call->packet);
  w.part = pt_asm_argument_of(a, pt_build_offset(b, call->packet, part_at));
  w.input = pt_asm_argument_of(a, call->input);
  w.output = pt_asm_argument_of(a, call->output);
  w.scratch = pt_asm_argument_of(a, call->scratch);

  w.channels = LOAD_PART(&w, channels);
  w.input_words = LOAD_HEAD(&w, PT_LHU, input_words);
  w.words = pt_asm_op(a, PT_ADD, w.packet, LOAD_PART(&w, words_at));
  pt_asm_if_nonzero(a, w.channels);
  sum_channels(&w);
  requantize_channels(&w);
  pt_asm_end_if(a);
  pt_asm_emit(a, b);
}
