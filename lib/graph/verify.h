/* Checks what the passes, the planner and code generation take for granted in a graph. A failure is
 * a bug of ours, never of the user's model. */
#ifndef PT_GRAPH_VERIFY_H
#define PT_GRAPH_VERIFY_H

#include "graph/graph.h"

typedef struct {
  const char *pass;      /* the one to blame, or NULL */
  bool is_folded;        /* every constant that is read must have its data */
  bool looks_into_rules; /* at each load and variable, which takes about as long as a pass */
} pt_verification;

/* Fails (pt_fail) at the first fault, and names its node. */
void pt_graph_verify(const pt_graph *graph, pt_verification verification);

#endif
