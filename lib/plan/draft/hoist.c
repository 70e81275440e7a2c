/* A dense layer on a step's slice of a sequence does not depend on the steps before. So the slices
 * of several steps go through it together, which reads the weights once for all of them:
 *
 *   for each t                        for each t
 *     a = dense(x[t])        =>         if t % 16 == 0:  chunk = dense(x[t : t + 16])
 *     h = f(a, h)                       h = f(chunk[t % 16], h)
 *
 * The last chunk ends with the sequence, and may repeat a few steps of the one before. A chunk of
 * all steps is computed before the loop. */
#include "graph/linear.h"
#include "graph/loop.h"
#include "graph/traverse.h"
#include "plan/draft/split.h"
#include "support/arithmetic.h"

#include <string.h>

/* Set by hand. Kernels take up to 8 rows at a time, and gain little from many more. */
enum {
  CHUNK_BYTES = 16 << 10, /* for all chunks of one loop, */
  L1_SHARE = 8,           /* or one part in this many of L1, */
  FEWEST_STEPS = 8,       /* unless that is less than this */
  DEEPEST_INPUT = 6,      /* nodes between the sequence and the layer */
};

/* A variable that stands for the step, in a slot that no rule without a reduction uses. */
enum { SLOT_STEP = PT_SLOT_SUM - 1 };

typedef struct {
  pt_graph_loop *loop;
  int64_t steps;         /* of a chunk */
  pt_graph_loop *scope;  /* in which chunks are computed */
  pt_node_list nodes;    /* that compute them */
  bool keeps_subnormals; /* some node of the input at hand does */
} product_hoister;

static bool changes_in(const pt_tensor *tensor, const pt_graph_loop *loop) {
  return pt_is_inside(tensor->varies_with, loop);
}

static pt_expr *look_behind(pt_expr *e, void *hoister) {
  product_hoister *h = hoister;
  if (e->op != PT_OP_LOAD || !changes_in(e->tensor, h->loop))
    return e;
  const pt_node *node = e->tensor->producer;
  if (node->kind != PT_NODE_VIEW &&
      (node->kind != PT_NODE_COMPUTE || node->value->reduces || node->attention))
    return e;
  h->keeps_subnormals |= node->rule_keeps_subnormals;
  return pt_at(pt_node_rule(node), pt_load_index(e));
}

/* Whether the rule loads nothing that the loop computes, but for the step's number if it may. */
static bool is_known_before(pt_expr *rule, const pt_graph_loop *loop, bool may_load_number) {
  pt_expr_list parts = pt_expr_parts(rule);
  bool is_known = true;
  for (int i = 0; i < parts.count; i++) {
    const pt_tensor *tensor = parts.items[i]->tensor;
    if (tensor)
      is_known &= tensor == loop->number ? may_load_number : !changes_in(tensor, loop);
  }
  pt_free(rule->graph->ctx, parts.items);
  return is_known;
}

/* The input of a dense layer that can be hoisted, with SLOT_STEP for the step; else NULL. */
static pt_expr *input_rule(product_hoister *h, const pt_node *node) {
  pt_graph *graph = node->output->graph;
  if (!pt_is_dense_layer(node) || node->within != h->loop ||
      changes_in(node->conv.weights, h->loop) || node->input->packed_bits ||
      node->output->packed_bits)
    return NULL;
  pt_expr *rule = pt_load_stored(node->input, pt_axes(graph, node->input->shape));
  h->keeps_subnormals = false;
  for (int depth = 0; depth < DEEPEST_INPUT; depth++)
    rule = pt_transform(rule, look_behind, h);
  if (!is_known_before(rule, h->loop, true))
    return NULL;
  pt_expr *step = pt_variable(graph, SLOT_STEP, PT_INDEX, 0, h->loop->steps - 1);
  rule = pt_replace(rule, pt_element(h->loop->number), pt_cast(PT_I32, step));
  return pt_loads_only_constants(rule) ? NULL : rule;
}

static bool reads_backward(pt_expr *rule) {
  int64_t stride = 0;
  if (rule->op == PT_OP_LOAD)
    pt_linear_step(pt_flatten_index(rule->graph, rule->tensor->shape, pt_load_index(rule)),
                   SLOT_STEP, &stride);
  return stride < 0;
}

static pt_tensor *add_to_chunk(product_hoister *h, pt_tensor *tensor) {
  tensor->producer->within = h->scope;
  PT_PUSH(tensor->graph->ctx, h->nodes, tensor->producer);
  return tensor;
}

/* A chunk of a backward loop has its last step first, as the sequence does. */
static pt_expr *in_order(const product_hoister *h, pt_expr *position, bool is_backward) {
  return is_backward ? pt_affine(position, -1, h->steps - 1) : position;
}

static pt_tensor *chunk_input(product_hoister *h, const pt_node *node, pt_expr *rule) {
  pt_graph *graph = rule->graph;
  pt_shape shape = node->input->shape;
  shape.dims[1] = h->steps;
  pt_expr *first = pt_with(PT_OP_MIN, pt_step_number(h->loop), h->loop->steps - h->steps);
  pt_expr *values[PT_SLOT_COUNT] = {
      [SLOT_STEP] = pt_add(first, in_order(h, pt_axis(graph, 1, h->steps), reads_backward(rule)))};
  pt_tensor *input =
      add_to_chunk(h, pt_compute(node->input->type, shape, pt_substitute(rule, values)));
  input->producer->rule_keeps_subnormals = h->keeps_subnormals;
  return pt_view(input, PT_SHAPE(1, 1, h->steps * shape.dims[2], shape.dims[3]));
}

static pt_expr *position_in_chunk(const product_hoister *h) {
  pt_expr *number = pt_step_number(h->loop);
  if (h->loop->steps % h->steps == 0)
    return pt_with(PT_OP_REM, number, h->steps);
  pt_expr *first = pt_affine(pt_with(PT_OP_DIV, number, h->steps), h->steps, 0);
  return pt_sub(number, pt_with(PT_OP_MIN, first, h->loop->steps - h->steps));
}

/* An epilogue that needs the steps before stays in the loop. */
static pt_expr *hoisted_epilogue(const product_hoister *h, const pt_node *node) {
  return is_known_before(node->value, h->loop, false) ? node->value : node->conv.sum;
}

/* Returns the node that is left in the loop. */
static pt_node *hoist(product_hoister *h, const pt_node *node, pt_expr *input) {
  pt_graph *graph = input->graph;
  graph->ctx->origin = node->origin;
  pt_shape shape = node->output->shape;
  int64_t rows = shape.dims[2];
  pt_expr *epilogue = hoisted_epilogue(h, node);
  pt_node model = *node;
  model.input = chunk_input(h, node, input);
  model.output =
      pt_tensor_create(graph, epilogue->type, PT_SHAPE(1, 1, h->steps * rows, shape.dims[3]));
  pt_index own = pt_axes(graph, model.output->shape);
  own.at[2] = pt_with(PT_OP_REM, own.at[2], rows);
  pt_tensor *chunk =
      add_to_chunk(h, pt_conv_with_epilogue(&model, epilogue->type, pt_at(epilogue, own)));
  chunk->producer->sum_keeps_subnormals = node->sum_keeps_subnormals;
  chunk->producer->rule_keeps_subnormals = node->rule_keeps_subnormals && epilogue == node->value;

  pt_index at = pt_axes(graph, shape);
  at.at[1] = in_order(h, position_in_chunk(h), reads_backward(input));
  pt_expr *slice = pt_load_stored(pt_view(chunk, PT_SHAPE(1, h->steps, rows, shape.dims[3])), at);
  return pt_with_rule(node, PT_NODE_COMPUTE, pt_replace(node->value, epilogue, slice));
}

/* Chunks of even length; 0 if there are none to make. */
static int64_t steps_in_chunk(product_hoister *h, const pt_machine *machine, pt_node_list nodes,
                              int divisor) {
  int64_t step_bytes = 0;
  for (int i = 0; i < nodes.count; i++)
    if (input_rule(h, nodes.items[i]))
      step_bytes += pt_tensor_count(nodes.items[i]->output) *
                    pt_type_bytes(hoisted_epilogue(h, nodes.items[i])->type);
  if (step_bytes == 0)
    return 0;
  int64_t room = machine->budgets.l1 ? machine->budgets.l1 / L1_SHARE : CHUNK_BYTES;
  int64_t most = pt_min64(pt_max64(room / step_bytes, FEWEST_STEPS), h->loop->steps) / divisor;
  if (most < 2 || most * step_bytes > INT32_MAX / 2)
    return 0;
  return pt_even_part(h->loop->steps, most);
}

static void insert_nodes(pt_context *ctx, pt_node_list *list, int position, pt_node_list nodes) {
  int moved = list->count - position;
  for (int i = 0; i < nodes.count; i++)
    PT_PUSH(ctx, *list, NULL);
  memmove(list->items + position + nodes.count, list->items + position, sizeof(pt_node *) * moved);
  memcpy(list->items + position, nodes.items, sizeof(pt_node *) * nodes.count);
}

/* `start` is the position of the loop's STEP node. Returns whether there was anything to hoist. */
static bool hoist_from_loop(const pt_machine *machine, pt_node_list *ordered, int start,
                            int divisor) {
  pt_graph_loop *loop = ordered->items[start]->loop;
  pt_graph *graph = loop->number->graph;
  pt_node_list body = {.items = ordered->items + start + 1};
  while (body.items[body.count]->loop != loop)
    body.count++;
  product_hoister h = {.loop = loop, .scope = loop->within};
  h.steps = steps_in_chunk(&h, machine, body, divisor);
  if (h.steps == 0)
    return false;
  graph->ctx->origin = loop->number->producer->origin;
  if (h.steps < loop->steps) {
    h.scope = pt_create_loop(graph, loop, 1);
    h.scope->period = h.steps;
    pt_begin_steps(h.scope, pt_integer(graph, PT_BOOL, true));
    h.scope->number->producer->within = loop;
    PT_PUSH(graph->ctx, h.nodes, h.scope->number->producer);
  }
  for (int i = 0; i < body.count; i++) {
    pt_expr *input = input_rule(&h, body.items[i]);
    if (input)
      body.items[i] = hoist(&h, body.items[i], input);
  }
  int position = h.steps < loop->steps ? start + 1 : start;
  while (position > 0 && ordered->items[position - 1]->kind == PT_NODE_CARRY_IN)
    position--;
  insert_nodes(graph->ctx, ordered, position, h.nodes);
  return true;
}

/* The slices that only hoisted layers read. */
static void drop_unread(pt_node_list *ordered) {
  const pt_graph *graph = ordered->items[0]->output->graph;
  bool *is_read = PT_NEW_ARRAY(graph->ctx, bool, graph->tensor_count);
  int first_kept = ordered->count; /* they gather at the end of the list */
  for (int i = ordered->count - 1; i >= 0; i--) {
    pt_node *node = ordered->items[i];
    if (node->within && !node->loop && !is_read[node->output->id])
      continue;
    for (int k = 0; k < node->reads.count; k++)
      is_read[pt_behind_views(node->reads.items[k])->id] = true;
    first_kept--;
    ordered->items[first_kept] = node;
  }
  ordered->count -= first_kept;
  memmove(ordered->items, ordered->items + first_kept, sizeof(pt_node *) * ordered->count);
  pt_free(graph->ctx, is_read);
}

bool pt_hoist_products(const pt_machine *machine, pt_node_list *ordered, int divisor) {
  bool has_hoisted = false;
  /* From the back, since nodes are inserted. */
  for (int i = ordered->count - 1; i >= 0 && divisor > 0; i--)
    if (ordered->items[i]->kind == PT_NODE_STEP && ordered->items[i]->loop->steps > 1)
      has_hoisted |= hoist_from_loop(machine, ordered, i, divisor);
  if (has_hoisted)
    drop_unread(ordered);
  return has_hoisted;
}
