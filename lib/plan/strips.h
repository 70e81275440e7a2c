/* Running a group of layers depth first: the order of their strips, and the memory that it needs.
 */
#ifndef PT_PLAN_STRIPS_H
#define PT_PLAN_STRIPS_H

#include "plan/tile.h"
#include "walker/walker.h"

/* What a layer's output becomes if the group is its only reader. */
typedef struct {
  int64_t bytes;   /* 0: it stays whole */
  int first, last; /* all layers that run while it holds rows lie between these */
} pt_window_need;

typedef struct {
  int first, last;
  pt_strip_list strips;
  pt_window_need windows[PT_WALKER_MAX_CHAIN]; /* by layer, from the first */
  int64_t slid_bytes;
  bool has_joins;

  /* The last layer's output may overlap this, as in pt_storage. NULL if that saves nothing. */
  const pt_storage *overlapped;
  int64_t below, above, saved_bytes;
} pt_schedule;

typedef struct {
  int64_t rows;        /* of a strip, at most; rounded to each kernel's step */
  bool earliest_first; /* which branch a layer that joins two asks first */
} pt_pace;

bool pt_can_run_in_strips(const pt_layer *layer);

/* The schedule's list is used again. False if the layers cannot be a group. */
bool pt_schedule_strips(const pt_plan *draft, int first, int last, pt_pace pace,
                        pt_schedule *schedule);

#endif
