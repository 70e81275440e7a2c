/* Where a stream's packets lie in its ring, and when they are fetched.
 *
 * A step is the work on one packet. It first awaits the copy of the step before, and then starts
 * one of its own. That copy takes what the next step needs, and beyond that what can arrive during
 * the work, so that long steps fetch ahead for short ones. It is one piece at both ends, and
 * overwrites no packet that is still to be used. */
#ifndef PT_PLAN_WEIGHT_STREAM_RING_H
#define PT_PLAN_WEIGHT_STREAM_RING_H

#include "plan/plan.h"

/* The least ring in which every packet can arrive while the one before is in use. */
int64_t pt_least_ring_bytes(const pt_packets *packets);

/* A step for each packet. The first packet is fetched ahead of them, to the start of the ring. */
pt_packet_step *pt_schedule_ring(const pt_plan *plan, const pt_packets *packets,
                                 int64_t ring_bytes);

/* The estimated time of all steps; `by_layer` gains each layer's part. */
int64_t pt_ring_cycles(const pt_machine *machine, const pt_packets *packets,
                       const pt_packet_step *steps, int64_t *by_layer);

#endif
