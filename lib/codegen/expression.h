/* Translates element rules to LLVM IR. */
#ifndef PT_CODEGEN_EXPRESSION_H
#define PT_CODEGEN_EXPRESSION_H

#include "codegen/frame.h"

/* Where a rule is evaluated: one element, or `lanes` neighbours along one variable. */
typedef struct {
  LLVMValueRef variables[PT_SLOT_COUNT]; /* scalars; the convolution's sum may be a vector */
  int lanes;                             /* 0 or 1: scalar */
  int lane_slot;                         /* the variable that grows by one from lane to lane */
} pt_point;

/* The value of `rule`, a vector if the point has lanes. The tensors that it loads must be among
 * the frame's operands. */
LLVMValueRef pt_emit_rule(const pt_frame *frame, pt_expr *rule, const pt_point *point);

/* Stores such a value into `tensor` at `index`. */
void pt_emit_store(const pt_frame *frame, const pt_tensor *tensor, pt_index index,
                   const pt_point *point, LLVMValueRef value);

/* Of the element that the load reads in the point's first lane. */
LLVMValueRef pt_load_address(const pt_frame *frame, const pt_expr *load, pt_point point);

#endif
