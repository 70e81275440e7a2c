/* The steps of a sum of products, on LLVM's own scalars and vectors. */
#ifndef PT_CODEGEN_KERNELS_BLOCKS_ARITHMETIC_H
#define PT_CODEGEN_KERNELS_BLOCKS_ARITHMETIC_H

#include "codegen/kernels/blocks/traits.h"

/* The type in which weights of that many bits are loaded. */
pt_type pt_weight_cell_type(int bits);

/* Weight number `field` of each loaded cell, in the cells' type. */
LLVMValueRef pt_build_weight_field(pt_builder *b, LLVMValueRef cells, int bits, int field);

/* The same as a factor of sums of `type`, from `lanes` cells as they were loaded. */
LLVMValueRef pt_build_weight(pt_builder *b, LLVMValueRef cells, int bits, int field, pt_type type,
                             int lanes);

/* A value of `from` as one of the sums' type. */
LLVMValueRef pt_build_widen(pt_builder *b, LLVMValueRef value, pt_type from, pt_type to, int lanes);

/* A sum of no terms. Adding to -0 changes no float, so LLVM starts with a multiplication. */
LLVMValueRef pt_build_empty_sum(pt_builder *b, pt_type type, int lanes);

/* sum + x * y; the sum may be NULL. */
LLVMValueRef pt_build_multiply_add(pt_builder *b, const pt_block_traits *traits, pt_type type,
                                   LLVMValueRef sum, LLVMValueRef x, LLVMValueRef y);

/* The sum of a vector's lanes; a scalar as it is. */
LLVMValueRef pt_build_total(pt_builder *b, LLVMValueRef value);

/* The value, which is complete before any later load. Does nothing without a constraint. */
LLVMValueRef pt_build_pin(pt_builder *b, LLVMValueRef value, const char *constraint);

#endif
