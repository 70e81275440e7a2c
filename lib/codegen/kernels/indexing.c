#include "codegen/kernels/indexing.h"

LLVMValueRef pt_build_quotient(pt_builder *b, LLVMValueRef x, int64_t divisor) {
  return divisor == 1 ? x : LLVMBuildUDiv(b->ir, x, pt_i32(b, divisor), "");
}

LLVMValueRef pt_build_ceil_quotient(pt_builder *b, LLVMValueRef x, int64_t divisor) {
  return pt_build_quotient(b, pt_build_affine(b, x, 1, divisor - 1), divisor);
}

LLVMValueRef pt_build_digit(pt_builder *b, LLVMValueRef *x, int64_t base) {
  LLVMValueRef whole = *x;
  *x = pt_build_quotient(b, whole, base);
  return pt_build_sub(b, whole, pt_build_affine(b, *x, base, 0));
}

LLVMValueRef pt_build_past(pt_builder *b, LLVMValueRef pointer, int64_t bytes) {
  return pt_build_offset(b, pointer, pt_i32(b, bytes));
}

LLVMValueRef pt_build_step(pt_builder *b, LLVMValueRef pointer, LLVMValueRef index,
                           int64_t stride_bytes) {
  return pt_build_offset(b, pointer, pt_build_affine(b, index, stride_bytes, 0));
}

void pt_build_share(pt_builder *b, LLVMValueRef *begin, LLVMValueRef *end, LLVMValueRef part,
                    int parts) {
  if (parts == 1)
    return;
  LLVMValueRef share = pt_build_ceil_quotient(b, pt_build_sub(b, *end, *begin), parts);
  *begin = pt_build_min(b, pt_build_add(b, *begin, LLVMBuildNSWMul(b->ir, share, part, "")), *end);
  *end = pt_build_min(b, pt_build_add(b, *begin, share), *end);
}
