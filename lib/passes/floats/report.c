/* Tells the user what a quantized model still computes in floats, and why. */
#include "passes/passes.h"

#include "graph/traverse.h"

enum { NAMES_IN_A_NOTE = 6 };

typedef enum {
  NO_REASON,
  RUN_TIME_SCALE,
  FLOAT_INPUT,
  FLOAT_OUTPUT,
  FLOAT_WEIGHTS,
  FIXED_BY_FORMAT,
  NO_INTEGER_FORM,
  REASON_COUNT,
} reason;

static const char *const reasons[] = {
    [RUN_TIME_SCALE] = "the model computes its scales at run time",
    [FLOAT_INPUT] = "nothing quantizes the input before it",
    [FLOAT_OUTPUT] = "nothing quantizes its result",
    [FLOAT_WEIGHTS] = "its input needs one scale, and its weights one for each filter",
    [FIXED_BY_FORMAT] = "the model's format defines it in floats",
    [NO_INTEGER_FORM] = "it has no integer form that is accurate enough",
};

/* How a float tensor is connected, through other floats alone. */
typedef struct {
  bool from_input, to_output, to_convolution;
} connection;

typedef struct {
  int operations; /* on floats that are not known at compile time */
  bool only_converts, makes_integers;
  bool uses_stored_floats; /* other than by moving them, as a Concat does */
} float_work;

static bool is_float(const pt_tensor *tensor) { return pt_type_is_float(tensor->type); }

static bool is_conversion_step(const pt_expr *e) {
  return e->op == PT_OP_CAST || e->op == PT_OP_NEG || e->op == PT_OP_ROUND ||
         e->op == PT_OP_FLOOR || e->op == PT_OP_LE ||
         (e->op >= PT_OP_ADD && e->op <= PT_OP_MAX && e->op != PT_OP_REM);
}

static bool may_be_stored_float(const pt_expr *e) {
  if (e->op == PT_OP_SELECT)
    return may_be_stored_float(e->operands[1]) || may_be_stored_float(e->operands[2]);
  return e->op == PT_OP_LOAD && is_float(e->tensor) && !e->tensor->is_constant;
}

static float_work work_of(const pt_node *node) {
  bool sums_floats = node->kind == PT_NODE_CONV && is_float(node->input);
  float_work work = {.operations = sums_floats ? 1 : 0, .only_converts = !sums_floats};
  if (!node->value)
    return work;
  pt_expr_list parts = pt_expr_parts(node->value);
  for (int i = 0; i < parts.count; i++) {
    const pt_expr *e = parts.items[i];
    if (e->op <= PT_OP_LOAD || e->op == PT_OP_SELECT || e->op == PT_OP_BITCAST ||
        (!pt_type_is_float(e->type) && !pt_type_is_float(e->operands[0]->type)))
      continue;
    work.operations++;
    work.makes_integers |= !pt_type_is_float(e->type);
    work.only_converts &= is_conversion_step(e);
    for (int k = 0; k < e->operand_count; k++)
      work.uses_stored_floats |= may_be_stored_float(e->operands[k]);
  }
  pt_free(node->output->graph->ctx, parts.items);
  return work;
}

static connection *connect(const pt_graph *graph) {
  connection *links = PT_NEW_ARRAY(graph->ctx, connection, graph->tensor_count);
  for (int i = 0; i < graph->inputs.count; i++)
    links[graph->inputs.items[i].tensor->id].from_input = is_float(graph->inputs.items[i].tensor);
  for (int i = 0; i < graph->outputs.count; i++)
    links[graph->outputs.items[i].tensor->id].to_output = is_float(graph->outputs.items[i].tensor);
  for (int i = 0; i < graph->nodes.count; i++) {
    const pt_node *node = graph->nodes.items[i];
    for (int k = 0; k < node->reads.count && is_float(node->output); k++)
      links[node->output->id].from_input |= links[node->reads.items[k]->id].from_input;
  }
  for (int i = graph->nodes.count - 1; i >= 0; i--) {
    const pt_node *node = graph->nodes.items[i];
    for (int k = 0; k < node->reads.count && links[node->output->id].to_output; k++)
      links[node->reads.items[k]->id].to_output |= is_float(node->reads.items[k]);
    bool is_summed = node->kind == PT_NODE_CONV || links[node->output->id].to_convolution;
    for (int k = 0; k < node->reads.count && is_summed; k++)
      links[node->reads.items[k]->id].to_convolution |= is_float(node->reads.items[k]);
  }
  return links;
}

static bool reads_run_time_scale(const pt_node *node) {
  bool is_quantizer = pt_is_conversion(node->role.kind);
  bool makes_integers = !is_float(node->output) && pt_tensor_count(node->output) > 1;
  for (int i = 0; i < node->reads.count; i++) {
    const pt_tensor *read = node->reads.items[i];
    if (read->is_constant || !is_float(read) || read == node->role.input)
      continue;
    if (is_quantizer || (makes_integers && pt_tensor_count(read) == 1))
      return true;
  }
  return false;
}

bool pt_has_run_time_scales(const pt_graph *graph) {
  for (int i = 0; i < graph->nodes.count; i++)
    if (reads_run_time_scale(graph->nodes.items[i]))
      return true;
  return false;
}

/* Quantizing a float input and dequantizing a float output belong to the interface. */
static reason reason_for(const pt_node *node, const connection *links, bool has_run_time_scales) {
  float_work work = work_of(node);
  int floats = 0;
  bool from_input = false;
  for (int i = 0; i < node->reads.count; i++) {
    if (is_float(node->reads.items[i]) && !node->reads.items[i]->is_constant)
      floats++;
    from_input |= links[node->reads.items[i]->id].from_input;
  }
  bool to_output = links[node->output->id].to_output;
  bool dequantizes_output = !work.uses_stored_floats && to_output;
  bool quantizes_input =
      floats == 1 && from_input && work.makes_integers && (to_output || !is_float(node->output));
  bool at_edge = dequantizes_output || quantizes_input;
  if (work.operations == 0 || (at_edge && work.only_converts))
    return NO_REASON;
  if (has_run_time_scales)
    return RUN_TIME_SCALE;
  if (from_input || to_output)
    return from_input ? FLOAT_INPUT : FLOAT_OUTPUT;
  if (node->output->graph->has_fixed_arithmetic)
    return FIXED_BY_FORMAT;
  if (node->kind == PT_NODE_CONV && is_float(node->input))
    return FLOAT_WEIGHTS;
  return links[node->output->id].to_convolution ? FLOAT_OUTPUT : NO_INTEGER_FORM;
}

typedef struct {
  const char *names;
  int count;
  pt_origin last;
} listing;

/* Adds the node of the model, unless it was the last one added. */
static bool list(pt_context *ctx, listing *l, pt_origin origin) {
  if (l->count > 0 && origin.op == l->last.op && origin.name == l->last.name)
    return false;
  l->last = origin;
  l->count++;
  if (l->count <= NAMES_IN_A_NOTE)
    l->names = pt_format(ctx, "%s%s%s '%s'", l->names ? l->names : "", l->names ? ", " : "",
                         origin.op ? origin.op : "node", origin.name ? origin.name : "");
  return true;
}

void pt_report_floats(const pt_graph *graph, bool has_run_time_scales, bool as_errors) {
  pt_context *ctx = graph->ctx;
  bool is_quantized = graph->has_quantizers;
  for (int i = 0; i < graph->nodes.count; i++) {
    const pt_node *node = graph->nodes.items[i];
    is_quantized |= node->kind == PT_NODE_CONV && !is_float(node->input);
  }
  if (!is_quantized && !as_errors)
    return;
  connection *links = connect(graph);
  listing listings[REASON_COUNT] = {0};
  pt_origin origin = ctx->origin;
  bool failed = false;
  for (int i = 0; i < graph->nodes.count; i++) {
    const pt_node *node = graph->nodes.items[i];
    reason why = reason_for(node, links, has_run_time_scales);
    if (why == NO_REASON || !list(ctx, &listings[why], node->origin) || !as_errors)
      continue;
    ctx->origin = node->origin;
    pt_error(ctx, "computes in floats, which --integer-only forbids: %s", reasons[why]);
    failed = true;
  }
  ctx->origin = origin;
  if (failed)
    pt_abandon(ctx);
  for (int why = NO_REASON + 1; why < REASON_COUNT; why++) {
    listing l = listings[why];
    if (l.count > NAMES_IN_A_NOTE)
      l.names = pt_format(ctx, "%s and %d more, which --integer-only lists", l.names,
                          l.count - NAMES_IN_A_NOTE);
    if (l.count > 0)
      pt_note(ctx, "stays in float because %s: %s", reasons[why], l.names);
  }
}
