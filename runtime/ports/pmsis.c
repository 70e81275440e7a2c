/* The PMSIS port, for the PULP SDK and both of the GAP SDK's operating systems. */
#include "pantile_pmsis.h"

#include <pantile/port.h>

#include "bsp/fs.h"
#include "bsp/ram.h"

/* The DMA's sizes and strides have 15 bits, though the drivers pass on a larger 2D size. */
enum { DMA_LIMIT = 1 << 15, DMA_PIECE_BYTES = DMA_LIMIT - 256 };
/* A 2D command hangs the DMA if it finds the queue full, which holds 8. */
enum { DMA_SLOTS = 8 };
enum { EXTERNAL_SLOTS = 3, PORT_STACK_BYTES = 1024 };

/* The SDK serves a cluster's read of a file in three events of its scheduler, which take thousands
 * of cycles under FreeRTOS. There the port starts reads from flash in the controller's interrupt
 * handler, and only the flash driver's own event is left. */
#if defined(__FREERTOS__) && !defined(__GAP9__)
#define READS_IN_INTERRUPTS

typedef struct {
  pi_callback_t start;
  pi_task_t end;
  pi_fs_file_t *file;
  void *l2;
  uint32_t address, bytes;
  int32_t result;
  uint8_t is_done, cluster;
} flash_read;
#endif

typedef struct {
  enum { FREE, USES_RAM, USES_FILE, USES_FLASH } use;
  union {
    pi_cl_ram_req_t ram;
    pi_cl_fs_req_t file;
#ifdef READS_IN_INTERRUPTS
    flash_read flash;
#endif
  } request;
} external_slot;

/* Lives on core 0's stack, so that the port itself never waits for L2. */
typedef struct {
  struct pi_device *ram;
  pi_fs_file_t *image;
  uint32_t image_end;
  enum { IMAGE_UNREAD, IMAGE_SOUND, IMAGE_FAILED } image_state;
  uint32_t dma_started, dma_finished, external_copies;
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

/* Each of these gets a counter of its own, and must: a command that follows a 2D one on the same
 * counter hangs the DMA, which rules out the drivers' `merge`. */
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
  if (rows > 1 && (row_bytes | l2_stride) < DMA_LIMIT) {
    /* Pieces are awaited in turn, so that --dma blocking never queues one behind another. The short
     * one goes first, which leaves the most to overlap. */
    while (row_bytes * rows >= DMA_LIMIT) {
      uint32_t piece = 1 + (rows - 1) % ((DMA_LIMIT - 1) / row_bytes);
      pi_cl_dma_cmd_2d(l2, l1, row_bytes * piece, l2_stride, row_bytes, direction,
                       next_command(state));
      pantile_port_batch_wait(state, 0);
      rows -= piece;
      l1 += row_bytes * piece;
      l2 += l2_stride * piece;
    }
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

#ifdef READS_IN_INTERRUPTS
static void end_flash_read(void *argument) {
  flash_read *read = argument;
  cl_notify_task_done(&read->is_done, read->cluster);
}

static void start_flash_read(void *argument) {
  flash_read *read = argument;
  pi_task_t *end = pi_task_irq_callback(&read->end, end_flash_read, read);
  read->result = pi_fs_copy_async(read->file, read->address, read->l2, read->bytes, 1, end);
  if (read->result != 0)
    end_flash_read(read);
}

static void read_flash(pi_fs_file_t *file, void *l2, uint32_t address, uint32_t bytes,
                       flash_read *read) {
  read->file = file;
  read->l2 = l2;
  read->address = address;
  read->bytes = bytes;
  read->is_done = 0;
  read->cluster = (uint8_t)pi_cluster_id();
  pi_cl_send_callback_to_fc(pi_callback_init(&read->start, start_flash_read, read));
}

static int32_t await_flash_read(flash_read *read) {
  cl_wait_task(&read->is_done);
  return read->result;
}
#endif

/* A file's result is a plain char, which has no sign on RISC-V: a failure's -1 arrives as 255. */
static void finish_external(port_state *state, external_slot *slot) {
  if (slot->use == USES_RAM)
    pi_cl_ram_copy_wait(&slot->request.ram);
  else if (slot->use == USES_FILE && pi_cl_fs_wait(&slot->request.file) != 0)
    state->image_state = IMAGE_FAILED;
#ifdef READS_IN_INTERRUPTS
  else if (slot->use == USES_FLASH && await_flash_read(&slot->request.flash) != 0)
    state->image_state = IMAGE_FAILED;
#endif
  slot->use = FREE;
}

void pantile_port_external_wait(void *port) {
  port_state *state = port;
  for (int i = 0; i < EXTERNAL_SLOTS; i++)
    finish_external(state, &state->external[i]);
}

static external_slot *next_slot(port_state *state) {
  external_slot *slot = &state->external[state->external_copies++ % EXTERNAL_SLOTS];
  finish_external(state, slot);
  return slot;
}

static void copy_ram(port_state *state, int reads, void *l2, uint32_t address, uint32_t row_bytes,
                     uint32_t rows, uint32_t stride) {
  external_slot *slot = next_slot(state);
  slot->use = USES_RAM;
  if (rows == 1 || stride == row_bytes)
    pi_cl_ram_copy(state->ram, address, l2, row_bytes * rows, reads, &slot->request.ram);
  else
    pi_cl_ram_copy_2d(state->ram, address, l2, row_bytes * rows, stride, row_bytes, reads,
                      &slot->request.ram);
}

static int is_on_host(const pi_fs_file_t *file) { return file->api == &__pi_host_fs_api; }

/* The host's file system answers a 1D read with the low byte of its count, which can hide a short
 * one. It checks a 2D read's rows itself. */
static void read_file(port_state *state, void *l2, uint32_t address, uint32_t row_bytes,
                      uint32_t rows, uint32_t stride) {
  external_slot *slot = next_slot(state);
  int is_dense = rows == 1 || stride == row_bytes;
#ifdef READS_IN_INTERRUPTS
  if (is_dense && state->image->api == &__pi_read_fs_api) {
    slot->use = USES_FLASH;
    read_flash(state->image, l2, address, row_bytes * rows, &slot->request.flash);
    return;
  }
#endif
  slot->use = USES_FILE;
  if (is_dense && !is_on_host(state->image))
    pi_cl_fs_copy(state->image, address, l2, row_bytes * rows, 1, &slot->request.file);
  else
    pi_cl_fs_copy_2d(state->image, address, l2, row_bytes * rows, stride, row_bytes, 1,
                     &slot->request.file);
}

/* The file systems in flash read past a file's end and report success. The host's has no size. */
static void check_image_length(port_state *state, void *l2_byte) {
  state->image_state = IMAGE_SOUND;
  if (is_on_host(state->image)) {
    read_file(state, l2_byte, state->image_end - 1, 1, 1, 0);
    pantile_port_external_wait(state);
  } else if (state->image->size < state->image_end) {
    state->image_state = IMAGE_FAILED;
  }
}

void pantile_port_external_read(void *port, uint32_t memory, void *l2, uintptr_t address,
                                uint32_t row_bytes, uint32_t rows, uint32_t stride) {
  port_state *state = port;
  if (memory == PANTILE_EXTERNAL_RAM) {
    copy_ram(state, 1, l2, address, row_bytes, rows, stride);
    return;
  }
  /* A model first reads its image's stamp, and stops there unless that arrives. One that an earlier
   * run left must not pass for it. */
  if (state->image_state == IMAGE_UNREAD) {
    check_image_length(state, l2);
    *(uint8_t *)l2 = 0;
    if (state->image_state == IMAGE_FAILED)
      return;
  }
  read_file(state, l2, address, row_bytes, rows, stride);
}

void pantile_port_external_write(void *port, const void *l2, uintptr_t address, uint32_t row_bytes,
                                 uint32_t rows, uint32_t stride) {
  copy_ram(port, 0, (void *)l2, address, row_bytes, rows, stride);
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

/* The SDK's link scripts warn that the cluster cannot read the controller's stack by bytes, as
 * memcpy may. The caller's context may be of another release; whether it is enough is for the model
 * to say. */
static void copy_context(pantile_context *to, const pantile_context *from) {
  typedef uint32_t __attribute__((may_alias)) word;
  const volatile word *words = (const volatile word *)from;
  uint32_t bytes = from->struct_bytes < sizeof *to ? from->struct_bytes : sizeof *to;
  for (uint32_t i = 0; i < sizeof *to / sizeof(word); i++)
    ((word *)to)[i] = i < bytes / sizeof(word) ? words[i] : 0;
  to->struct_bytes = bytes;
}

pantile_status pantile_pmsis_run_in_cluster(pantile_pmsis_job *job) {
  if (!job->context)
    return job->status = PANTILE_ERROR_CONTEXT;
  pantile_context context;
  copy_context(&context, job->context);
  port_state state = {.ram = job->ram,
                      .image = job->image,
                      .image_end = context.image.address + context.image.bytes};
  context.port = &state;
  /* A region without its device is missing, which the model reports if it needs it. */
  if (!job->ram)
    context.external_ram.bytes = 0;
  if (!job->image)
    context.image.bytes = 0;
  pantile_status status = job->run(&context);
  job->status = state.image_state == IMAGE_FAILED ? PANTILE_ERROR_IMAGE : status;
  return job->status;
}

static void run_task(void *job) { pantile_pmsis_run_in_cluster(job); }

static struct pi_cluster_task *task_of(pantile_pmsis_job *job) {
  job->task = (struct pi_cluster_task){0};
  pi_cluster_task(&job->task, run_task, job);
#ifdef __GAP9__
  /* A task starts on a ninth core, whose stack is set when the cluster is opened. The model's main
   * core is then one of the workers. */
  job->task.slave_stack_size = job->main_stack_bytes;
#else
  job->task.stack_size = job->main_stack_bytes + PORT_STACK_BYTES;
  job->task.slave_stack_size = job->worker_stack_bytes;
#endif
  return &job->task;
}

pantile_status pantile_pmsis_run(pantile_pmsis_job *job) {
  return pi_cluster_send_task_to_cl(job->cluster, task_of(job)) ? PANTILE_ERROR_SHORT : job->status;
}

pantile_status pantile_pmsis_start(pantile_pmsis_job *job, pi_task_t *done) {
  struct pi_cluster_task *task = task_of(job);
#if defined(__FREERTOS__) && !defined(__GAP9__)
  /* This driver would try for ever to allocate the stacks. The others refuse, and keep their stacks
   * between tasks, so a trial would mislead there. */
  enum { DRIVER_STACK_BYTES = 1024 };
  uint32_t worker_bytes = task->slave_stack_size ? task->slave_stack_size : DRIVER_STACK_BYTES;
  uint32_t bytes = task->stack_size + (pi_cl_cluster_nb_cores() - 1) * worker_bytes;
  void *stacks = pi_cl_l1_malloc(job->cluster, bytes);
  if (!stacks)
    return PANTILE_ERROR_SHORT;
  pi_cl_l1_free(job->cluster, stacks, (int)bytes);
#endif
  return pi_cluster_send_task_to_cl_async(job->cluster, task, done) ? PANTILE_ERROR_SHORT
                                                                    : PANTILE_OK;
}
