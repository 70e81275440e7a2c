/* Loops whose body is a subgraph of the file, as one loop of the graph.
 *
 * Such a body carries everything: weights that never change, counters, and its own condition. So it
 * is imported several times:
 *
 * 1. The first step, on the first values. What it hands back unchanged is supposed never to change,
 *    and a whole number that is still constant is supposed to be a counter.
 * 2. Any step, on those suppositions. One that proves wrong is dropped, and this is done again.
 *    The condition then tells how many steps there can be.
 * 3. Any step, for that many.
 *
 * What the first two have added to the graph is never used, and is swept away. The code is in
 * loops/. */
#ifndef PT_IMPORT_LOOPS_H
#define PT_IMPORT_LOOPS_H

#include "import/import.h"
#include "ops/loop.h"

/* Imports step `number`. Replaces `carried`, fills `slices`, and returns whether another step is to
 * follow. It may abandon the attempt, for a body that has to be unrolled. */
typedef pt_expr *pt_subgraph_step(void *user, pt_expr *number, pt_tensor **carried,
                                  pt_tensor **slices);

typedef struct {
  pt_expr *starts;     /* whether there is a first step */
  pt_expr *most_steps; /* an i64, or NULL */
  int carried_count, collected_count;
  pt_tensor *const *initial;
  const pt_direction *directions; /* of what is collected; NULL if all are forward */
  pt_subgraph_step *step;
  void *user;
} pt_subgraph_loop;

typedef struct {
  pt_loop_results results;
  pt_tensor *count;   /* of the steps that ran: an i32 scalar, constant if that is known */
  bool may_end_early; /* by what a step returns */
} pt_rolled_loop;

/* False, with no error reported, if the loop has to be unrolled: a shape changes or depends on the
 * step, its results are wanted at compile time, it has no known bound, or its body has an error. */
bool pt_roll_subgraph(pt_graph *graph, pt_subgraph_loop loop, pt_rolled_loop *rolled);

/* An entry of a vector of positions, in terms of the steps' numbers where it follows from them. */
pt_expr *pt_entry_in_steps(pt_tensor *vector, int entry);

/* Whether x[start:end] moves with the step, keeps its length, and stays inside an axis. If so, `x`
 * is replaced by that part. */
bool pt_cut_moving_window(pt_tensor **x, int axis, pt_expr *start, pt_expr *end);

typedef void *pt_importer(pt_graph *graph, pt_model_file file, const pt_import_options *options);

/* Has `import` fill a new graph, and returns what that does. Something may need a loop's result at
 * compile time, so after a failure it is tried again with the subgraphs unrolled. */
void *pt_import_rolled_or_not(pt_context *ctx, pt_model_file file, const pt_import_options *options,
                              pt_importer *import);

/* Fails if an unrolled loop is about to take more steps than the limit. */
void pt_check_unrolled_steps(pt_context *ctx, int64_t steps);

#endif
