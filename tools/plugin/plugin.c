/* Compiles each model that a module asks for with libpantile, and links the result into it. */
#include "plugin.h"

#include "request.h"
#include "support/os.h"

#include <limits.h>
#include <llvm-c/BitReader.h>
#include <llvm-c/Linker.h>
#include <llvm/Config/llvm-config.h>
#include <pantile/compiler.h>
#include <pantile/model.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { SYMBOL_BYTES = 1024 };

bool pt_plugin_suits_host(void) {
  if (pt_find_symbol("LLVMContextCreate") == (void *)LLVMContextCreate)
    return true;
  fprintf(stderr, "pantile: error: this plugin needs the clang or opt of LLVM %d\n",
          LLVM_VERSION_MAJOR);
  return false;
}

typedef struct {
  const pt_request *request;
  bool has_failed;
} listener;

/* A note matters to a build only as the way out of an error. */
static void on_diagnostic(void *user, int32_t severity, const char *file, const char *message) {
  listener *l = user;
  l->has_failed |= severity == PANTILE_SEVERITY_ERROR;
  if (severity != PANTILE_SEVERITY_NOTE || l->has_failed)
    pt_request_report(l->request, severity == PANTILE_SEVERITY_ERROR, "%s%s%s%s",
                      severity == PANTILE_SEVERITY_NOTE ? "note: " : "", file ? file : "",
                      file ? ": " : "", message);
}

/* As for #include "...": beside the source file, or else from the working directory. */
static const char *find_model(const pt_request *request, char beside[PATH_MAX]) {
  int folder_length = (int)(pt_base_name(request->file) - request->file);
  snprintf(beside, PATH_MAX, "%.*s%s", folder_length, request->file, request->subject);
  return *request->subject != '/' && access(beside, F_OK) == 0 ? beside : request->subject;
}

static LLVMValueRef named_global(const pt_request *request, const char *suffix,
                                 char symbol[SYMBOL_BYTES]) {
  snprintf(symbol, SYMBOL_BYTES, "%s_%s", request->name, suffix);
  return LLVMGetNamedGlobal(request->module, symbol);
}

/* In the place of the source's declaration, whose type may be incomplete. */
static LLVMValueRef define(const pt_request *request, const char *suffix, LLVMValueRef value) {
  char symbol[SYMBOL_BYTES];
  LLVMValueRef declared = named_global(request, suffix, symbol);
  if (declared && !LLVMIsDeclaration(declared)) {
    pt_request_report(request, true, "%s is defined already", symbol);
    return declared;
  }
  LLVMValueRef global = LLVMAddGlobal(request->module, LLVMTypeOf(value), "");
  if (declared) {
    LLVMReplaceAllUsesWith(declared, global);
    LLVMDeleteGlobal(declared);
  }
  LLVMSetValueName2(global, symbol, strlen(symbol));
  LLVMSetInitializer(global, value);
  return global;
}

static void define_region(const pt_request *request, pantile_compilation *compilation,
                          const char *region, const char *figure) {
  LLVMContextRef llvm = LLVMGetModuleContext(request->module);
  uint64_t size_bytes = (uint64_t)pantile_figure(compilation, figure);
  LLVMValueRef size = LLVMConstInt(LLVMInt32TypeInContext(llvm), size_bytes, false);
  LLVMSetGlobalConstant(define(request, figure, size), true);
  char symbol[SYMBOL_BYTES];
  LLVMValueRef used = named_global(request, region, symbol);
  if (!used || !LLVMIsDeclaration(used))
    return;
  LLVMValueRef zeros = LLVMConstNull(LLVMArrayType2(LLVMInt8TypeInContext(llvm), size_bytes));
  LLVMSetAlignment(define(request, region, zeros), PANTILE_ALIGNMENT);
}

static void link_model(const pt_request *request, pantile_compilation *compilation) {
  if (pantile_figure(compilation, "l3_flash_bytes") > 0) {
    pt_request_report(request, true,
                      "its weights need external flash, whose image only `pantile compile` writes");
    return;
  }
  size_t size_bytes;
  const char *bitcode = pantile_emit(compilation, "bc", &size_bytes);
  if (!bitcode)
    return;
  LLVMMemoryBufferRef buffer =
      LLVMCreateMemoryBufferWithMemoryRange(bitcode, size_bytes, request->name, false);
  LLVMModuleRef model;
  bool failed = LLVMParseBitcodeInContext2(LLVMGetModuleContext(request->module), buffer, &model);
  LLVMDisposeMemoryBuffer(buffer);
  if (failed)
    return;
  LLVMSetDataLayout(model, LLVMGetDataLayoutStr(request->module));
  if (LLVMLinkModules2(request->module, model))
    return;
  define_region(request, compilation, "arena", "arena_bytes");
  define_region(request, compilation, "l1", "l1_bytes");
  define_region(request, compilation, "state", "state_bytes");
}

static bool is_defined(const pt_request *request) {
  char symbol[SYMBOL_BYTES];
  LLVMValueRef size = named_global(request, "arena_bytes", symbol);
  return size && !LLVMIsDeclaration(size);
}

static bool compile_model(const pt_request *request) {
  char **words = pt_request_words(request), beside[PATH_MAX];
  if (!words || is_defined(request)) {
    pt_request_report(request, true, words ? "it is defined already" : "it has too many options");
    pt_free_words(words);
    return false;
  }
  listener l = {.request = request};
  pantile_compilation *compilation =
      pantile_compile_file(find_model(request, beside), (const char **)words, on_diagnostic, &l);
  if (compilation)
    link_model(request, compilation);
  pantile_release(compilation);
  pt_free_words(words);
  return is_defined(request);
}

static void check_size(const pt_request *request) {
  char symbol[SYMBOL_BYTES];
  if (!is_defined(request)) {
    pt_request_report(request, true, "its check must stand in the file of its PANTILE_MODEL");
    return;
  }
  LLVMValueRef size = named_global(request, request->subject, symbol);
  unsigned long long needed = size ? LLVMConstIntGetZExtValue(LLVMGetInitializer(size)) : 0;
  if (request->size_bytes < needed)
    pt_request_report(request, true, "the array has %llu bytes, but %s is %llu",
                      request->size_bytes, symbol, needed);
}

bool pt_plugin_run(LLVMModuleRef module) {
  pt_request request;
  bool changed = false, compiled = true;
  for (; pt_next_request(module, "pantile_plugin_compile", &request); changed = true) {
    compiled &= compile_model(&request);
    pt_delete_request(&request);
  }
  for (; pt_next_request(module, "pantile_plugin_check", &request); changed = true) {
    if (compiled)
      check_size(&request);
    pt_delete_request(&request);
  }
  return changed;
}
