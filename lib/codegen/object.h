/* From a module to optimised IR, assembly or an object. */
#ifndef PT_CODEGEN_OBJECT_H
#define PT_CODEGEN_OBJECT_H

#include "codegen/builder.h"
#include "codegen/stack.h"

#include <llvm-c/TargetMachine.h>

/* An empty module and a back end for the machine. Both end with the context. */
typedef struct {
  pt_context *ctx;
  const pt_machine *machine;
  LLVMModuleRef module;
  LLVMTargetMachineRef target_machine;
  pt_frames *frames; /* if set, it learns their sizes as code is emitted */
} pt_backend;

/* An LLVM may be built without some of them. */
bool pt_has_back_end(const char *triple);

/* It ends with the context. */
LLVMTargetMachineRef pt_create_target_machine(pt_context *ctx, const pt_processor *processor,
                                              bool position_independent);

pt_backend *pt_backend_create(pt_context *ctx, const pt_machine *machine, const char *name,
                              bool position_independent);

void pt_backend_optimize(const pt_backend *backend);

typedef enum { PT_FORM_LLVM, PT_FORM_BITCODE, PT_FORM_ASSEMBLY, PT_FORM_OBJECT } pt_code_form;

/* Assembly and objects consume the module: ask for only one of them. */
pt_bytes pt_backend_emit(const pt_backend *backend, pt_code_form form, pt_bulk_constants bulk);

#endif
