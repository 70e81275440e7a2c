/* Commits the fault that the file "case" names. Each is a function, so that the message names it.
 */
#include "guest.h"

#define FAULT(name)                                                                                \
  static void name(void);                                                                          \
  static const fault name##_entry                                                                  \
      __attribute__((section("faults"), used, retain)) = {#name, name};                            \
  static __attribute__((noinline)) void name(void)
#define ASSEMBLE(text) __asm__ volatile(UNCOMPRESSED(text)::: "t0", "t1", "ra", "memory")
#define SETUP(loop, count, last) "li t0, " #count "\n.insn i 0x7b, 4, x" #loop ", t0, 2*" #last "\n"

typedef struct {
  const char *name;
  void (*commit)(void);
} fault;
extern const fault first_fault[] __asm__("__start_faults"), last_fault[] __asm__("__stop_faults");

enum { L1 = 0x10004000, L2 = 0x1C040000 };

static uint32_t take_counter(void) { return 1U << read_register(DMA_COMMAND); }

static void push(uint32_t word, uint32_t l1, uint32_t l2) {
  write_register(DMA_COMMAND, word);
  write_register(DMA_COMMAND, l1);
  write_register(DMA_COMMAND, l2);
}

static void push_rows(uint32_t size_bytes, uint32_t row_bytes, uint32_t l1) {
  push(DMA_TO_L1 | DMA_2D | size_bytes, l1, L2);
  write_register(DMA_COMMAND, 2 * row_bytes << 16 | row_bytes);
}

/* On a counter of its own, which it returns. */
static uint32_t command(uint32_t word, uint32_t l1, uint32_t l2) {
  uint32_t counter = take_counter();
  push(word, l1, l2);
  return counter;
}

static void await(uint32_t counters) {
  while (read_register(DMA_STATUS) & counters) {
  }
}

static void finish(uint32_t counters) {
  await(counters);
  write_register(DMA_STATUS, counters);
}

static void delay(void) {
  for (volatile int i = 0; i < 100; i++) {
  }
}

FAULT(none) { finish(command(DMA_TO_L1 | 64, L1, L2)); }
FAULT(core_v_instruction) { ASSEMBLE(".4byte 0xA8C5957B"); }
FAULT(trap) { __builtin_trap(); }
FAULT(null_read) { ASSEMBLE("lw t0, 8(zero)"); }
FAULT(past_l1) { write_register(L1_BASE + L1_BYTES - 2, 0); }
FAULT(past_l2) { read_register(0x1C080000); }
FAULT(controller_byte) { ASSEMBLE("li t0, 0x1B000100\nlw t1, 0(t0)\nlbu t1, 4(t0)"); }
FAULT(other_clock) { write_register(CLUSTER_CLOCK, read_register(CLUSTER_CLOCK) + 1); }
FAULT(wild_jump) { ASSEMBLE("li t0, 0x10000000\njr t0"); }
FAULT(code_write) { write_register((uintptr_t)pt_harness_main, 0); }
FAULT(stack_overflow) { ASSEMBLE("li t0, 60000\nsub sp, sp, t0\nadd sp, sp, t0"); }
FAULT(spin) { ASSEMBLE("1: j 1b"); }
FAULT(long_loop) { ASSEMBLE(SETUP(0, -1, 2) "nop\nnop"); }

FAULT(deadlock) {
  write_register(BARRIER_MEMBERS, 3);
  pantile_port_barrier(NULL);
}

FAULT(loop_of_one) { ASSEMBLE(SETUP(0, 3, 1) "nop"); }
FAULT(loop_never) { ASSEMBLE(SETUP(0, 0, 2) "nop\nnop"); }
FAULT(loop_call) { ASSEMBLE(SETUP(0, 3, 3) "jal 1f\n1: nop\nnop"); }
FAULT(loop_last_branch) { ASSEMBLE(SETUP(0, 3, 2) "nop\nbeqz t0, 1f\n1:"); }
FAULT(loop_last_target) { ASSEMBLE(SETUP(0, 3, 3) "beqz t0, 1f\nnop\n1: nop"); }
FAULT(loop_shared_end) { ASSEMBLE(SETUP(1, 3, 4) SETUP(0, 3, 2) "nop\nnop"); }
FAULT(loop_side_entry) {
  ASSEMBLE(".insn i 0x7b, 0, x0, x0, 8\n.insn i 0x7b, 1, x0, x0, 10\n.insn i 0x7b, 3, x0, x0, 3\n"
           "j 1f\nnop\n1: nop\nnop");
}
FAULT(load_into_base) { ASSEMBLE("mv t0, sp\n.insn i 0x0b, 2, t0, 4(t0)"); }

/* The transfer is long over, but nothing has told the program so. */
FAULT(early_read) {
  command(DMA_TO_L1 | 64, L1, L2);
  delay();
  read_register(L1 + 64);
  read_register(L1 + 60);
}

FAULT(early_write) {
  command(DMA_TO_L2 | 64, L1, L2);
  read_register(L1);
  write_register(L1, 0);
}

FAULT(early_copy) {
  command(DMA_TO_L2 | 64, L1, L2);
  command(DMA_TO_L1 | 64, L1 + 64, L2 + 63);
}

FAULT(early_row) {
  command(DMA_TO_L2 | DMA_2D | 8, L1, L2);
  write_register(DMA_COMMAND, 16 << 16 | 4);
  read_register(L2 + 4);
  read_register(L2 + 16);
}

FAULT(long_copy) { command(DMA_TO_L1 | 32768, L1, L2); }
FAULT(no_increment) { command(1 << 16 | 64, L1, L2); }
FAULT(copy_past_l1) { command(DMA_TO_L1 | 64, L1_BASE + L1_BYTES - 63, L2); }
FAULT(copy_past_l2) { command(DMA_TO_L1 | 64, L1, 0x1C080000 - 63); }
FAULT(early_free) { write_register(DMA_STATUS, command(DMA_TO_L1 | 4096, L1, L2)); }

FAULT(long_stride) {
  command(DMA_TO_L1 | DMA_2D | 8, L1, L2);
  write_register(DMA_COMMAND, 32776U << 16 | 4);
}

FAULT(long_2d) {
  uint32_t counter = take_counter();
  push_rows(32769, 3, L1);
  finish(counter);
}

FAULT(short_last_row) {
  uint32_t counter = take_counter();
  push_rows(20, 8, L1);
  finish(counter);
}

/* The first command is long over here, but nothing has told the program so. */
FAULT(shared_counter) {
  uint32_t counter = take_counter();
  push_rows(64, 8, L1);
  delay();
  push(DMA_TO_L1 | 64, L1 + 64, L2);
  finish(counter);
}

static void rows_behind(uint32_t commands) {
  uint32_t counter = take_counter();
  for (uint32_t i = 0; i < commands; i++)
    push(DMA_TO_L1 | 64, L1 + 64 * (i + 1), L2);
  delay();
  push_rows(64, 8, L1);
  finish(counter);
}

FAULT(full_queue) { rows_behind(9); }

/* Each of those rules, just kept. */
FAULT(lawful_2d) {
  uint32_t counters = take_counter();
  push_rows(32768, 128, L1);
  await(counters);
  push_rows(8, 8, L1);
  push(DMA_TO_L1 | 64, L1 + 64, L2);
  finish(counters);
  rows_behind(8);
  counters = 0;
  for (uint32_t i = 0; i < 16; i++) {
    counters |= take_counter();
    push_rows(64, 8, L1 + 64 * i);
  }
  finish(counters);
}

FAULT(queued_2d) {
  uint32_t batch = pantile_port_batch_open(NULL);
  pantile_port_copy_in(NULL, batch, (void *)L1, (void *)L2, 8, 500, 16);
  pantile_port_copy_in(NULL, batch, (char *)L1 + 4000, (void *)L2, 8, 500, 16);
  pantile_port_batch_wait(NULL, batch);
}

FAULT(leaked_counters) {
  for (int i = 0; i < 17; i++)
    take_counter();
}

FAULT(foreign_file) { pt_board_semihost(1, (const uintptr_t[]){(uintptr_t)"../x", 1, 4}); }

static bool are_equal(const char *a, const char *b) {
  while (*a && *a == *b)
    a++, b++;
  return !*a && *b == '\n';
}

int pt_harness_main(const pantile_model *model) {
  (void)model;
  static char name[32];
  uintptr_t file = pt_board_semihost(1, (const uintptr_t[]){(uintptr_t)"case", 1, 4});
  pt_board_semihost(6, (const uintptr_t[]){file, (uintptr_t)name, sizeof name});
  for (const fault *entry = first_fault; entry < last_fault; entry++) {
    if (are_equal(entry->name, name)) {
      entry->commit();
      return 0;
    }
  }
  return 2;
}
