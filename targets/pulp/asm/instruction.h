/* The RV32IM and XpulpV2 instructions that kernels use. LLVM knows no PULP instruction, so those
 * are written with `.insn`. */
#ifndef PT_TARGETS_PULP_ASM_INSTRUCTION_H
#define PT_TARGETS_PULP_ASM_INSTRUCTION_H

#include "support/context.h"

typedef enum {
  PT_ADD,
  PT_SUB,
  PT_AND,
  PT_OR,
  PT_XOR,
  PT_SLT,
  PT_SLTU,
  PT_SLL,
  PT_SRA,
  PT_MUL,
  PT_MULH,
  PT_ADDI,
  PT_ANDI,
  PT_XORI,
  PT_SLTIU,
  PT_SLLI,
  PT_SRLI,
  PT_SRAI,
  PT_LUI,

  /* Each access is followed by its forms that add an immediate, or rs2, to the pointer afterwards;
   * a store takes that register in rd. A load's fourth form reads at rs1 + rs2. */
  PT_LB,
  PT_LBU = PT_LB + 4,
  PT_LH = PT_LBU + 4,
  PT_LHU = PT_LH + 4,
  PT_LW = PT_LHU + 4,
  PT_SB = PT_LW + 4,
  PT_SH = PT_SB + 3,
  PT_SW = PT_SH + 3,

  /* A block has one word on the stack, for a value that it has no register for. */
  PT_SPILL = PT_SW + 3, /* rs2 */
  PT_RELOAD,

  PT_MAC,
  PT_ABS,
  PT_MIN,
  PT_MINU,
  PT_MAX,
  PT_MAXU,
  PT_COUNT_ONES,
  PT_LAST_ONE,     /* the place of the highest bit that is set, or 32 */
  PT_CLIP,         /* to a signed number of `immediate` bits */
  PT_CLIPU,        /* to 0 .. 2^(immediate - 1) - 1 */
  PT_CLIPU_BY,     /* to 0 .. rs2 */
  PT_ADD_SHIFT,    /* (rs1 + rs2) >> immediate */
  PT_ADD_SHIFT_BY, /* (rd + rs1) >> (rs2 & 31) */
  PT_MUL_ROUND,    /* the product of the low halves >> immediate, rounded with ties upward */
  PT_MULU_ROUND,
  PT_INSERT_BITS,  /* the immediate is PT_BIT_FIELD */
  PT_EXTRACT_BITS, /* likewise; unsigned */
  PT_EXTRACT_SIGNED,
  PT_PACK_HALVES, /* rs1 above rs2 */
  PT_PACK_LOW,    /* bytes 1 and 0 become rs1 and rs2 */
  PT_PACK_HIGH,   /* bytes 3 and 2 */

  /* On four bytes or, with `on_halves`, two half words. */
  PT_V_ADD,
  PT_V_AND_SCALAR,
  PT_V_MIN,
  PT_V_MINU,
  PT_V_MAX,
  PT_V_MAXU,
  PT_V_SLL,
  PT_V_SLLI,
  PT_V_SRLI,
  PT_V_SRAI,
  PT_V_ORI,
  PT_V_SHUFFLE,  /* lane i becomes lane rs2[i] of rs1 */
  PT_V_SHUFFLE2, /* lane i becomes lane rs2[i] of the pair: rd's, then rs1's */
  PT_DOT,        /* signed by signed */
  PT_DOT_UNSIGNED,
  PT_DOT_MIXED, /* unsigned rs1 by signed rs2 */
  PT_DOT_ADD,
  PT_DOT_ADD_UNSIGNED,
  PT_DOT_ADD_MIXED,

  /* Structure. These bound what the scheduler may reorder. */
  PT_LOOP,
  PT_END_LOOP,
  PT_IF_NONZERO,
  PT_END_IF,
} pt_mnemonic;

enum { PT_THEN_ADD = 1, PT_THEN_ADD_REGISTER = 2, PT_INDEXED = 3 };
#define PT_BIT_FIELD(position, bits) (((bits) - 1) << 5 | (position))

/* Virtual until registers are allocated. 0 is the zero register throughout. */
typedef int pt_reg;

typedef struct {
  pt_mnemonic op;
  pt_reg rd, rs1, rs2;
  int32_t immediate;
  bool on_halves;
  bool is_fresh; /* it keeps a part of rd, but that part does not matter */
} pt_instruction;

static inline bool pt_is_structure(const pt_instruction *in) { return in->op >= PT_LOOP; }
static inline uint32_t pt_in_each_byte(int64_t value) {
  return (uint8_t)value * UINT32_C(0x01010101);
}
static inline bool pt_fits_immediate(int64_t value) { return value >= -2048 && value < 2048; }

bool pt_reads_rd(const pt_instruction *in);
bool pt_writes_rd(const pt_instruction *in);
bool pt_writes_rs1(const pt_instruction *in);
bool pt_adds_immediate_to_pointer(const pt_instruction *in);
/* The very next instruction waits a cycle if it reads rd. */
bool pt_has_late_result(const pt_instruction *in);

/* The p.clip or p.clipu that clamps to these bounds; false if there is none. */
bool pt_clip_instruction(int64_t low, int64_t high, pt_instruction *clip);

/* One line of assembly. `names` are those of rd, rs1 and rs2. */
const char *pt_instruction_text(pt_context *ctx, const pt_instruction *in,
                                const char *const names[3]);

#endif
