/* Known expressions, which load only constants, as arrays of numbers. The scale of a channel is
 * such an expression, and its domain is the few values of its index that it can be asked for. The
 * pass computes on those arrays, and turns the results back into loads from small tables. */
#ifndef PT_PASSES_INTEGER_KNOWN_H
#define PT_PASSES_INTEGER_KNOWN_H

#include "graph/graph.h"

typedef struct {
  pt_graph *graph;
  pt_index keys;  /* positions or conditions; the expressions vary through these alone */
  pt_shape shape; /* how many values each key takes */
  int64_t size;
  /* The keys are more than variables, so that some of their combinations may never occur. */
  bool is_loose;
} pt_domain;

/* One domain for all the expressions, some of which may be NULL. NULL if it would be too large. */
const pt_domain *pt_domain_of(pt_graph *graph, pt_expr *const *known, int count);

double *pt_known_values(const pt_domain *domain, pt_expr *known);

/* The entry for the element at hand: a literal or a load, of an integer type or of f32. The
 * values are copied. */
pt_expr *pt_known_integers(const pt_domain *domain, const double *values);
pt_expr *pt_known_reals(const pt_domain *domain, const double *values);

/* The very bounds of its values; infinite if they are too many to look at, or one is NaN. */
pt_range pt_known_range(pt_expr *known);
/* A literal, if all its values are one. */
pt_expr *pt_known_simplified(pt_expr *known);

#endif
