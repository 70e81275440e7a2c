/* Loads as ONNX's operators that move elements, and windows as its pools. */
#include "workbench/quantize/export.h"

#include "graph/linear.h"
#include "ops/window.h"
#include "support/arithmetic.h"

static int64_t extent_of(const pt_expr *variable) {
  return variable->op == PT_OP_VARIABLE ? variable->last + 1 : 1;
}

pt_shape pt_shape_along(pt_axis_list space, uint32_t variables) {
  pt_shape shape = {.rank = space.rank};
  for (int i = 0; i < space.rank; i++)
    shape.dims[i] = space.at[i]->variables & variables ? extent_of(space.at[i]) : 1;
  return shape;
}

static pt_index exported_index(pt_exported value, const pt_expr *load) {
  pt_index index = {.rank = load->operand_count};
  for (int i = 0; i < index.rank; i++)
    index.at[i] = load->operands[pt_graph_axis(value.channels_first, i)];
  return index;
}

pt_expr *pt_exported_position(pt_exported value, const pt_expr *load) {
  return pt_flatten_index(load->graph, value.shape, exported_index(value, load));
}

/* Cuts each dimension that one variable, or none, runs along. */
static void slice(pt_exporter *x, pt_exported *value, pt_index *index) {
  int64_t starts[PT_MAX_RANK], ends[PT_MAX_RANK], axes[PT_MAX_RANK], steps[PT_MAX_RANK];
  int count = 0;
  for (int dim = 0; dim < index->rank; dim++) {
    pt_linear form = pt_linear_form(index->at[dim]);
    pt_term term = form.count ? form.terms[0] : (pt_term){pt_position(x->q->graph, 0), 1};
    int64_t extent = extent_of(term.atom);
    if (form.count > 1 || term.atom->op > PT_OP_VARIABLE || term.scale < 0 ||
        extent == value->shape.dims[dim])
      continue;
    starts[count] = form.offset;
    ends[count] = form.offset + (extent - 1) * term.scale + 1;
    steps[count] = term.scale;
    axes[count++] = dim;
    value->shape.dims[dim] = extent;
    index->at[dim] = term.atom;
  }
  pt_writer *w = &x->writer;
  if (count > 0) {
    const char *inputs[] = {value->name, NULL, NULL, NULL, NULL, NULL};
    const int64_t *lists[] = {starts, ends, axes, steps};
    for (int i = 0; i < PT_COUNT(lists); i++)
      inputs[1 + i] = pt_write_integers(w, count, lists[i]);
    value->name = PT_WRITE(w, .op = "Slice", .many = inputs);
  }
}

static bool is_of_variables(const pt_linear *form) {
  for (int i = 0; i < form->count; i++)
    if (form->terms[i].atom->op != PT_OP_VARIABLE)
      return false;
  return true;
}

bool pt_export_plain_load(pt_exporter *x, pt_exported *value, const pt_expr *load,
                          pt_axis_list space) {
  pt_linear whole = pt_linear_form(pt_exported_position(*value, load));
  if (!is_of_variables(&whole))
    return false;
  pt_exported part = *value;
  pt_index index = exported_index(part, load);
  slice(x, &part, &index);

  /* The variables must count through all that is left, like the digits of a number. */
  pt_linear form = pt_linear_form(pt_flatten_index(load->graph, part.shape, index));
  pt_shape digits = {.rank = form.count};
  pt_expr *variables[PT_MAX_TERMS];
  int64_t stride = 1;
  for (int digit = form.count - 1; digit >= 0; digit--) {
    int i = 0;
    while (i < form.count && form.terms[i].scale != stride)
      i++;
    if (i == form.count)
      return false;
    variables[digit] = form.terms[i].atom;
    stride *= digits.dims[digit] = extent_of(variables[digit]);
  }
  if (stride != pt_shape_count(part.shape))
    return false;

  int64_t order[PT_MAX_RANK];
  int placed = 0;
  bool moves = false;
  for (int i = 0; i < space.rank; i++)
    for (int digit = 0; digit < form.count; digit++)
      if (variables[digit]->variables == space.at[i]->variables) {
        moves |= digit != placed;
        order[placed++] = digit;
      }
  if (moves)
    part = pt_export_transpose(x, pt_export_reshape(x, part, digits), order);
  *value = pt_export_reshape(x, part, pt_shape_along(space, load->variables));
  return true;
}

/* The window along one axis that would read at this index. */
static pt_window_axis window_of(const pt_expr *reduction, const pt_expr *load, int axis,
                                int64_t outputs) {
  pt_expr *index = load->operands[axis];
  while (index->op == PT_OP_MIN || index->op == PT_OP_MAX)
    index = index->operands[0];
  pt_linear form = pt_linear_form(index);
  pt_window_axis window = {1, 1, 1, -form.offset, 0, outputs};
  for (int i = 0; i < form.count; i++) {
    const pt_expr *atom = form.terms[i].atom;
    if (atom->variables & reduction->variables) {
      window.stride = form.terms[i].scale;
    } else {
      window.taps = extent_of(atom);
      window.dilation = form.terms[i].scale;
    }
  }
  int64_t beyond = (outputs - 1) * window.stride + (window.taps - 1) * window.dilation + 1 -
                   window.pad_before - load->tensor->shape.dims[axis];
  if (outputs == 1)
    window.stride = pt_max64(1 - beyond, 1);
  window.pad_after = beyond > -window.stride ? pt_max64(beyond, 0) : beyond;
  return window;
}

const char *pt_export_pool(pt_exporter *x, pt_expr *reduction, pt_shape shape, int64_t *taps) {
  const pt_expr *load = reduction;
  while (load->op == reduction->op || load->op == PT_OP_SELECT)
    load = load->operands[1];
  if (load->op != PT_OP_LOAD || load->operand_count != 4 || load->type != PT_F32 ||
      (reduction->op != PT_OP_REDUCE_MAX && reduction->op != PT_OP_REDUCE_SUM))
    return NULL;
  pt_window window = {.rank = 2};
  int64_t kernel[2], strides[2], dilations[2], pads[4];
  for (int i = 0; i < 2; i++) {
    pt_window_axis axis = window.axes[i] = window_of(reduction, load, 1 + i, shape.dims[1 + i]);
    if (axis.stride < 1 || axis.dilation < 1 || pt_min64(axis.pad_before, axis.pad_after) < 0 ||
        pt_max64(axis.pad_before, axis.pad_after) >= axis.taps)
      return NULL;
    kernel[i] = axis.taps;
    strides[i] = axis.stride;
    dilations[i] = axis.dilation;
    pads[i] = axis.pad_before;
    pads[2 + i] = axis.pad_after;
  }
  if (!pt_shape_equal(pt_pool_shape(load->tensor, &window), shape) ||
      pt_pool_rule(load->tensor, &window, reduction->op, NULL, NULL) != reduction)
    return NULL;
  bool sums = reduction->op == PT_OP_REDUCE_SUM;
  *taps = sums ? kernel[0] * kernel[1] : 1;
  const char *input = pt_export_real(x, pt_export_layout(x, pt_exported_of(x, load->tensor), true));
  return PT_WRITE(
      &x->writer, .op = sums ? "AveragePool" : "MaxPool", .inputs = {input},
      .attributes = {PT_INTEGERS("kernel_shape", 2, kernel), PT_INTEGERS("strides", 2, strides),
                     PT_INTEGERS("dilations", 2, dilations), PT_INTEGERS("pads", 4, pads),
                     PT_INTEGER(sums ? "count_include_pad" : NULL, 1)});
}
