#include "codegen/elf.h"

#include <elf.h>
#include <stdlib.h>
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

static uint64_t section_of_type(pt_bytes elf, uint64_t type) {
  uint64_t index = 1;
  while (SECTION(elf, index, sh_type) != type)
    index++;
  return index;
}

static const uint8_t *section_data(pt_bytes elf, uint64_t index) {
  return elf.data + SECTION(elf, index, sh_offset);
}

typedef struct {
  pt_bytes elf;
  const uint8_t *entries;
  uint64_t count, entry_bytes;
  const char *names;
} symbol_table;

#define SYMBOL(table, number, name)                                                                \
  FIELD((table).elf, Sym, (table).entries + (number) * (table).entry_bytes, name)

static symbol_table symbols_of(pt_bytes elf) {
  uint64_t index = section_of_type(elf, SHT_SYMTAB), entry_bytes = SECTION(elf, index, sh_entsize);
  return (symbol_table){.elf = elf,
                        .entries = section_data(elf, index),
                        .count = SECTION(elf, index, sh_size) / entry_bytes,
                        .entry_bytes = entry_bytes,
                        .names = (const char *)section_data(elf, SECTION(elf, index, sh_link))};
}

static const char *symbol_name(symbol_table table, uint64_t number) {
  return table.names + SYMBOL(table, number, st_name);
}

/* Where the bytes of the defined symbol of that number are. */
static const uint8_t *symbol_data(symbol_table table, uint64_t number) {
  uint64_t section = SYMBOL(table, number, st_shndx);
  if (section == SHN_XINDEX) {
    const uint8_t *sections = section_data(table.elf, section_of_type(table.elf, SHT_SYMTAB_SHNDX));
    section = read_field(sections + number * sizeof(Elf32_Word), sizeof(Elf32_Word));
  }
  return section_data(table.elf, section) + SYMBOL(table, number, st_value);
}

uint8_t *pt_elf_symbol_data(pt_bytes elf, const char *name) {
  symbol_table table = symbols_of(elf);
  uint64_t number = 0;
  while (strcmp(symbol_name(table, number), name) != 0)
    number++;
  return (uint8_t *)symbol_data(table, number);
}

pt_elf_function_list pt_elf_functions(pt_context *ctx, pt_bytes elf) {
  symbol_table table = symbols_of(elf);
  pt_elf_function_list functions = {0};
  for (uint64_t i = 0; i < table.count; i++) {
    size_t size = SYMBOL(table, i, st_size);
    if (ELF32_ST_TYPE(SYMBOL(table, i, st_info)) == STT_FUNC && size > 0)
      PT_PUSH(ctx, functions,
              (pt_elf_function){.name = symbol_name(table, i),
                                .code = {.data = symbol_data(table, i), .size = size}});
  }
  return functions;
}

/* Where code or data starts, or a section of code ends. */
typedef struct {
  const uint8_t *at;
  bool starts_code;
} code_mark;

typedef PT_LIST(code_mark) code_mark_list;

static int compare_marks(const void *first, const void *second) {
  const code_mark *a = first, *b = second;
  if (a->at != b->at)
    return a->at < b->at ? -1 : 1;
  if (a->starts_code == b->starts_code)
    return 0;
  return a->starts_code ? 1 : -1;
}

/* "$d" stands where data starts among code, and "$t" or "$x" where instructions do. */
static void add_mapping_symbols(pt_context *ctx, pt_bytes elf, code_mark_list *marks) {
  symbol_table table = symbols_of(elf);
  for (uint64_t i = 0; i < table.count; i++) {
    const char *name = symbol_name(table, i);
    if (*name == '$')
      PT_PUSH(ctx, *marks, (code_mark){.at = symbol_data(table, i), .starts_code = name[1] != 'd'});
  }
}

pt_code_stretches pt_elf_code(pt_context *ctx, pt_bytes elf) {
  code_mark_list marks = {0};
  add_mapping_symbols(ctx, elf, &marks);
  for (uint64_t i = 1; i < section_count(elf); i++)
    if (SECTION(elf, i, sh_flags) & SHF_EXECINSTR)
      PT_PUSH(ctx, marks, (code_mark){.at = section_data(elf, i) + SECTION(elf, i, sh_size)});
  if (marks.count > 0)
    qsort(marks.items, (size_t)marks.count, sizeof(code_mark), compare_marks);
  pt_code_stretches code = {0};
  for (int i = 0; i + 1 < marks.count; i++) {
    const code_mark *start = &marks.items[i];
    if (start->starts_code)
      PT_PUSH(ctx, code, (pt_bytes){start->at, (size_t)(start[1].at - start->at)});
  }
  pt_free(ctx, marks.items);
  return code;
}
