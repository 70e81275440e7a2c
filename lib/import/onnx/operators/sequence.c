/* Sequences and optionals. They exist only while importing, as lists of tensors. One
 * whose items are alike may be there as one stacked tensor too, or instead: a loop needs that. */
#include "import/onnx/bounded.h"

#include "ops/movement.h"
#include "support/arithmetic.h"

static const pt_onnx_value *sequence_at(const pt_onnx_node *node, int input) {
  const pt_onnx_value *value = pt_onnx_input_value(node, input);
  if (!value->is_sequence)
    pt_fail(node->ctx, "input %d must be a sequence", input);
  if (value->continues)
    pt_abandon(node->ctx); /* the loop is then unrolled */
  return value;
}

static int length_of(const pt_onnx_value *sequence) {
  return sequence->stacked ? (int)sequence->stacked->shape.dims[0] : sequence->items.count;
}

static pt_tensor *item_of(const pt_onnx_value *sequence, int position) {
  return sequence->items.count > 0 ? sequence->items.items[position]
                                   : pt_unstack(sequence->stacked, 0, position);
}

static void check_length(const pt_onnx_node *node, int64_t length) {
  if (length > PT_MAX_UNROLLED_ITERATIONS)
    pt_fail(node->ctx, "a sequence has %" PRId64 " tensors; the limit is %d", length,
            PT_MAX_UNROLLED_ITERATIONS);
}

static pt_tensor_list items_of(const pt_onnx_node *node) {
  const pt_onnx_value *sequence = sequence_at(node, 0);
  if (!sequence->stacked)
    return sequence->items;
  check_length(node, length_of(sequence));
  pt_tensor_list items = {0};
  for (int i = 0; i < length_of(sequence); i++)
    PT_PUSH(node->ctx, items, item_of(sequence, i));
  return items;
}

static void output_sequence(pt_onnx_node *node, int index, pt_tensor_list items) {
  check_length(node, items.count);
  pt_onnx_value value = {.is_sequence = true, .items = items};
  pt_onnx_output_value(node, index, pt_copy(node->ctx, &value, sizeof value));
}

/* In [0, highest], which is also the default. A negative one counts back from `length`. */
static int position_of(const pt_onnx_node *node, int input, int length, int highest) {
  int64_t position = pt_onnx_optional(node, input) ? pt_onnx_constant_int(node, input) : highest;
  if (highest < 0 || position < -length || position > highest)
    pt_fail(node->ctx, "position %" PRId64 " is outside a sequence of %d", position, length);
  return (int)(position < 0 ? position + length : position);
}

static void import_construct(pt_onnx_node *node) {
  pt_tensor_list items = {0};
  for (int i = 0; i < node->input_count; i++)
    PT_PUSH(node->ctx, items, pt_onnx_input(node, i));
  output_sequence(node, 0, items);
}

static void import_at(pt_onnx_node *node) {
  const pt_onnx_value *sequence = sequence_at(node, 0);
  pt_tensor *position = pt_onnx_input(node, 1);
  int length = length_of(sequence);
  if (position->varies_with && sequence->stacked)
    pt_onnx_output(node, 0, pt_gather(sequence->stacked, pt_view(position, (pt_shape){0}), 0, 0));
  else
    pt_onnx_output(node, 0, item_of(sequence, position_of(node, 1, length, length - 1)));
}

enum { ERASE, INSERT };

static void import_edit(pt_onnx_node *node) {
  const pt_onnx_value *given = pt_onnx_input_value(node, 0);
  bool inserts = node->variant == INSERT;
  if (given->continues && given->items.count == 0 && inserts && !pt_onnx_optional(node, 2)) {
    pt_onnx_value *longer = pt_copy(node->ctx, given, sizeof *given);
    PT_PUSH(node->ctx, longer->items, pt_onnx_input(node, 1));
    longer->appended_to = given;
    pt_onnx_output_value(node, 0, longer);
    return;
  }
  pt_tensor_list old = items_of(node), items = {0};
  int position = inserts ? position_of(node, 2, old.count, old.count)
                         : position_of(node, 1, old.count, old.count - 1);
  for (int i = 0; i <= old.count; i++) {
    if (i == position && inserts)
      PT_PUSH(node->ctx, items, pt_onnx_input(node, 1));
    if (i < old.count && (i != position || inserts))
      PT_PUSH(node->ctx, items, old.items[i]);
  }
  output_sequence(node, 0, items);
}

static void import_length(pt_onnx_node *node) {
  pt_onnx_output(
      node, 0,
      pt_compute(PT_I64, (pt_shape){0}, pt_position(node->graph, length_of(sequence_at(node, 0)))));
}

/* The parts of `each` along an axis that they divide, along a new first axis. */
static pt_tensor *stack_of_parts(pt_tensor *x, int axis, int64_t each, bool squeezes) {
  pt_shape shape = {0};
  for (int dim = 0; dim < x->shape.rank; dim++) {
    pt_shape_append(x->graph->ctx, &shape, x->shape.dims[dim] / (dim == axis ? each : 1));
    if (dim == axis && !squeezes)
      pt_shape_append(x->graph->ctx, &shape, each);
  }
  return pt_move_axis(pt_view(x, shape), axis, 0);
}

static void import_split(pt_onnx_node *node) {
  pt_tensor *x = pt_onnx_input(node, 0), *split = pt_onnx_optional(node, 1);
  int axis = pt_resolve_axis(node->ctx, pt_onnx_int(node, "axis", 0), x->shape.rank);
  pt_onnx_list sizes = pt_onnx_constant_ints(node, 1);
  bool is_listed = split && split->shape.rank > 0,
       squeezes = !split && !pt_onnx_int(node, "keepdims", 1);
  int64_t extent = x->shape.dims[axis], each = split && !is_listed ? sizes.items[0] : 1;
  if (each < 1)
    pt_fail(node->ctx, "cannot split into parts of %" PRId64, each);
  int64_t count = is_listed ? sizes.count : pt_ceil_div64(extent, each);
  pt_onnx_value *sequence = PT_NEW(node->ctx, pt_onnx_value);
  sequence->is_sequence = true;
  pt_onnx_output_value(node, 0, sequence);
  if (!is_listed && extent % each == 0 && x->shape.rank < PT_MAX_RANK && pt_tensor_count(x) > 0 &&
      !pt_onnx_bound_of(node->scope->model, x))
    sequence->stacked = stack_of_parts(x, axis, each, squeezes);
  if (sequence->stacked && count > PT_MAX_UNROLLED_ITERATIONS)
    return;
  check_length(node, count);
  int64_t *even = PT_NEW_ARRAY(node->ctx, int64_t, count);
  for (int64_t i = 0; i < count; i++)
    even[i] = pt_min64(each, extent - i * each);
  pt_tensor **parts = pt_split(x, axis, is_listed ? sizes.items : even, (int)count);
  for (int i = 0; i < count; i++)
    PT_PUSH(node->ctx, sequence->items, squeezes ? pt_unstack(parts[i], axis, 0) : parts[i]);
}

static void import_concat(pt_onnx_node *node) {
  const pt_onnx_value *sequence = sequence_at(node, 0);
  pt_tensor_list items = sequence->items;
  if (length_of(sequence) == 0)
    pt_fail(node->ctx, "the sequence is empty");
  bool stacks = pt_onnx_int(node, "new_axis", 0);
  pt_shape joined = item_of(sequence, 0)->shape;
  int rank = joined.rank + (stacks ? 1 : 0);
  int axis = pt_resolve_axis(node->ctx, pt_onnx_required_int(node, "axis"), rank);
  if (sequence->stacked) {
    joined.dims[stacks ? 0 : axis] *= length_of(sequence);
    pt_tensor *stacked = pt_move_axis(sequence->stacked, 0, axis);
    pt_onnx_output(node, 0, stacks ? stacked : pt_view(stacked, joined));
    return;
  }
  pt_onnx_output(node, 0,
                 stacks ? pt_stack(items.items, items.count, axis)
                        : pt_concat(items.items, items.count, axis));
}

static void import_map(pt_onnx_node *node) {
  const pt_onnx_body *body = pt_onnx_subgraph(node, "body");
  if (body->outputs.count < node->output_count)
    pt_fail(node->ctx, "the body has only %d outputs", body->outputs.count);
  int length = items_of(node).count;
  pt_onnx_value **arguments = PT_NEW_ARRAY(node->ctx, pt_onnx_value *, node->input_count);
  pt_tensor_list *mapped = PT_NEW_ARRAY(node->ctx, pt_tensor_list, node->output_count);
  for (int item = 0; item < length; item++) {
    for (int i = 0; i < node->input_count; i++) {
      pt_onnx_value *input = pt_onnx_input_value(node, i);
      if (input->is_sequence && length_of(sequence_at(node, i)) != length)
        pt_fail(node->ctx, "the sequences differ in length");
      arguments[i] = input->is_sequence ? pt_onnx_wrap(item_of(input, item)) : input;
    }
    pt_onnx_value **results = pt_onnx_call(node, body, arguments, node->input_count);
    for (int i = 0; i < node->output_count; i++) {
      if (!results[i]->tensor)
        pt_fail(node->ctx, "output %d of the body is not a tensor", i);
      PT_PUSH(node->ctx, mapped[i], results[i]->tensor);
    }
  }
  for (int i = 0; i < node->output_count; i++)
    output_sequence(node, i, mapped[i]);
}

static bool has_element(const pt_onnx_node *node) {
  return node->input_count > 0 && (node->inputs[0]->tensor || node->inputs[0]->is_sequence);
}

static void import_optional(pt_onnx_node *node) {
  pt_onnx_output_value(node, 0,
                       has_element(node) ? node->inputs[0] : PT_NEW(node->ctx, pt_onnx_value));
}

static void import_get_element(pt_onnx_node *node) {
  if (!has_element(node))
    pt_fail(node->ctx, "the optional is empty");
  pt_onnx_output_value(node, 0, node->inputs[0]);
}

static void import_has_element(pt_onnx_node *node) {
  pt_onnx_output(node, 0,
                 pt_compute(PT_BOOL, (pt_shape){0}, pt_position(node->graph, has_element(node))));
}

static const pt_onnx_operator operators[] = {
    {"ConcatFromSequence", import_concat, 1, "axis new_axis", 0},
    {"Optional", import_optional, 1, "type", 0},
    {"OptionalGetElement", import_get_element, 1, "", 0},
    {"OptionalHasElement", import_has_element, 1, "", 0},
    {"SequenceAt", import_at, 2, "", 0},
    {"SequenceConstruct", import_construct, PT_ONNX_VARIADIC, "", 0},
    {"SequenceEmpty", import_construct, 0, "dtype", 0},
    {"SequenceErase", import_edit, 2, "", ERASE},
    {"SequenceInsert", import_edit, 3, "", INSERT},
    {"SequenceLength", import_length, 1, "", 0},
    {"SequenceMap", import_map, PT_ONNX_VARIADIC, "body", 0},
    {"SplitToSequence", import_split, 2, "axis keepdims", 0},
};

PT_ONNX_FAMILY(pt_onnx_sequences, "Sequences and optionals inside a model", "ai.onnx", operators);
