#include "codegen/object.h"

#include "codegen/arrays.h"
#include "codegen/elf.h"
#include "support/os.h"
#include "support/words.h"

#include <fcntl.h>
#include <llvm-c/Analysis.h>
#include <llvm-c/BitWriter.h>
#include <llvm-c/Core.h>
#include <llvm-c/Transforms/PassBuilder.h>
#include <string.h>
#include <threads.h>

/* What an object with large weights is taken to need beside them. A generous guess. */
enum { ROOM_FOR_CODE = 16 << 20 };

static void register_back_ends(void) {
  LLVMInitializeAllTargetInfos();
  LLVMInitializeAllTargets();
  LLVMInitializeAllTargetMCs();
  LLVMInitializeAllAsmPrinters();
  LLVMInitializeAllAsmParsers();
}

static void dispose_llvm(void *llvm) { LLVMContextDispose(llvm); }
static void dispose_machine(void *machine) { LLVMDisposeTargetMachine(machine); }
static void dispose_buffer(void *buffer) { LLVMDisposeMemoryBuffer(buffer); }
static void dispose_message(void *message) { LLVMDisposeMessage(message); }

/* Only records the error: a jump out of here would skip LLVM's destructors. */
static void on_diagnostic(LLVMDiagnosticInfoRef diagnostic, void *argument) {
  const pt_backend *backend = argument;
  LLVMDiagnosticSeverity severity = LLVMGetDiagInfoSeverity(diagnostic);
  if (severity != LLVMDSError && (severity != LLVMDSWarning || !backend->frames))
    return;
  char *text = LLVMGetDiagInfoDescription(diagnostic);
  if (severity == LLVMDSError)
    pt_error(backend->ctx, "LLVM: %s", text);
  else
    pt_note_frame(backend->frames, text);
  LLVMDisposeMessage(text);
}

static _Noreturn void fail_with(pt_context *ctx, const char *what, char *message) {
  pt_error(ctx, "%s: %s", what, message);
  LLVMDisposeMessage(message);
  pt_abandon(ctx);
}

static LLVMTargetRef find_back_end(const char *triple) {
  static once_flag registered = ONCE_FLAG_INIT;
  call_once(&registered, register_back_ends);
  LLVMTargetRef back_end;
  return LLVMGetTargetFromTriple(triple, &back_end, NULL) ? NULL : back_end;
}

bool pt_has_back_end(const char *triple) { return find_back_end(triple) != NULL; }

LLVMTargetMachineRef pt_create_target_machine(pt_context *ctx, const pt_processor *processor,
                                              bool position_independent) {
  LLVMTargetRef back_end = find_back_end(processor->triple);
  if (!back_end)
    pt_fail(ctx, "this LLVM has no back end for %s; `pantile targets` lists what it can serve",
            processor->triple);
  LLVMTargetMachineOptionsRef options = LLVMCreateTargetMachineOptions();
  LLVMTargetMachineOptionsSetCPU(options, processor->cpu ? processor->cpu : "");
  LLVMTargetMachineOptionsSetFeatures(options, processor->features ? processor->features : "");
  LLVMTargetMachineOptionsSetABI(options, processor->abi ? processor->abi : "");
  LLVMTargetMachineOptionsSetRelocMode(options,
                                       position_independent ? LLVMRelocPIC : LLVMRelocStatic);
  LLVMTargetMachineRef machine =
      LLVMCreateTargetMachineWithOptions(back_end, processor->triple, options);
  LLVMDisposeTargetMachineOptions(options);
  pt_defer(ctx, dispose_machine, machine);
  return machine;
}

pt_backend *pt_backend_create(pt_context *ctx, const pt_machine *machine, const char *name,
                              bool position_independent) {
  LLVMTargetMachineRef target_machine =
      pt_create_target_machine(ctx, &machine->target.processor, position_independent);
  LLVMContextRef llvm = LLVMContextCreate();
  pt_defer(ctx, dispose_llvm, llvm);
  pt_backend *backend = PT_NEW(ctx, pt_backend);
  LLVMContextSetDiagnosticHandler(llvm, on_diagnostic, backend);
  LLVMModuleRef module = LLVMModuleCreateWithNameInContext(name, llvm);
  LLVMSetTarget(module, machine->target.processor.triple);
  LLVMTargetDataRef layout = LLVMCreateTargetDataLayout(target_machine);
  LLVMSetModuleDataLayout(module, layout);
  LLVMDisposeTargetData(layout);
  *backend = (pt_backend){
      .ctx = ctx, .machine = machine, .module = module, .target_machine = target_machine};
  return backend;
}

static bool stores_three_longs_as_bytes(LLVMValueRef instruction) {
  LLVMValueRef value = LLVMIsAStoreInst(instruction) ? LLVMGetOperand(instruction, 0) : NULL;
  if (!value || !LLVMIsATruncInst(value))
    return false;
  LLVMContextRef llvm = LLVMGetTypeContext(LLVMTypeOf(value));
  return LLVMTypeOf(value) == LLVMVectorType(LLVMInt8TypeInContext(llvm), 3) &&
         LLVMTypeOf(LLVMGetOperand(value, 0)) == LLVMVectorType(LLVMInt64TypeInContext(llvm), 3);
}

/* For AArch64, LLVM 19 picks the wrong bytes for such a store, unless it is volatile. */
static void guard_aarch64_stores(LLVMModuleRef module) {
  for (LLVMValueRef f = LLVMGetFirstFunction(module); f; f = LLVMGetNextFunction(f))
    for (LLVMBasicBlockRef b = LLVMGetFirstBasicBlock(f); b; b = LLVMGetNextBasicBlock(b))
      for (LLVMValueRef i = LLVMGetFirstInstruction(b); i; i = LLVMGetNextInstruction(i))
        if (stores_three_longs_as_bytes(i))
          LLVMSetVolatile(i, true);
}

void pt_backend_optimize(const pt_backend *backend) {
  char *message;
  if (LLVMVerifyModule(backend->module, LLVMReturnStatusAction, &message))
    fail_with(backend->ctx, "internal error: invalid LLVM IR", message);
  LLVMDisposeMessage(message);

  /* Kernels are vectorized as they are built. */
  LLVMPassBuilderOptionsRef options = LLVMCreatePassBuilderOptions();
  LLVMPassBuilderOptionsSetLoopVectorization(options, false);
  LLVMPassBuilderOptionsSetSLPVectorization(options, false);
  LLVMErrorRef error =
      LLVMRunPasses(backend->module, "default<O2>", backend->target_machine, options);
  LLVMDisposePassBuilderOptions(options);
  assert(!error && "the pipeline is fixed");
  (void)error;
  if (pt_starts_with(LLVMGetTarget(backend->module), "aarch64"))
    guard_aarch64_stores(backend->module);
}

static pt_bytes take_buffer(pt_context *ctx, LLVMMemoryBufferRef buffer) {
  pt_defer(ctx, dispose_buffer, buffer);
  return (pt_bytes){(const uint8_t *)LLVMGetBufferStart(buffer), LLVMGetBufferSize(buffer)};
}

/* LLVM ends the process if it cannot write a file, so the room is tried first. */
static int file_with_room(const pt_backend *backend) {
  LLVMTargetDataRef layout = LLVMGetModuleDataLayout(backend->module);
  unsigned long long size_bytes = ROOM_FOR_CODE;
  for (LLVMValueRef g = LLVMGetFirstGlobal(backend->module); g; g = LLVMGetNextGlobal(g))
    size_bytes += LLVMABISizeOfType(layout, LLVMGlobalGetValueType(g));
  int file = pt_temporary_file(backend->ctx);
  int error = posix_fallocate(file, 0, (off_t)size_bytes);
  if (error)
    pt_fail(backend->ctx, "cannot make a temporary file of %llu bytes: %s", size_bytes,
            strerror(error));
  return file;
}

static pt_bytes emit_to_file(const pt_backend *backend, LLVMCodeGenFileType type) {
  int file = file_with_room(backend);
  char *message, path[PT_DESCRIPTOR_PATH_BYTES];
  pt_descriptor_path(file, path);
  if (LLVMTargetMachineEmitToFile(backend->target_machine, backend->module, path, type, &message))
    fail_with(backend->ctx, "LLVM cannot emit the code", message);
  return pt_map_temporary_file(backend->ctx, file);
}

static pt_bytes emit_to_memory(const pt_backend *backend, LLVMCodeGenFileType type) {
  LLVMMemoryBufferRef buffer;
  char *message;
  if (LLVMTargetMachineEmitToMemoryBuffer(backend->target_machine, backend->module, type, &message,
                                          &buffer))
    fail_with(backend->ctx, "LLVM cannot emit the code", message);
  return take_buffer(backend->ctx, buffer);
}

static pt_bytes emit_code(const pt_backend *backend, LLVMCodeGenFileType type, bool is_large) {
  const char *directives = backend->machine->target.object_directives;
  if (directives)
    LLVMAppendModuleInlineAsm(backend->module, directives, strlen(directives));
  int errors = backend->ctx->error_count;
  pt_bytes code = is_large ? emit_to_file(backend, type) : emit_to_memory(backend, type);
  if (backend->ctx->error_count > errors)
    pt_abandon(backend->ctx);
  return code;
}

pt_bytes pt_backend_emit(const pt_backend *backend, pt_code_form form, pt_bulk_constants bulk) {
  pt_context *ctx = backend->ctx;
  if (form == PT_FORM_BITCODE)
    return take_buffer(ctx, LLVMWriteBitcodeToMemoryBuffer(backend->module));
  if (form == PT_FORM_ASSEMBLY)
    return emit_code(backend, LLVMAssemblyFile, false);
  if (form == PT_FORM_LLVM) {
    char *text = LLVMPrintModuleToString(backend->module);
    pt_defer(ctx, dispose_message, text);
    return (pt_bytes){(const uint8_t *)text, strlen(text)};
  }
  pt_bytes object = emit_code(backend, LLVMObjectFile, bulk.count > 0);
  pt_fill_bulk_constants(ctx, object, bulk);
  if (backend->machine->target.omits_stack_note)
    pt_elf_drop_section(object, ".note.GNU-stack");
  return object;
}
