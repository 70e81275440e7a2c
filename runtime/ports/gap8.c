/* The bare-metal GAP8 port, on the chip's own registers. */
#include "gap8.h"
#include "gap8_registers.h"

#include <pantile/port.h>

#include <stddef.h>

/* Sizes and strides of DMA commands stay below this. */
enum { DMA_LIMIT = 1 << 15, DMA_PIECE_BYTES = DMA_LIMIT - 256 };

/* A batch is one of the DMA's counters, which counts every command until the next is taken. */
uint32_t pantile_port_batch_open(void *port) {
  (void)port;
  return 1U << read_register(DMA_COMMAND);
}

/* Polling ends sooner than a sleep would, and needs neither L1 nor the event mask. */
static inline void await_counter(uint32_t batch) {
  while (read_register(DMA_STATUS) & batch) {
  }
}

void pantile_port_batch_wait(void *port, uint32_t batch) {
  (void)port;
  await_counter(batch);
  write_register(DMA_STATUS, batch);
  order_memory();
}

static inline void push_command(uint32_t command, uintptr_t l1, uintptr_t l2) {
  order_memory();
  write_register(DMA_COMMAND, command);
  write_register(DMA_COMMAND, l1);
  write_register(DMA_COMMAND, l2);
}

/* What one command cannot express goes row by row, and a long row piece by piece. */
static __attribute__((noinline)) void split_copy(uint32_t direction, uintptr_t l1, uintptr_t l2,
                                                 uint32_t row_bytes, uint32_t rows,
                                                 uint32_t l2_stride) {
  for (; rows; rows--, l1 += row_bytes, l2 += l2_stride) {
    for (uint32_t done = 0; done < row_bytes; done += DMA_PIECE_BYTES) {
      uint32_t left = row_bytes - done;
      push_command(direction | (left < DMA_PIECE_BYTES ? left : DMA_PIECE_BYTES), l1 + done,
                   l2 + done);
    }
  }
}

static inline void copy(uint32_t direction, uintptr_t l1, uintptr_t l2, uint32_t row_bytes,
                        uint32_t rows, uint32_t l2_stride) {
  uint32_t size_bytes = row_bytes * rows;
  if (__builtin_expect(rows == 1 || l2_stride == row_bytes, 1)) {
    if (__builtin_expect(size_bytes < DMA_LIMIT, 1))
      push_command(direction | size_bytes, l1, l2);
    else
      split_copy(direction, l1, l2, size_bytes, 1, 0);
  } else if (__builtin_expect((row_bytes | l2_stride | size_bytes >> 1) < DMA_LIMIT, 1)) {
    push_command(direction | DMA_2D | size_bytes, l1, l2);
    write_register(DMA_COMMAND, l2_stride << 16 | row_bytes);
  } else {
    split_copy(direction, l1, l2, row_bytes, rows, l2_stride);
  }
}

void pantile_port_copy_in(void *port, uint32_t batch, void *l1, const void *l2, uint32_t row_bytes,
                          uint32_t rows, uint32_t l2_stride) {
  (void)port;
  (void)batch;
  copy(DMA_TO_L1, (uintptr_t)l1, (uintptr_t)l2, row_bytes, rows, l2_stride);
}

void pantile_port_copy_out(void *port, uint32_t batch, const void *l1, void *l2, uint32_t row_bytes,
                           uint32_t rows, uint32_t l2_stride) {
  (void)port;
  (void)batch;
  copy(DMA_TO_L2, (uintptr_t)l1, (uintptr_t)l2, row_bytes, rows, l2_stride);
}

void pantile_port_barrier(void *port) {
  (void)port;
  sleep_on_register(BARRIER_WAIT);
}

void pantile_port_fork(void *port, uint32_t cores, void (*work)(void *argument, uint32_t core),
                       void *argument) {
  (void)port;
  uint32_t team = (1U << cores) - 1;
  order_memory();
  write_register(BARRIER_MEMBERS, team);
  write_register(BARRIER_WOKEN, team);
  write_register(DISPATCH_TEAM, team - 1);
  write_register(DISPATCH, (uintptr_t)work);
  write_register(DISPATCH, (uintptr_t)argument);
  work(argument, 0);
  sleep_on_register(BARRIER_WAIT);
}

/* What the controller and the cluster tell each other. The entry code reads the first two. */
static volatile struct {
  uint32_t main_stack_top, worker_stack_bytes;
  pantile_status (*run)(const pantile_context *context); /* NULL while the cluster is idle */
  const pantile_context *context;
  pantile_status status;
} mailbox __asm__("pt_gap8_mailbox") __attribute__((used));

static _Noreturn void serve_forks(uint32_t core) {
  write_register(EVENT_MASK, EVENT_BARRIER | EVENT_DISPATCH);
  for (;;) {
    void (*work)(void *, uint32_t) = (void (*)(void *, uint32_t))sleep_on_register(DISPATCH);
    work((void *)sleep_on_register(DISPATCH), core);
    sleep_on_register(BARRIER_WAIT);
  }
}

static _Noreturn void serve_controller(void) {
  for (;;) {
    write_register(EVENT_MASK, EVENT_SOFTWARE);
    while (!mailbox.run)
      sleep_on_register(EVENT_WAIT_AND_CLEAR);
    write_register(EVENT_MASK, EVENT_BARRIER);
    mailbox.status = mailbox.run(mailbox.context);
    mailbox.run = NULL;
    write_register(CONTROLLER_RAISE_EVENT, 0);
  }
}

static _Noreturn void cluster_main(uint32_t core) __asm__("pt_gap8_cluster_main")
    __attribute__((used));
static void cluster_main(uint32_t core) {
  if (core)
    serve_forks(core);
  serve_controller();
}

/* A core starts 0x80 past its vectors, and an exception lands just behind that. */
extern const char pt_gap8_vectors[];
__asm__(".pushsection .text.pt_gap8_vectors, \"ax\"\n"
        ".option push\n"
        ".option norvc\n"
        ".option norelax\n"
        ".balign 256\n"
        ".type pt_gap8_vectors, @function\n"
        "pt_gap8_vectors:\n"
        "  .space 0x80\n"
        "  j 1f\n"
        "  .rept 3\n"
        "  j pantile_gap8_exception\n"
        "  .endr\n"
        "1:csrr a0, mhartid\n"
        "  lui t0, %hi(pt_gap8_mailbox)\n"
        "  addi t0, t0, %lo(pt_gap8_mailbox)\n"
        "  lw sp, 0(t0)\n"
        "  lw t1, 4(t0)\n"
        "  mul t1, t1, a0\n"
        "  add sp, sp, t1\n"
        "  tail pt_gap8_cluster_main\n"
        ".size pt_gap8_vectors, . - pt_gap8_vectors\n"
        ".option pop\n"
        ".popsection");

__attribute__((weak)) void pantile_gap8_exception(void) {
  for (;;)
    __asm__ volatile("wfi");
}

static void await_soc_event(uint32_t event) {
  write_register(EVENT_MASK, EVENT_SOC);
  for (uint32_t entry; (entry = read_register(SOC_EVENT_FIFO)) != (1U << 31 | event);)
    if (!(entry >> 31))
      sleep_on_register(EVENT_WAIT_AND_CLEAR);
}

static void change_register(uintptr_t address, uint32_t set, uint32_t cleared) {
  write_register(address, (read_register(address) | set) & ~cleared);
}

static void power_cluster(void) {
  change_register(SOC_LOW_EVENT_MASK, 0, 1U << SOC_EVENT_POWER);
  change_register(SOC_HIGH_EVENT_MASK, 0, 1U << (SOC_EVENT_CLOCK - 32));
  change_register(CLUSTER_POWER, POWER_BY_SOFTWARE, 0);
  change_register(CLUSTER_POWER, POWER_CLOCK_GATED, 0);
  await_soc_event(SOC_EVENT_CLOCK);
  change_register(CLUSTER_POWER, POWER_ON, 0);
  await_soc_event(SOC_EVENT_POWER);
  write_register(CLUSTER_ISOLATION, 0);
  change_register(CLUSTER_POWER, 0, POWER_RESET);
  change_register(CLUSTER_POWER, 0, POWER_CLOCK_GATED);
  await_soc_event(SOC_EVENT_CLOCK);
}

static uint32_t aligned(uint32_t size_bytes) {
  return (size_bytes + PANTILE_ALIGNMENT - 1) / PANTILE_ALIGNMENT * PANTILE_ALIGNMENT;
}

pantile_region pantile_gap8_open(uint32_t main_stack_bytes, uint32_t worker_stack_bytes) {
  mailbox.main_stack_top = L1_BASE + aligned(main_stack_bytes);
  mailbox.worker_stack_bytes = aligned(worker_stack_bytes);
  power_cluster();
  write_register(CLUSTER_CACHE_ENABLE, UINT32_MAX);
  for (uint32_t core = 0; core < CLUSTER_CORES; core++)
    write_register(CLUSTER_BOOT_ADDRESSES + 4 * core, (uintptr_t)pt_gap8_vectors);
  write_register(CLUSTER_FETCH_ENABLE, (1U << CLUSTER_CORES) - 1);
  uintptr_t rest = mailbox.main_stack_top + (CLUSTER_CORES - 1) * mailbox.worker_stack_bytes;
  return (pantile_region){(void *)rest, L1_BASE + L1_BYTES - rest};
}

void pantile_gap8_start(pantile_status (*run)(const pantile_context *context),
                        const pantile_context *context) {
  order_memory();
  mailbox.context = context;
  mailbox.run = run;
  write_register(CLUSTER_RAISE_EVENT, 1);
}

pantile_status pantile_gap8_wait(void) {
  write_register(EVENT_MASK, EVENT_SOFTWARE);
  while (mailbox.run)
    sleep_on_register(EVENT_WAIT_AND_CLEAR);
  order_memory();
  return mailbox.status;
}

pantile_status pantile_gap8_run(pantile_status (*run)(const pantile_context *context),
                                const pantile_context *context) {
  pantile_gap8_start(run, context);
  return pantile_gap8_wait();
}
