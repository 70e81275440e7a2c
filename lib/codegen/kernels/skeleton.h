/* What the convolution's and the depthwise skeleton have in common. */
#ifndef PT_CODEGEN_KERNELS_SKELETON_H
#define PT_CODEGEN_KERNELS_SKELETON_H

#include "codegen/frame.h"
#include "requantize/requantize.h"

enum { PT_OPERAND_OUTPUT, PT_OPERAND_INPUT, PT_OPERAND_STREAM };

/* A kernel with its output, its input and a zeroed stream, a row for each panel, as operands. The
 * caller completes their accesses along the channels. */
pt_kernel *pt_skeleton_kernel(const pt_node *node, int64_t panels, int64_t panel_bytes,
                              uint8_t **stream);
/* Adds the tensors that `rule` loads to the operands. */
void pt_skeleton_add_rule(pt_kernel *kernel, pt_expr *rule);

/* A kernel for `node` that does its work by that of a twin, whose input and output are the same
 * bytes in another shape. Its detail is the twin's kernel. The caller gives it an `emit`. */
pt_kernel *pt_kernel_over_twin(const pt_node *node, const pt_kernel *twin);

static inline bool pt_varies_with_pixel(const pt_expr *rule) {
  return rule->variables & (1U << 1 | 1U << 2);
}

/* For the whole layer; the first of equals. Either may be NULL. */
pt_kernel *pt_faster_kernel(const pt_machine *machine, pt_kernel *first, pt_kernel *second);

/* How many rows (axis 0) or columns (axis 1) of padding are read before and after the input. */
int64_t pt_padding_before(const pt_node *node, int axis);
int64_t pt_padding_after(const pt_node *node, int axis);

/* The least multiple of `channels` that fills whole bytes of the output. */
int64_t pt_whole_byte_channels(const pt_node *node, int64_t channels);

/* Of the addresses at which a pixel's channels start, from any multiple of `channel_step` on. */
int pt_pixel_alignment(const pt_buffer *buffer, int64_t channel_step);

/* Narrows [*begin, *end) to share number `part` of `parts` even ones, which may be empty. */
void pt_build_share(pt_builder *b, LLVMValueRef *begin, LLVMValueRef *end, LLVMValueRef part,
                    int parts);
/* For x >= 0. */
LLVMValueRef pt_build_quotient(pt_builder *b, LLVMValueRef x, int64_t divisor);
LLVMValueRef pt_build_ceil_quotient(pt_builder *b, LLVMValueRef x, int64_t divisor);
/* The remainder of *x, which becomes the quotient. */
LLVMValueRef pt_build_digit(pt_builder *b, LLVMValueRef *x, int64_t base);
LLVMValueRef pt_build_past(pt_builder *b, LLVMValueRef pointer, int64_t bytes);
/* The pointer, moved by `index` times `stride_bytes`. */
LLVMValueRef pt_build_step(pt_builder *b, LLVMValueRef pointer, LLVMValueRef index,
                           int64_t stride_bytes);

/* Evaluates `rule` on the sums of `lanes` channels from `position` on, and stores the result, whose
 * address is `output`. */
void pt_store_rule(const pt_frame *frame, pt_expr *rule, LLVMValueRef sums, int lanes,
                   const LLVMValueRef *position, LLVMValueRef output);

/* The same for `count` channels whose sums lie in memory. */
void pt_finish_sums(const pt_frame *frame, pt_expr *rule, LLVMValueRef sums, LLVMValueRef count,
                    const LLVMValueRef *position, LLVMValueRef output);
/* Estimated time for one such channel. */
double pt_finish_cycles(const pt_machine *machine, const pt_node *node, pt_expr *rule);

#endif
