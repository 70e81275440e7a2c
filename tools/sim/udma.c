/* The uDMA's HyperBus interface: copies between L2 and the board's HyperRAM and HyperFlash. */
#include "chip.h"

#include <string.h>

enum { HYPERBUS = 0x180, CLOCK_GATES = 0x780, HYPERBUS_CLOCK = 1 << 3 };
enum {
  READ_CHANNEL = 0x00,
  WRITE_CHANNEL = 0x10,
  CHANNEL_ADDRESS = 0x0,
  CHANNEL_SIZE = 0x4,
  CHANNEL_CONTROL = 0x8,
  START = 0x10,
  EXTERNAL_ADDRESS = 0x20,
  SECOND_DEVICE = 0x38, /* its low byte is the top byte of the flash's first address */
};
enum { RAM_BYTES = 8 << 20, FLASH_BASE = 1 << 24, FLASH_BYTES = 64 << 20 };
/* On a board, the start of the flash holds the program for the boot ROM. */
enum { IMAGE_OFFSET = 1 << 20 };
/* After the set-up the bus moves a byte per cycle. */
enum { SETUP_CYCLES = 82, STEP_CYCLES = 16, BUFFER_BYTES = 32, LONGEST_COPY = (1 << 17) - 1 };

/* A copy takes a quarter of L2's bandwidth, which only shows while others queue for it. */
void pt_sim_step_udma(pt_sim_chip *chip) {
  pt_sim_udma *udma = &chip->udma;
  if (chip->now >= udma->ends_at) {
    udma->is_busy = false;
    bool wrote = udma->channel == WRITE_CHANNEL;
    pt_sim_raise_soc_event(chip, wrote ? UDMA_WRITE_EVENT : UDMA_READ_EVENT);
    pt_sim_raise(chip, wrote ? EVENT_HYPERBUS_WRITTEN : EVENT_HYPERBUS_READ, 1U << CONTROLLER);
    return;
  }
  uint64_t backlog = later(chip->l2_free_at, chip->now) - chip->now;
  if (backlog)
    chip->l2_free_at += STEP_CYCLES / 4;
  /* A write has to read L2, so it waits in that queue for as long as its buffer does not last. */
  uint64_t stall = udma->channel == WRITE_CHANNEL ? later(backlog, BUFFER_BYTES) - BUFFER_BYTES : 0;
  uint64_t left = udma->ends_at - chip->now;
  udma->ends_at += stall;
  schedule(chip, ACTOR_UDMA, stall + (left < STEP_CYCLES ? left : STEP_CYCLES));
}

void pt_sim_notice_udma(pt_sim_chip *chip) {
  if (!chip->udma.is_busy)
    pt_sim_end_transfers(chip, OWNER_UDMA);
}

void pt_sim_load_flash(pt_sim_udma *udma, const char *path) {
  udma->flash = pt_sim_map_file(path, &udma->flash_bytes);
  if (udma->flash_bytes > FLASH_BYTES - IMAGE_OFFSET)
    pt_sim_fail("%s has %zu bytes; the flash has room for %d", path, udma->flash_bytes,
                FLASH_BYTES - IMAGE_OFFSET);
}

static void read_flash(const pt_sim_udma *udma, uint32_t offset, uint8_t *to, uint32_t size_bytes) {
  for (uint32_t i = 0; i < size_bytes; i++) {
    uint32_t index = offset + i - IMAGE_OFFSET;
    to[i] = index < udma->flash_bytes ? udma->flash[index] : 0xFF;
  }
}

static void check_copy(const pt_sim_chip *chip, const pt_sim_core *core, uint32_t external,
                       const pt_sim_span *span) {
  const pt_sim_udma *udma = &chip->udma;
  if (!(udma->clock_gates & HYPERBUS_CLOCK) ||
      bits(udma->registers[SECOND_DEVICE / 4], 0, 8) != FLASH_BASE >> 24)
    pt_sim_fault(chip, core, "a HyperBus copy starts before the interface is set up");
  if (udma->is_busy)
    pt_sim_fault(chip, core, "a HyperBus copy starts before the last one has ended");
  if (!span->size_bytes || span->size_bytes > LONGEST_COPY)
    pt_sim_fault(chip, core, "a HyperBus copy has %u bytes; 1 to %d are possible", span->size_bytes,
                 LONGEST_COPY);
  if (span->address - L2_BASE + (uint64_t)span->size_bytes > L2_BYTES)
    pt_sim_fault(chip, core, "stray HyperBus copy: %u bytes at 0x%08x are not in L2",
                 span->size_bytes, span->address);
  if (external % 2)
    pt_sim_fault(chip, core, "a HyperBus copy starts at the odd external address 0x%x", external);
  PT_SIM_REQUIRE(chip, core, !(span->address % 4) && !(span->size_bytes % 4),
                 "a HyperBus copy has %u bytes at 0x%08x; both must be multiples of 4",
                 span->size_bytes, span->address);
}

static void start_copy(pt_sim_chip *chip, const pt_sim_core *core, uint32_t channel) {
  pt_sim_udma *udma = &chip->udma;
  uint32_t external = udma->registers[EXTERNAL_ADDRESS / 4];
  uint32_t size_bytes = udma->registers[(channel + CHANNEL_SIZE) / 4];
  pt_sim_span span = {.address = udma->registers[(channel + CHANNEL_ADDRESS) / 4],
                      .size_bytes = size_bytes,
                      .row_bytes = size_bytes};
  check_copy(chip, core, external, &span);
  bool reads = channel == READ_CHANNEL, in_flash = reads && external >= FLASH_BASE;
  if ((uint64_t)external + size_bytes > (in_flash ? FLASH_BASE + FLASH_BYTES : RAM_BYTES))
    pt_sim_fault(chip, core, "stray HyperBus %s of %u bytes at external address 0x%x",
                 reads ? "read" : "write", size_bytes, external);
  pt_sim_transfer transfer = {.owner = OWNER_UDMA};
  if (reads)
    transfer.destination = span;
  else
    transfer.source = span;
  pt_sim_begin_transfer(chip, core, transfer);

  uint8_t *l2 = chip->l2.bytes + (span.address - L2_BASE);
  if (!udma->ram)
    udma->ram = memset(pt_sim_allocate(RAM_BYTES, 1), UNWRITTEN_BYTE, RAM_BYTES);
  if (in_flash)
    read_flash(udma, external - FLASH_BASE, l2, size_bytes);
  else
    memcpy(reads ? l2 : udma->ram + external, reads ? udma->ram + external : l2, size_bytes);
  udma->is_busy = true;
  udma->channel = channel;
  udma->ends_at = chip->now + SETUP_CYCLES + size_bytes;
  schedule(chip, ACTOR_UDMA, 1);
}

static void access_control(pt_sim_chip *chip, const pt_sim_core *core, uint32_t channel,
                           pt_sim_access *access) {
  if (access->is_write) {
    if (access->value & START)
      start_copy(chip, core, channel);
    return;
  }
  access->value = chip->udma.is_busy && chip->udma.channel == channel ? START : 0;
  pt_sim_notice_udma(chip);
}

bool pt_sim_access_udma(pt_sim_chip *chip, pt_sim_core *core, uint32_t offset,
                        pt_sim_access *access) {
  pt_sim_udma *udma = &chip->udma;
  uint32_t *place = &udma->clock_gates;
  if (offset != CLOCK_GATES) {
    offset -= HYPERBUS;
    if (offset >= sizeof udma->registers)
      return false;
    if (offset == READ_CHANNEL + CHANNEL_CONTROL || offset == WRITE_CHANNEL + CHANNEL_CONTROL) {
      access_control(chip, core, offset - CHANNEL_CONTROL, access);
      return true;
    }
    if (offset == EXTERNAL_ADDRESS && access->is_write && udma->is_busy)
      pt_sim_fault(chip, core, "the external address changes during a HyperBus copy");
    place = &udma->registers[offset / 4];
  }
  return access_plain(place, access);
}
