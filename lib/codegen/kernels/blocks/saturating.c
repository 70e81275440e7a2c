#include "codegen/kernels/blocks/saturating.h"

#include "codegen/kernels/blocks/epilogue.h"

enum { TOP_BYTE_SHIFT = 24 };

/* What brings the values into a signed byte. */
static int64_t centre_of(const pt_scaling *scaling) {
  return scaling->low >= INT8_MIN && scaling->high <= INT8_MAX ? 0 : scaling->low - INT8_MIN;
}

void pt_saturating_encode(const pt_scaling *scaling, pt_terms *terms) {
  int shift = terms->at[PT_TERM_SHIFT];
  terms->at[PT_TERM_OFFSET] =
      (int32_t)(terms->at[PT_TERM_OFFSET] - centre_of(scaling) * (1 << shift));
  terms->at[PT_TERM_SHIFT] = TOP_BYTE_SHIFT - shift;
}

LLVMValueRef pt_saturating_scale(pt_builder *b, const pt_saturating_unit *unit,
                                 const pt_scaling *scaling, LLVMValueRef sums,
                                 const LLVMValueRef *terms) {
  LLVMTypeRef type = LLVMTypeOf(sums);
  LLVMValueRef biased = LLVMBuildAdd(b->ir, sums, terms[PT_TERM_BIAS], "");
  LLVMValueRef value =
      pt_build_intrinsic(b, scaling->rounds ? unit->multiply_rounding : unit->multiply, &type, 1,
                         (LLVMValueRef[]){biased, terms[PT_TERM_MULTIPLIER]}, 2);
  value = LLVMBuildAdd(b->ir, value, pt_build_split(b, scaling, terms[PT_TERM_OFFSET], biased), "");
  value = LLVMBuildAShr(b->ir, unit->shift_left(b, value, terms[PT_TERM_SHIFT]),
                        pt_build_like(value, TOP_BYTE_SHIFT), "");
  int64_t centre = centre_of(scaling);
  value = LLVMBuildAdd(b->ir, value, pt_build_like(value, centre), "");
  if (scaling->low - centre > INT8_MIN)
    value = pt_build_max(b, value, pt_build_like(value, scaling->low));
  if (scaling->high - centre < INT8_MAX)
    value = pt_build_min(b, value, pt_build_like(value, scaling->high));
  return value;
}
