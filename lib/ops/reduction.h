/* Reductions over whole axes, and what is made of them. `axes` has a bit for each. */
#ifndef PT_OPS_REDUCTION_H
#define PT_OPS_REDUCTION_H

#include "graph/graph.h"

/* `rule` ranges over pt_axes(shape). The result is a rule over pt_reduced_shape's axes. */
pt_expr *pt_reduce_axes(pt_opcode op, pt_expr *rule, pt_shape shape, uint32_t axes);
pt_shape pt_reduced_shape(pt_shape shape, uint32_t axes);  /* those axes become 1 */
pt_shape pt_squeezed_shape(pt_shape shape, uint32_t axes); /* those axes go */

/* The reduced axes stay, as 1. The result has the rule's type. */
pt_tensor *pt_reduced(pt_opcode op, pt_expr *rule, pt_shape shape, uint32_t axes);
/* As pt_reduce_axes. Integers are summed in 64 bits where they must be, and the mean truncates. */
pt_expr *pt_mean_rule(pt_expr *rule, pt_shape shape, uint32_t axes);
pt_tensor *pt_mean(pt_tensor *x, uint32_t axes);
/* The position of the first or last extreme. `op` is PT_OP_REDUCE_MAX or PT_OP_REDUCE_MIN. */
pt_tensor *pt_arg_extreme(pt_tensor *x, pt_opcode op, int axis, bool last, pt_type type);

/* The logarithm of a sum of exponentials, the largest of which is usually 1. It keeps the digits
 * that the others would lose on being added to that 1. */
pt_expr *pt_log_of_sum(pt_expr *sum);

/* On floats. The first and the last give their node its role. */
pt_tensor *pt_softmax(pt_tensor *x, int axis);
pt_tensor *pt_log_softmax(pt_tensor *x, int axis);
pt_tensor *pt_normalize(pt_tensor *x, uint32_t axes, double epsilon);
/* What it is made of: the mean, and the variance about it, in the type that pt_load gives. */
typedef struct {
  pt_tensor *mean, *variance;
} pt_moments;
pt_moments pt_moments_of(pt_tensor *x, uint32_t axes);

#endif
