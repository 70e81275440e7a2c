/* The sizes of an object's sections. LLVM's C API does not tell which of them are loaded. */
#include "compile/compile.h"

#include <elf.h>
#include <string.h>

#define MEASURE(header_type, section_type)                                                         \
  do {                                                                                             \
    header_type header;                                                                            \
    section_type section;                                                                          \
    memcpy(&header, elf.data, sizeof header);                                                      \
    for (size_t i = 0; i < header.e_shnum; i++) {                                                  \
      memcpy(&section, elf.data + header.e_shoff + i * sizeof section, sizeof section);            \
      if (section.sh_flags & SHF_ALLOC)                                                            \
        *(section.sh_flags & SHF_EXECINSTR ? &object.code_bytes : &object.const_bytes) +=          \
            (int64_t)section.sh_size;                                                              \
    }                                                                                              \
  } while (0)

pt_object pt_measure_object(pt_bytes elf) {
  pt_object object = {.bytes = elf};
  if (elf.data[EI_CLASS] == ELFCLASS32)
    MEASURE(Elf32_Ehdr, Elf32_Shdr);
  else
    MEASURE(Elf64_Ehdr, Elf64_Shdr);
  return object;
}
