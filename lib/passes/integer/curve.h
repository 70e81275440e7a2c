/* Functions of one number, as tables.
 *
 * If the number has at most 256 values, the table holds the function's own float results. Otherwise
 * the function is sampled over the span in which it changes, the fewest equal segments that follow
 * the samples are chosen, and deviation.h proves how far it strays from them. */
#ifndef PT_PASSES_INTEGER_CURVE_H
#define PT_PASSES_INTEGER_CURVE_H

#include "passes/integer/form.h"

/* function(argument), where the function is a float expression in pt_curve_variable alone. */
typedef struct {
  const pt_form *argument;
  pt_expr *function;
} pt_curve;

/* The argument, rounded to a float type. */
pt_expr *pt_curve_variable(pt_graph *graph, pt_type type);

/* Its argument has at most 256 values, so that a table gives exactly what the floats would. */
bool pt_curve_is_small(pt_curve curve);

/* Rounded and clamped to the clip range. Unless the curve is small, it is interpolated, and proved
 * to be within `tolerance` before the rounding, the error of its argument included. NULL where no
 * table of a fair size does that. */
pt_expr *pt_curve_round(pt_curve curve, pt_rounding_mode rounding, pt_range clip, double tolerance);

/* As a lossy form, or NULL. */
const pt_form *pt_curve_form(pt_curve curve);

#endif
