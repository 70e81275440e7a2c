#include "workbench/data/input_types.h"

#include "passes/interface/interface.h"
#include "workbench/print/json.h"

#include <math.h>

/* The list is shared with the workbench's options, which other compilations start from. */
static void set_input_type(pt_compilation *c, int index, pt_type type) {
  pt_type_option_list options = {0};
  for (int i = 0; i < c->options.interface.input_types.count; i++)
    PT_PUSH(c->ctx, options, c->options.interface.input_types.items[i]);
  PT_PUSH(c->ctx, options,
          (pt_type_option){.name = c->graph->inputs.items[index].name, .type = type});
  c->options.interface.input_types = options;
}

static pt_range widened(pt_range range, double value) {
  return pt_range_hull(range, pt_scalar_range(PT_F64, (pt_scalar){.f = value}));
}

/* Of all the data for one input. An array of 16 bits or fewer stands for its whole type, if
 * `heeds_types`; wider ones are NumPy's default, and say nothing. False if a file is raw. */
static bool find_range(const pt_graph *graph, pt_data_files files, int index, bool heeds_types,
                       pt_range *range) {
  *range = pt_whole_range(0, 0);
  for (int i = index; i < files.count; i += graph->inputs.count) {
    pt_array array = files.items[i].array;
    if (files.items[i].is_raw)
      return false;
    if (heeds_types && !pt_type_is_float(array.type) && pt_type_bits(array.type) <= 16) {
      pt_range whole = pt_type_range(array.type);
      *range = widened(widened(*range, whole.low), whole.high);
    }
    for (int64_t k = 0, count = pt_shape_count(array.shape); k < count; k++)
      *range = widened(*range, pt_array_number(array, k));
  }
  return index < files.count;
}

static pt_type type_for(pt_range range, pt_type declared) {
  if (!range.integral || !pt_range_fits(range, PT_I32))
    return declared;
  return pt_range_fits(range, PT_U8) ? PT_U8 : pt_type_holding(range);
}

/* An annotation gives way to data that it does not hold. */
static bool outgrows_annotation(const pt_compilation *c, pt_data_files files, int index) {
  const pt_terminal *input = &c->graph->inputs.items[index];
  pt_range range;
  return pt_is_annotated(input) && !pt_option_for(c->options.interface.input_types, input) &&
         find_range(c->graph, files, index, false, &range) &&
         !(range.integral && pt_range_fits(range, pt_type_holding(input->declared_values)));
}

void pt_take_input_types(pt_compilation *c, pt_data_files files, cJSON *json) {
  const pt_graph *graph = pt_compile_import(c);
  const bool *is_untyped = pt_find_untyped_inputs(graph, &c->options.interface);
  cJSON *flags = cJSON_GetObjectItem(json, "input_type_flags");
  bool is_first_compilation = !flags;
  for (int i = 0; i < graph->inputs.count; i++) {
    const pt_terminal *input = &graph->inputs.items[i];
    pt_range range;
    if (!(is_untyped[i] || outgrows_annotation(c, files, i)) ||
        !find_range(graph, files, i, true, &range))
      continue;
    pt_type type = type_for(range, input->tensor->type);
    set_input_type(c, i, type);
    pt_note(c->ctx, "input '%s' is taken as %s, from its data; to compile the same object, give %s",
            input->name, pt_type_spelling(type), pt_input_type_flag(graph, i, type));
    if (!is_first_compilation)
      continue;
    if (!flags)
      flags = cJSON_AddArrayToObject(json, "input_type_flags");
    pt_json_text(c->ctx, flags, NULL, "--input-type");
    pt_json_text(c->ctx, flags, NULL, pt_input_type_value(graph, i, type));
  }
}

const bool *pt_keep_declared_types(pt_compilation *c) {
  const pt_graph *graph = pt_compile_import(c);
  const bool *is_untyped = pt_find_untyped_inputs(graph, &c->options.interface);
  for (int i = 0; i < graph->inputs.count; i++)
    if (is_untyped[i])
      set_input_type(c, i, graph->inputs.items[i].tensor->type);
  return is_untyped;
}
