/* The host's port, which is as awkward as the rules allow, so that a missing wait or barrier
 * changes the result or stops the program.
 *
 * A copy poisons its destination when it starts and delivers only when it is awaited, by which time
 * neither end may have changed. Cores take turns from barrier to barrier, in an order that reverses
 * each time. External addresses are pointers. */
#include <pantile/port.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <ucontext.h>

enum { POISON = 0xD7, MAX_CORES = 64, BATCH_NUMBERS = 16, STACK_BYTES = 1 << 20 };

typedef struct copy {
  struct copy *next;
  uint8_t *to;
  const uint8_t *from;
  size_t to_stride, from_stride, row_bytes, rows;
  uint8_t snapshot[];
} copy;

static copy *l1_copies, *external_copies;
static uint32_t open_batch, batches_opened; /* batches count from 1 */

static struct {
  ucontext_t scheduler, contexts[MAX_CORES];
  void (*work)(void *, uint32_t);
  void *argument;
  uint32_t cores, current, finished;
} team;

static void require(int condition, const char *complaint) {
  if (condition)
    return;
  fprintf(stderr, "checking port: %s\n", complaint);
  abort();
}

static void start_copy(copy **pending, copy request) {
  require(team.current == 0, "a copy is started by a core other than 0");
  require(request.row_bytes != 0 && request.rows != 0, "a copy is empty");
  copy *started = malloc(sizeof *started + request.row_bytes * request.rows);
  require(started != NULL, "out of memory");
  *started = request;
  for (size_t row = 0; row < request.rows; row++) {
    memcpy(started->snapshot + row * request.row_bytes, request.from + row * request.from_stride,
           request.row_bytes);
    memset(request.to + row * request.to_stride, POISON, request.row_bytes);
  }
  started->next = *pending;
  *pending = started;
}

static void deliver_row(const copy *done, size_t row) {
  const uint8_t *bytes = done->snapshot + row * done->row_bytes;
  uint8_t *to = done->to + row * done->to_stride;
  require(memcmp(bytes, done->from + row * done->from_stride, done->row_bytes) == 0,
          "the source of a copy changed before it was awaited");
  for (size_t i = 0; i < done->row_bytes; i++)
    require(to[i] == POISON, "the destination of a copy changed before it was awaited");
  memcpy(to, bytes, done->row_bytes);
}

static void deliver(copy **pending) {
  require(team.current == 0, "copies are awaited by a core other than 0");
  while (*pending) {
    copy *done = *pending;
    for (size_t row = 0; row < done->rows; row++)
      deliver_row(done, row);
    *pending = done->next;
    free(done);
  }
}

uint32_t pantile_port_batch_open(void *port) {
  (void)port;
  require(open_batch == 0, "a batch is opened while another is open");
  open_batch = batches_opened++ % BATCH_NUMBERS + 1;
  return open_batch;
}

static void require_open(uint32_t batch) {
  require(batch != 0 && batch == open_batch, "a batch is used that is not open");
}

void pantile_port_copy_in(void *port, uint32_t batch, void *l1, const void *l2, uint32_t row_bytes,
                          uint32_t rows, uint32_t l2_stride) {
  (void)port;
  require_open(batch);
  start_copy(&l1_copies, (copy){.to = l1,
                                .from = l2,
                                .to_stride = row_bytes,
                                .from_stride = l2_stride,
                                .row_bytes = row_bytes,
                                .rows = rows});
}

void pantile_port_copy_out(void *port, uint32_t batch, const void *l1, void *l2, uint32_t row_bytes,
                           uint32_t rows, uint32_t l2_stride) {
  (void)port;
  require_open(batch);
  start_copy(&l1_copies, (copy){.to = l2,
                                .from = l1,
                                .to_stride = l2_stride,
                                .from_stride = row_bytes,
                                .row_bytes = row_bytes,
                                .rows = rows});
}

void pantile_port_batch_wait(void *port, uint32_t batch) {
  (void)port;
  require_open(batch);
  deliver(&l1_copies);
  open_batch = 0;
}

void pantile_port_external_read(void *port, uint32_t memory, void *l2, uintptr_t address,
                                uint32_t row_bytes, uint32_t rows, uint32_t stride) {
  (void)port, (void)memory;
  start_copy(&external_copies, (copy){.to = l2,
                                      .from = (const uint8_t *)address,
                                      .to_stride = row_bytes,
                                      .from_stride = stride,
                                      .row_bytes = row_bytes,
                                      .rows = rows});
}

void pantile_port_external_write(void *port, const void *l2, uintptr_t address, uint32_t row_bytes,
                                 uint32_t rows, uint32_t stride) {
  (void)port;
  start_copy(&external_copies, (copy){.to = (uint8_t *)address,
                                      .from = l2,
                                      .to_stride = stride,
                                      .from_stride = row_bytes,
                                      .row_bytes = row_bytes,
                                      .rows = rows});
}

void pantile_port_external_wait(void *port) {
  (void)port;
  deliver(&external_copies);
}

static void run_core(void) {
  team.work(team.argument, team.current);
  team.finished++;
}

void pantile_port_barrier(void *port) {
  (void)port;
  require(team.cores != 0, "a barrier is outside a fork");
  swapcontext(&team.contexts[team.current], &team.scheduler);
}

void pantile_port_fork(void *port, uint32_t cores, void (*work)(void *argument, uint32_t core),
                       void *argument) {
  (void)port;
  require(team.cores == 0 && cores != 0 && cores <= MAX_CORES, "a fork is nested or too wide");
  char *stacks = malloc((size_t)cores * STACK_BYTES);
  require(stacks != NULL, "out of memory");
  team.work = work;
  team.argument = argument;
  team.cores = cores;
  team.finished = 0;
  for (uint32_t core = 0; core < cores; core++) {
    ucontext_t *context = &team.contexts[core];
    getcontext(context);
    context->uc_stack = (stack_t){.ss_sp = stacks + core * STACK_BYTES, .ss_size = STACK_BYTES};
    context->uc_link = &team.scheduler;
    makecontext(context, run_core, 0);
  }
  for (uint32_t round = 0; team.finished == 0; round++) {
    for (uint32_t turn = 0; turn < cores; turn++) {
      team.current = round % 2 ? cores - 1 - turn : turn;
      swapcontext(&team.scheduler, &team.contexts[team.current]);
    }
  }
  require(team.finished == cores, "some cores wait at a barrier that others never reach");
  require(!l1_copies && !external_copies, "the cores finish with a copy under way");
  team.cores = team.current = 0;
  free(stacks);
}
