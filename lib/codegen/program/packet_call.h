/* What a weight stream's kernel is given for one packet; see plan/weight_stream/packets.h. */
#ifndef PT_CODEGEN_PROGRAM_PACKET_CALL_H
#define PT_CODEGEN_PROGRAM_PACKET_CALL_H

#include "codegen/builder.h"
#include "plan/weight_stream/packets.h"

/* The addresses are in L1. `scratch` is this core's own. */
typedef struct pt_packet_call {
  LLVMValueRef packet, input, output, scratch, core;
} pt_packet_call;

#endif
