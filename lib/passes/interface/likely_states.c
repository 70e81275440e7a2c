/* Guesses which inputs and outputs are the ends of a state. The two have one type and one shape,
 * and the output is computed from the input. Then either their names agree, or no other input or
 * output has that shape. */
#include "passes/interface/states.h"

#include "support/words.h"
#include "target/processor.h"

#include <ctype.h>
#include <string.h>

/* Words that tell the two ends apart, and those that exporters add to one end only. */
static bool names_an_end(const char *word) {
  return pt_is_among(word, "in input out output past present prev previous last old new next "
                           "initial init final updated current serving default values");
}

static bool starts_word(const char *letter) {
  unsigned char before = letter[-1], here = *letter;
  return !isdigit(before) != !isdigit(here) || (islower(before) && isupper(here));
}

/* What is left of a name without such words: "3key" of past_key_values.3.key and present.3.key. */
static const char *stem_of(pt_context *ctx, const char *name) {
  const char *stem = "";
  for (const char *start = name; *start && *start != ':';) {
    int length = isalnum((unsigned char)*start) ? 1 : 0;
    while (length > 0 && isalnum((unsigned char)start[length]) && !starts_word(start + length))
      length++;
    char *word = pt_format(ctx, "%.*s", length, start);
    for (char *letter = word; *letter; letter++)
      *letter = (char)tolower((unsigned char)*letter);
    if (!names_an_end(word) && !pt_starts_with(start, "key_values"))
      stem = pt_format(ctx, "%s%s", stem, word);
    start += length > 0 ? length : 1;
  }
  return stem;
}

/* A number alone, as in input_1 and output_1, says nothing. PyTorch's names are h0 and hn, Silero's
 * state and stateN. */
static bool stems_agree(const char *input, const char *output) {
  size_t length = strlen(input);
  if (strspn(input, "0123456789") == length)
    return false;
  if (strcmp(input, output) == 0)
    return true;
  if (input[length - 1] == '0')
    length--;
  return strncmp(input, output, length) == 0 && strcmp(output + length, "n") == 0;
}

static bool are_alike(const pt_terminal *a, const pt_terminal *b) {
  return a->tensor->type == b->tensor->type && pt_shape_equal(a->tensor->shape, b->tensor->shape) &&
         !a->count_output && !b->count_output;
}

static bool is_computed_from(const pt_tensor *output, const pt_tensor *input) {
  const pt_graph *graph = input->graph;
  bool *depends = PT_NEW_ARRAY(graph->ctx, bool, graph->tensor_count);
  depends[input->id] = true;
  for (int i = 0; i < graph->nodes.count; i++) {
    const pt_node *node = graph->nodes.items[i];
    for (int k = 0; k < node->reads.count; k++)
      depends[node->output->id] |= depends[node->reads.items[k]->id];
  }
  bool result = depends[output->id];
  pt_free(graph->ctx, depends);
  return result;
}

typedef struct {
  const pt_graph *graph;
  const char **output_stems;
  bool *is_taken; /* by output */
} state_guess;

static int output_by_name(const state_guess *guess, const pt_terminal *input) {
  pt_terminal_list outputs = guess->graph->outputs;
  const char *stem = stem_of(guess->graph->ctx, input->name);
  for (int i = 0; i < outputs.count; i++)
    if (!guess->is_taken[i] && are_alike(input, &outputs.items[i]) &&
        stems_agree(stem, guess->output_stems[i]))
      return i;
  return -1;
}

/* The position of the one terminal that is like `model`, or -1. */
static int only_alike(pt_terminal_list terminals, const pt_terminal *model) {
  int found = -1;
  for (int i = 0; i < terminals.count; i++) {
    if (!are_alike(model, &terminals.items[i]))
      continue;
    if (found >= 0)
      return -1;
    found = i;
  }
  return found;
}

/* The first input is mostly the signal, which a filter gives back in the same shape. */
static int output_by_shape(const state_guess *guess, int position) {
  const pt_terminal *input = &guess->graph->inputs.items[position];
  if (position == 0 || only_alike(guess->graph->inputs, input) < 0)
    return -1;
  return only_alike(guess->graph->outputs, input);
}

pt_likely_states pt_find_likely_states(const pt_graph *graph) {
  pt_context *ctx = graph->ctx;
  pt_terminal_list inputs = graph->inputs, outputs = graph->outputs;
  state_guess guess = {.graph = graph,
                       .output_stems = PT_NEW_ARRAY(ctx, const char *, outputs.count),
                       .is_taken = PT_NEW_ARRAY(ctx, bool, outputs.count)};
  for (int i = 0; i < outputs.count; i++)
    guess.output_stems[i] = stem_of(ctx, outputs.items[i].name);
  pt_likely_states found = {0};
  /* Backwards, so that it is the first input that is left if all look like states. */
  for (int i = inputs.count - 1; i >= 0; i--) {
    int by_name = output_by_name(&guess, &inputs.items[i]);
    int output = by_name >= 0 ? by_name : output_by_shape(&guess, i);
    if (output < 0 || found.count + 1 == inputs.count || found.count + 1 == outputs.count ||
        !is_computed_from(outputs.items[output].tensor, inputs.items[i].tensor))
      continue;
    guess.is_taken[output] = true;
    pt_state_pair pair = {.input = inputs.items[i].name,
                          .output = outputs.items[output].name,
                          .input_position = i,
                          .output_position = output};
    PT_PUSH(ctx, found, (pt_likely_state){.pair = pair, .is_named_alike = by_name >= 0});
  }
  pt_likely_states ordered = {0};
  for (int i = found.count - 1; i >= 0; i--)
    PT_PUSH(ctx, ordered, found.items[i]);
  return ordered;
}
