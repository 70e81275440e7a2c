/* A PMSIS that holds the drivers' limits and delays every copy until its wait. Addresses have 32
 * bits, so the program must be linked without PIE. */
#include "bsp/fs.h"
#include "bsp/ram.h"

#include <assert.h>
#include <string.h>

static uint32_t current_core, open_commands;

static void begin(pi_cl_dma_cmd_t *copy, void *dense, void *strided, uint32_t size, uint32_t stride,
                  uint32_t length, int to_dense) {
  assert(!copy->is_open && size && length);
  *copy = (pi_cl_dma_cmd_t){dense, strided, size, stride, length, to_dense, 1};
}

static void finish(pi_cl_dma_cmd_t *copy) {
  assert(copy->is_open);
  copy->is_open = 0;
  for (uint32_t done = 0; done < copy->size_bytes; done += copy->row_bytes) {
    uint8_t *here = copy->dense + done,
            *there = copy->strided + done / copy->row_bytes * copy->stride;
    memcpy(copy->to_dense ? here : there, copy->to_dense ? there : here, copy->row_bytes);
  }
}

void pi_cl_dma_cmd_2d(uint32_t ext, uint32_t loc, uint32_t size, uint32_t stride, uint32_t length,
                      pi_cl_dma_dir_e dir, pi_cl_dma_cmd_t *cmd) {
  open_commands++;
  assert(size < 1 << 16 && stride < 1 << 15 && length < 1 << 15 && open_commands <= 16);
  begin(cmd, (void *)(uintptr_t)loc, (void *)(uintptr_t)ext, size, stride, length, dir);
}

void pi_cl_dma_cmd(uint32_t ext, uint32_t loc, uint32_t size, pi_cl_dma_dir_e dir,
                   pi_cl_dma_cmd_t *cmd) {
  pi_cl_dma_cmd_2d(ext, loc, size, 0, size, dir, cmd);
}

void pi_cl_dma_cmd_wait(pi_cl_dma_cmd_t *cmd) {
  open_commands--;
  finish(cmd);
}

void pi_cl_ram_copy_2d(struct pi_device *device, uint32_t address, void *l2, uint32_t size,
                       uint32_t stride, uint32_t length, int reads, pi_cl_ram_req_t *request) {
  begin(request, l2, device->bytes + address, size, stride, length, reads);
}

void pi_cl_ram_copy(struct pi_device *device, uint32_t address, void *l2, uint32_t size, int reads,
                    pi_cl_ram_req_t *request) {
  pi_cl_ram_copy_2d(device, address, l2, size, 0, size, reads, request);
}

void pi_cl_ram_copy_wait(pi_cl_ram_req_t *request) { finish(request); }

void pi_cl_fs_copy_2d(pi_fs_file_t *file, uint32_t index, void *l2, uint32_t size, uint32_t stride,
                      uint32_t length, int reads, pi_cl_fs_req_t *request) {
  assert(reads);
  begin(request, l2, file->bytes + index, size, stride, length, reads);
}

void pi_cl_fs_copy(pi_fs_file_t *file, uint32_t index, void *l2, uint32_t size, int reads,
                   pi_cl_fs_req_t *request) {
  pi_cl_fs_copy_2d(file, index, l2, size, 0, size, reads, request);
}

int32_t pi_cl_fs_wait(pi_cl_fs_req_t *request) {
  finish(request);
  return 0;
}

/* The cores run one after the other, so there can be no barrier. */
void pi_cl_team_fork(int cores, void (*entry)(void *), void *arg) {
  for (current_core = cores; current_core--;)
    entry(arg);
  current_core = 0;
}

void pi_cl_team_barrier(void) { assert(0); }
uint32_t pi_core_id(void) { return current_core; }

struct pi_cluster_task *pi_cluster_task(struct pi_cluster_task *task, void (*entry)(void *),
                                        void *arg) {
  *task = (struct pi_cluster_task){.entry = entry, .arg = arg};
  return task;
}

int pi_cluster_send_task_to_cl(struct pi_device *device, struct pi_cluster_task *task) {
  (void)device;
  if (task->stack_size + 7 * task->slave_stack_size > 1 << 16)
    return -1;
  task->entry(task->arg);
  return 0;
}

int pi_cluster_send_task_to_cl_async(struct pi_device *device, struct pi_cluster_task *task,
                                     pi_task_t *done) {
  int status = pi_cluster_send_task_to_cl(device, task);
  done->is_done = !status;
  return status;
}
