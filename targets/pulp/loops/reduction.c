/* Reductions inside a rule: short ones unrolled, the others as loops. Sums of bytes, and of
 * products of two, take four terms at a time through dot products, and so do maxima of bytes. */
#include "pulp/loops/loops.h"

#include "codegen/kernels/indexing.h"
#include "graph/match.h"
#include "graph/traverse.h"
#include "support/arithmetic.h"

enum { TERMS = 4 };
enum { UNROLLED_ROUNDS = 3 /* the side of a 3x3 pool */, SHORTEST_PACKED_ROW = 12 };

/* A byte that is loaded, plus a constant; or, without a cursor, just the constant. */
typedef struct {
  pt_cursor *cursor;
  int64_t addend;
} factor;

typedef struct {
  pt_rule_writer *w;
  pt_expr *e, *body;
  int slot;
  pt_lanes result;
  bool uses_dots;
  factor factors[2];
  pt_cursor *bytes, *mask; /* of a maximum that takes words; it may have no mask */
  LLVMValueRef terms;      /* of a reduction that ends early */
} reduction_writer;

static bool find_factor(const reduction_writer *r, pt_expr *e, factor *f) {
  e = pt_without_lossless_casts(e);
  if (pt_has_constant(e, PT_OP_ADD) && pt_never_wraps(e)) {
    f->addend = e->operands[1]->constant.i;
    e = pt_without_lossless_casts(e->operands[0]);
  }
  if (e->op != PT_OP_LOAD || pt_type_bytes(e->type) != 1 || e->tensor->packed_bits ||
      f->addend < -256 || f->addend > 255)
    return false;
  f->cursor = pt_cursor_of(r->w, e);
  return f->cursor && (f->cursor->steps[r->slot] == 1 ||
                       (f->cursor->steps[r->w->axis] == 1 && r->w->lanes == TERMS &&
                        f->cursor->steps[r->slot] != 0));
}

static bool find_dots(reduction_writer *r) {
  pt_expr *body = pt_without_lossless_casts(r->body);
  if (r->e->op != PT_OP_REDUCE_SUM)
    return false;
  if (body->op == PT_OP_MUL && pt_never_wraps(body))
    return find_factor(r, body->operands[0], &r->factors[0]) &&
           find_factor(r, body->operands[1], &r->factors[1]);
  r->factors[1].addend = 1;
  return find_factor(r, body, &r->factors[0]);
}

static pt_cursor *row_of_bytes(const reduction_writer *r, pt_expr *e, pt_type type) {
  bool is_load = e->op == PT_OP_LOAD && e->type == type && !e->tensor->packed_bits;
  pt_cursor *cursor = is_load ? pt_cursor_of(r->w, e) : NULL;
  return cursor && cursor->steps[r->slot] == 1 ? cursor : NULL;
}

/* The greatest of a row of i8, or of those that a row of bools lets through. */
static void find_row_maximum(reduction_writer *r) {
  pt_expr *body = r->body;
  if (r->e->op != PT_OP_REDUCE_MAX || r->w->packed != PT_I32)
    return;
  if (body->op == PT_OP_SELECT && pt_is_number(body->operands[2], INT8_MIN)) {
    r->mask = row_of_bytes(r, body->operands[0], PT_BOOL);
    body = r->mask ? body->operands[1] : body;
  }
  r->bytes = row_of_bytes(r, body, PT_I8);
}

/* For each lane, a word of the next four terms' bytes. */
static pt_lanes load_terms(const reduction_writer *r, pt_cursor *cursor) {
  pt_rule_writer *w = r->w;
  bool transposes = cursor->steps[r->slot] != 1;
  int64_t apart = cursor->steps[transposes ? r->slot : w->axis];
  pt_lanes words;
  for (int i = 0; i < w->lanes; i++)
    words.lanes[i] = i > 0 && !apart ? words.lanes[0] : pt_cursor_load(w, cursor, PT_LW, i * apart);
  if (transposes)
    pt_asm_transpose(&w->a, words.lanes, TERMS);
  return words;
}

static void add_dots(const reduction_writer *r, pt_lanes x, bool x_signed, pt_lanes y,
                     bool y_signed) {
  pt_mnemonic op = PT_DOT_ADD_MIXED;
  if (x_signed == y_signed)
    op = x_signed ? PT_DOT_ADD : PT_DOT_ADD_UNSIGNED;
  /* The mixed product takes its unsigned operand first. */
  pt_lanes first = x_signed ? y : x, second = x_signed ? x : y;
  for (int i = 0; i < r->w->lanes; i++)
    pt_asm_into(&r->w->a, r->result.lanes[i], op, first.lanes[i], second.lanes[i]);
}

/* (x + p)(y + q) = xy + qx + py + pq, of which the last is added once for all terms. */
static void write_dots(const reduction_writer *r) {
  pt_lanes words[2];
  bool is_signed[2];
  for (int i = 0; i < 2 && r->factors[i].cursor; i++) {
    pt_cursor *cursor = r->factors[i].cursor;
    words[i] = i > 0 && cursor == r->factors[0].cursor ? words[0] : load_terms(r, cursor);
    is_signed[i] = pt_type_is_signed(cursor->load->type);
    for (int64_t left = r->factors[1 - i].addend, piece; left != 0; left -= piece) {
      piece = pt_max64(left, INT8_MIN);
      pt_reg each = pt_asm_shared_bytes(&r->w->a, piece);
      add_dots(r, words[i], is_signed[i], pt_all_lanes(each), piece < 0);
    }
    if (i == 1)
      add_dots(r, words[0], is_signed[0], words[1], is_signed[1]);
  }
}

/* 0x80 less a bool is the greatest i8 or the least. */
static void write_maxima(const reduction_writer *r) {
  pt_asm *a = &r->w->a;
  pt_lanes words = load_terms(r, r->bytes), masks = r->mask ? load_terms(r, r->mask) : words;
  pt_reg limit = 0;
  for (int i = 0; i < r->w->lanes; i++) {
    if (r->mask && (i == 0 || masks.lanes[i] != masks.lanes[0]))
      limit = pt_asm_op(a, PT_SUB, pt_asm_shared_bytes(a, INT8_MIN), masks.lanes[i]);
    pt_reg word = r->mask ? pt_asm_op(a, PT_V_MIN, words.lanes[i], limit) : words.lanes[i];
    pt_asm_into(a, r->result.lanes[i], PT_V_MAX, r->result.lanes[i], word);
  }
}

static void reduce_into(pt_rule_writer *w, pt_expr *e, pt_lanes result);

static void write_term(const reduction_writer *r) {
  pt_rule_writer *w = r->w;
  if (r->body->op == r->e->op && r->body->variables >> r->slot & 1) {
    reduce_into(w, r->body, r->result);
    return;
  }
  bool is_masked = r->body->op == PT_OP_SELECT && pt_is_number(r->body->operands[2], 0);
  bool multiplies = r->e->op == PT_OP_REDUCE_SUM &&
                    (is_masked || (r->body->op == PT_OP_MUL && pt_never_wraps(r->body)));
  pt_lanes x = pt_write_value(w, multiplies ? r->body->operands[0] : r->body);
  pt_lanes y = multiplies ? pt_write_value(w, r->body->operands[1]) : r->result;
  for (int i = 0; i < w->lanes; i++)
    if (r->e->op == PT_OP_REDUCE_SUM)
      pt_asm_into(&w->a, r->result.lanes[i], multiplies ? PT_MAC : PT_ADD, x.lanes[i], y.lanes[i]);
    else
      pt_write_extreme(w, r->result.lanes[i], r->e->op == PT_OP_REDUCE_MIN, x.lanes[i], y.lanes[i]);
}

static void count_on(const reduction_writer *r, int64_t terms) {
  r->w->counters[r->slot] += terms;
  pt_forget_values(r->w, r->slot);
}

static void write_round(const reduction_writer *r, int terms) {
  if ((r->uses_dots || r->bytes) && terms == TERMS) {
    if (r->bytes)
      write_maxima(r);
    else
      write_dots(r);
    count_on(r, TERMS);
    return;
  }
  for (int i = 0; i < terms; i++) {
    write_term(r);
    count_on(r, 1);
  }
}

/* Ahead of a loop: the values that it does not change, and the pointers that it does. */
static void prepare_loop(const reduction_writer *r, pt_expr *e, uint32_t inside) {
  pt_rule_writer *w = r->w;
  if (!(e->variables & inside)) {
    if (e->variables & w->counted)
      pt_write_value(w, e);
    return;
  }
  pt_cursor *cursor = e->op == PT_OP_LOAD ? pt_cursor_of(w, e) : NULL;
  if (cursor) {
    pt_cursor_move(w, cursor, pt_cursor_wanted(w, cursor));
  } else if (pt_is_reduction(e)) {
    prepare_loop(r, e->operands[1], inside | e->operands[0]->variables);
  } else {
    for (int i = 0; i < e->operand_count; i++)
      prepare_loop(r, e->operands[i], inside);
  }
}

static void write_loop(const reduction_writer *r, int64_t rounds, int terms) {
  pt_rule_writer *w = r->w;
  prepare_loop(r, r->body, UINT32_C(1) << r->slot);
  int cursors = w->cursors.count;
  int64_t *starts = PT_NEW_ARRAY(w->a.ctx, int64_t, cursors);
  for (int i = 0; i < cursors; i++)
    starts[i] = w->cursors.items[i]->offset;
  pt_expr_list parts = pt_expr_parts(r->body);
  if (r->terms)
    pt_asm_loop_up_to(&w->a, pt_asm_argument_of(&w->a, pt_build_quotient(w->t->b, r->terms, terms)),
                      rounds);
  else
    pt_asm_repeat(&w->a, rounds);
  write_round(r, terms);
  w->failed |= w->cursors.count != cursors;
  for (int i = 0; i < cursors; i++) {
    pt_cursor *cursor = w->cursors.items[i];
    bool is_read = false;
    for (int k = 0; k < parts.count; k++)
      is_read |= parts.items[k] == cursor->load;
    int64_t step = is_read ? terms * cursor->steps[r->slot] : 0;
    pt_cursor_move(w, cursor, starts[i] + step);
    cursor->offset = starts[i] + rounds * step;
  }
  pt_asm_end_loop(&w->a);
  /* The pointers pass over the terms that were left out. */
  for (int i = 0; i < cursors && r->terms; i++) {
    pt_cursor *cursor = w->cursors.items[i];
    int64_t step = (cursor->offset - starts[i]) / (rounds * terms);
    if (step == 0)
      continue;
    LLVMValueRef rest = pt_build_affine(w->t->b, r->terms, -step, rounds * terms * step);
    pt_asm_into(&w->a, cursor->pointer, PT_ADD, cursor->pointer, pt_asm_argument_of(&w->a, rest));
  }
  count_on(r, (rounds - 1) * terms);
  pt_free(w->a.ctx, parts.items);
  pt_free(w->a.ctx, starts);
}

/* The maxima gather in words of their own, whose four bytes then go into the result. */
static void write_row_maximum(reduction_writer r, int64_t rounds) {
  pt_asm *a = &r.w->a;
  pt_lanes result = r.result;
  for (int i = 0; i < r.w->lanes; i++)
    r.result.lanes[i] = pt_asm_copy(a, 0, pt_asm_shared_bytes(a, INT8_MIN));
  write_loop(&r, rounds, TERMS);
  for (int i = 0; i < r.w->lanes; i++) {
    pt_reg word = r.result.lanes[i];
    for (int bits = 16; bits >= 8; bits /= 2)
      word = pt_asm_op(a, PT_V_MAX, word, pt_asm_with(a, PT_SLLI, word, bits));
    pt_asm_into(a, result.lanes[i], PT_MAX, result.lanes[i], pt_asm_with(a, PT_SRAI, word, 24));
  }
}

/* A reduction that ends early does so after a whole round, so the terms that are left over count
 * only if all do. Either way the pointers end where they were. */
static void write_rest_if_reached(const reduction_writer *r, int64_t count) {
  pt_rule_writer *w = r->w;
  int cursors = w->cursors.count;
  int64_t *starts = PT_NEW_ARRAY(w->a.ctx, int64_t, cursors);
  for (int i = 0; i < cursors; i++)
    starts[i] = w->cursors.items[i]->offset;
  LLVMValueRef rest = pt_build_sub(w->t->b, w->t->frame->terms, r->terms);
  pt_asm_if_nonzero(&w->a, pt_asm_argument_of(&w->a, rest));
  while (w->counters[r->slot] < count)
    write_round(r, 1);
  w->failed |= w->cursors.count != cursors;
  for (int i = 0; i < cursors; i++)
    pt_cursor_move(w, w->cursors.items[i], starts[i]);
  pt_asm_end_if(&w->a);
  pt_free(w->a.ctx, starts);
}

static void reduce_into(pt_rule_writer *w, pt_expr *e, pt_lanes result) {
  const pt_expr *counter = e->operands[0];
  reduction_writer r = {
      .w = w, .e = e, .body = e->operands[1], .slot = counter->slot, .result = result};
  bool ends_early = w->t && w->t->frame->short_counter == counter;
  if (e->op == PT_OP_REDUCE_PRODUCT || w->counted & counter->variables ||
      (ends_early && (pt_trips(counter) < TERMS || w->t->frame->term_step % TERMS != 0))) {
    w->failed = true;
    return;
  }
  w->counted |= counter->variables;
  int64_t count = pt_trips(counter);
  r.uses_dots = count >= TERMS && !ends_early && find_dots(&r);
  if (count >= SHORTEST_PACKED_ROW)
    find_row_maximum(&r);
  int terms = 1;
  if (r.uses_dots)
    terms = TERMS;
  else if (w->lanes == 1 && !r.body->reduces)
    terms = 2;
  int64_t rounds = count / terms;
  r.terms =
      ends_early ? pt_end_of_terms(w->t->frame, count - count % (r.bytes ? TERMS : terms)) : NULL;
  if (r.bytes)
    write_row_maximum(r, count / TERMS);
  else if (ends_early || rounds > (r.uses_dots ? 1 : UNROLLED_ROUNDS))
    write_loop(&r, rounds, terms);
  if (ends_early && w->counters[r.slot] < count)
    write_rest_if_reached(&r, count);
  while (w->counters[r.slot] < count)
    write_round(&r, count - w->counters[r.slot] >= terms ? terms : 1);
  int64_t constant = r.uses_dots ? rounds * TERMS * r.factors[0].addend * r.factors[1].addend : 0;
  for (int i = 0; i < w->lanes; i++)
    pt_asm_advance(&w->a, result.lanes[i], constant);
  count_on(&r, -count);
  w->counted &= ~counter->variables;
}

pt_lanes pt_write_reduction(pt_rule_writer *w, pt_expr *e) {
  int64_t start = 0;
  if (e->op != PT_OP_REDUCE_SUM)
    start = (int64_t)(e->op == PT_OP_REDUCE_MIN ? e->range.high : e->range.low);
  pt_lanes result;
  for (int i = 0; i < w->lanes; i++)
    result.lanes[i] = pt_asm_constant(&w->a, w->packed == PT_I32 ? start : pt_in_each_byte(start));
  reduce_into(w, e, result);
  return result;
}
