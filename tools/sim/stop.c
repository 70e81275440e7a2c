/* The ways in which a simulation ends. */
#include "chip.h"

#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

void pt_sim_begin_error(void) {
  fflush(stdout);
  fputs("pantile-sim: error: ", stderr);
}

void pt_sim_end_error(const char *format, va_list arguments) {
  vfprintf(stderr, format, arguments);
  fputc('\n', stderr);
  exit(EXIT_FAILURE);
}

static void print_place(const pt_sim_chip *chip, const pt_sim_core *core) {
  uint32_t pc = address_of(chip, core->state > CORE_RUNNING ? core->sleeps_at : core->instruction);
  if (core->id == CONTROLLER)
    fprintf(stderr, "controller at 0x%08x", pc);
  else
    fprintf(stderr, "core %u at 0x%08x", core->id, pc);
  const pt_sim_symbol *symbol = pt_sim_symbol_at(chip, pc);
  if (symbol)
    fprintf(stderr, " (%s+0x%x)", symbol->name, pc - symbol->address);
}

void pt_sim_fault(const pt_sim_chip *chip, const pt_sim_core *core, const char *format, ...) {
  pt_sim_begin_error();
  print_place(chip, core);
  fputs(": ", stderr);
  va_list arguments;
  va_start(arguments, format);
  pt_sim_end_error(format, arguments);
}

void pt_sim_stuck(const pt_sim_chip *chip, const char *reason) {
  static const char *const activities[] = {
      [CORE_RUNNING] = "is running",
      [CORE_AWAITS_EVENT] = "waits for an event",
      [CORE_AWAITS_BARRIER] = "waits at a barrier",
      [CORE_AWAITS_DISPATCH] = "waits for a dispatched word",
      [CORE_AWAITS_MUTEX] = "waits for the mutex",
      [CORE_AWAITS_COUNTER] = "waits for a free DMA counter",
      [CORE_AWAITS_QUEUE] = "waits for room in the DMA's queue",
      [CORE_AWAITS_INTERRUPT] = "waits for an interrupt",
  };
  pt_sim_begin_error();
  fprintf(stderr, "%s after %" PRIu64 " cycles\n", reason, chip->now);
  for (const pt_sim_core *core = chip->cores; core < chip->cores + CORE_COUNT; core++) {
    if (core->state == CORE_OFF)
      continue;
    fputs("  ", stderr);
    print_place(chip, core);
    fprintf(stderr, " %s\n", activities[core->state]);
  }
  exit(EXIT_FAILURE);
}

static void close_output(FILE *file, const char *path) {
  if (file && (ferror(file) || fclose(file)))
    pt_sim_fail("cannot write %s: %s", path, strerror(errno));
}

void pt_sim_exit(pt_sim_chip *chip, int status) {
  if (chip->options.profile)
    pt_sim_write_profile(chip);
  close_output(chip->report, chip->options.report);
  close_output(chip->dma_trace, chip->options.dma_trace);
  if (fflush(stdout) || ferror(stdout))
    pt_sim_fail("cannot write the program's output: %s", strerror(errno));
  exit(status);
}
