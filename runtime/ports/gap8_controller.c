/* The bare-metal GAP8 port: what runs on the controller. It powers the cluster, starts models on
 * it and copies for them between L2 and the HyperBus. */
#include "gap8.h"
#include "gap8_mailbox.h"

#include <stdbool.h>

extern const char pt_gap8_vectors[];

/* The mailbox cannot say this, since it has no power before. */
static bool cluster_is_on;

static void await_soc_event(uint32_t event) {
  write_register(EVENT_MASK, EVENT_SOC);
  for (uint32_t entry; (entry = read_register(SOC_EVENT_FIFO)) != (1U << 31 | event);)
    if (!(entry >> 31))
      sleep_on_register(EVENT_WAIT_AND_CLEAR);
}

/* The cluster's FLL comes out of reset running free. These are the vendor's settings, which lock it
 * at 50 MHz and hold the clock back until then. */
static void lock_cluster_clock(void) {
  enum { GAIN = 7, UNLOCK_CYCLES = 16, LOCK_CYCLES = 16, TOLERANCE = 256, FIRST_GUESS = 332 };
  enum { MULTIPLIER = 50000000 / 32768, UNDIVIDED = 1 << 26, AWAITS_LOCK = 1 << 30 };
  const uint32_t dithers = 1U << 31, closed_loop = 1U << 31;
  write_register(CLUSTER_CLOCK_LOOP,
                 dithers | TOLERANCE << 16 | LOCK_CYCLES << 10 | UNLOCK_CYCLES << 4 | GAIN);
  write_register(CLUSTER_CLOCK_INTEGRATOR, FIRST_GUESS << 16);
  write_register(CLUSTER_CLOCK, closed_loop | AWAITS_LOCK | UNDIVIDED | MULTIPLIER);
}

static void power_cluster(void) {
  change_register(SOC_LOW_EVENT_MASK, 0, 1U << SOC_EVENT_POWER);
  change_register(SOC_HIGH_EVENT_MASK, 0, 1U << (SOC_EVENT_CLOCK - 32));
  change_register(CLUSTER_POWER, POWER_BY_SOFTWARE, 0);
  /* Only a change raises the event, and whoever last switched the cluster off left it gated. */
  if (!(read_register(CLUSTER_POWER) & POWER_CLOCK_GATED)) {
    change_register(CLUSTER_POWER, POWER_CLOCK_GATED, 0);
    await_soc_event(SOC_EVENT_CLOCK);
  }
  change_register(CLUSTER_POWER, POWER_ON, 0);
  await_soc_event(SOC_EVENT_POWER);
  write_register(CLUSTER_ISOLATION, 0);
  change_register(CLUSTER_POWER, 0, POWER_RESET);
  change_register(CLUSTER_POWER, 0, POWER_CLOCK_GATED);
  await_soc_event(SOC_EVENT_CLOCK);
  lock_cluster_clock();
  change_register(CLUSTER_POWER, POWER_KNOWN_TO_DEBUGGER, 0);
}

static uint32_t aligned(uint32_t size_bytes) {
  return (size_bytes + PANTILE_ALIGNMENT - 1) / PANTILE_ALIGNMENT * PANTILE_ALIGNMENT;
}

pantile_region pantile_gap8_open(uint32_t main_stack_bytes, uint32_t worker_stack_bytes) {
  if (main_stack_bytes > L1_BYTES || worker_stack_bytes > L1_BYTES ||
      STACKS_BASE + aligned(main_stack_bytes) + (CLUSTER_CORES - 1) * aligned(worker_stack_bytes) >
          L1_BASE + L1_BYTES)
    return (pantile_region){0};
  power_cluster();
  cluster_is_on = true;
  MAILBOX->run = 0;
  MAILBOX->main_stack_top = STACKS_BASE + aligned(main_stack_bytes);
  MAILBOX->worker_stack_bytes = aligned(worker_stack_bytes);
  write_register(CLUSTER_CACHE_ENABLE, UINT32_MAX);
  for (uint32_t core = 0; core < CLUSTER_CORES; core++)
    write_register(CLUSTER_BOOT_ADDRESSES + 4 * core, (uintptr_t)pt_gap8_vectors);
  write_register(CLUSTER_FETCH_ENABLE, (1U << CLUSTER_CORES) - 1);
  uintptr_t rest = MAILBOX->main_stack_top + (CLUSTER_CORES - 1) * MAILBOX->worker_stack_bytes;
  return (pantile_region){(void *)rest, L1_BASE + L1_BYTES - rest};
}

/* Pads 28, 29 and 32 to 42 get their function 3. The RAM is device 0 and the flash device 1, each
 * with a latency of 7. Other fields, such as the delay of RWDS, stay as the boot code set them. */
static void open_hyperbus(void) {
  enum { LATENCY = 7 << 8 };
  change_register(PAD_FUNCTIONS + 4, 0xFU << 24, 0);
  change_register(PAD_FUNCTIONS + 8, (1U << 22) - 1, 0);
  change_register(UDMA_CLOCKS, UDMA_HYPERBUS_CLOCK, 0);
  change_register(HYPERBUS_RAM_ACCESS, LATENCY, ACCESS_LATENCY | ACCESS_BASE);
  change_register(HYPERBUS_RAM_MODE, MODE_IS_RAM, MODE_REACHES_REGISTERS);
  change_register(HYPERBUS_FLASH_ACCESS, LATENCY | FLASH_BASE >> 24, ACCESS_LATENCY | ACCESS_BASE);
  change_register(HYPERBUS_FLASH_MODE, 0, MODE_IS_RAM | MODE_REACHES_REGISTERS);
  /* The boot code's own copies, or the firmware's, have left these raised. */
  write_register(EVENT_CLEAR, EVENT_HYPERBUS_READ | EVENT_HYPERBUS_WRITTEN);
}

/* `external` is even; `l2` and the size are multiples of 4. */
static void transfer(bool is_write, const uint8_t *l2, uint32_t external, uint32_t size_bytes) {
  uintptr_t channel = is_write ? HYPERBUS_WRITE : HYPERBUS_READ;
  order_memory();
  write_register(HYPERBUS_ADDRESS, external);
  write_register(channel, (uintptr_t)l2);
  write_register(channel + 4, size_bytes);
  write_register(channel + 8, UDMA_START);
  write_register(EVENT_MASK, is_write ? EVENT_HYPERBUS_WRITTEN : EVENT_HYPERBUS_READ);
  sleep_on_register(EVENT_WAIT_AND_CLEAR);
}

static uint32_t smaller(uint32_t a, uint32_t b) { return a < b ? a : b; }

/* HyperRAM must be let go often enough to refresh itself. Flash need not. */
enum { RAM_PIECE_BYTES = 512, FLASH_PIECE_BYTES = 32 << 10, BOUNCE_BYTES = 128 };

/* Copies some misaligned bytes by way of the whole words round them; returns how many. */
static uint32_t bounce(bool is_write, uint8_t *l2, uint32_t external, uint32_t size_bytes) {
  static _Alignas(4) uint8_t buffer[BOUNCE_BYTES];
  uint32_t skipped = external % 4;
  size_bytes = smaller(size_bytes, BOUNCE_BYTES - skipped);
  uint32_t window_bytes = (skipped + size_bytes + 3) & ~3U;
  if (!is_write || window_bytes != size_bytes)
    transfer(false, buffer, external - skipped, window_bytes);
  volatile uint8_t *to = is_write ? buffer + skipped : l2;
  const uint8_t *from = is_write ? l2 : buffer + skipped;
  for (uint32_t i = 0; i < size_bytes; i++)
    to[i] = from[i];
  if (is_write)
    transfer(true, buffer, external - skipped, window_bytes);
  return size_bytes;
}

static void copy_row(bool is_write, uint8_t *l2, uint32_t external, uint32_t size_bytes) {
  for (uint32_t done; size_bytes; size_bytes -= done, l2 += done, external += done) {
    uint32_t to_boundary = -(uintptr_t)l2 % 4;
    if (((uintptr_t)l2 ^ external) % 2 || size_bytes < 4) {
      done = bounce(is_write, l2, external, size_bytes);
    } else if (to_boundary) {
      done = bounce(is_write, l2, external, to_boundary);
    } else {
      done = smaller(size_bytes & ~3U, external < FLASH_BASE ? RAM_PIECE_BYTES : FLASH_PIECE_BYTES);
      transfer(is_write, l2, external, done);
    }
  }
}

static void serve(const volatile pt_gap8_request *request) {
  uint32_t row_bytes = request->row_bytes, rows = request->rows, stride = request->stride;
  if (stride == row_bytes) {
    row_bytes *= rows;
    rows = 1;
  }
  for (uint32_t row = 0; row < rows; row++)
    copy_row(request->is_write, request->l2 + row * row_bytes, request->external + row * stride,
             row_bytes);
}

void pantile_gap8_start(pantile_status (*run)(const pantile_context *context),
                        const pantile_context *context) {
  if (!cluster_is_on)
    return;
  order_memory();
  MAILBOX->requested = MAILBOX->served = 0;
  MAILBOX->context = context;
  MAILBOX->run = run;
  write_register(CLUSTER_RAISE_EVENT, 1);
}

pantile_status pantile_gap8_wait(void) {
  if (!cluster_is_on)
    return PANTILE_ERROR_SHORT;
  write_register(EVENT_MASK, EVENT_SOFTWARE);
  while (MAILBOX->run && !MAILBOX->requested)
    sleep_on_register(EVENT_WAIT_AND_CLEAR);
  if (MAILBOX->requested)
    open_hyperbus();
  for (uint32_t served = 0; MAILBOX->run;) {
    while (served != MAILBOX->requested) {
      serve(&MAILBOX->queue[served % QUEUE_LENGTH]);
      MAILBOX->served = ++served;
    }
  }
  order_memory();
  return MAILBOX->status;
}

pantile_status pantile_gap8_run(pantile_status (*run)(const pantile_context *context),
                                const pantile_context *context) {
  pantile_gap8_start(run, context);
  return pantile_gap8_wait();
}
