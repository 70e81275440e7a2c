/* How far an output may overlap an input that its group reads for the last time. No strip may write
 * what it or a later one reads:
 *
 *   downwards    input           |. . . . 4 5 6 7|      rows 0 to 3 are used up,
 *                output    |0 1 2 3 4|                  so the output may grow into them
 *                          <below>
 *
 * A single layer can also run from its last row up, with its output `above` the input. Which of
 * the two it does is left to the allocator. */
#include "plan/chains/strips.h"
#include "support/arithmetic.h"

/* All that a strip reads of `storage`; inverted if that is nothing. */
static pt_interval bytes_read(const pt_plan *draft, const pt_strip *strip,
                              const pt_storage *storage) {
  const pt_layer *layer = &draft->layers.items[strip->layer];
  pt_interval all = {INT32_MAX, 0};
  for (int i = 1; i < layer->kernel->operands.count; i++) {
    if (layer->places[i].home.storage != storage)
      continue;
    pt_interval bytes = pt_strip_bytes(layer, i, strip->begin, strip->end);
    all = (pt_interval){pt_min64(all.begin, bytes.begin), pt_max64(all.end, bytes.end)};
  }
  return all;
}

void pt_try_overlap(const pt_plan *draft, pt_strip_schedule *schedule, const pt_storage *input) {
  const pt_layer *last = &draft->layers.items[schedule->last];
  const pt_storage *output = last->places[0].home.storage;
  int64_t below = 0, above = 0, lowest_read = INT32_MAX;
  for (int i = schedule->strips.count - 1; i >= 0; i--) {
    const pt_strip *strip = &schedule->strips.items[i];
    pt_interval read = bytes_read(draft, strip, input);
    lowest_read = pt_min64(lowest_read, read.begin);
    if (strip->layer != schedule->last)
      continue;
    pt_interval written = pt_strip_bytes(last, 0, strip->begin, strip->end);
    below = pt_max64(below, written.end - lowest_read);
    above = pt_max64(above, read.end - written.begin);
  }
  below = pt_round_up64(below, draft->alignment);
  above = pt_round_up64(above, draft->alignment);
  int64_t span = pt_max64(output->bytes, below + input->bytes);
  if (schedule->first == schedule->last)
    span = pt_max64(span, above + output->bytes);
  else
    above = input->bytes;
  int64_t saved = input->bytes + output->bytes - span;
  if (saved > schedule->saved_bytes) {
    schedule->overlapped = input;
    schedule->below = below;
    schedule->above = above;
    schedule->saved_bytes = saved;
  }
}
