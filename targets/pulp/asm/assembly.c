/* Writing a block. */
#include "pulp/asm/assembly.h"

pt_reg pt_asm_register(pt_asm *a) { return ++a->last_register; }

pt_reg pt_asm_argument_of(pt_asm *a, LLVMValueRef value) {
  pt_reg reg = pt_asm_register(a);
  PT_PUSH(a->ctx, a->arguments, (pt_asm_argument){.reg = reg, .value = value});
  return reg;
}

pt_reg pt_asm_put(pt_asm *a, pt_instruction in) {
  if (!in.rd && !pt_is_structure(&in) && pt_writes_rd(&in))
    in.rd = pt_asm_register(a);
  PT_PUSH(a->ctx, a->code, in);
  return in.rd;
}

pt_reg pt_asm_constant(pt_asm *a, int64_t value) {
  uint32_t upper = ((uint32_t)value + 0x800) >> 12;
  int32_t lower = (int32_t)((uint32_t)value - (upper << 12));
  pt_reg reg = upper ? pt_asm_with(a, PT_LUI, 0, (int32_t)upper) : 0;
  if (upper && !lower)
    return reg;
  return pt_asm_put(a, (pt_instruction){.op = PT_ADDI, .rd = reg, .rs1 = reg, .immediate = lower});
}

pt_reg pt_asm_shared_constant(pt_asm *a, int64_t value) {
  if ((int32_t)value == 0)
    return 0;
  for (int i = 0; i < a->shared.count; i++)
    if (a->shared.items[i].value == (int32_t)value)
      return a->shared.items[i].reg;
  int before = a->code.count;
  pt_reg reg = pt_asm_constant(a, value);
  for (int moved = before; moved < a->code.count; moved++) {
    pt_instruction last = a->code.items[a->code.count - 1];
    for (int i = a->code.count - 1; i > a->shared_at; i--)
      a->code.items[i] = a->code.items[i - 1];
    a->code.items[a->shared_at] = last;
  }
  PT_PUSH(a->ctx, a->shared, (pt_asm_number){.reg = reg, .value = (int32_t)value});
  return reg;
}

pt_reg pt_asm_shared_bytes(pt_asm *a, int64_t value) {
  return pt_asm_shared_constant(a, pt_in_each_byte(value));
}

void pt_asm_share_from_here(pt_asm *a) {
  a->shared_at = a->code.count;
  a->shared.count = 0;
}

pt_reg pt_asm_dot(pt_asm *a, pt_reg sum, pt_type element, pt_reg values, pt_reg weights) {
  bool is_signed = pt_type_is_signed(element);
  pt_mnemonic starting = is_signed ? PT_DOT : PT_DOT_MIXED;
  pt_mnemonic adding = is_signed ? PT_DOT_ADD : PT_DOT_ADD_MIXED;
  return pt_asm_put(a, (pt_instruction){.op = sum ? adding : starting,
                                        .rd = sum,
                                        .rs1 = values,
                                        .rs2 = weights,
                                        .on_halves = pt_type_bytes(element) == 2});
}

pt_reg pt_asm_pack_pair(pt_asm *a, pt_reg word, pt_mnemonic half, pt_reg first, pt_reg second) {
  return pt_asm_put(
      a, (pt_instruction){
             .op = half, .rd = word, .rs1 = second, .rs2 = first, .is_fresh = half == PT_PACK_LOW});
}

pt_reg pt_asm_pack_bytes(pt_asm *a, pt_reg rd, const pt_reg bytes[4]) {
  rd = pt_asm_pack_pair(a, rd, PT_PACK_LOW, bytes[0], bytes[1]);
  if (bytes[2] || bytes[3])
    pt_asm_pack_pair(a, rd, PT_PACK_HIGH, bytes[2], bytes[3]);
  return rd;
}

void pt_asm_insert(pt_asm *a, pt_reg word, pt_reg value, int position, int bits) {
  pt_asm_put(a, (pt_instruction){.op = PT_INSERT_BITS,
                                 .rd = word,
                                 .rs1 = value,
                                 .immediate = PT_BIT_FIELD(position, bits)});
}

pt_reg pt_asm_clamp(pt_asm *a, pt_reg x, int32_t low, int32_t high) {
  pt_instruction clip;
  if (pt_clip_instruction(low, high, &clip))
    return pt_asm_with(a, clip.op, x, clip.immediate);
  if (low == 0)
    return pt_asm_op(a, PT_CLIPU_BY, x, pt_asm_shared_constant(a, high));
  x = pt_asm_op(a, PT_MAX, x, pt_asm_shared_constant(a, low));
  if (pt_clip_instruction(-high - 1, high, &clip) && low >= -high - 1)
    return pt_asm_with(a, clip.op, x, clip.immediate);
  return pt_asm_op(a, PT_MIN, x, pt_asm_shared_constant(a, high));
}

/* Two words become their low halves and their high halves. */
static void interleave_halves(pt_asm *a, pt_reg *first, pt_reg *second) {
  enum { HIGH_HALVES = 0x07060302 };
  pt_reg low = pt_asm_op(a, PT_PACK_HALVES, *second, *first);
  *second = pt_asm_into(a, *first, PT_V_SHUFFLE2, *second, pt_asm_shared_constant(a, HIGH_HALVES));
  *first = low;
}

void pt_asm_unzip_bytes(pt_asm *a, pt_reg first, pt_reg second, pt_reg even_and_odd[2]) {
  enum { EVEN_BYTES = 0x06040200, ODD_BYTES = 0x07050301 };
  pt_reg even_bytes = pt_asm_shared_constant(a, EVEN_BYTES);
  even_and_odd[0] = pt_asm_into(a, pt_asm_copy(a, 0, first), PT_V_SHUFFLE2, second, even_bytes);
  even_and_odd[1] =
      pt_asm_into(a, first, PT_V_SHUFFLE2, second, pt_asm_shared_constant(a, ODD_BYTES));
}

void pt_asm_transpose(pt_asm *a, pt_reg *words, int lanes) {
  for (int i = 0; i < lanes; i += 2)
    interleave_halves(a, &words[i], &words[i + 1]);
  if (lanes == 2)
    return;
  pt_reg pairs[2][2] = {{words[0], words[2]}, {words[1], words[3]}};
  for (int half = 0; half < 2; half++)
    pt_asm_unzip_bytes(a, pairs[half][0], pairs[half][1], &words[2 * half]);
}

pt_mnemonic pt_load_of(pt_type type) {
  bool is_signed = pt_type_is_signed(type);
  if (pt_type_bytes(type) == 1)
    return is_signed ? PT_LB : PT_LBU;
  if (pt_type_bytes(type) == 2)
    return is_signed ? PT_LH : PT_LHU;
  return PT_LW;
}

pt_mnemonic pt_store_of(int bytes) {
  if (bytes == 1)
    return PT_SB;
  return bytes == 2 ? PT_SH : PT_SW;
}

static pt_instruction access(pt_asm *a, pt_mnemonic op, pt_reg pointer, int64_t offset) {
  if (pt_fits_immediate(offset))
    return (pt_instruction){.op = op, .rs1 = pointer, .immediate = (int32_t)offset};
  pt_reg address = pt_asm_constant(a, offset);
  return (pt_instruction){.op = op, .rs1 = pt_asm_into(a, address, PT_ADD, address, pointer)};
}

pt_reg pt_asm_load(pt_asm *a, pt_mnemonic op, pt_reg pointer, int64_t offset) {
  return pt_asm_put(a, access(a, op, pointer, offset));
}

void pt_asm_store(pt_asm *a, pt_mnemonic op, pt_reg value, pt_reg pointer, int64_t offset) {
  pt_instruction store = access(a, op, pointer, offset);
  store.rs2 = value;
  pt_asm_put(a, store);
}

pt_reg pt_asm_load_next(pt_asm *a, pt_mnemonic op, pt_reg pointer, int64_t step) {
  if (pt_fits_immediate(step))
    return pt_asm_with(a, op + PT_THEN_ADD, pointer, (int32_t)step);
  return pt_asm_op(a, op + PT_THEN_ADD_REGISTER, pointer, pt_asm_shared_constant(a, step));
}

void pt_asm_store_next(pt_asm *a, pt_mnemonic op, pt_reg value, pt_reg pointer, int64_t step) {
  if (pt_fits_immediate(step))
    pt_asm_put(a, (pt_instruction){
                      .op = op + PT_THEN_ADD, .rs1 = pointer, .rs2 = value, .immediate = step});
  else
    pt_asm_into(a, pt_asm_shared_constant(a, step), op + PT_THEN_ADD_REGISTER, pointer, value);
}

static bool join_last_step(pt_asm *a, pt_reg pointer, int64_t bytes) {
  for (int i = a->code.count - 1; i >= 0 && !pt_is_structure(&a->code.items[i]); i--) {
    pt_instruction *in = &a->code.items[i];
    if (in->rd != pointer && in->rs1 != pointer && in->rs2 != pointer)
      continue;
    bool steps = pt_adds_immediate_to_pointer(in) || (in->op == PT_ADDI && in->rd == pointer);
    if (!steps || in->rs1 != pointer || !pt_fits_immediate(in->immediate + bytes))
      return false;
    in->immediate += (int32_t)bytes;
    return true;
  }
  return false;
}

void pt_asm_advance(pt_asm *a, pt_reg pointer, int64_t bytes) {
  if (bytes == 0 || join_last_step(a, pointer, bytes))
    return;
  if (pt_fits_immediate(bytes))
    pt_asm_put(a,
               (pt_instruction){.op = PT_ADDI, .rd = pointer, .rs1 = pointer, .immediate = bytes});
  else
    pt_asm_into(a, pointer, PT_ADD, pointer, pt_asm_constant(a, bytes));
}

/* PT_LOOP has its count in rs1 and any bound on that in the immediate. PT_END_LOOP has the number
 * of levels inside in the immediate and, if it is no hardware loop, the counter in rs1. */
void pt_asm_loop(pt_asm *a, pt_reg count) { pt_asm_op(a, PT_LOOP, count, 0); }

void pt_asm_loop_up_to(pt_asm *a, pt_reg count, int64_t most) {
  assert(most > 0);
  pt_asm_with(a, PT_LOOP, count, (int32_t)most);
}

void pt_asm_repeat(pt_asm *a, int64_t count) {
  pt_asm_loop_up_to(a, pt_asm_constant(a, count), count);
}

static void pad(pt_asm *a, int count) {
  for (int i = 0; i < count; i++)
    PT_PUSH(a->ctx, a->code, (pt_instruction){.op = PT_ADDI});
}

/* For silicon, a hardware loop has three instructions or more, and its end lies two past any inner
 * loop's end and any target of a branch. */
void pt_asm_end_loop(pt_asm *a) {
  int begin = a->code.count - 1, depth = 0, levels = 0, plain_at_end = -1;
  for (; depth > 0 || a->code.items[begin].op != PT_LOOP; begin--) {
    const pt_instruction *in = &a->code.items[begin];
    if (pt_is_structure(in) && plain_at_end < 0)
      plain_at_end = a->code.count - 1 - begin;
    if (in->op == PT_LOOP)
      depth--;
    if (in->op == PT_END_LOOP) {
      depth++;
      if (in->immediate >= levels)
        levels = in->immediate + 1;
    }
  }
  /* lp.setup gives the body's length in half words, and `.insn` takes that only up to 2,047. */
  enum { HARDWARE_LEVELS = 2, LONGEST_BODY = 1000 };
  int length = a->code.count - 1 - begin;
  pt_reg counter = 0;
  if (levels >= HARDWARE_LEVELS || length > LONGEST_BODY) {
    counter = a->code.items[begin].rs1;
    levels = HARDWARE_LEVELS;
    pt_asm_advance(a, counter, -1);
  } else {
    pad(a, plain_at_end < 0 ? 3 - length : 2 - plain_at_end);
  }
  pt_asm_with(a, PT_END_LOOP, counter, levels);
}

void pt_asm_if_nonzero(pt_asm *a, pt_reg condition) { pt_asm_op(a, PT_IF_NONZERO, condition, 0); }
void pt_asm_if_rarely(pt_asm *a, pt_reg condition) { pt_asm_with(a, PT_IF_NONZERO, condition, 1); }
void pt_asm_end_if(pt_asm *a) { pt_asm_op(a, PT_END_IF, 0, 0); }

void pt_asm_free(pt_asm *a) {
  pt_free(a->ctx, a->code.items);
  pt_free(a->ctx, a->arguments.items);
  pt_free(a->ctx, a->shared.items);
  *a = (pt_asm){.ctx = a->ctx};
}
