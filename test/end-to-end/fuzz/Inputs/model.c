#include "model.h"

#include "compile/compile.h"
#include "targets.h"

#include <stdlib.h>

typedef struct {
  pt_context ctx;
  pt_bytes model;
} trial;

static void compile(void *argument) {
  static const char *const targets[] = {"host", "gap8", "cortex-m4", "cortex-m55"};
  trial *t = argument;
  pt_options options = pt_default_options();
  options.target = targets[t->model.size / 4 % PT_COUNT(targets)];
  const pt_machine *machine = pt_choose_machine(&t->ctx, pt_all_targets(), &options);
  pt_model_file file = {.bytes = t->model, .name = "fuzzed"};
  pt_graph *graph = pt_compile_graph(pt_compilation_create(&t->ctx, machine, &options, file));
  pt_plan_graph(graph, machine, options.plan, NULL, NULL);
}

void pt_fuzz_compile(pt_bytes model) {
  trial t = {.model = model};
  pt_context_init(&t.ctx, NULL, NULL);
  /* A refusal must say why. */
  if (!pt_attempt(&t.ctx, compile, &t) && t.ctx.error_count == 0)
    abort();
  pt_context_release(&t.ctx);
}

size_t pt_fuzz_below(unsigned *seed, size_t count) { return (size_t)rand_r(seed) % count; }

int64_t pt_fuzz_number(unsigned *seed) {
  static const int powers[] = {7, 8, 15, 16, 30, 31, 32, 62, 63};
  if (pt_fuzz_below(seed, 3))
    return (int64_t)pt_fuzz_below(seed, 20) - 3;
  uint64_t number =
      (1ULL << powers[pt_fuzz_below(seed, PT_COUNT(powers))]) - pt_fuzz_below(seed, 2);
  return (int64_t)(pt_fuzz_below(seed, 3) ? number : -number);
}
