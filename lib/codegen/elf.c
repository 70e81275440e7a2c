#include "codegen/elf.h"

#include <elf.h>
#include <string.h>

static uint64_t read_field(const uint8_t *field, size_t size_bytes) {
  uint64_t value = 0;
  memcpy(&value, field, size_bytes);
  return value;
}

#define FIELD_OF(type, record, name)                                                               \
  read_field((record) + offsetof(type, name), sizeof((type){0}.name))
#define FIELD(elf, kind, record, name)                                                             \
  ((elf).data[EI_CLASS] == ELFCLASS32 ? FIELD_OF(Elf32_##kind, record, name)                       \
                                      : FIELD_OF(Elf64_##kind, record, name))
#define HEADER(elf, name) FIELD(elf, Ehdr, (elf).data, name)
#define SECTION(elf, index, name) FIELD(elf, Shdr, section_at(elf, index), name)

static const uint8_t *section_at(pt_bytes elf, uint64_t index) {
  return elf.data + HEADER(elf, e_shoff) + index * HEADER(elf, e_shentsize);
}

/* Numbers too large for the header stand in the first section. */
static uint64_t section_count(pt_bytes elf) {
  return HEADER(elf, e_shnum) ? HEADER(elf, e_shnum) : SECTION(elf, 0, sh_size);
}

static const char *section_name(pt_bytes elf, uint64_t index) {
  uint64_t names = HEADER(elf, e_shstrndx);
  if (names == SHN_XINDEX)
    names = SECTION(elf, 0, sh_link);
  return (const char *)elf.data + SECTION(elf, names, sh_offset) + SECTION(elf, index, sh_name);
}

int64_t pt_elf_loaded_bytes(pt_bytes elf, bool of_code) {
  uint64_t total = 0, wanted = of_code ? SHF_ALLOC | SHF_EXECINSTR : SHF_ALLOC;
  for (uint64_t i = 1; i < section_count(elf); i++)
    if ((SECTION(elf, i, sh_flags) & (SHF_ALLOC | SHF_EXECINSTR)) == wanted)
      total += SECTION(elf, i, sh_size);
  return (int64_t)total;
}

void pt_elf_drop_section(pt_bytes elf, const char *name) {
  for (uint64_t i = 1; i < section_count(elf); i++)
    if (strcmp(section_name(elf, i), name) == 0)
      memset((void *)section_at(elf, i), 0, HEADER(elf, e_shentsize));
}

uint8_t *pt_elf_symbol_data(pt_bytes elf, const char *name) {
  uint64_t table = 1;
  while (SECTION(elf, table, sh_type) != SHT_SYMTAB)
    table++;
  const char *names =
      (const char *)elf.data + SECTION(elf, SECTION(elf, table, sh_link), sh_offset);
  const uint8_t *symbol = elf.data + SECTION(elf, table, sh_offset);
  while (strcmp(names + FIELD(elf, Sym, symbol, st_name), name) != 0)
    symbol += SECTION(elf, table, sh_entsize);
  return (uint8_t *)elf.data + SECTION(elf, FIELD(elf, Sym, symbol, st_shndx), sh_offset) +
         FIELD(elf, Sym, symbol, st_value);
}
