/* NumPy's .npy files. */
#ifndef PT_WORKBENCH_DATA_NPY_H
#define PT_WORKBENCH_DATA_NPY_H

#include "workbench/data/array.h"

bool pt_is_npy(pt_bytes bytes);
pt_array pt_read_npy(pt_context *ctx, pt_bytes bytes);
/* Types that NumPy lacks are widened. */
pt_bytes pt_write_npy(pt_context *ctx, pt_array array);

#endif
