/* The PMSIS port, for applications of the GAP SDK or the PULP SDK. Compile pmsis.c with them. */
#ifndef PANTILE_PMSIS_H
#define PANTILE_PMSIS_H

#include <pantile/model.h>

#include "pmsis.h"

#ifdef __cplusplus
extern "C" {
#endif

/* One run of a model. The devices are the application's own, already open. The job and its context
 * may lie on the controller's stack, but the arena, the state and any buffers belong in L2. */
typedef struct pantile_pmsis_job {
  uint32_t struct_bytes;
  pantile_status (*run)(const pantile_context *context); /* a model's `run` or `reset` */
  const pantile_context *context;                        /* its `port` is ignored */
  uint32_t main_stack_bytes, worker_stack_bytes;         /* from the model's header */
  struct pi_device *cluster;
  struct pi_device *ram;       /* holds context->external_ram; null if the model needs none */
  struct pi_fs_file_s *image;  /* the weights' file, in which context->image lies; null likewise */
  pantile_status status;       /* set when the run has ended */
  struct pi_cluster_task task; /* the port's own */
} pantile_pmsis_job;

/* On the controller: runs the job in the cluster and returns its status. PANTILE_ERROR_SHORT also
 * means that L1 has no room for the stacks, and PANTILE_ERROR_IMAGE that a read of the file failed
 * or that it ends before context->image does. */
pantile_status pantile_pmsis_run(pantile_pmsis_job *job);

/* The same without waiting. If it returns PANTILE_OK, `done` is notified when the run has ended;
 * the job and its context must last until then. Under FreeRTOS, each job that has not ended holds
 * stacks of its own. */
pantile_status pantile_pmsis_start(pantile_pmsis_job *job, pi_task_t *done);

/* On cluster core 0, inside a task of the application's own: uses neither `cluster` nor the stack
 * sizes, and needs 1 KiB of stack more than the model. */
pantile_status pantile_pmsis_run_in_cluster(pantile_pmsis_job *job);

#ifdef __cplusplus
}
#endif

#endif
