/* Tuned kernels have two halves. A skeleton, which all targets share, owns the loops, the borders,
 * the remainders and the sharing among cores. A block, which the target supplies, owns the inner
 * arithmetic and the order of its weights.
 *
 *   conv/convolution.h, depthwise.h, pool.h   the skeletons
 *   matmul/matmul.h                           the one for products of run-time tensors
 *   blocks/traits.h                           blocks for targets that LLVM serves well
 *   stage/stage.h                             copying input into scratch
 *   filters.h, finish.h, indexing.h           the weights, the last step, and addresses
 *
 * This file makes the pt_kernel by which a skeleton describes itself to the planner.
 * docs/internals/kernels.md tells the whole. */
#ifndef PT_CODEGEN_KERNELS_SKELETON_H
#define PT_CODEGEN_KERNELS_SKELETON_H

#include "codegen/frame.h"

enum { PT_OPERAND_OUTPUT, PT_OPERAND_INPUT, PT_OPERAND_PANELS };

/* A kernel with its output, its input and its panels, a row each, as operands. The caller completes
 * their accesses along the channels, and the packing's `fill` and `detail`. */
pt_kernel *pt_unpacked_kernel(const pt_node *node, int64_t panels, int64_t panel_bytes);
/* The same for weights so few that the caller packs them at once, into the zeroed panels. */
pt_kernel *pt_skeleton_kernel(const pt_node *node, int64_t panels, int64_t panel_bytes,
                              uint8_t **panel_data);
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

/* How far a filter's last tap lies from its first, in the input's rows or columns. */
int64_t pt_filter_reach(const pt_conv *conv, int axis);

/* The least multiple of `channels` that fills whole bytes of the output. */
int64_t pt_whole_byte_channels(const pt_node *node, int64_t channels);

/* Of the addresses at which a pixel's channels start, from any multiple of `channel_step` on. */
int pt_pixel_alignment(const pt_buffer *buffer, int64_t channel_step);

#endif
