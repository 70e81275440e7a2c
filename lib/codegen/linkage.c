#include "codegen/linkage.h"

#include <llvm-c/Core.h>
#include <llvm-c/DebugInfo.h>
#include <string.h>

/* A string and its length, as LLVM takes them. */
#define TEXT(text) text, strlen(text)

static const char *name_of(LLVMValueRef global) {
  size_t length;
  return LLVMGetValueName2(global, &length);
}

static bool needs_section(LLVMValueRef global) {
  const char *section = LLVMGetSection(global);
  return !LLVMIsDeclaration(global) && !(section && *section) &&
         LLVMGetLinkage(global) != LLVMAppendingLinkage;
}

static bool holds_address(LLVMValueRef constant) {
  bool holds = LLVMIsAGlobalValue(constant);
  for (int i = 0; !holds && i < LLVMGetNumOperands(constant); i++)
    holds = holds_address(LLVMGetOperand(constant, (unsigned)i));
  return holds;
}

void pt_assign_sections(const pt_backend *backend, pt_linkage linkage) {
  pt_context *ctx = backend->ctx;
  for (LLVMValueRef f = LLVMGetFirstFunction(backend->module); f; f = LLVMGetNextFunction(f)) {
    bool is_hot = LLVMGetLinkage(f) != LLVMExternalLinkage && linkage.code_section;
    if (needs_section(f))
      LLVMSetSection(f, is_hot ? linkage.code_section : pt_format(ctx, ".text.%s", name_of(f)));
  }
  for (LLVMValueRef g = LLVMGetFirstGlobal(backend->module); g; g = LLVMGetNextGlobal(g)) {
    if (!needs_section(g))
      continue;
    bool is_relocated = linkage.position_independent && holds_address(LLVMGetInitializer(g));
    /* With an address of its own, LLVM does not mark a small one for merging with others. */
    LLVMSetUnnamedAddress(g, LLVMNoUnnamedAddr);
    LLVMSetSection(g,
                   pt_format(ctx, "%s.%s", is_relocated ? ".data.rel.ro" : ".rodata", name_of(g)));
  }
}

static void add_flag(LLVMModuleRef module, const char *name, unsigned value) {
  LLVMTypeRef i32 = LLVMInt32TypeInContext(LLVMGetModuleContext(module));
  LLVMAddModuleFlag(module, LLVMModuleFlagBehaviorWarning, TEXT(name),
                    LLVMValueAsMetadata(LLVMConstInt(i32, value, false)));
}

static void describe_function(LLVMDIBuilderRef debug, LLVMMetadataRef file, LLVMValueRef function) {
  LLVMMetadataRef subprogram = LLVMDIBuilderCreateFunction(
      debug, file, TEXT(name_of(function)), TEXT(""), file, 1,
      LLVMDIBuilderCreateSubroutineType(debug, file, NULL, 0, LLVMDIFlagZero),
      LLVMGetLinkage(function) != LLVMExternalLinkage, true, 1, LLVMDIFlagZero, true);
  LLVMSetSubprogram(function, subprogram);
  LLVMMetadataRef place = LLVMDIBuilderCreateDebugLocation(LLVMGetTypeContext(LLVMTypeOf(function)),
                                                           1, 0, subprogram, NULL);
  for (LLVMBasicBlockRef block = LLVMGetFirstBasicBlock(function); block;
       block = LLVMGetNextBasicBlock(block))
    for (LLVMValueRef i = LLVMGetFirstInstruction(block); i; i = LLVMGetNextInstruction(i))
      LLVMInstructionSetDebugLoc(i, place);
}

void pt_add_debug_info(const pt_backend *backend, const char *model_path) {
  add_flag(backend->module, "Dwarf Version", 4);
  add_flag(backend->module, "Debug Info Version", LLVMDebugMetadataVersion());
  LLVMDIBuilderRef debug = LLVMCreateDIBuilder(backend->module);
  LLVMMetadataRef file = LLVMDIBuilderCreateFile(debug, TEXT(model_path), TEXT("."));
  LLVMDIBuilderCreateCompileUnit(debug, LLVMDWARFSourceLanguageC99, file, TEXT("Pantile"), true,
                                 TEXT(""), 0, TEXT(""), LLVMDWARFEmissionFull, 0, false, false,
                                 TEXT(""), TEXT(""));
  for (LLVMValueRef f = LLVMGetFirstFunction(backend->module); f; f = LLVMGetNextFunction(f))
    if (!LLVMIsDeclaration(f))
      describe_function(debug, file, f);
  LLVMDIBuilderFinalize(debug);
  LLVMDisposeDIBuilder(debug);
}
