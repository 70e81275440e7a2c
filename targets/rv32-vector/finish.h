/* From a block's sums to its outputs. The scaling takes one term at a time through the sums of all
 * pixels, since only two groups of registers are free, and then narrows them. */
#ifndef PT_TARGETS_RV32_VECTOR_FINISH_H
#define PT_TARGETS_RV32_VECTOR_FINISH_H

#include "codegen/kernels/blocks/epilogue.h"
#include "rv32-vector/assembly.h"

/* Whether the block should store words, and leave the epilogue's rule to the skeleton's loop. */
bool pt_rvv_stores_sums(const pt_machine *machine, const pt_node *node,
                        const pt_epilogue *epilogue);

/* Instructions for one vector of channels. */
int64_t pt_rvv_finish_cycles(const pt_machine *machine, const pt_epilogue *epilogue, int pixels);

/* One vector of channels, for a few neighbouring pixels. */
typedef struct {
  const pt_frame *frame;
  const pt_epilogue *epilogue;
  bool stores_sums;
  pt_rvv_shape shape; /* all of whose lanes are stored */
  int pixels;
  LLVMValueRef sums[PT_RVV_MOST_SUMS];

  LLVMValueRef terms; /* as packed for `channels`, among which this vector starts at `first` */
  int channels, first;

  LLVMValueRef position[4], output; /* of the first pixel's first lane */
  int64_t output_pixel_bytes;
} pt_rvv_outputs;

void pt_rvv_finish_outputs(pt_rvv_outputs *outputs);

#endif
