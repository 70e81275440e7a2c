/* The PMSIS port. It uses only the documented interface, which both SDKs and both of the GAP SDK's
 * operating systems share. */
#include "pantile_pmsis.h"

#include <pantile/port.h>

#include "bsp/fs.h"
#include "bsp/ram.h"

#include <string.h>

/* The drivers truncate sizes and strides, or fall back on interrupts, from DMA_LIMIT on. */
enum { DMA_LIMIT = 1 << 15, DMA_PIECE_BYTES = DMA_LIMIT - 256 };
enum { DMA_SLOTS = 8, EXTERNAL_SLOTS = 3, PORT_STACK_BYTES = 1024 };

typedef struct {
  enum { FREE, USES_RAM, USES_FILE } use;
  union {
    pi_cl_ram_req_t ram;
    pi_cl_fs_req_t file;
  } request;
} external_slot;

/* Lives on core 0's stack, so that the port itself never waits for L2. */
typedef struct {
  struct pi_device *ram;
  pi_fs_file_t *image;
  uint32_t dma_started, dma_finished, external_copies;
  int image_has_failed;
  pi_cl_dma_cmd_t dma[DMA_SLOTS];
  external_slot external[EXTERNAL_SLOTS];
} port_state;
_Static_assert(sizeof(port_state) + sizeof(pantile_context) + 64 <= PORT_STACK_BYTES,
               "the port needs more stack than it says");

/* Only one batch is open at a time, so it is every command that is not finished. */
uint32_t pantile_port_batch_open(void *port) {
  (void)port;
  return 0;
}

static void finish_oldest(port_state *state) {
  pi_cl_dma_cmd_wait(&state->dma[state->dma_finished++ % DMA_SLOTS]);
}

void pantile_port_batch_wait(void *port, uint32_t batch) {
  (void)batch;
  port_state *state = port;
  while (state->dma_finished != state->dma_started)
    finish_oldest(state);
}

static pi_cl_dma_cmd_t *next_command(port_state *state) {
  if (state->dma_started - state->dma_finished == DMA_SLOTS)
    finish_oldest(state);
  return &state->dma[state->dma_started++ % DMA_SLOTS];
}

static void copy(port_state *state, pi_cl_dma_dir_e direction, uint32_t l1, uint32_t l2,
                 uint32_t row_bytes, uint32_t rows, uint32_t l2_stride) {
  if (l2_stride == row_bytes) {
    row_bytes *= rows;
    rows = 1;
  }
  if (rows > 1 && (row_bytes | l2_stride | row_bytes * rows >> 1) < DMA_LIMIT) {
    pi_cl_dma_cmd_2d(l2, l1, row_bytes * rows, l2_stride, row_bytes, direction,
                     next_command(state));
    return;
  }
  for (; rows; rows--, l1 += row_bytes, l2 += l2_stride) {
    for (uint32_t done = 0; done < row_bytes; done += DMA_PIECE_BYTES) {
      uint32_t left = row_bytes - done;
      pi_cl_dma_cmd(l2 + done, l1 + done, left < DMA_PIECE_BYTES ? left : DMA_PIECE_BYTES,
                    direction, next_command(state));
    }
  }
}

void pantile_port_copy_in(void *port, uint32_t batch, void *l1, const void *l2, uint32_t row_bytes,
                          uint32_t rows, uint32_t l2_stride) {
  (void)batch;
  copy(port, PI_CL_DMA_DIR_EXT2LOC, (uintptr_t)l1, (uintptr_t)l2, row_bytes, rows, l2_stride);
}

void pantile_port_copy_out(void *port, uint32_t batch, const void *l1, void *l2, uint32_t row_bytes,
                           uint32_t rows, uint32_t l2_stride) {
  (void)batch;
  copy(port, PI_CL_DMA_DIR_LOC2EXT, (uintptr_t)l1, (uintptr_t)l2, row_bytes, rows, l2_stride);
}

static void finish_external(port_state *state, external_slot *slot) {
  if (slot->use == USES_RAM)
    pi_cl_ram_copy_wait(&slot->request.ram);
  else if (slot->use == USES_FILE && pi_cl_fs_wait(&slot->request.file) < 0)
    state->image_has_failed = 1;
  slot->use = FREE;
}

void pantile_port_external_wait(void *port) {
  port_state *state = port;
  for (int i = 0; i < EXTERNAL_SLOTS; i++)
    finish_external(state, &state->external[i]);
}

static void copy_external(port_state *state, uint32_t memory, int reads, void *l2, uint32_t address,
                          uint32_t row_bytes, uint32_t rows, uint32_t stride) {
  external_slot *slot = &state->external[state->external_copies++ % EXTERNAL_SLOTS];
  finish_external(state, slot);
  slot->use = memory == PANTILE_EXTERNAL_RAM ? USES_RAM : USES_FILE;
  uint32_t size_bytes = row_bytes * rows;
  int is_dense = rows == 1 || stride == row_bytes;
  if (slot->use == USES_RAM && is_dense)
    pi_cl_ram_copy(state->ram, address, l2, size_bytes, reads, &slot->request.ram);
  else if (slot->use == USES_RAM)
    pi_cl_ram_copy_2d(state->ram, address, l2, size_bytes, stride, row_bytes, reads,
                      &slot->request.ram);
  else if (is_dense)
    pi_cl_fs_copy(state->image, address, l2, size_bytes, reads, &slot->request.file);
  else
    pi_cl_fs_copy_2d(state->image, address, l2, size_bytes, stride, row_bytes, reads,
                     &slot->request.file);
}

void pantile_port_external_read(void *port, uint32_t memory, void *l2, uintptr_t address,
                                uint32_t row_bytes, uint32_t rows, uint32_t stride) {
  copy_external(port, memory, 1, l2, address, row_bytes, rows, stride);
}

void pantile_port_external_write(void *port, const void *l2, uintptr_t address, uint32_t row_bytes,
                                 uint32_t rows, uint32_t stride) {
  copy_external(port, PANTILE_EXTERNAL_RAM, 0, (void *)l2, address, row_bytes, rows, stride);
}

typedef struct {
  void (*work)(void *argument, uint32_t core);
  void *argument;
} team_work;

static void join_team(void *argument) {
  const team_work *team = argument;
  team->work(team->argument, pi_core_id());
}

void pantile_port_fork(void *port, uint32_t cores, void (*work)(void *argument, uint32_t core),
                       void *argument) {
  (void)port;
  team_work team = {work, argument};
  pi_cl_team_fork(cores, join_team, &team);
}

void pantile_port_barrier(void *port) {
  (void)port;
  pi_cl_team_barrier();
}

pantile_status pantile_pmsis_run_in_cluster(pantile_pmsis_job *job) {
  if (!job->context)
    return job->status = PANTILE_ERROR_CONTEXT;
  port_state state = {.ram = job->ram, .image = job->image};
  /* The caller's may be of another release. Whether that is enough is for the model to say. */
  pantile_context context = {0};
  uint32_t given_bytes = job->context->struct_bytes;
  given_bytes = given_bytes < sizeof context ? given_bytes : sizeof context;
  memcpy(&context, job->context, given_bytes);
  context.struct_bytes = given_bytes;
  context.port = &state;
  /* A region without its device is missing, which the model reports if it needs it. */
  if (!job->ram)
    context.external_ram.bytes = 0;
  if (!job->image)
    context.image.bytes = 0;
  pantile_status status = job->run(&context);
  job->status = state.image_has_failed ? PANTILE_ERROR_IMAGE : status;
  return job->status;
}

static void run_task(void *job) { pantile_pmsis_run_in_cluster(job); }

static struct pi_cluster_task *task_of(pantile_pmsis_job *job) {
  job->task = (struct pi_cluster_task){0};
  pi_cluster_task(&job->task, run_task, job);
  job->task.stack_size = job->main_stack_bytes + PORT_STACK_BYTES;
  job->task.slave_stack_size = job->worker_stack_bytes;
  return &job->task;
}

pantile_status pantile_pmsis_run(pantile_pmsis_job *job) {
  return pi_cluster_send_task_to_cl(job->cluster, task_of(job)) ? PANTILE_ERROR_SHORT : job->status;
}

pantile_status pantile_pmsis_start(pantile_pmsis_job *job, pi_task_t *done) {
  return pi_cluster_send_task_to_cl_async(job->cluster, task_of(job), done) ? PANTILE_ERROR_SHORT
                                                                            : PANTILE_OK;
}
