/* Sums, sums of products and maxima along a row of bytes or halfwords, a register at a time. */
#include "cortex-m/kernels.h"

#include "codegen/lanes.h"
#include "cortex-m/thumb.h"

enum { ONE_IN_EACH_HALF = 0x00010001 };

static LLVMValueRef widened(pt_builder *b, LLVMValueRef vector, LLVMTypeRef to, bool is_signed) {
  LLVMTypeRef type = LLVMVectorType(to, LLVMGetVectorSize(LLVMTypeOf(vector)));
  return LLVMBuildIntCast2(b->ir, vector, type, is_signed, "");
}

/* LLVM makes one VADDVA, VMLADAVA or VMLALDAVA of this. */
LLVMValueRef pt_helium_add_terms(pt_builder *b, LLVMValueRef sum, LLVMValueRef x, LLVMValueRef y,
                                 bool is_signed) {
  LLVMValueRef terms = widened(b, x, LLVMTypeOf(sum), is_signed);
  if (y)
    terms = LLVMBuildMul(b->ir, terms, widened(b, y, LLVMTypeOf(sum), is_signed), "");
  LLVMTypeRef type = LLVMTypeOf(terms);
  return LLVMBuildAdd(b->ir, sum,
                      pt_build_intrinsic(b, "llvm.vector.reduce.add", &type, 1, &terms, 1), "");
}

/* Two signed halfwords: the vector's own, or its even or odd bytes. */
static LLVMValueRef halves_of(pt_builder *b, LLVMValueRef vector, bool is_signed, int odd) {
  if (!vector)
    return pt_i32(b, ONE_IN_EACH_HALF);
  LLVMValueRef word = LLVMBuildBitCast(b->ir, vector, b->i32, "");
  if (pt_lane_count(vector) == 2)
    return word;
  const char *text =
      pt_format(b->ctx, "%cxtb16\t$0, $1%s", is_signed ? 's' : 'u', odd ? ", ror #8" : "");
  return pt_thumb_on_words(b, text, "=r,r", &word, 1);
}

LLVMValueRef pt_dsp_add_terms(pt_builder *b, LLVMValueRef sum, LLVMValueRef x, LLVMValueRef y,
                              bool is_signed) {
  for (int odd = 0; odd < pt_lane_count(x) / 2; odd++) {
    LLVMValueRef first = halves_of(b, x, is_signed, odd);
    LLVMValueRef arguments[] = {first, x == y ? first : halves_of(b, y, is_signed, odd), sum};
    sum = pt_build_intrinsic(b, LLVMTypeOf(sum) == b->i64 ? "llvm.arm.smlald" : "llvm.arm.smlad",
                             NULL, 0, arguments, PT_COUNT(arguments));
  }
  return sum;
}

/* One piece of assembly, since the subtraction's flags steer the selection. */
LLVMValueRef pt_dsp_maxima(pt_builder *b, bool is_signed, LLVMValueRef x, LLVMValueRef y) {
  const char *text =
      pt_format(b->ctx, "%csub8\t$0, $1, $2\n\tsel\t$0, $1, $2", is_signed ? 's' : 'u');
  return pt_thumb_on_words(b, text, "=&r,r,r,~{cc}", (LLVMValueRef[]){x, y}, 2);
}
