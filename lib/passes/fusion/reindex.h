/* What the passes know about nodes that only move elements. */
#ifndef PT_PASSES_FUSION_REINDEX_H
#define PT_PASSES_FUSION_REINDEX_H

#include "graph/graph.h"

/* Whether a node of this kind computes the tensor at run time, and its work may move elsewhere. */
bool pt_can_take_apart(const pt_tensor *tensor, pt_node_kind kind);

/* Whether each element of the tensor is one element of another, chosen by position alone. */
bool pt_is_reindexed(const pt_tensor *tensor);

/* The same element, from as far back through such tensors as costs no further division. Given
 * `with_quotients`, those that a node computes anyway do not count. */
pt_expr *pt_load_through(pt_expr *load, bool with_quotients);

/* The same from as far back as there are any, whatever that costs. */
pt_expr *pt_load_furthest(pt_expr *load);

/* Whether a rule over `shape` takes a whole tensor with this load, each element at its own place in
 * row-major order. */
bool pt_loads_in_order(const pt_expr *load, pt_shape shape);

/* pt_compute, or a view where that is all that the rule comes to. */
pt_tensor *pt_compute_or_view(pt_type type, pt_shape shape, pt_expr *rule);

/* A rule over `shape` as one over `other`, which has the same elements in the same order. NULL if
 * that takes further divisions. */
pt_expr *pt_rule_in_shape(pt_expr *rule, pt_shape shape, pt_shape other);

/* Gives a node an equal rule, which may no longer load the input of its role: the role goes. */
void pt_set_rule(pt_node *node, pt_expr *rule);

/* Lets `inner`, which has the elements of `named` with their axes in `order` (NULL: as they are),
 * stand for the same tensor of the user's model. */
void pt_share_source(pt_tensor *inner, const pt_tensor *named, const int *order);

#endif
