#ifndef PT_CODEGEN_SHARING_H
#define PT_CODEGEN_SHARING_H

#include "codegen/builder.h"

/* An earlier function with the same code, for which this one is deleted; or else this one. Done
 * before optimisation, so that equal layers cost compile time only once. */
LLVMValueRef pt_share_function(pt_builder *b, LLVMValueRef function);

#endif
