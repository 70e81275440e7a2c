#include "codegen/arrays.h"

#include "codegen/elf.h"
#include "support/arithmetic.h"

#include <string.h>

static void define(pt_builder *b, LLVMValueRef global, const pt_bytes *bytes) {
  LLVMTypeRef type = LLVMGlobalGetValueType(global);
  LLVMValueRef parts[] = {
      bytes ? LLVMConstStringInContext2(b->llvm, (const char *)bytes->data, bytes->size, true)
            : LLVMConstNull(LLVMStructGetTypeAtIndex(type, 0)),
      LLVMConstNull(LLVMStructGetTypeAtIndex(type, 1))};
  LLVMSetInitializer(global, LLVMConstStructInContext(b->llvm, parts, PT_COUNT(parts), false));
  LLVMSetLinkage(global, LLVMInternalLinkage);
}

LLVMValueRef pt_add_byte_array(pt_builder *b, const char *symbol, pt_bytes bytes,
                               int64_t padded_bytes) {
  LLVMTypeRef parts[] = {LLVMArrayType2(b->i8, bytes.size),
                         LLVMArrayType2(b->i8, (uint64_t)padded_bytes - bytes.size)};
  LLVMValueRef global = LLVMAddGlobal(
      b->module, LLVMStructTypeInContext(b->llvm, parts, PT_COUNT(parts), false), symbol);
  LLVMSetGlobalConstant(global, true);
  if (bytes.size < PT_BULK_BYTES)
    define(b, global, &bytes);
  else
    PT_PUSH(b->ctx, b->bulk_constants, (pt_bulk_constant){.symbol = symbol, .bytes = bytes});
  return global;
}

void pt_define_bulk_constants(pt_builder *b, bool with_bytes) {
  int kept = 0;
  for (int i = 0; i < b->bulk_constants.count; i++) {
    pt_bulk_constant constant = b->bulk_constants.items[i];
    LLVMValueRef global = LLVMGetNamedGlobal(b->module, constant.symbol);
    if (!global)
      continue;
    define(b, global, with_bytes ? &constant.bytes : NULL);
    b->bulk_constants.items[kept++] = constant;
  }
  b->bulk_constants.count = kept;
}

void pt_fill_bulk_constants(pt_context *ctx, pt_bytes object, pt_bulk_constants bulk) {
  for (int i = 0; i < bulk.count; i++) {
    pt_bytes bytes = bulk.items[i].bytes;
    uint8_t *place = pt_elf_symbol_data(object, bulk.items[i].symbol);
    for (size_t done = 0; done < bytes.size; done += PT_BULK_BYTES) {
      size_t size_bytes = (size_t)pt_min64((int64_t)(bytes.size - done), PT_BULK_BYTES);
      memcpy(place + done, bytes.data + done, size_bytes);
      pt_touch(ctx, size_bytes);
    }
  }
}
