/* What the controller and the cluster tell each other. It lies at the start of L1, where the
 * cluster reaches it without waiting behind the DMA. */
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
  uint32_t main_stack_top, worker_stack_bytes;           /* first, for the entry code */
  pantile_status (*run)(const pantile_context *context); /* null while the cluster is idle */
  const pantile_context *context;
  pantile_status status;
  uint32_t requested, served; /* external copies, in this run */
  pt_gap8_request queue[QUEUE_LENGTH];
} pt_gap8_mailbox;

#define MAILBOX ((volatile pt_gap8_mailbox *)L1_BASE)
enum { STACKS_BASE = L1_BASE + (sizeof(pt_gap8_mailbox) + 15) / 16 * 16 };

#endif
