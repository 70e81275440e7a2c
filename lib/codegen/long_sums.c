#include "codegen/long_sums.h"

#include "codegen/lanes.h"

typedef struct {
  pt_translator *t;
  int lanes;
  pt_high_products *high_products;
} long_adder;

/* The two words of each lane's number. */
typedef struct {
  LLVMValueRef low, high;
} word_pairs;

LLVMValueRef pt_translate_words(pt_translator *t, pt_expr *e, int lanes) {
  return pt_splat(t->b, pt_translate(t, pt_cast(PT_I32, e)), lanes);
}

static LLVMValueRef words_of(const long_adder *a, pt_expr *e) {
  return pt_translate_words(a->t, e, a->lanes);
}

static LLVMValueRef every_lane(const long_adder *a, int64_t word) {
  return pt_splat(a->t->b, pt_i32(a->t->b, word), a->lanes);
}

static word_pairs take_apart(const long_adder *a, LLVMValueRef numbers) {
  pt_builder *b = a->t->b;
  LLVMValueRef words = LLVMBuildBitCast(b->ir, numbers, pt_llvm_type(b, PT_I32, 2 * a->lanes), "");
  LLVMValueRef low = pt_build_strided_lanes(b, words, 0, 2, a->lanes);
  return (word_pairs){.low = low, .high = pt_build_strided_lanes(b, words, 1, 2, a->lanes)};
}

static word_pairs long_sum(const long_adder *a, pt_expr *e) {
  pt_builder *b = a->t->b;
  if (pt_lanes_of(a->t, e) == 1)
    return (word_pairs){.low = words_of(a, e), .high = words_of(a, pt_with(PT_OP_SHR, e, 32))};
  if (pt_range_fits(e->range, PT_I32))
    return (word_pairs){.low = words_of(a, e),
                        .high = words_of(a, pt_with(PT_OP_SHR, pt_cast(PT_I32, e), 31))};
  if (e->op == PT_OP_LOAD)
    return take_apart(a, pt_translate(a->t, e));
  if (e->op == PT_OP_MUL) {
    LLVMValueRef x = words_of(a, e->operands[0]), y = words_of(a, e->operands[1]);
    LLVMValueRef low = LLVMBuildMul(b->ir, x, y, "");
    return (word_pairs){.low = low, .high = a->high_products(b, x, y)};
  }
  word_pairs x = long_sum(a, e->operands[0]), y = long_sum(a, e->operands[1]);
  LLVMValueRef low = LLVMBuildAdd(b->ir, x.low, y.low, "");
  LLVMValueRef high = LLVMBuildAdd(b->ir, x.high, y.high, "");
  LLVMValueRef carries = LLVMBuildICmp(b->ir, LLVMIntULT, low, y.low, "");
  LLVMValueRef carry = LLVMBuildZExt(b->ir, carries, LLVMTypeOf(low), "");
  return (word_pairs){.low = low, .high = LLVMBuildAdd(b->ir, high, carry, "")};
}

LLVMValueRef pt_cut_from_long_sum(pt_translator *t, const pt_expr *e,
                                  pt_high_products *high_products) {
  LLVMBuilderRef ir = t->b->ir;
  long_adder a = {.t = t, .lanes = pt_lanes_of(t, e), .high_products = high_products};
  assert(a.lanes > 1 && a.lanes <= PT_MAX_LANES);
  word_pairs sum = long_sum(&a, e->operands[0]);
  int64_t shift = e->operands[1]->constant.i;
  if (shift >= 32)
    return LLVMBuildAShr(ir, sum.high, every_lane(&a, shift - 32), "");
  LLVMValueRef upper = LLVMBuildShl(ir, sum.high, every_lane(&a, 32 - shift), "");
  return LLVMBuildOr(ir, upper, LLVMBuildLShr(ir, sum.low, every_lane(&a, shift), ""), "");
}
