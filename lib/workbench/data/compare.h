/* How far one tensor is from another. */
#ifndef PT_WORKBENCH_DATA_COMPARE_H
#define PT_WORKBENCH_DATA_COMPARE_H

#include "workbench/data/array.h"

/* An element passes when |got - wanted| <= atol + rtol * |wanted|. NaN equals NaN. */
typedef struct {
  double rtol, atol;
  double outliers; /* the share of elements that may miss */
} pt_tolerance;

/* A tolerance or a limit that nothing has set. */
enum { PT_UNSET = -1 };
#define PT_NO_TOLERANCE ((pt_tolerance){.rtol = PT_UNSET, .atol = PT_UNSET, .outliers = PT_UNSET})

/* `given`, with another's fields, or the defaults for `type`, where its own are negative. */
pt_tolerance pt_merge_tolerances(pt_tolerance given, pt_tolerance otherwise);
pt_tolerance pt_complete_tolerance(pt_tolerance given, pt_type type);

typedef struct {
  int64_t count, miss_count;
  int64_t worst; /* the element with the highest ratio, or among equals the largest error */
  double max_abs_error;
  double relative_error; /* max_abs_error over the largest wanted magnitude */
  double ratio;          /* of an error to its tolerance, at worst */
  double sqnr_db;
  bool passes;
} pt_difference;

/* By value, whatever the types. The arrays have as many elements. */
pt_difference pt_compare(pt_array got, pt_array wanted, pt_tolerance tolerance);
/* The same, where each element may be off by its allowance on top of the tolerance. */
pt_difference pt_compare_allowing(pt_array got, pt_array wanted, pt_tolerance tolerance,
                                  const float *allowances);

/* "3 of 12 elements differ; at [0,4], got 1 and expected 2" */
const char *pt_describe_difference(pt_context *ctx, pt_array got, pt_array wanted,
                                   const pt_difference *difference);

#endif
