/* Exporters stack the states of all layers in one tensor. The model slices each out, and joins the
 * new values by a Concat or by scatters. Here such a state becomes one for each piece:
 *
 *   a = s[0]; b = s[1]; next = concat(f(a), g(b))    =>    a becomes f(a); b becomes g(b)
 *
 * The next value is cut wherever it passes from one source to another. A cut is given up if
 * something reads the current value across it, as the reader of a history does. */
#include "graph/rewrite.h"
#include "graph/segments.h"
#include "graph/traverse.h"
#include "ops/movement.h"
#include "ops/patch.h"
#include "passes/fusion/reindex.h"
#include "passes/states/states.h"

/* These bound the time of the pass, and the code that resets the states. */
enum { MOST_STEPS_BACK = 256, MOST_PIECES = 256, MOST_TRIES = 8 };

typedef struct {
  int64_t corner[PT_MAX_RANK];
  pt_shape shape;
} state_box;

typedef struct {
  state_box box;
  pt_expr *next; /* over the box's own axes */
  pt_tensor *current;
} state_piece;

/* `box` is cut before `position` on the axis, because `joint` has two sources there. */
typedef struct {
  state_box box;
  int axis;
  int64_t position;
  const pt_tensor *joint;
} state_cut;

typedef struct {
  pt_graph *graph;
  pt_state state;
  PT_LIST(state_piece) pieces;
  PT_LIST(state_cut) cuts;
  pt_map whole_joints; /* those that must not cut */
} state_splitter;

static pt_expr *patched_rule(const pt_node *node, const pt_patch *patch) {
  pt_graph *graph = node->output->graph;
  pt_index own = pt_axes(graph, node->output->shape), inner = own;
  for (int dim = 0; dim < own.rank; dim++)
    inner.at[dim] = pt_affine(own.at[dim], 1, -patch->corner[dim]);
  return pt_select(pt_inside(graph, patch->shape, inner), pt_at(patch->rule, inner),
                   pt_load_stored(node->input, own));
}

/* The loaded element as a choice among those of other tensors; NULL if it is more than that. */
static pt_expr *one_step_back(const pt_expr *load) {
  const pt_node *node = load->op == PT_OP_LOAD ? load->tensor->producer : NULL;
  if (!node || load->tensor->is_constant)
    return NULL;
  pt_patch patch;
  pt_expr *rule = NULL;
  if (node->kind == PT_NODE_VIEW || node->kind == PT_NODE_COMPUTE)
    rule = pt_node_rule(node);
  else if (pt_find_patch(node, &patch))
    rule = patched_rule(node, &patch);
  return rule && pt_only_picks(rule) ? pt_at(rule, pt_load_index(load)) : NULL;
}

/* The same element, from as far back as there is only one source. */
static pt_expr *trace_back(pt_expr *load) {
  for (int step = 0; step < MOST_STEPS_BACK; step++) {
    pt_expr *earlier = one_step_back(load);
    if (!earlier || earlier->op != PT_OP_LOAD)
      break;
    load = earlier;
  }
  return load;
}

static void add_pieces(state_splitter *s, state_box box) {
  pt_index index = pt_axes(s->graph, box.shape);
  for (int dim = 0; dim < index.rank; dim++)
    index.at[dim] = pt_affine(index.at[dim], 1, box.corner[dim]);
  pt_expr *next = trace_back(pt_load_stored(s->state.next, index));
  pt_expr *choice = one_step_back(next);
  bool may_cut =
      choice && s->cuts.count < MOST_PIECES && !pt_map_get(&s->whole_joints, next->tensor);
  for (int axis = 0; may_cut && axis < box.shape.rank; axis++) {
    pt_cut_list cuts = pt_find_cuts(choice, axis, box.shape.dims[axis]);
    if (cuts.count <= 2)
      continue;
    state_box first = box, rest = box;
    first.shape.dims[axis] = cuts.items[1];
    rest.shape.dims[axis] -= cuts.items[1];
    rest.corner[axis] += cuts.items[1];
    PT_PUSH(s->graph->ctx, s->cuts,
            (state_cut){
                .box = box, .axis = axis, .position = rest.corner[axis], .joint = next->tensor});
    add_pieces(s, first);
    add_pieces(s, rest);
    return;
  }
  PT_PUSH(s->graph->ctx, s->pieces, (state_piece){.box = box, .next = next});
}

static bool reaches(const pt_expr *load, const state_box *box) {
  for (int dim = 0; dim < load->operand_count; dim++) {
    pt_range range = load->operands[dim]->range;
    if (range.high < (double)box->corner[dim] ||
        range.low >= (double)(box->corner[dim] + box->shape.dims[dim]))
      return false;
  }
  return true;
}

/* Gives up the cuts that a load of the current value crosses. Returns whether there were none. */
static bool respects_cuts(state_splitter *s, const pt_expr *load) {
  bool respects = true;
  for (int i = 0; i < s->cuts.count; i++) {
    const state_cut *cut = &s->cuts.items[i];
    pt_range range = load->operands[cut->axis]->range;
    if (reaches(load, &cut->box) && range.low < (double)cut->position &&
        range.high >= (double)cut->position) {
      pt_map_put(s->graph->ctx, &s->whole_joints, cut->joint, s);
      respects = false;
    }
  }
  return respects;
}

/* By tensor, whether it may be a copy of some of the current value. Tracing a load back is slow,
 * and only loads of these can lead there. */
static bool *find_copies(const state_splitter *s) {
  bool *is_copy = PT_NEW_ARRAY(s->graph->ctx, bool, s->graph->tensor_count);
  is_copy[s->state.current->id] = true;
  for (int i = 0; i < s->graph->nodes.count; i++) {
    const pt_node *node = s->graph->nodes.items[i];
    if (pt_reads_any(node, is_copy))
      is_copy[node->output->id] = node->kind == PT_NODE_VIEW || node->kind == PT_NODE_UPDATE ||
                                  (node->kind == PT_NODE_COMPUTE && pt_only_picks(node->value));
  }
  return is_copy;
}

/* Marks what the rule would still need, once it takes the state's elements from the pieces. */
static bool visit_rule(state_splitter *s, pt_expr *rule, bool *is_needed) {
  pt_expr_list loads = pt_loads_of(rule);
  bool respects = true;
  for (int i = 0; i < loads.count; i++) {
    const pt_expr *source = trace_back(loads.items[i]);
    if (source->tensor == s->state.current)
      respects &= respects_cuts(s, source);
    else
      is_needed[loads.items[i]->tensor->id] = true;
  }
  pt_free(s->graph->ctx, loads.items);
  return respects;
}

/* Whether every reader of the current value that would be left stays within one piece. */
static bool readers_respect_cuts(state_splitter *s) {
  const pt_graph *graph = s->graph;
  bool *is_needed = PT_NEW_ARRAY(graph->ctx, bool, graph->tensor_count);
  bool *is_copy = find_copies(s);
  for (int i = 0; i < graph->outputs.count; i++)
    is_needed[graph->outputs.items[i].tensor->id] = true;
  for (int i = 0; i < graph->states.count; i++)
    if (graph->states.items[i].current != s->state.current)
      is_needed[graph->states.items[i].next->id] = true;
  bool respects = true;
  for (int i = 0; i < s->pieces.count; i++)
    respects &= visit_rule(s, s->pieces.items[i].next, is_needed);
  for (int i = graph->nodes.count - 1; i >= 0; i--) {
    const pt_node *node = graph->nodes.items[i];
    if (!is_needed[node->output->id] || node->output->is_constant)
      continue;
    if (node->kind == PT_NODE_COMPUTE && pt_reads_any(node, is_copy))
      respects &= visit_rule(s, node->value, is_needed);
    else
      for (int k = 0; k < node->reads.count; k++)
        is_needed[node->reads.items[k]->id] = true;
  }
  pt_tensor *current = s->state.current;
  if (is_needed[current->id])
    respects &= respects_cuts(s, pt_original_element(current));
  pt_free(graph->ctx, is_copy);
  pt_free(graph->ctx, is_needed);
  return respects;
}

static bool find_pieces(state_splitter *s) {
  for (int attempt = 0; attempt < MOST_TRIES; attempt++) {
    s->pieces.count = 0;
    s->cuts.count = 0;
    add_pieces(s, (state_box){.shape = s->state.current->shape});
    if (s->cuts.count == 0)
      return false;
    if (readers_respect_cuts(s))
      return true;
  }
  return false;
}

/* A load across a cut is in a node that nothing will need. */
static pt_expr *load_from_piece(pt_expr *e, void *splitter) {
  const state_splitter *s = splitter;
  const pt_expr *source = e->op == PT_OP_LOAD ? trace_back(e) : e;
  for (int i = 0; source->tensor == s->state.current && i < s->pieces.count; i++) {
    const state_piece *piece = &s->pieces.items[i];
    if (!reaches(source, &piece->box))
      continue;
    pt_index index = pt_load_index(source);
    for (int dim = 0; dim < index.rank; dim++)
      index.at[dim] = pt_affine(index.at[dim], 1, -piece->box.corner[dim]);
    return pt_load_stored(piece->current, index);
  }
  return e;
}

/* Backwards, so that each node still finds the way to the old state through those before it. */
static void read_pieces(state_splitter *s) {
  bool *is_copy = find_copies(s);
  for (int i = s->graph->nodes.count - 1; i >= 0; i--) {
    pt_node *node = s->graph->nodes.items[i];
    if (node->kind != PT_NODE_COMPUTE || node->output->is_constant || !pt_reads_any(node, is_copy))
      continue;
    s->graph->ctx->origin = node->origin;
    pt_expr *rule = pt_transform(node->value, load_from_piece, s);
    if (rule != node->value)
      pt_set_rule(node, rule);
  }
  pt_free(s->graph->ctx, is_copy);
}

static void replace_by_pieces(state_splitter *s, int index) {
  pt_graph *graph = s->graph;
  pt_state whole = s->state;
  graph->ctx->origin = whole.next->producer->origin;
  for (int i = 0; i < s->pieces.count; i++) {
    state_piece *piece = &s->pieces.items[i];
    piece->current = pt_tensor_create(graph, whole.current->type, piece->box.shape);
    pt_state state = {.current = piece->current,
                      .next = pt_compute(whole.next->type, piece->box.shape, piece->next),
                      .initial = pt_slice(whole.initial, piece->box.corner, NULL, piece->box.shape),
                      .pair = whole.pair};
    if (i == 0)
      graph->states.items[index] = state;
    else
      PT_PUSH(graph->ctx, graph->states, state);
  }
  read_pieces(s);
  pt_sweep(graph);
}

void pt_split_states(pt_graph *graph) {
  for (int i = 0, count = graph->states.count; i < count; i++) {
    state_splitter s = {.graph = graph, .state = graph->states.items[i]};
    if (pt_tensor_count(s.state.current) > 0 && find_pieces(&s))
      replace_by_pieces(&s, i);
  }
}
