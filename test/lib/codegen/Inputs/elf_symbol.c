/* Prints the string at each named symbol of the object on standard input. */
#include "codegen/elf.h"

#include <llvm-c/Core.h>
#include <stdio.h>

int main(int argc, char **argv) {
  LLVMMemoryBufferRef input;
  char *message;
  if (LLVMCreateMemoryBufferWithSTDIN(&input, &message)) {
    fputs(message, stderr);
    return 1;
  }
  pt_bytes object = {.data = (const uint8_t *)LLVMGetBufferStart(input),
                     .size = LLVMGetBufferSize(input)};
  for (int i = 1; i < argc; i++)
    printf("%s: %s\n", argv[i], (const char *)pt_elf_symbol_data(object, argv[i]));
  LLVMDisposeMemoryBuffer(input);
  return 0;
}
