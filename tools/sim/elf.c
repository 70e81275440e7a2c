/* Loads a program as the boot ROM would, and keeps its function symbols. Nothing in the file is
 * trusted: every table is copied out through a bounds check. */
#include "chip.h"

#include <elf.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
  const char *path;
  const uint8_t *bytes;
  size_t size_bytes;
  Elf32_Ehdr header;
} elf_file;

static const uint8_t *part(const elf_file *file, uint64_t offset, uint64_t size_bytes) {
  if (offset + size_bytes > file->size_bytes)
    pt_sim_fail("%s is truncated or damaged", file->path);
  return file->bytes + offset;
}

static void read_entry(const elf_file *file, uint32_t table, uint64_t index, void *entry,
                       size_t entry_bytes) {
  memcpy(entry, part(file, table + index * entry_bytes, entry_bytes), entry_bytes);
}

static void read_header(elf_file *file) {
  if (file->size_bytes < SELFMAG || memcmp(file->bytes, ELFMAG, SELFMAG) != 0)
    pt_sim_fail("%s is not an ELF file", file->path);
  Elf32_Ehdr *header = &file->header;
  read_entry(file, 0, 0, header, sizeof *header);
  if (header->e_ident[EI_CLASS] != ELFCLASS32 || header->e_ident[EI_DATA] != ELFDATA2LSB ||
      header->e_machine != EM_RISCV)
    pt_sim_fail("%s is not for 32-bit RISC-V", file->path);
  if (header->e_type != ET_EXEC)
    pt_sim_fail("%s is not a linked program", file->path);
  if (header->e_phentsize != sizeof(Elf32_Phdr) ||
      (header->e_shnum && header->e_shentsize != sizeof(Elf32_Shdr)))
    pt_sim_fail("%s is truncated or damaged", file->path);
}

/* Bytes beyond the file's are left as they are: the program clears its own .bss. */
static void load_segment(pt_sim_chip *chip, const elf_file *file, const Elf32_Phdr *segment) {
  pt_sim_memory *memory = pt_sim_memory_at(chip, segment->p_paddr, segment->p_memsz);
  if (segment->p_filesz > segment->p_memsz)
    pt_sim_fail("%s is truncated or damaged", file->path);
  if (!memory)
    pt_sim_fail("%s: %u bytes at 0x%08x do not fit the chip's memory", file->path, segment->p_memsz,
                segment->p_paddr);
  if (!segment->p_filesz)
    return;
  if (memory == &chip->l1)
    pt_sim_fail("%s has contents for L1, which is off at boot", file->path);
  memcpy(memory->bytes + (segment->p_paddr - memory->base),
         part(file, segment->p_offset, segment->p_filesz), segment->p_filesz);
}

static int by_address(const void *left, const void *right) {
  const pt_sim_symbol *a = left, *b = right;
  if (a->address != b->address)
    return a->address < b->address ? -1 : 1;
  return strcmp(a->name, b->name);
}

static void read_symbols(pt_sim_chip *chip, const elf_file *file, const Elf32_Shdr *table) {
  Elf32_Shdr strings;
  read_entry(file, file->header.e_shoff, table->sh_link, &strings, sizeof strings);
  const char *names = (const char *)part(file, strings.sh_offset, strings.sh_size);
  part(file, table->sh_offset, table->sh_size);
  size_t count = table->sh_size / sizeof(Elf32_Sym);
  chip->symbols = pt_sim_allocate(count, sizeof *chip->symbols);
  for (size_t i = 0; i < count; i++) {
    Elf32_Sym symbol;
    read_entry(file, table->sh_offset, i, &symbol, sizeof symbol);
    if (symbol.st_name >= strings.sh_size || names[strings.sh_size - 1])
      pt_sim_fail("%s is truncated or damaged", file->path);
    if (ELF32_ST_TYPE(symbol.st_info) == STT_FUNC)
      chip->symbols[chip->symbol_count++] = (pt_sim_symbol){
          .name = names + symbol.st_name, .address = symbol.st_value, .size_bytes = symbol.st_size};
  }
  qsort(chip->symbols, chip->symbol_count, sizeof *chip->symbols, by_address);
}

uint32_t pt_sim_load_program(pt_sim_chip *chip, const uint8_t *bytes, size_t size_bytes) {
  elf_file file = {.path = chip->options.program, .bytes = bytes, .size_bytes = size_bytes};
  read_header(&file);
  bool has_entry = false;
  for (unsigned i = 0; i < file.header.e_phnum; i++) {
    Elf32_Phdr segment;
    read_entry(&file, file.header.e_phoff, i, &segment, sizeof segment);
    if (segment.p_type != PT_LOAD || !segment.p_memsz)
      continue;
    load_segment(chip, &file, &segment);
    has_entry |= file.header.e_entry - segment.p_paddr < segment.p_filesz;
  }
  if (!has_entry || file.header.e_entry - L2_BASE >= L2_BYTES || file.header.e_entry % 2)
    pt_sim_fail("%s has no code in L2 at its entry point 0x%08x", file.path, file.header.e_entry);
  for (unsigned i = 0; i < file.header.e_shnum && !chip->symbols; i++) {
    Elf32_Shdr section;
    read_entry(&file, file.header.e_shoff, i, &section, sizeof section);
    if (section.sh_type == SHT_SYMTAB)
      read_symbols(chip, &file, &section);
  }
  return file.header.e_entry;
}

const pt_sim_symbol *pt_sim_symbol_at(const pt_sim_chip *chip, uint32_t address) {
  size_t low = 0, high = chip->symbol_count;
  while (low < high) {
    size_t middle = (low + high) / 2;
    if (chip->symbols[middle].address <= address)
      low = middle + 1;
    else
      high = middle;
  }
  if (!low)
    return NULL;
  /* A function written in assembly may have no size; it then reaches to the next. */
  const pt_sim_symbol *symbol = &chip->symbols[low - 1];
  return !symbol->size_bytes || address - symbol->address < symbol->size_bytes ? symbol : NULL;
}
