/* The bare-metal GAP8 port, on the chip's own registers: what runs in the cluster. */
#include "gap8.h"
#include "gap8_mailbox.h"

#include <pantile/port.h>

#include <stddef.h>

/* The DMA does not report a command that breaks one of its rules; it hangs, or copies too little.
 *
 * - Sizes and strides stay below DMA_LIMIT.
 * - A 2-D command is the last on its counter, since the next would overwrite its count of rows.
 * - A 2-D command must find room in the queue, since one that waits outside is counted wrongly.
 *
 * So a batch starts with one counter, and takes another after each 2-D command. */
enum { DMA_LIMIT = 1 << 15, DMA_PIECE_BYTES = DMA_LIMIT - 256, DMA_QUEUE_DEPTH = 8 };

/* The counter, as a bit of the status, counts every command that follows. */
static inline uint32_t take_counter(void) { return 1U << read_register(DMA_COMMAND); }

static inline uint32_t begin_commands(void) {
  uint32_t counter = take_counter();
  MAILBOX->dma_counters = counter;
  MAILBOX->dma_commands = 0;
  return counter;
}

/* Polling ends sooner than a sleep would, and needs neither L1 nor the event mask. */
static inline void finish_commands(void) {
  uint32_t counters = MAILBOX->dma_counters;
  while (read_register(DMA_STATUS) & counters) {
  }
  write_register(DMA_STATUS, counters);
  order_memory();
}

/* Only one batch is open at a time, and the mailbox describes it. */
uint32_t pantile_port_batch_open(void *port) {
  (void)port;
  return begin_commands();
}

void pantile_port_batch_wait(void *port, uint32_t batch) {
  (void)port;
  (void)batch;
  finish_commands();
}

static inline void empty_queue(void) {
  finish_commands();
  begin_commands();
}

static inline void push_command(uint32_t command, uintptr_t l1, uintptr_t l2) {
  order_memory();
  write_register(DMA_COMMAND, command);
  write_register(DMA_COMMAND, l1);
  write_register(DMA_COMMAND, l2);
  MAILBOX->dma_commands++;
}

/* Emptying the queue also keeps a batch to 9 of the 16 counters, so taking one never stalls. */
static inline void push_2d_command(uint32_t direction, uintptr_t l1, uintptr_t l2,
                                   uint32_t row_bytes, uint32_t rows, uint32_t l2_stride) {
  if (__builtin_expect(MAILBOX->dma_commands >= DMA_QUEUE_DEPTH, 0))
    empty_queue();
  push_command(direction | DMA_2D | row_bytes * rows, l1, l2);
  write_register(DMA_COMMAND, l2_stride << 16 | row_bytes);
  MAILBOX->dma_counters |= take_counter();
}

/* What no 2-D command can express goes row by row, and a long row piece by piece. */
static __attribute__((noinline)) void copy_by_rows(uint32_t direction, uintptr_t l1, uintptr_t l2,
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

/* Too many rows for one command go in bands. Each waits for the one before, so that a model built
 * with `--dma blocking` never queues 2-D commands. The short band is first, to keep that brief. */
static __attribute__((noinline)) void copy_by_bands(uint32_t direction, uintptr_t l1, uintptr_t l2,
                                                    uint32_t row_bytes, uint32_t rows,
                                                    uint32_t l2_stride) {
  uint32_t most_rows = (DMA_LIMIT - 1) / row_bytes;
  for (uint32_t band_rows = (rows - 1) % most_rows + 1;; band_rows = most_rows) {
    push_2d_command(direction, l1, l2, row_bytes, band_rows, l2_stride);
    rows -= band_rows;
    if (!rows)
      return;
    l1 += band_rows * row_bytes;
    l2 += band_rows * l2_stride;
    empty_queue();
  }
}

static inline void copy(uint32_t direction, uintptr_t l1, uintptr_t l2, uint32_t row_bytes,
                        uint32_t rows, uint32_t l2_stride) {
  uint32_t size_bytes = row_bytes * rows;
  if (__builtin_expect(rows == 1 || l2_stride == row_bytes, 1)) {
    if (__builtin_expect(size_bytes < DMA_LIMIT, 1))
      push_command(direction | size_bytes, l1, l2);
    else
      copy_by_rows(direction, l1, l2, size_bytes, 1, 0);
  } else if (__builtin_expect((size_bytes | l2_stride) < DMA_LIMIT, 1)) {
    push_2d_command(direction, l1, l2, row_bytes, rows, l2_stride);
  } else if ((row_bytes | l2_stride) < DMA_LIMIT) {
    copy_by_bands(direction, l1, l2, row_bytes, rows, l2_stride);
  } else {
    copy_by_rows(direction, l1, l2, row_bytes, rows, l2_stride);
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

static void request(uint32_t is_write, const void *l2, uint32_t external, uint32_t row_bytes,
                    uint32_t rows, uint32_t stride) {
  uint32_t number = MAILBOX->requested;
  while (number - MAILBOX->served == QUEUE_LENGTH) {
  }
  volatile pt_gap8_request *entry = &MAILBOX->queue[number % QUEUE_LENGTH];
  entry->is_write = is_write;
  entry->l2 = (uint8_t *)l2;
  entry->external = external;
  entry->row_bytes = row_bytes;
  entry->rows = rows;
  entry->stride = stride;
  order_memory();
  MAILBOX->requested = number + 1;
  /* Once woken the controller polls, because a store outside the cluster waits behind the DMA. */
  if (!number)
    write_register(CONTROLLER_RAISE_EVENT, 0);
}

void pantile_port_external_read(void *port, uint32_t memory, void *l2, uintptr_t address,
                                uint32_t row_bytes, uint32_t rows, uint32_t stride) {
  (void)port;
  request(0, l2, address + (memory == PANTILE_EXTERNAL_FLASH ? FLASH_BASE : 0), row_bytes, rows,
          stride);
}

void pantile_port_external_write(void *port, const void *l2, uintptr_t address, uint32_t row_bytes,
                                 uint32_t rows, uint32_t stride) {
  (void)port;
  request(1, l2, address, row_bytes, rows, stride);
}

void pantile_port_external_wait(void *port) {
  (void)port;
  for (uint32_t requested = MAILBOX->requested; MAILBOX->served != requested;) {
  }
  order_memory();
}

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
    while (!MAILBOX->run)
      sleep_on_register(EVENT_WAIT_AND_CLEAR);
    write_register(EVENT_MASK, EVENT_BARRIER);
    MAILBOX->status = MAILBOX->run(MAILBOX->context);
    MAILBOX->run = NULL;
    write_register(CONTROLLER_RAISE_EVENT, 0);
  }
}

/* Turns on the core's own check of its stack pointer, which makes an overflow an exception. */
static void guard_stack(uint32_t core) {
  uintptr_t end = MAILBOX->main_stack_top + core * MAILBOX->worker_stack_bytes;
  uintptr_t start = core ? end - MAILBOX->worker_stack_bytes : STACKS_BASE;
  __asm__ volatile("csrw 0x7D1, %0\n"
                   "csrw 0x7D2, %1\n"
                   "csrwi 0x7D0, 1" ::"r"(start),
                   "r"(end));
}

static _Noreturn void cluster_main(uint32_t core) __asm__("pt_gap8_cluster_main")
    __attribute__((used));
static void cluster_main(uint32_t core) {
  guard_stack(core);
  if (core)
    serve_forks(core);
  serve_controller();
}

/* A core starts 0x80 past its vectors, and an exception lands just behind that. */
__asm__(".pushsection .text.pt_gap8_vectors, \"ax\"\n"
        ".option push\n"
        ".option norvc\n"
        ".option norelax\n"
        ".balign 256\n"
        ".globl pt_gap8_vectors\n"
        ".type pt_gap8_vectors, @function\n"
        "pt_gap8_vectors:\n"
        "  .space 0x80\n"
        "  j 1f\n"
        "  .rept 3\n"
        "  j pantile_gap8_exception\n"
        "  .endr\n"
        "1:csrr a0, mhartid\n"
        "  li t0, 0x10000000\n" /* the mailbox */
        "  lw sp, 0(t0)\n"
        "  lhu t1, 4(t0)\n"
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
