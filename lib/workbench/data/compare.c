#include "workbench/data/compare.h"

#include "support/arithmetic.h"

#include <math.h>

pt_tolerance pt_merge_tolerances(pt_tolerance given, pt_tolerance otherwise) {
  return (pt_tolerance){.rtol = given.rtol >= 0 ? given.rtol : otherwise.rtol,
                        .atol = given.atol >= 0 ? given.atol : otherwise.atol,
                        .outliers = given.outliers >= 0 ? given.outliers : otherwise.outliers};
}

pt_tolerance pt_complete_tolerance(pt_tolerance given, pt_type type) {
  bool is_float = pt_type_is_float(type);
  pt_tolerance usual = is_float ? (pt_tolerance){.rtol = 1e-3, .atol = 1e-4} : (pt_tolerance){0};
  return pt_merge_tolerances(given, usual);
}

static double error_at(pt_array got, pt_array wanted, int64_t index) {
  /* As doubles, large integers that differ could seem equal. */
  if (!pt_type_is_float(got.type) && !pt_type_is_float(wanted.type))
    return fabs((double)(pt_scalar_integer(got.type, pt_array_element(got, index)) -
                         pt_scalar_integer(wanted.type, pt_array_element(wanted, index))));
  double a = pt_array_number(got, index), b = pt_array_number(wanted, index);
  if (a == b || (isnan(a) && isnan(b)))
    return 0;
  return isfinite(a) && isfinite(b) ? fabs(a - b) : INFINITY;
}

pt_difference pt_compare(pt_array got, pt_array wanted, pt_tolerance tolerance) {
  return pt_compare_allowing(got, wanted, tolerance, NULL);
}

pt_difference pt_compare_allowing(pt_array got, pt_array wanted, pt_tolerance tolerance,
                                  const float *allowances) {
  pt_difference difference = {.count = pt_shape_count(wanted.shape)};
  double signal = 0, noise = 0, largest = 0;
  for (int64_t i = 0; i < difference.count; i++) {
    double value = pt_array_number(wanted, i);
    double error = error_at(got, wanted, i);
    double magnitude = isfinite(value) ? fabs(value) : 0;
    double allowed = tolerance.atol + tolerance.rtol * magnitude + (allowances ? allowances[i] : 0);
    double ratio = error == 0 ? 0 : error / allowed;
    if (ratio > difference.ratio ||
        (ratio == difference.ratio && error > difference.max_abs_error)) {
      difference.ratio = ratio;
      difference.worst = i;
    }
    if (error > allowed)
      difference.miss_count++;
    difference.max_abs_error = fmax(difference.max_abs_error, error);
    largest = fmax(largest, magnitude);
    signal += magnitude * magnitude;
    noise += error * error;
  }
  difference.relative_error =
      difference.max_abs_error == 0 ? 0 : difference.max_abs_error / largest;
  difference.sqnr_db = pt_sqnr_db(signal, noise);
  difference.passes =
      (double)difference.miss_count <= tolerance.outliers * (double)difference.count;
  return difference;
}

static const char *number_text(pt_context *ctx, pt_array array, int64_t index) {
  return pt_scalar_text(ctx, array.type, pt_array_element(array, index), 9);
}

const char *pt_describe_difference(pt_context *ctx, pt_array got, pt_array wanted,
                                   const pt_difference *difference) {
  return pt_format(ctx, "%" PRId64 " of %" PRId64 " elements differ; at %s, got %s and expected %s",
                   difference->miss_count, difference->count,
                   pt_position_text(ctx, wanted.shape, difference->worst),
                   number_text(ctx, got, difference->worst),
                   number_text(ctx, wanted, difference->worst));
}
