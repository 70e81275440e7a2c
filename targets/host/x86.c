/* VPDPBUSD takes four bytes to a lane, and PMADDWD two halfwords. PMADDUBSW would take bytes
 * without VNNI, but it saturates. */
#include "host/x86.h"

#include "codegen/lanes.h"
#include "target/processor.h"

#include <string.h>

static LLVMValueRef byte_dot(pt_builder *b, LLVMValueRef sums, LLVMValueRef weights,
                             LLVMValueRef x) {
  const char *name =
      pt_lane_count(sums) == 16 ? "llvm.x86.avx512.vpdpbusd.512" : "llvm.x86.avx512.vpdpbusd.256";
  /* LLVM's releases differ in the type that they give the bytes. */
  unsigned id = LLVMLookupIntrinsicID(name, strlen(name));
  LLVMTypeRef types[3];
  LLVMGetParamTypes(LLVMIntrinsicGetType(LLVMGetModuleContext(b->module), id, NULL, 0), types);
  LLVMValueRef operands[] = {sums, LLVMBuildBitCast(b->ir, x, types[1], ""),
                             LLVMBuildBitCast(b->ir, weights, types[2], "")};
  return pt_build_intrinsic(b, name, NULL, 0, operands, 3);
}

static LLVMValueRef halfword_dot(pt_builder *b, LLVMValueRef sums, LLVMValueRef weights,
                                 LLVMValueRef x) {
  static const char *const names[] = {[4] = "llvm.x86.sse2.pmadd.wd",
                                      [8] = "llvm.x86.avx2.pmadd.wd",
                                      [16] = "llvm.x86.avx512.pmaddw.d.512"};
  LLVMValueRef products =
      pt_build_intrinsic(b, names[pt_lane_count(sums)], NULL, 0, (LLVMValueRef[]){weights, x}, 2);
  return LLVMBuildAdd(b->ir, sums, products, "");
}

/* The even or the odd lanes, as 64 bits each. */
static LLVMValueRef widen_alternate(pt_builder *b, LLVMValueRef vector, int first) {
  int chosen[PT_MAX_LANES];
  int lanes = pt_lane_count(vector);
  for (int lane = 0; lane < lanes; lane++)
    chosen[lane] = lane / 2 * 2 + first;
  LLVMValueRef doubled = pt_build_shuffle(b, vector, vector, chosen, lanes);
  LLVMValueRef pairs = LLVMBuildBitCast(b->ir, doubled, pt_llvm_type(b, PT_I64, lanes / 2), "");
  LLVMValueRef half = pt_build_like(pairs, 32);
  return LLVMBuildAShr(b->ir, LLVMBuildShl(b->ir, pairs, half, ""), half, "");
}

/* PMULDQ multiplies every other lane, so two of them make the high words with few shuffles. */
static LLVMValueRef fraction_product(pt_builder *b, LLVMValueRef x, LLVMValueRef y, bool rounds) {
  LLVMValueRef doubled = LLVMBuildAdd(b->ir, x, x, "");
  LLVMValueRef words[2];
  for (int first = 0; first < 2; first++) {
    LLVMValueRef products =
        LLVMBuildMul(b->ir, widen_alternate(b, doubled, first), widen_alternate(b, y, first), "");
    products =
        LLVMBuildAdd(b->ir, products, pt_build_like(products, rounds ? INT64_C(1) << 31 : 0), "");
    words[first] = LLVMBuildBitCast(b->ir, products, LLVMTypeOf(x), "");
  }
  int chosen[PT_MAX_LANES];
  int lanes = pt_lane_count(x);
  for (int lane = 0; lane < lanes; lane++)
    chosen[lane] = lane % 2 ? lanes + lane : lane + 1;
  return pt_build_shuffle(b, words[0], words[1], chosen, lanes);
}

pt_block_traits pt_x86_traits(const pt_target *target, int most_lanes) {
  const char *features = target->processor.features;
  bool has_avx512 = pt_has_feature(features, "avx512vnni");
  /* Sixteen registers: twelve sums, two of weights, an input and a product. */
  pt_register_block block = {
      .lanes = target->vector_bytes / 4, .pixels = 6, .vectors = 2, .depthwise_pixels = 8};
  if (has_avx512 && most_lanes >= 16) {
    block.lanes = 16;
    block.vectors = 4;
  }
  pt_block_traits traits = {
      .integers = block, .floats = block, .dot_is_unsigned = true, .halfword_dot = halfword_dot};
  traits.integers.constraint = has_avx512 ? "v" : "x";
  if (block.lanes >= 8) {
    traits.fraction_product = fraction_product;
    traits.scale_cycles = 8;
    traits.dot = has_avx512 || pt_has_feature(features, "avxvnni") ? byte_dot : NULL;
  }
  return traits;
}
