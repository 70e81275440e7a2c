/* Events and sleep, and what is built on them: barriers, the dispatch queue and the mutex. */
#include "chip.h"

enum {
  MASK = 0x00,
  MASK_CLEAR = 0x04,
  MASK_SET = 0x08,
  INTERRUPT_MASK = 0x0C,
  INTERRUPT_MASK_CLEAR = 0x10,
  PENDING = 0x1C,
  PENDING_CLEAR = 0x28,
  WAIT = 0x38,
  WAIT_AND_CLEAR = 0x3C,
  DISPATCH = 0x80,
  DISPATCH_TEAM = 0x84,
  MUTEX = 0xC0,
  SOFTWARE_EVENTS = 0x100,
  BARRIERS = 0x200,
  BARRIER_BYTES = 0x20,
  BARRIER_MEMBERS = 0x00,
  BARRIER_WOKEN = 0x0C,
  BARRIER_ARRIVE = 0x14,
  BARRIER_WAIT = 0x1C,
};

/* From an event to the sleeper's next instruction, and the stall when the event came first. */
enum { WAKE_CYCLES = 7, NO_SLEEP_STALL = 8, ALL_CORES = 0xFF };

void pt_sim_sleep(pt_sim_chip *chip, pt_sim_core *core, pt_sim_core_state state) {
  core->state = state;
  core->sleeps_at = core->instruction;
  core->asleep_since = chip->now + 1;
}

void pt_sim_wake(pt_sim_chip *chip, pt_sim_core *core, unsigned latency) {
  core->state = CORE_RUNNING;
  charge(chip, core, core->sleeps_at, STALL_SLEEP, chip->now + latency - core->asleep_since);
  schedule(chip, core->id, latency);
}

/* The controller's line stays raised while SoC events are queued. */
static void clear_events(pt_sim_chip *chip, pt_sim_core *core, uint32_t events) {
  core->events &= ~events;
  if (core->id == CONTROLLER && chip->soc.fifo_count)
    core->events |= 1U << EVENT_SOC;
}

static void show_events(pt_sim_chip *chip, uint32_t events) {
  if (events & (1U << EVENT_HYPERBUS_READ | 1U << EVENT_HYPERBUS_WRITTEN))
    pt_sim_notice_udma(chip);
}

/* Whether a wait is over; if so, clears the events that it consumes. */
static bool consume_events(pt_sim_chip *chip, pt_sim_core *core, pt_sim_core_state wait) {
  uint32_t signalled = core->events & core->event_mask;
  if (!signalled)
    return false;
  /* On the chip any unmasked event ends any wait, which is never what was meant. */
  if (wait != CORE_AWAITS_EVENT && !(signalled & core->wanted_event))
    pt_sim_fault(chip, core, "events 0x%x end a wait for something else; mask them first",
                 signalled);
  show_events(chip, signalled);
  clear_events(chip, core, core->events_to_clear);
  return true;
}

void pt_sim_raise(pt_sim_chip *chip, unsigned event, uint32_t cores) {
  for (; cores; cores &= cores - 1) {
    pt_sim_core *core = &chip->cores[__builtin_ctz(cores)];
    core->events |= 1U << event;
    bool awaits = core->state >= CORE_AWAITS_EVENT && core->state <= CORE_AWAITS_MUTEX;
    if (awaits && consume_events(chip, core, core->state))
      pt_sim_wake(chip, core, WAKE_CYCLES);
  }
}

bool pt_sim_raise_software_event(pt_sim_chip *chip, unsigned event, const pt_sim_access *access) {
  if (access->is_write)
    pt_sim_raise(chip, event, access->value ? access->value & ALL_CORES : ALL_CORES);
  return access->is_write;
}

static void await(pt_sim_chip *chip, pt_sim_core *core, pt_sim_access *access,
                  pt_sim_core_state state, uint32_t events_to_clear) {
  core->events_to_clear = events_to_clear;
  if (!consume_events(chip, core, state)) {
    pt_sim_sleep(chip, core, state);
    return;
  }
  access->value = core->events & core->event_mask;
  access->stall += NO_SLEEP_STALL;
  charge(chip, core, core->instruction, STALL_SLEEP, NO_SLEEP_STALL);
}

/* Completes the load of a sleeping core. */
static void hand_over(pt_sim_chip *chip, pt_sim_core *core, uint32_t value, unsigned event) {
  core->x[core->sleeps_at->rd] = value;
  pt_sim_raise(chip, event, 1U << core->id);
}

static bool take_dispatched(pt_sim_event_unit *unit, pt_sim_core *core, uint32_t *word) {
  while (core->words_dispatched < unit->words_dispatched) {
    uint64_t index = core->words_dispatched++;
    bool is_overwritten = unit->words_dispatched - index > DISPATCH_DEPTH;
    if (!is_overwritten && bits(unit->dispatched[index % DISPATCH_DEPTH].team, core->id, 1)) {
      *word = unit->dispatched[index % DISPATCH_DEPTH].word;
      return true;
    }
  }
  return false;
}

static void access_dispatch(pt_sim_chip *chip, pt_sim_core *core, pt_sim_access *access) {
  pt_sim_event_unit *unit = &chip->event_unit;
  if (!access->is_write) {
    core->wanted_event = 1U << EVENT_DISPATCH;
    if (!take_dispatched(unit, core, &access->value))
      await(chip, core, access, CORE_AWAITS_DISPATCH, core->wanted_event);
    return;
  }
  unsigned slot = unit->words_dispatched++ % DISPATCH_DEPTH;
  unit->dispatched[slot].word = access->value;
  unit->dispatched[slot].team = unit->team;
  for (pt_sim_core *member = chip->cores; member < chip->cores + CLUSTER_CORES; member++) {
    uint32_t word;
    if (member->state == CORE_AWAITS_DISPATCH && take_dispatched(unit, member, &word))
      hand_over(chip, member, word, EVENT_DISPATCH);
  }
}

static void access_mutex(pt_sim_chip *chip, pt_sim_core *core, pt_sim_access *access) {
  if (!access->is_write) {
    core->wanted_event = 1U << EVENT_MUTEX;
    if (chip->event_unit.mutex_is_taken)
      await(chip, core, access, CORE_AWAITS_MUTEX, core->wanted_event);
    chip->event_unit.mutex_is_taken = true;
    return;
  }
  for (pt_sim_core *waiter = chip->cores; waiter < chip->cores + CLUSTER_CORES; waiter++) {
    if (waiter->state == CORE_AWAITS_MUTEX) {
      hand_over(chip, waiter, access->value, EVENT_MUTEX);
      return;
    }
  }
  chip->event_unit.mutex_is_taken = false;
}

static bool access_barrier(pt_sim_chip *chip, pt_sim_core *core, uint32_t offset,
                           pt_sim_access *access) {
  pt_sim_barrier *barrier = &chip->event_unit.barriers[offset / BARRIER_BYTES];
  offset %= BARRIER_BYTES;
  if (offset == BARRIER_MEMBERS || offset == BARRIER_WOKEN) {
    uint32_t *cores = offset == BARRIER_MEMBERS ? &barrier->members : &barrier->woken;
    if (access->is_write)
      *cores = access->value & ALL_CORES;
    access->value = *cores;
    return true;
  }
  if (offset != BARRIER_ARRIVE && (offset != BARRIER_WAIT || access->is_write))
    return false;
  barrier->arrived |= 1U << core->id;
  if (barrier->arrived == barrier->members) {
    barrier->arrived = 0;
    pt_sim_raise(chip, EVENT_BARRIER, barrier->woken ? barrier->woken : ALL_CORES);
  }
  if (offset == BARRIER_WAIT) {
    core->wanted_event = 1U << EVENT_BARRIER;
    await(chip, core, access, CORE_AWAITS_BARRIER, core->event_mask);
  }
  return true;
}

static bool read_own(pt_sim_chip *chip, pt_sim_core *core, uint32_t offset, pt_sim_access *access) {
  if (offset == WAIT || offset == WAIT_AND_CLEAR)
    await(chip, core, access, CORE_AWAITS_EVENT, offset == WAIT ? 0 : core->event_mask);
  else if (offset == MASK || offset == PENDING)
    access->value = offset == MASK ? core->event_mask : core->events;
  else
    return false;
  if (offset == PENDING)
    show_events(chip, core->events);
  return true;
}

static bool write_own(pt_sim_chip *chip, pt_sim_core *core, uint32_t offset, uint32_t value) {
  switch (offset) {
  case MASK:
    core->event_mask = value;
    return true;
  case MASK_CLEAR:
    core->event_mask &= ~value;
    return true;
  case MASK_SET:
    core->event_mask |= value;
    return true;
  case PENDING_CLEAR:
    clear_events(chip, core, value);
    return true;
  default: /* Interrupts are not modelled, so they can only be turned off. */
    return offset == INTERRUPT_MASK_CLEAR || (offset == INTERRUPT_MASK && !value);
  }
}

bool pt_sim_access_event_unit(pt_sim_chip *chip, pt_sim_core *core, uint32_t offset,
                              pt_sim_access *access) {
  if (offset <= WAIT_AND_CLEAR)
    return access->is_write ? write_own(chip, core, offset, access->value)
                            : read_own(chip, core, offset, access);
  if (core->id == CONTROLLER)
    return false;
  if (offset - BARRIERS < BARRIER_COUNT * BARRIER_BYTES)
    return access_barrier(chip, core, offset - BARRIERS, access);
  if (offset - SOFTWARE_EVENTS < SOFTWARE_EVENT_COUNT * 4)
    return pt_sim_raise_software_event(chip, (offset - SOFTWARE_EVENTS) / 4, access);
  if (offset == DISPATCH)
    access_dispatch(chip, core, access);
  else if (offset == MUTEX)
    access_mutex(chip, core, access);
  else if (offset == DISPATCH_TEAM && access->is_write)
    chip->event_unit.team = access->value;
  else
    return false;
  return true;
}
