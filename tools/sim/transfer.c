/* Which bytes belong to a DMA transfer. They stay marked until the program has seen the transfer
 * end, so a missing wait is caught even when the timing happens to be kind. Nobody can look at
 * them meanwhile, which lets the engines copy everything at the start. */
#include "chip.h"

#include <stdlib.h>
#include <string.h>

static void check_span(pt_sim_chip *chip, const pt_sim_core *core, const pt_sim_span *span,
                       bool is_write) {
  for (uint32_t done = 0; done < span->size_bytes; done += span->row_bytes)
    pt_sim_bytes(chip, core, row_address(span, done), row_length(span, done), is_write);
}

/* A byte is never both a source and a destination, so one mark can replace another. */
static void mark_span(pt_sim_chip *chip, const pt_sim_span *span, uint8_t mark) {
  for (uint32_t done = 0; done < span->size_bytes; done += span->row_bytes) {
    uint32_t address = row_address(span, done), length = row_length(span, done);
    pt_sim_memory *memory = pt_sim_memory_at(chip, address, length);
    memset(memory->marks + (address - memory->base), mark, length);
  }
}

void pt_sim_begin_transfer(pt_sim_chip *chip, const pt_sim_core *core, pt_sim_transfer transfer) {
  check_span(chip, core, &transfer.source, false);
  mark_span(chip, &transfer.source, MARK_SOURCE);
  check_span(chip, core, &transfer.destination, true);
  mark_span(chip, &transfer.destination, MARK_DESTINATION);
  if (chip->transfer_count == chip->transfer_capacity) {
    chip->transfer_capacity = 2 * chip->transfer_capacity + 16;
    pt_sim_transfer *grown = realloc(chip->transfers, chip->transfer_capacity * sizeof transfer);
    if (!grown)
      pt_sim_fail("out of memory");
    chip->transfers = grown;
  }
  chip->transfers[chip->transfer_count++] = transfer;
  chip->transfer_owners |= transfer.owner;
}

void pt_sim_end_transfers(pt_sim_chip *chip, uint32_t owners) {
  if (!(chip->transfer_owners & owners))
    return;
  chip->transfer_owners &= ~owners;
  size_t kept = 0;
  for (size_t i = 0; i < chip->transfer_count; i++) {
    const pt_sim_transfer *transfer = &chip->transfers[i];
    if (transfer->owner & owners) {
      mark_span(chip, &transfer->source, 0);
      mark_span(chip, &transfer->destination, 0);
    } else {
      chip->transfers[kept++] = *transfer;
    }
  }
  chip->transfer_count = kept;
  /* Transfers may share source bytes. */
  for (size_t i = 0; i < kept; i++)
    mark_span(chip, &chip->transfers[i].source, MARK_SOURCE);
}
