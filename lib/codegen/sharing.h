/* One function for equal kernels, so that equal layers cost code and compile time only once.
 *
 * Each kernel is looked up by LLVM's structural hash as soon as it is built. Two are equal if LLVM
 * finds each pair of instructions the same operation with the same flags, and their operands
 * correspond. Metadata must be the same too, but for a loop's, which changes no result.
 *
 * LLVM's `mergefunc` pass does not serve. It needs every copy in the module at once, which for the
 * benchmark's 10,000 nodes took 1,043 MB in place of 308 MB, for code of the same size. Its
 * FunctionComparator alone made that compilation a tenth slower, and overlooks `inbounds`. */
#ifndef PT_CODEGEN_SHARING_H
#define PT_CODEGEN_SHARING_H

#include <llvm-c/Types.h>

LLVM_C_EXTERN_C_BEGIN

typedef struct pt_function_set pt_function_set;

pt_function_set *pt_function_set_create(void);
void pt_function_set_dispose(pt_function_set *set);

/* A function of the set with the same code, for which this one is deleted; or else this one, which
 * joins the set and must not change until the set's last use. Nothing may refer to it yet. */
LLVMValueRef pt_share_function(pt_function_set *set, LLVMValueRef function);

LLVM_C_EXTERN_C_END

#endif
