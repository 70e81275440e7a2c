/* What a target supplies so that consecutive layers can run as a pipeline.
 *
 * A layer that uses each weight once spends its time on copies, not on arithmetic. In a pipeline
 * the weights of several such layers are one stream of packets, which flows through a ring in L1
 * without regard to where a layer ends. A packet describes its own work, so one small piece of code
 * serves all of them and stays in the instruction cache. */
#ifndef PT_PLAN_PACKETS_H
#define PT_PLAN_PACKETS_H

#include "support/file.h"
#include "target/kernel.h"

/* All cores work on a packet at once, and meet before the next. It may read all of its layer's
 * input, to the end of the last word, and write any of its output. */
typedef struct {
  int layer;             /* counted from the pipeline's first */
  int64_t offset, bytes; /* in the stream; multiples of PT_ALIGNMENT */
  int64_t cycles;        /* estimated */
} pt_packet;

struct pt_builder;
struct pt_packet_call;

typedef struct pt_packets {
  const char *kernel_name;
  pt_bytes stream;
  PT_LIST(pt_packet) list;
  int64_t scratch_bytes; /* for each core; it lasts from packet to packet */
  /* Builds the work on one packet; see codegen/program/packet_call.h. */
  void (*emit)(struct pt_builder *b, const struct pt_packets *packets,
               const struct pt_packet_call *call);
  const void *detail; /* the emitter's own */
} pt_packets;

/* Layers can share a pipeline if their kernels have the same packer. */
typedef struct pt_packer {
  /* What `pack` needs to know of a layer; NULL if it does not suit after all. This may be slow. */
  const void *(*study)(const pt_node *node);
  int format_count;
  /* NULL if the format does not suit, or cannot keep every packet within `packet_bytes`. */
  const pt_packets *(*pack)(const pt_machine *machine, const void *const *studies, int count,
                            int format, int64_t packet_bytes);
} pt_packer;

#endif
