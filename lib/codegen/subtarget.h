/* LLVM's tables of processors and features, which its C interface does not show. */
#ifndef PT_CODEGEN_SUBTARGET_H
#define PT_CODEGEN_SUBTARGET_H

#include <llvm-c/TargetMachine.h>
#include <stdbool.h>

LLVM_C_EXTERN_C_BEGIN

bool pt_subtarget_knows_cpu(LLVMTargetMachineRef machine, const char *name);

/* The back end's feature of that number, and whether this machine has it. NULL past the last. */
const char *pt_subtarget_feature(LLVMTargetMachineRef machine, unsigned index, bool *is_enabled);

LLVM_C_EXTERN_C_END

#endif
