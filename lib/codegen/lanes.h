/* The lanes of LLVM's vectors. */
#ifndef PT_CODEGEN_LANES_H
#define PT_CODEGEN_LANES_H

#include "codegen/builder.h"

enum { PT_MAX_LANES = 64 };
enum { PT_FEWEST_LANES = 4 /* that are worth a vector, if they do not fill its register */ };

/* A scalar has one. */
int pt_lane_count(LLVMValueRef value);

/* A whole number of the scalar or vector type of `model`. */
LLVMValueRef pt_build_like(LLVMValueRef model, int64_t value);

/* One scalar stays as it is. */
LLVMValueRef pt_build_vector(pt_builder *b, const LLVMValueRef *scalars, int count);

/* A vector of the `count` chosen lanes, where those of `y` are numbered behind those of `x`. */
LLVMValueRef pt_build_shuffle(pt_builder *b, LLVMValueRef x, LLVMValueRef y, const int *chosen,
                              int count);

/* A vector of `count` lanes: number `first`, and from there every `step`. */
LLVMValueRef pt_build_strided_lanes(pt_builder *b, LLVMValueRef vector, int first, int step,
                                    int count);

/* The first `count` lanes, with zeros for those that it lacks. A scalar counts as one lane. */
LLVMValueRef pt_build_lanes(pt_builder *b, LLVMValueRef value, int count);

#endif
