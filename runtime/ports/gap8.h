/* The controller's side of the bare-metal port, for GAP8 revision C with no operating system. */
#ifndef PANTILE_GAP8_H
#define PANTILE_GAP8_H

#include <pantile/model.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Powers the cluster, locks its clock at 50 MHz and starts its cores; call it once. The stacks,
 * whose sizes the model's header gives, lie at the start of L1, after 128 bytes of the port's own.
 * Returns the rest of L1, or an empty region, with nothing started, if they do not fit. The port
 * takes over the controller's SoC events, its software event 0 and its HyperBus lines. */
pantile_region pantile_gap8_open(uint32_t main_stack_bytes, uint32_t worker_stack_bytes);

/* Runs a model's `run` or `reset` function on cluster core 0 and returns its status, or
 * PANTILE_ERROR_SHORT if the cluster was not started. The context may lie on the controller's
 * stack, but the memory that it points to belongs in L2: the cluster cannot reach the controller's
 * own memory by bytes. */
pantile_status pantile_gap8_run(pantile_status (*run)(const pantile_context *context),
                                const pantile_context *context);

/* The same in two halves, so that the controller can do other work between them. A model that
 * uses external memory gets its copies only while the controller waits. */
void pantile_gap8_start(pantile_status (*run)(const pantile_context *context),
                        const pantile_context *context);
pantile_status pantile_gap8_wait(void);

/* Where a cluster core goes after an exception, such as an overflow of its stack. The port's own,
 * which firmware may replace, halts the core. */
void pantile_gap8_exception(void);

#ifdef __cplusplus
}
#endif

#endif
