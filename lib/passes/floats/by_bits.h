/* The other steps of the pass `quantize-by-bits`, whose own work is in quantize_by_bits.c. */
#ifndef PT_PASSES_FLOATS_BY_BITS_H
#define PT_PASSES_FLOATS_BY_BITS_H

#include "graph/graph.h"

enum { PT_INFINITE_BITS = 0x7F800000 }; /* of an f32; a larger magnitude is a NaN */

/* extremes.c */
void pt_find_extremes_by_bits(pt_graph *graph);
/* sines.c */
void pt_quantize_sines(pt_graph *graph);

#endif
