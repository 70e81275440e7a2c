/* LLVM 19 merges a vector conversion with a scaling by a power of two into one fixed-point VCVT.
 * If the same block needs that exponent in a register, it encodes the register's number in its
 * place. A fence on the float side of every conversion keeps the two apart, in any pipeline. */
#include "cortex-m/kernels.h"

static LLVMValueRef fence(pt_builder *b, LLVMValueRef floats) {
  LLVMTypeRef type = LLVMTypeOf(floats);
  return pt_build_intrinsic(b, "llvm.arithmetic.fence", &type, 1, &floats, 1);
}

static LLVMValueRef convert(pt_builder *b, const pt_expr *e, LLVMValueRef *operands) {
  LLVMTypeRef type = LLVMTypeOf(operands[0]);
  if (e->op != PT_OP_CAST || LLVMGetTypeKind(type) != LLVMVectorTypeKind)
    return NULL;
  pt_type from = e->operands[0]->type;
  if (from == PT_F32 && !pt_type_is_float(e->type))
    operands[0] = fence(b, operands[0]);
  if (e->type != PT_F32 || pt_type_is_float(from))
    return NULL;
  return fence(b, LLVMBuildCast(b->ir, pt_type_is_signed(from) ? LLVMSIToFP : LLVMUIToFP,
                                operands[0], LLVMVectorType(b->f32, LLVMGetVectorSize(type)), ""));
}

const pt_codegen_hooks pt_helium_hooks = {.operation = convert};
