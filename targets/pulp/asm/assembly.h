/* Writing a block of PULP code. LLVM knows no PULP instruction, so kernels make their inner loops
 * here, in the order that is easiest to read and on as many virtual registers as they like:
 *
 *   write        allocate        schedule                     count cycles (schedule.c), or
 *   assembly.c   allocate.c      schedule.c                   place in a kernel (inline.c)
 *   v1, v2...    x10, x11...     no reader right behind       .insn lines with their constraints
 *                                a load or a multiplication
 *
 * The two innermost levels of loops become hardware loops. The allocator never spills: a block that
 * needs too many registers does not fit, and its kernel tries a smaller one.
 *
 * Loads and stores between two loop or branch boundaries may be reordered: none may depend on
 * another through memory. */
#ifndef PT_TARGETS_PULP_ASM_ASSEMBLY_H
#define PT_TARGETS_PULP_ASM_ASSEMBLY_H

#include "codegen/builder.h"
#include "pulp/asm/instruction.h"

typedef struct {
  pt_reg reg;
  LLVMValueRef value;
} pt_asm_argument;

typedef struct {
  pt_reg reg;
  int32_t value;
} pt_asm_number;

typedef struct {
  pt_context *ctx;
  PT_LIST(pt_instruction) code;
  PT_LIST(pt_asm_argument) arguments;
  PT_LIST(pt_asm_number) shared;
  int shared_at; /* where in the code they are made */
  pt_reg last_register;
  pt_reg result; /* set it to have the block give a value */
} pt_asm;

/* An i32 or a pointer, which the block may change. NULL serves for counting cycles. */
pt_reg pt_asm_argument_of(pt_asm *a, LLVMValueRef value);
pt_reg pt_asm_register(pt_asm *a);

/* Made here, in a register of its own; or made once, ahead of all loops, and never changed. */
pt_reg pt_asm_constant(pt_asm *a, int64_t value);
pt_reg pt_asm_shared_constant(pt_asm *a, int64_t value);
/* A shared constant with the value's low byte in each of its four. */
pt_reg pt_asm_shared_bytes(pt_asm *a, int64_t value);
/* From now on shared constants are made here, which spares their registers until then. */
void pt_asm_share_from_here(pt_asm *a);

/* Returns rd, which is a new register if it was 0. */
pt_reg pt_asm_put(pt_asm *a, pt_instruction in);

static inline pt_reg pt_asm_into(pt_asm *a, pt_reg rd, pt_mnemonic op, pt_reg rs1, pt_reg rs2) {
  return pt_asm_put(a, (pt_instruction){.op = op, .rd = rd, .rs1 = rs1, .rs2 = rs2});
}

static inline pt_reg pt_asm_op(pt_asm *a, pt_mnemonic op, pt_reg rs1, pt_reg rs2) {
  return pt_asm_into(a, 0, op, rs1, rs2);
}

static inline pt_reg pt_asm_with(pt_asm *a, pt_mnemonic op, pt_reg rs1, int32_t immediate) {
  return pt_asm_put(a, (pt_instruction){.op = op, .rs1 = rs1, .immediate = immediate});
}

static inline pt_reg pt_asm_copy(pt_asm *a, pt_reg rd, pt_reg rs1) {
  return pt_asm_into(a, rd, PT_ADDI, rs1, 0);
}

/* Adds a dot product to `sum`, or starts one if that is 0. The weights are signed. */
pt_reg pt_asm_dot(pt_asm *a, pt_reg sum, pt_type element, pt_reg values, pt_reg weights);

/* The low bytes of four registers as one word, the first lowest. A pair of 0s leaves its half
 * arbitrary. */
pt_reg pt_asm_pack_bytes(pt_asm *a, pt_reg rd, const pt_reg bytes[4]);

/* The same for one half of `word`: PT_PACK_LOW starts the word, and PT_PACK_HIGH completes it. */
pt_reg pt_asm_pack_pair(pt_asm *a, pt_reg word, pt_mnemonic half, pt_reg first, pt_reg second);

/* The low `bits` of `value` replace those of `word` from `position` on. */
void pt_asm_insert(pt_asm *a, pt_reg word, pt_reg value, int position, int bits);

/* In one instruction where the bounds are next to a power of two. */
pt_reg pt_asm_clamp(pt_asm *a, pt_reg x, int32_t low, int32_t high);

/* Sorts the bytes of two words into two others. Uses `first` up. */
void pt_asm_unzip_bytes(pt_asm *a, pt_reg first, pt_reg second, pt_reg even_and_odd[2]);

/* Exchanges words and lanes, of 4 words of bytes or 2 of half words. Uses them up. */
void pt_asm_transpose(pt_asm *a, pt_reg *words, int lanes);

pt_mnemonic pt_load_of(pt_type type);
pt_mnemonic pt_store_of(int bytes);

/* Offsets and steps may be of any size. `_next` moves the pointer afterwards. */
pt_reg pt_asm_load(pt_asm *a, pt_mnemonic op, pt_reg pointer, int64_t offset);
pt_reg pt_asm_load_next(pt_asm *a, pt_mnemonic op, pt_reg pointer, int64_t step);
void pt_asm_store(pt_asm *a, pt_mnemonic op, pt_reg value, pt_reg pointer, int64_t offset);
void pt_asm_store_next(pt_asm *a, pt_mnemonic op, pt_reg value, pt_reg pointer, int64_t step);
/* Free where it can join the pointer's last step. */
void pt_asm_advance(pt_asm *a, pt_reg pointer, int64_t bytes);

/* Counts are at least 1. A loop with two levels inside it uses up the register of its count. */
void pt_asm_loop(pt_asm *a, pt_reg count);
/* Estimates take such a loop to make `most` rounds. */
void pt_asm_loop_up_to(pt_asm *a, pt_reg count, int64_t most);
void pt_asm_repeat(pt_asm *a, int64_t count);
void pt_asm_end_loop(pt_asm *a);

void pt_asm_if_nonzero(pt_asm *a, pt_reg condition);
/* The same, but estimates take it to be skipped. */
void pt_asm_if_rarely(pt_asm *a, pt_reg condition);
void pt_asm_end_if(pt_asm *a);

/* False if the registers do not suffice. */
bool pt_asm_finish(pt_asm *a);

/* Of a finished block, with a warm cache and no bank conflicts. `counts` are those of the loops
 * that have no bound, by depth. Every branch is entered, but for rare ones. */
int64_t pt_asm_cycles(const pt_asm *a, const int64_t *counts);

/* The same for a block that is only tried: it is finished and freed. 0 if it does not fit. */
int64_t pt_asm_try(pt_asm *a, const int64_t *counts);

/* Finishes the block, which must fit, places it and frees it. Returns its result, if it has one. */
LLVMValueRef pt_asm_emit(pt_asm *a, pt_builder *b);
void pt_asm_free(pt_asm *a);

/* One instruction alone, on registers of LLVM's choice: rs1, rs2 and the old rd, or NULL. */
LLVMValueRef pt_emit_instruction(pt_builder *b, pt_instruction in, LLVMValueRef rs1,
                                 LLVMValueRef rs2, LLVMValueRef rd);

#endif
