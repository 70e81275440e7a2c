/* Fuzzes the simulator's loader of programs. */
#include "chip.h"

#include <setjmp.h>
#include <stdlib.h>
#include <string.h>

static jmp_buf refusal;

void pt_sim_fail(const char *format, ...) {
  (void)format;
  longjmp(refusal, 1);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size_bytes) {
  static pt_sim_chip *chip;
  if (!chip)
    chip = pt_sim_create(&(pt_sim_options){.program = "fuzzed"});
  if (!setjmp(refusal)) {
    const pt_sim_symbol *entry =
        pt_sim_symbol_at(chip, pt_sim_load_program(chip, data, size_bytes));
    if (entry && strlen(entry->name) >= size_bytes)
      abort();
  }
  free(chip->symbols);
  chip->symbols = NULL;
  chip->symbol_count = 0;
  return 0;
}
