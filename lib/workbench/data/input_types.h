/* The types of inputs that hold integers in floats, where no flag gives them. Both functions add
 * to the compilation's own --input-type options, so they come before pt_compile_graph. */
#ifndef PT_WORKBENCH_DATA_INPUT_TYPES_H
#define PT_WORKBENCH_DATA_INPUT_TYPES_H

#include "workbench/workbench.h"

/* From data: a file for each input, in order, set after set. Says which flags build the same
 * object, in notes and as "input_type_flags" in `json`. Raw bytes leave a type open. */
void pt_take_input_types(pt_compilation *c, pt_data_files files, cJSON *json);

/* For commands that build no object for the user. Says, for each input, whether it was open. */
const bool *pt_keep_declared_types(pt_compilation *c);

#endif
