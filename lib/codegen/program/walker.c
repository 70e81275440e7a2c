/* Calls into the runtime's bitcode, and links it. */
#include "codegen/program/emitter.h"

#include <llvm-c/BitReader.h>
#include <llvm-c/Linker.h>
#include <llvm-c/Target.h>
#include <string.h>

extern const unsigned char pt_embedded_walker32[], pt_embedded_walker64[];
extern const size_t pt_embedded_walker32_bytes, pt_embedded_walker64_bytes;

void pt_walker_load(pt_emitter *e) {
  pt_builder *b = e->b;
  bool is_wide = LLVMPointerSize(LLVMGetModuleDataLayout(b->module)) == 8;
  LLVMMemoryBufferRef bitcode = LLVMCreateMemoryBufferWithMemoryRange(
      (const char *)(is_wide ? pt_embedded_walker64 : pt_embedded_walker32),
      is_wide ? pt_embedded_walker64_bytes : pt_embedded_walker32_bytes, "walker", false);
  /* Until it is linked, the module belongs to the LLVM context. */
  bool failed = LLVMParseBitcodeInContext2(b->llvm, bitcode, &e->walker);
  LLVMDisposeMemoryBuffer(bitcode);
  if (failed)
    pt_fail(b->ctx, "this LLVM cannot read the runtime's bitcode");
  LLVMSetTarget(e->walker, LLVMGetTarget(b->module));
  LLVMSetDataLayout(e->walker, LLVMGetDataLayoutStr(b->module));
}

LLVMValueRef pt_walker_call(pt_emitter *e, const char *name, LLVMValueRef *arguments, int count) {
  char symbol[64];
  snprintf(symbol, sizeof symbol, "pt_walker_%s", name);
  LLVMTypeRef type = LLVMGlobalGetValueType(LLVMGetNamedFunction(e->walker, symbol));
  assert((int)LLVMCountParamTypes(type) == count);
  LLVMValueRef callee = LLVMGetNamedFunction(e->b->module, symbol);
  if (!callee)
    callee = LLVMAddFunction(e->b->module, symbol, type);
  return LLVMBuildCall2(e->b->ir, type, callee, arguments, (unsigned)count, "");
}

void pt_walker_link(pt_emitter *e) {
  pt_builder *b = e->b;
  PT_LIST(const char *) names = {0};
  size_t length;
  for (LLVMValueRef f = LLVMGetFirstFunction(e->walker); f; f = LLVMGetNextFunction(f)) {
    if (LLVMIsDeclaration(f))
      continue;
    pt_mark_function(b, f);
    if (LLVMGetLinkage(f) != LLVMExternalLinkage)
      continue;
    /* The linker takes such a function only if it is called, and with it its need for a port. */
    LLVMSetLinkage(f, LLVMLinkOnceODRLinkage);
    PT_PUSH(b->ctx, names, pt_format(b->ctx, "%s", LLVMGetValueName2(f, &length)));
  }
  if (LLVMLinkModules2(b->module, e->walker))
    pt_fail(b->ctx, "cannot link the runtime into the module");
  e->walker = NULL;
  for (int i = 0; i < names.count; i++) {
    LLVMValueRef f = LLVMGetNamedFunction(b->module, names.items[i]);
    if (!f)
      continue;
    /* Another model may come into this module. */
    const char *name = pt_format(b->ctx, "%s.%s", e->options->name, names.items[i]);
    LLVMSetValueName2(f, name, strlen(name));
    LLVMSetLinkage(f, LLVMInternalLinkage);
  }
}
