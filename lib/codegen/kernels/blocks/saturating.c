#include "codegen/kernels/blocks/saturating.h"

#include "codegen/kernels/blocks/epilogue.h"
#include "codegen/lanes.h"

/* The largest value of the signed byte or halfword that saturates. */
static int64_t limit_of(const pt_scaling *scaling) {
  return scaling->high - scaling->low <= UINT8_MAX ? INT8_MAX : INT16_MAX;
}

static int top_shift(const pt_scaling *scaling) { return limit_of(scaling) == INT8_MAX ? 24 : 16; }

/* What brings the values within the limit. */
static int64_t centre_of(const pt_scaling *scaling) {
  int64_t limit = limit_of(scaling);
  return scaling->low >= -limit - 1 && scaling->high <= limit ? 0 : scaling->low + limit + 1;
}

void pt_saturating_encode(const pt_scaling *scaling, pt_terms *terms) {
  int shift = terms->at[PT_TERM_SHIFT];
  terms->at[PT_TERM_OFFSET] =
      (int32_t)(uint32_t)(terms->at[PT_TERM_OFFSET] - centre_of(scaling) * (1 << shift));
  terms->at[PT_TERM_SHIFT] = top_shift(scaling) - shift;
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
                        pt_build_like(value, top_shift(scaling)), "");
  int64_t centre = centre_of(scaling);
  value = LLVMBuildAdd(b->ir, value, pt_build_like(value, centre), "");
  if (scaling->low - centre > -limit_of(scaling) - 1)
    value = pt_build_max(b, value, pt_build_like(value, scaling->low));
  if (scaling->high - centre < limit_of(scaling))
    value = pt_build_min(b, value, pt_build_like(value, scaling->high));
  return value;
}
