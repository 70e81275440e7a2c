/* A requantizer's code, and its constants in the order in which that reads them. */
#include "pulp/requantize/requantizer.h"

#include "codegen/kernels/skeleton.h"
#include "graph/traverse.h"

#include <string.h>

int pt_stored_bytes(const pt_requantizer *q) {
  if (!q || q->part != q->node->value)
    return 4;
  int bytes = pt_type_bytes(q->node->output->type);
  return bytes == 1 || (bytes == 2 && !q->clamps_first) ? bytes : 4;
}

pt_expr *pt_rule_left(const pt_node *node, const pt_requantizer *q) {
  if (!q)
    return node->value;
  pt_expr *rule = pt_rule_after(node->value, q->part);
  if (!q->clamps_first || pt_range_fits(q->part->range, PT_I8))
    return rule;
  /* A top byte comes down with a sign, and is right only modulo 256. */
  pt_expr *byte = pt_variable(rule->graph, PT_SLOT_SUM, PT_I32, INT8_MIN, INT8_MAX);
  pt_expr *steps = pt_with(PT_OP_AND, pt_with(PT_OP_SUB, byte, q->low), UINT8_MAX);
  return pt_substitute(
      rule, (pt_expr *[PT_SLOT_COUNT]){[PT_SLOT_SUM] = pt_with(PT_OP_ADD, steps, q->low)});
}

/* Packing and loading both follow this list, over constants and over registers. */
#define LIST_FIELDS(list, count, q, at_top, k)                                                     \
  do {                                                                                             \
    if ((q)->clamps_first)                                                                         \
      (list)[(count)++] = &(k).span;                                                               \
    for (int i = 0; i < (q)->pieces; i++) {                                                        \
      (list)[(count)++] = &(k).pieces[i];                                                          \
      if (i + 1 < (q)->pieces || !(at_top))                                                        \
        (list)[(count)++] = &(k).offsets[i];                                                       \
    }                                                                                              \
    if ((q)->correction == PT_CORRECT_BELOW_PIVOT)                                                 \
      (list)[(count)++] = &(k).pivot;                                                              \
    if ((q)->correction)                                                                           \
      (list)[(count)++] = &(k).lower;                                                              \
    if ((q)->multiplies_high)                                                                      \
      (list)[(count)++] = &(k).shift;                                                              \
  } while (0)

int pt_requantizer_words(const pt_requantizer *q, int64_t channel, bool at_top, int32_t *words) {
  const int32_t *fields[PT_MAX_REQUANTIZER_WORDS];
  int count = 0;
  LIST_FIELDS(fields, count, q, at_top, q->channels[channel]);
  for (int i = 0; words && i < count; i++)
    words[i] = *fields[i];
  return count;
}

int pt_pack_channel(const pt_requantizer *q, int64_t channel, uint8_t *stream) {
  int32_t words[PT_MAX_REQUANTIZER_WORDS + 1] = {q->channels[channel].bias};
  int bytes =
      4 * (pt_has_bias(q) + pt_requantizer_words(q, channel, false, words + pt_has_bias(q)));
  if (stream)
    memcpy(stream, words, (size_t)bytes);
  return bytes;
}

pt_channel_registers pt_load_channel(pt_asm *a, const pt_requantizer *q, pt_reg stream,
                                     bool at_top) {
  pt_channel_registers k = {.at_top = at_top};
  pt_reg *fields[PT_MAX_REQUANTIZER_WORDS];
  int count = 0;
  LIST_FIELDS(fields, count, q, at_top, k);
  for (int i = 0; i < count; i++)
    *fields[i] = pt_asm_load_next(a, PT_LW, stream, 4);
  return k;
}

bool pt_clip_instruction(int64_t low, int64_t high, pt_instruction *clip) {
  if (high < 0 || high >= 1 << 30 || (high & (high + 1)) != 0 || (low != 0 && low != -high - 1))
    return false;
  *clip = (pt_instruction){.op = low ? PT_CLIP : PT_CLIPU,
                           .immediate = __builtin_ctzll((uint64_t)high + 1) + 1};
  return true;
}

pt_reg pt_asm_clamp(pt_asm *a, pt_reg x, int32_t low, int32_t high) {
  pt_instruction clip;
  if (pt_clip_instruction(low, high, &clip))
    return pt_asm_with(a, clip.op, x, clip.immediate);
  if (low == 0)
    return pt_asm_op(a, PT_CLIPU_BY, x, pt_asm_shared_constant(a, high));
  x = pt_asm_op(a, PT_MAX, x, pt_asm_shared_constant(a, low));
  return pt_clip_instruction(-high - 1, high, &clip) && low >= -high - 1
             ? pt_asm_with(a, clip.op, x, clip.immediate)
             : pt_asm_op(a, PT_MIN, x, pt_asm_shared_constant(a, high));
}

pt_reg pt_requantize(pt_asm *a, const pt_requantizer *q, const pt_channel_registers *k,
                     pt_reg sum) {
  if (q->multiplies_high) {
    pt_reg high = pt_asm_op(a, PT_MULH, pt_asm_op(a, PT_ADD, sum, sum), k->pieces[0]);
    pt_asm_into(a, high, PT_ADD_SHIFT_BY, k->offsets[0], k->shift);
    return pt_asm_clamp(a, high, q->low, q->high);
  }
  pt_reg x = q->clamps_first ? pt_asm_op(a, PT_CLIPU_BY, sum, k->span) : sum;
  pt_reg t = pt_asm_op(a, PT_MUL, x, k->pieces[0]);
  for (int i = 1; i < q->pieces; i++) {
    pt_asm_into(a, t, PT_ADD_SHIFT_BY, k->offsets[i - 1], k->offsets[i - 1]);
    pt_asm_into(a, t, PT_MAC, x, k->pieces[i]);
  }
  if (q->correction) {
    pt_reg applies = q->correction == PT_CORRECT_BELOW_PIVOT
                         ? pt_asm_op(a, PT_SLT, x, k->pivot)
                         : pt_asm_with(a, PT_EXTRACT_BITS, t, PT_BIT_FIELD(PT_TOP_BYTE_SHIFT, 1));
    pt_asm_into(a, t, PT_MAC, applies, k->lower);
  }
  if (k->at_top)
    return t;
  pt_reg last = k->offsets[q->pieces - 1];
  if (q->clamps_first)
    return pt_asm_put(
        a, (pt_instruction){
               .op = PT_ADD_SHIFT, .rs1 = t, .rs2 = last, .immediate = PT_TOP_BYTE_SHIFT});
  return pt_asm_clamp(a, pt_asm_into(a, t, PT_ADD_SHIFT_BY, last, last), q->low, q->high);
}
