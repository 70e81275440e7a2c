#include "plan/ring.h"

#include "support/arithmetic.h"

enum {
  START_CYCLES = 1500, /* the table, the input, and code that is not cached yet */
  STEP_CYCLES = 100,
  /* A port may split a longer copy, in code that is not cached. */
  LONGEST_COPY_BYTES = 30 << 10,
};

int64_t pt_least_ring_bytes(const pt_packets *packets) {
  const pt_packet *list = packets->list.items;
  int64_t bytes = list[0].bytes;
  for (int i = 1; i < packets->list.count; i++)
    bytes = pt_max64(bytes, list[i - 1].bytes + list[i].bytes);
  return bytes;
}

/* A packet never wraps. If the next fits neither after it nor before it, it moves up to the end. */
static void place_packets(const pt_packets *packets, pt_step *steps, int64_t ring_bytes) {
  const pt_packet *list = packets->list.items;
  for (int i = 1; i < packets->list.count; i++) {
    pt_step *before = &steps[i - 1];
    if (before->place + list[i - 1].bytes + list[i].bytes <= ring_bytes)
      steps[i].place = before->place + list[i - 1].bytes;
    else if (before->place < list[i].bytes)
      before->place = ring_bytes - list[i - 1].bytes;
  }
}

static bool has_room(const pt_packet *packets, const pt_step *steps, int in_use, int next) {
  for (int i = in_use; i < next; i++)
    if (steps[i].place < steps[next].place + packets[next].bytes &&
        steps[next].place < steps[i].place + packets[i].bytes)
      return false;
  return true;
}

/* Lengthens a step's copy towards the stream's byte `wanted`, for as long as it is in one piece and
 * overwrites nothing that is still to be used. `*next` is the first packet not wholly fetched. */
static void fetch(const pt_packets *packets, pt_step *steps, int index, int64_t wanted, int *next) {
  const pt_packet *list = packets->list.items;
  pt_step *step = &steps[index];
  for (; *next < packets->list.count && has_room(list, steps, index, *next); ++*next) {
    const pt_packet *packet = &list[*next];
    int64_t to = steps[*next].place + step->fetched_from - packet->offset;
    if (step->fetched_bytes > 0 && to != step->fetched_to)
      return;
    step->fetched_to = to;
    step->fetched_bytes = pt_min64(wanted, packet->offset + packet->bytes) - step->fetched_from;
    if (wanted < packet->offset + packet->bytes)
      return;
  }
}

/* Each step awaits the copy of the one before. So a copy takes what the next step needs, and beyond
 * that what will have arrived by then: long steps fetch ahead for the short ones. */
pt_step *pt_schedule_ring(const pt_plan *plan, const pt_packets *packets, int64_t ring_bytes) {
  const pt_packet *list = packets->list.items;
  int count = packets->list.count, rate = plan->machine->target.l1_copy.bytes_per_cycle;
  pt_step *steps = PT_NEW_ARRAY(plan->graph->ctx, pt_step, count);
  place_packets(packets, steps, ring_bytes);
  int64_t fetched = list[0].bytes;
  for (int i = 0, next = 1; i + 1 < count; fetched += steps[i++].fetched_bytes) {
    int64_t hidden =
        pt_min64(pt_round_up64(list[i].cycles * rate, PT_ALIGNMENT), LONGEST_COPY_BYTES);
    steps[i].fetched_from = fetched;
    fetch(packets, steps, i, pt_max64(fetched + hidden, list[i + 1].offset + list[i + 1].bytes),
          &next);
  }
  return steps;
}

int64_t pt_ring_cycles(const pt_machine *machine, const pt_packets *packets, const pt_step *steps,
                       int64_t *by_layer) {
  const pt_copy_cost *cost = &machine->target.l1_copy;
  int64_t working = START_CYCLES, blocked = START_CYCLES, cycles = 0;
  for (int i = 0; i < packets->list.count; i++) {
    const pt_packet *packet = &packets->list.items[i];
    int64_t copy = steps[i].fetched_bytes / pt_max64(cost->bytes_per_cycle, 1);
    working += STEP_CYCLES +
               (machine->blocking_dma ? packet->cycles + copy : pt_max64(packet->cycles, copy));
    /* The code after the pipeline is not cached, and waits behind all of its copies. */
    blocked += cost->blocking_bytes_per_cycle ? packet->bytes / cost->blocking_bytes_per_cycle : 0;
    by_layer[packet->layer] += pt_max64(working, blocked) - cycles;
    cycles = pt_max64(working, blocked);
  }
  return cycles;
}
