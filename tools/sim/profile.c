/* Where the cluster's cycles went, summed over its cores, by function and by address. */
#include "chip.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
  const char *name;
  uint64_t instructions, cycles, load_use, stalls[STALL_KINDS];
} profile_row;

/* Sleep is charged on waking; this charges what has passed so far. */
static void charge_sleepers(pt_sim_chip *chip) {
  for (pt_sim_core *core = chip->cores; core < chip->cores + CLUSTER_CORES; core++) {
    if (core->state > CORE_RUNNING && core->asleep_since < chip->now) {
      charge(chip, core, core->sleeps_at, STALL_SLEEP, chip->now - core->asleep_since);
      core->asleep_since = chip->now;
    }
  }
}

void pt_sim_restart_counts(pt_sim_chip *chip) {
  if (!chip->options.profile)
    return;
  charge_sleepers(chip);
  memset(chip->counts, 0, chip->code_end * sizeof *chip->counts);
  for (size_t slot = 0; slot < chip->code_end; slot++)
    chip->code[slot].executed = 0;
}

void pt_sim_keep_counts(pt_sim_chip *chip) {
  if (!chip->options.profile)
    return;
  charge_sleepers(chip);
  if (!chip->timed_counts)
    chip->timed_counts = pt_sim_allocate(CODE_SLOTS, sizeof *chip->timed_counts);
  for (size_t slot = 0; slot < chip->code_end; slot++) {
    chip->timed_counts[slot] = chip->counts[slot];
    chip->timed_counts[slot].executed = chip->code[slot].executed;
  }
}

static void add_slot(profile_row *row, const pt_sim_chip *chip, size_t slot) {
  const pt_sim_instruction *in = &chip->code[slot];
  const pt_sim_counts *counts = &chip->timed_counts[slot];
  row->instructions += counts->executed;
  row->cycles += counts->executed * in->cycles;
  row->load_use += counts->executed * in->use_stall;
  if (in->cycles)
    row->stalls[STALL_OTHER] += counts->executed * (in->cycles - in->use_stall - 1);
  for (int kind = 0; kind < STALL_KINDS; kind++) {
    row->stalls[kind] += counts->stalls[kind];
    row->cycles += counts->stalls[kind];
  }
}

static void print_heading(FILE *file, const char *last_column) {
  fprintf(file, "%12s %12s %10s %10s %10s %10s %10s %10s %10s  %s\n", "cycles", "instructions",
          "load-use", "branch", "bank", "cache", "l2", "sleep", "other", last_column);
}

static void print_figures(FILE *file, const profile_row *row) {
  fprintf(file, "%12" PRIu64 " %12" PRIu64 " %10" PRIu64, row->cycles, row->instructions,
          row->load_use);
  for (int kind = 0; kind < STALL_KINDS; kind++)
    fprintf(file, " %10" PRIu64, row->stalls[kind]);
}

static int by_cycles(const void *left, const void *right) {
  const profile_row *a = left, *b = right;
  if (a->cycles != b->cycles)
    return a->cycles < b->cycles ? 1 : -1;
  return strcmp(a->name, b->name);
}

static void print_functions(FILE *file, const pt_sim_chip *chip) {
  size_t nameless = chip->symbol_count, total = nameless + 1, count = total + 1;
  profile_row *rows = pt_sim_allocate(count, sizeof *rows);
  for (size_t i = 0; i < chip->symbol_count; i++)
    rows[i].name = chip->symbols[i].name;
  rows[nameless].name = "(no symbol)";
  rows[total].name = "(total)";
  for (size_t slot = 0; slot < chip->code_end; slot++) {
    const pt_sim_symbol *symbol = pt_sim_symbol_at(chip, address_of(chip, chip->code + slot));
    add_slot(&rows[symbol ? (size_t)(symbol - chip->symbols) : nameless], chip, slot);
    add_slot(&rows[total], chip, slot);
  }
  qsort(rows, count, sizeof *rows, by_cycles);
  print_heading(file, "function");
  for (size_t i = 0; i < count && rows[i].cycles; i++) {
    print_figures(file, &rows[i]);
    fprintf(file, "  %s\n", rows[i].name);
  }
  free(rows);
}

static void print_addresses(FILE *file, const pt_sim_chip *chip) {
  fputc('\n', file);
  print_heading(file, "address  word     place");
  for (size_t slot = 0; slot < chip->code_end; slot++) {
    profile_row row = {0};
    add_slot(&row, chip, slot);
    if (!row.cycles)
      continue;
    uint32_t address = address_of(chip, chip->code + slot);
    const pt_sim_symbol *symbol = pt_sim_symbol_at(chip, address);
    print_figures(file, &row);
    fprintf(file, "  %08x %08x", address, chip->code[slot].word);
    if (symbol)
      fprintf(file, " %s+0x%x", symbol->name, address - symbol->address);
    fputc('\n', file);
  }
}

void pt_sim_write_profile(pt_sim_chip *chip) {
  const char *path = chip->options.profile;
  if (!chip->timed_counts || chip->cluster_timer.is_running)
    pt_sim_keep_counts(chip);
  FILE *file = fopen(path, "w");
  if (!file)
    pt_sim_fail("cannot write %s: %s", path, strerror(errno));
  print_functions(file, chip);
  if (chip->options.profiles_addresses)
    print_addresses(file, chip);
  if (fclose(file))
    pt_sim_fail("cannot write %s: %s", path, strerror(errno));
}
