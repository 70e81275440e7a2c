#include "codegen/stack.h"

#include "support/arithmetic.h"

#include <llvm-c/Core.h>
#include <stdlib.h>
#include <string.h>

/* The port's frames under a forked function, and the port's or libgcc's over the last call. */
enum { FOREIGN_BYTES = 160 };

typedef struct {
  int64_t own_bytes, callee_bytes;
  bool is_visited;
} frame;

struct pt_frames {
  LLVMModuleRef module;
  pt_map by_name;
};

static frame *frame_of(const pt_frames *frames, LLVMValueRef function) {
  size_t length;
  const char *name = LLVMGetValueName2(function, &length);
  return pt_map_get_bytes(&frames->by_name, name, length);
}

pt_frames *pt_watch_frames(pt_context *ctx, LLVMModuleRef module) {
  pt_frames *frames = PT_NEW(ctx, pt_frames);
  frames->module = module;
  for (LLVMValueRef f = LLVMGetFirstFunction(module); f; f = LLVMGetNextFunction(f)) {
    if (LLVMIsDeclaration(f))
      continue;
    size_t length;
    const char *name = LLVMGetValueName2(f, &length);
    pt_map_put_bytes(ctx, &frames->by_name, name, length, PT_NEW(ctx, frame));
    LLVMAddTargetDependentFunctionAttr(f, "warn-stack-size", "0");
  }
  return frames;
}

/* "FILE:0:0: stack frame size (96) exceeds limit (0) in function 'NAME'", where FILE may be any. */
void pt_note_frame(pt_frames *frames, const char *warning) {
  static const char marker[] = "stack frame size (";
  const char *size = NULL;
  for (const char *at = warning; (at = strstr(at, marker));)
    size = at += strlen(marker);
  const char *name = size ? strchr(size, '\'') : NULL;
  frame *noted = name ? pt_map_get_bytes(&frames->by_name, name + 1, strlen(name) - 2) : NULL;
  if (noted)
    noted->own_bytes = strtoll(size, NULL, 10);
}

/* A function that is passed, as to the port's fork, counts as called. The walker is specialised
 * for each layer, so the only call through a pointer is that of the user's observer. */
static int64_t depth_bytes(const pt_frames *frames, LLVMValueRef function) {
  frame *own = LLVMIsAFunction(function) ? frame_of(frames, function) : NULL;
  if (!own)
    return 0;
  LLVMBasicBlockRef block = own->is_visited ? NULL : LLVMGetFirstBasicBlock(function);
  for (own->is_visited = true; block; block = LLVMGetNextBasicBlock(block))
    for (LLVMValueRef i = LLVMGetFirstInstruction(block); i; i = LLVMGetNextInstruction(i))
      for (int k = 0; LLVMIsACallInst(i) && k < LLVMGetNumOperands(i); k++)
        own->callee_bytes = pt_max64(own->callee_bytes, depth_bytes(frames, LLVMGetOperand(i, k)));
  return own->own_bytes + own->callee_bytes;
}

int64_t pt_stack_bytes(pt_frames *frames) {
  int64_t most = 0;
  for (LLVMValueRef f = LLVMGetFirstFunction(frames->module); f; f = LLVMGetNextFunction(f))
    most = pt_max64(most, depth_bytes(frames, f));
  return most + FOREIGN_BYTES;
}
