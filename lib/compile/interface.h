/* The types and layouts in which the caller gives inputs and takes outputs. */
#ifndef PT_COMPILE_INTERFACE_H
#define PT_COMPILE_INTERFACE_H

#include "compile/options.h"

/* Says what the inputs and outputs of a freshly imported graph are, without changing them. */
void pt_describe_terminals(pt_graph *graph, const pt_options *options);

/* Puts conversions at the edges of a freshly imported graph, which later passes merge with the
 * model's own: for --input-type, --output-type and --io-layout, and for integers held in floats. */
void pt_adapt_interface(pt_graph *graph, const pt_options *options);

#endif
