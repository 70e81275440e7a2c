/* Firmware on the bare-metal port alone, without the board: it runs the model `net` from the
 * controller, as a user's would, after boot code that has left its traces. */
#include "ports/gap8.h"
#include "ports/gap8_registers.h"

#include <stddef.h>

extern const pantile_model net_model;
int32_t net_self_test(const pantile_context *context);
extern uint32_t pt_board_bss_start[], pt_board_bss_end[];

#ifndef MAIN_STACK_BYTES
#define MAIN_STACK_BYTES 2048
#endif

enum { IMAGE = 1 << 20, RWDS_DELAY = 5 << 8 };
static PANTILE_ALIGNED uint8_t arena[48 << 10], input[2048], output[2048];

/* By bytes, as FreeRTOS has them. */
void *memcpy(void *to, const void *from, size_t size_bytes) {
  for (size_t i = 0; i < size_bytes; i++)
    ((volatile char *)to)[i] = ((const char *)from)[i];
  return to;
}

void *memset(void *to, int value, size_t size_bytes) {
  for (size_t i = 0; i < size_bytes; i++)
    ((volatile char *)to)[i] = (char)value;
  return to;
}

static void show(const char *name, uint32_t value) {
  const uintptr_t character_output = 0x1A111000;
  while (*name)
    write_register(character_output, *name++);
  write_register(character_output, ' ');
  for (int shift = 28; shift >= 0; shift -= 4)
    write_register(character_output, "0123456789abcdef"[value >> shift & 15]);
  write_register(character_output, '\n');
}

static void gate_cluster_clock(void) {
  change_register(SOC_HIGH_EVENT_MASK, 0, 1U << (SOC_EVENT_CLOCK - 32));
  change_register(CLUSTER_POWER, POWER_BY_SOFTWARE, 0);
  change_register(CLUSTER_POWER, POWER_CLOCK_GATED, 0);
  while (read_register(SOC_EVENT_FIFO) != (1U << 31 | SOC_EVENT_CLOCK)) {
  }
}

/* It leaves the controller's line raised. */
static void read_some_flash(void) {
  write_register(UDMA_CLOCKS, UDMA_HYPERBUS_CLOCK);
  write_register(HYPERBUS_RAM_MODE, RWDS_DELAY | MODE_REACHES_REGISTERS);
  write_register(HYPERBUS_FLASH_ACCESS, 1);
  write_register(HYPERBUS_ADDRESS, 1 << 24);
  write_register(HYPERBUS_READ, (uintptr_t)arena);
  write_register(HYPERBUS_READ + 4, 16);
  write_register(HYPERBUS_READ + 8, UDMA_START);
  write_register(EVENT_MASK, EVENT_HYPERBUS_READ);
  sleep_on_register(EVENT_WAIT_AND_CLEAR - 4); /* the wait that does not clear */
}

static pantile_status self_test(const pantile_context *context) { return net_self_test(context); }

_Noreturn void pt_board_main(void) {
  for (volatile uint32_t *word = pt_board_bss_start; word < pt_board_bss_end; word++)
    *word = 0;
  gate_cluster_clock();
  read_some_flash();

  pantile_context context = PANTILE_CONTEXT(arena);
  context.image = (pantile_external_region){IMAGE, 1 << 20};
  context.inputs = &(pantile_buffer){input, sizeof input, 0};
  context.outputs = &(pantile_buffer){output, sizeof output, 0};
  context.l1 = pantile_gap8_open(2048, 9216);
  show("L1 beside huge stacks", context.l1.bytes);
  show("run without a cluster", pantile_gap8_run(net_model.run, &context));

  context.l1 = pantile_gap8_open(MAIN_STACK_BYTES, 1024);
  show("L1", context.l1.bytes);
  show("clock", read_register(CLUSTER_CLOCK));
  show("loop", read_register(CLUSTER_CLOCK_LOOP));
  show("power", read_register(CLUSTER_POWER) & ~(1U << 11)); /* the boot ROM's, on GVSoC */
  show("run", pantile_gap8_run(net_model.run, &context));
  show("self test", pantile_gap8_run(self_test, &context));
  show("RAM mode", read_register(HYPERBUS_RAM_MODE));
  write_register(0x1A1040A0, 1U << 31);
  for (;;) {
  }
}
