/* What a model keeps from run to run. Layers read a state where it lies, and its next value is
 * copied there after the last of them. */
#include "plan/draft/drafter.h"

static bool is_all_zeros(pt_bytes bytes) {
  for (size_t i = 0; i < bytes.size; i++)
    if (bytes.data[i])
      return false;
  return true;
}

void pt_draft_states(pt_drafter *d) {
  const pt_graph *graph = d->graph;
  pt_plan *plan = d->plan;
  plan->states = PT_NEW_ARRAY(graph->ctx, pt_place, graph->states.count);
  plan->initial_states = PT_NEW_ARRAY(graph->ctx, pt_place, graph->states.count);
  for (int i = 0; i < graph->states.count; i++) {
    const pt_state *state = &graph->states.items[i];
    pt_storage *storage = pt_add_tensor_storage(d, PT_SPACE_STATE, state->current);
    plan->states[i] = pt_dense_place(state->current, storage, 0);
    pt_drafter_set_place(d, state->current, plan->states[i]);
    if (!is_all_zeros(pt_device_bytes(state->initial))) {
      plan->initial_states[i] = *pt_drafter_place(d, state->initial);
      plan->initial_states[i].storage->is_terminal = true;
    }
  }
}

/* States change all at once, so one that becomes another is first put aside. */
void pt_draft_next_states(pt_drafter *d) {
  const pt_graph *graph = d->graph;
  pt_place *next = PT_NEW_ARRAY(graph->ctx, pt_place, graph->states.count);
  for (int i = 0; i < graph->states.count; i++) {
    pt_tensor *tensor = graph->states.items[i].next;
    next[i] = *pt_drafter_place(d, tensor);
    if (next[i].storage->space == PT_SPACE_STATE && next[i].storage != d->plan->states[i].storage)
      next[i] = pt_add_copy_layer(d, "state", tensor,
                                  pt_add_tensor_storage(d, PT_SPACE_ARENA, tensor), next[i]);
  }
  for (int i = 0; i < graph->states.count; i++)
    if (next[i].storage != d->plan->states[i].storage)
      pt_add_copy_layer(d, "state", graph->states.items[i].next, d->plan->states[i].storage,
                        next[i]);
}
