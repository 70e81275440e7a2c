/* Between a tensor as the device stores it and as the model has it. */
#ifndef PT_WORKBENCH_VERIFY_DEVICE_FORM_H
#define PT_WORKBENCH_VERIFY_DEVICE_FORM_H

#include "workbench/data/array.h"

pt_array pt_unpack(pt_context *ctx, const pt_tensor *tensor, pt_bytes bytes);
/* Later layers rely on the tensor's range, so the values are clamped into it. */
pt_bytes pt_pack(pt_context *ctx, const pt_tensor *tensor, pt_array array);

/* Channels that were pruned come back as zeros. */
pt_array pt_to_model_layout(pt_context *ctx, pt_array array, const pt_source *source);
pt_array pt_from_model_layout(pt_context *ctx, pt_array array, const pt_source *source,
                              pt_shape shape);

#endif
