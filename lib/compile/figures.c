/* A compilation's figures, by the keys that JSON and the C library give them. */
#include "compile/compile.h"

#include "graph/timeline.h"
#include "support/os.h"
#include "support/words.h"

static void add(pt_context *ctx, pt_figure_list *figures, const char *key, int64_t value) {
  PT_PUSH(ctx, *figures, (pt_figure){.key = key, .value = value});
}

pt_figure_list pt_compile_figures(const pt_compilation *c) {
  pt_figure_list figures = {0};
  add(c->ctx, &figures, "macs", c->macs);
  pt_pace pace = c->graph ? pt_graph_pace(c->graph) : (pt_pace){0};
  if (pace.run_frames) {
    add(c->ctx, &figures, "run_frames", pace.run_frames);
    add(c->ctx, &figures, "window_frames", pace.window_frames);
    add(c->ctx, &figures, "window_runs", pace.window_runs);
  }
  if (c->object.bytes.data) {
    add(c->ctx, &figures, "code_bytes", c->object.code_bytes);
    add(c->ctx, &figures, "const_bytes", c->object.const_bytes);
  }
  pt_demands demands = c->object.demands;
  if (demands.stack_bytes) {
    add(c->ctx, &figures, "stack_bytes", demands.stack_bytes);
    add(c->ctx, &figures, "needs_fpu", (demands.needs & PT_NEEDS_FPU) != 0);
    add(c->ctx, &figures, "needs_helium", (demands.needs & PT_NEEDS_HELIUM) != 0);
    add(c->ctx, &figures, "needs_vector_bits", demands.vector_bits);
    add(c->ctx, &figures, "needs_unaligned_access",
        (demands.needs & PT_NEEDS_UNALIGNED_ACCESS) != 0);
  }
  if (c->plan) {
    add(c->ctx, &figures, "arena_bytes", c->plan->arena_bytes);
    add(c->ctx, &figures, "l1_bytes", c->plan->l1_bytes);
    add(c->ctx, &figures, "state_bytes", c->plan->state_bytes);
    add(c->ctx, &figures, "l3_ram_bytes", c->plan->l3_ram_bytes);
    add(c->ctx, &figures, "l3_flash_bytes", c->plan->l3_flash_bytes);
  }
  return figures;
}

bool pt_is_object_figure(const char *key) {
  return pt_is_among(key, "code_bytes const_bytes stack_bytes") || pt_starts_with(key, "needs_");
}
