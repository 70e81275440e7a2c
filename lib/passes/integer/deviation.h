/* A proof of how far a function strays from a straight line. Samples would miss a sharp peak, so
 * the function and its slope are bounded over whole intervals, which are halved until that
 * is close. */
#ifndef PT_PASSES_INTEGER_DEVIATION_H
#define PT_PASSES_INTEGER_DEVIATION_H

#include "graph/interval.h"
#include "passes/integer/curve.h"

typedef struct pt_deviation pt_deviation;

/* Values outside the clip range count as its ends. `position_error` is added to the error of the
 * argument. Intervals are halved until the line's own share of the bound is within `goal`. */
pt_deviation *pt_deviation_create(pt_curve curve, pt_real_interval clip, double position_error,
                                  double goal);
/* Takes in the line that goes from `first` to `last` over the span. */
void pt_deviation_add(pt_deviation *d, pt_real_interval span, double first, double last);
/* The bound for all the lines; infinite if none was found. Destroys `d`. */
double pt_deviation_finish(pt_deviation *d);

#endif
