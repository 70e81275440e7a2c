#include "rv32-vector/intrinsics.h"

#include "codegen/lanes.h"
#include "rv32-vector/assembly.h"

#include <llvm/Config/llvm-config.h>

enum { MOST_LANES = 256 };

/* The first lanes; those that the vector lacks hold anything. */
static LLVMValueRef resize(pt_builder *b, LLVMValueRef vector, int lanes) {
  if (lanes == pt_lane_count(vector))
    return vector;
  assert(lanes <= MOST_LANES);
  LLVMValueRef chosen[MOST_LANES];
  for (int lane = 0; lane < lanes; lane++)
    chosen[lane] = lane < pt_lane_count(vector) ? pt_i32(b, lane) : LLVMGetPoison(b->i32);
  return LLVMBuildShuffleVector(b->ir, vector, LLVMGetPoison(LLVMTypeOf(vector)),
                                LLVMConstVector(chosen, (unsigned)lanes), "");
}

static int capacity_of(int lanes) {
  int capacity = 1;
  while (capacity < lanes)
    capacity *= 2;
  return capacity;
}

static LLVMValueRef to_registers(pt_builder *b, LLVMValueRef vector) {
  return pt_rvv_to_registers(b, resize(b, vector, capacity_of(pt_lane_count(vector))));
}

static LLVMValueRef from_registers(pt_builder *b, LLVMValueRef registers, int lanes) {
  LLVMTypeRef element = LLVMGetElementType(LLVMTypeOf(registers));
  LLVMTypeRef fixed = LLVMVectorType(element, (unsigned)capacity_of(lanes));
  return resize(b, pt_rvv_from_registers(b, registers, fixed), lanes);
}

/* A constant that is the same in every lane takes no vector register. */
static LLVMValueRef second_operand(pt_builder *b, LLVMValueRef vector) {
  LLVMValueRef first = LLVMIsConstant(vector) ? LLVMGetAggregateElement(vector, 0) : NULL;
  if (first && pt_splat(b, first, pt_lane_count(vector)) == vector)
    return first;
  return to_registers(b, vector);
}

/* `rounding` may be NULL. */
static LLVMValueRef binary(pt_builder *b, const char *name, LLVMValueRef x, LLVMValueRef y,
                           LLVMValueRef rounding) {
  LLVMValueRef first = to_registers(b, x), second = second_operand(b, y);
  LLVMValueRef length = pt_i32(b, pt_lane_count(x));
  LLVMTypeRef types[] = {LLVMTypeOf(first), LLVMTypeOf(second), b->i32};
  LLVMValueRef arguments[] = {LLVMGetPoison(types[0]), first, second, rounding ? rounding : length,
                              length};
  LLVMValueRef result =
      pt_build_intrinsic(b, name, types, PT_COUNT(types), arguments, rounding ? 5 : 4);
  return from_registers(b, result, pt_lane_count(x));
}

LLVMValueRef pt_rvv_fraction_product(pt_builder *b, LLVMValueRef x, LLVMValueRef y, bool rounds) {
  return binary(b, "llvm.riscv.vsmul", x, y,
                pt_i32(b, rounds ? PT_RVV_ROUND_NEAREST_UP : PT_RVV_ROUND_DOWN));
}

LLVMValueRef pt_rvv_high_product(pt_builder *b, LLVMValueRef x, LLVMValueRef y) {
  return binary(b, "llvm.riscv.vmulh", x, y, NULL);
}

LLVMValueRef pt_rvv_nearest_words(pt_builder *b, LLVMValueRef reals, bool is_signed) {
  enum { AS_THE_FPU_ROUNDS = 7 };
  LLVMValueRef registers = to_registers(b, reals);
  LLVMTypeRef types[] = {LLVMScalableVectorType(b->i32, LLVMGetVectorSize(LLVMTypeOf(registers))),
                         LLVMTypeOf(registers), b->i32};
  LLVMValueRef arguments[] = {LLVMGetPoison(types[0]), registers, pt_i32(b, AS_THE_FPU_ROUNDS),
                              pt_i32(b, pt_lane_count(reals))};
  const char *name = is_signed ? "llvm.riscv.vfcvt.x.f.v" : "llvm.riscv.vfcvt.xu.f.v";
  LLVMValueRef words =
      pt_build_intrinsic(b, name, types, PT_COUNT(types), arguments, PT_COUNT(arguments));
  return from_registers(b, words, pt_lane_count(reals));
}

static LLVMTypeRef integers(pt_builder *b, int bytes, int lanes) {
  return LLVMVectorType(LLVMIntTypeInContext(b->llvm, 8 * (unsigned)bytes),
                        (unsigned)capacity_of(lanes));
}

/* The second of the types is the pointer's, which LLVM names only from version 21 on. */
static LLVMValueRef build_access(pt_builder *b, const char *name, LLVMTypeRef *types,
                                 int type_count, LLVMValueRef *arguments, int argument_count) {
  if (LLVM_VERSION_MAJOR >= 21)
    return pt_build_intrinsic(b, name, types, type_count, arguments, argument_count);
  types[1] = types[0];
  return pt_build_intrinsic(b, name, types + 1, type_count - 1, arguments, argument_count);
}

LLVMValueRef pt_rvv_load_apart(pt_builder *b, pt_elements_apart apart) {
  if (apart.element_bytes > 4)
    return NULL;
  int lanes = apart.lanes;
  LLVMTypeRef types[] = {pt_rvv_register_type(b, integers(b, apart.element_bytes, lanes)), b->ptr,
                         b->i32};
  LLVMValueRef arguments[] = {LLVMGetPoison(types[0]), apart.address, pt_i32(b, apart.step_bytes),
                              pt_i32(b, lanes)};
  return from_registers(b, build_access(b, "llvm.riscv.vlse", types, 3, arguments, 4), lanes);
}

bool pt_rvv_store_apart(pt_builder *b, pt_elements_apart apart, LLVMValueRef value) {
  if (apart.element_bytes > 4)
    return false;
  LLVMValueRef arguments[] = {to_registers(b, value), apart.address, pt_i32(b, apart.step_bytes),
                              pt_i32(b, apart.lanes)};
  LLVMTypeRef types[] = {LLVMTypeOf(arguments[0]), b->ptr, b->i32};
  build_access(b, "llvm.riscv.vsse", types, 3, arguments, 4);
  return true;
}

/* Offsets count bytes and have no sign. They are as wide as four registers allow. */
LLVMValueRef pt_rvv_look_up(pt_builder *b, const pt_tensor *tensor, LLVMValueRef table,
                            LLVMValueRef indices) {
  int lanes = pt_lane_count(indices);
  int bytes = pt_type_bytes(tensor->type), offset_bytes = 4;
  while (offset_bytes * lanes > b->machine->target.vector_bytes)
    offset_bytes /= 2;
  if (bytes > 4 || pt_tensor_channels(tensor) * bytes > INT64_C(1) << 8 * offset_bytes)
    return NULL;
  LLVMTypeRef offset_type = LLVMIntTypeInContext(b->llvm, 8 * (unsigned)offset_bytes);
  LLVMValueRef offsets = LLVMBuildMul(
      b->ir,
      LLVMBuildTruncOrBitCast(b->ir, indices, LLVMVectorType(offset_type, (unsigned)lanes), ""),
      pt_splat(b, LLVMConstInt(offset_type, (uint64_t)bytes, false), lanes), "");
  offsets = to_registers(b, offsets);
  LLVMTypeRef types[] = {pt_rvv_register_type(b, integers(b, bytes, lanes)), b->ptr,
                         LLVMTypeOf(offsets), b->i32};
  LLVMValueRef arguments[] = {LLVMGetPoison(types[0]), table, offsets, pt_i32(b, lanes)};
  return from_registers(b, build_access(b, "llvm.riscv.vluxei", types, 4, arguments, 4), lanes);
}
