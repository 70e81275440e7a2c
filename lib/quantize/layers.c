/* The weights of a model, and the layers that use them. */
#include "quantize/quantizer.h"

#include "interpret/interpret.h"
#include "support/arithmetic.h"

#include <ctype.h>
#include <string.h>

/* How one node reads a constant. An axis of -1 is none. */
typedef struct {
  pt_file_tensor *constant, *input;
  int filter_axis, channel_axis; /* of the constant */
  int input_axis, output_axis;
  int64_t groups;
} weights_use;

static int rank_of(const pt_file_tensor *tensor) { return tensor->imported->shape.rank; }

/* A filter is an index that the result has from the weights alone. */
static int einsum_filter_axis(const pt_file_node *node, int slot) {
  const Onnx__Attribute *attribute = pt_file_attribute(node, "equation");
  const char *equation = attribute->text, *comma = strchr(equation, ','),
             *arrow = strstr(equation, "->");
  if (!comma || !arrow)
    return -1;
  const char *own = slot == 0 ? equation : comma + 1, *other = slot == 0 ? comma + 1 : equation;
  size_t other_length = strcspn(other, ",-");
  for (int axis = 0; *own == ' ' || isalpha((unsigned char)*own); own++) {
    if (*own == ' ')
      continue;
    if (strchr(arrow, *own) && !memchr(other, *own, other_length))
      return axis;
    axis++;
  }
  return -1;
}

static void describe_matrix_product(const pt_file_node *node, int slot, weights_use *use) {
  int rank = rank_of(use->constant), input_rank = rank_of(use->input);
  int output_rank = rank_of(node->outputs.items[0]);
  if (rank < 2 || (slot == 0 && input_rank < 2))
    return;
  /* Whether an operand is summed along its last axis. */
  bool left_along_last = !pt_integer_attribute(node, "transA", 0);
  bool right_along_last = pt_integer_attribute(node, "transB", 0);
  bool along_last = slot == 0 ? left_along_last : right_along_last;
  bool input_along_last = slot == 0 ? right_along_last : left_along_last;
  use->channel_axis = along_last ? rank - 1 : rank - 2;
  use->filter_axis = along_last ? rank - 2 : rank - 1;
  if (rank > 2)
    return;
  use->input_axis = input_along_last ? input_rank - 1 : input_rank - 2;
  use->output_axis = slot == 0 ? output_rank - 2 : output_rank - 1;
}

static weights_use describe_use(const pt_file_node *node, int slot) {
  weights_use use = {
      .constant = node->inputs.items[slot],
      .input = slot < 2 && node->kind == PT_KIND_WEIGHTED ? node->inputs.items[1 - slot] : NULL,
      .filter_axis = -1,
      .channel_axis = -1,
      .input_axis = -1,
      .output_axis = -1,
      .groups = 1};
  if (pt_is_operator(node, "Gather")) {
    int64_t axis = pt_integer_attribute(node, "axis", 0);
    use.filter_axis = (int)(axis < 0 ? axis + rank_of(use.constant) : axis);
  } else if (pt_is_operator(node, "Conv")) {
    use.filter_axis = 0;
    use.channel_axis = use.input_axis = use.output_axis = 1;
    use.groups = pt_integer_attribute(node, "group", 1);
  } else if (pt_is_operator(node, "ConvTranspose")) {
    /* Its weights are [channels, filters of a group, ...]. */
    int64_t groups = pt_integer_attribute(node, "group", 1);
    const int64_t *dims = use.constant->imported->shape.dims;
    bool is_depthwise = dims[0] == groups && dims[1] == 1;
    use.filter_axis = is_depthwise ? 0 : 1;
    if (is_depthwise || groups == 1) {
      use.channel_axis = 1 - use.filter_axis;
      use.input_axis = use.output_axis = 1;
      use.groups = groups;
    }
  } else if (pt_is_recurrent(node)) {
    use.filter_axis = 1;
    use.channel_axis = 2;
    use.input_axis = use.input ? 2 : -1;
  } else if (pt_is_operator(node, "Einsum")) {
    use.filter_axis = einsum_filter_axis(node, slot);
  } else {
    assert(use.input);
    describe_matrix_product(node, slot, &use);
  }
  return use;
}

static int axis_before_transpose(const pt_file_node *transpose, int axis) {
  const Onnx__Attribute *order = pt_file_attribute(transpose, "perm");
  int rank = rank_of(transpose->outputs.items[0]);
  if (axis < 0)
    return axis;
  if (!order || order->n_integers == 0)
    return rank - 1 - axis;
  return (int)((order->integers[axis] + rank) % rank);
}

/* Tied weights reach one of their layers through a Transpose. */
static void go_to_source(weights_use *use) {
  const pt_file_node *producer;
  while ((producer = use->constant->producer) && pt_is_operator(producer, "Identity Transpose")) {
    if (pt_is_operator(producer, "Transpose")) {
      use->filter_axis = axis_before_transpose(producer, use->filter_axis);
      use->channel_axis = axis_before_transpose(producer, use->channel_axis);
    }
    use->constant = producer->inputs.items[0];
  }
}

/* How many elements lie between two that are neighbours along the axis. */
static int64_t stride_along(pt_shape shape, int axis) {
  int64_t stride = 1;
  for (int i = axis + 1; i < shape.rank; i++)
    stride *= shape.dims[i];
  return stride;
}

/* From [outer, middle, inner] to [middle, outer, inner]. */
static void *swap_axes(pt_context *ctx, const void *data, int64_t outer, int64_t middle,
                       size_t inner_bytes) {
  char *swapped = pt_alloc(ctx, (size_t)(outer * middle), inner_bytes);
  for (int64_t m = 0; m < middle; m++)
    for (int64_t o = 0; o < outer; o++)
      memcpy(swapped + (m * outer + o) * inner_bytes,
             (const char *)data + (o * middle + m) * inner_bytes, inner_bytes);
  return swapped;
}

void *pt_in_file_order(pt_context *ctx, const pt_weights *weights, const void *matrix,
                       size_t item_bytes) {
  int64_t inner = stride_along(weights->tensor->imported->shape, weights->axis);
  return swap_axes(ctx, matrix, weights->rows, weights->row_size / inner,
                   (size_t)inner * item_bytes);
}

static void check_finite(pt_context *ctx, const pt_file_node *node, const float *values,
                         int64_t count) {
  for (int64_t i = 0; i < count; i++)
    if (!isfinite(values[i])) {
      ctx->origin = node->origin;
      pt_fail(ctx, "its parameters hold %g, and only finite ones can be quantized", values[i]);
    }
}

static void read_matrix(pt_context *ctx, pt_weights *weights) {
  pt_tensor *constant = weights->tensor->imported;
  int64_t count = pt_tensor_count(constant), inner = stride_along(constant->shape, weights->axis);
  weights->rows = weights->axis < 0 ? 1 : constant->shape.dims[weights->axis];
  weights->row_size = count / weights->rows;
  weights->values = swap_axes(ctx, pt_data(constant), weights->row_size / inner, weights->rows,
                              (size_t)inner * sizeof(float));
  check_finite(ctx, weights->layers.items[0]->node, weights->values, count);
}

int64_t pt_input_channel(const pt_weighted_layer *layer, int64_t row, int64_t column) {
  if (layer->groups == 1)
    return layer->column_channels[column];
  int64_t depth = layer->input->imported->shape.dims[layer->input_axis] / layer->groups;
  return row / (layer->weights->rows / layer->groups) * depth + layer->column_channels[column];
}

static void map_channels(pt_context *ctx, pt_weighted_layer *layer, int channel_axis) {
  const pt_weights *weights = layer->weights;
  pt_shape shape = weights->tensor->imported->shape;
  shape.dims[weights->axis] = 1;
  int64_t stride = stride_along(shape, channel_axis);
  layer->column_channels = PT_NEW_ARRAY(ctx, int64_t, weights->row_size);
  for (int64_t column = 0; column < weights->row_size; column++)
    layer->column_channels[column] = column / stride % shape.dims[channel_axis];
}

static bool is_unit(const pt_file_node *node, const char *attribute) {
  const Onnx__Attribute *found = pt_file_attribute(node, attribute);
  return !found || found->real == 1;
}

/* Whether the constant has one element for each channel of the layer's result. */
static bool is_along_channels(const pt_weighted_layer *layer, const pt_file_tensor *constant) {
  if (!pt_is_float_constant(constant) ||
      pt_tensor_count(constant->imported) != layer->weights->rows)
    return false;
  int axis = layer->output_axis - rank_of(layer->node->outputs.items[0]) + rank_of(constant);
  return axis >= 0 && constant->imported->shape.dims[axis] == layer->weights->rows;
}

static void find_bias(const pt_quantizer *q, pt_weighted_layer *layer) {
  pt_file_node *node = layer->node;
  if (pt_is_operator(node, "MatMul")) {
    pt_file_node *add = pt_sole_reader(node->outputs.items[0]);
    bool adds = add && pt_is_operator(add, "Add") &&
                !pt_activation_of(q, add->outputs.items[0])->traits.is_masked;
    for (int slot = 0; adds && slot < 2; slot++)
      if (is_along_channels(layer, add->inputs.items[slot])) {
        layer->bias_node = add;
        layer->bias_slot = slot;
      }
    return;
  }
  const pt_file_tensor *bias = pt_file_input(node, 2);
  bool is_plain = !bias || pt_is_float_constant(bias);
  if (pt_is_operator(node, "Gemm"))
    is_plain = is_unit(node, "alpha") && is_unit(node, "beta") &&
               (bias ? is_along_channels(layer, bias) : layer->output_axis == 1);
  layer->bias_node = is_plain ? node : NULL;
  layer->bias_slot = 2;
}

/* Each layer rounds its bias to a scale of its own. */
static void own_bias(pt_quantizer *q, const pt_weighted_layer *layer) {
  int64_t count = layer->weights->rows;
  const float *bias = pt_change_constant(q->model, layer->bias_node, layer->bias_slot, count);
  check_finite(q->ctx, layer->node, bias, count);
}

static void add_layer(pt_quantizer *q, pt_map *by_tensor, pt_file_node *node, weights_use use) {
  pt_weights *weights = pt_map_get(by_tensor, use.constant);
  if (!weights) {
    weights = PT_NEW(q->ctx, pt_weights);
    bool is_exposed = use.constant->is_output || use.constant->is_captured;
    *weights = (pt_weights){.tensor = use.constant,
                            .axis = use.filter_axis,
                            .bits = is_exposed ? PT_UNQUANTIZED_BITS : 8,
                            .sqnr_db = INFINITY};
    pt_map_put(q->ctx, by_tensor, use.constant, weights);
    PT_PUSH(q->ctx, q->weights, weights);
  }
  /* The scale must be one for each sum, in every layer. */
  if (weights->axis != use.filter_axis)
    weights->axis = -1;
  pt_weighted_layer *layer = PT_NEW(q->ctx, pt_weighted_layer);
  *layer = (pt_weighted_layer){.node = node,
                               .weights = weights,
                               .input = use.input,
                               .input_axis = use.input_axis,
                               .groups = use.groups,
                               .output_axis = use.output_axis};
  PT_PUSH(q->ctx, weights->layers, layer);
  PT_PUSH(q->ctx, q->layers, layer);
  if (use.input)
    PT_PUSH(q->ctx, pt_activation_of(q, use.input)->layers, layer);
}

/* Its indices are constant, but the table is a large part of the file all the same. */
static bool embeds_positions(const pt_file_node *node) {
  if (!pt_is_operator(node, "Gather") || !pt_is_float_constant(node->outputs.items[0]))
    return false;
  const pt_file_node *reader = pt_sole_reader(node->outputs.items[0]);
  return rank_of(node->inputs.items[0]) == 2 && rank_of(node->outputs.items[0]) > 1 && reader &&
         reader->kind == PT_KIND_AFFINE && pt_is_operator(reader, "Add");
}

void pt_find_layers(pt_quantizer *q) {
  pt_map by_tensor = {0};
  PT_LIST(int) channel_axes = {0};
  for (int i = 0; i < q->model->nodes.count; i++) {
    pt_file_node *node = q->model->nodes.items[i];
    if (node->kind != PT_KIND_WEIGHTED && node->kind != PT_KIND_LOOKUP && !embeds_positions(node))
      continue;
    int first = pt_weights_slot(node), last = pt_is_recurrent(node) ? 2 : first;
    for (int slot = first; slot <= last; slot++) {
      weights_use use = describe_use(node, slot);
      go_to_source(&use);
      add_layer(q, &by_tensor, node, use);
      PT_PUSH(q->ctx, channel_axes, use.channel_axis);
    }
  }
  for (int i = 0; i < q->weights.count; i++)
    read_matrix(q->ctx, q->weights.items[i]);
  for (int i = 0; i < channel_axes.count; i++) {
    pt_weighted_layer *layer = q->layers.items[i];
    if (layer->weights->axis < 0)
      layer->input_axis = layer->output_axis = -1;
    if (layer->input_axis >= 0)
      map_channels(q->ctx, layer, channel_axes.items[i]);
    if (layer->output_axis >= 0)
      find_bias(q, layer);
    if (pt_bias_of(layer))
      own_bias(q, layer);
  }
}
