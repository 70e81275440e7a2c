/* One operation of a rule as LLVM instructions. Where LLVM leaves a case undefined it is guarded,
 * unless the operands' ranges rule it out. */
#include "codegen/translator.h"

#include "graph/match.h"
#include "graph/operation.h"

typedef struct {
  pt_builder *b;
  const pt_expr *e;
  pt_type type; /* of the operands */
  int lanes;
  LLVMValueRef x, y;
} llvm_operation;

static LLVMValueRef number(const llvm_operation *o, int64_t value) {
  return pt_constant_value(o->b, o->type, (pt_scalar){.i = value}, o->lanes);
}

static LLVMValueRef overloaded(const llvm_operation *o, const char *name, LLVMValueRef second) {
  LLVMTypeRef type = LLVMTypeOf(o->x);
  return pt_build_intrinsic(o->b, name, &type, 1, (LLVMValueRef[]){o->x, second}, second ? 2 : 1);
}

static bool may_be(const pt_expr *e, double value) {
  return e->range.low <= value && value <= e->range.high;
}

/* The 4-bit types are held in a byte. */
static LLVMValueRef wrap_nibble(pt_builder *b, pt_type type, LLVMValueRef value, int lanes) {
  if (pt_type_bits(type) != 4)
    return value;
  LLVMValueRef four = pt_constant_value(b, PT_U8, (pt_scalar){.i = 4}, lanes);
  return LLVMBuildBinOp(b->ir, type == PT_I4 ? LLVMAShr : LLVMLShr,
                        LLVMBuildShl(b->ir, value, four, ""), four, "");
}

static LLVMValueRef float_to_integer(const llvm_operation *o, LLVMTypeRef to) {
  LLVMBuilderRef ir = o->b->ir;
  bool is_signed = pt_type_is_signed(o->e->type);
  if (pt_range_fits(o->e->operands[0]->range, o->e->type))
    return LLVMBuildCast(ir, is_signed ? LLVMFPToSI : LLVMFPToUI, o->x, to, "");
  LLVMTypeRef exact = LLVMIntTypeInContext(o->b->llvm, (unsigned)pt_type_bits(o->e->type));
  LLVMTypeRef types[] = {o->lanes > 1 ? LLVMVectorType(exact, (unsigned)o->lanes) : exact,
                         LLVMTypeOf(o->x)};
  LLVMValueRef saturated = pt_build_intrinsic(
      o->b, is_signed ? "llvm.fptosi.sat" : "llvm.fptoui.sat", types, 2, (LLVMValueRef[]){o->x}, 1);
  return LLVMBuildIntCast2(ir, saturated, to, is_signed, "");
}

static LLVMValueRef cast(const llvm_operation *o) {
  LLVMBuilderRef ir = o->b->ir;
  LLVMTypeRef to = pt_llvm_type(o->b, o->e->type, o->lanes);
  bool from_float = pt_type_is_float(o->type), from_signed = pt_type_is_signed(o->type);
  if (o->e->type == PT_BOOL)
    return from_float ? LLVMBuildFCmp(ir, LLVMRealUNE, o->x, number(o, 0), "")
                      : LLVMBuildIsNotNull(ir, o->x, "");
  if (pt_type_is_float(o->e->type) && from_float)
    return LLVMBuildFPCast(ir, o->x, to, "");
  if (pt_type_is_float(o->e->type))
    return LLVMBuildCast(ir, from_signed ? LLVMSIToFP : LLVMUIToFP, o->x, to, "");
  if (from_float)
    return float_to_integer(o, to);
  return wrap_nibble(o->b, o->e->type, LLVMBuildIntCast2(ir, o->x, to, from_signed, ""), o->lanes);
}

static LLVMValueRef float_extreme(const llvm_operation *o) {
  LLVMBuilderRef ir = o->b->ir;
  LLVMRealPredicate beats = o->e->op == PT_OP_MIN ? LLVMRealOLT : LLVMRealOGT;
  LLVMValueRef takes_y = LLVMBuildFCmp(ir, beats, o->y, o->x, "");
  if (!pt_range_is_finite(o->e->operands[1]->range))
    takes_y = LLVMBuildOr(ir, takes_y, LLVMBuildFCmp(ir, LLVMRealUNO, o->y, o->y, ""), "");
  return LLVMBuildSelect(ir, takes_y, o->y, o->x, "");
}

static LLVMValueRef on_floats(const llvm_operation *o) {
  static const LLVMOpcode arithmetic[] = {[PT_OP_ADD] = LLVMFAdd,
                                          [PT_OP_SUB] = LLVMFSub,
                                          [PT_OP_MUL] = LLVMFMul,
                                          [PT_OP_DIV] = LLVMFDiv};
  static const LLVMRealPredicate predicates[] = {
      [PT_OP_EQ] = LLVMRealOEQ, [PT_OP_LT] = LLVMRealOLT, [PT_OP_LE] = LLVMRealOLE};
  pt_opcode op = o->e->op;
  if (pt_is_comparison(op))
    return LLVMBuildFCmp(o->b->ir, predicates[op], o->x, o->y, "");
  if (op == PT_OP_MIN || op == PT_OP_MAX)
    return float_extreme(o);
  if (op == PT_OP_NEG)
    return LLVMBuildFNeg(o->b->ir, o->x, "");
  if (op == PT_OP_ABS || op == PT_OP_SQRT)
    return overloaded(o, op == PT_OP_ABS ? "llvm.fabs" : "llvm.sqrt", NULL);
  assert(op >= PT_OP_ADD && op <= PT_OP_DIV && "pt_lower_rule leaves no other");
  LLVMValueRef result = LLVMBuildBinOp(o->b->ir, arithmetic[op], o->x, o->y, "");
  if (o->b->may_fuse && LLVMIsAInstruction(result))
    LLVMSetFastMathFlags(result, LLVMFastMathAllowContract);
  return result;
}

static LLVMValueRef divide(const llvm_operation *o) {
  LLVMBuilderRef ir = o->b->ir;
  const pt_expr *dividend = o->e->operands[0], *divisor = o->e->operands[1];
  bool is_signed = dividend->range.low < 0 || divisor->range.low < 0;
  LLVMOpcode quotient = is_signed ? LLVMSDiv : LLVMUDiv,
             remainder = is_signed ? LLVMSRem : LLVMURem;
  LLVMOpcode opcode = o->e->op == PT_OP_DIV ? quotient : remainder;
  LLVMValueRef safe = o->y, by_zero = LLVMBuildIsNull(ir, o->y, "");
  if (may_be(divisor, 0))
    safe = LLVMBuildSelect(ir, by_zero, number(o, 1), safe, "");
  /* The least number over -1 wraps to itself, which is also that number over 1. */
  double least = pt_type_range(o->type).low;
  if (may_be(divisor, -1) && may_be(dividend, least)) {
    LLVMValueRef overflows =
        LLVMBuildAnd(ir, LLVMBuildICmp(ir, LLVMIntEQ, o->y, number(o, -1), ""),
                     LLVMBuildICmp(ir, LLVMIntEQ, o->x, number(o, (int64_t)least), ""), "");
    safe = LLVMBuildSelect(ir, overflows, number(o, 1), safe, "");
  }
  LLVMValueRef result = LLVMBuildBinOp(ir, opcode, o->x, safe, "");
  return may_be(divisor, 0) ? LLVMBuildSelect(ir, by_zero, number(o, 0), result, "") : result;
}

static LLVMValueRef shift(const llvm_operation *o) {
  LLVMBuilderRef ir = o->b->ir;
  int bits = pt_type_bits(o->type);
  LLVMOpcode right = pt_type_is_signed(o->type) ? LLVMAShr : LLVMLShr;
  LLVMOpcode opcode = o->e->op == PT_OP_SHL ? LLVMShl : right;
  LLVMValueRef shifted = LLVMBuildBinOp(ir, opcode, o->x, o->y, "");
  pt_range amount = o->e->operands[1]->range;
  if (amount.low >= 0 && amount.high < bits)
    return shifted;
  LLVMValueRef all_out =
      opcode == LLVMAShr ? LLVMBuildAShr(ir, o->x, number(o, bits - 1), "") : number(o, 0);
  return LLVMBuildSelect(ir, LLVMBuildICmp(ir, LLVMIntULT, o->y, number(o, bits), ""), shifted,
                         all_out, "");
}

static LLVMValueRef ring_operation(const llvm_operation *o, LLVMOpcode opcode) {
  LLVMValueRef result = LLVMBuildBinOp(o->b->ir, opcode, o->x, o->y, "");
  if (!LLVMIsAInstruction(result) || !pt_never_wraps(o->e))
    return result;
  if (pt_type_is_signed(o->type))
    LLVMSetNSW(result, true);
  else
    LLVMSetNUW(result, true);
  return result;
}

static LLVMValueRef leading_zeros(llvm_operation o) {
  if (pt_type_bits(o.type) == 4) {
    LLVMValueRef low_half = pt_constant_value(o.b, PT_U8, (pt_scalar){.i = 15}, o.lanes);
    o.x = LLVMBuildOr(o.b->ir, LLVMBuildShl(o.b->ir, o.x, number(&o, 4), ""), low_half, "");
  }
  return overloaded(&o, "llvm.ctlz", LLVMConstNull(o.b->i1));
}

static LLVMValueRef on_integers(const llvm_operation *o) {
  LLVMBuilderRef ir = o->b->ir;
  bool is_signed = pt_type_is_signed(o->type);
  switch (o->e->op) {
  case PT_OP_NEG:
    return LLVMBuildNeg(ir, o->x, "");
  case PT_OP_ABS:
    return overloaded(o, "llvm.abs", LLVMConstNull(o->b->i1));
  case PT_OP_NOT:
    return LLVMBuildNot(ir, o->x, "");
  case PT_OP_CLZ:
    return leading_zeros(*o);
  case PT_OP_ADD:
    return ring_operation(o, LLVMAdd);
  case PT_OP_SUB:
    return ring_operation(o, LLVMSub);
  case PT_OP_MUL:
    return ring_operation(o, LLVMMul);
  case PT_OP_DIV:
  case PT_OP_REM:
    return divide(o);
  case PT_OP_MIN:
    return overloaded(o, is_signed ? "llvm.smin" : "llvm.umin", o->y);
  case PT_OP_MAX:
    return overloaded(o, is_signed ? "llvm.smax" : "llvm.umax", o->y);
  case PT_OP_AND:
    return LLVMBuildAnd(ir, o->x, o->y, "");
  case PT_OP_OR:
    return LLVMBuildOr(ir, o->x, o->y, "");
  case PT_OP_XOR:
    return LLVMBuildXor(ir, o->x, o->y, "");
  case PT_OP_EQ:
    return LLVMBuildICmp(ir, LLVMIntEQ, o->x, o->y, "");
  case PT_OP_LT:
    return LLVMBuildICmp(ir, is_signed ? LLVMIntSLT : LLVMIntULT, o->x, o->y, "");
  case PT_OP_LE:
    return LLVMBuildICmp(ir, is_signed ? LLVMIntSLE : LLVMIntULE, o->x, o->y, "");
  default:
    return shift(o);
  }
}

LLVMValueRef pt_translate_operation(pt_builder *b, const pt_expr *e, LLVMValueRef *operands,
                                    int lanes) {
  const pt_codegen_hooks *hooks = b->machine->target.codegen;
  if (hooks && hooks->operation && b->machine->optimization != PT_OPTIMIZE_NOTHING) {
    LLVMValueRef own = hooks->operation(b, e, operands);
    if (own)
      return own;
  }
  llvm_operation o = {.b = b,
                      .e = e,
                      .type = e->operands[0]->type,
                      .lanes = lanes,
                      .x = operands[0],
                      .y = operands[e->operand_count - 1]};
  if (e->op == PT_OP_SELECT)
    return LLVMBuildSelect(b->ir, operands[0], operands[1], operands[2], "");
  if (e->op == PT_OP_BITCAST)
    return LLVMBuildBitCast(b->ir, o.x, pt_llvm_type(b, e->type, lanes), "");
  if (e->op == PT_OP_CAST)
    return cast(&o);
  return pt_type_is_float(o.type) ? on_floats(&o) : wrap_nibble(b, e->type, on_integers(&o), lanes);
}
