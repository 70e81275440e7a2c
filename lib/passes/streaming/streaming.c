#include "passes/streaming/streaming.h"

#include "graph/rewrite.h"
#include "graph/traverse.h"
#include "ops/movement.h"
#include "passes/fusion/reindex.h"
#include "passes/index_tables.h"
#include "passes/streaming/schedule.h"

/* Consecutive frames of a tensor that streams. */
typedef struct {
  pt_tensor *tensor;
  pt_frame_span span;
} held_frames;

/* What stands for such a tensor. Without a history, the two are the same. */
typedef struct {
  int axis;
  held_frames fresh, all;
} stand_in;

typedef struct {
  pt_map tracks;
  pt_map stand_ins; /* by the tensor, and by what replaces it */
  bool saves_work;
} streamer;

static held_frames holding(const stand_in *source, pt_frame_span span) {
  return span.begin >= source->fresh.span.begin ? source->fresh : source->all;
}

static pt_tensor *exactly(const stand_in *source, pt_frame_span span) {
  held_frames held = holding(source, span);
  return pt_slice_axis(held.tensor, source->axis, span.begin - held.span.begin,
                       pt_frame_count(span));
}

static pt_expr *load_frames(pt_expr *e, void *user) {
  const stand_in *source =
      e->op == PT_OP_LOAD ? pt_map_get(&((streamer *)user)->stand_ins, e->tensor) : NULL;
  if (!source)
    return e;
  held_frames held = holding(source, pt_frames_of_load(e, source->axis));
  pt_index index = pt_load_index(e);
  index.at[source->axis] = pt_affine(index.at[source->axis], 1, -held.span.begin);
  return pt_load_stored(held.tensor, index);
}

/* A real 0, or the nearest value that its readers are prepared for. */
static pt_expr *silence(const pt_tensor *tensor) {
  bool has_zero = tensor->quantization.count == 1 && !pt_type_is_float(tensor->type);
  double zero = has_zero ? (double)tensor->quantization.zeros[0] : 0;
  pt_range range = tensor->range;
  if (zero >= range.low && zero <= range.high)
    return pt_real(tensor->graph, tensor->type, zero);
  if (pt_type_is_float(tensor->type))
    return pt_real(tensor->graph, tensor->type, zero < range.low ? range.low : range.high);
  return pt_integer(tensor->graph, tensor->type,
                    (int64_t)(zero < range.low ? pt_range_least(range) : pt_range_most(range)));
}

static pt_tensor *with_history(pt_tensor *fresh, int axis, int64_t past_frames) {
  pt_graph *graph = fresh->graph;
  pt_shape shape = fresh->shape;
  shape.dims[axis] = past_frames;
  pt_tensor *past = pt_tensor_create(graph, fresh->type, shape);
  past->range = fresh->range;
  past->quantization = fresh->quantization;
  pt_tensor *all = pt_concat((pt_tensor *[]){past, fresh}, 2, axis);
  PT_PUSH(graph->ctx, graph->states,
          (pt_state){.current = past,
                     .next = pt_slice_axis(all, axis, fresh->shape.dims[axis], past_frames),
                     .initial = pt_compute(fresh->type, shape, silence(fresh))});
  return all;
}

/* Lets readers find the track's frames. Returns them if that is all of the tensor; else NULL. */
static pt_tensor *publish(streamer *s, const pt_track *track, pt_tensor *fresh) {
  pt_context *ctx = fresh->graph->ctx;
  const pt_timeline *line = &track->line;
  stand_in *made = PT_NEW(ctx, stand_in);
  made->axis = line->axis;
  made->fresh = made->all = (held_frames){.tensor = fresh, .span = line->fresh};
  if (pt_frame_count(track->read) > 0 && track->read.begin < line->fresh.begin) {
    ctx->origin = (pt_origin){.op = "history", .name = ctx->origin.name};
    made->all.tensor = with_history(fresh, line->axis, line->fresh.begin - track->read.begin);
    made->all.span.begin = track->read.begin;
  }
  pt_map_put(ctx, &s->stand_ins, line->whole, made);
  if (!pt_shape_equal(made->all.tensor->shape, line->whole->shape))
    return NULL;
  pt_map_put(ctx, &s->stand_ins, made->all.tensor, made);
  return made->all.tensor;
}

static pt_shape fresh_shape(const pt_timeline *line) {
  pt_shape shape = line->whole->shape;
  shape.dims[line->axis] = pt_frame_count(line->fresh);
  return shape;
}

static void describe(pt_tensor *fresh, const pt_timeline *line) {
  fresh->quantization = line->whole->quantization;
  fresh->source = line->whole->source;
  fresh->source.timeline = line;
}

static pt_expr *fresh_rule(streamer *s, pt_expr *rule, const pt_timeline *line) {
  return pt_transform(pt_rule_for_frames(rule, line->whole->shape, line->axis, line->fresh),
                      load_frames, s);
}

static pt_tensor *stream_conv(streamer *s, const pt_node *node, const pt_timeline *line) {
  pt_node model = *node;
  model.output = pt_tensor_create(node->output->graph, node->output->type, fresh_shape(line));
  model.input = exactly(pt_map_get(&s->stand_ins, node->input),
                        pt_frames_of_taps(node, line->axis, line->fresh));
  if (line->axis > 0)
    model.conv.pad[line->axis - 1] = 0;
  if (line->axis > 0 && pt_frame_count(line->fresh) == 1)
    model.conv.stride[line->axis - 1] = 1;
  return pt_conv_with_epilogue(&model, node->output->type, fresh_rule(s, node->value, line));
}

/* It stays a view if it takes whole frames of its input. */
static pt_tensor *stream_view(streamer *s, const pt_node *node, const pt_timeline *line) {
  const stand_in *input = pt_map_get(&s->stand_ins, node->input);
  pt_expr *load =
      pt_rule_for_frames(pt_node_rule(node), line->whole->shape, line->axis, line->fresh);
  if (load->op == PT_OP_LOAD) {
    pt_frame_span span = pt_frames_of_load(load, input->axis);
    pt_index index = pt_load_index(load);
    index.at[input->axis] = pt_affine(index.at[input->axis], 1, -span.begin);
    load = pt_load_stored(exactly(input, span), index);
  }
  return pt_compute_or_view(node->output->type, fresh_shape(line), load);
}

static pt_tensor *rewrite_tail(streamer *s, const pt_node *node) {
  for (int i = 0; i < node->reads.count; i++) {
    const stand_in *source = pt_map_get(&s->stand_ins, node->reads.items[i]);
    if (!source || source->all.tensor == node->reads.items[i])
      continue;
    pt_expr *rule = pt_transform(node->value, load_frames, s);
    return node->kind == PT_NODE_CONV
               ? pt_conv_with_epilogue(node, node->output->type, rule)
               : pt_compute_or_view(node->output->type, node->output->shape, rule);
  }
  return NULL;
}

static pt_tensor *stream_node(pt_node *node, void *user) {
  streamer *s = user;
  const pt_track *track = pt_map_get(&s->tracks, node->output);
  if (!track)
    return rewrite_tail(s, node);
  if (pt_frame_count(track->read) == 0)
    return NULL;
  const pt_timeline *line = &track->line;
  int first_new = node->output->graph->tensor_count;
  pt_tensor *fresh;
  if (node->kind == PT_NODE_CONV)
    fresh = stream_conv(s, node, line);
  else if (node->kind == PT_NODE_VIEW)
    fresh = stream_view(s, node, line);
  else
    fresh =
        pt_compute_or_view(node->output->type, fresh_shape(line), fresh_rule(s, node->value, line));
  if (fresh->id >= first_new)
    describe(fresh, line);
  s->saves_work |= node->kind == PT_NODE_CONV || (node->value && node->value->reduces);
  return publish(s, track, fresh);
}

static void stream_inputs(streamer *s, pt_graph *graph) {
  pt_node_list nodes = graph->nodes;
  graph->nodes = (pt_node_list){0};
  for (int i = 0; i < graph->inputs.count; i++) {
    pt_terminal *input = &graph->inputs.items[i];
    pt_tensor *whole = input->tensor;
    const pt_track *track = pt_map_get(&s->tracks, whole);
    if (!track)
      continue;
    input->tensor = pt_tensor_create(graph, whole->type, fresh_shape(&track->line));
    input->tensor->range = whole->range;
    pt_tensor_name(whole, input->name);
    describe(input->tensor, &track->line);
    graph->ctx->origin = (pt_origin){.name = input->name};
    whole->replacement = publish(s, track, input->tensor);
  }
  for (int i = 0; i < nodes.count; i++)
    PT_PUSH(graph->ctx, graph->nodes, nodes.items[i]);
  graph->ctx->origin = (pt_origin){0};
}

static void refuse_own_state(const pt_graph *graph) {
  for (int i = 0; i < graph->nodes.count; i++) {
    const pt_node *node = graph->nodes.items[i];
    for (int k = 0; k < node->reads.count; k++)
      for (int state = 0; state < graph->states.count; state++)
        if (node->reads.items[k] == graph->states.items[state].current) {
          graph->ctx->origin = node->origin;
          pt_fail(graph->ctx, "it cannot stream: it keeps a state from run to run, so its result "
                              "is not one of the window alone; leave out --stream");
        }
  }
}

void pt_stream_graph(pt_graph *graph, const pt_interface_options *options) {
  pt_drop_frame_tables(graph);
  graph->ctx->origin = (pt_origin){0};
  refuse_own_state(graph);
  streamer s = {.tracks = pt_schedule_stream(graph, options)};
  stream_inputs(&s, graph);
  pt_rewrite(graph, stream_node, &s);
  if (!s.saves_work)
    pt_note(graph->ctx, "no convolution, product or pool moves along the axis of --stream, so each "
                        "run computes them over the whole window");
}
