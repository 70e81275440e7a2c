/* The kernel of each layer. */
#include "plan/draft/drafter.h"
#include "plan/tiles/candidates.h"
#include "support/arithmetic.h"

/* The planner multiplies estimates by counts of tiles and strips, which must not overflow. */
#define MOST_CYCLES INT64_C(100000000000000)

static pt_kernel *choose_kernel(const pt_machine *machine, const pt_node *node) {
  pt_context *ctx = node->output->graph->ctx;
  ctx->origin = node->origin;
  pt_kernel *kernel = pt_choose_kernel(machine, node);
  for (int axis = 0; axis < PT_MAX_RANK; axis++)
    kernel->step[axis] = pt_max64(kernel->step[axis], 1);
  if (kernel->cycles(kernel, machine, node->output->shape.dims) >= MOST_CYCLES)
    pt_fail(ctx, "the layer would take more than %.0e cycles", (double)MOST_CYCLES);
  return kernel;
}

const pt_kernel *pt_preferred_kernel(pt_drafter *d, const pt_node *node) {
  pt_kernel *kernel = pt_map_get(d->kernels, node);
  if (!kernel) {
    kernel = choose_kernel(d->plan->machine, node);
    pt_map_put(d->graph->ctx, d->kernels, node, kernel);
  }
  return kernel;
}

/* A target spends more scratch where there is more L1, which may leave too little for a tile. The
 * layer then takes the kernel of a smaller L1, so that no budget fails where a lower one works. */
const pt_kernel *pt_kernel_within_l1(pt_drafter *d, const pt_node *node) {
  const pt_machine *machine = d->plan->machine;
  const pt_kernel *preferred = pt_preferred_kernel(d, node);
  int64_t l1 = machine->budgets.l1;
  if (l1 == 0 || pt_least_l1_bytes(d->plan, preferred, true) <= l1)
    return preferred;
  for (int64_t less = l1 * 3 / 4; less > 0; less = less * 3 / 4) {
    pt_machine *smaller = pt_copy(d->graph->ctx, machine, sizeof *machine);
    smaller->budgets.l1 = less;
    const pt_kernel *leaner = choose_kernel(smaller, node);
    if (pt_least_l1_bytes(d->plan, leaner, true) <= l1)
      return leaner;
    if (less <= leaner->scratch_bytes)
      break; /* the target does not fit this kernel to the L1 */
  }
  return preferred;
}
