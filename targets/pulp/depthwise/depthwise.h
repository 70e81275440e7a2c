/* The kernels among which pt_pulp_depthwise chooses. Each gives NULL where it does not suit. */
#ifndef PT_TARGETS_PULP_DEPTHWISE_DEPTHWISE_H
#define PT_TARGETS_PULP_DEPTHWISE_DEPTHWISE_H

#include "pulp/kernels.h"

pt_kernel *pt_depthwise_3x3(const pt_machine *machine, const pt_filters *filters,
                            const pt_requantizer *q);
pt_kernel *pt_depthwise_planes(const pt_machine *machine, const pt_filters *filters,
                               const pt_requantizer *q);
/* The same with dot products down the columns, for filters that are taller than wide. */
pt_kernel *pt_depthwise_columns(const pt_machine *machine, const pt_filters *filters,
                                const pt_requantizer *q);

#endif
