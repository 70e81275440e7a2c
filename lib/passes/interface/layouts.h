/* The layouts that a model's inputs and outputs have in its file. */
#ifndef PT_PASSES_INTERFACE_LAYOUTS_H
#define PT_PASSES_INTERFACE_LAYOUTS_H

#include "passes/interface/options.h"

/* Sets each terminal's layout: as --model-layout says, or else as the operators show. Under
 * --io-layout nhwc, an image for which neither does follows its format's custom, or is refused. */
void pt_find_layouts(pt_graph *graph, const pt_interface_options *options);

#endif
