/* Making tensors, and the range of a constant's data. */
#include "graph/graph.h"

#include <math.h>

/* Scanning a large float tensor pays only if it holds whole numbers; one fraction ends the scan.
 * The size was chosen by judgement, not measured. */
enum { ALWAYS_SCANNED_FLOATS = 8192 };

pt_graph *pt_graph_create(pt_context *ctx, const char *name) {
  pt_graph *graph = PT_NEW(ctx, pt_graph);
  graph->ctx = ctx;
  graph->name = name;
  return graph;
}

pt_tensor *pt_tensor_create(pt_graph *graph, pt_type type, pt_shape shape) {
  if (type == PT_INDEX)
    type = PT_I32;
  pt_shape_check(graph->ctx, shape, type);
  for (int i = shape.rank; i < PT_MAX_RANK; i++)
    shape.dims[i] = 0;
  pt_tensor *tensor = PT_NEW(graph->ctx, pt_tensor);
  *tensor = (pt_tensor){.graph = graph,
                        .id = graph->tensor_count++,
                        .type = type,
                        .shape = shape,
                        .range = pt_type_range(type)};
  return tensor;
}

static pt_range float_data_range(const pt_tensor *tensor, int64_t count) {
  double low = INFINITY, high = -INFINITY;
  bool integral = true;
  for (int64_t i = 0; i < count; i++) {
    double value = pt_scalar_read(tensor->type, tensor->data, i).f;
    integral = integral && value == floor(value);
    if (!isfinite(value) || (!integral && count > ALWAYS_SCANNED_FLOATS))
      return pt_type_range(tensor->type);
    low = value < low ? value : low;
    high = value > high ? value : high;
  }
  return (pt_range){.low = low, .high = high, .integral = integral};
}

static pt_range integer_data_range(const pt_tensor *tensor, int64_t count) {
  int64_t low = INT64_MAX, high = INT64_MIN;
  for (int64_t i = 0; i < count; i++) {
    int64_t value = pt_scalar_read(tensor->type, tensor->data, i).i;
    low = value < low ? value : low;
    high = value > high ? value : high;
  }
  return tensor->type == PT_U64 && low < 0 ? pt_type_range(PT_U64) : pt_integer_range(low, high);
}

void pt_tensor_set_data(pt_tensor *tensor, const void *data) {
  tensor->data = data ? data : "";
  tensor->is_constant = true;
  tensor->producer = NULL;
  int64_t count = pt_tensor_count(tensor);
  if (count > 0)
    tensor->range = pt_type_is_float(tensor->type) ? float_data_range(tensor, count)
                                                   : integer_data_range(tensor, count);
}

pt_tensor *pt_constant(pt_graph *graph, pt_type type, pt_shape shape, const void *data) {
  pt_tensor *tensor = pt_tensor_create(graph, type, shape);
  pt_tensor_set_data(tensor, data);
  graph->given_bytes += (double)pt_tensor_bytes(tensor);
  return tensor;
}

void pt_tensor_name(pt_tensor *tensor, const char *name) {
  if (tensor->source.name)
    return;
  tensor->source = (pt_source){.name = name, .shape = tensor->shape};
  for (int i = 0; i < PT_MAX_RANK; i++)
    tensor->source.order[i] = i;
}

int64_t pt_tensor_count(const pt_tensor *tensor) { return pt_shape_count(tensor->shape); }

int64_t pt_tensor_bytes(const pt_tensor *tensor) {
  int64_t count = pt_tensor_count(tensor);
  return tensor->packed_bits ? count * tensor->packed_bits / 8
                             : count * pt_type_bytes(tensor->type);
}

int64_t pt_tensor_channels(const pt_tensor *tensor) {
  return tensor->shape.rank > 0 ? tensor->shape.dims[tensor->shape.rank - 1] : 1;
}

pt_tensor *pt_behind_views(pt_tensor *tensor) {
  while (tensor->producer && tensor->producer->kind == PT_NODE_VIEW)
    tensor = tensor->producer->input;
  return tensor;
}
