/* Float inputs that hold integers of a type that nothing states, and what to tell the user. */
#include "passes/interface/interface.h"

#include "passes/interface/whole_inputs.h"
#include "support/words.h"

#include <string.h>

const char *pt_input_type_value(const pt_graph *graph, int index, pt_type type) {
  if (graph->inputs.count == 1)
    return pt_type_spelling(type);
  return pt_format(graph->ctx, "%s=%s", graph->inputs.items[index].name, pt_type_spelling(type));
}

const char *pt_input_type_flag(const pt_graph *graph, int index, pt_type type) {
  return pt_format(graph->ctx, "--input-type %s",
                   pt_shell_word(graph->ctx, pt_input_type_value(graph, index, type)));
}

const bool *pt_find_untyped_inputs(const pt_graph *graph, const pt_interface_options *options) {
  const bool *is_whole = pt_find_whole_inputs(graph);
  bool *is_untyped = PT_NEW_ARRAY(graph->ctx, bool, graph->inputs.count);
  for (int i = 0; i < graph->inputs.count; i++) {
    const pt_terminal *input = &graph->inputs.items[i];
    is_untyped[i] =
        is_whole[i] && !pt_is_annotated(input) && !pt_option_for(options->input_types, input);
  }
  return is_untyped;
}

void pt_refuse_untyped_inputs(const pt_graph *graph, const pt_interface_options *options) {
  const bool *is_untyped = pt_find_untyped_inputs(graph, options);
  bool is_refused = false;
  for (int i = 0; i < graph->inputs.count; i++) {
    const pt_terminal *input = &graph->inputs.items[i];
    if (!is_untyped[i])
      continue;
    is_refused = true;
    pt_error(graph->ctx,
             "input '%s' holds integers in floats, and the file does not say of which type; give "
             "%s (0 to 255), int8 (-128 to 127), uint16, int16 or int32, or %s to keep it as "
             "declared",
             input->name, pt_input_type_flag(graph, i, PT_U8),
             pt_type_spelling(input->tensor->type));
  }
  if (!is_refused)
    return;
  pt_note(graph->ctx, "`run`, `verify` and `profile` find the type from a .npy or .pb file, but "
                      "not from raw bytes or random inputs");
  pt_abandon(graph->ctx);
}
