/* The state of the event unit, the two DMA engines, the SoC's control and the timers. */
#ifndef PT_SIM_DEVICES_H
#define PT_SIM_DEVICES_H

#include "memories.h"

#include <stddef.h>

enum { SOFTWARE_EVENT_COUNT = 8 };
enum { EVENT_DMA = 8, EVENT_BARRIER = 16, EVENT_MUTEX = 17, EVENT_DISPATCH = 18, EVENT_SOC = 27 };
/* The end of a HyperBus copy is both a SoC event and a line of the controller's own. */
enum { UDMA_READ_EVENT = 6, UDMA_WRITE_EVENT = 7 };
enum { EVENT_HYPERBUS_WRITTEN = 29, EVENT_HYPERBUS_READ = 30 };

enum { BARRIER_COUNT = 8, DISPATCH_DEPTH = 8 };
typedef struct {
  uint32_t members, arrived, woken;
} pt_sim_barrier;

typedef struct {
  pt_sim_barrier barriers[BARRIER_COUNT];
  struct {
    uint32_t word, team;
  } dispatched[DISPATCH_DEPTH];
  uint64_t words_dispatched;
  uint32_t team;
  bool mutex_is_taken;
} pt_sim_event_unit;

/* A command, or one burst of it: `local` is in L1. */
typedef struct {
  uint32_t local, bytes_left, row_bytes, row_bytes_left;
  uint8_t counter, core, cores_to_signal;
  bool uses_l2;
} pt_sim_dma_job;

enum { DMA_RING_SIZE = 16 };
typedef struct {
  pt_sim_dma_job jobs[DMA_RING_SIZE];
  unsigned first, count;
} pt_sim_dma_ring;

typedef struct {
  pt_sim_dma_ring waiting; /* in the cores' own queues */
  pt_sim_dma_ring commands, bursts;
  bool has_begun; /* the first of `commands` */
  uint64_t port_free_at[2];
} pt_sim_dma_direction;

/* A counter's commands whose end the program has not yet seen. */
typedef struct {
  uint32_t commands_1d, commands_2d, last_rows;
} pt_sim_dma_unseen;

typedef struct {
  pt_sim_dma_direction outward, inward;
  pt_sim_dma_unseen unseen[DMA_COUNTERS];
  uint32_t bytes_pending[DMA_COUNTERS];
  uint32_t allocated, busy; /* sets of counters */
  uint32_t scheduled;       /* a set of actors */
} pt_sim_dma;

typedef struct {
  uint32_t clock_gates, registers[0x48 / 4];
  uint32_t channel; /* offset of the busy channel's registers */
  uint64_t ends_at;
  bool is_busy;
  uint8_t *ram;
  const uint8_t *flash;
  size_t flash_bytes;
} pt_sim_udma;

/* A clock generator. */
typedef struct {
  uint32_t setting, loop, integrator;
} pt_sim_fll;

enum { SOC_FIFO_DEPTH = 8 };
typedef struct {
  uint64_t enabled_events;
  uint8_t fifo[SOC_FIFO_DEPTH];
  unsigned fifo_count;
  uint32_t power, pad_functions[4];
  pt_sim_fll soc_fll, cluster_fll;
  unsigned awaited_event; /* of the power-up's last step; 0 once the program has seen it */
  bool isolation_is_lifted;
} pt_sim_soc;

typedef struct {
  uint64_t elapsed, since;
  bool is_running;
} pt_sim_timer;

#endif
