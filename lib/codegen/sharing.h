/* One function for equal kernels, so that equal layers cost code and compile time only once.
 *
 * The hash and the comparison are those of LLVM's `mergefunc` pass, applied to each kernel as soon
 * as it is built. The pass itself would need every copy in the module first: for the benchmark's
 * 10,000 nodes, it took the compiler from 308 MB to 1,043 MB and gave no smaller code.
 *
 * LLVM 19's comparison overlooks two things. One is `inbounds` on an address, which is therefore
 * removed. The other is a loop's metadata, which guides optimisation and changes no result. */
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
