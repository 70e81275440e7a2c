/* Shares the functions of the LLVM IR on standard input, and prints the module that is left. */
#include "codegen/sharing.h"

#include <llvm-c/Core.h>
#include <llvm-c/IRReader.h>
#include <stdio.h>

int main(void) {
  LLVMContextRef llvm = LLVMContextCreate();
  LLVMMemoryBufferRef input;
  LLVMModuleRef module;
  char *text;
  if (LLVMCreateMemoryBufferWithSTDIN(&input, &text) ||
      LLVMParseIRInContext(llvm, input, &module, &text)) {
    fputs(text, stderr);
    return 1;
  }
  pt_function_set *set = pt_function_set_create();
  LLVMValueRef next = LLVMGetFirstFunction(module);
  while (next) {
    LLVMValueRef function = next;
    next = LLVMGetNextFunction(function);
    pt_share_function(set, function);
  }
  pt_function_set_dispose(set);
  text = LLVMPrintModuleToString(module);
  fputs(text, stdout);
  LLVMDisposeMessage(text);
  LLVMContextDispose(llvm);
  return 0;
}
