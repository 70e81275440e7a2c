/* The IR arithmetic with which skeletons find positions and addresses. Numbers are i32. */
#ifndef PT_CODEGEN_KERNELS_INDEXING_H
#define PT_CODEGEN_KERNELS_INDEXING_H

#include "codegen/builder.h"

/* Cuts [*begin, *end) down to share number `part` of `parts` even ones, which may be empty. */
void pt_build_share(pt_builder *b, LLVMValueRef *begin, LLVMValueRef *end, LLVMValueRef part,
                    int parts);
/* For x >= 0. */
LLVMValueRef pt_build_quotient(pt_builder *b, LLVMValueRef x, int64_t divisor);
LLVMValueRef pt_build_ceil_quotient(pt_builder *b, LLVMValueRef x, int64_t divisor);
/* The remainder of *x, which becomes the quotient. */
LLVMValueRef pt_build_digit(pt_builder *b, LLVMValueRef *x, int64_t base);
/* The pointer, moved by a constant. */
LLVMValueRef pt_build_past(pt_builder *b, LLVMValueRef pointer, int64_t bytes);
/* The pointer, moved by `index` times `stride_bytes`. */
LLVMValueRef pt_build_step(pt_builder *b, LLVMValueRef pointer, LLVMValueRef index,
                           int64_t stride_bytes);

#endif
