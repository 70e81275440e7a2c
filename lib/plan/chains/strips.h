/* Running a group of layers depth first: the order of their strips, and the memory that it needs.
 *
 * The last layer asks for a strip of its output. Before a layer makes rows, it asks the layers that
 * it reads for the rows that those need. So as few rows as possible wait, and none is made twice.
 * For two 3x3 convolutions and strips of one row, A's output is a line buffer of three rows:
 *
 *   strip          A0   A1    B0    A2     B1     A3     B2
 *   line buffer    0    0 1   0 1   0 1 2  0 1 2  1 2 3  1 2 3
 *
 * Before A3 the buffer slides: it drops row 0, and rows 1 and 2 move to its start. */
#ifndef PT_PLAN_CHAINS_STRIPS_H
#define PT_PLAN_CHAINS_STRIPS_H

#include "plan/tiles/geometry.h"
#include "walker/walker.h"

/* For one layer. It bounds the table of strips in the object, at 2 KiB a layer. */
enum { PT_MOST_STRIPS = 256 };

/* What a layer's output becomes if the group is its only reader. */
typedef struct {
  int64_t bytes;   /* 0: it stays whole */
  int first, last; /* all layers that run while it holds rows lie between these */
} pt_line_buffer;

typedef struct {
  int first, last;
  pt_strip_list strips;
  pt_line_buffer line_buffers[PT_WALKER_MAX_CHAIN]; /* by layer, from the first */
  int64_t slid_bytes;                               /* that sliding moves, in all */
  bool has_joins;                                   /* a layer reads two outputs of the group */

  /* The last layer's output may overlap this, as in pt_storage. NULL if that saves nothing. */
  const pt_storage *overlapped;
  int64_t below, above, saved_bytes;
} pt_strip_schedule;

typedef struct {
  int64_t rows;        /* of a strip, at most; rounded to each kernel's step */
  bool earliest_first; /* which branch a layer that joins two asks first */
} pt_strip_policy;

bool pt_can_run_in_strips(const pt_layer *layer);

/* The schedule's list is used again. False if the layers cannot be a group. */
bool pt_schedule_strips(const pt_plan *draft, int first, int last, pt_strip_policy policy,
                        pt_strip_schedule *schedule);

/* overlap.c: lets the last layer's output overlap `input`, if that saves more than before. */
void pt_try_overlap(const pt_plan *draft, pt_strip_schedule *schedule, const pt_storage *input);

#endif
