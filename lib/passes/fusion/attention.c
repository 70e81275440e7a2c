/* Joins two products of run-time tensors, and all that lies between them, into one node.
 *
 * From a product it looks back through one factor, the weights, for another product: the scores.
 * Every node on a path between the two is a stage. They are joined if nothing else reads them, and
 * if one row of the result needs only its own row of each. No operator is looked for, so any
 * softmax will do, with any scale, bias and mask. Since stages are in no graph, this pass comes
 * after all that change rules. */
#include "passes/passes.h"

#include "graph/linear.h"
#include "graph/matrix_product.h"
#include "graph/rewrite.h"
#include "graph/traverse.h"
#include "passes/fusion/masks.h"
#include "passes/fusion/reindex.h"
#include "passes/fusion/square_masks.h"

enum { MOST_STEPS_BACK = 8, MOST_VISITS = 64 /* both keep the time linear */ };

typedef struct {
  pt_graph *graph;
  pt_attention attention;
  const pt_tensor *scores;
  pt_tensor_list between; /* the stages' outputs and the views of them, in order */
  int visits;
} attention_search;

static bool is_between(const attention_search *s, const pt_tensor *tensor) {
  for (int i = 0; i < s->between.count; i++)
    if (s->between.items[i] == tensor)
      return true;
  return false;
}

static bool has_axis_of(const pt_tensor *tensor, int64_t length) {
  for (int axis = 0; axis < tensor->shape.rank; axis++)
    if (tensor->shape.dims[axis] == length)
      return true;
  return false;
}

/* Whether the tensor is made from the scores, which are the first product that is found. */
static bool visit(attention_search *s, pt_tensor *tensor, int steps_back) {
  if (is_between(s, tensor))
    return true;
  const pt_node *node = tensor->producer;
  bool is_rule = pt_can_take_apart(tensor, PT_NODE_COMPUTE) && !node->attention;
  if (!(is_rule || pt_can_take_apart(tensor, PT_NODE_VIEW)) || tensor->packed_bits ||
      steps_back > MOST_STEPS_BACK || s->visits == MOST_VISITS)
    return false;
  s->visits++;
  bool is_made = false;
  if (is_rule && pt_is_matrix_product(node)) {
    is_made = !s->scores && has_axis_of(tensor, s->attention.keys);
    if (is_made)
      s->scores = tensor;
  } else {
    for (int i = 0; i < node->reads.count; i++)
      is_made |= visit(s, node->reads.items[i], steps_back + 1);
  }
  if (is_made)
    PT_PUSH(s->graph->ctx, s->between, tensor);
  return is_made;
}

static int reads_of(const pt_node *node, const pt_tensor *tensor) {
  int count = 0;
  for (int i = 0; i < node->reads.count; i++)
    count += node->reads.items[i] == tensor ? 1 : 0;
  return count;
}

static bool has_other_readers(const attention_search *s, const pt_node *last) {
  for (int i = 0; i < s->between.count; i++) {
    const pt_tensor *tensor = s->between.items[i];
    int uses = reads_of(last, tensor);
    for (int k = i + 1; k < s->between.count; k++)
      uses += reads_of(s->between.items[k]->producer, tensor);
    if (uses != tensor->use_count)
      return true;
  }
  return false;
}

static pt_expr *load_behind_views(pt_expr *e, void *search) {
  while (e->op == PT_OP_LOAD && is_between(search, e->tensor) &&
         e->tensor->producer->kind == PT_NODE_VIEW)
    e = pt_at(pt_node_rule(e->tensor->producer), pt_load_index(e));
  return e;
}

static void set_stage_rule(pt_node *stage, pt_expr *rule) {
  pt_context *ctx = rule->graph->ctx;
  stage->value = rule;
  stage->reads = (pt_tensor_list){0};
  pt_expr_list parts = pt_expr_parts(rule);
  for (int i = 0; i < parts.count; i++)
    if (parts.items[i]->op == PT_OP_LOAD && reads_of(stage, parts.items[i]->tensor) == 0)
      PT_PUSH(ctx, stage->reads, parts.items[i]->tensor);
  pt_free(ctx, parts.items);
}

static bool add_stage(attention_search *s, const pt_node *node) {
  pt_context *ctx = s->graph->ctx;
  if (s->attention.count == PT_MOST_STAGES)
    return false;
  pt_node *copy = pt_copy(ctx, node, sizeof *node);
  set_stage_rule(copy, pt_transform(node->value, load_behind_views, s));
  s->attention.stages[s->attention.count++] =
      (pt_attention_stage){.node = copy, .row_dim = -1, .key_dim = -1};
  return true;
}

/* Gives the stage that is loaded its part. False if another load has given it a different one. */
static bool pass_part_back(const pt_attention_stage *reader, const pt_expr *load,
                           pt_attention_stage *stage) {
  pt_expr *values[PT_SLOT_COUNT] = {0};
  uint32_t fixed = 0;
  for (int dim = 0; dim < reader->part.rank; dim++) {
    values[dim] = reader->part.at[dim];
    fixed |= values[dim] ? UINT32_C(1) << dim : 0;
  }
  pt_index part = {.rank = load->operand_count};
  for (int dim = 0; dim < part.rank; dim++) {
    pt_expr *index = load->operands[dim];
    if (!index->loads && !(index->variables & ~fixed))
      part.at[dim] = pt_substitute(index, values);
    if (stage->part.rank > 0 && stage->part.at[dim] != part.at[dim])
      return false;
  }
  stage->part = part;
  return true;
}

static uint32_t axes_of(const pt_index *part) {
  uint32_t axes = 0;
  for (int dim = 0; dim < part->rank; dim++)
    axes |= part->at[dim] ? part->at[dim]->variables : 0;
  return axes;
}

/* A stage that stays the same along one of `axes` would be computed again for each index there. */
static bool find_parts(pt_attention *attention, uint32_t axes) {
  pt_attention_stage *last = &attention->stages[attention->count - 1];
  pt_graph *graph = last->node->output->graph;
  last->part = pt_axes(graph, last->node->output->shape);
  for (int axis = 0; axis < last->part.rank; axis++)
    if (last->part.at[axis]->variables & ~axes)
      last->part.at[axis] = NULL;
  bool agree = true;
  for (int i = attention->count - 1; i >= 0 && agree; i--) {
    const pt_attention_stage *reader = &attention->stages[i];
    agree = reader->part.rank > 0 && axes_of(&reader->part) == axes;
    pt_expr_list parts = pt_expr_parts(reader->node->value);
    for (int k = 0; k < parts.count && agree; k++) {
      int stage = pt_stage_of(attention, parts.items[k]->tensor);
      agree = stage < 0 || pass_part_back(reader, parts.items[k], &attention->stages[stage]);
    }
    pt_free(graph->ctx, parts.items);
  }
  return agree;
}

/* The one dimension that moves with the axis, index for index; or -1. */
static int dim_along(const pt_index *part, int axis) {
  int found = -1;
  for (int dim = 0; dim < part->rank; dim++) {
    int64_t step;
    if (!part->at[dim] || !(part->at[dim]->variables >> axis & 1))
      continue;
    if (found >= 0 || !pt_linear_step(part->at[dim], axis, &step) || step != 1)
      return -1;
    found = dim;
  }
  return found;
}

/* The longest of `axes` along which all stages can make several rows at once. */
static void find_row_axis(pt_attention *attention, uint32_t axes) {
  pt_shape shape = attention->stages[attention->count - 1].node->output->shape;
  int best = -1;
  for (int axis = 0; axis < shape.rank; axis++) {
    bool suits = axes >> axis & 1 && (best < 0 || shape.dims[axis] >= shape.dims[best]);
    for (int i = 0; i < attention->count && suits; i++)
      suits = dim_along(&attention->stages[i].part, axis) >= 0;
    if (suits)
      best = axis;
  }
  attention->row_axis = best;
  for (int i = 0; i < attention->count && best >= 0; i++)
    attention->stages[i].row_dim = dim_along(&attention->stages[i].part, best);
}

static bool find_stages(attention_search *s, const pt_node *node, pt_expr *weights,
                        const pt_expr *values) {
  pt_expr_list parts = pt_expr_parts(weights);
  for (int i = 0; i < parts.count; i++)
    if (parts.items[i]->op == PT_OP_LOAD)
      visit(s, parts.items[i]->tensor, 0);
  pt_free(s->graph->ctx, parts.items);
  if (!s->scores || has_other_readers(s, node))
    return false;
  for (int i = 0; i < s->between.count; i++) {
    const pt_node *stage = s->between.items[i]->producer;
    if (stage->kind == PT_NODE_COMPUTE && !add_stage(s, stage))
      return false;
  }
  uint32_t axes = weights->variables & ((UINT32_C(1) << PT_SLOT_COUNTER) - 1);
  if (!add_stage(s, node) || !find_parts(&s->attention, axes))
    return false;
  /* Queries share their keys and values, which is lost if they come one by one. */
  uint32_t queries = axes & ~values->variables;
  find_row_axis(&s->attention, queries ? queries : axes);
  return !queries || s->attention.row_axis >= 0;
}

typedef struct {
  const pt_attention *attention;
  pt_expr *rules[PT_MOST_STAGES];
} stage_rules;

static pt_expr *write_in_stage(pt_expr *e, void *user) {
  const stage_rules *whole = user;
  int stage = pt_stage_of(whole->attention, e->tensor);
  return stage < 0 ? e : pt_at(whole->rules[stage], pt_load_index(e));
}

static void become_attention(pt_node *node, pt_attention *attention) {
  pt_context *ctx = node->output->graph->ctx;
  stage_rules whole = {.attention = attention};
  for (int i = 0; i < attention->count; i++) {
    const pt_node *stage = attention->stages[i].node;
    whole.rules[i] = pt_transform(stage->value, write_in_stage, &whole);
    for (int k = 0; k < stage->reads.count; k++)
      if (pt_stage_of(attention, stage->reads.items[k]) < 0)
        PT_PUSH(ctx, attention->reads, stage->reads.items[k]);
  }
  node->value = whole.rules[attention->count - 1];
  node->attention = attention;
  pt_node_refresh(node);
}

static pt_tensor *join(pt_node *node, void *rows) {
  pt_graph *graph = node->output->graph;
  pt_matrix_product product;
  if (!pt_can_take_apart(node->output, PT_NODE_COMPUTE) || node->output->packed_bits ||
      !pt_match_matrix_product(node->value, node->output->shape, &product) || product.runs > 1)
    return NULL;
  /* In a transposed result the weights are the right factor. */
  pt_expr *factors[] = {product.left, product.right};
  for (int i = 0; i < 2 && !node->attention; i++) {
    attention_search s = {.graph = graph, .attention.keys = product.depth};
    if (find_stages(&s, node, factors[i], factors[1 - i])) {
      for (int k = 0; k < s.attention.count; k++) {
        pt_node *stage = s.attention.stages[k].node;
        set_stage_rule(stage, pt_without_square_masks(stage->value, product.depth, rows));
      }
      pt_find_visible_keys(&s.attention, rows);
      become_attention(node, pt_copy(graph->ctx, &s.attention, sizeof s.attention));
    }
    pt_free(graph->ctx, s.between.items);
  }
  return NULL;
}

void pt_join_attention(pt_graph *graph) {
  pt_map rows = {0};
  pt_rewrite(graph, join, &rows);
  pt_map_clear(graph->ctx, &rows);
}
