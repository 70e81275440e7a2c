#include "workbench/data/classes.h"

#include <math.h>
#include <stdlib.h>

pt_answer_form pt_answer_form_of(const pt_terminal *output) {
  pt_type type = output->tensor->type;
  pt_shape shape = output->tensor->shape;
  int64_t count = pt_shape_count(shape);
  bool is_plain_integer = !pt_type_is_float(type) && output->quantization.count == 0;
  if (is_plain_integer && (count == 1 || type == PT_I64 || type == PT_BOOL))
    return (pt_answer_form){
        .kind = PT_ANSWER_CLASS, .count = count, .class_count = type == PT_BOOL ? 2 : 0};
  int axis = shape.rank - 1;
  if (output->layout == PT_LAYOUT_CHANNELS_FIRST && shape.rank > 2)
    axis = 1;
  while (output->layout == PT_LAYOUT_UNKNOWN && axis > 1 && shape.dims[axis] == 1)
    axis--;
  if (count <= 1 || shape.dims[axis] == 1)
    return (pt_answer_form){.kind = PT_ANSWER_SCORE, .count = count, .class_count = 2};
  int64_t strides[PT_MAX_RANK];
  pt_shape_strides(shape, strides);
  return (pt_answer_form){.kind = PT_ANSWER_SCORES,
                          .count = count / shape.dims[axis],
                          .class_count = shape.dims[axis],
                          .stride = strides[axis]};
}

static double threshold_for(pt_array scores) {
  const double slack = 0.01; /* a quantized probability may lie a step outside */
  for (int64_t i = 0, count = pt_shape_count(scores.shape); i < count; i++)
    if (fabs(pt_array_number(scores, i) - 0.5) > 0.5 + slack)
      return 0;
  return 0.5;
}

const int64_t *pt_pick_classes(pt_context *ctx, pt_array stack, pt_answer_form form) {
  if (form.kind == PT_ANSWER_CLASS)
    return pt_array_cast(ctx, stack, PT_I64).data;
  int64_t count = stack.shape.dims[0] * form.count;
  int64_t *classes = PT_NEW_ARRAY(ctx, int64_t, count);
  double threshold = form.kind == PT_ANSWER_SCORE ? threshold_for(stack) : 0;
  for (int64_t i = 0; i < count; i++) {
    if (form.kind == PT_ANSWER_SCORE) {
      classes[i] = pt_array_number(stack, i) > threshold;
      continue;
    }
    int64_t first = i / form.stride * form.stride * form.class_count + i % form.stride;
    classes[i] = pt_largest_of(stack, first, form.class_count, form.stride);
  }
  return classes;
}

static int order_of(int64_t a, int64_t b) { return (a > b) - (a < b); }

static int commonest_first(const void *first, const void *second) {
  const pt_confusion *a = first, *b = second;
  if (a->count != b->count)
    return order_of(b->count, a->count);
  return a->wanted != b->wanted ? order_of(a->wanted, b->wanted) : order_of(a->picked, b->picked);
}

pt_confusions pt_count_confusions(pt_context *ctx, const int64_t *wanted, const int64_t *picked,
                                  int64_t count) {
  pt_map pairs = {0};
  PT_LIST(pt_confusion *) found = {0};
  for (int64_t i = 0; i < count; i++) {
    pt_confusion key = {.wanted = wanted[i], .picked = picked[i]};
    pt_confusion *pair = pt_map_get_bytes(&pairs, &key, offsetof(pt_confusion, count));
    if (!pair) {
      pair = pt_copy(ctx, &key, sizeof key);
      pt_map_put_bytes(ctx, &pairs, pair, offsetof(pt_confusion, count), pair);
      PT_PUSH(ctx, found, pair);
    }
    pair->count++;
  }
  pt_confusions confusions = {0};
  for (int i = 0; i < found.count; i++)
    PT_PUSH(ctx, confusions, *found.items[i]);
  if (confusions.count > 1)
    qsort(confusions.items, (size_t)confusions.count, sizeof *confusions.items, commonest_first);
  return confusions;
}
