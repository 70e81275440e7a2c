/* Constant arrays. LLVM would copy each one three times on the way to an object, so large ones go
 * round it: it lays out zeros, and the bytes are written over those. */
#ifndef PT_CODEGEN_ARRAYS_H
#define PT_CODEGEN_ARRAYS_H

#include "codegen/builder.h"

/* An internal constant, with zeros after `bytes`, which must last until the module is emitted. */
LLVMValueRef pt_add_byte_array(pt_builder *b, const char *symbol, pt_bytes bytes,
                               int64_t padded_bytes);

/* After optimisation, which must not see the zeros. Without the bytes, an object needs filling. */
void pt_define_bulk_constants(pt_builder *b, bool with_bytes);
void pt_fill_bulk_constants(pt_context *ctx, pt_bytes object, pt_bulk_constants bulk);

#endif
