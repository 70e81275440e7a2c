/* What lies outside the cluster: power, clocks, SoC events, character output and the exit. */
#include "chip.h"

#include <string.h>

enum {
  SOC_FLL = 0x1A100000,
  CLUSTER_FLL = 0x1A100010,
  ISOLATION = 0x1A10400C,
  POWER = 0x1A104070,
  EXIT_STATUS = 0x1A1040A0,
  PAD_FUNCTIONS = 0x1A104140,
  HIGH_EVENT_MASK = 0x1A106004,
  LOW_EVENT_MASK = 0x1A106008,
  CHARACTER_OUTPUT = 0x1A110000,
  CHARACTER_OUTPUT_BYTES = 0x2000,
  CONTROLLER_EVENTS = 0x1B200E00,
  EVENT_FIFO = 0x1B200F00,
};
enum {
  SOFTWARE_CONTROL = 1 << 0 | 1 << 9,
  POWER_ON = 1 << 3,
  CLOCK_GATED = 1 << 10,
  RESET = 1 << 13
};
enum { POWER_EVENT = 31, CLOCK_EVENT = 35 };
enum { FLL_SETTING = 4, FLL_LOOP = 8, FLL_INTEGRATOR = 12, FLL_BYTES = 16 };
#define CLOSED_LOOP 0x80000000U
#define CLOCK_AFTER_BOOT 0xC54C05F5U
/* The mode, the divider and the multiplier. The other fields only matter until the loop locks. */
#define FREQUENCY_FIELDS 0xBC00FFFFU

/* The boot code locks only the SoC's clock. */
void pt_sim_boot_soc(pt_sim_soc *soc) {
  soc->soc_fll.setting = CLOCK_AFTER_BOOT;
  soc->cluster_fll.setting = CLOCK_AFTER_BOOT & ~CLOSED_LOOP;
}

/* The loop locks at once. */
static bool access_fll(const pt_sim_chip *chip, const pt_sim_core *core, pt_sim_fll *fll,
                       pt_sim_access *access) {
  switch (access->address % FLL_BYTES) {
  case FLL_SETTING:
    if (access->is_write && (access->value ^ CLOCK_AFTER_BOOT) & FREQUENCY_FIELDS)
      pt_sim_fault(chip, core, "only the frequency of the clock setting 0x%08x is modelled",
                   CLOCK_AFTER_BOOT);
    return access_plain(&fll->setting, access);
  case FLL_LOOP:
    return access_plain(&fll->loop, access);
  case FLL_INTEGRATOR:
    return access_plain(&fll->integrator, access);
  default: /* the multiplier that it has reached */
    access->value = bits(fll->setting, 0, 16);
    return !access->is_write;
  }
}

void pt_sim_raise_soc_event(pt_sim_chip *chip, unsigned event) {
  pt_sim_soc *soc = &chip->soc;
  if (!(soc->enabled_events >> event & 1) || soc->fifo_count == SOC_FIFO_DEPTH)
    return;
  soc->fifo[soc->fifo_count++] = event;
  pt_sim_raise(chip, EVENT_SOC, 1U << CONTROLLER);
}

static uint32_t pop_event(pt_sim_chip *chip) {
  pt_sim_soc *soc = &chip->soc;
  if (!soc->fifo_count)
    return 0;
  unsigned event = soc->fifo[0];
  memmove(soc->fifo, soc->fifo + 1, --soc->fifo_count);
  if (event == soc->awaited_event)
    soc->awaited_event = 0;
  if (event == UDMA_READ_EVENT || event == UDMA_WRITE_EVENT)
    pt_sim_notice_udma(chip);
  return 1U << 31 | event;
}

static void require_settled(const pt_sim_chip *chip, const pt_sim_core *core) {
  PT_SIM_REQUIRE(chip, core, !chip->soc.awaited_event,
                 "the cluster's power-up goes on without waiting for SoC event %u",
                 chip->soc.awaited_event);
}

void pt_sim_require_cluster(const pt_sim_chip *chip, const pt_sim_core *core) {
  if ((chip->soc.power & (POWER_ON | CLOCK_GATED | RESET)) != POWER_ON ||
      !chip->soc.isolation_is_lifted)
    pt_sim_fault(chip, core, "the cluster is used before it is powered, connected and clocked");
  require_settled(chip, core);
}

static void write_power(pt_sim_chip *chip, const pt_sim_core *core, uint32_t value) {
  pt_sim_soc *soc = &chip->soc;
  uint32_t changed = (soc->power ^ value) & (POWER_ON | CLOCK_GATED);
  require_settled(chip, core);
  PT_SIM_REQUIRE(chip, core, !changed || (soc->power & SOFTWARE_CONTROL) == SOFTWARE_CONTROL,
                 "the cluster's power or clock is switched before software controls them");
  PT_SIM_REQUIRE(chip, core, !(changed & POWER_ON) || (soc->power & value & CLOCK_GATED),
                 "the cluster's power is switched while its clock runs");
  soc->power = value;
  if (changed) {
    soc->awaited_event = changed & POWER_ON ? POWER_EVENT : CLOCK_EVENT;
    pt_sim_raise_soc_event(chip, soc->awaited_event);
  }
}

static void write_mask(pt_sim_soc *soc, unsigned first_event, uint32_t masked) {
  soc->enabled_events &= ~((uint64_t)UINT32_MAX << first_event);
  soc->enabled_events |= (uint64_t)~masked << first_event;
}

/* A process has only eight bits of status, and a failure must not become 0 in them. */
static int process_status(uint32_t status) {
  return status != 0 && (uint8_t)status == 0 ? 1 : (uint8_t)status;
}

static bool write_register(pt_sim_chip *chip, const pt_sim_core *core, uint32_t address,
                           uint32_t value) {
  if (address - CHARACTER_OUTPUT < CHARACTER_OUTPUT_BYTES) {
    putchar((uint8_t)value);
  } else if (address - CONTROLLER_EVENTS < SOFTWARE_EVENT_COUNT * 4) {
    pt_sim_raise(chip, (address - CONTROLLER_EVENTS) / 4, 1U << CONTROLLER);
  } else if (address == ISOLATION) {
    require_settled(chip, core);
    PT_SIM_REQUIRE(chip, core, value || (chip->soc.power & POWER_ON),
                   "the cluster's isolation is lifted before it has power");
    chip->soc.isolation_is_lifted = !value;
  } else if (address == POWER) {
    write_power(chip, core, value);
  } else if (address == HIGH_EVENT_MASK || address == LOW_EVENT_MASK) {
    write_mask(&chip->soc, address == HIGH_EVENT_MASK ? 32 : 0, value);
  } else if (address == EXIT_STATUS && value >> 31) {
    pt_sim_exit(chip, process_status(bits(value, 0, 31)));
  } else {
    return false;
  }
  return true;
}

bool pt_sim_access_soc(pt_sim_chip *chip, pt_sim_core *core, pt_sim_access *access) {
  if (access->address - PAD_FUNCTIONS < sizeof chip->soc.pad_functions)
    return access_plain(&chip->soc.pad_functions[(access->address - PAD_FUNCTIONS) / 4], access);
  if (access->address - SOC_FLL < FLL_BYTES)
    return access_fll(chip, core, &chip->soc.soc_fll, access);
  if (access->address - CLUSTER_FLL < FLL_BYTES)
    return access_fll(chip, core, &chip->soc.cluster_fll, access);
  if (access->is_write)
    return write_register(chip, core, access->address, access->value);
  switch (access->address) {
  case POWER:
    access->value = chip->soc.power;
    return true;
  case HIGH_EVENT_MASK:
    access->value = ~(uint32_t)(chip->soc.enabled_events >> 32);
    return true;
  case LOW_EVENT_MASK:
    access->value = ~(uint32_t)chip->soc.enabled_events;
    return true;
  case EVENT_FIFO:
    access->value = pop_event(chip);
    return true;
  default:
    return false;
  }
}
