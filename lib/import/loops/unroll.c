/* The way out where a loop cannot stay one, and its limit. */
#include "import/loops.h"

#include "support/held.h"

typedef struct {
  pt_importer *import;
  pt_model_file file;
  const pt_import_options *options;
  pt_graph *graph;
  void *result;
} import_call;

static void call_importer(void *argument) {
  import_call *call = argument;
  call->result = call->import(call->graph, call->file, call->options);
}

static pt_held_attempt try_import(pt_context *ctx, import_call *call, bool unrolls_subgraphs) {
  call->graph = pt_graph_create(ctx, call->file.name);
  call->graph->unrolls_subgraphs = unrolls_subgraphs;
  return pt_attempt_quietly(ctx, call_importer, call);
}

void *pt_import_rolled_or_not(pt_context *ctx, pt_model_file file, const pt_import_options *options,
                              pt_importer *import) {
  import_call call = {.import = import, .file = file, .options = options};
  pt_held_attempt attempt = try_import(ctx, &call, options->unrolls_subgraphs);
  if (!attempt.succeeded && call.graph->keeps_subgraphs) {
    pt_held_attempt unrolled = try_import(ctx, &call, true);
    attempt = unrolled.succeeded ? unrolled : attempt;
  }
  pt_accept_attempt(attempt);
  return call.result;
}

void pt_check_unrolled_steps(pt_context *ctx, int64_t steps) {
  if (steps > PT_MAX_UNROLLED_ITERATIONS)
    pt_fail(ctx,
            "the loop runs more than %d times, which is the limit where its shapes change or its "
            "end cannot be foreseen; any other loop may run %d times",
            PT_MAX_UNROLLED_ITERATIONS, PT_MAX_LOOP_STEPS);
}
