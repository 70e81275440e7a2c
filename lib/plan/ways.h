/* The ways in which a run of layers can be one group, each with its memory and its time. */
#ifndef PT_PLAN_WAYS_H
#define PT_PLAN_WAYS_H

#include "plan/stages.h"
#include "plan/strips.h"

typedef struct {
  int first, last;
  pt_pace pace;             /* with 0 rows: one layer in one piece */
  uint32_t windows;         /* a bit for each layer whose output is a line buffer */
  int64_t work_bytes;       /* line buffers and scratch */
  const pt_storage *reused; /* an input whose bytes the output takes */
  int64_t saved_bytes, cycles;
} pt_way;

struct pt_groupings {
  const pt_plan *draft;
  PT_LIST(pt_way) ways; /* by their first layer */
};

static inline const pt_storage *pt_written_by(const pt_plan *plan, int layer) {
  return plan->layers.items[layer].routes[0].home.storage;
}

#endif
