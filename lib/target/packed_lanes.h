/* Vectors in the generic loops of a node whose output has several elements in a byte. */
#ifndef PT_TARGET_PACKED_LANES_H
#define PT_TARGET_PACKED_LANES_H

#include "target/target.h"

/* How many elements of a packed output the generic loops make at once along its last axis, if the
 * loop's bounds are multiples of `unit`. Unless it is 1, they fill whole bytes. */
int pt_packing_lanes(const pt_machine *machine, const pt_node *node, pt_expr *rule, int64_t unit);

/* Whether these elements of `tensor` are packed as the output's are, along the same last axis. Such
 * lanes then come from whole bytes too. */
bool pt_lies_as_output(const pt_tensor *output, const pt_tensor *tensor, pt_index index);

#endif
