#include "workbench/verify/case_trial.h"

#include "import/states.h"
#include "passes/interface/states.h"
#include "workbench/commands/command.h"
#include "workbench/data/fit.h"
#include "workbench/data/input_types.h"
#include "workbench/data/terminals.h"
#include "workbench/print/summary.h"

#include <math.h>
#include <string.h>

static bool is_bound(const pt_workbench *w, const char *name) {
  for (int i = 0; name && i < w->settings.constants.count; i++)
    if (pt_value_for(name, w->settings.constants.items[i]))
      return true;
  return false;
}

/* Files go by their number. Their own names only tell which of them --const has replaced. */
static pt_data_files inputs_of(const pt_case_trial *trial, int set) {
  pt_data_files all = trial->test_case.sets.items[set].inputs, inputs = {0};
  for (int i = 0; i < all.count; i++) {
    pt_data_file file = all.items[i];
    file.array.name = NULL;
    if (!is_bound(&trial->w, all.items[i].array.name))
      PT_PUSH(trial->w.ctx, inputs, file);
  }
  return inputs;
}

static bool are_alike(pt_data_files a, pt_data_files b) {
  bool alike = a.count == b.count;
  for (int i = 0; alike && i < a.count; i++)
    alike = a.items[i].array.type == b.items[i].array.type &&
            pt_shape_equal(a.items[i].array.shape, b.items[i].array.shape);
  return alike;
}

static pt_tolerance tolerance_for(const pt_case_trial *trial, int output, pt_type type) {
  pt_tolerance file = pt_case_tolerance(&trial->test_case, output);
  return pt_complete_tolerance(pt_merge_tolerances(trial->w.settings.tolerance, file), type);
}

/* A data set may leave out the outputs of states. With --outputs, the files go by name. */
static int expected_index(const pt_case_trial *trial, const pt_graph *graph, const pt_data_set *set,
                          int output, const char *name) {
  if (trial->w.options.import.outputs.count == 0)
    return set->outputs.count > graph->outputs.count ? pt_imported_output_position(graph, output)
                                                     : output;
  for (int i = 0; i < set->outputs.count; i++)
    if (set->outputs.items[i].array.name && strcmp(set->outputs.items[i].array.name, name) == 0)
      return i;
  pt_fail(trial->w.ctx, "%s has no expected output named '%s'", set->name, name);
}

/* Undoes --output-type, unless the expected output has that type too. */
static pt_array in_terms_of(const pt_compilation *c, int output, pt_array got, pt_type wanted) {
  const pt_terminal *compiled = &c->graph->outputs.items[output];
  const pt_terminal *declared = &c->declared_outputs.items[output];
  pt_quantization quantization = compiled->quantization;
  bool is_stored = wanted == declared->tensor->type && declared->quantization.count > 0;
  if (got.type == wanted || !(is_stored || pt_type_is_float(wanted)))
    return got;
  int order[PT_MAX_RANK];
  if (pt_is_reordered(compiled, declared, order))
    quantization.axis = order[quantization.axis];
  if (quantization.count > 0)
    got = pt_array_dequantize(c->ctx, got, quantization);
  return is_stored ? pt_array_quantize(c->ctx, got, declared->quantization, wanted) : got;
}

static bool check_output(pt_case_trial *trial, const pt_compilation *c, const pt_data_set *set,
                         int output, pt_array got) {
  pt_context *ctx = trial->w.ctx;
  int index = expected_index(trial, c->graph, set, output, got.name);
  pt_array wanted = set->outputs.items[index].array;
  if (!pt_shape_equal(got.shape, wanted.shape)) {
    pt_error(ctx, "%s: output '%s' is %s, but %s is expected", set->name, got.name,
             pt_signature(ctx, got.type, got.shape), pt_signature(ctx, wanted.type, wanted.shape));
    return false;
  }
  got = in_terms_of(c, output, got, wanted.type);
  pt_tolerance tolerance = tolerance_for(trial, index, wanted.type);
  pt_difference difference = pt_compare(got, wanted, tolerance);
  trial->max_abs_error = fmax(trial->max_abs_error, difference.max_abs_error);
  if (!difference.passes)
    pt_error(ctx, "%s: output '%s': %s (rtol %g, atol %g)", set->name, got.name,
             pt_describe_difference(ctx, got, wanted, &difference), tolerance.rtol, tolerance.atol);
  return difference.passes;
}

static void check_set(pt_case_trial *trial, pt_compilation *c, const pt_data_set *set,
                      const pt_run *run) {
  pt_array_list outputs = pt_declared_outputs(c, run->outputs);
  int of_states = 0;
  for (int i = 0; i < set->outputs.count; i++)
    of_states += pt_is_state_output(c->graph, i) ? 1 : 0;
  if (outputs.count != set->outputs.count && outputs.count != set->outputs.count - of_states &&
      trial->w.options.import.outputs.count == 0)
    pt_fail(trial->w.ctx, "%s has %d expected outputs, but the model has %d", set->name,
            set->outputs.count, outputs.count);
  pt_check_case_outputs(trial->w.ctx, &trial->test_case, set->outputs.count);
  bool passes = true;
  for (int i = 0; i < outputs.count; i++)
    passes &= check_output(trial, c, set, i, outputs.items[i]);
  if (passes)
    trial->passed++;
}

/* The pair whose input is this one of a data set's, or NULL. A set may leave all of those out. */
static const pt_state_pair *state_among(const pt_graph *graph, pt_data_files inputs, int index) {
  if (inputs.count != graph->file_inputs.count)
    return NULL;
  return pt_pair_with_input(graph->state_pairs, graph->file_inputs.items[index].name);
}

static pt_data_files inputs_but_states(const pt_case_trial *trial, const pt_graph *graph, int set) {
  pt_data_files all = inputs_of(trial, set), inputs = {0};
  for (int i = 0; i < all.count; i++)
    if (!state_among(graph, all, i))
      PT_PUSH(trial->w.ctx, inputs, all.items[i]);
  return inputs;
}

/* Whether the set's states are what the set before it expects them to become. */
static bool continues(const pt_case_trial *trial, const pt_graph *graph, int set) {
  pt_data_files inputs = inputs_of(trial, set);
  pt_data_files before = trial->test_case.sets.items[set - 1].outputs;
  bool has_states = false;
  for (int i = 0; i < inputs.count; i++) {
    const pt_state_pair *pair = state_among(graph, inputs, i);
    has_states |= pair != NULL;
    if (pair &&
        (pair->output_position >= before.count ||
         !pt_arrays_equal(inputs.items[i].array, before.items[pair->output_position].array)))
      return false;
  }
  return has_states;
}

/* Whether a set can run on the code for set `first`, whose states are what reset gives. */
static bool can_follow(const pt_case_trial *trial, const pt_graph *graph, int first, int set) {
  pt_data_files start = inputs_of(trial, first), inputs = inputs_of(trial, set);
  if (!are_alike(start, inputs))
    return false;
  if (trial->w.settings.keep_state || continues(trial, graph, set))
    return true;
  for (int i = 0; i < inputs.count; i++)
    if (state_among(graph, inputs, i) &&
        !pt_arrays_equal(inputs.items[i].array, start.items[i].array))
      return false;
  return true;
}

/* For set `first`, and for as many as `*end` allows of those that can follow it. */
static pt_compilation *compile_for(pt_case_trial *trial, int first, int *end) {
  pt_data_files inputs = first < *end ? inputs_of(trial, first) : (pt_data_files){0};
  pt_compilation *c = pt_workbench_open(&trial->w, trial->test_case.model_path, inputs);
  trial->stage = PT_CASE_COMPILING;
  const pt_graph *graph = pt_compile_import(c);
  inputs.count = 0;
  int set = first;
  for (; set < *end && (set == first || can_follow(trial, graph, first, set)); set++) {
    pt_data_files files = inputs_but_states(trial, graph, set);
    for (int i = 0; i < files.count; i++)
      PT_PUSH(trial->w.ctx, inputs, files.items[i]);
  }
  *end = set;
  /* Data that does not suit the model is no refusal of the model, and is reported later. */
  if (inputs.count == (*end - first) * graph->inputs.count)
    pt_take_input_types(c, inputs, trial->json);
  else
    pt_keep_declared_types(c);
  pt_workbench_compile(&trial->w, c);
  trial->stage = PT_CASE_RUNNING;
  return c;
}

/* Sets that can follow one another share a compilation and a launch. Returns the next set. */
static int run_sets(pt_case_trial *trial, int first) {
  int end = trial->test_case.sets.count;
  pt_compilation *c = compile_for(trial, first, &end);
  int count = end - first;
  pt_run *runs = PT_NEW_ARRAY(trial->w.ctx, pt_run, count);
  for (int i = 0; i < count; i++)
    runs[i] = (pt_run){.inputs = pt_fit_inputs(c, inputs_but_states(trial, c->graph, first + i)),
                       .keeps_state = trial->w.settings.keep_state ||
                                      (i > 0 && continues(trial, c->graph, first + i))};
  pt_execute(&trial->w,
             (pt_batch){.compilation = c, .is_metered = true, .runs = runs, .run_count = count});
  if (first == 0) {
    trial->first_run = runs[0];
    pt_json_sizes(trial->json, c);
    pt_json_time(trial->json, c, runs);
  }
  trial->w.ctx->file = trial->folder;
  for (int i = 0; i < count; i++)
    check_set(trial, c, &trial->test_case.sets.items[first + i], &runs[i]);
  return end;
}

/* The command line's list is shared with the other cases, and its pairs come first. */
static void add_case_states(pt_case_trial *trial) {
  pt_import_options *options = &trial->w.options.import;
  pt_state_pair_list given = options->states, own = trial->test_case.states;
  options->states = (pt_state_pair_list){0};
  for (int i = 0; i < given.count; i++)
    PT_PUSH(trial->w.ctx, options->states, given.items[i]);
  for (int i = 0; i < own.count && !options->ignores_recorded_states; i++)
    if (!pt_pair_with_input(given, own.items[i].input))
      PT_PUSH(trial->w.ctx, options->states, own.items[i]);
}

void pt_run_case(void *argument) {
  pt_case_trial *trial = argument;
  trial->test_case = pt_read_case(trial->w.ctx, trial->folder);
  add_case_states(trial);
  if (!trial->w.options.import.signature)
    trial->w.options.import.signature = trial->test_case.signature;
  if (trial->test_case.expects_error) {
    int end = trial->test_case.sets.count > 0 ? 1 : 0;
    compile_for(trial, 0, &end);
    pt_fail(trial->w.ctx, "case.json expects an error, but the model compiles");
  }
  for (int set = 0; set < trial->test_case.sets.count;)
    set = run_sets(trial, set);
}
