#include "board/emulated.h"

#include <stddef.h>

enum { SEMIHOST_EXIT_EXTENDED = 0x20, APPLICATION_EXIT = 0x20026, CALIBRATION_TURNS = 1000 };

/* From the link script and the linker's command line. QEMU's loader has cleared the memory. */
extern char pt_board_ram_start[], pt_board_ram_end[];
extern const pantile_model pt_board_model;

static uint64_t started;

pantile_region pt_board_ram(void) {
  return (pantile_region){pt_board_ram_start, pt_board_ram_end - pt_board_ram_start};
}

pantile_region pt_board_l1(void) { return (pantile_region){NULL, 0}; }
void *pt_board_port(void) { return NULL; }

void pt_board_timer_start(void) { started = pt_emulated_clock(); }
uint64_t pt_board_timer_read(void) { return pt_emulated_clock() - started; }
uint64_t pt_board_timer_stop(void) { return pt_board_timer_read(); }

static void print(const char *text) { pt_board_semihost(PT_SEMIHOST_PRINT, (const void *)text); }

static void print_word(uint32_t word) {
  char text[9] = {0};
  for (int i = 7; i >= 0; i--, word >>= 4)
    text[i] = "0123456789abcdef"[word & 15];
  print(text);
}

static _Noreturn void leave(uintptr_t status) {
  uintptr_t parameters[] = {APPLICATION_EXIT, status};
  for (;;)
    pt_board_semihost(SEMIHOST_EXIT_EXTENDED, parameters);
}

void pt_emulated_fault(uintptr_t pc, uintptr_t cause) {
  print("the program raised an exception at 0x");
  print_word(pc);
  print(", with cause 0x");
  print_word(cause);
  print("\n");
  leave(1);
}

__attribute__((noinline)) static uint64_t time_spin(uintptr_t turns) {
  pt_board_timer_start();
  pt_emulated_spin(turns);
  return pt_board_timer_stop();
}

/* The count rests on the emulator's clock rates, and a wrong one would pass for a result. */
void pt_emulated_main(void) {
  int32_t expected_ticks = 2 * CALIBRATION_TURNS / 100 * pt_board_ticks_per_hundred;
  int32_t error_ticks = (int32_t)(time_spin(1 + CALIBRATION_TURNS) - time_spin(1)) - expected_ticks;
  if (error_ticks < -1 || error_ticks > 1) {
    print("this emulator's timer does not count instructions\n");
    leave(1);
  }
  leave((uintptr_t)pt_harness_main(&pt_board_model));
}
