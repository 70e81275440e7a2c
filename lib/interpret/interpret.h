/* The interpreter: constant folding, tables and reference results all come from here.
 *
 * expression.c turns a rule into a list of steps, operands first, and runs each step on a batch of
 * points, so that the choice of the operation is made once for the batch. node.c runs a node's rule
 * over its whole output. fold.c does that for a constant, and all that it is made from, when its
 * data is first asked for, after charging the work to the model's budget. */
#ifndef PT_INTERPRET_INTERPRET_H
#define PT_INTERPRET_INTERPRET_H

#include "graph/graph.h"

/* A constant's elements, folded on first use. Fails past the limits on folding. */
const void *pt_data(pt_tensor *constant);
int64_t pt_data_integer(pt_tensor *constant, int64_t index);
double pt_data_real(pt_tensor *constant, int64_t index);

/* Returns the tensor. If it is constant it is folded first, so that rules which load it see its
 * values and their range. */
pt_tensor *pt_fold_if_constant(pt_tensor *tensor);

/* Folds several at once, so that too much work is refused before any of it is done. */
void pt_fold(pt_graph *graph, pt_tensor *const *constants, int count);

/* Where the interpreter finds the elements of a tensor that is not constant. */
typedef const void *pt_data_source(const pt_tensor *tensor, void *user);

/* Writes the node's whole output. `source` may be NULL if the node reads only constants. */
void pt_evaluate_node(const pt_node *node, pt_data_source *source, void *user, void *output);

/* An expression, prepared to be evaluated at many points. It loads constants only. */
typedef struct pt_evaluator pt_evaluator;
pt_evaluator *pt_evaluator_create(pt_expr *e);
void pt_evaluator_destroy(pt_evaluator *evaluator);

/* results[i] is the value where the variable in each free slot s is variables[s][i]. Points are
 * evaluated in batches, so give it hundreds at a time. */
void pt_evaluate(pt_evaluator *evaluator, const pt_scalar *const variables[PT_SLOT_COUNT],
                 int64_t count, pt_scalar *results);

#endif
