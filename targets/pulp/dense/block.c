/* One core's work on a packet of a dense pipeline. */
#include "pulp/dense/dense.h"

#include "pulp/requantize/requantizer.h"

#include <stddef.h>

enum { WORD = 4, MOST_HEIGHT = 4 };

#define HEAD(k, op, field) pt_asm_load((k)->a, op, (k)->packet, offsetof(pt_dense_head, field))
#define RECALL(k, field) pt_asm_load((k)->a, PT_LW, (k)->state, offsetof(pt_dense_state, field))
#define KEEP(k, field, value)                                                                      \
  pt_asm_store((k)->a, PT_SW, value, (k)->state, offsetof(pt_dense_state, field))

typedef struct {
  pt_asm *a;
  const pt_dense_format *f;
  pt_reg packet, input, output, state;
  pt_reg input_words;
  pt_reg words, bytes;            /* the two pointers into the packet */
  pt_reg sums, carry, carry_bits; /* while rows are multiplied */
  pt_reg byte;                    /* the next one, while channels are finished */
} block;

static pt_reg zero(pt_asm *a) { return pt_asm_constant(a, 0); }

/* Fields have no sign; a plain row's weights do. */
static void add_dot(const block *k, pt_reg sum, pt_reg inputs, pt_reg row) {
  if (k->f->is_narrow)
    pt_asm_into(k->a, sum, k->f->is_signed ? PT_DOT_ADD_MIXED : PT_DOT_ADD_UNSIGNED, row, inputs);
  else
    pt_asm_dot(k->a, sum, k->f->is_signed ? PT_I8 : PT_U8, inputs, row);
}

/* What each channel's base is multiplied by. An odd word goes first, and the rest in pairs. */
static pt_reg sum_input(const block *k) {
  enum { ONES = 0x01010101 };
  pt_asm *a = k->a;
  pt_reg ones = pt_asm_constant(a, ONES), odd = pt_asm_with(a, PT_ANDI, k->input_words, 1);
  pt_reg sum = zero(a), pairs = pt_asm_with(a, PT_SRLI, k->input_words, 1);
  add_dot(k, sum, pt_asm_load(a, PT_LW, k->input, 0), pt_asm_op(a, PT_MUL, ones, odd));
  pt_reg input = pt_asm_op(a, PT_ADD, k->input, pt_asm_with(a, PT_SLLI, odd, 2));
  pt_asm_if_nonzero(a, pairs);
  pt_asm_loop(a, pairs);
  pt_reg words[] = {pt_asm_load_next(a, PT_LW, input, WORD),
                    pt_asm_load_next(a, PT_LW, input, WORD)};
  for (int i = 0; i < PT_COUNT(words); i++)
    add_dot(k, sum, words[i], ones);
  pt_asm_end_loop(a);
  pt_asm_end_if(a);
  return sum;
}

static void start_layer(const block *k) {
  pt_asm *a = k->a;
  pt_reg sums = pt_asm_with(a, PT_ADDI, k->state, sizeof(pt_dense_state));
  KEEP(k, next_sum, sums);
  KEEP(k, next_channel, sums);
  KEEP(k, output, pt_asm_op(a, PT_ADD, k->output, pt_asm_load_next(a, PT_LW, k->words, WORD)));
  if (!k->f->is_narrow)
    return;
  KEEP(k, carry, 0);
  KEEP(k, carry_bits, 0);
  if (k->f->has_grid)
    KEEP(k, zero, 0);
  KEEP(k, input_sum, sum_input(k));
}

typedef struct {
  pt_reg whole, lower, mask, mark;
} row;

/* The upper bits complete the channel that the row before started. */
static void take_apart(const block *k, const row *r) {
  pt_asm *a = k->a;
  pt_reg upper = pt_asm_op(a, PT_SUB, r->whole, r->lower);
  pt_reg bits = pt_asm_with(a, PT_COUNT_ONES, r->mask, 0);
  upper = pt_asm_op(a, PT_SLL, pt_asm_op(a, PT_SRA, upper, bits), k->carry_bits);
  pt_asm_store_next(a, PT_SW, pt_asm_op(a, PT_ADD, upper, k->carry), k->sums, WORD);
  pt_asm_copy(a, k->carry, r->lower);
  pt_asm_copy(a, k->carry_bits, bits);
  pt_asm_if_nonzero(a, pt_asm_with(a, PT_ANDI, r->mark, PT_DENSE_CLOSES));
  pt_asm_store_next(a, PT_SW, k->carry, k->sums, WORD);
  pt_asm_copy(a, k->carry, 0);
  pt_asm_copy(a, k->carry_bits, 0);
  pt_asm_end_if(a);
}

static void multiply_rows(const block *k, int height) {
  pt_asm *a = k->a;
  bool is_narrow = k->f->is_narrow;
  row rows[MOST_HEIGHT];
  for (int i = 0; i < height; i++) {
    rows[i].whole = zero(a);
    if (!is_narrow)
      continue;
    rows[i].lower = zero(a);
    rows[i].mark = pt_asm_load_next(a, PT_LBU, k->bytes, 1);
    rows[i].mask = pt_asm_with(a, PT_ANDI, rows[i].mark, PT_DENSE_CLOSES - 1);
  }
  pt_reg input = pt_asm_copy(a, 0, k->input), words[MOST_HEIGHT];
  pt_asm_loop(a, k->input_words);
  pt_reg inputs = pt_asm_load_next(a, PT_LW, input, WORD);
  for (int i = 0; i < height; i++)
    words[i] = pt_asm_load_next(a, PT_LW, k->words, WORD);
  for (int i = 0; i < height; i++) {
    add_dot(k, rows[i].whole, inputs, words[i]);
    if (is_narrow)
      add_dot(k, rows[i].lower, inputs, pt_asm_op(a, PT_V_AND_SCALAR, words[i], rows[i].mask));
  }
  pt_asm_end_loop(a);
  for (int i = 0; i < height; i++)
    if (is_narrow)
      take_apart(k, &rows[i]);
    else
      pt_asm_store_next(a, PT_SW, rows[i].whole, k->sums, WORD);
}

static void multiply_all_rows(block *k, pt_reg count) {
  pt_asm *a = k->a;
  int most = pt_dense_height(k->f);
  k->sums = RECALL(k, next_sum);
  if (k->f->is_narrow) {
    k->carry = RECALL(k, carry);
    k->carry_bits = RECALL(k, carry_bits);
  }
  pt_reg rounds = pt_asm_with(a, PT_SRLI, count, __builtin_ctz((unsigned)most));
  pt_asm_if_nonzero(a, rounds);
  pt_asm_loop(a, rounds);
  multiply_rows(k, most);
  pt_asm_end_loop(a);
  pt_asm_end_if(a);
  for (int height = most / 2; height > 0; height /= 2) {
    pt_asm_if_nonzero(a, pt_asm_with(a, PT_ANDI, count, height));
    multiply_rows(k, height);
    pt_asm_end_if(a);
  }
  KEEP(k, next_sum, k->sums);
  if (k->f->is_narrow) {
    KEEP(k, carry, k->carry);
    KEEP(k, carry_bits, k->carry_bits);
  }
}

static void read_byte(const block *k) {
  pt_asm_put(k->a, (pt_instruction){
                       .op = PT_LBU + PT_THEN_ADD, .rd = k->byte, .rs1 = k->bytes, .immediate = 1});
}

/* Adds or subtracts the inputs that a list names. Its count is in the byte at hand. Each round
 * reads the next gap and uses the input of the round before, so none waits for a load. */
static void apply_list(const block *k, pt_mnemonic op, pt_reg total, int count_shift) {
  pt_asm *a = k->a;
  pt_reg count = pt_asm_with(a, PT_SRLI, k->byte, count_shift);
  read_byte(k);
  pt_asm_if_nonzero(a, count);
  pt_reg value = zero(a), input = pt_asm_op(a, PT_ADD, k->input, k->byte);
  pt_asm_loop(a, count);
  read_byte(k);
  pt_asm_into(a, total, op, total, value);
  pt_asm_into(a, value, (k->f->is_signed ? PT_LB : PT_LBU) + PT_THEN_ADD_REGISTER, input, k->byte);
  pt_asm_end_loop(a);
  pt_asm_into(a, total, op, total, value);
  pt_asm_end_if(a);
}

/* Adds all that the fields leave out, and makes the sum the previous one. */
static void complete_sum(const block *k, pt_reg sum, pt_reg previous) {
  pt_asm *a = k->a;
  pt_asm_into(a, sum, PT_MAC, previous, pt_asm_with(a, PT_ANDI, k->byte, 1));
  pt_reg outliers = zero(a);
  apply_list(k, PT_ADD, outliers, 1);
  pt_reg bits = pt_asm_with(a, PT_ANDI, k->byte, 7);
  apply_list(k, PT_SUB, outliers, 3);
  pt_asm_into(a, previous, PT_ADD, sum, pt_asm_op(a, PT_SLL, outliers, bits));
}

typedef struct {
  pt_reg bias, base, multiplier, offset, shift;
  pt_reg up, split, low, high;
} terms;

static terms read_layer_terms(const block *k) {
  terms t = {.up = HEAD(k, PT_LBU, up)};
  if (k->f->shares_scaling) {
    t.multiplier = HEAD(k, PT_LW, multiplier);
    t.offset = HEAD(k, PT_LW, offset);
    t.shift = HEAD(k, PT_LBU, shift);
  }
  t.split = k->f->has_split ? HEAD(k, PT_LB, split) : 0;
  if (!k->f->shares_clamp) {
    t.low = HEAD(k, PT_LH, low);
    t.high = HEAD(k, PT_LH, high);
  }
  return t;
}

/* Those that come before the channel's lists. */
static void read_early_terms(const block *k, terms *t) {
  pt_asm *a = k->a;
  if (k->f->shares_scaling) {
    t->base = k->f->is_narrow ? pt_asm_load(a, PT_LB, k->words, 0) : 0;
    return;
  }
  t->shift = pt_asm_copy(a, 0, k->byte);
  t->base = k->f->is_narrow ? pt_asm_load_next(a, PT_LB, k->bytes, 1) : 0;
  read_byte(k);
}

/* Those that can wait, and leave their registers to the lists. */
static void read_late_terms(const block *k, terms *t) {
  pt_asm *a = k->a;
  t->bias = pt_asm_load_next(a, PT_LW, k->words, WORD);
  if (k->f->shares_scaling) {
    t->bias = pt_asm_with(a, PT_SRAI, t->bias, 8);
    return;
  }
  t->multiplier = pt_asm_load_next(a, PT_LW, k->words, WORD);
  t->offset = pt_asm_load_next(a, PT_LW, k->words, WORD);
}

static pt_reg requantize(const block *k, const terms *t, pt_reg sum) {
  pt_asm *a = k->a;
  pt_reg biased = pt_asm_op(a, PT_SLL, pt_asm_op(a, PT_ADD, sum, t->bias), t->up);
  pt_reg value = pt_asm_op(a, PT_MULH, biased, t->multiplier);
  if (k->f->has_split)
    pt_asm_into(a, value, PT_MAC, pt_asm_op(a, PT_SLT, biased, 0), t->split);
  pt_asm_into(a, value, PT_ADD_SHIFT_BY, t->offset, t->shift);
  if (k->f->shares_clamp)
    return pt_asm_clamp(a, value, k->f->low, k->f->high);
  return pt_asm_op(a, PT_MIN, pt_asm_op(a, PT_MAX, value, t->low), t->high);
}

typedef struct {
  pt_reg to_left, zero;      /* in the scratch */
  pt_reg step, last, to_top; /* in the output */
} grid;

static grid read_grid(const block *k) {
  pt_asm *a = k->a;
  grid g = {.to_left = pt_asm_with(a, PT_SLLI, HEAD(k, PT_LHU, turns_to_left), 2)};
  g.zero = pt_asm_with(a, PT_ADDI, k->state, offsetof(pt_dense_state, zero));
  g.step = HEAD(k, PT_LHU, step);
  pt_reg last = HEAD(k, PT_LHU, last);
  g.last = pt_asm_op(a, PT_ADD, k->output, last);
  g.to_top = pt_asm_op(a, PT_SUB, 0, last);
  return g;
}

/* The whole sum takes the place of the relative one, for the channel to its right. */
static void finish_in_grid(const block *k, const grid *g, const terms *t, pt_reg relative,
                           pt_reg sums, pt_reg output) {
  pt_asm *a = k->a;
  pt_reg left = pt_asm_op(a, PT_MAX, pt_asm_op(a, PT_SUB, sums, g->to_left), g->zero);
  pt_reg sum = pt_asm_op(a, PT_ADD, relative, pt_asm_load(a, PT_LW, left, 0));
  pt_asm_store_next(a, PT_SW, sum, sums, WORD);
  pt_asm_into(a, g->step, PT_SB + PT_THEN_ADD_REGISTER, output, requantize(k, t, sum));
  pt_asm_into(a, output, PT_MAC, pt_asm_op(a, PT_SLT, g->last, output), g->to_top);
}

static void finish_channels(block *k, pt_reg count) {
  pt_asm *a = k->a;
  bool is_narrow = k->f->is_narrow;
  pt_asm_share_from_here(a);
  terms t = read_layer_terms(k);
  grid g = k->f->has_grid ? read_grid(k) : (grid){0};
  pt_reg sums = RECALL(k, next_channel), output = RECALL(k, output);
  pt_reg input_sum = is_narrow ? RECALL(k, input_sum) : 0;
  pt_reg previous = is_narrow ? RECALL(k, previous) : 0;
  k->byte = pt_asm_load_next(a, PT_LBU, k->bytes, 1);
  pt_asm_loop(a, count);
  pt_reg sum = pt_asm_load_next(a, PT_LW, sums, k->f->has_grid ? 0 : WORD);
  read_early_terms(k, &t);
  if (is_narrow) {
    pt_asm_into(a, sum, PT_MAC, t.base, input_sum);
    complete_sum(k, sum, previous);
  }
  read_late_terms(k, &t);
  if (k->f->has_grid)
    finish_in_grid(k, &g, &t, previous, sums, output);
  else
    pt_asm_store_next(a, PT_SB, requantize(k, &t, is_narrow ? previous : sum), output, 1);
  pt_asm_end_loop(a);
  KEEP(k, next_channel, sums);
  KEEP(k, output, output);
  if (is_narrow)
    KEEP(k, previous, previous);
}

void pt_dense_emit(pt_builder *b, const pt_packets *packets, const pt_packet_call *call) {
  pt_asm code = {.ctx = b->ctx}, *a = &code;
  block k = {.a = a, .f = packets->detail};
  k.packet = pt_asm_argument_of(a, call->packet);
  k.input = pt_asm_argument_of(a, call->input);
  k.state = pt_asm_argument_of(a, call->scratch);
  k.output = pt_asm_argument_of(a, call->output);
  LLVMValueRef part_at =
      pt_build_affine(b, call->core, sizeof(pt_dense_part), sizeof(pt_dense_head));
  pt_reg part = pt_asm_argument_of(a, pt_build_offset(b, call->packet, part_at));

  k.input_words = HEAD(&k, PT_LHU, words);
  k.words = pt_asm_op(a, PT_ADD, k.packet,
                      pt_asm_load(a, PT_LHU, part, offsetof(pt_dense_part, words_at)));
  k.bytes = pt_asm_op(a, PT_ADD, k.packet,
                      pt_asm_load(a, PT_LHU, part, offsetof(pt_dense_part, bytes_at)));
  pt_asm_if_nonzero(a, HEAD(&k, PT_LBU, starts_layer));
  start_layer(&k);
  pt_asm_end_if(a);
  multiply_all_rows(&k, pt_asm_load(a, PT_LBU, part, offsetof(pt_dense_part, rows)));
  pt_reg channels = pt_asm_load(a, PT_LBU, part, offsetof(pt_dense_part, channels));
  pt_asm_if_nonzero(a, channels);
  finish_channels(&k, channels);
  pt_asm_end_if(a);
  pt_asm_emit(a, b);
}
