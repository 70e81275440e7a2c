/* A dense layer takes all rows of its input along one axis. If another axis comes before time, as
 * in a layer over the frequencies of [channel, time, frequency], no step along those rows is a step
 * in time. So the earlier axes get one of their own again:
 *
 *   dense(view(x) [1, 1, C * T, F])    =>    dense(view(x) [1, C, T, F]) */
#include "graph/rewrite.h"
#include "graph/traverse.h"
#include "passes/fusion/reindex.h"
#include "passes/streaming/schedule.h"

typedef struct {
  const pt_map *tracks;
  pt_time_follower *follow;
  void *user;
  int followed_count; /* of the nodes that the rewrite has put out */
  pt_map unflattened; /* the results of the new layers */
} row_splitter;

/* Whether it is a view in which time is lost, of a tensor that has it or is about to. */
static bool hides_time(const row_splitter *s, pt_tensor *tensor) {
  const pt_tensor *source = pt_behind_views(tensor);
  return source != tensor && !pt_map_get(s->tracks, tensor) &&
         (pt_map_get(s->tracks, source) || pt_map_get(&s->unflattened, source));
}

static pt_expr *load_behind_view(pt_expr *e, void *splitter) {
  if (e->op != PT_OP_LOAD || !hides_time(splitter, e->tensor))
    return e;
  pt_tensor *source = pt_behind_views(e->tensor);
  pt_expr *position = pt_flatten_index(e->graph, e->tensor->shape, pt_load_index(e));
  return pt_load_stored(source, pt_unflatten_index(source->shape, position));
}

static pt_expr *load_from_new_layer(pt_expr *e, void *splitter) {
  const row_splitter *s = splitter;
  bool is_new = e->op == PT_OP_LOAD && pt_map_get(&s->unflattened, pt_behind_views(e->tensor));
  return is_new ? load_behind_view(e, splitter) : e;
}

/* The product of the axes before time. A new layer has time on axis 2. */
static int64_t count_before_time(const row_splitter *s, const pt_tensor *source) {
  const pt_track *track = pt_map_get(s->tracks, source);
  pt_shape before = source->shape;
  before.rank = track ? track->line.axis : 2;
  return pt_shape_count(before);
}

static pt_tensor *unflatten_layer(row_splitter *s, const pt_node *node) {
  pt_graph *graph = node->output->graph;
  pt_tensor *source = pt_behind_views(node->input);
  int64_t outer = count_before_time(s, source), rows = node->input->shape.dims[2];
  if (outer < 2 || outer >= rows || rows % outer != 0)
    return NULL;
  pt_shape shape = PT_SHAPE(1, outer, rows / outer, pt_tensor_channels(node->input));
  pt_node model = *node;
  model.input = pt_view(source, shape);
  model.conv.stride[0] = 1;
  shape.dims[3] = pt_tensor_channels(node->output);
  model.output = pt_tensor_create(graph, node->output->type, shape);
  pt_index flat = pt_axes(graph, shape);
  flat.at[2] = pt_add(pt_affine(flat.at[1], shape.dims[2], 0), flat.at[2]);
  flat.at[1] = pt_position(graph, 0);
  pt_tensor *result = pt_conv_with_epilogue(
      &model, node->output->type, pt_transform(pt_at(node->value, flat), load_behind_view, s));
  pt_share_source(result, node->output, NULL);
  pt_map_put(graph->ctx, &s->unflattened, result, s);
  return pt_view(result, node->output->shape);
}

static pt_tensor *unflatten_node(pt_node *node, void *splitter) {
  row_splitter *s = splitter;
  const pt_node_list *nodes = &node->output->graph->nodes;
  while (nodes->items[s->followed_count] != node)
    s->follow(nodes->items[s->followed_count++], s->user);
  if (pt_is_dense_layer(node) && node->conv.weights->is_constant && !node->within &&
      hides_time(s, node->input))
    return unflatten_layer(s, node);
  if (node->kind == PT_NODE_VIEW && pt_map_get(&s->unflattened, pt_behind_views(node->input)))
    return pt_view(pt_behind_views(node->input), node->output->shape);
  if (node->kind != PT_NODE_COMPUTE && node->kind != PT_NODE_CONV)
    return NULL;
  pt_expr *rule = pt_transform(node->value, load_from_new_layer, s);
  if (rule != node->value)
    pt_set_rule(node, rule);
  return NULL;
}

void pt_unflatten_dense_layers(pt_graph *graph, const pt_map *tracks, pt_time_follower *follow,
                               void *user) {
  row_splitter s = {.tracks = tracks, .follow = follow, .user = user};
  pt_rewrite(graph, unflatten_node, &s);
  pt_map_clear(graph->ctx, &s.unflattened);
}
