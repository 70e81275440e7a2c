/* The tilings of one layer, and what each costs.
 *
 * Tiles are cut along the last axis, which divides the weights, and along the others from the
 * outermost in, which divides the input and keeps its copies contiguous. Each pair of such cuts is
 * listed with the last axis innermost and outermost, and with two buffers or one for its largest
 * input. A product is also cut by heads before rows. */
#ifndef PT_PLAN_TILES_CANDIDATES_H
#define PT_PLAN_TILES_CANDIDATES_H

#include "plan/copy_cost.h"
#include "plan/tiles/geometry.h"

typedef struct {
  int64_t tile[PT_MAX_RANK];
  bool last_axis_outermost;
  int64_t tiles, cycles; /* of the kernel, in one strip */
  pt_traffic *operands;
} pt_tiling;

typedef PT_LIST(pt_tiling) pt_tiling_list;

/* For the layer's largest strip. The first is one tile, and the last the smallest. */
pt_tiling_list *pt_list_tilings(const pt_plan *plan, const pt_layer *layer);

/* What a layer finds when it runs. */
typedef struct {
  /* An operand is used where it lies if its smallest tile buffers are larger than this. */
  int64_t far_above;
  int64_t staging_bytes;    /* that it should keep within */
  int64_t next_early_bytes; /* that it fetches into L1 for the next layer */
  bool starts_early;        /* its own constants can be fetched likewise */
} pt_tiling_conditions;

/* far_operands.c */
/* Whether the machine has an L1, and a kernel would read the storage from outside it. */
bool pt_is_outside_l1(const pt_plan *plan, const pt_storage *home);
bool pt_is_too_small_to_copy(const pt_plan *plan, const pt_layer *layer, int operand);
bool pt_passes_through_l1(const pt_plan *plan, const pt_layer *layer, const pt_tiling_list *tilings,
                          int operand, const pt_tiling_conditions *conditions);

static inline int pt_l1_slots(const pt_traffic *traffic) {
  return traffic->parts > 1 && !traffic->refills ? 2 : 1;
}

static inline int64_t pt_l1_buffer_bytes(const pt_traffic *traffic) {
  return traffic->bytes * pt_l1_slots(traffic);
}

/* The time for one strip. `in_l1` says which operands pass through tile buffers there. */
int64_t pt_tiling_cycles(const pt_plan *plan, const pt_layer *layer, const pt_tiling *tiling,
                         const bool *in_l1, const pt_tiling_conditions *conditions);

/* With less L1 than this, the kernel has no tile that fits. */
int64_t pt_least_l1_bytes(const pt_plan *plan, const pt_kernel *kernel, bool may_run_far);

/* The time of its best tiling, alone in L1 and with its operands outside; 0 if none fits. */
int64_t pt_cycles_alone(const pt_plan *plan, const pt_kernel *kernel);

#endif
