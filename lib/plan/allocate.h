/* Offsets for storages whose lifetimes are known. Two storages may share bytes if they are never in
 * use together, or as far as one `overlaps` the other.
 *
 * 1. Place the largest first, each into the lowest gap. This is quick, and often reaches the peak
 *    of the live bytes, which no placement can beat.
 * 2. Otherwise try capacities from the peak up. Go through the storages in order of time, put each
 *    as near to an end of the capacity as it can be, and go back from dead ends. That suits layers
 *    in a row, whose tensors then alternate between the ends:
 *
 *               0                    capacity
 *      layer 0  |aaaaaaaa     bbbbbbbbbbbb|
 *      layer 1  |cccccccccccccbbbbbbbbbbbb|
 *      layer 2  |ccccccccccccc       ddddd|
 *
 * The search is bounded, so the result may not be the least possible. */
#ifndef PT_PLAN_ALLOCATE_H
#define PT_PLAN_ALLOCATE_H

#include "plan/storage.h"

/* Gives offsets to the storages of a space, and returns the bytes that they span. */
int64_t pt_allocate(pt_plan *plan, pt_space space);

/* The same within a capacity, against whose ends they go; false if it finds no placement. */
bool pt_allocate_within(pt_plan *plan, pt_space space, int64_t capacity);

/* For a space whose bytes are never reused: one after another from `offset`. Returns their end. */
int64_t pt_allocate_in_a_row(pt_plan *plan, pt_space space, int64_t offset);

#endif
