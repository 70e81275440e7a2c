/* The skeleton of products of two run-time tensors, which all targets share.
 *
 * A block computes a few rows by a run of panels, and a panel is a few columns. The skeleton cuts
 * each matrix into chunks of panels. It has the block pack a chunk of the right factor into
 * scratch, and then takes all rows through it. The left factor is read where it lies or, if it does
 * not lie as the block needs it, staged a few rows at a time. A block that reads the right factor
 * where it lies packs nothing. docs/internals/products.md has the picture.
 *
 *   layer.h      what the node computes, and the factors' zero points
 *   matmul.c     the chunks, the time, and what the planner learns
 *   walk.c       the loops and the sharing among cores
 *   rows.c       staging the left factor, and the terms of its rows
 *   call.c       the points and addresses of one use of a block
 *   pack.h       packing a panel in any layout
 *   blocks.h     the blocks that are built from LLVM's scalars and vectors */
#ifndef PT_CODEGEN_KERNELS_MATMUL_MATMUL_H
#define PT_CODEGEN_KERNELS_MATMUL_MATMUL_H

#include "codegen/expression.h"
#include "codegen/kernels/matmul/layer.h"

typedef struct pt_matmul_block pt_matmul_block;

/* One use of the block. Its rows lie `left_row_bytes` apart, each run filled up to whole steps with
 * anything. */
typedef struct {
  const pt_frame *frame;
  const pt_matmul_block *block;
  pt_point point; /* the axes of the first output */
  int rows;       /* 1 to the block's */
  int columns;    /* of each panel: the block's, or fewer for the layer's last panel */
  LLVMValueRef left;
  int64_t left_row_bytes;
  LLVMValueRef panels;     /* how many: at least 1 */
  LLVMValueRef panel_data; /* the first one's; the others follow it */
  LLVMValueRef scratch;    /* the block's own */
} pt_matmul_call;

struct pt_matmul_block {
  const char *name;
  const pt_matmul_layer *layer;
  int rows, columns;
  int step; /* it reads a run in steps of this many elements */
  pt_factor left, right;
  int term_step;         /* as a kernel's, for the block's own loops */
  int left_alignment;    /* of each row in bytes, if more than an element's */
  int64_t panel_bytes;   /* a multiple of PT_ALIGNMENT; 0 if it packs nothing */
  int64_t scratch_bytes; /* its own */
  /* To pack a panel, to prepare its rows, and for its rows by one panel. */
  double pack_cycles, prepare_cycles, panel_cycles;

  /* Optional. Fills one panel. The call has no rows. */
  void (*pack)(const pt_matmul_call *call);
  /* Optional. Works on the rows, once for all calls of `emit` on them. */
  void (*prepare)(const pt_matmul_call *call);
  void (*emit)(const pt_matmul_call *call);
  const void *detail; /* the block's own */
};

/* NULL if its scratch would leave too little of L1. */
pt_kernel *pt_matmul_kernel(const pt_matmul_block *block);

/* Steps in one run. */
int64_t pt_matmul_steps(const pt_matmul_block *block);

/* The call's point, moved by so many rows and columns. Either may be NULL. */
pt_point pt_matmul_point(const pt_matmul_call *call, LLVMValueRef row, LLVMValueRef column);

/* The call for one of its panels. */
pt_matmul_call pt_matmul_panel(const pt_matmul_call *call, LLVMValueRef index);

/* Of the first element that a factor's load reads for the call, in a product of one run. */
LLVMValueRef pt_factor_address(const pt_matmul_call *call, const pt_expr *load);

/* n * left zero * right zero, in the type of the sums. */
LLVMValueRef pt_zeros_term(const pt_matmul_call *call);

/* Starts the call's scratch with each row's term, -right zero * sum(l), in the type of the sums. */
void pt_store_row_terms(const pt_matmul_call *call);

/* The value that the point's output has under `rule`, given its sums, is stored. */
void pt_store_matmul_sums(const pt_matmul_call *call, pt_expr *rule, pt_point point,
                          LLVMValueRef sums, int lanes);

#endif
