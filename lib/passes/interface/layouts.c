#include "passes/interface/layouts.h"

#include "passes/interface/axes.h"

#include <string.h>

/* Grey, RGB or RGBA. */
enum { MAX_COLOURS = 4 };

typedef struct {
  pt_terminal *terminal;
  const char *kind; /* "input" or "output" */
  bool is_stated;   /* by --model-layout */
} model_terminal;

typedef PT_LIST(model_terminal) model_terminal_list;

/* Whether nothing speaks against the channels being this axis. */
static bool may_hold_channels(const pt_axis_meanings *m, const pt_tensor *tensor, int channels) {
  /* Dense layers also run along a picture's rows. */
  bool heeds_features = tensor->shape.rank == 3;
  for (int axis = 0; axis < tensor->shape.rank; axis++) {
    pt_axis_meaning meaning = pt_meaning_of(m, tensor, axis);
    bool is_channels =
        meaning == PT_AXIS_CHANNELS || (meaning == PT_AXIS_FEATURES && heeds_features);
    if (axis == channels ? meaning == PT_AXIS_SPACE : is_channels)
      return false;
  }
  return true;
}

static bool may_be_first(const pt_axis_meanings *m, const pt_tensor *tensor) {
  return may_hold_channels(m, tensor, 1);
}

static bool may_be_last(const pt_axis_meanings *m, const pt_tensor *tensor) {
  return may_hold_channels(m, tensor, tensor->shape.rank - 1);
}

static pt_layout shown_layout(const pt_axis_meanings *m, const pt_tensor *tensor) {
  if (tensor->shape.rank < 3 || may_be_first(m, tensor) == may_be_last(m, tensor))
    return PT_LAYOUT_UNKNOWN;
  return may_be_first(m, tensor) ? PT_LAYOUT_CHANNELS_FIRST : PT_LAYOUT_CHANNELS_LAST;
}

/* ONNX's images are channels-first and TFLite's channels-last, but converters break both customs.
 * Unknown if the shape, or a dense layer, suggests that one did. */
static pt_layout customary_layout(const pt_axis_meanings *m, const pt_tensor *tensor) {
  int64_t first = tensor->shape.dims[1], last = tensor->shape.dims[3];
  if (tensor->graph->has_fixed_arithmetic)
    return first == 3 && last > MAX_COLOURS ? PT_LAYOUT_UNKNOWN : PT_LAYOUT_CHANNELS_LAST;
  if (first == 1 || first == 3)
    return PT_LAYOUT_CHANNELS_FIRST;
  bool ends_in_colours = last == 1 || last == 3;
  bool starts_square = first == tensor->shape.dims[2] && first != last;
  if (ends_in_colours && starts_square && first > MAX_COLOURS)
    return PT_LAYOUT_CHANNELS_LAST;
  if (ends_in_colours || starts_square || (last <= MAX_COLOURS && first > MAX_COLOURS) ||
      pt_meaning_of(m, tensor, 3) == PT_AXIS_FEATURES)
    return PT_LAYOUT_UNKNOWN;
  return PT_LAYOUT_CHANNELS_FIRST;
}

static const char *description_of(model_terminal p) {
  pt_context *ctx = p.terminal->tensor->graph->ctx;
  return pt_format(ctx, "%s '%s' %s", p.kind, p.terminal->name,
                   pt_shape_text(ctx, p.terminal->tensor->shape));
}

static _Noreturn void refuse_other_order(model_terminal p) {
  pt_fail(p.terminal->tensor->graph->ctx,
          "--io-layout nhwc cannot reorder %s, whose channels neither follow a batch axis nor "
          "come last; export it so, or leave it as it is with --model-layout NAME=none",
          description_of(p));
}

static void settle_image(pt_axis_meanings *m, model_terminal p) {
  const pt_tensor *tensor = p.terminal->tensor;
  pt_context *ctx = tensor->graph->ctx;
  if (!may_be_first(m, tensor))
    refuse_other_order(p);
  pt_layout layout = customary_layout(m, tensor);
  p.terminal->layout = layout;
  if (layout == PT_LAYOUT_UNKNOWN)
    pt_fail(ctx,
            "--io-layout nhwc: no operator shows whether %s is channels-first or channels-last; "
            "say which with --model-layout [NAME=]nchw or nhwc, or none if it is no image",
            description_of(p));
  pt_note(ctx, "no operator shows the layout of %s; it is taken as %s (--model-layout sets it)",
          description_of(p), layout == PT_LAYOUT_CHANNELS_FIRST ? "nchw, and reordered" : "nhwc");
  pt_assume_layout(m, tensor, layout);
}

/* [C,H,W] */
static bool is_unbatched_image(const pt_axis_meanings *m, const pt_tensor *tensor) {
  const int64_t *dims = tensor->shape.dims;
  pt_axis_meaning first = pt_meaning_of(m, tensor, 0);
  if (tensor->shape.rank != 3 || dims[0] == 1)
    return false;
  return first == PT_AXIS_CHANNELS || (!may_be_first(m, tensor) && !may_be_last(m, tensor) &&
                                       pt_meaning_of(m, tensor, 2) == PT_AXIS_SPACE);
}

static void settle(pt_axis_meanings *m, model_terminal p) {
  const pt_tensor *tensor = p.terminal->tensor;
  if (p.is_stated || p.terminal->layout != PT_LAYOUT_UNKNOWN || tensor->shape.rank < 3 ||
      pt_tensor_count(tensor) <= 1)
    return;
  p.terminal->layout = shown_layout(m, tensor);
  if (p.terminal->layout != PT_LAYOUT_UNKNOWN)
    return;
  if (is_unbatched_image(m, tensor))
    refuse_other_order(p);
  if (tensor->shape.rank == 4)
    settle_image(m, p);
  else
    pt_note(tensor->graph->ctx,
            "--io-layout nhwc leaves %s as it is: no operator shows channels in it "
            "(--model-layout NAME=nchw says that they are axis 1)",
            description_of(p));
}

static void state_layout(pt_context *ctx, model_terminal_list terminals, pt_layout_option option,
                         pt_axis_meanings *m) {
  const char *name = option.name, *text = option.text;
  pt_layout layout = option.layout;
  int count = 0;
  for (model_terminal *p = terminals.items; p < terminals.items + terminals.count; p++) {
    const pt_tensor *tensor = p->terminal->tensor;
    bool is_open = !p->is_stated && p->terminal->layout == PT_LAYOUT_UNKNOWN;
    if (name ? strcmp(name, p->terminal->name) != 0 : !is_open || tensor->shape.rank < 4)
      continue;
    count++;
    if (layout != PT_LAYOUT_UNKNOWN && tensor->shape.rank < 3)
      pt_fail(ctx, "--model-layout %s: %s has too few axes for a layout", text, description_of(*p));
    if (layout != PT_LAYOUT_UNKNOWN && !is_open && layout != p->terminal->layout)
      pt_fail(ctx, "--model-layout %s contradicts %s for %s", text,
              p->is_stated ? "an earlier one" : "the model's operators", description_of(*p));
    p->terminal->layout = layout;
    p->is_stated = true;
    if (layout != PT_LAYOUT_UNKNOWN)
      pt_assume_layout(m, tensor, layout);
  }
  if (count == 0 && name)
    pt_fail(ctx, "--model-layout names '%s', but the model has no such input or output", name);
  if (count == 0)
    pt_fail(ctx, "--model-layout %s has no effect: no image's layout is open to doubt", text);
}

static void add_terminals(pt_context *ctx, model_terminal_list *all, pt_terminal_list terminals,
                          const char *kind) {
  for (int i = 0; i < terminals.count; i++)
    PT_PUSH(ctx, *all, (model_terminal){.terminal = &terminals.items[i], .kind = kind});
}

void pt_find_layouts(pt_graph *graph, const pt_interface_options *options) {
  pt_context *ctx = graph->ctx;
  model_terminal_list terminals = {0};
  add_terminals(ctx, &terminals, graph->inputs, "input");
  add_terminals(ctx, &terminals, graph->outputs, "output");
  pt_axis_meanings *m = pt_find_axis_meanings(graph);
  bool has_images = false;
  for (int i = 0; i < terminals.count; i++) {
    pt_terminal *terminal = terminals.items[i].terminal;
    terminal->layout = shown_layout(m, terminal->tensor);
    has_images |= terminal->tensor->shape.rank >= 3;
  }
  for (int i = 0; i < options->model_layouts.count; i++)
    if (options->model_layouts.items[i].name)
      state_layout(ctx, terminals, options->model_layouts.items[i], m);
  for (int i = 0; i < options->model_layouts.count; i++)
    if (!options->model_layouts.items[i].name)
      state_layout(ctx, terminals, options->model_layouts.items[i], m);
  if (!options->channels_last_io)
    return;
  for (int i = 0; i < terminals.count; i++)
    settle(m, terminals.items[i]);
  if (!has_images)
    pt_note(ctx, "--io-layout nhwc changes nothing: no input or output has three axes or more");
}
