#include "codegen/kernels/blocks/arithmetic.h"

#include "codegen/lanes.h"

#include <string.h>

pt_type pt_weight_cell_type(int bits) {
  if (bits == 32)
    return PT_F32;
  return bits == 16 ? PT_I16 : PT_I8;
}

LLVMValueRef pt_build_weight_field(pt_builder *b, LLVMValueRef cells, int bits, int field) {
  if (bits >= 8)
    return cells;
  LLVMTypeRef type = LLVMTypeOf(cells);
  if (LLVMGetTypeKind(type) == LLVMVectorTypeKind)
    type = LLVMGetElementType(type);
  int width = (int)LLVMGetIntTypeWidth(type);
  LLVMValueRef on_top =
      LLVMBuildShl(b->ir, cells, pt_build_like(cells, width - bits * (field + 1)), "");
  LLVMValueRef weight = LLVMBuildAShr(b->ir, on_top, pt_build_like(cells, width - bits), "");
  return bits == 1 ? LLVMBuildOr(b->ir, weight, pt_build_like(cells, 1), "") : weight;
}

LLVMValueRef pt_build_widen(pt_builder *b, LLVMValueRef value, pt_type from, pt_type to,
                            int lanes) {
  if (to == PT_F32)
    return value;
  return LLVMBuildIntCast2(b->ir, value, pt_llvm_type(b, to, lanes), pt_type_is_signed(from), "");
}

LLVMValueRef pt_build_weight(pt_builder *b, LLVMValueRef cells, int bits, int field, pt_type type,
                             int lanes) {
  pt_type cell_type = pt_weight_cell_type(bits);
  if (cell_type == PT_F32)
    return cells;
  cells = pt_build_widen(b, cells, cell_type, type == PT_F32 ? PT_I32 : type, lanes);
  LLVMValueRef weight = pt_build_weight_field(b, cells, bits, field);
  return type == PT_F32 ? LLVMBuildSIToFP(b->ir, weight, pt_llvm_type(b, type, lanes), "") : weight;
}

LLVMValueRef pt_build_empty_sum(pt_builder *b, pt_type type, int lanes) {
  LLVMValueRef zero =
      type == PT_F32 ? LLVMConstReal(b->f32, -0.0) : LLVMConstNull(pt_llvm_type(b, type, 1));
  return pt_splat(b, zero, lanes);
}

LLVMValueRef pt_build_multiply_add(pt_builder *b, const pt_block_traits *traits, pt_type type,
                                   LLVMValueRef sum, LLVMValueRef x, LLVMValueRef y) {
  if (!sum)
    return LLVMBuildBinOp(b->ir, type == PT_F32 ? LLVMFMul : LLVMMul, x, y, "");
  if (type != PT_F32)
    return LLVMBuildAdd(b->ir, sum, LLVMBuildMul(b->ir, x, y, ""), "");
  LLVMTypeRef llvm_type = LLVMTypeOf(sum);
  return pt_build_intrinsic(b, traits->fuses ? "llvm.fma" : "llvm.fmuladd", &llvm_type, 1,
                            (LLVMValueRef[]){x, y, sum}, 3);
}

static LLVMValueRef float_total(pt_builder *b, LLVMValueRef vector, int first, int count) {
  if (count == 1)
    return LLVMBuildExtractElement(b->ir, vector, pt_i32(b, first), "");
  LLVMValueRef low = float_total(b, vector, first, count / 2);
  return LLVMBuildFAdd(b->ir, low, float_total(b, vector, first + count / 2, count - count / 2),
                       "");
}

LLVMValueRef pt_build_total(pt_builder *b, LLVMValueRef value) {
  LLVMTypeRef type = LLVMTypeOf(value);
  if (pt_lane_count(value) == 1)
    return value;
  if (LLVMGetElementType(type) != b->f32)
    return pt_build_reduction(b, "add", value);
  return b->machine->target.vector_register_bits > 0
             ? pt_build_reduction(b, "fadd", value)
             : float_total(b, value, 0, pt_lane_count(value));
}

LLVMValueRef pt_build_pin(pt_builder *b, LLVMValueRef value, const char *constraint) {
  if (!constraint)
    return value;
  LLVMTypeRef type = LLVMTypeOf(value), signature = LLVMFunctionType(type, &type, 1, false);
  char *constraints = pt_format(b->ctx, "=%s,0", constraint);
  LLVMValueRef nothing = LLVMGetInlineAsm(signature, "", 0, constraints, strlen(constraints), true,
                                          false, LLVMInlineAsmDialectATT, false);
  pt_free(b->ctx, constraints);
  return LLVMBuildCall2(b->ir, signature, nothing, &value, 1, "");
}
