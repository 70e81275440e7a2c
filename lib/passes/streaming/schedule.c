#include "passes/streaming/schedule.h"

#include "graph/traverse.h"
#include "passes/streaming/shift.h"
#include "support/arithmetic.h"

typedef struct {
  pt_graph *graph;
  const int *input_axes;
  pt_map tail; /* nodes that have a time axis, but turned out not to stream */

  /* Of one attempt. */
  pt_map tracks;
  int64_t window_frames, run_frames;
  const pt_node *padded; /* the first whose padding reaches an output */
  bool has_tail_grown;
} scheduler;

pt_expr *pt_rule_for_frames(pt_expr *rule, pt_shape shape, int axis, pt_frame_span frames) {
  shape.dims[axis] = pt_frame_count(frames);
  pt_index index = pt_axes(rule->graph, shape);
  index.at[axis] = pt_affine(index.at[axis], 1, frames.begin);
  return pt_at(rule, index);
}

pt_frame_span pt_frames_of_load(const pt_expr *load, int axis) {
  pt_range range = load->operands[axis]->range;
  return (pt_frame_span){.begin = (int64_t)range.low, .end = (int64_t)range.high + 1};
}

pt_frame_span pt_frames_of_taps(const pt_node *conv, int axis, pt_frame_span outputs) {
  if (axis == 0)
    return outputs;
  int64_t stride = conv->conv.stride[axis - 1], pad = conv->conv.pad[axis - 1];
  int64_t reach = (conv->conv.weights->shape.dims[axis] - 1) * conv->conv.dilation[axis - 1];
  return (pt_frame_span){.begin = outputs.begin * stride - pad,
                         .end = (outputs.end - 1) * stride - pad + reach + 1};
}

static pt_track *track_of(const scheduler *s, const pt_tensor *tensor) {
  return pt_map_get(&s->tracks, tensor);
}

static pt_frame_span all_frames(const pt_track *track) {
  return (pt_frame_span){.end = track->line.whole->shape.dims[track->line.axis]};
}

/* Forwards. */

static pt_frame_rate scaled(pt_context *ctx, pt_frame_rate rate, int64_t times, int64_t over) {
  int64_t frames = pt_checked_mul(ctx, rate.frames, times);
  int64_t input_frames = pt_checked_mul(ctx, rate.input_frames, over);
  int64_t common = pt_gcd64(frames, input_frames);
  return (pt_frame_rate){.frames = frames / common, .input_frames = input_frames / common};
}

static bool is_slower(pt_frame_rate a, pt_frame_rate b) {
  return (pt_int128)a.frames * b.input_frames < (pt_int128)b.frames * a.input_frames;
}

static int64_t frames_for_both(pt_context *ctx, int64_t a, int64_t b) {
  return pt_checked_mul(ctx, a / pt_gcd64(a, b), b);
}

/* An axis along which a result might stream. */
typedef struct {
  int axis;
  pt_frame_rate rate;
  int64_t run_frames; /* that the model would take with it; 0 if it cannot stream */
} time_candidate;

/* The rate at which a whole `period` of the result's frames goes by; 0 frames if there is none. */
static pt_frame_rate period_rate(const scheduler *s, const pt_rule_shift *shift) {
  pt_frame_rate common = {0};
  for (int i = 0; i < shift->loads.count; i++) {
    const pt_shifted_load *shifted = &shift->loads.items[i];
    const pt_track *track = track_of(s, shifted->load->tensor);
    if (!track)
      continue;
    int64_t move = shifted->moves[track->line.axis];
    if (move <= 0)
      return (pt_frame_rate){0};
    pt_frame_rate rate = scaled(s->graph->ctx, track->rate, 1, move);
    if (common.frames && (is_slower(rate, common) || is_slower(common, rate)))
      return (pt_frame_rate){0};
    common = rate;
  }
  return common;
}

static time_candidate try_axis(const scheduler *s, pt_expr *rule, int axis, int64_t extent) {
  pt_context *ctx = s->graph->ctx;
  for (int64_t period = 1; period < extent;) {
    pt_rule_shift shift = pt_shift_rule(rule, axis, period);
    pt_frame_rate rate = period_rate(s, &shift);
    pt_free(ctx, shift.loads.items);
    if (shift.missing_factor > 1) {
      period *= shift.missing_factor;
      continue;
    }
    int64_t run_frames = rate.frames ? frames_for_both(ctx, s->run_frames, rate.input_frames) : 0;
    if (run_frames == 0 || run_frames >= s->window_frames)
      break;
    return (time_candidate){
        .axis = axis, .rate = scaled(ctx, rate, period, 1), .run_frames = run_frames};
  }
  return (time_candidate){0};
}

static bool may_stream(const scheduler *s, const pt_node *node) {
  bool has_rule = node->kind == PT_NODE_COMPUTE || node->kind == PT_NODE_VIEW ||
                  (node->kind == PT_NODE_CONV && node->conv.weights->is_constant);
  if (!has_rule || node->output->is_constant || pt_map_get(&s->tail, node))
    return false;
  for (int i = 0; i < node->reads.count; i++)
    if (!node->reads.items[i]->is_constant && !track_of(s, node->reads.items[i]))
      return false;
  return true;
}

static void add_track(scheduler *s, pt_tensor *tensor, int axis, pt_frame_rate rate) {
  pt_track *track = PT_NEW(s->graph->ctx, pt_track);
  *track = (pt_track){.line = {.whole = tensor, .axis = axis}, .rate = rate};
  pt_map_put(s->graph->ctx, &s->tracks, tensor, track);
}

/* Where time is cut into blocks, as in x[4 * i0 + i1], it goes on along the slower axis. */
static void follow_time(const pt_node *node, void *user) {
  scheduler *s = user;
  if (!may_stream(s, node))
    return;
  pt_shape shape = node->output->shape;
  pt_expr *rule = pt_node_rule(node);
  const pt_track *input = node->kind == PT_NODE_CONV ? track_of(s, node->input) : NULL;
  time_candidate best = {0};
  for (int axis = 0; axis < shape.rank; axis++) {
    if (node->kind == PT_NODE_CONV && (!input || axis != input->line.axis || axis == 3))
      continue;
    time_candidate candidate = try_axis(s, rule, axis, shape.dims[axis]);
    if (candidate.run_frames && (!best.run_frames || is_slower(candidate.rate, best.rate)))
      best = candidate;
  }
  if (!best.run_frames)
    return;
  add_track(s, node->output, best.axis, best.rate);
  s->run_frames = best.run_frames;
}

/* All inputs' windows last equally long. */
static void start_at_inputs(scheduler *s) {
  pt_context *ctx = s->graph->ctx;
  s->window_frames = 0;
  s->run_frames = 1;
  for (int i = 0; i < s->graph->inputs.count; i++) {
    const pt_terminal *input = &s->graph->inputs.items[i];
    if (s->input_axes[i] < 0)
      continue;
    int64_t frames = input->tensor->shape.dims[s->input_axes[i]];
    if (s->window_frames == 0)
      s->window_frames = frames;
    pt_frame_rate rate =
        scaled(ctx, (pt_frame_rate){.frames = 1, .input_frames = 1}, frames, s->window_frames);
    s->run_frames = frames_for_both(ctx, s->run_frames, rate.input_frames);
    if (s->run_frames == s->window_frames)
      pt_fail(ctx,
              "input '%s' has %" PRId64 " frames in the time of another's %" PRId64
              ", so they cannot advance together by less than a window",
              input->name, frames, s->window_frames);
    add_track(s, input->tensor, s->input_axes[i], rate);
  }
}

static void schedule_forwards(scheduler *s) {
  pt_map_clear(s->graph->ctx, &s->tracks);
  start_at_inputs(s);
  for (int i = 0; i < s->graph->nodes.count; i++)
    follow_time(s->graph->nodes.items[i], s);
}

/* Backwards. */

static void widen(pt_frame_span *span, pt_frame_span more) {
  if (pt_frame_count(*span) == 0)
    *span = more;
  span->begin = pt_min64(span->begin, more.begin);
  span->end = pt_max64(span->end, more.end);
}

static void need_whole(const scheduler *s, const pt_tensor *tensor) {
  pt_track *track = track_of(s, tensor);
  if (track)
    track->read = track->line.needed = all_frames(track);
}

static void need_loads(const scheduler *s, pt_expr *rule, bool in_each_run) {
  pt_expr_list parts = pt_expr_parts(rule);
  for (int i = 0; i < parts.count; i++) {
    const pt_expr *e = parts.items[i];
    pt_track *track = e->op == PT_OP_LOAD ? track_of(s, e->tensor) : NULL;
    if (!track)
      continue;
    widen(&track->line.needed, pt_frames_of_load(e, track->line.axis));
    if (in_each_run)
      widen(&track->read, pt_frames_of_load(e, track->line.axis));
  }
  pt_free(s->graph->ctx, parts.items);
}

static int64_t step_of(const scheduler *s, const pt_track *track) {
  return s->run_frames / track->rate.input_frames * track->rate.frames;
}

static bool loads_keep_pace(const scheduler *s, const pt_rule_shift *shift) {
  for (int i = 0; i < shift->loads.count; i++) {
    const pt_shifted_load *shifted = &shift->loads.items[i];
    const pt_track *track = track_of(s, shifted->load->tensor);
    for (int axis = 0; axis < shifted->load->operand_count; axis++)
      if (shifted->moves[axis] != (track && axis == track->line.axis ? step_of(s, track) : 0))
        return false;
  }
  return true;
}

/* Whether it combines several frames, as a convolution or a pool along time does. */
static bool is_filter(const scheduler *s, const pt_rule_shift *shift) {
  for (int i = 0; i < shift->loads.count; i++) {
    const pt_expr *load = shift->loads.items[i].load;
    const pt_track *track = track_of(s, load->tensor);
    if (track && load->operands[track->line.axis]->variables >> PT_SLOT_COUNTER)
      return true;
  }
  return false;
}

/* A kernel takes all that its taps span, whatever the rule has left of them. */
static bool need_taps(const scheduler *s, const pt_node *node, const pt_timeline *line) {
  pt_track *input = track_of(s, node->input);
  pt_frame_span taps = pt_frames_of_taps(node, line->axis, line->needed);
  if (taps.begin < 0 || taps.end > all_frames(input).end)
    return false;
  widen(&input->line.needed, taps);
  widen(&input->read, pt_frames_of_taps(node, line->axis, line->fresh));
  return true;
}

static void schedule_node(scheduler *s, const pt_node *node, pt_track *track) {
  pt_timeline *line = &track->line;
  line->step = step_of(s, track);
  line->fresh.end = line->needed.end;
  line->fresh.begin = pt_max64(line->needed.begin, line->needed.end - line->step);
  /* A view costs nothing, so it looks at its input's history, which all readers then share. */
  if (node->kind == PT_NODE_VIEW)
    line->fresh = track->read;

  pt_shape shape = node->output->shape;
  pt_expr *whole = pt_node_rule(node);
  pt_expr *rule = pt_rule_for_frames(whole, shape, line->axis, line->needed);
  need_loads(s, rule, false);
  need_loads(s, pt_rule_for_frames(whole, shape, line->axis, line->fresh), true);

  pt_rule_shift shift = pt_shift_rule(rule, line->axis, line->step);
  bool filters = track->feeds_filter || is_filter(s, &shift);
  for (int i = 0; i < node->reads.count; i++)
    if (track_of(s, node->reads.items[i]))
      track_of(s, node->reads.items[i])->feeds_filter |= filters;
  bool is_reused = pt_frame_count(line->needed) > line->step;
  if ((node->kind == PT_NODE_CONV && !need_taps(s, node, line)) ||
      (is_reused && shift.has_border && filters)) {
    s->padded = node;
  } else if (is_reused && (shift.has_border || shift.is_uneven || !loads_keep_pace(s, &shift))) {
    pt_map_put(s->graph->ctx, &s->tail, node, track);
    s->has_tail_grown = true;
  }
  pt_free(s->graph->ctx, shift.loads.items);
}

/* Rules say which frames they load. All else takes its operands whole. */
static void schedule_tail(const scheduler *s, const pt_node *node) {
  if (node->kind == PT_NODE_CONV) {
    need_whole(s, node->input);
    need_whole(s, node->conv.weights);
  }
  if (node->kind == PT_NODE_CONV || node->kind == PT_NODE_COMPUTE) {
    need_loads(s, node->value, true);
    return;
  }
  for (int i = 0; i < node->reads.count; i++)
    need_whole(s, node->reads.items[i]);
}

static void schedule_backwards(scheduler *s) {
  const pt_graph *graph = s->graph;
  for (int i = 0; i < graph->outputs.count; i++)
    need_whole(s, graph->outputs.items[i].tensor);
  for (int i = graph->nodes.count - 1; i >= 0; i--) {
    const pt_node *node = graph->nodes.items[i];
    pt_track *track = track_of(s, node->output);
    if (!track)
      schedule_tail(s, node);
    else if (pt_frame_count(track->read) > 0)
      schedule_node(s, node, track);
  }
  for (int i = 0; i < graph->inputs.count; i++) {
    pt_track *track = track_of(s, graph->inputs.items[i].tensor);
    if (!track)
      continue;
    pt_timeline *line = &track->line;
    line->step = step_of(s, track);
    line->needed = all_frames(track);
    line->fresh = (pt_frame_span){.begin = line->needed.end - line->step, .end = line->needed.end};
  }
}

pt_map pt_schedule_stream(pt_graph *graph, const pt_interface_options *options) {
  scheduler s = {.graph = graph, .input_axes = pt_input_time_axes(graph, options)};
  start_at_inputs(&s);
  pt_unflatten_dense_layers(graph, &s.tracks, follow_time, &s);
  do {
    s.padded = NULL;
    s.has_tail_grown = false;
    schedule_forwards(&s);
    schedule_backwards(&s);
  } while (s.has_tail_grown);
  if (s.padded) {
    graph->ctx->origin = s.padded->origin;
    pt_fail(graph->ctx,
            "it cannot stream: its padding along time reaches an output, which then depends on "
            "where the window begins or ends; train it without padding, or pad only the past and "
            "keep only the last steps");
  }
  return s.tracks;
}
