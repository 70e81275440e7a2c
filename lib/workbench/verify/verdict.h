/* The checks of a plan's kernels and outputs, as the rows and counts that the user is given. */
#ifndef PT_WORKBENCH_VERIFY_VERDICT_H
#define PT_WORKBENCH_VERIFY_VERDICT_H

#include "workbench/print/rows.h"
#include "workbench/verify/check.h"

typedef struct {
  const char *reference; /* its description */
  pt_layer_rows rows;
  /* For each row: the check of its first kernel that fails, or else of the one that comes nearest
   * to that. The row's output is then that kernel's. */
  pt_layer_check *checks;
  int first_failed_row; /* -1 for none */
  double max_abs_error; /* of any kernel */
} pt_verdict;

pt_verdict pt_verdict_of(const pt_plan *plan, const pt_layer_check *checks, const char *reference);

/* Prints the verdict or adds it to the JSON, and reports what is wrong. Fails unless all is well.
 */
void pt_conclude(pt_workbench *w, const pt_verdict *verdict, pt_output_checks outputs);

#endif
