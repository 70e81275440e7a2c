/* From sums in registers to stored outputs: by a scaling whose terms lie in the panel, by the
 * node's rule, or by one and then the rest of the other. */
#ifndef PT_CODEGEN_KERNELS_BLOCKS_EPILOGUE_H
#define PT_CODEGEN_KERNELS_BLOCKS_EPILOGUE_H

#include "codegen/frame.h"
#include "codegen/kernels/blocks/traits.h"
#include "codegen/kernels/filters.h"

typedef struct {
  const pt_block_traits *traits;
  const pt_scaling *scaling;     /* may be NULL */
  pt_expr *rule;                 /* of the sum, or of the scaling's value in its place */
  pt_terms *channels;            /* as stored; without a scaling, only a bias */
  int term_bytes[PT_TERM_COUNT]; /* in the panel; 0 for a term that all channels share */
  bool has_one_last_step; /* a panel holds one offset and one shift, for all of its channels */
} pt_epilogue;

/* For a block whose sums are of the input minus `input_offset`, which needs an i32 sum. */
pt_epilogue *pt_epilogue_create(const pt_filters *filters, const pt_block_traits *traits,
                                int64_t input_offset);

/* The terms of `channels` neighbours lie together, in this many bytes. */
int64_t pt_epilogue_bytes(const pt_epilogue *epilogue, int channels);
/* Where one of them starts there. */
int64_t pt_term_offset(const pt_epilogue *epilogue, int term, int channels);
void pt_epilogue_pack(const pt_epilogue *epilogue, int64_t first, int count, int channels,
                      uint8_t *bytes);

/* Estimated time for one register of sums. */
int64_t pt_epilogue_cycles(const pt_epilogue *epilogue, const pt_machine *machine, int lanes);

/* One register's channels, ready for any number of pixels. */
typedef struct {
  const pt_epilogue *epilogue;
  const pt_frame *frame;
  LLVMValueRef terms[PT_TERM_COUNT];
  int lanes, count; /* only the first `count` are stored */
} pt_finisher;

/* For the lanes from `first` on, of the `channels` whose terms lie at `packed`. */
pt_finisher pt_finisher_load(const pt_frame *frame, const pt_epilogue *epilogue,
                             LLVMValueRef packed, int channels, int first, int lanes, int count);
/* `position` and `output` are those of the first lane. */
void pt_finish(const pt_finisher *finisher, LLVMValueRef sums, const LLVMValueRef *position,
               LLVMValueRef output);

/* The scaling's value for bare sums, by the target's own steps where it has any. */
LLVMValueRef pt_build_scaling(pt_builder *b, const pt_block_traits *traits,
                              const pt_scaling *scaling, LLVMValueRef sums,
                              const LLVMValueRef *terms);

/* The last steps of a scaling, for a target's own `scale`. */
LLVMValueRef pt_build_scaled_clamp(pt_builder *b, const pt_scaling *scaling, LLVMValueRef value);
/* `offset`, lowered where the scaling is split and `biased` is negative. */
LLVMValueRef pt_build_split(pt_builder *b, const pt_scaling *scaling, LLVMValueRef offset,
                            LLVMValueRef biased);

#endif
