#include "compile/interface.h"

#include "compile/edges.h"
#include "graph/rewrite.h"
#include "graph/traverse.h"
#include "ops/quantized.h"

#include <math.h>
#include <string.h>

/* The tensor whose elements the node only moves, or NULL. */
static pt_tensor *moved_from(const pt_node *node) {
  if (node->kind == PT_NODE_VIEW)
    return node->input;
  if (node->kind != PT_NODE_COMPUTE)
    return NULL;
  const pt_expr *value = node->value;
  while (value->op == PT_OP_SELECT && value->operands[2]->op == PT_OP_CONSTANT)
    value = value->operands[1];
  return value->tensor;
}

static const pt_tensor *before_moves(const pt_tensor *tensor) {
  while (tensor->producer && moved_from(tensor->producer))
    tensor = moved_from(tensor->producer);
  return tensor;
}

/* How the model quantizes a float input, or what it takes an integer input to mean. */
static pt_quantization input_quantization(const pt_terminal *input, pt_type *type) {
  const pt_graph *graph = input->tensor->graph;
  *type = input->tensor->type;
  if (input->quantization.count)
    return input->quantization;
  for (int i = 0; i < graph->nodes.count; i++) {
    const pt_role *role = &graph->nodes.items[i]->role;
    if (role->quantization.count == 0 || before_moves(role->input) != input->tensor ||
        (role->quantization.count > 1 && role->input != input->tensor))
      continue;
    if (role->kind == PT_ROLE_QUANTIZE)
      *type = graph->nodes.items[i]->output->type;
    return role->quantization;
  }
  return (pt_quantization){0};
}

static pt_quantization output_quantization(const pt_terminal *output, pt_type *type) {
  const pt_tensor *source = before_moves(output->tensor);
  *type = output->tensor->type;
  if (output->quantization.count || !source->producer)
    return output->quantization;
  const pt_role *role = &source->producer->role;
  if (role->kind == PT_ROLE_DEQUANTIZE)
    *type = role->input->type;
  bool applies = role->quantization.count == 1 || source == output->tensor;
  return applies ? role->quantization : (pt_quantization){0};
}

static const pt_type_option *option_for(pt_type_option_list options, const pt_terminal *terminal) {
  const pt_type_option *found = NULL;
  for (int i = 0; i < options.count; i++) {
    const pt_type_option *option = &options.items[i];
    if (option->name ? strcmp(option->name, terminal->name) == 0 : !found || !found->name)
      found = option;
  }
  return found;
}

static void check_options(pt_context *ctx, pt_type_option_list options, pt_terminal_list terminals,
                          const char *kind) {
  for (int i = 0; i < options.count; i++) {
    const pt_type_option *option = &options.items[i];
    bool exists = !option->name;
    for (int k = 0; k < terminals.count && !exists; k++)
      exists = strcmp(option->name, terminals.items[k].name) == 0;
    if (!exists)
      pt_fail(ctx, "--%s-type names '%s', but the model has no such %s", kind, option->name, kind);
    if (option->type == PT_BOOL ||
        (!pt_type_is_float(option->type) && pt_type_bits(option->type) > 32))
      pt_fail(ctx, "--%s-type takes a float, or an integer of at most 32 bits, not %s", kind,
              pt_type_name(option->type));
  }
}

/* Without a scale, the model's own. A type of the other sign moves its zero point by half the
 * range. */
static pt_quantization requested_quantization(pt_context *ctx, const pt_type_option *option,
                                              pt_quantization own, pt_type own_type) {
  if (option->scale != 0)
    return pt_per_tensor(ctx, option->scale, option->zero);
  if (pt_type_is_float(option->type))
    return (pt_quantization){0};
  if (own.count == 0 || pt_type_bits(own_type) != pt_type_bits(option->type))
    return own;
  int64_t *zeros = pt_copy(ctx, own.zeros, (size_t)own.count * sizeof *zeros);
  for (int64_t i = 0; i < own.count; i++)
    zeros[i] += (int64_t)(pt_type_range(option->type).low - pt_type_range(own_type).low);
  own.zeros = zeros;
  return own;
}

/* The same real numbers in another type. With no quantization, a tensor means what it holds. */
static pt_tensor *convert(pt_tensor *x, pt_quantization from, pt_type type, pt_quantization to) {
  if (pt_type_is_float(x->type) && from.count)
    x = pt_compute(PT_F32, x->shape,
                   pt_mul(pt_sub(pt_element(x), pt_like(pt_element(x), (double)from.zeros[0])),
                          pt_like(pt_element(x), from.scales[0])));
  else if (from.count)
    x = pt_dequantize(x, from, PT_F32);
  if (pt_type_is_float(type) && to.count)
    return pt_compute(
        type, x->shape,
        pt_add(pt_div(pt_cast(PT_F32, pt_element(x)), pt_real(x->graph, PT_F32, to.scales[0])),
               pt_real(x->graph, PT_F32, (double)to.zeros[0])));
  if (pt_type_is_float(type))
    return pt_compute(type, x->shape, pt_element(x));
  pt_range limits = pt_type_range(type);
  if (to.count || pt_type_is_float(x->type))
    return pt_quantize(x, to.count ? to : pt_per_tensor(x->graph->ctx, 1, 0), type,
                       (int64_t)limits.low, (int64_t)limits.high);
  pt_expr *value = pt_exact(PT_OP_MAX, pt_element(x), pt_integer(x->graph, PT_I64, limits.low));
  return pt_compute(type, x->shape,
                    pt_exact(PT_OP_MIN, value, pt_integer(x->graph, PT_I64, limits.high)));
}

static void retype_input(pt_terminal *input, pt_type type, pt_quantization given,
                         pt_quantization own) {
  pt_tensor *old = input->tensor;
  if (pt_tensor_count(old) == 0)
    return;
  int first = old->graph->nodes.count;
  input->tensor = pt_tensor_create(old->graph, type, old->shape);
  input->quantization = given;
  pt_compute_input(old, convert(input->tensor, given, old->type, own), first);
}

static bool is_same(pt_quantization a, pt_quantization b) {
  for (int64_t i = 0; i < a.count && a.count == b.count; i++)
    if ((float)a.scales[i] != (float)b.scales[i] || a.zeros[i] != b.zeros[i])
      return false;
  return a.count == b.count;
}

static void give_input_type(pt_terminal *input, const pt_type_option *option) {
  pt_type own_type;
  pt_quantization own = input_quantization(input, &own_type);
  pt_quantization given = requested_quantization(input->tensor->graph->ctx, option, own, own_type);
  if (pt_type_is_float(input->tensor->type))
    own = (pt_quantization){0};
  if (option->type != input->tensor->type || !is_same(given, own))
    retype_input(input, option->type, given, own);
}

/* Whether the model rounds down anywhere, as NEMO and QuantLab do, and has no quantizer. */
static bool holds_integers_in_floats(const pt_graph *graph) {
  bool rounds = false;
  for (int i = 0; i < graph->nodes.count; i++) {
    const pt_node *node = graph->nodes.items[i];
    if (node->role.kind == PT_ROLE_QUANTIZE || node->role.kind == PT_ROLE_DEQUANTIZE)
      return false;
    if (node->kind != PT_NODE_COMPUTE || node->output->is_constant)
      continue;
    pt_expr_list parts = pt_expr_parts(node->value);
    for (int k = 0; k < parts.count; k++) {
      const pt_expr *e = parts.items[k];
      rounds |=
          e->loads && (e->op == PT_OP_FLOOR || (e->op == PT_OP_CAST && !pt_type_is_float(e->type) &&
                                                pt_type_is_float(e->operands[0]->type)));
    }
    pt_free(graph->ctx, parts.items);
  }
  for (int i = 0; i < graph->nodes.count && rounds; i++) {
    pt_tensor *weights = graph->nodes.items[i]->conv.weights;
    if (!weights || !weights->is_constant)
      continue;
    /* The weights as the file has them are the smaller thing to look at, being there already. */
    const pt_tensor *stored = before_moves(weights);
    if (!stored->data || !stored->range.integral)
      return false;
  }
  return rounds;
}

static bool feeds_convolution(const pt_tensor *input) {
  for (int i = 0; i < input->graph->nodes.count; i++) {
    const pt_node *node = input->graph->nodes.items[i];
    if (node->kind == PT_NODE_CONV && before_moves(node->input) == input)
      return true;
  }
  return false;
}

/* Of all the data given for an input: unnamed arrays come in the inputs' order, set after set. */
static bool range_of_samples(const pt_graph *graph, int input, pt_array_list samples,
                             pt_range *range) {
  *range = (pt_range){0, 0, true};
  bool found = false;
  for (int i = 0; i < samples.count; i++) {
    const pt_array *sample = &samples.items[i];
    bool is_named = false;
    for (int k = 0; sample->name && k < graph->inputs.count; k++)
      is_named |= strcmp(sample->name, graph->inputs.items[k].name) == 0;
    if (is_named ? strcmp(sample->name, graph->inputs.items[input].name) != 0
                 : i % graph->inputs.count != input)
      continue;
    found = true;
    for (int64_t k = pt_shape_count(sample->shape) - 1; k >= 0; k--) {
      long double value =
          pt_scalar_number(sample->type, pt_scalar_read(sample->type, sample->data, k));
      *range = (pt_range){fminl(range->low, value), fmaxl(range->high, value),
                          range->integral && value == floorl(value)};
    }
  }
  return found;
}

static void give_integer_input(pt_graph *graph, int index, pt_type type, pt_array_list samples) {
  pt_terminal *input = &graph->inputs.items[index];
  pt_range range;
  if (!range_of_samples(graph, index, samples, &range))
    pt_note(graph->ctx,
            "input '%s' is declared as a float, but the model computes on integers: it is compiled "
            "as %s; --input-type changes that",
            input->name, pt_type_name(type));
  else if (!range.integral || !pt_range_fits(range, PT_I32))
    return;
  else if (!pt_range_fits(range, type))
    type = pt_type_holding(range);
  retype_input(input, type, (pt_quantization){0}, (pt_quantization){0});
}

static void give_output_type(pt_terminal *output, const pt_type_option *option,
                             bool holds_integers) {
  pt_context *ctx = output->tensor->graph->ctx;
  pt_type own_type;
  pt_quantization own = output_quantization(output, &own_type);
  pt_quantization wanted = requested_quantization(ctx, option, own, own_type);
  bool is_real = pt_type_is_float(output->tensor->type);
  if (is_real && !pt_type_is_float(option->type) && wanted.count == 0 && !holds_integers)
    pt_fail(
        ctx,
        "it is not dequantized from integers, so --output-type needs a scale: TYPE:SCALE[:ZERO]");
  if (is_real)
    own = (pt_quantization){0};
  if (option->type == output->tensor->type && is_same(own, wanted))
    return;
  output->tensor = convert(output->tensor, own, option->type, wanted);
  output->quantization = wanted;
}

static void adapt_output(pt_terminal *output, const pt_options *options, bool holds_integers) {
  const pt_type_option *option = option_for(options->output_types, output);
  pt_type type;
  if (!pt_type_is_float(output->tensor->type))
    output->quantization = output_quantization(output, &type);
  if (option)
    give_output_type(output, option, holds_integers);
  if (options->channels_last_io)
    pt_give_channels_last(output);
}

static void adapt_input(pt_graph *graph, int index, const pt_options *options,
                        bool holds_integers) {
  pt_terminal *input = &graph->inputs.items[index];
  const pt_type_option *option = option_for(options->input_types, input);
  bool is_real = pt_type_is_float(input->tensor->type);
  pt_type type;
  if (!is_real)
    input->quantization = input_quantization(input, &type);
  if (option)
    give_input_type(input, option);
  else if (is_real && input->declared_values.integral)
    give_integer_input(graph, index, pt_type_holding(input->declared_values),
                       options->import.samples);
  else if (is_real && holds_integers && feeds_convolution(input->tensor))
    give_integer_input(graph, index, PT_U8, options->import.samples);
  if (options->channels_last_io)
    pt_take_channels_last(input);
}

void pt_describe_terminals(pt_graph *graph, const pt_options *options) {
  (void)options;
  pt_find_layouts(graph);
}

void pt_adapt_interface(pt_graph *graph, const pt_options *options) {
  pt_context *ctx = graph->ctx;
  check_options(ctx, options->input_types, graph->inputs, "input");
  check_options(ctx, options->output_types, graph->outputs, "output");
  pt_sweep(graph);
  bool holds_integers = holds_integers_in_floats(graph);
  pt_origin origin = ctx->origin;
  for (int i = 0; i < graph->outputs.count; i++) {
    ctx->origin = (pt_origin){"output", graph->outputs.items[i].name};
    adapt_output(&graph->outputs.items[i], options, holds_integers);
  }
  for (int i = 0; i < graph->inputs.count; i++) {
    ctx->origin = (pt_origin){"input", graph->inputs.items[i].name};
    adapt_input(graph, i, options, holds_integers);
  }
  ctx->origin = origin;
}
