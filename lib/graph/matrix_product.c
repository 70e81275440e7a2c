#include "graph/matrix_product.h"

#include "graph/match.h"
#include "graph/traverse.h"

/* The one reduction that no other contains, or NULL. */
static pt_expr *outermost_reduction(pt_expr *rule) {
  pt_expr *found = rule;
  while (found && !pt_is_reduction(found)) {
    pt_expr *user = found;
    found = NULL;
    for (int i = 0; i < user->operand_count && !found; i++)
      if (user->operands[i]->reduces)
        found = user->operands[i];
  }
  if (!found || found->op != PT_OP_REDUCE_SUM)
    return NULL;
  pt_expr *stand_in = pt_variable(rule->graph, PT_SLOT_SUM, found->type, 0, 0);
  if (!pt_type_is_float(found->type))
    stand_in =
        pt_cast(found->type, pt_variable(rule->graph, PT_SLOT_SUM, PT_I64, INT64_MIN, INT64_MAX));
  return pt_replace(rule, found, stand_in)->reduces ? NULL : found;
}

/* The body of nested sums, over the counters of the depth and the run. */
static pt_expr *term_of(pt_matrix_product *product) {
  pt_graph *graph = product->sum->graph;
  pt_expr *counters[PT_SLOT_COUNT], *values[PT_SLOT_COUNT] = {0}, *term = product->sum;
  int count = 0;
  double runs = 1;
  for (; term->op == PT_OP_REDUCE_SUM && count < PT_SLOT_COUNT; term = term->operands[1]) {
    if (count > 0)
      runs *= (double)pt_trips(counters[count - 1]);
    counters[count++] = term->operands[0];
  }
  if (count == 0 || term->reduces || runs * (double)pt_trips(counters[count - 1]) > INT32_MAX / 8)
    return NULL;
  const pt_expr *inner = counters[--count];
  product->runs = (int64_t)runs;
  product->depth = pt_trips(inner);
  values[inner->slot] = pt_affine(
      pt_counter(graph, PT_SLOT_DEPTH - PT_SLOT_COUNTER, product->depth), 1, inner->first);
  pt_expr *run = pt_counter(graph, PT_SLOT_RUN - PT_SLOT_COUNTER, product->runs);
  while (count > 0) {
    const pt_expr *counter = counters[--count];
    if (values[counter->slot])
      return NULL;
    values[counter->slot] =
        pt_affine(pt_with(PT_OP_REM, run, pt_trips(counter)), 1, counter->first);
    run = pt_with(PT_OP_DIV, run, pt_trips(counter));
  }
  return pt_substitute(term, values);
}

static bool is_factor(const pt_expr *e) {
  return e->loads && e->variables >> PT_SLOT_DEPTH & 1 &&
         (e->type == PT_F32 ||
          (e->range.high - e->range.low <= UINT16_MAX && pt_magnitude(e->range) <= 2 * UINT16_MAX));
}

bool pt_match_matrix_product(pt_expr *rule, pt_shape shape, pt_matrix_product *product) {
  *product = (pt_matrix_product){.sum = outermost_reduction(rule), .row_axis = -1};
  const pt_expr *sum = product->sum;
  if (!sum || (sum->type != PT_I32 && sum->type != PT_I64 && sum->type != PT_F32))
    return false;
  pt_expr *term = term_of(product);
  if (term)
    term = pt_without_lossless_casts(term);
  if (!term || term->op != PT_OP_MUL || (term->type != sum->type && !pt_never_wraps(term)) ||
      !is_factor(term->operands[0]) || !is_factor(term->operands[1]))
    return false;
  uint32_t of_one = term->operands[0]->variables ^ term->operands[1]->variables;
  int column = shape.rank - 1;
  while (column >= 0 && !(of_one >> column & 1))
    column--;
  if (column < 0)
    return false;
  int right = term->operands[1]->variables >> column & 1 ? 1 : 0;
  product->column_axis = column;
  product->left = pt_cast(sum->type, term->operands[1 - right]);
  product->right = pt_cast(sum->type, term->operands[right]);
  int64_t rows = 1;
  for (int axis = 0; axis < shape.rank; axis++)
    if (pt_counts_rows(product, axis) && shape.dims[axis] > rows) {
      product->row_axis = axis;
      rows = shape.dims[axis];
    }
  return true;
}

bool pt_is_matrix_product(const pt_node *node) {
  pt_matrix_product product;
  return node->kind == PT_NODE_COMPUTE &&
         pt_match_matrix_product(node->value, node->output->shape, &product);
}
