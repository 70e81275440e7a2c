/* The passes that make a state cost no more than what changes in it. The planner then writes that
 * in place; see plan/draft/in_place.c.
 *
 *   integers.c   a float state that is only ever quantized is kept as those integers
 *   split.c      a stack of states, which the model takes apart and joins again, becomes several
 *   updates.c    what replaces a few elements becomes an UPDATE of the stored tensor itself
 *   status.c     the run reports a position outside a state
 *   layout.c     a state lies in the order in which its next value is computed
 *   rings.c      a history moves on through its memory, and is not copied */
#ifndef PT_PASSES_STATES_STATES_H
#define PT_PASSES_STATES_STATES_H

#include "graph/graph.h"

/* The steps of pt_simplify_states. */
void pt_split_states(pt_graph *graph);
void pt_lengthen_windows(pt_graph *graph);
void pt_check_positions(pt_graph *graph);
void pt_quantize_states(pt_graph *graph);

/* Once conversions and transposes have cancelled, UPDATEs read past the moves that are left.
 * Returns whether a transpose has gone from before one to behind it. */
bool pt_update_stored_tensors(pt_graph *graph);

/* moves.c */

/* The element at the tensor's own axes, from as far back as elements are only moved. */
pt_expr *pt_original_element(pt_tensor *tensor);

/* For pt_transform: each load from as far back as that costs no division. */
pt_expr *pt_skip_moves(pt_expr *e, void *unused);

/* Whether a load over the axes of `shape` takes each element of its tensor once, by a transpose.
 * Then `inverse`, over the axes of that tensor, is where each element goes. */
bool pt_is_permutation(const pt_expr *load, pt_shape shape, pt_index *inverse);

/* Whether a rule only picks elements by position, as a slice, a pad or a concat does. */
bool pt_only_picks(const pt_expr *rule);

/* `is_marked` is by the tensors' ids. */
bool pt_reads_any(const pt_node *node, const bool *is_marked);

/* `old`, a state so far, is now computed by a rule that loads only states. */
void pt_define_state_tensor(pt_tensor *old, pt_expr *rule);

/* Every load in the rule, once each. */
pt_expr_list pt_loads_of(pt_expr *rule);

#endif
