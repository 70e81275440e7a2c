/* A scaling on vector units that have a doubling high multiplication and a saturating shift. The
 * value is shifted up into the top byte or halfword, which clamps it on the way. */
#ifndef PT_CODEGEN_KERNELS_BLOCKS_SATURATING_H
#define PT_CODEGEN_KERNELS_BLOCKS_SATURATING_H

#include "codegen/kernels/blocks/traits.h"

typedef struct {
  const char *multiply, *multiply_rounding; /* intrinsics, overloaded on one type */
  LLVMValueRef (*shift_left)(pt_builder *b, LLVMValueRef value, LLVMValueRef amounts);
} pt_saturating_unit;

/* For the `encode` and `scale` of a pt_block_traits. */
void pt_saturating_encode(const pt_scaling *scaling, pt_terms *terms);
LLVMValueRef pt_saturating_scale(pt_builder *b, const pt_saturating_unit *unit,
                                 const pt_scaling *scaling, LLVMValueRef sums,
                                 const LLVMValueRef *terms);

#endif
