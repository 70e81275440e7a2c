/* What the controller and the cluster tell each other, and the port's own state. It lies at the
 * start of L1, where the cluster reaches it without waiting behind the DMA. */
#ifndef PT_GAP8_MAILBOX_H
#define PT_GAP8_MAILBOX_H

#include "gap8_registers.h"

#include <pantile/model.h>

/* On the HyperBus the RAM starts at 0. */
enum { FLASH_BASE = 1 << 24, QUEUE_LENGTH = 4 };

typedef struct {
  uint32_t is_write;
  uint8_t *l2;
  uint32_t external, row_bytes, rows, stride;
} pt_gap8_request;

typedef struct {
  uint32_t main_stack_top; /* these two first, for the entry code */
  uint16_t worker_stack_bytes;
  uint16_t dma_counters; /* those that the open batch holds */
  uint32_t dma_commands; /* how many it has started and not awaited */
  pantile_status (*run)(const pantile_context *context); /* null while the cluster is idle */
  const pantile_context *context;
  pantile_status status;
  uint32_t requested, served; /* external copies, in this run */
  pt_gap8_request queue[QUEUE_LENGTH];
} pt_gap8_mailbox;

#define MAILBOX ((volatile pt_gap8_mailbox *)L1_BASE)
enum { STACKS_BASE = L1_BASE + 128 };
_Static_assert(sizeof(pt_gap8_mailbox) <= STACKS_BASE - L1_BASE, "the mailbox outgrows its room");

#endif
