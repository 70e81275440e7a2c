/* A rule's arithmetic. What does not change inside the block comes from LLVM. */
#include "pulp/loops/loops.h"

static bool is_constant(const pt_expr *e) { return e->op == PT_OP_CONSTANT; }

static int count_users(const pt_rule_writer *w, const pt_expr *e) {
  int users = 0;
  for (int i = 0; i < w->parts.count; i++)
    for (int k = 0; k < w->parts.items[i]->operand_count; k++)
      if (w->parts.items[i]->operands[k] == e)
        users++;
  return users;
}

static pt_reg invariant(pt_rule_writer *w, pt_expr *e) {
  bool spreads = w->packed != PT_I32 && e->type != PT_BOOL;
  if (is_constant(e) && w->saves_registers && count_users(w, e) <= 1)
    return pt_asm_constant(&w->a, e->constant.i);
  if (is_constant(e))
    return pt_asm_shared_constant(&w->a, spreads ? pt_in_each_byte(e->constant.i) : e->constant.i);
  if (!w->t)
    return pt_asm_argument_of(&w->a, NULL);
  pt_builder *b = w->t->b;
  LLVMValueRef value =
      LLVMBuildIntCast2(b->ir, pt_translate(w->t, e), b->i32, pt_type_is_signed(e->type), "");
  if (spreads)
    value = LLVMBuildMul(b->ir, LLVMBuildAnd(b->ir, value, pt_i32(b, 255), ""),
                         pt_i32(b, pt_in_each_byte(1)), "");
  return pt_asm_argument_of(&w->a, value);
}

pt_reg pt_write_extreme(pt_rule_writer *w, pt_reg rd, bool is_least, pt_reg x, pt_reg y) {
  pt_mnemonic op = is_least ? PT_MIN : PT_MAX;
  if (w->packed == PT_I8)
    op = is_least ? PT_V_MIN : PT_V_MAX;
  else if (w->packed == PT_U8)
    op = is_least ? PT_V_MINU : PT_V_MAXU;
  return pt_asm_into(&w->a, rd, op, x, y);
}

/* A part that its user can take into its own instruction, or whose register it can take over. */
static bool is_private(const pt_rule_writer *w, const pt_expr *user, const pt_expr *e,
                       pt_opcode op) {
  return e->op == op && pt_type_bits(e->type) >= 32 && count_users(w, e) == 1 &&
         (e->variables & w->counted) == (user->variables & w->counted) &&
         pt_is_word(e->operands[0]) && pt_is_word(e->operands[1]);
}

/* One instruction for each lane, with `like`'s operation and immediate. */
static pt_lanes each(pt_rule_writer *w, pt_instruction like, pt_expr *x, pt_expr *y) {
  pt_lanes first = pt_write_value(w, x), second = y ? pt_write_value(w, y) : pt_all_lanes(0), value;
  for (int i = 0; i < w->lanes; i++) {
    like.rs1 = first.lanes[i];
    like.rs2 = second.lanes[i];
    value.lanes[i] = pt_asm_put(&w->a, like);
  }
  return value;
}

static pt_lanes binary(pt_rule_writer *w, pt_mnemonic op, pt_expr *x, pt_expr *y) {
  return each(w, (pt_instruction){.op = op}, x, y);
}

static pt_lanes then(pt_rule_writer *w, pt_lanes value, pt_mnemonic op, int32_t immediate) {
  for (int i = 0; i < w->lanes; i++)
    value.lanes[i] = pt_asm_with(&w->a, op, value.lanes[i], immediate);
  return value;
}

static bool is_negation(const pt_expr *e) {
  return e->op == PT_OP_MUL && pt_type_bits(e->type) >= 32 && pt_is_number(e->operands[1], -1) &&
         pt_is_word(e->operands[0]);
}

static pt_lanes write_sum(pt_rule_writer *w, pt_expr *e) {
  pt_expr *x = e->operands[0], *y = e->operands[1];
  if (is_constant(y) && pt_fits_immediate(y->constant.i))
    return then(w, pt_write_value(w, x), PT_ADDI, (int32_t)y->constant.i);
  for (int i = 0; i < 2; i++)
    if (is_negation(e->operands[i]))
      return binary(w, PT_SUB, e->operands[1 - i], e->operands[i]->operands[0]);
  if (!is_private(w, e, y, PT_OP_MUL) ||
      !(is_private(w, e, x, PT_OP_MUL) || is_private(w, e, x, PT_OP_ADD)))
    return binary(w, PT_ADD, x, y);
  pt_lanes sum = pt_write_value(w, x), first = pt_write_value(w, y->operands[0]);
  pt_lanes second = pt_write_value(w, y->operands[1]);
  for (int i = 0; i < w->lanes; i++)
    pt_asm_into(&w->a, sum.lanes[i], PT_MAC, first.lanes[i], second.lanes[i]);
  return sum;
}

static pt_lanes write_shift(pt_rule_writer *w, pt_expr *e) {
  pt_expr *x = e->operands[0], *amount = e->operands[1];
  bool is_left = e->op == PT_OP_SHL;
  pt_rounded_product product;
  pt_instruction multiply;
  if (pt_match_short_product(e, &product, &multiply))
    return each(w, multiply, product.x, product.y);
  if (!is_left && !pt_is_word(x))
    return pt_write_long_product(w, e);
  if (amount->range.low < 0 || amount->range.high > 31) {
    if (is_left || !pt_is_word(amount))
      return pt_give_up(w);
    /* 31 shifts every bit out too. */
    amount = pt_with(PT_OP_MIN, pt_cast(PT_U32, amount), 31);
  }
  if (!is_constant(amount))
    return binary(w, is_left ? PT_SLL : PT_SRA, x, amount);
  if (!is_left && is_private(w, e, x, PT_OP_ADD))
    return each(w, (pt_instruction){.op = PT_ADD_SHIFT, .immediate = (int32_t)amount->constant.i},
                x->operands[0], x->operands[1]);
  return then(w, pt_write_value(w, x), is_left ? PT_SLLI : PT_SRAI, (int32_t)amount->constant.i);
}

static pt_lanes write_extreme(pt_rule_writer *w, pt_expr *e) {
  pt_expr *x = e->operands[0], *y = e->operands[1];
  pt_instruction clip;
  if (w->packed == PT_I32 && e->op == PT_OP_MIN && is_constant(y) && x->op == PT_OP_MAX &&
      is_constant(x->operands[1]) && pt_is_word(x->operands[0]) &&
      pt_clip_instruction(x->operands[1]->constant.i, y->constant.i, &clip))
    return each(w, clip, x->operands[0], NULL);
  pt_lanes value = pt_write_value(w, x), other = pt_write_value(w, y);
  for (int i = 0; i < w->lanes; i++)
    value.lanes[i] = pt_write_extreme(w, 0, e->op == PT_OP_MIN, value.lanes[i], other.lanes[i]);
  return value;
}

/* A mask of some of a word's low bits needs no register. */
static pt_lanes write_mask(pt_rule_writer *w, pt_expr *x, pt_expr *mask) {
  int64_t bits = is_constant(mask) ? mask->constant.i : 0;
  if (bits <= 0 || bits > INT32_MAX || (bits & (bits + 1)) != 0)
    return binary(w, PT_AND, x, mask);
  return then(w, pt_write_value(w, x), PT_EXTRACT_BITS, PT_BIT_FIELD(0, __builtin_ctzll(bits + 1)));
}

/* otherwise + condition * (then - otherwise) */
static pt_lanes write_select(pt_rule_writer *w, pt_expr *e) {
  if (pt_is_number(e->operands[2], 0))
    return binary(w, PT_MUL, e->operands[0], e->operands[1]);
  pt_lanes gap = binary(w, PT_SUB, e->operands[1], e->operands[2]);
  pt_lanes condition = pt_write_value(w, e->operands[0]), value = pt_write_value(w, e->operands[2]);
  for (int i = 0; i < w->lanes; i++)
    value.lanes[i] = pt_asm_into(&w->a, pt_asm_copy(&w->a, 0, value.lanes[i]), PT_MAC,
                                 condition.lanes[i], gap.lanes[i]);
  return value;
}

/* A division takes up to 34 cycles. With 2^bits the least power of two from 2 up that the divisor's
 * magnitude does not pass, and m = floor(2^(31 + bits) / divisor) + 1, the quotient of any word x
 * is floor(x * m / 2^(31 + bits)), plus 1 if x is negative (Granlund and Montgomery, 1994). m has
 * 32 bits, so the high product is taken with m - 2^32, and x is added. */
static pt_lanes write_quotient(pt_rule_writer *w, pt_expr *x, pt_expr *y) {
  enum { HALF = 16 }; /* m is found in two steps of long division */
  if (is_constant(y) || y->variables & w->counted || !pt_is_word(x) ||
      pt_magnitude(y->range) > UINT16_MAX)
    return pt_give_up(w);
  pt_expr *word = pt_cast(PT_I32, y);
  pt_expr *divisor = pt_with(PT_OP_MAX, pt_cast(PT_U32, pt_unary(PT_OP_ABS, word)), 1);
  pt_expr *below = pt_with(PT_OP_MAX, pt_with(PT_OP_SUB, divisor, 1), 1);
  pt_expr *shift = pt_sub(pt_like(below, 31), pt_unary(PT_OP_CLZ, below)); /* bits - 1 */
  pt_expr *power = pt_binary(PT_OP_SHL, pt_like(shift, 1 << HALF), shift);
  pt_expr *low = pt_div(pt_with(PT_OP_SHL, pt_rem(power, divisor), HALF), divisor);
  pt_expr *m = pt_with(PT_OP_ADD, pt_add(pt_with(PT_OP_SHL, pt_div(power, divisor), HALF), low), 1);
  pt_lanes value = binary(w, PT_MULH, x, pt_cast(PT_I32, m)), dividend = pt_write_value(w, x);
  pt_reg amount = invariant(w, shift);
  pt_reg sign =
      y->range.low > 0 ? 0 : invariant(w, pt_clamp(word, pt_like(word, -1), pt_like(word, 1)));
  for (int i = 0; i < w->lanes; i++) {
    pt_reg product = pt_asm_op(&w->a, PT_ADD, value.lanes[i], dividend.lanes[i]);
    pt_reg rounded_down = pt_asm_op(&w->a, PT_SRA, product, amount);
    pt_reg is_negative = pt_asm_with(&w->a, PT_SRLI, dividend.lanes[i], 31);
    value.lanes[i] = pt_asm_op(&w->a, PT_ADD, rounded_down, is_negative);
    if (sign)
      value.lanes[i] = pt_asm_op(&w->a, PT_MUL, value.lanes[i], sign);
  }
  return value;
}

/* Before it wraps to a type of fewer than 32 bits. */
static pt_lanes write_operation(pt_rule_writer *w, pt_expr *e) {
  static const pt_mnemonic plain[] = {[PT_OP_SUB] = PT_SUB,
                                      [PT_OP_MUL] = PT_MUL,
                                      [PT_OP_OR] = PT_OR,
                                      [PT_OP_XOR] = PT_XOR,
                                      [PT_OP_LT] = PT_SLT};
  pt_expr *x = e->operands[0], *y = e->operands[e->operand_count - 1];
  if (e->op == PT_OP_BITCAST && x->type == PT_F32)
    return pt_write_value(w, x);
  if (pt_type_is_float(x->type))
    return pt_give_up(w);
  switch (e->op) {
  case PT_OP_CAST:
    return e->type == PT_BOOL ? pt_give_up(w) : pt_write_value(w, x);
  case PT_OP_SELECT:
    return write_select(w, e);
  case PT_OP_NEG:
    return binary(w, PT_SUB, pt_like(x, 0), x);
  case PT_OP_ABS:
    return binary(w, PT_ABS, x, NULL);
  case PT_OP_ADD:
    return write_sum(w, e);
  case PT_OP_DIV:
    return write_quotient(w, x, y);
  case PT_OP_AND:
    return write_mask(w, x, y);
  case PT_OP_SUB:
  case PT_OP_MUL:
  case PT_OP_OR:
  case PT_OP_XOR:
  case PT_OP_LT:
    return binary(w, plain[e->op], x, y);
  case PT_OP_LE:
    return then(w, binary(w, PT_SLT, y, x), PT_XORI, 1);
  case PT_OP_EQ:
    return then(w, binary(w, PT_XOR, x, y), PT_SLTIU, 1);
  case PT_OP_MIN:
  case PT_OP_MAX:
    return write_extreme(w, e);
  case PT_OP_SHL:
  case PT_OP_SHR:
    return write_shift(w, e);
  default:
    return pt_is_reduction(e) ? pt_write_reduction(w, e) : pt_give_up(w);
  }
}

static bool may_wrap(const pt_expr *e) {
  pt_range whole = pt_type_range(e->type);
  if (pt_type_bits(e->type) >= 32 || e->range.low > whole.low || e->range.high < whole.high)
    return false;
  if (e->op == PT_OP_CAST)
    return !pt_range_fits(e->operands[0]->range, e->type);
  return (e->op >= PT_OP_NEG && e->op <= PT_OP_MUL) || e->op == PT_OP_SHL ||
         e->op == PT_OP_REDUCE_SUM;
}

static pt_lanes write_anew(pt_rule_writer *w, pt_expr *e) {
  /* A float can be moved, and its bits can be read. */
  if (e->op == PT_OP_LOAD && e->type == PT_F32 && e->variables & w->counted)
    return pt_write_load(w, e);
  if (!pt_is_word(e))
    return pt_give_up(w);
  if (!(e->variables & w->counted))
    return pt_all_lanes(invariant(w, e));
  if (e->op == PT_OP_VARIABLE)
    return pt_give_up(w);
  if (e->op == PT_OP_LOAD)
    return pt_write_load(w, e);
  pt_lanes value = write_operation(w, e);
  if (!may_wrap(e))
    return value;
  int spare = 32 - pt_type_bits(e->type);
  value = then(w, value, PT_SLLI, spare);
  return then(w, value, pt_type_is_signed(e->type) ? PT_SRAI : PT_SRLI, spare);
}

pt_lanes pt_write_value(pt_rule_writer *w, pt_expr *e) {
  for (int i = 0; i < w->known.count; i++)
    if (w->known.items[i].e == e)
      return w->known.items[i].value;
  pt_lanes value = w->failed ? pt_all_lanes(0) : write_anew(w, e);
  PT_PUSH(w->a.ctx, w->known, (pt_known_lanes){.e = e, .value = value});
  return value;
}

void pt_forget_values(pt_rule_writer *w, int slot) {
  int kept = 0;
  for (int i = 0; i < w->known.count; i++)
    if (!(w->known.items[i].e->variables >> slot & 1))
      w->known.items[kept++] = w->known.items[i];
  w->known.count = kept;
}

bool pt_rule_is_packed(pt_rule_writer *w, pt_expr *e, pt_type type) {
  if (pt_type_is_float(e->type) || e->type == PT_BOOL || !pt_range_fits(e->range, type))
    return false;
  if (!(e->variables >> w->axis & 1))
    return !(e->variables >> PT_SLOT_COUNTER);
  const pt_cursor *cursor;
  switch (e->op) {
  case PT_OP_LOAD:
    cursor = pt_type_bytes(e->type) == 1 ? pt_cursor_of(w, e) : NULL;
    return cursor && cursor->element_bits == 8;
  case PT_OP_SELECT:
    return !(e->operands[0]->variables >> w->axis & 1) &&
           !(e->operands[0]->variables >> PT_SLOT_COUNTER) &&
           pt_rule_is_packed(w, e->operands[1], type) && pt_rule_is_packed(w, e->operands[2], type);
  case PT_OP_MIN:
  case PT_OP_MAX:
    return pt_rule_is_packed(w, e->operands[0], type) && pt_rule_is_packed(w, e->operands[1], type);
  case PT_OP_CAST:
  case PT_OP_REDUCE_MIN:
  case PT_OP_REDUCE_MAX:
    return pt_rule_is_packed(w, e->operands[e->operand_count - 1], type);
  default:
    return false;
  }
}
