/* How far float rounding may move each element of a node's result: a running error analysis.
 *
 * An operation rounds in proportion to its result, and a sum in proportion to the magnitudes of its
 * terms, however they cancel. What an operand brings along is scaled by the operation's slope.
 * Roundings are taken to be independent, so their squares add. Whole numbers are exact, and a jump,
 * as of Floor or a comparison, is not rounding. */
#ifndef PT_WORKBENCH_VERIFY_ESTIMATE_H
#define PT_WORKBENCH_VERIFY_ESTIMATE_H

#include "graph/graph.h"

/* Since the model's inputs, and since the layer's. */
typedef enum { PT_ACCUMULATED, PT_OWN, PT_ERROR_KINDS } pt_error_kind;

typedef struct {
  pt_scalar value;
  double noise[PT_ERROR_KINDS]; /* the squares of the errors that rounding explains */
} pt_estimate;

/* The noise of one rounding of a value to that type. */
double pt_rounding_noise(pt_type type, double value);

/* `tensors` leads from each tensor that is not constant to its elements, and gets the output's. */
void pt_estimate_node(const pt_node *node, pt_map *tensors);

/* A quantizer may lawfully be a step off. Inside a loop it is not compared, and so not put right.
 */
bool pt_is_hidden_quantizer(const pt_node *node);
/* After pt_estimate_node: adds such a step, and takes errors through quantizers and dequantizers.
 */
void pt_estimate_steps(const pt_node *node, const pt_map *tensors);

/* A copy of some of a tensor's elements. */
void pt_read_estimates(pt_tensor *tensor, const pt_map *tensors, int64_t first, int64_t count,
                       pt_estimate *to);

#endif
