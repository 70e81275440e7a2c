/* Which layers run together, and in which strips of rows.
 *
 * A layer that runs in strips can overwrite the input rows that no later strip reads. A chain of
 * layers runs depth first, so that a tensor between them is only a line buffer of a few rows. Both
 * save memory and cost time.
 *
 * 1. List the candidates: each layer whole, each layer in strips, and each run of layers as a
 *    chain, at several heights of strip. Each has its bytes and its time.        candidates.c
 * 2. The candidates are edges between the boundaries of layers. Leave out those whose peak is over
 *    the limit; the shortest path through the rest is the fastest plan.          selection.c
 *
 *           +------- chain of layers 0 to 2 -------+
 *           |                                      v
 *           0 --whole--> 1 --whole--> 2 --whole--> 3
 *           |            ^
 *           +---strips---+
 *
 * 3. If no path keeps to the limit, move the largest tensor at the peak to external RAM, where that
 *    is allowed, and try again.
 * 4. Give the plan the path's groups, line buffers and shared storages.          groups.c
 *
 * A peak counts all tensors as in the arena, and packed without gaps. */
#ifndef PT_PLAN_CHAINS_CHAINS_H
#define PT_PLAN_CHAINS_CHAINS_H

#include "plan/plan.h"

typedef struct pt_candidate_set pt_candidate_set;

pt_candidate_set *pt_find_group_candidates(const pt_plan *draft, bool with_chains);

int64_t pt_least_peak(const pt_candidate_set *set);
/* Of the paths that take at most `slowdown` times as long as the fastest. */
int64_t pt_least_peak_within(const pt_candidate_set *set, double slowdown);

/* Gives a copy of the draft the fastest groups within the limit, or else within the least that any
 * can keep to. Returns their peak. */
int64_t pt_group_layers(pt_plan *plan, const pt_candidate_set *set, int64_t limit, bool may_spill);

/* Once there are offsets: a layer whose output lies above its input runs from the last row up. */
void pt_direct_strips(pt_plan *plan);

#endif
