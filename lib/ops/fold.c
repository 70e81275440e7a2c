/* Evaluates whole nodes, and with that the constants. */
#include "ops/interpreter.h"

#include "graph/linear.h"
#include "graph/traverse.h"
#include "support/arithmetic.h"
#include "support/file.h"

#include <math.h>
#include <string.h>

typedef struct {
  const pt_node *node;
  pt_data_source *source;
  void *user;
  void *output;
} evaluation;

static const void *data_of(const pt_tensor *tensor, void *user) {
  const evaluation *run = user;
  if (tensor == run->node->output)
    return run->output;
  assert(tensor->is_constant || run->source);
  return tensor->is_constant ? pt_data((pt_tensor *)tensor) : run->source(tensor, run->user);
}

/* Moves to the next point in row-major order. */
static void advance(pt_shape shape, int64_t *point) {
  for (int i = shape.rank - 1; i >= 0 && ++point[i] == shape.dims[i]; i--)
    point[i] = 0;
}

/* Transposes and slices of weights are most of what is folded, and need no interpreter. */
static bool copy_strided(evaluation *run, pt_expr *rule) {
  if (rule->op != PT_OP_LOAD || run->node->output->shape.rank == 0)
    return false;
  pt_linear position =
      pt_linear_form(pt_flatten_index(rule->graph, rule->tensor->shape, pt_load_index(rule)));
  int64_t strides[PT_MAX_RANK] = {0}, point[PT_MAX_RANK] = {0};
  for (int i = 0; i < position.count; i++) {
    if (position.terms[i].atom->op != PT_OP_VARIABLE)
      return false;
    strides[position.terms[i].atom->slot] += position.terms[i].scale;
  }
  pt_shape rows = run->node->output->shape;
  int64_t length = rows.dims[--rows.rank], size = pt_type_bytes(rule->type);
  int64_t step = strides[rows.rank] * size;
  const char *data = data_of(rule->tensor, run);
  char *to = run->output;
  for (int64_t row = pt_shape_count(rows); row > 0; row--, advance(rows, point)) {
    pt_touch(rule->graph->ctx, (size_t)(length * size));
    int64_t from = position.offset * size;
    for (int i = 0; i < rows.rank; i++)
      from += point[i] * strides[i] * size;
    for (int64_t i = 0; i < length; i++, from += step, to += size)
      if (size == 4)
        memcpy(to, data + from, 4);
      else
        for (int byte = 0; byte < size; byte++)
          to[byte] = data[from + byte];
  }
  return true;
}

static void evaluate_rule(evaluation *run, pt_expr *rule) {
  const pt_tensor *output = run->node->output;
  pt_evaluator *evaluator = pt_evaluator_create_with(rule, data_of, run);
  pt_scalar axes[PT_MAX_RANK][PT_EVALUATION_BATCH], results[PT_EVALUATION_BATCH];
  const pt_scalar *variables[PT_SLOT_COUNT] = {0};
  for (int k = 0; k < output->shape.rank; k++)
    variables[k] = axes[k];
  int64_t point[PT_MAX_RANK] = {0}, count = pt_tensor_count(output);
  for (int64_t done = 0; done < count; done += PT_EVALUATION_BATCH) {
    int64_t points = pt_min64(count - done, PT_EVALUATION_BATCH);
    for (int i = 0; i < points; i++, advance(output->shape, point))
      for (int k = 0; k < output->shape.rank; k++)
        axes[k][i].i = point[k];
    pt_touch(rule->graph->ctx, (size_t)(points * pt_type_bytes(output->type)));
    pt_evaluate(evaluator, variables, points, results);
    for (int i = 0; i < points; i++)
      pt_scalar_write(output->type, run->output, done + i, results[i]);
  }
  pt_evaluator_destroy(evaluator);
}

static void evaluate_update(evaluation *run) {
  const pt_node *node = run->node;
  const pt_update *update = &node->update;
  pt_expr *target = pt_flatten_index(node->output->graph, node->output->shape, update->target);
  pt_evaluator *condition = pt_evaluator_create_with(update->condition, data_of, run);
  pt_evaluator *position = pt_evaluator_create_with(target, data_of, run);
  pt_evaluator *value = pt_evaluator_create_with(node->value, data_of, run);
  int64_t point[PT_MAX_RANK] = {0};
  pt_scalar axes[PT_MAX_RANK], holds, where, what;
  const pt_scalar *variables[PT_SLOT_COUNT] = {0};
  for (int64_t n = pt_shape_count(update->domain); n > 0; n--, advance(update->domain, point)) {
    for (int k = 0; k < update->domain.rank; k++) {
      axes[k].i = point[k];
      variables[k] = &axes[k];
    }
    pt_evaluate(condition, variables, 1, &holds);
    if (!holds.i)
      continue;
    pt_evaluate(position, variables, 1, &where);
    pt_evaluate(value, variables, 1, &what);
    pt_scalar_write(node->output->type, run->output, where.i, what);
  }
  pt_evaluator_destroy(condition);
  pt_evaluator_destroy(position);
  pt_evaluator_destroy(value);
}

static int64_t unpacked_bytes(const pt_tensor *tensor) {
  return pt_tensor_count(tensor) * pt_type_bytes(tensor->type);
}

void pt_evaluate_node(const pt_node *node, pt_data_source *source, void *user, void *output) {
  evaluation run = {node, source, user, output};
  if (pt_tensor_count(node->output) == 0)
    return;
  if (node->kind == PT_NODE_VIEW || node->kind == PT_NODE_UPDATE) {
    memcpy(output, data_of(node->input, &run), (size_t)unpacked_bytes(node->output));
    if (node->kind == PT_NODE_UPDATE)
      evaluate_update(&run);
    return;
  }
  pt_expr *rule = pt_node_rule(node);
  if (!copy_strided(&run, rule))
    evaluate_rule(&run, rule);
}

/* Everything that the tensor's producer reads has its data. */
static void fold(pt_tensor *tensor) {
  pt_context *ctx = tensor->graph->ctx;
  const pt_node *node = tensor->producer;
  if (node->kind == PT_NODE_VIEW) {
    tensor->data = node->input->data;
    tensor->range = node->input->range;
    tensor->producer = NULL;
    return;
  }
  void *data = pt_alloc_bulk(ctx, (size_t)unpacked_bytes(tensor));
  pt_evaluate_node(node, NULL, NULL, data);
  pt_tensor_set_data(tensor, data);
}

/* The constants without data that this one is made from, each after those that it reads. A chain of
 * them can be longer than the stack is deep. */
static pt_tensor_list folding_order(pt_tensor *constant) {
  pt_context *ctx = constant->graph->ctx;
  pt_tensor_list pending = {0}, order = {0};
  pt_map listed = {0};
  PT_PUSH(ctx, pending, constant);
  while (pending.count > 0) {
    int waiting = pending.count;
    pt_tensor *tensor = pending.items[waiting - 1];
    pt_tensor_list reads = tensor->producer->reads;
    for (int i = 0; i < reads.count; i++)
      if (!reads.items[i]->data && !pt_map_get(&listed, reads.items[i]))
        PT_PUSH(ctx, pending, reads.items[i]);
    if (pending.count > waiting)
      continue;
    if (!pt_map_get(&listed, tensor))
      PT_PUSH(ctx, order, tensor);
    pt_map_put(ctx, &listed, tensor, tensor);
    pending.count--;
  }
  pt_map_clear(ctx, &listed);
  pt_free(ctx, pending.items);
  return order;
}

/* The trips of a rule's innermost loop, over the whole node. */
static double folding_steps(const pt_node *node) {
  double points = (double)pt_shape_count(node->kind == PT_NODE_UPDATE ? node->update.domain
                                                                      : node->output->shape);
  if (node->kind == PT_NODE_CONV)
    return (double)pt_node_macs(node);
  if (!node->value->reduces)
    return points;
  pt_expr_list parts = pt_expr_parts(node->value);
  double trips[PT_SLOT_COUNT] = {0}, most = 1;
  for (int i = 0; i < parts.count; i++) {
    const pt_expr *e = parts.items[i];
    if (e->op == PT_OP_VARIABLE)
      trips[e->slot] = (double)(e->last - e->first + 1);
    double terms = 1;
    for (int slot = PT_SLOT_COUNTER; slot < PT_SLOT_SUM; slot++)
      terms *= e->variables >> slot & 1 ? trips[slot] : 1;
    most = fmax(most, terms);
  }
  pt_free(node->output->graph->ctx, parts.items);
  return points * most;
}

/* Before any of the work is done, so that a refusal is quick. */
static void check_limits(pt_context *ctx, pt_tensor_list order) {
  pt_origin origin = ctx->origin;
  double steps = 0;
  for (int i = 0; i < order.count; i++) {
    const pt_node *node = order.items[i]->producer;
    if (node->kind == PT_NODE_VIEW)
      continue;
    ctx->origin = node->origin;
    int64_t bytes = unpacked_bytes(node->output);
    steps += folding_steps(node);
    if (bytes > PT_MAX_FOLDED_BYTES)
      pt_fail(ctx, "its constant result takes %" PRId64 " bytes; the limit is %d", bytes,
              PT_MAX_FOLDED_BYTES);
    if (steps > PT_MAX_FOLDING_STEPS)
      pt_fail(ctx, "its constant result takes %.0f steps to compute; the limit is %d", steps,
              PT_MAX_FOLDING_STEPS);
  }
  ctx->origin = origin;
}

const void *pt_data(pt_tensor *constant) {
  assert(constant->is_constant);
  if (constant->data)
    return constant->data;
  pt_context *ctx = constant->graph->ctx;
  pt_tensor_list order = folding_order(constant);
  check_limits(ctx, order);
  for (int i = 0; i < order.count; i++)
    if (!order.items[i]->data)
      fold(order.items[i]);
  pt_free(ctx, order.items);
  return constant->data;
}

int64_t pt_data_integer(pt_tensor *constant, int64_t index) {
  assert(index >= 0 && index < pt_tensor_count(constant));
  pt_scalar value = pt_scalar_read(constant->type, pt_data(constant), index);
  return pt_type_is_float(constant->type) ? pt_scalar_cast(constant->type, value, PT_I64).i
                                          : value.i;
}

double pt_data_real(pt_tensor *constant, int64_t index) {
  assert(index >= 0 && index < pt_tensor_count(constant));
  return (double)pt_scalar_number(constant->type,
                                  pt_scalar_read(constant->type, pt_data(constant), index));
}
