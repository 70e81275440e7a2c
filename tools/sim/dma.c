/* The cluster's DMA. A command is cut into bursts, one a cycle, and each direction has two ports
 * that move a burst to or from L1 a word at a time, competing with the cores for the banks. */
#include "dma_command.h"

#include <assert.h>
#include <inttypes.h>
#include <string.h>

enum { COMMAND_REGISTER = 0, STATUS_REGISTER = 4 };
enum {
  BURST_BYTES = 256,
  INWARD_BURSTS = 8,
  OUTWARD_BURSTS = 1,
  WAITING_PER_CORE = 2,
  WAITING_PER_DIRECTION = 8,
};

static uint32_t smaller(uint32_t a, uint32_t b) { return a < b ? a : b; }
static pt_sim_dma_job *front(pt_sim_dma_ring *ring) { return &ring->jobs[ring->first]; }

static void push(pt_sim_dma_ring *ring, pt_sim_dma_job job) {
  ring->jobs[(ring->first + ring->count++) % DMA_RING_SIZE] = job;
}

static void pop(pt_sim_dma_ring *ring) {
  ring->first = (ring->first + 1) % DMA_RING_SIZE;
  ring->count--;
}

static void finish_burst(pt_sim_chip *chip, const pt_sim_dma_job *burst) {
  pt_sim_dma *dma = &chip->dma;
  dma->bytes_pending[burst->counter] -= burst->row_bytes;
  if (dma->bytes_pending[burst->counter])
    return;
  dma->busy &= ~(1U << burst->counter);
  pt_sim_raise(chip, EVENT_DMA, burst->cores_to_signal);
}

static void move_words(pt_sim_chip *chip, pt_sim_dma_direction *direction) {
  for (unsigned port = 0; port < 2 && direction->bursts.count; port++) {
    if (direction->port_free_at[port] > chip->now)
      continue;
    pt_sim_dma_job *burst = front(&direction->bursts);
    uint32_t size_bytes = smaller(4 - burst->local % 4, burst->bytes_left);
    direction->port_free_at[port] = chip->now + book_bank(chip, burst->local) + 1;
    burst->local += size_bytes;
    burst->bytes_left -= size_bytes;
    if (burst->bytes_left)
      continue;
    if (direction == &chip->dma.outward && burst->uses_l2)
      pt_sim_book_l2(chip, true, burst->row_bytes);
    finish_burst(chip, burst);
    pop(&direction->bursts);
  }
}

static void start_burst(pt_sim_chip *chip, pt_sim_dma_direction *direction) {
  pt_sim_dma_job *command = front(&direction->commands), burst = *command;
  uint32_t size_bytes = smaller(smaller(command->row_bytes_left, command->bytes_left), BURST_BYTES);
  burst.bytes_left = size_bytes;
  burst.row_bytes = size_bytes;
  push(&direction->bursts, burst);
  if (direction == &chip->dma.inward && burst.uses_l2)
    pt_sim_book_l2(chip, true, size_bytes);
  command->local += size_bytes;
  command->bytes_left -= size_bytes;
  command->row_bytes_left -= size_bytes;
  if (!command->row_bytes_left)
    command->row_bytes_left = command->row_bytes;
  if (!command->bytes_left) {
    pop(&direction->commands);
    direction->has_begun = false;
  }
}

static bool can_queue(const pt_sim_dma_direction *direction) {
  unsigned begun = direction->has_begun ? 1 : 0;
  return direction->waiting.count && direction->commands.count - begun < WAITING_PER_DIRECTION;
}

static bool can_go_on(const pt_sim_dma_direction *direction, unsigned most_bursts) {
  return direction->has_begun ? direction->bursts.count < most_bursts : direction->commands.count;
}

static void schedule_stage(pt_sim_chip *chip, unsigned actor, bool has_work) {
  if (!has_work || bits(chip->dma.scheduled, actor, 1))
    return;
  chip->dma.scheduled |= 1U << actor;
  schedule(chip, actor, 1);
}

static void schedule_stages(pt_sim_chip *chip) {
  const pt_sim_dma_direction *inward = &chip->dma.inward, *outward = &chip->dma.outward;
  schedule_stage(chip, DMA_QUEUE, can_queue(inward) || can_queue(outward));
  schedule_stage(chip, DMA_INWARD, can_go_on(inward, INWARD_BURSTS));
  schedule_stage(chip, DMA_OUTWARD, can_go_on(outward, OUTWARD_BURSTS));
  schedule_stage(chip, DMA_PORTS, inward->bursts.count || outward->bursts.count);
}

static void accept_word(pt_sim_chip *chip, pt_sim_core *core, uint32_t word);

static void queue_command(pt_sim_chip *chip, pt_sim_dma_direction *direction) {
  pt_sim_core *core = &chip->cores[front(&direction->waiting)->core];
  push(&direction->commands, *front(&direction->waiting));
  pop(&direction->waiting);
  core->dma_commands_waiting--;
  if (core->state == CORE_AWAITS_QUEUE) {
    accept_word(chip, core, core->stalled_dma_word);
    pt_sim_wake(chip, core, 1);
  }
}

static void advance(pt_sim_chip *chip, pt_sim_dma_direction *direction, unsigned most_bursts) {
  direction->has_begun = true;
  if (direction->bursts.count < most_bursts)
    start_burst(chip, direction);
}

void pt_sim_step_dma(pt_sim_chip *chip, unsigned actor) {
  pt_sim_dma *dma = &chip->dma;
  dma->scheduled &= ~(1U << actor);
  if (actor == DMA_PORTS) {
    move_words(chip, &dma->inward);
    move_words(chip, &dma->outward);
  } else if (actor == DMA_QUEUE) {
    queue_command(chip, can_queue(&dma->inward) ? &dma->inward : &dma->outward);
  } else if (actor == DMA_INWARD) {
    advance(chip, &dma->inward, INWARD_BURSTS);
  } else {
    advance(chip, &dma->outward, OUTWARD_BURSTS);
  }
  schedule_stages(chip);
}

static pt_sim_dma_command decode_command(const pt_sim_core *core) {
  const uint32_t *words = core->dma_words;
  bool is_2d = words[0] & DMA_2D;
  return (pt_sim_dma_command){.flags = words[0],
                              .l1_address = words[1],
                              .far_address = words[2],
                              .size_bytes = bits(words[0], 0, 16),
                              .row_bytes = bits(words[is_2d ? 3 : 0], 0, 16),
                              .stride = is_2d ? bits(words[3], 16, 16) : 0,
                              .counter = core->dma_counter};
}

static void copy(pt_sim_chip *chip, const pt_sim_span *far, uint32_t local, bool to_l1) {
  for (uint32_t done = 0; done < far->size_bytes; done += far->row_bytes) {
    uint32_t address = row_address(far, done), length = row_length(far, done);
    pt_sim_memory *memory = pt_sim_memory_at(chip, address, length);
    uint8_t *there = memory->bytes + (address - memory->base);
    uint8_t *here = chip->l1.bytes + (local - L1_BASE) + done;
    memcpy(to_l1 ? here : there, to_l1 ? there : here, length);
  }
}

static void submit(pt_sim_chip *chip, pt_sim_core *core) {
  pt_sim_dma_command command = decode_command(core);
  if (chip->dma_trace)
    fprintf(chip->dma_trace, "%" PRIu64 " copy %u %u %u\n", chip->now, command.counter,
            command.size_bytes, rows_of(&command));
  pt_sim_admit_dma_command(chip, core, &command);
  assert(command.row_bytes);
  pt_sim_dma *dma = &chip->dma;
  uint32_t size_bytes = command.size_bytes, owner = 1U << command.counter;
  bool to_l1 = command.flags & DMA_TO_L1;
  pt_sim_span near = {
      .address = command.l1_address, .size_bytes = size_bytes, .row_bytes = size_bytes};
  pt_sim_span far = near;
  far.address = command.far_address;
  if (command.flags & DMA_2D) {
    far.row_bytes = bits(command.row_bytes, 0, 15);
    far.stride = bits(command.stride, 0, 15);
  }
  pt_sim_begin_transfer(chip, core,
                        (pt_sim_transfer){.source = to_l1 ? far : near,
                                          .destination = to_l1 ? near : far,
                                          .owner = owner});
  copy(chip, &far, near.address, to_l1);

  uint8_t listeners = command.flags & DMA_SIGNALS_ALL ? 0xFF : 1U << core->id;
  push(to_l1 ? &dma->inward.waiting : &dma->outward.waiting,
       (pt_sim_dma_job){.local = near.address,
                        .bytes_left = size_bytes,
                        .row_bytes = far.row_bytes,
                        .row_bytes_left = far.row_bytes,
                        .counter = core->dma_counter,
                        .cores_to_signal = command.flags & DMA_RAISES_EVENT ? listeners : 0,
                        .core = core->id,
                        .uses_l2 = far.address >= L2_BASE});
  core->dma_commands_waiting++;
  dma->bytes_pending[core->dma_counter] += size_bytes;
  dma->busy |= owner;
  schedule_stages(chip);
}

static void accept_word(pt_sim_chip *chip, pt_sim_core *core, uint32_t word) {
  core->dma_words[core->dma_word_count++] = word;
  if (core->dma_word_count == (core->dma_words[0] & DMA_2D ? 4 : 3)) {
    core->dma_word_count = 0;
    submit(chip, core);
  }
}

static void write_command(pt_sim_chip *chip, pt_sim_core *core, uint32_t word) {
  core->stalled_dma_word = word;
  if (core->dma_commands_waiting == WAITING_PER_CORE)
    pt_sim_sleep(chip, core, CORE_AWAITS_QUEUE);
  else
    accept_word(chip, core, word);
}

/* False if all are taken. */
static bool allocate_counter(pt_sim_dma *dma, pt_sim_core *core, uint32_t *counter) {
  unsigned lowest_free = __builtin_ctz(~dma->allocated);
  if (lowest_free == DMA_COUNTERS)
    return false;
  dma->allocated |= 1U << lowest_free;
  core->dma_counter = lowest_free;
  *counter = lowest_free;
  return true;
}

static void free_counters(pt_sim_chip *chip, const pt_sim_core *core, uint32_t counters) {
  if (counters & ~chip->dma.allocated)
    pt_sim_fault(chip, core, "DMA counters 0x%x are freed but not allocated", counters);
  if (counters & chip->dma.busy)
    pt_sim_fault(chip, core, "DMA counters 0x%x are freed before their transfers end", counters);
  chip->dma.allocated &= ~counters;
  for (; chip->dma_trace && counters; counters &= counters - 1)
    fprintf(chip->dma_trace, "%" PRIu64 " free %d\n", chip->now, __builtin_ctz(counters));
  for (pt_sim_core *waiter = chip->cores; waiter < chip->cores + CLUSTER_CORES; waiter++)
    if (waiter->state == CORE_AWAITS_COUNTER &&
        allocate_counter(&chip->dma, waiter, &waiter->x[waiter->sleeps_at->rd]))
      pt_sim_wake(chip, waiter, 1);
}

bool pt_sim_access_dma(pt_sim_chip *chip, pt_sim_core *core, uint32_t offset,
                       pt_sim_access *access) {
  if (offset == COMMAND_REGISTER && access->is_write) {
    write_command(chip, core, access->value);
  } else if (offset == COMMAND_REGISTER) {
    if (!allocate_counter(&chip->dma, core, &access->value))
      pt_sim_sleep(chip, core, CORE_AWAITS_COUNTER);
  } else if (offset == STATUS_REGISTER && access->is_write) {
    free_counters(chip, core, access->value);
  } else if (offset == STATUS_REGISTER) {
    access->value = chip->dma.allocated << 16 | chip->dma.busy;
    uint32_t ended = bits(chip->transfer_owners & ~chip->dma.busy, 0, DMA_COUNTERS);
    pt_sim_forget_dma_commands(&chip->dma, ended);
    pt_sim_end_transfers(chip, ended);
  }
  return offset <= STATUS_REGISTER;
}
