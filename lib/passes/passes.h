/* Graph to Graph, one file a pass. lib/compile gives their order. */
#ifndef PT_PASSES_PASSES_H
#define PT_PASSES_PASSES_H

#include "target/target.h"

/* Float arithmetic between quantized tensors becomes integer arithmetic. */
void pt_make_integer(pt_graph *graph);

/* Stores each tensor in the order in which its inputs arrive, which cancels the transposes that
 * importers put round convolutions. */
void pt_choose_layouts(pt_graph *graph);

/* Moves element rules into their readers and into convolutions, and pads into convolutions. */
void pt_fuse(pt_graph *graph);

/* Computes every constant that a node of the run reads. */
void pt_fold_constants(pt_graph *graph);

#endif
