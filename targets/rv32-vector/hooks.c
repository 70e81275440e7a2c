/* What the generic loops and the entry points do in their own way with RISC-V's vectors. */
#include "rv32-vector/kernels.h"

#include "codegen/lanes.h"
#include "codegen/long_sums.h"
#include "graph/match.h"
#include "rv32-vector/intrinsics.h"
#include "rv32-vector/target.h"

#include <string.h>

static LLVMValueRef magnitude(pt_builder *b, LLVMValueRef reals) {
  LLVMTypeRef type = LLVMTypeOf(reals);
  return pt_build_intrinsic(b, "llvm.fabs", &type, 1, &reals, 1);
}

/* QEMU 7.2 may abort on VFCVT.RTZ, so this rounds, and steps back where that led away from zero. */
static LLVMValueRef truncate_reals(pt_builder *b, LLVMValueRef reals, bool is_signed) {
  LLVMValueRef words = pt_rvv_nearest_words(b, reals, is_signed);
  LLVMValueRef rounded =
      LLVMBuildCast(b->ir, is_signed ? LLVMSIToFP : LLVMUIToFP, words, LLVMTypeOf(reals), "");
  LLVMValueRef is_beyond =
      LLVMBuildFCmp(b->ir, LLVMRealOGT, magnitude(b, rounded), magnitude(b, reals), "");
  LLVMValueRef sign = pt_build_like(words, 1);
  if (is_signed)
    sign = LLVMBuildOr(b->ir, LLVMBuildAShr(b->ir, words, pt_build_like(words, 31), ""), sign, "");
  return LLVMBuildSelect(b->ir, is_beyond, LLVMBuildSub(b->ir, words, sign, ""), words, "");
}

/* `e` casts an f32 to an integer. As the rule says, it saturates, and gives 0 for NaN. */
static LLVMValueRef to_integers(pt_translator *t, const pt_expr *e, int lanes) {
  pt_builder *b = t->b;
  pt_expr *real = e->operands[0];
  bool rounds = real->op == PT_OP_ROUND;
  LLVMValueRef reals = pt_translate(t, rounds ? real->operands[0] : real);
  bool is_signed = e->type != PT_U32;
  LLVMValueRef words =
      rounds ? pt_rvv_nearest_words(b, reals, is_signed) : truncate_reals(b, reals, is_signed);
  if (!pt_range_fits(real->range, e->type) && pt_type_bits(e->type) < 32) {
    pt_range bounds = pt_type_range(e->type);
    words = pt_build_max(b, words, pt_build_like(words, (int64_t)bounds.low));
    words = pt_build_min(b, words, pt_build_like(words, (int64_t)bounds.high));
  }
  if (!pt_range_is_finite(real->range))
    words = LLVMBuildSelect(b->ir, LLVMBuildFCmp(b->ir, LLVMRealOEQ, reals, reals, ""), words,
                            LLVMConstNull(LLVMTypeOf(words)), "");
  return LLVMBuildTruncOrBitCast(b->ir, words, pt_llvm_type(b, e->type, lanes), "");
}

static LLVMValueRef long_product(pt_translator *t, const pt_expr *e, int lanes) {
  pt_rounded_product product;
  LLVMValueRef words;
  if (pt_match_rounded_product(e, &product) && pt_raise_product(&product, 31))
    words = pt_rvv_fraction_product(t->b, pt_translate_words(t, product.x, lanes),
                                    pt_translate_words(t, product.y, lanes), true);
  else if (pt_is_cut_from_long_sum(e))
    words = pt_cut_from_long_sum(t, e, pt_rvv_high_product);
  else
    return NULL;
  return LLVMBuildSExtOrBitCast(t->b->ir, words, pt_llvm_type(t->b, e->type, lanes), "");
}

static LLVMValueRef compound(pt_translator *t, const pt_expr *e) {
  int lanes = pt_lanes_of(t, e);
  if (lanes == 1)
    return NULL;
  bool converts = e->op == PT_OP_CAST && e->operands[0]->type == PT_F32 &&
                  !pt_type_is_float(e->type) && e->type != PT_BOOL && pt_type_bits(e->type) <= 32;
  if (converts && t->b->machine->target.has_vector_f32)
    return to_integers(t, e, lanes);
  return long_product(t, e, lanes);
}

/* Shorter registers would give wrong results, and much longer ones overflow the stated stack. The
 * length is read by assembly, since LLVM would take the promised one for granted. */
static LLVMValueRef processor_suits(pt_builder *b) {
  static const char text[] = "csrr $0, vlenb", constraints[] = "=r";
  const pt_target *target = &b->machine->target;
  LLVMTypeRef signature = LLVMFunctionType(b->i32, NULL, 0, false);
  LLVMValueRef read =
      LLVMGetInlineAsm(signature, text, strlen(text), constraints, strlen(constraints), true, false,
                       LLVMInlineAsmDialectATT, false);
  LLVMValueRef bytes = LLVMBuildCall2(b->ir, signature, read, NULL, 0, "");
  return LLVMBuildAnd(b->ir,
                      pt_build_less(b, pt_i32(b, target->vector_register_bits / 8 - 1), bytes),
                      pt_build_less(b, bytes, pt_i32(b, pt_rvv_longest_bits(target) / 8 + 1)), "");
}

const pt_codegen_hooks pt_rvv_hooks = {.compound = compound,
                                       .load_apart = pt_rvv_load_apart,
                                       .store_apart = pt_rvv_store_apart,
                                       .look_up = pt_rvv_look_up,
                                       .processor_suits = processor_suits};
