/* The stages that turn a copy of the draft into a plan, in their order. */
#ifndef PT_PLAN_STAGES_H
#define PT_PLAN_STAGES_H

#include "plan/tile.h"

/* The walker's own time, for a strip or a layer. */
enum { PT_LAYER_CYCLES = 150 };

/* ways.c: every way to run each run of layers, from which a limit on the arena picks. */
typedef struct pt_groupings pt_groupings;
pt_groupings *pt_find_groupings(const pt_plan *draft, bool with_chains);
/* grouping.c. These count all tensors as in the arena, and packed without gaps. */
int64_t pt_least_peak(const pt_groupings *groupings);
int64_t pt_least_peak_within(const pt_groupings *groupings, double slowdown);
/* The fastest groups within the limit, or else within the least that any can keep to, which it may
 * lower by moving tensors to external RAM. Returns their peak. */
int64_t pt_group_layers(pt_plan *plan, const pt_groupings *groupings, int64_t limit,
                        bool may_spill);

/* constants.c: leaves in the object what fits the room, and moves the rest into the image. */
void pt_stream_constants(pt_plan *plan, int64_t room_bytes);

/* buffers.c: keeps tensors in L1, chooses tiles, and gives them and the scratch their storage.
 * `cache` keeps what does not change between the plans of one draft. */
void pt_tile_layers(pt_plan *plan, pt_map *cache, int64_t staging_bytes);

/* allocate.c: gives offsets to the storages of a space, and returns the bytes that they span. */
int64_t pt_allocate(pt_plan *plan, pt_space space);
/* The same within a capacity, against whose ends they go; false if it finds no way. */
bool pt_allocate_within(pt_plan *plan, pt_space space, int64_t capacity);

/* grouping.c: a layer whose output came to lie above its input runs from the last row up. */
void pt_direct_strips(pt_plan *plan);

/* check.c: runs the plan on paper, and fails if a byte is not what its reader expects. */
void pt_check_plan(const pt_plan *plan);

#endif
