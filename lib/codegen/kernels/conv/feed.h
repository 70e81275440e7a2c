/* One use of a convolution's block: bringing its pixels to it, and finishing what it leaves. */
#ifndef PT_CODEGEN_KERNELS_CONV_FEED_H
#define PT_CODEGEN_KERNELS_CONV_FEED_H

#include "codegen/kernels/conv/walk.h"

/* Where the loops stand. */
typedef struct {
  const pt_frame *frame;
  pt_builder *b;
  const pt_conv_walk *walk;
  const pt_conv_layer *layer;
  const pt_node *node;
  const pt_buffer *output, *input;

  bool reads_input; /* the block can take its pixels from where they are */
  bool wraps;       /* all rows of the box make one line */
  int along;        /* the axis, 1 or 2, whose stride leads from a pixel to the next */

  /* This core's panels: whole ones, and perhaps the last one with fewer channels. */
  LLVMValueRef image, first_input, first_channel, panel_data, panels, has_tail;
  LLVMValueRef row; /* of the line */

  /* Where the cores split blocks: this core's share of the work, counted from the line's start. A
   * whole block by one panel counts as many units as it has pixels. */
  LLVMValueRef first_unit, end_unit;
} pt_conv_walker;

/* Once, ahead of all blocks. */
void pt_prepare_feed(const pt_conv_walker *w);
/* The walker's panels, for `pixels` of its line from `first` on. */
void pt_feed_block(const pt_conv_walker *w, LLVMValueRef first, int pixels);

#endif
