/* Calibration data: for each input a file or a folder of files, with one or more samples each. */
#ifndef PT_WORKBENCH_DATA_CALIBRATION_SAMPLES_H
#define PT_WORKBENCH_DATA_CALIBRATION_SAMPLES_H

#include "workbench/workbench.h"

/* For each sample, an array for each input, exactly as the code reads it. */
typedef PT_LIST(pt_array_list) pt_calibration_samples;

/* From --calibration, for a model that is imported already. */
pt_calibration_samples pt_read_calibration_samples(pt_workbench *w, pt_compilation *c);

#endif
