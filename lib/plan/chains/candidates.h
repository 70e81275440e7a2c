/* The forms in which a run of layers can be one group, each with its memory and its time. */
#ifndef PT_PLAN_CHAINS_CANDIDATES_H
#define PT_PLAN_CHAINS_CANDIDATES_H

#include "plan/chains/chains.h"
#include "plan/chains/strips.h"

typedef struct {
  int first, last;
  pt_strip_policy policy;   /* with 0 rows: one layer in one piece */
  uint32_t line_buffers;    /* a bit for each layer whose output is one */
  int64_t work_bytes;       /* line buffers and scratch */
  const pt_storage *reused; /* an input whose bytes the output takes */
  int64_t saved_bytes, cycles;
} pt_group_candidate;

struct pt_candidate_set {
  const pt_plan *draft;
  PT_LIST(pt_group_candidate) list; /* by their first layer */
};

static inline bool pt_writes_line_buffer(const pt_group_candidate *candidate, int layer) {
  return candidate->first <= layer && layer <= candidate->last &&
         (candidate->line_buffers >> (layer - candidate->first) & 1);
}

/* groups.c: makes the candidates, which cover all layers in order, the groups of a copy of their
 * draft. Tensors that go to external RAM must be there already. */
void pt_form_groups(pt_plan *plan, const pt_plan *draft, const pt_group_candidate *const *path,
                    int count);

#endif
