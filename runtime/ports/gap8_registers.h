/* The GAP8 registers that the bare-metal port uses. */
#ifndef PT_GAP8_REGISTERS_H
#define PT_GAP8_REGISTERS_H

#include <stdint.h>

enum { L1_BASE = 0x10000000, L1_BYTES = 64 << 10, CLUSTER_CORES = 8 };

/* Each core's own window on its event unit, and on the DMA. */
enum {
  EVENT_MASK = 0x00204000,
  EVENT_CLEAR = 0x00204028,
  EVENT_WAIT_AND_CLEAR = 0x0020403C,
  DISPATCH = 0x00204080,
  DISPATCH_TEAM = 0x00204084,
  BARRIER_MEMBERS = 0x00204200,
  BARRIER_WOKEN = 0x0020420C,
  BARRIER_WAIT = 0x0020421C,
  DMA_COMMAND = 0x00204400,
  DMA_STATUS = 0x00204404,
};
enum {
  EVENT_SOFTWARE = 1 << 0,
  EVENT_BARRIER = 1 << 16,
  EVENT_DISPATCH = 1 << 18,
  EVENT_SOC = 1 << 27,
  EVENT_HYPERBUS_WRITTEN = 1 << 29, /* these two lines exist from revision C on */
  EVENT_HYPERBUS_READ = 1 << 30,
};
enum { DMA_TO_L2 = 1 << 17, DMA_TO_L1 = DMA_TO_L2 | 1 << 16, DMA_2D = 1 << 18 };

enum {
  CLUSTER_FETCH_ENABLE = 0x10200008,
  CLUSTER_BOOT_ADDRESSES = 0x10200040,
  CLUSTER_RAISE_EVENT = 0x10200E00,
  CLUSTER_CACHE_ENABLE = 0x10201400,
  SOC_CLOCK = 0x1A100004,
  CLUSTER_CLOCK = 0x1A100014,
  CLUSTER_CLOCK_LOOP = 0x1A100018,
  CLUSTER_CLOCK_INTEGRATOR = 0x1A10001C,
  CLUSTER_ISOLATION = 0x1A10400C,
  CLUSTER_POWER = 0x1A104070,
  PAD_FUNCTIONS = 0x1A104140,
  SOC_HIGH_EVENT_MASK = 0x1A106004,
  SOC_LOW_EVENT_MASK = 0x1A106008,
  CONTROLLER_RAISE_EVENT = 0x1B200E00,
  SOC_EVENT_FIFO = 0x1B200F00,
};
enum {
  POWER_BY_SOFTWARE = 1 << 0 | 1 << 9,
  POWER_ON = 1 << 3,
  POWER_CLOCK_GATED = 1 << 10,
  POWER_RESET = 1 << 13,
  POWER_KNOWN_TO_DEBUGGER = 1 << 14,
};
enum { SOC_EVENT_POWER = 31, SOC_EVENT_CLOCK = 35 };

/* A uDMA channel has three registers: L2 address, size and control. */
enum {
  HYPERBUS = 0x1A102180,
  HYPERBUS_READ = HYPERBUS,
  HYPERBUS_WRITE = HYPERBUS + 0x10,
  HYPERBUS_ADDRESS = HYPERBUS + 0x20,
  HYPERBUS_RAM_ACCESS = HYPERBUS + 0x28,   /* the vendor's MEM_CFG0 */
  HYPERBUS_RAM_MODE = HYPERBUS + 0x34,     /* MEM_CFG3 */
  HYPERBUS_FLASH_ACCESS = HYPERBUS + 0x38, /* MEM_CFG4 */
  HYPERBUS_FLASH_MODE = HYPERBUS + 0x44,   /* MEM_CFG7 */
  UDMA_CLOCKS = 0x1A102780,
};
enum { UDMA_START = 0x10, UDMA_HYPERBUS_CLOCK = 1 << 3 };
/* Fields of a device's two registers. The base is the top byte of its first address. */
enum { ACCESS_BASE = 0xFF, ACCESS_LATENCY = 0xF << 8 };
enum { MODE_IS_RAM = 1 << 2, MODE_REACHES_REGISTERS = 1 << 3 };

static inline uint32_t read_register(uintptr_t address) {
  return *(const volatile uint32_t *)address;
}

static inline void write_register(uintptr_t address, uint32_t value) {
  *(volatile uint32_t *)address = value;
}

/* Clears some bits and then sets some, leaving the others as they are. */
static inline void change_register(uintptr_t address, uint32_t set, uint32_t cleared) {
  write_register(address, (read_register(address) & ~cleared) | set);
}

/* p.elw: a load during which the core may sleep. Memory may have changed when it ends. */
static inline uint32_t sleep_on_register(uintptr_t address) {
  uint32_t value;
  __asm__ volatile(".insn i 0x03, 6, %0, %1"
                   : "=r"(value)
                   : "m"(*(const volatile uint32_t *)address)
                   : "memory");
  return value;
}

/* Keeps the compiler from moving accesses to memory across an access to a register. */
static inline void order_memory(void) { __asm__ volatile("" ::: "memory"); }

#endif
