/* A tensor is not stored when its one reader can compute each element as it needs it. Each node in
 * turn first takes in the rules of what it reads. Then, if it reads one result whole and in order,
 * it moves into the node that makes that result:
 *
 *   a = conv(x) then sum          y = conv(x) then max(sum + bias[i3], 0)
 *   b = a + bias[i3]         =>
 *   y = max(b, 0)
 *
 * Tensors of bytes are where fusion stops, unless the result is still a function of one element:
 * between them lie the shapes that have fast forms (a requantized sum, a weighted sum of two bytes,
 * a table), and storing a byte costs less than losing one of those. A product of two activations
 * is none of them. */
#include "passes/passes.h"

#include "graph/matrix_product.h"
#include "graph/origin.h"
#include "graph/rewrite.h"
#include "graph/traverse.h"
#include "passes/fusion/padding.h"
#include "passes/fusion/reindex.h"

/* Chosen by judgement, not measured. */
enum {
  MAX_PARTS = 160,      /* of a fused rule, so that compile time stays linear and loops small */
  MAX_READS = 12,       /* each may need a tile buffer */
  CHEAP_OPERATIONS = 3, /* as many as a dequantization has */
  FEW_CHANNELS = 4,     /* an image or a mask has fewer */
  SHORT_LOOP = 16,      /* channels: a vector of bytes */
  FEW_ELEMENTS = 32,    /* that each core may sum up for itself */
};

enum { CHANNEL_AXIS = 3 };

/* What a rule consists of. */
typedef struct {
  int parts;
  int operations;     /* on values, as against positions */
  int clamps;         /* those of them that only bound a value or change its type */
  int run_time_loads; /* distinct ones */
  pt_expr *only_load; /* of the tensor asked about; NULL if it has several */
  double evaluations; /* of that tensor's loads, for one element of the result */
} rule_summary;

static bool is_about_position(const pt_expr *e) {
  return e->type == PT_INDEX || !(e->loads || e->variables >> PT_SLOT_SUM);
}

static rule_summary summarize(pt_expr *rule, const pt_tensor *tensor) {
  pt_expr_list parts = pt_expr_parts(rule);
  rule_summary s = {.parts = parts.count};
  pt_loop_trips loops = pt_loop_trips_of(parts);
  int loads = 0;
  for (int i = 0; i < parts.count; i++) {
    pt_expr *e = parts.items[i];
    if (e->op != PT_OP_LOAD) {
      bool chooses_by_position = e->op == PT_OP_SELECT && is_about_position(e->operands[0]);
      bool counts = !is_about_position(e) && !chooses_by_position;
      if (counts)
        s.operations++;
      if (counts && (e->op == PT_OP_MIN || e->op == PT_OP_MAX || e->op == PT_OP_CAST))
        s.clamps++;
      continue;
    }
    if (!e->tensor->is_constant)
      s.run_time_loads++;
    if (e->tensor != tensor)
      continue;
    s.evaluations += pt_repetitions(&loops, e);
    s.only_load = loads == 0 ? e : NULL;
    loads++;
  }
  pt_free(rule->graph->ctx, parts.items);
  return s;
}

static bool holds_bytes(const pt_tensor *tensor) {
  return tensor->type != PT_BOOL && pt_type_bits(tensor->type) <= 8;
}

static bool only_clamps(pt_expr *rule, rule_summary s) {
  return !rule->reduces && s.run_time_loads == 1 && s.operations == s.clamps;
}

/* Views in between must have no other reader either. */
static bool has_one_reader(const pt_tensor *tensor) {
  while (tensor->use_count == 1 && tensor->producer && tensor->producer->kind == PT_NODE_VIEW)
    tensor = tensor->producer->input;
  return tensor->use_count == 1;
}

/* No work moves into a loop, where it would be done at every step or in small pieces. */
static bool varies_alike(const pt_node *reader, const pt_tensor *tensor) {
  return reader->output->varies_with == tensor->varies_with;
}

/* Whether the reader multiplies two values that it reads, as a gate or a rotary embedding does. No
 * fast form for bytes has that. */
static bool multiplies_activations(pt_expr *rule) {
  pt_expr_list parts = pt_expr_parts(rule);
  bool found = false;
  for (int i = 0; i < parts.count && !found; i++) {
    const pt_expr *e = parts.items[i];
    found = e->op == PT_OP_MUL && e->type != PT_INDEX && e->operands[0]->loads &&
            e->operands[1]->loads && !pt_loads_only_constants(e->operands[0]) &&
            !pt_loads_only_constants(e->operands[1]);
  }
  pt_free(rule->graph->ctx, parts.items);
  return found;
}

/* Whether the load is one part of a concatenation that has been fused into the rule. */
static bool is_joined_part(pt_expr *rule, const pt_expr *load) {
  pt_expr_list parts = pt_expr_parts(rule);
  const pt_expr *user = pt_sole_user(parts, load);
  pt_free(rule->graph->ctx, parts.items);
  return user && user != rule && user->op == PT_OP_SELECT && is_about_position(user->operands[0]);
}

static bool is_worth_inlining(const pt_node *reader, const pt_node *producer) {
  const pt_tensor *tensor = producer->output;
  rule_summary use = summarize(reader->value, tensor), own = summarize(producer->value, NULL);
  if (use.evaluations == 0 || use.parts + own.parts > MAX_PARTS ||
      reader->reads.count + producer->reads.count > MAX_READS)
    return false;
  bool only_moves = own.operations == 0 && own.run_time_loads == 1;
  if (only_moves)
    return tensor->use_count == 1 && use.only_load;

  /* A product keeps its kernel only as the one reduction of a rule, with each sum used once. */
  bool mixes_reductions = reader->value->reduces && producer->value->reduces;
  bool spreads = pt_tensor_count(reader->output) > pt_tensor_count(tensor);
  if ((mixes_reductions && pt_is_matrix_product(reader)) ||
      ((mixes_reductions || spreads) && pt_is_matrix_product(producer)))
    return false;

  double repeats =
      use.evaluations * (double)pt_tensor_count(reader->output) / (double)pt_tensor_count(tensor);
  bool widens = own.operations <= CHEAP_OPERATIONS && own.run_time_loads == 1 &&
                !producer->value->reduces &&
                pt_tensor_bytes(producer->reads.items[0]) < pt_tensor_bytes(tensor) &&
                pt_tensor_count(producer->reads.items[0]) == pt_tensor_count(tensor);
  if (widens && repeats <= 2)
    return true;
  if (tensor->use_count != 1 || !use.only_load)
    return false;
  bool is_cheap = own.operations - own.clamps <= CHEAP_OPERATIONS && own.run_time_loads <= 2 &&
                  !producer->value->reduces && !reader->value->reduces;
  /* The negated half of a rotary embedding seems to be read twice, but only half the time. */
  if (repeats > 1 && !(is_cheap && repeats <= 2 && is_joined_part(reader->value, use.only_load)))
    return false;
  if (is_cheap && multiplies_activations(reader->value))
    return true;
  return !holds_bytes(tensor) || only_clamps(reader->value, use) ||
         (use.run_time_loads == 1 && own.run_time_loads == 1 && !reader->value->reduces &&
          !producer->value->reduces);
}

static pt_expr *inline_producer(pt_expr *e, void *tensor) {
  return e->tensor == tensor ? pt_at(e->tensor->producer->value, pt_load_index(e)) : e;
}

static pt_expr *skip_reindexing(pt_expr *e, void *user) {
  (void)user;
  return e->op == PT_OP_LOAD ? pt_load_through(e, true) : e;
}

/* x * sigmoid(x) is a function of one element, though it reads two tensors. */
static bool leaves_one_load(const pt_node *reader, pt_tensor *tensor) {
  if (tensor->use_count != 1 || reader->value->reduces || tensor->producer->value->reduces ||
      pt_tensor_count(tensor) < pt_tensor_count(reader->output))
    return false;
  rule_summary fused = summarize(pt_transform(reader->value, inline_producer, tensor), NULL);
  return fused.run_time_loads == 1 && fused.parts <= MAX_PARTS;
}

static bool inline_one(pt_node *node) {
  for (int i = 0; i < node->reads.count && node->reads.count <= MAX_READS; i++) {
    pt_tensor *tensor = node->reads.items[i];
    if (!pt_can_take_apart(tensor, PT_NODE_COMPUTE) || !varies_alike(node, tensor) ||
        !(is_worth_inlining(node, tensor->producer) || leaves_one_load(node, tensor)))
      continue;
    node->origin = pt_main_origin(tensor->producer->origin, node->origin);
    node->output->graph->ctx->origin = node->origin;
    pt_expr *rule = pt_transform(node->value, inline_producer, tensor);
    pt_set_rule(node, pt_transform(rule, skip_reindexing, NULL));
    return true;
  }
  return false;
}

/* A function of a convolution's byte alone becomes a table. In the epilogue that costs a kernel its
 * fastest requantization, so it goes there only for as few channels as an image or a mask has.
 * With more, it cost a 3x3 layer 18% of its simulated cycles on GAP8. */
static bool is_affordable_table(const pt_node *node, pt_expr *byte, const pt_node *producer) {
  return producer->kind == PT_NODE_CONV &&
         producer->output->shape.dims[CHANNEL_AXIS] < FEW_CHANNELS &&
         !pt_replace(node->value, byte, pt_integer(byte->graph, byte->type, 0))->variables;
}

static bool chooses_by_value(pt_expr *rule) {
  pt_expr_list parts = pt_expr_parts(rule);
  bool found = false;
  for (int i = 0; i < parts.count && !found; i++)
    found = parts.items[i]->op == PT_OP_SELECT && !is_about_position(parts.items[i]->operands[0]);
  pt_free(rule->graph->ctx, parts.items);
  return found;
}

/* A PRelu of a convolution's byte, which its kernel finishes in the registers that hold the byte. A
 * mere scale or bias for each channel is faster in its own loop, unless it is short of a vector. */
static bool is_channel_epilogue(const pt_machine *machine, const pt_node *node, pt_expr *byte,
                                const pt_node *producer) {
  if (!machine || machine->target.finishes_in_memory || producer->kind != PT_NODE_CONV ||
      !pt_shape_equal(node->output->shape, producer->output->shape) || !holds_bytes(node->output) ||
      summarize(node->value, NULL).run_time_loads != 1)
    return false;
  bool is_short =
      machine->target.has_vector_lookup && node->output->shape.dims[CHANNEL_AXIS] <= SHORT_LOOP;
  if (!is_short && !chooses_by_value(node->value))
    return false;
  pt_expr *sum = pt_cast(byte->type, producer->conv.sum);
  return pt_replace(node->value, byte, sum)->variables == (sum->variables | 1U << CHANNEL_AXIS);
}

/* The latest result of this kind that the node alone reads, whole and in order. */
static pt_tensor *sole_input(const pt_machine *machine, const pt_node *node, pt_node_kind kind) {
  pt_tensor *latest = NULL;
  for (int i = 0; i < node->reads.count && node->reads.count <= MAX_READS; i++) {
    pt_tensor *read = node->reads.items[i], *stored = pt_behind_views(read);
    if (!pt_can_take_apart(stored, kind) || !has_one_reader(read) || !varies_alike(node, stored))
      continue;
    rule_summary use = summarize(node->value, read);
    if (use.only_load && pt_loads_in_order(use.only_load, node->output->shape) &&
        (!holds_bytes(stored) || only_clamps(node->value, use) ||
         is_affordable_table(node, use.only_load, stored->producer) ||
         is_channel_epilogue(machine, node, use.only_load, stored->producer)) &&
        use.parts + summarize(stored->producer->value, NULL).parts <= MAX_PARTS &&
        (!latest || stored->id > latest->id))
      latest = stored;
  }
  return latest;
}

/* Moves the node's work into the node that computes `input`, in that one's shape. */
static pt_tensor *append_to_producer(const pt_node *node, pt_tensor *input) {
  const pt_tensor *output = node->output;
  pt_expr *rule = pt_rule_in_shape(node->value, output->shape, input->shape);
  if (!rule)
    return NULL;
  rule = pt_transform(rule, skip_reindexing, NULL);
  bool is_conv = input->producer->kind == PT_NODE_CONV;
  /* An epilogue has the sum of its own position, and of no other. */
  if (is_conv && summarize(rule, input).only_load !=
                     pt_load_stored(input, pt_axes(input->graph, input->shape)))
    return NULL;
  /* A cast to float would cost a convolution its fastest requantization. Like a dequantization, it
   * joins the next node instead, so that a transposition there reads bytes. */
  if (is_conv && holds_bytes(input) && pt_type_is_float(output->type) &&
      input->shape.dims[CHANNEL_AXIS] >= FEW_CHANNELS)
    return NULL;
  rule = pt_transform(rule, inline_producer, input);
  output->graph->ctx->origin =
      is_conv ? input->producer->origin : pt_main_origin(input->producer->origin, node->origin);
  pt_tensor *fused = is_conv ? pt_conv_with_epilogue(input->producer, output->type, rule)
                             : pt_compute(output->type, input->shape, rule);
  pt_share_source(fused, output, NULL);
  return pt_view(fused, output->shape);
}

static pt_tensor *fuse(pt_node *node, void *machine) {
  if (node->output->is_constant || node->stays_whole)
    return NULL;
  if (node->kind == PT_NODE_CONV)
    pt_absorb_padding(node);
  if (node->kind != PT_NODE_COMPUTE)
    return NULL;
  pt_set_rule(node, pt_transform(node->value, skip_reindexing, NULL));
  while (inline_one(node))
    ;
  if (pt_loads_in_order(node->value, node->output->shape))
    return pt_compute_or_view(node->output->type, node->output->shape, node->value);
  if (node->value->reduces)
    return NULL;
  pt_tensor *input = sole_input(machine, node, PT_NODE_CONV);
  if (!input)
    input = sole_input(machine, node, PT_NODE_COMPUTE);
  return input ? append_to_producer(node, input) : NULL;
}

/* One integer that sums up a few elements, as the maximum and the sum of a classifier's softmax. */
static bool is_brief_summary(const pt_tensor *tensor) {
  if (pt_tensor_count(tensor) != 1 || pt_type_is_float(tensor->type) ||
      !pt_can_take_apart(tensor, PT_NODE_COMPUTE))
    return false;
  const pt_node *producer = tensor->producer;
  for (int i = 0; i < producer->reads.count; i++)
    if (!producer->reads.items[i]->is_constant &&
        pt_tensor_count(producer->reads.items[i]) > FEW_ELEMENTS)
      return false;
  return true;
}

/* Each core computes such a number sooner than it would wait for one core's layer of it. */
static pt_tensor *recompute_summaries(pt_node *node, void *user) {
  (void)user;
  pt_tensor *output = node->output;
  if (node->kind != PT_NODE_COMPUTE || output->is_constant || node->stays_whole ||
      pt_tensor_count(output) > FEW_ELEMENTS || node->reads.count > MAX_READS)
    return NULL;
  pt_expr *rule = node->value;
  for (int i = 0; i < node->reads.count; i++) {
    pt_tensor *read = node->reads.items[i];
    if (is_brief_summary(read) && varies_alike(node, read))
      rule = pt_transform(rule, inline_producer, read);
  }
  if (rule == node->value || summarize(rule, NULL).parts > MAX_PARTS)
    return NULL;
  return pt_compute(output->type, output->shape, rule);
}

void pt_fuse(pt_graph *graph, const pt_machine *machine) {
  pt_rewrite(graph, fuse, (void *)machine);
  if (machine && machine->cores > 1)
    pt_rewrite(graph, recompute_summaries, NULL);
  /* A pad that went into its convolution may have left a bare transpose. */
  pt_share_transposes(graph);
}
