#include "codegen/lanes.h"

int pt_lane_count(LLVMValueRef value) {
  LLVMTypeRef type = LLVMTypeOf(value);
  return LLVMGetTypeKind(type) == LLVMVectorTypeKind ? (int)LLVMGetVectorSize(type) : 1;
}

LLVMValueRef pt_build_like(LLVMValueRef model, int64_t value) {
  LLVMTypeRef type = LLVMTypeOf(model);
  if (LLVMGetTypeKind(type) != LLVMVectorTypeKind)
    return LLVMConstInt(type, (uint64_t)value, true);
  unsigned count = LLVMGetVectorSize(type);
  assert(count <= PT_MAX_LANES);
  LLVMValueRef lanes[PT_MAX_LANES];
  for (unsigned lane = 0; lane < count; lane++)
    lanes[lane] = LLVMConstInt(LLVMGetElementType(type), (uint64_t)value, true);
  return LLVMConstVector(lanes, count);
}

LLVMValueRef pt_build_vector(pt_builder *b, const LLVMValueRef *scalars, int count) {
  if (count == 1)
    return scalars[0];
  LLVMValueRef vector = LLVMGetPoison(LLVMVectorType(LLVMTypeOf(scalars[0]), (unsigned)count));
  for (int i = 0; i < count; i++)
    vector = LLVMBuildInsertElement(b->ir, vector, scalars[i], pt_i32(b, i), "");
  return vector;
}

LLVMValueRef pt_build_shuffle(pt_builder *b, LLVMValueRef x, LLVMValueRef y, const int *chosen,
                              int count) {
  assert(count <= PT_MAX_LANES);
  LLVMValueRef mask[PT_MAX_LANES];
  for (int lane = 0; lane < count; lane++)
    mask[lane] = pt_i32(b, chosen[lane]);
  return LLVMBuildShuffleVector(b->ir, x, y, LLVMConstVector(mask, (unsigned)count), "");
}

LLVMValueRef pt_build_strided_lanes(pt_builder *b, LLVMValueRef vector, int first, int step,
                                    int count) {
  assert(count <= PT_MAX_LANES);
  int chosen[PT_MAX_LANES];
  for (int lane = 0; lane < count; lane++)
    chosen[lane] = first + lane * step;
  return pt_build_shuffle(b, vector, vector, chosen, count);
}

LLVMValueRef pt_build_lanes(pt_builder *b, LLVMValueRef value, int count) {
  int lanes = pt_lane_count(value);
  if (lanes == count)
    return value;
  if (lanes == 1)
    return LLVMBuildInsertElement(b->ir,
                                  LLVMConstNull(LLVMVectorType(LLVMTypeOf(value), (unsigned)count)),
                                  value, pt_i32(b, 0), "");
  if (count == 1)
    return LLVMBuildExtractElement(b->ir, value, pt_i32(b, 0), "");
  int chosen[PT_MAX_LANES];
  for (int lane = 0; lane < count; lane++)
    chosen[lane] = lane < lanes ? lane : lanes;
  return pt_build_shuffle(b, value, LLVMConstNull(LLVMTypeOf(value)), chosen, count);
}
