/* Between the user's data and the inputs and outputs of a compiled model. */
#ifndef PT_WORKBENCH_DATA_TERMINALS_H
#define PT_WORKBENCH_DATA_TERMINALS_H

#include "workbench/data/array.h"
#include "workbench/workbench.h"

/* The files of --input. */
pt_data_files pt_read_inputs(pt_workbench *w);

/* A file for each input, in the inputs' order. Files go by their array's name, and those without
 * one by position. */
pt_data_files pt_files_by_input(pt_compilation *c, pt_data_files files);

/* An array for each input, exactly as the code reads it, from files in the model's own types and
 * shapes: a test case's, or calibration data. */
pt_array_list pt_fit_inputs(pt_compilation *c, pt_data_files files);

/* The same from the user's files or, if there are none, from --seed. The files also settle input
 * types that are open, so this comes before pt_compile_graph. */
pt_array_list pt_choose_inputs(pt_workbench *w, pt_compilation *c, pt_data_files files);

/* One of those, in the shape that the model declares. */
pt_array pt_declared_input(const pt_compilation *c, int index, pt_array input);

/* From the bytes of each output to the outputs that the model declares, in its own shapes. */
pt_array_list pt_declared_outputs(pt_compilation *c, const pt_bytes *outputs);

#endif
