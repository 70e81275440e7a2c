#include "codegen/builder.h"

#include "codegen/sharing.h"

#include <llvm-c/DebugInfo.h>
#include <stdio.h>
#include <string.h>

static void dispose_builder(void *ir) { LLVMDisposeBuilder(ir); }
static void dispose_kernels(void *kernels) { pt_function_set_dispose(kernels); }

pt_builder *pt_builder_create(pt_context *ctx, const pt_machine *machine, LLVMModuleRef module) {
  LLVMContextRef llvm = LLVMGetModuleContext(module);
  pt_builder *b = PT_NEW(ctx, pt_builder);
  *b = (pt_builder){.ctx = ctx,
                    .machine = machine,
                    .llvm = llvm,
                    .module = module,
                    .ir = LLVMCreateBuilderInContext(llvm),
                    .i1 = LLVMInt1TypeInContext(llvm),
                    .i8 = LLVMInt8TypeInContext(llvm),
                    .i16 = LLVMInt16TypeInContext(llvm),
                    .i32 = LLVMInt32TypeInContext(llvm),
                    .i64 = LLVMInt64TypeInContext(llvm),
                    .f32 = LLVMFloatTypeInContext(llvm),
                    .ptr = LLVMPointerTypeInContext(llvm, 0),
                    .void_type = LLVMVoidTypeInContext(llvm),
                    .kernels = pt_function_set_create()};
  pt_defer(ctx, dispose_builder, b->ir);
  pt_defer(ctx, dispose_kernels, b->kernels);
  return b;
}

void pt_add_attribute(pt_builder *b, LLVMValueRef function, unsigned index, const char *name) {
  unsigned kind = LLVMGetEnumAttributeKindForName(name, strlen(name));
  assert(kind != 0);
  LLVMAddAttributeAtIndex(function, index, LLVMCreateEnumAttribute(b->llvm, kind, 0));
}

void pt_mark_function(pt_builder *b, LLVMValueRef function) {
  const pt_processor *processor = &b->machine->target.processor;
  if (processor->cpu && *processor->cpu)
    LLVMAddTargetDependentFunctionAttr(function, "target-cpu", processor->cpu);
  if (processor->features && *processor->features)
    LLVMAddTargetDependentFunctionAttr(function, "target-features", processor->features);
  /* Or LLVM would turn loops into calls to a C library that firmware need not have. */
  LLVMAddTargetDependentFunctionAttr(function, "no-builtins", "");
  pt_add_attribute(b, function, LLVMAttributeFunctionIndex, "nounwind");
  /* Or LLVM would make vectors of its own, in groups of up to eight registers. */
  if (b->machine->target.vector_register_bits > 0)
    pt_add_attribute(b, function, LLVMAttributeFunctionIndex, "noimplicitfloat");
  if (b->machine->optimization == PT_OPTIMIZE_SIZE)
    pt_add_attribute(b, function, LLVMAttributeFunctionIndex, "optsize");
}

LLVMValueRef pt_function_begin(pt_builder *b, const char *name, LLVMTypeRef type) {
  LLVMValueRef function = LLVMAddFunction(b->module, name, type);
  LLVMSetLinkage(function, LLVMInternalLinkage);
  pt_mark_function(b, function);
  LLVMPositionBuilderAtEnd(b->ir, LLVMAppendBasicBlockInContext(b->llvm, function, "entry"));
  return function;
}

static LLVMTypeRef element_type(pt_builder *b, pt_type type) {
  switch (type) {
  case PT_BOOL:
    return b->i1;
  case PT_F32:
    return b->f32;
  case PT_F64:
    return LLVMDoubleTypeInContext(b->llvm);
  default:
    return LLVMIntTypeInContext(b->llvm, 8 * (unsigned)pt_type_bytes(type));
  }
}

LLVMTypeRef pt_llvm_type(pt_builder *b, pt_type type, int lanes) {
  LLVMTypeRef element = element_type(b, type);
  return lanes > 1 ? LLVMVectorType(element, (unsigned)lanes) : element;
}

LLVMValueRef pt_i32(pt_builder *b, int64_t value) {
  return LLVMConstInt(b->i32, (uint32_t)value, false);
}

LLVMValueRef pt_splat(pt_builder *b, LLVMValueRef scalar, int lanes) {
  if (lanes <= 1 || LLVMGetTypeKind(LLVMTypeOf(scalar)) == LLVMVectorTypeKind)
    return scalar;
  LLVMValueRef empty = LLVMGetPoison(LLVMVectorType(LLVMTypeOf(scalar), (unsigned)lanes));
  return LLVMBuildShuffleVector(b->ir,
                                LLVMBuildInsertElement(b->ir, empty, scalar, pt_i32(b, 0), ""),
                                empty, LLVMConstNull(LLVMVectorType(b->i32, (unsigned)lanes)), "");
}

LLVMValueRef pt_build_add(pt_builder *b, LLVMValueRef x, LLVMValueRef y) {
  if (LLVMIsNull(y))
    return x;
  return LLVMIsNull(x) ? y : LLVMBuildNSWAdd(b->ir, x, y, "");
}

LLVMValueRef pt_build_sub(pt_builder *b, LLVMValueRef x, LLVMValueRef y) {
  return LLVMIsNull(y) ? x : LLVMBuildNSWSub(b->ir, x, y, "");
}

LLVMValueRef pt_build_affine(pt_builder *b, LLVMValueRef x, int64_t scale, int64_t offset) {
  if (scale != 1)
    x = scale == 0 ? pt_i32(b, 0) : LLVMBuildNSWMul(b->ir, x, pt_i32(b, scale), "");
  return pt_build_add(b, x, pt_i32(b, offset));
}

LLVMValueRef pt_build_less(pt_builder *b, LLVMValueRef x, LLVMValueRef y) {
  return LLVMBuildICmp(b->ir, LLVMIntSLT, x, y, "");
}

LLVMValueRef pt_build_min(pt_builder *b, LLVMValueRef x, LLVMValueRef y) {
  return LLVMBuildSelect(b->ir, pt_build_less(b, x, y), x, y, "");
}

LLVMValueRef pt_build_max(pt_builder *b, LLVMValueRef x, LLVMValueRef y) {
  return LLVMBuildSelect(b->ir, pt_build_less(b, x, y), y, x, "");
}

/* Not inbounds: a shifted base may lie outside every object. */
LLVMValueRef pt_build_offset(pt_builder *b, LLVMValueRef pointer, LLVMValueRef bytes) {
  return bytes == pt_i32(b, 0) ? pointer : LLVMBuildGEP2(b->ir, b->i8, pointer, &bytes, 1, "");
}

LLVMValueRef pt_build_load(pt_builder *b, LLVMTypeRef type, LLVMValueRef pointer, int alignment) {
  LLVMValueRef load = LLVMBuildLoad2(b->ir, type, pointer, "");
  LLVMSetAlignment(load, (unsigned)alignment);
  return load;
}

void pt_build_store(pt_builder *b, LLVMValueRef value, LLVMValueRef pointer, int alignment) {
  LLVMValueRef store = LLVMBuildStore(b->ir, value, pointer);
  LLVMSetAlignment(store, (unsigned)alignment);
  /* Or LLVM would join neighbouring stores, by slides into groups of up to eight registers. */
  if (b->machine->target.vector_register_bits > 0)
    LLVMSetVolatile(store, LLVMGetTypeKind(LLVMTypeOf(value)) == LLVMVectorTypeKind);
}

LLVMValueRef pt_build_intrinsic(pt_builder *b, const char *name, LLVMTypeRef *types, int type_count,
                                LLVMValueRef *arguments, int argument_count) {
  unsigned id = LLVMLookupIntrinsicID(name, strlen(name));
  if (id == 0)
    pt_fail(b->ctx, "this LLVM has no intrinsic %s", name);
  LLVMValueRef callee = LLVMGetIntrinsicDeclaration(b->module, id, types, (size_t)type_count);
  return LLVMBuildCall2(b->ir, LLVMGlobalGetValueType(callee), callee, arguments,
                        (unsigned)argument_count, "");
}

static LLVMValueRef current_function(pt_builder *b) {
  return LLVMGetBasicBlockParent(LLVMGetInsertBlock(b->ir));
}

static LLVMBasicBlockRef new_block(pt_builder *b, const char *name) {
  return LLVMAppendBasicBlockInContext(b->llvm, current_function(b), name);
}

/* Keeps the blocks in the order in which they are written. */
static void continue_in(pt_builder *b, LLVMBasicBlockRef block) {
  LLVMMoveBasicBlockAfter(block, LLVMGetInsertBlock(b->ir));
  LLVMPositionBuilderAtEnd(b->ir, block);
}

LLVMValueRef pt_build_reduction(pt_builder *b, const char *name, LLVMValueRef vector) {
  LLVMTypeRef type = LLVMTypeOf(vector);
  char intrinsic[32];
  if (b->machine->target.vector_register_bits == 0) {
    snprintf(intrinsic, sizeof intrinsic, "llvm.vector.reduce.%s", name);
    return pt_build_intrinsic(b, intrinsic, &type, 1, &vector, 1);
  }
  /* Told the length, LLVM does not fill the vector up to a power of two, lane by lane. */
  LLVMValueRef start = LLVMConstNull(LLVMGetElementType(type));
  if (strcmp(name, "fadd") == 0)
    start = LLVMConstReal(b->f32, -0.0);
  else if (strcmp(name, "add") != 0)
    start = LLVMBuildExtractElement(b->ir, vector, pt_i32(b, 0), "");
  unsigned lanes = LLVMGetVectorSize(type);
  LLVMValueRef arguments[] = {start, vector, LLVMConstAllOnes(LLVMVectorType(b->i1, lanes)),
                              pt_i32(b, lanes)};
  snprintf(intrinsic, sizeof intrinsic, "llvm.vp.reduce.%s", name);
  return pt_build_intrinsic(b, intrinsic, &type, 1, arguments, PT_COUNT(arguments));
}

pt_local pt_local_create(pt_builder *b, LLVMValueRef initial) {
  LLVMBasicBlockRef here = LLVMGetInsertBlock(b->ir);
  LLVMBasicBlockRef entry = LLVMGetEntryBasicBlock(current_function(b));
  LLVMPositionBuilder(b->ir, entry, LLVMGetFirstInstruction(entry));
  pt_local local = {.address = LLVMBuildAlloca(b->ir, LLVMTypeOf(initial), ""),
                    .type = LLVMTypeOf(initial)};
  LLVMPositionBuilderAtEnd(b->ir, here);
  pt_local_set(b, local, initial);
  return local;
}

LLVMValueRef pt_local_get(pt_builder *b, pt_local local) {
  return LLVMBuildLoad2(b->ir, local.type, local.address, "");
}

void pt_local_set(pt_builder *b, pt_local local, LLVMValueRef value) {
  LLVMBuildStore(b->ir, value, local.address);
}

pt_loop pt_loop_begin(pt_builder *b, const char *name, LLVMValueRef begin, LLVMValueRef end,
                      int64_t step) {
  pt_loop loop = {.end = end, .step = step, .body = new_block(b, name), .after = new_block(b, "")};
  LLVMBasicBlockRef before = LLVMGetInsertBlock(b->ir);
  LLVMBuildCondBr(b->ir, pt_build_less(b, begin, end), loop.body, loop.after);
  continue_in(b, loop.body);
  loop.index = LLVMBuildPhi(b->ir, b->i32, name);
  LLVMAddIncoming(loop.index, &begin, &before, 1);
  return loop;
}

static LLVMMetadataRef loop_property(pt_builder *b, const char *name, LLVMValueRef value) {
  LLVMMetadataRef fields[] = {LLVMMDStringInContext2(b->llvm, name, strlen(name)),
                              value ? LLVMValueAsMetadata(value) : NULL};
  return LLVMMDNodeInContext2(b->llvm, fields, value ? 2 : 1);
}

/* Metadata rather than pipeline options, so that it also holds inside clang's own pipeline. */
static void keep_loop_as_written(pt_builder *b, int copies, LLVMValueRef branch) {
  LLVMMetadataRef unrolling = copies > 1
                                  ? loop_property(b, "llvm.loop.unroll.count", pt_i32(b, copies))
                                  : loop_property(b, "llvm.loop.unroll.disable", NULL);
  LLVMMetadataRef self = LLVMTemporaryMDNode(b->llvm, NULL, 0);
  LLVMMetadataRef fields[] = {self, unrolling,
                              loop_property(b, "llvm.loop.isvectorized", pt_i32(b, 1))};
  LLVMMetadataRef loop = LLVMMDNodeInContext2(b->llvm, fields, PT_COUNT(fields));
  LLVMMetadataReplaceAllUsesWith(self, loop);
  LLVMSetMetadata(branch, LLVMGetMDKindIDInContext(b->llvm, "llvm.loop", strlen("llvm.loop")),
                  LLVMMetadataAsValue(b->llvm, loop));
}

void pt_loop_end(pt_builder *b, const pt_loop *loop) {
  LLVMBasicBlockRef latch = LLVMGetInsertBlock(b->ir);
  LLVMValueRef next = pt_build_add(b, loop->index, pt_i32(b, loop->step));
  LLVMAddIncoming(loop->index, &next, &latch, 1);
  keep_loop_as_written(
      b, loop->copies,
      LLVMBuildCondBr(b->ir, pt_build_less(b, next, loop->end), loop->body, loop->after));
  continue_in(b, loop->after);
}

LLVMBasicBlockRef pt_label_create(pt_builder *b) { return new_block(b, ""); }

void pt_label_place(pt_builder *b, LLVMBasicBlockRef label) {
  LLVMBuildBr(b->ir, label);
  continue_in(b, label);
}

void pt_jump_unless(pt_builder *b, LLVMValueRef condition, LLVMBasicBlockRef label) {
  LLVMBasicBlockRef next = new_block(b, "");
  LLVMBuildCondBr(b->ir, condition, next, label);
  continue_in(b, next);
}

LLVMBasicBlockRef pt_repeat_begin(pt_builder *b) {
  LLVMBasicBlockRef start = pt_label_create(b);
  pt_label_place(b, start);
  return start;
}

void pt_repeat_until(pt_builder *b, LLVMBasicBlockRef start, pt_local pointer, LLVMValueRef end) {
  pt_jump_unless(b, LLVMBuildICmp(b->ir, LLVMIntEQ, pt_local_get(b, pointer), end, ""), start);
}

pt_branch pt_if(pt_builder *b, LLVMValueRef condition) {
  LLVMBasicBlockRef then = new_block(b, "then");
  pt_branch branch = {.otherwise = new_block(b, "else"), .after = new_block(b, "")};
  LLVMBuildCondBr(b->ir, condition, then, branch.otherwise);
  continue_in(b, then);
  return branch;
}

void pt_else(pt_builder *b, pt_branch *branch) {
  LLVMBuildBr(b->ir, branch->after);
  continue_in(b, branch->otherwise);
  branch->otherwise = NULL;
}

void pt_end_if(pt_builder *b, pt_branch *branch) {
  if (branch->otherwise)
    pt_else(b, branch);
  LLVMBuildBr(b->ir, branch->after);
  continue_in(b, branch->after);
}
