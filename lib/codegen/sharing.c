#include "codegen/sharing.h"

/* A function's instructions as words. LLVM keeps one copy of each type and constant, so their
 * addresses stand for them; a function's own values are numbered. */
typedef struct {
  pt_context *ctx;
  PT_LIST(uintptr_t) words;
  pt_map numbers;
  char *numbered; /* one address for each number */
} description;

static void put(description *d, uintptr_t word) { PT_PUSH(d->ctx, d->words, word); }

static void put_value(description *d, LLVMValueRef value) {
  const char *number = pt_map_get(&d->numbers, value);
  put(d, number ? (uintptr_t)(number - d->numbered) * 2 + 1 : (uintptr_t)value);
}

/* Whatever an instruction holds besides its operands. */
static void put_fields(description *d, LLVMValueRef instruction) {
  switch (LLVMGetInstructionOpcode(instruction)) {
  case LLVMAdd:
  case LLVMSub:
  case LLVMMul:
  case LLVMShl:
    put(d, (uintptr_t)LLVMGetNSW(instruction) << 1 | (uintptr_t)LLVMGetNUW(instruction));
    break;
  case LLVMAShr:
  case LLVMLShr:
    put(d, (uintptr_t)LLVMGetExact(instruction));
    break;
  case LLVMICmp:
    put(d, LLVMGetICmpPredicate(instruction));
    break;
  case LLVMFCmp:
    put(d, LLVMGetFCmpPredicate(instruction));
    break;
  case LLVMLoad:
  case LLVMStore:
    put(d, LLVMGetAlignment(instruction));
    break;
  case LLVMAlloca:
    put(d, (uintptr_t)LLVMGetAllocatedType(instruction));
    break;
  case LLVMGetElementPtr:
    put(d, (uintptr_t)LLVMGetGEPSourceElementType(instruction));
    break;
  case LLVMPHI:
    for (unsigned i = 0; i < LLVMCountIncoming(instruction); i++)
      put_value(d, LLVMBasicBlockAsValue(LLVMGetIncomingBlock(instruction, i)));
    break;
  case LLVMShuffleVector:
    for (unsigned i = 0; i < LLVMGetNumMaskElements(instruction); i++)
      put(d, (uintptr_t)LLVMGetMaskValue(instruction, i));
    break;
  case LLVMExtractValue:
  case LLVMInsertValue:
    for (unsigned i = 0; i < LLVMGetNumIndices(instruction); i++)
      put(d, LLVMGetIndices(instruction)[i]);
    break;
  default:
    break;
  }
}

typedef PT_LIST(LLVMValueRef) value_list;

static value_list own_values(pt_context *ctx, LLVMValueRef function) {
  value_list values = {0};
  for (LLVMValueRef p = LLVMGetFirstParam(function); p; p = LLVMGetNextParam(p))
    PT_PUSH(ctx, values, p);
  for (LLVMBasicBlockRef block = LLVMGetFirstBasicBlock(function); block;
       block = LLVMGetNextBasicBlock(block)) {
    PT_PUSH(ctx, values, LLVMBasicBlockAsValue(block));
    for (LLVMValueRef i = LLVMGetFirstInstruction(block); i; i = LLVMGetNextInstruction(i))
      PT_PUSH(ctx, values, i);
  }
  return values;
}

LLVMValueRef pt_share_function(pt_builder *b, LLVMValueRef function) {
  value_list values = own_values(b->ctx, function);
  description d = {.ctx = b->ctx, .numbered = PT_NEW_ARRAY(b->ctx, char, values.count)};
  for (int i = 0; i < values.count; i++)
    pt_map_put(b->ctx, &d.numbers, values.items[i], &d.numbered[i]);
  for (int i = 0; i < values.count; i++) {
    LLVMValueRef value = values.items[i];
    put(&d, (uintptr_t)LLVMTypeOf(value));
    if (!LLVMIsAInstruction(value))
      continue;
    put(&d, (uintptr_t)LLVMGetNumOperands(value) << 8 | LLVMGetInstructionOpcode(value));
    for (int k = 0; k < LLVMGetNumOperands(value); k++)
      put_value(&d, LLVMGetOperand(value, (unsigned)k));
    put_fields(&d, value);
  }
  pt_map_clear(b->ctx, &d.numbers);
  pt_free(b->ctx, d.numbered);
  pt_free(b->ctx, values.items);

  size_t key_bytes = (size_t)d.words.count * sizeof(uintptr_t);
  LLVMValueRef earlier = pt_map_get_bytes(&b->kernels, d.words.items, key_bytes);
  if (!earlier) {
    pt_map_put_bytes(b->ctx, &b->kernels, d.words.items, key_bytes, function);
    return function;
  }
  pt_free(b->ctx, d.words.items);
  LLVMDeleteFunction(function);
  return earlier;
}
