/* Graph to Graph, one file a pass. lib/compile gives their order. */
#ifndef PT_PASSES_PASSES_H
#define PT_PASSES_PASSES_H

#include "target/target.h"

/* Sets has_exact_floats, in a graph whose inputs still have their declared types. */
void pt_recognize_exact_floats(pt_graph *graph);

/* Float arithmetic between quantized tensors becomes integer arithmetic. */
void pt_make_integer(pt_graph *graph);

/* Stores each tensor in the order in which its inputs arrive, which cancels the transposes that
 * importers put round convolutions. */
void pt_choose_layouts(pt_graph *graph);

/* Equal transposes of one tensor become one. Layouts and fusion end with it. */
void pt_share_transposes(pt_graph *graph);

/* Moves element rules into their readers and into convolutions, and pads into convolutions. */
void pt_fuse(pt_graph *graph);

/* Removes, exactly, the channels of integer layers that are constant or that nothing reads. */
void pt_prune_channels(pt_graph *graph);

/* Where sums are moved and then made narrow, their convolutions make them narrow. */
void pt_hoist_requantization(pt_graph *graph);

/* A function of one byte becomes a table, and one of two bytes a weighted sum if it equals one. */
void pt_tabulate(pt_graph *graph);

/* For a machine with no FPU: floats are quantized, to the same values, by integer operations. */
void pt_quantize_by_bits(pt_graph *graph);

/* Does in 32 bits what the ranges allow of 64-bit arithmetic. */
void pt_narrow_arithmetic(pt_graph *graph);

/* A constant that is added to a convolution's input goes into its bias. */
void pt_absorb_input_offsets(pt_graph *graph);

/* Notes what a quantized model still computes in floats, or refuses any model that does. */
void pt_report_floats(const pt_graph *graph, bool as_errors);

/* For a machine whose vectors flush subnormal numbers: marks the nodes that must not use them. No
 * pass that changes rules may follow it. */
void pt_keep_subnormals(pt_graph *graph);

/* Sets the packed_bits of activations. No pass may follow it. */
void pt_pack_activations(pt_graph *graph);

/* Computes every constant that a node of the run reads. */
void pt_fold_constants(pt_graph *graph);

#endif
