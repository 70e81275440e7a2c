/* Walking and rewriting expressions. Each shared part is visited once. */
#ifndef PT_GRAPH_TRAVERSE_H
#define PT_GRAPH_TRAVERSE_H

#include "graph/expr.h"

/* Every part of `root`, operands before their users. pt_free the items when done. */
pt_expr_list pt_expr_parts(pt_expr *root);

/* The one of those parts that has `part` as an operand, and only once; or NULL. */
pt_expr *pt_sole_user(pt_expr_list parts, const pt_expr *part);

bool pt_loads_only_constants(pt_expr *root);

/* An estimate of how many values one of those parts takes for one element of the result: the
 * product of the trips of the counters that it depends on or binds, and that their loops do. */
typedef struct {
  double trips[PT_SLOT_COUNT];
  uint32_t rerun_for[PT_SLOT_COUNT]; /* the variables that are free in each counter's loop */
} pt_loop_trips;

pt_loop_trips pt_loop_trips_of(pt_expr_list parts);
double pt_repetitions(const pt_loop_trips *loops, const pt_expr *part);

/* Bottom up: `rule` sees each part after its operands were transformed, and returns what replaces
 * it, of the same type, or the part itself. Simplification may show it its own results again. */
typedef pt_expr *pt_expr_rule(pt_expr *e, void *user);
pt_expr *pt_transform(pt_expr *root, pt_expr_rule *rule, void *user);

/* `root` with `replacement` wherever it has `part`. */
pt_expr *pt_replace(pt_expr *root, pt_expr *part, pt_expr *replacement);

/* Replaces free variables, all at once; a NULL slot stays. Counters are renamed where they would
 * capture a variable of a replacement. */
pt_expr *pt_substitute(pt_expr *root, pt_expr *const values[PT_SLOT_COUNT]);

/* A node's rule for the element at `index`: substitutes the axes. */
pt_expr *pt_at(pt_expr *rule, pt_index index);

#endif
