/* Blocks that are built from LLVM's own scalars and vectors, for every target but PULP. A target
 * takes as much of them as suits it:
 *
 *   portable.h   whole kernels, given the traits below; sliding.c is the depthwise one
 *   products.h   a convolution's block, given the target's own stretch of multiplications
 *   epilogue.h   from sums in registers to stored outputs; saturating.h for vector units
 *
 * The traits are what those need to know of a processor, and the few steps that it may do better.
 */
#ifndef PT_CODEGEN_KERNELS_BLOCKS_TRAITS_H
#define PT_CODEGEN_KERNELS_BLOCKS_TRAITS_H

#include "codegen/builder.h"
#include "requantize/scaling.h"

/* For sums of one type. */
typedef struct {
  int lanes;            /* in a register; 1 for scalars */
  int pixels, vectors;  /* the convolution's register block */
  int depthwise_pixels; /* at most */
  /* The class of such a register, as inline assembly spells it. With one, LLVM keeps the block's
   * order of operations, which fits the registers; NULL leaves the order to it. */
  const char *constraint;
} pt_register_block;

typedef LLVMValueRef pt_lane_dot(pt_builder *b, LLVMValueRef sums, LLVMValueRef weights,
                                 LLVMValueRef x);

/* (x * y + rounding) >> 31 of each lane, as in requantize/scaling.h. x is within +-2^30. */
typedef LLVMValueRef pt_fraction_product(pt_builder *b, LLVMValueRef x, LLVMValueRef y,
                                         bool rounds);

typedef struct {
  pt_register_block integers, floats;
  bool fuses; /* a float multiplication with its addition, in one instruction */

  /* Optional. The multiplication of a pt_scaling. */
  pt_fraction_product *fraction_product;
  /* Or else its whole value for the bare sums, given the terms as `encode` left them. */
  LLVMValueRef (*scale)(pt_builder *b, const pt_scaling *scaling, LLVMValueRef sums,
                        const LLVMValueRef *terms);
  void (*encode)(const pt_scaling *scaling, pt_terms *terms);
  int scale_cycles; /* with either of the two, for one register of sums */
  /* Optional. Keeps the loads of a register's terms together. */
  void (*gather_terms)(pt_builder *b, LLVMValueRef *terms, int count);

  /* Optional. Adds to each lane the products of its four bytes in `weights` and in `x`. */
  pt_lane_dot *dot;
  bool dot_is_unsigned; /* in `x`; weights are always signed */
  /* Optional. The same for two signed halfwords in each lane. */
  pt_lane_dot *halfword_dot;
} pt_block_traits;

#endif
