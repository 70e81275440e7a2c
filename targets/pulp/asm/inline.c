/* A finished block as LLVM's inline assembly. Nothing in it is compressed, so that the length of a
 * hardware loop is known here. Branches go to labels, since the assembler makes two instructions of
 * one that reaches beyond 4 KiB. No hardware loop is long enough to hold such a branch. */
#include "pulp/asm/schedule.h"

#include <string.h>

typedef PT_LIST(char) asm_text;

static void append(pt_context *ctx, asm_text *out, const char *piece, char separator) {
  if (out->count > 0)
    PT_PUSH(ctx, *out, separator);
  for (const char *c = piece; *c; c++)
    PT_PUSH(ctx, *out, *c);
}

static const char *const register_names[] = {
    "x0",  "x1",  "x2",  "x3",  "x4",  "x5",  "x6",  "x7",  "x8",  "x9",  "x10",
    "x11", "x12", "x13", "x14", "x15", "x16", "x17", "x18", "x19", "x20", "x21",
    "x22", "x23", "x24", "x25", "x26", "x27", "x28", "x29", "x30", "x31"};

static bool takes_space(const pt_asm *a, int index) {
  const pt_instruction *in = &a->code.items[index];
  if (in->op == PT_LOOP)
    return !a->code.items[pt_matching_end(a, index)].rs1;
  return in->op == PT_END_LOOP ? in->rs1 != 0 : in->op != PT_END_IF;
}

static int words_between(const pt_asm *a, int begin, int end) {
  int words = 0;
  for (int i = begin; i < end; i++)
    if (takes_space(a, i))
      words++;
  return words;
}

/* `spill_word` is the number of that operand. */
static const char *line_of(const pt_asm *a, int index, int spill_word) {
  const pt_instruction *in = &a->code.items[index];
  const char *names[] = {register_names[in->rd], register_names[in->rs1], register_names[in->rs2]};
  if (in->op == PT_SPILL)
    return pt_format(a->ctx, "sw %s, $%d", names[2], spill_word);
  if (in->op == PT_RELOAD)
    return pt_format(a->ctx, "lw %s, $%d", names[0], spill_word);
  if (!pt_is_structure(in))
    return pt_instruction_text(a->ctx, in, names);
  if (in->op == PT_END_LOOP) {
    int begin = index - 1;
    while (a->code.items[begin].op != PT_LOOP || pt_matching_end(a, begin) != index)
      begin--;
    return pt_format(a->ctx, "bnez %s, %db", names[1], begin);
  }
  int end = pt_matching_end(a, index);
  if (in->op == PT_IF_NONZERO)
    return pt_format(a->ctx, "beqz %s, %df", names[1], end);
  return pt_format(a->ctx, ".insn i 0x7b, 4, x%d, %s, %d # lp.setup", a->code.items[end].immediate,
                   names[1], 2 * words_between(a, index + 1, end));
}

/* A branch's target is labelled with its index. LLVM takes every line for an instruction, so a
 * label shares that of the next. */
static asm_text code_of(const pt_asm *a, int spill_word) {
  asm_text code = {0};
  char separator = '\n';
  append(a->ctx, &code, ".p2align 2\n.option push\n.option norvc", separator);
  for (int i = 0; i < a->code.count; i++) {
    if (takes_space(a, i)) {
      append(a->ctx, &code, line_of(a, i, spill_word), separator);
      separator = '\n';
    } else if (a->code.items[i].op != PT_END_LOOP) {
      append(a->ctx, &code, pt_format(a->ctx, "%d:", i), separator);
      separator = ' ';
    }
  }
  append(a->ctx, &code, ".option pop", separator);
  return code;
}

static LLVMValueRef call(pt_builder *b, asm_text code, asm_text constraints, LLVMTypeRef result,
                         LLVMValueRef *arguments, int count, bool has_effects) {
  LLVMTypeRef types[32];
  for (int i = 0; i < count; i++)
    types[i] = LLVMTypeOf(arguments[i]);
  LLVMTypeRef type = LLVMFunctionType(result, types, (unsigned)count, false);
  LLVMValueRef callee = LLVMGetInlineAsm(type, code.items, (size_t)code.count, constraints.items,
                                         (size_t)constraints.count, has_effects, false,
                                         LLVMInlineAsmDialectATT, false);
  pt_free(b->ctx, code.items);
  pt_free(b->ctx, constraints.items);
  return LLVMBuildCall2(b->ir, type, callee, arguments, (unsigned)count, "");
}

static bool spills(const pt_asm *a) {
  for (int i = 0; i < a->code.count; i++)
    if (a->code.items[i].op == PT_SPILL)
      return true;
  return false;
}

/* LLVM wants to know what an operand in memory holds. */
static void mark_as_word(pt_builder *b, LLVMValueRef asm_call, int argument) {
  static const char name[] = "elementtype";
  unsigned kind = LLVMGetEnumAttributeKindForName(name, sizeof name - 1);
  LLVMAddCallSiteAttribute(asm_call, (unsigned)argument + 1,
                           LLVMCreateTypeAttribute(b->llvm, kind, b->i32));
}

LLVMValueRef pt_asm_emit(pt_asm *a, pt_builder *b) {
  if (!pt_asm_finish(a))
    pt_fail(a->ctx, "internal error: a PULP block needs more registers than there are");
  /* An argument's register that the block changes must be an output; it cannot be a clobber. */
  uint32_t written = 0, outputs = pt_register_bit(a->result);
  for (int i = 0; i < a->code.count; i++)
    written |= pt_written_registers(&a->code.items[i]);
  for (int i = 0; i < a->arguments.count; i++)
    outputs |= written & pt_register_bit(a->arguments.items[i].reg);
  asm_text constraints = {0};
  LLVMTypeRef fields[32];
  unsigned field_count = 0, result_field = 0;
  for (pt_reg reg = 1; reg < 32; reg++)
    if (outputs >> reg & 1) {
      append(a->ctx, &constraints, pt_format(a->ctx, "={x%d}", reg), ',');
      if (reg == a->result)
        result_field = field_count;
      fields[field_count++] = b->i32;
    }
  LLVMValueRef arguments[32];
  int count = 0;
  if (spills(a)) {
    append(a->ctx, &constraints, "=*m", ',');
    arguments[count++] = pt_local_create(b, LLVMGetUndef(b->i32)).address;
  }
  for (int i = 0; i < a->arguments.count; i++) {
    append(a->ctx, &constraints, pt_format(a->ctx, "{x%d}", a->arguments.items[i].reg), ',');
    arguments[count++] = a->arguments.items[i].value;
  }
  for (pt_reg reg = 1; reg < 32; reg++)
    if ((written & ~outputs) >> reg & 1)
      append(a->ctx, &constraints, pt_format(a->ctx, "~{x%d}", reg), ',');
  append(a->ctx, &constraints, "~{memory}", ',');

  LLVMTypeRef type = b->void_type;
  if (field_count == 1)
    type = b->i32;
  else if (field_count > 1)
    type = LLVMStructTypeInContext(b->llvm, fields, field_count, false);
  LLVMValueRef value =
      call(b, code_of(a, (int)field_count), constraints, type, arguments, count, true);
  if (spills(a))
    mark_as_word(b, value, 0);
  if (a->result && field_count > 1)
    value = LLVMBuildExtractValue(b->ir, value, result_field, "");
  pt_asm_free(a);
  return value;
}

LLVMValueRef pt_emit_instruction(pt_builder *b, pt_instruction in, LLVMValueRef rs1,
                                 LLVMValueRef rs2, LLVMValueRef rd) {
  asm_text code = {0}, constraints = {0};
  append(b->ctx, &code, pt_instruction_text(b->ctx, &in, (const char *[]){"$0", "$1", "$2"}), '\n');
  static const char *const operand_constraints[] = {"r", "r", "0"};
  LLVMValueRef operands[] = {rs1, rs2, rd};
  append(b->ctx, &constraints, "=r", ',');
  int count = 0;
  for (; count < PT_COUNT(operands) && operands[count]; count++)
    append(b->ctx, &constraints, operand_constraints[count], ',');
  LLVMValueRef value = call(b, code, constraints, b->i32, operands, count, false);
  /* So that LLVM may move it, merge it with its like and drop it. */
  const char *const attributes[] = {"memory", "nounwind", "willreturn"};
  for (int i = 0; i < PT_COUNT(attributes); i++) {
    unsigned kind = LLVMGetEnumAttributeKindForName(attributes[i], strlen(attributes[i]));
    LLVMAddCallSiteAttribute(value, LLVMAttributeFunctionIndex,
                             LLVMCreateEnumAttribute(b->llvm, kind, 0));
  }
  return value;
}
