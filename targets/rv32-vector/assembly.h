/* Vector code as inline assembly. Six groups of four registers hold a block's sums and two are
 * left, so the order of its instructions cannot be left to LLVM.
 *
 * All code sets its length and never loads or moves a group by its single registers. It therefore
 * runs unchanged on longer vectors than it was made for. */
#ifndef PT_TARGETS_RV32_VECTOR_ASSEMBLY_H
#define PT_TARGETS_RV32_VECTOR_ASSEMBLY_H

#include "codegen/builder.h"

enum {
  PT_RVV_MOST_SUMS = 6,
  PT_RVV_SPARE_REGISTERS = 8, /* from v0 on, beside so many sums */
  PT_RVV_MOST_OPERANDS = 32,
  PT_RVV_MOST_OFFSET = 2047, /* of a scalar load, or an ADDI */
};

enum { PT_RVV_ROUND_NEAREST_UP = 0, PT_RVV_ROUND_DOWN = 2 }; /* the modes of vxrm */

/* The vectors of one stretch of code. */
typedef struct {
  int lanes;    /* that it computes */
  int capacity; /* the power of two that LLVM sees */
  int group;    /* registers for so many words: 1, 2 or 4 */
} pt_rvv_shape;

/* Words in four registers, but no more than the shared blocks can take. */
int pt_rvv_most_lanes(const pt_target *target);
pt_rvv_shape pt_rvv_shape_of(const pt_target *target, int lanes);

/* Between LLVM's fixed vectors of a power of two and the scalable ones that name registers. */
LLVMTypeRef pt_rvv_register_type(const pt_builder *b, LLVMTypeRef fixed);
LLVMValueRef pt_rvv_to_registers(pt_builder *b, LLVMValueRef fixed);
/* The first lanes of the registers, read as `fixed`. */
LLVMValueRef pt_rvv_from_registers(pt_builder *b, LLVMValueRef registers, LLVMTypeRef fixed);

typedef struct {
  const char *constraint;
  LLVMTypeRef type;     /* as the caller knows it afterwards */
  LLVMValueRef initial; /* may be NULL */
  LLVMValueRef *result; /* may be NULL */
} pt_rvv_output;

typedef struct {
  pt_builder *b;
  pt_rvv_shape shape;
  PT_LIST(char) text;
  pt_rvv_output outputs[PT_RVV_MOST_OPERANDS];
  LLVMValueRef inputs[PT_RVV_MOST_OPERANDS];
  int output_count, input_count;
  int element_bits; /* as last set; 0 before that */
} pt_rvv_code;

/* These give the number that follows "$" in the text. Inputs come after all others. */
int pt_rvv_temporary(pt_rvv_code *code, pt_type type);
int pt_rvv_pointer(pt_rvv_code *code, LLVMValueRef initial, LLVMValueRef *result);
/* A group of words, which starts as *sum unless that is NULL, and ends there as `type`. */
int pt_rvv_sum(pt_rvv_code *code, LLVMValueRef *sum, pt_type type);
int pt_rvv_input(pt_rvv_code *code, LLVMValueRef value);

__attribute__((format(printf, 2, 3))) void pt_rvv_line(pt_rvv_code *code, const char *format, ...);
/* Sets the width of the elements that follow, for the shape's lanes. */
void pt_rvv_set_elements(pt_rvv_code *code, int bits);
/* Rounding to nearest, with ties up; or else down. Calls and other code may change it. */
void pt_rvv_set_rounding(pt_rvv_code *code, bool to_nearest);
/* Loads elements of `type` to the register `to`, and converts them to `as`, which is of the width
 * that is set. Shorter ones pass through the register `through`. */
void pt_rvv_load(pt_rvv_code *code, int to, int through, int pointer, pt_type type, pt_type as);

/* Sums of nothing. LLVM would keep its own zeros in a group of registers, and spill it. */
void pt_rvv_clear(pt_builder *b, pt_rvv_shape shape, pt_type type, LLVMValueRef *sums, int count);

/* Builds the code, which has used the registers from v0 on, and stores the results. */
void pt_rvv_finish(pt_rvv_code *code, int used_registers);

#endif
